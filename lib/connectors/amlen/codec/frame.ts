import { MIB } from '../../../common/sizes';
import { MAX_FRAME_BYTES, OversizedFrame } from '../../broker/oversized';
import { Decoder } from './decoder';
import { Encoder } from './encoder';
import { int32, int64, integerOf, MalformedError, NULL, type Field } from './values';

export const LENGTH_BYTES = 4;
const HEADER_BYTES = 20;
const MAX_FIELDS = 15;
export const MAX_ACKS = 128;
/** Enough for the fields and tags of most frames, so that their buffers need not grow. */
const SPARE_BYTES = 128;
const TWO_TO_32 = 2 ** 32;

export const PING = Buffer.from([0, 0, 0, 1, 0]);
export const PONG = Buffer.from([0, 0, 0, 1, 1]);

export { MAX_FRAME_BYTES };
/** The most that an MQTT publisher can send, and room for properties. */
export const MAX_DELIVERY_BYTES = 260 * MIB;
/**
 * The limit for the first frame in each direction, so that a peer of another protocol is detected at
 * once.
 */
export const MAX_HELLO_BYTES = 64 * 1024 - 1;

/** Acknowledges every delivery to that consumer, up to that sequence number. */
export interface Ack {
  consumer: number;
  sequence: number;
}

export interface Frame {
  action: number;
  flags: number;
  bodyType: number;
  priority: number;
  /** How often the message was delivered before. */
  deliveries: number;
  itemType: number;
  /** The request's id, which its reply echoes, or a delivery's sequence number. */
  id: number;
  item: number;
  fields: readonly Field[];
  /**
   * The content of the property block. A message must have a block or null. The reply to a listing has a
   * body and no block.
   */
  properties?: Buffer | null;
  body?: Buffer | null;
  /** `fields` must then end with `ackFields(acks)`. */
  acks?: readonly Ack[];
}

/** A frame to write. What is left out is zero or absent. */
export type FrameParts = Pick<Frame, 'action' | 'itemType'> & Partial<Frame>;

/** The two fields that announce an ack list. */
export function ackFields(acks: readonly Ack[]): Field[] {
  return [int32(2 * acks.length), int64(0)];
}

/** The whole frame, with its length. */
export const encodeFrame = (parts: FrameParts): Buffer => Buffer.concat(encodeFramePieces(parts));

/** As `encodeFrame`, with the body as a piece of its own, which is not copied. */
export function encodeFramePieces(parts: FrameParts): Buffer[] {
  const { flags = 0, bodyType = 0, priority = 0, deliveries = 0, id = 0, item = 0, fields = [] } = parts;
  const { properties, acks } = parts;
  const body = acks ? undefined : parts.body;
  const encoder = new Encoder(SPARE_BYTES + (properties?.length ?? 0));
  encoder.unsigned(0, LENGTH_BYTES);
  for (const byte of [parts.action, flags, fields.length, bodyType, priority, deliveries, 0, parts.itemType])
    encoder.byte(byte);
  encoder.unsigned(Math.floor(id / TWO_TO_32), 4).unsigned(id % TWO_TO_32, 4);
  encoder.unsigned(item, 4);
  for (const field of fields) encoder.value(field);

  if (acks) {
    encoder.value(NULL).value(NULL);
    for (const { consumer, sequence } of acks) encoder.value(int32(consumer)).value(int64(sequence));
  } else {
    if (properties) encoder.block(properties);
    else if (properties === null) encoder.value(NULL);
    if (body) encoder.bytesTag(body.length);
    else if (body === null) encoder.value(NULL);
  }
  const head = encoder.finish();
  head.writeUInt32BE(head.length + (body?.length ?? 0) - LENGTH_BYTES);
  return body ? [head, body] : [head];
}

/**
 * Reads a frame without its length, as FrameSplitter gives it. The block and the body are not decoded, so
 * that damage in them costs one message and not the connection. Throws a MalformedError.
 */
export const decodeFrame = (data: Buffer): Frame | 'ping' | 'pong' => decode(data, false);

/** As `decodeFrame`, for data that ends within the body, which is left out. */
export const decodeHead = (data: Buffer): Frame | 'ping' | 'pong' => decode(data, true);

function decode(data: Buffer, isHead: boolean): Frame | 'ping' | 'pong' {
  if (data.length === 1 && data[0] === 0) return 'ping';
  if (data.length === 1 && data[0] === 1) return 'pong';
  if (data.length < HEADER_BYTES) throw new MalformedError('a frame shorter than its header');
  const fieldCount = data.readUInt8(2);
  if (fieldCount > MAX_FIELDS) throw new MalformedError(`a frame with ${fieldCount} fields`);
  const id = data.readUInt32BE(8) * TWO_TO_32 + data.readUInt32BE(12);
  if (!Number.isSafeInteger(id)) throw new MalformedError('a frame with an id beyond 53 bits');

  const decoder = new Decoder(data, HEADER_BYTES);
  const fields: Field[] = [];
  while (fields.length < fieldCount) fields.push(decoder.field());
  const frame: Frame = {
    action: data.readUInt8(0),
    flags: data.readUInt8(1),
    bodyType: data.readUInt8(3),
    priority: data.readUInt8(4),
    deliveries: data.readUInt8(5),
    itemType: data.readUInt8(7),
    id,
    item: data.readUInt32BE(16),
    fields,
  };
  readRest(decoder, frame, isHead);
  return frame;
}

function readRest(decoder: Decoder, frame: Frame, isHead: boolean): void {
  if (!decoder.isDone && !decoder.isAtBytes) frame.properties = decoder.block();
  if (isHead) return;
  if (!decoder.isDone) frame.body = decoder.body();
  const acks: Ack[] = [];
  while (!decoder.isDone) {
    if (frame.body !== null) throw new MalformedError('a frame that goes on after its body');
    if (acks.length === MAX_ACKS) throw new MalformedError(`more than ${MAX_ACKS} acknowledgements`);
    acks.push({ consumer: integerOf(decoder.value()), sequence: integerOf(decoder.value()) });
  }
  if (acks.length > 0) frame.acks = acks;
}

export class OversizedError extends MalformedError {
  constructor(
    readonly size: number,
    limit: number,
  ) {
    super(`a frame of ${size} bytes, over the limit of ${limit}`);
  }
}

/**
 * Cuts a byte stream into frames. Each is copied, once, into memory of its own: as a slice, a small
 * message that waits would keep a whole socket chunk alive.
 */
export class FrameSplitter {
  /** The start of a length field that the last chunk cut off. */
  #rest: Buffer | undefined;
  #frame: Buffer | OversizedFrame | undefined;
  #filled = 0;
  readonly #maySkip: (head: Buffer) => boolean;

  /** `limit` may be changed between frames. `maySkip` is asked about each frame within it that is oversized. */
  constructor(
    public limit = MAX_FRAME_BYTES,
    maySkip: (head: Buffer) => boolean = () => false,
  ) {
    this.#maySkip = maySkip;
  }

  /** The bytes received so far of an incomplete frame. */
  get filledBytes(): number {
    return this.#frame instanceof OversizedFrame ? this.#frame.received : this.#filled;
  }

  /**
   * The frames that `chunk` completes, without their lengths. One whose body is skipped is no Buffer.
   * After a MalformedError the stream is useless.
   */
  *split(chunk: Buffer): Generator<Buffer | OversizedFrame> {
    const data = this.#rest ? Buffer.concat([this.#rest, chunk]) : chunk;
    this.#rest = undefined;
    for (let at = 0; at < data.length;) {
      if (!this.#frame) {
        if (data.length - at < LENGTH_BYTES) {
          this.#rest = data.subarray(at);
          return;
        }
        this.#frame = this.#allocate(data.readUInt32BE(at));
        at += LENGTH_BYTES;
      }
      const frame = this.#frame;
      if (frame instanceof OversizedFrame) {
        at += frame.add(data, at);
        if (!frame.isComplete) continue;
        this.#frame = undefined;
        yield frame.isSkipped ? frame : frame.bytes;
        continue;
      }
      const copied = data.copy(frame, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#filled === frame.length) {
        this.#frame = undefined;
        this.#filled = 0;
        yield frame;
      }
    }
  }

  #allocate(size: number): Buffer | OversizedFrame {
    if (size === 0) throw new MalformedError('an empty frame');
    if (size > this.limit) throw new OversizedError(size, this.limit);
    return size > MAX_FRAME_BYTES ? new OversizedFrame(size, this.#maySkip) : Buffer.allocUnsafeSlow(size);
  }
}
