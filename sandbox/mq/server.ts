import type { Socket } from 'node:net';
import { MQC } from '../../lib/connectors/mq/constants';
import { MAX_PRIORITY } from '../../lib/message/message';
import { decodeDescriptor, encodeDescriptor, isBlankId } from '../../lib/connectors/mq/codec/mqmd';
import {
  decodeRequest,
  emptyReply,
  encodeNames,
  encodeReply,
  encodeSubscription,
  FrameReader,
  type Call,
  type Reply,
} from '../driver/wire';
import { writeSoon } from '../write-soon';
import { Connection } from './connection';
import { newMessageId } from './descriptor';
import type { QueueManagers } from './queue-managers';
import { orRefuse, Refusal, refuseIf } from './refusal';

/** One client's socket. It has a connection from MQCONNX until MQDISC. */
export interface Peer {
  readonly socket: Socket;
  connection?: Connection;
}

/** Intercepts every call. `proceed` passes it to the queue manager. */
export type Interceptor = (call: Call, peer: Peer, proceed: () => Promise<Reply>) => Promise<Reply>;

const OK = emptyReply(MQC.MQCC_OK, MQC.MQRC_NONE);
const PRIORITY_WARNING = emptyReply(MQC.MQCC_WARNING, MQC.MQRC_PRIORITY_EXCEEDS_MAXIMUM);
/** Only asynchronous puts are sent before the last call is answered. */
const MAX_UNANSWERED = 1000;

/** Answers the verbs that arrive on a socket. When it drops, open work is backed out. */
export function serveConnection(socket: Socket, managers: QueueManagers, intercept?: Interceptor): void {
  const peer: Peer = { socket };
  const frames = new FrameReader();

  let lastAnswer = Promise.resolve();
  let unanswered = 0;

  async function answer(body: Buffer): Promise<void> {
    if (socket.destroyed) return;
    const { call, payload } = decodeRequest(body);
    const proceed = (): Promise<Reply> => perform(managers, peer, call, payload).catch(replyToRefusal);
    writeSoon(socket, encodeReply(await (intercept ? intercept(call, peer, proceed) : proceed())));
    unanswered--;
  }

  // A client that breaks the protocol loses its connection, and nobody else is affected.
  const hangUp = (): void => void socket.destroy();
  socket.on('data', (chunk) => {
    try {
      for (const body of frames.push(chunk)) {
        if (++unanswered > MAX_UNANSWERED) hangUp();
        lastAnswer = lastAnswer.then(() => answer(body)).catch(hangUp);
      }
    } catch {
      hangUp();
    }
  });
  socket.on('close', () => {
    peer.connection?.abandon();
    peer.connection = undefined;
  });
}

function replyToRefusal(error: unknown): Reply {
  if (error instanceof Refusal) return emptyReply(error.mqcc, error.mqrc);
  throw error;
}

const idOf = (hex: string): Buffer | undefined => (hex ? Buffer.from(hex, 'hex') : undefined);

async function perform(managers: QueueManagers, peer: Peer, call: Call, payload: Buffer): Promise<Reply> {
  if (call.verb === 'MQCONNX') {
    peer.connection ??= new Connection(managers, call);
    return OK;
  }
  const connection = orRefuse(peer.connection, MQC.MQRC_HCONN_ERROR);
  refuseIf(connection.manager.hasEnded, MQC.MQRC_CONNECTION_BROKEN);
  // The option has the same value for every verb that takes it.
  const failsIfQuiescing = 'options' in call && (call.options & MQC.MQOO_FAIL_IF_QUIESCING) !== 0;
  refuseIf(connection.manager.isQuiescing && failsIfQuiescing, MQC.MQRC_Q_MGR_QUIESCING);
  switch (call.verb) {
    case 'MQOPEN': {
      const handle = connection.handles.open(call);
      const object = connection.handles.get(handle);
      const names = object.kind === 'queue' && encodeNames(object.route.resolved, object.route.name);
      return { ...OK, results: [handle, 0], payload: names || OK.payload };
    }
    case 'MQSUB': {
      const { queue, subscription, ...own } = connection.handles.subscribe(call, call.queue);
      return { ...OK, results: [queue, subscription], payload: encodeSubscription(own) };
    }
    case 'MQPUT1': {
      const context = call.options & MQC.MQPMO_SET_ALL_CONTEXT ? MQC.MQOO_SET_ALL_CONTEXT : 0;
      const topic = { type: MQC.MQOT_TOPIC, name: call.name, queueManager: '' };
      const handle = connection.handles.open({ ...topic, options: MQC.MQOO_OUTPUT | context });
      try {
        return await perform(managers, peer, { verb: 'MQPUT', handle, options: call.options }, payload);
      } finally {
        connection.handles.close(handle, MQC.MQCO_NONE);
      }
    }
    case 'MQCLOSE':
      connection.handles.close(call.handle, call.options);
      return OK;
    case 'MQPUT': {
      const md = decodeDescriptor(payload);
      if (call.options & MQC.MQPMO_NEW_MSG_ID || isBlankId(md.MsgId)) md.MsgId = newMessageId();
      const resolved = connection.put(call.handle, call.options & ~MQC.MQPMO_NEW_MSG_ID, {
        md,
        data: payload.subarray(MQC.MQMD_LENGTH_2),
      });
      const reply = md.Priority > MAX_PRIORITY ? PRIORITY_WARNING : OK;
      return resolved ? { ...reply, payload: Buffer.concat([encodeNames(resolved), md.MsgId]) } : reply;
    }
    case 'MQGET': {
      const { md, data, warning } = await connection.get({
        ...call,
        msgId: idOf(call.msgId),
        correlId: idOf(call.correlId),
        groupId: idOf(call.groupId),
      });
      const completion = warning ? { mqcc: MQC.MQCC_WARNING, mqrc: warning } : OK;
      return {
        ...completion,
        results: [data.length, 0],
        payload: Buffer.concat([encodeDescriptor(md), data.subarray(0, call.capacity)]),
      };
    }
    case 'MQINQ':
      return { ...OK, payload: Buffer.from(connection.inquire(call.handle, call.selector)) };
    case 'MQSTAT':
      return { ...OK, results: connection.status() };
    case 'MQCMIT':
      connection.work.commit();
      return OK;
    case 'MQBACK':
      connection.work.back();
      return OK;
    case 'MQDISC':
      connection.disconnect();
      peer.connection = undefined;
      return OK;
  }
}
