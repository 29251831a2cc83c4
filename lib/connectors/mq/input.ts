import type { QueueInput } from '../../config/inputs';
import type { Address } from '../../message/message';
import type { MqSession, Subscribed } from './session';

/** What an MQ source reads. */
export type MqInput = { selector?: string } &
  /**
   * `concurrency` is the number of units of work. Above 1, the queue must not be `exclusive`, and each
   * takes one message unless the flow `isDirect`.
   */
  (
    | Pick<QueueInput, 'kind' | 'name' | 'exclusive' | 'concurrency' | 'isDirect' | 'logicalOrder'>
    /** `subscription` names a durable one. Without it, the subscription ends with the connection. */
    | { kind: 'topic'; filter: string; subscription?: string; subLevel: number }
  );

export function addressOf(input: MqInput): Address {
  return { kind: input.kind, name: input.kind === 'queue' ? input.name : input.filter };
}

/** The input's name, for a Fault. */
export function nameOfInput(input: MqInput): string {
  if (input.kind === 'queue') return input.name;
  return input.subscription ? `subscription ${input.subscription} to ${input.filter}` : input.filter;
}

/** Closing a subscription that is not durable would discard what waits on it. */
export function survivesClosing(input: MqInput): boolean {
  return input.kind === 'queue' || Boolean(input.subscription);
}

/** `established` is true once the retained publications have been forwarded. */
export async function openInput(
  session: MqSession,
  input: MqInput,
  established: boolean,
): Promise<Subscribed> {
  const selector = input.selector?.trim();
  if (input.kind === 'queue')
    return {
      handle: await session.openQueue(input.name, input.exclusive, input.logicalOrder === true, selector),
      resumed: false,
    };
  const { filter, subscription: name, subLevel } = input;
  return session.subscribe({ filter, name, subLevel, selector, newPublicationsOnly: established });
}
