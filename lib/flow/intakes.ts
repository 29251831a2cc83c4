import type { Conversion } from '../rules/conversion';
import { stemOf } from '../rules/filters';
import { filterOf } from '../rules/routing';
import { SUB_LEVEL } from '../rules/rule';
import type { Side } from '../rules/rule-types';
import type { InSettings } from '../settings/in-node';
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
  /** The id of its rule, or of its in-node if that reads for itself. */
  owner: string;
  reader: string;
}

export function intakeOf(reader: PlannedEnd<InSettings>, rule?: PlannedRule): Intake {
  const { selector, shareQueue } = (rule ?? reader).settings;
  const { kind, source } = rule?.mapping
    ? { kind: rule.mapping.type.from.kind, source: filterOf(rule.mapping) }
    : reader.settings;
  const session = `${reader.prefix}-${rule ? rule.settings.name : reader.node.id}`;
  const { conversion } = reader.settings;
  if (kind === 'queue') {
    // No rule's name holds "=". The plain id stays free for removing a subscription that the rule had before.
    return {
      reader,
      rule,
      input: {
        kind,
        name: source,
        exclusive: !shareQueue,
        selector,
        conversion,
        session: `${session}=queue`,
      },
    };
  }
  const input: Input = {
    kind: 'topic',
    filter: source,
    session,
    selector,
    conversion,
    durable: rule !== undefined || reader.settings.durable,
    durableInhibited: effectiveValues(stemOf(source), reader.topics).dursub.value === 'NO',
    qos: reader.settings.qos === 0 && reader.protocol === 'mqtt' ? 0 : 1,
    subLevel: rule?.settings.subLevel ?? SUB_LEVEL.default,
    limit: rule?.settings.enforceMaxMessages && reader.hasAdmin ? rule.settings.maxMessages : undefined,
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
    protocol: reader.protocol,
    addresses: reader.addresses,
    name: input.session,
    filter: input.filter,
    selector: input.selector,
    level: reader.side === 'mq' ? input.subLevel : input.qos,
    limited: input.limit !== undefined,
    owner: (rule ?? reader).node.id,
    reader: reader.node.id,
  };
}
