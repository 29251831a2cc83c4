// Reads a dead letter: why it is one, where it came from, and the message as it was before.
import { Fault } from '../../common/errors';
import { DEAD_LETTER_REASON } from '../broker/dead-letters';
import { DEAD_LETTER_FOLDER, readFolders } from './codec/folders';
import { FORMAT, readDlh, readRfh2, writeRfh2, type Content, type Dlh } from './codec/headers';
import { OWN_CODING } from './codec/text';
import { contentOf } from './convert/descriptor';
import { isPartOfMessage } from './convert/group';
import type { RawMessage } from './session';
import { ORIGINAL_TOPIC } from '../../message/message';

const MAX_HEADERS = 16;
const BROKER_REASON = new RegExp(`<(${DEAD_LETTER_REASON}(?:_xN\\d+_)?)(?: [^>]*)?>[^<]*</\\1>`, 'g');

interface Origin {
  kind: 'queue' | 'subscription' | 'broker-topic' | 'broker-queue';
  name: string;
  queueManager?: string;
}

export interface DeadLetter {
  dlh?: Dlh;
  reason?: number;
  text?: string;
  origin?: Origin;
  /** For a publication: the queue of the durable subscription that failed it. */
  subscriptionQueue?: string;
  /** The rule got it in segments, and moved it whole. */
  wasSegmented: boolean;
  /** Without the headers of its latest failure. */
  original: Content;
}

function unlessDamaged<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Fault) return undefined;
    throw error;
  }
}

interface Folder {
  /** The last of each name. */
  values: Partial<Record<string, string>>;
  /** The content with this folder replaced by what `edit` makes of its XML. A blank one is left out. */
  edited(edit: (xml: string) => string): Content;
}

/**
 * The first folder of this name in the RFH2s at the front. The bridge gives its own folder a header of its
 * own, whose removal leaves the original bytes. But a queue manager may merge the properties of several.
 */
function findFolder(content: Content, name: string, depth = 0): Folder | undefined {
  const isRfh2 = content.labels.format === FORMAT.rfh2 && depth < MAX_HEADERS;
  const header = isRfh2 ? unlessDamaged(() => readRfh2(content)) : undefined;
  if (!header) return undefined;
  const { folders, rest } = header;
  const before = (xml: string[], next: Content): Content =>
    xml.length === 0
      ? next
      : {
          labels: { ...OWN_CODING, format: FORMAT.rfh2 },
          data: Buffer.concat([writeRfh2(xml, next.labels, OWN_CODING), next.data]),
        };

  const own = folders.find((xml) => /^\s*<([^\s>/]+)/.exec(xml)?.[1] === name);
  if (own === undefined) {
    const inner = findFolder(rest, name, depth + 1);
    return inner && { ...inner, edited: (edit) => before(folders, inner.edited(edit)) };
  }
  const values = unlessDamaged(() => readFolders([own]).get(name)) ?? [];
  return {
    values: Object.fromEntries(values.map((each) => [each.name, String(each.value)])),
    edited: (edit) => before(folders.with(folders.indexOf(own), edit(own)).filter(Boolean), rest),
  };
}

/** A publication as its publisher put it, without the folder in which MQ names the topic. */
export function withoutTopicFolder(content: Content): Content {
  return findFolder(content, 'mqps')?.edited(() => '') ?? content;
}

/** A broker's dead letter reaches MQ through a rule that reads the dead-letter topic or queue. */
function readBrokerDeadLetter(content: Content): DeadLetter | undefined {
  const usr = findFolder(content, 'usr');
  const text = usr?.values[DEAD_LETTER_REASON];
  if (!usr || text === undefined) return undefined;
  const { OriginalQueue: queue, [ORIGINAL_TOPIC]: topic } = usr.values;
  const origin: Origin =
    queue === undefined ? { kind: 'broker-topic', name: topic ?? '' } : { kind: 'broker-queue', name: queue };
  return { text, origin, wasSegmented: false, original: usr.edited((xml) => xml.replace(BROKER_REASON, '')) };
}

/** Undefined if nothing marks it as a dead letter. Throws a Fault if its DLH is damaged. */
export function readDeadLetter(raw: RawMessage): DeadLetter | undefined {
  const whole = contentOf(raw);
  const { dlh, rest } = whole.labels.format === FORMAT.dlh ? readDlh(whole) : { dlh: undefined, rest: whole };
  // A segment's offsets count its RFH2, so the bridge adds none to one.
  const found = isPartOfMessage(raw.md) ? undefined : findFolder(rest, DEAD_LETTER_FOLDER);
  // A folder that disagrees with the DLH is from an earlier failure, and so part of the message.
  const isLatest =
    !dlh || (found?.values.Reason === String(dlh.Reason) && (found.values.DestQName ?? '') === dlh.DestQName);
  const folder = isLatest ? found : undefined;
  if (!dlh && !folder) return isPartOfMessage(raw.md) ? undefined : readBrokerDeadLetter(whole);

  const { Reason, DestQName, Text, SubscriptionQueue, Format, Segmented } = folder?.values ?? {};
  const { labels, data } = folder?.edited(() => '') ?? rest;
  const original = { labels: { ...labels, format: Format ?? labels.format }, data };
  const queue = dlh?.DestQName ?? DestQName;
  const topic = queue ? undefined : findFolder(original, 'mqps')?.values.Top;
  let origin: Origin | undefined;
  if (queue)
    origin = { kind: 'queue', name: queue, ...(dlh?.DestQMgrName && { queueManager: dlh.DestQMgrName }) };
  else if (topic !== undefined) origin = { kind: 'subscription', name: topic };
  return {
    dlh,
    reason: dlh?.Reason ?? (Number(Reason) || undefined),
    text: Text,
    origin,
    subscriptionQueue: SubscriptionQueue,
    wasSegmented: Segmented === 'true',
    original,
  };
}

/**
 * The message without the headers that the bridge gave it at an earlier failure on this queue. MQ's
 * dead-letter handler takes off only the DLH, and a move nothing, so each round would add more.
 */
export function withoutEarlierFailure(raw: RawMessage, queue: string): Content {
  const letter = unlessDamaged(() => readDeadLetter(raw));
  const isOwn = letter?.text !== undefined && letter.origin?.kind === 'queue' && letter.origin.name === queue;
  return isOwn ? letter.original : contentOf(raw);
}
