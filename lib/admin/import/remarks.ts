import type { Finding } from '../../rules/problem';

export interface Place {
  file: string;
  line?: number | undefined;
}

/** A problem with what a user's file says. */
export interface Remark extends Finding {
  place?: Place | undefined;
}

export function describePlace({ file, line }: Place): string {
  return line === undefined ? file : `${file}, line ${line}`;
}

/** A name in a file can hold anything, such as a terminal's escape sequences. */
export const printable = (text: string): string => text.replace(/[\p{Cc}\u2028\u2029]+/gu, ' ');

export function describeRemark({ place, message }: Remark): string {
  return printable(place ? `${describePlace(place)}: ${message}` : message);
}
