// A message between an MQ process and its parent, as bytes: two lengths, the message in V8's format without the
// content of its Buffers, and then that content. So a large Buffer is written from where it lies.
import { DefaultDeserializer, DefaultSerializer } from 'node:v8';

declare module 'v8' {
  // Node.js documents these for subclasses, but its types leave them out.
  interface DefaultSerializer {
    _writeHostObject(object: object): void;
  }
  interface DefaultDeserializer {
    _readHostObject(): unknown;
  }
}

/** The length of the structure, and that of the Buffers. */
const HEAD_BYTES = 8;
/** Smaller Buffers are joined, since a copy costs less than a write of their own. */
const OWN_WRITE_BYTES = 64 * 1024;
/** In place of a Buffer's length, for any other typed array. */
const NO_BUFFER = 2 ** 32 - 1;

class Serializer extends DefaultSerializer {
  readonly buffers: Buffer[] = [];
  bufferBytes = 0;

  override _writeHostObject(object: object): void {
    if (!Buffer.isBuffer(object)) {
      this.writeUint32(NO_BUFFER);
      return super._writeHostObject(object);
    }
    this.writeUint32(object.length);
    this.buffers.push(object);
    this.bufferBytes += object.length;
  }
}

class Deserializer extends DefaultDeserializer {
  readonly #body: Buffer;
  #at: number;

  constructor(body: Buffer, structureBytes: number) {
    super(body.subarray(0, structureBytes));
    this.#body = body;
    this.#at = structureBytes;
  }

  override _readHostObject(): unknown {
    const length = this.readUint32();
    if (length === NO_BUFFER) return super._readHostObject();
    return this.#body.subarray(this.#at, (this.#at += length));
  }
}

/** What to write, in order. Throws if the message cannot be serialised. */
export function encode(message: unknown): Buffer[] {
  const serializer = new Serializer();
  serializer.writeHeader();
  serializer.writeValue(message);
  const structure = serializer.releaseBuffer();
  const head = Buffer.allocUnsafe(HEAD_BYTES);
  head.writeUInt32LE(serializer.bufferBytes, head.writeUInt32LE(structure.length));

  const pieces: Buffer[] = [];
  const small: Buffer[] = [head, structure];
  for (const buffer of serializer.buffers) {
    if (buffer.length < OWN_WRITE_BYTES) small.push(buffer);
    else if (small.length === 0) pieces.push(buffer);
    else pieces.push(Buffer.concat(small.splice(0)), buffer);
  }
  if (small.length > 0) pieces.push(Buffer.concat(small));
  return pieces;
}

/** Cuts a byte stream into messages. Each is copied once, into memory of its own. */
export class MessageReader {
  readonly #head = Buffer.alloc(HEAD_BYTES);
  /** The head, or the body that it announces. */
  #target = this.#head;
  #filled = 0;
  readonly #onMessage: (message: unknown, size: number) => void;

  constructor(onMessage: (message: unknown, size: number) => void) {
    this.#onMessage = onMessage;
  }

  /** It keeps no part of `chunk`. */
  read(chunk: Buffer): void {
    const head = this.#head;
    for (let at = 0; at < chunk.length;) {
      const target = this.#target;
      const copied = chunk.copy(target, this.#filled, at);
      at += copied;
      this.#filled += copied;
      if (this.#filled < target.length) return;
      this.#filled = 0;
      const structureBytes = head.readUInt32LE(0);
      this.#target = target === head ? Buffer.allocUnsafe(structureBytes + head.readUInt32LE(4)) : head;
      if (target === head) continue;
      const deserializer = new Deserializer(target, structureBytes);
      deserializer.readHeader();
      // In a tick of its own, so that a receiver that throws cannot cost the rest of the chunk.
      process.nextTick(this.#onMessage, deserializer.readValue(), target.length);
    }
  }
}
