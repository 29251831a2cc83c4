import { Fault } from '../../common/errors';
import { sideClientId, type BrokerTarget } from '../broker/target';
import { Connection, type Session } from './connection';
import { refusesVersion, wasDropped, wasRefused } from './faults';
import type { Version } from './packets';

/** Two in a row, so that a load balancer with one of two servers down is not mistaken for an old broker. */
const CONFIRMING_TRIES = 2;

/** Opens connections to one host, and remembers which version of MQTT it speaks. */
export class HostDialer {
  #known: Version | undefined;
  readonly #target: BrokerTarget;

  constructor(target: BrokerTarget) {
    this.#target = target;
  }

  /** Rejects with a Fault, leaving nothing open. */
  async dial(session: Session, signal: AbortSignal): Promise<Connection> {
    const { mqttVersion } = this.#target.settings;
    if (mqttVersion !== 'auto')
      return Connection.open(this.#target, session, mqttVersion === '5' ? 5 : 4, signal);
    const connection = await this.#negotiate(session, signal);
    this.#known = connection.limits.version;
    return connection;
  }

  /** A version that has worked is kept until the broker refuses it, since a switch can lose the session. */
  async #negotiate(session: Session, signal: AbortSignal): Promise<Connection> {
    const version = this.#known ?? 5;
    const first = await this.#attempt(session, version, signal);
    if (first instanceof Connection) return first;
    if (refusesVersion(first)) return Connection.open(this.#target, session, version === 5 ? 4 : 5, signal);
    // Under an exact client id, there is no other to probe with.
    if (this.#known || !wasDropped(first) || this.#target.settings.exactClientId) throw first;

    // Some old brokers just close on MQTT 5, but so does one that is starting, or a proxy with no
    // broker behind it. It is old only if it answers 3.1.1 and then still closes on 5.
    if (!(await this.#answersOldVersion(session, signal))) throw first;
    for (let tries = 0; tries < CONFIRMING_TRIES; tries++) {
      const again = await this.#attempt(session, 5, signal);
      if (again instanceof Connection) return again;
      if (!wasDropped(again) && !refusesVersion(again)) throw again;
    }
    return Connection.open(this.#target, session, 4, signal);
  }

  /** Connects under another client id, which leaves the real session alone. */
  async #answersOldVersion({ clientId }: Session, signal: AbortSignal): Promise<boolean> {
    const session = { clientId: sideClientId(clientId, 'probe'), durable: false };
    const probe = await this.#attempt(session, 4, signal);
    if (probe instanceof Fault) return wasRefused(probe) && probe.kind === 'config';
    await probe.close();
    return true;
  }

  async #attempt(session: Session, version: Version, signal: AbortSignal): Promise<Connection | Fault> {
    try {
      return await Connection.open(this.#target, session, version, signal);
    } catch (error) {
      if (error instanceof Fault) return error;
      throw error;
    }
  }
}
