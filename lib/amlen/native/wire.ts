import type { Socket } from 'node:net';
import { connect, piecesOf, PROGRESS_BYTES } from '../socket';
import type { BrokerTarget } from '../target';
import { FrameSplitter, MAX_FRAME_BYTES, MAX_HELLO_BYTES } from './codec';

export interface WireEvents {
  /** A frame without its length. If this throws, the stream counts as garbled. */
  onFrame(data: Buffer): void;
  /** Part of a large frame has come or gone, so a slow answer is no sign of trouble. */
  onProgress(): void;
  onGarbled(error: unknown): void;
  onClosed(error: Error | undefined): void;
}

/** Frames over a socket. Those sent in one turn of the event loop share a system call. */
export class Wire {
  /** True once TCP, and TLS if it is used, are set up. */
  established = false;

  private readonly socket: Socket;
  private readonly splitter = new FrameSplitter(MAX_HELLO_BYTES);
  private unsent: Buffer[] = [];
  private writing = false;

  /** Throws if the TLS options cannot be used. */
  constructor(
    target: BrokerTarget,
    private readonly events: WireEvents,
  ) {
    const socket = (this.socket = connect(target).setNoDelay(true));
    let failure: Error | undefined;
    socket.once(target.tls ? 'secureConnect' : 'connect', () => (this.established = true));
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('error', (error) => (failure ??= error));
    socket.once('close', () => events.onClosed(failure));
  }

  /** True while part of a frame has come. */
  get isReceiving(): boolean {
    return this.splitter.filledBytes > 0;
  }

  send(frame: Buffer): void {
    this.unsent.push(frame);
    if (this.writing) return;
    this.writing = true;
    process.nextTick(() => this.flush());
  }

  /** Stops or restarts reading, so that TCP holds the broker back. */
  hold(held: boolean): void {
    if (held) this.socket.pause();
    else this.socket.resume();
  }

  cut(): void {
    this.unsent = [];
    this.socket.destroy();
  }

  private flush(): void {
    this.writing = this.unsent.length > 0;
    if (this.writing) this.write(piecesOf(this.unsent.splice(0)));
  }

  private write(pieces: Iterator<Buffer, void>): void {
    const { done, value: piece } = pieces.next();
    if (done) {
      this.flush();
      return;
    }
    this.socket.write(piece, (error) => {
      // The socket closes after an error, and that is reported.
      if (error) return;
      if (piece.length >= PROGRESS_BYTES) this.events.onProgress();
      this.write(pieces);
    });
  }

  private receive(chunk: Buffer): void {
    try {
      let completedAny = false;
      for (const data of this.splitter.split(chunk)) {
        if (this.socket.destroyed) return;
        completedAny = true;
        this.splitter.limit = MAX_FRAME_BYTES;
        this.events.onFrame(data);
      }
      if (!completedAny && this.splitter.filledBytes >= PROGRESS_BYTES) this.events.onProgress();
    } catch (error) {
      this.events.onGarbled(error);
    }
  }
}
