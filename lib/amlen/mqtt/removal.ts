import { Undrained } from '../../delivery/source';
import type { BrokerTarget } from '../target';
import { Dialer } from './dialer';

/** Removes a durable session with its subscription and backlog, if there is one. Rejects with a Fault. */
export async function removeMqttSession(
  target: BrokerTarget,
  clientId: string,
  signal: AbortSignal,
): Promise<void> {
  // A clean session replaces the old one, and ends with its connection.
  const link = await new Dialer(target).dial({ clientId, durable: false }, signal);
  await link.close();
}

/**
 * Takes a session out of its share group, so that it is given nothing more. Rejects with Undrained if it
 * still holds messages: Mosquitto would drop them with the session, and give them to no other member.
 */
export async function leaveShareGroup(
  target: BrokerTarget,
  clientId: string,
  filter: string,
  signal: AbortSignal,
): Promise<void> {
  const link = await new Dialer(target).dial({ clientId, durable: true }, signal);
  let held = 0;
  link.listen(({ packetId }) => (held += packetId === undefined ? 0 : 1));
  await link.unlessAborted(
    signal,
    link.unsubscribe(filter).then(() => link.ping()),
  );
  await link.close();
  if (held > 0) throw new Undrained();
}
