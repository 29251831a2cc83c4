// Which messages a batch gets, and where it ends.
import { positionAfter } from '../../codec/mqmd';
import { MQC } from '../../constants';
import type { GetRequest, GroupPosition, RawMessage } from '../../session';
import type { Handle } from '../drivers/verbs';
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
  const { logical, correlId } = request;
  const match = { ...(logical && FIRST_OF_COMPLETE_GROUP), correlId };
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
