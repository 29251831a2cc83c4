const assert = require('node:assert/strict');
const { fork } = require('node:child_process');
const { once } = require('node:events');
const { DRIVERS } = require('../support/drivers');
const { startSandbox, standInEnv } = require('../support/queue-manager');

const MQSC = `
  DEFINE QLOCAL(WORK) CLUSTER(DEMO)
  * Queue manager: QM2
  DEFINE QREMOTE(EARTH) RQMNAME(QM3)
  * Queue manager: QM3
  DEFINE QLOCAL(WORK) CLUSTER(DEMO)`;

for (const { driver, label } of DRIVERS) {
  describe(`The sandbox's cluster, through ${label}`, () => {
    let mq;
    before(async () => (mq = await startSandbox({ mqsc: MQSC })));
    after(() => mq.stop());

    it('answers PCF on a dynamic queue, resolves names and delivers', async () => {
      const news = await mq.on('QM3').subscribe('#');
      const env = { ...process.env, ...standInEnv() };
      const child = fork(require.resolve('./walk-verbs'), [driver, mq.connectionName], { env, execArgv: [] });
      let answers;
      child.on('message', (message) => (answers = message));
      await once(child, 'close');
      assert.deepEqual(answers, {
        replyQueue: 'WALK.*',
        topicString: 'né',
        created: 0,
        published: 0,
        opened: [
          { queue: 'WORK', queueManager: '' },
          { queue: 'DEV.QUEUE.1', queueManager: 'QM3' },
        ],
        hosts: ['QM1', 'QM3', 'QM3'],
        unknown: 2087,
      });
      assert.deepEqual(
        (await news.messages()).map(({ topic }) => topic),
        ['né/w'],
      );
      assert.deepEqual([await mq.depth('WORK'), await mq.on('QM3').depth('WORK')], [1, 1]);
      assert.equal((await mq.on('QM3').take('DEV.QUEUE.1'))[0].md.ReplyToQMgr, 'QM2');
      assert.deepEqual([await mq.on('QM2').pcfChanges(), await mq.pcfChanges()], [1, 0]);
      assert.equal((await mq.on('QM2').definition('TOPIC', 'NEWS')).CLUSTER, 'DEMO');
    });
  });
}
