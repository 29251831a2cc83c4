// Asks a broker what it does to backlogs: its cap on session expiry, and Mosquitto's count of dropped messages.
import { Fault } from '../../common/errors';
import { keepTrying } from '../../engine/retry';
import type { BrokerTarget } from '../broker/target';
import type { Connection } from './connection';
import { Dialer } from './dialer';
import { RETAIN_HANDLING, type Version } from './packets';

export const VERSION_TOPIC = '$SYS/broker/version';
const DROPPED_TOPIC = '$SYS/broker/publish/messages/dropped';

/**
 * False for another broker, or one that denies $SYS. `onDropped` is given the broker's count at once if it has
 * one, and then at each change. Mosquitto 2.0.11 lets an unchanged count expire after a minute.
 */
async function followDrops(connection: Connection, onDropped: (total: number) => void): Promise<boolean> {
  const broker = { isMosquitto: false };
  connection.listen(({ publication: { topic, payload } }) => {
    const text = payload.toString('latin1', 0, 20);
    if (topic === VERSION_TOPIC) broker.isMosquitto = text.startsWith('mosquitto');
    else if (topic === DROPPED_TOPIC && /^\d{1,15}$/.test(text)) onDropped(Number(text));
  });
  const ask = async (topic: string): Promise<void> => {
    await connection.subscribe(topic, 0, RETAIN_HANDLING.always);
    // A retained message follows the SUBACK.
    await connection.ping();
  };
  await ask(VERSION_TOPIC);
  if (broker.isMosquitto) await ask(DROPPED_TOPIC);
  return broker.isMosquitto;
}

export type Dial = (signal: AbortSignal) => Promise<Connection>;

/**
 * Follows one broker's drop count for all its open sources. It has a connection of its own, since theirs
 * may be paused, and a broker may disconnect a client that subscribes to $SYS. Its failures are not
 * reported.
 */
export class DropCounter {
  /** Undefined until the broker has answered. Another kind of broker is not asked again. */
  isMosquitto: boolean | undefined;
  /** For all clients. It keeps counting across a restart of the broker. */
  total = 0;

  #latest = 0;
  readonly #listeners = new Set<() => void>();
  #following: { stop: AbortController; ended: Promise<void> } | undefined;

  /** `onRise` is called for new drops, not for those that were counted before it connected. */
  addListener(onRise: () => void, dial: Dial): void {
    this.#listeners.add(onRise);
    if (this.#following || this.isMosquitto === false) return;
    const stop = new AbortController();
    const { signal } = stop;
    const ended = keepTrying((progressed) => this.#follow(dial, signal, progressed), {
      signal,
      // The $SYS subscription may have made the broker close, so wait for the sources to reconnect.
      onFault: () => {
        if (!this.isMosquitto) stop.abort();
      },
    });
    this.#following = { stop, ended };
  }

  async removeListener(onRise: () => void): Promise<void> {
    this.#listeners.delete(onRise);
    const following = this.#following;
    if (this.#listeners.size > 0 || !following) return;
    this.#following = undefined;
    following.stop.abort();
    await following.ended;
  }

  async #follow(dial: Dial, signal: AbortSignal, progressed: () => void): Promise<void> {
    const connection = await dial(signal);
    const close = (): void => void connection.close();
    signal.addEventListener('abort', close);
    try {
      signal.throwIfAborted();
      let isLive = false;
      this.isMosquitto = await followDrops(connection, (count) => this.#update(count, isLive));
      isLive = true;
      progressed();
      if (this.isMosquitto) await connection.ended();
    } finally {
      signal.removeEventListener('abort', close);
      await connection.close();
    }
  }

  #update(count: number, isLive: boolean): void {
    const added = count < this.#latest ? count : count - this.#latest;
    this.#latest = count;
    this.total += added;
    if (added > 0 && isLive) this.#listeners.forEach((onRise) => onRise());
  }
}

const readsStatistics = ({ settings }: BrokerTarget): boolean =>
  settings.readStatistics && !settings.exactClientId;

const counters = new WeakMap<BrokerTarget, DropCounter>();

export function dropCounterOf(target: BrokerTarget): DropCounter {
  const counter = counters.get(target) ?? new DropCounter();
  if (!readsStatistics(target)) counter.isMosquitto = false;
  counters.set(target, counter);
  return counter;
}

export interface BacklogLimits {
  /** How long it keeps a durable session without a connection, if it says that it has a limit. */
  expirySeconds?: number;
  /** Absent for another broker, or if $SYS is denied. */
  mosquitto?: { dropped: number; version: Version };
}

interface Probe {
  /** Must not be a rule's client id, since its session is removed. */
  clientId: string;
  /** A broker states its cap only to a client that asks for a durable session. */
  durable: boolean;
  signal: AbortSignal;
}

const ignoreFault = (error: unknown): undefined => {
  if (!(error instanceof Fault)) throw error;
};

async function expiryOf(dialer: Dialer, { clientId, signal }: Probe): Promise<number | undefined> {
  const connection = await dialer.dial({ clientId, durable: true, mayBeNew: true }, signal);
  await connection.close();
  return connection.sessionCapSeconds;
}

/** Its clean session also replaces the one that `expiryOf` made. */
async function mosquittoOf(dialer: Dialer, { clientId, signal }: Probe): Promise<BacklogLimits['mosquitto']> {
  const connection = await dialer.dial({ clientId, durable: false }, signal);
  const found = { dropped: 0, version: connection.limits.version };
  try {
    return (await followDrops(connection, (total) => (found.dropped = total))) ? found : undefined;
  } finally {
    await connection.close();
  }
}

/** Omits whatever the broker refuses to report, and leaves no session behind. */
export async function readBacklogLimits(target: BrokerTarget, probe: Probe): Promise<BacklogLimits> {
  const dialer = new Dialer(target);
  const expirySeconds = probe.durable ? await expiryOf(dialer, probe).catch(ignoreFault) : undefined;
  if (!readsStatistics(target)) {
    if (probe.durable) await dialer.removeSession(probe.clientId, probe.signal).catch(ignoreFault);
    return { expirySeconds };
  }
  return { expirySeconds, mosquitto: await mosquittoOf(dialer, probe).catch(ignoreFault) };
}
