// A typed value as an XML element, `<n dt='i4'>5</n>`: the same in folders, maps and streams.
import type { TypedValue } from '../../message/message';
import { damaged, excerpt, unwritable } from './faults';
import { escapeText, type XmlElement } from './xml';

const DT = {
  boolean: 'boolean',
  int8: 'i1',
  int16: 'i2',
  int32: 'i4',
  int64: 'i8',
  float32: 'r4',
  float64: 'r8',
  char: 'char',
  bytes: 'bin.hex',
} as const;

type DeclaredType = keyof typeof DT;
type IntegerType = keyof typeof BITS;

const BITS = { int8: 8, int16: 16, int32: 32, int64: 64 } as const;
const TYPE_OF_DT = new Map<string, DeclaredType>([
  ...Object.entries(DT).map(([type, dt]) => [dt, type as DeclaredType] as const),
  ['int', 'int64'],
]);
const BOOLEANS = new Map(Object.entries({ 0: false, 1: true, false: false, true: true }));
/** Bounded, because BigInt takes more than linear time over a long run of digits. */
const INTEGER = /^[+-]?\d{1,40}$/;
const FLOAT = /^[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|Infinity|NaN)$/;
const NOT_HEX = /[^\da-f]/i;

/** A `dt` that JMS does not know, such as IBM App Connect's `dateTime`, gives a string. */
export function readTypedElement({ attributes, text }: XmlElement, name: string): TypedValue {
  if (BOOLEANS.get(attributes.get('xsi:nil') ?? '')) return { type: 'null', value: null };
  const dt = attributes.get('dt') ?? '';
  const type = TYPE_OF_DT.get(dt);
  if (!type) return { type: 'string', value: text };
  const typed = type === 'char' ? readChar(text) : readValue(type, text.trim());
  if (!typed) throw damaged(`the value of ${excerpt(name)} is no ${dt}`);
  return typed;
}

function readChar(text: string): TypedValue | undefined {
  return isOneCharacter(text) ? { type: 'char', value: text } : undefined;
}

function readValue(type: Exclude<DeclaredType, 'char'>, text: string): TypedValue | undefined {
  switch (type) {
    case 'boolean': {
      const value = BOOLEANS.get(text.toLowerCase());
      return value === undefined ? undefined : { type, value };
    }
    case 'bytes':
      return text.length % 2 === 0 && !NOT_HEX.test(text)
        ? { type, value: Buffer.from(text, 'hex') }
        : undefined;
    case 'float32':
    case 'float64': {
      const number = text.replace(/^([+-]?)inf$/i, '$1Infinity');
      return FLOAT.test(number) ? { type, value: Number(number) } : undefined;
    }
    default: {
      const value = INTEGER.test(text) ? BigInt(text) : undefined;
      if (value === undefined || !fits(type, value)) return undefined;
      return type === 'int64' ? { type, value } : { type, value: Number(value) };
    }
  }
}

/** `attributes` is ready XML with a leading blank. */
export function writeTypedElement(tag: string, typed: TypedValue, attributes = ''): string {
  if (typed.type === 'null') return `<${tag}${attributes} xsi:nil='true'></${tag}>`;
  const text = writeValue(typed);
  if (text === undefined) throw unwritable(`the value of ${excerpt(tag + attributes)} is no ${typed.type}`);
  const dt = typed.type === 'string' ? '' : ` dt='${DT[typed.type]}'`;
  return `<${tag}${attributes}${dt}>${text}</${tag}>`;
}

function writeValue(typed: Exclude<TypedValue, { type: 'null' }>): string | undefined {
  switch (typed.type) {
    case 'string':
      return escapeText(typed.value);
    case 'char':
      return isOneCharacter(typed.value) ? escapeText(typed.value) : undefined;
    case 'boolean':
      return typed.value ? '1' : '0';
    case 'bytes':
      return typed.value.toString('hex').toUpperCase();
    case 'float32':
    case 'float64':
      return Object.is(typed.value, -0) ? '-0' : String(typed.value);
    default: {
      const isWhole = typed.type === 'int64' || Number.isInteger(typed.value);
      return isWhole && fits(typed.type, BigInt(typed.value)) ? String(typed.value) : undefined;
    }
  }
}

function fits(type: IntegerType, value: bigint): boolean {
  return BigInt.asIntN(BITS[type], value) === value;
}

function isOneCharacter(text: string): boolean {
  return /^.$/su.test(text);
}
