// What a replay puts for one dead letter, and where.
import { quote } from '../common/diagnostics';
import { Fault } from '../common/errors';
import { labelFields } from '../connectors/mq/convert/descriptor';
import { DURABLE_QUEUE_PREFIX } from '../connectors/mq/dead-letters';
import type { RawMessage } from '../connectors/mq/session';
import type { Address } from '../message/message';
import { checkMqName } from '../rules/names';
import { readDeadLetter, withoutTopicFolder, type DeadLetter } from '../connectors/mq/read-dead-letter';
import { putOf, type PlannedPut } from './sender';

export interface ReplayChoices {
  /** A queue for all of them, in place of where each came from. */
  to?: string;
  /** Publishes those from MQ topics again, to every subscriber, and not just to the subscription that failed. */
  republish?: boolean;
}

const NAME_A_QUEUE = 'Name a queue to replay it to.';
/** Any sender can write a DLH, and a replay must not carry its commands to MQ with the operator's rights. */
const QUEUE_OF_MQ = /^SYSTEM\.(?!MANAGED\.DURABLE\.|JMS\.D\.|DEFAULT\.LOCAL\.QUEUE$)/;

const stays = (code: string, reason: string, cure = NAME_A_QUEUE): Fault =>
  new Fault('message', code, reason, cure);

const NO_ORIGIN = stays('REPLAY_NO_ORIGIN', 'nothing in it says where it came from');

/** Where it goes unless the user names a queue, or else why it stays. */
export function returnAddressOf(
  letter: Pick<DeadLetter, 'origin' | 'subscriptionQueue' | 'dlh'> | undefined,
  republish = false,
): Address | Fault {
  if (!letter?.origin) return NO_ORIGIN;
  const { origin, subscriptionQueue = '', dlh } = letter;
  const { kind, name, queueManager } = origin;
  if (kind === 'queue') {
    if (checkMqName(name) || (queueManager && checkMqName(queueManager))) return NO_ORIGIN;
    if (QUEUE_OF_MQ.test(name)) return stays('REPLAY_TO_SYSTEM_QUEUE', `it names MQ's own queue ${name}`);
    return { kind, name, queueManager };
  }
  if (kind !== 'subscription')
    return stays(
      'REPLAY_FROM_BROKER',
      'it came from the broker, and a replay puts only to MQ',
      'Name a queue to replay it to: the one that it was meant for, or one that a rule reads.',
    );
  if (republish) return { kind: 'topic', name };
  if (subscriptionQueue.startsWith(DURABLE_QUEUE_PREFIX) && !checkMqName(subscriptionQueue))
    return { kind: 'queue', name: subscriptionQueue, queueManager: dlh?.DestQMgrName || undefined };
  return stays(
    'REPLAY_NO_SUBSCRIPTION',
    'it is a publication that names no durable subscription to return to',
    `${NAME_A_QUEUE} Or republish it, which repeats it to every other subscriber.`,
  );
}

/** A Fault says why the message stays. */
export function planReplay(raw: RawMessage, { to, republish }: ReplayChoices): PlannedPut | Fault {
  let letter: DeadLetter | undefined;
  try {
    letter = readDeadLetter(raw);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    return stays(error.code, error.reason, 'Move or discard it, or download it and correct it.');
  }
  const destination = to ? ({ kind: 'queue', name: to } as const) : returnAddressOf(letter, republish);
  if (destination instanceof Fault) return destination;
  if (!letter) return { put: putOf(raw, destination) };

  const isTopic = destination.kind === 'topic';
  const { labels, data } = isTopic ? withoutTopicFolder(letter.original) : letter.original;
  const put = putOf({ md: { ...raw.md, ...labelFields(labels) }, data }, destination);
  const isToSubscription = !to && !isTopic && letter.origin?.kind === 'subscription';
  return {
    put,
    maySegment: letter.wasSegmented,
    explain: isToSubscription ? explainSubscription : undefined,
  };
}

function explainSubscription(fault: Fault, { name }: Address): Fault {
  const otherwise = 'Or name a queue to replay it to, or republish it to every subscriber.';
  if (fault.code === 'MQRC_UNKNOWN_OBJECT_NAME')
    return stays(
      'REPLAY_SUBSCRIPTION_GONE',
      `the subscription that failed it, with the queue ${quote(name)}, has been removed or replaced`,
      `${NAME_A_QUEUE} Or republish it, which repeats it to every other subscriber.`,
    );
  if (fault.code !== 'MQRC_NOT_AUTHORIZED') return fault;
  return stays(fault.code, fault.reason, `Grant put on ${DURABLE_QUEUE_PREFIX}**. ${otherwise}`);
}
