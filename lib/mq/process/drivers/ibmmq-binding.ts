import { createRequire } from 'node:module';
import { textOf } from '../../../delivery/fault';
import type { Descriptor } from '../../../message/message';
import { missingPartFault, thisPlatform } from '../install-help';
import type { Completion } from './verbs';

/** One of the binding's own objects, such as a handle or an MQCNO. They are sealed. */
export type Structure = Record<string, unknown>;
/** The binding calls it before the verb returns. A warning arrives as an error. */
export type Callback<Results extends unknown[] = []> = (
  error: Completion | null,
  ...results: Results
) => void;

export type PutCounts = Record<'PutSuccessCount' | 'PutWarningCount' | 'PutFailureCount', number>;

/** The part of `ibmmq` that is used. Its own types cannot be imported, as it may not be installed. */
export interface Binding extends Record<
  'MQCNO' | 'MQCD' | 'MQSCO' | 'MQCSP' | 'MQOD' | 'MQSD' | 'MQGMO' | 'MQPMO',
  new () => Structure
> {
  MQMD: new () => Descriptor;
  MQAttr: new (selector: number) => { value: unknown };
  ConnxSync(queueManager: string, cno: Structure, done: Callback<[Structure]>): void;
  DiscSync(connection: Structure, done: Callback): void;
  OpenSync(connection: Structure, od: Structure, options: number, done: Callback<[Structure]>): void;
  CloseSync(object: Structure, options: number, done: Callback): void;
  SubSync(connection: Structure, queue: null, sd: Structure, done: Callback<[Structure, Structure]>): void;
  GetSync(object: Structure, md: Descriptor, gmo: Structure, buffer: Buffer, done: Callback<[number]>): void;
  PutSync(object: Structure, md: Descriptor, pmo: Structure, data: Buffer, done: Callback): void;
  Inq(object: Structure, attributes: object[], done: Callback): void;
  Stat(connection: Structure, type: number, done: Callback<[PutCounts]>): void;
  Cmit(connection: Structure, done: Callback): void;
  Back(connection: Structure, done: Callback): void;
}

/** Loads native code, so only a child process may call it. Throws a Fault that says what is missing. */
export function loadBinding(): Binding {
  const load = createRequire(__filename);
  try {
    load.resolve('ibmmq');
  } catch {
    throw missingPartFault('package', thisPlatform());
  }
  try {
    return load('ibmmq') as Binding;
  } catch (error) {
    // Only the search for IBM's library throws something that is not an Error.
    if (!(error instanceof Error)) throw missingPartFault('client', thisPlatform());
    throw missingPartFault('addon', thisPlatform(), textOf(error).trim().split('\n')[0]);
  }
}
