import type { UserProperty } from './publication';

const PUBLISH = 3;
const PING_RESPONSE = [0xd0, 0x00];
const MAX_LENGTH_BYTES = 4;

export function isPublish(frame: Buffer): boolean {
  return frame.readUInt8(0) >> 4 === PUBLISH;
}

export function isOnlyPingResponses(chunk: Buffer): boolean {
  return chunk.every((byte, index) => byte === PING_RESPONSE[index % 2]);
}

/** Reads a Variable Byte Integer. Undefined if `bytes` ends first. */
function readLength(bytes: Buffer, start: number): { value: number; end: number } | undefined {
  let value = 0;
  for (let index = 0; index < MAX_LENGTH_BYTES; index++) {
    const byte = bytes[start + index];
    if (byte === undefined) return undefined;
    value += (byte & 0x7f) << (7 * index);
    if (byte < 0x80) return { value, end: start + index + 1 };
  }
  throw new RangeError('a length of more than four bytes');
}

/**
 * Cuts a byte stream into packets. Each PUBLISH is copied, once, into memory of its own: as a slice,
 * a small message that waits would keep a whole socket chunk alive.
 */
export class FrameReader {
  /** The start of a fixed header that a chunk ended in. */
  private header: Buffer | undefined;
  private frame: Buffer | undefined;
  private filled = 0;

  /** The packets that `chunk` completes. Throws if the stream is not MQTT. */
  *read(chunk: Buffer): Generator<Buffer> {
    const bytes = this.header ? Buffer.concat([this.header, chunk]) : chunk;
    this.header = undefined;
    for (let at = 0; at < bytes.length;) {
      const frame = (this.frame ??= this.allocate(bytes, at));
      if (!frame) {
        this.header = bytes.subarray(at);
        return;
      }
      const copied = bytes.copy(frame, this.filled, at);
      at += copied;
      this.filled += copied;
      if (this.filled === frame.length) {
        this.frame = undefined;
        this.filled = 0;
        yield frame;
      }
    }
  }

  private allocate(bytes: Buffer, start: number): Buffer | undefined {
    const length = readLength(bytes, start + 1);
    if (!length) return undefined;
    const size = length.end - start + length.value;
    return bytes.readUInt8(start) >> 4 === PUBLISH ? Buffer.allocUnsafeSlow(size) : Buffer.allocUnsafe(size);
  }
}

/** How each property of a PUBLISH is laid out: so many bytes, or the name of a form. */
const PROPERTY_FORMS: Partial<Record<number, number | 'sized' | 'integer' | 'pair'>> = {
  0x01: 1, // Payload Format Indicator
  0x02: 4, // Message Expiry Interval
  0x03: 'sized', // Content Type
  0x08: 'sized', // Response Topic
  0x09: 'sized', // Correlation Data
  0x0b: 'integer', // Subscription Identifier
  0x23: 2, // Topic Alias
  0x26: 'pair', // User Property
};

/**
 * The user properties of an MQTT 5 PUBLISH, as sent. mqtt-packet gathers them in an object, which
 * changes their order and loses an empty value whose name repeats. Throws if they are malformed.
 */
export function userPropertiesOf(frame: Buffer): UserProperty[] {
  let at = 1;
  const integer = (): number => {
    const length = readLength(frame, at);
    if (!length) throw new RangeError('a PUBLISH that ends too soon');
    at = length.end;
    return length.value;
  };
  const sized = (): Buffer => {
    const start = at + 2;
    at = start + frame.readUInt16BE(at);
    return frame.subarray(start, at);
  };

  integer(); // Remaining Length
  sized(); // Topic Name
  if ((frame.readUInt8(0) & 0b0110) !== 0) at += 2; // Packet Identifier
  const length = integer();
  const end = at + length;
  const found: UserProperty[] = [];
  while (at < end) {
    const form = PROPERTY_FORMS[frame.readUInt8(at++)];
    if (form === undefined) throw new RangeError('a property that no PUBLISH has');
    if (form === 'pair') found.push([sized().toString(), sized().toString()]);
    else if (form === 'sized') sized();
    else if (form === 'integer') integer();
    else at += form;
  }
  return found;
}
