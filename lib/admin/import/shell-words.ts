import { Scanner } from '../../text/scanner';

export interface Word {
  text: string;
  /** It began with a quote. */
  isQuoted: boolean;
  /** Why `text` may not be what a shell would make of it. Completes "It …". */
  flaw?: string;
}

const CLOSERS: Readonly<Record<string, RegExp>> = {
  '"': /["”]/y,
  "'": /['’]/y,
  // A word processor's or a web page's quotes.
  '“': /["”]/y,
  '‘': /['’]/y,
};
const MAX_WORD_LENGTH = 64 * 1024;

/** Splits lines into commands and words as a shell does, but runs nothing. Parentheses are plain characters. */
export class ShellWords {
  /** Undefined for one whose value cannot be known. */
  readonly variables = new Map<string, string | undefined>();

  /** Each command is split only when asked for, so that it sees the variables that those before it set. */
  *commandsIn(line: string): Generator<Word[]> {
    const scanner = new Scanner(line);
    let words: Word[] = [];
    for (scanner.take(/\s*/y); scanner.peek() !== '' && scanner.peek() !== '#'; scanner.take(/\s*/y)) {
      if (scanner.take(/(?:\d?>>?|&>)\s*&?[^\s;&|]*/y)) continue;
      if (scanner.take(/[;&|]+/y)) {
        yield words;
        words = [];
      } else {
        words.push(this.#word(scanner));
      }
    }
    yield words;
  }

  #word(scanner: Scanner): Word {
    const word: Word = { text: '', isQuoted: scanner.peek() in CLOSERS };
    while (/[^\s;&|]/.test(scanner.peek())) {
      const character = scanner.next();
      if (character in CLOSERS) this.#quoted(scanner, character, word);
      else if (character === '\\') word.text += scanner.next();
      else this.#expand(scanner, character, word);
      word.text += scanner.take(/[\w/.=:,-]+/y)?.[0] ?? '';
    }
    return word;
  }

  #quoted(scanner: Scanner, opener: string, word: Word): void {
    const isLiteral = /['‘]/.test(opener);
    // Inside straight quotes a curly one is text, unless the line has no straight one left to close them.
    const isStraight = /["']/.test(opener) && scanner.text.includes(opener, scanner.at);
    while (isStraight ? !scanner.skip(opener) : !scanner.take(CLOSERS[opener] ?? /$/y)) {
      const character = scanner.next();
      if (character === '') {
        word.flaw = 'has a quote that is not closed on its line. Close it';
        return;
      }
      if (isLiteral) word.text += character;
      else if (character === '\\') word.text += scanner.take(/["\\$`]/y)?.[0] ?? character;
      else this.#expand(scanner, character, word);
    }
  }

  #expand(scanner: Scanner, character: string, word: Word): void {
    const reference = character === '$' ? scanner.take(/\{([^{}]*)\}|([A-Za-z_]\w*|[\d@(])/y) : undefined;
    const value = reference && this.variables.get(reference[1] ?? reference[2] ?? '');
    if (value !== undefined && word.text.length + value.length <= MAX_WORD_LENGTH) {
      word.text += value;
      return;
    }
    word.text += character + (reference?.[0] ?? '');
    if (reference || character === '`')
      word.flaw ??=
        'uses a value that only running the script would give. Write it out, in single quotes if it holds "$"';
  }
}
