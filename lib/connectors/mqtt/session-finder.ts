// Finds the host of a list that has a durable session. Going on at another would strand its backlog, and
// exactly once would lose the packet ids that it depends on.
import { Fault, faultOf } from '../../common/errors';
import { faultOfAll, hostsInOrder, namesOf } from '../broker/failover';
import type { BrokerTarget } from '../broker/target';
import type { Connection, Session } from './connection';

type DialHost = (host: BrokerTarget, session: Session) => Promise<Connection>;

function sessionElsewhere(without: readonly BrokerTarget[], silent: readonly BrokerTarget[]): Fault {
  const reason = `its session is not on ${namesOf(without)}, and may have a backlog on ${namesOf(silent)}, which does not accept it`;
  const cure =
    'Bring that host back, or remove it from the list to go on without that backlog. Brokers that share no sessions need an amlen-broker each.';
  return new Fault('config', 'SESSION_ON_OTHER_HOST', reason, cure);
}

/** For one client id. */
export class SessionFinder {
  /** The host that last had it. */
  #home: BrokerTarget | undefined;
  /** Asking for a session makes an empty one. These hosts may still have that. */
  readonly #withEmptySession = new Set<BrokerTarget>();

  /** Makes a new session only if no host can have the old one. Rejects with a Fault. */
  async dial(target: BrokerTarget, session: Session, dial: DialHost): Promise<Connection> {
    const without: BrokerTarget[] = [];
    const failures = new Map<BrokerTarget, Fault>();
    for (const host of hostsInOrder(target, this.#home)) {
      try {
        const connection = await this.#resume(host, session, dial);
        if (connection) {
          this.#home = host;
          return connection;
        }
        without.push(host);
      } catch (error) {
        failures.set(host, faultOf(error));
      }
    }
    const [first] = without;
    if (!first) throw faultOfAll([...failures.values()]);
    const mayHaveIt = (host: BrokerTarget): boolean => (this.#home ? host === this.#home : !session.mayBeNew);
    const suspects = [...failures.keys()].filter(mayHaveIt);
    if (suspects.length > 0) throw sessionElsewhere(without, suspects);
    const connection = await dial(first, session);
    this.#home = first;
    return connection;
  }

  async #resume(host: BrokerTarget, session: Session, dial: DialHost): Promise<Connection | undefined> {
    const connection = await dial(host, session);
    if (connection.sessionPresent && !this.#withEmptySession.has(host)) return connection;
    this.#withEmptySession.add(host);
    await connection.close();
    await (await dial(host, { clientId: session.clientId, durable: false })).close();
    this.#withEmptySession.delete(host);
    return undefined;
  }
}
