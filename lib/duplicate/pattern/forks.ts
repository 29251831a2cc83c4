import { BadSetting } from '../faults';
import { isLookahead, type Branch, type Term } from './syntax';

const MAX_EMPTY_WAYS = 1024;
/** V8 writes a repeated group out up to this many times. */
const UNROLLED = 6;

function canBeEmpty(term: Term): boolean {
  if (term.kind === 'repeat') return term.least === 0 || canBeEmpty(term.term);
  if (term.kind !== 'group') return term.kind !== 'character';
  return isLookahead(term.opening) || term.branches.some((branch) => branch.every(canBeEmpty));
}

function emptyWays(term: Term): number {
  if (term.kind === 'repeat') return emptyWays(term.term) ** Math.min(term.most, UNROLLED);
  if (term.kind !== 'group') return 1;
  const forks = term.branches.filter((branch) => branch.every(canBeEmpty)).length;
  return term.branches.flat().reduce((ways, inner) => ways * emptyWays(inner), Math.max(forks, 1));
}

/**
 * V8 compiles a pattern when it first runs, which no time limit interrupts, and follows every way through
 * groups such as `(a?|b?)`: thirty in a row take it minutes. Throws a BadSetting for such a pattern.
 */
export function checkForks(branches: readonly Branch[]): void {
  if (branches.flat().reduce((ways, term) => ways * emptyWays(term), 1) <= MAX_EMPTY_WAYS) return;
  throw new BadSetting(
    'The pattern has too many groups in which several alternatives can match nothing. Write (a|b)? for (a?|b?).',
  );
}
