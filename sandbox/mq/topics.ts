import { MQC } from '../../lib/mq/constants';
import type { RawMessage } from '../../lib/mq/session';
import { newMessageId } from './descriptor';
import { matches, withTopicHeader } from './publication';
import type { Queue } from './queue';
import { refuseIf } from './refusal';
import { UnitOfWork } from './unit-of-work';

export interface Subscription {
  /** Blank unless one was given. */
  name: string;
  filter: string;
  level: number;
  durable: boolean;
  queue: Queue;
  inUse: boolean;
}

/** Retained publications are only for subscriptions that do not intercept. */
const MAX_RETAINED_LEVEL = 1;

/** The subscriptions and retained publications of a queue manager. */
export class Topics {
  readonly subscriptions = new Set<Subscription>();
  private readonly retained = new Map<string, { message: RawMessage; at: number }>();

  named(name: string): Subscription | undefined {
    return name === '' ? undefined : [...this.subscriptions].find((other) => other.name === name);
  }

  add(subscription: Subscription, newPublicationsOnly: boolean): void {
    this.subscriptions.add(subscription);
    if (newPublicationsOnly || subscription.level > MAX_RETAINED_LEVEL) return;
    const work = new UnitOfWork();
    for (const [topic, { message, at }] of this.retained) {
      const md = { ...message.md };
      if (md.Expiry !== MQC.MQEI_UNLIMITED) {
        md.Expiry -= Math.floor((Date.now() - at) / 100);
        if (md.Expiry <= 0) continue;
      }
      if (matches(subscription.filter, topic) && !subscription.queue.obstacleTo(message.data.length)) {
        work.put(subscription.queue, copyOf(withTopicHeader({ ...message, md }, topic, true)));
      }
    }
    work.commit();
  }

  /**
   * All copies or none, by MQ's default delivery rules: only a durable subscription that cannot take a
   * persistent message fails the publisher. `room` is how many more messages the unit of work can hold.
   */
  publish(topic: string, message: RawMessage, retain: boolean, work: UnitOfWork, room: number): void {
    const receivers = this.subscribersOf(topic).filter(({ queue, durable }) => {
      const isBlocked = queue.obstacleTo(message.data.length) !== undefined;
      refuseIf(
        isBlocked && durable && message.md.Persistence === MQC.MQPER_PERSISTENT,
        MQC.MQRC_PUBLICATION_FAILURE,
      );
      return !isBlocked;
    });
    refuseIf(receivers.length + Number(retain) > room, MQC.MQRC_SYNCPOINT_LIMIT_REACHED);
    if (retain) work.onCommit(() => this.retained.set(topic, { message, at: Date.now() }));
    if (receivers.length === 0) return;
    const publication = withTopicHeader(message, topic, false);
    for (const { queue } of receivers) work.put(queue, copyOf(publication));
  }

  /** A publication goes only to the highest subscription level that wants it. */
  private subscribersOf(topic: string): Subscription[] {
    const matching = [...this.subscriptions].filter(({ filter }) => matches(filter, topic));
    const highest = Math.max(...matching.map(({ level }) => level));
    return matching.filter(({ level }) => level === highest);
  }
}

function copyOf({ md, data }: RawMessage): RawMessage {
  return { md: { ...md, MsgId: newMessageId() }, data };
}
