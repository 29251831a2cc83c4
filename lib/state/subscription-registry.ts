import { Fault, faultOf, RecurringFault } from '../common/errors';
import { fingerprint } from '../common/fingerprint';
import { capabilitiesOf } from '../config/capabilities';
import { isSameGroupSubscription } from '../config/inputs';
import type { RunningRules } from '../config/plan';
import {
  canResumeAs,
  isGroupSubscription,
  isSameSlot,
  type RecordedSubscription,
  type Subscription,
} from '../config/subscription';
import { successorOf, type Disposition, type Leftover } from '../config/subscription-disposition';
import type { OpenSource, Received, Source, SourceContext } from '../engine/source';
import { sharesAddress } from '../rules/names';
import { skipRetained } from './drain';
import { SubscriptionTable, type SubscriptionFile } from './subscription-file';
import { describe, IN_SIDEBAR, KEEP_SUBSCRIPTIONS, removalAdvice, serverOf } from './subscription-notices';
import { SubscriptionRemover, type RemoverOptions } from './subscription-remover';

export interface RegistryOptions extends RemoverOptions {
  /** Without a file, subscriptions are remembered only until the process ends. */
  file?: SubscriptionFile;
}

type Entry = RecordedSubscription;
type Context = Omit<SourceContext, 'established'>;

const CONFIRM =
  'Restore the variable, or deploy any change to the rule or in-node to end the subscription and deliver its backlog.';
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

const keyOf = ({ side, name, addresses }: Subscription): string =>
  fingerprint(JSON.stringify([side, name, addresses]));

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

/**
 * Opens durable subscriptions and records them, since a forgotten one fills up and blocks its topic's publishers.
 * At each deploy it decides which must end, and in what order with their successors.
 */
export class SubscriptionRegistry {
  readonly #options: RegistryOptions;
  readonly #table: SubscriptionTable;
  readonly #remover: SubscriptionRemover;
  /** Recorded by this process, and not yet opened. */
  readonly #fresh = new WeakSet<Entry>();

  constructor(options: RegistryOptions) {
    this.#options = options;
    this.#table = new SubscriptionTable(options.file, (text) => options.warn(text));
    this.#remover = new SubscriptionRemover(this.#table, options);
  }

  get recorded(): RecordedSubscription[] {
    return [...this.#table.entries];
  }

  /** Those that nothing reads, and that are still on their servers. */
  get leftovers(): Leftover[] {
    return this.recorded.flatMap((entry) => {
      const { name, filter, owner, ownerName } = entry;
      const notice = this.#table.notices.of(entry);
      return notice
        ? { key: keyOf(entry), server: serverOf(entry), name, filter, owner, ownerName, ...notice }
        : [];
    });
  }

  /** As last reviewed, also by an earlier process: after a restart they still outrank a pasted copy. */
  get runningRules(): RunningRules {
    return this.#table.rules;
  }

  ruleFiltersOf(subscription: Subscription): string[] {
    return this.recorded.find((entry) => isSameSlot(entry, subscription))?.ruleFilters ?? [];
  }

  recordRuleFilters(subscription: Subscription, filters: string[]): void {
    const entry = this.recorded.find((each) => !each.doomed && isSameSlot(each, subscription));
    if (!entry) return;
    entry.ruleFilters = filters.length > 0 ? filters : undefined;
    this.#table.save();
  }

  /** Compares the registry with a flow that has just started, and begins to end the subscriptions that it no longer has. */
  review(dispositionOf: (entry: Entry) => Disposition, runningRules: RunningRules): void {
    this.#remover.restart();
    this.#table.rules = runningRules;
    for (const entry of this.recorded) this.#applyDisposition(entry, dispositionOf(entry));
    this.#table.save();
  }

  /** Stops ending subscriptions until the next review. What is not yet saved stays on its server. */
  suspend(): Promise<void> {
    return this.#remover.stop();
  }

  /** Saves the backlog of a leftover and removes it, at an operator's request. */
  endLeftover(key: string): void {
    const entry = this.recorded.find((each) => keyOf(each) === key && this.#table.notices.of(each));
    if (!entry) return;
    entry.adopted = undefined;
    this.#remover.endInBackground(entry);
    this.#table.save();
  }

  /** Forgets the subscriptions on a server that is gone, without reaching it. Gives their number. */
  forget(isGone: (entry: Entry) => boolean): number {
    const gone = this.recorded.filter(isGone);
    for (const entry of gone) this.#table.drop(entry);
    this.#table.save();
    return gone.length;
  }

  forgetLeftoversOn(server: string): number {
    return this.forget(
      (entry) => serverOf(entry) === server && (entry.doomed || this.#table.notices.of(entry) !== undefined),
    );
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
    for (const entry of this.recorded) {
      if (isGroupSubscription(entry) || entry.side !== slot.side) continue;
      // Another address can be the same server.
      if (entry.name === slot.name) await this.#remover.end(entry, signal);
      // A failure here affects only the order of the messages.
      else if (entry.owner === slot.owner) await this.#remover.end(entry, signal).catch(() => undefined);
    }
    const kept = this.recorded.find((entry) => !isGroupSubscription(entry) && isSameSlot(entry, slot));
    if (kept) throw nameTaken(kept, slot);
  }

  #applyDisposition(entry: Entry, disposition: Disposition): void {
    this.#table.dispositions.set(entry, disposition);
    if (disposition.kind === 'wanted') {
      if (entry.limited && !disposition.as.limited) this.#remover.removeLimit(entry);
      Object.assign(entry, disposition.as, { doomed: false, limited: entry.limited });
      this.#table.notices.clear(entry);
      this.#remover.cancel(entry);
    } else if (disposition.kind === 'unwired') {
      if (entry.doomed) return this.#remover.endInBackground(entry);
      const cure = `Wire an in-node of kind rules to the rule, or delete the rule. ${IN_SIDEBAR}`;
      this.#table.notices.set(entry, { reason: 'has a rule that no in-node reads for', cure });
    } else if (disposition.kind === 'dormant') {
      this.#table.notices.clear(entry);
    } else if (disposition.isIntended) {
      this.#retire(entry, disposition);
    } else if (disposition.kind === 'ownerless') {
      const cure = `Restore its node. ${IN_SIDEBAR} Or remove it with ${removalAdvice(entry)}.`;
      this.#table.notices.set(entry, { reason: 'belongs to no node of this flow', cure });
    } else if (isGroupSubscription(entry)) {
      // Nothing is removed, so nothing needs confirming.
      this.#remover.endInBackground(entry);
    } else {
      const cause = `an environment variable${entry.group === undefined ? '' : ' or the instance id'}`;
      this.#table.notices.set(entry, { reason: `is no longer read, as ${cause} has changed`, cure: CONFIRM });
    }
  }

  /** One with a successor is ended when that opens, so that nothing is published between the two. */
  #retire(entry: Entry, disposition: Disposition): void {
    const successor = successorOf(disposition);
    // One that is already open will not open again.
    const isOpen = (to: Subscription): boolean =>
      this.recorded.some(
        (other) => other.established && !other.doomed && other !== entry && isSameSlot(other, to),
      );
    if (!successor || isOpen(successor) || isGroupSubscription(entry)) this.#remover.endInBackground(entry);
    else if (disposition.kind === 'replaced') entry.doomed = true;
  }

  /** Oldest first, which is the order of their backlogs. */
  #predecessorsOf(subscription: Subscription): Entry[] {
    return this.recorded.filter((entry) => {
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
    const entry = this.recorded.find((other) => !other.doomed && isSameSlot(other, subscription));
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
    const known = this.recorded.find((other) => isSameSlot(other, subscription));
    if (known) return known;
    const entry = { ...subscription, established: false, doomed: false };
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
    const sameNamed = this.recorded.filter(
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
    for (const other of this.recorded)
      if (other.ending && isSameGroupSubscription(other, entry)) this.#table.drop(other);
    this.#resolveMoves(entry, source.resumed);
    this.#table.save();
    return source;
  }

  /** Whether a new address was the old server is known once the subscription has been asked for there. */
  #resolveMoves(successor: Entry, resumed: boolean): void {
    for (const entry of this.recorded) {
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
