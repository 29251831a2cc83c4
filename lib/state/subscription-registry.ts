import { fingerprint } from '../common/fingerprint';
import type { RunningRules } from '../config/plan';
import {
  isGroupSubscription,
  isSameSlot,
  type RecordedSubscription,
  type Subscription,
} from '../config/subscription';
import { successorOf, type Disposition, type Leftover } from '../config/subscription-disposition';
import type { Source } from '../engine/source';
import type { LockGuard } from './lock-guard';
import { SubscriptionTable, type SubscriptionFile } from './subscription-file';
import { CONFIRM, IN_SIDEBAR, removalAdvice, serverOf } from './subscription-notices';
import { SubscriptionOpener, type OpenerOptions } from './subscription-opener';
import { SubscriptionRemover } from './subscription-remover';

export interface RegistryOptions extends OpenerOptions {
  /** Without a file, subscriptions are remembered only until the process ends. */
  file?: SubscriptionFile;
}

type Entry = RecordedSubscription;

const keyOf = ({ side, name, addresses }: Subscription): string =>
  fingerprint(JSON.stringify([side, name, addresses]));

/**
 * Records durable subscriptions, since a forgotten one fills up and blocks its topic's publishers. At each
 * deploy it decides which must end.
 */
export class SubscriptionRegistry {
  readonly #options: RegistryOptions;
  readonly #table: SubscriptionTable;
  readonly #remover: SubscriptionRemover;
  readonly #opener: SubscriptionOpener;

  constructor(options: RegistryOptions) {
    this.#options = options;
    this.#table = new SubscriptionTable(
      options.file,
      (text) => options.warn(text),
      () => options.locks?.save(),
    );
    this.#remover = new SubscriptionRemover(this.#table, options);
    this.#opener = new SubscriptionOpener(this.#table, this.#remover, options);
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
    const { locks } = this.#options;
    for (const entry of this.recorded) {
      if (locks?.mayTouch(entry) === false) {
        this.#leaveToHolder(entry, dispositionOf(entry), locks);
        continue;
      }
      entry.lock = locks?.lockOf(entry);
      this.#applyDisposition(entry, dispositionOf(entry));
    }
    this.#table.save();
  }

  /** Takes these in place of those that are recorded with the lock. Nothing may be working on either. */
  replaceUnder(lock: string, entries: readonly Entry[]): void {
    const former = this.recorded.filter(
      (old) => old.lock === lock || entries.some((one) => isSameSlot(one, old)),
    );
    if (former.length + entries.length === 0) return;
    for (const entry of former) this.#table.drop(entry);
    for (const entry of entries) this.#table.entries.add({ ...entry, lock });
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

  open(...args: Parameters<SubscriptionOpener['open']>): Promise<Source> {
    return this.#opener.open(...args);
  }

  freeName(slot: Subscription, signal: AbortSignal): Promise<void> {
    return this.#opener.freeName(slot, signal);
  }

  #leaveToHolder(entry: Entry, { kind }: Disposition, locks: LockGuard): void {
    const lock = locks.lockOf(entry);
    this.#table.dispositions.delete(entry);
    if (locks.isSought(lock) || kind === 'wanted' || kind === 'dormant')
      return this.#table.notices.clear(entry);
    const reason = `is under the lock ${lock ?? ''}, which this Node-RED no longer takes`;
    this.#table.notices.set(entry, { reason, cure: `Another instance may still read it. ${IN_SIDEBAR}` });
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
}
