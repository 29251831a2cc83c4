// The nodes that one input's messages can reach, and the servers that its out-nodes write to.
import type { EndKind } from '../rules/rule-types';
import { protocolFor, type Protocol } from './capabilities';
import { watches, type FlowNode } from './graph';
import type { InputSpec } from './inputs';
import { settlingCatchNodes } from './origins';
import type { Plan, PlannedEnd, PlannedRule } from './plan';
import type { OutSettings } from './schemas/out-node';
import { isRule, neighboursOf } from './wiring';

export type Writer = PlannedEnd<OutSettings>;

/** An in-node, and the rule that it reads for unless it has its own source. */
export type InputOwners = Pick<InputSpec, 'reader' | 'rule'>;

/** The out-nodes that write to one server over one protocol. */
export interface Target {
  server: string;
  protocol: Protocol;
  writers: [Writer, ...Writer[]];
}

/** Disabled nodes are on it too, since messages wait for them. */
export interface InputPath extends InputOwners {
  sourceKind: EndKind;
  /** For a rule: the other nodes on its in-node's wires, which get its messages too. */
  beside: FlowNode[];
  /** With those of the catch flows that can settle its messages. */
  nodes: Set<FlowNode>;
  /** The rules that its messages reach, other than the one that it is read for. */
  laterRules: PlannedRule[];
  targets: Target[];
}

export const sourceKindOf = ({ reader, rule }: InputOwners): EndKind =>
  rule?.mapping?.type.from.kind ?? (reader.settings.kind === 'queue' ? 'queue' : 'topic');

/** True for an out-node whose output leads to more than taps. */
export const actsAfterCommit = ({ graph }: Plan, { node, settings }: Writer): boolean =>
  settings.outputs === 1 && node.wires.flat().some((id) => graph.leadsToEffect(id));

/** The taps after an out-node are left out, as they get a message only once it is committed. */
export function nodesFrom(plan: Plan, wires: readonly string[]): FlowNode[] {
  return plan.graph.downstream(wires, ({ id }) => {
    const writer = plan.writers.get(id);
    return !writer || actsAfterCommit(plan, writer);
  });
}

export const writersAmong = ({ writers }: Plan, nodes: Iterable<FlowNode>): Writer[] =>
  [...nodes].flatMap(({ id }) => writers.get(id) ?? []);

function protocolsOf(writer: Writer, rules: readonly PlannedRule[]): Protocol[] {
  const { kind, answerRequests } = writer.settings;
  // In a catch flow, a message still has the destination that its rule gave it.
  const before = rules.filter(({ writers }) => writers.includes(writer));
  const kinds: EndKind[] =
    kind === 'rule'
      ? (before.length > 0 ? before : rules).flatMap(({ mapping }) => mapping?.type.to.kind ?? [])
      : [kind];
  // A reply goes to its request's response topic.
  if (answerRequests || kinds.length === 0) kinds.push('topic');
  return [...new Set(kinds.map((each) => protocolFor(each, writer)))];
}

function targetsOf(writers: readonly Writer[], rules: readonly PlannedRule[]): Target[] {
  const targets: Target[] = [];
  for (const writer of writers) {
    for (const protocol of protocolsOf(writer, rules)) {
      const known = targets.find((other) => other.server === writer.server && other.protocol === protocol);
      if (known) known.writers.push(writer);
      else targets.push({ server: writer.server, protocol, writers: [writer] });
    }
  }
  return targets;
}

function withCatchFlows(plan: Plan, wired: readonly FlowNode[]): Set<FlowNode> {
  const nodes = new Set(wired);
  const catchNodes = settlingCatchNodes(plan.graph).filter(({ disabled }) => !disabled);
  for (const node of nodes) {
    for (const catchNode of catchNodes.filter((one) => !nodes.has(one) && watches(one, node)))
      for (const next of plan.graph.downstream([catchNode.id])) nodes.add(next);
  }
  return nodes;
}

export function pathOf(plan: Plan, { reader, rule }: InputOwners): InputPath {
  const beside = rule ? neighboursOf(plan.graph, reader.node).filter((node) => !isRule(node)) : [];
  const wired = nodesFrom(plan, rule ? [rule.node, ...beside].map(({ id }) => id) : reader.node.wires.flat());
  const rules = wired.flatMap(({ id }) => plan.rules.get(id) ?? []);
  const targets = targetsOf(writersAmong(plan, wired), rules);

  const nodes = withCatchFlows(plan, wired);
  const [target, ...others] = targets;
  if (target && others.length === 0) {
    // Any other out-node of a catch flow commits by itself.
    const sharesTarget = (writer: Writer): boolean =>
      writer.server === target.server && protocolsOf(writer, rules).every((one) => one === target.protocol);
    const caught = writersAmong(plan, nodes).filter(({ node }) => !wired.includes(node));
    target.writers.push(...caught.filter(sharesTarget));
  }
  const sourceKind = sourceKindOf({ reader, rule });
  return {
    reader,
    rule,
    sourceKind,
    beside,
    nodes,
    laterRules: rules.filter((one) => one !== rule),
    targets,
  };
}

/** These pass a message on at once, or only show it. */
const PROMPT_NODES = new Set(['junction', 'link in', 'link out', 'debug']);

/** Sets `isDirect` on an input that has several units of work. */
export function withDirectness(plan: Plan, inputSpec: InputSpec): InputSpec {
  const { input } = inputSpec;
  if (input.kind !== 'queue' || (input.concurrency ?? 1) === 1) return inputSpec;
  const isDirect = [...pathOf(plan, inputSpec).nodes].every(
    ({ id, type }) => plan.rules.has(id) || plan.writers.has(id) || PROMPT_NODES.has(type),
  );
  return { ...inputSpec, input: { ...input, isDirect } };
}
