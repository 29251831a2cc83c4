import { readClusterTopic, TOPIC_FIELDS, type TopicSettings } from '../../lib/settings/cluster-topic';
import type { Saved } from '../../lib/settings/fields';
import { SERVER_NODES, TOPIC_NODE } from '../../lib/settings/node-types';
import { compareTopic, isClusterCopy, type TopicHoldings } from '../../lib/topology/compare-topic';
import { topicMqsc } from '../../lib/topology/mqsc';
import { CLUSTER_STATES, sentencesOf } from '../../lib/topology/standing';
import { TOPIC_ATTRIBUTES, TOPIC_PAGES, type LiveTopic } from '../../lib/topology/topic-attributes';
import { DefinitionView, type DefinitionKind } from '../editor/definition/definition-view';
import { MANAGE_OPTIONS, optionsOf, rowOf } from '../editor/definition/rows';
import { surroundingsOf } from '../editor/definition/surroundings';
import type { Form } from '../editor/form';
import type { NodeSpec, Update } from '../editor/node-spec';
import { showInheritedValues } from './dialog/inherited-values';

function loadable({ topics }: TopicHoldings): Map<string, LiveTopic> {
  const isFirst = (topic: LiveTopic): boolean =>
    topics.find(({ topicName }) => topicName === topic.topicName) === topic;
  const wordsFor = (topic: LiveTopic): string =>
    `${topic.topicName} (${topic.topicString})${isClusterCopy(topic) ? `, hosted by ${topic.clusqmgr ?? 'another'}` : ''}`;
  const offered = topics.filter((topic) => !topic.topicName.startsWith('SYSTEM.') && isFirst(topic));
  return new Map(offered.map((topic) => [wordsFor(topic), topic]));
}

const KIND: DefinitionKind<TopicSettings, TopicHoldings> = {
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
    const around = surroundingsOf(flow?.plan.topics, flow?.id);
    view.update(topic, around.queueManager);
    showInheritedValues(form, topic, around, view.holdings);
    const meaning = CLUSTER_STATES[view.comparison?.held?.clstate ?? ''];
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
  describe: ({ topicName, topicString }) => (topicName ? `${topicName} (${topicString})` : 'cluster topic'),
  layOut,
  prepare,
};
