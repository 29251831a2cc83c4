// Gives imported rules the guarantee that they had in Amlen, and says what that needs.
import { quote } from '../common/diagnostics';
import type { SavedNode } from '../config/graph';
import { guaranteeOfNode, stateConnectionsOf } from '../config/guarantee';
import type { Plan, PlannedRule } from '../config/plan';
import { serverInfoOf } from '../config/server-info';
import { STATE_QUEUE, STATE_QUEUE_NOTE, stateQueueMqsc } from '../config/state-queue';
import { checkMqName } from '../rules/names';
import type { Rule } from '../rules/rule-types';
import type { Delivery } from './report';

const QUEUE_FIELDS = ['source', 'destination', 'deadLetter', 'replyToQueue'];

/** The usual name, unless a rule or a node has that queue for its messages. */
export function freeStateQueue(flow: readonly SavedNode[], rules: readonly Rule[]): string {
  const taken = new Set<unknown>([
    ...flow.flatMap((node) => QUEUE_FIELDS.map((field) => node[field])),
    ...rules.flatMap(({ Source, Destination }) => [Source, Destination]),
  ]);
  let name = STATE_QUEUE;
  for (let count = 2; taken.has(name); count++) name = `${STATE_QUEUE}.${count}`;
  return name;
}

const namesOf = (rules: readonly PlannedRule[]): string =>
  rules.map(({ settings }) => quote(settings.name)).join(', ');

function stateQueuesOf(plan: Plan, rules: readonly PlannedRule[]): Delivery {
  /** The queue managers of each queue. */
  const places = new Map<string, Set<string>>();
  for (const id of rules.flatMap(({ node }) => stateConnectionsOf(plan, node.id))) {
    const saved = plan.propertiesOf(id);
    const { stateQueue, queueManager } = serverInfoOf('mq', id, saved);
    if (checkMqName(stateQueue)) continue;
    const place = saved.queueManager ? quote(queueManager) : `the queue manager of ${quote(saved.name)}`;
    places.set(stateQueue, (places.get(stateQueue) ?? new Set<string>()).add(place));
  }
  const notes = [...places].map(
    ([queue, names]) =>
      `Before the cut-over, have the state queue ${queue} defined on ${[...names].join(', ')} with the MQSC below. ` +
      "Grant the connection's user get, put and browse on it. The rules wait until that is done.",
  );
  return { notes: [...notes, STATE_QUEUE_NOTE], mqsc: [...places.keys()].map(stateQueueMqsc).join('\n') };
}

/** An import always chooses the native protocol, but the endpoint that a user is offered may take only MQTT. */
function protocolNotes(rules: readonly PlannedRule[]): string[] {
  const subscribing = rules.filter(
    ({ mapping }) => mapping?.type.from.side === 'amlen' && mapping.type.from.kind !== 'queue',
  );
  if (subscribing.length === 0) return [];
  return [
    `Keep the broker node on the native protocol for ${namesOf(subscribing)}. It covers every persistent message, ` +
      "as Amlen's bridge did. Over MQTT, only messages that were published at QoS 2 are delivered exactly once, " +
      'and those at QoS 1 can repeat unless the rule has an idempotency key.',
  ];
}

/** `exactlyOnce` has those of `ids` that can be set to it. The others stay automatic, so that they can start. */
export function deliveryOf(
  plan: Plan,
  ids: readonly string[],
): { exactlyOnce: Set<string>; delivery: Delivery } {
  const once: PlannedRule[] = [];
  /** By their reason and cure. */
  const lesser = new Map<string, PlannedRule[]>();
  for (const rule of ids.flatMap((id) => plan.rules.get(id) ?? [])) {
    const guarantee = guaranteeOfNode(plan, rule.node.id);
    if (guarantee.delivery === 'exactly-once') {
      once.push(rule);
      continue;
    }
    const { reason, cure } = guarantee.why;
    const why = rule.mapping
      ? `${reason}. ${cure}`
      : 'the rule is invalid. Correct it, and set its Delivery.';
    lesser.set(why, [...(lesser.get(why) ?? []), rule]);
  }
  const shortfalls = [...lesser].map(
    ([why, rules]) =>
      `At least once, so a message can repeat after a crash: ${namesOf(rules)}. That is because ${why}`,
  );
  const exactlyOnce = new Set(once.map(({ node }) => node.id));
  if (once.length === 0) return { exactlyOnce, delivery: { notes: shortfalls, mqsc: '' } };
  const { notes, mqsc } = stateQueuesOf(plan, once);
  const summary = `${lesser.size > 0 ? 'Every other rule' : 'Every rule'} is set to exactly once, as in Amlen.`;
  return {
    exactlyOnce,
    delivery: { notes: [...shortfalls, summary, ...notes, ...protocolNotes(once)], mqsc },
  };
}
