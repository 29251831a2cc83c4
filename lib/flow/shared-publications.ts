import { overlap, subtreeFilter } from '../rules/filters';
import { quote, warning, type Finding } from '../rules/problem';
import { meet } from '../rules/transitive';
import type { InSettings } from '../settings/in-node';
import { isWithin } from '../topology/inheritance';
import type { Clusters } from './clusters';
import type { PlannedEnd } from './plan';
import type { TopicReach } from './topic-reach';
import type { Subscribing } from './topic-uses';
import { describeNode } from './wiring';

/** A subscription that an `mq-in` will make. */
export interface Subscriber extends Subscribing {
  site: PlannedEnd<InSettings>;
  reach: TopicReach;
}

/** The cluster through which what is published at `one` reaches `other` as well. */
function crossing(one: Subscriber, other: Subscriber): string | undefined {
  if (other.reach.values.subscope.value === 'QMGR') return undefined;
  const { reach } = one;
  // Of two stems that overlap, the longer is where they start to.
  const start = isWithin(other.reach.stem, reach.stem) ? other.reach.stem : reach.stem;
  const branches = reach.below
    .map(({ topicString }) => topicString)
    .filter(
      (topicString) => overlap(other.filter, subtreeFilter(topicString)) && !isWithin(start, topicString),
    );
  return [start, ...branches]
    .map((topicString) => reach.valuesAt(topicString))
    .find(({ cluster, pubscope }) => cluster.value !== '' && pubscope.value !== 'QMGR')?.cluster.value;
}

/** How the two come to get one publication, as the end of a sentence. Undefined if they do not. */
function kinship(one: Subscriber, other: Subscriber, clusters: Clusters): string | undefined {
  if (one.site === other.site || !overlap(one.filter, other.filter)) return undefined;
  if (meet(one.site.addresses, other.site.addresses)) {
    // Away from the flow's topic objects, two subscribers are plain publish/subscribe.
    const isDescribed = [one, other].some(({ reach }) => reach.above.length > 0);
    return isDescribed && one.subLevel === other.subLevel ? `on ${one.site.queueManager}` : undefined;
  }
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    const cluster = crossing(from, to);
    if (cluster === undefined) continue;
    if (clusters.of(to.site).includes(cluster)) return `through the cluster ${quote(cluster)}`;
    if (one.owner === other.owner) return `if ${to.site.queueManager} is in the cluster ${quote(cluster)}`;
  }
  return undefined;
}

/** Warns where another `mq-in` gets the publications of `one` too. */
export function sharedPublication(
  one: Subscriber,
  all: readonly Subscriber[],
  clusters: Clusters,
): Finding | undefined {
  for (const [index, other] of all.entries()) {
    // A rule hears of a pair of its own in-nodes once.
    if (other.owner === one.owner && index < all.indexOf(one)) continue;
    const how = kinship(one, other, clusters);
    if (!how) continue;
    const both = `${describeNode(one.site.node)} and ${describeNode(other.site.node)}`;
    const cure =
      one.owner === other.owner
        ? 'The rule then forwards it twice. Unwire one of the two.'
        : 'If it should be handled once, keep one of the two.';
    return warning(`is read twice: ${both} each get the same publication ${how}. ${cure}`);
  }
  return undefined;
}
