import { isUtf8 } from 'node:buffer';
import type { Body, TypedValue } from './message';

const EMPTY = Buffer.alloc(0);
// eslint-disable-next-line no-control-regex -- finding control characters is the purpose
const CONTROL = /[\x00-\x08\x0b\x0c\x0e-\x1f]|\xc2[\x80-\x9f]/;

/** Amlen's test for an unlabelled payload: UTF-8 with no control character but tab, CR and LF. */
export function looksLikeText(data: Buffer): boolean {
  return isUtf8(data) && !CONTROL.test(data.toString('latin1'));
}

export function bodyOfBytes(data: Buffer): Body {
  return { type: looksLikeText(data) ? 'text' : 'bytes', data };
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
