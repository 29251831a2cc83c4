// Makes the request from a `msg`, and gives that `msg` its reply.
import { ContentError } from '../../lib/common/errors';
import { isRecord } from '../../lib/common/records';
import type { RequestSettings } from '../../lib/config/schemas/request';
import { fromMq } from '../../lib/connectors/mq/convert/from-mq';
import type { PendingRequests } from '../../lib/connectors/mq/pending-requests';
import type { Call } from '../../lib/connectors/mq/request/request';
import type { RawMessage } from '../../lib/connectors/mq/session';
import { sizeOfBody, unconvertedError } from '../../lib/message/body';
import { Original, toFlowMessage, type FlowMessage } from '../../lib/message/flow-message';
import { fromFlowMessage } from '../../lib/message/from-flow';
import { giveIds, withoutGivenIds } from '../../lib/message/given-ids';
import { LABEL_FIELDS, parseAddress, type Address } from '../../lib/message/message';
import { withoutUndefined } from '../../lib/message/plain-values';
import { noteContent } from '../../lib/message/replaced-content';

const CONTENT_FIELDS = ['payload', 'userProperties', 'contentType'];
const REPLY_NOTE = '_mqReply';

function destinationOf({ topic }: FlowMessage, settings: RequestSettings): Address {
  const name = settings.destination || topic;
  if (typeof name !== 'string' || name === '') {
    const cure = "Set msg.topic to text, or fill in this node's queue.";
    throw new ContentError('NO_DESTINATION', 'the message has no destination', cure);
  }
  // No MQ name holds a colon, so this form cannot be mistaken for one.
  const parsed = parseAddress(name);
  const address: Address = parsed.kind === 'queue' ? parsed : { kind: 'queue', name };
  address.queueManager ||= settings.targetQueueManager;
  if (address.name !== settings.replyQueue || address.queueManager) return address;
  throw new ContentError('REPLY_QUEUE_IS_DESTINATION', 'msg.topic is the reply queue', 'Name another queue.');
}

/** Throws a ContentError if the message cannot be sent. */
export function requestOf(
  msg: FlowMessage,
  original: Original | undefined,
  settings: RequestSettings,
): Omit<Call, 'deadline' | 'isWanted' | 'onResult'> {
  const message = fromFlowMessage(withoutGivenIds(msg), original);
  return {
    message,
    // A saved message can have a descriptor of the flow's own making, which has no BackoutCount.
    read: original?.message.mqmd?.BackoutCount === undefined ? undefined : original.message,
    size: sizeOfBody(message.body),
    destination: destinationOf(msg, settings),
    chosenByMessage: settings.destination === '',
    bind: settings.bind,
  };
}

/**
 * The reply's body and properties replace those of the `msg`. Its other headers are only shown. A later
 * out-node sends the message's own, or the reply's expiry and persistence could lose what a source kept safe.
 *
 * Throws, leaving the `msg` as it was, if the reply cannot be read.
 */
export function giveReply(
  msg: FlowMessage,
  original: Original | undefined,
  raw: RawMessage,
  { payloadAs, nelAsLineFeed, replyQueue, requests }: RequestSettings & { requests: PendingRequests },
): void {
  const now = Date.now();
  const input: Address = { kind: 'queue', name: replyQueue };
  const { message, unreadable } = fromMq(raw, { input, requests, now, nelAsLineFeed });
  if (unreadable) throw unreadable;
  if (message.mqBody?.unconverted && payloadAs !== 'buffer') throw unconvertedError(message.mqBody);
  const content = new Original(message, payloadAs, now);
  const reply = toFlowMessage(content);
  const { bodyType, type, ...jms } = reply.jms as FlowMessage;

  reply.userProperties = withTraceContext(reply.userProperties, msg.userProperties);

  const own = withoutGivenIds(msg);
  for (const name of CONTENT_FIELDS) {
    if (reply[name] === undefined) Reflect.deleteProperty(msg, name);
    else msg[name] = reply[name];
  }
  msg.jms = withoutUndefined({ ...(isRecord(own.jms) && own.jms), bodyType, type });
  msg.mqmd = isRecord(own.mqmd) ? withoutLabels(own.mqmd) : undefined;
  giveIds(msg, { jms, mqmd: reply.mqmd as FlowMessage });
  noteContent(msg, original, content);
}

/** Few services copy the W3C trace context to their replies, and the trace would end at the request. */
function withTraceContext(ofReply: unknown, ofRequest: unknown): unknown {
  const properties = isRecord(ofReply) ? ofReply : {};
  if (!isRecord(ofRequest) || ofRequest.traceparent === undefined || 'traceparent' in properties)
    return ofReply;
  const { traceparent, tracestate } = ofRequest;
  return withoutUndefined({ ...properties, traceparent, tracestate });
}

/** A message to save, whose request must not be put again. */
export function withReplyNote(msg: FlowMessage, { md, data }: RawMessage): FlowMessage {
  return { ...withoutGivenIds(msg), [REPLY_NOTE]: { md, data } };
}

/** Removes what `withReplyNote` added, and gives the reply. */
export function takeReplyNote(msg: FlowMessage): RawMessage | undefined {
  const note = msg[REPLY_NOTE];
  Reflect.deleteProperty(msg, REPLY_NOTE);
  return note as RawMessage | undefined;
}

/** They describe the request's body. */
function withoutLabels(mqmd: FlowMessage): FlowMessage {
  const labels: readonly string[] = LABEL_FIELDS;
  return Object.fromEntries(Object.entries(mqmd).filter(([name]) => !labels.includes(name)));
}
