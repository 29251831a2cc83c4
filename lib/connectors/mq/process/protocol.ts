// The messages between an MQ process and its parent. The child sends the first, once it has loaded. It then
// answers each request, in order.
import { Fault, textOf, type Explanation, type FaultKind } from '../../../common/errors';
import type { ConnectionSettings } from '../../../config/schemas/connection';
import type { Address } from '../../../message/message';
import type { Packed } from '../codec/mqmd';
import {
  MqError,
  type GetRequest,
  type InputHandle,
  type MqFailure,
  type MqSession,
  type RawMessage,
  type SubscriptionRequest,
} from '../session';
import type { ConnectOptions } from './drivers/verbs';

export type DriverName = Exclude<ConnectionSettings['driver'], 'amqp'>;

type SessionCall = Exclude<keyof MqSession, 'queueManager' | 'close' | 'get'>;

/** How an input was opened. */
export type InputOrigin = { name: string; use: number; selector?: string } | SubscriptionRequest;

/** What another connection needs in order to open the same inputs under the same handles. */
export interface OpenInputs {
  lastHandle: InputHandle;
  origins: [InputHandle, InputOrigin][];
}

/** A destination that is open with these options, and the queue manager that MQ resolved it to. */
export interface Binding {
  destination: Address;
  opening: number;
  queueManager: string;
}

/** The calls of an MqSession, as the child runs them: synchronously. */
export type Operations = {
  [Name in SessionCall]: (...args: Parameters<MqSession[Name]>) => Awaited<ReturnType<MqSession[Name]>>;
} & {
  /** Returns the queue manager's name. */
  connect: (options: ConnectOptions) => string;
  get: (input: InputHandle, request: GetRequest, inParts: boolean) => RawMessage[];
  /** Closes the queues that are open for puts to this queue manager. Those puts stay in the unit of work. */
  closeOutputs: (queueManager: string) => void;
  /** Backs out first. Returns the inputs that were open. */
  disconnect: () => OpenInputs;
  reopen: (inputs: OpenInputs) => void;
  bindings: () => Binding[];
  /** False unless each reaches the same queue manager again. */
  rebind: (bindings: Binding[]) => boolean;
};

export interface Request<Name extends keyof Operations = keyof Operations> {
  /** The parent numbers the connections of a process. */
  connection: number;
  name: Name;
  args: Parameters<Operations[Name]>;
}

/**
 * What a connection would lose if another took its place:
 * - `work`: a unit of work, or the place of a browse. That passes.
 * - `handles`: a temporary queue, or a subscription that is not durable.
 */
export type Holds = 'nothing' | 'work' | 'handles';

/** Errors lose their class and fields between processes, so they travel as data. */
export type Result =
  | { type: 'value'; value: unknown }
  | ({ type: 'mq-error' } & MqFailure)
  | ({ type: 'fault'; kind: FaultKind } & Explanation)
  /** Any other exception. It can leave the binding locked, so the process is not used again. */
  | { type: 'broken'; message: string };

/** `ms` is how long the call ran. */
export type Answer = Result & { ms: number; holds: Holds };

/** Gets that are unlikely to find a message. They travel together, which wakes both processes less often. */
export type Polls = Request[];

export type Response =
  | Answer
  /** From the result of a get that is still running. */
  | { type: 'part'; messages: Packed }
  /** The answers to polls in a row that found nothing. */
  | { type: 'empty'; polls: { ms: number; holds: Holds }[] };

export function resultFor(error: unknown): Result {
  if (error instanceof MqError)
    return { type: 'mq-error', verb: error.verb, mqcc: error.mqcc, mqrc: error.mqrc };
  if (error instanceof Fault)
    return { type: 'fault', kind: error.kind, code: error.code, reason: error.reason, cure: error.cure };
  return { type: 'broken', message: textOf(error) };
}

/** Throws what the child caught. */
export function valueOf(result: Exclude<Result, { type: 'broken' }>): unknown {
  if (result.type === 'mq-error') throw new MqError(result.verb, result.mqcc, result.mqrc);
  if (result.type === 'fault') throw Fault.from(result.kind, result);
  return result.value;
}
