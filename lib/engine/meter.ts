import type { Fault } from '../common/errors';
import type { Counter } from './health';

/** The counters of one end of a rule. They only grow, and cost one or two increments for each message. */
export class Meter {
  /** At a source, the messages that were settled by a commit. */
  committed = 0;
  /** How many of the committed messages were persistent. */
  persistent = 0;
  /** Batches, or at an MQ source units of work. */
  commits = 0;
  rollbacks = 0;
  retried = 0;
  readonly counters: Record<Counter, number> = {
    discarded: 0,
    'dead-lettered': 0,
    unmatched: 0,
    filtered: 0,
    dropped: 0,
    duplicate: 0,
    'at-least-once': 0,
    keyless: 0,
  };
  /** How many of the `at-least-once` were saved messages. */
  loweredSaved = 0;
  /** Sampled, in milliseconds. */
  readonly latency = { samples: 0, sum: 0, latest: 0 };
  lastError: { fault: Fault; at: number } | undefined;
  /** Its windows or producers. Their counts are read only on demand. */
  readonly gauges = new Set<{ readonly inFlight: number }>();

  commit(isPersistent: boolean): void {
    this.committed++;
    if (isPersistent) this.persistent++;
  }

  /** `start` is from `performance.now()`. */
  timeSince(start: number): void {
    const { latency } = this;
    latency.latest = performance.now() - start;
    latency.sum += latency.latest;
    latency.samples++;
  }

  fail(fault: Fault): void {
    this.lastError = { fault, at: Date.now() };
  }
}
