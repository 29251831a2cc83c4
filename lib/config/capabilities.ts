import type { EndKind, Side } from '../rules/rule-types';

export type Protocol = 'mqtt' | 'native' | 'mq';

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
};

const BY_PROTOCOL: Record<Protocol, Capabilities> = { mqtt: MQTT_3_1_1, native: NATIVE, mq: MQ };
const BY_SIDE: Record<Side, Capabilities[]> = { amlen: [MQTT_3_1_1, MQTT_5, NATIVE], mq: [MQ] };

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
