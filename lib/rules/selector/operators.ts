/** Exact numbers are bigints. Null is a missing property, and SQL's "unknown". Only MQ has bytes. */
export type Operand = boolean | bigint | number | string | { hex: string } | null;
export type Operator = (left: Operand, right: Operand) => Operand;

type Numeric = bigint | number;

function isNumeric(value: Operand): value is Numeric {
  return typeof value === 'bigint' || typeof value === 'number';
}

export function not(value: Operand): Operand {
  return typeof value === 'boolean' ? !value : null;
}

function truthOf(value: Operand): Operand {
  return typeof value === 'boolean' ? value : null;
}

/** Amlen stops at an unknown left side, where JMS would let a false right side decide. */
export const amlenAnd: Operator = (left, right) => truthOf(left === true ? right : left);

export const and: Operator = (left, right) => (right === false ? false : amlenAnd(left, right));

export const or: Operator = (left, right) => {
  if (left === true || right === true) return true;
  return left === false && right === false ? false : null;
};

/** Values of unlike types are neither equal nor unequal. */
function comparison(ofNumbers: (left: Numeric, right: Numeric) => boolean, whenSame?: boolean): Operator {
  return (left, right) => {
    if (left === null || right === null) return null;
    if (isNumeric(left) && isNumeric(right)) return ofNumbers(left, right);
    if (typeof left === 'object' && typeof right === 'object') return (left.hex === right.hex) === whenSame;
    return typeof left === typeof right && (left === right) === whenSame;
  };
}

export const atLeast = comparison((left, right) => left >= right);
export const atMost = comparison((left, right) => left <= right);
export const equals = comparison((left, right) => left <= right && left >= right, true);

export const COMPARISONS = new Map<string, Operator>([
  ['=', equals],
  ['<>', comparison((left, right) => left < right || left > right, false)],
  ['<', comparison((left, right) => left < right)],
  ['>', comparison((left, right) => left > right)],
  ['<=', atMost],
  ['>=', atLeast],
]);

function arithmetic(
  exact: (left: bigint, right: bigint) => bigint | null,
  approximate: (left: number, right: number) => number,
): Operator {
  return (left, right) => {
    if (typeof left === 'bigint' && typeof right === 'bigint') return exact(left, right);
    return isNumeric(left) && isNumeric(right) ? approximate(Number(left), Number(right)) : null;
  };
}

export const add = arithmetic(
  (left, right) => left + right,
  (left, right) => left + right,
);
export const subtract = arithmetic(
  (left, right) => left - right,
  (left, right) => left - right,
);
export const multiply = arithmetic(
  (left, right) => left * right,
  (left, right) => left * right,
);
export const divide = arithmetic(
  (left, right) => (right === 0n ? null : left / right),
  (left, right) => left / right,
);

/** LIKE: "_" is any character and "%" any run. Not a regular expression, which a pattern could stall. */
export function likeTest(pattern: string, escape: string | undefined): (text: string) => boolean {
  const steps: { character: string; isWild: boolean }[] = [];
  let isEscaped = false;
  for (const character of pattern) {
    const isEscape: boolean = !isEscaped && character === escape;
    if (!isEscape) steps.push({ character, isWild: !isEscaped && '_%'.includes(character) });
    isEscaped = isEscape;
  }
  return (text) => {
    const characters = Array.from(text);
    /** Whether the steps so far can cover exactly this many characters. */
    let covers = [true, ...characters.map(() => false)];
    for (const { character, isWild } of steps) {
      const shortest = covers.indexOf(true);
      if (shortest < 0) return false;
      covers =
        isWild && character === '%'
          ? covers.map((_, length) => length >= shortest)
          : [false, ...characters.map((next, at) => covers[at] === true && (isWild || next === character))];
    }
    return covers.at(-1) === true;
  };
}
