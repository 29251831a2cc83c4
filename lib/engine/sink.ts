import type { Fault } from '../common/errors';
import type { Bind } from '../config/schemas/queue-routing';
import type { Address, Message, ResolvedNames } from '../message/message';
import type { Cancellation } from './cancellation';
import type { Amount } from './source';

/** The ids that a message is sent with, under their names in a `msg`. */
export interface SentIds {
  jms?: { messageId: string };
  mqmd?: { MsgId: Buffer; CorrelId: Buffer };
}

export interface Outgoing {
  message: Message;
  destination: Address;
  /** The message named the destination, so an unknown or forbidden one is a `message` fault. */
  chosenByMessage: boolean;
  /** The message chose only the queue manager. */
  isNamedInSettings?: boolean;
  /** If the broker reports that nothing subscribes, the message counts as refused. */
  needsSubscriber?: boolean;
  /** For an MQ queue. */
  bind?: Bind;
  /** Set by a sink that has committed it to an MQ queue. */
  resolved?: ResolvedNames;
  /** Set by a sink: the message id that it has at its destination, in JMS form, if it has one there. */
  sentId?: string;
  /** Present if its sender wants them. The sink fills them in before it sends, and keeps them for another try. */
  ids?: SentIds;
  /** Present if its sender may give it up. Its outcome is then `CANCELLED`, unless its commit has begun. */
  cancellation?: Cancellation;
}

export type Outcome = 'committed' | Fault;

/** A message that is queued behind the batch being written. */
export interface Waiting {
  outgoing: Outgoing;
  /** Called by a sink that has committed it ahead of the batch. */
  commit(): void;
}

/** One connection that writes. It never reconnects: after a `connection` fault or `onLost` the caller opens another. */
export interface Sink {
  /** The most that one `write` should carry. A larger message goes alone. */
  readonly batchLimit: Amount;

  /**
   * Writes in order, commits what was accepted and gives one outcome for each message. After a
   * `message` fault the rest go on. After any other, nothing more is sent, and each message not
   * committed gets that fault. Ends within a deadline and never rejects. One call at a time.
   *
   * A sink whose server refuses without a reason may send one of `behind`, to learn whether the
   * message or the destination is at fault.
   */
  write(batch: readonly Outgoing[], behind?: Iterable<Waiting>): Promise<Outcome[]>;

  /** Opens a destination without writing, where the protocol can. Gives the fault that a write would meet. */
  tryDestination?(destination: Address): Promise<Fault | undefined>;

  /** Disconnects, failing a `write` under way. Bounded, repeatable, never rejects. */
  close(): Promise<void>;
}

export interface SinkContext {
  /** Aborts an attempt to open. */
  signal: AbortSignal;
  /** The connection failed after opening. Called at most once, with or without a `write` under way. */
  onLost(fault: Fault): void;
}

/** Resolves once connected. Rejects with a Fault, leaving nothing open. */
export type OpenSink = (context: SinkContext) => Promise<Sink>;
