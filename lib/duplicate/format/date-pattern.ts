import { BadSetting } from '../faults';

/** Literal text, or a letter of Java's SimpleDateFormat and how often it is repeated. */
export type DatePart = string | { letter: string; width: number };

const LETTERS = 'yMdDEuaHkKhmsSzZX';

export const MONTHS =
  'January February March April May June July August September October November December'.split(' ');
export const WEEKDAYS = 'Sunday Monday Tuesday Wednesday Thursday Friday Saturday'.split(' ');

export const isNumeric = (part: DatePart | undefined): boolean =>
  typeof part === 'object' && !'EazZX'.includes(part.letter) && (part.letter !== 'M' || part.width < 3);

/** Throws a BadSetting. */
export function parseDatePattern(pattern: string): DatePart[] {
  return Array.from(pattern.matchAll(/''|'((?:[^']|'')+)'|([a-zA-Z])\2*|./gs), ([token, quoted, letter]) => {
    if (token === "'") throw new BadSetting('The date pattern has a quote that is never closed. Close it.');
    if (!letter) return (quoted ?? token).replaceAll("''", "'");
    if (LETTERS.includes(letter)) return { letter, width: token.length };
    throw new BadSetting(
      `The date pattern has the letter "${letter}". Use only ${LETTERS}, and put other text in single quotes.`,
    );
  });
}
