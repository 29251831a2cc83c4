import type { Warn } from '../faults';
import type { Meter } from '../meter';
import type { Pattern } from '../pattern/pattern';
import { replaceMatches, type TextBuilder } from './text-builder';

/** Changes a text. Throws a FormatFailure if it cannot. */
export type Edit = (text: string, meter: Meter) => string;

/** Literal text, a group's number, or a change of case: `U` and `L` until `E`, `u` and `l` for one character. */
export type ReplacementPart = string | number | { casing: string };

/** Reads the right side of `s/…/…/`. */
export function parseReplacement(text: string, groupCount: number, warn: Warn): ReplacementPart[] {
  const tokens = text.matchAll(/\$(&|\d+)|\\([ULEul])|\\(.)|[^$\\]+|./gs);
  return Array.from(tokens, ([token, group, casing, quoted]): ReplacementPart => {
    if (casing) return { casing };
    if (quoted && 'nrtx'.includes(quoted))
      warn(
        `\\${quoted} in the replacement gives the letter "${quoted}", as it does in QBroker. Type the character itself.`,
      );
    if (!group) return quoted ?? token;
    if (Number(group) > groupCount)
      warn(`The pattern has no group ${group}, so ${token} is empty. Correct the number.`);
    return group === '&' ? 0 : Number(group);
  });
}

function recased(text: string, casing: string): string {
  if (casing === 'U' || casing === 'u') return text.toUpperCase();
  return casing === 'L' || casing === 'l' ? text.toLowerCase() : text;
}

function expand(parts: readonly ReplacementPart[], match: RegExpExecArray, result: TextBuilder): void {
  let [lasting, once] = ['', ''];
  for (const part of parts) {
    if (typeof part === 'object') {
      if (part.casing === 'u' || part.casing === 'l') once = part.casing;
      else lasting = part.casing;
      continue;
    }
    const text = recased(typeof part === 'string' ? part : (match[part] ?? ''), lasting);
    const [initial = ''] = once ? text : '';
    result.add(recased(initial, once) + text.slice(initial.length));
    if (text !== '') once = '';
  }
}

export function replacing(pattern: Pattern, parts: readonly ReplacementPart[], all: boolean): Edit {
  return (text, meter) =>
    replaceMatches(text, pattern.matches(text, meter), { all, meter }, (match, result) => {
      meter.spend(parts.length);
      expand(parts, match, result);
    });
}
