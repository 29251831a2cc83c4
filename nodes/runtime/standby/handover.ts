// The records that go with a lock, since the instances that share it have separate user directories.
import { isRecord } from '../../../lib/common/records';
import { recordUnreadable } from '../../../lib/connectors/mq/lock/faults';
import type { Pause } from '../../../lib/engine/health';
import type { StateEntry } from '../../../lib/exactly-once/entries';
import { outboxClientId } from '../../../lib/exactly-once/outbox';
import { needsSettling, type StateRegistry } from '../../../lib/exactly-once/registry';
import { isEntry } from '../../../lib/exactly-once/state-file';
import { isPause, type Pauses } from '../../../lib/state/pauses';
import { isSessionPlace, type SessionHosts } from '../../../lib/state/session-hosts';
import { isRecorded } from '../../../lib/state/subscription-file';
import type { SubscriptionRegistry } from '../../../lib/state/subscription-registry';

const clientIdsOf = (subscriptions: readonly { name: string }[], states: readonly StateEntry[]): string[] => [
  ...subscriptions.map(({ name }) => name),
  ...states.flatMap(({ prefix, stateId }) => (stateId ? outboxClientId(prefix, stateId) : [])),
];

export class Handover {
  readonly #subscriptions: SubscriptionRegistry;
  readonly #states: StateRegistry;
  readonly #pauses: Pauses;
  readonly #sessionHosts: SessionHosts;

  constructor(
    subscriptions: SubscriptionRegistry,
    states: StateRegistry,
    pauses: Pauses,
    sessionHosts: SessionHosts,
  ) {
    this.#sessionHosts = sessionHosts;
    this.#pauses = pauses;
    this.#subscriptions = subscriptions;
    this.#states = states;
  }

  /** `owners` are the ids of the rules and in-nodes under the lock. */
  contentOf(lock: string, owners: readonly string[]): unknown {
    const isUnder = (entry: { lock?: string }): boolean => entry.lock === lock;
    const subscriptions = this.#subscriptions.recorded.filter(isUnder);
    const states = this.#states.all.flatMap(({ entry, isRecorded }) =>
      isRecorded && isUnder(entry) ? entry : [],
    );
    const clientIds = new Set(clientIdsOf(subscriptions, states));
    const ofAnyState = clientIdsOf(
      [],
      this.#states.all.map(({ entry }) => entry),
    );
    // A new state's session is looked for before its id is recorded.
    const isOfNewState = (clientId: string): boolean =>
      !ofAnyState.includes(clientId) &&
      states.some(({ prefix, stateId }) => !stateId && clientId.startsWith(outboxClientId(prefix, '')));
    return {
      subscriptions,
      states,
      sessions: this.#sessionHosts.all.filter(
        ({ clientId }) => clientIds.has(clientId) || isOfNewState(clientId),
      ),
      // JSON leaves out those that have none.
      pauses: Object.fromEntries(owners.map((id) => [id, this.#pauses.get(id)])),
    };
  }

  /** Replaces what this Node-RED has recorded under the lock. Throws a Fault. */
  adopt(
    { name: lock, queue }: { name: string; queue: string },
    owners: readonly string[],
    content: unknown,
    wasReleased: boolean,
  ): void {
    const {
      subscriptions,
      states,
      pauses,
      sessions = [],
    } = isRecord(content) ? content : ({} as Record<string, unknown>);
    if (!Array.isArray(subscriptions) || !subscriptions.every(isRecorded)) throw recordUnreadable(queue);
    if (!Array.isArray(states) || !states.every(isEntry)) throw recordUnreadable(queue);
    if (!isRecord(pauses) || !Object.values(pauses).every(isPause)) throw recordUnreadable(queue);
    if (!Array.isArray(sessions) || !sessions.every(isSessionPlace)) throw recordUnreadable(queue);
    this.#sessionHosts.adopt(clientIdsOf(subscriptions, states), sessions);
    this.#pauses.adopt(owners, new Map(Object.entries(pauses as Record<string, Pause>)));
    this.#subscriptions.replaceUnder(lock, subscriptions);
    // A holder that died may have begun work after its last record.
    this.#states.replaceUnder(
      lock,
      states.map((entry) => ({ ...entry, isIdle: entry.isIdle && wasReleased })),
    );
  }

  /** The holder looks after them now, and its record replaces them when the lock comes back. */
  forget(lock: string): void {
    this.#subscriptions.replaceUnder(lock, []);
    this.#states.replaceUnder(lock, []);
  }

  /** True while a subscription or a state under the lock is being settled or removed. */
  hasWork(lock: string): boolean {
    return (
      this.#subscriptions.recorded.some((entry) => entry.lock === lock && entry.doomed) ||
      this.#states.all.some(
        ({ entry, isLeftover }) => entry.lock === lock && (isLeftover || needsSettling(entry)),
      )
    );
  }

  /** Stops the removals until the next review. */
  async suspend(): Promise<void> {
    await Promise.all([this.#subscriptions.suspend(), this.#states.suspend()]);
  }
}
