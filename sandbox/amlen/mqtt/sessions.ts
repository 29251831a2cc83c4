import type { Aedes, AuthenticateError, Client } from 'aedes';
import type { AmlenState } from '../state';
import { hasTooManyLevels } from '../topics';
import { Outbox } from './outbox';
import { storeOf } from './store';

const CONNACK = { identifierRejected: 2, notAuthorised: 5 };
const MAX_QOS = 2;
/** aedes says that a session is present only if it has a subscription. This one matches nothing. */
const PLACEHOLDER = { topic: '$present', qos: 0 } as const;

function refusal(returnCode: number): AuthenticateError {
  // eslint-disable-next-line @typescript-eslint/no-unsafe-enum-assignment -- aedes's enum is only a type
  return Object.assign(new Error('connection refused'), { returnCode });
}

export interface Sessions {
  has(clientId: string): boolean;
  /** The packet ids of the QoS 2 messages that await its PUBREL. Undefined once it has been taken over. */
  unreleasedOf(client: Client): Set<number> | undefined;
}

/**
 * Gives each session an Outbox. aedes has no window: it sends a whole backlog
 * before it reads an acknowledgement, reuses packet ids that are in flight, and lets new messages overtake.
 */
export function takeOverSessions(broker: Aedes, state: AmlenState): Sessions {
  const sessions = new Map<string, Outbox>();
  // A connection that is being taken over must not reach the session of its successor.
  const outboxes = new WeakMap<Client, Outbox>();
  const resumed = new WeakSet<Outbox>();
  const inboxes = new WeakMap<Outbox, { client: Client; unreleased: Set<number> }>();

  function end(clientId: string, outbox: Outbox): void {
    outbox.unsubscribeAll();
    if (sessions.get(clientId) === outbox) sessions.delete(clientId);
  }

  function open(client: Client): void {
    const old = sessions.get(client.id);
    if (old && (client.clean || !old.durable)) end(client.id, old);
    const outbox = sessions.get(client.id) ?? new Outbox(state.topics, client.id, !client.clean);
    if (outbox === old) resumed.add(outbox);
    sessions.set(client.id, outbox);
    outboxes.set(client, outbox);
    inboxes.set(outbox, { client, unreleased: inboxes.get(outbox)?.unreleased ?? new Set() });
    if (client.clean) client.conn.once('close', () => end(client.id, outbox));
  }

  broker.authenticate = (client, user, password, done) => {
    if (!state.admits(user, password?.toString())) return done(refusal(CONNACK.notAuthorised), false);
    if (state.hasNativeClient(client.id)) return done(refusal(CONNACK.identifierRejected), false);
    // Its "close" may have passed, and then nothing would end the session.
    if (!client.conn.destroyed) open(client);
    done(null, true);
  };
  // It has no shared subscriptions, and one that it took for an ordinary filter would get nothing.
  broker.authorizeSubscribe = (_client, subscription, done) =>
    done(
      null,
      hasTooManyLevels(subscription.topic) || /^\$share/i.test(subscription.topic) ? null : subscription,
    );

  broker.on('clientReady', (client) => outboxes.get(client)?.attach(client.conn));
  broker.on('subscribe', (subscriptions, client) => {
    const outbox = outboxes.get(client);
    if (!outbox || outbox !== sessions.get(client.id)) return;
    for (const { topic, qos } of subscriptions) if (qos <= MAX_QOS) outbox.subscribe(topic, qos);
  });
  broker.on('unsubscribe', (filters, client) => {
    for (const filter of filters) outboxes.get(client)?.unsubscribe(filter);
  });

  const store = storeOf(broker);
  store.subscriptionsByClient = ({ id }) => {
    const outbox = sessions.get(id);
    return Promise.resolve(outbox && resumed.has(outbox) ? [PLACEHOLDER] : []);
  };
  store.outgoingUpdate = (client, { messageId }) => Promise.resolve(outboxes.get(client)?.release(messageId));
  store.outgoingClearMessageId = (client, { messageId }) =>
    Promise.resolve(outboxes.get(client)?.acknowledge(messageId));
  return {
    has: (clientId) => sessions.has(clientId),
    unreleasedOf(client) {
      const outbox = outboxes.get(client);
      const inbox = outbox && inboxes.get(outbox);
      return inbox?.client === client ? inbox.unreleased : undefined;
    },
  };
}
