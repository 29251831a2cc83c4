import { Fault } from '../../delivery/fault';
import type { PlannedEnd } from '../../flow/plan';
import { describeNode } from '../../flow/wiring';
import { quote } from '../../rules/problem';
import type { Side } from '../../rules/rule-types';
import type { Saved } from '../../settings/fields';
import { IN_NODES, OUT_NODES, SAVED_VERSION, SERVER_FIELDS } from '../../settings/node-types';
import type { Draft } from './draft';
import type { FlowView, RuleView } from './from-flow';
import type { Row } from './layout';

/** An in-node or out-node that a rule should have. */
export interface WantedEnd {
  side: Side;
  /** The id of its configuration node, and what that is called. */
  server: string;
  name: string;
  /** For a new node. */
  properties?: Saved;
}

const serves = (end: PlannedEnd<unknown>, { side, server }: WantedEnd): boolean =>
  end.side === side && end.server === server;

const areAsWanted = (ends: readonly PlannedEnd<unknown>[], wanted: readonly WantedEnd[]): boolean =>
  ends.length === wanted.length && wanted.every((end, index) => ends[index] && serves(ends[index], end));

function takeServing<E extends PlannedEnd<unknown>>(spare: E[], wanted: WantedEnd): E | undefined {
  const index = spare.findIndex((end) => serves(end, wanted));
  return index < 0 ? undefined : spare.splice(index, 1)[0];
}

/** Gives a rule its own in-nodes and out-nodes. One that also serves others only gains or loses a wire. */
export class RuleEnds {
  constructor(
    private readonly draft: Draft,
    private readonly id: string,
    private readonly row: Row,
    /** The flow and the rule before the edit, unless the rule is new. */
    private readonly before?: { flow: FlowView; rule: RuleView },
  ) {}

  setSources(wanted: readonly WantedEnd[]): void {
    const spare = [...(this.before?.rule.sources ?? [])];
    if (areAsWanted(spare, wanted)) return;
    const senders = this.draft.sendersTo(this.id).map(({ id }) => id);
    const distant = spare.find(({ node }) => !senders.includes(node.id));
    if (distant) throw this.#drawnByHand(`${describeNode(distant.node)} reaches it through other nodes`);

    wanted.forEach((end, index) => {
      const place = this.row.source(`from ${end.name}`, index, wanted.length);
      const kept = takeServing(spare, end)?.node;
      if (!kept) {
        this.#add(IN_NODES, end, { name: `from ${end.name}`, kind: 'rules', ...place, wires: [[this.id]] });
        return;
      }
      // The order of the file is the order of the rule's connections.
      this.draft.moveToEnd(kept.id);
      if (kept.wires.flat().length === 1) this.draft.change(kept.id, { ...place });
    });
    for (const { node } of spare) {
      if (node.wires.flat().length === 1) this.draft.remove(node.id);
      else this.draft.unwire(node.saved, this.id);
    }
  }

  setSinks(wanted: readonly WantedEnd[]): void {
    const spare = this.before?.rule.sinks.flat() ?? [];
    if (areAsWanted(spare, wanted)) return;
    const wired = (this.draft.get(this.id)?.wires ?? []).flat();
    const others = wired.filter((id) => !spare.some(({ node }) => node.id === id));
    if (others.some((id) => this.before?.flow.plan.graph.feedsCommit(id)))
      throw this.#drawnByHand('its messages pass through other nodes on their way out');

    const ids = wanted.map((end, index) => {
      const place = this.row.sink(`to ${end.name}`, index, wanted.length);
      const kept = takeServing(spare, end)?.node;
      if (!kept)
        return this.#add(OUT_NODES, end, { name: `to ${end.name}`, kind: 'rule', ...place, wires: [] });
      if (this.draft.sendersTo(kept.id).length === 1) this.draft.change(kept.id, { ...place });
      return kept.id;
    });
    // What is left are taps, such as a debug node, which go on seeing every message.
    const taps = [...new Set(others)];
    this.draft.change(this.id, { outputs: ids.length, wires: ids.map((id) => [id, ...taps]) });
    for (const { node } of spare) if (this.draft.sendersTo(node.id).length === 0) this.draft.remove(node.id);
  }

  #add(types: Readonly<Record<Side, string>>, { side, server, properties }: WantedEnd, own: Saved): string {
    const common = { z: this.draft.get(this.id)?.z, version: SAVED_VERSION, [SERVER_FIELDS[side]]: server };
    return this.draft.add(types[side], `${this.id} ${server}`, { ...common, ...properties, ...own }).id;
  }

  #drawnByHand(why: string): Fault {
    const name = quote(this.before?.rule.rule.Name);
    return new Fault('config', `the rule ${name} cannot be rewired, as ${why}`, 'Rewire it in the editor.');
  }
}
