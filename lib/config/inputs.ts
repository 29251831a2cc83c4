import { fingerprint } from '../common/fingerprint';
import { sharesAddress } from '../rules/names';
import { filterOf } from '../rules/routing';
import { SUB_LEVEL, usesMaxMessages, type Conversion } from '../rules/rule-types';
import { capabilitiesOf, type Protocol } from './capabilities';
import { canStart, type Plan, type PlannedEnd, type PlannedRule } from './plan';
import { CONSUMER_FIELDS, settingInForce, type InSettings } from './schemas/in-node';
import { canResumeAs, isGroupSubscription, isSameSlot, type Subscription } from './subscription';

interface BaseInput {
  /** The client id on Amlen, or the subscription's name on MQ. */
  session: string;
  selector: string;
  /** For MQ only. Default: `full`. */
  conversion?: Conversion;
  /** For MQ only. */
  nelAsLineFeed?: boolean;
}

export interface QueueInput extends BaseInput {
  kind: 'queue';
  name: string;
  exclusive: boolean;
  /** For MQ only: the number of units of work. Default: 1. */
  concurrency?: number;
  /** With a concurrency above 1: no node can be slow for one message, so a unit of work may take many. */
  isDirect?: boolean;
  /** For MQ only. */
  logicalOrder?: boolean;
}

export interface TopicInput extends BaseInput {
  kind: 'topic';
  filter: string;
  durable: boolean;
  protocol: Protocol;
  qos: 0 | 1 | 2;
  subLevel: number;
  /** The Maximum Messages to enforce on the broker. */
  limit?: number;
  shareGroup?: string;
}

/** What to read from a server. */
export type Input = QueueInput | TopicInput;

/** One thing that an in-node reads: for one of its rules, or for itself. */
export interface InputSpec {
  reader: PlannedEnd<InSettings>;
  rule?: PlannedRule;
  input: Input;
}

export function consumerSettingOf(
  { reader, rule }: Pick<InputSpec, 'reader' | 'rule'>,
  name: 'retryDelay' | 'maxRetryDelay' | 'maxInFlight',
): number {
  return settingInForce(name, rule?.settings, reader.settings[name]);
}

/** An in-node that sets no limit of its own takes the smallest that is set on a rule after it. */
function limitOfRulesFed({ settings, rulesFed = [] }: InputSpec['reader']): number | undefined {
  const isSet = (limit: number): boolean => limit !== CONSUMER_FIELDS.maxInFlight.default;
  const limits = rulesFed.map(({ maxInFlight }) => maxInFlight).filter(isSet);
  return isSet(settings.maxInFlight) || limits.length === 0 ? undefined : Math.min(...limits);
}

/** The size of its window. */
export function maxInFlightOf(inputSpec: Pick<InputSpec, 'reader' | 'rule'>): number {
  const { reader, rule } = inputSpec;
  const limit = rule?.mapping && usesMaxMessages(rule.mapping.type) ? rule.settings.maxMessages : Infinity;
  return Math.min(limit, limitOfRulesFed(reader) ?? consumerSettingOf(inputSpec, 'maxInFlight'));
}

function shareGroupOf(reader: PlannedEnd<InSettings>, rule?: PlannedRule): string | undefined {
  return [rule?.settings.shareGroup, reader.settings.shareGroup].find(Boolean);
}

/** True if both read one share group's subscription. Its name does not depend on the client id. */
export function isSameGroupSubscription(one: Subscription, other: Subscription): boolean {
  return (
    isGroupSubscription(one) &&
    canResumeAs(one, { ...other, name: one.name }) &&
    sharesAddress(one.addresses, other.addresses)
  );
}

/** Tells those that read a source side by side apart. */
export const memberOf = (reader: PlannedEnd<unknown>, rule?: PlannedRule): string =>
  (rule ?? reader).lockId ?? reader.instance;

/**
 * Instances that run one flow need a client id each. No rule's name contains "=", so these ids cannot
 * collide with a rule's.
 */
function sessionOf(
  reader: PlannedEnd<unknown>,
  rule: PlannedRule | undefined,
  isShared: boolean,
  suffix = '',
): string {
  const { prefix, node, protocol } = reader;
  // MQ keeps its AMQP subscriptions apart, so one must not be taken for its namesake after a change of driver.
  const space = protocol === 'amqp' ? '=amqp' : '';
  return `${prefix}-${rule ? rule.settings.name : node.id}${space}${suffix}${isShared ? `=${memberOf(reader, rule)}` : ''}`;
}

function queueInput(reader: PlannedEnd<InSettings>, rule: PlannedRule | undefined, name: string): QueueInput {
  const { selector, shareQueue } = (rule ?? reader).settings;
  // The plain id stays free for removing a subscription that the rule had before.
  const session = `${sessionOf(reader, rule, shareQueue)}=queue`;
  const { conversion, nelAsLineFeed, logicalOrder } = reader.settings;
  const concurrency = reader.side === 'mq' ? reader.settings.concurrency : 1;
  const exclusive = !shareQueue && concurrency === 1;
  return {
    kind: 'queue',
    name,
    exclusive,
    concurrency,
    logicalOrder,
    selector,
    conversion,
    nelAsLineFeed,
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
  const { selector } = (rule ?? reader).settings;
  // MQ cannot change these in place, and the other members may still want them as they were.
  const fixed = [filter, subLevel, ...(selector ? [selector] : [])];
  const mqName = (group: string): string => `${group}-${fingerprint(JSON.stringify(fixed))}`;
  const { clientIds, qos } = capabilitiesOf(reader);
  const isLimited = rule?.settings.enforceMaxMessages && reader.hasAdmin && !shareGroup;
  return {
    kind: 'topic',
    filter,
    session: shareGroup && !clientIds ? mqName(shareGroup) : sessionOf(reader, rule, !!shareGroup),
    selector,
    conversion: reader.settings.conversion,
    nelAsLineFeed: reader.settings.nelAsLineFeed,
    durable: (rule ?? reader).settings.durable,
    protocol: reader.protocol,
    qos: reader.atQos2?.has((rule ?? reader).node.id) ? 2 : qos && reader.settings.qos === 0 ? 0 : 1,
    subLevel,
    limit: isLimited ? rule.settings.maxMessages : undefined,
    shareGroup,
  };
}

/** An existing subscription stays with the node that made it, and keeps its original name. */
function nameFor(wanted: Subscription, { reader, rule }: InputSpec): string {
  const { recorded } = reader;
  if (!rule || (!capabilitiesOf(reader).clientIds && isGroupSubscription(wanted))) return wanted.name;
  const own = recorded.filter(({ subscription, hasOwner }) =>
    // A rule that is cut and pasted has a new id.
    hasOwner
      ? subscription.owner === wanted.owner
      : (subscription.ownerName ?? wanted.ownerName) === wanted.ownerName,
  );
  const alike = own
    .map(({ subscription }) => subscription)
    .filter((old) => !old.ending && old.prefix === wanted.prefix)
    .filter((old) => canResumeAs({ ...old, name: wanted.name }, wanted))
    .filter(({ group, name }) => group === undefined || name.endsWith(`=${memberOf(reader, rule)}`));
  const kept =
    alike.find(({ addresses }) => sharesAddress(addresses, wanted.addresses)) ??
    alike.find((old) => old.reader === wanted.reader);
  if (kept) return kept.name;
  const isTaken = recorded.some((other) => !own.includes(other) && isSameSlot(other.subscription, wanted));
  if (!isTaken) return wanted.name;
  return sessionOf(reader, rule, wanted.group !== undefined, `=${fingerprint(wanted.owner).slice(-8)}`);
}

export function inputSpecOf(reader: PlannedEnd<InSettings>, rule?: PlannedRule): InputSpec {
  const { kind, source } = rule?.mapping
    ? { kind: rule.mapping.type.from.kind, source: filterOf(rule.mapping) }
    : reader.settings;
  const input = (kind === 'queue' ? queueInput : topicInput)(reader, rule, source);
  const inputSpec = { reader, rule, input };
  const subscription = subscriptionOf(inputSpec);
  if (reader.exactClientId) input.session = reader.prefix;
  else if (subscription) input.session = nameFor(subscription, inputSpec);
  return inputSpec;
}

/** What an in-node is set up to read. That includes rules that are not enabled, but none that is invalid. */
export function inputSpecsOf(plan: Plan, reader: PlannedEnd<InSettings>): InputSpec[] {
  if (!canStart(reader) || reader.node.disabled) return [];
  if (reader.settings.kind !== 'rules') return [inputSpecOf(reader)];
  return [...plan.rules.values()]
    .filter((rule) => rule.readers.includes(reader) && canStart(rule) && !rule.node.disabled)
    .map((rule) => inputSpecOf(reader, rule));
}

export function subscriptionOf(inputSpec: InputSpec): Subscription | undefined {
  return inputSpec.input.kind === 'topic' && inputSpec.input.durable ? slotOf(inputSpec) : undefined;
}

/** The subscription that a topic input takes on its server, durable or not. */
export function slotOf({ reader, rule, input }: InputSpec): Subscription | undefined {
  if (input.kind === 'queue') return undefined;
  return {
    side: reader.side,
    protocol: reader.protocol,
    addresses: reader.addresses,
    name: input.session,
    filter: input.filter,
    selector: input.selector,
    level: capabilitiesOf(reader).subLevels ? input.subLevel : input.qos,
    limited: input.limit !== undefined,
    group: input.shareGroup,
    owner: (rule ?? reader).node.id,
    reader: reader.node.id,
    ownerName: (rule ?? reader).settings.name || input.filter,
    prefix: reader.prefix,
  };
}

/** The input that reads an existing subscription, whatever the flow asks for now. */
export function inputOf(subscription: Subscription, durable: boolean): TopicInput {
  const { name: session, protocol, filter, selector, level, group: shareGroup } = subscription;
  const { subLevels } = capabilitiesOf(subscription);
  const qos = !subLevels && (level === 0 || level === 2) ? level : 1;
  const subLevel = subLevels ? level : SUB_LEVEL.default;
  return { kind: 'topic', session, protocol, filter, selector, durable, qos, subLevel, shareGroup };
}
