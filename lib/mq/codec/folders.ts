// RFH2 folders as lists of typed values.
import type { NamedValue } from '../../message/message';
import { damaged, unwritable } from './faults';
import { MAX_HEADER_BYTES } from './rfh2';
import { readTypedElement, writeTypedElement } from './typed-element';
import { MAX_XML_ELEMENTS, parseXml, writeParent, type XmlElement } from './xml';

/** Half of what can be read, which leaves room for the other folders and for what MQ adds. */
const MAX_FOLDER_VALUES = MAX_XML_ELEMENTS / 2;

/** MQ takes any other folder for data, unless it is marked as holding properties. */
const PROPERTY_FOLDERS = new Set(['mcd', 'jms', 'usr', 'mqps']);

/** Values by folder, in order. Folders of one name are joined, and `<a><b>` is named `a.b`. */
export type Folders = Map<string, NamedValue[]>;

export function readFolders(xml: readonly string[]): Folders {
  const folders: Folders = new Map();
  let nameLengths = 0;
  // Parsed as one text, so that the limit on elements holds for the whole message.
  for (const folder of parseXml(xml.join(''), 'an RFH2 folder')) {
    const values = folders.get(folder.name) ?? [];
    folders.set(folder.name, values);
    for (const [name, element] of leavesOf(folder, '')) {
      // Each name repeats those of its folder and groups, so a small header can stand for huge ones.
      nameLengths += folder.name.length + name.length;
      if (nameLengths > MAX_HEADER_BYTES)
        throw damaged(`the properties' names have more than ${MAX_HEADER_BYTES} characters`);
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

/** The XML of each folder that holds a value. Every name must be an XML name. */
export function writeFolders(folders: Record<string, readonly NamedValue[]>): string[] {
  return Object.entries(folders)
    .filter(([, values]) => values.length > 0)
    .map(([name, values]) => {
      if (values.length > MAX_FOLDER_VALUES)
        throw unwritable(`the message has more than ${MAX_FOLDER_VALUES} properties`);
      const mark = PROPERTY_FOLDERS.has(name) ? '' : " content='properties'";
      return writeParent(name, mark, values, writeProperty);
    });
}

/** Maps and streams have a char type, but properties have none. */
function writeProperty(property: NamedValue): string {
  return writeTypedElement(
    property.name,
    property.type === 'char' ? { ...property, type: 'string' } : property,
  );
}
