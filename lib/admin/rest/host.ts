import type { SavedNode } from '../../flow/saved-flow';
import type { MqTarget } from '../../mq/session';
import type { Verdict } from '../check/verdict';
import type { Figures } from '../statistics/figures';
import type { Running } from './snapshot';

export interface Deployed {
  flow: readonly SavedNode[];
  rev: string;
  /** Why the flows are not running, and the cure. */
  whyStopped?: string;
  /** Why a deploy would do harm or not last, and the cure. */
  whyFrozen?: string;
}

/** The flows of a Node-RED, as one caller may reach them. */
export interface FlowStore {
  /** Waits for any deploy that is under way. */
  read(): Promise<Deployed>;
  /** Restarts only the nodes that differ, and waits for them. False, with nothing done, if `rev` is out of date. */
  deploy(flow: readonly SavedNode[], rev: string): Promise<boolean>;
}

/** What the API needs of the program that it runs in. */
export interface Host extends Running {
  figures(): Figures;
  verify(target: MqTarget, signal: AbortSignal): Promise<Verdict>;
  log(text: string): void;
}

export interface Call {
  method: string;
  /** Below `ima/v1`, and not yet decoded. */
  path: string;
  query: URLSearchParams;
  body: string;
  user: string | undefined;
  /** Aborts if the caller goes away. */
  signal: AbortSignal;
  flows: FlowStore;
}
