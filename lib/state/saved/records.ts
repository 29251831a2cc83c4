// Converts a `msg`, a source's message or a line of a file to the record that is saved.
import { serialize } from 'node:v8';
import { messageFaultOf } from '../../common/errors';
import { isRecord } from '../../common/records';
import type { Received } from '../../engine/source';
import { bodyOfBytes, payloadOf } from '../../message/body';
import { recordOf, type MessageRecord } from '../../message/file-form';
import { fieldsOf, Original, type FlowMessage } from '../../message/flow-message';
import { fromFlowMessage } from '../../message/from-flow';
import { withoutGivenIds } from '../../message/given-ids';
import { withSavedBasis } from '../../message/mapping-basis';
import type { Message } from '../../message/message';
import { isUnchanged } from '../../message/plain-values';

/** These mean nothing once this process, or this HTTP request, has ended. */
const TRANSIENT = new Set(['_msgid', '_delivery', 'req', 'res']);
/** A socket or a client leads to a great many objects with functions in them. */
const MAX_REBUILT = 1000;

function canSerialise(value: unknown): boolean {
  try {
    serialize(value);
    return true;
  } catch {
    return false;
  }
}

/** The value without the functions in it, which no file can hold. `seen` ends a cycle. */
function storable(value: unknown, seen = new Set<unknown>()): unknown {
  if (typeof value === 'string' || canSerialise(value)) return value;
  if (seen.has(value) || seen.add(value).size > MAX_REBUILT) return undefined;
  if (Array.isArray(value)) return value.map((item) => storable(item, seen));
  if (!isRecord(value)) return undefined;
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, storable(inner, seen)]));
}

function messageOf(msg: FlowMessage, original: Original | undefined): Message | undefined {
  try {
    return fromFlowMessage(withoutGivenIds(msg), original);
  } catch {
    // A later node may mend it, or an out-node will say what is wrong.
    return undefined;
  }
}

/** A `msg` in the form in which it is saved. `original` is what an in-node read for it, if one did. */
export function recordOfMsg(msg: FlowMessage, original?: Original): MessageRecord {
  const whole = messageOf(msg, original);
  const message = whole ?? fromFlowMessage({});
  // In any other form, the payload would later count as changed, and lose its labels.
  if (message.mqBody && original && original.form !== 'auto') message.payloadAs = original.form;
  const restored = fieldsOf(new Original(message, 'auto', Date.now()));
  const isRestored = (name: string): boolean => {
    if (name === 'payload')
      return isUnchanged(msg.payload, payloadOf(message.body, message.payloadAs ?? 'auto'));
    // The topic can choose a destination, and need not be where the message came from.
    return whole !== undefined && name !== 'topic' && Object.hasOwn(restored, name);
  };
  const names = [...new Set(['topic', ...Object.keys(msg)])].filter(
    (name) => !TRANSIENT.has(name) && !isRestored(name),
  );
  const valueOf = (name: string): unknown => (name === 'mapping' ? withSavedBasis(msg.mapping) : msg[name]);
  return { message, extras: Object.fromEntries(names.map((name) => [name, storable(valueOf(name))])) };
}

/** What a source gave, in the form in which it is saved. `why` is why it was not delivered. */
export function recordOfReceived(
  { message, redelivered, unreadable, extras }: Received,
  why = unreadable,
): MessageRecord {
  return {
    message,
    redelivered,
    extras,
    reason: why?.disclosed.reason,
    isUnreadable: unreadable !== undefined,
  };
}

/** A line that is damaged becomes a message whose body is that line, so that nothing of it is lost. */
export function recordOfLine(text: string): MessageRecord {
  try {
    return recordOf(text);
  } catch (error) {
    const body = bodyOfBytes(Buffer.from(text));
    const message: Message = { body, persistent: true, qos: 1, retain: false, headers: {}, properties: [] };
    return { message, reason: messageFaultOf(error).reason, isUnreadable: true };
  }
}
