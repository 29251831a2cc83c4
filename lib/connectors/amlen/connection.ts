import type { Fault } from '../../common/errors';
import { closedByBridge } from '../broker/faults';
import type { OversizedFrame } from '../broker/oversized';
import { BrokerSocket, PROGRESS_BYTES } from '../broker/socket';
import type { BrokerTarget } from '../broker/target';
import {
  ACTION,
  decodeFrame,
  decodeHead,
  encodeFramePieces,
  FrameSplitter,
  integerOf,
  ITEM_TYPE,
  MalformedError,
  MAX_DELIVERY_BYTES,
  MAX_HELLO_BYTES,
  PING,
  PONG,
  RC,
  type Frame,
  type FrameParts,
} from './codec';
import { connectionLost, invalidFrame, ReturnCodeFault } from './faults';
import { disconnect } from './requests';

/** How long the broker is given at close to finish its work and free the client id. */
const CLOSE_LIMIT_MS = 4000;

interface Reply {
  code: number;
  frame: Frame;
}

class Waiter {
  resolve!: (reply: Reply) => void;
  reject!: (fault: Fault) => void;
  readonly reply = new Promise<Reply>((resolve, reject) => {
    this.resolve = resolve;
    this.reject = reject;
  });
}

/**
 * One connection, with any number of requests in flight. The oldest must be answered within the
 * keep-alive, not counting time in which reading is paused or a large frame is in transit.
 */
export class Connection {
  /** Why the connection is over. It is set once. */
  fault: Fault | undefined;
  /** `size` is the frame's length, which counts a body that is skipped. */
  onDelivery: ((frame: Frame, size: number, isBodySkipped: boolean) => void) | undefined;
  /** Tells whether an oversized delivery may come without its body. */
  maySkipBody: ((frame: Frame) => boolean) | undefined;
  /** Not called for a connection that we close. */
  onLost: ((fault: Fault) => void) | undefined;

  readonly #target: BrokerTarget;
  readonly #socket: BrokerSocket;
  readonly #splitter = new FrameSplitter(MAX_HELLO_BYTES, (head) => {
    const frame = decodeHead(head);
    return (
      typeof frame === 'object' && frame.itemType === ITEM_TYPE.delivery && this.maySkipBody?.(frame) === true
    );
  });
  /** By request id, oldest first. */
  readonly #waiting = new Map<number, Waiter>();
  #lastId = 0;
  #hasReplied = false;
  #closing: Promise<void> | undefined;

  constructor(target: BrokerTarget) {
    this.#target = target;
    this.#socket = new BrokerSocket(target, {
      onData: (chunk) => this.#onData(chunk),
      onPingDue: () => this.#hasReplied && this.#socket.send(PING),
      onTimeout: (fault) => this.fail(fault),
      onClosed: (error) => {
        const stage = this.#hasReplied
          ? 'connected'
          : this.#socket.isEstablished
            ? 'handshake'
            : 'connecting';
        this.fail(connectionLost(target, stage, error));
      },
    });
  }

  /** True while a frame is partly received. */
  get isReceiving(): boolean {
    return this.#splitter.filledBytes > 0;
  }

  /** Resolves whatever the return code. Rejects with a Fault if the connection ends first. */
  request(parts: FrameParts): Promise<Reply> {
    return this.#closing ? Promise.reject(this.fault ?? closedByBridge()) : this.#exchange(parts);
  }

  /** As `request`, but rejects with a ReturnCodeFault unless it succeeds. `what` completes "the broker refused". */
  async requestOrThrow(parts: FrameParts, what: string): Promise<Frame> {
    const { code, frame } = await this.request(parts);
    if (code !== RC.ok) throw new ReturnCodeFault(what, code);
    return frame;
  }

  /** For an action that has no reply. */
  send(parts: FrameParts): void {
    if (!this.fault && !this.#closing) this.#write(parts);
  }

  /** Stops or restarts reading. Pings go on, so the broker keeps the connection. */
  setPaused(isPaused: boolean): void {
    if (this.#closing) return;
    // While the connection is being opened, only the timeout can end the wait.
    this.#socket.setPaused(isPaused, isPaused && this.onLost !== undefined);
  }

  /** See `BrokerSocket.written`. */
  written(): Promise<void> | undefined {
    return this.#socket.written();
  }

  /** Ends the connection at once. The broker rolls back its transaction and takes back its deliveries. */
  fail(fault: Fault): void {
    if (this.fault) return;
    this.fault = fault;
    this.#socket.destroy();
    for (const waiter of this.#waiting.values()) waiter.reject(fault);
    this.#waiting.clear();
    if (!this.#closing) this.onLost?.(fault);
  }

  /** Lets the requests in flight be answered, then disconnects. Deliveries go on until then. Bounded, never rejects. */
  close(): Promise<void> {
    return (this.#closing ??= this.#disconnect());
  }

  async #disconnect(): Promise<void> {
    if (this.fault) return;
    this.setPaused(false);
    const limit = setTimeout(() => this.fail(closedByBridge()), CLOSE_LIMIT_MS);
    // A disconnect could overtake an acknowledgement that the broker is still writing to disk.
    await Promise.allSettled([...this.#waiting.values()].map(({ reply }) => reply));
    await this.#exchange(disconnect()).catch(() => undefined);
    clearTimeout(limit);
    this.fail(closedByBridge());
  }

  #exchange(parts: FrameParts): Promise<Reply> {
    if (this.fault) return Promise.reject(this.fault);
    const id = ++this.#lastId;
    this.#write({ ...parts, id });
    if (this.#waiting.size === 0) this.#socket.resetTimeout();
    const waiter = new Waiter();
    this.#waiting.set(id, waiter);
    return waiter.reply;
  }

  #write(parts: FrameParts): void {
    for (const piece of encodeFramePieces(parts)) this.#socket.send(piece);
  }

  #onData(chunk: Buffer): void {
    try {
      let completedAny = false;
      for (const data of this.#splitter.split(chunk)) {
        if (this.#socket.isDestroyed) return;
        completedAny = true;
        this.#splitter.limit = MAX_DELIVERY_BYTES;
        this.#onFrame(data);
      }
      // A large frame that is still arriving is no timeout.
      if (!completedAny && this.#splitter.filledBytes >= PROGRESS_BYTES) this.#socket.resetTimeout();
    } catch (error) {
      this.fail(invalidFrame(this.#target, error, this.#hasReplied));
    }
  }

  #onFrame(data: Buffer | OversizedFrame): void {
    const isWhole = Buffer.isBuffer(data);
    const frame = isWhole ? decodeFrame(data) : decodeHead(data.bytes);
    // A broker that answers pings but not requests must still time out.
    if (this.#waiting.size === 0) this.#socket.resetTimeout();
    if (frame === 'pong') return;
    if (frame === 'ping') this.#socket.send(PONG);
    else if (frame.action === ACTION.asyncError)
      this.fail(new ReturnCodeFault('a request', integerOf(frame.fields[0])));
    else if (frame.itemType !== ITEM_TYPE.delivery) this.#onReply(frame);
    else if (this.onDelivery) this.onDelivery(frame, isWhole ? data.length : data.size, !isWhole);
    else if (!this.#closing) throw new MalformedError('a message that was not asked for');
  }

  #onReply(frame: Frame): void {
    const waiter = this.#waiting.get(frame.id);
    if (!waiter) throw new MalformedError('a reply to no request');
    const code = integerOf(frame.fields[0]);
    const [oldest] = this.#waiting.keys();
    if (frame.id === oldest) this.#socket.resetTimeout();
    // Until now, a host of a list had less time.
    if (!this.#hasReplied) this.#socket.startKeepAlive(this.#target.settings.keepAlive);
    this.#hasReplied = true;
    this.#waiting.delete(frame.id);
    waiter.resolve({ code, frame });
  }
}
