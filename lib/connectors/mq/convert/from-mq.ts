import { Fault } from '../../../common/errors';
import { GROUP_PROPERTIES } from '../../../message/group';
import {
  MAX_PRIORITY,
  newAddress,
  newMessage,
  ORIGINAL_TOPIC,
  type Address,
  type Body,
  type Descriptor,
  type Headers,
  type Message,
  type NamedValue,
} from '../../../message/message';
import { withoutUndefined } from '../../../message/plain-values';
import type { Conversion } from '../../../rules/rule-types';
import { DEAD_LETTER_FOLDER, readFolders, type Folders } from '../codec/folders';
import { readHeaderChain, type Dlh } from '../codec/headers';
import { isBlankId } from '../codec/mqmd';
import { restoreNames } from '../codec/property-names';
import { MQC } from '../constants';
import type { PendingRequest, PendingRequests } from '../pending-requests';
import type { RawMessage } from '../session';
import { readBody } from './body';
import { contentOf, correlationIdOf, EXPIRY, jmsIdOf, parseJmsId, putTimeOf } from './descriptor';
import { addGroupProperties, asWhole, isPartOfMessage, NOT_REASSEMBLED } from './group';
import { addressOf } from './jms-uri';

interface FromMqOptions {
  /** The queue, or the subscription's filter. */
  input: Address;
  requests: PendingRequests;
  now: number;
  /** Default: `full`. */
  conversion?: Conversion;
  nelAsLineFeed?: boolean;
}

/** The queue manager adds these itself, for example to a publication. */
const QUEUE_MANAGERS_FOLDERS = new Set(['mq', 'mqext', 'mqps', 'mqpse']);
/** These become headers, or are MQ's own bookkeeping. Any other folder gives properties. */
const SYSTEM_FOLDERS = new Set(['mcd', 'jms', 'usr', 'mqtt', ...QUEUE_MANAGERS_FOLDERS]);
const NO_FOLDERS: Folders = new Map();

/** A message that cannot be decoded keeps all its bytes as its body, and `unreadable` says why. */
export function fromMq(raw: RawMessage, options: FromMqOptions): { message: Message; unreadable?: Fault } {
  let folders = NO_FOLDERS;
  try {
    if (isPartOfMessage(raw.md)) throw NOT_REASSEMBLED;
    const chain = readHeaderChain(contentOf(raw));
    if (chain.folders.length > 0) folders = readFolders(chain.folders);
    const domain = new FolderReader(folders, 'mcd').text('Msd');
    const { body, mqBody } = readBody(chain.body, domain, options.nelAsLineFeed);
    const message = messageOf(raw.md, body, folders, options, chain.dlh);
    message.mqBody = mqBody;
    return { message };
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    const body = { type: 'bytes', data: raw.data } as const;
    return { message: messageOf(raw.md, body, folders, options), unreadable: error };
  }
}

function messageOf(md: Descriptor, body: Body, folders: Folders, options: FromMqOptions, dlh?: Dlh): Message {
  const { input, now } = options;
  const jms = new FolderReader(folders, 'jms');
  const publication = new FolderReader(folders, 'mqps');
  const isPublication = input.kind === 'topic';
  const persistent = md.Persistence === MQC.MQPER_PERSISTENT;
  // Amlen's own bridge takes these headers from the RFH2 alone, never from the MQMD.
  const isPlain = options.conversion === 'amlen';
  const request = answeredRequest(md, jms, options);
  const { correlationId, replyTopic } = request ?? {
    correlationId: statedCorrelationOf(folders) ?? (isPlain ? undefined : correlationOf(md, isPublication)),
  };
  const statedReplyTo = jms.text('Rto');
  const headers: Headers = withoutUndefined({
    messageId: jmsIdOf(md.MsgId),
    correlationId,
    replyTo: statedReplyTo
      ? withQueueManager(addressOf(statedReplyTo, replyToOf(md)), md)
      : isPlain
        ? undefined
        : replyToOf(md),
    type: new FolderReader(folders, 'mcd').text('Type'),
    priority: md.Priority < 0 ? undefined : Math.min(md.Priority, MAX_PRIORITY),
    expiresAt: md.Expiry < 0 ? undefined : now + md.Expiry * EXPIRY.unitMs,
    timestamp: jms.integer('Tms') ?? (isPlain ? undefined : putTimeOf(md)),
  });
  const topic = publication.text('Top');
  const properties = propertiesOf(folders, dlh);
  if (!isPlain) addGroupProperties(properties, md);
  // A publication reaches a queue through an administrator's subscription, or as a dead letter.
  const wasPublished = topic !== undefined && !isPublication && !isPlain;
  if (wasPublished && !properties.some(({ name }) => name === ORIGINAL_TOPIC))
    properties.push({ name: ORIGINAL_TOPIC, type: 'string', value: topic });
  const isQos1 = new FolderReader(folders, 'mqtt').integer('qos') === 1;
  const message = newMessage({
    body,
    origin: isPublication ? newAddress('topic', topic ?? input.name) : input,
    persistent,
    qos: persistent && !isQos1 ? 2 : 1,
    retain: isPublication && ['true', '1'].includes(publication.text('Ret') ?? ''),
    headers,
    properties,
  });
  message.mqmd = asWhole(md);
  if (replyTopic !== undefined) message.replyTopic = replyTopic;
  if (!persistent && !isQos1) message.isQosAssumed = true;
  if (request ? request.isRequesterUnknown : md.MsgType === MQC.MQMT_REPLY && !isPublication)
    message.isRequesterUnknown = true;
  if (md.ReplyToQ && [...folders.keys()].every((folder) => QUEUE_MANAGERS_FOLDERS.has(folder)))
    message.isPlainRequest = true;
  return message;
}

/** The MQTT request that this message is a reply to, if any. */
function answeredRequest(
  md: Descriptor,
  jms: FolderReader,
  { input, requests }: FromMqOptions,
): PendingRequest | undefined {
  // A flow may read the request itself, which has the same ids as its reply.
  if (md.MsgType === MQC.MQMT_REQUEST && md.ReplyToQ !== input.name) return undefined;
  // MQ replaces the CorrelId of a publication, but leaves its RFH2 alone.
  const stated = jms.text('Cid');
  for (const id of [md.CorrelId, stated && parseJmsId(stated)]) {
    const request = id && !isBlankId(id) && requests.find(id);
    if (request) return request;
  }
  return undefined;
}

function statedCorrelationOf(folders: Folders): Headers['correlationId'] {
  const jms = new FolderReader(folders, 'jms');
  const stated = jms.bytes('Cid') ?? jms.text('Cid');
  if (stated === undefined) return undefined;
  const binary = new FolderReader(folders, 'mqtt').bytes('correlationData');
  return binary && jmsIdOf(binary) === stated ? binary : stated;
}

function correlationOf(md: Descriptor, isPublication: boolean): Headers['correlationId'] {
  // Many applications ask for a reply without setting the message type.
  const wantsReply =
    md.MsgType === MQC.MQMT_REQUEST || (md.MsgType === MQC.MQMT_DATAGRAM && md.ReplyToQ !== '');
  if (wantsReply && (md.Report & MQC.MQRO_PASS_CORREL_ID) === 0) return jmsIdOf(md.MsgId);
  // The CorrelId of a publication identifies the subscription, not the message.
  return isPublication && !wantsReply ? undefined : correlationIdOf(md.CorrelId);
}

/** JMS leaves a local reply-to queue's queue manager blank, and MQ fills it in only in the MQMD. */
function withQueueManager(stated: Address, { ReplyToQ, ReplyToQMgr }: Descriptor): Address {
  const isBlank = stated.kind === 'queue' && !stated.queueManager && stated.name === ReplyToQ;
  return isBlank && ReplyToQMgr ? { ...stated, queueManager: ReplyToQMgr } : stated;
}

function replyToOf({ ReplyToQ, ReplyToQMgr }: Descriptor): Address | undefined {
  if (!ReplyToQ) return undefined;
  return { kind: 'queue', name: ReplyToQ, ...(ReplyToQMgr ? { queueManager: ReplyToQMgr } : {}) };
}

function propertiesOf(folders: Folders, dlh: Dlh | undefined): NamedValue[] {
  const usr = folders.get('usr');
  const properties = usr ? restoreNames(usr) : [];
  const jms = new FolderReader(folders, 'jms');
  const [groupId, sequence] = [jms.text('Gid'), jms.integer('Seq')];
  if (groupId !== undefined) properties.push({ name: GROUP_PROPERTIES.id, type: 'string', value: groupId });
  if (sequence !== undefined && sequence === (sequence | 0))
    properties.push({ name: GROUP_PROPERTIES.sequence, type: 'int32', value: sequence });

  for (const [folder, values] of folders) {
    if (SYSTEM_FOLDERS.has(folder) || folder === DEAD_LETTER_FOLDER) continue;
    for (const value of values) properties.push({ ...value, name: `${folder}.${value.name}` });
  }
  if (!dlh && !folders.has(DEAD_LETTER_FOLDER)) return properties;
  const reason = deadLetterProperties(folders, dlh);
  if (reason.length === 0) return properties;
  // A flow that sends a dead letter back keeps its reason as user properties, which would pile up.
  return properties.filter(({ name }) => !name.startsWith(`${DEAD_LETTER_FOLDER}.`)).concat(reason);
}

/** A message that was dead-lettered twice has two of each field. The outermost is the latest. */
function deadLetterProperties(folders: Folders, dlh: Dlh | undefined): NamedValue[] {
  const fields = Object.entries<string | number>({ ...dlh }).map(([name, value]): NamedValue =>
    typeof value === 'number' ? { name, type: 'int32', value } : { name, type: 'string', value },
  );
  const latest = new Map<string, NamedValue>();
  for (const field of fields.concat(folders.get(DEAD_LETTER_FOLDER) ?? [])) {
    if (!latest.has(field.name))
      latest.set(field.name, { ...field, name: `${DEAD_LETTER_FOLDER}.${field.name}` });
  }
  return [...latest.values()];
}

/** Reads one folder's values, whatever type they were given: JMS writes its numbers as strings. */
class FolderReader {
  readonly #values: readonly NamedValue[] | undefined;

  constructor(folders: Folders, name: string) {
    this.#values = folders.get(name);
  }

  text(name: string): string | undefined {
    const value = this.#find(name);
    return value === undefined ? undefined : String(value);
  }

  integer(name: string): number | undefined {
    const text = this.text(name);
    return text && /^-?\d{1,15}$/.test(text) ? Number(text) : undefined;
  }

  bytes(name: string): Buffer | undefined {
    const value = this.#find(name);
    return Buffer.isBuffer(value) ? value : undefined;
  }

  #find(name: string): Exclude<NamedValue['value'], null> | undefined {
    return this.#values?.find((value) => value.name === name)?.value ?? undefined;
  }
}
