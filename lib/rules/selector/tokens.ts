import type { Side } from '../rule-types';
import type { Operand } from './operators';

/** The selector is not valid, or is beyond our limits. */
export class SelectorError extends Error {
  override readonly name = 'SelectorError';
}

export type Token =
  | { kind: 'literal'; value: Operand }
  /** An operator, a punctuation mark, or a keyword in upper case. */
  | { kind: 'symbol' | 'identifier'; text: string };

const KEYWORDS = new Set(['AND', 'OR', 'NOT', 'BETWEEN', 'IN', 'LIKE', 'ESCAPE', 'IS', 'NULL']);

function tokenPattern(...own: RegExp[]): RegExp {
  const patterns = [
    /'(?<string>(?:[^']|'')*)'/u,
    /(?<decimal>(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)[fd]?/u,
    ...own,
    /(?<integer>0x[\da-f]+|\d+)l?/u,
    /(?<symbol><>|<=|>=|[-+*/=<>(),])/u,
    /\S/u,
  ];
  return new RegExp(patterns.map(({ source }) => source).join('|'), 'giu');
}

/** MQ adds byte strings, octal numbers, and names with dots. */
const TOKEN: Record<Side, RegExp> = {
  amlen: tokenPattern(/(?<word>[\p{L}_$][\p{L}\p{N}_$]*)/u),
  mq: tokenPattern(
    /"0x(?<bytes>(?:[\da-f]{2})+)"/u,
    /0(?<octal>\d+)l?/u,
    /(?<word>[\p{L}_$][\p{L}\p{M}\p{N}_$]*(?:\.[\p{L}\p{M}\p{N}_$]+)*)/u,
  ),
};

/** The usual mistakes. */
const HINTS = new Map([
  ['"', 'text takes single quotes, and bytes look like "0x1F2E"'],
  ["'", 'a quote is not closed'],
  ['!', '! is no operator, so use <> or NOT'],
  ['&', '& is no operator, so use AND'],
  ['|', '| is no operator, so use OR'],
]);

function wordToken(word: string): Token {
  const upper = word.toUpperCase();
  if (upper === 'TRUE' || upper === 'FALSE') return { kind: 'literal', value: upper === 'TRUE' };
  return KEYWORDS.has(upper) ? { kind: 'symbol', text: upper } : { kind: 'identifier', text: word };
}

export function tokensOf(selector: string, side: Side): Token[] {
  return [...selector.matchAll(TOKEN[side])].map((match): Token => {
    const { string, decimal, bytes, octal, integer, word, symbol } = match.groups ?? {};
    if (string !== undefined) return { kind: 'literal', value: string.replaceAll("''", "'") };
    if (decimal) return { kind: 'literal', value: Number(decimal) };
    if (bytes) return { kind: 'literal', value: { hex: bytes.toLowerCase() } };
    if (octal && /[89]/.test(octal)) throw new SelectorError(`${match[0]} starts with 0, but is not octal`);
    if (octal) return { kind: 'literal', value: BigInt(`0o${octal}`) };
    if (integer) return { kind: 'literal', value: BigInt(integer) };
    if (word) return wordToken(word);
    if (symbol) return { kind: 'symbol', text: symbol };
    throw new SelectorError(HINTS.get(match[0]) ?? `${match[0]} is not expected`);
  });
}
