import { meet } from '../rules/transitive';
import { isVariable, type Saved } from '../settings/fields';
import { givesUpSubscription } from '../settings/mapping-rule';
import type { FlowGraph } from './graph';
import { intakesOf, subscriptionOf, type Subscription } from './intakes';
import { canStart, type Plan } from './plan';

/** What a flow means for a subscription that was made earlier. */
export type Fate =
  /** The flow wants it as it is, perhaps under other node ids. */
  | { kind: 'wanted'; as: Subscription }
  /** Its owner is disabled or invalid, and may want it again. */
  | { kind: 'dormant' }
  /** Only the server's address changed, which may or may not be another server. */
  | { kind: 'moved'; to: Subscription }
  /** Its owner now wants another subscription, or none. */
  | { kind: 'replaced' }
  /** Its rule is there, but no in-node reads for it. */
  | { kind: 'unwired' }
  | { kind: 'ownerless' };

/** True when a server would take the two for one. */
export function isSameSlot(one: Subscription, other: Subscription): boolean {
  return one.side === other.side && one.name === other.name && meet(one.addresses, other.addresses);
}

/** True when the one could go on as the other, with its backlog. */
export function asksTheSame(one: Subscription, other: Subscription): boolean {
  return (['protocol', 'name', 'filter', 'selector', 'level', 'group'] as const).every(
    (field) => one[field] === other[field],
  );
}

/** `isUsable` tells whether a configuration node is running with valid settings. */
export function fatesIn(
  plan: Plan,
  isUsable: (server: string) => boolean,
): (subscription: Subscription) => Fate {
  const readers = [...plan.readers.values()].filter(({ server }) => isUsable(server));
  const wanted = readers
    .flatMap((reader) => intakesOf(plan, reader))
    .filter(({ rule }) => !rule || !givesUpSubscription(rule.settings))
    .flatMap((intake) => subscriptionOf(intake) ?? []);

  return (subscription) => {
    const alike = wanted.filter((other) => asksTheSame(subscription, other));
    const same = alike.find((other) => isSameSlot(subscription, other));
    if (same) return { kind: 'wanted', as: same };

    const rule = plan.rules.get(subscription.owner);
    const owner = rule ?? plan.readers.get(subscription.owner);
    if (!owner) return { kind: 'ownerless' };
    if (owner.node.disabled || !canStart(owner)) return { kind: 'dormant' };
    const ownReaders = rule?.readers ?? [...plan.readers.values()].filter((reader) => reader === owner);
    const asleep = ownReaders.filter(
      (reader) => reader.node.disabled || !canStart(reader) || !isUsable(reader.server),
    );
    if (asleep.some(({ node }) => node.id === subscription.reader)) return { kind: 'dormant' };
    if (rule && givesUpSubscription(rule.settings)) return { kind: 'replaced' };
    if (asleep.length === ownReaders.length) return { kind: 'unwired' };

    const readerStays = ownReaders.some(({ node }) => node.id === subscription.reader);
    const to = alike.find((other) => !readerStays || other.reader === subscription.reader);
    return to ? { kind: 'moved', to } : { kind: 'replaced' };
  };
}

/**
 * Whether the user meant a subscription to go, where its fate says that it should. `before` is the
 * flow that a deploy replaced; at start-up there is none. A missing owner may be a wrong flow file,
 * and a changed variable a slip, so neither removes a backlog until a deploy confirms it.
 */
export function isIntended(
  { owner, reader, group }: Subscription,
  plan: Plan,
  before: FlowGraph | undefined,
): boolean {
  const { nodes } = plan.graph;
  if (!nodes.has(owner)) return before?.nodes.has(owner) === true;
  const involved = [owner, reader, plan.readers.get(reader)?.server ?? ''];
  const savedAs = (graph: FlowGraph, id: string): Saved => graph.nodes.get(id)?.saved ?? {};
  const isEdited = (id: string): boolean =>
    before !== undefined && JSON.stringify(savedAs(before, id)) !== JSON.stringify(savedAs(plan.graph, id));
  const hasVariable = (id: string): boolean => Object.values(savedAs(plan.graph, id)).some(isVariable);
  // A member's name also holds the instance id, which can change like a variable.
  return involved.some(isEdited) || (group === undefined && !involved.some(hasVariable));
}
