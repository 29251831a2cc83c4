import { FormatFailure } from '../faults';
import { Scanner } from '../../text/scanner';
import { isNumeric, MONTHS, WEEKDAYS, type DatePart } from './date-pattern';

/** By the letter of the pattern. `Z` is the zone, in minutes east of Greenwich. */
type DateFields = Partial<Record<string, number>>;
type FieldReader = (scanner: Scanner) => number | undefined;

/** Hours east of Greenwich. Other abbreviations mean different zones in different places. */
const ZONES = new Map(
  Object.entries({
    ...{ Z: 0, UTC: 0, GMT: 0, WET: 0, WEST: 1, CET: 1, CEST: 2, EET: 2, EEST: 3, JST: 9 },
    ...{ EST: -5, EDT: -4, CST: -6, CDT: -5, MST: -7, MDT: -6, PST: -8, PDT: -7 },
  }),
);

function readZone(scanner: Scanner): number | undefined {
  const offset = scanner.take(/(?:GMT|UTC)?([+-])(\d\d?)(?::?(\d\d))?/y);
  if (offset) return (offset[1] === '-' ? -1 : 1) * (Number(offset[2]) * 60 + Number(offset[3] ?? 0));
  const hours = ZONES.get(scanner.take(/[A-Z]{1,4}/y)?.[0] ?? '');
  return hours === undefined ? undefined : hours * 60;
}

/** Gives the name's position, counted from 1. Its first three letters will do. */
function nameReader(names: readonly string[]): FieldReader {
  const token = new RegExp(names.map((name) => `(${name}|${name.slice(0, 3)})`).join('|'), 'iy');
  return (scanner) => scanner.take(token)?.findLastIndex(Boolean);
}

/** A year of two digits lies in the hundred years that end twenty years from now. */
function fullYear(twoDigits: number): number {
  const latest = new Date().getFullYear() + 19;
  return latest - ((latest - twoDigits) % 100);
}

function readerOf(part: Exclude<DatePart, string>, next: DatePart | undefined): FieldReader {
  const { letter, width } = part;
  if (!isNumeric(part)) {
    if (letter === 'a') return nameReader(['AM', 'PM']);
    return letter === 'M' || letter === 'E' ? nameReader(letter === 'M' ? MONTHS : WEEKDAYS) : readZone;
  }
  // The width matters only where nothing else divides two numbers.
  const token = new RegExp(`\\d{1,${isNumeric(next) ? width : 9}}`, 'y');
  return (scanner) => {
    const digits = scanner.take(token)?.[0];
    if (digits === undefined) return undefined;
    return letter === 'y' && width <= 2 && digits.length === 2 ? fullYear(Number(digits)) : Number(digits);
  };
}

function timeOf({ y = 1970, M = 1, d, D, H, k, K, h = 0, a, m = 0, s = 0, S = 0, Z }: DateFields): number {
  const hour = H ?? (k === undefined ? (K ?? h % 12) + (a === 2 ? 12 : 0) : k % 24);
  const date = new Date(0);
  if (Z === undefined) {
    date.setFullYear(y, M - 1, d ?? D ?? 1);
    return date.setHours(hour, m, s, S);
  }
  date.setUTCFullYear(y, M - 1, d ?? D ?? 1);
  return date.setUTCHours(hour, m - Z, s, S);
}

/**
 * Reads a date as milliseconds since 1970, in the local time zone unless it names one.
 * Like Java, it lets a field overflow into the next, and ignores text after the date.
 */
export function dateReader(parts: readonly DatePart[]): (text: string) => number {
  const steps = parts.map((part, index): ((scanner: Scanner, fields: DateFields) => boolean) => {
    if (typeof part === 'string') return (scanner) => scanner.skip(part);
    const read = readerOf(part, parts[index + 1]);
    const field = 'zX'.includes(part.letter) ? 'Z' : part.letter;
    return (scanner, fields) => {
      scanner.take(/[ \t]{1,64}/y);
      fields[field] = read(scanner);
      return fields[field] !== undefined;
    };
  });
  return (text) => {
    const scanner = new Scanner(text);
    const fields: DateFields = {};
    const time = steps.every((step) => step(scanner, fields)) ? timeOf(fields) : NaN;
    if (Number.isNaN(time))
      throw new FormatFailure(`the text departs from the date pattern at character ${scanner.at + 1}`);
    return time;
  };
}
