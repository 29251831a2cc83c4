import { Notifier } from '../../../common/concurrency';
import type { Fault } from '../../../common/errors';
import { MQC } from '../constants';
import { mqrcOf } from '../reasons';
import type { IdMatch } from '../session';

/** One request for a message. */
export interface Demand<Result> {
  readonly ids: IdMatch;
  /** It applies as well as the input's own. Blank for none. */
  readonly selector: string;
  /** On the clock of `performance.now()`. It gets one try even if that has passed. */
  readonly waitUntil: number;
  onFound(result: Result): void;
  onNone(): void;
  /** MQ cannot use its selector. */
  onRefused(fault: Fault): void;
}

/** A waiting get delays the next demand, and a close. */
const MAX_WAIT_MS = 200;
/** Between two tries for one demand, while several wait. Each lengthens it, which bounds the load on MQ. */
const RETRY = { leastMs: 50, msPerDemand: 2 };

const SELECTOR_REASONS: (number | undefined)[] = [
  MQC.MQRC_SELECTOR_SYNTAX_ERROR,
  MQC.MQRC_SELECTOR_ALWAYS_FALSE,
  MQC.MQRC_SELECTION_STRING_ERROR,
  MQC.MQRC_SELECTION_NOT_AVAILABLE,
];

/** Both must match. */
export const selectorFor = ({ selector }: Demand<never>, own = ''): string =>
  own.trim() ? `(${own}) AND (${selector})` : selector;

/** The demands that wait for one queue. They take turns, so any number can wait on one connection. */
export class Demands<Result> {
  /** Each with the time of its next try, the earliest first. */
  readonly #untried = new Map<Demand<Result>, number>();
  readonly #missed = new Map<Demand<Result>, number>();
  readonly #changed = new Notifier();

  /** The demand whose turn it is. It stays here until it is answered. */
  get due(): Demand<Result> | undefined {
    const [demand, at = Infinity] = this.#next ?? [];
    return at <= performance.now() ? demand : undefined;
  }

  add(demand: Demand<Result>): void {
    this.#untried.set(demand, performance.now());
    this.wake();
  }

  /** False if it was not waiting. */
  delete(demand: Demand<Result>): boolean {
    return this.#untried.delete(demand) || this.#missed.delete(demand);
  }

  has(demand: Demand<Result>): boolean {
    return this.#untried.has(demand) || this.#missed.has(demand);
  }

  isUntried(demand: Demand<Result>): boolean {
    return this.#untried.has(demand);
  }

  /** How long MQ may wait for its message. */
  waitMsOf({ waitUntil }: Demand<Result>): number {
    return this.#size > 1 ? 0 : Math.min(Math.max(0, waitUntil - performance.now()), MAX_WAIT_MS);
  }

  /** Takes the result of a try. False if the demand was deleted meanwhile. */
  answer(demand: Demand<Result>, result: Result | undefined): boolean {
    if (!this.delete(demand)) return false;
    const now = performance.now();
    if (result !== undefined) demand.onFound(result);
    else if (now >= demand.waitUntil) demand.onNone();
    else this.#missed.set(demand, Math.min(now + this.#retryMs, demand.waitUntil));
    return true;
  }

  /** True if the fault of a try concerns only this demand, which is then told. */
  refuse(demand: Demand<Result>, fault: Fault): boolean {
    if (demand.selector === '' || !SELECTOR_REASONS.includes(mqrcOf(fault))) return false;
    if (this.delete(demand)) demand.onRefused(fault);
    return true;
  }

  /** Resolves at `wake`, or after `limitMs`. If the caller `canTry`, also once a demand is due. */
  async changed(signal: AbortSignal, limitMs: number, canTry = true): Promise<void> {
    const untilDue = canTry ? (this.#next?.[1] ?? Infinity) - performance.now() : Infinity;
    const timer = setTimeout(() => this.wake(), Math.max(1, Math.min(untilDue, limitMs)));
    await this.#changed.waitUnlessAborted(signal);
    clearTimeout(timer);
  }

  wake(): void {
    this.#changed.notify();
  }

  get #size(): number {
    return this.#untried.size + this.#missed.size;
  }

  get #retryMs(): number {
    return this.#size === 0 ? 0 : Math.max(RETRY.leastMs, this.#size * RETRY.msPerDemand);
  }

  get #next(): [Demand<Result>, number] | undefined {
    const [[untried], [missed]] = [this.#untried, this.#missed];
    return untried && (!missed || untried[1] < missed[1]) ? untried : missed;
  }
}
