import { isDeepStrictEqual } from 'node:util';
import type { Entry } from '../../delivery/ledger';
import type { FlowMessage } from '../../message/flow-message';
import { isRecord } from '../../message/plain-values';
import { Copy, type Link, type Master } from './link';

/** The copies made of one input, over all the attempts that bring it. */
export class CopySet {
  #latest: Copy | undefined;

  /** Gives the link a copy, unless it has had one. */
  sendTo(link: Link, master: Master): Copy {
    let earlier = this.#latest;
    while (earlier && earlier.link !== link) earlier = earlier.sibling;
    // Where the source waits for a copy, an earlier one will do only if it is sound and provably the same.
    const willDo = (copy: Copy): boolean =>
      !link.settings.guaranteed ||
      (!copy.fault && isDeepStrictEqual(copy.master.msg.payload, master.msg.payload));
    if (earlier && willDo(earlier)) return earlier;
    const copy = (this.#latest = new Copy(master, link, this.#latest));
    link.add(copy);
    return copy;
  }
}

interface Trace {
  /** The attempt that `seen` counts for. */
  entry: Entry;
  /** How many inputs have come from each place in a split. */
  seen: Map<string, number>;
  sets: Map<string, CopySet>;
}

const MAX_SPLIT_DEPTH = 16;

/** Tells apart the parts that split nodes make of one message. */
function placeOf({ parts }: FlowMessage): string {
  const indexes: unknown[] = [];
  for (let level = parts; isRecord(level) && indexes.length < MAX_SPLIT_DEPTH; level = level.parts)
    indexes.push(level.index);
  return indexes.join();
}

/** Recognises an input that a retry brings again, so that it gets no second set of copies. */
export class CopyHistory {
  readonly #records = new WeakMap<object, Trace>();

  setFor(msg: FlowMessage, entry: Entry | undefined): CopySet {
    if (!entry) return new CopySet();
    let record = this.#records.get(entry.subject);
    if (record?.entry !== entry) {
      record = { entry, seen: new Map(), sets: record?.sets ?? new Map<string, CopySet>() };
      this.#records.set(entry.subject, record);
    }
    const place = placeOf(msg);
    const ordinal = record.seen.get(place) ?? 0;
    record.seen.set(place, ordinal + 1);
    const key = `${place} ${ordinal}`;
    const set = record.sets.get(key) ?? new CopySet();
    record.sets.set(key, set);
    return set;
  }
}
