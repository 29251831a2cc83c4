// Why a Node-RED does not hold a lock, each with its cure.
import { Fault } from '../../../common/errors';
import { MQC } from '../constants';
import { faultOfMq, hasReason } from '../reasons';

export const HELD_ELSEWHERE = 'LOCK_HELD_ELSEWHERE';

export function heldElsewhere(lock: string): Fault {
  const cure = 'This Node-RED takes over when the lock is free.';
  return new Fault('busy', HELD_ELSEWHERE, `another instance holds the lock ${lock}`, cure);
}

export function takingOver(lock: string): Fault {
  const reason = `it has the lock ${lock}, and gives any former holder time to stop`;
  return new Fault('busy', 'LOCK_TAKING_OVER', reason, 'It starts in a few seconds.');
}

export function unconfirmed(lock: string): Fault {
  const reason = `MQ has not confirmed the lock ${lock} in time, so another instance may have it`;
  const cure =
    'It goes on by itself if it still has the lock. Check the network and the load on both machines.';
  return new Fault('connection', 'LOCK_UNCONFIRMED', reason, cure);
}

export function lockNotLocal(queue: string): Fault {
  const cure = 'Name a local queue, and not a model or a remote one.';
  return new Fault('config', 'LOCK_QUEUE_NOT_LOCAL', `the lock queue ${queue} cannot keep others out`, cure);
}

export function recordUnreadable(queue: string): Fault {
  const reason = `the message on the lock queue ${queue} is damaged, or from a later version of this package`;
  const cure =
    'Install the version that the other instance has. Or stop every instance, and clear that queue.';
  return new Fault('config', 'LOCK_RECORD_UNREADABLE', reason, cure);
}

export function faultOfLockQueue(error: unknown, queue: string): Fault {
  if (hasReason(error, MQC.MQRC_UNKNOWN_OBJECT_NAME)) {
    const cure = `Run DEFINE QLOCAL('${queue}'), or correct Lock queue in the mq-connection.`;
    return new Fault('config', 'LOCK_QUEUE_MISSING', `the lock queue ${queue} does not exist`, cure);
  }
  if (hasReason(error, MQC.MQRC_OPTION_NOT_VALID_FOR_TYPE, MQC.MQRC_Q_TYPE_ERROR)) return lockNotLocal(queue);
  const fault = faultOfMq(error, `the lock queue ${queue}`);
  if (!hasReason(error, MQC.MQRC_NOT_AUTHORIZED)) return fault;
  return new Fault('config', fault.code, fault.reason, 'Grant the user get and put on it.');
}
