import { parseConnectionName } from '../../../settings/connection';
import { MQC } from '../../constants';
import { BlockingSocket } from './blocking-socket';
import { completeDescriptor, decodeDescriptor, encodeDescriptor } from './descriptor';
import { decodeNames, decodeReply, emptyReply, encodeRequest, type Call, type Reply } from './sandbox-wire';
import type { Verbs } from './verbs';

/** The verbs, sent to the sandbox at the first of the connection's hosts that answers. */
export async function loadSandboxDriver(): Promise<Verbs> {
  const socket = await BlockingSocket.create();

  function send(call: Call, ...payload: Buffer[]): Reply {
    const body = socket.exchange(encodeRequest(call, ...payload));
    return body ? decodeReply(body) : emptyReply(MQC.MQCC_FAILED, MQC.MQRC_CONNECTION_BROKEN);
  }

  return {
    connect(options) {
      const reached = parseConnectionName(options.connectionName)?.some((host) => socket.connect(host));
      if (!reached) return { mqcc: MQC.MQCC_FAILED, mqrc: MQC.MQRC_HOST_NOT_AVAILABLE };
      return send({ verb: 'MQCONNX', pid: process.pid, ...options });
    },
    open(options) {
      const { mqcc, mqrc, results, payload } = send({ verb: 'MQOPEN', ...options });
      return { mqcc, mqrc, value: results[0], ...decodeNames(payload) };
    },
    subscribe(options) {
      const { mqcc, mqrc, results } = send({ verb: 'MQSUB', ...options });
      return { mqcc, mqrc, value: { queue: results[0], subscription: results[1] } };
    },
    get(handle, { options, waitMs, msgId, correlId }, buffer) {
      const wanted = {
        handle,
        options,
        waitMs,
        msgId: msgId?.toString('hex') ?? '',
        correlId: correlId?.toString('hex') ?? '',
        capacity: buffer.length,
      };
      const { mqcc, mqrc, results, payload } = send({ verb: 'MQGET', ...wanted });
      buffer.set(payload.subarray(MQC.MQMD_LENGTH_1));
      // A copy, or the descriptor's ids would keep the whole reply in memory.
      const md =
        payload.length > 0
          ? decodeDescriptor(Buffer.from(payload.subarray(0, MQC.MQMD_LENGTH_1)))
          : completeDescriptor();
      return { mqcc, mqrc, value: { md, length: results[0] } };
    },
    inquire(handle, selector) {
      const { mqcc, mqrc, payload } = send({ verb: 'MQINQ', handle, selector });
      return { mqcc, mqrc, value: payload.toString() };
    },
    put(handle, options, md, data) {
      const { mqcc, mqrc, payload } = send({ verb: 'MQPUT', handle, options }, encodeDescriptor(md), data);
      return { mqcc, mqrc, resolved: decodeNames(payload).resolved };
    },
    status() {
      const { mqcc, mqrc, results } = send({ verb: 'MQSTAT' });
      return { mqcc, mqrc, value: { taken: results[0], failed: results[1] } };
    },
    close: (handle, options) => send({ verb: 'MQCLOSE', handle, options }),
    commit: () => send({ verb: 'MQCMIT' }),
    back: () => send({ verb: 'MQBACK' }),
    disconnect: () => send({ verb: 'MQDISC' }),
  };
}
