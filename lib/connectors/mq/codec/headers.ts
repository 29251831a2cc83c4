// The RFH2 and DLH headers at the front of a message's data.
import { MIB } from '../../../common/sizes';
import { damaged, excerpt, unwritable } from './faults';
import {
  BIG_ENDIAN,
  decodeText,
  encodeText,
  fieldText,
  isLittleEndian,
  LITTLE_ENDIAN,
  UTF_8,
  type Coding,
} from './text';

export const FORMAT = { none: '', text: 'MQSTR', rfh2: 'MQHRF2', dlh: 'MQDEAD', pcf: 'MQADMIN' } as const;

/** The format, encoding and CCSID that the descriptor or a header gives for the bytes after it. */
export interface Labels extends Coding {
  format: string;
}

/** Bytes with their labels: a whole message, or the rest of it after a header. */
export interface Content {
  labels: Labels;
  data: Buffer;
}

/** The fixed part of a header: an eye-catcher, a version, and at `labelsAt` the labels of what follows. */
interface Layout {
  name: string;
  eyeCatcher: string;
  version: number;
  length: number;
  labelsAt: number;
}

const VERSION_AT = 4;
const FORMAT_LENGTH = 8;
const ASCII = 819;
const EBCDIC = 500;
const BLANK = 0x20;
const PRINTABLE_ASCII = /^[ -~]*$/;
/** MQCCSI_INHERIT and MQCCSI_Q_MGR. */
const INHERITED_CCSIDS = [-2, 0];

/** For all the headers of one message together. */
export const MAX_HEADER_BYTES = 4 * MIB;

const RFH2_LAYOUT: Layout = { name: 'RFH2', eyeCatcher: 'RFH ', version: 2, length: 36, labelsAt: 12 };
const LENGTH_AT = 8;
const FOLDER_CCSID_AT = 32;
/** The size of a folder's length field, and the multiple that its text is padded to. */
const WORD = 4;

const MAX_HEADERS = 16;

/** The dead-letter header, under MQ's own field names. */
export interface Dlh {
  Reason: number;
  DestQName: string;
  DestQMgrName: string;
  PutApplType: number;
  PutApplName: string;
  PutDate: string;
  PutTime: string;
}

const DLH_LAYOUT: Layout = { name: 'DLH', eyeCatcher: 'DLH ', version: 1, length: 172, labelsAt: 108 };
const REASON_AT = 8;
const PUT_APPL_TYPE_AT = 124;
/** Offset and length. */
const TEXT = {
  DestQName: [12, 48],
  DestQMgrName: [60, 48],
  PutApplName: [128, 28],
  PutDate: [156, 8],
  PutTime: [164, 8],
} as const;

export function readDlh(content: Content): { dlh: Dlh; rest: Content } {
  const reader = new StructureReader(DLH_LAYOUT, content);
  const text = ([offset, length]: readonly [number, number]): string => reader.text(offset, length);
  const dlh = {
    Reason: reader.integer(REASON_AT),
    DestQName: text(TEXT.DestQName),
    DestQMgrName: text(TEXT.DestQMgrName),
    PutApplType: reader.integer(PUT_APPL_TYPE_AT),
    PutApplName: text(TEXT.PutApplName),
    PutDate: text(TEXT.PutDate),
    PutTime: text(TEXT.PutTime),
  };
  return { dlh, rest: reader.rest(DLH_LAYOUT.length) };
}

/** The header alone, written in `coding`, for content that has the labels `next`. */
export function writeDlh(dlh: Dlh, next: Labels, coding: Coding): Buffer {
  const writer = new StructureWriter(DLH_LAYOUT, coding, next);
  writer.integer(REASON_AT, dlh.Reason);
  writer.integer(PUT_APPL_TYPE_AT, dlh.PutApplType);
  for (const [field, [offset, length]] of Object.entries(TEXT)) {
    writer.text(offset, length, dlh[field as keyof typeof TEXT]);
  }
  return writer.data;
}

/** Gives the XML of each folder, without its padding. `room` is what is left of MAX_HEADER_BYTES. */
export function readRfh2(content: Content, room = MAX_HEADER_BYTES): { folders: string[]; rest: Content } {
  const reader = new StructureReader(RFH2_LAYOUT, content);
  const length = reader.integer(LENGTH_AT);
  if (length < RFH2_LAYOUT.length || length > content.data.length)
    throw damaged('MQ_HEADER_DAMAGED', `the RFH2 header claims ${length} bytes of ${content.data.length}`);
  if (length > room)
    throw damaged('MQ_MESSAGE_TOO_COMPLEX', `the headers have more than ${MAX_HEADER_BYTES} bytes`);

  const coding = { encoding: reader.coding.encoding, ccsid: reader.integer(FOLDER_CCSID_AT) };
  const folders: string[] = [];
  for (let offset = RFH2_LAYOUT.length; offset < length;) {
    const start = offset + WORD;
    const end = start <= length ? start + reader.integer(offset) : Infinity;
    if (end < start || end > length)
      throw damaged('MQ_HEADER_DAMAGED', 'an RFH2 folder does not fit its header');
    const text = decodeText(content.data.subarray(start, end), coding);
    if (text === undefined)
      throw damaged('MQ_HEADER_DAMAGED', `an RFH2 folder is not text in CCSID ${coding.ccsid}`);
    const xml = folderXml(text);
    if (xml !== '') folders.push(xml);
    offset = end;
  }
  return { folders, rest: reader.rest(length) };
}

/** A NUL after a folder ends its text early. One inside it is part of a value, as IBM's classes write it. */
function folderXml(text: string): string {
  if (!text.includes('\0')) return text.trimEnd();
  const [, name] = /^\s*<([^\s<>/\0]+)/.exec(text) ?? [];
  const end = name === undefined ? -1 : text.indexOf(`</${name}>`);
  const nul = text.indexOf('\0', end);
  return (nul < 0 ? text : text.slice(0, nul)).trimEnd();
}

/** The header alone, written in `coding` with UTF-8 folders, for content that has the labels `next`. */
export function writeRfh2(folders: readonly string[], next: Labels, coding: Coding): Buffer {
  const sized = folders.map((xml) => ({ xml, size: Math.ceil(Buffer.byteLength(xml) / WORD) * WORD }));
  const length = sized.reduce((sum, { size }) => sum + WORD + size, RFH2_LAYOUT.length);
  if (length > MAX_HEADER_BYTES)
    throw unwritable(
      'MQ_MESSAGE_TOO_LARGE',
      `the properties need ${length} bytes, and the limit is ${MAX_HEADER_BYTES}`,
    );

  const writer = new StructureWriter(RFH2_LAYOUT, coding, next, length);
  writer.integer(LENGTH_AT, length);
  writer.integer(FOLDER_CCSID_AT, UTF_8);
  writer.data.fill(' ', RFH2_LAYOUT.length);
  let offset = RFH2_LAYOUT.length;
  for (const { xml, size } of sized) {
    writer.integer(offset, size);
    writer.data.write(xml, offset + WORD);
    offset += WORD + size;
  }
  return writer.data;
}

interface HeaderChain {
  /** The XML of every RFH2 folder, outermost first. */
  folders: string[];
  /** The outermost DLH, which is the latest. */
  dlh?: Dlh;
  /** A view of the message's data, not a copy. A header of any other kind is part of it. */
  body: Content;
}

/** Reads past the RFH2 and DLH headers at the front of a message. */
export function readHeaderChain(message: Content): HeaderChain {
  const chain: HeaderChain = { folders: [], body: message };
  for (let count = 0; ; count++) {
    const { labels, data } = chain.body;
    if (labels.format !== FORMAT.rfh2 && labels.format !== FORMAT.dlh) return chain;
    if (count === MAX_HEADERS)
      throw damaged('MQ_MESSAGE_TOO_COMPLEX', `the message has more than ${MAX_HEADERS} headers`);
    if (labels.format === FORMAT.dlh) {
      const { dlh, rest } = readDlh(chain.body);
      chain.dlh ??= dlh;
      chain.body = rest;
    } else {
      const { folders, rest } = readRfh2(chain.body, MAX_HEADER_BYTES - (message.data.length - data.length));
      chain.folders = chain.folders.concat(folders);
      chain.body = rest;
    }
  }
}

/** Reads the fields of a header at the front of some content. */
class StructureReader {
  /** The header's actual coding, which may differ from its labels. */
  readonly coding: Coding;
  readonly #data: Buffer;
  readonly #layout: Layout;
  readonly #content: Content;

  constructor(layout: Layout, content: Content) {
    this.#layout = layout;
    this.#content = content;
    const { data, labels } = content;
    if (data.length < layout.length)
      throw damaged('MQ_HEADER_DAMAGED', `the ${layout.name} header is cut short`);
    // The eye-catcher and the version show how a header is written. The names in it are the same in every
    // ASCII and in every EBCDIC code page, so an unknown CCSID does not matter.
    const ccsid = [labels.ccsid, ASCII, EBCDIC].find(
      (candidate) =>
        decodeText(data.subarray(0, VERSION_AT), { ...labels, ccsid: candidate }) === layout.eyeCatcher,
    );
    if (ccsid === undefined)
      throw damaged('MQ_HEADER_DAMAGED', `the ${layout.name} header that the format names is not there`);
    const littleEndian = data.readInt32LE(VERSION_AT) === layout.version;
    if (!littleEndian && data.readInt32BE(VERSION_AT) !== layout.version)
      throw damaged('MQ_HEADER_DAMAGED', `the ${layout.name} header is not of version ${layout.version}`);
    this.#data = data;
    this.coding = { ccsid, encoding: littleEndian ? LITTLE_ENDIAN : BIG_ENDIAN };
  }

  integer(offset: number): number {
    return this.coding.encoding === LITTLE_ENDIAN
      ? this.#data.readInt32LE(offset)
      : this.#data.readInt32BE(offset);
  }

  text(offset: number, length: number): string {
    return fieldText(this.#data.subarray(offset, offset + length), this.coding).trimEnd();
  }

  /** What follows the header, given its whole length. */
  rest(length: number): Content {
    const { labelsAt } = this.#layout;
    const ccsid = this.integer(labelsAt + 4);
    const labels = {
      encoding: this.integer(labelsAt),
      ccsid: INHERITED_CCSIDS.includes(ccsid) ? this.#content.labels.ccsid : ccsid,
      format: this.text(labelsAt + 8, FORMAT_LENGTH),
    };
    return { labels, data: this.#data.subarray(length) };
  }
}

/** Fills in a header, starting with its eye-catcher, its version and the labels of what follows. */
class StructureWriter {
  readonly data: Buffer;
  readonly #coding: Coding;

  constructor(layout: Layout, coding: Coding, next: Labels, length = layout.length) {
    this.#coding = coding;
    this.data = Buffer.allocUnsafe(length).fill(0);
    this.text(0, VERSION_AT, layout.eyeCatcher);
    this.integer(VERSION_AT, layout.version);
    this.integer(layout.labelsAt, next.encoding);
    this.integer(layout.labelsAt + 4, next.ccsid);
    this.text(layout.labelsAt + 8, FORMAT_LENGTH, next.format);
  }

  integer(offset: number, value: number): void {
    if (isLittleEndian(this.#coding.encoding)) this.data.writeInt32LE(value, offset);
    else this.data.writeInt32BE(value, offset);
  }

  text(offset: number, length: number, value: string): void {
    // Every put has an RFH2 in UTF-8, and its names need no encoder.
    if (this.#coding.ccsid === UTF_8 && value.length <= length && PRINTABLE_ASCII.test(value)) {
      for (let at = 0; at < length; at++) this.data[offset + at] = value.charCodeAt(at) || BLANK;
      return;
    }
    const padded = encodeText(value + ' '.repeat(length), this.#coding);
    if (!padded || padded.length > length * 2)
      throw unwritable(
        'MQ_VALUE_INVALID',
        `${excerpt(value)} does not fit a header field of ${length} bytes`,
      );
    padded.copy(this.data, offset, 0, length);
  }
}
