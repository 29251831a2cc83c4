// What operators are shown of a guarantee, and of the work that is in doubt.
import { quote } from '../common/diagnostics';
import type { Explanation } from '../common/errors';
import type { ExactlyOncePath, Guarantee } from '../config/guarantee';
import type { RegisteredState } from '../exactly-once/registered-state';
import type { DeliveryFigures, DoubtFigures } from './figures';
import type { Show } from './rule-meters';

function cameBelowQos2(key: string): Explanation {
  const other = key
    ? `see that each message has ${quote(key)}, the idempotency key`
    : 'set an idempotency key';
  return {
    code: 'CAME_BELOW_QOS_2',
    reason: 'they came at QoS 1, which can repeat a message, or at QoS 0, which can lose one',
    cure: `Publish at QoS 2 and allow it in the broker. Or publish at QoS 1, and ${other}.`,
  };
}

export function keyMissing(key: string): Explanation {
  return {
    code: 'IDEMPOTENCY_KEY_MISSING',
    reason: `the idempotency key ${quote(key)} is missing, empty, or neither a string, a number nor a buffer`,
    cure: 'Check its spelling and case against a message. The status counts all such messages as keyless.',
  };
}

const SENT_BELOW_QOS_2: Explanation = {
  code: 'SENT_BELOW_QOS_2',
  reason: 'the broker does not allow QoS 2',
  cure: 'Allow QoS 2 in the broker.',
};

export const SENT_FROM_SAVED: Explanation = {
  code: 'SENT_FROM_SAVED',
  reason:
    'they were sent from saved messages, which share no commit with their destination and skip any idempotency key',
  cure: 'Look for repeats at the destination if a fault interrupted them, or if their publisher repeats messages.',
};

/** The counts of messages that were delivered without the guarantee. */
export interface Lowered {
  all: number;
  /** Those of them that were saved messages. */
  saved: number;
}

/** A path has MQTT at one end at most, and no other protocol lowers a message's guarantee. */
function whyBelowQos2({ source, destinations, idempotencyKey }: ExactlyOncePath): Explanation | undefined {
  if (source === 'mqtt') return cameBelowQos2(idempotencyKey);
  return destinations.some(({ protocol }) => protocol === 'mqtt') ? SENT_BELOW_QOS_2 : undefined;
}

function whyLowered(path: ExactlyOncePath, { all, saved }: Lowered): Explanation | undefined {
  const why = all > saved ? whyBelowQos2(path) : undefined;
  if (saved === 0) return why;
  if (!why) return SENT_FROM_SAVED;
  return { ...why, reason: `${why.reason}, or they were sent from saved messages` };
}

export function describeDelivery(guarantee: Guarantee, lowered: Lowered): DeliveryFigures {
  const { delivery } = guarantee;
  const why = delivery === 'at-least-once' ? guarantee.why : whyLowered(guarantee.path, lowered);
  if (!why) return { delivery };
  const { code, reason, cure } = why;
  return { delivery, whyAtLeastOnce: { code, reason, cure } };
}

/** The oldest first. */
export function describeDoubts(states: readonly RegisteredState[], show: Show): DoubtFigures[] {
  const described = states.flatMap(({ entry, doubt, isLeftover }): DoubtFigures[] => {
    if (!doubt) return [];
    const { code, reason, cure } = show(doubt.fault);
    return [
      {
        key: entry.key,
        id: entry.owner,
        rule: entry.ownerName,
        isGone: isLeftover,
        role: entry.role,
        queueManager: entry.addresses.join(', '),
        stateQueue: entry.queue,
        otherServer: entry.role === 'local' ? undefined : entry.peerAddresses.join(', '),
        since: doubt.since,
        count: doubt.count,
        code,
        reason,
        cure,
        isOutage: doubt.fault.kind === 'connection',
      },
    ];
  });
  return described.sort((one, other) => one.since - other.since);
}
