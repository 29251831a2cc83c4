import { MQC } from '../../lib/connectors/mq/constants';
import {
  DEFAULT_DYNAMIC_NAME,
  type Handle,
  type OpenOptions,
  type SubscribeOptions,
  type Subscription as Subscribed,
} from '../../lib/connectors/mq/process/drivers/verbs';
import type { Cursors } from './selection';
import type { QueueManager } from './queue-manager';
import { orRefuse, Refusal, refuseIf } from './refusal';
import { ANY_INPUT, ANY_READING, Route } from './route';
import type { Authority } from './security';
import { selectorOf, type Selector } from './selector';
import type { Subscription } from './topics';

/** `name` is what the application asked for: a queue's name, a topic string or a filter. */
export type OpenObject = { name: string; options: number } & (
  | {
      kind: 'queue';
      route: Route;
      /** Its opening made the queue. */ isOwner?: boolean;
      cursors?: Cursors;
      selects?: Selector;
    }
  | { kind: 'subscription'; subscription: Subscription }
  | { kind: 'topic' | 'queue manager' }
);

const ANY_BINDING = MQC.MQOO_BIND_ON_OPEN | MQC.MQOO_BIND_NOT_FIXED;
const ATTACH = MQC.MQSO_ALTER | MQC.MQSO_RESUME;
const MAX_SUB_LEVEL = 9;

/** What one connection has open: MQOPEN, MQSUB and MQCLOSE. */
export class Handles {
  readonly objects = new Map<Handle, OpenObject>();
  #last = 0;
  readonly #manager: QueueManager;

  constructor(manager: QueueManager) {
    this.#manager = manager;
  }

  get(handle: Handle): OpenObject {
    return orRefuse(this.objects.get(handle), MQC.MQRC_HOBJ_ERROR);
  }

  open(request: OpenOptions): Handle {
    const { type, name, options } = request;
    this.#expectRoomFor(1);
    refuseIf((options & (ANY_READING | MQC.MQOO_OUTPUT | MQC.MQOO_INQUIRE)) === 0, MQC.MQRC_OPTIONS_ERROR);
    refuseIf((options & ANY_INPUT) === ANY_INPUT, MQC.MQRC_OPTIONS_ERROR);
    refuseIf((options & ANY_BINDING) === ANY_BINDING, MQC.MQRC_OPTIONS_ERROR);
    switch (type) {
      case MQC.MQOT_Q:
        return this.#openQueue(request);
      case MQC.MQOT_TOPIC:
        refuseIf((options & (ANY_READING | MQC.MQOO_INQUIRE)) !== 0, MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE);
        refuseIf(name === '', MQC.MQRC_UNKNOWN_OBJECT_NAME);
        this.#authorize(name, options, 'pub');
        return this.#add({ kind: 'topic', name, options });
      case MQC.MQOT_Q_MGR:
        refuseIf((options & (ANY_READING | MQC.MQOO_OUTPUT)) !== 0, MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE);
        this.#authorize(this.#manager.name, options, 'put');
        return this.#add({ kind: 'queue manager', name, options });
      default:
        throw new Refusal(MQC.MQRC_OBJECT_TYPE_ERROR);
    }
  }

  /** `given` is the queue's handle as the application passed it in. */
  subscribe(request: SubscribeOptions, given: number = MQC.MQHO_NONE): Required<Subscribed> {
    const { name, level, options } = request;
    const mayCreate = (options & MQC.MQSO_CREATE) !== 0;
    this.#expectRoomFor(2);
    // IBM documents only MQHO_NONE for a resume. Its samples pass another value, but with MQSO_CREATE.
    refuseIf(!mayCreate && given !== MQC.MQHO_NONE, MQC.MQRC_HOBJ_ERROR);
    refuseIf(!(options & MQC.MQSO_MANAGED) || !(mayCreate || options & ATTACH), MQC.MQRC_OPTIONS_ERROR);
    refuseIf(!mayCreate && (options & MQC.MQSO_NEW_PUBLICATIONS_ONLY) !== 0, MQC.MQRC_OPTIONS_ERROR);
    refuseIf(name === '' && (options & (MQC.MQSO_DURABLE | ATTACH)) !== 0, MQC.MQRC_SUB_NAME_ERROR);
    refuseIf(level < 0 || level > MAX_SUB_LEVEL, MQC.MQRC_SD_ERROR);

    const existing = this.#manager.topics.named(name);
    refuseIf(!existing && !mayCreate, MQC.MQRC_NO_SUBSCRIPTION);
    const subscription = existing ? this.#attach(existing, request) : this.#create(request);
    const { queue, filter } = subscription;
    const reading = MQC.MQOO_INPUT_SHARED | MQC.MQOO_INQUIRE;
    const route = new Route(this.#manager, { name: queue.name, queueManager: '' }, reading);
    route.open();
    subscription.inUse = true;
    return {
      filter,
      level: subscription.level,
      selector: subscription.selector ?? '',
      queue: this.#add({ kind: 'queue', name: filter, options: reading, route }),
      subscription: this.#add({ kind: 'subscription', name: filter, options: 0, subscription }),
    };
  }

  close(handle: Handle, options: number): void {
    const object = this.get(handle);
    const remove = options === MQC.MQCO_REMOVE_SUB;
    refuseIf(remove && object.kind !== 'subscription', MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE);
    const purge = options === MQC.MQCO_DELETE_PURGE;
    refuseIf(purge && !(object.kind === 'queue' && object.isOwner), MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE);
    this.objects.delete(handle);
    if (object.kind === 'queue') {
      const { route, isOwner } = object;
      route.close();
      if (isOwner && route.local && (purge || route.local.isTemporary))
        this.#manager.catalogue.remove(route.local.definition);
    }
    if (object.kind !== 'subscription') return;
    object.subscription.inUse = false;
    if (remove || !object.subscription.durable) this.#manager.topics.unsubscribe(object.subscription);
  }

  closeAll(): void {
    for (const handle of this.objects.keys()) this.close(handle, MQC.MQCO_NONE);
  }

  #openQueue(request: OpenOptions): Handle {
    const { name, queueManager, options, dynamicName = DEFAULT_DYNAMIC_NAME } = request;
    const selects = selectorOf(request.selector);
    const manager = this.#manager;
    if (['', manager.name].includes(queueManager) && manager.catalogue.get('QMODEL', name)) {
      this.#authorize(name, options, 'put');
      manager.security.checkAuthority('dsp', name);
      const queue = manager.createDynamicQueue(name, dynamicName);
      const route = new Route(manager, { name: queue.name, queueManager }, options);
      route.open();
      return this.#add({ kind: 'queue', name, options, route, selects, isOwner: true });
    }
    const route = new Route(manager, { name, queueManager }, options);
    this.#authorize(route.guardedName, options, 'put');
    route.open();
    return this.#add({ kind: 'queue', name, options, route, selects });
  }

  #create({ filter, name, level, selector, options }: SubscribeOptions): Subscription {
    refuseIf(filter === '', MQC.MQRC_UNKNOWN_OBJECT_NAME);
    this.#manager.security.checkAuthority('sub', filter);
    const durable = (options & MQC.MQSO_DURABLE) !== 0;
    return this.#manager.topics.subscribe(
      { filter, name, level, selector, durable },
      (options & MQC.MQSO_NEW_PUBLICATIONS_ONLY) !== 0,
    );
  }

  #attach(existing: Subscription, { filter, level, selector, options }: SubscribeOptions): Subscription {
    refuseIf(!(options & ATTACH), MQC.MQRC_SUB_ALREADY_EXISTS);
    refuseIf(existing.inUse, MQC.MQRC_SUBSCRIPTION_IN_USE);
    this.#manager.security.checkAuthority(options & MQC.MQSO_ALTER ? 'sub' : 'resume', existing.filter);
    if (options & MQC.MQSO_ALTER) {
      refuseIf(filter !== '' && filter !== existing.filter, MQC.MQRC_TOPIC_NOT_ALTERABLE);
      refuseIf(existing.durable !== ((options & MQC.MQSO_DURABLE) !== 0), MQC.MQRC_DURABILITY_NOT_ALTERABLE);
      refuseIf(level !== existing.level, MQC.MQRC_SUBLEVEL_NOT_ALTERABLE);
      refuseIf(!!selector && selector !== existing.selector, MQC.MQRC_SELECTOR_NOT_ALTERABLE);
      this.#manager.topics.expectOpenToSubscribers(existing.filter);
    }
    return existing;
  }

  #authorize(name: string, options: number, output: Authority): void {
    const { security } = this.#manager;
    if (options & ANY_INPUT) security.checkAuthority('get', name);
    if (options & MQC.MQOO_BROWSE) security.checkAuthority('browse', name);
    if (options & MQC.MQOO_OUTPUT) security.checkAuthority(output, name);
    if (options & MQC.MQOO_INQUIRE) security.checkAuthority('inq', name);
    if (options & MQC.MQOO_SET_ALL_CONTEXT) security.checkAuthority('setall', name);
  }

  #expectRoomFor(count: number): void {
    refuseIf(this.objects.size + count > this.#manager.attributes.MAXHANDS, MQC.MQRC_HANDLE_NOT_AVAILABLE);
  }

  #add(object: OpenObject): Handle {
    this.objects.set(++this.#last, object);
    return this.#last;
  }
}
