// What a queue manager's administrator must provide for active and standby.
import { command, quoted } from '../topology/mqsc';

export const LOCK_QUEUE_AUTHORITIES = ['GET', 'PUT'];

export const LOCK_QUEUE_NOTE =
  'A lock queue must be local, and is for the bridge alone. It keeps one persistent message, which must never expire.';

export function lockQueueMqsc(name: string): string {
  return command([
    `DEFINE QLOCAL(${quoted(name)})`,
    "DESCR('Lock of amlen-mq instances. Do not clear.')",
    'DEFPSIST(YES) USAGE(NORMAL) GET(ENABLED) PUT(ENABLED) NOTRIGGER',
    'NOREPLACE',
  ]);
}
