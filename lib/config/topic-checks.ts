import { error, isError, quote, warning, type Finding } from '../common/diagnostics';
import { uniqueBy } from '../common/records';
import { sharesAddress, overlap, stemOf, subtreeFilter } from '../rules/names';
import { labelOfValue, TOPIC_ATTRIBUTES, type DefinedKey, type Topic } from '../topology/attributes';
import { isWithin } from '../topology/inheritance';
import { Clusters, TopicReach, topicUsesOf, type Subscribing, type TopicUse } from './clusters';
import type { Plan, Planned, PlannedEnd } from './plan';
import { problemAt } from './schemas/fields';
import type { InSettings } from './schemas/in-node';
import { isInService } from './schemas/mapping-rule';
import { describeNode } from './wiring';

const DELIVERIES = [
  { key: 'pmsgdlv', messages: 'persistent messages' },
  { key: 'npmsgdlv', messages: 'non-persistent messages' },
] as const;

const named = ({ topicName }: Topic): string => `the cluster topic ${quote(topicName)}`;

/** The queue manager is not asked, and may differ from a topic that is not applied. */
const inhibitedInFlow = (topic: Topic, queueManager: string): string =>
  `as this flow says that on ${queueManager} ${named(topic)} inhibits that`;

/** The cure: what to change in the dialog of the topic that was just named. */
function setIts(key: DefinedKey, value: string): string {
  const attribute = TOPIC_ATTRIBUTES[key];
  return `Set its ${quote(attribute.label)} to ${quote(labelOfValue(attribute, value))}`;
}

/** Names the branch that an object affects, or is blank if it affects every message. */
const branch = (reach: TopicReach, { topicString }: Topic): string =>
  isWithin(reach.stem, topicString) ? '' : ` under ${quote(topicString)}`;

/** `whom` is the subscription that a delivery option lets MQ skip. */
function skippedSubscriptions(reach: TopicReach, whom: string, durable: boolean): Finding[] {
  const skippingValues = durable ? ['ALLAVAIL'] : ['ALLAVAIL', 'ALLDUR'];
  return DELIVERIES.flatMap(({ key, messages }) =>
    reach.setters(key, ...skippingValues).map((topic) => {
      const reason = `can lose ${messages}${branch(reach, topic)} without an error, as ${named(topic)} lets MQ skip ${whom} that is full`;
      return warning('FULL_SUBSCRIPTION_SKIPPED', reason, `${setIts(key, durable ? 'ALLDUR' : 'ALL')}.`);
    }),
  );
}

/** `effect` starts the sentence. The opposite scope matters only where a cluster shares the topic. */
function localScopes(reach: TopicReach, own: 'pubscope' | 'subscope', effect: string): Finding[] {
  const isShared = ({ topicString }: Topic): boolean =>
    reach.values.cluster.value !== '' || reach.valuesAt(topicString).cluster.value !== '';
  return (['pubscope', 'subscope'] as const).flatMap((key) => {
    // A subscription takes its scope from its stem, whatever lies below.
    const isOwnSubscription = key === 'subscope' && own === key;
    return reach
      .setters(key, 'QMGR')
      .filter((topic) => (key === own || isShared(topic)) && !(isOwnSubscription && branch(reach, topic)))
      .map((topic) => {
        const reason = `${effect}, as ${named(topic)} keeps ${key === 'pubscope' ? 'publications' : 'subscriptions'}${branch(reach, topic)} on one queue manager`;
        return warning('SCOPE_IS_LOCAL', reason, `${setIts(key, 'ALL')} to span the cluster.`);
      });
  });
}

function blockedWildcards(reach: TopicReach): Finding[] {
  return reach.below
    .filter(({ wildcard }) => wildcard === 'BLOCK')
    .map((topic) => {
      const cure = `${setIts('wildcard', 'PASSTHRU')}, or subscribe to that branch as well.`;
      const reason = `gets nothing${branch(reach, topic)}, as ${named(topic)} blocks wildcards`;
      return warning('WILDCARD_BLOCKED', reason, cure);
    });
}

function lateProxies(reach: TopicReach): Finding[] {
  if (reach.values.subscope.value === 'QMGR') return [];
  return reach.clustered
    .filter((topic) => !reach.isForced(reach.stem) && !reach.isForced(topic.topicString))
    .map((topic) => {
      const reason = `can miss early publications, as ${named(topic)} tells other queue managers of a subscription only at first use`;
      return warning('PROXY_SUBSCRIPTION_LATE', reason, `${setIts('proxysub', 'FORCE')}.`);
    });
}

function inhibitedDurability(reach: TopicReach, queueManager: string): Finding[] {
  const topic = reach.setter('dursub', 'NO');
  if (!topic) return [];
  const reason = `waits unless its subscription on ${queueManager} exists already, as ${named(topic)} inhibits new durable ones`;
  const cure = `${setIts('dursub', 'YES')}, or clear Durable here and miss what is published while it is not connected.`;
  return [warning('DURABLE_INHIBITED', reason, cure)];
}

function subscribingFindings(reach: TopicReach, queueManager: string, durable: boolean): Finding[] {
  const inhibitor = reach.setter('sub', 'DISABLED');
  if (inhibitor) {
    const reason = `cannot be subscribed to, ${inhibitedInFlow(inhibitor, queueManager)}`;
    return [error('SUBSCRIBE_INHIBITED', reason, `${setIts('sub', 'ENABLED')}, or choose another topic.`)];
  }
  return [
    ...(durable ? inhibitedDurability(reach, queueManager) : []),
    ...blockedWildcards(reach),
    ...localScopes(reach, 'subscope', `misses what is published beyond ${queueManager}`),
    ...skippedSubscriptions(reach, 'a subscription', durable),
    ...lateProxies(reach),
  ];
}

function deferredPersistence(reach: TopicReach): Finding[] {
  const { value, from } = reach.values.defpsist;
  const [nearest] = reach.above;
  // With no object above it, nothing is known: a site may have changed the base topic.
  const own = value === 'NO' && nearest ? [reach.setter('defpsist', 'NO') ? from : nearest] : [];
  return [...own, ...reach.below.filter(({ defpsist }) => defpsist === 'NO')].map((topic) => {
    const reason = `gets only non-persistent messages${branch(reach, topic)}, which a restart of MQ loses, as mq-out leaves persistence to ${named(topic)}`;
    return warning('NOT_PERSISTENT', reason, `${setIts('defpsist', 'YES')}, or let the message decide.`);
  });
}

function publishingFindings(reach: TopicReach, queueManager: string, defers: boolean): Finding[] {
  const cure = `${setIts('pub', 'ENABLED')}, or choose another topic.`;
  const inhibitor = reach.setter('pub', 'DISABLED');
  if (inhibitor) {
    const reason = `cannot be published to, ${inhibitedInFlow(inhibitor, queueManager)}`;
    return [error('PUBLISH_INHIBITED', reason, cure)];
  }
  return [
    ...reach.setters('pub', 'DISABLED').map((topic) => {
      const effect = `takes no message${branch(reach, topic)}, and one such holds up those behind it`;
      return warning('PUBLISH_INHIBITED', `${effect}, as ${named(topic)} inhibits publishing`, cure);
    }),
    ...localScopes(reach, 'pubscope', `does not reach subscribers beyond ${queueManager}`),
    ...skippedSubscriptions(reach, 'any subscription', true),
    ...(defers ? deferredPersistence(reach) : []),
  ];
}

function findingsOf(use: TopicUse, reach: TopicReach, queueManager: string): Finding[] {
  return use.field === 'source'
    ? subscribingFindings(reach, queueManager, use.durable)
    : publishingFindings(reach, queueManager, use.site?.settings.deferPersistence === true);
}

const PICK = 'clusterTopic';

/** A subscription that an `mq-in` will make. */
interface Subscriber extends Subscribing {
  site: PlannedEnd<InSettings>;
  reach: TopicReach;
}

/** The cluster through which what is published at `one` reaches `other` as well. */
function clusterBetween(one: Subscriber, other: Subscriber): string | undefined {
  if (other.reach.values.subscope.value === 'QMGR') return undefined;
  const { reach } = one;
  // Where two stems overlap, the overlap starts at the longer one.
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

/** How both get the same publication, as the end of a sentence. Undefined if they do not. */
function describeOverlap(one: Subscriber, other: Subscriber, clusters: Clusters): string | undefined {
  if (one.site === other.site || !overlap(one.filter, other.filter)) return undefined;
  if (sharesAddress(one.site.addresses, other.site.addresses)) {
    // Outside the flow's topic objects, two subscribers are ordinary publish/subscribe and need no warning.
    const isDescribed = [one, other].some(({ reach }) => reach.above.length > 0);
    return isDescribed && one.subLevel === other.subLevel ? `on ${one.site.queueManager}` : undefined;
  }
  for (const from of [one, other]) {
    const to = from === one ? other : one;
    const cluster = clusterBetween(from, to);
    if (cluster === undefined) continue;
    if (clusters.of(to.site).includes(cluster)) return `through the cluster ${quote(cluster)}`;
    if (one.owner === other.owner) return `if ${to.site.queueManager} is in the cluster ${quote(cluster)}`;
  }
  return undefined;
}

/** Warns where another `mq-in` gets the publications of `one` too. */
function sharedPublication(
  one: Subscriber,
  all: readonly Subscriber[],
  clusters: Clusters,
): Finding | undefined {
  for (const [index, other] of all.entries()) {
    // Report a pair of one rule's in-nodes only once.
    if (other.owner === one.owner && index < all.indexOf(one)) continue;
    const how = describeOverlap(one, other, clusters);
    if (!how) continue;
    const both = `${describeNode(one.site.node)} and ${describeNode(other.site.node)}`;
    const cure =
      one.owner === other.owner
        ? 'The rule then forwards it twice. Unwire one of the two.'
        : 'If it should be handled once, keep one of the two.';
    return warning('READ_TWICE', `is read twice: ${both} each get the same publication ${how}`, cure);
  }
  return undefined;
}

export const hasErrorAt = ({ problems }: Planned<unknown>, ...fields: string[]): boolean =>
  problems.some((problem) => isError(problem) && fields.includes(problem.field));

/** A rule is checked once for each of its in-nodes or out-nodes, so the same finding can come up twice. */
export function reportOnce(
  { problems }: Planned<unknown>,
  field: string,
  finding: Finding | undefined,
): void {
  const problem = finding && problemAt(field, finding);
  if (problem && !problems.some(({ message }) => message === problem.message)) problems.push(problem);
}

function checkPick({ owner, picked, filter, field, site }: TopicUse, clusters: Clusters): void {
  if (!picked || hasErrorAt(picked, 'topicString', 'connection', 'cluster')) return;
  const { topicName, topicString } = picked.settings;
  if (!isWithin(stemOf(filter), topicString)) {
    const reason = `is outside the cluster topic ${quote(topicName)}`;
    const cure = `Start it with ${quote(topicString)}, or pick no cluster topic.`;
    reportOnce(owner, field, error('OUTSIDE_CLUSTER_TOPIC', reason, cure));
  } else if (picked.node.disabled) {
    const reason = 'is disabled, so nothing is checked against it';
    reportOnce(owner, PICK, warning('CLUSTER_TOPIC_DISABLED', reason, 'Enable it, or pick none.'));
  } else if (
    site?.addresses.length &&
    !sharesAddress(site.addresses, picked.addresses) &&
    !clusters.sharing(picked)
  ) {
    const reason = `is on ${picked.queueManager} and in no cluster, so ${site.queueManager} does not know it`;
    const cure = 'Give it a cluster name, or pick another.';
    reportOnce(owner, PICK, error('CLUSTER_TOPIC_NOT_SHARED', reason, cure));
  }
}

/** Checks each rule, `mq-in` and `mq-out` against the topic objects of its queue manager. */
export function checkTopics(plan: Plan, clusters: Clusters): void {
  for (const owner of [...plan.rules.values(), ...plan.readers.values(), ...plan.writers.values()]) {
    const id = owner.settings.clusterTopic;
    if (id && !plan.topics.has(id))
      reportOnce(owner, PICK, error('NODE_MISSING', 'is not in the flow', 'Pick another, or none.'));
  }
  const subscribers: Subscriber[] = [];
  for (const use of topicUsesOf(plan).filter(({ owner, field }) => !hasErrorAt(owner, field))) {
    checkPick(use, clusters);
    // Until a rule is wired, its selected cluster topic gives its queue manager.
    const site = use.site ?? use.picked;
    if (!site) continue;
    const reach = new TopicReach(use.filter, clusters.topicsAt(site));
    for (const finding of findingsOf(use, reach, site.queueManager))
      reportOnce(use.owner, use.field, finding);
    if (use.field === 'source' && use.site) subscribers.push({ ...use, site: use.site, reach });
  }
  const running = subscribers.filter(({ owner }) => {
    const rule = plan.rules.get(owner.node.id);
    return !owner.problems.some(isError) && (!rule || isInService(rule.settings));
  });
  for (const one of running) reportOnce(one.owner, one.field, sharedPublication(one, running, clusters));
}

/**
 * The warnings that a queue manager's other topic objects add to the plan's, by node id. Errors are left
 * out, since MQ reports them by refusing. The flow's own objects are left to `check` and `apply`.
 */
export function liveTopicWarnings(
  plan: Plan,
  liveTopicsAt: (addresses: readonly string[]) => readonly Topic[] | undefined,
): { id: string; message: string }[] {
  return topicUsesOf(plan).flatMap((use) => {
    const { site, owner } = use;
    const live = site && !owner.problems.some(isError) && liveTopicsAt(site.addresses);
    if (!live) return [];
    const topics = uniqueBy([...site.topics, ...live], ({ topicName }) => topicName);
    const reach = new TopicReach(use.filter, topics);
    // A refused subscription shows in the status, and an existing one is not refused.
    const asked = use.field === 'source' && reach.setter('dursub', 'NO') ? { ...use, durable: false } : use;
    return findingsOf(asked, reach, site.queueManager)
      .filter((finding) => !isError(finding))
      .map((finding) => ({ id: owner.node.id, message: problemAt(use.field, finding).message }))
      .filter(({ message }) => !owner.problems.some((problem) => problem.message === message));
  });
}
