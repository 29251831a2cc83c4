import { Fault } from '../../delivery/fault';
import { sideClientId } from '../names';
import type { BrokerTarget } from '../target';
import { flawOfString } from '../topic';
import { LinkFault, refusesVersion } from './faults';
import { Link, type Session } from './link';
import type { Version } from './publication';

/** Two running, so that a balancer with one dead server of two is not taken for an old broker. */
const CONFIRMING_TRIES = 2;

/** Opens connections to one broker, and remembers which version of MQTT it speaks. */
export class Dialer {
  private known: Version | undefined;

  constructor(private readonly target: BrokerTarget) {}

  /** Rejects with a Fault, leaving nothing open. */
  async dial(session: Session, signal: AbortSignal): Promise<Link> {
    this.checkLogin(session);
    const { mqttVersion } = this.target.settings;
    if (mqttVersion !== 'auto') return Link.open(this.target, session, mqttVersion === '5' ? 5 : 4, signal);
    const link = await this.negotiate(session, signal);
    this.known = link.limits.version;
    return link;
  }

  private checkLogin({ clientId }: Session): void {
    const { user, password } = this.target;
    if (password && !user)
      throw new Fault(
        'config',
        'there is a password but no user',
        'Give the user too; for a token, any name.',
      );
    const flaw = flawOfString(clientId);
    if (flaw)
      throw new Fault('config', `the client id ${flaw}`, 'Change the prefix or the name of the rule.');
  }

  /** A version that has worked is kept until it is refused in so many words: a switch can cost a session. */
  private async negotiate(session: Session, signal: AbortSignal): Promise<Link> {
    const version = this.known ?? 5;
    const first = await this.attempt(session, version, signal);
    if (first instanceof Link) return first;
    if (refusesVersion(first)) return Link.open(this.target, session, version === 5 ? 4 : 5, signal);
    if (this.known || first.ending !== 'dropped') throw first;

    // Some old brokers just close on MQTT 5, but so does one that is starting, or a proxy with no
    // broker behind it. It is old only if it answers 3.1.1 and then still closes on 5.
    if (!(await this.answersOldVersion(session, signal))) throw first;
    for (let tries = 0; tries < CONFIRMING_TRIES; tries++) {
      const again = await this.attempt(session, 5, signal);
      if (again instanceof Link) return again;
      if (again.ending !== 'dropped' && !refusesVersion(again)) throw again;
    }
    return Link.open(this.target, session, 4, signal);
  }

  /** Asks under another client id, which leaves the real session alone. */
  private async answersOldVersion({ clientId }: Session, signal: AbortSignal): Promise<boolean> {
    const probe = await this.attempt(
      { clientId: sideClientId(clientId, 'probe'), durable: false },
      4,
      signal,
    );
    if (probe instanceof LinkFault) return probe.ending === 'refused' && probe.kind === 'config';
    await probe.close();
    return true;
  }

  private async attempt(session: Session, version: Version, signal: AbortSignal): Promise<Link | LinkFault> {
    try {
      return await Link.open(this.target, session, version, signal);
    } catch (error) {
      if (error instanceof LinkFault) return error;
      throw error;
    }
  }
}
