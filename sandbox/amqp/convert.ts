// Messages between AMQP and a queue, as IBM documents the channel's mapping.
import { fromAmqp, MAX_TTL, textIn } from '../../lib/connectors/amqp/from-amqp';
import {
  HEADER,
  PROPERTY,
  readSections,
  typeOf,
  types,
  writeSections,
} from '../../lib/connectors/amqp/sections';
import { toAmqp } from '../../lib/connectors/amqp/to-amqp';
import { completeDescriptor } from '../../lib/connectors/mq/codec/mqmd';
import { wholeDataOf } from '../../lib/connectors/mq/codec/put-data';
import { MQC } from '../../lib/connectors/mq/constants';
import { fromMq } from '../../lib/connectors/mq/convert/from-mq';
import { toMq } from '../../lib/connectors/mq/convert/to-mq';
import { PendingRequests } from '../../lib/connectors/mq/pending-requests';
import type { RawMessage } from '../../lib/connectors/mq/session';
import type { Address } from '../../lib/message/message';
import { newMessageId } from '../mq/descriptor';
import { rejectIf } from './rejection';

const NO_REQUESTS = new PendingRequests();

/** Throws for what the channel rejects. */
export function intoMq(data: Buffer, destination: Address, queueManager: string): RawMessage {
  const now = Date.now();
  const { message, unreadable } = fromAmqp(data, { kind: 'queue', name: destination.name }, now);
  if (unreadable) throw unreadable;
  const { properties, hasAnnotations = false } = readSections(data);
  rejectIf(hasAnnotations, 'not-implemented', 'Message annotations are not supported');
  const ids = [properties[PROPERTY.messageId], properties[PROPERTY.correlationId]];
  const hasOtherId = ids.some((id) => id && ['uuid', 'ulong'].includes(typeOf(id)));
  rejectIf(hasOtherId, 'not-implemented', 'An id must be a string or binary');
  rejectIf(
    textIn(properties[PROPERTY.to]) !== destination.name,
    'invalid-field',
    '"to" must name the target',
  );
  const { put } = toMq(message, destination, { rfh2: true, replyToQueue: '', queueManager, now });
  const md = completeDescriptor({ ...put.md, MsgType: MQC.MQMT_DATAGRAM, MsgId: newMessageId() });
  return { md, data: wholeDataOf(put) };
}

/** It states no delivery count, as MQ's does not follow the BackoutCount. */
export function outOfMq(raw: RawMessage, input: Address, queueManager: string): Buffer {
  const now = Date.now();
  const { message } = fromMq(raw, { input, requests: NO_REQUESTS, now });
  const unlabelled = { ...message, mqmd: undefined, mqBody: undefined };
  const options = { messageId: raw.md.MsgId, withProperties: true, queueManager, now };
  const sections = toAmqp(unlabelled, message.origin ?? input, options);
  sections.header[HEADER.ttl] ??= types.wrap_uint(MAX_TTL);
  return writeSections(sections);
}
