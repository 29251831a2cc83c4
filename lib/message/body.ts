import { isUtf8 } from 'node:buffer';
import { ContentError } from '../common/errors';
import { isRecord } from '../common/records';
import { MAX_MESSAGE_BYTES } from '../common/sizes';
import { isTooDeep, tooDeep } from './json-depth';
import { newBody, type Body, type Message, type MqBody, type PayloadForm, type TypedValue } from './message';
import {
  bufferOf,
  isUnchanged,
  jsonOf,
  namedValuesOf,
  plainOf,
  plainRecordOf,
  typedOf,
} from './plain-values';

const LONE_SURROGATE = /\p{Surrogate}/u;
const EMPTY = Buffer.alloc(0);
const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
/** In UTF-8, the controls U+0080 to U+009F are C1_LEAD followed by a byte below C1_END. */
const [C1_LEAD, C1_END] = [0xc2, 0xa0];

function hasControlIn(data: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = data[at] ?? SPACE;
    if (byte < SPACE && byte !== TAB && byte !== LF && byte !== CR) return true;
    if (byte === C1_LEAD && (data[at + 1] ?? C1_END) < C1_END) return true;
  }
  return false;
}

/** Looks at four bytes at once. The top bit of a byte is set only if one of them is not printable ASCII. */
function unprintableIn(words: DataView, at: number): number {
  const word = words.getInt32(at, true);
  return (word - 0x20202020) | word;
}

/** Amlen's test for an unlabelled payload: UTF-8 with no control character but tab, CR and LF. */
export function looksLikeText(data: Buffer): boolean {
  if (!isUtf8(data)) return false;
  const words = new DataView(data.buffer, data.byteOffset, data.length);
  const end = data.length - (data.length % 16);
  for (let at = 0; at < end; at += 16) {
    const marks =
      unprintableIn(words, at) |
      unprintableIn(words, at + 4) |
      unprintableIn(words, at + 8) |
      unprintableIn(words, at + 12);
    if (marks & 0x80808080 && hasControlIn(data, at, at + 16)) return false;
  }
  return !hasControlIn(data, end, data.length);
}

const guessedBytes = new WeakSet<Body>();

/** The body of a payload whose sender gave it no type. */
export function bodyOfBytes(data: Buffer): Body {
  if (looksLikeText(data)) return newBody('text', data);
  const body = newBody('bytes', data);
  if (isUtf8(data)) guessedBytes.add(body);
  return body;
}

export function markAsPossibleText(body: Body): void {
  guessedBytes.add(body);
}

/** True for UTF-8 that counts as bytes only because it has a control character, or was split or joined. */
export function mayBeText(body: Body): boolean {
  return guessedBytes.has(body);
}

/** The body as a protocol without body types carries it: a map or a stream becomes JSON. */
export function bytesOfBody(body: Body): Buffer {
  switch (body.type) {
    case 'none':
      return EMPTY;
    case 'map':
      return Buffer.from(
        `{${body.entries.map((entry) => `${JSON.stringify(entry.name)}:${jsonTextOf(entry)}`).join(',')}}`,
      );
    case 'stream':
      return Buffer.from(`[${body.values.map(jsonTextOf).join(',')}]`);
    default:
      return body.data;
  }
}

function jsonTextOf(typed: TypedValue): string {
  // JSON.stringify cannot write a 64-bit integer, though JSON can hold one.
  if (typed.type === 'int64') return typed.value.toString();
  if (typed.type === 'bytes') return `"${typed.value.toString('hex').toUpperCase()}"`;
  return JSON.stringify(typed.value);
}

export function sizeOfBody(body: Body): number {
  return bytesOfBody(body).length;
}

export function unconvertedError({ unconverted, ccsid, invalidAt }: MqBody): ContentError {
  const inFlow = "To convert it in the flow, set the in-node's output to a Buffer.";
  if (unconverted === 'TEXT_INVALID') {
    const cure = `Correct the text or the CCSID at its sender. ${inFlow}`;
    const where = invalidAt === undefined ? '' : `, at byte ${invalidAt + 1}`;
    return new ContentError('TEXT_INVALID', `its text is not valid in CCSID ${ccsid}${where}`, cure);
  }
  const cure = `Have its sender, or the sending channel, convert it to CCSID 1208. ${inFlow}`;
  return new ContentError('CCSID_UNKNOWN', `the bridge cannot read text in CCSID ${ccsid}`, cure);
}

/** True if the flow has said that the body is not text, by giving it another format. */
export function isRelabelledAsBytes({ labels }: Message): boolean {
  return typeof labels?.Format === 'string' && labels.Format.trimEnd() !== 'MQSTR';
}

/** A body, and how it was given to the flow. */
interface Shown {
  body: Body;
  form: PayloadForm;
  text: string | undefined;
}

/** A returned Buffer is the body's own, not a copy. */
export function payloadOf(body: Body, form: PayloadForm): unknown {
  if (form === 'buffer') return bytesOfBody(body);
  if (form === 'text') return bytesOfBody(body).toString();
  if (body.type === 'map') return plainRecordOf(body.entries);
  if (body.type === 'stream') return body.values.map(plainOf);
  if (body.type === 'none') return null;
  if (form === 'auto') return body.type === 'text' ? body.data.toString() : body.data;
  if (isTooDeep(body.data)) throw tooDeep('the payload', 'Set the in-node to give the payload as auto.');
  try {
    if (isUtf8(body.data)) return JSON.parse(body.data.toString().replace(/^\uFEFF/, ''));
  } catch {
    // The parser's error message quotes the payload, which does not belong in a log.
  }
  throw new ContentError(
    'PAYLOAD_NOT_JSON',
    'the payload is not JSON',
    'Correct its sender, or set the in-node to give the payload as auto.',
  );
}

/**
 * `asked` is `msg.jms.bodyType`. An unchanged payload gets its original body back, byte for byte. No body
 * comes as `raw`, so that type always makes the bytes the flow's own.
 */
export function bodyOf(payload: unknown, asked: unknown, was?: Shown): Body {
  const retyped = asked !== undefined && asked !== was?.body.type;
  if (was && !retyped && isUnchanged(payload, was.text ?? payloadOf(was.body, was.form))) return was.body;

  if (asked === 'map' && isRecord(payload)) {
    const entries = was?.body.type === 'map' ? was.body.entries : [];
    return { type: 'map', entries: namedValuesOf(payload, 'msg.payload', entries, false) };
  }
  if (asked === 'stream' && Array.isArray(payload)) {
    const values = was?.body.type === 'stream' ? was.body.values : [];
    return {
      type: 'stream',
      values: payload.map((value, index) => typedOf(value, 'msg.payload', values[index])),
    };
  }
  if (payload === undefined && was) {
    throw new ContentError(
      'PAYLOAD_UNDEFINED',
      'a node has left msg.payload undefined',
      'Correct that node. To send no body, set the payload to null.',
    );
  }
  if (payload === undefined || payload === null) return { type: 'none' };

  const isBinary = ArrayBuffer.isView(payload);
  const content = isBinary ? bufferOf(payload) : textOfPayload(payload);
  const size = Buffer.byteLength(content);
  if (size > MAX_MESSAGE_BYTES) {
    throw new ContentError(
      'MESSAGE_TOO_LARGE',
      `the payload has ${size} bytes, over the limit of 100 MiB`,
      'Send it in parts.',
    );
  }
  const data = typeof content === 'string' ? Buffer.from(content) : content;
  if (!isBinary) return { type: asked === 'raw' || (retyped && asked === 'bytes') ? 'bytes' : 'text', data };
  if (asked === 'object') return { type: 'object', data };
  const meantAsText = asked === 'text' && (retyped || was?.form === 'buffer');
  return { type: meantAsText && isUtf8(data) ? 'text' : 'bytes', data };
}

function textOfPayload(payload: unknown): string {
  if (typeof payload === 'string') {
    if (!LONE_SURROGATE.test(payload)) return payload;
    const cure = 'Correct the node that cut a character in two.';
    throw new ContentError('TEXT_INVALID', 'the payload has half of a surrogate pair', cure);
  }
  return typeof payload === 'number' || typeof payload === 'bigint'
    ? String(payload)
    : jsonOf(payload, 'msg.payload');
}
