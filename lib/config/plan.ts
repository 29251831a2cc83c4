import { isError, type FieldProblem } from '../common/diagnostics';
import type { Mapping } from '../rules/routing';
import type { Side } from '../rules/rule-types';
import type { Topic } from '../topology/attributes';
import type { Definitions } from './definitions';
import { FlowGraph, type FlowNode } from './graph';
import type { DuplicateSettings } from './schemas/duplicate';
import type { Saved } from './schemas/fields';
import type { InSettings } from './schemas/in-node';
import { isInService, type RuleSettings } from './schemas/mapping-rule';
import type { GetSettings } from './schemas/mq-get';
import type { OutSettings } from './schemas/out-node';
import type { RequestSettings } from './schemas/request';
import type { ServerInfo } from './server-info';
import type { RecordedSubscription } from './subscription';
import { isRule, outNodesOf } from './wiring';

export interface Planned<S> {
  node: FlowNode;
  settings: S;
  /** With any error among these, the node does not start. */
  problems: FieldProblem[];
}

/** An in-node or an out-node. */
export interface PlannedEnd<S> extends Planned<S>, ServerInfo {
  side: Side;
  /** The id of its configuration node. */
  server: string;
  /** Tells this Node-RED from others that run the same flow. */
  instance: string;
  /** Stands for all the instances that share its lock, in place of `instance`. */
  lockId?: string;
  /** The subscriptions that exist, and whether the flow has the node that made each. */
  recorded: { subscription: RecordedSubscription; hasOwner: boolean }[];
  /** The flow's topic objects that apply on its queue manager. */
  topics: Topic[];
  /** The cluster topic that it selects. */
  picked?: Topic;
  /** For an in-node that has its own source: the settings of the working rules that its messages can reach. */
  rulesFed?: RuleSettings[];
  /** For an in-node: the ids of its rules, or its own, for which it subscribes at QoS 2. */
  atQos2?: Set<string>;
}

export interface PlannedRule extends Planned<RuleSettings> {
  mapping: Mapping | undefined;
  /** As for an in-node. */
  lockId?: string;
  /** The in-nodes of kind `rules` that are wired to it, disabled or not. */
  readers: PlannedEnd<InSettings>[];
  /** The out-nodes that its messages can reach before another rule. */
  writers: PlannedEnd<OutSettings>[];
}

/** A whole saved flow, validated, by node id. The editor and the runtime both act on it. */
export interface Plan extends Definitions {
  graph: FlowGraph;
  /** With environment variables filled in, where that is known. */
  propertiesOf: (id: string) => Saved;
  readers: Map<string, PlannedEnd<InSettings>>;
  /** The `mq-get` nodes that take nothing. One that gets is among the readers. */
  lookups: Map<string, PlannedEnd<GetSettings>>;
  writers: Map<string, PlannedEnd<OutSettings>>;
  requests: Map<string, PlannedEnd<RequestSettings>>;
  rules: Map<string, PlannedRule>;
  /** Their problems leave out those of their rulesets, which lib/duplicate compiles. */
  duplicates: Map<string, Planned<DuplicateSettings>>;
}

export const canStart = ({ problems }: Planned<unknown>): boolean => !problems.some(isError);

/** The ids of the brokers and connections before and after a rule. */
function serversOf({ graph, readers, writers }: Plan, { node }: PlannedRule): string[] {
  return [...graph.upstream(node.id, (other) => !isRule(other)), ...outNodesOf(graph, node)]
    .filter(({ disabled }) => !disabled)
    .flatMap(({ id }) => (readers.get(id) ?? writers.get(id))?.server ?? []);
}

export function rulesInService({ rules }: Plan): PlannedRule[] {
  return [...rules.values()].filter(({ node, settings }) => isInService(settings) && !node.disabled);
}

/** The rules that a change to a broker or connection would restart. `isServer` identifies it by node id. */
export function rulesLocking(plan: Plan, isServer: (id: string) => boolean): PlannedRule[] {
  return rulesInService(plan).filter((rule) => serversOf(plan, rule).some(isServer));
}

/** The rules' names, by node id. Null matches any name. */
export type RunningRules = Record<string, string | null>;

export function runningRulesOf({ rules }: Plan): RunningRules {
  const running = [...rules.values()].filter((rule) => canStart(rule) && !rule.node.disabled);
  return Object.fromEntries(running.map(({ node, settings }) => [node.id, settings.name]));
}

/**
 * The running rules that keep their name in the next flow. A renamed rule has no claim on its new name
 * over a rule that has it.
 */
export function keepingTheirNames(running: RunningRules, nextNameOf: (id: string) => unknown): Set<string> {
  const isKept = (id: string): boolean => running[id] === null || running[id] === String(nextNameOf(id));
  return new Set(Object.keys(running).filter(isKept));
}

/** Maps the old id to the new for each rule that was cut and pasted, or moved into a subflow. */
export function movedRules(running: RunningRules, plan: Plan): Map<string, string> {
  const added = Object.entries(runningRulesOf(plan)).filter(([id]) => !Object.hasOwn(running, id));
  const removed = Object.entries(running).filter(([id]) => !plan.graph.nodes.has(id));
  return new Map(
    removed.flatMap(([from, name]) => added.flatMap(([to, other]) => (other === name ? [[from, to]] : []))),
  );
}

/** Every node that a plan has validated. */
export function plannedIn(plan: Plan): Planned<unknown>[] {
  const { rules, readers, writers, duplicates, topics, aliases } = plan;
  return [rules, readers, writers, plan.requests, plan.lookups, duplicates, topics, aliases].flatMap(
    (byId) => [...byId.values()],
  );
}
