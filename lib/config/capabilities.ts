import type { EndKind, Side } from '../rules/rule-types';

export type Protocol = 'mqtt' | 'native' | 'mq' | 'amqp';

/** Ends the cure for what only the MQI can do. */
export const USE_CLIENT = 'give the connection the ibmmq driver';

/** What a connector can do. Code that depends on one of these asks for it here, and does not test the side. */
export interface Capabilities {
  queues: boolean;
  /** A put can name another queue manager, and a bind option. */
  remoteQueues: boolean;
  /** Its topics inherit from topic objects, which a cluster can share. */
  topicObjects: boolean;
  selectors: boolean;
  /** A subscription or a publication can choose its QoS. */
  qos: boolean;
  /** A subscription has a SubLevel. */
  subLevels: boolean;
  /** It can say that a publication had no subscriber. */
  confirmsSubscriber: boolean;
  /** A reader connects under a client id, which also names its subscription. */
  clientIds: boolean;
  /** A new connection takes a client id from the one that has it, instead of being refused. */
  clientIdTakeover: boolean;
  /** The members of a share group read one subscription, instead of having a session each. */
  groupSubscriptions: boolean;
  /** Every new subscription is sent the retained messages. */
  sendsRetained: boolean;
  /** A topic source's dead letters go to a topic. All others go to a queue. */
  deadLetterTopics: boolean;
  /** It can take part in exactly once. */
  transactions: boolean;
  /** It reads in units of work, of which it can have several. */
  units: boolean;
  /** It reads and sets MQ's message descriptor, and can browse or get a message by its ids. */
  descriptors: boolean;
  /** It can inquire about objects, and send PCF. */
  commands: boolean;
  /** It can publish a retained message. */
  retains: boolean;
}

const MQTT_3_1_1: Capabilities = {
  queues: false,
  remoteQueues: false,
  topicObjects: false,
  selectors: false,
  qos: true,
  subLevels: false,
  confirmsSubscriber: false,
  clientIds: true,
  clientIdTakeover: true,
  groupSubscriptions: false,
  sendsRetained: true,
  deadLetterTopics: true,
  transactions: true,
  units: false,
  descriptors: false,
  commands: false,
  retains: true,
};

const MQTT_5: Capabilities = { ...MQTT_3_1_1, confirmsSubscriber: true };

const NATIVE: Capabilities = {
  ...MQTT_3_1_1,
  queues: true,
  selectors: true,
  qos: false,
  clientIdTakeover: false,
  groupSubscriptions: true,
};

const MQ: Capabilities = {
  queues: true,
  remoteQueues: true,
  topicObjects: true,
  selectors: true,
  qos: false,
  subLevels: true,
  confirmsSubscriber: false,
  clientIds: false,
  clientIdTakeover: false,
  groupSubscriptions: true,
  sendsRetained: false,
  deadLetterTopics: false,
  transactions: true,
  units: true,
  descriptors: true,
  commands: true,
  retains: true,
};

/** MQ's AMQP channel. Its container id takes over like a client id, but only a durable subscriber has a fixed one. */
const AMQP: Capabilities = {
  ...MQ,
  remoteQueues: false,
  selectors: false,
  subLevels: false,
  clientIdTakeover: true,
  transactions: false,
  units: false,
  descriptors: false,
  commands: false,
  retains: false,
};

const BY_PROTOCOL: Record<Protocol, Capabilities> = { mqtt: MQTT_3_1_1, native: NATIVE, mq: MQ, amqp: AMQP };
const BY_SIDE: Record<Side, Capabilities[]> = { amlen: [MQTT_3_1_1, MQTT_5, NATIVE], mq: [MQ, AMQP] };

export const protocolOfDriver = (driver: string): Protocol => (driver === 'amqp' ? 'amqp' : 'mq');

export const capabilitiesOfDriver = (driver: string): Capabilities => BY_PROTOCOL[protocolOfDriver(driver)];

/** `protocol` is the one for topics. A broker's queues always use the native protocol. */
export function protocolFor(kind: EndKind, { protocol }: { protocol: Protocol }): Protocol {
  return kind === 'queue' && !BY_PROTOCOL[protocol].queues ? 'native' : protocol;
}

export const usesMqtt = (kind: EndKind, server: { protocol: Protocol }): boolean =>
  protocolFor(kind, server) === 'mqtt';

/** MQTT counts as 3.1.1 unless it is set to 5, since `auto` may fall back. */
export function capabilitiesOf(
  server: { protocol: Protocol; mqttVersion?: string },
  kind: EndKind = 'topic',
): Capabilities {
  const protocol = protocolFor(kind, server);
  return protocol === 'mqtt' && server.mqttVersion === '5' ? MQTT_5 : BY_PROTOCOL[protocol];
}

/** True if any connector of the side can. For a rule's end, whose protocol only the wiring decides. */
export const sideSupports = (side: Side, capability: keyof Capabilities): boolean =>
  BY_SIDE[side].some((capabilities) => capabilities[capability]);

export function deadLetterKind(side: Side, source: EndKind): 'topic' | 'queue' {
  return source !== 'queue' && sideSupports(side, 'deadLetterTopics') ? 'topic' : 'queue';
}
