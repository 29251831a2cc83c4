import { guaranteeOf } from '../config/guarantee';
import { inputSpecsOf, type InputSpec } from '../config/inputs';
import { canStart, type Plan } from '../config/plan';
import { givesUpSubscription } from '../config/schemas/mapping-rule';
import { entryOf, type StateEntry } from './entries';
import type { Use } from './registry';

/** The states that the input needs. None unless it is exactly once. */
export function entriesOf(plan: Plan, inputSpec: InputSpec): StateEntry[] {
  const guarantee = guaranteeOf(plan, inputSpec);
  if (guarantee.delivery !== 'exactly-once') return [];
  return guarantee.path.destinations.map((destination) =>
    entryOf(plan, inputSpec, guarantee.path, destination),
  );
}

/** What a plan does with each state. `running` are the inputs that have a consumer. */
export function usesIn(plan: Plan, running: readonly InputSpec[]): (entry: StateEntry) => Use {
  const keysOf = (inputSpecs: readonly InputSpec[]): Set<string> =>
    new Set(inputSpecs.flatMap((inputSpec) => entriesOf(plan, inputSpec)).map(({ key }) => key));
  const planned = [...plan.readers.values()].flatMap((reader) => inputSpecsOf(plan, reader));
  const runningKeys = keysOf(running);
  const plannedKeys = keysOf(planned.filter(({ rule }) => !rule || !givesUpSubscription(rule.settings)));
  return ({ key, owner, reader, session }) => {
    if (runningKeys.has(key)) return 'running';
    // Whatever reads its session now would repeat what the state says is committed.
    if (running.some(({ input }) => input.session === session)) return 'gone';
    const nodes = [plan.rules.get(owner) ?? plan.readers.get(owner), plan.readers.get(reader)];
    const isSuspended =
      nodes.every(Boolean) && nodes.some((one) => one && (one.node.disabled || !canStart(one)));
    return plannedKeys.has(key) || isSuspended ? 'kept' : 'gone';
  };
}
