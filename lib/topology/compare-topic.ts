import { keysOf } from './attribute';
import { changing, differencesOf, type Comparison, type Step } from './comparison';
import { DEFINED_KEYS, TOPIC_ATTRIBUTES, type LiveTopic, type Topic } from './topic-attributes';

/** The topic objects that a queue manager knows. */
export interface TopicHoldings {
  /** Blank where a group was asked for, and the name may not be read. */
  queueManager: string;
  /** Its own first, then the cluster's copies, so a name can repeat. */
  topics: LiveTopic[];
  /** Some may be missing, for lack of authority. */
  isPartial: boolean;
}

const CREATION: Step = {
  action: 'create',
  keys: ['topicString', ...keysOf(TOPIC_ATTRIBUTES, 'settable')],
};

export const isClusterCopy = ({ type }: LiveTopic): boolean => type === 'CLUSTER';

/** Only the cluster's copy of a topic has its state. Until there is one, the cluster has not heard of it. */
function withClusterState(own: LiveTopic, copies: readonly LiveTopic[], queueManager: string): LiveTopic {
  if (own.cluster === '') return { ...own, clstate: '' };
  const { clstate, clusqmgr, qmid } =
    copies.find((copy) => copy.clusqmgr === queueManager || queueManager === '') ?? own;
  return { ...own, type: 'CLUSTER', clstate: clstate ?? 'PENDING', clusqmgr, qmid };
}

export function compareTopic(wanted: Topic, { queueManager, topics }: TopicHoldings): Comparison {
  const named = topics.filter(({ topicName }) => topicName === wanted.topicName);
  const own = named.find((topic) => !isClusterCopy(topic));
  if (own) return compareWithOwn(wanted, withClusterState(own, named.filter(isClusterCopy), queueManager));

  const rival = topics.find((topic) => !isClusterCopy(topic) && topic.topicString === wanted.topicString);
  if (rival && wanted.topicString !== '') {
    const reason = `its topic string belongs to the topic ${rival.topicName}, and MQ allows one object for each`;
    const cure = 'Load that topic instead, or choose another string.';
    return { differences: [], obstacle: { key: 'topicString', reason, cure }, steps: [] };
  }
  // An object in no cluster is meant to override the cluster's topic of its name.
  const copy = wanted.cluster === '' ? undefined : named[0];
  return copy ? compareWithCopy(wanted, copy) : { differences: [], steps: [CREATION] };
}

/** A second host is only safe with an identical definition. */
function compareWithCopy(wanted: Topic, held: LiveTopic): Comparison {
  const host = held.clusqmgr || 'another queue manager';
  const differences = differencesOf(TOPIC_ATTRIBUTES, DEFINED_KEYS, wanted, held);
  if (differences.length === 0) return { held, host, differences, steps: [CREATION] };
  const reason = `${host} hosts this cluster topic with other values, and only its host can change it`;
  const cure = `Pick a connection to ${host}, or load its values.`;
  return { held, host, differences, obstacle: { key: 'connection', reason, cure }, steps: [] };
}

function compareWithOwn(wanted: Topic, held: LiveTopic): Comparison {
  const differences = differencesOf(TOPIC_ATTRIBUTES, DEFINED_KEYS, wanted, held);
  const keys = differences.map(({ key }) => key);
  const except = (...left: string[]): string[] => keys.filter((key) => !left.includes(key));
  if (keys.includes('topicString')) {
    const reason = `the topic ${held.topicName} exists with another topic string, which MQ never changes`;
    const cure = 'Choose another name, or have that topic deleted with DELETE TOPIC.';
    return { held, differences, obstacle: { key: 'topicString', reason, cure }, steps: [] };
  }
  if (!keys.includes('clroute') || held.cluster === '') return { held, differences, steps: changing(keys) };
  if (wanted.cluster === '')
    return { held, differences, steps: [...changing(except('clroute')), ...changing(['clroute'])] };
  const reason = 'MQ does not change the cluster route while the topic is in a cluster';
  const cure = 'Apply a blank cluster name, wait until the cluster has forgotten the topic, then set both.';
  const steps = changing(except('clroute', 'cluster'));
  return { held, differences, obstacle: { key: 'clroute', reason, cure }, steps };
}
