// The return addresses of MQ requests that were sent to Amlen: ReplyToQ at ReplyToQMgr.
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { SetAside, type Fault } from '../../common/errors';
import { MIB } from '../../common/sizes';
import type { OutSettings } from '../../config/schemas/out-node';
import type { Outgoing } from '../../engine/sink';
import {
  parseAddress,
  type Address,
  type Descriptor,
  type Headers,
  type Message,
} from '../../message/message';
import { checkMqName } from '../../rules/names';
import { MQC } from './constants';
import { correlIdOf } from './convert/descriptor';

/** Where an MQ application waits for its reply, and in what form, if its request is known. */
export interface Requester {
  queue: Address;
  persistent?: boolean;
  /** Its request had no RFH2. */
  isPlain?: boolean;
}

interface ReturnAddress extends Requester {
  /** The one that the requester waits for. */
  correlationId: Headers['correlationId'];
}

/** JMS asks that a message id starts with `ID:`, and this can stand in for one. */
const PREFIX = 'ID:amlen-mq:';
/** Queue manager, queue, persistent or not, plain or RFH2, and the id as text or base64. No MQ name has a colon. */
const FIELDS = /^([\w./%]{0,48}):([\w./%]{1,48}):([pn])([-h])([tb]):(.*)$/s;

/** As a correlation id, which every responder returns. Undefined if the queue has no valid MQ name. */
export function formatReturnAddress(
  { queue: { name, queueManager = '' }, persistent, isPlain }: Requester,
  correlationId: Headers['correlationId'] = '',
): string | undefined {
  if (checkMqName(name) || (queueManager && checkMqName(queueManager))) return undefined;
  const id =
    typeof correlationId === 'string' ? `t:${correlationId}` : `b:${correlationId.toString('base64')}`;
  return `${PREFIX}${queueManager}:${name}:${persistent ? 'p' : 'n'}${isPlain ? '-' : 'h'}${id}`;
}

/** Undefined for any other correlation id. */
export function parseReturnAddress(correlationId: Headers['correlationId']): ReturnAddress | undefined {
  const text = correlationId?.toString();
  const fields = text?.startsWith(PREFIX) && FIELDS.exec(text.slice(PREFIX.length));
  if (!fields) return undefined;
  const [, queueManager, name = '', persistence, header, coding, id = ''] = fields;
  return {
    queue: queueManager ? { kind: 'queue', name, queueManager } : { kind: 'queue', name },
    persistent: persistence === 'p',
    isPlain: header === '-',
    correlationId: coding === 'b' ? Buffer.from(id, 'base64') : id || undefined,
  };
}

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
  const isUnchanged = (field: string, value: unknown): boolean =>
    read ? isDeepStrictEqual(read.mqmd?.[field as keyof Descriptor], value) : false;
  const changed = Object.entries(message.mqmd ?? {}).filter(([field, value]) => !isUnchanged(field, value));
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

/** These end by themselves, but concern one queue or the route to it, and not the queue manager. */
const BUSY_QUEUE = new Set([
  'MQRC_Q_FULL',
  'MQRC_PUT_INHIBITED',
  'MQRC_CLUSTER_PUT_INHIBITED',
  'MQRC_CLUSTER_RESOLUTION_ERROR',
  'MQRC_Q_SPACE_NOT_AVAILABLE',
]);

/** One requester's queue must not block the replies to the others. Undefined if the put is to wait, or is no reply. */
export function replyRefusal(
  { message, destination, chosenByMessage, isNamedInSettings }: Outgoing,
  fault: Fault,
  ownQueueManager: string,
): Fault | undefined {
  if (!message.reply || !chosenByMessage) return undefined;
  // All the replies go to that one queue, so none would gain by passing.
  const isShared = isNamedInSettings && destination.queueManager === ownQueueManager;
  const isRefused =
    fault.kind === 'busy' ? BUSY_QUEUE.has(fault.code) && !isShared : fault.kind !== 'connection';
  return isRefused
    ? new SetAside('REPLY_REFUSED', `the reply cannot be put: ${fault.reason}`, fault.cure)
    : undefined;
}

const keyOf = (correlationId: string | Buffer): string =>
  (correlIdOf(correlationId) ?? Buffer.from(correlationId)).toString('hex');

/** Who waits for the reply to a message that was read from MQ. `request` is that message as the flow left it. */
export function requesterOf(request: Message, read: Message = request): Requester | undefined {
  const queue = read.mqmd && replyQueueOf(request);
  return queue && { queue, persistent: read.persistent, isPlain: read.isPlainRequest === true };
}

/** `ttlResolution: 0` reads the clock at each use, in place of a timer every millisecond. */
const RECENT_LIMITS = { max: 10_000, maxSize: 16 * MIB, ttl: 60 * 60 * 1000, ttlResolution: 0 };

/** How one out-node takes part in request and reply. */
interface ReplyNode {
  side: 'amlen' | 'mq';
  settings: Pick<OutSettings, 'responseTopic' | 'answerRequests' | 'conversion'>;
}

/**
 * The MQ requests that went to Amlen. Each carries its return address as its correlation id, so that any
 * Node-RED can deliver its reply. Recent ones are also cached, for a responder that answers with another id.
 */
export class Requesters {
  /** False where two requesters chose one id, as a reply could then go to the wrong one. */
  readonly #recent = new LRUCache<string, Requester | false>(RECENT_LIMITS);
  #responseTopics = new Set<string>();
  #isAnswering = false;

  /** Called with the out-nodes of each flow that starts. */
  review(nodes: readonly ReplyNode[]): void {
    const topics = nodes.map(({ side, settings }) => (side === 'amlen' ? settings.responseTopic : ''));
    this.#responseTopics = new Set(topics.filter(Boolean));
    this.#isAnswering = nodes.some(({ side, settings }) => side === 'mq' && settings.answerRequests);
  }

  /** True if it arrived on a topic that requests are told to be answered on. */
  isOnResponseTopic({ origin }: Message): boolean {
    return origin?.kind === 'topic' && this.#responseTopics.has(origin.name);
  }

  /** Notes a message that `node` sends to Amlen. True if it is to carry its return address. */
  note(request: Message, requester: Requester, node: ReplyNode): boolean {
    const isCarried = this.#isAnsweredHere(request, node) && formatReturnAddress(requester) !== undefined;
    // A requester's own correlation id is the last resort, since another may have used it before a restart.
    const id = request.headers[isCarried ? 'messageId' : 'correlationId'];
    if (id !== undefined) {
      const key = keyOf(id);
      const known = this.#recent.peek(key);
      const isUnique = known === undefined || (known && isDeepStrictEqual(known.queue, requester.queue));
      this.#recent.set(key, isUnique && requester, { size: key.length + requester.queue.name.length });
    }
    return isCarried;
  }

  find({ headers: { correlationId } }: Message): Requester | undefined {
    return correlationId === undefined ? undefined : this.#recent.peek(keyOf(correlationId)) || undefined;
  }

  /** Where nothing shows that a reply will come back through the bridge, the correlation id is left alone. */
  #isAnsweredHere({ headers, mqmd, replyTopic }: Message, { settings }: ReplyNode): boolean {
    if (headers.replyTo?.kind !== 'queue' || replyTopic || mqmd?.MsgType === MQC.MQMT_REPLY) return false;
    if (settings.responseTopic) return true;
    const asks = mqmd?.MsgType === MQC.MQMT_REQUEST || headers.correlationId === headers.messageId;
    return asks && this.#isAnswering && settings.conversion !== 'amlen';
  }
}
