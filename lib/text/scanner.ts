/** A position in a text that is being read. */
export class Scanner {
  at = 0;

  constructor(readonly text: string) {}

  /** Empty at the end. */
  peek(): string {
    const code = this.text.codePointAt(this.at);
    return code === undefined ? '' : String.fromCodePoint(code);
  }

  next(): string {
    const character = this.peek();
    this.at += character.length;
    return character;
  }

  /** Moves past `expected`, if that comes next. */
  skip(expected: string): boolean {
    const found = this.text.startsWith(expected, this.at);
    if (found) this.at += expected.length;
    return found;
  }

  /** Moves past what a sticky expression matches here, if it does. */
  take(sticky: RegExp): RegExpExecArray | undefined {
    sticky.lastIndex = this.at;
    const match = sticky.exec(this.text) ?? undefined;
    if (match) this.at = sticky.lastIndex;
    return match;
  }
}
