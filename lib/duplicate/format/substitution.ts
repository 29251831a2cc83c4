import { quote } from '../../rules/problem';
import { BadSetting, type Warn } from '../faults';
import { Pattern } from '../pattern/pattern';
import { compileExpression } from './expression';
import { parseReplacement, replacing, type Edit, type ReplacementPart } from './replacement';
import { replaceMatches } from './text-builder';

const FORM = 'Write it as s/pattern/replacement/, with g at the end to replace every match.';

function indexOfUnquoted(text: string, delimiter: string, from: number): number {
  for (let at = from; at < text.length; at += text[at] === '\\' ? 2 : 1)
    if (text[at] === delimiter) return at;
  return -1;
}

/** QBroker reads escapes in a replacement only where it is one `\xHH`, or converts line ends. */
function partsOf(find: string, replacement: string, pattern: Pattern, warn: Warn): ReplacementPart[] {
  const hex = /^\\x([\da-f]{2})$/i.exec(replacement)?.[1];
  if (hex) return [String.fromCharCode(parseInt(hex, 16))];
  if ([find, replacement].every((side) => ['\\n', '\\r', '\\r\\n'].includes(side)))
    return [replacement.replace('\\r', '\r').replace('\\n', '\n')];
  return parseReplacement(replacement, pattern.groupCount, warn);
}

function checkFlags(flags: string, warn: Warn): void {
  for (const flag of flags) {
    if ('isx'.includes(flag))
      warn(`The flag ${flag} has no effect, as in QBroker. Start the pattern with (?${flag}) instead.`);
    else if (flag === 'e') throw new BadSetting('An expression has no pattern. Write it as s//+=1/e.');
    else if (!'gmo'.includes(flag)) throw new BadSetting(`${quote(flag)} is not a flag. ${FORM}`);
  }
}

/** Empty lines stay empty. */
function lineByLine(edit: Edit): Edit {
  return (text, meter) => {
    if (!text.includes('\n')) return edit(text, meter);
    return replaceMatches(text, text.matchAll(/[^\n]+/g), { all: true, meter }, ([line], result) =>
      result.add(edit(line, meter)),
    );
  };
}

/** Compiles `s/pattern/replacement/flags`, with any delimiter, or `s//expression/e`. Throws a BadSetting. */
export function compileSubstitution(text: string, warn: Warn): Edit {
  const expression = /^s\/\/(.*)\/e$/s.exec(text)?.[1];
  if (expression !== undefined) return compileExpression(expression);

  const delimiter = text.charAt(1);
  const middle = indexOfUnquoted(text, delimiter, 2);
  const end = text.lastIndexOf(delimiter);
  if (!text.startsWith('s') || middle < 0 || end <= middle)
    throw new BadSetting(`${quote(text)} is not a substitution. ${FORM}`);
  const [find, replacement, flags] = [
    text.slice(2, middle),
    text.slice(middle + 1, end),
    text.slice(end + 1),
  ];
  if (find === '') throw new BadSetting('The pattern is empty. Give one, or end an expression with /e.');
  checkFlags(flags, warn);

  const pattern = new Pattern(find, warn);
  const edit = replacing(pattern, partsOf(find, replacement, pattern, warn), flags.includes('g'));
  return flags.includes('m') ? lineByLine(edit) : edit;
}
