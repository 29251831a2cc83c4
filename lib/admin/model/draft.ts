import type { SavedNode } from '../../flow/saved-flow';
import type { Saved } from '../../settings/fields';
import { fingerprint } from '../../text/fingerprint';

/** A copy of a flow's list of nodes, being edited. A node that no edit names stays the same object. */
export class Draft {
  readonly #nodes: Map<string, SavedNode>;

  /** `taken` are ids in use outside `flow`. */
  constructor(
    flow: readonly SavedNode[],
    private readonly taken?: ReadonlySet<string>,
  ) {
    this.#nodes = new Map(flow.map((node) => [node.id, node]));
  }

  get nodes(): SavedNode[] {
    return [...this.#nodes.values()];
  }

  get(id: string): SavedNode | undefined {
    return this.#nodes.get(id);
  }

  /**
   * The id is made from `identity`. Subscriptions are named after the ids of their servers' nodes,
   * so a flow that is made again from the same configuration finds its backlogs.
   */
  add(type: string, identity: string, properties: Saved): SavedNode {
    let id = fingerprint(`${type} ${identity}`);
    while (this.#nodes.has(id) || this.taken?.has(id)) id = fingerprint(id);
    const node = { id, type, ...properties };
    this.#nodes.set(id, node);
    return node;
  }

  /** A property given as undefined is taken away. */
  change(id: string, properties: Saved): void {
    const entries = Object.entries({ ...this.#nodes.get(id), ...properties });
    this.#nodes.set(id, Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as SavedNode);
  }

  moveToEnd(id: string): void {
    const node = this.#nodes.get(id);
    if (node && this.#nodes.delete(id)) this.#nodes.set(id, node);
  }

  sendersTo(id: string): SavedNode[] {
    return this.nodes.filter(({ wires }) => wires?.flat().includes(id));
  }

  unwire({ id, wires }: SavedNode, target: string): void {
    this.change(id, { wires: wires?.map((port) => port.filter((other) => other !== target)) });
  }

  /** Takes the node away, with the wires to it and its place in a group. A group goes with its last node. */
  remove(id: string): void {
    const group = this.#nodes.get(String(this.#nodes.get(id)?.g));
    if (group && Array.isArray(group.nodes)) {
      const nodes = group.nodes.filter((member) => member !== id);
      if (nodes.length > 0) this.change(group.id, { nodes });
      else this.remove(group.id);
    }
    for (const sender of this.sendersTo(id)) this.unwire(sender, id);
    this.#nodes.delete(id);
  }
}
