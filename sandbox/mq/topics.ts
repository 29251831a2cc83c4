import { MQC } from '../../lib/connectors/mq/constants';
import type { RawMessage } from '../../lib/connectors/mq/session';
import { stemOf } from '../../lib/rules/names';
import { isWithin, type EffectiveValues } from '../../lib/topology/inheritance';
import type { Catalogue } from '../mqsc/catalogue';
import { DURABLE_MODEL, NON_DURABLE_MODEL } from '../mqsc/stock';
import { newMessageId } from './descriptor';
import type { Carried } from './envelope';
import { matches, withTopicHeader } from './publication';
import type { Queue } from './queue';
import { refuseIf } from './refusal';
import type { Channels } from './resolution';
import { selectorOf, type Selector } from './selector';
import type { TopicTree } from './topic-tree';
import { atOnce, type UnitOfWork } from './unit-of-work';

export interface SubscriptionSpec {
  /** Blank unless one was given. */
  name: string;
  filter: string;
  level: number;
  durable: boolean;
  selector?: string;
}

export interface Subscription extends SubscriptionSpec {
  queue: Queue;
  inUse: boolean;
  selects: Selector | undefined;
  /** As the topic objects were when it was made. Changing them later does not affect it. */
  reach: { blocked: string[]; isLocal: boolean };
}

/** What publishing and subscribing need of a queue manager. */
interface TopicsHost {
  readonly name: string;
  readonly catalogue: Catalogue;
  readonly tree: TopicTree;
  readonly topics: Topics;
  readonly transmission: Channels;
  readonly peers: readonly TopicsHost[];
  createDynamicQueue(model: string, pattern: string): Queue;
}

interface Retained {
  message: RawMessage;
  at: number;
}

/** Retained publications are only for subscriptions that do not intercept. */
const MAX_RETAINED_LEVEL = 1;
const PUBLICATIONS_QUEUE = 'SYSTEM.INTER.QMGR.PUBS';

/** The subscriptions and retained publications of a queue manager. */
export class Topics {
  readonly subscriptions = new Set<Subscription>();
  readonly #retained = new Map<string, Retained>();
  readonly #manager: TopicsHost;

  constructor(manager: TopicsHost) {
    this.#manager = manager;
  }

  named(name: string): Subscription | undefined {
    return name === '' ? undefined : [...this.subscriptions].find((other) => other.name === name);
  }

  expectOpenToSubscribers(filter: string): void {
    refuseIf(this.#manager.tree.at(stemOf(filter)).sub.value === 'DISABLED', MQC.MQRC_SUB_INHIBITED);
  }

  subscribe(spec: SubscriptionSpec, newPublicationsOnly: boolean): Subscription {
    const { filter, durable, level } = spec;
    const selector = selectorOf(spec.selector);
    const stem = stemOf(filter);
    const { dursub, subscope } = this.#manager.tree.at(stem);
    this.expectOpenToSubscribers(filter);
    refuseIf(durable && dursub.value === 'NO', MQC.MQRC_DURABILITY_NOT_ALLOWED);
    const queue = durable
      ? this.#manager.createDynamicQueue(DURABLE_MODEL, 'SYSTEM.MANAGED.DURABLE.*')
      : this.#manager.createDynamicQueue(NON_DURABLE_MODEL, 'SYSTEM.MANAGED.NDURABLE.*');
    // A managed queue takes persistent publications, whatever its model's DEFTYPE.
    queue.isTemporary = false;
    const reach = { blocked: this.#manager.tree.blockedBelow(stem), isLocal: subscope.value === 'QMGR' };
    const subscription = { ...spec, queue, inUse: false, selects: selector, reach };
    this.subscriptions.add(subscription);
    if (!newPublicationsOnly && level <= MAX_RETAINED_LEVEL) this.#sendRetained(subscription);
    return subscription;
  }

  /** Its backlog can still be read through a handle that is open. */
  unsubscribe(subscription: Subscription): void {
    this.subscriptions.delete(subscription);
    this.#manager.catalogue.remove(subscription.queue.definition);
  }

  /** All copies or none. `room` is how many more messages the unit of work can hold. */
  publish(topic: string, message: RawMessage, retain: boolean, work: UnitOfWork, room: number): void {
    const { tree, transmission } = this.#manager;
    const values = tree.at(topic);
    refuseIf(values.pub.value === 'DISABLED', MQC.MQRC_PUT_INHIBITED);
    const receivers = this.#receiversOf(topic, message, false);
    const peers = leavesHost(values) ? this.#manager.peers : [];
    const forwards = peers
      .filter(({ topics }) => topics.#subscribersOf(topic, message, true).length > 0)
      .map(({ name }) => ({
        queue: transmission.queueTo(name),
        carried: { ...message, envelope: { queue: PUBLICATIONS_QUEUE, queueManager: name, hops: 0, topic } },
      }))
      .filter(({ queue, carried }) => takes(queue, carried, deliveryOf(values, message) !== 'ALLAVAIL'));
    refuseIf(receivers.length + forwards.length + Number(retain) > room, MQC.MQRC_SYNCPOINT_LIMIT_REACHED);
    if (retain) work.onCommit(() => this.#retained.set(topic, { message, at: Date.now() }));
    for (const { queue, copy } of receivers) work.put(queue, copy);
    for (const { queue, carried } of forwards) work.put(queue, carried);
  }

  /** A publication that another member of the cluster has forwarded. */
  receive(topic: string, message: RawMessage, work: UnitOfWork): void {
    for (const { queue, copy } of this.#receiversOf(topic, message, true)) work.put(queue, copy);
  }

  /** The topic's delivery option says whether a subscription that cannot take it is skipped or fails it. */
  #receiversOf(topic: string, message: RawMessage, isRemote: boolean): { queue: Queue; copy: RawMessage }[] {
    const subscribers = this.#subscribersOf(topic, message, isRemote);
    if (subscribers.length === 0) return [];
    const delivery = deliveryOf(this.#manager.tree.at(topic), message);
    const publication = withTopicHeader(message, topic, false);
    return subscribers
      .filter(({ queue, durable }) =>
        takes(queue, publication, delivery === 'ALL' || (delivery === 'ALLDUR' && durable)),
      )
      .map(({ queue }) => ({ queue, copy: copyOf(publication) }));
  }

  /** A publication goes only to the highest subscription level that wants it. */
  #subscribersOf(topic: string, message: RawMessage, isRemote: boolean): Subscription[] {
    const matching = [...this.subscriptions].filter(
      (one) => this.#wants(one, topic, isRemote) && selects(one, message, topic),
    );
    const highest = Math.max(...matching.map(({ level }) => level));
    return matching.filter(({ level }) => level === highest);
  }

  #wants({ filter, reach }: Subscription, topic: string, isRemote: boolean): boolean {
    if (!matches(filter, topic) || reach.blocked.some((root) => isWithin(topic, root))) return false;
    return !isRemote || (!reach.isLocal && this.#manager.tree.at(topic).cluster.value !== '');
  }

  /** The latest for each topic, from here or from the cluster. */
  #sendRetained(subscription: Subscription): void {
    const latest = new Map<string, Retained>();
    for (const host of [this.#manager, ...this.#manager.peers]) {
      const isRemote = host !== this.#manager;
      for (const [topic, retained] of host.topics.#retained) {
        if (!this.#wants(subscription, topic, isRemote) || (isRemote && !leavesHost(host.tree.at(topic))))
          continue;
        if (retained.at > (latest.get(topic)?.at ?? 0)) latest.set(topic, retained);
      }
    }
    for (const [topic, { message, at }] of latest) {
      if (!selects(subscription, message, topic)) continue;
      const md = { ...message.md };
      if (md.Expiry !== MQC.MQEI_UNLIMITED) {
        md.Expiry -= Math.floor((Date.now() - at) / 100);
        if (md.Expiry <= 0) continue;
      }
      const copy = copyOf(withTopicHeader({ ...message, md }, topic, true));
      if (takes(subscription.queue, copy, false)) atOnce((work) => work.put(subscription.queue, copy));
    }
  }
}

const selects = (subscription: Subscription, message: RawMessage, topic: string): boolean =>
  subscription.selects?.(withTopicHeader(message, topic, false)) ?? true;

const leavesHost = ({ cluster, pubscope }: EffectiveValues): boolean =>
  cluster.value !== '' && pubscope.value === 'ALL';

const deliveryOf = ({ pmsgdlv, npmsgdlv }: EffectiveValues, { md }: RawMessage): string =>
  (md.Persistence === MQC.MQPER_PERSISTENT ? pmsgdlv : npmsgdlv).value;

/** A queue that must take the message, and cannot, fails the publication. */
function takes(queue: Queue, message: Carried, must: boolean): boolean {
  const isBlocked = queue.reasonToRefuse(message) !== undefined;
  refuseIf(isBlocked && must, MQC.MQRC_PUBLICATION_FAILURE);
  return !isBlocked;
}

function copyOf({ md, data }: RawMessage): RawMessage {
  return { md: { ...md, MsgId: newMessageId() }, data };
}
