import type { Fault } from '../common/errors';
import type { Counter } from './health';

/** The upper bounds of the latency histogram's buckets. */
export const LATENCY_BOUNDS_MS = [
  1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10_000, 30_000, 60_000, 300_000,
] as const;

/** A window or a producer. */
export interface Gauge {
  readonly inFlight: number;
  /** When its oldest message came, by `performance.now()`. Undefined if it has none. */
  readonly oldestAt: number | undefined;
}

/** The counters of one end of a rule. They only grow, and cost a few increments for each message. */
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
  /** In milliseconds. A sample is in one of the `buckets` only, or in none if it is beyond the last bound. */
  readonly latency = { samples: 0, sum: 0, latest: 0, buckets: LATENCY_BOUNDS_MS.map(() => 0) };
  lastError: { fault: Fault; at: number } | undefined;
  /** Its windows or producers. Their counts are read only on demand. */
  readonly gauges = new Set<Gauge>();

  commit(isPersistent: boolean): void {
    this.committed++;
    if (isPersistent) this.persistent++;
  }

  /** `start` is from `performance.now()`. */
  timeSince(start: number): void {
    const { latency } = this;
    const ms = performance.now() - start;
    latency.latest = ms;
    latency.sum += ms;
    latency.samples++;
    let bucket = 0;
    while (ms > (LATENCY_BOUNDS_MS[bucket] ?? Infinity)) bucket++;
    if (bucket < LATENCY_BOUNDS_MS.length) latency.buckets[bucket] = (latency.buckets[bucket] ?? 0) + 1;
  }

  fail(fault: Fault): void {
    this.lastError = { fault, at: Date.now() };
  }
}
