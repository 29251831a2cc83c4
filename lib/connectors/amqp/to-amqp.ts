import type { Typed } from 'rhea';
import { Fault } from '../../common/errors';
import { GROUP_PROPERTIES, SEGMENT_FLAGS } from '../../message/group';
import {
  DEFAULT_PRIORITY,
  formatAddress,
  MAX_PRIORITY,
  ORIGINAL_TOPIC,
  type Address,
  type Body,
  type Headers,
  type Message,
  type NamedValue,
  type TypedValue,
} from '../../message/message';
import { UTF_8 } from '../../rules/labels';
import { unwritable } from '../mq/codec/faults';
import { FORMAT } from '../mq/codec/headers';
import { isBlankId } from '../mq/codec/mqmd';
import { escapeNames } from '../mq/codec/property-names';
import { checkedFields, checkedLabels, correlIdOf, EXPIRY } from '../mq/convert/descriptor';
import { JAVA_OBJECT, MAX_TTL } from './from-amqp';
import {
  HEADER,
  mapOf,
  nothing,
  PROPERTY,
  SECTION,
  stringOf,
  types,
  type Fields,
  type Section,
  type Sections,
} from './sections';

export interface ToAmqpOptions {
  messageId: string | Buffer;
  /** False leaves the properties out, so that MQ gives the message no RFH2 for them. */
  withProperties: boolean;
  /** The connection's own. */
  queueManager: string;
  now: number;
}

function needsClient(reason: string): Fault {
  return new Fault('message', 'AMQP_CANNOT_CARRY', reason, 'Send it through the ibmmq driver.');
}

function typedOf(typed: TypedValue): Typed {
  switch (typed.type) {
    case 'null':
      return nothing();
    case 'boolean':
      return types.wrap_boolean(typed.value);
    case 'int8':
      return types.wrap_byte(typed.value);
    case 'int16':
      return types.wrap_short(typed.value);
    case 'int32':
      return types.wrap_int(typed.value);
    case 'int64': {
      const bytes = Buffer.alloc(8);
      bytes.writeBigInt64BE(typed.value);
      return types.wrap_long(bytes);
    }
    case 'float32':
      return types.wrap_float(typed.value);
    case 'float64':
      return types.wrap_double(typed.value);
    case 'char':
      return types.wrap_char(typed.value.codePointAt(0) ?? 0);
    case 'string':
      return types.wrap_string(typed.value);
    case 'bytes':
      return types.wrap_binary(typed.value);
  }
}

export const keysAndValues = (values: readonly NamedValue[]): Typed[] =>
  values.flatMap((value) => [types.wrap_string(value.name), typedOf(value)]);

export function sectionOf(body: Body): Section {
  switch (body.type) {
    case 'text':
      return { code: SECTION.value, content: stringOf(body.data) };
    case 'none':
      return { code: SECTION.value, content: nothing() };
    case 'map':
      return { code: SECTION.value, content: mapOf(keysAndValues(body.entries)) };
    case 'stream':
      return { code: SECTION.sequence, content: types.wrap_list(body.values.map(typedOf)) };
    default:
      return { code: SECTION.data, content: types.wrap_binary(body.data) };
  }
}

/** The channel labels text as MQSTR in UTF-8, and bytes not at all. Any other label would be lost. */
function checkLabels({ body, labels, mqBody, formerLabels }: Message): void {
  const kept = body.type === 'bytes' ? (mqBody ?? formerLabels) : undefined;
  const { format = kept?.format ?? FORMAT.none, ccsid = UTF_8 } = checkedLabels(labels);
  const isPlain = format === FORMAT.none || (format === FORMAT.text && body.type === 'text');
  if (!isPlain || ccsid !== UTF_8) throw needsClient('its body has a format or CCSID that AMQP cannot state');
}

/** As in a put, the descriptor's fields outrank the headers. */
function headersOf({ headers, mqmd }: Message, now: number): Headers {
  if (!mqmd) return headers;
  const { Priority = -1, Expiry, CorrelId, ReplyToQ, ReplyToQMgr, MsgFlags = 0 } = checkedFields(mqmd);
  if (MsgFlags & SEGMENT_FLAGS) throw needsClient('it is a segment, which AMQP cannot state');
  const merged = { ...headers };
  if (Priority >= 0) merged.priority = Math.min(Priority, MAX_PRIORITY);
  if (Expiry !== undefined) merged.expiresAt = Expiry < 0 ? undefined : now + Expiry * EXPIRY.unitMs;
  const stated = headers.correlationId === undefined ? undefined : correlIdOf(headers.correlationId);
  const isLong = headers.correlationId !== undefined && !stated;
  if (CorrelId && !isBlankId(CorrelId) && !isLong && !stated?.equals(CorrelId))
    merged.correlationId = CorrelId;
  if (ReplyToQ) merged.replyTo = { kind: 'queue', name: ReplyToQ, queueManager: ReplyToQMgr };
  else if (ReplyToQ === '' && headers.replyTo?.kind === 'queue') merged.replyTo = undefined;
  return merged;
}

const isLocal = ({ queueManager }: Address, own: string): boolean => !queueManager || queueManager === own;
const idOf = (id: string | Buffer): Typed =>
  Buffer.isBuffer(id) ? types.wrap_binary(id) : types.wrap_string(id);

function applicationPropertiesOf(
  { properties, origin }: Message,
  destination: Address,
  fields: Fields,
): Typed[] {
  const rest = properties.filter(({ name, type, value }) => {
    if (name === GROUP_PROPERTIES.id && type === 'string' && !fields[PROPERTY.groupId])
      fields[PROPERTY.groupId] = types.wrap_string(value);
    else if (name === GROUP_PROPERTIES.sequence && /^[1-9]\d{0,8}$/.test(String(value)))
      fields[PROPERTY.groupSequence] = types.wrap_uint(Number(value));
    else return true;
    return false;
  });
  const moves =
    origin?.kind === 'topic' && (destination.kind !== 'topic' || destination.name !== origin.name);
  if (moves && !rest.some(({ name }) => name === ORIGINAL_TOPIC))
    rest.push({ name: ORIGINAL_TOPIC, type: 'string', value: origin.name });
  return keysAndValues(escapeNames(rest));
}

/** Throws a `message` Fault for what the channel cannot carry. */
export function toAmqp(message: Message, destination: Address, options: ToAmqpOptions): Sections {
  const { now, queueManager } = options;
  if (!isLocal(destination, queueManager))
    throw needsClient('it is for another queue manager, which AMQP cannot name');
  checkLabels(message);
  const headers = headersOf(message, now);
  const { priority = DEFAULT_PRIORITY, expiresAt, correlationId, replyTo, type, timestamp } = headers;
  if (!Number.isInteger(priority) || priority < 0 || priority > MAX_PRIORITY)
    throw unwritable('PRIORITY_INVALID', `the priority must be a whole number from 0 to ${MAX_PRIORITY}`);
  if (Number.isNaN(expiresAt)) throw unwritable('EXPIRY_INVALID', 'the expiry is not a number');

  const header: Fields = [];
  const properties: Fields = [];
  header[HEADER.durable] = types.wrap_boolean(message.persistent);
  header[HEADER.priority] = types.wrap_ubyte(priority);
  if (expiresAt !== undefined && expiresAt < Number.MAX_SAFE_INTEGER) {
    const ttl = Math.max(1, Math.ceil(expiresAt - now));
    // Cutting a longer time to fit would expire the message early.
    if (ttl < MAX_TTL) header[HEADER.ttl] = types.wrap_uint(ttl);
    properties[PROPERTY.expiresAt] = types.wrap_timestamp(now + ttl);
  }
  properties[PROPERTY.messageId] = idOf(options.messageId);
  // MQ needs it as well as the link's target.
  properties[PROPERTY.to] = types.wrap_string(destination.name);
  if (type !== undefined) properties[PROPERTY.subject] = types.wrap_string(type);
  if (correlationId !== undefined) properties[PROPERTY.correlationId] = idOf(correlationId);
  if (replyTo) {
    const isPlain = replyTo.kind === 'queue' && isLocal(replyTo, queueManager);
    properties[PROPERTY.replyTo] = types.wrap_string(isPlain ? replyTo.name : formatAddress(replyTo));
  }
  if (message.body.type === 'object') properties[PROPERTY.contentType] = types.wrap_symbol(JAVA_OBJECT);
  const createdAt = Math.round(timestamp ?? NaN);
  if (Number.isSafeInteger(createdAt)) properties[PROPERTY.createdAt] = types.wrap_timestamp(createdAt);
  const applicationProperties = options.withProperties
    ? applicationPropertiesOf(message, destination, properties)
    : [];
  return { header, properties, applicationProperties, body: [sectionOf(message.body)] };
}
