import { FormatFailure } from '../faults';
import { fitsBits, formatDouble, parseDouble, parseLong, type Numeric } from '../numbers';

export const textOfNumber = (value: Numeric): string =>
  typeof value === 'bigint' ? String(value) : formatDouble(value);

/** A decimal point makes it a double. */
export const parseNumber = (text: string): Numeric | undefined =>
  text.includes('.') ? parseDouble(text) : parseLong(text);

export function longOf(text: string): bigint {
  const value = parseLong(text);
  if (value === undefined) throw new FormatFailure('the text is not a whole number');
  return value;
}

export function doubleOf(text: string): number {
  const value = parseDouble(text);
  if (value === undefined) throw new FormatFailure('the text is not a number');
  return value;
}

const OPERATIONS = {
  '+': { long: (a, b) => a + b, double: (a, b) => a + b },
  '-': { long: (a, b) => a - b, double: (a, b) => a - b },
  '*': { long: (a, b) => a * b, double: (a, b) => a * b },
  '/': { long: (a, b) => a / b, double: (a, b) => a / b },
  '%': { long: (a, b) => a % b, double: (a, b) => a % b },
} satisfies Record<string, { long(a: bigint, b: bigint): bigint; double(a: number, b: number): number }>;

export type Operator = keyof typeof OPERATIONS;

export const isOperator = (sign: string): sign is Operator => Object.hasOwn(OPERATIONS, sign);

export const dividesByZero = (operator: Operator, right: Numeric): boolean =>
  (operator === '/' || operator === '%') && Number(right) === 0;

/** Two longs give a long, truncated. Where Java would wrap around, this fails. */
export function calculate(left: Numeric, operator: Operator, right: Numeric): Numeric {
  if (dividesByZero(operator, right)) throw new FormatFailure('it divides by zero');
  if (typeof left === 'number' || typeof right === 'number')
    return OPERATIONS[operator].double(Number(left), Number(right));
  const result = OPERATIONS[operator].long(left, right);
  if (!fitsBits(result, 64)) throw new FormatFailure('the result does not fit in 64 bits');
  return result;
}
