// RFH2 folders, and the XML bodies of JMS MapMessage and StreamMessage, as lists of typed values. In all of
// them a value is an element such as `<n dt='i4'>5</n>`.
import type { NamedValue, TypedValue } from '../../../message/message';
import { damaged, excerpt, unwritable } from './faults';
import { MAX_HEADER_BYTES } from './headers';
import {
  escapeAttribute,
  escapeText,
  MAX_XML_ELEMENTS,
  NOT_IN_FOLDERS,
  parseXml,
  writeParent,
  type XmlElement,
} from './xml';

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

/** Half of what can be read, which leaves room for the other folders and for what MQ adds. */
const MAX_FOLDER_VALUES = MAX_XML_ELEMENTS / 2;

/** MQ treats any other folder as data, unless it is marked as properties. */
const PROPERTY_FOLDERS = new Set(['mcd', 'jms', 'usr', 'mqps']);

/** The folder that says why a message was dead-lettered, and the prefix of its properties. */
export const DEAD_LETTER_FOLDER = 'DeadLetter';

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
function readTypedElement({ attributes, text }: XmlElement, name: string): TypedValue {
  if (BOOLEANS.get(attributes.get('xsi:nil') ?? '')) return { type: 'null', value: null };
  const dt = attributes.get('dt') ?? '';
  const type = TYPE_OF_DT.get(dt);
  if (!type) return { type: 'string', value: text };
  const typed = type === 'char' ? readChar(text) : readValue(type, text.trim());
  if (!typed) throw damaged('MQ_VALUE_DAMAGED', `the value of ${excerpt(name)} is no ${dt}`);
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

/** `attributes` is XML that is already escaped, with a leading space. */
function writeTypedElement(tag: string, typed: TypedValue, attributes = ''): string {
  if (typed.type === 'null') return `<${tag}${attributes} xsi:nil='true'></${tag}>`;
  const text = writeValue(typed);
  if (text === undefined)
    throw unwritable('MQ_VALUE_INVALID', `the value of ${excerpt(tag + attributes)} is no ${typed.type}`);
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

/** Values by folder, in order. Folders of one name are joined, and `<a><b>` is named `a.b`. */
export type Folders = ReadonlyMap<string, NamedValue[]>;

export function readFolders(xml: readonly string[]): Folders {
  const folders = new Map<string, NamedValue[]>();
  let nameLengths = 0;
  // Parsed as one text, so that the limit on elements applies to the whole message.
  for (const folder of parseXml(xml.join(''), 'an RFH2 folder')) {
    const values = folders.get(folder.name) ?? [];
    folders.set(folder.name, values);
    for (const [name, element] of leavesOf(folder, '')) {
      // Each name repeats those of its folder and groups, so a small header can expand to huge names.
      nameLengths += folder.name.length + name.length;
      if (nameLengths > MAX_HEADER_BYTES)
        throw damaged(
          'MQ_MESSAGE_TOO_COMPLEX',
          `the properties' names have more than ${MAX_HEADER_BYTES} characters`,
        );
      values.push({ name, ...readTypedElement(element, name) });
    }
  }
  return folders;
}

function* leavesOf(group: XmlElement, prefix: string): Generator<[name: string, XmlElement]> {
  for (const element of group.children) {
    if (element.children.length > 0) yield* leavesOf(element, `${prefix}${element.name}.`);
    else yield [prefix + element.name, element];
  }
}

/** A string property for each field that has a value. */
export function strings(fields: Record<string, string | number | undefined>): NamedValue[] {
  const values: NamedValue[] = [];
  for (const name in fields) {
    const value = fields[name];
    if (value !== undefined) values.push({ name, type: 'string', value: String(value) });
  }
  return values;
}

/** The XML of each folder that has a value. Every name must be an XML name. */
export function writeFolders(folders: Record<string, readonly NamedValue[]>): string[] {
  const xml: string[] = [];
  for (const name in folders) {
    const values = folders[name];
    if (!values?.length) continue;
    if (values.length > MAX_FOLDER_VALUES)
      throw unwritable('MQ_MESSAGE_TOO_LARGE', `the message has more than ${MAX_FOLDER_VALUES} properties`);
    const mark = PROPERTY_FOLDERS.has(name) ? '' : " content='properties'";
    xml.push(writeParent(name, mark, values, writeProperty));
  }
  return xml;
}

/** Maps and streams have a char type, but properties have none. */
function writeProperty(property: NamedValue): string {
  if (typeof property.value === 'string' && property.value.search(NOT_IN_FOLDERS) >= 0)
    throw unwritable(
      'MQ_VALUE_INVALID',
      `the value of ${excerpt(property.name)} has U+FFFE, U+FFFF or half a surrogate pair, which an RFH2 cannot carry`,
    );
  return writeTypedElement(
    property.name,
    property.type === 'char' ? { ...property, type: 'string' } : property,
  );
}

type Root = 'map' | 'stream';

export function readMap(xml: string): NamedValue[] {
  return readItems('map', xml).map((item) => {
    // Old JMS clients use the key as the element's name.
    const name = item.attributes.get('name') ?? item.name;
    return { name, ...readTypedElement(item, name) };
  });
}

export function readStream(xml: string): TypedValue[] {
  return readItems('stream', xml).map((item, index) => readTypedElement(item, `item ${index + 1}`));
}

export function writeMap(entries: readonly NamedValue[]): string {
  return writeItems('map', entries, (entry) =>
    writeTypedElement('elt', entry, ` name="${escapeAttribute(entry.name)}"`),
  );
}

export function writeStream(values: readonly TypedValue[]): string {
  return writeItems('stream', values, (value) => writeTypedElement('elt', value));
}

function readItems(root: Root, xml: string): XmlElement[] {
  const what = `the ${root} body`;
  const [element, ...others] = parseXml(xml, what);
  if (!element) return [];
  if (element.name !== root || others.length > 0)
    throw damaged('MQ_BODY_DAMAGED', `${what} is not one <${root}> element`);
  if (element.text.trim() !== '') throw damaged('MQ_BODY_DAMAGED', `${what} has text outside its items`);
  const nested = element.children.find((item) => item.children.length > 0);
  if (nested) throw damaged('MQ_BODY_DAMAGED', `${what} has elements inside ${excerpt(nested.name)}`);
  return element.children;
}

function writeItems<Item>(root: Root, items: readonly Item[], write: (item: Item) => string): string {
  if (items.length >= MAX_XML_ELEMENTS)
    throw unwritable(
      'MQ_MESSAGE_TOO_LARGE',
      `the ${root} body has ${items.length} items, and the limit is ${MAX_XML_ELEMENTS - 1}`,
    );
  return writeParent(root, '', items, write);
}
