import { setMaxListeners } from 'node:events';
import { faultOf, type Fault } from '../common/errors';
import { isSameGroupSubscription } from '../config/inputs';
import {
  isGroupSubscription,
  type RecordedSubscription as Entry,
  type Subscription,
} from '../config/subscription';
import { successorOf } from '../config/subscription-disposition';
import { keepTrying, pause } from '../engine/retry';
import { InUse, type Received } from '../engine/source';
import { endSubscription, type SubscriptionServers } from './subscription-ending';
import type { SubscriptionTable } from './subscription-file';
import { describe, IN_SIDEBAR, KEEP_SUBSCRIPTIONS, removalAdvice } from './subscription-notices';

/** Another Node-RED that wants a subscription connects to it within this time of our disconnect. */
const OTHER_CLIENT_WAIT_MS = 3500;
/** Longer than a rival's longest back-off, and the connection that may follow it. */
const RIVAL_MEMORY_MS = 40_000;

export interface RemoverOptions {
  servers: SubscriptionServers;
  /** Where a subscription's backlog goes. `isDeleted` if its owner is gone. The first rejects with a Fault. */
  backlogOf(
    subscription: Subscription,
    isDeleted: boolean,
  ): { save(batch: readonly Received[]): Promise<void>; saveUnread(batch: readonly Received[]): boolean };
  info(text: string): void;
  warn(text: string): void;
}

interface Successor {
  as: Subscription;
  make: () => Promise<void>;
}

/** Ends the subscriptions that are no longer wanted, with retries. It leaves alone one that another Node-RED may need. */
export class SubscriptionRemover {
  readonly #table: SubscriptionTable;
  readonly #options: RemoverOptions;
  /** When each began to wait for its removal. */
  readonly #releasedAt = new WeakMap<Entry, number>();
  /** How many messages of each are saved, over all tries at ending it. */
  readonly #savedCounts = new WeakMap<Entry, number>();
  /** When another client last took each. */
  readonly #contestedAt = new WeakMap<Entry, number>();
  readonly #endings = new Map<Entry, Promise<void>>();
  #working = new AbortController();

  constructor(table: SubscriptionTable, options: RemoverOptions) {
    this.#table = table;
    this.#options = options;
  }

  /** A rival that is backing off would not show itself in time to keep its session. */
  noteRival(entry: Entry): void {
    this.#contestedAt.set(entry, performance.now());
  }

  /** Abandons the work in the background, and accepts new work. */
  restart(): void {
    this.#working.abort();
    this.#working = new AbortController();
    // Each ending listens to it.
    setMaxListeners(0, this.#working.signal);
  }

  async stop(): Promise<void> {
    this.#working.abort();
    await Promise.allSettled(this.#endings.values());
  }

  /** For a subscription that is wanted again. */
  cancel(entry: Entry): void {
    this.#releasedAt.delete(entry);
  }

  /** Resolves when the present try at ending it, if there is one, is over. */
  async finished(entry: Entry): Promise<void> {
    await this.#endings.get(entry)?.catch(() => undefined);
  }

  endInBackground(entry: Entry): void {
    entry.doomed = true;
    const { signal } = this.#working;
    void keepTrying(() => this.end(entry, signal), {
      signal,
      onFault: (fault) => {
        const next = fault.kind === 'config' ? fault.cure : 'It is tried again while Node-RED runs.';
        const cure = `${next} If that server is gone, forget it in the sidebar.`;
        const notice = { reason: `cannot be removed yet (${fault.reason})`, cure };
        this.#table.notices.set(entry, notice, { isOfServer: true });
      },
    });
  }

  /** Only one call at a time works on an entry. */
  async end(entry: Entry, signal: AbortSignal, successor?: Successor): Promise<void> {
    while (this.#endings.has(entry)) await this.finished(entry);
    if (!this.#table.entries.has(entry) || !entry.doomed) return;
    const ending = this.#endNow(entry, signal, successor).finally(() => this.#endings.delete(entry));
    this.#endings.set(entry, ending);
    await ending;
  }

  async #endNow(entry: Entry, signal: AbortSignal, successor?: Successor): Promise<void> {
    const next = successor?.as ?? successorOf(this.#table.dispositions.get(entry));
    if (isGroupSubscription(entry)) {
      const cure = `Once no member is left, remove it with ${removalAdvice(entry)}, or it blocks publishers once full.`;
      if (!next || !isSameGroupSubscription(entry, next))
        this.#options.warn(
          `The ${describe(entry)} is left, as others may share it. It keeps its backlog. ${cure}`,
        );
      this.#table.drop(entry);
      return void this.#table.save();
    }
    // An edit is meant for every Node-RED that runs the flow. A deletion, or a prefix of one's own, may not be.
    const isEdit = next !== undefined && (next.prefix === entry.prefix || next.name === entry.name);
    const mayBeInUse = !isEdit && !entry.ending && entry.group === undefined;
    if (mayBeInUse && entry.adopted) {
      this.#leave(entry, 'was there before this Node-RED used it');
      return;
    }
    if (mayBeInUse && performance.now() - (this.#contestedAt.get(entry) ?? -Infinity) < RIVAL_MEMORY_MS) {
      this.#leave(entry, 'is in use by another client');
      return;
    }
    try {
      if (mayBeInUse) await this.#waitForOtherClient(entry, signal);
      if (!this.#table.entries.has(entry)) return;
      await endSubscription({
        ...this.#options.backlogOf(entry, this.#table.dispositions.get(entry)?.kind === 'ownerless'),
        onSaved: (count) => this.#savedCounts.set(entry, count + (this.#savedCounts.get(entry) ?? 0)),
        subscription: entry,
        servers: this.#options.servers,
        signal,
        mayBeInUse,
        hasStrays: entry.hasStrays === true,
        makeSuccessor: successor?.make,
        onGone: () => {
          // One that was already ending may have been removed by us.
          if (entry.established && !entry.ending)
            this.#options.warn(
              `The ${describe(entry)} was gone from its server, with any backlog. ${KEEP_SUBSCRIPTIONS}`,
            );
        },
        onCommitted: () => {
          signal.throwIfAborted();
          entry.ending = true;
          this.#table.save();
        },
      });
      const count = this.#savedCounts.get(entry) ?? 0;
      this.#options.info(
        `Removed the ${describe(entry)}${count > 0 ? `, and saved its ${count} waiting messages` : ''}.`,
      );
    } catch (error) {
      if (signal.aborted) throw faultOf(error);
      if (error instanceof InUse && mayBeInUse && entry.established) {
        this.#leave(entry, 'is in use by another client');
        return;
      }
      // One that was never confirmed, as for a mistyped host, is simply forgotten.
      if (entry.established || entry.hasStrays) throw faultOf(error);
    }
    this.#table.drop(entry);
    this.#table.save();
  }

  async #waitForOtherClient(entry: Entry, signal: AbortSignal): Promise<void> {
    const since = this.#releasedAt.get(entry) ?? performance.now();
    this.#releasedAt.set(entry, since);
    await pause(Math.max(0, since + OTHER_CLIENT_WAIT_MS - performance.now()), signal);
    signal.throwIfAborted();
  }

  #leave(entry: Entry, why: string): void {
    Object.assign(entry, { doomed: false, adopted: true });
    this.#table.notices.set(entry, { reason: `${why}, so it is left on its server`, cure: IN_SIDEBAR });
    this.#table.save();
  }

  /** Takes the policy off the broker for a subscription that stays. */
  removeLimit(entry: Entry): void {
    const { signal } = this.#working;
    const remove = async (): Promise<void> => {
      await this.#options.servers.removeLimit(entry, signal);
      entry.limited = false;
      this.#table.save();
      this.#options.info(`Removed the Maximum Messages policy of the ${describe(entry)}.`);
    };
    let warned = false;
    const onFault = ({ message }: Fault): void => {
      if (!warned)
        this.#options.warn(
          `Cannot yet remove the Maximum Messages policy of the ${describe(entry)}: ${message}`,
        );
      warned = true;
    };
    void keepTrying(remove, { signal, onFault });
  }
}
