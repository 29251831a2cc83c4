import { filterOf } from '../rules/routing';
import type { Side } from '../rules/rule-types';
import type { InSettings } from '../settings/in-node';
import { canStart, type Plan, type PlannedEnd, type PlannedRule } from './plan';

/** What to read from a server. */
export type Input =
  | { kind: 'queue'; name: string; exclusive: boolean }
  | { kind: 'topic'; filter: string; session: string; durable: boolean; qos: 0 | 1; subLevel: number };

/** One thing that an in-node reads: for one of its rules, or for itself. */
export interface Intake {
  reader: PlannedEnd<InSettings>;
  rule?: PlannedRule;
  input: Input;
}

/** A durable subscription, as the state file records it. */
export interface Subscription {
  side: Side;
  addresses: string[];
  /** The MQTT client id or the MQ subscription name. */
  name: string;
  filter: string;
  /** The QoS or SubLevel, neither of which a subscription can change and keep its backlog. */
  level: number;
  /** The id of its rule, or of its in-node if that reads for itself. */
  owner: string;
  reader: string;
}

const DEFAULT_SUB_LEVEL = 1;

function intakeOf(reader: PlannedEnd<InSettings>, rule?: PlannedRule): Intake {
  const { kind, source, shareQueue } = rule?.mapping
    ? {
        kind: rule.mapping.type.from.kind,
        source: filterOf(rule.mapping),
        shareQueue: rule.settings.shareQueue,
      }
    : reader.settings;
  if (kind === 'queue') return { reader, rule, input: { kind, name: source, exclusive: !shareQueue } };
  const input: Input = {
    kind: 'topic',
    filter: source,
    session: `${reader.prefix}-${rule ? rule.settings.name : reader.node.id}`,
    durable: rule !== undefined || reader.settings.durable,
    qos: reader.settings.qos === 0 ? 0 : 1,
    subLevel: rule?.settings.subLevel ?? DEFAULT_SUB_LEVEL,
  };
  return { reader, rule, input };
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
    addresses: reader.addresses,
    name: input.session,
    filter: input.filter,
    level: reader.side === 'mq' ? input.subLevel : input.qos,
    owner: (rule ?? reader).node.id,
    reader: reader.node.id,
  };
}
