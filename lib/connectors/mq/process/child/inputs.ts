import { fitsField } from '../../codec/text';
import { MQC } from '../../constants';
import { hasReason } from '../../reasons';
import type { InputHandle, Subscribed, SubscriptionRequest } from '../../session';
import {
  expectOk,
  refusal,
  type Handle,
  type Opening,
  type SubscribeOptions,
  type Subscription,
  type SubscriptionHandles,
  type Verbs,
} from '../drivers/verbs';
import type { InputOrigin, OpenInputs } from '../protocol';

/** `name` is a queue's or, if there is a `subscription` handle, the subscription's. */
interface Input {
  name: string;
  /** The local queue that `name` resolved to, which differs for an alias. */
  base?: string;
  queue: Handle;
  subscription?: Handle;
  /** Absent if it ends with the connection. */
  origin: InputOrigin | undefined;
}

const SUBSCRIBE = MQC.MQSO_MANAGED | MQC.MQSO_FAIL_IF_QUIESCING;
const DURABLE = SUBSCRIBE | MQC.MQSO_DURABLE;
/** After these refusals to create a subscription, a backlog may wait under its name. */
const MAY_EXIST = [MQC.MQRC_SUB_ALREADY_EXISTS, MQC.MQRC_DURABILITY_NOT_ALLOWED, MQC.MQRC_NOT_AUTHORIZED];
/** The usual one first. */
const SUB_LEVELS = [1, 0, 2, 3, 4, 5, 6, 7, 8, 9];

export function openQueue(
  verbs: Verbs,
  name: string,
  use: number,
  dynamicName?: string,
  selector = '',
): Opening {
  if (!fitsField(selector, MQC.MQ_SELECTOR_LENGTH)) throw refusal('MQOPEN', MQC.MQRC_SELECTION_STRING_ERROR);
  if (!fitsField(name, MQC.MQ_OBJECT_NAME_LENGTH)) throw refusal('MQOPEN', MQC.MQRC_UNKNOWN_OBJECT_NAME);
  const options = use | MQC.MQOO_FAIL_IF_QUIESCING;
  return expectOk(
    'MQOPEN',
    verbs.open({ type: MQC.MQOT_Q, name, queueManager: '', options, dynamicName, selector }),
  );
}

/** The queues and subscriptions that a connection reads. The queue manager's MAXHANDS limits their number. */
export class Inputs {
  /** MQ reuses its own handles, so a closed one could come to name another queue. */
  readonly #inputs = new Map<InputHandle, Input>();
  #lastHandle = 0;
  readonly #verbs: Verbs;

  constructor(verbs: Verbs) {
    this.#verbs = verbs;
  }

  get canReopen(): boolean {
    for (const { origin } of this.#inputs.values()) if (!origin) return false;
    return true;
  }

  get origins(): OpenInputs {
    const origins: OpenInputs['origins'] = [];
    for (const [handle, { origin }] of this.#inputs) if (origin) origins.push([handle, origin]);
    return { lastHandle: this.#lastHandle, origins };
  }

  reopen({ lastHandle, origins }: OpenInputs): void {
    for (const [handle, origin] of origins) {
      this.#lastHandle = handle - 1;
      if ('use' in origin) this.#open(origin.name, origin.use, origin.selector);
      else this.#addSubscription(origin, this.#resume(origin, origin.name ?? ''));
    }
    this.#lastHandle = lastHandle;
  }

  find(handle: InputHandle): Input {
    const input = this.#inputs.get(handle);
    if (!input) throw refusal('MQGET', MQC.MQRC_HOBJ_ERROR);
    return input;
  }

  openQueue(name: string, exclusive: boolean, browses: boolean, selector?: string): InputHandle {
    const sharing = exclusive ? MQC.MQOO_INPUT_EXCLUSIVE : MQC.MQOO_INPUT_SHARED;
    return this.#open(name, sharing | (browses ? MQC.MQOO_BROWSE : 0), selector);
  }

  openToBrowse(name: string, selector?: string): InputHandle {
    return this.#open(name, MQC.MQOO_BROWSE, selector);
  }

  subscribe(request: SubscriptionRequest): Subscribed {
    const { name = '' } = request;
    try {
      return { handle: this.#addSubscription(request, this.#create(request, name)), resumed: false };
    } catch (error) {
      if (!name || !hasReason(error, ...MAY_EXIST)) throw error;
      return { handle: this.#addSubscription(request, this.#resume(request, name)), resumed: true };
    }
  }

  close(handle: InputHandle): void {
    const input = this.#inputs.get(handle);
    this.#inputs.delete(handle);
    if (input) this.#release(input, MQC.MQCO_NONE);
  }

  removeSubscription(name: string): boolean {
    // Only one handle can have a subscription open, and it could be one of these.
    for (const [handle, input] of this.#inputs)
      if (input.subscription !== undefined && input.name === name) this.close(handle);
    const handles = this.#attachByName(name);
    if (handles) this.#release(handles, MQC.MQCO_REMOVE_SUB);
    return handles !== undefined;
  }

  /** A base queue that names itself gives the input's own name, by which a caller knows it for the source. */
  backoutQueue(handle: InputHandle): string {
    const { name, base } = this.find(handle);
    const target = this.inquire(handle, MQC.MQCA_BACKOUT_REQ_Q_NAME);
    return target === base ? name : target;
  }

  /** One attribute of an input's base queue, or of the queue with this name. Blank if it has none, as an alias. */
  inquire(queue: InputHandle | string, selector: number): string {
    const input = typeof queue === 'string' ? { name: queue, base: queue } : this.find(queue);
    const isManaged = 'subscription' in input;
    // A named queue gets a second handle, so that reading it needs no `inq` authority.
    const handle = isManaged
      ? input.queue
      : openQueue(this.#verbs, input.base ?? input.name, MQC.MQOO_INQUIRE).value;
    const outcome = this.#verbs.inquire(handle, selector);
    if (!isManaged) this.#verbs.close(handle, MQC.MQCO_NONE);
    return outcome.mqrc === MQC.MQRC_SELECTOR_NOT_FOR_TYPE ? '' : expectOk('MQINQ', outcome).value;
  }

  #open(name: string, use: number, selector?: string): InputHandle {
    const opened = openQueue(this.#verbs, name, use, undefined, selector);
    // Each open of a model queue makes another queue.
    const origin = opened.name === name ? { name, use, selector } : undefined;
    return this.#add({ name, base: opened.resolved.queue || name, queue: opened.value, origin });
  }

  #add(input: Input): InputHandle {
    this.#inputs.set(++this.#lastHandle, input);
    return this.#lastHandle;
  }

  #addSubscription(request: SubscriptionRequest, { queue, subscription }: SubscriptionHandles): InputHandle {
    if (queue === undefined) throw new Error('MQSUB gave no queue');
    const { name = '' } = request;
    return this.#add({ name, queue, subscription, origin: name ? request : undefined });
  }

  /** Without a name it is not durable. */
  #create(request: SubscriptionRequest, name: string): SubscriptionHandles {
    const { filter, subLevel, selector, newPublicationsOnly } = request;
    const base = (name ? DURABLE : SUBSCRIBE) | MQC.MQSO_WILDCARD_TOPIC | MQC.MQSO_CREATE;
    const options = base | (newPublicationsOnly ? MQC.MQSO_NEW_PUBLICATIONS_ONLY : 0);
    return this.#sub({ filter, name, level: subLevel, selector, options });
  }

  /** With CREATE too, as in IBM's samples and Amlen's bridge. Without it the binding gives no queue to read. */
  #resume({ filter, subLevel, selector = '' }: SubscriptionRequest, name: string): SubscriptionHandles {
    const options = DURABLE | MQC.MQSO_WILDCARD_TOPIC | MQC.MQSO_CREATE;
    const wanted = { filter, name, level: subLevel };
    let found: Subscription;
    try {
      // The binding has room for the subscription's own selector only if it is given none.
      found = this.#sub({ ...wanted, options: options | MQC.MQSO_RESUME });
    } catch (error) {
      if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) throw error;
      // ALTER needs only the authority that created the subscription, and MQ itself refuses a difference.
      return this.#sub({ ...wanted, selector, options: options | MQC.MQSO_ALTER });
    }
    // RESUME silently keeps the old filter, level and selector.
    const difference =
      (found.filter !== filter && MQC.MQRC_TOPIC_NOT_ALTERABLE) ||
      (found.level !== subLevel && MQC.MQRC_SUBLEVEL_NOT_ALTERABLE) ||
      (found.selector.trim() !== selector.trim() && MQC.MQRC_SELECTOR_NOT_ALTERABLE);
    if (!difference) return found;
    this.#release(found, MQC.MQCO_NONE);
    throw refusal('MQSUB', difference);
  }

  /** Without CREATE, which would need the filter, and could make a subscription only to remove it. */
  #attachByName(name: string): SubscriptionHandles | undefined {
    try {
      return this.#attach({ filter: '', name, level: 1, options: DURABLE | MQC.MQSO_RESUME });
    } catch (error) {
      if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) throw error;
    }
    // ALTER needs no `resume` authority, but it needs the subscription's level, which only RESUME tells.
    for (const level of SUB_LEVELS) {
      try {
        return this.#attach({ filter: '', name, level, options: DURABLE | MQC.MQSO_ALTER });
      } catch (error) {
        if (!hasReason(error, MQC.MQRC_SUBLEVEL_NOT_ALTERABLE)) throw error;
      }
    }
    throw refusal('MQSUB', MQC.MQRC_SUBLEVEL_NOT_ALTERABLE);
  }

  /** Undefined if there is no such subscription. */
  #attach(options: SubscribeOptions): SubscriptionHandles | undefined {
    try {
      return this.#sub(options);
    } catch (error) {
      if (hasReason(error, MQC.MQRC_NO_SUBSCRIPTION)) return undefined;
      throw error;
    }
  }

  #sub(options: SubscribeOptions): Subscription {
    if (!fitsField(options.filter, MQC.MQ_TOPIC_STR_LENGTH))
      throw refusal('MQSUB', MQC.MQRC_TOPIC_STRING_ERROR);
    if (!fitsField(options.name, MQC.MQ_SUB_NAME_LENGTH)) throw refusal('MQSUB', MQC.MQRC_SUB_NAME_ERROR);
    if (!fitsField(options.selector ?? '', MQC.MQ_SELECTOR_LENGTH))
      throw refusal('MQSUB', MQC.MQRC_SELECTION_STRING_ERROR);
    return expectOk('MQSUB', this.#verbs.subscribe(options)).value;
  }

  #release({ subscription, queue }: Partial<SubscriptionHandles>, options: number): void {
    const results = subscription === undefined ? [] : [this.#verbs.close(subscription, options)];
    if (queue !== undefined) results.push(this.#verbs.close(queue, MQC.MQCO_NONE));
    for (const result of results) expectOk('MQCLOSE', result);
  }
}
