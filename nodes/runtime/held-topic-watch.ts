import { oneLine } from '../../lib/basics/words';
import type { Plan } from '../../lib/flow/plan';
import { heldTopicWarnings } from '../../lib/flow/held-topics';
import type { Member } from './member';
import type { Red } from './red';
import type { Topology } from './topology';

/** Warns each node, once, of what its queue manager's own topic objects can lose without a refusal. */
export class HeldTopicWatch implements Member {
  #plan: Plan | undefined;
  #logged = new Set<string>();

  constructor(
    private readonly red: Red,
    private readonly topology: Topology,
  ) {
    topology.onChange(() => this.#review());
  }

  prepare(): void {
    this.#plan = undefined;
  }

  apply(plan: Plan): void {
    this.#plan = plan;
    this.#review();
  }

  #review(): void {
    if (!this.#plan) return;
    const known = this.#logged;
    this.#logged = new Set();
    for (const { id, message } of heldTopicWarnings(this.#plan, (at) => this.topology.heldTopics(at))) {
      const key = `${id} ${message}`;
      if (!known.has(key) && !this.#logged.has(key)) this.red.nodes.getNode(id)?.warn(oneLine(message));
      this.#logged.add(key);
    }
  }
}
