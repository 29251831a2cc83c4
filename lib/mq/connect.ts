import { Fault } from '../delivery/fault';
import { openSession } from './process/open-session';
import { faultOfMq } from './reasons';
import type { MqSession, MqTarget } from './session';

/**
 * Opens a session and runs `prepare` on it. If either fails, or the signal aborts meanwhile, this
 * rejects with a Fault and leaves nothing open. `object` is what `prepare` works on.
 */
export async function connect<Result>(
  target: MqTarget,
  { signal, onLost }: { signal: AbortSignal; onLost: (fault: Fault) => void },
  object: string,
  prepare: (session: MqSession) => Result | Promise<Result>,
): Promise<Result> {
  let session: MqSession | undefined;
  const giveUp = (): void => void session?.close();
  signal.addEventListener('abort', giveUp);
  try {
    session = await openSession(target, { signal, onLost });
    await target.ready?.(signal);
    signal.throwIfAborted();
    const result = await prepare(session);
    signal.throwIfAborted();
    return result;
  } catch (error) {
    await session?.close();
    if (signal.aborted) throw new Fault('connection', 'connecting to MQ was given up', 'Connect again.');
    throw faultOfMq(error, session ? object : `queue manager ${target.settings.queueManager}`);
  } finally {
    signal.removeEventListener('abort', giveUp);
  }
}

export function closedFault(): Fault {
  return new Fault('connection', 'the MQ connection is closed', 'Open a new one.');
}
