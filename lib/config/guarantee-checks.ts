// Refuses the settings that ask for exactly once where a flow cannot give it.
import { error, warning, type Finding } from '../common/diagnostics';
import type { Explanation } from '../common/errors';
import { guaranteeOf, guaranteeOfNode, guaranteesAt } from './guarantee';
import { inputSpecsOf, subscriptionOf, type InputSpec } from './inputs';
import type { Plan, PlannedEnd, PlannedRule } from './plan';
import { keyPropertyOf } from './schemas/idempotency-key';
import type { InSettings } from './schemas/in-node';
import { givesUpSubscription } from './schemas/mapping-rule';
import { canResumeAs, overlapsSuccessor, type Subscription } from './subscription';
import { hasErrorAt, reportOnce } from './topic-checks';
import { describeNode } from './wiring';

/** A rule, or an in-node that has its own source. */
type Owner = PlannedRule | PlannedEnd<InSettings>;

/** The node whose settings apply, and why its messages are at least once. */
interface Shortfall {
  setter: Owner;
  why: Explanation;
}

/** `isSet` tells a setting from its default, with which a rule takes its in-node's. */
function shortfallOf(plan: Plan, owner: Owner, isSet: (node: Owner) => boolean): Shortfall | undefined {
  if (isSet(owner)) {
    const guarantee = guaranteeOfNode(plan, owner.node.id);
    return guarantee.delivery === 'at-least-once' ? { setter: owner, why: guarantee.why } : undefined;
  }
  if (!('readers' in owner) || !owner.readers.some(isSet)) return undefined;
  return guaranteesAt(plan, owner.node.id).flatMap(({ reader, rule, guarantee }) =>
    rule === owner && isSet(reader) && guarantee.delivery === 'at-least-once'
      ? { setter: reader, why: guarantee.why }
      : [],
  )[0];
}

const placeOf = (setter: Owner, owner: Owner): string =>
  setter === owner ? '' : ` on ${describeNode(setter.node)}`;

function checkDelivery(plan: Plan, owner: Owner): Finding | undefined {
  if (owner.settings.delivery === 'at-least-once') return undefined;
  const shortfall = shortfallOf(plan, owner, ({ settings }) => settings.delivery === 'exactly-once');
  if (!shortfall) return undefined;
  const { code, reason, cure } = shortfall.why;
  const subject = `is exactly once${placeOf(shortfall.setter, owner)}`;
  return error(code, `${subject}, but ${reason}`, `${cure} Or choose at least once here.`);
}

/**
 * A new subscription is made before the old one ends, so that nothing is missed. Nothing tells a publication that
 * reached both from two that are alike.
 */
function checkReplacement(
  plan: Plan,
  inputSpec: InputSpec,
  wanted: readonly Subscription[],
): Finding | undefined {
  const { reader, rule } = inputSpec;
  const guarantee = guaranteeOf(plan, inputSpec);
  const next = subscriptionOf(inputSpec);
  if (!next || guarantee.delivery !== 'exactly-once' || !guarantee.path.isRequired) return undefined;
  if (rule && givesUpSubscription(rule.settings)) return undefined;
  const isReplaced = reader.recorded
    .map(({ subscription }) => subscription)
    .filter((old) => old.owner === next.owner && old.established && !old.doomed)
    // What an at-least-once subscription has may repeat anyway.
    .filter((old) => old.protocol !== 'mqtt' || old.level === 2)
    .some((old) => overlapsSuccessor(old, next) && !wanted.some((other) => canResumeAs(old, other)));
  if (!isReplaced) return undefined;
  return error(
    'EDIT_CAN_REPEAT',
    'is exactly once, but this edit replaces its subscription, and what is published meanwhile would arrive twice',
    'Undo the edit. Or stop its publishers, and deploy it once with Delivery set to auto. The backlog is kept.',
  );
}

function checkKeyIsUsed(plan: Plan, owner: Owner): Finding | undefined {
  const shortfall = shortfallOf(plan, owner, ({ settings }) => settings.idempotencyKey !== '');
  if (!shortfall) return undefined;
  const { code, reason, cure } = shortfall.why;
  return error(
    code === 'VARIABLE_NOT_SET' ? code : 'IDEMPOTENCY_KEY_UNUSED',
    `is set${placeOf(shortfall.setter, owner)} and needs exactly once, but ${reason}`,
    `${cure} Or clear the key.`,
  );
}

/** An input has one key, which a rule further on cannot change for its own messages. */
function checkKeyIsInForce(plan: Plan, { node, settings }: Owner): Finding | undefined {
  const key = keyPropertyOf(settings.idempotencyKey);
  if (key === '') return undefined;
  const other = guaranteesAt(plan, node.id).find(
    ({ guarantee }) => guarantee.delivery === 'exactly-once' && guarantee.path.idempotencyKey !== key,
  );
  if (!other) return undefined;
  const name = describeNode((other.rule ?? other.reader).node);
  const cure = `Set it on ${name} instead, or let an in-node read for this rule alone.`;
  return error('IDEMPOTENCY_KEY_CONFLICT', `is not the one for all the messages of ${name}`, cure);
}

function checkQos(plan: Plan, { node, settings }: PlannedEnd<InSettings>): Finding | undefined {
  if (settings.qos !== 2 || guaranteeOfNode(plan, node.id).delivery === 'exactly-once') return undefined;
  const reason = '2 is used only where delivery is exactly once, so the subscription uses 1';
  return warning('QOS_LOWERED', reason, 'Choose 1.');
}

/** A change of guarantee thus replaces the subscription. Amlen discards the backlog of one whose QoS changes in place. */
export function setQos2(plan: Plan): void {
  for (const reader of plan.readers.values()) {
    const inputSpecs = inputSpecsOf(plan, reader).filter((inputSpec) => {
      const guarantee = guaranteeOf(plan, inputSpec);
      return guarantee.delivery === 'exactly-once' && guarantee.path.source === 'mqtt';
    });
    reader.atQos2 = new Set(inputSpecs.map(({ rule }) => (rule ?? reader).node.id));
  }
}

export function checkGuarantees(plan: Plan): void {
  const readers = [...plan.readers.values()];
  for (const owner of [
    ...plan.rules.values(),
    ...readers.filter(({ settings }) => settings.kind !== 'rules'),
  ]) {
    if (!hasErrorAt(owner, 'delivery')) reportOnce(owner, 'delivery', checkDelivery(plan, owner));
    if (!hasErrorAt(owner, 'idempotencyKey'))
      reportOnce(owner, 'idempotencyKey', checkKeyIsUsed(plan, owner) ?? checkKeyIsInForce(plan, owner));
  }
  const inputSpecs = readers.flatMap((reader) => inputSpecsOf(plan, reader));
  const wanted = inputSpecs.flatMap((inputSpec) => subscriptionOf(inputSpec) ?? []);
  for (const inputSpec of inputSpecs)
    reportOnce(inputSpec.rule ?? inputSpec.reader, 'delivery', checkReplacement(plan, inputSpec, wanted));
  for (const reader of readers) reportOnce(reader, 'qos', checkQos(plan, reader));
}
