// A message between an MQ process and its parent, as bytes: two lengths, the message as JSON without the content
// of its Buffers, and then that content. So a large Buffer is written from where it lies. V8's own format would
// need a native object for each message, and those make every garbage collection several times as long.
import { deserialize, serialize } from 'node:v8';

/** The length of the structure, and that of the Buffers. */
const HEAD_BYTES = 8;
/** Smaller Buffers are joined, since a copy costs less than a write of their own. */
const OWN_WRITE_BYTES = 64 * 1024;

/** In the JSON, every array starts with one of these. `other` is a value that JSON cannot hold, in V8's format. */
const TAG = { array: 0, undefined: 1, buffer: 2, other: 3 } as const;

type Fields = Record<string, unknown>;

const isPlainObject = (value: unknown): value is Fields =>
  typeof value === 'object' &&
  Object.getPrototypeOf(value) === Object.prototype &&
  !Object.hasOwn(value as object, '__proto__');

/** Adds the Buffers of `value` to `buffers`. */
function structureOf(value: unknown, buffers: Buffer[]): unknown {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (Number.isFinite(value) && !Object.is(value, -0)) return value;
  if (value === undefined) return [TAG.undefined];
  if (Array.isArray(value)) {
    const items: unknown[] = [TAG.array];
    for (const item of value) items.push(structureOf(item, buffers));
    return items;
  }
  if (isPlainObject(value)) {
    const fields: Fields = {};
    for (const name in value) fields[name] = structureOf(value[name], buffers);
    return fields;
  }
  const bytes = Buffer.isBuffer(value) ? value : serialize(value);
  buffers.push(bytes);
  return [bytes === value ? TAG.buffer : TAG.other, bytes.length];
}

/** Undoes `structureOf`, in place. `take` gives the next bytes. */
function valueOf(structure: unknown, take: (length: number) => Buffer): unknown {
  if (typeof structure !== 'object' || structure === null) return structure;
  if (!Array.isArray(structure)) {
    const fields = structure as Fields;
    for (const name in fields) fields[name] = valueOf(fields[name], take);
    return fields;
  }
  const tag: unknown = structure.shift();
  if (tag === TAG.array) return structure.map((item) => valueOf(item, take));
  if (tag === TAG.undefined) return undefined;
  const bytes = take(structure[0] as number);
  return tag === TAG.buffer ? bytes : deserialize(bytes);
}

function decode(body: Buffer, structureBytes: number): unknown {
  let at = structureBytes;
  return valueOf(JSON.parse(body.toString('utf8', 0, at)), (length) => body.subarray(at, (at += length)));
}

/** What to write, in order. Throws if the message cannot be serialised. */
export function encode(message: unknown): Buffer[] {
  const buffers: Buffer[] = [];
  const structure = Buffer.from(JSON.stringify(structureOf(message, buffers)));
  const bufferBytes = buffers.reduce((sum, { length }) => sum + length, 0);
  const head = Buffer.allocUnsafe(HEAD_BYTES);
  head.writeUInt32LE(bufferBytes, head.writeUInt32LE(structure.length));

  const pieces: Buffer[] = [];
  const small: Buffer[] = [head, structure];
  for (const buffer of buffers) {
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
      // In a tick of its own, so that a receiver that throws cannot cost the rest of the chunk.
      process.nextTick(this.#onMessage, decode(target, structureBytes), target.length);
    }
  }
}
