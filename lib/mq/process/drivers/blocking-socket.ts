import { once } from 'node:events';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import type { HostAndPort } from '../../../settings/connection';

export interface SocketThreadData {
  port: MessagePort;
  /** Set to 1 once an answer is waiting on the port. */
  answered: Int32Array;
}

/** An address to connect to, or a frame to send. */
export type SocketQuestion = HostAndPort | Uint8Array;
/** True once connected, the body of the reply to a frame, or false if there is no connection. */
export type SocketAnswer = boolean | Uint8Array;

/** A socket whose calls block as the MQ client's do. Node.js has none, so a thread does the waiting. */
export class BlockingSocket {
  private constructor(private readonly thread: SocketThreadData) {}

  static async create(): Promise<BlockingSocket> {
    const { port1, port2 } = new MessageChannel();
    const answered = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const workerData: SocketThreadData = { port: port2, answered };
    await once(
      new Worker(require.resolve('./socket-thread'), { workerData, transferList: [port2] }),
      'message',
    );
    return new BlockingSocket({ port: port1, answered });
  }

  connect(address: HostAndPort): boolean {
    return this.ask(address) === true;
  }

  /** The body of the reply, or undefined if the connection is gone. */
  exchange(frame: Buffer): Buffer | undefined {
    const answer = this.ask(frame);
    return typeof answer === 'boolean'
      ? undefined
      : Buffer.from(answer.buffer, answer.byteOffset, answer.length);
  }

  private ask(question: SocketQuestion): SocketAnswer {
    const { port, answered } = this.thread;
    Atomics.store(answered, 0, 0);
    port.postMessage(question);
    // The notice of the last answer can come late, and wake this wait early.
    while (Atomics.load(answered, 0) === 0) Atomics.wait(answered, 0, 0);
    return receiveMessageOnPort(port)?.message as SocketAnswer;
  }
}
