import type { Pending } from '../backlog';

/** The work of a local transaction or an XA branch. */
export interface Transaction {
  work: Pending[];
  /** Sends whose reply has yet to be written. */
  unanswered: number;
  /** It will store nothing. A local commit still returns 0. */
  isRollbackOnly: boolean;
  /** The return code of the first send that failed and had no reply in which to say so. */
  silentFailure?: number;
}

export function newTransaction(): Transaction {
  return { work: [], unanswered: 0, isRollbackOnly: false };
}

/** Goes backwards, so that each message returns to the front of its backlog, where that is cheap. */
export function undo(work: Pending[]): void {
  for (const pending of work.toReversed()) pending.rollBack();
}
