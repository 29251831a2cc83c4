import type { TopicSettings } from '../../../lib/settings/cluster-topic';
import { labelOfValue } from '../../../lib/topology/attribute';
import type { TopicHoldings } from '../../../lib/topology/compare-topic';
import { effectiveValues, type Effective } from '../../../lib/topology/inheritance';
import {
  AS_PARENT,
  BASE_TOPIC,
  INHERITED_KEYS,
  TOPIC_ATTRIBUTES,
  type Topic,
} from '../../../lib/topology/topic-attributes';
import type { Surroundings } from '../../editor/definition/surroundings';
import type { Form } from '../../editor/form';

/** In order of precedence. What the queue manager holds beats what is only described. */
function treeOf(topic: Topic, around: Surroundings<Topic>, holdings: TopicHoldings | undefined): Topic[] {
  const here = [...around.applied, ...(holdings?.topics ?? []), ...around.described];
  const clusters = [topic, ...here].map(({ cluster }) => cluster).filter(Boolean);
  const shared = around.elsewhere.filter(({ cluster }) => clusters.includes(cluster));
  return [topic, ...[...here, ...shared].filter(({ topicName }) => topicName !== topic.topicName)];
}

const sourceOf = ({ from }: Effective): string =>
  from === BASE_TOPIC ? `${from.topicName} (assumed)` : from.topicName;

/** Beside each "As parent", shows the value in force and the topic that sets it. */
export function showInheritedValues(
  form: Form,
  topic: TopicSettings,
  around: Surroundings<Topic>,
  holdings: TopicHoldings | undefined,
): void {
  const effective = effectiveValues(topic.topicString, treeOf(topic, around, holdings));
  for (const key of INHERITED_KEYS) {
    const words = `${labelOfValue(TOPIC_ATTRIBUTES[key], effective[key].value)}, from ${sourceOf(effective[key])}`;
    form.part(`note-${key}`).text(topic[key] === AS_PARENT ? words : '');
  }
  const { cluster, clroute } = effective;
  const route = labelOfValue(TOPIC_ATTRIBUTES.clroute, clroute.value);
  const whenBlank = cluster.value
    ? `In the cluster ${cluster.value}, from ${sourceOf(cluster)}, with the route ${route}.`
    : 'Blank: the topic is known to this queue manager only.';
  form.part('note-cluster').text(topic.cluster ? '' : whenBlank);
}
