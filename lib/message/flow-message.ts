import { formatAddress } from './address';
import type { Descriptor, Message } from './message';
import { payloadOf, type PayloadForm } from './payload';
import { plainRecordOf } from './plain-values';

/** A Node-RED `msg`. Any node may have put anything in it. */
export type FlowMessage = Record<string, unknown>;

/** A message and how it was shown to the flow, from which to tell later what the flow changed. */
export interface Original {
  message: Message;
  form: PayloadForm;
  shownAt: number;
}

export const JMS_DELIVERY_MODE = { nonPersistent: 1, persistent: 2 } as const;

/** Nodes can change a Buffer in place, and a retry needs the bytes as they came. */
const unshared = <T>(value: T): T | Buffer => (Buffer.isBuffer(value) ? Buffer.from(value) : value);

function withoutUndefined(record: FlowMessage): FlowMessage {
  const defined: FlowMessage = {};
  for (const name in record) if (record[name] !== undefined) defined[name] = record[name];
  return defined;
}

function descriptorFields(mqmd: Partial<Descriptor>): FlowMessage {
  const { MsgId, CorrelId, AccountingToken } = mqmd;
  return withoutUndefined({
    ...mqmd,
    MsgId: unshared(MsgId),
    CorrelId: unshared(CorrelId),
    AccountingToken: unshared(AccountingToken),
  });
}

/** Every field but the payload. Headers that MQTT and JMS share appear under both their names. */
export function fieldsOf({ message, shownAt }: Original): FlowMessage {
  const { messageId, correlationId, replyTo, type, priority, expiresAt, timestamp } = message.headers;
  return withoutUndefined({
    topic: message.origin?.name,
    qos: message.qos,
    retain: message.retain,
    userProperties: message.properties.length > 0 ? plainRecordOf(message.properties) : undefined,
    correlationData: correlationId === undefined ? undefined : Buffer.from(correlationId),
    responseTopic: replyTo?.kind === 'topic' ? replyTo.name : undefined,
    contentType: type,
    messageExpiryInterval:
      expiresAt === undefined ? undefined : Math.max(1, Math.ceil((expiresAt - shownAt) / 1000)),
    replyTopic: message.replyTopic,
    jms: withoutUndefined({
      bodyType: message.body.type,
      deliveryMode: JMS_DELIVERY_MODE[message.persistent ? 'persistent' : 'nonPersistent'],
      messageId,
      correlationId: unshared(correlationId),
      replyTo: replyTo && formatAddress(replyTo),
      type,
      priority,
      expiration: expiresAt,
      timestamp,
    }),
    mqmd: message.mqmd && descriptorFields(message.mqmd),
  });
}

/** Throws a ContentError if the payload cannot take the form asked for. */
export function toFlowMessage(original: Original): FlowMessage {
  const msg = fieldsOf(original);
  msg.payload = unshared(payloadOf(original.message.body, original.form));
  return msg;
}
