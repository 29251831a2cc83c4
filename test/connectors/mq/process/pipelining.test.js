const assert = require('node:assert/strict');
const { DRIVERS } = require('../../../support/drivers');
const { useSessions, toQueue, texts } = require('./sessions');

const LETTERS = [...'abcdef'];
const NOT_PERSISTENT = { Persistence: 0 };

for (const { driver, label } of DRIVERS) {
  describe(`Pipelined puts on ${label}`, () => {
    const rig = useSessions(driver);

    /** Gives the result, and how often MQSTAT and MQBACK were called for it. */
    async function put(session, queue, letters, md) {
      const before = await rig.mq.calls();
      const batch = letters.map((letter) => toQueue(queue, letter, md));
      const result = await session.put(batch, { commit: true, pipeline: true });
      const after = await rig.mq.calls();
      return { ...result, calls: [after.MQSTAT - before.MQSTAT, after.MQBACK - before.MQBACK] };
    }

    it('are confirmed once for a batch, and each reports where it went', async () => {
      const queue = await rig.queue();
      const { done, resolved, msgIds, calls } = await put(await rig.open(), queue, LETTERS);
      assert.deepEqual([done, calls], [6, [1, 0]]);
      assert.deepEqual(resolved, Array(6).fill({ queue, queueManager: 'QM1' }));
      const messages = await rig.mq.browse(queue);
      assert.deepEqual(texts(messages), LETTERS);
      assert.deepEqual(
        msgIds,
        messages.map(({ md }) => `ID:${md.MsgId.toString('hex')}`),
      );
      assert.equal(new Set(msgIds).size, 6);
    });

    // MQ would refuse the commit after a persistent message had failed, but not after any other.
    for (const [kind, md] of Object.entries({ persistent: {}, 'non-persistent': NOT_PERSISTENT })) {
      it(`hide no ${kind} message that fails, and let none overtake it`, async () => {
        const queue = await rig.queue('MAXMSGL(3)');
        const { done, failure } = await put(await rig.open(), queue, ['a', 'b', 'too long', 'd'], md);
        assert.deepEqual([done, failure.mqrc], [2, 2030]);
        assert.deepEqual(texts(await rig.mq.browse(queue)), ['a', 'b']);
      });
    }

    it('lose no message that MQ drops without counting it, and are then given up', async () => {
      const [queue, session] = [await rig.queue(), await rig.open()];
      await rig.mq.inject({ verb: 'MQPUT', action: 'fail', mqcc: 0, reason: 0, after: 2, times: 1 });
      assert.deepEqual((await put(session, queue, LETTERS)).calls, [1, 1]);
      assert.deepEqual((await put(session, queue, LETTERS)).calls, [0, 0]);
      assert.deepEqual(texts(await rig.mq.browse(queue)), [...LETTERS, ...LETTERS]);
    });

    it('commit nothing when the connection breaks before they are confirmed', async () => {
      const [queue, session] = [await rig.queue(), await rig.open()];
      await rig.mq.inject({ verb: 'MQSTAT', action: 'drop' });
      await assert.rejects(put(session, queue, LETTERS), { mqrc: 2009 });
      assert.equal(await rig.mq.depth(queue), 0);
    });
  });
}
