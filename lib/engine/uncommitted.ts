// The messages of an exactly-once source that are not yet committed, and which of them can be.
import type { Fault } from '../common/errors';
import type { Attempt, OutputQueue } from '../tracking/attempt';
import type { Delivery } from './delivery';
import type { PendingWrite } from './producer';
import type { Amount, Received } from './source';
import type { DeadLetter, Output } from './transaction';

/** An output that waits for the transaction of the messages that it was made from. */
export interface StagedWrite extends PendingWrite {
  readonly settings: Output['settings'];
  /** It is still wanted, but those messages are not, so it must be committed by itself. */
  sendAlone(): void;
}

export interface Staged {
  write: StagedWrite;
  queue: OutputQueue;
  /** Outputs are committed in the order in which they reached their out-nodes. */
  number: number;
  /** Its out-node has been told. */
  isRefused: boolean;
}

export interface PendingDeadLetter extends DeadLetter {
  conclude(refusal?: Fault): void;
}

/** The outputs that were made from the same messages. */
export class Bundle {
  staged: Staged[] = [];

  constructor(readonly entries: readonly Entry[]) {}

  /** Removes the outputs that were refused or withdrawn, such as the earlier copy of a part that was tried again. */
  dropUnwanted(): void {
    const isWanted = ({ write, isRefused }: Staged): boolean => !isRefused && write.isWanted();
    if (this.staged.every(isWanted)) return;
    for (const one of this.staged.splice(0)) {
      if (isWanted(one)) this.staged.push(one);
      else if (!one.isRefused) one.write.onResult('withdrawn');
    }
  }
}

export class Entry {
  /** It needs no output. */
  isAcknowledged = false;
  deadLetter: PendingDeadLetter | undefined;
  /** It is in a transaction whose outcome is not yet known. */
  isTaken = false;
  /** A deploy found it in doubt. It starts again behind later messages, which must still not overtake it. */
  keepsPlace = false;
  /** These four are set while it has outputs. `own` is the bundle of those made from it alone. */
  delivery: Delivery | undefined;
  attempt: Attempt | undefined;
  bundles: Bundle[] = [];
  own: Bundle | undefined;

  constructor(
    readonly received: Received,
    readonly number: number,
    readonly key: string | undefined,
  ) {}

  get isReady(): boolean {
    const { isTaken, isAcknowledged, deadLetter, delivery } = this;
    return !isTaken && (isAcknowledged || deadLetter !== undefined || delivery?.isStaged === true);
  }

  /** Gives up its outputs, and so those that it shares with other messages. */
  unstage(): void {
    const staged = this.bundles.flatMap((bundle) => bundle.staged.splice(0));
    this.bundles = [];
    this.delivery = this.attempt = this.own = undefined;
    for (const { write, isRefused } of staged) {
      if (isRefused) continue;
      if (write.isWanted()) write.sendAlone();
      else write.onResult('withdrawn');
    }
  }
}

/** Messages that share outputs, and so are committed together or not at all. */
export class Batch {
  readonly entries: Entry[] = [];
  readonly staged: Staged[] = [];
  bytes = 0;
  /** More were ready, but over the limit. */
  isFull = false;

  /** -1 if it has none. */
  get firstOutput(): number {
    return this.staged[0]?.number ?? -1;
  }

  isReadyFor(queue: OutputQueue): boolean {
    const { entries, staged } = this;
    if (!entries.every(({ isReady }) => isReady)) return false;
    return staged.length > 0 ? staged[0]?.queue === queue : entries.every(({ delivery }) => !delivery);
  }

  add(other: Batch): void {
    for (const entry of other.entries) this.entries.push(entry);
    for (const one of other.staged) this.staged.push(one);
    this.bytes += other.bytes;
  }

  /** False if it has outputs, and those with `other`'s are over the limit. */
  hasRoomFor(other: Batch, limit: Amount): boolean {
    const count = this.staged.length + other.staged.length;
    return this.staged.length === 0 || (count <= limit.count && this.bytes + other.bytes <= limit.bytes);
  }

  sorted(): this {
    this.entries.sort((one, other) => one.number - other.number);
    this.staged.sort((one, other) => one.number - other.number);
    return this;
  }
}

/** The messages that must be committed with `first`. They are added to `seen`. */
function groupOf(first: Entry, seen: Set<Entry | Bundle>): Batch {
  const group = new Batch();
  group.entries.push(first);
  for (const entry of group.entries) {
    for (const bundle of entry.bundles) {
      const isShared = bundle.entries.length > 1;
      if (isShared && seen.has(bundle)) continue;
      bundle.dropUnwanted();
      if (bundle.staged.length === 0) continue;
      for (const one of bundle.staged) {
        group.staged.push(one);
        group.bytes += one.write.size;
      }
      if (!isShared) continue;
      seen.add(bundle).add(entry);
      for (const other of bundle.entries) if (seen.size < seen.add(other).size) group.entries.push(other);
    }
  }
  return group;
}

/**
 * Joins groups into runs, each of which leaves no earlier message behind. A run also spans the outputs that
 * a node such as sort has reordered, since they keep their order only within one transaction.
 */
function* runsOf(groups: readonly Batch[], firstUnready: number): Generator<Batch> {
  const firstCollectedFrom = new Array<number>(groups.length + 1).fill(Infinity);
  const collectedOutput = ({ entries, staged }: Batch): number | undefined =>
    entries[0]?.attempt?.hasCollected ? staged[0]?.number : undefined;
  for (const [index, group] of [...groups.entries()].reverse())
    firstCollectedFrom[index] = Math.min(
      collectedOutput(group) ?? Infinity,
      firstCollectedFrom[index + 1] ?? 0,
    );

  let run: Batch | undefined;
  let [lastEntry, lastCollected] = [0, -1];
  for (const [index, group] of groups.entries()) {
    for (const { number } of group.entries) lastEntry = Math.max(lastEntry, number);
    lastCollected = Math.max(lastCollected, collectedOutput(group) ?? -1);
    run?.add(group);
    run ??= group;
    const nextEntry = groups[index + 1]?.entries[0]?.number ?? firstUnready;
    if (lastEntry > nextEntry || lastCollected > (firstCollectedFrom[index + 1] ?? 0)) continue;
    yield run;
    run = undefined;
  }
}

/**
 * The first output of messages that are not yet through, which no later output may overtake. Messages that wait
 * for more input hold up none, since that input could be among them.
 */
function firstOutputOf(entries: readonly Entry[], queue: OutputQueue): number {
  let first = Infinity;
  for (const { delivery, bundles } of entries) {
    if (delivery?.waitsForInput) return Infinity;
    for (const { staged } of bundles)
      if (staged[0]?.queue === queue) first = Math.min(first, staged[0].number);
  }
  return first;
}

export class Uncommitted {
  /** The acknowledged messages, which no window counts any more. */
  readonly acknowledged: Amount = { count: 0, bytes: 0 };
  /** In the order in which they were read. */
  readonly #entries = new Map<Received, Entry>();
  readonly #keys = new Set<string>();
  #read = 0;

  get all(): Entry[] {
    return [...this.#entries.values()];
  }

  get(received: Received): Entry | undefined {
    return this.#entries.get(received);
  }

  hasKey(key: string): boolean {
    return this.#keys.has(key);
  }

  add(received: Received, key: string | undefined): Entry {
    const entry = new Entry(received, this.#read++, key);
    this.#entries.set(received, entry);
    if (key !== undefined) this.#keys.add(key);
    return entry;
  }

  acknowledge(entry: Entry): void {
    if (entry.isAcknowledged) return;
    entry.isAcknowledged = true;
    this.acknowledged.count++;
    this.acknowledged.bytes += entry.received.size;
  }

  remove({ received, key, isAcknowledged }: Entry): void {
    if (!this.#entries.delete(received)) return;
    if (key !== undefined) this.#keys.delete(key);
    if (!isAcknowledged) return;
    this.acknowledged.count--;
    this.acknowledged.bytes -= received.size;
  }

  /** Gives up the outputs of attempts that have ended. */
  prune(): void {
    for (const entry of this.#entries.values()) if (entry.attempt?.ended && !entry.isTaken) entry.unstage();
  }

  /** The messages that can be committed through `queue`. With `inOrder`, only those from the oldest on. */
  ready(queue: OutputQueue, limit: Amount, inOrder: boolean): Batch {
    const seen = new Set<Entry | Bundle>();
    const groups: Batch[] = [];
    let [firstUnready, firstAwaited] = [Infinity, Infinity];
    for (const entry of this.#entries.values()) {
      if (seen.size > 0 && seen.has(entry)) continue;
      const group = entry.isReady ? groupOf(entry, seen) : undefined;
      if (group?.isReadyFor(queue)) {
        groups.push(group);
      } else if (inOrder || entry.keepsPlace) {
        firstUnready = entry.number;
        break;
      } else {
        firstAwaited = Math.min(firstAwaited, firstOutputOf(group?.entries ?? [entry], queue));
      }
    }
    const batch = new Batch();
    const byArrival = (one: Batch, other: Batch): number => one.firstOutput - other.firstOutput;
    for (const next of inOrder ? runsOf(groups, firstUnready) : groups.sort(byArrival)) {
      if (next.firstOutput > firstAwaited) break;
      batch.isFull = !batch.hasRoomFor(next, limit);
      if (batch.isFull) break;
      batch.add(next);
    }
    return batch.sorted();
  }
}
