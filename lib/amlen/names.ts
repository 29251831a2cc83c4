// Names that the bridge makes up, alike in both protocols.
import { randomBytes } from 'node:crypto';

/** The property of a dead letter that says why it is one. */
export const DEAD_LETTER_REASON = 'DeadLetterReason';

/**
 * The client id of a second connection. It is partly random, since a clean session under an id that
 * some rule happens to have would wipe out that rule's backlog.
 */
export function sideClientId(clientId: string, purpose: string): string {
  return `${clientId}-${purpose}-${randomBytes(4).toString('hex')}`;
}
