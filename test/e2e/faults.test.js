const assert = require('node:assert/strict');
const { childrenOf, isRunning } = require('../support/processes');
const { startSilentHost } = require('../support/silent-host');
const { freePort } = require('../support/wait');
const { useRig, numbered, firstArrivals, row, probe, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const MEGABYTE = 1024 * 1024;

describe('faults, on the ibmmq driver', () => {
  const rig = useRig({ driver: 'ibmmq' });
  const inFlight = (count) =>
    rig.red.until(() => rig.red.messages('seen').length >= count, 'messages to be in flight');

  async function crashAndRestart() {
    const children = childrenOf(rig.red.pid);
    await rig.red.halt('SIGKILL');
    await rig.red.until(() => !children.some(isRunning), 'its children to end');
    await rig.red.start();
  }

  it('reaches the second host of a list when the first drops its packets', async () => {
    const [silent, source, target] = [await startSilentHost(), await rig.queue('IN'), await rig.queue('OUT')];
    try {
      const qm = { connectionName: `${silent.connectionName},${rig.mq.connectionName}`, callTimeout: 3 };
      await rig.put(source, ['one']);
      await rig.run([
        ...rig.servers({ qm }),
        ...row(mqIn({ kind: 'queue', source }), mqOut({ kind: 'queue', destination: target })),
      ]);
      assert.deepEqual(await rig.texts(target, 1), ['one']);
    } finally {
      await silent.stop();
    }
  });

  it('loses none of 2,000 when MQ freezes and Node-RED is killed', async () => {
    const queue = await rig.queue();
    await rig.run(row(amlenIn(), rig.rule(1, rig.name, queue), probe('seen'), mqOut()));
    await rig.publish(rig.name, ['first']);
    await rig.texts(queue, 1);
    await rig.mq.freeze();
    await rig.publish(rig.name, numbered(2000));
    await inFlight(10);
    await crashAndRestart();
    await rig.mq.thaw();
    await rig.red.until(async () => (await rig.texts(queue)).includes('1999'), 'the last message');
    assert.deepEqual(firstArrivals(await rig.texts(queue)), ['first', ...numbered(2000)]);
    assert.equal(rig.red.messages('seen').find(({ payload }) => payload === '0').redelivered, true);
  });

  it('loses none of 2,000 when the broker freezes and Node-RED is killed', async () => {
    const source = await rig.queue();
    const arrived = await rig.listen(rig.name);
    await rig.run(row(mqIn(), rig.rule(3, source, rig.name), probe('seen'), amlenOut()));
    await rig.put(source, ['first']);
    await rig.depth(source, 0);
    rig.mosquitto.freeze();
    await rig.put(source, numbered(2000));
    await inFlight(2);
    const { jms } = rig.red.messages('seen')[1];
    await crashAndRestart();
    rig.mosquitto.thaw();
    await rig.depth(source, 0);
    await rig.red.until(async () => (await arrived.texts()).includes('1999'), 'the last message');
    assert.deepEqual(firstArrivals(await arrived.texts()), ['first', ...numbered(2000)]);
    const [again] = rig.red.messages('seen');
    assert.deepEqual([again.redelivered, again.jms.messageId], [true, jms.messageId]);
  });

  it('grows by under 50 MB with 100,000 messages of 1 KiB waiting at each source [long]', async () => {
    const [source, target] = [
      await rig.queue('Q', 'MAXDEPTH(100000)'),
      await rig.queue('TO', 'PUT(DISABLED)'),
    ];
    const nowhere = { id: 'down', type: 'amlen-broker', host: '127.0.0.1', port: await freePort() };
    const flow = [
      nowhere,
      ...row(amlenIn(), rig.rule(1, rig.name, target), mqOut()),
      ...row(
        mqIn({ id: 'in2' }),
        rig.rule(3, source, 'x', { id: 'back' }),
        amlenOut({ id: 'out2', broker: 'down' }),
      ),
    ];
    await rig.deploy(flow);
    await rig.red.running('rule', 'in2');
    const before = await rig.red.memory();
    const payloads = Array(100_000).fill(Buffer.alloc(1024, 'x'));
    await Promise.all([rig.publish(rig.name, payloads), rig.put(source, payloads)]);
    await Promise.all([rig.red.status('rule', /^waiting/), rig.red.logged(/back.* is waiting/)]);
    // A reconnect is when a broker offers its whole backlog.
    await rig.red.deploy([], 'reload');
    await Promise.all([rig.red.status('rule', /^waiting/), rig.red.logged(/back.* is waiting/, 2)]);
    const grown = ((await rig.red.memory()).rss - before.rss) / MEGABYTE;
    assert.ok(grown < 50, `It grew by ${grown} MB`);
    assert.equal(await rig.mq.depth(source), 100_000);
  });

  /** Two rules through one in-node and one out-node. */
  async function twoRules(attributes, qm) {
    const [queue, other] = [await rig.queue('Q', attributes), await rig.queue('OTHER')];
    await rig.run([
      ...rig.servers({ qm }),
      amlenIn({ wires: [['rule', 'other']] }),
      rig.rule(1, queue, queue, { wires: [['out']] }),
      rig.rule(1, other, other, { id: 'other', wires: [['out']] }),
      mqOut(),
    ]);
    const assertOtherRuns = async () => {
      await rig.publish(other, numbered(200));
      assert.deepEqual(await rig.texts(other, 200), numbered(200));
      assert.deepEqual(
        rig.red.statuses('other').map(({ state }) => state),
        ['starting', 'running'],
      );
    };
    return { queue, other, assertOtherRuns };
  }

  it('keeps one rule running while another, on the same out-node, waits for a full queue', async () => {
    const { queue, assertOtherRuns } = await twoRules('MAXDEPTH(10)');
    await rig.publish(queue, numbered(35));
    await rig.red.status('rule', 'waiting MQRC_Q_FULL');
    await assertOtherRuns();
    const taken = [];
    await rig.red.until(
      async () => taken.push(...(await rig.mq.take(queue))) === 35,
      'the queue to be drained',
    );
    assert.deepEqual(
      taken.map(({ data }) => /\d+$/.exec(data)[0]),
      numbered(35),
    );
  });

  it('costs a rule one deadline when the calls of its neighbour keep hanging', async () => {
    const { queue, other } = await twoRules('', { callTimeout: 2 });
    await rig.publish(other, ['first']);
    await rig.texts(other, 1);
    const hang = await rig.mq.inject({ verb: 'MQPUT', action: 'hang', object: queue, times: 2 });
    await rig.publish(queue, numbered(5));
    await rig.red.until(() => hang.hits(), 'the call to hang');
    await rig.publish(other, numbered(200));
    assert.deepEqual(await rig.texts(other, 201), ['first', ...numbered(200)]);
    assert.deepEqual(await rig.texts(queue, 5), numbered(5));
    const waits = rig.red.statuses('other').filter(({ state }) => state === 'waiting');
    assert.ok(waits.length <= 1, `It waited ${waits.length} times`);
  });

  for (const [verb, action, qm] of [
    ['MQPUT', 'crash', { maxProcesses: 0 }],
    ['MQCMIT', 'lose-reply', {}],
  ]) {
    it(`loses nothing, and stops no other rule, when ${verb} meets a ${action}`, async () => {
      const { queue, assertOtherRuns } = await twoRules('', qm);
      await rig.mq.inject({ verb, action, object: queue, times: 1 });
      await rig.publish(queue, numbered(300));
      await assertOtherRuns();
      await rig.red.until(async () => (await rig.texts(queue)).includes('299'), 'the last message');
      assert.deepEqual(firstArrivals(await rig.texts(queue)), numbered(300));
    });
  }

  it('loses nothing when the source is cut off in mid-stream, and says so once', async () => {
    const source = await rig.queue();
    const arrived = await rig.listen(rig.name);
    await rig.run(row(mqIn(), rig.rule(3, source, rig.name), amlenOut()));
    await rig.mq.inject({ verb: 'MQCMIT', action: 'drop', object: source, after: 1, times: 1 });
    await rig.put(source, numbered(400));
    await rig.depth(source, 0);
    await rig.red.running('rule');
    await rig.red.until(async () => (await arrived.texts()).includes('399'), 'the last message');
    assert.deepEqual(firstArrivals(await arrived.texts()), numbered(400));
    assert.ok(arrived.packets.length <= 500, 'Repeats are bounded by one batch');
    await rig.red.logged(/has recovered/);
    await rig.red.logged(/is waiting/);
  });
});
