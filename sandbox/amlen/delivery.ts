import { Readable } from 'node:stream';
import type { Aedes, Client } from 'aedes';
import type { Qos } from '../../lib/message/message';
import { Outbox, type Publication } from './outbox';

interface StoredSubscription {
  clientId: string;
  qos: Qos;
}

/** The part of aedes's store that is read or replaced. aedes has no types for it. */
interface Store {
  /** Only subscriptions of durable sessions, at QoS 1 or 2. */
  subscriptionsByTopic(topic: string): Promise<StoredSubscription[]>;
  outgoingEnqueueCombi(subscriptions: StoredSubscription[], packet: Publication): Promise<void>;
  outgoingStream(): Readable;
  outgoingUpdate(client: Client, pubrel: { messageId: number }): Promise<void>;
  outgoingClearMessageId(client: Client, acknowledgement: { messageId: number }): Promise<void>;
}

type Deliver = (packet: Publication, done: () => void) => void;
type Subscriber = Client & { deliver0: Deliver; deliverQoS: Deliver };

/**
 * Gives each durable session an Outbox. aedes has no window: it sends a whole backlog before it reads
 * an acknowledgement, reuses packet ids that are in flight, and lets new messages overtake old ones.
 */
export function takeOverDelivery(broker: Aedes): void {
  const store = (broker as Aedes & { persistence: Store }).persistence;
  const outboxes = new Map<string, Outbox>();

  function outboxOf(clientId: string): Outbox {
    const outbox = outboxes.get(clientId) ?? new Outbox();
    outboxes.set(clientId, outbox);
    return outbox;
  }

  /** One copy for each session, at the best QoS of its subscriptions that match. */
  function enqueue(
    clientId: string,
    matches: StoredSubscription[],
    { topic, payload, qos }: Publication,
    retain: boolean,
  ): void {
    const granted = Math.max(
      0,
      ...matches.filter((match) => match.clientId === clientId).map((match) => match.qos),
    );
    outboxOf(clientId).add({ topic, payload, retain, qos: Math.min(qos, granted) as Qos });
  }

  store.outgoingStream = () => Readable.from([]);
  store.outgoingEnqueueCombi = (matches, packet) => {
    for (const clientId of new Set(matches.map((match) => match.clientId)))
      enqueue(clientId, matches, packet, false);
    return Promise.resolve();
  };
  store.outgoingUpdate = (client, { messageId }) =>
    Promise.resolve(outboxes.get(client.id)?.release(messageId));
  store.outgoingClearMessageId = (client, { messageId }) =>
    Promise.resolve(outboxes.get(client.id)?.acknowledge(messageId));

  // The last hook before a session's subscriptions are restored, which binds them to `deliverQoS`.
  broker.authenticate = (client, _user, _password, done) => {
    if (client.clean) outboxes.delete(client.id);
    const subscriber = client as Subscriber;
    const { deliver0, deliverQoS } = subscriber;
    subscriber.deliver0 = withoutWaiting(deliver0);
    subscriber.deliverQoS = withoutWaiting((packet, written) => {
      if (client.clean || packet.qos === 0) {
        deliverQoS(packet, written);
      } else if (packet.retain) {
        // A live message is in the outbox already. A retained one, for a new subscription, is not.
        void store
          .subscriptionsByTopic(packet.topic)
          .then((matches) => enqueue(client.id, matches, packet, true));
      }
    });
    done(null, true);
  };
  broker.on('clientReady', (client) => {
    if (!client.clean) outboxOf(client.id).attach(client.conn);
  });
}

/** aedes would make every publisher wait for a subscriber that has stopped reading. */
function withoutWaiting(deliver: Deliver): Deliver {
  return (packet, done) => {
    deliver(packet, () => undefined);
    queueMicrotask(done);
  };
}
