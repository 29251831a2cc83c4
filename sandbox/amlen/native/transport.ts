import type { Socket } from 'node:net';
import {
  decodeFrame,
  encodeFrame,
  FrameSplitter,
  MalformedError,
  MAX_FRAME_BYTES,
  MAX_HELLO_BYTES,
  PING,
  PONG,
  type Frame,
  type FrameParts,
} from '../../../lib/connectors/amlen/codec';
import { writeSoon } from '../../write-soon';

const MIN_KEEP_ALIVE_S = 60;
const MAX_KEEP_ALIVE_S = 24 * 60 * 60;
/** The part of the keep-alive time in which a ping must be answered. */
const GRACE = 0.2;

/** The socket of a native client: frames and keep-alive. */
export class Transport {
  readonly #splitter = new FrameSplitter(MAX_HELLO_BYTES);
  #keepAliveMs = 0;
  #silence: NodeJS.Timeout | undefined;

  constructor(readonly socket: Socket) {
    socket.on('close', () => clearTimeout(this.#silence));
  }

  get isOpen(): boolean {
    return this.socket.writable;
  }

  /** If a frame is malformed, or `receive` throws, this connection ends and nothing else does. */
  read(receive: (frame: Frame) => void): void {
    this.socket.on('data', (chunk: Buffer) => {
      try {
        for (const data of this.#splitter.split(chunk)) {
          if (!this.isOpen) return;
          const frame = decodeFrame(Buffer.isBuffer(data) ? data : data.bytes);
          if (frame === 'ping') writeSoon(this.socket, PONG);
          else if (frame !== 'pong') receive(frame);
        }
        this.#watchSilence();
      } catch (error) {
        if (!(error instanceof MalformedError)) console.error('sandbox: a native request failed:', error);
        this.close();
      }
    });
    this.socket.resume();
  }

  /** A keep-alive time of 0 means none. */
  greet(keepAliveSeconds: number): void {
    this.#splitter.limit = MAX_FRAME_BYTES;
    if (keepAliveSeconds > 0)
      this.#keepAliveMs = 1000 * Math.min(Math.max(keepAliveSeconds, MIN_KEEP_ALIVE_S), MAX_KEEP_ALIVE_S);
  }

  write(frame: FrameParts): void {
    if (this.isOpen) writeSoon(this.socket, encodeFrame(frame));
  }

  /** What has been written is sent first. */
  close(): void {
    if (this.isOpen) this.socket.destroySoon();
  }

  #watchSilence(): void {
    if (this.#keepAliveMs === 0) return;
    clearTimeout(this.#silence);
    this.#silence = setTimeout(() => {
      writeSoon(this.socket, PING);
      this.#silence = setTimeout(() => this.socket.destroy(), GRACE * this.#keepAliveMs);
    }, this.#keepAliveMs);
  }
}
