// Text as MQ stores it: in the character set of a CCSID, and in fields of a fixed width.
import { isUtf8 } from 'node:buffer';
import { UTF_16, UTF_8 } from '../../../rules/labels';
import { codePageOf, isEbcdic } from './code-pages/load';

export { UTF_8 };

export const BIG_ENDIAN = 273;
export const LITTLE_ENDIAN = 546;

/** The forms of UTF-16 whose byte order does not depend on the encoding. */
const [UTF_16BE, UTF_16LE] = [1201, 1202];
/** EBCDIC's new line, 15. Its line feed is 25. */
const NEL = '\x85';
const LONE_SURROGATE = /\p{Surrogate}/u;

/** The byte order and the character set of some data, as MQ labels them. */
export interface Coding {
  encoding: number;
  ccsid: number;
}

/** How the bridge writes all its headers, text and commands. */
export const OWN_CODING: Coding = { encoding: LITTLE_ENDIAN, ccsid: UTF_8 };

export function isLittleEndian(encoding: number): boolean {
  return (encoding & 0xf) === (LITTLE_ENDIAN & 0xf);
}

/** Undefined if the CCSID is unknown, or the bytes are not valid in it. `nelAsLineFeed` applies to EBCDIC. */
export function decodeText(data: Buffer, coding: Coding, nelAsLineFeed = false): string | undefined {
  const { ccsid } = coding;
  if (ccsid === UTF_8) return isUtf8(data) ? data.toString() : undefined;
  if (UTF_16.includes(ccsid)) return decodeUtf16(data, isUtf16LittleEndian(coding));
  const text = codePageOf(ccsid)?.decode(data);
  return nelAsLineFeed && isEbcdic(ccsid) ? text?.replaceAll(NEL, '\n') : text;
}

/** As `decodeText`, without copying what is UTF-8 already. */
export function toUtf8(data: Buffer, coding: Coding, nelAsLineFeed = false): Buffer | undefined {
  if (coding.ccsid === UTF_8) return isUtf8(data) ? data : undefined;
  const text = decodeText(data, coding, nelAsLineFeed);
  return text === undefined ? undefined : Buffer.from(text);
}

/** For bytes that `decodeText` refuses, the offset of the first that starts no character. */
export function firstInvalidByte(data: Buffer, coding: Coding): number {
  const { ccsid } = coding;
  if (UTF_16.includes(ccsid)) {
    const { text, start } = unitsOf(data.subarray(0, data.length & ~1), isUtf16LittleEndian(coding));
    const lone = text.search(LONE_SURROGATE);
    return start + 2 * (lone < 0 ? text.length : lone);
  }
  if (ccsid !== UTF_8) return codePageOf(ccsid)?.firstInvalid(data) ?? 0;
  // Decoding replaces what is invalid, so the two differ from within that character on.
  const replaced = Buffer.from(data.toString());
  let at = 0;
  while (at < data.length && data[at] === replaced[at]) at++;
  while (((replaced[at] ?? 0) & 0xc0) === 0x80) at--;
  return at;
}

/** Undefined if the CCSID is unknown, or lacks one of the characters. `lineFeedAsNel` applies to EBCDIC. */
export function encodeText(text: string, coding: Coding, lineFeedAsNel = false): Buffer | undefined {
  const { ccsid } = coding;
  if (LONE_SURROGATE.test(text)) return undefined;
  if (ccsid === UTF_8) return Buffer.from(text);
  if (UTF_16.includes(ccsid)) {
    const units = Buffer.from(text, 'utf16le');
    return isUtf16LittleEndian(coding) ? units : units.swap16();
  }
  return codePageOf(ccsid)?.encode(lineFeedAsNel && isEbcdic(ccsid) ? text.replaceAll('\n', NEL) : text);
}

function isUtf16LittleEndian({ ccsid, encoding }: Coding): boolean {
  return ccsid === UTF_16LE || (ccsid !== UTF_16BE && isLittleEndian(encoding));
}

function decodeUtf16(data: Buffer, labelledLittleEndian: boolean): string | undefined {
  if (data.length % 2 !== 0) return undefined;
  const { text } = unitsOf(data, labelledLittleEndian);
  return LONE_SURROGATE.test(text) ? undefined : text;
}

/** `start` is the offset of the text. */
function unitsOf(data: Buffer, labelledLittleEndian: boolean): { text: string; start: number } {
  // A byte order mark is not part of the text, and overrides the label.
  const first = data.length > 0 ? data.readUInt16LE() : 0;
  const isMarked = first === 0xfeff || first === 0xfffe;
  const littleEndian = isMarked ? first === 0xfeff : labelledLittleEndian;
  const units = isMarked ? data.subarray(2) : data;
  const text = (littleEndian ? units : Buffer.from(units).swap16()).toString('utf16le');
  return { text, start: data.length - units.length };
}

/** A field ends at its first NUL. Any blanks that pad it are still there. */
export function fieldText(field: Buffer, coding: Coding): string {
  const end = field.indexOf(0);
  const used = end < 0 ? field : field.subarray(0, end);
  return decodeText(used, coding) ?? used.toString('latin1');
}

/** MQ pads with blanks, and a NUL ends a text early. */
export function withoutPadding(text: string): string {
  const nul = text.indexOf('\0');
  return (nul < 0 ? text : text.slice(0, nul)).trimEnd();
}

/** The binding cuts a text at a NUL, and one that is too long leaves its connection locked. */
export function fitsField(text: string, bytes: number): boolean {
  return Buffer.byteLength(text) <= bytes && !text.includes('\0');
}
