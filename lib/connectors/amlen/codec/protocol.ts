// The numbers of Amlen's native protocol, which its JMS client and its MQ bridge speak.

export const CLIENT_VERSION = 1_010_000;
export const SERVER_VERSION = 2_000_000;

export const ACTION = {
  /** From the server, a delivery. From a client it gets no reply, and so can lose a message silently. */
  send: 1,
  sendWait: 2,
  sendTo: 3,
  sendToWait: 4,
  reply: 9,
  connect: 10,
  start: 11,
  disconnect: 13,
  createSession: 14,
  closeSession: 15,
  createConsumer: 16,
  subscribe: 18,
  unsubscribe: 19,
  closeConsumer: 20,
  createProducer: 21,
  closeProducer: 22,
  rollback: 25,
  commit: 26,
  ack: 27,
  ackWait: 28,
  recover: 29,
  beginLocal: 31,
  resumeSession: 34,
  asyncError: 36,
  resumeConsumer: 37,
  hello: 40,
  listSubscriptions: 51,
  xaStart: 52,
  xaEnd: 53,
  xaPrepare: 54,
  xaRecover: 55,
  xaCommit: 56,
  xaRollback: 57,
  xaForget: 58,
} as const;

/** What a frame's `item` is the id of. */
export const ITEM_TYPE = { delivery: 0, connection: 1, session: 2, consumer: 3, producer: 4 } as const;

export const DESTINATION_KIND = { queue: 1, topic: 2 } as const;

export const SESSION_MODE = { transacted: 0, autoAcknowledge: 1, clientAcknowledge: 2 } as const;

export const BODY_TYPE = {
  none: 1,
  bytes: 2,
  map: 3,
  object: 4,
  stream: 5,
  text: 6,
  nullText: 7,
  /** Text that MQTT 5 subscribers get with the payload format indicator. */
  mqttText: 18,
  /** Sent with the retain flags, it clears the retained message. */
  clearRetained: 32,
} as const;

export const FLAG = {
  /** A mask for 0, 1 or 2, as MQTT's QoS. */
  reliability: 0x03,
  retain: 0x08,
  /** On a delivery: nothing more comes until the consumer is resumed. */
  paused: 0x10,
  expires: 0x20,
  /** With `retain`. On a send: store it. On a delivery: a stored copy, given to a new subscription. */
  stored: 0x40,
  persistent: 0x80,
} as const;

export const SYSTEM_PROPERTY = {
  timestamp: 2,
  expiresAt: 3,
  messageId: 4,
  correlationId: 5,
  type: 6,
  replyToQueue: 7,
  replyToTopic: 8,
  topic: 9,
  serverTime: 22,
  serverId: 23,
} as const;

/** The values of the property `SubscriptionShared`. */
export const SHARING = {
  withinClient: 'True',
  withinClientNonDurable: 'NonDurable',
  global: 'GlobalShared',
} as const;

export const XA_FLAG = {
  none: 0,
  join: 0x0020_0000,
  endScan: 0x0080_0000,
  startScan: 0x0100_0000,
  suspend: 0x0200_0000,
  success: 0x0400_0000,
  resume: 0x0800_0000,
  fail: 0x2000_0000,
} as const;

export const MAX_TOPIC_LEVELS = 32;

export const RC = {
  ok: 0,
  destinationFull: 14,
  rolledBack: 15,
  destinationInUse: 18,
  heuristicCommit: 31,
  heuristicRollback: 32,
  outOfMemory: 103,
  storeFull: 104,
  notValidNow: 105,
  notFound: 113,
  clientIdMissing: 120,
  clientIdInUse: 121,
  destinationNotValid: 124,
  destinationMissing: 126,
  clientIdOwnedByMqtt: 131,
  tooManyConsumers: 154,
  notAuthorised: 180,
  notAuthenticated: 181,
  branchInUse: 206,
  invalidParameter: 207,
  invalidOperation: 208,
  singleConsumer: 210,
  sendNotAllowed: 211,
  sharedWithOtherFilter: 212,
  badSelector: 252,
  tooLarge: 287,
  systemTopic: 289,
  otherSharingMode: 290,
} as const;

const SELECTOR_CODES = { first: 241, last: 259 };

/** The server has a code for each kind of selector error. This maps them all to one. */
export function generalCode(code: number): number {
  return code >= SELECTOR_CODES.first && code <= SELECTOR_CODES.last ? RC.badSelector : code;
}
