import { randomBytes } from 'node:crypto';
import { Notifier } from '../common/concurrency';
import { faultOf, type Fault } from '../common/errors';
import type { OpenUnit } from '../connectors/mq/input-session';
import type { Amount } from '../engine/source';
import {
  EMPTY_TRANSACTION,
  InDoubt,
  type Coordinator,
  type Refusals,
  type Transaction,
} from '../engine/transaction';
import type { DecidingSide, Participant } from './participant';
import { addKeys, hasKey } from './recent-keys';
import type { RegisteredState } from './registered-state';
import { isSameVersion, nextState, type State, type Version } from './state';
import { CommitFailed, type StateStore } from './state-store';

/** Lets MQ's commit of the state decide each transaction, and makes the participant follow. */
export class StateCoordinator implements Coordinator {
  onChange: () => void = () => undefined;

  readonly #registered: RegisteredState;
  readonly #mq: DecidingSide;
  readonly #participant: Participant;
  readonly #store: StateStore;
  readonly #holder = randomBytes(8).toString('hex');
  readonly #changed = new Notifier();
  /** As last committed. */
  #state: State | undefined;
  #isRecovered = false;
  /** Why it must recover, until a commit has reported that. */
  #failure: Fault | undefined;
  #completing: Promise<void> | undefined;
  /** The last transaction with messages whose commit was tried. */
  #attempted: Version | undefined;

  constructor(registered: RegisteredState, mq: DecidingSide, participant: Participant) {
    this.#registered = registered;
    this.#mq = mq;
    this.#participant = participant;
    this.#store = registered.openStore();
    mq.onLost = participant.onChange = (lost) => this.#onChange(lost);
  }

  get batchLimit(): Amount {
    const { window, maxOutputs = Infinity } = this.#participant;
    const { count, bytes } = this.#mq.batchLimit;
    return { count: window === 0 ? 0 : Math.min(count, maxOutputs), bytes };
  }

  get isDue(): boolean {
    return !this.#completing && (this.#failure !== undefined || this.#participant.isDue === true);
  }

  get hasState(): boolean {
    return this.#state !== undefined;
  }

  get isRecovered(): boolean {
    return this.#isRecovered;
  }

  hasKey(key: string): boolean {
    return this.#state !== undefined && hasKey(this.#state, key);
  }

  /** Reads the state, and takes nothing over. At a rule's first start it makes one. */
  async read(): Promise<State> {
    const registered = this.#registered;
    const beforeCreating = registered.entry.stateId ? undefined : () => registered.update({});
    return this.#inEmptyUnit(({ session }) => this.#store.read(session, beforeCreating), false);
  }

  async recover(signal: AbortSignal): Promise<boolean> {
    await this.#completing;
    if (!this.#isRecovered) {
      this.#failure = undefined;
      try {
        await this.#registered.exclusively(signal, () => this.#takeOver());
      } catch (error) {
        if (!signal.aborted) this.#registered.noteFault(faultOf(error));
        throw error;
      }
      this.#registered.noteRecovered();
      this.#isRecovered = true;
      this.#onChange();
    }
    return isSameVersion(this.#attempted, this.#state?.record.transaction);
  }

  async commit(transaction: Transaction): Promise<Refusals> {
    await this.#completing;
    const previous = this.#state;
    if (this.#failure) throw this.#failure;
    if (!previous || !this.#isRecovered) throw new RangeError('a commit before recovery');
    const { messages, keys } = transaction;
    const next = nextState(previous);
    if (messages.length > 0) next.record.transaction = { epoch: next.epoch, count: next.count };
    if (keys.length > 0) addKeys(next, keys);

    const outcome: { refusals: Refusals; fault?: Fault; isPrepared?: boolean } = { refusals: new Map() };
    const work = async (unit: OpenUnit): Promise<boolean> => {
      outcome.refusals = await this.#mq.put(unit, transaction);
      if (outcome.refusals.size > 0) return false;
      // Thrown from here, a fault of the other server would end this connection too.
      const prepared = await this.#participant.prepare(transaction, next).catch(faultOf);
      if (prepared instanceof Map) outcome.refusals = prepared;
      else outcome.fault = prepared;
      if (outcome.fault ?? outcome.refusals.size > 0) return false;
      unit.isChanged = outcome.isPrepared = true;
      if (messages.length > 0) this.#attempted = next.record.transaction;
      await this.#store.commit(unit.session, previous, next).catch((error: unknown) => {
        outcome.fault = error instanceof CommitFailed ? new InDoubt(error) : faultOf(error);
        throw error;
      });
      this.#complete(next, messages.length);
      return true;
    };
    await this.#mq.run(messages, work).catch((error: unknown) => (outcome.fault ??= faultOf(error)));

    const { fault, isPrepared, refusals } = outcome;
    if (!fault) return refusals;
    if (isPrepared ?? fault.kind === 'connection') this.#isRecovered = false;
    if (isPrepared) {
      this.#registered.noteDoubt(fault, messages.length);
      this.#participant.onUndecided?.(fault);
    }
    throw fault;
  }

  async finish(signal: AbortSignal): Promise<void> {
    await this.#completing;
    this.#participant.finish?.();
    while (!signal.aborted && this.#isRecovered && (this.#completing ?? this.#participant.isPending)) {
      if (this.isDue) await this.commit(EMPTY_TRANSACTION);
      else await this.#changed.waitUnlessAborted(signal);
    }
    if (this.#failure) throw this.#failure;
    if (!signal.aborted && this.#isRecovered) this.#registered.update({ isIdle: true });
  }

  async close(): Promise<void> {
    await Promise.all([this.#mq.close?.(), this.#participant.close?.()]);
    await this.#completing;
  }

  async #takeOver(): Promise<void> {
    const registered = this.#registered;
    const previous = await this.read();
    const next = nextState(previous);
    next.epoch++;
    Object.assign(next.record, {
      rule: registered.entry.ownerName,
      instance: registered.instance,
      holder: this.#holder,
    });
    registered.update({ isIdle: false });
    await this.#participant.connect(next, previous);
    await this.#inEmptyUnit(({ session }) => this.#store.commit(session, previous, next), true);
    this.#state = next;
    registered.update({ stateId: next.id });
    await this.#participant.recover(next);
    if (this.#failure) throw this.#failure;
  }

  async #inEmptyUnit<Result>(action: (unit: OpenUnit) => Promise<Result>, commits: boolean): Promise<Result> {
    let result!: Result;
    await this.#mq.run([], async (unit) => {
      unit.isChanged = true;
      result = await action(unit);
      return commits;
    });
    return result;
  }

  /** It runs while the next messages are read. */
  #complete(state: State, count: number): void {
    this.#state = state;
    const end = (fault?: Fault): void => {
      this.#completing = undefined;
      if (fault) this.#registered.noteDoubt(fault, count);
      this.#onChange(fault);
    };
    this.#completing = this.#participant.complete(state).then(
      () => end(),
      (error: unknown) => end(faultOf(error)),
    );
  }

  #onChange(lost?: Fault): void {
    if (lost) this.#isRecovered = false;
    this.#failure ??= lost;
    this.#changed.notify();
    this.#mq.onChange?.();
    this.onChange();
  }
}
