import { deadLetterKind } from '../config/capabilities';
import type { InputSpec } from '../config/inputs';
import type { Hold } from '../engine/hold';
import { bytesOfBody, looksLikeText, sizeOfBody } from '../message/body';
import type { MessageRecord } from '../message/file-form';
import { formatAddress, type Message } from '../message/message';
import type { HeldMessage, ShownMessage } from './figures';

const PREVIEW_BYTES = { text: 16 * 1024, binary: 1024 };
const BYTES_PER_LINE = 16;
const MAX_PROPERTIES = 100;
const MAX_VALUE_LENGTH = 256;

type Value = string | number | bigint | boolean | Buffer | null | undefined;

function truncated(value: Value): string {
  const text = Buffer.isBuffer(value) ? value.toString('hex', 0, MAX_VALUE_LENGTH) : String(value);
  return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
}

/** A sender can give any number for a time. */
function timeOf(ms: number | undefined): Value {
  const time = new Date(ms ?? NaN);
  return Number.isNaN(time.getTime()) ? ms : time.toISOString();
}

function fieldsOf({ body, headers, properties, mqmd = {} }: Message): HeldMessage['fields'] {
  const { correlationId, replyTo, type, priority, timestamp, expiresAt } = headers;
  const standard: [string, Value][] = [
    ['Body type', body.type],
    ['Correlation id', correlationId],
    ['Reply to', replyTo && formatAddress(replyTo)],
    ['Type', type],
    ['Priority', priority],
    ['Sent', timeOf(timestamp)],
    ['Expires', timeOf(expiresAt)],
    ['Format', mqmd.Format],
    ['CCSID', mqmd.CodedCharSetId],
    ['Put by', mqmd.PutApplName],
    ['User', mqmd.UserIdentifier],
  ];
  const fields = standard.filter(([, value]) => value !== undefined && value !== '');
  for (const { name, value } of properties.slice(0, MAX_PROPERTIES)) fields.push([name, value]);
  if (properties.length > MAX_PROPERTIES)
    fields.push(['More properties', properties.length - MAX_PROPERTIES]);
  return fields.map(([name, value]) => [truncated(name), truncated(value)]);
}

function hexDump(data: Buffer): string {
  const lines = Array.from({ length: Math.ceil(data.length / BYTES_PER_LINE) }, (_, index) => {
    const offset = index * BYTES_PER_LINE;
    const line = data.subarray(offset, offset + BYTES_PER_LINE);
    const hex = line.toString('hex').replace(/../g, '$& ');
    const letters = line.toString('latin1').replace(/[^ -~]/g, '.');
    return `${offset.toString(16).padStart(4, '0')}  ${hex.padEnd(BYTES_PER_LINE * 3)} ${letters}`;
  });
  return lines.join('\n');
}

function previewOf({ body }: Message): HeldMessage['preview'] {
  const data = bytesOfBody(body);
  // With `stream`, a character that the limit cuts in two is left out.
  const start = new TextDecoder('utf-8', { ignoreBOM: true }).decode(data.subarray(0, PREVIEW_BYTES.text), {
    stream: data.length > PREVIEW_BYTES.text,
  });
  const decoded = Buffer.from(start);
  if (looksLikeText(decoded) && decoded.equals(data.subarray(0, decoded.length)))
    return { text: start, isWhole: decoded.length === data.length };
  const dumped = data.subarray(0, PREVIEW_BYTES.binary);
  return { text: hexDump(dumped), isWhole: dumped.length === data.length };
}

/** Its size is bounded, however large the message. */
function describe(message: Message, why: string, size: number): ShownMessage {
  const { messageId } = message.headers;
  return {
    why,
    messageId: messageId && truncated(messageId),
    origin: truncated(message.origin?.name ?? ''),
    size,
    fields: fieldsOf(message),
    preview: previewOf(message),
  };
}

export function describeHeld(
  hold: Hold,
  rule: string,
  { reader: { side, server }, input }: InputSpec,
): HeldMessage {
  return {
    ...describe(hold.received.message, hold.decision.why.disclosed.message, hold.bytes.length),
    key: hold.key,
    rule,
    since: hold.since,
    refusal: hold.moveFault.message,
    move: { side, server, kind: deadLetterKind(side, input.kind), target: hold.decision.target },
  };
}

export function describeSaved({ message, reason = '', extras }: MessageRecord): ShownMessage {
  const description = describe(message, reason, sizeOfBody(message.body));
  return typeof extras?.topic === 'string'
    ? { ...description, origin: truncated(extras.topic) }
    : description;
}
