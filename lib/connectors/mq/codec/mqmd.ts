// The message descriptor as a structure: its fields, their defaults and its bytes.
import { endianness } from 'node:os';
import { isInGroup, MSG_FLAGS } from '../../../message/group';
import type { Descriptor } from '../../../message/message';
import { MQC } from '../constants';
import type { GroupPosition, RawMessage } from '../session';
import { BIG_ENDIAN, fitsField, LITTLE_ENDIAN, UTF_8, withoutPadding } from './text';

type NamesOf<Value> = {
  [Name in keyof Descriptor]: Descriptor[Name] extends Value ? Name : never;
}[keyof Descriptor];

const BLANK = 0x20;

/** Where each field lies in a version 2 MQMD: name, offset and, unless it is an integer, size. */
const INTEGER_FIELDS: readonly (readonly [NamesOf<number>, number])[] = [
  ['Report', 8],
  ['MsgType', 12],
  ['Expiry', 16],
  ['Feedback', 20],
  ['Encoding', 24],
  ['CodedCharSetId', 28],
  ['Priority', 40],
  ['Persistence', 44],
  ['BackoutCount', 96],
  ['PutApplType', 272],
  ['MsgSeqNumber', 348],
  ['Offset', 352],
  ['MsgFlags', 356],
  ['OriginalLength', 360],
];
export const TEXT_FIELDS: readonly (readonly [NamesOf<string>, number, number])[] = [
  ['Format', 32, 8],
  ['ReplyToQ', 100, 48],
  ['ReplyToQMgr', 148, 48],
  ['UserIdentifier', 196, 12],
  ['ApplIdentityData', 240, 32],
  ['PutApplName', 276, 28],
  ['PutDate', 304, 8],
  ['PutTime', 312, 8],
  ['ApplOriginData', 320, 4],
];
export const BYTE_FIELDS: readonly (readonly [NamesOf<Buffer>, number, number])[] = [
  ['MsgId', 48, 24],
  ['CorrelId', 72, 24],
  ['AccountingToken', 208, 32],
  ['GroupId', 324, 24],
];

/** The version 2 fields of a message that is in no group and is no segment. */
export const UNGROUPED = {
  GroupId: Buffer.alloc(24),
  MsgSeqNumber: 1,
  Offset: 0,
  MsgFlags: 0,
  OriginalLength: MQC.MQOL_UNDEFINED,
} as const;

/** MQ's own defaults, except for Persistence, which MQ takes from the queue. */
const DEFAULTS: Descriptor = {
  Report: 0,
  MsgType: MQC.MQMT_DATAGRAM,
  Expiry: MQC.MQEI_UNLIMITED,
  Feedback: 0,
  Encoding: endianness() === 'LE' ? LITTLE_ENDIAN : BIG_ENDIAN,
  CodedCharSetId: UTF_8,
  Format: '',
  Priority: MQC.MQPRI_PRIORITY_AS_Q_DEF,
  Persistence: MQC.MQPER_PERSISTENT,
  MsgId: Buffer.alloc(24),
  CorrelId: Buffer.alloc(24),
  BackoutCount: 0,
  ReplyToQ: '',
  ReplyToQMgr: '',
  UserIdentifier: '',
  AccountingToken: Buffer.alloc(32),
  ApplIdentityData: '',
  PutApplType: 0,
  PutApplName: '',
  PutDate: '',
  PutTime: '',
  ApplOriginData: '',
  ...UNGROUPED,
};

/** Fields that are left out take their defaults, whose Buffers are shared: never write to them. */
export function completeDescriptor(given: Partial<Descriptor> = {}): Descriptor {
  const md = { ...DEFAULTS };
  for (const [name] of INTEGER_FIELDS) md[name] = given[name] ?? md[name];
  for (const [name] of TEXT_FIELDS) md[name] = given[name] ?? md[name];
  for (const [name] of BYTE_FIELDS) md[name] = given[name] ?? md[name];
  return md;
}

/** The binding would silently cut or zero a field that does not fit. A flow can supply any value. */
export function isValidDescriptor(md: Descriptor): boolean {
  return (
    INTEGER_FIELDS.every(([name]) => typeof md[name] === 'number' && md[name] === (md[name] | 0)) &&
    TEXT_FIELDS.every(([name, , size]) => typeof md[name] === 'string' && fitsField(md[name], size)) &&
    BYTE_FIELDS.every(([name, , size]) => Buffer.isBuffer(md[name]) && md[name].length === size)
  );
}

/** An id of all zeros is no id: a put replaces it, and a get matches any message with it. */
export function isBlankId(id: Buffer): boolean {
  return id.every((byte) => byte === 0);
}

/** Undefined if the message is the last of its group, or in none. */
export function positionAfter(md: Descriptor): GroupPosition | undefined {
  if (!isInGroup(md) || md.MsgFlags & MSG_FLAGS.lastInGroup) return undefined;
  return { groupId: md.GroupId, sequence: md.MsgSeqNumber + 1 };
}

/** A little-endian MQMD. */
export function encodeDescriptor(md: Descriptor): Buffer {
  const bytes = Buffer.allocUnsafe(MQC.MQMD_LENGTH_2).fill(' ');
  bytes.write('MD');
  bytes.writeInt32LE(2, 4);
  for (const [name, offset] of INTEGER_FIELDS) bytes.writeInt32LE(md[name], offset);
  for (const [name, offset, size] of TEXT_FIELDS) if (md[name]) bytes.write(md[name], offset, size);
  for (const [name, offset] of BYTE_FIELDS) bytes.set(md[name], offset);
  return bytes;
}

/** Most fields are blank, and those need no decoder. */
function textAt(bytes: Buffer, offset: number, size: number): string {
  let end = offset + size;
  while (end > offset && bytes[end - 1] === BLANK) end--;
  return end === offset ? '' : withoutPadding(bytes.toString('utf8', offset, end));
}

export function decodeDescriptor(bytes: Buffer): Descriptor {
  const md = { ...DEFAULTS };
  for (const [name, offset] of INTEGER_FIELDS) md[name] = bytes.readInt32LE(offset);
  for (const [name, offset, size] of TEXT_FIELDS) md[name] = textAt(bytes, offset, size);
  for (const [name, offset, size] of BYTE_FIELDS) md[name] = bytes.subarray(offset, offset + size);
  return md;
}

/** Many messages as one Buffer, which is far cheaper to send between processes than their objects. */
export interface Packed {
  /** For each message, its MQMD and then its data. */
  bytes: Buffer;
  dataLengths: number[];
}

export function pack(messages: readonly RawMessage[]): Packed {
  return {
    bytes: Buffer.concat(messages.flatMap(({ md, data }) => [encodeDescriptor(md), data])),
    dataLengths: messages.map(({ data }) => data.length),
  };
}

export function unpack({ bytes, dataLengths }: Packed): RawMessage[] {
  let at = 0;
  return dataLengths.map((length) => ({
    md: decodeDescriptor(bytes.subarray(at, (at += MQC.MQMD_LENGTH_2))),
    data: bytes.subarray(at, (at += length)),
  }));
}
