import { setImmediate as nextTurn } from 'node:timers/promises';
import { Notifier } from '../common/concurrency';
import type { Fault } from '../common/errors';
import type { OutputQueue } from '../tracking/attempt';
import { RUNNING, type Health } from './health';
import type { Meter } from './meter';
import { keepTrying, pause } from './retry';
import type { OpenSink, Outgoing, Sink, Waiting } from './sink';

/** `withdrawn`: its attempt was withdrawn, or another output took it. `abandoned`: still wanted, but the producer has closed. */
export type WriteResult = 'committed' | 'withdrawn' | 'abandoned' | Fault;

export interface PendingWrite {
  outgoing: Outgoing;
  size: number;
  /** By `performance.now()`. */
  queuedAt: number;
  isWanted(): boolean;
  /** Offers it to another output of its rule. True if one took it. */
  handBack(from: { readonly accepting: boolean }): boolean;
  /** A write did not commit it, and it is to be tried again. */
  onUnsent?(): void;
  /** Called once. A Fault always has the kind `message`. */
  onResult(result: WriteResult): void;
}

/** Shorter than a consumer's drain, so that what is committed here can still be acknowledged there. */
const FLUSH_MS = 8000;

/** A queue, a connection and a back-off for one destination. It connects when the first write is queued. */
export class Producer implements OutputQueue {
  /** False from a fault until it is ready to try again. */
  accepting = true;

  readonly #open: OpenSink;
  readonly #onHealth: (health: Health) => void;
  readonly #meter: Meter;
  readonly #changed = new Notifier();
  readonly #stopping = new AbortController();
  readonly #finished: Promise<void>;
  #queue: PendingWrite[] = [];
  #connection: { sink?: Sink; lost?: Fault } = {};
  #fault: Fault | undefined;
  /** Whether other outputs are taking its pending writes during the present fault. */
  #hasFailedOver = false;
  /** Drops to 1 after a fault, so that few messages can overtake one that was refused. */
  #maxBatchCount = Infinity;
  /** The size of the batch being written. */
  #writing = 0;
  #writingOldestAt: number | undefined;
  #closing = false;

  constructor(open: OpenSink, meter: Meter, onHealth: (health: Health) => void) {
    this.#open = open;
    this.#meter = meter;
    meter.gauges.add(this);
    this.#onHealth = onHealth;
    this.#finished = keepTrying((progressed) => this.#work(progressed), {
      signal: this.#stopping.signal,
      onFault: (fault) => this.#stall(fault),
    });
  }

  get stalled(): boolean {
    return !this.accepting && this.#writing === 0;
  }

  get inFlight(): number {
    return this.#queue.length + this.#writing;
  }

  get oldestAt(): number | undefined {
    return this.#writing > 0 ? this.#writingOldestAt : this.#queue[0]?.queuedAt;
  }

  add(pendingWrite: PendingWrite): void {
    if (this.#stopping.signal.aborted) pendingWrite.onResult('abandoned');
    else if (!this.accepting && pendingWrite.handBack(this)) pendingWrite.onResult('withdrawn');
    else this.#queue.push(pendingWrite);
    this.#changed.notify();
  }

  /** Commits what is queued if the destination works, then disconnects. */
  async close(): Promise<void> {
    this.#closing = true;
    this.#changed.notify();
    if (!this.stalled) await Promise.race([this.#finished, pause(FLUSH_MS, this.#stopping.signal)]);
    this.#stopping.abort();
    await Promise.all([this.#connection.sink?.close(), this.#finished]);
    // A connect that was in progress may have completed meanwhile.
    await this.#disconnect();
    this.#meter.gauges.delete(this);
    for (const pendingWrite of this.#queue.splice(0))
      pendingWrite.onResult(pendingWrite.isWanted() ? 'abandoned' : 'withdrawn');
  }

  async #work(progressed: () => void): Promise<void> {
    if (this.#connection.lost ?? this.#fault?.kind === 'connection') await this.#disconnect();
    // Reconnects even with nothing to send, to detect that the output works again.
    if (this.#fault) await this.#connect();
    this.accepting = true;
    while (!this.#stopping.signal.aborted) {
      if (this.#connection.lost) throw this.#connection.lost;
      if (this.#queue.length > 0) {
        await this.#write(await this.#connect(), progressed);
        continue;
      }
      // Only a write shows that a queue has room, and after a failover nothing has been written here.
      if (!this.#hasFailedOver || this.#fault?.kind === 'connection') this.#recover();
      if (this.#closing) return;
      await this.#changed.wait();
      // Messages that were read together arrive in one turn of the event loop, and make one batch.
      await nextTurn();
    }
  }

  async #connect(): Promise<Sink> {
    const connection = this.#connection;
    if (connection.sink) return connection.sink;
    const onLost = (fault: Fault): void => {
      connection.lost = fault;
      this.#changed.notify();
    };
    connection.sink = await this.#open({ signal: this.#stopping.signal, onLost });
    if (!this.#fault) this.#onHealth(RUNNING);
    return connection.sink;
  }

  async #disconnect(): Promise<void> {
    const { sink } = this.#connection;
    this.#connection = {};
    await sink?.close();
  }

  async #write(sink: Sink, progressed: () => void): Promise<void> {
    const batch = this.#takeBatch(sink);
    if (batch.length === 0) return;
    const meter = this.#meter;
    const start = performance.now();
    this.#writing = batch.length;
    this.#writingOldestAt = batch[0]?.queuedAt;
    const outcomes = await sink.write(
      batch.map(({ outgoing }) => outgoing),
      this.#waiting(),
    );
    this.#writing = 0;
    if (outcomes.includes('committed')) {
      meter.commits++;
      meter.timeSince(start);
    }

    let blockingFault: Fault | undefined;
    const unsent = batch.filter((pendingWrite, index) => {
      const outcome = outcomes[index];
      if (outcome === 'committed' || outcome?.kind === 'message') {
        if (outcome === 'committed') meter.commit(pendingWrite.outgoing.message.persistent);
        else meter.fail(outcome);
        pendingWrite.onResult(outcome);
        return false;
      }
      if (outcome?.kind === 'connection' || !blockingFault) blockingFault = outcome;
      return true;
    });
    this.#queue.unshift(...unsent);
    for (const pendingWrite of unsent) pendingWrite.onUnsent?.();
    if (unsent.length < batch.length) progressed();
    if (unsent.length > 0) meter.rollbacks++;
    if (blockingFault) throw blockingFault;
    this.#hasFailedOver = false;
    this.#maxBatchCount *= 2;
    if (this.#maxBatchCount > sink.batchLimit.count) this.#recover();
  }

  *#waiting(): Iterable<Waiting> {
    for (const pendingWrite of this.#queue) {
      const commit = (): void => {
        this.#queue.splice(this.#queue.indexOf(pendingWrite), 1);
        this.#meter.commits++;
        this.#meter.commit(pendingWrite.outgoing.message.persistent);
        pendingWrite.onResult('committed');
      };
      if (pendingWrite.isWanted()) yield { outgoing: pendingWrite.outgoing, commit };
    }
  }

  #takeBatch({ batchLimit }: Sink): PendingWrite[] {
    const batch: PendingWrite[] = [];
    const maxCount = Math.min(batchLimit.count, this.#maxBatchCount);
    let [taken, bytes] = [0, 0];
    for (const pendingWrite of this.#queue) {
      if (batch.length >= maxCount || (batch.length > 0 && bytes + pendingWrite.size > batchLimit.bytes))
        break;
      taken++;
      if (pendingWrite.isWanted()) {
        batch.push(pendingWrite);
        bytes += pendingWrite.size;
      } else {
        pendingWrite.onResult('withdrawn');
      }
    }
    this.#queue.splice(0, taken);
    return batch;
  }

  #stall(fault: Fault): void {
    this.accepting = false;
    this.#fault = fault;
    this.#meter.fail(fault);
    this.#maxBatchCount = 1;

    const destination = this.#queue[0]?.outgoing.destination.name;
    for (const pendingWrite of this.#queue.splice(0)) {
      const handedBack = pendingWrite.isWanted() && pendingWrite.handBack(this);
      this.#hasFailedOver ||= handedBack;
      if (handedBack || !pendingWrite.isWanted()) pendingWrite.onResult('withdrawn');
      else this.#queue.push(pendingWrite);
    }
    this.#onHealth({
      state: this.#hasFailedOver && this.#queue.length === 0 ? 'degraded' : 'waiting',
      fault,
      destination,
    });
    if (this.#closing) this.#stopping.abort();
  }

  #recover(): void {
    if (!this.#fault) return;
    const isUntried = this.#maxBatchCount === 1 && this.#fault.kind !== 'connection';
    this.#fault = undefined;
    this.#hasFailedOver = false;
    this.#onHealth(isUntried ? { ...RUNNING, isUntried } : RUNNING);
  }
}
