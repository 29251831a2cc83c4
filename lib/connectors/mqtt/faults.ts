// What goes wrong with an MQTT broker, in the words that users see.
import { Fault, textOf, type Explanation, type FaultKind } from '../../common/errors';
import { SEE_BROKER_LOG, socketClosed, type Stage } from '../broker/faults';
import { addressOf, type BrokerTarget } from '../broker/target';

/**
 * `refused`: in the CONNACK. `dropped`: with no reason, or one that may concern what we sent.
 * `disconnected`: with any other reason.
 */
type Ending = 'refused' | 'dropped' | 'disconnected';

/** The broker ended the connection. An outage, a timeout or our own close is a plain Fault. */
export class ConnectionFault extends Fault {
  constructor(
    { kind, code, reason, cure }: Explanation & { kind: FaultKind },
    readonly ending: Ending,
    /** The broker's return or reason code. */
    readonly reasonCode?: number,
  ) {
    super(kind, code, reason, cure);
  }
}

export function wasDropped(fault: Fault | undefined): fault is ConnectionFault {
  return fault instanceof ConnectionFault && fault.ending === 'dropped';
}

export function wasRefused(fault: Fault): fault is ConnectionFault {
  return fault instanceof ConnectionFault && fault.ending === 'refused';
}

/** Without a kind and a cure, it is a `connection` fault that may pass. */
type Meaning = readonly [code: string, name: string, kind?: FaultKind, cure?: string];

const LOGIN = 'Check the user and password, and that the broker lets this user and client id connect.';
const VERSION = 'Set the MQTT version to "auto", or to one that the broker speaks.';
const CLIENT_ID = 'Choose a client id prefix that the broker accepts: short, of letters and digits.';
const MOVED = 'Set the host and port to those of the broker now in use.';
const RIGHTS = 'Grant this user and client id the right in the policies of the broker.';

const NOT_AUTHORIZED = 0x87;
const TOPIC_INVALID = 0x90;
const QUOTA_EXCEEDED = 0x97;
const VERSION_CODES = [0x01, 0x84];

/** Return codes of MQTT 3.1.1 (below 0x80) and reason codes of MQTT 5, and what each means for a connection. */
const MEANINGS: Partial<Record<number, Meaning>> = {
  0x00: ['MQTT_NORMAL_DISCONNECTION', 'normal disconnection'],
  0x01: ['MQTT_VERSION_NOT_SUPPORTED', 'unsupported protocol version', 'config', VERSION],
  0x02: ['MQTT_CLIENT_ID_INVALID', 'client id not valid', 'config', CLIENT_ID],
  0x03: ['MQTT_SERVER_UNAVAILABLE', 'server unavailable'],
  0x04: ['MQTT_BAD_LOGIN', 'bad user name or password', 'config', LOGIN],
  0x05: ['MQTT_NOT_AUTHORIZED', 'not authorised', 'config', LOGIN],
  0x80: ['MQTT_UNSPECIFIED_ERROR', 'unspecified error'],
  0x81: ['MQTT_MALFORMED_PACKET', 'malformed packet'],
  0x82: ['MQTT_PROTOCOL_ERROR', 'protocol error'],
  0x83: ['MQTT_IMPLEMENTATION_ERROR', 'implementation specific error'],
  0x84: ['MQTT_VERSION_NOT_SUPPORTED', 'unsupported protocol version', 'config', VERSION],
  0x85: ['MQTT_CLIENT_ID_INVALID', 'client id not valid', 'config', CLIENT_ID],
  0x86: ['MQTT_BAD_LOGIN', 'bad user name or password', 'config', LOGIN],
  0x87: ['MQTT_NOT_AUTHORIZED', 'not authorised', 'config', LOGIN],
  0x88: ['MQTT_SERVER_UNAVAILABLE', 'server unavailable'],
  0x89: ['MQTT_SERVER_BUSY', 'server busy'],
  0x8a: ['MQTT_BANNED', 'banned', 'config', 'Ask the administrator of the broker to lift the ban.'],
  0x8b: ['MQTT_SERVER_SHUTTING_DOWN', 'server shutting down'],
  0x8c: [
    'MQTT_BAD_AUTHENTICATION_METHOD',
    'bad authentication method',
    'config',
    'Let the broker accept a password or a client certificate.',
  ],
  0x8d: [
    'MQTT_KEEP_ALIVE_TIMEOUT',
    'keep-alive timeout',
    'connection',
    'Raise the keep-alive if this recurs.',
  ],
  0x8e: [
    'MQTT_SESSION_TAKEN_OVER',
    'another client took over this client id',
    'config',
    'Stop the other client, or give each Node-RED its own client id prefix.',
  ],
  0x8f: ['MQTT_TOPIC_FILTER_INVALID', 'topic filter invalid', 'config', 'Correct the source topic.'],
  0x90: ['MQTT_TOPIC_NAME_INVALID', 'topic name invalid'],
  0x93: ['MQTT_RECEIVE_MAXIMUM_EXCEEDED', 'receive maximum exceeded'],
  0x95: ['MQTT_PACKET_TOO_LARGE', 'packet too large'],
  0x96: ['MQTT_MESSAGE_RATE_TOO_HIGH', 'message rate too high'],
  0x97: ['MQTT_QUOTA_EXCEEDED', 'quota exceeded'],
  0x98: ['MQTT_ADMINISTRATIVE_ACTION', 'administrative action'],
  0x99: ['MQTT_PAYLOAD_FORMAT_INVALID', 'payload format invalid'],
  0x9a: ['MQTT_RETAIN_NOT_SUPPORTED', 'retain not supported'],
  0x9b: ['MQTT_QOS_NOT_SUPPORTED', 'QoS not supported'],
  0x9c: ['MQTT_USE_ANOTHER_SERVER', 'use another server', 'config', MOVED],
  0x9d: ['MQTT_SERVER_MOVED', 'server moved', 'config', MOVED],
  0x9e: [
    'MQTT_SHARING_NOT_SUPPORTED',
    'shared subscriptions not supported',
    'config',
    'Use a source topic without "$share".',
  ],
  0x9f: ['MQTT_CONNECTION_RATE_EXCEEDED', 'connection rate exceeded'],
  0xa0: ['MQTT_MAXIMUM_CONNECT_TIME', 'maximum connect time'],
  0xa2: [
    'MQTT_WILDCARDS_NOT_SUPPORTED',
    'wildcard subscriptions not supported',
    'config',
    'Use a source topic without wildcards.',
  ],
};

/** The DISCONNECT codes with which brokers refuse a PUBLISH. */
const MAY_BLAME_A_PUBLISH = [0x80, 0x81, 0x82, 0x83, 0x87, 0x90, 0x95, 0x99, 0x9a, 0x9b];

/** `event` is the start of the reason. */
function explain(event: string, reasonCode: number): Explanation & { kind: FaultKind } {
  const [code, name, kind = 'connection', cure = SEE_BROKER_LOG] = MEANINGS[reasonCode] ?? [
    'MQTT_UNKNOWN_CODE',
    'code',
  ];
  const hex = reasonCode.toString(16).toUpperCase().padStart(2, '0');
  return { kind, code, reason: `${event}: ${name} (0x${hex})`, cure };
}

export function connectRefused(target: BrokerTarget, reasonCode: number): Fault {
  const refusal = explain(`${addressOf(target)} refused the connection`, reasonCode);
  return new ConnectionFault(refusal, 'refused', reasonCode);
}

export function refusesVersion(fault: Fault): boolean {
  return wasRefused(fault) && VERSION_CODES.includes(fault.reasonCode ?? 0);
}

export function disconnected(target: BrokerTarget, reasonCode: number): Fault {
  const ending = explain(`${addressOf(target)} disconnected`, reasonCode);
  if (!MAY_BLAME_A_PUBLISH.includes(reasonCode))
    return new ConnectionFault(ending, 'disconnected', reasonCode);
  // If it is the login that is no longer authorised, the next CONNACK will say so.
  return new ConnectionFault({ ...ending, kind: 'connection', cure: SEE_BROKER_LOG }, 'dropped', reasonCode);
}

export function notMqtt(target: BrokerTarget, error: unknown): Fault {
  const reason = `${addressOf(target)} sent what is not valid MQTT (${textOf(error)})`;
  const cure = 'Check that this is an MQTT port, and whether it needs TLS.';
  return new ConnectionFault({ kind: 'connection', code: 'NOT_MQTT', reason, cure }, 'dropped');
}

export function connectionLost(target: BrokerTarget, stage: Stage, error: Error | undefined): Fault {
  const fault = socketClosed(target, stage, error, {
    handshake: `Check that this is an MQTT port, and whether it needs ${target.tls ? 'a client certificate' : 'TLS'}.`,
    connected:
      'The bridge reconnects by itself; if this recurs, look for another client with this client id.',
  });
  return stage !== 'connecting' && fault.kind === 'connection'
    ? new ConnectionFault(fault, 'dropped')
    : fault;
}

export function subscribeRefused(filter: string, reasonCode: number): Fault {
  const { kind, code, reason, cure } = explain(
    `the broker refused the subscription to "${filter}"`,
    reasonCode,
  );
  if (reasonCode === QUOTA_EXCEEDED)
    return new Fault('busy', code, reason, 'Remove unused subscriptions, or raise the quota.');
  const isSpecific = kind === 'config' && reasonCode !== NOT_AUTHORIZED;
  return new Fault('config', code, reason, isSpecific ? cure : `Check the source topic. ${RIGHTS}`);
}

export function unsubscribeRefused(filter: string, reasonCode: number): Fault {
  const { code, reason } = explain(`the broker refused to end the subscription to "${filter}"`, reasonCode);
  return reasonCode === NOT_AUTHORIZED
    ? new Fault('config', code, reason, RIGHTS)
    : new Fault('busy', code, reason, SEE_BROKER_LOG);
}

export function subscribeDowngraded(filter: string): Fault {
  const reason = `the broker grants only QoS 0 for "${filter}", which can lose messages`;
  const cure = 'Allow QoS 1 in the broker, or subscribe at QoS 0 and accept losses.';
  return new Fault('config', 'MQTT_QOS_NOT_SUPPORTED', reason, cure);
}

export const NO_QOS_2 = new Fault(
  'config',
  'MQTT_QOS_2_NOT_SUPPORTED',
  'the broker does not allow QoS 2, which exactly once needs',
  'Allow it in the broker, or set Delivery to auto or at least once.',
);

/** True for the codes that blame the topic, and so whoever chose it. */
export function blamesTopic(reasonCode: number | undefined): reasonCode is number {
  return reasonCode === NOT_AUTHORIZED || reasonCode === TOPIC_INVALID;
}

/** True for the codes that blame the packet: malformed, too large, wrongly flagged as text, or retained. */
export function blamesMessage(reasonCode: number | undefined): boolean {
  return [0x81, 0x82, 0x95, 0x99, 0x9a].includes(reasonCode ?? 0);
}

/** What a refusing PUBACK, PUBREC or PUBCOMP means. */
export function publishRefused(topic: string, reasonCode: number, chosenByMessage: boolean): Fault {
  const { code, reason } = explain(`the broker refused a message for "${topic}"`, reasonCode);
  const fault = (kind: FaultKind, cure: string): Fault => new Fault(kind, code, reason, cure);
  const kindOfTopic = chosenByMessage ? 'message' : 'config';
  if (reasonCode === NOT_AUTHORIZED) return fault(kindOfTopic, RIGHTS);
  if (reasonCode === TOPIC_INVALID)
    return fault(kindOfTopic, 'Change the topic: Amlen allows 32 levels and no leading "$".');
  // MQTT allows this code in no PUBACK, but Mosquitto sends it.
  if (reasonCode === 0x95) return fault('message', 'Raise the size limit of the broker, or send less.');
  if (reasonCode === 0x99) return fault('message', 'Send the payload as bytes, not as text.');
  if (reasonCode === QUOTA_EXCEEDED)
    return fault('busy', 'Drain or remove the full subscription on that topic.');
  // The code does not blame the message, so it is retried.
  return fault('busy', SEE_BROKER_LOG);
}

// The limits on backlogs, worded the same way for a status, the log and `check`.

/** The default of `max_queued_messages`. The broker does not say what it is set to. */
export const DEFAULT_QUEUE = 1000;
export const QUEUE_LIMIT = `Mosquitto drops the messages beyond max_queued_messages that wait for one client, by default ${DEFAULT_QUEUE}.`;
export const QUEUE_CURE = 'To keep them all, set max_queued_messages 0 in mosquitto.conf.';
export const EXPIRY_CURE =
  'Raise its limit on session expiry (MaxSessionExpiryInterval in Amlen) above the longest stop.';

const UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

function durationOf(seconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => seconds >= each && seconds % each === 0) ?? ['s', 1];
  return `${seconds / length} ${unit}`;
}

export const messages = (count: number): string => `${count} message${count === 1 ? '' : 's'}`;

export const expiryReason = (seconds: number): string =>
  `the broker caps session expiry, and discards a backlog ${durationOf(seconds)} after a disconnect`;
