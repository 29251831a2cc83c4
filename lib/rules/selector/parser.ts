import type { Side } from '../rule-types';
import {
  add,
  amlenAnd,
  and,
  atLeast,
  atMost,
  COMPARISONS,
  divide,
  likeTest,
  multiply,
  not,
  or,
  subtract,
  type Operand,
  type Operator,
} from './operators';
import { SelectorError, tokensOf, type Token } from './tokens';

type ValueOf = (identifier: string) => Operand;
type Expression = (valueOf: ValueOf) => Operand;

export interface ParsedSelector {
  /** The properties and fields that it reads. */
  names: string[];
  matches: (valueOf: ValueOf) => boolean;
}

/** These keep the recursion shallow, in parsing and in evaluating. */
export const MAX_SELECTOR_LENGTH = 4096;
const MAX_NESTING = 32;

/** Reads a selector as one side writes it, or throws a SelectorError. Types are checked only when it is evaluated. */
export function parseSelector(selector: string, side: Side): ParsedSelector {
  if (selector.length > MAX_SELECTOR_LENGTH)
    throw new SelectorError(`it is longer than ${MAX_SELECTOR_LENGTH} characters`);
  const tokens = tokensOf(selector, side);
  const names = tokens.flatMap((token) => (token.kind === 'identifier' ? token.text : []));
  const expression = new Parser(tokens, side === 'amlen' ? amlenAnd : and).whole();
  return { names, matches: (valueOf) => expression(valueOf) === true };
}

function negated(expression: Expression): Expression {
  return (valueOf) => not(expression(valueOf));
}

function applied(operator: Operator, left: Expression, right: Expression): Expression {
  return (valueOf) => operator(left(valueOf), right(valueOf));
}

function textTest(subject: Expression, test: (text: string) => boolean): Expression {
  return (valueOf) => {
    const value = subject(valueOf);
    return value === null ? null : typeof value === 'string' && test(value);
  };
}

/** One method for each level of precedence, the loosest first. */
class Parser {
  #nesting = 0;
  readonly #tokens: Token[];
  readonly #and: Operator;

  constructor(tokens: Token[], conjunction: Operator) {
    this.#and = conjunction;
    this.#tokens = tokens;
  }

  whole(): Expression {
    const expression = this.#disjunction();
    if (this.#tokens.length > 0) throw new SelectorError('an operator is missing');
    return expression;
  }

  #disjunction(): Expression {
    return this.#chain({ OR: or }, () => this.#chain({ AND: this.#and }, () => this.#negation()));
  }

  #negation(): Expression {
    return this.#accept('NOT') ? negated(this.#nested(() => this.#negation())) : this.#predicate();
  }

  #predicate(): Expression {
    const subject = this.#sum();
    for (const [symbol, operator] of COMPARISONS) {
      if (this.#accept(symbol)) return applied(operator, subject, this.#sum());
    }
    if (this.#accept('IS')) {
      const wantsNull = !this.#accept('NOT');
      this.#expect('NULL');
      return (valueOf) => (subject(valueOf) === null) === wantsNull;
    }
    if (!this.#accept('NOT')) return this.#membership(subject) ?? subject;
    const membership = this.#membership(subject);
    if (!membership) throw new SelectorError('BETWEEN, IN or LIKE is missing');
    return negated(membership);
  }

  #membership(subject: Expression): Expression | undefined {
    if (this.#accept('BETWEEN')) {
      const low = this.#sum();
      this.#expect('AND');
      return applied(this.#and, applied(atLeast, subject, low), applied(atMost, subject, this.#sum()));
    }
    if (this.#accept('IN')) {
      const members = new Set<string>();
      this.#expect('(');
      do members.add(this.#string());
      while (this.#accept(','));
      this.#expect(')');
      return textTest(subject, (text) => members.has(text));
    }
    if (!this.#accept('LIKE')) return undefined;
    const pattern = this.#string();
    const escape = this.#accept('ESCAPE') ? this.#string() : undefined;
    if (escape !== undefined && escape.length !== 1) throw new SelectorError('ESCAPE takes one character');
    return textTest(subject, likeTest(pattern, escape));
  }

  #sum(): Expression {
    return this.#chain({ '+': add, '-': subtract }, () =>
      this.#chain({ '*': multiply, '/': divide }, () => this.#operand()),
    );
  }

  #operand(): Expression {
    const signed = (): Expression => this.#nested(() => this.#operand());
    if (this.#accept('+')) return signed();
    if (this.#accept('-')) return applied(subtract, () => 0n, signed());
    if (this.#accept('(')) {
      const inner = this.#nested(() => this.#disjunction());
      this.#expect(')');
      return inner;
    }
    const token = this.#tokens.shift();
    if (token?.kind === 'literal') return () => token.value;
    if (token?.kind === 'identifier') return (valueOf) => valueOf(token.text);
    throw new SelectorError('a value is missing');
  }

  #chain(operators: Record<string, Operator>, next: () => Expression): Expression {
    let expression = next();
    for (;;) {
      const found = Object.entries(operators).find(([symbol]) => this.#accept(symbol));
      if (!found) return expression;
      expression = applied(found[1], expression, next());
    }
  }

  #nested(parse: () => Expression): Expression {
    if (++this.#nesting > MAX_NESTING) throw new SelectorError(`it nests deeper than ${MAX_NESTING} levels`);
    const expression = parse();
    this.#nesting--;
    return expression;
  }

  #string(): string {
    const token = this.#tokens.shift();
    if (token?.kind === 'literal' && typeof token.value === 'string') return token.value;
    throw new SelectorError('a string is missing');
  }

  #accept(symbol: string): boolean {
    const [token] = this.#tokens;
    return token?.kind === 'symbol' && token.text === symbol && this.#tokens.shift() !== undefined;
  }

  #expect(symbol: string): void {
    if (!this.#accept(symbol)) throw new SelectorError(`${symbol} is missing`);
  }
}
