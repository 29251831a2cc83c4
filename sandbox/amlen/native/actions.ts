import {
  ACTION,
  boolean,
  Encoder,
  int32,
  int64,
  integerOf,
  ITEM_TYPE,
  NULL,
  SERVER_VERSION,
  string,
  stringOf,
  unmaskPassword,
  type Field,
  type Frame,
} from '../../../lib/connectors/amlen/codec';
import type { Address } from '../../../lib/message/message';
import type { Connection } from './connection';
import { checkDestination, queueNamed } from './destinations';
import { acksOf, cacheOf, flagOf, kindOf, optionOf, textOf } from './request';
import { selectorOf } from './subscriptions';
import { XA_ACTIONS } from './xa';

/** What follows the return code. */
export interface Reply {
  fields?: Field[];
  body?: Buffer;
}

export interface Action {
  /** The type of item that the request must name. */
  on: number;
  /** Undefined if the protocol gives it no reply. Throws a Refusal or a MalformedError. */
  run(connection: Connection, frame: Frame): Reply | undefined;
}

type Run = Action['run'];
type Effect = (connection: Connection, frame: Frame) => void;

const hello: Run = (connection, { fields }) => {
  connection.transport.greet(integerOf(fields[2]));
  connection.isGreeted = true;
  return { fields: [int32(SERVER_VERSION), int64(connection.createdAt), string('sandbox')] };
};

const connect: Effect = (connection, frame) => {
  const option = (name: string): string => textOf(optionOf(frame, name));
  const password = unmaskPassword(option('password'), connection.createdAt);
  connection.connect(option('ClientID'), option('userid'), password);
  const conversion = option('ConvertMessageType').toLowerCase();
  connection.conversion = conversion === 'bytes' || conversion === 'text' ? conversion : 'auto';
};

const createSession: Run = (connection, { fields }) => ({
  fields: [int32(connection.createSession(flagOf(fields[1])))],
});

const createProducer: Run = (connection, frame) => {
  const session = connection.sessionOf(frame);
  // Amlen goes by this property, and not by the field.
  const isTopic = textOf(optionOf(frame, 'ObjectType')) === 'topic';
  const destination: Address = { kind: isTopic ? 'topic' : 'queue', name: textOf(optionOf(frame, 'Name')) };
  checkDestination(connection.server.state, destination);
  return { fields: [int32(connection.createProducer(session, destination))] };
};

const createConsumer: Run = (connection, frame) => {
  const { server, clientId } = connection;
  const [kind, noLocal] = frame.fields;
  const [name, selector] = [textOf(optionOf(frame, 'Name')), textOf(frame.fields[2])];
  const id = connection.createConsumer(connection.sessionOf(frame), cacheOf(frame), () =>
    kindOf(kind) === 'queue'
      ? { selector: selectorOf(selector), backlog: queueNamed(server.state, name) }
      : server.subscriptions.openUnnamed(clientId, { filter: name, selector, noLocal: flagOf(noLocal) }),
  );
  return { fields: [int32(id)] };
};

const subscribe: Run = (connection, frame) => {
  const sharing = textOf(optionOf(frame, 'SubscriptionShared')) || 'False';
  const id = connection.createConsumer(connection.sessionOf(frame), cacheOf(frame), () =>
    connection.server.subscriptions.open(
      connection.clientId,
      stringOf(frame.fields[0]),
      sharing === 'False' ? undefined : sharing,
      {
        filter: textOf(optionOf(frame, 'Name')),
        selector: textOf(frame.fields[1]),
        noLocal: flagOf(optionOf(frame, 'noLocal')),
      },
    ),
  );
  return { fields: [int32(id)] };
};

const unsubscribe: Effect = ({ server, clientId }, { fields }) =>
  server.subscriptions.unsubscribe(clientId, stringOf(fields[0]), flagOf(fields[1]));

const listSubscriptions: Run = ({ server, clientId }) => {
  const subscriptions = server.subscriptions.namedBy(clientId);
  const list = new Encoder();
  // Amlen marks the name of one that is not durable.
  for (const { noLocal = false, name = '', durable, filter } of subscriptions)
    list
      .value(boolean(noLocal))
      .value(NULL)
      .value(string(durable ? name : `_${name}`))
      .value(string(filter));
  return { fields: [int32(subscriptions.length)], body: list.finish() };
};

const closeSession: Effect = (connection, frame) => connection.closeSession(connection.sessionOf(frame));
const closeItem: Effect = (connection, { item }) => connection.closeItem(item);
const resumeConsumer: Effect = (connection, frame) => connection.consumerOf(frame).resume();
const resumeSession: Effect = (connection, frame) => connection.sessionOf(frame).resume();
const acknowledge: Effect = (connection, frame) => connection.sessionOf(frame).acknowledge(acksOf(frame));
const begin: Effect = (connection, frame) => connection.sessionOf(frame).begin();
const commit: Effect = (connection, frame) => connection.sessionOf(frame).commit(acksOf(frame));
const rollBack: Effect = (connection, frame) => connection.sessionOf(frame).rollBack(acksOf(frame));

const recover: Run = (connection, frame) => ({
  fields: [int64(connection.sessionOf(frame).recover(acksOf(frame)))],
});

/** For a request whose reply is always the same. */
function answering(effect: Effect, reply: Reply | undefined): Run {
  return (connection, frame) => {
    effect(connection, frame);
    return reply;
  };
}

const confirmed = (effect: Effect): Run => answering(effect, {});
const silent = (effect: Effect): Run => answering(effect, undefined);

/** Every request but the sends. */
export const ACTIONS = new Map<number, Action>([
  [ACTION.hello, { on: ITEM_TYPE.connection, run: hello }],
  [ACTION.connect, { on: ITEM_TYPE.connection, run: confirmed(connect) }],
  [ACTION.start, { on: ITEM_TYPE.connection, run: confirmed((connection) => connection.start()) }],
  [ACTION.disconnect, { on: ITEM_TYPE.connection, run: confirmed((connection) => connection.disconnect()) }],
  [ACTION.createSession, { on: ITEM_TYPE.connection, run: createSession }],
  [ACTION.closeSession, { on: ITEM_TYPE.session, run: confirmed(closeSession) }],
  [ACTION.createProducer, { on: ITEM_TYPE.session, run: createProducer }],
  [ACTION.closeProducer, { on: ITEM_TYPE.producer, run: confirmed(closeItem) }],
  [ACTION.createConsumer, { on: ITEM_TYPE.session, run: createConsumer }],
  [ACTION.subscribe, { on: ITEM_TYPE.session, run: subscribe }],
  [ACTION.unsubscribe, { on: ITEM_TYPE.session, run: confirmed(unsubscribe) }],
  [ACTION.listSubscriptions, { on: ITEM_TYPE.session, run: listSubscriptions }],
  [ACTION.closeConsumer, { on: ITEM_TYPE.consumer, run: confirmed(closeItem) }],
  [ACTION.resumeConsumer, { on: ITEM_TYPE.consumer, run: silent(resumeConsumer) }],
  [ACTION.resumeSession, { on: ITEM_TYPE.session, run: silent(resumeSession) }],
  [ACTION.ack, { on: ITEM_TYPE.session, run: silent(acknowledge) }],
  [ACTION.ackWait, { on: ITEM_TYPE.session, run: confirmed(acknowledge) }],
  [ACTION.recover, { on: ITEM_TYPE.session, run: recover }],
  [ACTION.beginLocal, { on: ITEM_TYPE.session, run: confirmed(begin) }],
  [ACTION.commit, { on: ITEM_TYPE.session, run: confirmed(commit) }],
  [ACTION.rollback, { on: ITEM_TYPE.session, run: answering(rollBack, { fields: [int64(0)] }) }],
  ...[...XA_ACTIONS].map(([action, run]) => [action, { on: ITEM_TYPE.session, run }] as const),
]);
