// The XML bodies of JMS MapMessage and StreamMessage.
import type { NamedValue, TypedValue } from '../../message/message';
import { damaged, excerpt, unwritable } from './faults';
import { readTypedElement, writeTypedElement } from './typed-element';
import { escapeAttribute, MAX_XML_ELEMENTS, parseXml, writeParent, type XmlElement } from './xml';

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
  if (element.name !== root || others.length > 0) throw damaged(`${what} is not one <${root}> element`);
  if (element.text.trim() !== '') throw damaged(`${what} has text outside its items`);
  const nested = element.children.find((item) => item.children.length > 0);
  if (nested) throw damaged(`${what} has elements inside ${excerpt(nested.name)}`);
  return element.children;
}

function writeItems<Item>(root: Root, items: readonly Item[], write: (item: Item) => string): string {
  if (items.length >= MAX_XML_ELEMENTS)
    throw unwritable(`the ${root} body has ${items.length} items, and the limit is ${MAX_XML_ELEMENTS - 1}`);
  return writeParent(root, '', items, write);
}
