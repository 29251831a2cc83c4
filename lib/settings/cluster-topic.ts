import { checkEnd, checkMqName } from '../rules/names';
import { warning, type Finding } from '../rules/problem';
import { DEFINED_KEYS, TOPIC_ATTRIBUTES } from '../topology/topic-attributes';
import { attributeFields, checkOwnName, checkPrintable, DEFINITION_FIELDS } from './definition';
import { checkChosen, readFields, type Reading, type Saved, type ValuesOf } from './fields';

export const TOPIC_FIELDS = { ...DEFINITION_FIELDS, ...attributeFields(TOPIC_ATTRIBUTES, DEFINED_KEYS) };

/** Also a `Topic` of lib/topology. */
export type TopicSettings = ValuesOf<typeof TOPIC_FIELDS>;

export function readClusterTopic(saved: Saved): Reading<TopicSettings> {
  return readFields(TOPIC_FIELDS, saved, (topic, report) => {
    report('connection', checkChosen(topic.connection));
    report('topicName', checkMqName(topic.topicName) ?? checkOwnName(topic.topicName));
    report('topicString', checkTopicString(topic.topicString));
    report('descr', checkPrintable(topic.descr, TOPIC_ATTRIBUTES.descr));
    if (topic.cluster) report('cluster', checkMqName(topic.cluster));
    else if (topic.clroute === 'TOPICHOST')
      report('clroute', warning('has no effect without a cluster name. Give one, or choose Direct.'));
  });
}

function checkTopicString(topicString: string): Finding | undefined {
  const flaw =
    checkPrintable(topicString, TOPIC_ATTRIBUTES.topicString) ??
    checkEnd(topicString, { side: 'mq', kind: 'topic' }, 'destination');
  if (flaw || !topicString.endsWith('/')) return flaw;
  return warning('ends with "/", which is a level of its own: "a/" is not above "a/b". Remove it.');
}
