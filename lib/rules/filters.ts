// Topic filters as MQ reads them: "+" is one level, and "#" any number of levels, also in the middle.
const isWildcard = (level: string | undefined): boolean => level === '+' || level === '#';

/** The levels before the first wildcard, which is where MQ looks up a subscription's attributes. */
export function stemOf(filter: string): string {
  const levels = filter.split('/');
  const wild = levels.findIndex(isWildcard);
  return wild < 0 ? filter : levels.slice(0, wild).join('/');
}

export const subtreeFilter = (root: string): string => `${root}/#`;

/** True if some topic matches both. */
export function overlap(one: string, other: string): boolean {
  const [ours, theirs] = [one.split('/'), other.split('/')];
  // `row[j]`: whether what is left of ours overlaps theirs from level j on. It is filled from the ends.
  let after: boolean[] = [];
  for (let i = ours.length; i >= 0; i--) {
    const row = new Array<boolean>(theirs.length + 1);
    for (let j = theirs.length; j >= 0; j--) {
      const [a, b] = [ours[i], theirs[j]];
      if (a === '#' || b === '#') row[j] = after[j] === true || row[j + 1] === true;
      else if (a === undefined || b === undefined) row[j] = a === b;
      else row[j] = (a === b || a === '+' || b === '+') && after[j + 1] === true;
    }
    after = row;
  }
  return after[0] === true;
}
