import { capitalised } from '../../basics/words';
import type { Fault } from '../../delivery/fault';
import type { Need, Write } from './needs';

/** What came of trying one need. */
export interface Trial {
  state: 'ok' | 'failed' | 'untried';
  /** Whole sentences, or blank. */
  remark: string;
  /** A further need that only the server could tell of. */
  reveals?: Write;
}

export type Trier = (need: Need) => Promise<Trial>;

export const passed = (remark = ''): Trial => ({ state: 'ok', remark });
export const untried = (remark: string): Trial => ({ state: 'untried', remark });
export function failed({ reason, cure }: Fault): Trial {
  return { state: 'failed', remark: `${capitalised(reason)}. ${cure}` };
}

export const WOULD_SUBSCRIBE = untried('Only subscribing would show this right.');
export const WOULD_PUBLISH = untried('Over MQTT, only publishing would show this right.');
export const NOT_KNOWN = untried('Ask for the right to each one that the flow uses.');
export const IN_USE = passed('Another reader has it to itself, as is right if that is this flow.');
