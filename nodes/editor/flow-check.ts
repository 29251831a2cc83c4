import { findBacklogLosses, type BacklogLoss } from '../../lib/flow/backlog-loss';
import { canStart, planFlow, type Plan } from '../../lib/flow/plan';
import type { SavedNode } from '../../lib/flow/saved-flow';
import type { FieldProblem } from '../../lib/rules/problem';
import type { Saved } from '../../lib/settings/fields';
import { flows, runsAs } from './flows';
import type { FormerPorts } from './form';

export interface Verdict {
  /** Those of the node itself, and those between it and others. */
  problems: FieldProblem[];
  losses: BacklogLoss[];
  /** Of the whole flow, with the edits. */
  plan?: Plan;
}

function withEdits(flow: RED.Flow, saved: SavedNode, edits: Saved, ports?: FormerPorts): RED.Flow {
  const outputs = typeof edits.outputs === 'number' ? edits.outputs : undefined;
  const moved = ports?.map((former) => (former === undefined ? [] : (saved.wires?.[former] ?? [])));
  const draft = { ...saved, ...edits, wires: moved ?? saved.wires?.slice(0, outputs) };
  // Of two rules with one name the later is refused, and that should be the one that is being renamed.
  if ('name' in edits) return [...flow.filter((node) => node !== saved), draft];
  return flow.map((node) => (node === saved ? draft : node));
}

function judge(current: RED.Flow, { id, type }: RED.Node, edits: Saved, ports?: FormerPorts): Verdict {
  // A new configuration node joins the flow only when its dialog is done.
  const saved = current.find((node) => node.id === id) ?? { id, type };
  const flow = current.includes(saved) ? current : [...current, saved];
  const name = edits.name ?? saved.name;
  const incumbents = [...flows.deployed.rules.values()]
    .filter((rule) => canStart(rule) && !rule.node.disabled)
    .filter((rule) => !runsAs(id, rule.node.id) || rule.settings.name === name)
    .map((rule) => rule.node.id);
  const plan = planFlow(withEdits(flow, saved, edits, ports), { incumbents: new Set(incumbents) });
  return {
    plan,
    problems: [
      ...plan.rules.values(),
      ...plan.readers.values(),
      ...plan.writers.values(),
      ...plan.duplicates.values(),
      ...plan.topics.values(),
      ...plan.aliases.values(),
    ]
      .filter(({ node }) => runsAs(id, node.id))
      .flatMap(({ problems }) => problems),
    losses: findBacklogLosses(flows.deployed, plan).filter(({ edited }) => runsAs(id, edited)),
  };
}

/** Judges one node's unsaved edits within the whole flow. One key raises several events, but is judged once. */
export class FlowCheck {
  readonly #node: RED.Node;
  #last: { flow: RED.Flow; edits: string; verdict: Verdict } | undefined;

  constructor(node: RED.Node) {
    this.#node = node;
  }

  check(edits: Saved, ports?: FormerPorts): Verdict {
    const [flow, key] = [flows.current, JSON.stringify([edits, ports])];
    if (this.#last?.flow !== flow || this.#last.edits !== key)
      this.#last = { flow, edits: key, verdict: judge(flow, this.#node, edits, ports) };
    return this.#last.verdict;
  }
}
