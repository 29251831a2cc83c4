import { MAX_MESSAGE_BYTES } from '../../lib/common/sizes';
import { BASE_TOPIC, INHERITED_KEYS, TOPIC_ATTRIBUTES } from '../../lib/topology/attributes';
import { MAX_COUNT, type AttributeValues, type ObjectType } from './object-types';

export const FIRST_QUEUE_MANAGER = 'QM1';
export const DEFAULT_TOPIC = 'SYSTEM.DEFAULT.TOPIC';
export const DURABLE_MODEL = 'SYSTEM.DURABLE.MODEL.QUEUE';
export const NON_DURABLE_MODEL = 'SYSTEM.NDURABLE.MODEL.QUEUE';
export const UNLIMITED = { MAXDEPTH: MAX_COUNT, MAXMSGL: MAX_MESSAGE_BYTES };

export const isSystemName = (name: string): boolean => name.startsWith('SYSTEM.');

/** A new object starts as a copy of this one, if it is defined. */
export const TEMPLATES: Partial<Record<ObjectType, string>> = {
  QLOCAL: 'SYSTEM.DEFAULT.LOCAL.QUEUE',
  QMODEL: 'SYSTEM.DEFAULT.MODEL.QUEUE',
  QALIAS: 'SYSTEM.DEFAULT.ALIAS.QUEUE',
  QREMOTE: 'SYSTEM.DEFAULT.REMOTE.QUEUE',
  TOPIC: DEFAULT_TOPIC,
  CHANNEL: 'SYSTEM.DEF.SVRCONN',
};

const BASE_VALUES = Object.fromEntries(
  INHERITED_KEYS.map((key) => [TOPIC_ATTRIBUTES[key].keyword, BASE_TOPIC[key]]),
);

/** What each queue manager starts with. The DEV names are those of IBM's developer container. */
export const STOCK_OBJECTS: readonly (readonly [ObjectType, string, AttributeValues?])[] = [
  ['QMGR', '', { DEADQ: 'DEV.DEAD.LETTER.QUEUE' }],
  ['QLOCAL', 'DEV.QUEUE.1'],
  ['QLOCAL', 'DEV.QUEUE.2'],
  ['QLOCAL', 'DEV.QUEUE.3'],
  ['QLOCAL', 'DEV.DEAD.LETTER.QUEUE'],
  ['QLOCAL', 'AMLEN.MQ.STATE', { MAXDEPTH: MAX_COUNT }],
  ['QLOCAL', 'AMLEN.MQ.LOCK'],
  ['QMODEL', 'DEV.APP.MODEL.QUEUE'],
  ['TOPIC', 'DEV.BASE.TOPIC', { TOPICSTR: 'dev/' }],
  ['CHANNEL', 'DEV.APP.SVRCONN'],
  ['CHANNEL', 'DEV.ADMIN.SVRCONN'],
  ['QLOCAL', 'SYSTEM.ADMIN.COMMAND.QUEUE'],
  ['QMODEL', 'SYSTEM.DEFAULT.MODEL.QUEUE'],
  ['QMODEL', DURABLE_MODEL, { ...UNLIMITED, DEFTYPE: 'PERMDYN' }],
  ['QMODEL', NON_DURABLE_MODEL, { ...UNLIMITED, DEFTYPE: 'PERMDYN' }],
  ['TOPIC', BASE_TOPIC.topicName, BASE_VALUES],
  ['TOPIC', DEFAULT_TOPIC],
];
