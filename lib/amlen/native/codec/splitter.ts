import { MIB } from '../../../basics/sizes';
import { MAX_MESSAGE_BYTES } from '../../../message/limits';
import { LENGTH_BYTES } from './frame';
import { MalformedError } from './values';

/** The largest message, and room for its properties. */
export const MAX_FRAME_BYTES = MAX_MESSAGE_BYTES + 4 * MIB;
/** For the first frame either way, so that a peer of another protocol is found out at once. */
export const MAX_HELLO_BYTES = 64 * 1024 - 1;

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
  /** The start of a length that a chunk ended in. */
  private rest: Buffer | undefined;
  private frame: Buffer | undefined;
  private filled = 0;

  /** `limit` may be changed between frames. */
  constructor(public limit = MAX_FRAME_BYTES) {}

  /** How much has come of a frame that is not yet whole. */
  get filledBytes(): number {
    return this.filled;
  }

  /** The frames that `chunk` completes, without their lengths. After a MalformedError the stream is useless. */
  *split(chunk: Buffer): Generator<Buffer> {
    const data = this.rest ? Buffer.concat([this.rest, chunk]) : chunk;
    this.rest = undefined;
    for (let at = 0; at < data.length;) {
      if (!this.frame) {
        if (data.length - at < LENGTH_BYTES) {
          this.rest = data.subarray(at);
          return;
        }
        this.frame = this.allocate(data.readUInt32BE(at));
        at += LENGTH_BYTES;
      }
      const { frame } = this;
      const copied = data.copy(frame, this.filled, at);
      at += copied;
      this.filled += copied;
      if (this.filled === frame.length) {
        this.frame = undefined;
        this.filled = 0;
        yield frame;
      }
    }
  }

  private allocate(size: number): Buffer {
    if (size === 0) throw new MalformedError('an empty frame');
    if (size > this.limit) throw new OversizedError(size, this.limit);
    return Buffer.allocUnsafeSlow(size);
  }
}
