// Between the JMS headers and the system properties that carry them.
import { looksLikeText } from '../../message/body';
import type { Address, Headers, TypedValue } from '../../message/message';
import { bytes, int64, string, SYSTEM_PROPERTY, type Property } from './codec';

/** The server counts a lifetime in whole seconds. */
const SHORTEST_LIFE_MS = 1000;

/** `QMGR/NAME`, as Amlen's own MQ bridge writes it. A name with a slash and no queue manager gets a blank one. */
function textOfQueue({ name, queueManager = '' }: Address): string {
  return queueManager || name.includes('/') ? `${queueManager}/${name}` : name;
}

function queueOfText(text: string): Address {
  const [, queueManager, name = text] = /^([\w.%]{0,48})\/(.+)$/s.exec(text) ?? [];
  return queueManager ? { kind: 'queue', name, queueManager } : { kind: 'queue', name };
}

function textIn(property: Property | undefined): string | undefined {
  return property?.type === 'string' ? property.value : undefined;
}

/** In JMS, a time of 0 is none. */
function timeIn(property: Property | undefined): number | undefined {
  return property?.type === 'int64' && property.value > 0n ? Number(property.value) : undefined;
}

function correlationIdIn(property: Property | undefined): string | Buffer | undefined {
  if (property?.type !== 'bytes') return textIn(property);
  // MQTT's correlation data is always bytes. The MQTT source makes the same choice.
  return looksLikeText(property.value) ? property.value.toString() : property.value;
}

function replyToIn(system: ReadonlyMap<number, Property>): Address | undefined {
  const topic = textIn(system.get(SYSTEM_PROPERTY.replyToTopic));
  if (topic) return { kind: 'topic', name: topic };
  const queue = textIn(system.get(SYSTEM_PROPERTY.replyToQueue));
  return queue ? queueOfText(queue) : undefined;
}

export function headersOf(system: ReadonlyMap<number, Property>, priority: number): Headers {
  const headers: Headers = { priority };
  const set = <Name extends keyof Headers>(name: Name, value: Headers[Name]): void => {
    if (value !== undefined) headers[name] = value;
  };
  set('messageId', textIn(system.get(SYSTEM_PROPERTY.messageId)));
  set('correlationId', correlationIdIn(system.get(SYSTEM_PROPERTY.correlationId)));
  set('replyTo', replyToIn(system));
  set('type', textIn(system.get(SYSTEM_PROPERTY.type)));
  set('expiresAt', timeIn(system.get(SYSTEM_PROPERTY.expiresAt)));
  set('timestamp', timeIn(system.get(SYSTEM_PROPERTY.timestamp)));
  return headers;
}

/**
 * The server gives a message the time from its timestamp to its expiry, counted from its arrival. So
 * one that expires is stamped anew, unless that would make no difference.
 */
function timesOf({ timestamp = NaN, expiresAt = NaN }: Headers, now: number): [number, number] {
  if (!Number.isFinite(expiresAt)) return [timestamp, NaN];
  const stamp = Math.abs(now - timestamp) < SHORTEST_LIFE_MS ? timestamp : now;
  return [stamp, Math.max(expiresAt, stamp + SHORTEST_LIFE_MS)];
}

export function systemPropertiesOf(
  headers: Headers,
  destination: Address,
  responseTopic: string,
  now: number,
): Property[] {
  const { messageId, correlationId, type, replyTo } = headers;
  const [timestamp, expiresAt] = timesOf(headers, now);
  const properties: Property[] = [];
  const add = (name: keyof typeof SYSTEM_PROPERTY, value: TypedValue): void => {
    properties.push({ name: SYSTEM_PROPERTY[name], ...value });
  };
  // The server does not add the topic, and a subscriber with a wildcard has no other way to learn it.
  if (destination.kind === 'topic') add('topic', string(destination.name));
  if (Number.isFinite(timestamp)) add('timestamp', int64(Math.round(timestamp)));
  if (Number.isFinite(expiresAt)) add('expiresAt', int64(Math.round(expiresAt)));
  if (messageId !== undefined) add('messageId', string(messageId));
  if (correlationId !== undefined)
    add('correlationId', typeof correlationId === 'string' ? string(correlationId) : bytes(correlationId));
  if (type !== undefined) add('type', string(type));
  if (replyTo?.kind === 'topic') add('replyToTopic', string(replyTo.name));
  else if (replyTo && responseTopic) add('replyToTopic', string(responseTopic));
  else if (replyTo) add('replyToQueue', string(textOfQueue(replyTo)));
  return properties;
}
