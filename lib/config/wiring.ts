import { error, quote, warning, type FieldProblem } from '../common/diagnostics';
import { isRecord } from '../common/records';
import { describeEnd, type RuleType } from '../rules/rule-types';
import { isConduit, type FlowGraph, type FlowNode } from './graph';
import type { DuplicateSettings } from './schemas/duplicate';
import { GET_NODE, IN_NODES, OUT_NODES, RULE_NODE, sideOf } from './schemas/node-types';

export const isRule = ({ type }: FlowNode): boolean => type === RULE_NODE;

/** The `field` of a problem with a node's wires. */
export const WIRES = 'wires';

function wiringError(code: string, reason: string, cure: string): FieldProblem {
  return { ...error(code, reason, cure), field: WIRES };
}

export function describeNode({ type, id, saved: { name } }: FlowNode): string {
  return typeof name === 'string' && name !== '' ? `${type} ${quote(name)}` : `${type} node ${quote(id)}`;
}

/** The nodes wired to this one, directly or through junctions, links and the edges of subflows. */
export function neighboursOf(graph: FlowGraph, node: FlowNode, { enabledOnly = false } = {}): FlowNode[] {
  const usable = (other: FlowNode): boolean => !(enabledOnly && other.disabled);
  return graph
    .downstream(node.wires.flat(), (other) => isConduit(other) && usable(other))
    .filter((other) => !isConduit(other) && usable(other));
}

/** The out-nodes that a rule's messages can reach before another rule, also through other out-nodes. */
export function outNodesOf(graph: FlowGraph, rule: FlowNode): FlowNode[] {
  return graph
    .downstream(rule.wires.flat(), (node) => !isRule(node))
    .filter(({ type }) => sideOf(type, OUT_NODES));
}

export function checkRulesReader(graph: FlowGraph, reader: FlowNode): FieldProblem[] {
  if (neighboursOf(graph, reader).some(isRule)) return [];
  const cure = 'Wire it straight to a mapping-rule, or set its kind to topic or queue.';
  return [
    wiringError('NO_RULE_WIRED', 'This node reads the sources of the rules wired to it, and has none', cure),
  ];
}

export function checkRuleWriter(graph: FlowGraph, writer: FlowNode): FieldProblem[] {
  if (graph.upstream(writer.id).some(isRule)) return [];
  const cure = 'Wire a mapping-rule before it, or set its kind to topic or queue.';
  return [wiringError('NO_RULE_WIRED', 'This node sends where a rule says, and no rule leads to it', cure)];
}

/** Checks the wires that leave an out-node. */
export function checkWriterOutput(graph: FlowGraph, writer: FlowNode, outputs: number): FieldProblem[] {
  const wires = writer.wires.flat();
  if (wires.length === 0) return [];
  if (outputs === 0) {
    const reason = 'This node has no output, so the nodes wired after it get nothing';
    return [{ ...warning('NO_OUTPUT', reason, 'Set its outputs to 1, or remove the wires.'), field: WIRES }];
  }
  // Any other node may end the loop, as a switch can.
  const passesAll = (node: FlowNode): boolean =>
    !node.disabled && (isConduit(node) || sideOf(node.type, OUT_NODES) !== undefined);
  if (!graph.downstream(wires, passesAll).includes(writer)) return [];
  const reason = "This node's output leads back to it, so it would send each message without end";
  return [wiringError('OUTPUT_LOOP', reason, 'Remove a wire of that loop.')];
}

export function sharedSubscription(reader: FlowNode): FieldProblem {
  const cure = `Unwire ${describeNode(reader)}, or give it a connection of its own to another server.`;
  return wiringError('SESSION_CONFLICT', "Two in-nodes would compete for this rule's one session", cure);
}

interface RuleWiring {
  type: RuleType;
  outputs: number;
  /** The in-nodes of kind `rules` that read for it. */
  readers: FlowNode[];
  /** The out-nodes of kind `rule` that it reaches. */
  writers: FlowNode[];
}

export function checkRuleWiring(graph: FlowGraph, rule: FlowNode, wiring: RuleWiring): FieldProblem[] {
  const { type, outputs, readers, writers } = wiring;
  const [inType, outType] = [IN_NODES[type.from.side], OUT_NODES[type.to.side]];
  const wiresOf = (port: number): string[] => rule.wires[port] ?? [];
  const ports = Array.from({ length: outputs }, (_, port) => port);
  const unwired = ports.filter((port) => graph.downstream(wiresOf(port), isConduit).every(isConduit));
  // Only messages from an in-node have a source that would acknowledge them.
  const isRead = graph
    .upstream(rule.id)
    .some(({ type: other }) => sideOf(other, IN_NODES) ?? other === GET_NODE);
  const problems: FieldProblem[] = [];
  for (const port of ports) {
    if (!isRead || unwired.includes(port) || graph.canItselfBeCommitted(wiresOf(port))) continue;
    const reason = `No out-node follows ${outputs > 1 ? `output ${port + 1}` : 'this rule'}, so its messages would not reach its destination`;
    const cure = `Wire an ${outType} node after it, or a settle node where they are meant to end.`;
    problems.push(wiringError('NO_OUT_NODE', reason, cure));
  }
  for (const port of unwired) {
    const cure = `Wire it to an ${outType} node${outputs > 1 ? ', or lower the number of outputs' : ''}.`;
    problems.push(wiringError('OUTPUT_NOT_WIRED', `Output ${port + 1} is not wired`, cure));
  }
  for (const reader of readers.filter((node) => node.type !== inType)) {
    const reason = `Type ${type.number} reads an ${describeEnd(type.from)}, but is wired from ${describeNode(reader)}`;
    problems.push(
      wiringError('WRONG_IN_NODE', reason, `Wire it from an ${inType} node, or change its type.`),
    );
  }
  for (const writer of writers.filter((node) => node.type !== outType)) {
    const reason = `Type ${type.number} writes to an ${describeEnd(type.to)}, but leads to ${describeNode(writer)}`;
    problems.push(
      wiringError('WRONG_OUT_NODE', reason, `Wire it to an ${outType} node, or change its type.`),
    );
  }
  return problems;
}

/** A debug node keeps nothing, so disabling one loses nothing. */
const takesCopies = (node: FlowNode): boolean => node.type === 'debug' || !(node.disabled || isConduit(node));

/** A disabled node on the way to a commit makes messages wait, so it is not a dead end. */
function leadsNowhere(graph: FlowGraph, wires: readonly string[]): boolean {
  return !graph
    .downstream(wires, (node) => isConduit(node) && !node.disabled)
    .some((node) => graph.leadsToAnyCommit(node.id) || takesCopies(node));
}

function copiesTo(ruleset: unknown, name: string): boolean {
  if (!isRecord(ruleset) || (ruleset.PreferredOutLink ?? '') !== '') return false;
  const selected = [ruleset.SelectedOutLink ?? []].flat();
  return selected.length === 0 || selected.map(String).includes(name);
}

/** A copy has no rule's destination, so it must not reach an out-node that `needsRule` before a rule. */
export function checkCopyLinks(
  graph: FlowGraph,
  node: FlowNode,
  { outLinks, rulesets }: DuplicateSettings,
  needsRule: (id: string) => boolean,
): FieldProblem[] {
  return outLinks.slice(1).flatMap(({ name, guaranteed }, index) => {
    const wires = node.wires[index + 1] ?? [];
    if (guaranteed && rulesets.some((ruleset) => copiesTo(ruleset, name)) && leadsNowhere(graph, wires)) {
      const reason = `The outlink ${quote(name)} is guaranteed, but no enabled node is wired to it`;
      return wiringError('OUTLINK_NOT_WIRED', reason, 'Wire it, remove it, or turn Guaranteed off.');
    }
    const writer = graph.downstream(wires, (other) => !isRule(other)).find(({ id }) => needsRule(id));
    if (!writer) return [];
    const reason = `The outlink ${quote(name)} leads to ${describeNode(writer)}, which sends where a rule says, but a copy has no rule`;
    const cure = 'Wire it to an out-node of kind topic or queue, or put a rule between.';
    return wiringError('COPY_HAS_NO_RULE', reason, cure);
  });
}
