import { setMaxListeners } from 'node:events';
import { isCommon, type Subscription } from '../flow/intakes';
import type { Protocol } from '../flow/server-facts';
import { asksTheSame, isSameSlot, type Fate } from '../flow/subscription-fate';
import { quote } from '../rules/problem';
import { Fault, faultOf } from './fault';
import { keepTrying } from './retry';
import { Undrained, type OpenSource, type Source, type SourceContext } from './source';
import type { RecordedSubscription, SubscriptionFile } from './subscription-file';

export interface BookOptions {
  /** Without a file, subscriptions are remembered only until the process ends. */
  file?: SubscriptionFile;
  /** Deletes a subscription from its server. Rejects with a Fault. */
  remove(subscription: Subscription, signal: AbortSignal): Promise<void>;
  /** Deletes the policy that limits it. Rejects with a Fault. */
  removeLimit(subscription: Subscription, signal: AbortSignal): Promise<void>;
  info(text: string): void;
  warn(text: string): void;
}

const WORDS: Readonly<Record<Protocol, { noun: string; remedy: string }>> = {
  mq: { noun: 'MQ subscription', remedy: 'DELETE SUB' },
  mqtt: { noun: 'MQTT session', remedy: 'a clean-session connection under that client id' },
  native: { noun: 'Amlen subscription of client', remedy: "Amlen's administration" },
};

const CONFIRM =
  'Restore the variable, or deploy any change to the rule or in-node to remove the subscription.';

function describe({ protocol, name, filter, addresses, group }: Subscription): string {
  const shared = group === undefined ? '' : ` in share group ${quote(group)}`;
  return `${WORDS[protocol].noun} ${quote(name)} for ${quote(filter)}${shared} on ${addresses.join(', ')}`;
}

/**
 * Every durable subscription that this Node-RED has made. One that is forgotten fills up and blocks
 * its topic's publishers, and one that is removed by mistake loses its backlog.
 */
export class SubscriptionBook {
  readonly #options: BookOptions;
  readonly #entries: Set<RecordedSubscription>;
  /** Entries whose fate depends on whether their successor finds a subscription waiting. */
  readonly #successors = new Map<RecordedSubscription, Subscription>();
  readonly #removals = new Map<RecordedSubscription, Promise<void>>();
  readonly #reported = new WeakSet<RecordedSubscription>();
  #working = new AbortController();

  constructor(options: BookOptions) {
    this.#options = options;
    this.#entries = new Set(options.file?.load());
  }

  /** Compares the book with a flow that has just started, and begins to remove what that flow does away with. */
  review(
    fateOf: (subscription: Subscription) => Fate,
    isIntended: (subscription: Subscription) => boolean,
  ): void {
    this.#working.abort();
    this.#working = new AbortController();
    // Each removal listens to it.
    setMaxListeners(0, this.#working.signal);
    this.#successors.clear();
    for (const entry of this.#entries) {
      const fate = fateOf(entry);
      if (fate.kind === 'wanted') {
        if (entry.limited && !fate.as.limited) this.#lift(entry);
        Object.assign(entry, fate.as, { doomed: false, limited: entry.limited });
        this.#reported.delete(entry);
      } else if (entry.doomed) {
        this.#doom(entry);
      } else if (fate.kind === 'unwired') {
        this.#report(
          entry,
          'has a rule that no in-node reads for',
          'Wire an in-node to the rule, or delete the rule.',
        );
      } else if (fate.kind !== 'dormant') {
        this.#giveUp(entry, fate, isIntended(entry));
      }
    }
    this.#save();
  }

  /** Gives up removals until the next review. */
  async rest(): Promise<void> {
    this.#working.abort();
    await Promise.allSettled(this.#removals.values());
  }

  /** Opens a source on a durable subscription, after clearing the way for it, and records it. */
  async open(
    subscription: Subscription,
    open: OpenSource,
    context: Omit<SourceContext, 'established'>,
  ): Promise<Source> {
    await this.#clearWayFor(subscription, context.signal);
    let entry = [...this.#entries].find((other) => isSameSlot(other, subscription));
    if (!entry) this.#entries.add((entry = { ...subscription, established: false, doomed: false }));
    entry.limited ||= subscription.limited;
    this.#save();

    const source = await open({ ...context, established: entry.established });
    const twin = this.#namesakesOf(subscription).find(({ doomed }) => doomed);
    if (twin && source.resumed && !entry.established) {
      // It is the same server after all, and this is the only way to it that works.
      await source.close();
      twin.addresses = subscription.addresses;
      this.#entries.delete(entry);
      return this.open(subscription, open, context);
    }
    if (entry.established && !source.resumed) {
      const anew = source.fellBack ? 'A non-durable one takes its place' : 'It has been made anew';
      const effect = `${anew}; what was published meanwhile is missed. Have the server keep durable subscriptions.`;
      this.#options.warn(`The ${describe(entry)} was gone from its server. ${effect}`);
    }
    // After a fallback there is nothing on the server to keep track of.
    if (source.fellBack) this.#entries.delete(entry);
    else entry.established = true;
    this.#settlePredecessors(subscription, source.resumed);
    this.#save();
    return source;
  }

  #giveUp(entry: RecordedSubscription, fate: Fate, isIntended: boolean): void {
    // One that was already open beside it is on another server, and will not open again to say so.
    const isOpen = (to: Subscription): boolean =>
      [...this.#entries].some((other) => other.established && isSameSlot(other, to));
    if (isIntended && fate.kind === 'moved' && !isOpen(fate.to)) {
      this.#successors.set(entry, fate.to);
    } else if (isIntended) {
      this.#doom(entry);
    } else if (fate.kind === 'ownerless') {
      this.#report(
        entry,
        'belongs to no node of this flow',
        `Restore its node; deleting that then removes it. Or ${this.#byHand(entry)}`,
      );
    } else if (isCommon(entry)) {
      // Nothing is removed, so nothing needs confirming.
      this.#doom(entry);
    } else {
      const cause = `an environment variable${entry.group === undefined ? '' : ' or the instance id'}`;
      this.#report(entry, `is no longer read, as ${cause} has changed`, CONFIRM);
    }
  }

  #namesakesOf(subscription: Subscription): RecordedSubscription[] {
    return [...this.#entries].filter(
      ({ side, name }) => side === subscription.side && name === subscription.name,
    );
  }

  async #clearWayFor(subscription: Subscription, signal: AbortSignal): Promise<void> {
    for (const entry of this.#namesakesOf(subscription)) {
      if (!isSameSlot(entry, subscription)) {
        // Another address can be the same server, where a late removal would take the new subscription.
        await this.#remove(entry, signal).catch(() => undefined);
      } else if (entry.doomed) {
        await this.#remove(entry, signal).catch((error: unknown) => {
          if (!(error instanceof Undrained)) throw error;
          // Its session has no subscription left, and its successor inherits the messages.
          this.#entries.delete(entry);
        });
      } else if (!asksTheSame(entry, subscription)) {
        const reason = `its name is taken by the ${describe(entry)}, which may hold a backlog`;
        throw new Fault(
          'config',
          reason,
          entry.owner === subscription.owner ? CONFIRM : `Rename the rule. Or ${this.#byHand(entry)}`,
        );
      } else {
        // It was wanted again after its removal had begun.
        await this.#removals.get(entry)?.catch(() => undefined);
      }
    }
  }

  #settlePredecessors(subscription: Subscription, resumed: boolean): void {
    for (const [entry, successor] of this.#successors) {
      if (!isSameSlot(successor, subscription)) continue;
      this.#successors.delete(entry);
      if (!resumed) {
        this.#doom(entry);
        continue;
      }
      this.#entries.delete(entry);
      const where = subscription.addresses.join(', ');
      this.#options.info(
        `The ${describe(entry)} goes on at ${where}. If that is another server, remove the old one there.`,
      );
    }
  }

  #doom(entry: RecordedSubscription): void {
    entry.doomed = true;
    const { signal } = this.#working;
    void keepTrying(() => this.#remove(entry, signal), {
      signal,
      onFault: (fault) => {
        if (fault instanceof Undrained)
          return this.#warnOnce(entry, `has left the group, but is kept: ${fault.message}`);
        const cure = `It is tried again while Node-RED runs. If that cannot succeed, ${this.#byHand(entry)}`;
        this.#report(entry, `cannot be removed yet (${fault.reason})`, cure);
      },
    });
  }

  /** One removal at a time for an entry, whoever asks. */
  async #remove(entry: RecordedSubscription, signal: AbortSignal): Promise<void> {
    await this.#removals.get(entry)?.catch(() => undefined);
    if (!this.#entries.has(entry) || !entry.doomed) return;
    const removal =
      this.#removals.get(entry) ?? this.#removeNow(entry, signal).finally(() => this.#removals.delete(entry));
    this.#removals.set(entry, removal);
    await removal;
  }

  async #removeNow(entry: RecordedSubscription, signal: AbortSignal): Promise<void> {
    try {
      if (isCommon(entry)) {
        const cure = `Once no member is left, remove it with ${WORDS[entry.protocol].remedy}, or it blocks publishers once full.`;
        this.#options.warn(`The ${describe(entry)} is left, as others may share it. ${cure}`);
      } else {
        await this.#options.remove(entry, signal);
        if (entry.limited) await this.#options.removeLimit(entry, signal);
        this.#options.info(`Removed the ${describe(entry)}, with its backlog.`);
      }
    } catch (error) {
      // One that was never confirmed, as for a mistyped host, is not worth chasing.
      if (entry.established) throw faultOf(error);
    }
    this.#entries.delete(entry);
    this.#save();
  }

  /** Takes the policy off the broker for a subscription that stays. */
  #lift(entry: RecordedSubscription): void {
    const { signal } = this.#working;
    const lift = async (): Promise<void> => {
      await this.#options.removeLimit(entry, signal);
      entry.limited = false;
      this.#save();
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
    void keepTrying(lift, { signal, onFault });
  }

  #byHand({ protocol }: Subscription): string {
    const file = this.#options.file
      ? `, and with Node-RED stopped delete its entry in ${this.#options.file.path}`
      : '';
    return `remove it with ${WORDS[protocol].remedy}${file}.`;
  }

  #report(entry: RecordedSubscription, fault: string, cure: string): void {
    this.#warnOnce(entry, `${fault}. It goes on collecting, and blocks publishers once full. ${cure}`);
  }

  #warnOnce(entry: RecordedSubscription, text: string): void {
    if (this.#reported.has(entry)) return;
    this.#reported.add(entry);
    this.#options.warn(`The ${describe(entry)} ${text}`);
  }

  #save(): void {
    this.#options.file?.save([...this.#entries]);
  }
}
