import type { Hold } from './hold';
import type { Received } from './source';

/**
 * What became of a held message after an operator's retry:
 * - `skipped`: acknowledged with no commit, as filtered, unmatched or a duplicate.
 * - `removed`: undeliverable again, and this time dead-lettered, saved or discarded.
 * - `pending`: none of these yet.
 */
export type RetryOutcome = 'delivered' | 'skipped' | 'removed' | 'held' | 'pending';

/** Waits, for a limited time, for the outcome of the message of a hold that has ended. */
export class RetryWatch {
  readonly outcome: Promise<RetryOutcome>;
  #conclude: (outcome: RetryOutcome) => void = () => undefined;
  readonly #hold: Hold;

  constructor(hold: Hold, limitMs: number) {
    this.#hold = hold;
    this.outcome = new Promise((resolve) => {
      const limit = setTimeout(() => resolve('pending'), limitMs);
      this.#conclude = (outcome) => {
        clearTimeout(limit);
        resolve(outcome);
      };
    });
  }

  /** Tells it the outcome of any message. */
  see(received: Received, outcome: RetryOutcome): void {
    if (this.#hold.isOf(received)) this.#conclude(outcome);
  }
}
