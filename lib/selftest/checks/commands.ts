// What the bridge assumes of the command server. These only inquire, and change nothing.
import assert from 'node:assert/strict';
import { Fault } from '../../common/errors';
import { CommandClient, refusalOf } from '../../connectors/mq/admin/command-client';
import { inquire, readQueues, readTopics } from '../../connectors/mq/admin/inquiry';
import { pcfValue } from '../../connectors/mq/codec/pcf';
import { PCF } from '../../connectors/mq/codec/pcf-constants';
import { BASE_TOPIC } from '../../topology/attributes';
import { NotRun, type Check, type Tools } from './check';

/** A site's choice, which says nothing of the bridge. */
const NOT_ALLOWED = ['MQRC_NOT_AUTHORIZED', 'MQRC_PUT_INHIBITED', 'MQRC_UNKNOWN_OBJECT_NAME'];
const USE_MQSC = 'Set Manage to Off, and use the MQSC.';

const withCommands =
  (run: (client: CommandClient, tools: Tools) => Promise<void>): Check['run'] =>
  async (tools) => {
    const client = new CommandClient(await tools.session(), tools.workspace.target);
    try {
      await run(client, tools);
    } catch (error) {
      if (!(error instanceof Fault) || !NOT_ALLOWED.includes(error.code)) throw error;
      const cure = `It matters only for cluster topics and aliases that the bridge manages. ${error.cure}`;
      throw new NotRun(error.code, error.reason, cure);
    }
  };

export const COMMAND_CHECKS: Check[] = [
  {
    id: 'pcf.queue-manager',
    title: 'answers a PCF command, with the name of the queue manager',
    meaning: `The bridge cannot check or apply cluster topics and aliases. ${USE_MQSC}`,
    run: withCommands(async (client) => {
      const { items, refusal } = await inquire(client, PCF.MQCMD_INQUIRE_Q_MGR);
      if (refusal !== undefined) throw refusalOf(refusal, client.label, 'read', 'its attributes');
      const [name] = items.map((item) => pcfValue(item, PCF.MQCA_Q_MGR_NAME));
      assert.ok(name, 'the reply has no name');
      // A connection through a channel table may not know it.
      if (client.queueManager) assert.equal(name, client.queueManager);
    }),
  },
  {
    id: 'pcf.topic',
    title: 'describes a topic object',
    meaning: `A cluster topic may be shown as missing or as different. ${USE_MQSC}`,
    run: withCommands(async (client) => {
      const { topicName } = BASE_TOPIC;
      const { topics } = await readTopics(client, topicName);
      assert.deepEqual([topics[0]?.topicName, topics[0]?.topicString], [topicName, '']);
    }),
  },
  {
    id: 'pcf.queue',
    title: 'describes a queue, and finds none of a name that is not defined',
    meaning: `A queue manager alias may be shown as missing or as different. ${USE_MQSC}`,
    run: withCommands(async (client, { queue, workspace }) => {
      const found = async (alias: string): Promise<string[][]> => {
        const { queues } = await readQueues(client, {
          alias,
          rqmname: '',
          xmitq: '',
          cluster: '',
          descr: '',
        });
        return queues.filter((one) => one.alias === alias).map((one) => [one.alias, one.type]);
      };
      assert.deepEqual(await found(queue.name), [[queue.name, 'local']]);
      assert.deepEqual(await found(workspace.missingQueue), []);
    }),
  },
];
