import { quote } from '../../rules/problem';
import { isWithin } from '../../topology/inheritance';
import { AS_PARENT, BASE_TOPIC } from '../../topology/topic-attributes';
import type { Catalogue } from './catalogue';
import type { AttributesOf } from './object-types';
import { Objection } from './objection';
import { DEFAULT_TOPIC } from './stock';

type Attributes = AttributesOf<'TOPIC'>;

/** Throws the Objection that MQ has to a topic object with these attributes, if any. */
export function checkTopic(catalogue: Catalogue, name: string, wanted: Attributes): void {
  const subject = `TOPIC ${quote(name)}`;
  const before = catalogue.get('TOPIC', name)?.attributes;
  if (before) checkChange(subject, before, wanted);
  if (name === BASE_TOPIC.topicName && Object.values(wanted).includes(AS_PARENT))
    throw new Objection('bad-value', `${subject} has no parent`, `Use a value other than ${AS_PARENT}.`);
  if (name !== BASE_TOPIC.topicName && name !== DEFAULT_TOPIC) checkString(catalogue, name, wanted.TOPICSTR);
  if (wanted.CLUSTER !== '') checkClustering(catalogue, subject, wanted);
}

function checkChange(subject: string, before: Attributes, wanted: Attributes): void {
  if (wanted.TOPICSTR !== before.TOPICSTR) {
    const problem = `${subject} has the topic string ${quote(before.TOPICSTR)}, which cannot change`;
    throw new Objection('string-fixed', problem, 'Delete the topic first, or use another name.');
  }
  if (before.CLUSTER !== '' && wanted.CLROUTE !== before.CLROUTE) {
    const problem = `${subject} is in a cluster, so its CLROUTE cannot change`;
    throw new Objection('route-fixed', problem, 'Clear CLUSTER first, and then set both.');
  }
}

function checkString(catalogue: Catalogue, name: string, topicString: string): void {
  if (topicString === '')
    throw new Objection('bad-value', `TOPIC ${quote(name)} has no topic string`, "Add TOPICSTR('a/b').");
  const holder = catalogue.all('TOPIC').find(({ attributes }) => attributes.TOPICSTR === topicString);
  if (holder && holder.name !== name) {
    const problem = `the topic string ${quote(topicString)} belongs to TOPIC ${quote(holder.name)}`;
    throw new Objection('string-taken', problem, 'Alter that topic, or use another string.');
  }
}

function checkClustering(catalogue: Catalogue, subject: string, { TOPICSTR, CLROUTE }: Attributes): void {
  if (catalogue.attributes.PSCLUS === 'DISABLED') {
    const problem = `${subject} is in a cluster, but ${catalogue.name} has PSCLUS(DISABLED)`;
    throw new Objection('clustering-off', problem, 'Clear CLUSTER, or enable PSCLUS.');
  }
  const rival = [catalogue, ...catalogue.peers]
    .flatMap((member) => member.all('TOPIC'))
    .filter(({ attributes }) => attributes.CLUSTER !== '' && attributes.CLROUTE !== CLROUTE)
    .find(({ attributes: { TOPICSTR: other } }) => isWithin(other, TOPICSTR) || isWithin(TOPICSTR, other));
  if (rival) {
    const problem = `${subject} overlaps the cluster topic ${quote(rival.name)}, whose CLROUTE differs`;
    throw new Objection('route-conflict', problem, `Use CLROUTE(${rival.attributes.CLROUTE}).`);
  }
}
