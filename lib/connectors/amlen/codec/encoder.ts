import { MAX_IN_TAG, TAG, XID_HEADER_BYTES, type Field, type Xid } from './values';

const FIRST_CAPACITY = 128;
/** Amlen's Java client gives every block's length this many bytes at least. */
const BLOCK_LENGTH_BYTES = 3;

/** The bytes that an unsigned 32-bit number takes without leading zeros. */
function widthOf(number: number): number {
  return 4 - (Math.clz32(number) >> 3);
}

/** Writes values byte for byte as Amlen's Java client does. Throws a RangeError for one that its type cannot hold. */
export class Encoder {
  #buffer: Buffer;
  #at = 0;

  constructor(capacity = FIRST_CAPACITY) {
    this.#buffer = Buffer.allocUnsafe(capacity);
  }

  /** What has been written. */
  finish(): Buffer {
    return this.#buffer.subarray(0, this.#at);
  }

  byte(value: number): this {
    this.#makeRoom(1);
    this.#buffer[this.#at++] = value;
    return this;
  }

  /** An unsigned number of 0 to 6 bytes, with no tag. */
  unsigned(value: number, width: number): this {
    this.#makeRoom(width);
    if (width > 0) this.#at = this.#buffer.writeUIntBE(value, this.#at, width);
    return this;
  }

  raw(data: Buffer): this {
    this.#makeRoom(data.length);
    this.#at += data.copy(this.#buffer, this.#at);
    return this;
  }

  value(field: Field): this {
    switch (field.type) {
      case 'null':
        return this.byte(TAG.null);
      case 'boolean':
        return this.byte(field.value ? TAG.true : TAG.false);
      case 'int8':
        return this.#int8(twosComplement(field.value, 8));
      case 'int16':
        return this.#counted(TAG.int16, twosComplement(field.value, 16));
      case 'int32':
        return this.#counted(TAG.int32, twosComplement(field.value, 32));
      case 'int64':
        return this.#int64(field.value);
      case 'float32':
        return this.#float32(field.value);
      case 'float64':
        return this.#float64(field.value);
      case 'char':
        if (field.value.length !== 1) throw new RangeError('a char is not one UTF-16 code unit');
        return this.#counted(TAG.char, field.value.charCodeAt(0));
      case 'string':
        return this.#text(field.value, TAG.shortString, TAG.longString, MAX_IN_TAG.string);
      case 'bytes':
        return this.bytesTag(field.value.length).raw(field.value);
      case 'xid':
        return this.#xid(field.value);
    }
  }

  /** What precedes that many bytes. */
  bytesTag(length: number): this {
    return this.#counted(TAG.bytes, length);
  }

  name(name: string | number): this {
    if (typeof name === 'number') return this.#counted(TAG.numericName, name);
    return this.#text(name, TAG.shortName, TAG.longName, MAX_IN_TAG.name);
  }

  /** `content` is name and value pairs, already encoded. */
  block(content: Buffer): this {
    const width = content.length === 0 ? 0 : Math.max(widthOf(content.length), BLOCK_LENGTH_BYTES);
    return this.#counted(TAG.block, content.length, width).raw(content);
  }

  #counted(tag: number, number: number, width = widthOf(number)): this {
    return this.byte(tag + width).unsigned(number, width);
  }

  #int8(byte: number): this {
    return byte <= MAX_IN_TAG.int8 ? this.byte(TAG.smallInt8 + byte) : this.byte(TAG.int8).byte(byte);
  }

  #int64(value: bigint): this {
    if (BigInt.asIntN(64, value) !== value) throw new RangeError('an integer does not fit in 64 bits');
    const high = Number(BigInt.asUintN(32, value >> 32n));
    const low = Number(BigInt.asUintN(32, value));
    return high === 0 ? this.#counted(TAG.int64, low) : this.#counted(TAG.int64 + 4, high).unsigned(low, 4);
  }

  #float32(value: number): this {
    if (value === 0) return this.byte(TAG.float32Zero);
    this.byte(TAG.float32).#makeRoom(4);
    this.#at = this.#buffer.writeFloatBE(value, this.#at);
    return this;
  }

  #float64(value: number): this {
    if (value === 0) return this.byte(TAG.float64Zero);
    this.byte(TAG.float64).#makeRoom(8);
    this.#at = this.#buffer.writeDoubleBE(value, this.#at);
    return this;
  }

  #text(text: string, shortTag: number, longTag: number, longestShort: number): this {
    const length = Buffer.byteLength(text) + 1;
    if (length <= longestShort) this.byte(shortTag + length);
    else this.#counted(longTag, length);
    this.#makeRoom(length);
    this.#at += this.#buffer.write(text, this.#at);
    return this.byte(0);
  }

  #xid({ formatId, globalId, branch }: Xid): this {
    this.byte(TAG.xid).unsigned(XID_HEADER_BYTES + globalId.length + branch.length, 1);
    this.unsigned(twosComplement(formatId, 32), 4).byte(globalId.length).byte(branch.length);
    return this.raw(branch).raw(globalId);
  }

  #makeRoom(count: number): void {
    if (this.#at + count <= this.#buffer.length) return;
    const larger = Buffer.allocUnsafe(Math.max(this.#at + count, this.#buffer.length * 2));
    this.#buffer.copy(larger, 0, 0, this.#at);
    this.#buffer = larger;
  }
}

function twosComplement(value: number, bits: number): number {
  const spare = 32 - bits;
  if ((value << spare) >> spare !== value) throw new RangeError(`${value} is no integer of ${bits} bits`);
  return (value << spare) >>> spare;
}
