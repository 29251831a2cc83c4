// Converts text by a table of codes. It never substitutes a character, and never writes a near match.

/** Each method gives undefined for what the code page does not have. */
export interface CodePage {
  decode(data: Buffer): string | undefined;
  encode(text: string): Buffer | undefined;
  /** The offset of the first byte that starts no character. */
  firstInvalid(data: Buffer): number | undefined;
}

/** A code is the bytes of one character, read as a big-endian number. */
export interface Table {
  /** A few codes stand for a letter and a combining mark. */
  characters: Map<number, string>;
  /** Codes that are written only if their character has no other. */
  duplicates: Set<number>;
  /** Two forms of one character. If the table has only one, the other is written as it. */
  pairs?: readonly string[];
}

export const MAX_CODE_BYTES = 4;

/** In mixed EBCDIC, double bytes lie between these two. */
const [SHIFT_OUT, SHIFT_IN] = [0x0e, 0x0f];
const NONE = -1;

export function lengthOfCode(code: number): number {
  return code <= 0xff ? 1 : code <= 0xffff ? 2 : code <= 0xffffff ? 3 : MAX_CODE_BYTES;
}

/** The key of one or two UTF-16 units. No second unit is 0. */
const keyOf = (first: number, second = 0): number => second * 0x10000 + first;

export class TableCodePage implements CodePage {
  readonly #characters: ReadonlyMap<number, string>;
  readonly #isMixed: boolean;
  /** The UTF-16 unit of each byte that is a whole code. */
  readonly #units = new Int32Array(256).fill(NONE);
  readonly #codes = new Map<number, number>();
  /** The units that a character of two units ends with. */
  readonly #secondUnits = new Set<number>();
  /** Per UTF-16 unit. In mixed EBCDIC that includes a shift. */
  readonly #mostBytes: number = 1;

  constructor({ characters, duplicates, pairs = [] }: Table, isMixed: boolean) {
    this.#characters = characters;
    this.#isMixed = isMixed;
    for (const [code, text] of characters) {
      if (code <= 0xff) this.#units[code] = text.charCodeAt(0);
      const second = text.length > 1 ? text.charCodeAt(1) : undefined;
      if (second !== undefined) this.#secondUnits.add(second);
      const key = keyOf(text.charCodeAt(0), second);
      if (!duplicates.has(code) || !this.#codes.has(key)) this.#codes.set(key, code);
      this.#mostBytes = Math.max(this.#mostBytes, lengthOfCode(code) + Number(isMixed));
    }
    for (const pair of pairs) {
      const keys = [pair.charCodeAt(0), pair.charCodeAt(1)];
      const code = keys.map((key) => this.#codes.get(key)).find((found) => found !== undefined);
      for (const key of keys) if (code !== undefined && !this.#codes.has(key)) this.#codes.set(key, code);
    }
  }

  decode(data: Buffer): string | undefined {
    const read = this.#read(data);
    return typeof read === 'string' ? read : undefined;
  }

  firstInvalid(data: Buffer): number | undefined {
    const read = this.#read(data);
    return typeof read === 'number' ? read : undefined;
  }

  /** The text, or else the offset at which it fails. */
  #read(data: Buffer): string | number {
    // No character has more units than bytes.
    const text = Buffer.allocUnsafe(data.length * 2);
    let length = 0;
    const add = (unit: number): void => {
      text[length++] = unit & 0xff;
      text[length++] = unit >> 8;
    };
    let isShifted = false;
    for (let at = 0; at < data.length;) {
      let code = data[at++] ?? 0;
      const unit = isShifted ? NONE : (this.#units[code] ?? NONE);
      if (unit !== NONE) {
        add(unit);
      } else if (this.#isMixed && code === (isShifted ? SHIFT_IN : SHIFT_OUT)) {
        isShifted = !isShifted;
      } else {
        const start = at - 1;
        // A first byte of 0 would leave the code of a single byte.
        if (code === 0 || isShifted !== this.#isMixed) return start;
        const end = Math.min(start + (isShifted ? 2 : MAX_CODE_BYTES), data.length);
        let character: string | undefined;
        while (character === undefined && at < end) {
          code = code * 256 + (data[at++] ?? 0);
          character = this.#characters.get(code);
        }
        if (character === undefined) return start;
        add(character.charCodeAt(0));
        if (character.length > 1) add(character.charCodeAt(1));
      }
    }
    return text.toString('utf16le', 0, length);
  }

  encode(text: string): Buffer | undefined {
    const data = Buffer.allocUnsafe(text.length * this.#mostBytes + Number(this.#isMixed));
    let length = 0;
    let isShifted = false;
    for (let at = 0; at < text.length; at++) {
      const unit = text.charCodeAt(at);
      const next = at + 1 < text.length ? text.charCodeAt(at + 1) : 0;
      let code = this.#secondUnits.has(next) ? this.#codes.get(keyOf(unit, next)) : undefined;
      if (code === undefined) code = this.#codes.get(unit);
      else at++;
      if (code === undefined) return undefined;
      if (this.#isMixed && isShifted !== code > 0xff) {
        isShifted = !isShifted;
        data[length++] = isShifted ? SHIFT_OUT : SHIFT_IN;
      }
      if (code <= 0xff) data[length++] = code;
      else length = data.writeUIntBE(code, length, lengthOfCode(code));
    }
    if (isShifted) data[length++] = SHIFT_IN;
    // A view would keep the unused bytes alive.
    return length === data.length ? data : Buffer.from(data.subarray(0, length));
  }
}
