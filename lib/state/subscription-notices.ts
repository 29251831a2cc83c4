import { quote } from '../common/diagnostics';
import type { Protocol } from '../config/capabilities';
import type { RecordedSubscription, Subscription } from '../config/subscription';

const WORDS: Readonly<Record<Protocol, { noun: string; remedy: string }>> = {
  mq: { noun: 'MQ subscription', remedy: 'DELETE SUB' },
  amqp: { noun: 'AMQP subscription', remedy: 'DELETE SUB' },
  mqtt: { noun: 'MQTT session', remedy: 'a clean-session connection under that client id' },
  native: { noun: 'Amlen subscription of client', remedy: "Amlen's administration" },
};

export const CONFIRM =
  'Restore the variable, or deploy any change to the rule or in-node to end the subscription and deliver its backlog.';
export const IN_SIDEBAR = 'The sidebar can save its backlog and remove it, or forget its server.';
export const KEEP_SUBSCRIPTIONS = 'Have the server keep durable subscriptions.';

export const serverOf = ({ addresses }: Subscription): string => addresses.join(', ');
export const removalAdvice = ({ protocol }: Subscription): string => WORDS[protocol].remedy;

export function describe(subscription: Subscription): string {
  const { protocol, name, filter, group } = subscription;
  const shared = group === undefined ? '' : ` in share group ${quote(group)}`;
  return `${WORDS[protocol].noun} ${quote(name)} for ${quote(filter)}${shared} on ${serverOf(subscription)}`;
}

/** Why a subscription that nothing reads is still on its server. */
export interface Notice {
  /** Completes "The subscription …". */
  reason: string;
  cure: string;
}

/** Logs each notice once, and those of one server with one reason in one line. */
export class SubscriptionNotices {
  readonly #warn: (text: string) => void;
  readonly #current = new WeakMap<RecordedSubscription, Notice>();
  readonly #logged = new Set<string>();
  #pending: [RecordedSubscription, Notice][] = [];

  constructor(warn: (text: string) => void) {
    this.#warn = warn;
  }

  of(entry: RecordedSubscription): Notice | undefined {
    return this.#current.get(entry);
  }

  /** A notice that `isOfServer` says nothing new after the first for that server. */
  set(entry: RecordedSubscription, notice: Notice, { isOfServer = false } = {}): void {
    const before = this.#current.get(entry);
    this.#current.set(entry, notice);
    if (before?.cure === notice.cure || (isOfServer && this.#logged.has(serverOf(entry)))) return;
    if (isOfServer) this.#logged.add(serverOf(entry));
    if (this.#pending.push([entry, notice]) === 1) queueMicrotask(() => this.#log());
  }

  clear(entry: RecordedSubscription): void {
    if (this.#current.delete(entry)) this.#logged.delete(serverOf(entry));
  }

  #log(): void {
    const keyOf = ([entry, { reason }]: [RecordedSubscription, Notice]): string =>
      `${serverOf(entry)} ${reason}`;
    while (this.#pending[0]) {
      const first = this.#pending[0];
      const [entry, { reason, cure }] = first;
      const others = this.#pending.filter((other) => keyOf(other) !== keyOf(first));
      const more = this.#pending.length - others.length - 1;
      const alike =
        more > 0 ? ` The same holds for ${more} more on that server, which the sidebar lists.` : '';
      this.#warn(
        `The ${describe(entry)} ${reason}. It goes on collecting, and blocks publishers once full. ${cure}${alike}`,
      );
      this.#pending = others;
    }
  }
}
