import { isUtf8 } from 'node:buffer';
import type { Typed } from 'rhea';
import { Fault, textOf } from '../../common/errors';
import { GROUP_PROPERTIES } from '../../message/group';
import {
  MAX_PRIORITY,
  parseAddress,
  young,
  type Address,
  type Body,
  type Headers,
  type Message,
  type NamedValue,
  type TypedValue,
} from '../../message/message';
import { withoutUndefined } from '../../message/plain-values';
import { matchesFilter } from '../../rules/routing';
import { restoreNames } from '../mq/codec/property-names';
import { HEADER, PROPERTY, readSections, SECTION, typeOf, type Section, type Sections } from './sections';

/** MQ states this for a message that never expires. */
export const MAX_TTL = 2 ** 32 - 1;
export const JAVA_OBJECT = 'application/x-java-serialized-object';

interface Decoded {
  message: Message;
  redelivered: boolean;
  unreadable?: Fault;
}

function utf8Of(data: Buffer): Buffer {
  if (isUtf8(data)) return data;
  throw new RangeError('a string is not UTF-8');
}

/** An unsigned number becomes the next wider signed one. Throws for what JMS has no type for. */
function valueOf(typed: Typed): TypedValue {
  const value: unknown = typed.value;
  const type = typeOf(typed);
  const [number, bytes] = [value as number, value as Buffer];
  switch (type) {
    case 'null':
      return { type: 'null', value: null };
    case 'true':
    case 'false':
    case 'boolean':
      return { type: 'boolean', value: Boolean(value) };
    case 'byte':
      return { type: 'int8', value: number };
    case 'ubyte':
    case 'short':
      return { type: 'int16', value: number };
    case 'ushort':
    case 'int':
      return { type: 'int32', value: number };
    case 'uint':
    case 'timestamp':
    case 'long':
      return { type: 'int64', value: Buffer.isBuffer(value) ? value.readBigInt64BE() : BigInt(number) };
    case 'ulong': {
      const whole = Buffer.isBuffer(value) ? value.readBigUInt64BE() : BigInt(number);
      return whole < 2n ** 63n ? { type: 'int64', value: whole } : { type: 'string', value: String(whole) };
    }
    case 'float':
      return { type: 'float32', value: number };
    case 'double':
      return { type: 'float64', value: number };
    case 'charutf':
      return { type: number > 0xffff ? 'string' : 'char', value: String.fromCodePoint(number) };
    case 'str':
    case 'sym':
      return { type: 'string', value: utf8Of(bytes).toString() };
    case 'uuid':
      return {
        type: 'string',
        value: bytes.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
      };
    case 'vbin':
      return { type: 'bytes', value: bytes };
    default:
      throw new RangeError(`it holds a value of the type ${type}`);
  }
}

const plain = (field: Typed | undefined): TypedValue['value'] | undefined =>
  field && (valueOf(field).value ?? undefined);
export const textIn = (field: Typed | undefined): string | undefined => plain(field)?.toString();

function numberIn(field: Typed | undefined): number | undefined {
  const value = plain(field);
  return value === undefined ? undefined : Number(value);
}

/** Undefined for 0, and for what no date can hold. Senders state "never" in both ways. */
function timeIn(field: Typed | undefined): number | undefined {
  return new Date(numberIn(field) ?? 0).getTime() || undefined;
}

/** A key of another type would lose it, and could then be taken for another key. */
function namedValuesOf(items: readonly Typed[]): NamedValue[] {
  return items.flatMap((item, index) => {
    if (index % 2 === 1) return [];
    const [key, value] = [valueOf(item), items[index + 1]];
    if (key.type !== 'string') throw new RangeError(`a map has a key of the type ${typeOf(item)}`);
    if (!value) throw new RangeError('a map has a key with no value');
    return { name: key.value, ...valueOf(value) };
  });
}

function bodyOf(sections: readonly Section[], contentType = ''): Body {
  const [first] = sections;
  if (!first) return { type: 'none' };
  const { code, content } = first;
  const expected = code === SECTION.data ? 'vbin' : 'list';
  if (code !== SECTION.value || sections.length > 1) {
    if (
      sections.some(
        (one) => one.code === SECTION.value || one.code !== code || typeOf(one.content) !== expected,
      )
    )
      throw new RangeError('its body has sections that do not go together');
  }
  if (code === SECTION.data) {
    const parts = sections.map((one) => one.content.value as Buffer);
    const data = parts.length > 1 ? Buffer.concat(parts) : (content.value as Buffer);
    if (contentType === JAVA_OBJECT) return young({ type: 'object', data });
    const isText = /^text\/[^;]+(;\s*charset="?utf-8"?)?$/i.test(contentType) && isUtf8(data);
    return young({ type: isText ? 'text' : 'bytes', data });
  }
  switch (typeOf(content)) {
    case 'null':
      return { type: 'none' };
    case 'str':
      return young({ type: 'text', data: utf8Of(content.value as Buffer) });
    case 'vbin':
      return young({ type: 'bytes', data: content.value as Buffer });
    case 'map':
      return { type: 'map', entries: namedValuesOf(content.value as Typed[]) };
    case 'list':
      return {
        type: 'stream',
        values: sections.flatMap((one) => (one.content.value as Typed[]).map(valueOf)),
      };
    default:
      throw new RangeError(`its body is a value of the type ${typeOf(content)}`);
  }
}

function idIn(field: Typed | undefined): string | Buffer | undefined {
  const id = plain(field);
  return Buffer.isBuffer(id) ? id : id?.toString();
}

function headersOf({ header, properties }: Sections, now: number): Headers {
  const messageId = idIn(properties[PROPERTY.messageId]);
  const replyTo = textIn(properties[PROPERTY.replyTo]);
  const priority = numberIn(header[HEADER.priority]);
  const ttl = numberIn(header[HEADER.ttl]);
  const byTtl = ttl && ttl < MAX_TTL ? now + ttl : undefined;
  return withoutUndefined({
    messageId: Buffer.isBuffer(messageId) ? `ID:${messageId.toString('hex')}` : messageId,
    correlationId: idIn(properties[PROPERTY.correlationId]),
    // MQ takes a plain name for the ReplyToQ.
    replyTo: replyTo
      ? parseAddress(/^(queue|topic):\/\//.test(replyTo) ? replyTo : `queue:///${replyTo}`)
      : undefined,
    type: textIn(properties[PROPERTY.subject]),
    priority: priority === undefined ? undefined : Math.min(priority, MAX_PRIORITY),
    expiresAt: timeIn(properties[PROPERTY.expiresAt]) ?? byTtl,
    timestamp: timeIn(properties[PROPERTY.createdAt]),
  });
}

function propertiesOf({ properties, applicationProperties }: Sections): NamedValue[] {
  const all = restoreNames(namedValuesOf(applicationProperties));
  const [id, sequence] = [textIn(properties[PROPERTY.groupId]), numberIn(properties[PROPERTY.groupSequence])];
  if (id !== undefined) all.push({ name: GROUP_PROPERTIES.id, type: 'string', value: id });
  if (sequence) all.push({ name: GROUP_PROPERTIES.sequence, type: 'int32', value: sequence | 0 });
  return all;
}

/** A publication's topic is its `to`, which some senders write as a URL. */
function originOf({ properties }: Sections, input: Address): Address {
  if (input.kind === 'queue' || !/(^|\/)[#+](\/|$)/.test(input.name)) return input;
  const to = textIn(properties[PROPERTY.to]);
  if (!to) throw new RangeError('it does not name its topic');
  const name = matchesFilter(input.name, to) ? to : to.replace(/^(amqps?:\/\/[^/]*\/|topic:\/\/)/, '');
  return { kind: 'topic', name };
}

/** `input` is the queue, or the subscription's filter. What cannot be decoded keeps all its bytes as its body. */
export function fromAmqp(data: Buffer, input: Address, now: number): Decoded {
  const message: Message = young({
    body: young({ type: 'bytes', data }),
    origin: input,
    // Until its header says otherwise, so that it is never discarded.
    persistent: true,
    qos: 2,
    retain: false,
    headers: {},
    properties: [],
  });
  try {
    const sections = readSections(data);
    const { header, properties } = sections;
    message.origin = originOf(sections, input);
    message.headers = headersOf(sections, now);
    message.properties = propertiesOf(sections);
    const redelivered = Boolean(numberIn(header[HEADER.deliveryCount]));
    const isDurable = plain(header[HEADER.durable]) === true;
    message.body = bodyOf(sections.body, textIn(properties[PROPERTY.contentType]));
    if (!isDurable) Object.assign(message, { persistent: false, qos: 1, isQosAssumed: true });
    return { message, redelivered };
  } catch (error) {
    const reason = `its AMQP form cannot be read (${textOf(error)})`;
    const cure = 'Have its sender use text, bytes, or a map or list of simple values.';
    return { message, redelivered: false, unreadable: new Fault('message', 'AMQP_UNREADABLE', reason, cure) };
  }
}
