import type { Fault } from '../common/errors';
import { MQC } from '../connectors/mq/constants';
import { faultOfLockQueue, lockNotLocal } from '../connectors/mq/lock/faults';
import { hasReason } from '../connectors/mq/reasons';
import type { MqSession } from '../connectors/mq/session';

/** MQ checks the authority before it says that a queue is in use. */
async function isHeld(session: MqSession, name: string): Promise<boolean> {
  try {
    await session.closeInput(await session.openQueue(name, false));
    return false;
  } catch (error) {
    if (hasReason(error, MQC.MQRC_OBJECT_IN_USE)) return true;
    throw error;
  }
}

/** Opens it to get and to put. It touches no message, and takes the lock from nobody. */
export async function probeLockQueue(
  session: MqSession,
  name: string,
): Promise<Fault | 'free' | 'held by an instance'> {
  try {
    const held = await isHeld(session, name);
    const { queue } = await session.tryOutput({ kind: 'queue', name });
    // An alias leads to the same queue each time, and a model to a new one.
    const isModel = queue !== name && queue !== (await session.tryOutput({ kind: 'queue', name })).queue;
    if (isModel) return lockNotLocal(name);
    return held ? 'held by an instance' : 'free';
  } catch (error) {
    return faultOfLockQueue(error, name);
  }
}
