// The values of the native protocol, and their tags.
import type { TypedValue } from '../../../message/message';

/** The id of an XA transaction branch. */
export interface Xid {
  formatId: number;
  globalId: Buffer;
  branch: Buffer;
}

/** A value after a frame's header. */
export type Field = TypedValue | { type: 'xid'; value: Xid };

/** An entry of a property block. A number names a system property. */
export type Property = TypedValue & { name: string | number };

/** Bytes that the protocol does not allow. Its message is a phrase, and quotes none of those bytes. */
export class MalformedError extends Error {
  override readonly name = 'MalformedError';
}

/** The first byte of a value. For a tag to which a byte count or a small number is added, this is the base. */
export const TAG = {
  null: 0x01,
  false: 0x02,
  true: 0x03,
  float32Zero: 0x04,
  float32: 0x05,
  float64Zero: 0x06,
  float64: 0x07,
  timeZero: 0x08,
  time: 0x09,
  int8: 0x10,
  uint8: 0x11,
  numericName: 0x14,
  char: 0x1c,
  longString: 0x28,
  smallInt8: 0x30,
  block: 0x48,
  int16: 0x50,
  uint16: 0x54,
  longName: 0x58,
  xid: 0x5e,
  int32: 0x60,
  uint32: 0x68,
  int64: 0x70,
  uint64: 0x80,
  bytes: 0x90,
  stream: 0x9e,
  map: 0x9f,
  shortName: 0xa0,
  shortString: 0xc0,
} as const;

/** The largest value or length that fits in the tag itself. The lengths include the terminator. */
export const MAX_IN_TAG = { int8: 20, name: 29, string: 60 } as const;
/** An xid's format id and its two lengths. */
export const XID_HEADER_BYTES = 6;

/** The limit of an xid's global id, and of its branch qualifier. */
export const MAX_XID_PART_BYTES = 64;
/** The limit of the two together. Amlen reads an xid's length as a signed byte, and closes the socket beyond it. */
export const MAX_XID_BYTES = 127 - XID_HEADER_BYTES;

export const NULL: TypedValue = { type: 'null', value: null };
export const boolean = (value: boolean): TypedValue => ({ type: 'boolean', value });
export const int8 = (value: number): TypedValue => ({ type: 'int8', value });
export const int32 = (value: number): TypedValue => ({ type: 'int32', value });
export const int64 = (value: number | bigint): TypedValue => ({ type: 'int64', value: BigInt(value) });
export const string = (value: string): TypedValue => ({ type: 'string', value });
export const bytes = (value: Buffer): TypedValue => ({ type: 'bytes', value });
export const xid = (value: Xid): Field => ({ type: 'xid', value });

/** An integer of any width. Throws a MalformedError for anything else, or one too large to be exact. */
export function integerOf(field: Field | undefined): number {
  const number = field?.type.startsWith('int') ? Number(field.value) : NaN;
  if (Number.isSafeInteger(number)) return number;
  throw new MalformedError(`${field?.type ?? 'nothing'} in place of an integer`);
}

/** Throws a MalformedError for anything but a string. */
export function stringOf(field: Field | undefined): string {
  if (field?.type === 'string') return field.value;
  throw new MalformedError(`${field?.type ?? 'nothing'} in place of a string`);
}

/** Throws a MalformedError for anything but an xid. */
export function xidOf(field: Field | undefined): Xid {
  if (field?.type === 'xid') return field.value;
  throw new MalformedError(`${field?.type ?? 'nothing'} in place of an xid`);
}

/** As Amlen's administration writes an xid. Equal texts mean equal xids. */
export function xidText({ formatId, globalId, branch }: Xid): string {
  return [(formatId >>> 0).toString(16), branch.toString('hex'), globalId.toString('hex')]
    .join(':')
    .toUpperCase();
}

export function isXidTooLong({ globalId, branch }: Xid): boolean {
  return (
    Math.max(globalId.length, branch.length) > MAX_XID_PART_BYTES ||
    globalId.length + branch.length > MAX_XID_BYTES
  );
}
