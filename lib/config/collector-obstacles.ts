// A transaction holds every message that was joined with one of its own. These flows do not allow that.
import type { Explanation } from '../common/errors';
import { isConduit, type FlowNode } from './graph';
import { nodesFrom, type InputPath } from './input-path';
import { isActive, isDynamicCall } from './origins';
import type { Plan } from './plan';
import { describeNode } from './wiring';

/** A sort of one message's property keeps nothing. */
export const collects = ({ type, saved }: FlowNode): boolean =>
  type === 'join' || type === 'batch' || (type === 'sort' && saved.targetType !== 'msg');

const isManualJoin = ({ type, saved: { mode } }: FlowNode): boolean =>
  type === 'join' && !!mode && mode !== 'auto' && mode !== 'reduce';

/** It can put several source messages into one output. */
export const groupsMessages = (node: FlowNode): boolean => isManualJoin(node) || node.type === 'batch';

const isOn = (setting: unknown): boolean => !!setting && setting !== 'false';

function makesParts({ type, saved }: FlowNode): boolean {
  if (type === 'html') return saved.as === 'multi';
  if (type === 'file in') return saved.format === 'lines' || saved.format === 'stream';
  return type === 'split' || type === 'csv';
}

/** With what follows the link calls that it returns to. */
function nodesAfter(plan: Plan, node: FlowNode, path: readonly FlowNode[]): FlowNode[] {
  const calls = path.filter(
    ({ type, wires }) => type === 'link call' && plan.graph.downstream(wires[1] ?? []).includes(node),
  );
  return nodesFrom(plan, [...node.wires.flat(), ...calls.flatMap(({ wires }) => wires[0] ?? [])]);
}

/** Where one message can be part of two batches, each transaction would wait for the next. */
export function chainedBatches(
  plan: Plan,
  node: FlowNode,
  path: readonly FlowNode[],
): Explanation | undefined {
  const { mode, overlap, accumulate, stream } = node.saved;
  const name = describeNode(node);
  if (node.type === 'batch' && (!mode || mode === 'count') && Number(overlap ?? 0) !== 0) {
    const reason = `${name} puts a message in more than one batch`;
    return { code: 'BATCHES_OVERLAP', reason, cure: 'Set its overlap to 0.' };
  }
  if (isManualJoin(node) && isOn(accumulate)) {
    const cure = 'Clear its "and every subsequent message".';
    return { code: 'JOIN_ACCUMULATES', reason: `${name} sends a message's content more than once`, cure };
  }
  if (node.type === 'split' && isOn(stream)) {
    const cure = 'Clear its "Handle as a stream of messages".';
    return { code: 'STREAM_SPLIT', reason: `${name} carries the end of one message over to the next`, cure };
  }
  const regrouping = makesParts(node) && nodesAfter(plan, node, path).find(groupsMessages);
  if (!regrouping) return undefined;
  return {
    code: 'PARTS_REGROUPED',
    reason: `${describeNode(regrouping)} can put the parts from ${name} in different batches`,
    cure: 'Join the parts in automatic mode, or send them one by one.',
  };
}

/** A node from which the collector also gets messages that are not this input's. */
function otherSenderTo(plan: Plan, collector: FlowNode, path: InputPath): FlowNode | undefined {
  const { graph } = plan;
  const { reader, rule, beside, nodes } = path;
  const passes = (node: FlowNode): boolean => nodes.has(node) || isActive(plan, node);
  const before = graph.upstream(collector.id, passes).filter(passes);

  // The nodes beside the rules get the messages of every rule.
  const isBeside = beside.some((node) => node === collector || before.includes(node));
  const otherRule = [...plan.rules.values()].find(
    (other) =>
      other !== rule &&
      other.readers.includes(reader) &&
      isActive(plan, other.node) &&
      (isBeside || before.includes(other.node)),
  );
  if (otherRule) return otherRule.node;

  const isCallable = ({ type }: FlowNode): boolean =>
    type === 'link in' && [...graph.nodes.values()].some((call) => isDynamicCall(call) && !call.disabled);
  const startsMessages = (node: FlowNode): boolean =>
    isConduit(node)
      ? isCallable(node)
      : node.type !== 'inject' && graph.upstream(node.id, () => false).length === 0;
  return before.find((node) => node !== reader.node && startsMessages(node));
}

export function sharedCollector(plan: Plan, node: FlowNode, path: InputPath): Explanation | undefined {
  const other = collects(node) && otherSenderTo(plan, node, path);
  if (!other) return undefined;
  return {
    code: 'COLLECTOR_SHARED',
    reason: `${describeNode(node)} also collects messages from ${describeNode(other)}`,
    cure: `Give each a ${node.type} node of its own. Only an inject node may feed it too.`,
  };
}
