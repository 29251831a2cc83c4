import { Fault, faultOf, RecurringFault } from '../common/errors';
import { fingerprint } from '../common/fingerprint';
import { capabilitiesOf } from '../config/capabilities';
import { isSameGroupSubscription } from '../config/inputs';
import {
  canResumeAs,
  isGroupSubscription,
  isSameSlot,
  type RecordedSubscription,
  type Subscription,
} from '../config/subscription';
import { successorOf } from '../config/subscription-disposition';
import type { OpenSource, Received, Source, SourceContext } from '../engine/source';
import { sharesAddress } from '../rules/names';
import { skipRetained } from './drain';
import type { LockGuard } from './lock-guard';
import type { SubscriptionTable } from './subscription-file';
import { CONFIRM, describe, IN_SIDEBAR, KEEP_SUBSCRIPTIONS, serverOf } from './subscription-notices';
import type { RemoverOptions, SubscriptionRemover } from './subscription-remover';

export interface OpenerOptions extends RemoverOptions {
  locks?: LockGuard;
}

type Entry = RecordedSubscription;
type Context = Omit<SourceContext, 'established'>;

const STRAYS = new Fault(
  'connection',
  'STRAY_SUBSCRIPTION',
  'its session also has a subscription from before the source was changed',
  'The backlog is saved, and the session is made anew.',
);
const UNRECORDED = new Fault(
  'busy',
  'SUBSCRIPTION_NOT_RECORDED',
  'its subscription cannot be replaced while the subscription file cannot be written',
  'See the log.',
);

function nameTaken(entry: Entry, wanted: Subscription): Fault {
  const reason = `its name is taken by the ${describe(entry)}, which may hold a backlog`;
  if (entry.owner !== wanted.owner)
    return new Fault('config', 'SUBSCRIPTION_NAME_TAKEN', reason, `Rename the rule. ${IN_SIDEBAR}`);
  return new Fault('config', 'SUBSCRIPTION_NAME_TAKEN', reason, entry.adopted ? IN_SIDEBAR : CONFIRM);
}

/** A temporary subscription, which collects messages while the name that the new one needs is being freed. */
function standInFor(subscription: Subscription): Subscription {
  const { name, protocol, filter, selector, level, group } = subscription;
  const tag = fingerprint(JSON.stringify([protocol, filter, selector, level, group])).slice(-8);
  return { ...subscription, name: `${name}=${tag}`, limited: false };
}

/** Opens durable subscriptions and records them, each in the right order with those that it replaces. */
export class SubscriptionOpener {
  readonly #table: SubscriptionTable;
  readonly #remover: SubscriptionRemover;
  readonly #options: OpenerOptions;
  /** Recorded by this process, and not yet opened. */
  readonly #fresh = new WeakSet<Entry>();

  constructor(table: SubscriptionTable, remover: SubscriptionRemover, options: OpenerOptions) {
    this.#table = table;
    this.#remover = remover;
    this.#options = options;
  }

  /** Opens a source on a durable subscription, and records it. The backlog of any that it replaces is saved first. */
  async open(subscription: Subscription, open: OpenSource, context: Context): Promise<Source> {
    const made: { source?: Source } = {};
    const make = async (): Promise<Source> =>
      (made.source ??= await this.#subscribe(subscription, open, context));
    await this.#expectFreeName(subscription);
    try {
      const skipped = new Set<Entry>();
      for (;;) {
        const predecessors = this.#predecessorsOf(subscription).filter((entry) => !skipped.has(entry));
        const [old] = predecessors;
        if (!old) return await make();
        // Another address can be the same server.
        const isNameTaken = predecessors.some(({ name }) => name === subscription.name);
        const makeSuccessor = isNameTaken ? () => this.#makeStandIn(subscription, context.signal) : make;
        if (!(await this.#endBefore(subscription, old, makeSuccessor, context.signal))) skipped.add(old);
      }
    } catch (error) {
      await made.source?.close();
      throw error;
    }
  }

  /**
   * For a source that is not durable. Its clean start would delete a subscription that has the name of `slot`, so
   * this saves and ends those that are no longer wanted. Rejects with a Fault while one is in the way.
   */
  async freeName(slot: Subscription, signal: AbortSignal): Promise<void> {
    for (const entry of this.#recorded) {
      if (isGroupSubscription(entry) || entry.side !== slot.side) continue;
      // Another address can be the same server.
      if (entry.name === slot.name) await this.#remover.end(entry, signal);
      // A failure here affects only the order of the messages.
      else if (entry.owner === slot.owner) await this.#remover.end(entry, signal).catch(() => undefined);
    }
    const kept = this.#recorded.find((entry) => !isGroupSubscription(entry) && isSameSlot(entry, slot));
    if (kept) throw nameTaken(kept, slot);
  }

  get #recorded(): Entry[] {
    return [...this.#table.entries];
  }

  /** Oldest first, which is the order of their backlogs. */
  #predecessorsOf(subscription: Subscription): Entry[] {
    return this.#recorded.filter((entry) => {
      const { doomed, side, name } = entry;
      const successor = successorOf(this.#table.dispositions.get(entry));
      const isOwn = successor !== undefined && isSameSlot(successor, subscription);
      return (
        doomed &&
        !isGroupSubscription(entry) &&
        (isOwn || (side === subscription.side && name === subscription.name))
      );
    });
  }

  async #expectFreeName(subscription: Subscription): Promise<void> {
    const entry = this.#recorded.find((other) => !other.doomed && isSameSlot(other, subscription));
    if (!entry) return;
    // It was wanted again after its ending had begun.
    await this.#remover.finished(entry);
    if (canResumeAs(entry, subscription) || isGroupSubscription(entry)) return;
    throw nameTaken(entry, subscription);
  }

  /** False if `subscription` should go on without waiting for `old`. Rejects with a Fault if it should wait. */
  async #endBefore(
    subscription: Subscription,
    old: Entry,
    makeSuccessor: () => Promise<unknown>,
    signal: AbortSignal,
  ): Promise<boolean> {
    const successor: { fault?: unknown } = {};
    const make = async (): Promise<void> => {
      await makeSuccessor().catch((error: unknown) => {
        throw (successor.fault = error);
      });
    };
    try {
      await this.#remover.end(old, signal, { as: subscription, make });
      return true;
    } catch (error) {
      const { kind } = faultOf(error);
      const isTemporary =
        kind === 'busy' || (kind === 'connection' && sharesAddress(old.addresses, subscription.addresses));
      if (signal.aborted || error === successor.fault || isTemporary || isSameSlot(old, subscription))
        throw error;
      // One of the same name may be on the same server, where a late removal would take the new subscription.
      if (old.name !== subscription.name) this.#remover.endInBackground(old);
      return false;
    }
  }

  async #makeStandIn(subscription: Subscription, signal: AbortSignal): Promise<void> {
    const standIn = standInFor(subscription);
    const entry = this.#entryFor(standIn);
    if (entry.established) return;
    entry.doomed = entry.ending = true;
    this.#table.dispositions.set(entry, { kind: 'replaced', by: subscription, isIntended: true });
    if (!this.#table.save()) throw UNRECORDED;
    const saveUnread = (batch: readonly Received[]): boolean =>
      this.#options.backlogOf(standIn, false).saveUnread(batch);
    const source = await this.#options.servers.open(
      standIn,
      true,
    )({
      signal,
      established: true,
      purpose: 'stand-in',
      onLost: () => undefined,
      onDropped: () => undefined,
      saveUnread,
    });
    entry.established = true;
    this.#table.save();
    try {
      if (!capabilitiesOf(standIn).sendsRetained || isGroupSubscription(standIn)) return;
      const onlyCopies = (await skipRetained(source, signal)).filter(({ isOnlyCopy }) => isOnlyCopy);
      if (onlyCopies.length > 0) saveUnread(onlyCopies);
    } finally {
      await source.close();
    }
  }

  #entryFor(subscription: Subscription): Entry {
    const known = this.#recorded.find((other) => isSameSlot(other, subscription));
    if (known) return known;
    const lock = this.#options.locks?.lockOf(subscription);
    const entry = { ...subscription, established: false, doomed: false, lock };
    this.#table.entries.add(entry);
    this.#fresh.add(entry);
    return entry;
  }

  async #subscribe(subscription: Subscription, open: OpenSource, context: Context): Promise<Source> {
    const entry = this.#entryFor(subscription);
    entry.limited ||= subscription.limited;
    this.#table.save();

    const isUnknown = entry.adopted === true || this.#fresh.has(entry);
    const onStray = (): void => {
      if (entry.doomed || !(entry.adopted ?? !entry.established)) return;
      entry.doomed = entry.ending = entry.hasStrays = true;
      this.#options.warn(`The ${describe(entry)} is not as recorded: ${STRAYS.message}`);
      context.onLost(STRAYS);
    };
    const source = await open({
      ...context,
      established: entry.established,
      onLost: (fault) => {
        if (fault instanceof RecurringFault) this.#remover.noteRival(entry);
        context.onLost(fault);
      },
      onStray: isUnknown ? onStray : undefined,
    });
    const sameNamed = this.#recorded.filter(
      (other) => other !== entry && other.doomed && other.side === entry.side && other.name === entry.name,
    );
    if (sameNamed[0] && source.resumed && !entry.established) {
      // The old address is this server, so the old subscription is ended through the new address.
      await source.close();
      sameNamed[0].addresses = subscription.addresses;
      this.#table.drop(entry);
      throw new Fault(
        'connection',
        'FORMER_SUBSCRIPTION_PRESENT',
        'its former subscription is on this server',
        'That is ended first.',
      );
    }
    if (entry.established && !source.resumed) {
      const effect = `What was published meanwhile is missed. ${KEEP_SUBSCRIPTIONS}`;
      this.#options.warn(
        `The ${describe(entry)} was gone from its server, and has been made anew. ${effect}`,
      );
    }
    if (this.#fresh.delete(entry) || !source.resumed) entry.adopted = source.resumed || undefined;
    entry.established = true;
    for (const other of sameNamed) this.#remover.endInBackground(other);
    // The stand-in for a group subscription is that subscription.
    for (const other of this.#recorded)
      if (other.ending && isSameGroupSubscription(other, entry)) this.#table.drop(other);
    this.#resolveMoves(entry, source.resumed);
    this.#table.save();
    return source;
  }

  /** Whether a new address was the old server is known once the subscription has been asked for there. */
  #resolveMoves(successor: Entry, resumed: boolean): void {
    for (const entry of this.#recorded) {
      const disposition = this.#table.dispositions.get(entry);
      if (
        entry.doomed ||
        disposition?.kind !== 'moved' ||
        !disposition.isIntended ||
        !isSameSlot(disposition.to, successor)
      )
        continue;
      if (!resumed) {
        this.#remover.endInBackground(entry);
        continue;
      }
      successor.adopted = entry.adopted;
      this.#table.drop(entry);
      const doubt = 'If that is another server, remove the old one there.';
      this.#options.info(`The ${describe(entry)} goes on at ${serverOf(successor)}. ${doubt}`);
    }
  }
}
