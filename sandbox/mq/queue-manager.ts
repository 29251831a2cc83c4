import { MAX_MESSAGE_BYTES } from '../../lib/message/message';
import { MQC } from '../../lib/mq/constants';
import {
  defaultsOf,
  QUEUE_ATTRIBUTES,
  QUEUE_MANAGER_ATTRIBUTES,
  type ChannelAttributes,
  type QueueAttributes,
} from './attributes';
import { Queue } from './queue';
import { orRefuse, refuseIf } from './refusal';
import { Security } from './security';
import { Topics, type Subscription } from './topics';

const DURABLE_MODEL = 'SYSTEM.DURABLE.MODEL.QUEUE';
const NON_DURABLE_MODEL = 'SYSTEM.NDURABLE.MODEL.QUEUE';

/** The objects of one queue manager. A Connection runs the verbs on them. */
export class QueueManager {
  readonly attributes = defaultsOf(QUEUE_MANAGER_ATTRIBUTES);
  readonly queues = new Map<string, Queue>();
  readonly channels = new Map<string, ChannelAttributes>();
  /** What the queues of managed subscriptions are made from. */
  readonly models = new Map<string, QueueAttributes>(
    [DURABLE_MODEL, NON_DURABLE_MODEL].map((name) => [
      name,
      { ...defaultsOf(QUEUE_ATTRIBUTES), MAXDEPTH: 999_999_999, MAXMSGL: MAX_MESSAGE_BYTES },
    ]),
  );
  readonly topics = new Topics();
  readonly security = new Security();
  private managedQueues = 0;

  constructor(readonly name: string) {}

  resolveQueue(name: string, queueManager = ''): Queue {
    refuseIf(queueManager !== '' && queueManager !== this.name, MQC.MQRC_UNKNOWN_REMOTE_Q_MGR);
    return orRefuse(this.queues.get(name), MQC.MQRC_UNKNOWN_OBJECT_NAME);
  }

  createSubscription(
    wanted: Omit<Subscription, 'queue' | 'inUse'>,
    newPublicationsOnly: boolean,
  ): Subscription {
    const model = orRefuse(
      this.models.get(wanted.durable ? DURABLE_MODEL : NON_DURABLE_MODEL),
      MQC.MQRC_UNKNOWN_OBJECT_NAME,
    );
    const queue = new Queue(`SYSTEM.MANAGED.${wanted.durable ? '' : 'N'}DURABLE.${++this.managedQueues}`, {
      ...model,
    });
    this.queues.set(queue.name, queue);
    const subscription = { ...wanted, queue, inUse: false };
    this.topics.add(subscription, newPublicationsOnly);
    return subscription;
  }

  /** Its backlog can still be read through a handle that is open. */
  removeSubscription(subscription: Subscription): void {
    this.topics.subscriptions.delete(subscription);
    this.queues.delete(subscription.queue.name);
  }
}
