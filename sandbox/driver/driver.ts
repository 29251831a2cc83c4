import { once } from 'node:events';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import { parseConnectionName, type HostAndPort } from '../../lib/config/schemas/connection';
import { MQC } from '../../lib/connectors/mq/constants';
import { completeDescriptor, decodeDescriptor, encodeDescriptor } from '../../lib/connectors/mq/codec/mqmd';
import { queueHandleFor, type Driver, type Verbs } from '../../lib/connectors/mq/process/drivers/verbs';
import {
  decodeNames,
  decodeReply,
  decodeSubscription,
  emptyReply,
  encodeRequest,
  type Call,
  type Reply,
} from './wire';

export interface SocketThreadData {
  port: MessagePort;
  /** Set to 1 once an answer is waiting on the port. */
  answered: Int32Array;
}

/** For a numbered socket: an address to connect to, a frame to send, or `close`. */
export type SocketQuestion = [socket: number, what: HostAndPort | Uint8Array | 'close'];
/** True once connected, the body of the reply to a frame, or false if there is no connection. */
export type SocketAnswer = boolean | Uint8Array;

/** Sockets whose calls block as the MQ client's do. Node.js has none, so a thread does the waiting. */
class BlockingSockets {
  readonly #thread: SocketThreadData;

  private constructor(thread: SocketThreadData) {
    this.#thread = thread;
  }

  static async create(): Promise<BlockingSockets> {
    const { port1, port2 } = new MessageChannel();
    const answered = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
    const workerData: SocketThreadData = { port: port2, answered };
    await once(
      new Worker(require.resolve('./socket-thread'), { workerData, transferList: [port2] }),
      'message',
    );
    return new BlockingSockets({ port: port1, answered });
  }

  connect(socket: number, address: HostAndPort): boolean {
    return this.#ask([socket, address]) === true;
  }

  close(socket: number): void {
    this.#ask([socket, 'close']);
  }

  /** The body of the reply, or undefined if the connection is gone. */
  exchange(socket: number, frame: Buffer): Buffer | undefined {
    const answer = this.#ask([socket, frame]);
    return typeof answer === 'boolean'
      ? undefined
      : Buffer.from(answer.buffer, answer.byteOffset, answer.length);
  }

  #ask(question: SocketQuestion): SocketAnswer {
    const { port, answered } = this.#thread;
    Atomics.store(answered, 0, 0);
    port.postMessage(question);
    // The notification of the last answer can come late, and wake this wait early.
    while (Atomics.load(answered, 0) === 0) Atomics.wait(answered, 0, 0);
    return receiveMessageOnPort(port)?.message as SocketAnswer;
  }
}

export async function loadSandboxDriver(): Promise<Driver> {
  const sockets = await BlockingSockets.create();
  let lastSocket = 0;
  return () => verbsOn(sockets, ++lastSocket);
}

/** The verbs, sent to the sandbox at the first of the connection's hosts that answers. */
function verbsOn(sockets: BlockingSockets, socket: number): Verbs {
  function send(call: Call, ...payload: Buffer[]): Reply {
    const body = sockets.exchange(socket, encodeRequest(call, ...payload));
    return body ? decodeReply(body) : emptyReply(MQC.MQCC_FAILED, MQC.MQRC_CONNECTION_BROKEN);
  }

  return {
    connect(options) {
      const reached = parseConnectionName(options.connectionName)?.some((host) =>
        sockets.connect(socket, host),
      );
      if (!reached) return { mqcc: MQC.MQCC_FAILED, mqrc: MQC.MQRC_HOST_NOT_AVAILABLE };
      const reply = send({ verb: 'MQCONNX', pid: process.pid, ...options });
      if (reply.mqcc === MQC.MQCC_FAILED) sockets.close(socket);
      return reply;
    },
    open(options) {
      const { mqcc, mqrc, results, payload } = send({ verb: 'MQOPEN', ...options });
      return { mqcc, mqrc, value: results[0], ...decodeNames(payload) };
    },
    subscribe(options) {
      const given = queueHandleFor(options.options);
      const { mqcc, mqrc, results, payload } = send({ verb: 'MQSUB', queue: given, ...options });
      const handles = { queue: given === MQC.MQHO_NONE ? undefined : results[0], subscription: results[1] };
      return { mqcc, mqrc, value: { ...handles, ...decodeSubscription(payload) } };
    },
    get(handle, { options, waitMs, msgId, correlId, groupId, sequence = 0 }, buffer) {
      const wanted = {
        handle,
        options,
        waitMs,
        msgId: msgId?.toString('hex') ?? '',
        correlId: correlId?.toString('hex') ?? '',
        groupId: groupId?.toString('hex') ?? '',
        sequence,
        capacity: buffer.length,
      };
      const { mqcc, mqrc, results, payload } = send({ verb: 'MQGET', ...wanted });
      buffer.set(payload.subarray(MQC.MQMD_LENGTH_2));
      // A copy, or the descriptor's ids would keep the whole reply in memory.
      const md =
        payload.length > 0
          ? decodeDescriptor(Buffer.from(payload.subarray(0, MQC.MQMD_LENGTH_2)))
          : completeDescriptor();
      return { mqcc, mqrc, value: { md, length: results[0] } };
    },
    inquire(handle, selector) {
      const { mqcc, mqrc, payload } = send({ verb: 'MQINQ', handle, selector });
      return { mqcc, mqrc, value: payload.toString() };
    },
    put(handle, options, md, data) {
      const { mqcc, mqrc, payload } = send({ verb: 'MQPUT', handle, options }, encodeDescriptor(md), data);
      const msgId = payload.subarray(-MQC.MQ_MSG_ID_LENGTH);
      return { mqcc, mqrc, resolved: decodeNames(payload).resolved, msgId };
    },
    publish: (name, options, md, data) => send({ verb: 'MQPUT1', name, options }, encodeDescriptor(md), data),
    status() {
      const { mqcc, mqrc, results } = send({ verb: 'MQSTAT' });
      return { mqcc, mqrc, value: { taken: results[0], failed: results[1] } };
    },
    close: (handle, options) => send({ verb: 'MQCLOSE', handle, options }),
    commit: () => send({ verb: 'MQCMIT' }),
    back: () => send({ verb: 'MQBACK' }),
    disconnect() {
      const reply = send({ verb: 'MQDISC' });
      sockets.close(socket);
      return reply;
    },
  };
}
