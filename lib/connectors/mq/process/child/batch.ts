// Which messages a batch gets, and where it ends.
import { isBlankId, positionAfter } from '../../codec/mqmd';
import { MQC } from '../../constants';
import type {
  BrowsedMessage,
  BrowseRequest,
  GetRequest,
  GroupPosition,
  IdMatch,
  RawMessage,
} from '../../session';
import { refusal, type Handle } from '../drivers/verbs';
import type { Reader } from './reader';

/** A message in no group has the number 1 too. */
const FIRST_OF_COMPLETE_GROUP = { sequence: 1, options: MQC.MQGMO_ALL_MSGS_AVAILABLE };
/** How many members are browsed to find the one after a gap. */
const MAX_BROWSED_MEMBERS = 1000;

/**
 * Logical order comes from matching on the group and the sequence number, which is IBM's way to resume a
 * group. MQGMO_LOGICAL_ORDER gives the same order, but from a position in the handle. Each get by id moves
 * that, and can leave it waiting for a member that is gone.
 */
export function* getBatch(reader: Reader, queue: Handle, request: GetRequest): Generator<RawMessage> {
  const { logical, msgId, correlId, groupId } = request;
  expectUsableIds(request);
  const match = { ...(logical && FIRST_OF_COMPLETE_GROUP), msgId, correlId, groupId };
  let next = logical?.from;
  let [count, bytes] = [0, 0];
  const isUnder = (limit: { count: number; bytes: number }): boolean =>
    count < limit.count && bytes < limit.bytes;
  for (;;) {
    if (!isUnder(request) && !(next && logical && isUnder(logical.limit))) return;
    let message = next && getMember(reader, queue, next);
    if (!message && (logical?.from || !isUnder(request))) return;
    message ??= reader.get(queue, count === 0 ? request.waitMs : 0, match);
    if (!message) return;
    next = logical && positionAfter(message.md);
    count++;
    bytes += message.data.length;
    yield message;
  }
}

export function* browseBatch(
  reader: Reader,
  queue: Handle,
  request: BrowseRequest,
): Generator<BrowsedMessage> {
  expectUsableIds(request);
  const later = { ...request, fromFront: false, waitMs: 0 };
  for (let [count, bytes] = [0, 0]; count < request.count && bytes < request.bytes; count++) {
    const message = reader.browseMessage(queue, count === 0 ? request : later);
    if (!message) return;
    bytes += message.data.length;
    yield message;
  }
}

/** MQ would match any message with a blank id, and the binding would pad or cut one of another length. */
export const isUsableId = (id: Buffer): boolean => id.length === MQC.MQ_MSG_ID_LENGTH && !isBlankId(id);

function expectUsableIds({ msgId, correlId, groupId }: IdMatch): void {
  if (msgId && !isUsableId(msgId)) throw refusal('MQGET', MQC.MQRC_MSG_ID_ERROR);
  if (correlId && !isUsableId(correlId)) throw refusal('MQGET', MQC.MQRC_CORREL_ID_ERROR);
  if (groupId && !isUsableId(groupId)) throw refusal('MQGET', MQC.MQRC_GROUP_ID_ERROR);
}

/** The member at this position, or else the next. One is missing if it has expired or was committed out of turn. */
function getMember(
  reader: Reader,
  queue: Handle,
  { groupId, sequence }: GroupPosition,
): RawMessage | undefined {
  const member = reader.get(queue, 0, { groupId, sequence });
  if (member) return member;
  const later = reader
    .browse(queue, MAX_BROWSED_MEMBERS, true, { groupId })
    .map(({ MsgSeqNumber }) => MsgSeqNumber)
    .filter((number) => number > sequence);
  return later.length > 0 ? reader.get(queue, 0, { groupId, sequence: Math.min(...later) }) : undefined;
}
