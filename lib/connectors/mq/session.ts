import type { ConnectionOptions } from 'node:tls';
import type { ConnectionSecrets, ConnectionSettings } from '../../config/schemas/connection';
import type { Bind } from '../../config/schemas/queue-routing';
import type { Address, Descriptor, ResolvedNames } from '../../message/message';
import type { Coding } from './codec/text';

/** Everything needed to reach one queue manager. */
export interface MqTarget {
  settings: ConnectionSettings;
  secrets: ConnectionSecrets;
  /** For AMQP: what its `tls-config` gives. */
  tls?: ConnectionOptions;
  /** Awaited once the queue manager is reached, before anything is opened on it. */
  ready?: (signal: AbortSignal) => Promise<void>;
  /** Replaces each session as it opens, so that a caller can restrict what sources and sinks do. */
  restrict?: (session: MqSession) => MqSession;
}

/** A message as MQ stores it: any RFH2 or DLH is still at the front of `data`. */
export interface RawMessage {
  md: Descriptor;
  data: Buffer;
}

export interface Put {
  destination: Address;
  /** Without a MsgId, MQ makes one. */
  md: Partial<Descriptor>;
  /** A large body is not copied behind its header. `wholeDataOf` joins them. */
  data: Buffer | { header: Buffer; body: Buffer };
  retain?: boolean;
  /** Keeps the identity and origin fields of `md`, if the user has the `setall` authority. */
  keepContext?: boolean;
  /** For a queue. Default: `asQueue`. */
  bind?: Bind;
}

export interface SubscriptionRequest {
  filter: string;
  /** The name of a durable subscription. Without one, it ends with the connection. */
  name?: string;
  subLevel: number;
  newPublicationsOnly: boolean;
  /** MQ's selection string. */
  selector?: string;
}

/** An open queue or subscription of one session. A session never reuses a number. */
export type InputHandle = number;

export interface Subscribed {
  handle: InputHandle;
  /** A durable subscription of that name was already there. */
  resumed: boolean;
}

/** A member of a group. */
export interface GroupPosition {
  groupId: Buffer;
  sequence: number;
}

/** One message: a MsgId, or a place in a group. */
export type MessageId = Buffer | GroupPosition;

/** Gets complete groups, each in the order of its sequence numbers. */
export interface LogicalGet {
  /** Gets just the rest of this group, complete or not. The input must be open for browsing. */
  from?: GroupPosition;
  /** A batch that is full goes on to the end of its last group, up to this size. */
  limit: { count: number; bytes: number };
}

/** A message must have each id that is given. One of all zeros is refused, as MQ would match any message. */
export interface IdMatch {
  msgId?: Buffer;
  correlId?: Buffer;
  groupId?: Buffer;
}

/** In logical order the ids choose the first message of a group, and the rest of the group follows. */
export interface GetRequest extends IdMatch {
  count: number;
  /** Getting stops once the batch has reached this size. */
  bytes: number;
  /** Only the first get of a batch waits. At most 1500. */
  waitMs: number;
  logical?: LogicalGet;
}

export interface BrowseRequest extends IdMatch {
  count: number;
  /** Browsing stops once the data that is returned has reached this size. */
  bytes: number;
  /** Otherwise it goes on after the message that the input last browsed. */
  fromFront: boolean;
  /** Only the first browse of a batch waits. At most 1500. Default: 0. */
  waitMs?: number;
  /** Cuts each message's data, headers included, at this many bytes. */
  maxLength?: number;
  /** Gives each segment as it is stored. Otherwise segments are joined, and those that lack one are not seen. */
  segments?: boolean;
}

export interface BrowsedMessage extends RawMessage {
  /** Of the whole data, which is more than `data` has if that was cut. */
  length: number;
}

/** A PCF command. */
export interface CommandRequest {
  data: Buffer;
  coding: Coding;
  expiryMs: number;
  /** The first command's makes the queue for all replies. */
  modelQueue: string;
}

/** The queue on which a session gets replies to requests. */
export interface ReplyQueueName {
  name: string;
  /** It was made from a model, and ends with the session. */
  isDynamic: boolean;
}

export interface Reply extends RawMessage {
  /** The connection cannot carry it, so it was got without its data. */
  isTooLarge?: boolean;
}

/** A failed verb, as plain data that can be sent between processes. */
export interface MqFailure {
  verb: string;
  mqcc: number;
  mqrc: number;
}

export class MqError extends Error implements MqFailure {
  override readonly name = 'MqError';

  constructor(
    readonly verb: string,
    readonly mqcc: number,
    readonly mqrc: number,
    /** What IBM's client printed or logged about a failed connect. */
    readonly clientLines: readonly string[] = [],
  ) {
    super(`${verb} failed with reason ${mqrc}`);
  }
}

export interface PutOptions {
  commit: boolean;
  /** Waits for one response to the batch, not one to each put. Ignored unless the unit of work is empty. */
  pipeline?: boolean;
}

export interface PutResult {
  /** How many messages were put, from the front. They stay in the unit of work. */
  done: number;
  /** The resolved names of each message that was put to a queue. */
  resolved: (ResolvedNames | undefined)[];
  /** The MsgId of each of those, in JMS form. Text costs less than a Buffer between processes. */
  msgIds: (string | undefined)[];
  /** Why the next message was not put. */
  failure?: MqFailure;
}

/**
 * One MQ connection in its own process. All gets and puts, on any number of handles, are in its one unit
 * of work. The caller opens inputs. A put opens its destination, which then stays open for later puts.
 *
 * Calls run one at a time, in the order made. A call rejects with an MqError when MQ fails it, and with a
 * `connection` Fault when the process hangs past its deadline or dies.
 */
export interface MqSession {
  readonly queueManager: string;
  /** With a selector, every get and browse on the handle sees only the messages that match it. */
  openQueue(name: string, exclusive: boolean, browses?: boolean, selector?: string): Promise<InputHandle>;
  /** It needs only the `browse` authority, and works while another has the queue open exclusively. */
  openToBrowse(name: string, selector?: string): Promise<InputHandle>;
  /**
   * Resumes the durable subscription if it exists, else creates it. It must have the same filter, level and
   * selector.
   */
  subscribe(request: SubscriptionRequest): Promise<Subscribed>;
  /** What was got stays in the unit of work. A durable subscription goes on collecting. Repeatable. */
  closeInput(input: InputHandle): Promise<void>;
  /** Deletes a durable subscription with its backlog, and closes its handle. False if there was none. */
  removeSubscription(name: string): Promise<boolean>;
  /** BOQNAME of the input's queue, or of an alias's base queue. Blank if it has none. */
  backoutQueue(input: InputHandle): Promise<string>;
  /** The local queue that an input reads: an alias's base queue, or the one that MQ manages for a subscription. */
  queueName(input: InputHandle): Promise<string>;
  /** CURDEPTH of an input's queue, or of the queue with this name. Undefined if it has none. */
  depth(queue: InputHandle | string): Promise<number | undefined>;
  /**
   * Attributes of a queue, or with a blank name of the queue manager. One that it lacks is blank. A model queue
   * is refused.
   */
  attributes(queue: string, selectors: number[]): Promise<string[]>;
  /**
   * Unconverted and reassembled messages, with their properties in an RFH2. With `onPart`, the earlier ones go there as they
   * come, and it resolves with the rest. It fails after a part only if the unit of work is lost.
   */
  get(input: InputHandle, request: GetRequest, onPart?: (part: RawMessage[]) => void): Promise<RawMessage[]>;
  /**
   * The first message with each of these ids, without waiting. An id that is not there is left out. A
   * failure after the first message backs out the whole unit of work.
   */
  getById(input: InputHandle, ids: MessageId[]): Promise<RawMessage[]>;
  /** The next descriptors in physical order, from the front or after the last call's. It takes no message. */
  browse(input: InputHandle, count: number, fromFront: boolean, correlId?: Buffer): Promise<Descriptor[]>;
  /**
   * The next messages in physical order, in the form that `get` gives. It takes none, and leaves the input's
   * cursor on the last. Only an empty result means that there are no more. A message that a unit of work has
   * got, or has yet to commit, is not seen.
   */
  browseMessages(input: InputHandle, request: BrowseRequest): Promise<BrowsedMessage[]>;
  /**
   * Gets the message that the input last browsed, whole, in the unit of work. Undefined if it has gone. The
   * cursor keeps its place. The input comes from `openQueue` with `browses`, and `segments` is as in the browse.
   */
  getUnderCursor(input: InputHandle, segments?: boolean): Promise<RawMessage | undefined>;
  /** The first descriptor, even a lone segment's. It needs no `browse` authority, but an empty unit of work. */
  peek(input: InputHandle): Promise<Descriptor | undefined>;
  /** Opens a destination and closes it again, which tests its name and the authority without a put. */
  tryOutput(destination: Address): Promise<ResolvedNames>;
  /**
   * Rejects if the connection is broken or the queue manager is stopping, which only a call can show. It
   * leaves the unit of work alone. Without a destination that the user may open, seeing a stop needs `inq`.
   */
  probe(destination?: Address): Promise<void>;
  /** Stops at the first failure. With `commit`, the unit of work is then committed, unless nothing was put. */
  put(batch: Put[], options: PutOptions): Promise<PutResult>;
  /**
   * Removes the messages with these MsgIds, puts others, and commits the unit of work. If one is missing or a
   * put fails, it says so, and the caller must back out.
   */
  replace(input: InputHandle, ids: Buffer[], batch: Put[]): Promise<'committed' | 'missing' | MqFailure>;
  commit(): Promise<void>;
  back(): Promise<void>;
  /** Puts a command for the command server. Unlike messages, it and its replies are outside the unit of work. */
  sendCommand(request: CommandRequest): Promise<void>;
  /** The next replies to the latest command. Waits at most 1000 ms for the first. */
  commandReplies(waitMs: number): Promise<RawMessage[]>;
  /** A session has one. A model needs no `browse` authority unless it `mayBeShared`. */
  openReplyQueue(name: string, mayBeShared: boolean): Promise<ReplyQueueName>;
  /**
   * Gets, in the unit of work, any message of a dynamic reply queue. Of any other, it gets only those whose
   * request id starts with `prefix`. It can return none before `waitMs`, which is at most 1500, is over.
   */
  getReplies(prefix: Buffer, waitMs: number): Promise<Reply[]>;
  /** Gets these messages of the reply queue without their data, in the unit of work. Gives how many it found. */
  discardReplies(messages: IdMatch[]): Promise<number>;
  /** Backs out, disconnects and waits for the process to end. Bounded, repeatable, never rejects. */
  close(): Promise<void>;
}
