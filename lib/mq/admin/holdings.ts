import { ALIAS_ATTRIBUTES, type Alias } from '../../topology/alias-attributes';
import type { LiveQueue, QueueHoldings } from '../../topology/compare-alias';
import { isClusterCopy, type TopicHoldings } from '../../topology/compare-topic';
import { TOPIC_ATTRIBUTES, topicOf } from '../../topology/topic-attributes';
import { pcfValue, type PcfMessage } from '../codec/pcf';
import { PCF } from '../codec/pcf-constants';
import type { CommandClient } from './command-client';
import { EVERY_NAME, inquire, insistOn, textIn, valuesIn, WITH_CLUSTER, type Found } from './inquiry';

const BLANK_ALIAS: Alias = { alias: '', rqmname: '', xmitq: '', cluster: '', descr: '' };

const objectOf = (noun: string, name: string): string =>
  name === EVERY_NAME ? `its ${noun}s` : `the ${noun} ${name}`;

/** The topics of one name, or all. */
export async function readTopics(client: CommandClient, name = EVERY_NAME): Promise<TopicHoldings> {
  const named = { id: PCF.MQCA_TOPIC_NAME, value: name };
  const found = await inquire(client, PCF.MQCMD_INQUIRE_TOPIC, named, WITH_CLUSTER);
  const topics = insistOn(client, found, objectOf('topic', name))
    .items.map((item) => valuesIn(TOPIC_ATTRIBUTES, item))
    .map((values) => ({ ...values, ...topicOf(values) }))
    .sort((one, other) => Number(isClusterCopy(one)) - Number(isClusterCopy(other)));
  return { queueManager: client.queueManager, topics, isPartial: found.refusal !== undefined };
}

function typeOf(item: PcfMessage): LiveQueue['type'] {
  const type = pcfValue(item, PCF.MQIA_Q_TYPE);
  if (type === PCF.MQQT_REMOTE) return 'remote';
  if (type !== PCF.MQQT_LOCAL) return 'other';
  return pcfValue(item, PCF.MQIA_USAGE) === PCF.MQUS_TRANSMISSION ? 'transmission' : 'local';
}

const isCopy = (item: PcfMessage): boolean => pcfValue(item, PCF.MQIA_Q_TYPE) === PCF.MQQT_CLUSTER;
const isAliasCopy = (item: PcfMessage): boolean =>
  isCopy(item) && pcfValue(item, PCF.MQIA_CLUSTER_Q_TYPE) === PCF.MQCQT_Q_MGR_ALIAS;

/** All that bears on one alias, or on any. Only that alias itself must be readable. */
export async function readQueues(client: CommandClient, alias?: Alias): Promise<QueueHoldings> {
  const queuesNamed = (value: string): Promise<Found> =>
    inquire(client, PCF.MQCMD_INQUIRE_Q, { id: PCF.MQCA_Q_NAME, value }, WITH_CLUSTER);
  const name = alias?.alias ?? EVERY_NAME;
  const queues = [insistOn(client, await queuesNamed(name), objectOf('queue', name))];

  const manager = await inquire(client, PCF.MQCMD_INQUIRE_Q_MGR);
  const defaultXmitq = textIn(manager.items[0], PCF.MQCA_DEF_XMIT_Q_NAME);
  const onTheWay = alias ? [alias.rqmname, alias.xmitq, defaultXmitq] : [];
  for (const other of new Set(onTheWay)) if (other && other !== name) queues.push(await queuesNamed(other));
  const members = await inquire(client, PCF.MQCMD_INQUIRE_CLUSTER_Q_MGR, {
    id: PCF.MQCA_CLUSTER_Q_MGR_NAME,
    value: alias?.rqmname || EVERY_NAME,
  });

  const items = queues.flatMap((found) => found.items);
  return {
    queueManager: textIn(manager.items[0], PCF.MQCA_Q_MGR_NAME) || client.label,
    defaultXmitq,
    queues: items
      .filter((item) => !isCopy(item))
      .map((item) => ({ ...BLANK_ALIAS, ...valuesIn(ALIAS_ATTRIBUTES, item), type: typeOf(item) })),
    clusterNames: [
      ...members.items.map((item) => textIn(item, PCF.MQCA_CLUSTER_Q_MGR_NAME)),
      ...items.filter(isAliasCopy).map((item) => textIn(item, PCF.MQCA_Q_NAME)),
    ],
    isPartial: [...queues, manager, members].some(({ refusal }) => refusal !== undefined),
  };
}
