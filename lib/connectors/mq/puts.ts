// Makes the put for an out-node's message, and judges its failure.
import { randomBytes } from 'node:crypto';
import { Fault } from '../../common/errors';
import type { Outgoing, SentIds } from '../../engine/sink';
import type { Address } from '../../message/message';
import { excerpt } from './codec/faults';
import { MQC } from './constants';
import { jmsIdOf } from './convert/descriptor';
import { toMq, type Converted, type ToMqOptions } from './convert/to-mq';
import type { PendingRequests } from './pending-requests';
import { faultOfPut } from './reasons';
import { replyRefusal } from './replies';
import type { MqFailure, Put } from './session';

const MAX_NAME_IN_REASON = 128;
/** The ids that MQ makes start with a capital letter. */
const MSG_ID_PREFIX = Buffer.from('amlen-mq');

/** A message that is ready to put. */
export interface ReadyPut extends Converted {
  outgoing: Outgoing;
  wasReopened?: boolean;
}

/** A request keeps its id through retries, since each new id would add to the file of return addresses. */
const requestIds = new WeakMap<Outgoing, Buffer>();

/** The bridge chooses the MsgId. So it is known even if the commit's reply is lost, and a repeat has the same. */
function fixIds({ md }: Put, ids: SentIds): void {
  const randomLength = MQC.MQ_MSG_ID_LENGTH - MSG_ID_PREFIX.length;
  md.MsgId ??= ids.mqmd?.MsgId ?? Buffer.concat([MSG_ID_PREFIX, randomBytes(randomLength)]);
  ids.mqmd = { MsgId: md.MsgId, CorrelId: md.CorrelId ?? Buffer.alloc(MQC.MQ_MSG_ID_LENGTH) };
  ids.jms = { messageId: jmsIdOf(md.MsgId) };
}

export function convert(outgoing: Outgoing, options: ToMqOptions): Converted | Fault {
  const { message, destination, bind } = outgoing;
  const requestId = options.replyToQueue ? requestIds.get(outgoing) : undefined;
  try {
    const converted = toMq(message, destination, requestId ? { ...options, requestId } : options);
    if (converted.request) requestIds.set(outgoing, converted.request.msgId);
    converted.put.bind = bind;
    if (outgoing.ids) fixIds(converted.put, outgoing.ids);
    return converted;
  } catch (error) {
    if (error instanceof Fault) return error;
    throw error;
  }
}

export function nameOf({ name, queueManager }: Address): string {
  const shown = name === '' || name.length > MAX_NAME_IN_REASON ? excerpt(name) : name;
  return queueManager ? `${shown} at ${queueManager}` : shown;
}

/** Must precede the put, as the reply may come before the commit returns, or after a kill. */
export async function rememberRequests(requests: PendingRequests, puts: readonly ReadyPut[]): Promise<void> {
  const newRequests = puts.flatMap(({ request }) => request ?? []);
  for (const request of newRequests) requests.remember(request.msgId, request);
  if (newRequests.length > 0) await requests.flush();
}

/** A requester's queue is often temporary. True if this is a reply that should be put again at once. */
export function adaptReply(item: ReadyPut, { mqrc }: MqFailure, options: ToMqOptions): boolean {
  const { outgoing, put } = item;
  if (!outgoing.message.reply) return false;
  if (mqrc === MQC.MQRC_PERSISTENT_NOT_ALLOWED && put.md.Persistence !== MQC.MQPER_NOT_PERSISTENT) {
    const message = { ...outgoing.message, persistent: false };
    item.put = {
      ...toMq(message, put.destination, { ...options, deferPersistence: false }).put,
      bind: put.bind,
    };
    if (outgoing.ids) fixIds(item.put, outgoing.ids);
    return true;
  }
  // The handle is closed by now, and a new one shows whether there is still a queue of that name.
  if (item.wasReopened || (mqrc !== MQC.MQRC_Q_DELETED && mqrc !== MQC.MQRC_OBJECT_CHANGED)) return false;
  item.wasReopened = true;
  return true;
}

/** The fault has the kind `message` if the puts after this one can go on. */
export function faultOfRefused({ outgoing, put }: ReadyPut, failure: MqFailure, queueManager: string): Fault {
  const fault = faultOfPut(failure, nameOf(put.destination), outgoing.chosenByMessage);
  return replyRefusal(outgoing, fault, queueManager) ?? fault;
}
