import type { Descriptor, ResolvedNames } from '../../../../message/message';
import { MQC } from '../../constants';
import { MqError } from '../../session';

type Verb =
  | 'MQCONNX'
  | 'MQDISC'
  | 'MQOPEN'
  | 'MQCLOSE'
  | 'MQSUB'
  | 'MQGET'
  | 'MQPUT'
  | 'MQPUT1'
  | 'MQINQ'
  | 'MQSTAT'
  | 'MQCMIT'
  | 'MQBACK';

/** What MQCONNX is given. A blank text is a setting that is not used. */
export interface ConnectOptions {
  queueManager: string;
  options: number;
  applName: string;
  /** If a CCDT is given, the channel fields below are not used. */
  ccdtUrl: string;
  channel: string;
  connectionName: string;
  maxMsgLength: number;
  cipherSpec: string;
  peerName: string;
  keyRepository: string;
  keyRepositoryPassword: string;
  certificateLabel: string;
  user: string;
  password: string;
  token: string;
}

export type Handle = number;

export interface OpenOptions {
  type: number;
  /** A queue's name or a topic string. Blank for the queue manager. */
  name: string;
  queueManager: string;
  options: number;
  /** The name of the dynamic queue made by opening a model queue. MQ completes a name that ends with `*`. */
  dynamicName?: string;
  selector?: string;
}

export const DEFAULT_DYNAMIC_NAME = 'AMQ.*';

export interface Resolution extends Completion {
  /** Blank for a topic. An open that leaves the choice of an instance to each put has no queue manager. */
  resolved: ResolvedNames;
}

export interface Opening extends Outcome<Handle>, Resolution {
  /** The queue's name, which for a model is that of the dynamic queue. */
  name: string;
}

export interface SubscribeOptions {
  filter: string;
  name: string;
  level: number;
  selector?: string;
  options: number;
}

export interface SubscriptionHandles {
  /** Absent without MQSO_CREATE. The queue then stays open until the connection ends. */
  queue?: Handle;
  subscription: Handle;
}

/** The filter, level and selector are the subscription's own, which after a resume may not be those asked for. */
export type Subscription = SubscriptionHandles &
  Required<Pick<SubscribeOptions, 'filter' | 'level' | 'selector'>>;

/**
 * What MQSUB is given as the queue's handle. IBM documents only MQHO_NONE for a resume, but the binding
 * returns the queue's handle only if it passes MQHO_UNUSABLE_HOBJ, as IBM's samples do with MQSO_CREATE.
 */
export const queueHandleFor = (options: number): number =>
  options & MQC.MQSO_CREATE ? MQC.MQHO_UNUSABLE_HOBJ : MQC.MQHO_NONE;

export interface GetOptions {
  options: number;
  waitMs: number;
  /** Without an id, any message matches. */
  msgId?: Buffer;
  correlId?: Buffer;
  groupId?: Buffer;
  sequence?: number;
}

export interface Completion {
  mqcc: number;
  mqrc: number;
}

/** `value` is valid only if the verb succeeded. */
export interface Outcome<Value> extends Completion {
  value: Value;
}

/**
 * The MQI on one connection. Each verb blocks, and returns MQ's completion and reason codes as they are.
 * A driver that throws is in an unknown state, and its process must end.
 */
export interface Verbs {
  connect(options: ConnectOptions): Completion;
  disconnect(): Completion;
  open(options: OpenOptions): Opening;
  close(handle: Handle, options: number): Completion;
  subscribe(options: SubscribeOptions): Outcome<Subscription>;
  /** `length` is the message's full length, even when `buffer` is too small for it. */
  get(handle: Handle, options: GetOptions, buffer: Buffer): Outcome<{ md: Descriptor; length: number }>;
  put(handle: Handle, options: number, md: Descriptor, data: Buffer): Resolution & { msgId: Buffer };
  /** MQPUT1: opens a topic, puts and closes it, in one round trip. */
  publish(topic: string, options: number, md: Descriptor, data: Buffer): Completion;
  /** Reads one attribute: a name, or a number in decimal. */
  inquire(handle: Handle, selector: number): Outcome<string>;
  /** The results of the asynchronous puts since the last call. */
  status(): Outcome<{ taken: number; failed: number }>;
  commit(): Completion;
  back(): Completion;
}

/** Gives the verbs of a new connection. */
export type Driver = () => Verbs;

/** Throws for a warning too: MQCMIT reports a backout only as a warning. */
export function expectOk<Result extends Completion>(verb: Verb, result: Result): Result {
  if (result.mqcc !== MQC.MQCC_OK) throw new MqError(verb, result.mqcc, result.mqrc);
  return result;
}

export function refusal(verb: Verb, mqrc: number): MqError {
  return new MqError(verb, MQC.MQCC_FAILED, mqrc);
}
