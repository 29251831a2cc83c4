import type { Conversion } from '../rules/conversion';
import { stemOf } from '../rules/filters';
import { filterOf } from '../rules/routing';
import { SUB_LEVEL } from '../rules/rule';
import type { Side } from '../rules/rule-types';
import type { InSettings } from '../settings/in-node';
import { fingerprint } from '../text/fingerprint';
import { effectiveValues } from '../topology/inheritance';
import { canStart, type Plan, type PlannedEnd, type PlannedRule } from './plan';
import type { Protocol } from './server-facts';

interface Reading {
  /** The client id on Amlen, or the subscription's name on MQ. */
  session: string;
  selector: string;
  /** From MQ. Default: `full`. */
  conversion?: Conversion;
}

export interface QueueInput extends Reading {
  kind: 'queue';
  name: string;
  exclusive: boolean;
}

export interface TopicInput extends Reading {
  kind: 'topic';
  filter: string;
  durable: boolean;
  /** The flow's cluster topics allow no new durable subscription. One that exists is still resumed. */
  durableInhibited: boolean;
  qos: 0 | 1;
  subLevel: number;
  /** The Maximum Messages to enforce on the broker. */
  limit?: number;
  shareGroup?: string;
}

/** What to read from a server. */
export type Input = QueueInput | TopicInput;

/** One thing that an in-node reads: for one of its rules, or for itself. */
export interface Intake {
  reader: PlannedEnd<InSettings>;
  rule?: PlannedRule;
  input: Input;
}

/** A durable subscription, as the state file records it. */
export interface Subscription {
  side: Side;
  protocol: Protocol;
  addresses: string[];
  /** The client id on Amlen, or the MQ subscription name. */
  name: string;
  filter: string;
  selector: string;
  /** The QoS or SubLevel, neither of which a subscription can change and keep its backlog. */
  level: number;
  /** Amlen has a policy of ours that limits it. */
  limited: boolean;
  /** Absent unless it has a share group. */
  group?: string;
  /** The id of its rule, or of its in-node if that reads for itself. */
  owner: string;
  reader: string;
}

export function shareGroupOf(reader: PlannedEnd<InSettings>, rule?: PlannedRule): string | undefined {
  return [rule?.settings.shareGroup, reader.settings.shareGroup].find(Boolean);
}

/** True where a subscription is its whole group's. Over MQTT each member has a session of its own. */
export const isCommon = ({ protocol, group }: Pick<Subscription, 'protocol' | 'group'>): boolean =>
  group !== undefined && protocol !== 'mqtt';

/** Instances that run one flow need a client id each. No rule's name holds "=". */
function sessionOf(
  { prefix, node, instance }: PlannedEnd<unknown>,
  rule: PlannedRule | undefined,
  isShared: boolean,
): string {
  return `${prefix}-${rule ? rule.settings.name : node.id}${isShared ? `=${instance}` : ''}`;
}

function queueInput(reader: PlannedEnd<InSettings>, rule: PlannedRule | undefined, name: string): QueueInput {
  const { selector, shareQueue } = (rule ?? reader).settings;
  // The plain id stays free for removing a subscription that the rule had before.
  const session = `${sessionOf(reader, rule, shareQueue)}=queue`;
  return {
    kind: 'queue',
    name,
    exclusive: !shareQueue,
    selector,
    conversion: reader.settings.conversion,
    session,
  };
}

function topicInput(
  reader: PlannedEnd<InSettings>,
  rule: PlannedRule | undefined,
  filter: string,
): TopicInput {
  const shareGroup = shareGroupOf(reader, rule);
  const subLevel = rule?.settings.subLevel ?? SUB_LEVEL.default;
  // MQ cannot change either in place, and the other members may still want them as they were.
  const mqName = (group: string): string => `${group}-${fingerprint(JSON.stringify([filter, subLevel]))}`;
  const isLimited = rule?.settings.enforceMaxMessages && reader.hasAdmin && !shareGroup;
  return {
    kind: 'topic',
    filter,
    session: shareGroup && reader.side === 'mq' ? mqName(shareGroup) : sessionOf(reader, rule, !!shareGroup),
    selector: (rule ?? reader).settings.selector,
    conversion: reader.settings.conversion,
    durable: rule !== undefined || reader.settings.durable,
    durableInhibited: effectiveValues(stemOf(filter), reader.topics).dursub.value === 'NO',
    qos: reader.settings.qos === 0 && reader.protocol === 'mqtt' ? 0 : 1,
    subLevel,
    limit: isLimited ? rule.settings.maxMessages : undefined,
    shareGroup,
  };
}

export function intakeOf(reader: PlannedEnd<InSettings>, rule?: PlannedRule): Intake {
  const { kind, source } = rule?.mapping
    ? { kind: rule.mapping.type.from.kind, source: filterOf(rule.mapping) }
    : reader.settings;
  return { reader, rule, input: (kind === 'queue' ? queueInput : topicInput)(reader, rule, source) };
}

/** What an in-node is set up to read. That includes rules that are not enabled, but none that is invalid. */
export function intakesOf(plan: Plan, reader: PlannedEnd<InSettings>): Intake[] {
  if (!canStart(reader) || reader.node.disabled) return [];
  if (reader.settings.kind !== 'rules') return [intakeOf(reader)];
  return [...plan.rules.values()]
    .filter((rule) => rule.readers.includes(reader) && canStart(rule) && !rule.node.disabled)
    .map((rule) => intakeOf(reader, rule));
}

export function subscriptionOf({ reader, rule, input }: Intake): Subscription | undefined {
  if (input.kind === 'queue' || !input.durable) return undefined;
  return {
    side: reader.side,
    protocol: reader.protocol,
    addresses: reader.addresses,
    name: input.session,
    filter: input.filter,
    selector: input.selector,
    level: reader.side === 'mq' ? input.subLevel : input.qos,
    limited: input.limit !== undefined,
    group: input.shareGroup,
    owner: (rule ?? reader).node.id,
    reader: reader.node.id,
  };
}
