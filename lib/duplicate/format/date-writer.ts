import { FormatFailure } from '../faults';
import { MONTHS, WEEKDAYS, type DatePart } from './date-pattern';

const DAY_MS = 86_400_000;

const pad = (number: number, width: number): string => String(number).padStart(width, '0');

const named = (name: string | undefined = '', width: number): string => (width < 4 ? name.slice(0, 3) : name);

const NUMBERS: Readonly<Record<string, (date: Date) => number>> = {
  y: (date) => date.getFullYear(),
  M: (date) => date.getMonth() + 1,
  d: (date) => date.getDate(),
  D: (date) =>
    (Date.UTC(date.getFullYear(), date.getMonth(), date.getDate()) - Date.UTC(date.getFullYear(), 0, 0)) /
    DAY_MS,
  u: (date) => date.getDay() || 7,
  H: (date) => date.getHours(),
  k: (date) => date.getHours() || 24,
  K: (date) => date.getHours() % 12,
  h: (date) => date.getHours() % 12 || 12,
  m: (date) => date.getMinutes(),
  s: (date) => date.getSeconds(),
  S: (date) => date.getMilliseconds(),
};

/** Width 1 gives `+01`, 2 `+0100`, and 3 `+01:00`. */
function offsetOf(date: Date, width: number): string {
  const minutes = Math.trunc(Math.abs(date.getTimezoneOffset()));
  const hours = `${date.getTimezoneOffset() > 0 ? '-' : '+'}${pad(Math.floor(minutes / 60), 2)}`;
  return width === 1 ? hours : `${hours}${width > 2 ? ':' : ''}${pad(minutes % 60, 2)}`;
}

function zoneWriter(width: number): (date: Date) => string {
  const format = new Intl.DateTimeFormat('en-US', { timeZoneName: width < 4 ? 'short' : 'long' });
  return (date) => format.formatToParts(date).find(({ type }) => type === 'timeZoneName')?.value ?? '';
}

function writerOf(part: DatePart): (date: Date) => string {
  if (typeof part === 'string') return () => part;
  const { letter, width } = part;
  if (letter === 'y' && width === 2) return (date) => pad(date.getFullYear() % 100, 2);
  if (letter === 'M' && width > 2) return (date) => named(MONTHS[date.getMonth()], width);
  const number = NUMBERS[letter];
  if (number) return (date) => pad(number(date), width);
  if (letter === 'E') return (date) => named(WEEKDAYS[date.getDay()], width);
  if (letter === 'a') return (date) => (date.getHours() < 12 ? 'AM' : 'PM');
  if (letter === 'z') return zoneWriter(width);
  if (letter === 'Z') return (date) => offsetOf(date, 2);
  return (date) => (date.getTimezoneOffset() === 0 ? 'Z' : offsetOf(date, width));
}

/** Writes milliseconds since 1970 in English, in the local time zone. */
export function dateWriter(parts: readonly DatePart[]): (time: number) => string {
  const writers = parts.map(writerOf);
  return (time) => {
    const date = new Date(time);
    if (Number.isNaN(date.getTime())) throw new FormatFailure('the number is outside the range of dates');
    return writers.map((write) => write(date)).join('');
  };
}
