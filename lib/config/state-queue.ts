// What a queue manager's administrator must provide for exactly once.
import { MIB } from '../common/sizes';
import { command, quoted } from '../topology/mqsc';

/** The name that an import gives it, and that the sandbox has. */
export const STATE_QUEUE = 'AMLEN.MQ.STATE';
export const STATE_QUEUE_MESSAGE_BYTES = 4 * MIB;
/** A rule keeps about 15 messages, and one for each MiB that it has in flight. */
const DEPTH = 100_000;

export const STATE_QUEUE_AUTHORITIES = ['GET', 'PUT', 'BROWSE'];

export const STATE_QUEUE_NOTE =
  'A state queue must be local, and is for the bridge alone. Its messages are persistent and must never expire, so set no CAPEXPRY on it. Do not clear it.';

/** Without REPLACE, which would undo what a site has set on a queue that is in use, such as its storage. */
export function stateQueueMqsc(name: string): string {
  return command([
    `DEFINE QLOCAL(${quoted(name)})`,
    "DESCR('State of amlen-mq rules. Do not clear.')",
    `DEFPSIST(YES) MAXMSGL(${STATE_QUEUE_MESSAGE_BYTES}) MAXDEPTH(${DEPTH})`,
    'USAGE(NORMAL) GET(ENABLED) PUT(ENABLED) SHARE NOTRIGGER',
    'NOREPLACE',
  ]);
}
