import { Notifier, Semaphore } from '../common/concurrency';
import { faultOf, type Fault } from '../common/errors';
import type { Received } from '../engine/source';
import type { Message } from '../message/message';
import type { StateEntry } from './entries';
import { NeedsOperator } from './faults';
import { readMsgId } from './state';
import { StateStore } from './state-store';

export interface StateHost {
  /** Tells this Node-RED from others. */
  instance(): string;
  /** Records every entry, with this one changed. Throws a Fault. */
  record(state: RegisteredState, entry: StateEntry): void;
  /** Saves messages, and lists them for an operator. Rejects with a Fault. */
  setAside(entry: StateEntry, messages: readonly Message[], why: Fault): Promise<void>;
  /** As in a SourceContext, for a session that is read only to settle the state. */
  saveUnread(entry: StateEntry, batch: readonly Received[]): boolean;
  warn(entry: StateEntry, text: string): void;
}

/** What keeps a state from being recovered or removed. */
export interface Doubt {
  fault: Fault;
  /** Milliseconds since 1970. */
  since: number;
  /** The source messages of the transaction, where that is known. */
  count?: number;
}

/** One state, as this Node-RED knows it. It outlasts its rule's connections. */
export class RegisteredState {
  /** True once it is in the registry's file, which is before any message of it is on its queue. */
  isRecorded: boolean;
  /** No rule of the flow will use it again. */
  isLeftover = false;
  doubt: Doubt | undefined;
  /** Set by its running rule. */
  onAtLeastOnce: ((count: number) => void) | undefined;
  /** Notified when it becomes idle, or leaves the registry. */
  readonly settled = new Notifier();

  readonly #host: StateHost;
  readonly #turns = new Semaphore(1);
  #mayBeInDoubt: boolean;

  constructor(
    public entry: StateEntry,
    host: StateHost,
    isRecorded: boolean,
  ) {
    this.#host = host;
    this.isRecorded = isRecorded;
    this.#mayBeInDoubt = !entry.isIdle;
  }

  get instance(): string {
    return this.#host.instance();
  }

  /** It leaves alone what a state that was resolved while locked has on the queue, except its marker. */
  openStore(): StateStore {
    return new StateStore(this.entry.queue, this.entry.key, (msgId) => {
      const { id, isMarker } = readMsgId(msgId);
      return isMarker || this.entry.locked?.[id] === undefined;
    });
  }

  /** Throws a Fault, and changes nothing, if that cannot be recorded. */
  update(changes: Partial<StateEntry>): void {
    const entry = { ...this.entry, ...changes };
    if (!this.isRecorded || JSON.stringify(entry) !== JSON.stringify(this.entry))
      this.#host.record(this, entry);
    [this.entry, this.isRecorded] = [entry, true];
    if (entry.isIdle) this.settled.notify();
  }

  /** As `update`, for what need not stop the rule. If it cannot be recorded now, it is with the next update. */
  note(changes: Partial<StateEntry>): void {
    try {
      if (this.isRecorded) return this.update(changes);
    } catch (error) {
      this.warn(faultOf(error).message);
    }
    this.entry = { ...this.entry, ...changes };
  }

  /** Recovery, removal and an operator's decision must not overlap. */
  exclusively<Result>(signal: AbortSignal, task: () => Promise<Result>): Promise<Result> {
    return this.#turns.run(signal, task);
  }

  /** A transaction of so many messages is left between its two servers. */
  noteDoubt(fault: Fault, count: number): void {
    this.#mayBeInDoubt = true;
    this.doubt = { fault, since: this.doubt?.since ?? Date.now(), count: count || this.doubt?.count };
  }

  /** It could not be recovered or removed. An outage alone is no doubt. */
  noteFault(fault: Fault): void {
    if (this.#mayBeInDoubt || this.isLeftover || fault instanceof NeedsOperator) this.noteDoubt(fault, 0);
  }

  noteRecovered(): void {
    this.#mayBeInDoubt = false;
    this.doubt = undefined;
  }

  setAside(messages: readonly Message[], why: Fault): Promise<void> {
    return this.#host.setAside(this.entry, messages, why);
  }

  saveUnread(batch: readonly Received[]): boolean {
    return this.#host.saveUnread(this.entry, batch);
  }

  warn(text: string): void {
    this.#host.warn(this.entry, text);
  }
}
