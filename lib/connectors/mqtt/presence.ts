// A broker node's birth and will messages.
import { Fault } from '../../common/errors';
import type { BrokerSettings } from '../../config/schemas/broker';
import type { Connection } from './connection';
import { publishRefused } from './faults';
import { fitTo } from './limits';
import { noticeOf } from './notice';
import type { Publication } from './packets';

async function publishBirth(connection: Connection, given: Publication): Promise<void> {
  const birth = fitTo(connection.limits, given);
  if (birth instanceof Fault) throw Fault.from('config', birth);
  const answer: { refusal?: number } = {};
  connection.publish(birth, (refusal) => (answer.refusal = refusal));
  while (connection.inFlight > 0) await connection.nextAck();
  if (answer.refusal !== undefined) throw publishRefused(birth.topic, answer.refusal, false);
}

/** Publishes the birth on a new connection, and has its close publish the will. Rejects with a Fault, having closed it. */
export async function announce(
  connection: Connection,
  settings: BrokerSettings,
  signal: AbortSignal,
): Promise<void> {
  const birth = noticeOf(settings, 'birth');
  try {
    if (birth) await connection.unlessAborted(signal, publishBirth(connection, birth));
  } catch (error) {
    await connection.close();
    throw error;
  }
  connection.lastPublication = noticeOf(settings, 'will');
}
