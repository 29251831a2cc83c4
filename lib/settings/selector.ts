import { error, type Finding } from '../rules/problem';

const MAX_SELECTOR_LENGTH = 4096;

/** Amlen judges a selector's syntax. This refuses only what it would not survive. */
export function checkSelector(selector: string): Finding | undefined {
  if (selector.length > MAX_SELECTOR_LENGTH) {
    return error(`has ${selector.length} characters. Use at most ${MAX_SELECTOR_LENGTH}.`);
  }
  // An integer division by zero ends Amlen's process, and a message's properties could supply the zero.
  const divides = selector.replace(/'[^']*'/g, '').includes('/');
  return divides ? error('divides, which can crash Amlen. Multiply the other side instead.') : undefined;
}
