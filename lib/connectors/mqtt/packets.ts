// Reads and writes the packets that go with every message. MQTT.js would cost more for each than the whole
// bridge, and it gathers user properties in an object, which reorders them and loses some.
import type { Qos } from '../../message/message';
import { MAX_FRAME_BYTES, OversizedFrame } from '../broker/oversized';

export const PACKET = { publish: 3, puback: 4, pubrec: 5, pubrel: 6, pubcomp: 7 } as const;

/** The properties that a PUBLISH can have. A topic alias is not among them, since we allow none. */
const PROPERTY = {
  isUtf8: 0x01,
  expirySeconds: 0x02,
  contentType: 0x03,
  responseTopic: 0x08,
  correlationData: 0x09,
  subscriptionId: 0x0b,
  user: 0x26,
} as const;

const FLAG = { duplicate: 0b1000, qos: 0b0110, retain: 0b0001 } as const;

/** Reason codes from this one up are refusals. */
export const FIRST_REFUSAL = 0x80;

/** When a SUBSCRIBE brings the retained messages, on MQTT 5. */
export const RETAIN_HANDLING = { always: 0, ifNew: 1, never: 2 };

export const MAX_SUBSCRIPTION_ID = 2 ** 28 - 1;

const MAX_LENGTH_BYTES = 4;
const ACK_BYTES = 4;
const PUBREL_FLAGS = 0b0010;
const PING_RESPONSE = [0xd0, 0x00];

export type UserProperty = readonly [name: string, value: string];

/** Not a literal: see `young`. */
export const userPropertyOf = (...pair: UserProperty): UserProperty => pair;

const NO_PROPERTIES: readonly UserProperty[] = [];

/** The protocol level: 4 is MQTT 3.1.1. */
export type Version = 4 | 5;

/** What a PUBLISH carries. MQTT 3.1.1 has only what the constructor takes. */
export class Publication {
  userProperties = NO_PROPERTIES;
  isUtf8?: boolean;
  expirySeconds?: number;
  contentType?: string;
  responseTopic?: string;
  correlationData?: Buffer;

  constructor(
    public topic: string,
    public payload: Buffer,
    public qos: Qos,
    public retain: boolean,
  ) {}
}

export function altered(original: Publication, changes: Partial<Publication>): Publication {
  const { topic, payload, qos, retain } = original;
  return Object.assign(new Publication(topic, payload, qos, retain), original, changes);
}

export function typeOf(frame: Buffer): number {
  return frame.readUInt8(0) >> 4;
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

function sizeOfLength(length: number): number {
  return length < 2 ** 7 ? 1 : length < 2 ** 14 ? 2 : length < 2 ** 21 ? 3 : 4;
}

/** Writes a Variable Byte Integer, and returns the offset after it. */
function writeLength(bytes: Buffer, length: number, start: number): number {
  let rest = length;
  let at = start;
  for (; rest >= 0x80; rest >>= 7) at = bytes.writeUInt8((rest & 0x7f) | 0x80, at);
  return bytes.writeUInt8(rest, at);
}

export function isOnlyPingResponses(chunk: Buffer): boolean {
  return chunk.every((byte, index) => byte === PING_RESPONSE[index % 2]);
}

/** Undefined for a PUBLISH, and for a packet that `bytes` cuts off. Any other is not kept, so it needs no copy. */
function endOfControlPacket(bytes: Buffer, start: number): number | undefined {
  const length = bytes.readUInt8(start) >> 4 === PACKET.publish ? undefined : readLength(bytes, start + 1);
  return length && length.end + length.value <= bytes.length ? length.end + length.value : undefined;
}

/**
 * Cuts a byte stream into packets. Each PUBLISH is copied, once, into memory of its own: as a slice,
 * a small message that waits would keep a whole socket chunk alive.
 */
export class FrameReader {
  /** The start of a fixed header that the last chunk cut off. */
  #header: Buffer | undefined;
  #frame: Buffer | OversizedFrame | undefined;
  #filled = 0;
  readonly #maySkip: (head: Buffer) => boolean;

  /** `maySkip` is asked about each PUBLISH that is oversized. */
  constructor(maySkip: (head: Buffer) => boolean = () => false) {
    this.#maySkip = maySkip;
  }

  /** The packets that `chunk` completes. Throws if the stream is not MQTT. */
  *read(chunk: Buffer): Generator<Buffer | OversizedFrame> {
    const bytes = this.#header ? Buffer.concat([this.#header, chunk]) : chunk;
    this.#header = undefined;
    for (let at = 0; at < bytes.length;) {
      const end = this.#frame ? undefined : endOfControlPacket(bytes, at);
      if (end !== undefined) {
        yield bytes.subarray(at, (at = end));
        continue;
      }
      const frame = (this.#frame ??= this.#allocate(bytes, at));
      if (!frame) {
        this.#header = bytes.subarray(at);
        return;
      }
      if (frame instanceof OversizedFrame) {
        at += frame.add(bytes, at);
        if (!frame.isComplete) continue;
        this.#frame = undefined;
        yield frame;
        continue;
      }
      const copied = bytes.copy(frame, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#filled === frame.length) {
        this.#frame = undefined;
        this.#filled = 0;
        yield frame;
      }
    }
  }

  #allocate(bytes: Buffer, start: number): Buffer | OversizedFrame | undefined {
    const length = readLength(bytes, start + 1);
    if (!length) return undefined;
    const size = length.end - start + length.value;
    if (bytes.readUInt8(start) >> 4 !== PACKET.publish) return Buffer.allocUnsafe(size);
    return size > MAX_FRAME_BYTES ? new OversizedFrame(size, this.#maySkip) : Buffer.allocUnsafeSlow(size);
  }
}

/** The packets in `bytes`, which are not copied. Throws if one is cut short. */
export function framesIn(bytes: Buffer): Buffer[] {
  const frames: Buffer[] = [];
  for (let at = 0; at < bytes.length;) {
    const length = readLength(bytes, at + 1);
    if (!length || length.end + length.value > bytes.length)
      throw new RangeError('a packet that ends too soon');
    frames.push(bytes.subarray(at, (at = length.end + length.value)));
  }
  return frames;
}

const sizeOfField = (value: string | Buffer): number => 2 + Buffer.byteLength(value);

function sizeOfProperties(publication: Publication): number {
  const { userProperties, isUtf8, expirySeconds, contentType, responseTopic, correlationData } = publication;
  let size = (isUtf8 === undefined ? 0 : 2) + (expirySeconds === undefined ? 0 : 5);
  if (contentType !== undefined) size += 1 + sizeOfField(contentType);
  if (responseTopic !== undefined) size += 1 + sizeOfField(responseTopic);
  if (correlationData !== undefined) size += 1 + sizeOfField(correlationData);
  for (const [name, value] of userProperties) size += 1 + sizeOfField(name) + sizeOfField(value);
  return size;
}

/** What follows the fixed header. `properties` is their size, and undefined in MQTT 3.1.1. */
function remainingLength({ topic, qos, payload }: Publication, properties: number | undefined): number {
  const withLength = properties === undefined ? 0 : sizeOfLength(properties) + properties;
  return sizeOfField(topic) + (qos > 0 ? 2 : 0) + withLength + payload.length;
}

export function packetSize(publication: Publication, version: Version): number {
  const length = remainingLength(publication, version === 5 ? sizeOfProperties(publication) : undefined);
  return 1 + sizeOfLength(length) + length;
}

/** Returns the offset after the field, as Buffer's write methods do. */
function writeField(bytes: Buffer, value: string | Buffer, at: number): number {
  const size = typeof value === 'string' ? bytes.write(value, at + 2) : value.copy(bytes, at + 2);
  return bytes.writeUInt16BE(size, at) + size;
}

function writeProperties(bytes: Buffer, publication: Publication, start: number): void {
  const { userProperties, isUtf8, expirySeconds, contentType, responseTopic, correlationData } = publication;
  let at = start;
  if (isUtf8 !== undefined) at = bytes.writeUInt8(Number(isUtf8), bytes.writeUInt8(PROPERTY.isUtf8, at));
  if (expirySeconds !== undefined)
    at = bytes.writeUInt32BE(expirySeconds, bytes.writeUInt8(PROPERTY.expirySeconds, at));
  if (contentType !== undefined)
    at = writeField(bytes, contentType, bytes.writeUInt8(PROPERTY.contentType, at));
  if (responseTopic !== undefined)
    at = writeField(bytes, responseTopic, bytes.writeUInt8(PROPERTY.responseTopic, at));
  if (correlationData !== undefined)
    at = writeField(bytes, correlationData, bytes.writeUInt8(PROPERTY.correlationData, at));
  for (const [name, value] of userProperties)
    at = writeField(bytes, value, writeField(bytes, name, bytes.writeUInt8(PROPERTY.user, at)));
}

/** A PUBLISH up to its payload. The publication must have passed `fitTo`. */
export function encodePublishHead(
  publication: Publication,
  version: Version,
  packetId: number,
  isResent = false,
): Buffer {
  const { topic, qos, retain, payload } = publication;
  const properties = version === 5 ? sizeOfProperties(publication) : undefined;
  const length = remainingLength(publication, properties);
  const head = Buffer.allocUnsafe(1 + sizeOfLength(length) + length - payload.length);
  const flags = (isResent ? FLAG.duplicate : 0) | (qos << 1) | (retain ? FLAG.retain : 0);
  let at = head.writeUInt8((PACKET.publish << 4) | flags, 0);
  at = writeField(head, topic, writeLength(head, length, at));
  if (qos > 0) at = head.writeUInt16BE(packetId, at);
  if (properties !== undefined) writeProperties(head, publication, writeLength(head, properties, at));
  return head;
}

export type AckKind = Exclude<keyof typeof PACKET, 'publish'>;

/** One packet for each id, in both versions. */
export function encodeAcks(kind: AckKind, packetIds: readonly number[]): Buffer {
  const firstByte = (PACKET[kind] << 4) | (kind === 'pubrel' ? PUBREL_FLAGS : 0);
  const bytes = Buffer.allocUnsafe(packetIds.length * ACK_BYTES);
  let at = 0;
  for (const id of packetIds)
    at = bytes.writeUInt16BE(id, bytes.writeUInt8(2, bytes.writeUInt8(firstByte, at)));
  return bytes;
}

/** A PUBLISH from the broker. */
export class InboundPublish {
  /** The Subscription Identifier of the subscription that it matched, if that has one. */
  subscriptionId: number | undefined;
  /** Its payload is too long, and is left out. `size` still counts it. */
  isBodySkipped = false;

  /** `packetId` is what its PUBACK must carry, and undefined at QoS 0. */
  constructor(
    readonly publication: Publication,
    readonly packetId: number | undefined,
    readonly duplicate: boolean,
    public size: number,
  ) {}
}

/** A PUBACK, PUBREC, PUBREL or PUBCOMP. */
export interface PublishAck {
  type: number;
  packetId: number;
  reasonCode: number;
}

/** Reads a packet's fields, starting after its fixed header. Throws on a read past the end. */
class Cursor {
  at = 1;
  readonly #frame: Buffer;

  constructor(frame: Buffer) {
    this.#frame = frame;
    this.length();
  }

  get isAtEnd(): boolean {
    return this.at === this.#frame.length;
  }

  number(size: 1 | 2 | 4): number {
    return this.#frame.readUIntBE(this.#skip(size), size);
  }

  length(): number {
    const length = readLength(this.#frame, this.at);
    if (!length) throw new RangeError('a packet that ends too soon');
    this.at = length.end;
    return length.value;
  }

  bytes(): Buffer {
    return this.#frame.subarray(this.#skip(this.number(2)), this.at);
  }

  text(): string {
    return this.#frame.toString('utf8', this.#skip(this.number(2)), this.at);
  }

  /** Returns the offset before the skip. */
  #skip(size: number): number {
    if (this.at + size > this.#frame.length) throw new RangeError('a packet that ends too soon');
    return (this.at += size) - size;
  }
}

function unrepeated<Value>(earlier: Value | undefined, value: Value): Value {
  if (earlier !== undefined) throw new RangeError('a property that is repeated');
  return value;
}

function readProperties(cursor: Cursor, inbound: InboundPublish): void {
  const into = inbound.publication;
  const end = cursor.length() + cursor.at;
  if (cursor.at === end) return;
  const userProperties: UserProperty[] = [];
  while (cursor.at < end) {
    const id = cursor.number(1);
    if (id === PROPERTY.user) userProperties.push(userPropertyOf(cursor.text(), cursor.text()));
    else if (id === PROPERTY.isUtf8) into.isUtf8 = unrepeated(into.isUtf8, cursor.number(1) !== 0);
    else if (id === PROPERTY.expirySeconds)
      into.expirySeconds = unrepeated(into.expirySeconds, cursor.number(4));
    else if (id === PROPERTY.contentType) into.contentType = unrepeated(into.contentType, cursor.text());
    else if (id === PROPERTY.responseTopic)
      into.responseTopic = unrepeated(into.responseTopic, cursor.text());
    else if (id === PROPERTY.correlationData)
      into.correlationData = unrepeated(into.correlationData, cursor.bytes());
    else if (id === PROPERTY.subscriptionId) inbound.subscriptionId = cursor.length();
    else throw new RangeError(`a PUBLISH with property ${id}`);
  }
  if (cursor.at > end) throw new RangeError('a property that is cut short');
  // A copy has no spare places, and is no literal: see `young`.
  if (userProperties.length > 0) into.userProperties = userProperties.slice();
}

/** The result's Buffers share memory with `frame`. Throws if it is malformed. */
export function decodePublish(frame: Buffer, version: Version): InboundPublish {
  const flags = frame.readUInt8(0);
  const qos = (flags & FLAG.qos) >> 1;
  if (qos > 2) throw new RangeError('a PUBLISH at QoS 3');
  const cursor = new Cursor(frame);
  const publication = new Publication(cursor.text(), frame, qos as Qos, (flags & FLAG.retain) !== 0);
  const packetId = qos > 0 ? cursor.number(2) : undefined;
  const inbound = new InboundPublish(publication, packetId, (flags & FLAG.duplicate) !== 0, frame.length);
  if (version === 5) readProperties(cursor, inbound);
  publication.payload = frame.subarray(cursor.at);
  return inbound;
}

/** As `decodePublish`. */
export function decodeOversized(
  { bytes, size, isSkipped }: OversizedFrame,
  version: Version,
): InboundPublish {
  const inbound = decodePublish(bytes, version);
  if (isSkipped) inbound.publication.payload = Buffer.alloc(0);
  return Object.assign(inbound, { size, isBodySkipped: isSkipped });
}

/** Throws if it is malformed. */
export function decodeAck(frame: Buffer): PublishAck {
  const cursor = new Cursor(frame);
  const packetId = cursor.number(2);
  return { type: typeOf(frame), packetId, reasonCode: cursor.isAtEnd ? 0 : cursor.number(1) };
}
