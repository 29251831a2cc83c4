import { runMqsc } from './mqsc/commands';
import { QueueManager } from './queue-manager';

const DEVELOPER_OBJECTS = `
DEFINE QLOCAL(DEV.QUEUE.1)
DEFINE QLOCAL(DEV.QUEUE.2)
DEFINE QLOCAL(DEV.QUEUE.3)
DEFINE QLOCAL(DEV.DEAD.LETTER.QUEUE)
ALTER QMGR DEADQ(DEV.DEAD.LETTER.QUEUE)
DEFINE CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN)
DEFINE CHANNEL(DEV.ADMIN.SVRCONN) CHLTYPE(SVRCONN)
`;

/** QM1 with the names of IBM's developer container, so that a flow moves there by changing its driver. */
export function developerQueueManager(): QueueManager {
  const queueManager = new QueueManager('QM1');
  runMqsc(queueManager, DEVELOPER_OBJECTS);
  return queueManager;
}
