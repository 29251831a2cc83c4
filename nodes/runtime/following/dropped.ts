// What becomes of the inputs that a switch, sort, batch or join throws away at an overflow or an error.
// They are not dropped on purpose, so they must not count as filtered.
import { Fault } from '../../../lib/common/errors';
import { isRecord } from '../../../lib/common/records';
import type { FlowMessage } from '../../../lib/message/flow-message';
import type { Setback } from '../../../lib/tracking/setbacks';
import type { Registration, TokenRegistry } from '../../../lib/tracking/token-registry';

export interface Dropped {
  msg: FlowMessage;
  registration: Registration | undefined;
}

export const sequenceOf = ({ parts }: FlowMessage): unknown => (isRecord(parts) ? parts.id : undefined);

const lengthOf = ({ msg: { parts } }: Dropped): number => (isRecord(parts) && Number(parts.count)) || 0;

export function brokenSequenceAt(name: string): Setback {
  const reason = `${name} failed one message of a sequence, and so sends none`;
  return { kind: 'failed', fault: new Fault('message', 'NODE_FAILED', reason, 'Correct that node.') };
}

export function overflowOf(name: string): Extract<Setback, { kind: 'failed' }> {
  const reason = `${name} had more messages than nodeMessageBufferMaxLength allows`;
  const cure = 'Raise nodeMessageBufferMaxLength in settings.js, or lower Max in flight.';
  return { kind: 'failed', fault: new Fault('message', 'NODE_BUFFER_FULL', reason, cure) };
}

/**
 * Only the longest sequence loses an attempt, or one that can never fit would take its neighbours with it to
 * the dead letters. One must, or sequences that overflow together could go round for ever. None does if
 * withdrawn messages took up the room.
 */
export function overflowsOf(
  name: string,
  dropped: readonly Dropped[],
  tokens: TokenRegistry,
): (msg: FlowMessage) => Setback {
  const failure = overflowOf(name);
  const longest = dropped.reduce<Dropped | undefined>(
    (most, one) => (most && lengthOf(most) >= lengthOf(one) ? most : one),
    undefined,
  );
  const id = longest && sequenceOf(longest.msg);
  const hadRoom = dropped.some(({ msg }) => tokens.isWithdrawn(msg._delivery));
  return (msg) =>
    !hadRoom && sequenceOf(msg) === id ? failure : { ...failure, kind: 'postponed', afterMs: 0 };
}
