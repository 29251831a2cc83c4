import { stemOf } from '../rules/filters';
import { error, isError, quote, warning, type Finding } from '../rules/problem';
import { meet } from '../rules/transitive';
import { problemAt } from '../settings/fields';
import { isInService } from '../settings/mapping-rule';
import { isWithin } from '../topology/inheritance';
import { Clusters, type Pick } from './clusters';
import type { Plan, Planned } from './plan';
import { sharedPublication, type Subscriber } from './shared-publications';
import { findingsOf } from './topic-findings';
import { TopicReach } from './topic-reach';
import { topicUsesOf, type TopicUse } from './topic-uses';

const PICK = 'clusterTopic';

const hasErrorAt = ({ problems }: { problems: Planned<unknown>['problems'] }, ...fields: string[]): boolean =>
  problems.some((problem) => isError(problem) && fields.includes(problem.field));

/** A rule has a use for each of its in-nodes or out-nodes, and they may find the same. */
export function reportOnce(
  { problems }: Planned<unknown>,
  field: string,
  finding: Finding | undefined,
): void {
  const problem = finding && problemAt(field, finding);
  if (problem && !problems.some(({ message }) => message === problem.message)) problems.push(problem);
}

export function clustersOf(plan: Plan): Clusters {
  const picks = topicUsesOf(plan).flatMap(({ site, picked: topic }): Pick[] =>
    site && topic ? [{ site, topic }] : [],
  );
  return new Clusters(plan, picks);
}

function checkPick({ owner, picked, filter, field, site }: TopicUse, clusters: Clusters): void {
  if (!picked || hasErrorAt(picked, 'topicString', 'connection', 'cluster')) return;
  const { topicName, topicString } = picked.settings;
  if (!isWithin(stemOf(filter), topicString)) {
    const cause = `is outside the cluster topic ${quote(topicName)}.`;
    reportOnce(
      owner,
      field,
      error(`${cause} Start it with ${quote(topicString)}, or pick no cluster topic.`),
    );
  } else if (picked.node.disabled) {
    reportOnce(
      owner,
      PICK,
      warning('is disabled, so nothing is checked against it. Enable it, or pick none.'),
    );
  } else if (site?.addresses.length && !meet(site.addresses, picked.addresses) && !clusters.sharing(picked)) {
    const cause = `is on ${picked.queueManager} and in no cluster, so ${site.queueManager} does not know it.`;
    reportOnce(owner, PICK, error(`${cause} Give it a cluster name, or pick another.`));
  }
}

/** Checks each rule, `mq-in` and `mq-out` against the topic objects of its queue manager. */
export function checkTopics(plan: Plan, clusters: Clusters): void {
  for (const owner of [...plan.rules.values(), ...plan.readers.values(), ...plan.writers.values()]) {
    const id = owner.settings.clusterTopic;
    if (id && !plan.topics.has(id))
      reportOnce(owner, PICK, error('is not in the flow. Pick another, or none.'));
  }
  const subscribers: Subscriber[] = [];
  for (const use of topicUsesOf(plan).filter(({ owner, field }) => !hasErrorAt(owner, field))) {
    checkPick(use, clusters);
    // Until a rule is wired, the topic that it picks tells where it will work.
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
