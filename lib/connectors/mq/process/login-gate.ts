// Lets one connect find out, for all that have the same settings, whether they work.
import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { Notifier } from '../../../common/concurrency';
import { isRefusedLogin, RefusedPassword } from '../reasons';
import { MqError, type MqTarget } from '../session';

const MINUTE_MS = 60_000;
/**
 * The waits after each refusal of a password. The last one repeats. A directory typically locks an account
 * after a few failures, and forgets them after 10 or 15 minutes.
 */
const WAITS_MS = [15_000, 16 * MINUTE_MS];
/** For this long after one has connected, the others connect side by side. */
const TRUST_MS = 5000;
const MAX_GATES = 1000;

/** A connect that others wait for. One that is cancelled ends with no failure. */
interface Trial {
  hasEnded: boolean;
  failure?: Error;
}

class Gate {
  #trial: Trial | undefined;
  #trustedUntil = 0;
  #refusals = 0;
  #refusal: { error: Error; until: number } | undefined;
  readonly #changed = new Notifier();
  readonly #hasPassword: boolean;

  constructor(hasPassword: boolean) {
    this.#hasPassword = hasPassword;
  }

  async pass<Result>(signal: AbortSignal, connect: () => Promise<Result>): Promise<Result> {
    while (this.#trial) await this.#await(this.#trial, signal);
    if (this.#refusal && this.#isWaiting) throw this.#refusal.error;
    const trial: Trial = { hasEnded: false };
    if (performance.now() >= this.#trustedUntil) this.#trial = trial;
    try {
      const result = await connect();
      this.#trustedUntil = performance.now() + TRUST_MS;
      this.#refusals = 0;
      this.#refusal = undefined;
      return result;
    } catch (error) {
      if (signal.aborted) throw error;
      throw (trial.failure = this.#fail(error as Error));
    } finally {
      trial.hasEnded = true;
      if (this.#trial === trial) this.#trial = undefined;
      this.#changed.notify();
    }
  }

  endWait(): void {
    this.#refusal = undefined;
  }

  get #isWaiting(): boolean {
    return performance.now() < (this.#refusal?.until ?? 0);
  }

  async #await(trial: Trial, signal: AbortSignal): Promise<void> {
    while (!trial.hasEnded) {
      signal.throwIfAborted();
      await this.#changed.waitUnlessAborted(signal);
    }
    signal.throwIfAborted();
    if (trial.failure) throw trial.failure;
  }

  /** Returns the error to report. */
  #fail(error: Error): Error {
    this.#trustedUntil = 0;
    if (!this.#hasPassword || !(error instanceof MqError) || !isRefusedLogin(error)) return error;
    if (this.#refusal && this.#isWaiting) return this.#refusal.error;
    const waitMs = WAITS_MS[Math.min(this.#refusals++, WAITS_MS.length - 1)] ?? 0;
    const refused = new RefusedPassword(error, new Date(Date.now() + waitMs));
    this.#refusal = { error: refused, until: performance.now() + waitMs };
    return refused;
  }
}

const gates = new LRUCache<string, Gate>({ max: MAX_GATES });

/** By value, so that a dialog's test, which has objects of its own, finds the deployed connection's. */
function gateOf({ settings, secrets }: MqTarget): Gate {
  const { user = '', password = '', token = '', keyRepositoryPassword = '' } = secrets;
  const route = {
    ...settings,
    name: '',
    subscriptionPrefix: '',
    callTimeout: 0,
    maxProcesses: 0,
    pipelinePuts: false,
  };
  const values = JSON.stringify([route, user, password, token, keyRepositoryPassword]);
  const key = createHash('sha256').update(values).digest('base64');
  const gate = gates.get(key) ?? new Gate(password !== '');
  gates.set(key, gate);
  return gate;
}

/**
 * Runs `connect`, unless one for the same settings fails meanwhile, or their password was refused lately.
 * It then rejects with that error.
 */
export function throughGate<Result>(
  target: MqTarget,
  signal: AbortSignal,
  connect: () => Promise<Result>,
): Promise<Result> {
  return gateOf(target).pass(signal, connect);
}

/** Lets a refused password be tried once more now, because a user has asked for that. */
export function allowLogin(target: MqTarget): void {
  gateOf(target).endWait();
}
