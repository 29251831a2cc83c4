import { PACKET, readLength } from './wire-format';

const PING_RESPONSE = [0xd0, 0x00];

export function isOnlyPingResponses(chunk: Buffer): boolean {
  return chunk.every((byte, index) => byte === PING_RESPONSE[index % 2]);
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
    return bytes.readUInt8(start) >> 4 === PACKET.publish
      ? Buffer.allocUnsafeSlow(size)
      : Buffer.allocUnsafe(size);
  }
}
