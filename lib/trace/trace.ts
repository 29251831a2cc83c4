import type { TracedNode } from '../config/trace-settings';
import type { Received } from '../engine/source';
import type { FlowMessage } from '../message/flow-message';
import type { Message } from '../message/message';
import { BusinessKey } from './business-key';
import { TraceEntry, type EntryOwner, type Why } from './entry';
import { Names } from './fields';
import type { Outcome, TraceReach } from './record';
import { Ring } from './ring';

/** An entry as a search sees it. `now` is how it fares, if it has not ended. */
export interface Sighting {
  entry: TraceEntry;
  now?: { outcome: Outcome; why?: Why };
}

/** Something that has entries which have not ended. */
export interface OpenEntries {
  sightings(): Sighting[];
}

/** JSON.stringify leaves these as they are, and a log would break its line at them, or drop them. */
const UNSAFE_IN_LOG = /[\u007f-\u009f\u2028\u2029]/g;
const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** The recent messages of one rule, or of an in-node that reads for itself. */
export class Trace implements EntryOwner {
  readonly readsSaved = false;
  readonly open = new Set<OpenEntries>();
  id = '';
  name = '';
  fedBy: readonly string[] = [];

  readonly #recent = new Ring<TraceEntry>();
  /** Apart, so that successes do not push them out. */
  readonly #trouble = new Ring<TraceEntry>();
  /** Those of messages from other nodes, which no window has. */
  readonly #atOutNodes = new Set<TraceEntry>();
  readonly #names = new Names();
  readonly #log: (line: string) => void;
  #keys: BusinessKey[] = [];
  #size = 0;
  #logs = false;
  #since = Date.now();

  constructor(log: (line: string) => void) {
    this.#log = log;
  }

  get reach(): TraceReach {
    const { id, name } = this;
    const since = new Date(this.#since).toISOString();
    return { id, name, isOn: this.#size > 0, hasKey: this.#keys.length > 0, since };
  }

  configure({ id, name, fedBy, settings: { size, keys, logs } }: TracedNode): void {
    if (this.#size === 0) this.#since = Date.now();
    [this.id, this.name, this.fedBy] = [id, name, fedBy];
    [this.#size, this.#logs] = [size, logs];
    this.#keys = keys.map((property) => new BusinessKey(property));
    for (const ring of [this.#recent, this.#trouble]) this.#forget(ring.resize(size));
  }

  /** Undefined while tracing is off. */
  begin(received: Received, now: number, owner: EntryOwner): TraceEntry | undefined {
    if (this.#size === 0 && !this.#logs) return undefined;
    const entry = new TraceEntry(owner, now);
    entry.takeIdsOf(received.message, this.#names);
    entry.redelivered = received.redelivered;
    for (const key of this.#keys) entry.key ??= key.inReceived(received);
    return entry;
  }

  /** For a `msg` that no source of the trace has given. `message` is what it converts to, if it does. */
  beginAtOutNode(msg: FlowMessage, message: Message | undefined): TraceEntry | undefined {
    if (this.#size === 0 && !this.#logs) return undefined;
    const entry = new TraceEntry(this, Date.now());
    if (message) entry.takeIdsOf(message, this.#names);
    for (const key of this.#keys) entry.key ??= key.inMsg(msg);
    entry.noteAttempt(undefined);
    this.#atOutNodes.add(entry);
    return entry;
  }

  /** It has the idempotency key of an earlier message. */
  noteSkipped(received: Received): void {
    this.begin(received, Date.now(), this)?.end('repeat-skipped');
  }

  /** For messages that are saved outside a delivery. `isListed` if they wait for an operator. */
  noteSaved(batch: readonly Received[], cause: string, isListed: boolean): void {
    const why = { code: 'MESSAGE_SAVED', reason: cause };
    for (const received of batch) {
      const entry = this.begin(received, Date.now(), this);
      if (!entry) return;
      entry.neededOperator = isListed;
      entry.end('saved', why);
    }
  }

  onOutcome(entry: TraceEntry): void {
    if (this.#logs)
      this.#log(JSON.stringify({ trace: entry.toRecord(this) }).replace(UNSAFE_IN_LOG, escaped));
    if (entry.endedAt === 0) return;
    if (this.#atOutNodes.size > 0) this.#atOutNodes.delete(entry);
    const isTrouble = entry.isTrouble || entry.neededOperator;
    if (entry.keptAs === 'trouble' || (entry.keptAs && !isTrouble)) return;
    entry.keptAs = isTrouble ? 'trouble' : 'recent';
    this.#forget((isTrouble ? this.#trouble : this.#recent).add(entry));
  }

  onGivenUp(entry: TraceEntry): void {
    this.#atOutNodes.delete(entry);
  }

  /** Every entry, once. */
  sightings(): Sighting[] {
    if (this.#size === 0) return [];
    const ended = [...this.#recent.items.filter(({ keptAs }) => keptAs === 'recent'), ...this.#trouble.items];
    return [...ended, ...this.#atOutNodes]
      .map((entry): Sighting => ({ entry }))
      .concat(...[...this.open].map((open) => open.sightings()));
  }

  #forget(entry: TraceEntry | undefined): void {
    if (entry && entry.endedAt > this.#since) this.#since = entry.endedAt;
  }
}
