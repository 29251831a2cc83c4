import { checkMqName } from '../../../lib/rules/names';
import { quote } from '../../../lib/rules/problem';
import type { Fields } from '../../../lib/settings/fields';
import { CHANNEL_ATTRIBUTES, defaultsOf, QUEUE_ATTRIBUTES, QUEUE_MANAGER_ATTRIBUTES } from '../attributes';
import { Queue } from '../queue';
import type { QueueManager } from '../queue-manager';
import { mqscError, parseMqsc, type Statement, type Word } from './syntax';

interface ObjectType {
  attributes: Fields;
  /** Absent for the queue manager, which is not named. */
  maxNameLength?: number;
  find(manager: QueueManager, name: string): object | undefined;
  /** Absent if objects of this type can only be altered. */
  create?(manager: QueueManager, name: string): void;
}

const OBJECT_TYPES: Record<string, ObjectType> = {
  QLOCAL: {
    attributes: QUEUE_ATTRIBUTES,
    maxNameLength: 48,
    find: (manager, name) => manager.queues.get(name)?.attributes,
    create: (manager, name) => manager.queues.set(name, new Queue(name, defaultsOf(QUEUE_ATTRIBUTES))),
  },
  QMODEL: {
    attributes: QUEUE_ATTRIBUTES,
    maxNameLength: 48,
    find: (manager, name) => manager.models.get(name),
  },
  CHANNEL: {
    attributes: CHANNEL_ATTRIBUTES,
    maxNameLength: 20,
    find: (manager, name) => manager.channels.get(name),
    create: (manager, name) => manager.channels.set(name, defaultsOf(CHANNEL_ATTRIBUTES)),
  },
  QMGR: { attributes: QUEUE_MANAGER_ATTRIBUTES, find: (manager) => manager.attributes },
};

const SHORT_FORMS: Record<string, string> = {
  DEF: 'DEFINE',
  ALT: 'ALTER',
  QL: 'QLOCAL',
  QM: 'QMODEL',
  CHL: 'CHANNEL',
};
const FLAGS = ['REPLACE', 'NOREPLACE', 'FORCE'];
const KNOWN = 'The sandbox knows DEFINE QLOCAL and CHANNEL, and ALTER QLOCAL, CHANNEL, QMODEL and QMGR.';

/** Runs commands in order. The first that is wrong changes nothing, and throws a Fault that names its line. */
export function runMqsc(manager: QueueManager, text: string): void {
  for (const statement of parseMqsc(text)) run(manager, statement);
  // A get that is waiting may have been inhibited.
  for (const queue of manager.queues.values()) queue.wakeWaiters();
}

function run(manager: QueueManager, [verb, object, ...rest]: Statement): void {
  const action = inFull(verb);
  const type = object && OBJECT_TYPES[inFull(object)];
  if (!object || !type || !(action === 'ALTER' || (action === 'DEFINE' && type.create))) {
    const command = object ? `${verb.keyword} ${object.keyword}` : verb.keyword;
    throw mqscError(
      verb.line,
      `${quote(command)} is not a command`,
      `${KNOWN} To continue a command, end the line before with +.`,
    );
  }
  const name = readName(object, type);
  const values = readAttributes(
    rest.filter(({ keyword }) => !FLAGS.includes(keyword)),
    type.attributes,
  );

  const exists = type.find(manager, name) !== undefined;
  if (action === 'ALTER' && !exists) {
    throw mqscError(
      object.line,
      `${inFull(object)} ${quote(name)} does not exist`,
      'Define it first. A name without quotes is read in upper case.',
    );
  }
  if (action === 'DEFINE' && exists && !rest.some(({ keyword }) => keyword === 'REPLACE')) {
    throw mqscError(
      object.line,
      `${inFull(object)} ${quote(name)} exists already`,
      'Add REPLACE, or use ALTER.',
    );
  }
  if (!exists) type.create?.(manager, name);
  Object.assign(
    type.find(manager, name) as object,
    action === 'DEFINE' ? defaultsOf(type.attributes) : {},
    values,
  );
}

function inFull({ keyword }: Word): string {
  return SHORT_FORMS[keyword] ?? keyword;
}

function readName({ keyword, value, line }: Word, { maxNameLength }: ObjectType): string {
  if (maxNameLength === undefined) {
    if (value === undefined) return '';
    throw mqscError(line, `${keyword} takes no name`, 'Remove it.');
  }
  if (!value) throw mqscError(line, `${keyword} has no name`, `Write ${keyword}(NAME).`);
  const problem = checkMqName(value, maxNameLength);
  if (problem) throw mqscError(line, `${quote(value)} is not a valid name`, `It ${problem.message}`);
  return value;
}

function readAttributes(words: Word[], attributes: Fields): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const { keyword, value, line } of words) {
    const field = attributes[keyword];
    if (!field) {
      throw mqscError(
        line,
        `the sandbox does not honour ${keyword}`,
        `Remove it. It honours ${Object.keys(attributes).join(', ')}.`,
      );
    }
    if (keyword in values) throw mqscError(line, `${keyword} is given twice`, 'Keep one.');
    // Only a text can be blank.
    const isMissing = value === undefined || (value === '' && field.default !== '');
    values[keyword] = isMissing ? undefined : field.parse(value);
    if (values[keyword] === undefined) {
      throw mqscError(
        line,
        isMissing ? `${keyword} has no value` : `${keyword} is ${quote(value)}`,
        `Use ${field.expected}, in brackets.`,
      );
    }
  }
  return values;
}
