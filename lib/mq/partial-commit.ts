import type { DeadLetters } from './dead-letters';
import type { MqSession } from './session';
import { fingerprintOf, msgIdOf, type Held, type UnitOfWork } from './unit-of-work';

/** Each round leaves out what spoiled the one before. After the last, the messages repeat. */
const MAX_ROUNDS = 3;

/**
 * Ends a unit of work of which only some messages are acknowledged. MQ cannot commit a part, so
 * this backs out the whole, gets the acknowledged messages again by id, and commits those.
 * A message that is not provably the same one stays on the queue.
 */
export async function commitAcknowledged(
  unit: UnitOfWork,
  session: MqSession,
  deadLetters: DeadLetters,
): Promise<void> {
  let wanted = unit.removable();
  await session.back();
  for (let round = 0; round < MAX_ROUNDS && wanted.length > 0; round++) {
    const spoilers = await getAgain(wanted, session, deadLetters);
    if (spoilers.size === 0) return session.commit();
    await session.back();
    wanted = wanted.filter(({ raw }) => !spoilers.has(msgIdOf(raw)));
  }
}

/** Gives the ids that brought some other message, or one that can no longer be moved. */
async function getAgain(wanted: Held[], session: MqSession, deadLetters: DeadLetters): Promise<Set<string>> {
  const expected = new Set(wanted);
  const spoilers = new Set<string>();
  for (const raw of await session.getById(wanted.map(({ raw }) => raw.md.MsgId))) {
    const fingerprint = fingerprintOf(raw);
    const held = wanted.find((candidate) => candidate.fingerprint === fingerprint && expected.has(candidate));
    if (held) expected.delete(held);
    const refusal = held?.move && (await deadLetters.put(raw, held.move));
    if (!held || refusal) spoilers.add(msgIdOf(raw));
  }
  return spoilers;
}
