import { guaranteeOf } from '../../lib/config/guarantee';
import type { InputSpec } from '../../lib/config/inputs';
import type { Plan } from '../../lib/config/plan';
import type { Red } from './red';
import { logLine } from './status';

/** Warns when a deploy takes exactly once from a running rule or in-node, and the user did not ask for that. */
export class GuaranteeWatch {
  readonly #red: Red;
  /** The ids of those that were exactly once at all their inputs, after the last deploy. */
  #exact = new Set<string>();

  constructor(red: Red) {
    this.#red = red;
  }

  review(plan: Plan, running: readonly InputSpec[]): void {
    const ownerOf = ({ rule, reader }: InputSpec): string => (rule ?? reader).node.id;
    const exact = new Set(running.map(ownerOf));
    for (const input of running) {
      const [id, guarantee] = [ownerOf(input), guaranteeOf(plan, input)];
      if (guarantee.delivery === 'exactly-once') continue;
      exact.delete(id);
      if (guarantee.why.code === 'AT_LEAST_ONCE_CHOSEN' || !this.#exact.delete(id)) continue;
      const what = 'Delivery was exactly once, and is now at least once';
      this.#red.nodes.getNode(id)?.warn(logLine(what, guarantee.why));
    }
    this.#exact = exact;
  }
}
