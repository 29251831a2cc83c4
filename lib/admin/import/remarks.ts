import { oneLine } from '../../basics/words';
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

export function describeRemark({ place, message }: Remark): string {
  return oneLine(place ? `${describePlace(place)}: ${message}` : message);
}
