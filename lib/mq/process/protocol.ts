/** What passes between an MQ process and its parent. The child speaks first, to say that it has loaded. */
import { Fault, textOf, type FaultKind } from '../../delivery/fault';
import type { ConnectionSettings } from '../../settings/connection';
import { MqError, type GetRequest, type MqFailure, type MqSession, type RawMessage } from '../session';
import type { ConnectOptions } from './drivers/verbs';
import type { Packed } from './packing';

export type DriverName = ConnectionSettings['driver'];

type SessionCall = Exclude<keyof MqSession, 'queueManager' | 'close' | 'get'>;

/** The calls of an MqSession, as the child runs them: synchronously. */
export type Operations = {
  [Name in SessionCall]: (...args: Parameters<MqSession[Name]>) => Awaited<ReturnType<MqSession[Name]>>;
} & {
  /** Returns the queue manager's name. */
  connect: (options: ConnectOptions) => string;
  get: (request: GetRequest, inParts: boolean) => RawMessage[];
  disconnect: () => void;
};

export interface Request<Name extends keyof Operations = keyof Operations> {
  name: Name;
  args: Parameters<Operations[Name]>;
}

/** Errors lose their class and fields between processes, so they travel as data. */
export type Response =
  | { type: 'value'; value: unknown }
  /** Of a get that goes on. */
  | { type: 'part'; messages: Packed }
  | ({ type: 'mq-error' } & MqFailure)
  | { type: 'fault'; kind: FaultKind; reason: string; cure: string }
  /** Any other exception. It can leave the binding locked, so the process is not used again. */
  | { type: 'broken'; message: string };

export function responseFor(error: unknown): Response {
  if (error instanceof MqError)
    return { type: 'mq-error', verb: error.verb, mqcc: error.mqcc, mqrc: error.mqrc };
  if (error instanceof Fault)
    return { type: 'fault', kind: error.kind, reason: error.reason, cure: error.cure };
  return { type: 'broken', message: textOf(error) };
}
