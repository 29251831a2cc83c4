// RFH2 folders as lists of typed values.
import type { NamedValue } from '../../message/message';
import { damaged, unwritable } from './faults';
import { readTypedElement, writeTypedElement } from './typed-element';
import { MAX_XML_ELEMENTS, parseXml, type XmlElement } from './xml';

/** MQ's own limit. */
export const MAX_PROPERTY_NAME_LENGTH = 4095;
/** Half of what can be read, which leaves room for the other folders and for what MQ adds. */
export const MAX_FOLDER_VALUES = MAX_XML_ELEMENTS / 2;

/** MQ takes any other folder for data, unless it is marked as holding properties. */
const PROPERTY_FOLDERS = new Set(['mcd', 'jms', 'usr', 'mqps']);

/** Values by folder, in order. Folders of one name are joined, and `<a><b>` is named `a.b`. */
export type Folders = Map<string, NamedValue[]>;

export function readFolders(xml: readonly string[]): Folders {
  const folders: Folders = new Map();
  // Parsed as one text, so that the limit on elements holds for the whole message.
  for (const folder of parseXml(xml.join(''), 'an RFH2 folder')) {
    checkNameLength(folder.name);
    const values = folders.get(folder.name) ?? [];
    collectValues(folder, '', values);
    folders.set(folder.name, values);
  }
  return folders;
}

function collectValues(group: XmlElement, prefix: string, values: NamedValue[]): void {
  for (const element of group.children) {
    const name = prefix + element.name;
    checkNameLength(name);
    if (element.children.length > 0) collectValues(element, `${name}.`, values);
    else values.push({ name, ...readTypedElement(element, name) });
  }
}

function checkNameLength(name: string): void {
  if (name.length > MAX_PROPERTY_NAME_LENGTH)
    throw damaged(`a property's name has more than ${MAX_PROPERTY_NAME_LENGTH} characters`);
}

/** The XML of each folder that holds a value. Every name must be an XML name. */
export function writeFolders(folders: Record<string, readonly NamedValue[]>): string[] {
  return Object.entries(folders)
    .filter(([, values]) => values.length > 0)
    .map(([name, values]) => {
      if (values.length > MAX_FOLDER_VALUES)
        throw unwritable(`the message has more than ${MAX_FOLDER_VALUES} properties`);
      const mark = PROPERTY_FOLDERS.has(name) ? '' : " content='properties'";
      return `<${name}${mark}>${values.map(writeProperty).join('')}</${name}>`;
    });
}

/** Maps and streams have a char type, but properties have none. */
function writeProperty(property: NamedValue): string {
  return writeTypedElement(
    property.name,
    property.type === 'char' ? { ...property, type: 'string' } : property,
  );
}
