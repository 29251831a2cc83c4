import {
  ALIAS_ATTRIBUTES,
  fromPcf,
  TOPIC_ATTRIBUTES,
  topicOf,
  type Alias,
  type AttributeTable,
  type Values,
} from '../../../topology/attributes';
import { isClusterCopy, type LiveQueue, type LiveQueues, type LiveTopics } from '../../../topology/compare';
import { pcfValue, type PcfMessage, type PcfParameter } from '../codec/pcf';
import { PCF } from '../codec/pcf-constants';
import { MQC } from '../constants';
import { refusalOf, type CommandClient } from './command-client';

const EVERY_NAME = '*';
/** Asks for the cluster's copies as well. Its value means nothing. */
const WITH_CLUSTER: PcfParameter = { id: PCF.MQIACF_CLUSTER_INFO, value: 1 };

const NONE_FOUND: number[] = [
  MQC.MQRC_UNKNOWN_OBJECT_NAME,
  PCF.MQRCCF_NONE_FOUND,
  PCF.MQRCCF_UNKNOWN_OBJECT_NAME,
];

const BLANK_ALIAS: Alias = { alias: '', rqmname: '', xmitq: '', cluster: '', descr: '' };

interface Found {
  items: PcfMessage[];
  /** The reason code, if the list may be incomplete. */
  refusal?: number;
}

/** A "not found" reason gives an empty list, not a refusal. */
export async function inquire(
  client: CommandClient,
  command: number,
  ...parameters: PcfParameter[]
): Promise<Found> {
  const { items, refusal, hasGap } = await client.inquire(command, parameters);
  if (refusal !== undefined && !NONE_FOUND.includes(refusal)) return { items, refusal };
  return hasGap ? { items, refusal: MQC.MQRC_Q_FULL } : { items };
}

/** Throws if the inquiry was refused and returned no items. */
function requireItems(client: CommandClient, found: Found, object: string): Found {
  if (found.refusal === undefined || found.items.length > 0) return found;
  throw refusalOf(found.refusal, client.label, 'read', object);
}

function textIn(item: PcfMessage | undefined, id: number): string {
  const value = item && pcfValue(item, id);
  return typeof value === 'string' ? value : '';
}

/** The values that a reply has for the attributes in `table`. */
function valuesIn<K extends string>(table: AttributeTable<K>, item: PcfMessage): Partial<Values<K>> {
  const values: Partial<Record<K, string>> = {};
  for (const key of Object.keys(table) as K[]) {
    const carried = pcfValue(item, table[key].pcf);
    if (typeof carried === 'number' || typeof carried === 'string')
      values[key] = fromPcf(table[key], carried);
  }
  return values;
}

const objectOf = (noun: string, name: string): string =>
  name === EVERY_NAME ? `its ${noun}s` : `the ${noun} ${name}`;

/** The topics of one name, or all. */
export async function readTopics(client: CommandClient, name = EVERY_NAME): Promise<LiveTopics> {
  const named = { id: PCF.MQCA_TOPIC_NAME, value: name };
  const found = await inquire(client, PCF.MQCMD_INQUIRE_TOPIC, named, WITH_CLUSTER);
  const topics = requireItems(client, found, objectOf('topic', name))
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

const nameOf = (item: PcfMessage): string => textIn(item, PCF.MQCA_Q_NAME);
const isCopy = (item: PcfMessage): boolean => pcfValue(item, PCF.MQIA_Q_TYPE) === PCF.MQQT_CLUSTER;
const isAliasCopy = (item: PcfMessage): boolean =>
  isCopy(item) && pcfValue(item, PCF.MQIA_CLUSTER_Q_TYPE) === PCF.MQCQT_Q_MGR_ALIAS;

const queueName = (value: string): PcfParameter => ({ id: PCF.MQCA_Q_NAME, value });
const queueType = (value: number): PcfParameter => ({ id: PCF.MQIA_Q_TYPE, value });
const where = (id: number, operand: number): PcfParameter => ({
  id,
  value: { operator: PCF.MQCFOP_EQUAL, operand },
});

/** Each queue costs a reply, and a site can have more queues than the reply queue holds. So only these are read. */
const ROUTING_QUEUES = [
  [queueType(PCF.MQQT_REMOTE)],
  [queueType(PCF.MQQT_LOCAL), where(PCF.MQIA_USAGE, PCF.MQUS_TRANSMISSION)],
  [queueType(PCF.MQQT_CLUSTER), WITH_CLUSTER, where(PCF.MQIA_CLUSTER_Q_TYPE, PCF.MQCQT_Q_MGR_ALIAS)],
];

/** The queues of one type, as items with just a name and that type. One reply has all their names. */
async function readNames(client: CommandClient, type: number): Promise<Found> {
  const found = await inquire(client, PCF.MQCMD_INQUIRE_Q_NAMES, queueName(EVERY_NAME), queueType(type));
  const items = found.items.flatMap((item) => {
    const list = pcfValue(item, PCF.MQCACF_Q_NAMES);
    const names = typeof list === 'object' && 'strings' in list ? list.strings : [];
    return names.map((name) => ({ ...item, parameters: [queueName(name), queueType(type)] }));
  });
  return { ...found, items };
}

export async function readModelNames(client: CommandClient): Promise<string[]> {
  return requireItems(client, await readNames(client, PCF.MQQT_MODEL), 'its model queues').items.map(nameOf);
}

/** The queues that it knows through its clusters, each once. None if it may not tell. */
export async function readClusterQueueNames(client: CommandClient): Promise<string[]> {
  const selection = [queueName(EVERY_NAME), queueType(PCF.MQQT_CLUSTER), WITH_CLUSTER];
  const { items } = await inquire(client, PCF.MQCMD_INQUIRE_Q, ...selection);
  return [...new Set(items.filter((item) => !isAliasCopy(item)).map(nameOf))];
}

async function readEveryQueue(client: CommandClient): Promise<Found> {
  const lists: Found[] = [];
  for (const selection of ROUTING_QUEUES)
    lists.push(await inquire(client, PCF.MQCMD_INQUIRE_Q, queueName(EVERY_NAME), ...selection));
  const described = lists.flatMap(({ items }) => items);
  const known = new Set(described.filter((item) => !isCopy(item)).map(nameOf));
  const others: Found[] = [];
  for (const type of [PCF.MQQT_LOCAL, PCF.MQQT_ALIAS, PCF.MQQT_MODEL])
    others.push(await readNames(client, type));
  return {
    items: described.concat(others.flatMap(({ items }) => items).filter((item) => !known.has(nameOf(item)))),
    refusal: [...lists, ...others].find(({ refusal }) => refusal !== undefined)?.refusal,
  };
}

/** Reads what affects one alias, or every alias. Only a refusal to read that alias itself is an error. */
export async function readQueues(client: CommandClient, alias?: Alias): Promise<LiveQueues> {
  const queuesNamed = (value: string): Promise<Found> =>
    inquire(client, PCF.MQCMD_INQUIRE_Q, queueName(value), WITH_CLUSTER);
  const name = alias?.alias ?? EVERY_NAME;
  const first = await (alias ? queuesNamed(name) : readEveryQueue(client));
  const queues = [requireItems(client, first, objectOf('queue', name))];

  const manager = await inquire(client, PCF.MQCMD_INQUIRE_Q_MGR);
  const defaultXmitq = textIn(manager.items[0], PCF.MQCA_DEF_XMIT_Q_NAME);
  const related = alias ? [alias.rqmname, alias.xmitq, defaultXmitq] : [];
  for (const other of new Set(related)) if (other && other !== name) queues.push(await queuesNamed(other));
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
      ...items.filter(isAliasCopy).map(nameOf),
    ],
    isPartial: [...queues, manager, members].some(({ refusal }) => refusal !== undefined),
  };
}
