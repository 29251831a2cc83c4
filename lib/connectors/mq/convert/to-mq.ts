// Converts a message to an MQ put: its descriptor, RFH2 folders and body.
import { MAX_MESSAGE_BYTES, MIB } from '../../../common/sizes';
import { JMS_DELIVERY_MODE } from '../../../message/flow-message';
import { GROUP_PROPERTIES } from '../../../message/group';
import {
  DEFAULT_PRIORITY,
  MAX_PRIORITY,
  ORIGINAL_TOPIC,
  type Address,
  type Descriptor,
  type Headers,
  type Message,
  type NamedValue,
} from '../../../message/message';
import { checkMqName } from '../../../rules/names';
import type { Conversion } from '../../../rules/rule-types';
import { unwritable } from '../codec/faults';
import { strings, writeFolders } from '../codec/folders';
import { FORMAT, writeRfh2, type Labels } from '../codec/headers';
import { escapeNames } from '../codec/property-names';
import { lengthOf } from '../codec/put-data';
import { OWN_CODING } from '../codec/text';
import { MQC } from '../constants';
import { newRequestId, type PendingRequest } from '../pending-requests';
import type { Put } from '../session';
import { writeBody, type BodySettings } from './body';
import {
  checkedFields,
  correlIdOf,
  EXPIRY,
  hasContext,
  jmsIdOf,
  labelFields,
  putOrigin,
  textOrBytes,
} from './descriptor';
import { groupFieldsOf, isPartOfMessage, propertiesBeside } from './group';
import { uriOf } from './jms-uri';

const REPEATED_FROM_MQMD = ['Exp', 'Dlv', 'Pri'];

/** A larger body is not copied to join it to its header. */
const MAX_JOINED_BYTES = MIB;

const RFH2_LABELS: Labels = { ...OWN_CODING, format: FORMAT.rfh2 };

/** The out-node's settings. */
export interface PutSettings extends BodySettings {
  /** False for readers that expect the body at the first byte. Properties are then left out. */
  rfh2: boolean;
  /** The queue for replies to MQTT requests. If blank, a request is put like any other message. */
  replyToQueue: string;
  /** Default: `full`. */
  conversion?: Conversion;
  /** Use the topic's or queue's default, whatever the message says. */
  deferPriority?: boolean;
  deferPersistence?: boolean;
}

export interface ToMqOptions extends PutSettings {
  /** The connection's queue manager, for a reply-to queue that names none. */
  queueManager: string;
  now: number;
  /** The MsgId that an earlier try gave this request. */
  requestId?: Buffer;
}

export interface Converted {
  put: Put;
  /** To be remembered before the put, as the reply may come before the commit returns. */
  request?: PendingRequest & { msgId: Buffer };
}

/** Throws a `message` Fault for what MQ cannot carry. */
export function toMq(original: Message, destination: Address, options: ToMqOptions): Converted {
  const given = checkedFields(original.mqmd);
  const request = requestOf(original, given, options);
  let message = request ? asMqRequest(original, request, options.replyToQueue) : original;
  const properties =
    destination.kind === 'queue' ? propertiesBeside(given, message.properties) : message.properties;
  if (properties !== message.properties) message = { ...message, properties };
  const keepContext = hasContext(given);
  // A reply-to queue on the node needs fields that Amlen's bridge would not write.
  const isPlain = options.conversion === 'amlen' && !request;
  // Object spread, here and below, would cost as much as the rest of the conversion.
  const md = Object.assign(
    descriptorOf(message, options.now),
    isPlain ? undefined : conversationFields(message),
  );
  if (request) md.MsgId = request.msgId;
  Object.assign(
    md,
    keepContext ? putOrigin(options.now) : undefined,
    given,
    groupFieldsOf(given, destination),
  );
  if (options.deferPriority) md.Priority = MQC.MQPRI_PRIORITY_AS_Q_DEF;
  if (options.deferPersistence) md.Persistence = MQC.MQPER_PERSISTENCE_AS_Q_DEF;

  const body = writeBody(message, options);
  let { labels } = body;
  let data: Put['data'] = body.data;
  // An RFH2 would end up inside the reassembled message, and move the offsets.
  const isPart = isPartOfMessage(md);
  if (isPart && options.rfh2 && properties.length > 0)
    throw unwritable('MQMD_INVALID', 'mqmd.MsgFlags marks a segment, which cannot have properties');
  if (options.rfh2 && !isPart && message.reply !== 'plain' && !goesBare(message)) {
    const { queueManager, now } = options;
    const { domain } = body;
    const folders = foldersOf({ message, destination, md, given, isPlain, domain, queueManager, now });
    const header = writeRfh2(folders, labels, OWN_CODING);
    data = data.length > MAX_JOINED_BYTES ? { header, body: data } : Buffer.concat([header, data]);
    labels = RFH2_LABELS;
  }
  checkLength(lengthOf({ data }));

  const retain = message.retain && destination.kind === 'topic';
  return {
    put: { destination, md: Object.assign(md, labelFields(labels)), data, retain, keepContext },
    request,
  };
}

function requestOf(
  { headers, reply }: Message,
  given: Partial<Descriptor>,
  { replyToQueue, requestId }: ToMqOptions,
): Converted['request'] {
  const { replyTo, correlationId } = headers;
  if (!replyToQueue || reply || replyTo?.kind === 'queue' || given.ReplyToQ !== undefined) return undefined;
  if (!replyTo && correlationId === undefined) return undefined;
  const msgId = given.MsgId ?? requestId ?? newRequestId(correlationId, replyTo?.name);
  return { msgId, correlationId, replyTopic: replyTo?.name };
}

/**
 * Responders answer with the request's MsgId or with its correlation id. When both are the key of the
 * pending request, either finds the response topic. Without a response topic the message may itself be a
 * reply, which an MQ requester matches by its correlation id, so that id is kept.
 */
function asMqRequest(
  message: Message,
  request: NonNullable<Converted['request']>,
  replyToQueue: string,
): Message {
  const correlationId = request.replyTopic === undefined ? request.correlationId : jmsIdOf(request.msgId);
  const replyTo: Address = { kind: 'queue', name: replyToQueue };
  return { ...message, headers: { ...message.headers, correlationId, replyTo } };
}

function descriptorOf({ headers, persistent }: Message, now: number): Partial<Descriptor> {
  const { priority = DEFAULT_PRIORITY, expiresAt } = headers;
  if (!Number.isInteger(priority) || priority < 0 || priority > MAX_PRIORITY)
    throw unwritable('PRIORITY_INVALID', `the priority must be a whole number from 0 to ${MAX_PRIORITY}`);
  return {
    MsgType: MQC.MQMT_DATAGRAM,
    Persistence: persistent ? MQC.MQPER_PERSISTENT : MQC.MQPER_NOT_PERSISTENT,
    Priority: priority,
    Expiry: expiryOf(expiresAt, now),
  };
}

function conversationFields({ headers: { correlationId, replyTo } }: Message): Partial<Descriptor> {
  const CorrelId = correlationId === undefined ? undefined : correlIdOf(correlationId);
  return { ...(CorrelId && { CorrelId }), ...(replyTo && replyFields(replyTo)) };
}

function expiryOf(expiresAt: number | undefined, now: number): number {
  if (expiresAt === undefined) return EXPIRY.never;
  if (Number.isNaN(expiresAt)) throw unwritable('EXPIRY_INVALID', 'the expiry is not a number');
  return Math.min(Math.max(Math.ceil((expiresAt - now) / EXPIRY.unitMs), EXPIRY.least), EXPIRY.most);
}

/** A topic, or an Amlen queue whose name MQ does not allow, travels in the RFH2 alone. */
function replyFields({ kind, name, queueManager = '' }: Address): Partial<Descriptor> {
  if (kind !== 'queue' || checkMqName(name) || (queueManager && checkMqName(queueManager))) return {};
  return { MsgType: MQC.MQMT_REQUEST, ReplyToQ: name, ReplyToQMgr: queueManager };
}

/**
 * An unchanged body in another application's format gets an RFH2 only for what the MQMD cannot carry. Its
 * reader, such as the IMS bridge, expects that format in the descriptor.
 */
function goesBare({ mqBody, properties, headers, origin }: Message): boolean {
  if (!mqBody || mqBody.format === FORMAT.none || mqBody.format === FORMAT.text) return false;
  const { type, replyTo, correlationId } = headers;
  return (
    mqBody.domain === undefined &&
    type === undefined &&
    properties.length === 0 &&
    origin?.kind !== 'topic' &&
    replyTo?.kind !== 'topic' &&
    (correlationId === undefined || correlIdOf(correlationId) !== undefined)
  );
}

/** What the RFH2 folders are written from. */
interface Outbound {
  message: Message;
  destination: Address;
  /** The descriptor as it will be put, which the folders must not contradict. */
  md: Partial<Descriptor>;
  /** The part of it that came from `message.mqmd`. */
  given: Partial<Descriptor>;
  /** Write only what Amlen's own bridge writes. */
  isPlain: boolean;
  domain?: string;
  queueManager: string;
  now: number;
}

function foldersOf(outbound: Outbound): string[] {
  const { message, destination, md, domain, isPlain } = outbound;
  const { headers, properties } = message;
  const correlationId = correlationIdOf(outbound);
  const isBinary = Buffer.isBuffer(correlationId);
  const groupId = properties.find(isGroupId);
  const sequence = properties.find(isGroupSequence);

  const deliveryMode = message.persistent ? JMS_DELIVERY_MODE.persistent : JMS_DELIVERY_MODE.nonPersistent;
  const jms = strings({
    Dst: isPlain && destination.kind === 'topic' ? undefined : uriOf(destination),
    Rto: replyToOf(outbound),
    Tms: wholeOrNone(headers.timestamp),
    Exp: wholeOrNone(expiresAtOf(outbound)),
    Cid: isBinary ? jmsIdOf(correlationId) : correlationId,
    Dlv: md.Persistence === MQC.MQPER_PERSISTENCE_AS_Q_DEF ? undefined : deliveryMode,
    Pri: jmsPriorityOf(md),
    Gid: groupId?.value?.toString(),
    Seq: sequence?.value?.toString(),
  });

  const mqtt: NamedValue[] = [];
  if (message.qos === 1 && !message.isQosAssumed && md.Persistence !== MQC.MQPER_PERSISTENCE_AS_Q_DEF)
    mqtt.push({ name: 'qos', type: 'int32', value: 1 });
  // `Cid` is text, so binary data cannot be told from a text id that looks like its hex form.
  if (isBinary && !isPlain) mqtt.push({ name: 'correlationData', type: 'bytes', value: correlationId });

  const usr = properties.filter((property) => property !== groupId && property !== sequence);
  return writeFolders({
    mcd: strings({ Msd: domain, Type: headers.type }),
    jms: isPlain ? jms.filter(({ name }) => !REPEATED_FROM_MQMD.includes(name)) : jms,
    usr: escapeNames(usr.concat(originalTopicOf(outbound))),
    mqtt,
  });
}

function jmsPriorityOf({ Priority = MQC.MQPRI_PRIORITY_AS_Q_DEF }: Partial<Descriptor>): number | undefined {
  return Priority === MQC.MQPRI_PRIORITY_AS_Q_DEF ? undefined : Math.min(Priority, MAX_PRIORITY);
}

function isGroupId({ name, type }: NamedValue): boolean {
  return name === GROUP_PROPERTIES.id && type === 'string';
}

/** From MQTT it comes as a string. */
function isGroupSequence({ name, value }: NamedValue): boolean {
  return name === GROUP_PROPERTIES.sequence && /^[1-9]\d{0,8}$/.test(String(value));
}

function originalTopicOf({ message: { origin, properties }, destination }: Outbound): NamedValue[] {
  const moves =
    origin?.kind === 'topic' && (destination.kind !== 'topic' || destination.name !== origin.name);
  if (!moves || properties.some(({ name }) => name === ORIGINAL_TOPIC)) return [];
  return strings({ [ORIGINAL_TOPIC]: origin.name });
}

/** JMS reads `Cid` before CorrelId, so it is left out where `mqmd` has put something else there. */
function correlationIdOf({ message, given }: Outbound): Headers['correlationId'] {
  const { correlationId } = message.headers;
  if (correlationId === undefined) return undefined;
  const correlId = correlIdOf(correlationId);
  if (correlId && given.CorrelId && !correlId.equals(given.CorrelId)) return undefined;
  return typeof correlationId === 'string' ? correlationId : textOrBytes(correlationId);
}

function replyToOf({ message, md, queueManager, isPlain }: Outbound): string | undefined {
  if (md.ReplyToQ)
    return uriOf({ kind: 'queue', name: md.ReplyToQ, queueManager: md.ReplyToQMgr || queueManager });
  const { replyTo } = message.headers;
  const wasCleared = replyTo?.kind === 'queue' && md.ReplyToQ === '';
  if (!replyTo || wasCleared) return undefined;
  return uriOf(isPlain ? { queueManager, ...replyTo } : replyTo);
}

function expiresAtOf({ message, given: { Expiry }, now }: Outbound): number | undefined {
  if (Expiry === undefined) return message.headers.expiresAt;
  return Expiry === EXPIRY.never ? undefined : now + Expiry * EXPIRY.unitMs;
}

function wholeOrNone(time = NaN): number | undefined {
  const whole = Math.round(time);
  return Number.isSafeInteger(whole) ? whole : undefined;
}

function checkLength(bytes: number): void {
  if (bytes <= MAX_MESSAGE_BYTES) return;
  const reason = `the message has ${bytes} bytes with its header, and MQ allows ${MAX_MESSAGE_BYTES} (100 MiB)`;
  throw unwritable('MQ_MESSAGE_TOO_LARGE', reason);
}
