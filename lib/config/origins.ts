// The windows from which messages enter a flow, and the nodes that each one's messages reach.
import { quote } from '../common/diagnostics';
import { usesMaxMessages } from '../rules/rule-types';
import { watches, type FlowGraph, type FlowNode } from './graph';
import { consumerSettingOf, maxInFlightOf, type InputSpec } from './inputs';
import type { Plan, Planned } from './plan';
import type { OutLink } from './schemas/duplicate';
import { CONSUMER_FIELDS } from './schemas/in-node';
import { isInService } from './schemas/mapping-rule';
import { SETTLE_NODE } from './schemas/node-types';
import { describeNode, isRule, neighboursOf } from './wiring';

/** An outlink that takes copies, with its duplicate node. */
export interface CopyLink {
  node: FlowNode;
  link: OutLink;
}

/** What an in-node reads for one rule, or for itself. */
export interface Origin extends Pick<InputSpec, 'reader' | 'rule'> {
  /** The rule, or the in-node if it reads for itself. It gets the problems. */
  owner: Planned<unknown>;
  /** Undefined if a setting that decides it is invalid, or an unknown variable. */
  window: number | undefined;
  /** The ids of the nodes that the in-node gives its messages to. */
  first: string[];
  /** The enabled nodes that its messages or their copies can reach. */
  reached: Set<FlowNode>;
  /** Those that get copies for which it does not wait, with the outlink that they come from. */
  unguaranteed: Map<FlowNode, CopyLink>;
}

export const describeLink = ({ node, link }: CopyLink): string =>
  `the outlink ${quote(link.name)} of ${describeNode(node)}`;

/** False for a node that passes nothing on. */
export function isActive({ rules }: Plan, { id, disabled }: FlowNode): boolean {
  const rule = rules.get(id);
  return !disabled && (!rule || isInService(rule.settings));
}

/** A link call's second list of wires is its target. A dynamic one takes that from each message. */
export const isDynamicCall = ({ type, saved }: FlowNode): boolean =>
  type === 'link call' && saved.linkType === 'dynamic';

/** Any other catch flow has no bearing on when a message is acknowledged. */
export function settlingCatchNodes(graph: FlowGraph): FlowNode[] {
  return [...graph.nodes.values()].filter(
    ({ type, wires }) =>
      type === 'catch' && graph.downstream(wires.flat()).some((node) => node.type === SETTLE_NODE),
  );
}

function reachFrom(
  plan: Plan,
  first: readonly string[],
  catchNodes: readonly FlowNode[],
): Pick<Origin, 'reached' | 'unguaranteed'> {
  const reached = new Set<FlowNode>();
  const unguaranteed = new Map<FlowNode, CopyLink>();
  const queue: { id: string; via?: CopyLink }[] = first.map((id) => ({ id }));
  const expectsCommit = first.some((id) => plan.graph.leadsToCommit(id));
  for (const { id, via } of queue) {
    const node = plan.graph.nodes.get(id);
    if (!node || !isActive(plan, node) || (via ? unguaranteed : reached).has(node)) continue;
    if (via) unguaranteed.set(node, via);
    else reached.add(node);
    const links = plan.duplicates.get(id)?.settings.outLinks;
    (isDynamicCall(node) ? node.wires.slice(0, 1) : node.wires).forEach((wires, port) => {
      const link = port > 0 ? links?.[port] : undefined;
      for (const next of wires)
        queue.push({ id: next, via: link && !link.guaranteed ? { node, link } : via });
    });
    for (const catchNode of catchNodes) if (watches(catchNode, node)) queue.push({ id: catchNode.id, via });
    for (const next of plan.graph.completeNodesOf(id))
      if (plan.graph.isAwaited(next, expectsCommit)) queue.push({ id: next, via });
  }
  return { reached: new Set([...reached, ...unguaranteed.keys()]), unguaranteed };
}

function windowOf(origin: Pick<Origin, 'reader' | 'rule'>): number | undefined {
  const problems = [...origin.reader.problems, ...(origin.rule?.problems ?? [])];
  const isUnknown = problems.some(({ field }) => field === 'maxInFlight' || field === 'maxMessages');
  return isUnknown ? undefined : maxInFlightOf(origin);
}

/** It includes those that are invalid, since in the editor that may be for a variable that only the runtime knows. */
export function originsIn(plan: Plan): Origin[] {
  const { graph, readers, rules } = plan;
  const catchNodes = settlingCatchNodes(graph);
  const originOf = (reader: Origin['reader'], rule: Origin['rule'], first: string[]): Origin => ({
    reader,
    rule,
    owner: rule ?? reader,
    first,
    window: windowOf({ reader, rule }),
    ...reachFrom(plan, first, catchNodes),
  });
  return [...readers.values()].flatMap((reader) => {
    if (reader.node.disabled) return [];
    if (reader.settings.kind !== 'rules') return originOf(reader, undefined, reader.node.wires[0] ?? []);
    const neighbours = neighboursOf(graph, reader.node, { enabledOnly: true });
    // The other nodes on its wires get the messages of every rule.
    const taps = neighbours.filter((node) => !isRule(node)).map(({ id }) => id);
    return neighbours
      .flatMap((node) => (isActive(plan, node) ? (rules.get(node.id) ?? []) : []))
      .map((rule) => originOf(reader, rule, [...taps, rule.node.id]));
  });
}

/** The settings that keep its window below `size`, each with the node that has it. */
export function settingsBelow(origin: Origin, size: number): { field: string; text: string }[] {
  const { reader, rule, owner } = origin;
  const isDefault = (value: number): boolean => value === CONSUMER_FIELDS.maxInFlight.default;
  const isInherited = rule && isDefault(rule.settings.maxInFlight) && !isDefault(reader.settings.maxInFlight);
  const settings = [];
  if (consumerSettingOf(origin, 'maxInFlight') < size) {
    const text = `Max in flight on ${describeNode((isInherited ? reader : owner).node)}`;
    settings.push({ field: 'maxInFlight', text });
  }
  if (rule?.mapping && usesMaxMessages(rule.mapping.type) && rule.settings.maxMessages < size)
    settings.push({ field: 'maxMessages', text: `Max messages on ${describeNode(rule.node)}` });
  return settings;
}
