const UNITS = 0x10000;

const spelled = new Map<string, string>();

export const escapeUnit = (unit: number): string => `\\u${unit.toString(16).padStart(4, '0')}`;

/**
 * Spells out members such as `\p{L}` as ranges of UTF-16 units. `\p` itself needs the flag `u`, with which
 * thirty letters in a row take V8 seconds to compile, and `.*` runs out of stack on a long line.
 */
export function spellOut(members: string): string {
  if (!members.includes('\\p')) return members;
  let ranges = spelled.get(members);
  if (ranges === undefined) {
    // Surrogates would pair up, so a private character, which is in no class, stands in for them.
    const units = Array.from({ length: UNITS }, (_, unit) =>
      String.fromCharCode(unit >> 11 === 0x1b ? 0xe000 : unit),
    );
    const runs = units.join('').matchAll(new RegExp(`[${members}]+`, 'gu'));
    ranges = Array.from(
      runs,
      (run) => `${escapeUnit(run.index)}-${escapeUnit(run.index + run[0].length - 1)}`,
    ).join('');
    spelled.set(members, ranges);
  }
  return ranges;
}
