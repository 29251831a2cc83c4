import type { Plan, Planned } from '../../flow/plan';
import { describeNode } from '../../flow/wiring';
import { isError } from '../../rules/problem';
import { Rejection } from './answers';

const enabledParts = ({ rules, readers, writers }: Plan): Planned<unknown>[] =>
  [...rules.values(), ...readers.values(), ...writers.values()].filter(({ node }) => !node.disabled);

/** An in-node with no out-node after it acknowledges all that it reads. */
function expectNoDrain(before: Plan, after: Plan): void {
  const drain = [...after.readers.values()].find(
    ({ node: { id, disabled }, settings }) =>
      !disabled && settings.kind !== 'rules' && before.graph.feedsCommit(id) && !after.graph.feedsCommit(id),
  );
  if (!drain) return;
  const fault = `The ${describeNode(drain.node)} would go on reading, with nowhere to deliver`;
  throw new Rejection('refused', `${fault}. Delete or rewire it in the editor first.`);
}

/**
 * Refuses an edit after which a node could not start, or messages would be thrown away. What was wrong already
 * does not count, except in the rule with the id `starting`.
 */
export function expectNoHarm(before: Plan, after: Plan, starting?: string): void {
  const known = new Map(
    enabledParts(before).map(({ node, problems }) => [node.id, problems.filter(isError)]),
  );
  known.delete(starting ?? '');
  // A loop is a fault of each of its rules, and the caller knows the one that it posted.
  const isPosted = ({ node }: Planned<unknown>): number => Number(node.id === starting);
  for (const { node, problems } of enabledParts(after).sort(
    (one, other) => isPosted(other) - isPosted(one),
  )) {
    const isNew = (field: string): boolean => !known.get(node.id)?.some((old) => old.field === field);
    const error = problems.find((problem) => isError(problem) && isNew(problem.field));
    if (!error) continue;
    const meaning = error.field === 'destination' ? 'badEnd' : 'refused';
    throw new Rejection(meaning, `The ${describeNode(node)} could not start: ${error.message}`);
  }
  expectNoDrain(before, after);
}
