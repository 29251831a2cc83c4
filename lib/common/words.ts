export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** Keeps users' text from starting a line of its own in a log or a report. */
export const oneLine = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ');

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
