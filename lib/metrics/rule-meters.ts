import type { Fault } from '../common/errors';
import type { Counter } from '../engine/health';
import { LATENCY_BOUNDS_MS, Meter } from '../engine/meter';
import type { LastError, Totals, Traffic } from './figures';

export type Role = 'source' | 'destination';

function sum<Item>(items: readonly Item[], valueOf: (item: Item) => number): number {
  return items.reduce((total, item) => total + valueOf(item), 0);
}

/** Returns a fault in the form that the caller is allowed to see. */
export type Show = (fault: Fault) => Fault;

function lastErrorOf(meters: readonly Meter[], show: Show): LastError | undefined {
  const latest = meters
    .flatMap(({ lastError }) => lastError ?? [])
    .sort((one, other) => one.at - other.at)
    .at(-1);
  return latest && { text: show(latest.fault).message, at: latest.at };
}

/** The counts that are taken at one end of a rule or the other. */
interface EndCounts {
  committed: number;
  samples: number;
  sum: number;
  buckets: number[];
}

const countsOf = (meters: readonly Meter[]): EndCounts => ({
  committed: sum(meters, ({ committed }) => committed),
  samples: sum(meters, ({ latency }) => latency.samples),
  sum: sum(meters, ({ latency }) => latency.sum),
  buckets: LATENCY_BOUNDS_MS.map((_, last) =>
    sum(meters, ({ latency }) => sum(latency.buckets.slice(0, last + 1), Number)),
  ),
});

const plus = (one: EndCounts, other: EndCounts, sign: 1 | -1 = 1): EndCounts => ({
  committed: one.committed + sign * other.committed,
  samples: one.samples + sign * other.samples,
  sum: one.sum + sign * other.sum,
  buckets: one.buckets.map((count, index) => count + sign * (other.buckets[index] ?? 0)),
});

/**
 * The meters of one rule or in-node. Those of servers that it no longer uses are kept, so that no total
 * decreases.
 */
export class RuleMeters {
  readonly #since = Date.now();
  /** By the id of the server's node. */
  readonly #meters: Record<Role, Map<string, Meter>> = { source: new Map(), destination: new Map() };
  #countedAt: Role = 'source';
  /** An offset that keeps the totals continuous when counting moves to the other end. */
  #offset = countsOf([]);

  meter(role: Role, server: string): Meter {
    const meter = this.#meters[role].get(server) ?? new Meter();
    this.#meters[role].set(server, meter);
    return meter;
  }

  /**
   * Sets which end is counted. At its source a message counts once, however the flow copies or splits it.
   * A rule with no source is counted at its destination.
   */
  countAt(role: Role): void {
    if (role === this.#countedAt) return;
    this.#offset = plus(this.#counts, countsOf(this.#at(role)), -1);
    this.#countedAt = role;
  }

  get loweredSaved(): number {
    return sum(this.#at('source'), ({ loweredSaved }) => loweredSaved);
  }

  totals(show: Show): Totals {
    const [counted, sources] = [this.#at(this.#countedAt), this.#at('source')];
    const { committed, ...timed } = this.#counts;
    const gauges = counted.flatMap((meter) => [...meter.gauges]);
    const now = performance.now();
    const counter = (name: Counter): number => sum(sources, ({ counters }) => counters[name]);
    return {
      since: this.#since,
      committed,
      retried: sum(sources, ({ retried }) => retried),
      discarded: counter('discarded'),
      deadLettered: counter('dead-lettered'),
      unmatched: counter('unmatched'),
      filtered: counter('filtered'),
      dropped: counter('dropped'),
      duplicate: counter('duplicate'),
      atLeastOnce: counter('at-least-once'),
      keyless: counter('keyless'),
      inFlight: sum(gauges, ({ inFlight }) => inFlight),
      oldestAge: Math.round(Math.max(0, ...gauges.map(({ oldestAt = now }) => now - oldestAt))),
      latency: { ...timed, latest: Math.max(0, ...counted.map(({ latency }) => latency.latest)) },
      lastError: lastErrorOf([...sources, ...this.#at('destination')], show),
    };
  }

  traffic(role: Role, server: string, show: Show): Traffic {
    const meter = this.meter(role, server);
    const { commits, rollbacks, committed, persistent } = meter;
    const lastError = lastErrorOf([meter], show);
    return { commits, rollbacks, committed, persistent, nonPersistent: committed - persistent, lastError };
  }

  get #counts(): EndCounts {
    return plus(countsOf(this.#at(this.#countedAt)), this.#offset);
  }

  #at(role: Role): Meter[] {
    return [...this.#meters[role].values()];
  }
}
