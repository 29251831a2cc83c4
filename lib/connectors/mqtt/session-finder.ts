// Finds the host of a list that has a durable session. Going on at another would strand its backlog, and
// exactly once would lose the packet ids that it depends on.
import { Fault, faultOf } from '../../common/errors';
import { SessionHosts } from '../../state/session-hosts';
import { faultOfAll, hostsInOrder, namesOf, onAnyHost } from '../broker/failover';
import { TimeoutFault } from '../broker/faults';
import { addressOf, hostsOf, sideClientId, type BrokerTarget } from '../broker/target';
import type { Connection, Session } from './connection';
import { wasDropped } from './faults';

type DialHost = (host: BrokerTarget, session: Session) => Promise<Connection>;

function sessionElsewhere(others: readonly BrokerTarget[], silent: readonly BrokerTarget[]): Fault {
  const reason = `its session is not on ${namesOf(others)}, as far as can be told, and may have a backlog on ${namesOf(silent)}, which does not accept it`;
  const cure =
    'Bring that host back, or remove it from the list to go on without that backlog. Brokers that share no sessions need an amlen-broker each.';
  return new Fault('config', 'SESSION_ON_OTHER_HOST', reason, cure);
}

function severalSessions(hosts: readonly BrokerTarget[]): Fault {
  const reason = `${namesOf(hosts)} each have a session of its id, and nothing shows which has its backlog`;
  const cure = 'List only the host that has the backlog, deploy, and add the others again.';
  return new Fault('config', 'SESSION_ON_SEVERAL_HOSTS', reason, cure);
}

/** The host may have accepted the CONNECT, and its answer been lost. */
const mayHaveConnected = (fault: Fault): boolean =>
  wasDropped(fault) ||
  fault.code === 'CLOSED_BY_BRIDGE' ||
  (fault instanceof TimeoutFault && fault.wasEstablished);

const inMemory = new WeakMap<BrokerTarget, SessionHosts>();

function sessionHostsOf(target: BrokerTarget): SessionHosts {
  const known = target.sessionHosts ?? inMemory.get(target) ?? new SessionHosts();
  inMemory.set(target, known);
  return known;
}

/**
 * One search. MQTT can ask for a session only by making one, and an empty one looks like the real one. So each
 * question is recorded before it is asked, and a host with a question left open is not believed by itself.
 * Each method rejects with a Fault, leaving nothing open.
 */
export class SessionFinder {
  readonly #target: BrokerTarget;
  readonly #session: Session;
  readonly #dial: DialHost;
  readonly #signal: AbortSignal;
  readonly #hosts: BrokerTarget[];
  #home: BrokerTarget | undefined;
  readonly #asked: Set<string>;
  readonly #isRecorded: boolean;

  constructor(target: BrokerTarget, session: Session, dial: DialHost, signal: AbortSignal) {
    this.#signal = signal;
    [this.#target, this.#session, this.#dial, this.#hosts] = [target, session, dial, hostsOf(target)];
    const place = sessionHostsOf(target).find(session.clientId, this.#hosts.map(addressOf));
    this.#home = this.#hosts.find((host) => addressOf(host) === place?.home);
    this.#asked = new Set(place?.asked);
    this.#isRecorded = place !== undefined;
  }

  /** Makes a new session only if no host can have the old one. */
  async find(): Promise<Connection> {
    const [only, second] = this.#hosts;
    // It may be put in a list again.
    if (only && !second) return this.#isRecorded ? this.#settleOn(only) : this.#dial(only, this.#session);
    const without: BrokerTarget[] = [];
    const doubtful: BrokerTarget[] = [];
    const failures = new Map<BrokerTarget, Fault>();
    for (const host of hostsInOrder(this.#target, this.#home)) {
      const isBelieved = !this.#asked.has(addressOf(host));
      const answer = await this.#ask(host).catch(faultOf);
      if (answer instanceof Fault) failures.set(host, answer);
      else if (!answer) without.push(host);
      else if (isBelieved) return this.#keep(answer, () => this.#recordHome(host));
      else await answer.close().then(() => doubtful.push(host));
    }
    const answered = [...doubtful, ...without];
    const [first] = answered;
    if (!first) throw faultOfAll([...failures.values()]);
    const mayHaveIt = (host: BrokerTarget): boolean =>
      this.#home ? host === this.#home : !this.#session.mayBeNew;
    const silent = [...failures.keys()].filter(mayHaveIt);
    if (silent.length > 0) throw sessionElsewhere(answered, silent);
    if (doubtful.filter(mayHaveIt).length > 1) throw severalSessions(doubtful);
    return this.#settleOn(first);
  }

  /** For a publisher, which must only spare a session that is there. It leaves none where there was none. */
  onAnyHost(): Promise<Connection> {
    return onAnyHost(this.#target, this.#signal, async (host) => {
      const wasAsked = this.#asked.has(addressOf(host));
      const connection = await this.#ask(host);
      if (!connection) return this.#dial(host, { ...this.#session, durable: false });
      return wasAsked ? connection : this.#keep(connection, () => this.#recordAsked(host, false));
    });
  }

  async remove(): Promise<void> {
    let [host = this.#target] = this.#hosts;
    if (this.#hosts.length > 1) {
      const found = await this.find();
      await found.close();
      host = found.target;
    }
    await this.#removeFrom(host);
    this.#home = undefined;
    if (this.#isRecorded || this.#hosts.length > 1) await this.#recordAsked(host, false);
  }

  /** Undefined if the host has no such session. Otherwise the question is still open. */
  async #ask(host: BrokerTarget): Promise<Connection | undefined> {
    const isNewQuestion = host !== this.#home && !this.#asked.has(addressOf(host));
    if (isNewQuestion) {
      await this.#expectAnswer(host);
      await this.#recordAsked(host, true);
    }
    const isSent = !this.#signal.aborted;
    const connection = await this.#dial(host, this.#session).catch(async (error: unknown) => {
      if (isNewQuestion && !(isSent && mayHaveConnected(faultOf(error))))
        await this.#recordAsked(host, false);
      throw error;
    });
    if (connection.sessionPresent) return connection;
    await connection.close();
    await this.#removeFrom(host);
    await this.#recordAsked(host, false);
    return undefined;
  }

  /** The standby of a pair may accept TCP and no more. A question left open there would hold up the failover. */
  async #expectAnswer(host: BrokerTarget): Promise<void> {
    try {
      const clientId = sideClientId(this.#session.clientId, 'probe');
      await (await this.#dial(host, { clientId, durable: false })).close();
    } catch (error) {
      const fault = faultOf(error);
      // A refusal of this id says nothing of the real one. A broker that demands an exact id may just close.
      if (fault.kind === 'connection' && !(host.settings.exactClientId && wasDropped(fault))) throw fault;
    }
  }

  /** A clean session replaces the old one, and ends with its connection. */
  async #removeFrom(host: BrokerTarget): Promise<void> {
    await (await this.#dial(host, { clientId: this.#session.clientId, durable: false })).close();
  }

  async #settleOn(host: BrokerTarget): Promise<Connection> {
    await this.#recordHome(host);
    return this.#dial(host, this.#session);
  }

  async #keep(connection: Connection, record: () => Promise<void>): Promise<Connection> {
    try {
      await record();
      return connection;
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  #recordHome(host: BrokerTarget): Promise<void> {
    this.#home = host;
    return this.#recordAsked(host, false);
  }

  #recordAsked(host: BrokerTarget, isOpen: boolean): Promise<void> {
    this.#asked[isOpen ? 'add' : 'delete'](addressOf(host));
    return sessionHostsOf(this.#target).record({
      clientId: this.#session.clientId,
      hosts: this.#hosts.map(addressOf),
      ...(this.#home && { home: addressOf(this.#home) }),
      asked: [...this.#asked],
    });
  }
}
