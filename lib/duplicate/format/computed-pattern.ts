import { BadSetting, FormatFailure } from '../faults';
import type { Meter } from '../meter';
import { Pattern } from '../pattern/pattern';

/** Compiling a pattern cannot be interrupted, so one that a message can influence must be short. */
const MAX_COMPUTED_LENGTH = 256;
const REMEMBERED = 64;

const compiled = new Map<string, Pattern>();

function limited(text: string): string {
  if (text.length <= MAX_COMPUTED_LENGTH) return text;
  throw new FormatFailure(`the text to find has over ${MAX_COMPUTED_LENGTH} characters`);
}

function compile(source: string, meter: Meter): Pattern {
  const known = compiled.get(source);
  if (known) return known;
  // No bound is known for compiling, and one message can ask for it many times.
  meter.spend(Infinity);
  try {
    const pattern = new Pattern(source, () => undefined);
    if (compiled.size >= REMEMBERED) compiled.clear();
    compiled.set(source, pattern);
    return pattern;
  } catch (fault) {
    throw fault instanceof BadSetting ? new FormatFailure('the text to find is not a valid pattern') : fault;
  }
}

/** A pattern that a template made. Throws a FormatFailure if it is bad. */
export const computedPattern = (source: string, meter: Meter): Pattern => compile(limited(source), meter);

/** A pattern that matches just this text. */
export const computedLiteral = (text: string, meter: Meter): Pattern =>
  compile(limited(text).replace(/\W/gu, '\\$&'), meter);
