// The put for a message that a user has typed.
import { randomBytes } from 'node:crypto';
import { Fault } from '../common/errors';
import { isRecord } from '../common/records';
import { MQC } from '../connectors/mq/constants';
import { correlIdOf } from '../connectors/mq/convert/descriptor';
import type { Put } from '../connectors/mq/session';
import type { Message } from '../message/message';
import { checkQueueName } from './access';
import { putOfMessage } from './lines';
import type { TestMessage } from './views';

const invalid = (reason: string, cure = 'Correct it.'): Fault =>
  new Fault('message', 'TEST_MESSAGE_INVALID', reason, cure);

export const SCALAR_TYPES = {
  text: 'string',
  hex: 'string',
  ccsid: 'number',
  format: 'string',
  persistent: 'boolean',
  priority: 'number',
  expirySeconds: 'number',
  correlationId: 'string',
  replyToQueue: 'string',
} as const;

function checkTypes(given: TestMessage): void {
  for (const [name, type] of Object.entries(SCALAR_TYPES)) {
    const value = given[name as keyof typeof SCALAR_TYPES];
    if (value !== undefined && typeof value !== type) throw invalid(`its ${name} is not a ${type}`);
  }
  const properties: unknown = given.properties ?? {};
  if (!isRecord(properties) || !Object.values(properties).every((value) => typeof value === 'string'))
    throw invalid('its properties are not names with text');
}

function bodyOf({ text, hex }: TestMessage): Message['body'] {
  if (hex === undefined) return { type: 'text', data: Buffer.from(text ?? '') };
  if (text !== undefined) throw invalid('it has both text and hex', 'Give one of them.');
  const digits = hex.replace(/\s/g, '');
  if (digits.length % 2 !== 0 || /[^\da-f]/i.test(digits))
    throw invalid('its bytes are not pairs of hex digits', 'Write them as in 48 69 0a.');
  return { type: 'bytes', data: Buffer.from(digits, 'hex') };
}

function correlationOf(text: string): Buffer {
  const id = correlIdOf(/^[\da-f]{48}$/i.test(text) ? `ID:${text}` : text);
  if (!id)
    throw invalid('its correlation id is too long', 'Give at most 24 bytes of text, or 48 hex digits.');
  return id;
}

/** Its values may come from a request, so their types are checked. Throws a Fault. */
export function putOfTestMessage(given: TestMessage, queue: string): Put & { md: { MsgId: Buffer } } {
  checkTypes(given);
  const { ccsid, format, persistent = true, priority, expirySeconds, correlationId, replyToQueue } = given;
  if (expirySeconds !== undefined && !(expirySeconds > 0)) throw invalid('its expiry is not above 0 seconds');
  if (replyToQueue) checkQueueName(replyToQueue);
  const MsgId = randomBytes(MQC.MQ_MSG_ID_LENGTH);
  const message: Message = {
    body: bodyOf(given),
    hasFlowBytes: given.hex !== undefined,
    persistent,
    qos: 2,
    retain: false,
    headers: {
      priority,
      expiresAt: expirySeconds === undefined ? undefined : Date.now() + expirySeconds * 1000,
      replyTo: replyToQueue ? { kind: 'queue', name: replyToQueue } : undefined,
    },
    properties: Object.entries(given.properties ?? {}).map(([name, value]) => ({
      name,
      type: 'string',
      value,
    })),
    mqmd: { CorrelId: correlationId ? correlationOf(correlationId) : undefined },
    labels: { Format: format, CodedCharSetId: ccsid },
  };
  const put = putOfMessage({ message }, { kind: 'queue', name: queue });
  return { ...put, md: { ...put.md, MsgId } };
}
