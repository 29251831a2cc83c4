import { RC } from '../../../lib/connectors/amlen/codec';
import type { Address } from '../../../lib/message/message';
import type { Backlog, Pending } from '../backlog';
import type { Message } from '../message';
import type { AmlenState } from '../state';
import { hasTooManyLevels } from '../topics';
import { Refusal, refuseIf } from './refusal';
import type { Transaction } from './transaction';

const WILDCARD_LEVEL = /(^|\/)[+#](\/|$)/;
/** Amlen's code for an empty topic, in a send that has no producer. */
const RC_NULL_ARGUMENT = 115;

export function queueNamed(state: AmlenState, name: string): Backlog {
  const queue = state.queues.get(name);
  if (queue) return queue;
  throw new Refusal(name === '' ? RC.destinationMissing : RC.destinationNotValid);
}

export function checkFilter(filter: string): void {
  refuseIf(filter === '', RC.destinationMissing);
  refuseIf(filter.startsWith('$'), RC.systemTopic);
  refuseIf(hasTooManyLevels(filter), RC.destinationNotValid);
}

export function checkDestination(state: AmlenState, { kind, name }: Address): void {
  if (kind === 'queue') return void queueNamed(state, name);
  checkFilter(name);
  refuseIf(WILDCARD_LEVEL.test(name), RC.destinationNotValid);
}

/** A full queue fails this send alone, but a full subscription makes the whole transaction fail. */
export function put(
  state: AmlenState,
  clientId: string,
  destination: Address,
  message: Message,
  transaction: Transaction | undefined,
): void {
  refuseIf(destination.name === '', destination.kind === 'topic' ? RC_NULL_ARGUMENT : RC.destinationNotValid);
  checkDestination(state, destination);
  let pending: Pending | undefined;
  if (destination.kind === 'queue') {
    const queue = queueNamed(state, destination.name);
    if (!queue.isFull) pending = queue.put(message);
    // Amlen drops it, and returns 0.
    else if (message.reliability === 0) return;
  } else {
    pending = state.topics.publish(destination.name, message, clientId);
    if (!pending && transaction) transaction.isRollbackOnly = true;
  }
  if (!pending) throw new Refusal(RC.destinationFull);
  if (transaction) transaction.work.push(pending);
  else pending.commit();
}
