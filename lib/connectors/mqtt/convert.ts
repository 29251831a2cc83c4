// Converts between the bridge's message and a PUBLISH.
import { isUtf8 } from 'node:buffer';
import { bodyOfBytes, bytesOfBody, looksLikeText } from '../../message/body';
import {
  formatAddress,
  newAddress,
  newBody,
  newMessage,
  ORIGINAL_TOPIC,
  young,
  type Headers,
  type Message,
  type TypedValue,
} from '../../message/message';
import { Publication, userPropertyOf, type UserProperty } from './packets';

const MAX_EXPIRY_SECONDS = 0xffffffff;
const FLOAT32_DIGITS = 9;

function headersOf(publication: Publication, now: number | undefined): Headers {
  const { correlationData, responseTopic, contentType, expirySeconds } = publication;
  const headers: Headers = {};
  if (correlationData)
    headers.correlationId = looksLikeText(correlationData) ? correlationData.toString() : correlationData;
  if (responseTopic) headers.replyTo = newAddress('topic', responseTopic);
  if (contentType !== undefined) headers.type = contentType;
  if (expirySeconds !== undefined) headers.expiresAt = (now ?? Date.now()) + expirySeconds * 1000;
  return headers;
}

export function messageOf(publication: Publication, now?: number): Message {
  const { topic, payload, qos, retain, userProperties } = publication;
  return newMessage({
    body: publication.isUtf8 && isUtf8(payload) ? newBody('text', payload) : bodyOfBytes(payload),
    origin: newAddress('topic', topic),
    persistent: qos > 0 || retain,
    qos,
    retain,
    headers: headersOf(publication, now),
    properties: userProperties.map(([name, value]) => young({ name, type: 'string', value })),
  });
}

/** The fewest digits that give the same float back: 0.1, not 0.10000000149011612. */
function textOfFloat32(value: number): string {
  for (let digits = 1; digits <= FLOAT32_DIGITS; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === Math.fround(value)) return String(short);
  }
  return String(value);
}

function textOfValue(typed: TypedValue): string {
  if (typed.type === 'bytes') return typed.value.toString('hex').toUpperCase();
  return typed.type === 'float32' ? textOfFloat32(typed.value) : String(typed.value);
}

/** A cache: on a busy queue, many messages in a row have the same time. */
let lastSent: { timestamp?: number; text?: string } = {};

/** Undefined if there is no such date. */
function textOfTime(timestamp: number): string | undefined {
  if (timestamp === lastSent.timestamp) return lastSent.text;
  const date = new Date(timestamp);
  lastSent = { timestamp, text: Number.isNaN(date.getTime()) ? undefined : date.toISOString() };
  return lastSent.text;
}

function addUnlessTaken(pairs: UserProperty[], name: string, value: string): void {
  if (!pairs.some(([taken]) => taken === name)) pairs.push(userPropertyOf(name, value));
}

function userPropertiesOf({ properties, headers, origin }: Message, topic: string): UserProperty[] {
  const pairs = properties
    .filter(({ type }) => type !== 'null')
    .map((property) => userPropertyOf(property.name, textOfValue(property)));
  const { messageId, timestamp, replyTo } = headers;
  const sentAt = timestamp === undefined ? undefined : textOfTime(timestamp);
  if (messageId) addUnlessTaken(pairs, 'JMSMessageID', messageId);
  if (sentAt) addUnlessTaken(pairs, 'JMSTimestamp', sentAt);
  if (replyTo?.kind === 'queue') addUnlessTaken(pairs, 'JMSReplyTo', formatAddress(replyTo));
  if (origin?.kind === 'topic' && origin.name !== topic) addUnlessTaken(pairs, ORIGINAL_TOPIC, origin.name);
  return pairs;
}

function secondsLeft(expiresAt: number | undefined, now: number | undefined): number | undefined {
  if (expiresAt === undefined || Number.isNaN(expiresAt)) return undefined;
  return Math.min(Math.max(Math.ceil((expiresAt - (now ?? Date.now())) / 1000), 1), MAX_EXPIRY_SECONDS);
}

/** `responseTopic`, unless blank, replaces a reply-to queue, which MQTT cannot reach. */
export function publicationOf(
  message: Message,
  topic: string,
  responseTopic: string,
  now?: number,
): Publication {
  const { body, qos, retain, headers } = message;
  const { correlationId, replyTo } = headers;
  const payload = bytesOfBody(body);
  const isText = body.type === 'text' || body.type === 'map' || body.type === 'stream';
  const publication = new Publication(topic, payload, qos, retain);
  const userProperties = userPropertiesOf(message, topic);
  if (userProperties.length > 0) publication.userProperties = userProperties;
  // Amlen refuses a payload that is flagged wrongly.
  publication.isUtf8 = isText && isUtf8(payload) ? true : undefined;
  publication.expirySeconds = secondsLeft(headers.expiresAt, now);
  publication.contentType = headers.type;
  publication.responseTopic = (replyTo?.kind === 'queue' ? responseTopic : replyTo?.name) || undefined;
  publication.correlationData =
    typeof correlationId === 'string' ? Buffer.from(correlationId) : correlationId;
  return publication;
}
