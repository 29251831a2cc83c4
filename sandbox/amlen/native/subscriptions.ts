import { int32, RC, SHARING } from '../../../lib/connectors/amlen/codec';
import { SelectorError } from '../../../lib/rules/selector/tokens';
import type { Selector } from '../message';
import { compileSelector } from '../selector';
import type { Subscription, Topics } from '../topics';
import type { ConsumerSource } from './consumer';
import { checkFilter } from './destinations';
import { Refusal, refuseIf } from './refusal';

export interface SubscriptionSpec {
  filter: string;
  /** Blank for none. */
  selector: string;
  noLocal: boolean;
}

interface Named {
  subscription: Subscription;
  /** Reopening it with a different signature replaces the subscription. */
  signature: string;
  isShared: boolean;
}

/** Amlen files the subscriptions that clients share under this client id. */
const GLOBAL_OWNER = '__Shared';
const SHARING_MODES: readonly (string | undefined)[] = [
  undefined,
  SHARING.withinClient,
  SHARING.withinClientNonDurable,
  SHARING.global,
];

export function selectorOf(text: string): Selector | undefined {
  try {
    return compileSelector(text);
  } catch (error) {
    throw error instanceof SelectorError ? new Refusal(RC.badSelector) : error;
  }
}

/** A client id like those that Amlen's JMS client makes up has no shared subscriptions of its own. */
function isGenerated(clientId: string): boolean {
  return /^_..*_/s.test(clientId);
}

function keyOf(owner: string, name: string, durable: boolean): string {
  return JSON.stringify([owner, name, durable]);
}

/** The subscriptions of native clients, and Amlen's rules for reopening and sharing them. */
export class Subscriptions {
  readonly #named = new Map<string, Named>();
  readonly #topics: Topics;

  constructor(topics: Topics) {
    this.#topics = topics;
  }

  /** A subscription that ends with its consumer. */
  openUnnamed(clientId: string, { filter, selector, noLocal }: SubscriptionSpec): ConsumerSource {
    checkFilter(filter.replace(/^\$SYS\//, 'SYS/'));
    const subscription = this.#topics.subscribe({
      protocol: 'native',
      clientId,
      filter,
      durable: false,
      reliable: true,
      noLocal,
      selector: selectorOf(selector),
    });
    return { backlog: subscription.backlog, release: () => this.#topics.subscriptions.delete(subscription) };
  }

  open(clientId: string, name: string, sharing: string | undefined, spec: SubscriptionSpec): ConsumerSource {
    const { filter } = spec;
    checkFilter(filter);
    refuseIf(!SHARING_MODES.includes(sharing), RC.notValidNow);
    const selector = selectorOf(spec.selector);
    const isShared = sharing !== undefined;
    const durable = sharing !== SHARING.withinClientNonDurable;
    const noLocal = spec.noLocal && !isShared;
    const owner = sharing === SHARING.global || (isShared && isGenerated(clientId)) ? GLOBAL_OWNER : clientId;
    const key = keyOf(owner, name, durable);
    const signature = JSON.stringify([filter, spec.selector, noLocal]);

    const subscription =
      this.#reopen(key, signature, isShared) ??
      this.#topics.subscribe({
        protocol: 'native',
        clientId: owner,
        name,
        filter,
        durable,
        reliable: true,
        noLocal,
        selector,
      });
    this.#named.set(key, { subscription, signature, isShared });
    const { backlog } = subscription;
    return {
      backlog,
      release: () => {
        if (!durable && backlog.readerCount === 0) this.#remove(key);
      },
    };
  }

  unsubscribe(clientId: string, name: string, isGlobal: boolean): void {
    const key = keyOf(isGlobal || isGenerated(clientId) ? GLOBAL_OWNER : clientId, name, true);
    const consumers = this.#named.get(key)?.subscription.backlog.readerCount;
    if (consumers === undefined) throw new Refusal(RC.notFound);
    if (consumers > 0) throw new Refusal(RC.destinationInUse, [int32(consumers)]);
    this.#remove(key);
  }

  namedBy(clientId: string): Subscription[] {
    return [...this.#named.values()]
      .map(({ subscription }) => subscription)
      .filter((subscription) => subscription.clientId === clientId);
  }

  /** Undefined if there is none, or if it was of another kind and has now gone, with its backlog. */
  #reopen(key: string, signature: string, isShared: boolean): Subscription | undefined {
    const old = this.#named.get(key);
    if (!old) return undefined;
    const isChanged = old.signature !== signature;
    if (old.subscription.backlog.readerCount > 0) {
      refuseIf(!old.isShared, RC.destinationInUse);
      refuseIf(isChanged, RC.sharedWithOtherFilter);
    }
    refuseIf(old.isShared !== isShared, RC.otherSharingMode);
    if (!isChanged) return old.subscription;
    this.#remove(key);
    return undefined;
  }

  #remove(key: string): void {
    const old = this.#named.get(key);
    if (old) this.#topics.subscriptions.delete(old.subscription);
    this.#named.delete(key);
  }
}
