// Turns what the plan says of an MQ in-node into its source.
import type { Input } from '../../config/inputs';
import type { SourceContext } from '../../engine/source';
import type { PendingRequests } from './pending-requests';
import type { MqTarget } from './session';
import { MqSource, type Pace } from './source';

/** A configured queue manager. */
export interface MqEnd {
  target: MqTarget;
  /** The target, once the flow's definitions are applied: all of them, or those that bear on `filter`. */
  onceApplied(filter?: string): MqTarget;
  requests: PendingRequests;
}

/** Rejects with a Fault, leaving nothing open. */
export function openMqInput(
  end: MqEnd,
  input: Input,
  context: SourceContext,
  pace?: () => Pace,
): Promise<MqSource> {
  const { conversion, nelAsLineFeed } = input;
  const options = { requests: end.requests, conversion, nelAsLineFeed, pace };
  if (input.kind === 'queue') return new MqSource({ ...options, input }, context).open(end.target);
  const { kind, filter, subLevel, selector, durable, session } = input;
  const topic = { kind, filter, subLevel, selector, subscription: durable ? session : undefined };
  return new MqSource({ ...options, input: topic }, context).open(end.onceApplied(filter));
}
