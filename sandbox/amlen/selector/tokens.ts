import type { Operand } from './operators';

/** The selector is not valid, or is beyond the sandbox's limits. */
export class SelectorError extends Error {
  override readonly name = 'SelectorError';
}

export type Token =
  | { kind: 'literal'; value: Operand }
  /** An operator, a punctuation mark, or a keyword in upper case. */
  | { kind: 'symbol' | 'identifier'; text: string };

const KEYWORDS = new Set(['AND', 'OR', 'NOT', 'BETWEEN', 'IN', 'LIKE', 'ESCAPE', 'IS', 'NULL']);
const TOKEN = new RegExp(
  [
    /'(?<string>(?:[^']|'')*)'/u,
    /(?<decimal>(?:\d+\.\d*|\.\d+)(?:e[+-]?\d+)?|\d+e[+-]?\d+)[fd]?/u,
    /(?<integer>0x[\da-f]+|\d+)l?/u,
    /(?<word>[\p{L}_$][\p{L}\p{N}_$]*)/u,
    /(?<symbol><>|<=|>=|[-+*/=<>(),])/u,
    /\S/u,
  ]
    .map(({ source }) => source)
    .join('|'),
  'giu',
);

function wordToken(word: string): Token {
  const upper = word.toUpperCase();
  if (upper === 'TRUE' || upper === 'FALSE') return { kind: 'literal', value: upper === 'TRUE' };
  return KEYWORDS.has(upper) ? { kind: 'symbol', text: upper } : { kind: 'identifier', text: word };
}

export function tokensOf(selector: string): Token[] {
  return [...selector.matchAll(TOKEN)].map((match): Token => {
    const { string, decimal, integer, word, symbol } = match.groups ?? {};
    if (string !== undefined) return { kind: 'literal', value: string.replaceAll("''", "'") };
    if (decimal) return { kind: 'literal', value: Number(decimal) };
    if (integer) return { kind: 'literal', value: BigInt(integer) };
    if (word) return wordToken(word);
    if (symbol) return { kind: 'symbol', text: symbol };
    throw new SelectorError(`${match[0]} is not expected`);
  });
}
