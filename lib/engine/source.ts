import { Fault } from '../common/errors';
import type { FlowMessage } from '../message/flow-message';
import type { Message } from '../message/message';

export interface Amount {
  count: number;
  bytes: number;
}

export interface Received {
  message: Message;
  /** Its size in memory, in bytes. */
  size: number;
  redelivered: boolean;
  /** Unique to this message, and the same at each redelivery. Required of a source that has `release`. */
  id?: string;
  /** Set when the message could not be decoded; `message` then holds its raw bytes. */
  unreadable?: Fault;
  /** It is too long, and only the server has its body. So it must be neither moved, saved nor downloaded. */
  readonly isBodySkipped?: boolean;
  /** The server keeps no copy to redeliver, as at QoS 0. */
  isOnlyCopy?: boolean;
  /** True if it is known to be a retained message that came because the subscription is new. */
  isFromBefore?: boolean;
  /** It came to an exactly-once source with nothing that would tell a redelivery from a new message. */
  mayRepeat?: boolean;
  /** Set by `deadLetter`: the queue or topic that it goes to, which the source may have chosen. */
  movedTo?: string;
  /** More properties for its `msg`, if it was saved from a flow. */
  extras?: FlowMessage;
}

export const BODY_SKIPPED = new Fault(
  'config',
  'BODY_NOT_READ',
  'the bridge does not have its body',
  'Take it with another client, or discard it. Over MQTT, a dead-letter topic in the settings moves it.',
);

/** One connection that reads. It never reconnects: after a fault the caller closes it and opens another. */
export interface Source {
  /** True when a durable subscription of this name was already there. */
  readonly resumed: boolean;
  /**
   * For a server that reports an empty queue: the last read found it empty, and all that was read is
   * acknowledged.
   */
  readonly wasEmptied?: boolean;
  /**
   * It commits outputs together with their messages' acknowledgements. So nothing is gained by finishing a
   * message once the connection is lost, and nothing is repeated by sending one through the flow again.
   */
  readonly isTransacted?: boolean;

  /**
   * The next messages in order: at most `room`, though one message may exceed its bytes. It never
   * waits to fill a batch, and gives an empty one once `signal` aborts. One call at a time.
   */
  read(room: Amount, signal: AbortSignal): Promise<Received[]>;

  /** Acknowledges the message. Calls may come in any order; the adapter orders and batches them. */
  acknowledge(received: Received): void;

  /**
   * Moves the message, as it arrived and with the reason, to `target` on this side, or to the
   * source's own backout queue if `target` is blank. Success acknowledges it. Rejects with NoDeadLetter
   * when there is nowhere to move it, and with another Fault when the move is refused; the message then stays unacknowledged.
   */
  deadLetter(received: Received, target: string, why: Fault): Promise<void>;

  /**
   * Gives back every unacknowledged message and closes the queue, so that other tools can reach them. A
   * source that has this also ends each `read` of an empty queue within about a second.
   */
  release?(): Promise<void>;

  /**
   * Resolves once the server has answered everything sent so far, so the messages that it had ready have
   * arrived.
   */
  ping?(): Promise<void>;

  /** Ends the subscription, on a server that may still deliver what it has queued for it. Rejects with a Fault. */
  unsubscribe?(): Promise<void>;

  /**
   * How many messages are left at the server, with those that are read and not acknowledged. Gives
   * undefined, or rejects with a Fault, if it does not report that.
   */
  backlog?(): Promise<number | undefined>;

  /** For a source that `isTransacted`: its messages have moved in the flow. */
  review?(): void;

  /** An unacknowledged message's data as the server has it, where that is not just its body. */
  bytesOf?(received: Received): Buffer | undefined;

  /** Completes the acknowledgements made so far, gives back the rest and disconnects. Bounded, repeatable, never rejects. */
  close(options?: { isUrgent: boolean }): Promise<void>;
}

/** Losses from a subscription's backlog that the server causes and no client can prevent. */
export interface BacklogLoss {
  /** Messages that it is known to have dropped because too many were waiting. */
  dropped: number;
  /**
   * The server is dropping messages while this backlog waits, but it is not yet known from which
   * subscription.
   */
  mayBeDropping: boolean;
  /** It discards the subscription after so long without a connection. */
  expirySeconds?: number;
}

/**
 * What a consumer's unsettled messages wait for:
 * - `commit`: only out-nodes, or there are no such messages.
 * - `flow`: some are inside other nodes, or between attempts.
 * - `input`: all are inside nodes such as join, which may not send until more messages come.
 */
export type WaitingFor = 'commit' | 'flow' | 'input';

export interface SourceContext {
  /** The most messages that may be unacknowledged. Default: the count of `WINDOW`. */
  maxInFlight?: number;
  /**
   * Set by a reader that forwards or saves no `unreadable` message. It tells whether there is a dead-letter
   * destination. The body of a message that is too long may then be left at the server.
   */
  hasDeadLetter?: boolean;
  /** It looks at every message in flight, so do not call it for each. */
  waitingFor?(): WaitingFor;
  /** Aborts an attempt to open. */
  signal: AbortSignal;
  /** True when this subscription was made before, so that its retained messages have been forwarded. */
  established: boolean;
  /**
   * The subscription is opened only to be emptied, or as a temporary replacement, and needs no retained
   * messages.
   */
  purpose?: 'ending' | 'stand-in';
  /** The connection failed after opening. Called at most once, with or without a `read` under way. */
  onLost: (fault: Fault) => void;
  /** Saves unread messages that the source has no room for, or whose connection has ended. False if it cannot. */
  saveUnread?(batch: readonly Received[], why: 'full' | 'ended'): boolean;
  /** Saves a dead letter that the server accepted without confirming a subscriber. Rejects with a Fault. */
  saveDeadLetter?(received: Received, target: string, why: Fault): Promise<void>;
  /** The session has delivered a message that is outside the filter, so it has another subscription too. */
  onStray?(): void;
  /** Counts messages that the server will not redeliver and that could be neither buffered nor saved. */
  onDropped(count: number): void;
  /** Called on opening and at each change, by a source that can tell. */
  onBacklogLoss?: (loss: BacklogLoss) => void;
  /** The server refuses to give more, and the source stays open for the messages in flight. Not repeated for one cause. */
  onReadRefused?(fault: Fault): void;
  /** Messages wait on the server for the rest of their group or their segments. Undefined if none do. */
  onIncomplete?(fault: Fault | undefined): void;
  /** Called by `backlog` for an MQ subscription, whose queue no other connection can reach. Blank if it has none. */
  onBackoutQueue?(name: string): void;
  /** For a source that reads in units of work. */
  onUnitEnded?(isCommitted: boolean): void;
}

/** Resolves once the source is subscribed. Rejects with a Fault, leaving nothing open. */
export type OpenSource = (context: SourceContext) => Promise<Source>;

/** There is no dead-letter destination, as opposed to one that refuses. */
export class NoDeadLetter extends Fault {
  constructor(reason: string, cure: string) {
    super('config', 'NO_DEAD_LETTER_DESTINATION', reason, cure);
  }
}

/** Another client is using the subscription. */
export class InUse extends Fault {
  constructor({ kind, code, reason, cure }: Fault) {
    super(kind, code, reason, cure);
  }
}
