// What the engine needs of a source whose messages are committed together with their outputs.
import { Fault } from '../common/errors';
import type { OutSettings } from '../config/schemas/out-node';
import type { Outgoing } from './sink';
import type { Amount, Received, Source } from './source';

export interface Output {
  readonly outgoing: Outgoing;
  /** Those of its out-node. */
  readonly settings: OutSettings;
}

export interface DeadLetter {
  readonly received: Received;
  /** As for `Source.deadLetter`. */
  readonly target: string;
  readonly why: Fault;
}

/** Whole source messages, with all that they became. */
export interface Transaction {
  /** In the order in which they were read. */
  messages: Received[];
  outputs: Output[];
  deadLetters: DeadLetter[];
  /** The idempotency keys of the messages that have outputs. */
  keys: string[];
}

export const EMPTY_TRANSACTION: Transaction = { messages: [], outputs: [], deadLetters: [], keys: [] };

/** An output's fault has the kind `message`. */
export type Refusals = Map<Output | DeadLetter, Fault>;

/** The transaction may have been committed. */
export class InDoubt extends Fault {
  constructor({ kind, code, reason, cure }: Fault) {
    super(kind, code, reason, cure);
  }
}

/** Commits the transactions of one source connection with one destination server. One call at a time. */
export interface Coordinator {
  /** The most outputs for the next transaction, unless one message has more. With a count of 0 it must be empty. */
  readonly batchLimit: Amount;
  /** It needs a commit, even of an empty transaction. */
  readonly isDue: boolean;
  /** False until its state has been read once. */
  readonly hasState: boolean;
  /** Called when one of those may have changed. */
  onChange: () => void;

  hasKey(key: string): boolean;

  /**
   * Call it first, and after each fault. It connects if need be, and finishes what was in doubt. It resolves
   * with whether the last transaction that had messages was committed.
   */
  recover(signal: AbortSignal): Promise<boolean>;

  /** Commits all or, if there are refusals, nothing. After a Fault nothing is committed, unless that is an InDoubt. */
  commit(transaction: Transaction): Promise<Refusals>;

  /** Completes its exchanges with the servers, so that nothing is left in doubt. */
  finish(signal: AbortSignal): Promise<void>;
}

/** A source whose messages are acknowledged only by its coordinators. Its `close` closes them too. */
export interface TransactionalSource extends Omit<Source, 'acknowledge' | 'deadLetter'> {
  /** By the id of the destination's configuration node. */
  readonly coordinators: ReadonlyMap<string, Coordinator>;
  /** It can acknowledge a message only with all those before it. */
  readonly isCumulative: boolean;
  /** False if it cannot commit just these now or, unless that `isUrgent`, would rather wait for more. */
  mayCommit?(messages: readonly Received[], isUrgent: boolean): boolean;
}
