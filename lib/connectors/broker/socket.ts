import type { Duplex } from 'node:stream';
import { Notifier } from '../../common/concurrency';
import type { Fault } from '../../common/errors';
import { endpointsOf } from '../../config/schemas/broker-address';
import { timedOut } from './faults';
import type { BrokerTarget } from './target';
import { openStream } from './transport';

/** A socket reports only whole writes, so a large one goes in pieces to show its progress. */
const PIECE_BYTES = 64 * 1024;
/** The operating system buffers a smaller write even if the peer is not reading, so it proves no progress. */
export const PROGRESS_BYTES = 16 * 1024;

const TICKS_PER_KEEP_ALIVE = 8;
const TICKS_PER_PING = 2;

/** How long one host of a list is given to answer, before the next is tried. */
const FAILOVER_SECONDS = 5;

/** Joins small chunks and cuts large ones, which are not copied. */
function* piecesOf(chunks: Buffer[]): Generator<Buffer, void> {
  let small: Buffer[] = [];
  let size = 0;
  for (const chunk of chunks) {
    if (size > 0 && size + chunk.length > PIECE_BYTES) {
      yield Buffer.concat(small, size);
      small = [];
      size = 0;
    }
    if (chunk.length < PIECE_BYTES) {
      small.push(chunk);
      size += chunk.length;
    } else {
      for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield chunk.subarray(at, at + PIECE_BYTES);
    }
  }
  if (size > 0) yield Buffer.concat(small, size);
}

interface SocketEvents {
  onData(chunk: Buffer): void;
  onPingDue(): void;
  onTimeout(fault: Fault): void;
  onClosed(error: Error | undefined): void;
}

/** A socket to one host that batches its writes, and times out unless `resetTimeout` is called within each keep-alive. */
export class BrokerSocket {
  /** True once TCP, and any tunnel, TLS and WebSocket, are set up. */
  isEstablished = false;

  readonly #target: BrokerTarget;
  readonly #events: SocketEvents;
  /** Undefined until it is established. What is sent before that waits. */
  #socket: Duplex | undefined;
  readonly #ending = new AbortController();
  #isPaused = false;
  readonly #closed: Promise<void>;
  #unsent: Buffer[] = [];
  #isWriting = false;
  readonly #allWritten = new Notifier();
  #keepAliveTimer: NodeJS.Timeout | undefined;
  #idleTicks = 0;
  #isTimeoutSuspended = false;

  constructor(target: BrokerTarget, events: SocketEvents) {
    this.#target = target;
    this.#events = events;
    this.#closed = this.#run()
      .catch((error: unknown) => error as Error)
      .then((failure) => {
        this.#ending.abort();
        this.#allWritten.notify();
        events.onClosed(failure);
      });
    const { settings } = target;
    this.startKeepAlive(
      Math.min(settings.keepAlive, endpointsOf(settings).length > 1 ? FAILOVER_SECONDS : Infinity),
    );
  }

  get isDestroyed(): boolean {
    return this.#ending.signal.aborted || this.#socket?.destroyed === true;
  }

  /** All that is sent in one turn of the event loop shares a system call. */
  send(bytes: Buffer): void {
    this.#unsent.push(bytes);
    if (this.#isWriting) return;
    this.#isWriting = true;
    if (this.#socket) process.nextTick(() => this.#flush());
  }

  /** Resolves once the operating system has all that was sent, or the socket has closed. Undefined if so already. */
  written(): Promise<void> | undefined {
    return this.#isWriting && !this.isDestroyed ? this.#allWritten.wait() : undefined;
  }

  /** Stops or restarts reading, so that TCP flow control slows the broker. Pings go on. */
  setPaused(isPaused: boolean, suspendsTimeout = isPaused): void {
    this.#isTimeoutSuspended = suspendsTimeout;
    this.#isPaused = isPaused;
    if (isPaused) this.#socket?.pause();
    else this.#socket?.resume();
  }

  /** Counts ticks and reads no clock, so time for which this process was blocked does not count against the broker. */
  startKeepAlive(seconds: number): void {
    let ticks = 0;
    const tick = (): void => {
      this.#idleTicks = this.#isTimeoutSuspended ? 0 : this.#idleTicks + 1;
      if (this.#idleTicks >= TICKS_PER_KEEP_ALIVE)
        this.#events.onTimeout(timedOut(this.#target, seconds, this.isEstablished));
      else if (++ticks % TICKS_PER_PING === 0) this.#events.onPingDue();
    };
    clearInterval(this.#keepAliveTimer);
    this.#idleTicks = 0;
    this.#keepAliveTimer = setInterval(tick, (seconds * 1000) / TICKS_PER_KEEP_ALIVE);
  }

  resetTimeout(): void {
    this.#idleTicks = 0;
  }

  /**
   * Sends what is queued, and lets the broker close first. Closing with data unread would reset the
   * connection, and the broker could then discard what it has not yet read.
   */
  async closeGracefully(limitMs: number): Promise<void> {
    clearInterval(this.#keepAliveTimer);
    this.setPaused(false);
    const timers = [
      setTimeout(() => this.#isWriting || this.#socket?.end(), limitMs / 4),
      setTimeout(() => this.destroy(), limitMs),
    ];
    await this.#closed;
    timers.forEach(clearTimeout);
  }

  destroy(): void {
    clearInterval(this.#keepAliveTimer);
    this.#unsent = [];
    this.#socket?.destroy();
    this.#ending.abort();
  }

  /** Resolves once it has closed, with the error if there was one. */
  async #run(): Promise<Error | undefined> {
    const { signal } = this.#ending;
    const socket = await openStream(this.#target, signal);
    if (signal.aborted || socket.destroyed) return socket.errored ?? undefined;
    this.#socket = socket;
    this.isEstablished = true;
    let failure: Error | undefined;
    socket.on('data', (chunk: Buffer) => this.#events.onData(chunk));
    socket.on('error', (error) => (failure ??= error));
    if (this.#isPaused) socket.pause();
    if (this.#isWriting) process.nextTick(() => this.#flush());
    await new Promise((resolve) => socket.once('close', resolve));
    return failure;
  }

  #flush(): void {
    this.#isWriting = this.#unsent.length > 0;
    if (this.#isWriting) this.#write(piecesOf(this.#unsent.splice(0)));
    else this.#allWritten.notify();
  }

  #write(pieces: Iterator<Buffer, void>): void {
    const { done, value: piece } = pieces.next();
    if (done) return this.#flush();
    this.#socket?.write(piece, (error) => {
      // The socket closes after an error, and that is reported.
      if (error) return;
      if (piece.length >= PROGRESS_BYTES) this.resetTimeout();
      this.#write(pieces);
    });
  }
}
