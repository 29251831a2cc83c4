// Where the bytes of a part or a batch are from. Splitting and joining convert nothing, so they must not
// count as bytes that a flow has made, which get any label that is asked for.
import { isRecord } from '../common/records';
import { bytesOfBody, markAsPossibleText, mayBeText } from './body';
import { Original, type FlowMessage } from './flow-message';
import { young, type ByteOrigin, type Message } from './message';
import { contentOf } from './replaced-content';

const TEXT: ByteOrigin = { kind: 'text' };
const UNLABELLED: ByteOrigin = { kind: 'unlabelled' };
const UTF_8 = 1208;

/** The Buffer, or those of an array or an object in a row. */
function bytesIn(payload: unknown): Buffer | undefined {
  if (Buffer.isBuffer(payload)) return payload;
  const values: unknown[] = Array.isArray(payload)
    ? payload
    : isRecord(payload)
      ? Object.values(payload)
      : [];
  const buffers = values.filter((value) => Buffer.isBuffer(value));
  return buffers.length > 0 ? Buffer.concat(buffers) : undefined;
}

function originOfBody({
  body,
  mqBody,
  formerLabels,
  hasFlowBytes,
  hasMixedBytes,
}: Message): ByteOrigin | undefined {
  if (hasFlowBytes) return undefined;
  if ((body.type !== 'bytes' && body.type !== 'object') || mayBeText(body)) return TEXT;
  const labels = mqBody ?? formerLabels;
  if (hasMixedBytes) return { kind: 'mixed', labels };
  return labels ? { kind: 'labelled', labels } : UNLABELLED;
}

/** Undefined if it has no bytes, or the flow has made them. */
export function byteOriginOf(msg: FlowMessage, original: Original | undefined): ByteOrigin | undefined {
  const { payload, jms } = msg;
  if (isRecord(jms) && jms.bodyType === 'raw') return undefined;
  if (typeof payload === 'string') return TEXT;
  const message = contentOf(msg, original)?.message;
  if (!message) return undefined;
  const rearranged = original?.rearranged;
  if (rearranged && bytesIn(payload)?.equals(rearranged.data)) return rearranged.origin;
  return Buffer.isBuffer(payload) && payload.equals(bytesOfBody(message.body))
    ? originOfBody(message)
    : undefined;
}

function combined(origins: readonly ByteOrigin[]): ByteOrigin | undefined {
  const all = origins.flatMap(({ labels }) => labels ?? []);
  const labels = all.findLast(({ unconverted }) => unconverted) ?? all.at(-1);
  const agrees = (origin: ByteOrigin): boolean =>
    origin.kind === 'labelled'
      ? origin.labels.ccsid === labels?.ccsid && origin.labels.encoding === labels.encoding
      : origin.kind !== 'mixed' && (!labels || labels.ccsid === UTF_8);
  if (!origins.every(agrees)) return { kind: 'mixed', labels };
  if (labels) return { kind: 'labelled', labels };
  return origins.find(({ kind }) => kind === 'unlabelled') ?? origins[0];
}

/** The original for a part or a batch, whose inputs had bytes of these origins. */
export function rearrangedFrom(
  original: Original | undefined,
  { payload }: FlowMessage,
  origins: readonly (ByteOrigin | undefined)[],
): Original | undefined {
  const origin = original && combined(origins.filter((one) => one !== undefined));
  const data = origin && bytesIn(payload);
  if (!data) return original;
  const copy = new Original(original.message, original.form, original.shownAt, original.first ?? original);
  copy.text = original.text;
  // A node can change the payload in place.
  copy.rearranged = { data: Buffer.from(data), origin };
  return copy;
}

/** Gives a message these bytes, as if they had come so from where they are from. */
export function setRearrangedBody(message: Message, data: Buffer, { kind, labels }: ByteOrigin): void {
  if (kind === 'text') {
    if (message.body.type === 'bytes') markAsPossibleText(message.body);
    return;
  }
  message.body = young({ type: 'bytes', data });
  if (kind === 'mixed') message.hasMixedBytes = true;
  if (!labels) return;
  const { format, ccsid, encoding, unconverted } = labels;
  if (unconverted) message.mqBody = young({ format, ccsid, encoding, unconverted, data });
  else if (kind === 'labelled') message.formerLabels = { format, ccsid, encoding };
}
