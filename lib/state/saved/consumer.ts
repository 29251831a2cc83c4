import { oneLine } from '../../common/words';
import type { DeployDiff } from '../../config/deploy-diff';
import { Consumer } from '../../engine/consumer';
import type { Dispatcher, Policy } from '../../engine/delivery';
import { RUNNING, type Health } from '../../engine/health';
import type { Meter } from '../../engine/meter';
import type { WindowEvents } from '../../engine/window';
import type { SavedFile } from './file';
import { ownerOf, type Recipient } from './label';
import { SavedSource } from './source';
import { Standstill } from './standstill';
import type { SavedStore, StoreListener } from './store';

/** Nothing signals that messages have come to rest in a node such as join, so that is checked at this interval. */
const CHECK_MS = 50;

export interface SavedConsumerOptions {
  /** Asked each time, since a rule can be renamed. */
  recipient(): Recipient;
  /** Default: true. */
  isWorking?(): boolean;
  dispatcher: Dispatcher;
  policy: Policy;
  /** Default: the count of `WINDOW`. */
  maxInFlight?: number;
  meter?: Meter;
  tracer?: WindowEvents['tracer'];
  /** For a stop: every node of the running flow. */
  everything(): DeployDiff;
  onHealth(health: Health): void;
  /** What is saved for the owner has changed, or `isBusy` has. */
  onChange(): void;
  /** Called at short intervals while `isBusy`. */
  onCheck?(): void;
  /** Called for each message that is delivered. */
  onCommitted?(): void;
  warn(text: string): void;
}

/** Sends one owner's saved messages through its flow, whenever any are due. It starts at the first `resume`. */
export class SavedConsumer implements StoreListener {
  readonly #store: SavedStore;
  readonly #options: SavedConsumerOptions;
  readonly #detach: () => void;
  readonly #standstill = new Standstill();
  #consumer: Consumer | undefined;
  #source: SavedSource | undefined;
  #stopping: Promise<void> | undefined;
  /** While a deploy changes its flow. */
  #isSuspended = true;
  #isPaused = false;
  #reserved = 0;
  #hasHandedOver = false;
  #checkTimer: NodeJS.Timeout | undefined;

  constructor(store: SavedStore, options: SavedConsumerOptions) {
    this.#store = store;
    this.#options = options;
    this.#detach = store.attach(this);
  }

  get recipient(): Recipient {
    return this.#options.recipient();
  }

  get isWorking(): boolean {
    return this.#options.isWorking?.() ?? true;
  }

  /** True while saved messages are due, which newer ones must wait behind. */
  get isBusy(): boolean {
    const due = this.#due;
    return due.length > 0 && !(this.#hasHandedOver && due.every((file) => SavedSource.isAllInFlight(file)));
  }

  /** True while the last saved messages are in the flow, and newer ones are let in to complete their batch. */
  get hasHandedOver(): boolean {
    return this.#hasHandedOver;
  }

  get inFlight(): number {
    return this.#consumer?.inFlight ?? 0;
  }

  get isStalled(): boolean {
    return this.#consumer?.isStalled === true;
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused;
    this.#consumer?.setPaused(isPaused);
  }

  /** As `Consumer.setReserved`. */
  setReserved(count: number): void {
    this.#reserved = count;
    this.#consumer?.setReserved(count);
  }

  /** As `Consumer.cancelAffected`. */
  cancelAffected(deployDiff: DeployDiff, changesPath: boolean): void {
    this.#isSuspended ||= changesPath;
    this.#consumer?.cancelAffected(deployDiff, changesPath);
  }

  /** Sends again those that newer messages have followed into the flow. Undefined if there are none. */
  resumeHandedOver(): Promise<void> | undefined {
    return this.#hasHandedOver ? this.#consumer?.resume() : undefined;
  }

  resume(): void {
    this.#isSuspended = false;
    void this.#consumer?.resume();
    this.onChange();
  }

  onChange(): void {
    const { isBusy } = this;
    if (isBusy || this.#due.length === 0) this.#hasHandedOver = false;
    if (!this.#consumer && !this.#stopping && !this.#isSuspended && isBusy) this.#start();
    if (isBusy && this.#consumer) this.#checkTimer ??= setInterval(() => this.#check(), CHECK_MS).unref();
    else this.#stopChecking();
    this.#source?.wake();
    this.#options.onChange();
  }

  /** Stops delivering until the next `onChange`. */
  async halt(): Promise<void> {
    await this.#stopConsumer();
    this.#options.onHealth(RUNNING);
  }

  /** Stops for good. */
  async stop(): Promise<void> {
    this.#isSuspended = true;
    this.#detach();
    await this.#stopConsumer();
  }

  get #due(): SavedFile[] {
    return this.#store.dueFor(this.recipient.id);
  }

  #check(): void {
    const due = this.#due;
    const last = due.at(-1);
    const isAllInFlight = due.every((file) => SavedSource.isAllInFlight(file));
    const waitingFor = (isAllInFlight && last && SavedSource.waitingFor(last)) || 'commit';
    this.#hasHandedOver = this.#standstill.check(waitingFor, this.#store.countsFor(this.recipient.id).due);
    if (this.#hasHandedOver) this.onChange();
    else this.#options.onCheck?.();
  }

  #stopChecking(): void {
    clearInterval(this.#checkTimer);
    this.#checkTimer = undefined;
    this.#standstill.reset();
  }

  async #stopConsumer(): Promise<void> {
    this.#stopChecking();
    const consumer = this.#consumer;
    this.#consumer = undefined;
    await (this.#stopping ??= consumer?.stop(this.#options.everything()));
    this.#stopping = undefined;
  }

  #start(): void {
    const { dispatcher, policy, maxInFlight, meter, tracer } = this.#options;
    let hasWarned = false;
    this.#consumer = new Consumer({
      dispatcher,
      policy,
      maxInFlight,
      meter,
      tracer,
      open: (context) =>
        Promise.resolve(
          (this.#source = new SavedSource(this.#store, () => ownerOf(this.recipient), context)),
        ),
      onDeadLettered: (_received, { code, reason }) => {
        if (!hasWarned)
          this.#options.warn(
            oneLine(`A saved message cannot be delivered: ${reason}. The sidebar lists all such. [${code}]`),
          );
        hasWarned = true;
      },
      onCommitted: () => this.#options.onCommitted?.(),
      onHealth: (health) => this.#options.onHealth(health),
      onCount: (counter, count) => {
        // One that stays listed has been neither moved nor given up.
        if (meter && counter !== 'dead-lettered') meter.counters[counter] += count;
      },
    });
    this.#consumer.setPaused(this.#isPaused);
    this.#consumer.setReserved(this.#reserved);
  }
}
