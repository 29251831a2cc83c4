import { faultOf } from '../../delivery/fault';
import type { LiveTopic } from '../../topology/topic-attributes';
import type { MqTarget } from '../session';
import { withCommands, type CommandClient } from './command-client';
import { readTopics } from './holdings';
import { CommandRefused } from './refusals';
import type { Ward } from './ward';

/** Each round starts a process, so even the quick ones slow down, to the usual interval. */
const FIRST_DELAY_MS = 1000;
export const INTERVAL_MS = 60_000;
const OUTAGE_INTERVAL_MS = 15_000;

/** Looks after the definitions of one connection, in rounds. Between them it holds no connection. */
export class Keeper {
  /** What the queue manager held in the latest round that could list its topics. */
  topics: readonly LiveTopic[] | undefined;
  readonly #target: MqTarget;
  readonly #onTopics: () => void;
  readonly #stopping = new AbortController();
  #wards: readonly Ward[] = [];
  #latest: Promise<void> = Promise.resolve();
  /** A round that has been asked for, and has not begun. */
  #next: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #delayMs = FIRST_DELAY_MS;

  constructor(target: MqTarget, onTopics: () => void) {
    this.#target = target;
    this.#onTopics = onTopics;
  }

  keep(wards: readonly Ward[]): void {
    this.#wards = wards;
    this.#delayMs = FIRST_DELAY_MS;
    void this.visit();
  }

  /** Resolves when a round that begins after now has ended. Never rejects. */
  visit(): Promise<void> {
    return (this.#latest = this.#next ??=
      this.#latest.then(() => {
        this.#next = undefined;
        return this.#round();
      }));
  }

  /** For a caller that has just reached the queue manager: resolves when these have had their chance. */
  async attendTo(wards: readonly Ward[]): Promise<void> {
    await this.#latest;
    // That round may have met an outage that has since ended.
    if (wards.some(({ isAwaited }) => isAwaited)) await this.visit();
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#timer);
    return this.#latest;
  }

  async #round(): Promise<void> {
    const { signal } = this.#stopping;
    const isStopped = (): boolean => signal.aborted;
    if (isStopped()) return;
    clearTimeout(this.#timer);
    const untended = new Set(this.#wards);
    let isCutOff = false;
    try {
      await withCommands(this.#target, signal, (client) => this.#tend(client, untended));
    } catch (error) {
      const fault = faultOf(error);
      isCutOff = fault.kind === 'connection';
      if (!isStopped()) for (const ward of untended) ward.fail(fault);
    }
    if (!isStopped()) this.#timer = setTimeout(() => void this.visit(), this.#nextDelay(isCutOff)).unref();
  }

  #nextDelay(isCutOff: boolean): number {
    if (!isCutOff && !this.#wards.some(({ isUnsettled }) => isUnsettled)) {
      this.#delayMs = FIRST_DELAY_MS;
      return INTERVAL_MS;
    }
    const delay = Math.min(this.#delayMs, OUTAGE_INTERVAL_MS);
    this.#delayMs = delay * 2;
    return delay;
  }

  async #tend(client: CommandClient, untended: Set<Ward>): Promise<void> {
    const hasTopics = [...untended].some(({ subject }) => subject.kind === 'topic');
    let listed = hasTopics ? await listTopics(client) : undefined;
    let isStale = false;
    for (const ward of untended) {
      const hasChanged = await ward.tend(client, listed ?? []);
      isStale ||= hasChanged && ward.subject.kind === 'topic';
      untended.delete(ward);
    }
    if (isStale) listed = await listTopics(client);
    if (JSON.stringify(listed) === JSON.stringify(this.topics)) return;
    this.topics = listed;
    this.#onTopics();
  }
}

/** A user who may not list topics may still be allowed those of the flow. */
async function listTopics(client: CommandClient): Promise<LiveTopic[] | undefined> {
  try {
    return (await readTopics(client)).topics;
  } catch (error) {
    if (error instanceof CommandRefused) return undefined;
    throw error;
  }
}
