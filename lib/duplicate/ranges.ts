import { quote } from '../rules/problem';
import { BadSetting } from './faults';
import { parseDouble, parseLong, type Numeric } from './numbers';

const EXAMPLES = 'Write it as [1,10], [1,10) or (40,): a square bracket includes its bound.';

/** Intervals such as `[1,10)` and `(40,)`. They hold only integers, unless a bound has a decimal point. */
export class Ranges {
  readonly isReal: boolean;
  readonly #tests: ((value: Numeric) => boolean)[];

  /** Throws a BadSetting. */
  constructor(intervals: readonly string[]) {
    if (intervals.length === 0) throw new BadSetting('The list of ranges is empty. Add one, such as [1,10].');
    this.isReal = intervals.some((interval) => interval.includes('.'));
    this.#tests = intervals.map((interval) => this.#compile(interval));
  }

  /** Undefined for text that is not a number of these ranges' kind. */
  parse(text: string): Numeric | undefined {
    return this.isReal ? parseDouble(text) : parseLong(text);
  }

  contains(value: Numeric | undefined): boolean {
    return value !== undefined && this.#tests.some((test) => test(value));
  }

  #compile(interval: string): (value: Numeric) => boolean {
    const fault = (what: string): BadSetting => new BadSetting(`The range ${quote(interval)} ${what}`);
    // One number in square brackets is both bounds.
    const text = interval.trim().replace(/^\[([^,]+)\]$/, '[$1,$1]');
    const [, opening, from = '', to = '', closing] = /^([[(])([^,]*),([^,]*)([\])])$/.exec(text) ?? [];
    const low = from.trim() === '' ? -Infinity : this.parse(from.trim());
    const high = to.trim() === '' ? Infinity : this.parse(to.trim());
    if (!opening || low === undefined || high === undefined) throw fault(`cannot be read. ${EXAMPLES}`);
    if (low > high) throw fault('runs backwards. Put the smaller number first.');
    return (value) =>
      (opening === '[' ? value >= low : value > low) && (closing === ']' ? value <= high : value < high);
  }
}
