import { readClusterTopic, TOPIC_FIELDS, type TopicSettings } from '../../lib/config/schemas/definitions';
import type { Saved } from '../../lib/config/schemas/fields';
import { SERVER_NODES, TOPIC_NODE } from '../../lib/config/schemas/node-types';
import {
  AS_PARENT,
  BASE_TOPIC,
  INHERITED_KEYS,
  labelOfValue,
  TOPIC_ATTRIBUTES,
  TOPIC_PAGES,
  type LiveTopic,
  type Topic,
} from '../../lib/topology/attributes';
import { compareTopic, isClusterCopy, type LiveTopics } from '../../lib/topology/compare';
import { effectiveValues, type Effective } from '../../lib/topology/inheritance';
import { topicMqsc } from '../../lib/topology/mqsc';
import { CLUSTER_STATES, sentencesOf } from '../../lib/topology/sync-status';
import {
  DefinitionView,
  MANAGE_OPTIONS,
  optionsOf,
  rowOf,
  otherDefinitionsOf,
  type DefinitionKind,
  type OtherDefinitions,
} from '../editor/definition/definition-view';
import type { Form } from '../editor/form';
import type { NodeSpec, Update } from '../editor/node-spec';

/** In order of precedence. The queue manager's own objects come before those that are only in the flow. */
function treeOf(topic: Topic, others: OtherDefinitions<Topic>, liveObjects: LiveTopics | undefined): Topic[] {
  const here = [...others.applied, ...(liveObjects?.topics ?? []), ...others.described];
  const clusters = [topic, ...here].map(({ cluster }) => cluster).filter(Boolean);
  const shared = others.elsewhere.filter(({ cluster }) => clusters.includes(cluster));
  return [topic, ...[...here, ...shared].filter(({ topicName }) => topicName !== topic.topicName)];
}

const sourceOf = ({ from }: Effective): string =>
  from === BASE_TOPIC ? `${from.topicName} (assumed)` : from.topicName;

/** Beside each "As parent", shows the value and the topic that sets it, and the queue manager's if that differs. */
function showInheritedValues(
  form: Form,
  topic: TopicSettings,
  others: OtherDefinitions<Topic>,
  liveObjects: LiveTopics | undefined,
): void {
  const effective = effectiveValues(topic.topicString, treeOf(topic, others, liveObjects));
  const live =
    liveObjects &&
    effectiveValues(
      topic.topicString,
      treeOf(topic, { ...others, applied: [], described: [], elsewhere: [] }, liveObjects),
    );
  for (const key of INHERITED_KEYS) {
    const wordsFor = (one: Effective): string =>
      `${labelOfValue(TOPIC_ATTRIBUTES[key], one.value)}, from ${sourceOf(one)}`;
    const words =
      live && live[key].value !== effective[key].value
        ? `In this flow: ${wordsFor(effective[key])}. On ${liveObjects.queueManager} now: ${wordsFor(live[key])}`
        : wordsFor(effective[key]);
    form.part(`note-${key}`).text(topic[key] === AS_PARENT ? words : '');
  }
  const { cluster, clroute } = effective;
  const route = labelOfValue(TOPIC_ATTRIBUTES.clroute, clroute.value);
  const whenBlank = cluster.value
    ? `In the cluster ${cluster.value}, from ${sourceOf(cluster)}, with the route ${route}.`
    : 'Blank: the topic is known to this queue manager only.';
  form.part('note-cluster').text(topic.cluster ? '' : whenBlank);
}

function loadable({ topics }: LiveTopics): Map<string, LiveTopic> {
  const isFirst = (topic: LiveTopic): boolean =>
    topics.find(({ topicName }) => topicName === topic.topicName) === topic;
  const wordsFor = (topic: LiveTopic): string =>
    `${topic.topicName} (${topic.topicString})${isClusterCopy(topic) ? `, hosted by ${topic.clusqmgr ?? 'another'}` : ''}`;
  const offered = topics.filter((topic) => !topic.topicName.startsWith('SYSTEM.') && isFirst(topic));
  return new Map(offered.map((topic) => [wordsFor(topic), topic]));
}

const KIND: DefinitionKind<TopicSettings, LiveTopics> = {
  noun: 'topic',
  table: TOPIC_ATTRIBUTES,
  path: 'topics',
  read: readClusterTopic,
  compare: compareTopic,
  loadable,
  mqsc: topicMqsc,
};

function layOut(root: JQuery): void {
  const pages = TOPIC_PAGES.map((page) => {
    const attributes = Object.entries(TOPIC_ATTRIBUTES).filter(([, attribute]) => attribute.page === page);
    return $('<div>', { 'data-tab': page }).append(attributes.map((entry) => rowOf(...entry)));
  });
  root.find('[data-part="pages"]').append(pages);
}

function prepare(form: Form, node: Saved): Update<TopicSettings> {
  const view = new DefinitionView(KIND, form, node);
  return (topic, flow) => {
    const others = otherDefinitionsOf(flow.plan.topics, flow.id);
    view.update(topic, others.queueManager);
    showInheritedValues(form, topic, others, view.liveObjects);
    const meaning = CLUSTER_STATES[view.comparison?.live?.clstate ?? ''];
    form.part('note-clstate').text(meaning ? sentencesOf(meaning) : '');
  };
}

export const clusterTopic: NodeSpec<TopicSettings> = {
  type: TOPIC_NODE,
  fields: TOPIC_FIELDS,
  read: readClusterTopic,
  hasUsers: false,
  references: { connection: SERVER_NODES.mq },
  options: { ...optionsOf(TOPIC_ATTRIBUTES), manage: MANAGE_OPTIONS },
  names: ({ connection: server }) => ({
    topicName: { server, use: 'topic object' },
    topicString: { server, use: 'topic string' },
  }),
  describe: ({ topicName, topicString }) => (topicName ? `${topicName} (${topicString})` : 'cluster topic'),
  layOut,
  prepare,
};
