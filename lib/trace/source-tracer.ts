import type { Delivery } from '../engine/delivery';
import type { Received } from '../engine/source';
import type { Tracer } from '../engine/tracing';
import type { InFlightWindow } from '../engine/window';
import { TraceEntry, type EntryOwner, type Why } from './entry';
import type { OpenEntries, Sighting, Trace } from './trace';

/** A limit is needed because an entry stays behind when another program removes its message. */
const MAX_RELEASED = 1000;

const STOPPED: Why = { code: 'RULE_STOPPED', reason: 'its rule stopped before it was settled' };
const RELEASED: Why = {
  code: 'MESSAGE_RELEASED',
  reason: 'the connection to its source ended, or an earlier message was held',
};
const NO_LONGER_HELD: Why = {
  code: 'NOT_HELD',
  reason: 'it was held and left on its queue, and has not been read again',
};
const STALLED: Why = {
  code: 'DESTINATION_WAITING',
  reason: 'its destination is down, full or misconfigured',
};

/** How an unsettled message fares. */
function progressOf(delivery: Delivery, entry: TraceEntry): Sighting['now'] {
  const { stage, latest, owner } = delivery;
  if (entry.outcome === 'held' && stage !== 'ready') return undefined;
  const inFlow = stage === 'in-flight' ? latest : undefined;
  if (inFlow?.parked) return { outcome: 'in-flight', why: inFlow.parked };
  if (inFlow?.isStalled) return { outcome: 'in-flight', why: STALLED };
  const fault = inFlow?.derivedFault ?? delivery.fault;
  if (fault) return { outcome: stage === 'undeliverable' ? 'in-flight' : 'retrying', why: fault };
  const node = inFlow?.collector && owner.dispatcher.describeNode(inFlow.collector.node);
  const why = node ? { code: 'MESSAGE_COLLECTED', reason: `it waits in ${node} for more` } : undefined;
  return { outcome: 'in-flight', why };
}

/** Makes the entries for the messages of one source. */
export class SourceTracer implements Tracer<InFlightWindow>, EntryOwner, OpenEntries {
  isStopping = false;
  readonly #trace: Trace;
  readonly #windows = new Set<InFlightWindow>();
  /** Held messages that are back on their queue until the next try, by id. Each keeps its one entry. */
  readonly #released = new Map<string, TraceEntry>();

  constructor(
    trace: Trace,
    readonly readsSaved: boolean,
  ) {
    this.#trace = trace;
  }

  begin(received: Received, now: number): TraceEntry | undefined {
    // A source may compute the id lazily, so it is read only when needed.
    const id = this.#released.size > 0 ? received.id : undefined;
    const known = id === undefined ? undefined : this.#released.get(id);
    if (id === undefined || !known) return this.#trace.begin(received, now, this);
    this.#released.delete(id);
    return known;
  }

  watch(window: InFlightWindow): void {
    this.#windows.add(window);
    this.#trace.open.add(this);
  }

  unwatch(window: InFlightWindow): void {
    this.#windows.delete(window);
    if (this.#windows.size > 0) return;
    this.#trace.open.delete(this);
    this.#endReleased(STOPPED);
  }

  onOutcome(entry: TraceEntry): void {
    this.#trace.onOutcome(entry);
  }

  onGivenUp(entry: TraceEntry, received?: Received): void {
    const id = entry.outcome === 'held' && !this.isStopping ? received?.id : undefined;
    if (id === undefined) {
      const outcome = received?.isOnlyCopy || this.readsSaved ? 'saved' : 'returned';
      return entry.end(outcome, this.isStopping ? STOPPED : RELEASED);
    }
    if (this.#released.size >= MAX_RELEASED) this.#endReleased(NO_LONGER_HELD);
    this.#released.set(id, entry);
  }

  sightings(): Sighting[] {
    const windows = [...this.#windows];
    const isHeld = windows.some(({ deadLetterHandler }) => deadLetterHandler.hold);
    const now = isHeld ? undefined : ({ outcome: 'returned', why: NO_LONGER_HELD } as const);
    const sightings = [...this.#released.values()].map((entry): Sighting => ({ entry, now }));
    for (const delivery of windows.flatMap(({ unsettled }) => unsettled)) {
      const { traced: entry } = delivery;
      if (entry instanceof TraceEntry) sightings.push({ entry, now: progressOf(delivery, entry) });
    }
    return sightings.filter(({ entry }) => entry.endedAt === 0);
  }

  #endReleased(why: Why): void {
    for (const entry of this.#released.values()) if (entry.endedAt === 0) entry.end('returned', why);
    this.#released.clear();
  }
}
