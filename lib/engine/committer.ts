import { setImmediate as nextTurn } from 'node:timers/promises';
import { Notifier } from '../common/concurrency';
import { Fault } from '../common/errors';
import type { OutputQueue } from '../tracking/attempt';
import { beginCommit, noteCommitRefused } from './cancellation';
import { RUNNING, type Health } from './health';
import type { Meter } from './meter';
import { keepTrying } from './retry';
import {
  InDoubt,
  type Coordinator,
  type Refusals,
  type Transaction,
  type TransactionalSource,
} from './transaction';
import { Batch, type Entry, type Uncommitted } from './uncommitted';

/** How soon a source that would rather wait for more is asked again. */
const ASK_AGAIN_MS = 10;

const TWO_SERVERS = new Fault(
  'message',
  'OUTPUTS_ON_TWO_SERVERS',
  'its outputs go to two servers, and one commit cannot cover both',
  'Send them to one, or set the delivery to at least once.',
);

const FULL_CODES = ['MQRC_Q_FULL', 'AMLEN_DESTINATION_FULL'];

/** A reader cannot make room for outputs that are more than the destination holds. */
function withRoomNeeded(error: unknown, { entries }: Batch): unknown {
  if (!(error instanceof Fault) || !FULL_CODES.includes(error.code)) return error;
  const outputsOf = ({ bundles }: Entry): number =>
    bundles.reduce((sum, { staged }) => sum + staged.length, 0);
  const most = entries.reduce((max, entry) => Math.max(max, outputsOf(entry)), 0);
  if (most < 2) return error;
  const cure = `${error.cure} One message has ${most} outputs, which are committed together and need room at once.`;
  return new Fault(error.kind, error.code, error.reason, cure);
}

export interface CommitterEvents {
  meter: Meter;
  onHealth: (health: Health) => void;
}

interface CommitterOptions extends CommitterEvents {
  source: TransactionalSource;
  coordinator: Coordinator;
  uncommitted: Uncommitted;
  /** Messages have left `uncommitted`, or the coordinator has changed. */
  onChange: (committed: readonly Entry[]) => void;
}

function transactionOf({ entries, staged }: Batch): Transaction {
  const transaction: Transaction = { messages: [], outputs: [], deadLetters: [], keys: [] };
  for (const { write } of staged) transaction.outputs.push(write);
  for (const { received, deadLetter, key, delivery } of entries) {
    transaction.messages.push(received);
    if (deadLetter) transaction.deadLetters.push(deadLetter);
    // A dead letter leaves no key, or it would be taken for a duplicate when it is replayed.
    if (key !== undefined && delivery) transaction.keys.push(key);
  }
  return transaction;
}

/** Commits what is ready of one source with one destination server, and backs off while that fails. */
export class Committer implements OutputQueue {
  readonly waitsForOtherCopies = true;
  /** False from a fault until it is ready to try again. */
  accepting = true;

  readonly #options: CommitterOptions;
  readonly #changed = new Notifier();
  readonly #idle = new Notifier();
  readonly #stopping = new AbortController();
  readonly #finished: Promise<void>;
  #fault: Fault | undefined;
  #hasFailedOver = false;
  /** Drops to 1 after a fault, since a destination may have room for only a few. */
  #maxOutputs = Infinity;
  #inDoubt: Batch | undefined;
  #isFlushing = false;
  #isFinishing = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(options: CommitterOptions) {
    this.#options = options;
    options.coordinator.onChange = () => {
      this.wake();
      options.onChange([]);
    };
    this.#finished = keepTrying((progressed) => this.#work(progressed), {
      signal: this.#stopping.signal,
      onFault: (fault) => this.#stall(fault),
    }).finally(() => {
      this.accepting = false;
      this.#idle.notify();
    });
  }

  get stalled(): boolean {
    return !this.accepting;
  }

  wake(): void {
    this.#changed.notify();
  }

  /** Resolves once all that is ready is committed, or a commit has failed. */
  async flush(): Promise<void> {
    if (!this.accepting) return;
    this.#isFlushing = true;
    this.wake();
    await this.#idle.wait();
  }

  /** As `flush`, and leaves nothing in doubt if it can. Nothing is committed afterwards. */
  finish(): Promise<void> {
    this.#isFinishing = true;
    return this.flush();
  }

  /** Resolves once a commit under way has ended. Closing the source hastens that. */
  stop(): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#timer);
    this.wake();
    return this.#finished;
  }

  /** Sends the messages through the flow again if their rule has another output that works. True if so. */
  failOver({ bundles, isTaken }: Entry): boolean {
    const bundle = bundles.find(({ staged }) => staged[0]?.queue === this);
    const write = bundle?.staged[0]?.write;
    if (isTaken || !write?.isWanted() || !write.handBack(this)) return false;
    // Only the whole message can move, or its parts would be committed on two servers.
    for (const { delivery } of bundle?.entries ?? []) delivery?.restart();
    return (this.#hasFailedOver = true);
  }

  async #work(progressed: () => void): Promise<void> {
    const { coordinator, onHealth } = this.#options;
    const { signal } = this.#stopping;
    const wasCommitted = await coordinator.recover(signal);
    if (this.#inDoubt) this.#end(this.#inDoubt, wasCommitted);
    this.#inDoubt = undefined;
    this.accepting = true;
    if (!this.#fault) onHealth(RUNNING);
    for (;;) {
      // Between two turns of the event loop, no message is half way from one node to the next.
      await nextTurn();
      if (signal.aborted) return;
      const batch = this.#take();
      if (batch && (await this.#commit(batch))) progressed();
      if (batch) continue;
      // Only a commit shows that a queue has room, and after a failover there has been none here.
      if (!this.#timer && (!this.#hasFailedOver || this.#fault?.kind === 'connection')) this.#recover();
      if (this.#isFinishing) return coordinator.finish(signal);
      this.#isFlushing = false;
      this.#idle.notify();
      await this.#changed.wait();
    }
  }

  #take(): Batch | undefined {
    const { source, coordinator, uncommitted } = this.#options;
    const { count, bytes } = coordinator.batchLimit;
    const limit = { count: Math.min(count, this.#maxOutputs), bytes };
    clearTimeout(this.#timer);
    this.#timer = undefined;
    uncommitted.prune();
    const mayCommit = ({ entries, isFull }: Batch): boolean => {
      const messages = entries.map(({ received }) => received);
      return source.mayCommit?.(messages, isFull || this.#isFlushing) !== false;
    };

    let isWaiting = false;
    for (const inOrder of count === 0 ? [] : new Set([source.isCumulative, true])) {
      const batch = uncommitted.ready(this, limit, inOrder);
      if (batch.entries.length === 0) break;
      if (mayCommit(batch)) return batch;
      isWaiting = true;
    }
    const empty = coordinator.isDue ? new Batch() : undefined;
    if (empty && mayCommit(empty)) return empty;
    if (isWaiting || empty) this.#timer = setTimeout(() => this.wake(), ASK_AGAIN_MS);
    return undefined;
  }

  /** True if it was committed. */
  async #commit(batch: Batch): Promise<boolean> {
    const { coordinator, meter } = this.#options;
    const strays = batch.staged.filter(({ queue }) => queue !== this);
    if (strays.length > 0)
      return this.#refuse(batch, new Map(strays.map(({ write }) => [write, TWO_SERVERS])));
    // One that is cancelled is no longer wanted, and is left out of the next batch.
    if (!beginCommit(batch.staged.map(({ write }) => write.outgoing))) return false;
    for (const entry of batch.entries) {
      entry.isTaken = true;
      entry.delivery?.beginCommit();
    }

    const start = performance.now();
    let refusals: Refusals;
    try {
      refusals = await coordinator.commit(transactionOf(batch));
    } catch (error) {
      if (error instanceof InDoubt && batch.entries.length > 0) this.#inDoubt = batch;
      else this.#end(batch, false);
      throw withRoomNeeded(error, batch);
    }
    this.#end(batch, refusals.size === 0);
    if (refusals.size > 0) return this.#refuse(batch, refusals);
    if (batch.staged.length === 0) return true;
    meter.timeSince(start);
    this.#hasFailedOver = false;
    this.#maxOutputs = batch.isFull ? 2 * this.#maxOutputs : Infinity;
    if (!batch.isFull || this.#maxOutputs > coordinator.batchLimit.count) this.#recover();
    return true;
  }

  #end({ entries, staged }: Batch, isCommitted: boolean): void {
    const { uncommitted, meter, onChange } = this.#options;
    if (staged.length > 0) meter[isCommitted ? 'commits' : 'rollbacks']++;
    if (!isCommitted) noteCommitRefused(staged.map(({ write }) => write.outgoing));
    for (const { write } of staged) {
      if (isCommitted) meter.commit(write.outgoing.message.persistent);
      if (isCommitted) write.onResult('committed');
      else write.onUnsent?.();
    }
    for (const entry of entries) {
      entry.isTaken = false;
      if (isCommitted) uncommitted.remove(entry);
      if (isCommitted) entry.deadLetter?.conclude();
      entry.delivery?.endCommit(isCommitted);
      entry.keepsPlace ||= entry.delivery?.stage === 'ready';
    }
    onChange(isCommitted ? entries : []);
  }

  #refuse({ entries, staged }: Batch, refusals: Refusals): false {
    for (const one of staged) {
      const fault = refusals.get(one.write);
      if (!fault) continue;
      one.isRefused = true;
      this.#options.meter.fail(fault);
      one.write.onResult(fault);
    }
    for (const entry of entries) {
      const { deadLetter } = entry;
      const fault = deadLetter && refusals.get(deadLetter);
      if (!fault) continue;
      entry.deadLetter = undefined;
      deadLetter.conclude(fault);
    }
    return false;
  }

  #stall(fault: Fault): void {
    const { uncommitted, meter, onHealth } = this.#options;
    this.accepting = false;
    this.#fault = fault;
    meter.fail(fault);
    if (fault.kind !== 'connection') this.#maxOutputs = 1;

    const isHere = ({ bundles, attempt }: Entry): boolean =>
      attempt?.ended === false && bundles.some(({ staged }) => staged[0]?.queue === this);
    const entries = uncommitted.all;
    const destination = entries.find(isHere)?.bundles[0]?.staged[0]?.write.outgoing.destination.name;
    for (const entry of entries) this.failOver(entry);
    const isDegraded = this.#hasFailedOver && !entries.some(isHere);
    onHealth({ state: isDegraded ? 'degraded' : 'waiting', fault, destination });
    if (this.#isFinishing) this.#stopping.abort();
    this.#idle.notify();
  }

  #recover(): void {
    if (!this.#fault) return;
    this.#fault = undefined;
    this.#hasFailedOver = false;
    this.#options.onHealth(RUNNING);
  }
}
