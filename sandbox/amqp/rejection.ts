import { Fault } from '../../lib/common/errors';
import type { AmqpError } from '../../lib/connectors/amqp/faults';
import { MQC } from '../../lib/connectors/mq/constants';
import { REASONS } from '../../lib/connectors/mq/reasons';
import { Refusal } from '../mq/refusal';

/** What the channel refuses by itself, before the queue manager sees it. */
export class Rejection extends Error {
  constructor(
    readonly condition: string,
    description: string,
  ) {
    super(description);
  }
}

export function rejectIf(isWrong: boolean, condition: string, description: string): void {
  if (isWrong) throw new Rejection(`amqp:${condition}`, description);
}

const CONDITIONS = new Map<number, string>([
  [MQC.MQRC_UNKNOWN_OBJECT_NAME, 'amqp:not-found'],
  [MQC.MQRC_NOT_AUTHORIZED, 'amqp:unauthorized-access'],
  [MQC.MQRC_Q_FULL, 'amqp:resource-limit-exceeded'],
]);

/** Throws again what is no refusal. */
export function errorOf(thrown: unknown): AmqpError {
  if (thrown instanceof Rejection) return { condition: thrown.condition, description: thrown.message };
  if (thrown instanceof Fault) return { condition: 'amqp:decode-error', description: thrown.reason };
  if (!(thrown instanceof Refusal)) throw thrown;
  const { mqrc } = thrown;
  const condition = CONDITIONS.get(mqrc) ?? 'amqp:precondition-failed';
  return { condition, description: `${mqrc} ${REASONS.get(mqrc)?.name ?? ''}` };
}
