// The messages between an MQ process and its parent. The child sends the first, once it has loaded.
import { Fault, textOf, type Explanation, type FaultKind } from '../../../common/errors';
import type { ConnectionSettings } from '../../../config/schemas/connection';
import type { Packed } from '../codec/mqmd';
import {
  MqError,
  type GetRequest,
  type InputHandle,
  type MqFailure,
  type MqSession,
  type RawMessage,
} from '../session';
import type { ConnectOptions } from './drivers/verbs';

export type DriverName = Exclude<ConnectionSettings['driver'], 'amqp'>;

type SessionCall = Exclude<keyof MqSession, 'queueManager' | 'close' | 'get'>;

/** The calls of an MqSession, as the child runs them: synchronously. */
export type Operations = {
  [Name in SessionCall]: (...args: Parameters<MqSession[Name]>) => Awaited<ReturnType<MqSession[Name]>>;
} & {
  /** Returns the queue manager's name. */
  connect: (options: ConnectOptions) => string;
  get: (input: InputHandle, request: GetRequest, inParts: boolean) => RawMessage[];
  /** Closes the queues that are open for puts to this queue manager. Those puts stay in the unit of work. */
  closeOutputs: (queueManager: string) => void;
  disconnect: () => void;
};

export interface Request<Name extends keyof Operations = keyof Operations> {
  name: Name;
  args: Parameters<Operations[Name]>;
}

/** Errors lose their class and fields between processes, so they travel as data. */
export type Response =
  | { type: 'value'; value: unknown }
  /** Part of the result of a get that is still running. */
  | { type: 'part'; messages: Packed }
  | ({ type: 'mq-error' } & MqFailure)
  | ({ type: 'fault'; kind: FaultKind } & Explanation)
  /** Any other exception. It can leave the binding locked, so the process is not used again. */
  | { type: 'broken'; message: string };

export function responseFor(error: unknown): Response {
  if (error instanceof MqError)
    return { type: 'mq-error', verb: error.verb, mqcc: error.mqcc, mqrc: error.mqrc };
  if (error instanceof Fault)
    return { type: 'fault', kind: error.kind, code: error.code, reason: error.reason, cure: error.cure };
  return { type: 'broken', message: textOf(error) };
}
