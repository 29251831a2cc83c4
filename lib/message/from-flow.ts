import { ContentError } from '../common/errors';
import { isRecord } from '../common/records';
import { bodyOf, unconvertedError } from './body';
import { setRearrangedBody } from './byte-origin';
import { fieldsOf, JMS_DELIVERY_MODE, type FlowMessage, type Original } from './flow-message';
import {
  LABEL_FIELDS,
  newMessage,
  parseAddress,
  young,
  type Address,
  type Body,
  type Descriptor,
  type Headers,
  type Message,
  type NamedValue,
  type Qos,
} from './message';
import { contentOf } from './replaced-content';
import { bufferOf, isUnchanged, namedValuesOf } from './plain-values';

/** The descriptor's fields that repeat a header. */
const MQMD_HEADER_FIELDS: readonly [keyof Descriptor, keyof Headers][] = [
  ['MsgId', 'messageId'],
  ['CorrelId', 'correlationId'],
  ['ReplyToQ', 'replyTo'],
  ['ReplyToQMgr', 'replyTo'],
  ['Priority', 'priority'],
];

const INNER_PATHS = { jms: 'msg.jms', mqmd: 'msg.mqmd' } as const;
const NOTHING: FlowMessage = Object.freeze({});

/** Reads a field's value, or gives undefined if it is not of the kind that `expected` describes. */
interface Kind<T> {
  expected: string;
  read(value: unknown): T | undefined;
}

const TEXT: Kind<string> = {
  expected: 'text',
  read: (value) => (typeof value === 'string' ? value : undefined),
};
const RECORD: Kind<FlowMessage> = {
  expected: 'an object',
  read: (value) => (isRecord(value) ? value : undefined),
};
const ID: Kind<string | Buffer> = {
  expected: 'text or a Buffer',
  read: (value) =>
    ArrayBuffer.isView(value)
      ? bufferOf(value)
      : TEXT.read(typeof value === 'number' ? String(value) : value),
};

const whole = (least: number, most: number): Kind<number> => ({
  expected: `a whole number from ${least} to ${most}`,
  read(value) {
    const number = typeof value === 'string' ? Number(value) : value;
    return typeof number === 'number' && Number.isInteger(number) && number >= least && number <= most
      ? number
      : undefined;
  },
});

const QOS = whole(0, 2);
const PRIORITY = whole(0, 9);
const DELIVERY_MODE = whole(1, 2);
const MQ_PERSISTENCE = whole(0, 1);
const SECONDS = whole(0, 0xffff_ffff);
const TIME = whole(0, 8.64e15);

/** One object of a `msg` (the msg itself, `jms` or `mqmd`), with its values from when it entered the flow. */
class TrackedFields {
  readonly #path: string;

  constructor(
    path: string,
    readonly now: FlowMessage,
    readonly was: FlowMessage,
  ) {
    this.#path = path;
  }

  inner(name: keyof typeof INNER_PATHS): TrackedFields {
    const now = this.read(name, RECORD) ?? NOTHING;
    return new TrackedFields(INNER_PATHS[name], now, RECORD.read(this.was[name]) ?? NOTHING);
  }

  changed(name: string): boolean {
    const now = this.now[name];
    const was = this.was[name];
    return now !== was && !isUnchanged(now, was);
  }

  read<T>(name: string, kind: Kind<T>): T | undefined {
    const value = this.now[name];
    if (value === undefined || value === null || value === '') return undefined;
    const read = kind.read(value);
    if (read !== undefined) return read;
    throw new ContentError(
      'INVALID_MSG_FIELD',
      `${this.#path}.${name} is not ${kind.expected}`,
      'Correct it, or delete it.',
    );
  }

  /** The field if the flow set, changed or deleted it; else `kept`. */
  pick<T>(name: string, kind: Kind<T>, kept: T | undefined): T | undefined {
    return this.changed(name) ? this.read(name, kind) : kept;
  }
}

const then = <A, B>(kind: Kind<A>, convert: (value: A) => B): Kind<B> => ({
  expected: kind.expected,
  read(value) {
    const read = kind.read(value);
    return read === undefined ? undefined : convert(read);
  },
});

const ADDRESS = then(TEXT, parseAddress);
const RESPONSE_TOPIC = then(TEXT, (name): Address => ({ kind: 'topic', name }));
const FROM_NOW = then(SECONDS, (seconds) => Date.now() + seconds * 1000);

/** True if the flow has changed none of the fields that `headersOf` picks. Naming them is far faster than a loop. */
function hasSameHeaders(msg: TrackedFields, jms: TrackedFields): boolean {
  return (
    msg.now.messageExpiryInterval === msg.was.messageExpiryInterval &&
    isUnchanged(msg.now.correlationData, msg.was.correlationData) &&
    msg.now.responseTopic === msg.was.responseTopic &&
    msg.now.contentType === msg.was.contentType &&
    jms.now.expiration === jms.was.expiration &&
    jms.now.messageId === jms.was.messageId &&
    isUnchanged(jms.now.correlationId, jms.was.correlationId) &&
    jms.now.replyTo === jms.was.replyTo &&
    jms.now.type === jms.was.type &&
    jms.now.priority === jms.was.priority &&
    jms.now.timestamp === jms.was.timestamp
  );
}

/** A header has an MQTT name and a JMS name. The one that changed wins; MQTT's if both did. */
function headersOf(msg: TrackedFields, jms: TrackedFields, was: Headers): Headers {
  if (was.expiresAt !== 0 && hasSameHeaders(msg, jms)) return was;
  const expiresAt = msg.pick('messageExpiryInterval', FROM_NOW, jms.pick('expiration', TIME, was.expiresAt));
  return young({
    messageId: jms.pick('messageId', TEXT, was.messageId),
    correlationId: msg.pick('correlationData', ID, jms.pick('correlationId', ID, was.correlationId)),
    replyTo: msg.pick('responseTopic', RESPONSE_TOPIC, jms.pick('replyTo', ADDRESS, was.replyTo)),
    type: msg.pick('contentType', TEXT, jms.pick('type', TEXT, was.type)),
    priority: jms.pick('priority', PRIORITY, was.priority),
    // In JMS, 0 means that it never expires.
    expiresAt: expiresAt === 0 ? undefined : expiresAt,
    timestamp: jms.pick('timestamp', TIME, was.timestamp),
  });
}

/** A descriptor overrides the headers, so it must not keep a value that a header has replaced or removed. */
function descriptorOf(
  mqmd: TrackedFields,
  jms: TrackedFields,
  headers: Headers,
  was: Headers,
): Partial<Descriptor> | undefined {
  if (mqmd.now === NOTHING) return undefined;
  // A new message with a descriptor and no `jms` has not removed the headers: it never had them.
  const isStated = (header: keyof Headers): boolean => jms.now !== NOTHING || headers[header] !== undefined;
  const { Expiry, ...fields } = mqmd.now;
  // The original Expiry is out of date: `expiresAt` counts the time since.
  if ('Expiry' in mqmd.now && (!isStated('expiresAt') || mqmd.changed('Expiry'))) fields.Expiry = Expiry;
  for (const [field, header] of headers === was ? [] : MQMD_HEADER_FIELDS) {
    const isStale = isStated(header) && headers[header] !== was[header];
    if (isStale && !mqmd.changed(field)) Reflect.deleteProperty(fields, field);
  }
  return Object.keys(fields).length > 0 ? fields : undefined;
}

/**
 * A descriptor from MQ, which has a BackoutCount, describes the message as it came. So only the labels that
 * the flow changed in it count. In a descriptor of the flow's own making they all do.
 */
function labelsOf(mqmd: TrackedFields, was: Message['labels']): Message['labels'] {
  if (mqmd.now === NOTHING) return undefined;
  const isFromMq = mqmd.now.BackoutCount !== undefined;
  let labels: FlowMessage | undefined;
  for (const field of LABEL_FIELDS) {
    const value = isFromMq && !mqmd.changed(field) ? was?.[field] : mqmd.now[field];
    if (value !== undefined) (labels ??= {})[field] = value;
  }
  return labels;
}

/** Only a flow that asked for a Buffer can be trusted to change text that is not converted. */
function bodyIn({ payload }: FlowMessage, asked: unknown, original: Original | undefined): Body {
  if (!original) return bodyOf(payload, asked);
  const { message, form, text } = original;
  const { body, mqBody } = message;
  if (mqBody?.unconverted) {
    if (isUnchanged(payload, mqBody.data)) return body;
    if (form !== 'buffer') throw unconvertedError(mqBody);
  }
  return bodyOf(payload, asked, { body, form, text });
}

/**
 * A record is bytes from MQ in a named format. Bytes of its length count as an edit of it. Those of another
 * length may be a batch, a part or something new, so they are not given its format.
 */
function keepRecordLabels(message: Message, { body, mqBody, formerLabels }: Message): void {
  if (message.body.type !== 'bytes' || body.type !== 'bytes') return;
  if (formerLabels) message.formerLabels = formerLabels;
  if (!mqBody || mqBody.unconverted) return;
  const { format, ccsid, encoding } = mqBody;
  if (format === '' || format === 'MQSTR') return;
  const { data } = message.body;
  if (data.length === body.data.length) message.mqBody = young({ ...mqBody, data });
  else message.formerLabels = { format, ccsid, encoding };
}

function keepBodyFacts(
  message: Message,
  { mqBody, formerLabels, hasFlowBytes, hasMixedBytes }: Message,
): void {
  if (mqBody) message.mqBody = mqBody;
  if (formerLabels) message.formerLabels = formerLabels;
  if (hasFlowBytes) message.hasFlowBytes = true;
  if (hasMixedBytes) message.hasMixedBytes = true;
}

/** True if no node has changed the bytes of a part or a batch, or said what they are. */
function isAsRearranged(payload: unknown, jms: TrackedFields, data: Buffer): payload is Buffer {
  const { bodyType = 'bytes' } = jms.now;
  return (
    Buffer.isBuffer(payload) && (bodyType === 'bytes' || !jms.changed('bodyType')) && payload.equals(data)
  );
}

function statedPersistence(jms: TrackedFields, mqmd: TrackedFields): boolean | undefined {
  const persistence = mqmd.pick('Persistence', MQ_PERSISTENCE, undefined);
  if (persistence !== undefined) return persistence === 1;
  const deliveryMode = jms.pick('deliveryMode', DELIVERY_MODE, undefined);
  return deliveryMode === undefined ? undefined : deliveryMode === JMS_DELIVERY_MODE.persistent;
}

function isPersistent(
  msg: TrackedFields,
  jms: TrackedFields,
  mqmd: TrackedFields,
  qos: Qos,
  was?: Message,
): boolean {
  return statedPersistence(jms, mqmd) ?? (was && !msg.changed('qos') ? was.persistent : qos > 0);
}

/** The persistence that the flow set in `mqmd` or `jms`, if it did. */
export function persistenceSetIn(flowMessage: FlowMessage, original?: Original): boolean | undefined {
  const msg = new TrackedFields('msg', flowMessage, original ? fieldsOf(original) : NOTHING);
  return statedPersistence(msg.inner('jms'), msg.inner('mqmd'));
}

/** A value that is also in `typed` keeps the type that it has there. */
function propertiesOf(msg: TrackedFields, was: NamedValue[], typed: NamedValue[]): NamedValue[] {
  if (!msg.changed('userProperties')) return was;
  return namedValuesOf(msg.read('userProperties', RECORD) ?? {}, 'msg.userProperties', typed, true);
}

/** Whatever the flow left alone keeps its bytes and its type. Throws a ContentError for a field that cannot be sent. */
export function fromFlowMessage(flowMessage: FlowMessage, original?: Original): Message {
  const was = original?.message;
  const content = contentOf(flowMessage, original);
  const msg = new TrackedFields('msg', flowMessage, original ? fieldsOf(original) : NOTHING);
  const jms = msg.inner('jms');
  const mqmd = msg.inner('mqmd');
  const chosenQos = msg.read('qos', QOS) as Qos | undefined;
  const qos = chosenQos ?? 1;
  const headers = headersOf(msg, jms, was?.headers ?? {});
  const message = newMessage({
    body: bodyIn(flowMessage, jms.now.bodyType, content),
    origin: was?.origin,
    persistent: isPersistent(msg, jms, mqmd, qos, was),
    qos,
    retain: flowMessage.retain === true || flowMessage.retain === 'true',
    headers,
    properties: propertiesOf(msg, was?.properties ?? [], content?.message.properties ?? []),
  });
  message.mqmd = descriptorOf(mqmd, jms, headers, was?.headers ?? {});
  message.replyTopic = msg.pick('replyTopic', TEXT, was?.replyTopic);
  const { payload } = flowMessage;
  if (message.body === content?.message.body) {
    keepBodyFacts(message, content.message);
  } else if (original?.rearranged && isAsRearranged(payload, jms, original.rearranged.data)) {
    setRearrangedBody(message, payload, original.rearranged.origin);
  } else {
    if (content && (mqmd.now !== NOTHING || content !== original)) keepRecordLabels(message, content.message);
    if (message.body.type === 'bytes') message.hasFlowBytes = true;
  }
  const labels = labelsOf(mqmd, was?.labels);
  if (labels) message.labels = labels;
  if (chosenQos === undefined && !message.persistent) message.isQosAssumed = true;
  return message;
}
