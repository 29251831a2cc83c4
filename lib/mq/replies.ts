// Finds where an MQ application waits for its reply: ReplyToQ at ReplyToQMgr.
import { isDeepStrictEqual } from 'node:util';
import { parseAddress } from '../message/address';
import type { Address, Descriptor, Message } from '../message/message';
import { MQC } from './constants';
import { correlIdOf } from './convert/ids';
import { Recent } from './recent';

/** How a reply-to queue crosses Amlen, and how a responder can hand it back. */
const REPLY_TO = 'JMSReplyTo';

/** The queue on which this message asks for a reply. The descriptor outranks the headers, as in a put. */
export function replyQueueOf({ mqmd, headers, properties }: Message): Address | undefined {
  const { ReplyToQ: name, ReplyToQMgr: queueManager } = mqmd ?? {};
  // A flow may have put anything in `mqmd`.
  if (name && typeof name === 'string')
    return { kind: 'queue', name, queueManager: typeof queueManager === 'string' ? queueManager : '' };
  if (headers.replyTo?.kind === 'queue' && name !== '') return headers.replyTo;
  const handedBack = properties.find((property) => property.name === REPLY_TO)?.value;
  const address = typeof handedBack === 'string' ? parseAddress(handedBack) : undefined;
  return address?.kind === 'queue' ? address : undefined;
}

/** The message as an MQ reply. Of the descriptor that it was `read` with, only what the flow changed stays. */
export function asReply(message: Message, read: Message | undefined): Message {
  const isRequests = (field: string, value: unknown): boolean =>
    read ? isDeepStrictEqual(read.mqmd?.[field as keyof Descriptor], value) : false;
  const changed = Object.entries(message.mqmd ?? {}).filter(([field, value]) => !isRequests(field, value));
  const { correlationId } = message.headers;
  return {
    ...message,
    headers: { ...message.headers, replyTo: undefined },
    properties: message.properties.filter(({ name }) => name !== REPLY_TO),
    mqmd: {
      MsgType: MQC.MQMT_REPLY,
      CorrelId: correlationId === undefined ? undefined : correlIdOf(correlationId),
      ...Object.fromEntries(changed),
      ReplyToQ: '',
      ReplyToQMgr: '',
    },
  };
}

const keyOf = (correlationId: string | Buffer): string =>
  (correlIdOf(correlationId) ?? Buffer.from(correlationId)).toString('hex');

/** The reply-to queues of the MQ requests that went to Amlen, by the correlation id that their replies will have. */
export class Requesters {
  /** Null where two requesters chose one id, as a reply could then go to the wrong one. */
  private readonly recent = new Recent<Address | null>();

  note(request: Message): void {
    const { correlationId } = request.headers;
    const queue = request.mqmd && correlationId !== undefined && replyQueueOf(request);
    if (!queue) return;
    const key = keyOf(correlationId);
    const known = this.recent.get(key);
    const isClear = known === undefined || isDeepStrictEqual(known, queue);
    this.recent.set(key, isClear ? queue : null, key.length + queue.name.length);
  }

  find({ headers: { correlationId } }: Message): Address | undefined {
    return correlationId === undefined ? undefined : (this.recent.get(keyOf(correlationId)) ?? undefined);
  }
}
