import { MIB } from '../../basics/sizes';
import { FormatFailure } from '../faults';
import type { Meter } from '../meter';

const MAX_TEXT_LENGTH = 100 * MIB;
/** What finding and adding a piece costs, beside its length, in the steps of a pattern. */
const STEPS_PER_PIECE = 50;
const PIECES_PER_JOIN = 4096;

/** Joins pieces in memory proportional to the result, however small they are, and limits its length. */
export class TextBuilder {
  #text = '';
  #pieces: string[] = [];
  #length = 0;

  constructor(private readonly meter: Meter) {}

  add(piece: string): void {
    this.meter.spend(STEPS_PER_PIECE + piece.length);
    this.#length += piece.length;
    if (this.#length > MAX_TEXT_LENGTH) throw new FormatFailure('the result would be over 100 MiB');
    if (this.#pieces.push(piece) < PIECES_PER_JOIN) return;
    this.#text = this.finish();
    this.#pieces = [];
  }

  finish(): string {
    return this.#text + this.#pieces.join('');
  }
}

/** The text with what `write` adds in the place of each match, or of only the first. */
export function replaceMatches(
  text: string,
  matches: Iterable<RegExpExecArray>,
  { all, meter }: { all: boolean; meter: Meter },
  write: (match: RegExpExecArray, result: TextBuilder) => void,
): string {
  const result = new TextBuilder(meter);
  let end = 0;
  for (const match of matches) {
    result.add(text.slice(end, match.index));
    write(match, result);
    end = match.index + match[0].length;
    if (!all) break;
  }
  result.add(text.slice(end));
  return result.finish();
}
