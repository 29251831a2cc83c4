const WHOLE = new Intl.NumberFormat('en-US');
const ROUGH = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 2 });
const SHORT = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 4 });

export const UNKNOWN = '–';

export const exactly = (count: number): string => WHOLE.format(count);

/** Fits a column of the sidebar. */
export const countText = (count: number): string => (count < 1e8 ? WHOLE : SHORT).format(count);

const measure = (value: number): string => (value < 10 ? ROUGH.format(value) : exactly(Math.round(value)));

export const rateText = (perSecond: number): string => `${measure(perSecond)}/s`;

export const durationText = (ms: number): string =>
  ms < 1000 ? `${measure(ms)} ms` : `${measure(ms / 1000)} s`;

/** For a time that can be long. */
export function spanText(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes >= 120) return `${exactly(Math.floor(minutes / 60))} h`;
  return minutes >= 2 ? `${minutes} min` : durationText(ms);
}

export const plural = (count: number, noun: string): string =>
  `${exactly(count)} ${noun}${count === 1 ? '' : 's'}`;

/** With the date, unless that is today. */
export function timeText(ms: number): string {
  const time = new Date(ms);
  const isToday = time.toDateString() === new Date().toDateString();
  return isToday ? time.toLocaleTimeString() : time.toLocaleString();
}

export function sizeText(bytes: number): string {
  const units = ['KiB', 'MiB', 'GiB', 'TiB'];
  const step = units.findLastIndex((_, index) => bytes >= 1024 ** (index + 1));
  return step < 0 ? plural(bytes, 'byte') : `${measure(bytes / 1024 ** (step + 1))}\u00a0${units[step]}`;
}

/** How long ago. A browser's clock may be behind the server's, and that reads as "just now". */
export function ageText(ms: number): string {
  const minutes = Math.floor((Date.now() - ms) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${plural(Math.floor(hours / 24), 'day')} ago`;
  if (hours >= 1) return `${plural(hours, 'hour')} ago`;
  return minutes >= 1 ? `${plural(minutes, 'minute')} ago` : 'just now';
}
