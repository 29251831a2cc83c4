import {
  ALIAS_ATTRIBUTES,
  keysOf,
  TOPIC_ATTRIBUTES,
  type Alias,
  type AttributeTable,
  type Topic,
  type Values,
} from './attributes';

/** z/OS reads no further than this column, and other platforms limit a line too. */
const LINE_BYTES = 72;
const INDENT = '  ';
// eslint-disable-next-line no-control-regex -- finding control characters is the purpose
export const UNPRINTABLE = /[\x00-\x1f\x7f-\x9f\u2028\u2029]|\p{Surrogate}/u;

export const byteLength = (text: string): number => new TextEncoder().encode(text).length;

/** Quoted, so that MQ keeps its case and takes none of it for a keyword. */
export function quoted(text: string): string {
  if (UNPRINTABLE.test(text)) throw new RangeError('MQSC cannot hold a control character.');
  return `'${text.replaceAll("'", "''") || ' '}'`;
}

/** Breaks a long line with "-", which continues at the next line's first column. */
function folded(line: string): string {
  const room = LINE_BYTES - ' +'.length;
  const lines: string[] = [];
  let current = '';
  // A line that starts with "*" is a comment, and blanks may be trimmed, so those stay with what is before them.
  for (const piece of line.match(/(?:''|[^])[\s*]*/gu) ?? []) {
    if (current !== '' && byteLength(current + piece) > room) {
      lines.push(current);
      current = '';
    }
    current += piece;
  }
  return [...lines, current].join('-\n');
}

function clauses<K extends string>(
  table: AttributeTable<K>,
  values: Partial<Values<K>>,
  keys: K[],
): string[] {
  return keys.map((key) => {
    const { keyword, choices } = table[key];
    const value = values[key] ?? '';
    if (choices && !choices.some((choice) => choice.value === value))
      throw new RangeError(`${keyword} has no value ${JSON.stringify(value)}.`);
    return `${keyword}(${choices ? value : quoted(value)})`;
  });
}

/** One command, with each further clause on a line of its own. */
export function command([first = '', ...rest]: string[]): string {
  return [first, ...rest.map((clause) => INDENT + clause)].map(folded).join(' +\n');
}

/** Comment lines, within the 72 columns that MQSC reads everywhere. */
export const comment = (text: string): string[] =>
  (text.match(/\S.{0,68}(?=\s|$)/g) ?? []).map((line) => `* ${line}`);

/** Every attribute is given, since a site may have changed the defaults that MQ would fill in. */
function define([object = '', ...attributes]: string[]): string {
  return command([`DEFINE ${object}`, ...attributes, 'REPLACE']);
}

export function topicMqsc(topic: Topic): string {
  return define(clauses(TOPIC_ATTRIBUTES, topic, keysOf(TOPIC_ATTRIBUTES, 'fixed', 'settable')));
}

export function aliasMqsc(alias: Alias): string {
  const keys = keysOf(ALIAS_ATTRIBUTES, 'settable');
  return define(clauses(ALIAS_ATTRIBUTES, { ...alias, rname: '' }, ['alias', 'rname', ...keys]));
}
