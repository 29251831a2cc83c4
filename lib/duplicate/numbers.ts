/** Numbers as Java reads and writes them, so that existing rulesets give the same text. */

/** Longer text is not taken for a number, which bounds the work of reading it. */
const MAX_NUMBER_LENGTH = 400;

/** A bigint is Java's long, and a number its double. */
export type Numeric = bigint | number;

export const fitsBits = (value: bigint, bits: number): boolean => BigInt.asIntN(bits, value) === value;

/** A 64-bit integer, with no space around it. */
export function parseLong(text: string): bigint | undefined {
  if (text.length > MAX_NUMBER_LENGTH || !/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  return fitsBits(value, 64) ? value : undefined;
}

export function parseDouble(text: string): number | undefined {
  if (text.length > MAX_NUMBER_LENGTH) return undefined;
  return /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text.trim()) ? Number(text) : undefined;
}

/** `6.0`, and `4.0E7` from ten million up or below a thousandth. */
export function formatDouble(value: number): string {
  if (!Number.isFinite(value)) return String(value);
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  const withPoint = (digits: string): string => (digits.includes('.') ? digits : `${digits}.0`);
  if (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e7) return withPoint(String(value));
  const [digits = '', exponent] = value.toExponential().split('e');
  return `${withPoint(digits)}E${Number(exponent)}`;
}
