import type { Outgoing } from '../../lib/delivery/sink';
import type { PlannedEnd } from '../../lib/flow/plan';
import { asAmlenCarries } from '../../lib/message/as-amlen';
import type { FlowMessage, Original } from '../../lib/message/flow-message';
import { fromFlowMessage } from '../../lib/message/from-flow';
import { ContentError } from '../../lib/message/plain-values';
import type { OutSettings } from '../../lib/settings/out-node';
import type { MappingMark } from './mapping-mark';

/** What an out-node makes of a message, and where it sends it. Throws a ContentError if it can do neither. */
export function outgoingOf(
  msg: FlowMessage,
  { settings, side }: PlannedEnd<OutSettings>,
  mark: MappingMark | undefined,
  original: Original | undefined,
): Outgoing {
  const whole = fromFlowMessage(msg, original);
  const message = settings.conversion === 'amlen' ? asAmlenCarries(whole, side) : whole;
  if (mark && msg.retain === undefined) message.retain = mark.retain;
  const { kind, destination, answerRequests } = settings;

  if (answerRequests && message.replyTopic) {
    return { message, destination: { kind: 'topic', name: message.replyTopic }, chosenByMessage: true };
  }
  if (kind === 'rule') {
    if (mark)
      return { message, destination: { kind: mark.kind, name: mark.destination }, chosenByMessage: false };
    const cure =
      "Pass it through a mapping-rule and keep msg.mapping, or set this node's kind to topic or queue.";
    throw new ContentError('no rule has given the message a destination', cure);
  }
  if (destination) return { message, destination: { kind, name: destination }, chosenByMessage: false };
  if (typeof msg.topic !== 'string' || msg.topic === '') {
    throw new ContentError(
      'the message has no destination',
      "Set msg.topic to text, or fill in this node's destination.",
    );
  }
  return { message, destination: { kind, name: msg.topic }, chosenByMessage: true };
}
