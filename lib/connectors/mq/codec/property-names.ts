// MQTT allows any property name, any number of times. MQ wants XML names, and JMS wants each once.
//   a b         ->  a_x0020_b   a UTF-16 unit that a name cannot contain
//   JMSa, in    ->  _x004A_MSa, _x0069_n   a name that MQ reserves
//   a, a        ->  a, a_xN2_   the second of its name (the empty name is always numbered)
//   a long name ->  _xL7_ has the name, and _xV7_ the value
import { LETTER, NAME_CHAR } from 'xmlchars/xml/1.0/ed4';
import type { NamedValue } from '../../../message/message';

/** MQ's limit is on the name with its folder. */
const MAX_LENGTH = 4095 - 'usr.'.length;

const NEEDS_ESCAPE = new RegExp(
  [
    /^[^\p{Ll}\p{Lu}\p{Lo}\p{Lt}\p{Nl}_]/u,
    // XML allows a dot, but MQ hides such a name from its property calls and selectors.
    /[^\p{L}\p{Nl}\p{Nd}\p{Mn}\p{Mc}_-]/u,
    // Letters to Unicode, but not to the fourth edition of XML 1.0, by which IBM's classes read names.
    new RegExp(`^[^${LETTER}_]|[^${NAME_CHAR}]`, 'u'),
    // XML reserves these names.
    /^[xX](?=[mM][lL])/u,
    // MQ hides these too.
    /^J(?=MS)/u,
    // Text that would read as an escape.
    /_(?=x(?:[\dA-F]{4}|[NLV]\d))/u,
  ]
    .map(({ source }) => source)
    .join('|'),
  'gu',
);
/** The words of selectors, which MQ hides as names. */
const KEYWORD = /^(?:NULL|TRUE|FALSE|NOT|AND|OR|BETWEEN|LIKE|IN|IS|ESCAPE)$/i;
const ESCAPE = /_x([\dA-F]{4})_|_xN\d+_$/g;
const LONG_NAME = /^_xL(\d+)_$/;

export function escapeNames(properties: readonly NamedValue[]): NamedValue[] {
  const counts = new Map<string, number>();
  const escaped: NamedValue[] = [];
  properties.forEach((property, index) => {
    const count = (counts.get(property.name) ?? 0) + 1;
    counts.set(property.name, count);
    const number = count > 1 || property.name === '' ? `_xN${count}_` : '';
    const name = escapeName(property.name.slice(0, MAX_LENGTH + 1)) + number;
    if (Buffer.byteLength(name) <= MAX_LENGTH)
      escaped.push(name === property.name ? property : { ...property, name });
    else
      escaped.push(
        { name: `_xL${index}_`, type: 'string', value: property.name },
        { ...property, name: `_xV${index}_` },
      );
  });
  return escaped;
}

function escapeName(name: string): string {
  return name.replace(KEYWORD.test(name) ? /^./ : NEEDS_ESCAPE, escapeUnits);
}

function escapeUnits(character: string): string {
  const hex = (unit: string): string => unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
  return character.replace(/./gs, (unit) => `_x${hex(unit)}_`);
}

export function restoreNames(properties: readonly NamedValue[]): NamedValue[] {
  const longNames = new Map<string, string>();
  for (const property of properties) {
    const index = LONG_NAME.exec(property.name)?.[1];
    if (index !== undefined && property.type === 'string') longNames.set(`_xV${index}_`, property.value);
  }
  return properties
    .filter(({ name, type }) => type !== 'string' || !LONG_NAME.test(name))
    .map((property) => ({ ...property, name: longNames.get(property.name) ?? unescape(property.name) }));
}

function unescape(name: string): string {
  return name.replace(ESCAPE, (_, hex?: string) => (hex ? String.fromCharCode(parseInt(hex, 16)) : ''));
}
