import { MIB } from '../../basics/sizes';
import { withoutPadding } from './blanks';
import { decodeText, UTF_8, type Coding } from './ccsid';
import { damaged, unwritable } from './faults';
import { StructureReader, StructureWriter, type Content, type Labels, type Layout } from './structure';

/** For all the headers of one message together. */
export const MAX_HEADER_BYTES = 4 * MIB;

const LAYOUT: Layout = { name: 'RFH2', eyeCatcher: 'RFH ', version: 2, length: 36, labelsAt: 12 };
const LENGTH_AT = 8;
const FOLDER_CCSID_AT = 32;
/** The size of a folder's length field, and the multiple that its text is padded to. */
const WORD = 4;

/** Gives the XML of each folder, without its padding. `room` is what is left of MAX_HEADER_BYTES. */
export function readRfh2(content: Content, room = MAX_HEADER_BYTES): { folders: string[]; rest: Content } {
  const reader = new StructureReader(LAYOUT, content);
  const length = reader.integer(LENGTH_AT);
  if (length < LAYOUT.length || length > content.data.length)
    throw damaged(`the RFH2 header claims ${length} bytes of ${content.data.length}`);
  if (length > room) throw damaged(`the headers have more than ${MAX_HEADER_BYTES} bytes`);

  const coding = { encoding: reader.coding.encoding, ccsid: reader.integer(FOLDER_CCSID_AT) };
  const folders: string[] = [];
  for (let offset = LAYOUT.length; offset < length;) {
    const start = offset + WORD;
    const end = start <= length ? start + reader.integer(offset) : Infinity;
    if (end < start || end > length) throw damaged('an RFH2 folder does not fit its header');
    const text = decodeText(content.data.subarray(start, end), coding);
    if (text === undefined) throw damaged(`an RFH2 folder is not text in CCSID ${coding.ccsid}`);
    const xml = withoutPadding(text);
    if (xml !== '') folders.push(xml);
    offset = end;
  }
  return { folders, rest: reader.rest(length) };
}

/** MQ ignores whatever follows a NUL. */
/** The header alone, written in `coding` with UTF-8 folders, for content that has the labels `next`. */
export function writeRfh2(folders: readonly string[], next: Labels, coding: Coding): Buffer {
  const sized = folders.map((xml) => ({ xml, size: Math.ceil(Buffer.byteLength(xml) / WORD) * WORD }));
  const length = sized.reduce((sum, { size }) => sum + WORD + size, LAYOUT.length);
  if (length > MAX_HEADER_BYTES)
    throw unwritable(`the properties need ${length} bytes, and the limit is ${MAX_HEADER_BYTES}`);

  const writer = new StructureWriter(LAYOUT, coding, next, length);
  writer.integer(LENGTH_AT, length);
  writer.integer(FOLDER_CCSID_AT, UTF_8);
  writer.data.fill(' ', LAYOUT.length);
  let offset = LAYOUT.length;
  for (const { xml, size } of sized) {
    writer.integer(offset, size);
    writer.data.write(xml, offset + WORD);
    offset += WORD + size;
  }
  return writer.data;
}
