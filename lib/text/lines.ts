/** A text cannot be read. The message is whole sentences, with the line where there is one. */
export class TextError extends Error {}

const LINE_BREAK = /\r\n?|\n/g;

/** Turns offsets in a text into lines and columns, both counted from 1. */
export class Lines {
  #starts: number[] | undefined;

  constructor(private readonly text: string) {}

  placeOf(offset: number): { line: number; column: number } {
    const starts = (this.#starts ??= [
      0,
      ...Array.from(this.text.matchAll(LINE_BREAK), (match) => match.index + match[0].length),
    ]);
    let [low, high] = [0, starts.length - 1];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle - 1;
    }
    return { line: low + 1, column: offset - (starts[low] ?? 0) + 1 };
  }
}
