import { faultOf, type Explanation } from '../common/errors';
import { cureByHand } from './cures';
import type { Left, Outcome, Progress } from './views';

const MAX_EXAMPLES = 5;
/** Of causes, and of destinations. Both come from the messages, so any number could differ. */
const MAX_KINDS = 100;
const REPORT_MS = 100;

export const explanationOf = ({ code, reason, cure }: Explanation): Explanation => ({
  code,
  reason,
  cure: cureByHand(cure),
});

const OTHER_CAUSES: Explanation = {
  code: 'OTHER_CAUSES',
  reason: `it has a cause beyond the first ${MAX_KINDS}`,
  cure: 'Deal with the others, and run it again.',
};

/** Counts what an action does, and reports its progress. */
export class Tally {
  total = 0;
  gone = 0;
  inDoubt = 0;
  #done = 0;
  #left = 0;
  #phase: Progress['phase'] = 'counting';
  #reportedAt = -Infinity;
  readonly #causes = new Map<string, Left>();
  readonly #destinations = new Map<string, number>();
  readonly #onProgress: ((progress: Progress) => void) | undefined;

  constructor(onProgress?: (progress: Progress) => void) {
    this.#onProgress = onProgress;
  }

  /** A discarded message has no destination. */
  countDone(destination?: string): void {
    this.#done++;
    if (destination === undefined) return;
    const name =
      this.#destinations.has(destination) || this.#destinations.size < MAX_KINDS ? destination : 'others';
    this.#destinations.set(name, (this.#destinations.get(name) ?? 0) + 1);
  }

  countLeft(why: Explanation, example: string): void {
    this.#left++;
    const cause = this.#causes.has(why.reason) || this.#causes.size < MAX_KINDS ? why : OTHER_CAUSES;
    const left = this.#causes.get(cause.reason) ?? { ...explanationOf(cause), count: 0, examples: [] };
    this.#causes.set(cause.reason, left);
    if (++left.count <= MAX_EXAMPLES) left.examples.push(example);
  }

  /** Tells of a new phase at once, and otherwise ten times a second. */
  report(phase: Progress['phase']): void {
    const now = performance.now();
    if (phase === this.#phase && now - this.#reportedAt < REPORT_MS) return;
    [this.#phase, this.#reportedAt] = [phase, now];
    this.#onProgress?.({ phase, total: this.total, done: this.#done, left: this.#left });
  }

  outcome(stoppedBy?: unknown): Outcome {
    return {
      total: this.total,
      done: this.#done,
      left: this.#left,
      gone: this.gone,
      inDoubt: this.inDoubt,
      causes: [...this.#causes.values()],
      destinations: [...this.#destinations].map(([name, count]) => ({ name, count })),
      ...(stoppedBy !== undefined && { stopped: explanationOf(faultOf(stoppedBy)) }),
    };
  }
}
