import { Notifier } from '../common/concurrency';
import { Fault } from '../common/errors';
import { MIB } from '../common/sizes';
import type { Attempt, OutputQueue } from '../tracking/attempt';
import { Committer, type CommitterEvents } from './committer';
import { Delivery } from './delivery';
import { DerivedDelivery } from './derived-delivery';
import type { DerivedGroup } from './derived-group';
import type { Counter } from './health';
import { pause } from './retry';
import type { Amount, Received, Source, SourceContext } from './source';
import type { TransactionalSource } from './transaction';
import { Bundle, Uncommitted, type Entry, type StagedWrite } from './uncommitted';

/** Reading stops at this many acknowledged messages that are not yet committed. */
const MAX_ACKNOWLEDGED: Amount = { count: 10_000, bytes: 16 * MIB };
/** How long a close gives the servers to leave nothing in doubt. */
const FINISH_MS = 3000;

const GIVEN_BACK = new Fault(
  'busy',
  'MESSAGE_RELEASED',
  'the message is back with its source',
  'Move it when it is read again.',
);

export interface TransactedOptions {
  /** The server of the out-node with this id, if that node commits together with the source. */
  serverOf(writer: string): string | undefined;
  eventsOf(server: string): CommitterEvents;
  /** Present if messages have idempotency keys. It gives undefined for one that has none. */
  keyOf?: (received: Received) => string | undefined;
  onCount(counter: Counter, count: number): void;
  /** It has the idempotency key of an earlier message, and is acknowledged unsent. */
  onDuplicate?(received: Received): void;
}

/** A place for one output in the transaction of its messages. */
export interface Staging {
  queue: OutputQueue;
  add(write: StagedWrite): void;
}

const deliveryOf = ({ watcher }: Attempt): Delivery | undefined =>
  watcher instanceof Delivery ? watcher : undefined;

function groupOf(attempt: Attempt): DerivedGroup | undefined {
  const owner = deliveryOf(attempt)?.owner;
  return owner instanceof DerivedDelivery ? owner.group : undefined;
}

/** The attempts at the source messages from which this one's message was made. */
function rootsOf(attempt: Attempt): Attempt[] {
  const group = groupOf(attempt);
  return group ? [...new Set([...group.parents.keys()].flatMap(rootsOf))] : [attempt];
}

/** A part or a batch waits for the outputs of its own catch flows, and must not seem staged while it has failed. */
function noteStagedAbove(attempt: Attempt): void {
  for (const parent of groupOf(attempt)?.parents.keys() ?? []) {
    if (!groupOf(parent)) continue;
    parent.noteStaged();
    noteStagedAbove(parent);
  }
}

/**
 * An exactly-once source, as its consumer sees it. An acknowledgement, a dead letter or an out-node's output
 * only makes a message ready. A committer then commits it with all that it became.
 */
export class TransactedSource implements Source {
  readonly isTransacted = true;
  readonly release: (() => Promise<void>) | undefined;

  readonly #source: TransactionalSource;
  readonly #options: TransactedOptions;
  readonly #uncommitted = new Uncommitted();
  readonly #committers = new Map<string, Committer>();
  readonly #bundles = new WeakMap<DerivedGroup, Bundle>();
  readonly #changed = new Notifier();
  #outputs = 0;
  #closing: Promise<void> | undefined;

  /** Rejects with a Fault, leaving nothing open. */
  static async open(
    open: (context: SourceContext) => Promise<TransactionalSource>,
    context: SourceContext,
    options: TransactedOptions,
  ): Promise<TransactedSource> {
    const opened: { source?: TransactedSource } = {};
    const onLost = (fault: Fault): void => {
      if (opened.source) void opened.source.#stopCommitters();
      context.onLost(fault);
    };
    return (opened.source = new TransactedSource(await open({ ...context, onLost }), options));
  }

  /** Undefined if the out-node must commit this attempt's output by itself. */
  static stagingFor(attempt: Attempt | undefined, writer: string): Staging | undefined {
    const source = attempt && deliveryOf(attempt)?.source;
    return attempt && source instanceof TransactedSource ? source.#stagingFor(attempt, writer) : undefined;
  }

  private constructor(source: TransactionalSource, options: TransactedOptions) {
    this.#source = source;
    this.#options = options;
    this.release = source.release && (() => this.#release());
    const shared = { source, uncommitted: this.#uncommitted, onChange: this.#onChange };
    for (const [server, coordinator] of source.coordinators)
      this.#committers.set(server, new Committer({ ...shared, ...options.eventsOf(server), coordinator }));
  }

  get resumed(): boolean {
    return this.#source.resumed;
  }

  get wasEmptied(): boolean | undefined {
    return this.#source.wasEmptied;
  }

  async read(room: Amount, signal: AbortSignal): Promise<Received[]> {
    while (this.#mustWait && !signal.aborted) await this.#changed.waitUnlessAborted(signal);
    const batch = await this.#source.read(room, signal);
    return batch.filter((received) => this.#admit(received));
  }

  acknowledge(received: Received): void {
    const entry = this.#uncommitted.get(received);
    if (!entry) return;
    entry.unstage();
    this.#uncommitted.acknowledge(entry);
    this.review();
  }

  deadLetter(received: Received, target: string, why: Fault): Promise<void> {
    const entry = this.#uncommitted.get(received);
    if (!entry) return Promise.reject(GIVEN_BACK);
    entry.unstage();
    return new Promise((resolve, reject) => {
      entry.deadLetter = { received, target, why, conclude: (fault) => (fault ? reject(fault) : resolve()) };
      this.review();
    });
  }

  review(): void {
    for (const committer of this.#committers.values()) committer.wake();
  }

  async backlog(): Promise<number | undefined> {
    return this.#source.backlog?.();
  }

  bytesOf(received: Received): Buffer | undefined {
    return this.#source.bytesOf?.(received);
  }

  /** If it is urgent, what is under way is left to the next recovery. */
  close(options?: { isUrgent: boolean }): Promise<void> {
    return (this.#closing ??= this.#close(options?.isUrgent ? 0 : FINISH_MS));
  }

  get #mustWait(): boolean {
    const { count, bytes } = this.#uncommitted.acknowledged;
    if (count >= MAX_ACKNOWLEDGED.count || bytes >= MAX_ACKNOWLEDGED.bytes) return true;
    return (
      this.#options.keyOf !== undefined &&
      [...this.#source.coordinators.values()].some((one) => !one.hasState)
    );
  }

  /** False for a duplicate. */
  #admit(received: Received): boolean {
    const uncommitted = this.#uncommitted;
    const key = this.#options.keyOf?.(received);
    const isDuplicate =
      key !== undefined &&
      (uncommitted.hasKey(key) || [...this.#source.coordinators.values()].some((one) => one.hasKey(key)));
    const entry = uncommitted.add(received, isDuplicate ? undefined : key);
    if (!isDuplicate) return true;
    uncommitted.acknowledge(entry);
    this.#options.onDuplicate?.(received);
    this.#options.onCount('duplicate', 1);
    this.review();
    return false;
  }

  #stagingFor(attempt: Attempt, writer: string): Staging | undefined {
    const committer = this.#committers.get(this.#options.serverOf(writer) ?? '');
    const bundle = committer && this.#bundleOf(attempt);
    if (!bundle) return undefined;
    deliveryOf(attempt)?.keepOnly(attempt);
    const add = (write: StagedWrite): void => {
      bundle.staged.push({ write, queue: committer, number: this.#outputs++, isRefused: false });
      attempt.noteStaged();
      const [entry] = bundle.entries;
      if (entry && !committer.accepting) committer.failOver(entry);
    };
    return { queue: committer, add };
  }

  /** Undefined if it was also made from a message of another source, such as a saved one. */
  #bundleOf(attempt: Attempt): Bundle | undefined {
    const group = groupOf(attempt);
    const known = group && this.#bundles.get(group);
    if (known) return known;
    const roots = rootsOf(attempt);
    if (roots.length === 0 || !roots.every((root) => deliveryOf(root)?.source === this)) return undefined;
    noteStagedAbove(attempt);
    const entries = roots.flatMap((root) => this.#entryOf(root) ?? []);
    // The source has one of them back, so their deliveries are about to end, and nothing may be sent.
    if (entries.length < roots.length) return new Bundle([]);

    const only = entries.length === 1 ? entries[0] : undefined;
    if (only?.own) return only.own;
    const bundle = new Bundle(entries);
    for (const { bundles } of entries) bundles.push(bundle);
    if (only) only.own = bundle;
    else if (group) this.#bundles.set(group, bundle);
    return bundle;
  }

  #entryOf(attempt: Attempt): Entry | undefined {
    const delivery = deliveryOf(attempt);
    if (!delivery || attempt.ended) return undefined;
    const entry = this.#uncommitted.get(delivery.received);
    if (!entry || entry.attempt === attempt) return entry;
    delivery.keepOnly(attempt);
    entry.unstage();
    [entry.delivery, entry.attempt] = [delivery, attempt];
    attempt.noteStaged();
    return entry;
  }

  readonly #onChange = (committed: readonly Entry[]): void => {
    const keyless = committed.filter(({ key, delivery }) => delivery && key === undefined);
    const unguarded = keyless.filter(({ received }) => received.mayRepeat);
    if (this.#options.keyOf && keyless.length > 0) this.#options.onCount('keyless', keyless.length);
    if (unguarded.length > 0) this.#options.onCount('at-least-once', unguarded.length);
    this.#changed.notify();
    this.review();
  };

  async #release(): Promise<void> {
    await Promise.all([...this.#committers.values()].map((committer) => committer.flush()));
    for (const delivery of this.#giveBack()) delivery.finish();
    await this.#source.release?.();
  }

  /** Forgets every message, and returns the deliveries of those that have outputs. */
  #giveBack(): Delivery[] {
    const entries = this.#uncommitted.all;
    for (const entry of entries) {
      this.#uncommitted.remove(entry);
      entry.deadLetter?.conclude(GIVEN_BACK);
    }
    return entries.flatMap(({ delivery }) => delivery ?? []);
  }

  async #stopCommitters(): Promise<void> {
    await Promise.all([...this.#committers.values()].map((committer) => committer.stop()));
  }

  async #close(finishMs: number): Promise<void> {
    const finished = new AbortController();
    await Promise.race([
      Promise.all([...this.#committers.values()].map((committer) => committer.finish())),
      pause(finishMs, finished.signal),
    ]);
    finished.abort();
    await Promise.all([this.#stopCommitters(), this.#source.close()]);
    this.#giveBack();
  }
}
