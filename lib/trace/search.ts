import { setImmediate as nextTurn } from 'node:timers/promises';
import { TROUBLE, type TraceEntry } from './entry';
import { traceIdOf } from './fields';
import { MAX_FOUND, TRACE_LIMITS, type TraceAnswer } from './record';
import type { Sighting, Trace } from './trace';

/** A shorter text would be part of many ids by chance. */
const SHORTEST_PART_OF_ID = 8;
/** About a millisecond's work, after which the rules get a turn. */
const ENTRIES_A_TURN = 2000;

const [NO_MATCH, PART, WHOLE] = [0, 1, 2];

const HEX_ID = /^ID:([\da-f]+)$/i;
/** As JMS, `dmpmqmsg` and `amqsbcg` write an id, and MQ Explorer with its blanks. */
const WRITTEN_HEX = /^(?:ID:|0x|X')?((?:[\da-f]{2} ?)+)'?$/i;

/** MQ pads an id with zeros, and some programs pad it with blanks. */
function unpadded(hex: string): string {
  let end = hex.length;
  while (end >= 2 && (hex.endsWith('00', end) || hex.endsWith('20', end))) end -= 2;
  return hex.slice(0, end);
}

export interface TraceQuery {
  /** A key, an id, a trace id or a `traceparent`. Blank matches all. */
  text: string;
  /** A node id. Blank for all. */
  rule: string;
  onlyTrouble: boolean;
}

/** The text of a query, in each form that an entry may have it in. */
class Wanted {
  readonly #text: string;
  /** For an id that is bytes, and for one that is text. */
  readonly #hexForms: string[];
  readonly #textForms: string[];

  constructor(given: string) {
    this.#text = (traceIdOf(given) ?? given).toLowerCase();
    const hex = WRITTEN_HEX.exec(given)?.[1]?.replaceAll(' ', '').toLowerCase();
    const bytes = hex === undefined ? '' : unpadded(hex);
    this.#hexForms = [Buffer.from(given).toString('hex'), bytes].filter(Boolean);
    this.#textForms = [this.#text, Buffer.from(bytes, 'hex').toString().toLowerCase()].filter(Boolean);
  }

  rank(entry: TraceEntry): number {
    if (this.#text === '') return WHOLE;
    const ids = [
      entry.id,
      entry.correlationId,
      traceIdOf(entry.traceparent),
      ...[...entry.outputs, ...(entry.requests ?? [])].map(({ id }) => id),
    ];
    return ids.reduce((best, id) => Math.max(best, this.#rankOfId(id)), this.#rankOfKey(entry.key));
  }

  #rankOfKey(key: string | undefined): number {
    if (key === undefined) return NO_MATCH;
    const known = key.toLowerCase();
    if (known === this.#text) return WHOLE;
    return known.includes(this.#text) || this.#startsWithCut(known) ? PART : NO_MATCH;
  }

  #rankOfId(id: string | undefined): number {
    if (id === undefined) return NO_MATCH;
    const hex = HEX_ID.exec(id)?.[1]?.toLowerCase();
    const [known, forms] = hex ? [hex, this.#hexForms] : [id.toLowerCase(), this.#textForms];
    if (forms.includes(hex ? unpadded(hex) : known.trimEnd())) return WHOLE;
    if (this.#text.length < SHORTEST_PART_OF_ID) return NO_MATCH;
    const isPart = (form: string): boolean => form.length >= SHORTEST_PART_OF_ID && known.includes(form);
    return forms.some(isPart) || isPart(this.#text) || this.#startsWithCut(known) ? PART : NO_MATCH;
  }

  #startsWithCut(known: string): boolean {
    const isCut = known.length >= Math.min(TRACE_LIMITS.key, TRACE_LIMITS.id) - 1 && known.endsWith('…');
    return isCut && this.#text.startsWith(known.slice(0, -1));
  }
}

interface Found extends Sighting {
  trace: Trace;
  rank: number;
  /** Messages that are read together have one time. */
  place: number;
}

const bestOf = (found: Found[]): Found[] =>
  found
    .sort(
      (one, other) =>
        other.rank - one.rank || other.entry.readAt - one.entry.readAt || other.place - one.place,
    )
    .slice(0, MAX_FOUND);

/** Searches the traces without holding up their rules. */
export async function searchTraces(traces: readonly Trace[], query: TraceQuery): Promise<TraceAnswer> {
  const wanted = new Wanted(query.text.trim());
  let found: Found[] = [];
  let [matches, searched] = [0, 0];
  const ids = [query.rule, ...(traces.find(({ id }) => id === query.rule)?.fedBy ?? [])];
  const chosen = traces.filter(({ id }) => query.rule === '' || ids.includes(id));
  for (const trace of chosen) {
    for (const { entry, now } of trace.sightings()) {
      if (++searched % ENTRIES_A_TURN === 0) {
        found = bestOf(found);
        await nextTurn();
      }
      const isLeftOut = query.onlyTrouble && !(now ? TROUBLE.has(now.outcome) : entry.isTrouble);
      const rank = isLeftOut ? NO_MATCH : wanted.rank(entry);
      if (rank !== NO_MATCH) found.push({ entry, now, trace, rank, place: matches++ });
    }
  }
  return {
    // One that has ended during the search is shown as it ended.
    messages: bestOf(found).map(({ entry, now, trace }) =>
      entry.toRecord(trace, entry.endedAt > 0 ? undefined : now),
    ),
    matches,
    searched,
    rules: traces.map((trace) => ({ ...trace.reach, wasSearched: chosen.includes(trace) })),
  };
}
