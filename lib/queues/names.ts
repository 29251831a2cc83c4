// The queues and topics that a queue manager has.
import type { Explanation } from '../common/errors';
import { CommandClient, refusalOf } from '../connectors/mq/admin/command-client';
import { inquire, readTopics } from '../connectors/mq/admin/inquiry';
import { pcfValue, type PcfMessage } from '../connectors/mq/codec/pcf';
import { PCF } from '../connectors/mq/codec/pcf-constants';
import { MQC } from '../connectors/mq/constants';
import { faultOfMq } from '../connectors/mq/reasons';
import type { MqSession } from '../connectors/mq/session';
import { checkQueueName, type Access } from './access';
import { explanationOf } from './tally';
import type { QueueInfo, QueueList, TopicList } from './views';

const MAX_NAMED = 500;
const ATTRIBUTES = [MQC.MQIA_CURRENT_Q_DEPTH, MQC.MQIA_MAX_Q_DEPTH, PCF.MQIA_USAGE, PCF.MQCA_Q_DESC];
const TYPES = new Map<unknown, QueueInfo['type']>([
  [PCF.MQQT_LOCAL, 'local'],
  [PCF.MQQT_ALIAS, 'alias'],
  [PCF.MQQT_REMOTE, 'remote'],
]);

/** A lost connection is no answer, so it is thrown. */
function problemOf(error: unknown, object: string): Explanation {
  const fault = faultOfMq(error, object);
  if (fault.kind === 'connection') throw fault;
  return explanationOf(fault);
}

/** The command client's cures end with advice on managing objects, which a list has no use for. */
function pcfProblemOf(error: unknown): Explanation {
  const problem = problemOf(error, 'the command server');
  return {
    ...problem,
    cure: problem.cure.replace(/ ?Where PCF is not allowed.*|, or give an admin.*(?=\.$)/, ''),
  };
}

function infoOf(item: PcfMessage): QueueInfo[] {
  const [depth, maxDepth, usage, description] = ATTRIBUTES.map((id) => pcfValue(item, id));
  const name = pcfValue(item, PCF.MQCA_Q_NAME);
  const type = TYPES.get(pcfValue(item, PCF.MQIA_Q_TYPE));
  if (!type || typeof name !== 'string') return [];
  return [
    {
      name,
      type: usage === PCF.MQUS_TRANSMISSION ? 'transmission' : type,
      depth: typeof depth === 'number' ? depth : undefined,
      maxDepth: typeof maxDepth === 'number' ? maxDepth : undefined,
      description: typeof description === 'string' && description !== '' ? description : undefined,
    },
  ];
}

async function inquireQueues(client: CommandClient): Promise<Pick<QueueList, 'queues' | 'problem'>> {
  try {
    const { items, refusal } = await inquire(
      client,
      PCF.MQCMD_INQUIRE_Q,
      { id: PCF.MQCA_Q_NAME, value: '*' },
      { id: PCF.MQIACF_Q_ATTRS, value: [PCF.MQCA_Q_NAME, PCF.MQIA_Q_TYPE, ...ATTRIBUTES] },
    );
    const problem =
      refusal === undefined ? undefined : refusalOf(refusal, client.label, 'read', 'some queues');
    return { queues: items.flatMap(infoOf), problem: problem && pcfProblemOf(problem) };
  } catch (error) {
    return { queues: [], problem: pcfProblemOf(error) };
  }
}

async function inquireNamed(session: MqSession, name: string): Promise<QueueInfo> {
  try {
    checkQueueName(name);
    const [depth] = await session.attributes(name, [MQC.MQIA_CURRENT_Q_DEPTH]);
    return { name, depth: depth ? Number(depth) : undefined };
  } catch (error) {
    return { name, problem: problemOf(error, name) };
  }
}

export async function listQueues(
  access: Access,
  session: MqSession,
  named: readonly string[],
  signal: AbortSignal,
): Promise<QueueList> {
  const client = new CommandClient(session, access.target);
  const { queues, problem } = await inquireQueues(client);
  const [deadLetterQueue] = await session.attributes('', [MQC.MQCA_DEAD_LETTER_Q_NAME]).catch(() => []);
  const listed = new Set(queues.map(({ name }) => name));
  const others = [...new Set([deadLetterQueue ?? '', ...named])].filter((name) => name && !listed.has(name));
  for (const [index, name] of others.entries()) {
    signal.throwIfAborted();
    queues.push(index < MAX_NAMED ? await inquireNamed(session, name) : { name });
  }
  for (const queue of queues) if (access.isState(queue.name)) queue.isState = true;
  queues.sort((one, other) => (one.name < other.name ? -1 : 1));
  return { queueManager: client.label, queues, deadLetterQueue: deadLetterQueue || undefined, problem };
}

export async function listTopics(access: Access, session: MqSession): Promise<TopicList> {
  const client = new CommandClient(session, access.target);
  try {
    const found = await readTopics(client);
    const names = new Map(
      found.topics.toReversed().map(({ topicString, topicName }) => [topicString, topicName]),
    );
    const topics = [...names]
      .flatMap(([topicString, name]) => (topicString ? { name, topicString } : []))
      .sort((one, other) => (one.topicString < other.topicString ? -1 : 1));
    const refusal =
      found.isPartial && refusalOf(MQC.MQRC_NOT_AUTHORIZED, client.label, 'read', 'some topics');
    return { topics, problem: refusal ? pcfProblemOf(refusal) : undefined };
  } catch (error) {
    return { topics: [], problem: pcfProblemOf(error) };
  }
}
