import { Fault } from '../../common/errors';
import { onAnyHost } from '../broker/failover';
import { checkLogin, hostsOf, sideClientId, type BrokerTarget } from '../broker/target';
import { flawOfString } from '../broker/topic';
import type { Connection, Session } from './connection';
import { HostDialer } from './host-dialer';
import { announce } from './presence';
import { SessionFinder } from './session-finder';
import { Witness } from './witness';

const ID_IN_USE = new Fault(
  'busy',
  'EXACT_CLIENT_ID',
  "the broker's one client id is in use by another node",
  'Use an amlen-broker with another client id.',
);

/** By broker, the latest connection under its exact client id. */
const holders = new WeakMap<BrokerTarget, Connection>();

/** Opens connections to one broker, at any of its hosts. */
export class Dialer {
  readonly #hostDialers = new Map<BrokerTarget, HostDialer>();
  /** The host of the last connection that had a `rivalWatch`. */
  #watchedHost: BrokerTarget | undefined;

  constructor(readonly target: BrokerTarget) {}

  /** Rejects with a Fault, leaving nothing open. */
  async dial(given: Session, signal: AbortSignal): Promise<Connection> {
    const { target } = this;
    const { settings } = target;
    checkLogin(target, flawOfString(given.clientId));
    const isExact = settings.exactClientId && given.clientId === settings.clientId;
    const holder = isExact ? holders.get(target) : undefined;
    if (holder && !holder.fault) throw ID_IN_USE;
    const session = isExact ? { ...given, announces: true } : given;
    if (!isExact) await session.rivalWatch?.review(() => this.#openWitness(session, signal));
    const connection = await this.#connect(session, signal).catch((error: unknown) => {
      session.rivalWatch?.noteOutage();
      throw error;
    });
    session.rivalWatch?.noteConnected();
    if (session.rivalWatch) this.#watchedHost = connection.target;
    if (isExact) holders.set(target, connection);
    if (session.announces) await announce(connection, settings, signal);
    return connection;
  }

  /** Removes a durable session from the host that has it. Rejects with a Fault. */
  async removeSession(clientId: string, signal: AbortSignal): Promise<void> {
    checkLogin(this.target, flawOfString(clientId));
    await this.#finderOf({ clientId, durable: true, mayBeNew: true }, signal).remove();
  }

  async #openWitness({ clientId }: Session, signal: AbortSignal): Promise<Witness | undefined> {
    const session = { clientId: sideClientId(clientId, 'witness'), durable: false };
    const host = this.#watchedHost;
    const connection = host && (await this.#dialHost(host, session, signal).catch(() => undefined));
    return connection && new Witness(connection, signal);
  }

  #connect(session: Session, signal: AbortSignal): Promise<Connection> {
    const { target } = this;
    if (session.durable && !session.publishesOnly) return this.#finderOf(session, signal).find();
    if (session.durable && hostsOf(target).length > 1) return this.#finderOf(session, signal).onAnyHost();
    return onAnyHost(target, signal, (host) => this.#dialHost(host, session, signal));
  }

  #finderOf(session: Session, signal: AbortSignal): SessionFinder {
    return new SessionFinder(
      this.target,
      session,
      (host, asked) => this.#dialHost(host, asked, signal),
      signal,
    );
  }

  #dialHost(host: BrokerTarget, session: Session, signal: AbortSignal): Promise<Connection> {
    const dialer = this.#hostDialers.get(host) ?? new HostDialer(host);
    this.#hostDialers.set(host, dialer);
    return dialer.dial(session, signal);
  }
}
