import { ContentError } from '../common/errors';

/** Node-RED clones a message by recursion, and overflows the stack a little beyond this. */
export const MAX_JSON_DEPTH = 1000;

const [QUOTE, BACKSLASH] = [0x22, 0x5c];
/** "[" and "]" differ from "{" and "}" in just this bit. */
const BRACE_BIT = 0x20;
const [OPEN, CLOSE] = [0x7b, 0x7d];

export function tooDeep(what: string, cure: string): ContentError {
  return new ContentError('JSON_TOO_DEEP', `${what} is nested over ${MAX_JSON_DEPTH} levels deep`, cure);
}

export function isTooDeep(json: Buffer): boolean {
  if (json.length <= 2 * MAX_JSON_DEPTH) return false;
  let [depth, isInString] = [0, false];
  for (let at = 0; at < json.length; at++) {
    const byte = json[at] ?? 0;
    if (byte === QUOTE) isInString = !isInString;
    else if (isInString) at += Number(byte === BACKSLASH);
    else if ((byte | BRACE_BIT) === CLOSE) depth--;
    else if ((byte | BRACE_BIT) === OPEN && ++depth > MAX_JSON_DEPTH) return true;
  }
  return false;
}
