import { isUtf8 } from 'node:buffer';
import type { Body, TypedValue } from './message';
import { young } from './young';

const EMPTY = Buffer.alloc(0);
const [TAB, LF, CR, SPACE] = [0x09, 0x0a, 0x0d, 0x20];
/** In UTF-8, the controls U+0080 to U+009F are this byte and one below the next. */
const [C1_LEAD, C1_END] = [0xc2, 0xa0];

function hasControlIn(data: Buffer, start: number, end: number): boolean {
  for (let at = start; at < end; at++) {
    const byte = data[at] ?? SPACE;
    if (byte < SPACE && byte !== TAB && byte !== LF && byte !== CR) return true;
    if (byte === C1_LEAD && (data[at + 1] ?? C1_END) < C1_END) return true;
  }
  return false;
}

/** Amlen's test for an unlabelled payload: UTF-8 with no control character but tab, CR and LF. */
export function looksLikeText(data: Buffer): boolean {
  if (!isUtf8(data)) return false;
  const words = new DataView(data.buffer, data.byteOffset, data.length);
  const end = data.length - (data.length % 4);
  for (let at = 0; at < end; at += 4) {
    // Four bytes at a time: a top bit is set here only if one of them is not printable ASCII.
    const word = words.getInt32(at, true);
    if (((word - 0x20202020) | word) & 0x80808080 && hasControlIn(data, at, at + 4)) return false;
  }
  return !hasControlIn(data, end, data.length);
}

export function bodyOfBytes(data: Buffer): Body {
  return young({ type: looksLikeText(data) ? 'text' : 'bytes', data });
}

/** The body as a protocol without body types carries it: a map or a stream becomes JSON. */
export function bytesOfBody(body: Body): Buffer {
  switch (body.type) {
    case 'none':
      return EMPTY;
    case 'map':
      return Buffer.from(
        `{${body.entries.map((entry) => `${JSON.stringify(entry.name)}:${jsonOf(entry)}`).join(',')}}`,
      );
    case 'stream':
      return Buffer.from(`[${body.values.map(jsonOf).join(',')}]`);
    default:
      return body.data;
  }
}

function jsonOf(typed: TypedValue): string {
  // JSON.stringify cannot write a 64-bit integer, though JSON can hold one.
  if (typed.type === 'int64') return typed.value.toString();
  if (typed.type === 'bytes') return `"${typed.value.toString('hex').toUpperCase()}"`;
  return JSON.stringify(typed.value);
}

export function sizeOfBody(body: Body): number {
  return bytesOfBody(body).length;
}
