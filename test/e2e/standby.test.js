const assert = require('node:assert/strict');
const { setTimeout: sleep } = require('node:timers/promises');
const { startMosquitto } = require('../support/mosquitto');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { startLink } = require('../support/partition');
const { openPath, statesOf } = require('./exactly-once/paths');
const { useRig, numbered, row, probe, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const LOCK = 'AMLEN.MQ.LOCK';
const STANDBY = 'standby LOCK_HELD_ELSEWHERE';
const PATHS = ['MQTT 5 to MQ', 'MQ to MQTT 5', 'native to MQ', 'MQ to native'];

describe('an active and a standby Node-RED [long]', function () {
  this.timeout(150_000);
  let other;
  let link;
  const rig = useRig({ beforeStop: () => (link?.close(), other?.stop()) });
  before(async () => ([other, link] = await Promise.all([startNodeRed(), startLink(rig.mq.mqPort)])));

  const locked = (node) =>
    node.type === 'mq-connection'
      ? { ...node, lockQueue: LOCK, connectionName: `127.0.0.1(${link.port})` }
      : node;
  const allShow = (red, ids, wanted) => Promise.all(ids.map((id) => red.status(id, wanted)));

  it('hand over at a partition, a kill and a stop, with no loss or repeat on exactly-once rules', async () => {
    const paths = [];
    for (const [index, name] of PATHS.entries()) paths.push(await openPath(rig, name, { id: `p${index}` }));
    const flow = paths.flatMap((path) => path.flow()).map(locked);
    const readers = paths.map(({ id }) => `in${id}`);
    const first = rig.red;
    await first.deploy(flow);
    await first.running(...readers);

    let sent = 0;
    const traffic = new AbortController();
    const send = async () => {
      const payloads = numbered(2, sent);
      sent += payloads.length;
      await Promise.all(paths.map(({ source }) => source.send(payloads)));
    };
    const sending = (async () => {
      while (!traffic.signal.aborted) await send().then(() => sleep(250));
    })();
    const flows = async () => {
      const count = sent + 1;
      for (const path of paths) await path.arrived(count);
    };

    try {
      await flows();
      const ofFirst = link.connections();
      await other.deploy(flow);
      await allShow(other, readers, STANDBY);

      // MQ frees the lock, and the active one hears nothing. It can still reach the brokers.
      link.cut(ofFirst);
      link.expire();
      await other.running(...readers);
      assert.match(first.log, /Lost the lock .*\[LOCK_UNCONFIRMED\]/);
      await flows();
      link.heal();
      await allShow(first, readers, STANDBY);

      await other.halt('SIGKILL');
      await first.running(...readers);
      await flows();

      await other.start();
      await allShow(other, readers, STANDBY);
      await first.halt();
      await other.running(...readers);
      assert.ok(!other.statuses(readers[0]).some(({ code }) => code === 'LOCK_TAKING_OVER'));
      await flows();
    } finally {
      traffic.abort();
      await sending;
    }
    await send();
    for (const path of paths) assert.deepEqual(await path.arrived(sent), numbered(sent));

    // Whichever is active removes what either has made.
    await other.deploy(flow.filter(({ type }) => /connection|broker/.test(type)));
    await other.until(() => statesOf(other).length + other.subscriptions().length === 0, 'the removals');
    for (const { stateQueue } of paths) await rig.depth(stateQueue, 0);
    await other.logged(/Releasing the lock/);
  });

  it('leave everything to the active one, whichever a deploy reaches first', async () => {
    const [active, standby] = [other, rig.red];
    const [queue, side] = [await rig.queue(), await rig.queue('SIDE')];
    const servers = rig
      .servers({ broker: { mqttVersion: '3.1.1' }, qm: { stateQueue: 'AMLEN.MQ.STATE' } })
      .map(locked);
    const flowOf = (more) => [
      ...servers,
      ...row(amlenIn(), rig.rule(1, rig.name, queue, more), mqOut()),
      mqOut({ id: 'side', kind: 'queue', destination: side }),
    ];
    const publish = (payloads) => rig.publish(rig.name, payloads, { qos: 2 });
    active.forget();
    await rig.publish(rig.name, ['retained'], { retain: true });
    await active.deploy(flowOf());
    await active.running('rule');

    // It comes back with its old flow, and with records of what the other has since removed.
    await standby.start();
    await standby.status('inp0', STANDBY);
    await standby.deploy(flowOf());
    await standby.status('rule', STANDBY);
    assert.deepEqual([standby.subscriptions(), statesOf(standby)], [[], []]);
    await standby.running('side');
    const operator = new Operator(standby);
    assert.deepEqual(await operator.do('health'), { status: 'ok', rules: { standby: 1 }, problems: [] });
    assert.match(await (await operator.call('metrics')).text(), /amlen_mq_rule_state\{.*state="standby"\} 1/);

    standby.inject('side', { payload: 'from a standby' });
    assert.deepEqual(await rig.texts(side, 1), ['from a standby']);

    // An edit and a deletion on the standby end nothing, and a deploy on the active one keeps the lock.
    const topic = {
      id: 'topic',
      type: 'cluster-topic',
      connection: 'qm',
      manage: 'apply',
      topicName: 'NEW',
      topicString: 'new',
    };
    const get = { id: 'get', type: 'mq-get', connection: 'qm', source: side };
    await standby.deploy([...flowOf({ source: `${rig.name}/edited` }), topic, ...row(get, probe('got'))]);
    await standby.status('get', STANDBY);
    standby.inject('get', {});
    assert.deepEqual(
      (await operator.do('figures')).definitions.map(({ state }) => state),
      ['off'],
    );
    await standby.deploy(servers);
    const renamed = flowOf({ name: `${rig.name}-renamed` });
    await standby.deploy(renamed);
    await standby.status('rule', STANDBY);
    await publish(['a']);
    await rig.texts(queue, 2);
    await active.deploy(renamed);
    await active.running('rule');
    await active.deploy([], 'reload');
    await publish(['b']);
    await rig.texts(queue, 3);
    await active.logged(/Active: /);
    assert.doesNotMatch(active.log, /Releasing|Lost the lock|is waiting/);
    assert.doesNotMatch(standby.log, /Active: |Removed|\[warn\] \[(amlen|mapping|mq)/);

    // The subscription still has the rule's old name, which only the active one had recorded.
    const [{ name }] = active.subscriptions();
    await new Operator(active).do('pause', { rule: 'rule' });
    await active.halt();
    await publish(['c']);
    await standby.status('rule', /^paused/);
    await operator.do('resume', { rule: 'rule' });
    await standby.running('rule');
    await publish(['d']);
    assert.deepEqual(await rig.texts(queue, 5), ['retained', 'a', 'b', 'c', 'd']);
    assert.deepEqual(
      standby.subscriptions().map((one) => one.name),
      [name],
    );
    assert.deepEqual([await rig.texts(side), await rig.mq.pcfChanges()], [['from a standby'], 0]);
  });

  it("leave the active one its exact id and its birth, and hand over what is known of a session's host", async () => {
    const [active, standby] = [rig.red, other];
    const [queue, outgoing] = [await rig.queue(), await rig.queue('OUT')];
    const [home, second] = await Promise.all([startMosquitto({ persistence: true }), startMosquitto()]);
    const toSecond = await startLink(second.port);
    const [sent, status] = [await rig.listen('thing'), await rig.listen('status')];
    const notices = { birthTopic: 'status', birthPayload: 'up', willTopic: 'status', willPayload: 'down' };
    const brokerWith = (id, broker) => ({
      ...rig.servers({ broker }).find(({ type }) => type === 'amlen-broker'),
      id,
    });
    const toThing = (id) => amlenOut({ id, broker: 'exact', kind: 'topic', destination: 'thing' });
    const flow = [
      ...rig.servers({ broker: notices }).map(locked),
      brokerWith('exact', { clientId: 'thing', exactClientId: true }),
      brokerWith('list', { host: `127.0.0.1:${home.port}, 127.0.0.1:${toSecond.port}` }),
      ...row(amlenIn({ broker: 'list' }), rig.rule(1, rig.name, queue), mqOut()),
      ...row(
        amlenIn({ id: 'plain', kind: 'topic', source: 'unused' }),
        mqOut({ id: 'plainOut', kind: 'queue', destination: queue }),
      ),
      ...row(mqIn({ id: 'get', kind: 'queue', source: outgoing }), toThing('behind')),
      toThing('alone'),
    ];
    const idsSeen = (pattern) => rig.mosquitto.log.match(pattern) ?? [];
    try {
      await active.deploy(flow);
      await active.running('rule', 'get', 'behind', 'alone');
      await rig.put(outgoing, ['active']);
      await Promise.all([sent.texts(1), status.texts(1)]);
      const connects = idsSeen(/ as thing /g).length;
      await standby.start();
      await standby.deploy(flow);
      await allShow(standby, ['rule', 'behind', 'alone'], STANDBY);
      for (const id of ['behind', 'alone'])
        standby.inject(id, { payload: `${id} 1` }, { payload: `${id} 2` });
      for (const id of ['behind', 'alone']) await standby.status(id, /^standby.*saved messages/);
      await standby.halt('SIGKILL');
      await standby.start();
      await allShow(standby, ['rule', 'behind', 'alone'], STANDBY);
      assert.deepEqual(
        [await sent.texts(), await status.texts(), idsSeen(/ as thing /g).length],
        [['active'], ['up'], connects],
      );

      // The active one dies just as it has made an empty session on the second host.
      const answered = toSecond.loseAnswerTo(
        (connect) => connect.includes('-rule') && !/-(probe|witness|sys)-/.test(connect),
      );
      const publisher = await rig.client({ port: home.port, reconnectPeriod: 100 });
      await home.halt();
      await answered;
      await active.halt('SIGKILL');
      await standby.status('rule', 'waiting SESSION_ON_OTHER_HOST');
      await home.restart();
      await publisher.publishAsync(rig.name, 'backlog', { qos: 1 });
      assert.deepEqual(await rig.texts(queue, 1), ['backlog']);
      const texts = await sent.texts(5);
      for (const id of ['behind', 'alone'])
        assert.deepEqual(
          texts.filter((text) => text.startsWith(id)),
          [`${id} 1`, `${id} 2`],
        );
      assert.deepEqual(await status.texts(3), ['up', 'down', 'up']);
      assert.equal(new Set(idsSeen(/ as \S+-status=\S+/g)).size, 1);
    } finally {
      toSecond.close();
      await Promise.all([home.stop(), second.stop()]);
    }
  });
});
