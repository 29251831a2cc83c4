import type { Fault } from '../common/errors';
import type { Counter } from '../engine/health';
import { Meter } from '../engine/meter';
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

const growingCounts = (meters: readonly Meter[]): Record<'committed' | 'samples' | 'sum', number> => ({
  committed: sum(meters, ({ committed }) => committed),
  samples: sum(meters, ({ latency }) => latency.samples),
  sum: sum(meters, ({ latency }) => latency.sum),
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
  readonly #offset = { committed: 0, samples: 0, sum: 0 };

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
    const [before, after] = [growingCounts(this.#at(this.#countedAt)), growingCounts(this.#at(role))];
    for (const count of ['committed', 'samples', 'sum'] as const)
      this.#offset[count] += before[count] - after[count];
    this.#countedAt = role;
  }

  get loweredSaved(): number {
    return sum(this.#at('source'), ({ loweredSaved }) => loweredSaved);
  }

  totals(show: Show): Totals {
    const [counted, sources] = [this.#at(this.#countedAt), this.#at('source')];
    const [own, offset] = [growingCounts(counted), this.#offset];
    const counter = (name: Counter): number => sum(sources, ({ counters }) => counters[name]);
    return {
      since: this.#since,
      committed: own.committed + offset.committed,
      retried: sum(sources, ({ retried }) => retried),
      discarded: counter('discarded'),
      deadLettered: counter('dead-lettered'),
      unmatched: counter('unmatched'),
      filtered: counter('filtered'),
      dropped: counter('dropped'),
      duplicate: counter('duplicate'),
      atLeastOnce: counter('at-least-once'),
      keyless: counter('keyless'),
      inFlight: sum(counted, ({ gauges }) => sum([...gauges], ({ inFlight }) => inFlight)),
      latency: {
        samples: own.samples + offset.samples,
        sum: own.sum + offset.sum,
        latest: Math.max(0, ...counted.map(({ latency }) => latency.latest)),
      },
      lastError: lastErrorOf([...sources, ...this.#at('destination')], show),
    };
  }

  traffic(role: Role, server: string, show: Show): Traffic {
    const meter = this.meter(role, server);
    const { commits, rollbacks, committed, persistent } = meter;
    const lastError = lastErrorOf([meter], show);
    return { commits, rollbacks, committed, persistent, nonPersistent: committed - persistent, lastError };
  }

  #at(role: Role): Meter[] {
    return [...this.#meters[role].values()];
  }
}
