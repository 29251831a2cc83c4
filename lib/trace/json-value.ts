// Finds one value in JSON without parsing the rest. JSON.parse would cost several times the whole trace, round
// an id above 2^53, and give nothing for a message that is dead-lettered because it is cut short.

const [QUOTE, BACKSLASH, COMMA, COLON, SPACE] = [0x22, 0x5c, 0x2c, 0x3a, 0x20];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const BYTE_ORDER_MARK = [0xef, 0xbb, 0xbf];
const NOT_FOUND = -1;
/** The length of `\u0041`. */
const MAX_BYTES_A_CHARACTER = 6;
const SCALAR = /^(?:-?\d[\d.eE+-]*|true|false)$/;

/** One name of a path, or an index. */
export class Step {
  readonly bytes: Buffer;
  readonly index: number | undefined;

  constructor(readonly name: string) {
    this.bytes = Buffer.from(name);
    this.index = /^\d+$/.test(name) ? Number(name) : undefined;
  }
}

function skipSpace(data: Buffer, from: number): number {
  let at = from;
  while (at < data.length && (data[at] as number) <= SPACE) at++;
  return at;
}

/** From its opening quote to just after its closing one. Beyond the data if it has none. */
function endOfString(data: Buffer, from: number): number {
  let at = from + 1;
  for (const { length } = data; at < length; at++) {
    const byte = data[at];
    if (byte === QUOTE) break;
    if (byte === BACKSLASH) at++;
  }
  return at + 1;
}

/** The place of the comma or bracket that follows a value. */
function endOfValue(data: Buffer, from: number): number {
  let [at, depth] = [from, 0];
  while (at < data.length) {
    const byte = data[at];
    if (byte === QUOTE) {
      at = endOfString(data, at);
      continue;
    }
    if (byte === OPEN_OBJECT || byte === OPEN_LIST) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_LIST ? depth-- === 0 : byte === COMMA && depth === 0)
      break;
    at++;
  }
  return at;
}

/** `start` and `end` leave out the quotes. */
function stringAt(data: Buffer, start: number, end: number): string | undefined {
  const text = data.toString('utf8', start, end);
  if (!text.includes('\\')) return text;
  try {
    return JSON.parse(`"${text}"`) as string;
  } catch {
    return undefined;
  }
}

function isNamed(data: Buffer, start: number, end: number, { name, bytes }: Step): boolean {
  if (end - start > name.length * MAX_BYTES_A_CHARACTER) return false;
  for (let at = start; at < end; at++) {
    if (data[at] === BACKSLASH) return stringAt(data, start, end) === name;
    if (data[at] !== bytes[at - start]) return false;
  }
  return end - start === bytes.length;
}

/** From the start of an object to that of the value with this name. */
function findMember(data: Buffer, from: number, step: Step): number {
  for (let at = from; at === from || data[at] === COMMA;) {
    const name = skipSpace(data, at + 1);
    if (data[name] !== QUOTE) break;
    const nameEnd = endOfString(data, name);
    const colon = skipSpace(data, nameEnd);
    if (data[colon] !== COLON) break;
    if (isNamed(data, name + 1, nameEnd - 1, step)) return skipSpace(data, colon + 1);
    at = endOfValue(data, colon + 1);
  }
  return NOT_FOUND;
}

function findItem(data: Buffer, from: number, index: number): number {
  let at = from;
  for (let left = index; left > 0; left--) {
    at = endOfValue(data, at + 1);
    if (data[at] !== COMMA) return NOT_FOUND;
  }
  return skipSpace(data, at + 1);
}

/**
 * The string, number or boolean at `path`, as text. A number is as it was written. Of a string that is longer
 * than `limit`, it may give only the start, which is then still longer than that.
 */
export function jsonValueAt(data: Buffer, path: readonly Step[], limit: number): string | undefined {
  const hasMark = data[0] === BYTE_ORDER_MARK[0] && BYTE_ORDER_MARK.every((byte, at) => data[at] === byte);
  let at = skipSpace(data, hasMark ? BYTE_ORDER_MARK.length : 0);
  for (const step of path) {
    if (data[at] === OPEN_OBJECT) at = findMember(data, at, step);
    else if (data[at] === OPEN_LIST && step.index !== undefined) at = findItem(data, at, step.index);
    else return undefined;
    if (at === NOT_FOUND) return undefined;
  }
  if (data[at] === OPEN_OBJECT || data[at] === OPEN_LIST) return undefined;
  const maxBytes = (limit + 2) * MAX_BYTES_A_CHARACTER;
  if (data[at] !== QUOTE) {
    // With nothing after it, a number may be cut short.
    const end = endOfValue(data, at);
    const text = end < data.length ? data.toString('latin1', at, Math.min(end, at + maxBytes)).trimEnd() : '';
    return SCALAR.test(text) ? text : undefined;
  }
  const end = endOfString(data, at) - 1;
  if (end >= data.length) return undefined;
  let cut = at + 1;
  if (end - cut <= maxBytes) return stringAt(data, cut, end);
  while (cut - at < maxBytes) cut += data[cut] !== BACKSLASH ? 1 : data[cut + 1] === 0x75 ? 6 : 2;
  return stringAt(data, at + 1, Math.min(cut, end));
}
