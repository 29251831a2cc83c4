// Converts between MQ's messages and the lines of a file. docs/saved-messages.md describes the fields.
import { isDeepStrictEqual } from 'node:util';
import { ContentError } from '../common/errors';
import { isRecord } from '../common/records';
import { FORMAT } from '../connectors/mq/codec/headers';
import { completeDescriptor, isValidDescriptor } from '../connectors/mq/codec/mqmd';
import { wholeDataOf } from '../connectors/mq/codec/put-data';
import { OWN_CODING } from '../connectors/mq/codec/text';
import { MQC } from '../connectors/mq/constants';
import { checkedLabels, correlIdOf } from '../connectors/mq/convert/descriptor';
import { fromMq } from '../connectors/mq/convert/from-mq';
import { toMq } from '../connectors/mq/convert/to-mq';
import { PendingRequests } from '../connectors/mq/pending-requests';
import type { Put, RawMessage } from '../connectors/mq/session';
import { bytesOfBody } from '../message/body';
import { jsonOfLine, lineOf, recordOfJson, type MessageRecord } from '../message/file-form';
import { Original, toFlowMessage } from '../message/flow-message';
import { fromFlowMessage } from '../message/from-flow';
import { LABEL_FIELDS, type Address, type Message } from '../message/message';
import { checkMqName } from '../rules/names';
import { putOf } from './sender';

const NO_REQUESTS = new PendingRequests();

function decode(raw: RawMessage, queue: string): ReturnType<typeof fromMq> {
  return fromMq(raw, { input: { kind: 'queue', name: queue }, requests: NO_REQUESTS, now: Date.now() });
}

/** Decoded as a saved message is, with the bytes of its headers beside that. Without the line break. */
export function lineOfRaw(raw: RawMessage, queue: string): string {
  const { message, unreadable } = decode(raw, queue);
  const bodyLength = message.mqBody?.data.length ?? raw.data.length;
  const line = lineOf({
    message: { ...message, mqmd: raw.md },
    reason: unreadable?.reason,
    isUnreadable: unreadable !== undefined,
    mqHeaders: raw.data.subarray(0, raw.data.length - bodyLength),
  });
  // PowerShell garbles all but ASCII in a pipe or a redirection.
  return line.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** The message of one line. */
export interface FileMessage {
  message: Message;
  /** If the line has the very bytes that MQ had. */
  raw?: RawMessage;
  /** It is from a download, and not one that the bridge saved. */
  isBrowsed?: boolean;
  isFromFlow?: boolean;
}

const invalid = (flaw: string, cure = 'Correct the line.'): ContentError =>
  new ContentError('INVALID_LINE', `its line in the file ${flaw}`, cure);

function rawOf({ message, mqHeaders, isUnreadable }: MessageRecord): RawMessage | undefined {
  const { mqmd, mqBody, body, properties } = message;
  if (!mqmd || !(mqHeaders ?? isUnreadable)) return undefined;
  const md = completeDescriptor(mqmd);
  if (!isValidDescriptor(md)) throw invalid('has an "mqmd" with a value that does not fit its field');
  const raw = { md, data: Buffer.concat([mqHeaders ?? Buffer.alloc(0), mqBody?.data ?? bytesOfBody(body)]) };
  if (isUnreadable) return raw;
  // The bytes are what is put, so an edit of what was decoded from them would be lost without a word.
  const decoded = decode(raw, '').message;
  const isSame =
    bytesOfBody(decoded.body).equals(bytesOfBody(body)) &&
    isDeepStrictEqual(decoded.properties, properties) &&
    decoded.persistent === message.persistent;
  if (isSame) return raw;
  throw invalid(
    'has "data", "properties" or "persistent" that disagrees with what MQ had',
    'To put an edited body or properties, remove "mqHeaders" and "mqBody". Keep "persistent" as "mqmd" has it.',
  );
}

/** A line that a person or a program wrote may state in its descriptor what a saved one states elsewhere. */
function asWritten(message: Message, json: Record<string, unknown>): Message {
  const { mqmd, mqBody, labels, body } = message;
  if (!mqmd) return message;
  const isStated = json.persistent !== undefined || mqmd.Persistence === undefined;
  const persistent = isStated ? message.persistent : mqmd.Persistence !== MQC.MQPER_NOT_PERSISTENT;
  const hasLabels = LABEL_FIELDS.some((field) => field in mqmd);
  if (!hasLabels || mqBody || labels || json.bodyType !== undefined) return { ...message, persistent };
  const { format, ccsid = OWN_CODING.ccsid, encoding = OWN_CODING.encoding } = checkedLabels(mqmd);
  const data = bytesOfBody(body);
  const stated = {
    format: format ?? (body.type === 'text' ? FORMAT.text : FORMAT.none),
    ccsid,
    encoding,
    data,
  };
  return { ...message, persistent, body: { type: 'bytes', data }, mqBody: stated };
}

/** Throws an error that `messageFaultOf` explains. */
export function messageOfLine(text: string): FileMessage {
  const json = jsonOfLine(text);
  if (json.data === undefined) throw invalid('has no "data"', 'Give the body there, in base64.');
  if (json.mqmd !== undefined && !isRecord(json.mqmd)) throw invalid('has an "mqmd" that is not an object');
  const record = recordOfJson(json);
  const { message, extras } = record;
  const raw = rawOf(record);
  if (raw) return { message, raw, isBrowsed: record.mqHeaders !== undefined };
  if (!extras) return { message: asWritten(message, json) };
  // It was saved from a flow, and these may hold its payload.
  const original = new Original(message, 'auto', Date.now());
  return { message: fromFlowMessage({ ...toFlowMessage(original), ...extras }, original), isFromFlow: true };
}

/** True if the descriptor alone cannot carry all of it. */
function needsRfh2({ body, mqBody, properties, headers, origin }: Message): boolean {
  const { type, replyTo, correlationId } = headers;
  return (
    properties.length > 0 ||
    (body.type !== 'text' && body.type !== 'bytes') ||
    mqBody?.domain !== undefined ||
    type !== undefined ||
    origin?.kind === 'topic' ||
    (replyTo !== undefined && (replyTo.kind === 'topic' || checkMqName(replyTo.name) !== undefined)) ||
    (correlationId !== undefined && correlIdOf(correlationId) === undefined)
  );
}

/** Throws a `message` Fault for what MQ cannot carry. */
export function putOfMessage(
  { message, raw }: FileMessage,
  destination: Address,
  queueManager = '',
): Put & { data: Buffer } {
  if (raw) return { ...putOf(raw, destination), data: raw.data };
  const deferPriority = message.headers.priority === undefined && message.mqmd?.Priority === undefined;
  const options = {
    rfh2: needsRfh2(message),
    replyToQueue: '',
    deferPriority,
    queueManager,
    now: Date.now(),
  };
  const { put } = toMq(message, destination, options);
  return { ...put, data: wholeDataOf(put) };
}
