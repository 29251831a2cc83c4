// What a queue manager's administrator must provide for a named reply queue.
import { command, quoted } from '../topology/mqsc';

/** Room for the replies to every request that several nodes may have waiting. */
const DEPTH = 100_000;

export const REPLY_QUEUE_AUTHORITIES = ['GET', 'BROWSE'];

export function replyQueueMqsc(name: string): string {
  return command([
    `DEFINE QLOCAL(${quoted(name)})`,
    "DESCR('Replies to mq-request nodes')",
    `MAXDEPTH(${DEPTH}) SHARE NOREPLACE`,
  ]);
}
