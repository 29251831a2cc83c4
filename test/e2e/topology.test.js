const assert = require('node:assert/strict');
const { DRIVERS } = require('../support/drivers');
const { freePort } = require('../support/wait');
const { amlenIn, amlenOut, mqIn, mqOut, numbered, row, useRig } = require('./rig');

const INQUIRE_TOPIC = 174;

function useTopology(driver) {
  const rig = useRig({ driver });
  afterEach(() => Promise.all([rig.mq.restrict({}), rig.mq.commandServer(true)]));
  rig.topic = (more) => ({
    id: 'topic',
    type: 'cluster-topic',
    connection: 'qm',
    manage: 'apply',
    topicName: rig.name,
    topicString: `${rig.name}/news`,
    ...more,
  });
  rig.alias = (more) => ({
    id: 'alias',
    type: 'mq-alias',
    connection: 'qm',
    manage: 'apply',
    alias: rig.name,
    rqmname: 'QM1',
    ...more,
  });
  /** A rule from the MQ subtree above the topic. */
  rig.reader = () => row(mqIn(), rig.rule(9, rig.name, `out/${rig.name}`), amlenOut());
  rig.checkNow = async () =>
    (await fetch(`${rig.red.url}/amlen-mq/topology/check`, { method: 'POST' })).json();
  return rig;
}

for (const { driver, label } of DRIVERS) {
  describe(`a cluster topic and an alias on ${label}`, () => {
    const rig = useTopology(driver);

    it('are created though unused, left alone by a second deploy, and show an outside change', async () => {
      const flow = [rig.topic({ cluster: 'DEMO', defprty: 4 }), rig.alias()];
      const agree = () => Promise.all(flow.map(({ id }) => rig.red.status(id, /^agrees/)));
      await rig.deploy(flow);
      await agree();
      const { TOPICSTR, CLUSTER, DEFPRTY } = await rig.mq.definition('TOPIC', rig.name);
      assert.deepEqual([TOPICSTR, CLUSTER, String(DEFPRTY)], [`${rig.name}/news`, 'DEMO', '4']);
      assert.equal(await rig.mq.pcfChanges(), 2);

      rig.red.forget();
      await rig.deploy(flow);
      await agree();
      await rig.mq.mqsc(
        `ALTER TOPIC('${rig.name}') PUB(DISABLED)\nALTER QREMOTE('${rig.name}') DESCR('Mine')`,
      );
      const [topic, alias] = await rig.checkNow();
      assert.deepEqual([topic.state, topic.severity, topic.clusterState], ['differs', 'warning', 'ACTIVE']);
      assert.deepEqual(topic.differences, [
        { key: 'pub', label: 'Publish', wanted: 'As parent', held: 'Inhibited' },
      ]);
      assert.deepEqual(alias.differences, [
        { key: 'descr', label: 'Description', wanted: 'blank', held: '"Mine"' },
      ]);
      await rig.checkNow();
      await rig.red.logged(/\[warn\].*differs: on QM1, Publish is Inhibited, not As parent/);

      await rig.deploy([]);
      assert.deepEqual(await rig.checkNow(), []);
      assert.equal((await rig.mq.definition('TOPIC', rig.name)).PUB, 'DISABLED');
      assert.equal(await rig.mq.pcfChanges(), 2);
    });
  });
}

describe('rules beside definitions', () => {
  const rig = useTopology('sandbox');
  const subscriptions = async () =>
    (await rig.mq.subscriptions()).filter(({ filter }) => filter.startsWith(`${rig.name}/`));
  const holdCommands = () =>
    rig.mq.inject({ verb: 'MQPUT', object: 'SYSTEM.ADMIN.COMMAND.QUEUE', action: 'hang' });
  const connections = (count) => rig.red.until(async () => (await rig.mq.connections()).length === count);

  it('subscribe, or put, only once what concerns them is applied', async () => {
    const queue = await rig.queue();
    const held = await holdCommands();
    await rig.deploy([
      rig.topic({ wildcard: 'BLOCK' }),
      rig.alias(),
      ...rig.reader(),
      mqIn({ id: 'apart', kind: 'topic', source: 'elsewhere/#' }),
      mqOut({ id: 'put', kind: 'queue', destination: queue, targetQueueManager: rig.name }),
    ]);
    rig.red.inject('put', { payload: 'through the alias' });
    await rig.red.running('apart');
    // The commands, both sources, and the out-node's probe and producer.
    await connections(5);
    assert.deepEqual([await subscriptions(), await rig.texts(queue)], [[], []]);

    await held.remove();
    await rig.red.running('rule');
    assert.deepEqual(await rig.texts(queue, 1), ['through the alias']);
    const { texts } = await rig.listen(`out/${rig.name}/#`);
    await rig.mq.publish(`${rig.name}/news/1`, [{ data: 'blocked' }]);
    await rig.mq.publish(`${rig.name}/sport`, [{ data: 'open' }]);
    assert.deepEqual(await texts(1), ['open']);
  });

  it('still wait for it when the queue manager comes up late', async () => {
    const outage = await rig.mq.inject({ verb: 'MQCONNX', reason: 2059 });
    await rig.deploy([rig.topic(), ...rig.reader()]);
    await Promise.all([rig.red.status('topic', /^unknown: 2059/), rig.red.status('rule', /2059/)]);
    const held = await holdCommands();
    await outage.remove();
    await connections(2);
    assert.deepEqual(await subscriptions(), []);
    await held.remove();
    await rig.red.running('rule');
    assert.equal((await rig.mq.definition('TOPIC', rig.name)).TOPICSTR, `${rig.name}/news`);
  });

  it('wait for a cluster topic that another queue manager hosts, but not for its outage', async () => {
    await rig.mq.mqsc('* Queue manager: QM2\nDEFINE QLOCAL(MEMBER) CLUSTER(DEMO)');
    const [, host] = rig.servers({ qm: { id: 'host', queueManager: 'QM2' } });
    const flow = [rig.topic({ connection: 'host', cluster: 'DEMO' }), ...rig.reader()];
    const held = await holdCommands();
    await rig.deploy([host, ...flow]);
    await connections(2);
    assert.deepEqual(await subscriptions(), []);
    await held.remove();
    await Promise.all([rig.red.running('rule'), rig.red.status('topic', /^agrees/)]);

    rig.red.forget();
    await rig.run([{ ...host, connectionName: `127.0.0.1(${await freePort()})` }, ...flow]);
    await rig.red.status('topic', /^unknown: 2538/);
  });

  it('run without the authority for PCF, and with a silent command server', async () => {
    await rig.mq.restrict({ deny: [{ authority: 'put', object: 'SYSTEM.ADMIN.COMMAND.QUEUE' }] });
    await rig.run([rig.topic(), ...rig.reader()]);
    await rig.red.status('topic', /^unknown: this user may not send PCF commands to QM1/);

    await Promise.all([rig.mq.restrict({}), rig.mq.commandServer(false)]);
    rig.red.forget();
    const [, admin] = rig.servers({ qm: { id: 'admin', callTimeout: 3 } });
    await rig.run([admin, rig.topic({ connection: 'admin' }), ...rig.reader()]);
    await rig.red.status('topic', /^unknown: the command server of QM1 did not answer/);
  });

  it('send no PCF for what is off, invalid or disabled', async () => {
    const inquiries = async () =>
      (await rig.mq.pcfCommands()).filter(({ command }) => command === INQUIRE_TOPIC).length;
    await rig.deploy([]);
    const before = await inquiries();
    await rig.deploy([
      rig.topic({ manage: 'off' }),
      rig.topic({ id: 'bad', topicName: 'B D', topicString: 'b' }),
      rig.topic({ id: 'idle', topicName: 'IDLE', topicString: 'i', d: true }),
    ]);
    await rig.red.status('bad', /^invalid: Topic name/);
    assert.deepEqual(
      (await rig.checkNow()).map(({ state }) => state),
      ['off', 'invalid', 'disabled'],
    );
    assert.equal(await inquiries(), before);
    assert.equal((await fetch(`${rig.red.url}/amlen-mq/topology/topics?connection=broker`)).status, 404);
  });

  it('change an alias that a rule is putting through, and lose and repeat nothing', async () => {
    const queue = await rig.queue();
    const rule = rig.rule(1, rig.name, queue, { targetQueueManager: rig.name });
    const flow = (more) => [rig.alias(more), ...row(amlenIn(), rule, mqOut())];
    await rig.run(flow());
    await rig.publish(rig.name, ['first']);
    await rig.texts(queue, 1);
    await Promise.all([rig.deploy(flow({ rqmname: '' }), 'nodes'), rig.publish(rig.name, numbered(400))]);
    await rig.red.logged(/Changed the alias .*Remote queue manager/);
    await rig.assertExactly(rig.name, queue, ['first', ...numbered(400)]);
    assert.doesNotMatch(rig.red.log, /4004|2041/);
  });

  it('apply, at a partial deploy, just the definition that changed', async () => {
    await rig.deploy([rig.topic(), rig.alias()]);
    await rig.red.status('alias', /^agrees/);
    await rig.mq.mqsc(`ALTER TOPIC('${rig.name}') PUB(DISABLED)`);
    await rig.deploy([rig.topic(), rig.alias({ descr: 'New' })], 'nodes');
    await rig.red.logged(/Changed the alias .*Description from blank to "New"/);
    await rig.red.status('topic', /^differs/);
  });
});
