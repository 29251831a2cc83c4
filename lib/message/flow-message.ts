import { payloadOf } from './body';
import { formatAddress, type ByteOrigin, type Descriptor, type Message, type PayloadForm } from './message';
import { plainRecordOf, withoutUndefined } from './plain-values';

/** A Node-RED `msg`. Any node may have put anything in it. */
export type FlowMessage = Record<string, unknown>;

/** A message and the form in which the flow received it, kept to detect later what the flow changed. */
export class Original {
  /**
   * The payload, if it was given as text. Strings are immutable, so checking that it is unchanged costs
   * nothing.
   */
  text: string | undefined;
  /** For a part or a batch: the bytes that it was made with. */
  rearranged: { data: Buffer; origin: ByteOrigin } | undefined;
  readonly form: PayloadForm;

  /** `first` is given for a part or a batch, and is the one that its in-node made. */
  constructor(
    readonly message: Message,
    form: PayloadForm,
    readonly shownAt: number,
    readonly first?: Original,
  ) {
    this.form = message.payloadAs ?? form;
  }
}

export const JMS_DELIVERY_MODE = { nonPersistent: 1, persistent: 2 } as const;

/** Nodes can change a Buffer in place, and a retry needs the bytes as they came. */
const unshared = <T>(value: T): T | Buffer => (Buffer.isBuffer(value) ? Buffer.from(value) : value);

function descriptorFields(mqmd: Partial<Descriptor>): FlowMessage {
  const fields = { ...mqmd };
  if (fields.MsgId) fields.MsgId = unshared(fields.MsgId);
  if (fields.CorrelId) fields.CorrelId = unshared(fields.CorrelId);
  if (fields.AccountingToken) fields.AccountingToken = unshared(fields.AccountingToken);
  if (fields.GroupId) fields.GroupId = unshared(fields.GroupId);
  return fields;
}

type Fields = FlowMessage & { jms: FlowMessage };

/**
 * Every field but the payload, even those that are undefined. Headers that MQTT and JMS share appear
 * under both their names. `mqmd` is the message's own, not a copy.
 */
export function fieldsOf({ message, shownAt }: Original): Fields {
  const { messageId, correlationId, replyTo, type, priority, expiresAt, timestamp } = message.headers;
  return {
    topic: message.origin?.name,
    // Left out, so that whichever QoS a flow sets counts as its choice.
    qos: message.isQosAssumed ? undefined : message.qos,
    retain: message.retain,
    userProperties: message.properties.length > 0 ? plainRecordOf(message.properties) : undefined,
    correlationData: correlationId === undefined ? undefined : Buffer.from(correlationId),
    responseTopic: replyTo?.kind === 'topic' ? replyTo.name : undefined,
    contentType: type,
    messageExpiryInterval:
      expiresAt === undefined ? undefined : Math.max(1, Math.ceil((expiresAt - shownAt) / 1000)),
    replyTopic: message.replyTopic,
    jms: {
      bodyType: message.body.type,
      deliveryMode: JMS_DELIVERY_MODE[message.persistent ? 'persistent' : 'nonPersistent'],
      messageId,
      correlationId: unshared(correlationId),
      replyTo: replyTo && formatAddress(replyTo),
      type,
      priority,
      expiration: expiresAt,
      timestamp,
    },
    mqmd: message.mqmd,
  };
}

/** Throws a ContentError if the payload cannot take the form asked for. */
export function toFlowMessage(original: Original): FlowMessage {
  const fields = fieldsOf(original);
  fields.jms = withoutUndefined(fields.jms);
  if (original.message.mqmd) fields.mqmd = descriptorFields(original.message.mqmd);
  const msg: FlowMessage = withoutUndefined(fields);
  const payload = payloadOf(original.message.body, original.form);
  if (typeof payload === 'string') original.text = payload;
  msg.payload = unshared(payload);
  return msg;
}
