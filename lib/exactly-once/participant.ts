// The two sides of a transaction, as its coordinator sees them.
import type { Fault } from '../common/errors';
import type { OpenUnit } from '../connectors/mq/input-session';
import type { Amount, Received } from '../engine/source';
import type { Refusals, Transaction } from '../engine/transaction';
import type { State } from './state';

/** The connection to the queue manager whose commit decides. */
export interface DecidingSide {
  readonly batchLimit: Amount;
  /** Called if the connection is lost between two calls, unless its source reports that. */
  onLost?: (fault: Fault) => void;
  /** As `InputSession.commitOnly`, which for a destination gets no message. */
  run(messages: readonly Received[], work: (unit: OpenUnit) => Promise<boolean>): Promise<void>;
  /** Puts what the transaction has for this queue manager. */
  put(unit: OpenUnit, transaction: Transaction): Promise<Refusals>;
  /** The coordinator or its participant has changed. */
  onChange?(): void;
  close?(): Promise<void>;
}

/** The other server, which is made to agree with the state. Each method rejects with a Fault. */
export interface Participant {
  /** Set by the coordinator. Call it when `isDue` may have changed, or with the fault that ended a connection. */
  onChange: (lost?: Fault) => void;
  /** The state lists work that will need another commit. */
  readonly isPending?: boolean;
  /** That commit can be made now. */
  readonly isDue?: boolean;
  /** How many outputs it sends between two commits. With 0 it takes none, until it has sent those that it has. */
  readonly window?: number;
  /** The most that it takes in one transaction. */
  readonly maxOutputs?: number;

  /** Runs before the takeover, which then commits `next` in place of `previous`. */
  connect(next: State, previous: State): Promise<void>;
  /** Runs after the takeover, and finishes what was in doubt. */
  recover(state: State): Promise<void>;
  /** Readies its part of the transaction, and notes it in `next`. After a refusal or a Fault, nothing is left of that. */
  prepare(transaction: Transaction, next: State): Promise<Refusals>;
  /** MQ has committed `state`. No transaction begins until this has resolved. */
  complete(state: State): Promise<void>;
  /** MQ's commit has failed after `prepare`. */
  onUndecided?(fault: Fault): void;
  /** No more messages will be committed. */
  finish?(): Promise<void>;
  close?(): Promise<void>;
}
