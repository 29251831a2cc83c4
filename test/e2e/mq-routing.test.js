const assert = require('node:assert/strict');
const { DRIVERS } = require('../support/drivers');
const { useRig, numbered, bodyOf, row, fn, probe, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const MQSC = `DEFINE QLOCAL(QM2) USAGE(XMITQ)
DEFINE QREMOTE(FAR) RQMNAME(QM3) XMITQ(QM2)
* Queue manager: QM2
DEFINE QLOCAL(QM3) USAGE(XMITQ)
* Queue manager: QM3`;
const [REQUEST, REPLY] = [1, 2];

for (const { driver, label } of DRIVERS) {
  describe(`remote and cluster queues, on ${label}`, () => {
    const rig = useRig({ driver, sandbox: { mqsc: MQSC } });

    /** Defines a queue of one name on each of these queue managers. */
    async function queueOn(queueManagers, attributes = '') {
      const name = `${rig.name}.R`.toUpperCase();
      for (const one of queueManagers) await rig.mq.on(one).mqsc(`DEFINE QLOCAL(${name}) ${attributes}`);
      return name;
    }
    const arrivals = (queueManager, queue, count) =>
      rig.red.until(async () => {
        const found = await rig.mq.on(queueManager).browse(queue);
        return found.length >= count && found;
      }, `${count} messages on ${queue} at ${queueManager}`);
    const textsOf = (messages) => messages.map((message) => String(bodyOf(message)));

    it("puts through a rule's alias, before its out-node's target, and reports the resolved names", async () => {
      const queue = await queueOn(['QM1', 'QM2', 'QM3']);
      const rule = rig.rule(1, rig.name, queue, { targetQueueManager: 'FAR' });
      const completed = row({ id: 'complete', type: 'complete', scope: ['out'] }, probe('done'));
      await rig.run([...row(amlenIn(), rule, mqOut({ targetQueueManager: 'QM2' })), ...completed]);
      await rig.publish(rig.name, numbered(3));
      assert.deepEqual(textsOf(await arrivals('QM3', queue, 3)), numbered(3));

      const resolved = { queue, queueManager: 'QM3' };
      for (const id of ['rule', 'out'])
        assert.deepEqual((await rig.red.status(id, new RegExp(`to ${queue} at QM3( ·|$)`))).resolved, [
          resolved,
        ]);
      assert.deepEqual((await rig.red.until(() => rig.red.messages('done')[0])).resolved, resolved);
    });

    it('spreads over the instances of a cluster queue only when the bind is not fixed', async () => {
      const queue = await queueOn(['QM2', 'QM3'], 'CLUSTER(SALES)');
      async function depthsWith(bind) {
        await rig.run(row(amlenIn(), rig.rule(1, rig.name, queue), mqOut({ bind })));
        await rig.publish(rig.name, numbered(10));
        const taken = [0, 0];
        await rig.red.until(async () => {
          for (const [at, one] of ['QM2', 'QM3'].entries())
            taken[at] += (await rig.mq.on(one).take(queue)).length;
          return taken[0] + taken[1] >= 10;
        });
        return taken.sort();
      }
      assert.deepEqual(await depthsWith('notFixed'), [5, 5]);
      await rig.red.status('rule', new RegExp(`to ${queue} at QM2, ${queue} at QM3( ·|$)`));
      await rig.mq.on('QM2').mqsc(`ALTER QLOCAL(${queue}) DEFBIND(NOTFIXED)`);
      await rig.mq.on('QM3').mqsc(`ALTER QLOCAL(${queue}) DEFBIND(NOTFIXED)`);
      assert.deepEqual(await depthsWith('onOpen'), [0, 10]);
    });

    it('waits for a target that MQ does not know, and loses nothing', async () => {
      const [queue, target] = [await queueOn(['QM2']), `${rig.name}.TO`.toUpperCase()];
      await rig.deploy(row(amlenIn(), rig.rule(1, rig.name, queue, { targetQueueManager: target }), mqOut()));
      await rig.red.running('in');
      await rig.publish(rig.name, ['kept']);
      await rig.red.logged(/is waiting: 2087/);
      await rig.red.status('rule', new RegExp(`^waiting.*2087 .* on ${queue} at ${target}`));
      await rig.mq.mqsc(`DEFINE QREMOTE(${target}) RQMNAME(QM2)`);
      assert.deepEqual(textsOf(await arrivals('QM2', queue, 1)), ['kept']);
    });

    it('answers a request at its ReplyToQ and ReplyToQMgr, from the flow', async () => {
      const [requests, replies] = [await rig.queue(), await queueOn(['QM1', 'QM3'])];
      const answer = fn('answer', 'msg.payload = "pong"; return msg;');
      await rig.run(
        row(
          mqIn({ kind: 'queue', source: requests }),
          answer,
          mqOut({ kind: 'queue', answerRequests: true }),
        ),
      );
      const MsgId = Buffer.alloc(24, 7);
      await rig.put(requests, ['ping'], { MsgId, MsgType: REQUEST, ReplyToQ: replies, ReplyToQMgr: 'FAR' });
      const [reply] = await arrivals('QM3', replies, 1);
      const { MsgType, CorrelId, ReplyToQ } = reply.md;
      assert.deepEqual([String(bodyOf(reply)), MsgType, CorrelId, ReplyToQ], ['pong', REPLY, MsgId, '']);
      assert.notDeepEqual(reply.md.MsgId, MsgId);
    });

    it("sends a reply from Amlen to its request's ReplyToQMgr", async () => {
      const [requests, replies] = [await rig.queue(), await queueOn(['QM1', 'QM2', 'QM3'])];
      const [asked, responseTopic] = [`${rig.name}/ask`, `${rig.name}/answer`];
      const heard = await rig.listen(asked);
      await rig.run([
        ...row(mqIn(), rig.rule(3, requests, asked), amlenOut({ responseTopic })),
        ...row(
          amlenIn({ id: 'in2' }),
          rig.rule(1, responseTopic, replies, { id: 'back' }),
          mqOut({ id: 'out2' }),
        ),
      ]);
      for (const ReplyToQMgr of ['QM2', 'QM3'])
        await rig.put(requests, [ReplyToQMgr], { MsgType: REQUEST, ReplyToQ: replies, ReplyToQMgr });
      await heard.texts(2);
      for (const { payload, properties } of heard.packets.toReversed())
        await rig.publish(responseTopic, [payload], {
          properties: { correlationData: properties.correlationData },
        });
      for (const one of ['QM2', 'QM3']) assert.deepEqual(textsOf(await arrivals(one, replies, 1)), [one]);
    });
  });
}
