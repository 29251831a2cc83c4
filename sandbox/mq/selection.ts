// Which message a get returns: its match, browse, group and segment options.
import { positionAfter } from '../../lib/connectors/mq/codec/mqmd';
import { MQC } from '../../lib/connectors/mq/constants';
import type { GetOptions } from '../../lib/connectors/mq/process/drivers/verbs';
import type { GroupPosition, RawMessage } from '../../lib/connectors/mq/session';
import { isInGroup, isSegment, MSG_FLAGS } from '../../lib/message/group';
import { asRead, type Entry, type Queue } from './queue';
import { orRefuse, Refusal, refuseIf } from './refusal';
import type { Selector } from './selector';

/** Where a handle is on its queue. */
export interface Cursors {
  browsed?: Entry;
  /** Those that it has browsed with MQGMO_MARK_BROWSE_HANDLE. */
  marked?: WeakSet<Entry>;
  /** What a get in logical order returns next. Every get that takes a message moves it. */
  next?: GroupPosition;
}

export interface Got extends RawMessage {
  /** The reason code of a warning. */
  warning?: number;
}

const hasId = (id: Buffer, wanted?: Buffer): boolean => !wanted || id.equals(wanted);
const isLastSegment = ({ md }: Entry): boolean => (md.MsgFlags & MSG_FLAGS.lastSegment) !== 0;

/** The segments of the message that starts with `first`. Undefined while one is missing. */
function segmentsFrom(first: Entry, group: () => readonly Entry[]): Entry[] | undefined {
  if (!isSegment(first.md)) return [first];
  if (first.md.Offset !== 0) return undefined;
  const own = group().filter(({ md }) => md.MsgSeqNumber === first.md.MsgSeqNumber);
  const segments = [first];
  for (let last = first; !isLastSegment(last);) {
    const offset = last.md.Offset + last.md.OriginalLength;
    const next = own.find(({ md }) => md.Offset === offset);
    if (!next) return undefined;
    segments.push((last = next));
  }
  return segments;
}

function isComplete(group: readonly Entry[]): boolean {
  const last = group.find(({ md }) => md.MsgFlags & MSG_FLAGS.lastInGroup)?.md.MsgSeqNumber;
  if (last === undefined || last > group.length) return false;
  const whole = group.filter((entry) => entry.md.MsgSeqNumber <= last && segmentsFrom(entry, () => group));
  return new Set(whole.map(({ md }) => md.MsgSeqNumber)).size === last;
}

/** The entries that a get takes, which are several only if it reassembles segments. */
export function select(
  queue: Queue,
  cursors: Cursors,
  request: GetOptions,
  selects?: Selector,
): Entry[] | undefined {
  const { options, msgId, correlId } = request;
  const isLogical = (options & MQC.MQGMO_LOGICAL_ORDER) !== 0;
  const current = isLogical ? cursors.next : undefined;
  const { groupId, sequence } = current ?? (isLogical ? { ...request, sequence: 1 } : request);
  const after = options & MQC.MQGMO_BROWSE_NEXT ? cursors.browsed : undefined;
  const needsGroup = (options & MQC.MQGMO_ALL_MSGS_AVAILABLE) !== 0 && !current;
  const marked = options & MQC.MQGMO_UNMARKED_BROWSE_MSG ? cursors.marked : undefined;
  let entries: Entry[] | undefined;
  queue.find((entry) => {
    if (marked?.has(entry)) return false;
    const { md } = entry;
    if (!hasId(md.MsgId, msgId) || !hasId(md.CorrelId, correlId) || !hasId(md.GroupId, groupId)) return false;
    if (sequence && md.MsgSeqNumber !== sequence) return false;
    if (selects && !selects(entry)) return false;
    const group = (): Entry[] => queue.inGroup(md.GroupId);
    if (needsGroup && isInGroup(md) && !isComplete(group())) return false;
    entries = options & MQC.MQGMO_COMPLETE_MSG ? segmentsFrom(entry, group) : [entry];
    return entries !== undefined;
  }, after);
  return entries;
}

/** The entries of the message that was last browsed. */
export function underCursor(queue: Queue, { browsed }: Cursors, options: number): Entry[] {
  if (!browsed || !queue.has(browsed)) throw new Refusal(MQC.MQRC_NO_MSG_UNDER_CURSOR);
  if (!(options & MQC.MQGMO_COMPLETE_MSG)) return [browsed];
  refuseIf(browsed.md.Offset !== 0, MQC.MQRC_INVALID_MSG_UNDER_CURSOR);
  return orRefuse(
    segmentsFrom(browsed, () => queue.inGroup(browsed.md.GroupId)),
    MQC.MQRC_NO_MSG_UNDER_CURSOR,
  );
}

/** Segments are joined only for as long as their labels agree. `entries` loses the others. */
export function reassemble(entries: Entry[]): Got {
  const first = asRead(entries[0] as Entry);
  if (entries.length === 1) return first;
  const { CodedCharSetId, Encoding, MsgFlags } = first.md;
  const odd = entries.findIndex(({ md }) => md.CodedCharSetId !== CodedCharSetId || md.Encoding !== Encoding);
  const [other] = odd < 0 ? [] : entries.splice(odd);
  const data = Buffer.concat(entries.map((entry) => entry.data));
  const flags = other ? MsgFlags : MsgFlags | (entries.at(-1) as Entry).md.MsgFlags;
  const whole = { md: { ...first.md, MsgFlags: flags, OriginalLength: data.length }, data };
  if (!other) return whole;
  const isCcsid = other.md.CodedCharSetId !== CodedCharSetId;
  return { ...whole, warning: isCcsid ? MQC.MQRC_INCONSISTENT_CCSIDS : MQC.MQRC_INCONSISTENT_ENCODINGS };
}

/** Returns how to undo it, for a backout. */
export function advance(cursors: Cursors, { md }: RawMessage): () => void {
  const before = cursors.next;
  cursors.next = positionAfter(md);
  return () => (cursors.next = before);
}
