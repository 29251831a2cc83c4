import { isInService } from '../settings/mapping-rule';
import type { Plan, PlannedRule } from './plan';
import { isRule, outNodesOf } from './wiring';

/** The ids of the brokers and connections before and after a rule. */
function serversOf({ graph, readers, writers }: Plan, { node }: PlannedRule): string[] {
  return [...graph.upstream(node.id, (other) => !isRule(other)), ...outNodesOf(graph, node)]
    .filter(({ disabled }) => !disabled)
    .flatMap(({ id }) => (readers.get(id) ?? writers.get(id))?.server ?? []);
}

export function rulesInService({ rules }: Plan): PlannedRule[] {
  return [...rules.values()].filter(({ node, settings }) => isInService(settings) && !node.disabled);
}

/** The rules that a change to a broker or connection would restart. `isServer` knows it by its id. */
export function rulesLocking(plan: Plan, isServer: (id: string) => boolean): PlannedRule[] {
  return rulesInService(plan).filter((rule) => serversOf(plan, rule).some(isServer));
}
