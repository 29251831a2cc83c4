import type { Message } from '../message/message';
import { Fault } from './fault';

export interface Amount {
  count: number;
  bytes: number;
}

export interface Received {
  message: Message;
  /** Bytes held in memory for it. */
  size: number;
  redelivered: boolean;
  /** The same whenever this message is read again, and on no other. Needed where there is `release`. */
  id?: string;
  /** Set when the message could not be decoded; `message` then holds its raw bytes. */
  unreadable?: Fault;
}

/** One connection that reads. It never reconnects: after a fault the caller closes it and opens another. */
export interface Source {
  /** True when a durable subscription of this name was already there. */
  readonly resumed: boolean;
  /** True when durable subscriptions are inhibited, so that a non-durable one stands in for that. */
  readonly fellBack?: boolean;

  /**
   * The next messages in order: at most `room`, though one message may exceed its bytes. It never
   * waits to fill a batch, and gives an empty one once `signal` aborts. One call at a time.
   */
  read(room: Amount, signal: AbortSignal): Promise<Received[]>;

  /** Lets the message leave the source. Calls may come in any order; the adapter orders and batches them. */
  acknowledge(received: Received): void;

  /**
   * Moves the message, as it arrived and with the reason, to `target` on this side, or to the
   * source's own backout queue if `target` is blank. Success acknowledges it. Rejects with a Fault
   * when there is nowhere to move it or the move is refused; the message then stays unacknowledged.
   */
  deadLetter(received: Received, target: string, why: Fault): Promise<void>;

  /**
   * Gives back every unacknowledged message and lets go of the queue, so that other tools can reach
   * them. A source that has this also ends each `read` of an empty queue within about a second.
   */
  release?(): Promise<void>;

  /** How many messages the server has waiting. Undefined, or a Fault, if it will not say. */
  backlog?(): Promise<number | undefined>;

  /** An unacknowledged message's data as the server has it, where that is not just its body. */
  bytesOf?(received: Received): Buffer | undefined;

  /** Completes the acknowledgements made so far, gives back the rest and disconnects. Bounded, repeatable, never rejects. */
  close(): Promise<void>;
}

export interface SourceContext {
  /** Aborts an attempt to open. */
  signal: AbortSignal;
  /** True when this subscription was made before, so that its retained messages have been forwarded. */
  established: boolean;
  /** The connection failed after opening. Called at most once, with or without a `read` under way. */
  onLost(fault: Fault): void;
  /** Messages that the broker would not hold back (QoS 0) were dropped for lack of room. */
  onDropped(count: number): void;
  /** For a source that reads in units of work. */
  onUnitEnded?(isCommitted: boolean): void;
}

/** Resolves once the source is subscribed. Rejects with a Fault, leaving nothing open. */
export type OpenSource = (context: SourceContext) => Promise<Source>;

/** A member has left its share group, and cannot be removed without losing its part of the messages. */
export class Undrained extends Fault {
  constructor() {
    super(
      'config',
      'it holds messages that no other member would get',
      'They are delivered when its rule or in-node runs here again. To retire it, pause the publishers first.',
    );
  }
}
