// What a rule decides about one message: its `msg.mapping`, or that the rule cannot take it.
import { quote } from '../../lib/common/diagnostics';
import { Fault } from '../../lib/common/errors';
import { isRecord } from '../../lib/common/records';
import { canStart, type Plan, type PlannedRule } from '../../lib/config/plan';
import type { QueueRouting } from '../../lib/config/schemas/queue-routing';
import type { FlowMessage } from '../../lib/message/flow-message';
import { BASIS, basisOf, type Basis } from '../../lib/message/mapping-basis';
import { route, takes } from '../../lib/rules/routing';
import type { Side } from '../../lib/rules/rule-types';
import type { AckHandle } from '../../lib/tracking/ack-handle';

/** What an output needs to know of the producer that its messages end in. */
export interface Output {
  readonly accepting: boolean;
}

/** A symbol, because Node-RED's clones keep one and no debug pane or JSON shows it. */
export const HAND_BACK: unique symbol = Symbol('hand back');
export const WAITING_SINCE: unique symbol = Symbol('waiting since');

/** `msg.mapping`: what a rule decided. A target or a bind option is there only if the rule has one. */
export interface MappingMark extends Partial<QueueRouting> {
  rule: string;
  kind: 'topic' | 'queue';
  destination: string;
  retain: boolean;
  [BASIS]?: Basis;
  /** Only from a rule with several outputs. Sends the message out of another, if one is up. */
  [HAND_BACK]?: (from: Output, waitingSince?: number) => boolean;
  /** On a message that was handed back: when its deadline began. */
  [WAITING_SINCE]?: number;
}

export function markOf({ mapping }: FlowMessage): MappingMark | undefined {
  if (!isRecord(mapping)) return undefined;
  const { rule, kind, destination, targetQueueManager = '' } = mapping;
  const isMark =
    typeof rule === 'string' &&
    typeof destination === 'string' &&
    typeof targetQueueManager === 'string' &&
    (kind === 'topic' || kind === 'queue');
  return isMark ? (mapping as unknown as MappingMark) : undefined;
}

/** For a message that is committed, which a later out-node must not hand back to be committed again. */
export function forgetOtherOutputs(msg: FlowMessage): void {
  const mark = markOf(msg);
  if (mark?.[HAND_BACK]) msg.mapping = { ...mark, [HAND_BACK]: undefined, [WAITING_SINCE]: undefined };
}

const DECIDED = ['rule', 'kind', 'destination', 'retain', 'targetQueueManager', 'bind'] as const;
const revisions = new WeakMap<PlannedRule, string>();

function revisionOf(rule: PlannedRule): string {
  const known = revisions.get(rule);
  if (known) return known;
  const { name, source, destination, retainedMessages, targetQueueManager, bind } = rule.settings;
  const settings = [name, source, destination, retainedMessages, targetQueueManager, bind];
  const revision = JSON.stringify([rule.mapping?.type.number, ...settings]);
  revisions.set(rule, revision);
  return revision;
}

/** Not a literal: see `young`. */
function decisionOf({ settings, mapping }: PlannedRule, destination: string): MappingMark {
  const { name, retainedMessages, targetQueueManager, bind } = settings;
  const mark = {} as MappingMark;
  mark.rule = name;
  mark.kind = mapping?.type.to.kind === 'queue' ? 'queue' : 'topic';
  mark.destination = destination;
  mark.retain = retainedMessages === 'All';
  if (targetQueueManager) mark.targetQueueManager = targetQueueManager;
  if (bind !== 'asQueue') mark.bind = bind;
  return mark;
}

/** The `msg.mapping` of a message that arrived on `topic`, and that the rule sends to `destination`. */
export function markFor(rule: PlannedRule, topic: string, destination: string): MappingMark {
  const basis = {} as Basis;
  basis.node = rule.node.id;
  basis.revision = revisionOf(rule);
  basis.topic = topic;
  basis.decided = decisionOf(rule, destination);
  const mark = decisionOf(rule, destination);
  mark[BASIS] = basis;
  return mark;
}

/** The rule as it is now, if it has been edited since and is valid. */
export function editedRule(plan: Plan, { node, revision }: Basis): PlannedRule | undefined {
  const rule = plan.rules.get(node);
  return rule && revisionOf(rule) !== revision && canStart(rule) ? rule : undefined;
}

/** Brings `msg.mapping` up to date with its rule, unless the flow has changed it or the rule no longer applies. */
export function refreshMark(msg: FlowMessage, plan: Plan, side: Side): MappingMark | undefined {
  const mark = markOf(msg);
  const basis = mark && basisOf(mark);
  const rule = basis && editedRule(plan, basis);
  if (!mark || !basis || rule?.mapping?.type.to.side !== side) return mark;
  if (DECIDED.some((field) => mark[field] !== basis.decided[field])) return mark;
  const result = route(rule.mapping, basis.topic);
  if (result.outcome !== 'mapped') return mark;
  const fresh = markFor(rule, basis.topic, result.destination);
  if (msg.retain === mark.retain) msg.retain = fresh.retain;
  return (msg.mapping = fresh);
}

function whyIdle(rule: PlannedRule): [state: string, cure: string] {
  if (!canStart(rule)) return ['invalid', 'Correct the rule.'];
  return rule.settings.standby ? ['on standby', 'Take it off standby.'] : ['disabled', 'Enable the rule.'];
}

/** Records that a rule which is not running passed over a message. Returns the fault if the message was its own. */
export function decline(rule: PlannedRule, msg: FlowMessage, ackHandle: AckHandle): Fault | undefined {
  const { mapping, settings } = rule;
  // A rule without a type cannot say which messages are its own, and a message must not be lost to a mistake in a rule.
  const isItsOwn = !mapping || (typeof msg.topic === 'string' && takes(mapping, msg.topic));
  const [state, cure] = whyIdle(rule);
  const fault = isItsOwn
    ? new Fault('message', 'RULE_NOT_RUNNING', `its rule ${quote(settings.name)} is ${state}`, cure)
    : undefined;
  ackHandle.declinedByRule(rule.node.id, fault && { fault, retryPolicy: settings });
  return fault;
}
