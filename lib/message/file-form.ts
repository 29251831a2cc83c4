// A message as one line of JSON. docs/saved-messages.md describes the fields.
import { deserialize, serialize } from 'node:v8';
import { ContentError } from '../common/errors';
import { isRecord, parseRecord } from '../common/records';
import { bodyOfBytes, bytesOfBody, mayBeText } from './body';
import type { FlowMessage } from './flow-message';
import type { Address, Body, Message, MqBody, NamedValue, TypedValue } from './message';
import { bufferOf } from './plain-values';

export interface MessageRecord {
  message: Message;
  redelivered?: boolean;
  /** Why it was not delivered. */
  reason?: string;
  /** It could not be decoded, so its body is its raw bytes. */
  isUnreadable?: boolean;
  /** The properties of its `msg` that cannot be rebuilt from `message`. */
  extras?: FlowMessage;
  /** For a message that was browsed: the DLH and RFH2 before its body, which may be none. */
  mqHeaders?: Buffer;
}

type Json = Record<string, unknown>;

const ID_FIELDS = new Set(['MsgId', 'CorrelId', 'AccountingToken', 'GroupId']);

function jsonOfValue(typed: TypedValue): Json {
  if (typed.type === 'bytes') return { ...typed, value: typed.value.toString('base64') };
  const { value } = typed;
  if (Object.is(value, -0)) return { ...typed, value: '-0' };
  const fitsJson = typeof value === 'number' ? Number.isFinite(value) : typeof value !== 'bigint';
  return { ...typed, value: fitsJson ? value : String(value) };
}

/**
 * A flow may have put anything in a descriptor. An invalid value is saved as null, so it is still invalid
 * when read.
 */
function jsonOfField(name: string, value: unknown): unknown {
  if (value === undefined) return undefined;
  if (ID_FIELDS.has(name)) return ArrayBuffer.isView(value) ? bufferOf(value).toString('hex') : null;
  return typeof value === 'string' || typeof value === 'number' ? value : null;
}

function mapFields(fields: object, convert: (name: string, value: unknown) => unknown): Json {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, convert(name, value)]));
}

/** Without the line break. */
export function lineOf(record: MessageRecord): string {
  const { message, redelivered, reason, isUnreadable, extras, mqHeaders } = record;
  const { body, origin, headers, properties, mqmd, mqBody, labels, ...plain } = message;
  const data = bytesOfBody(body);
  const { correlationId } = headers;
  const isBinaryId = Buffer.isBuffer(correlationId);
  return JSON.stringify({
    topic: origin?.kind === 'topic' ? origin.name : undefined,
    queue: origin?.kind === 'queue' ? origin.name : undefined,
    ...plain,
    headers: isBinaryId ? { ...headers, correlationId: undefined } : headers,
    correlationData: isBinaryId ? correlationId.toString('base64') : undefined,
    properties: properties.length > 0 ? properties.map(jsonOfValue) : undefined,
    mqmd: mqmd && mapFields(mqmd, jsonOfField),
    mqHeaders: mqHeaders?.toString('base64'),
    mqBody: mqBody && {
      ...mqBody,
      data: mqBody.data.equals(data) ? undefined : mqBody.data.toString('base64'),
    },
    labels: labels && mapFields(labels, jsonOfField),
    redelivered: redelivered || undefined,
    reason,
    unreadable: isUnreadable || undefined,
    msg: extras && serialize(extras).toString('base64'),
    // With no type, it is guessed again when it is read.
    bodyType: mayBeText(body) ? undefined : body.type,
    items: (body.type === 'map' ? body.entries : body.type === 'stream' ? body.values : undefined)?.map(
      jsonOfValue,
    ),
    data: data.toString('base64'),
  });
}

function invalidField(field: string, expected: string): ContentError {
  return new ContentError(
    'INVALID_LINE',
    `its line in the file has a "${field}" that is not ${expected}`,
    'Correct the line.',
  );
}

/** Buffer.from skips invalid characters and an odd last one, which would silently corrupt the bytes. */
function bytesOf(text: unknown, encoding: 'base64' | 'hex', field: string): Buffer {
  if (typeof text === 'string' && text.length % (encoding === 'hex' ? 2 : 4) !== 1) {
    const bytes = Buffer.from(text, encoding);
    if (bytes.length === Buffer.byteLength(text, encoding)) return bytes;
  }
  throw invalidField(field, encoding);
}

function valueOf({ type, value }: Json, field: string): unknown {
  if (type === 'bytes') return bytesOf(value, 'base64', field);
  if (type === 'int64' && /^-?\d+$/.test(String(value))) return BigInt(String(value));
  if (type === 'float32' || type === 'float64') return Number(value);
  const fits =
    (type === 'null' && value === null) ||
    (type === 'boolean' && typeof value === 'boolean') ||
    ((type === 'string' || type === 'char') && typeof value === 'string') ||
    ((type === 'int8' || type === 'int16' || type === 'int32') && Number.isInteger(value));
  if (fits) return value;
  throw invalidField(field, 'a list of values of the types that they state');
}

function valuesOf(list: unknown, field: string, areNamed: boolean): NamedValue[] {
  const isItem = (item: unknown): item is Json =>
    isRecord(item) && (!areNamed || typeof item.name === 'string');
  if (!Array.isArray(list) || !list.every(isItem)) throw invalidField(field, 'a list of typed values');
  return list.map((item) => ({ ...item, value: valueOf(item, field) }) as NamedValue);
}

function bodyOf(type: unknown, data: unknown, items: unknown): Body {
  const bytes = bytesOf(data, 'base64', 'data');
  if (type === undefined) return bodyOfBytes(bytes);
  if (type === 'text' || type === 'bytes' || type === 'object') return { type, data: bytes };
  if (type === 'none') return { type };
  if (type === 'map') return { type, entries: valuesOf(items, 'items', true) };
  if (type === 'stream') return { type, values: valuesOf(items, 'items', false) };
  throw invalidField('bodyType', 'text, bytes, object, map, stream or none');
}

function mqBodyOf(saved: unknown, body: Body): MqBody {
  const { format, ccsid, encoding, domain, unconverted, invalidAt, data } = isRecord(saved)
    ? saved
    : ({} as Json);
  const isWhole = (value: unknown): value is number => Number.isInteger(value);
  const hasLabels = typeof format === 'string' && isWhole(ccsid) && isWhole(encoding);
  if (!hasLabels || (domain !== undefined && typeof domain !== 'string'))
    throw invalidField('mqBody', 'an object with a format, a ccsid and an encoding');
  const bytes = data === undefined ? bytesOfBody(body) : bytesOf(data, 'base64', 'mqBody');
  const mqBody: MqBody = { format, encoding, ccsid, domain, data: bytes };
  if (unconverted) mqBody.unconverted = unconverted === 'TEXT_INVALID' ? unconverted : 'CCSID_UNKNOWN';
  if (isWhole(invalidAt)) mqBody.invalidAt = invalidAt;
  return mqBody;
}

function originOf(topic: unknown, queue: unknown): Address | undefined {
  if (typeof topic === 'string') return { kind: 'topic', name: topic };
  return typeof queue === 'string' ? { kind: 'queue', name: queue } : undefined;
}

function extrasOf(msg: unknown): FlowMessage {
  try {
    return { ...(deserialize(bytesOf(msg, 'base64', 'msg')) as FlowMessage) };
  } catch {
    throw invalidField('msg', 'as it was saved');
  }
}

/** Only the field `data` is required. Throws a ContentError that does not quote the line. */
export function recordOf(line: string): MessageRecord {
  return recordOfJson(jsonOfLine(line));
}

export function jsonOfLine(line: string): Json {
  const json = parseRecord(line);
  if (json) return json;
  throw new ContentError(
    'INVALID_LINE',
    'its line in the file is not a JSON object in UTF-8',
    'Correct the line. Each message is one JSON object on one line, with its body in base64: {"data":"aGk="}.',
  );
}

export function recordOfJson(json: Json): MessageRecord {
  const { topic, queue, headers = {}, correlationData, properties = [], mqmd, mqBody, ...others } = json;
  const { redelivered, reason, unreadable, msg, mqHeaders, bodyType, items, data, ...plain } = others;
  const { qos = 1, persistent = qos !== 0, retain = false } = plain;
  if (qos !== 0 && qos !== 1 && qos !== 2) throw invalidField('qos', '0, 1 or 2');
  if (typeof persistent !== 'boolean') throw invalidField('persistent', 'true or false');
  if (typeof retain !== 'boolean') throw invalidField('retain', 'true or false');
  if (!isRecord(headers)) throw invalidField('headers', 'an object');
  if (correlationData !== undefined)
    headers.correlationId = bytesOf(correlationData, 'base64', 'correlationData');

  const message: Message = {
    ...plain,
    body: bodyOf(bodyType, data, items),
    origin: originOf(topic, queue),
    qos,
    persistent,
    retain,
    headers: headers,
    properties: valuesOf(properties, 'properties', true),
  };
  if (mqBody !== undefined) message.mqBody = mqBodyOf(mqBody, message.body);
  if (isRecord(mqmd)) {
    message.mqmd = mapFields(mqmd, (name, value) =>
      ID_FIELDS.has(name) && value !== null ? bytesOf(value, 'hex', name) : value,
    );
  }
  return {
    message,
    redelivered: redelivered === true,
    reason: typeof reason === 'string' ? reason : undefined,
    isUnreadable: unreadable === true,
    extras: msg === undefined ? undefined : extrasOf(msg),
    ...(mqHeaders !== undefined && { mqHeaders: bytesOf(mqHeaders, 'base64', 'mqHeaders') }),
  };
}
