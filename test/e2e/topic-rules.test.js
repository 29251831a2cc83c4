const assert = require('node:assert/strict');
const { DRIVERS } = require('../support/drivers');
const { useRig, row, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

for (const { driver, label } of DRIVERS) {
  describe(`rules under cluster topics, on ${label}`, () => {
    const rig = useRig({ driver });
    const topicName = () => rig.name.toUpperCase();
    const define = (attributes) =>
      rig.mq.mqsc(`DEFINE TOPIC(${topicName()}) TOPICSTR('${rig.name}') ${attributes}`);
    const described = (more) => ({
      id: 'topic',
      type: 'cluster-topic',
      connection: 'qm',
      manage: 'off',
      topicName: topicName(),
      topicString: rig.name,
      ...more,
    });
    const fromMq = (more) => row(mqIn(), rig.rule(4, rig.name, `to/${rig.name}`, more), amlenOut());
    const isOurs = ({ filter }) => filter === rig.name;
    const durability = async () =>
      (await rig.mq.subscriptions()).filter(isOurs).map(({ durable }) => durable);

    it('waits while MQ refuses a durable subscription, and makes it once that is allowed', async () => {
      await define('DURSUB(NO)');
      await rig.mq.publish(rig.name, [{ data: 'retained', retain: true }]);
      const arrived = await rig.listen(`to/${rig.name}`);
      await rig.deploy(fromMq());
      await rig.red.status('rule', /^waiting.*2436.*DURSUB\(YES\), or clear Durable/);
      assert.deepEqual(await durability(), []);

      await rig.mq.mqsc(`ALTER TOPIC(${topicName()}) DURSUB(YES)`);
      await rig.run(fromMq());
      await rig.mq.publish(rig.name, [{ data: 'next' }]);
      assert.deepEqual(await arrived.texts(2), ['retained', 'next']);
      assert.deepEqual(await durability(), [true]);
    });

    it('subscribes there if it is not durable, records nothing, and forwards a retained message once', async () => {
      await define('DURSUB(NO)');
      await rig.mq.publish(rig.name, [{ data: 'retained', retain: true }]);
      const arrived = await rig.listen(`to/${rig.name}`);
      await rig.run(fromMq({ durable: false }));
      await rig.red.until(async () => (await rig.mq.subscriptions()).find(isOurs).depth === 0);
      assert.deepEqual([await durability(), rig.red.subscriptions()], [[false], []]);

      await rig.mq.dropConnections();
      await rig.red.logged(/has recovered/);
      await rig.mq.publish(rig.name, [{ data: 'next' }]);
      assert.deepEqual(await arrived.texts(2), ['retained', 'next']);
    });

    it('warns once of what a topic that only the queue manager holds can lose', async () => {
      await rig.mq.mqsc(`DEFINE TOPIC(${topicName()}.SITE) TOPICSTR('${rig.name}/site') PMSGDLV(ALLAVAIL)`);
      const rule = rig.rule(4, `${rig.name}/site`, `to/${rig.name}`);
      await rig.run([described({ manage: 'apply' }), ...row(mqIn(), rule, amlenOut())]);
      await rig.red.logged(/mapping-rule.*can lose persistent messages.*\.SITE/);
      await rig.red.logged(/can lose/, 1);
    });

    it('keeps the backlog of a subscription made before that, and still removes it with its rule', async () => {
      const arrived = await rig.listen(`to/${rig.name}`);
      await rig.run(fromMq());
      await rig.deploy([described({ sub: 'DISABLED' }), ...fromMq()]);
      await rig.red.status('rule', /^invalid.*cannot be subscribed to, as this flow says that on QM1/);
      await rig.mq.publish(rig.name, [{ data: 'kept' }]);
      await rig.run([described({ manage: 'apply', dursub: 'NO' }), ...fromMq()]);
      assert.deepEqual(await arrived.texts(1), ['kept']);
      assert.deepEqual(await durability(), [true]);

      await rig.deploy([]);
      await rig.red.logged(new RegExp(`Removed the .*"${rig.name}"`));
      assert.deepEqual(await durability(), []);
    });

    it('leaves priority and persistence to the topic only when told to', async () => {
      await define('DEFPRTY(7) DEFPSIST(YES)');
      const subscriber = await rig.mq.subscribe(rig.name);
      const out = (id, more) => mqOut({ id, kind: 'topic', destination: rig.name, ...more });
      await rig.deploy([out('own'), out('deferring', { deferPriority: true, deferPersistence: true })]);
      const put = async (id, index) => {
        rig.red.inject(id, { payload: id, qos: 0, jms: { priority: 2 } });
        const { md, data } = await rig.red.until(async () => (await subscriber.messages())[index]);
        return [md.Priority, md.Persistence, /<Dlv>|<Pri>/.test(data)];
      };
      assert.deepEqual(await put('own', 0), [2, 0, true]);
      assert.deepEqual(await put('deferring', 1), [7, 1, false]);
      await subscriber.close();
    });

    it('notices a failed put, though the topic would answer asynchronously', async () => {
      await define('DEFPRESP(ASYNC) PUB(DISABLED)');
      const subscriber = await rig.mq.subscribe(rig.name);
      await rig.run(row(amlenIn(), rig.rule(2, `from/${rig.name}`, rig.name), mqOut()));
      await rig.publish(`from/${rig.name}`, ['kept']);
      await rig.red.status('rule', 'waiting MQRC_PUT_INHIBITED');
      await rig.mq.mqsc(`ALTER TOPIC(${topicName()}) PUB(ENABLED)`);
      await rig.red.until(async () => (await subscriber.messages()).length === 1, 'the publication');
      await subscriber.close();
    });
  });
}
