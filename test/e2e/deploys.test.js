const assert = require('node:assert/strict');
const { childrenOf } = require('../support/processes');
const { useRig, numbered, row, fn, probe, delay, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const A_LONG_TIME = 600_000;

describe('deploys and stops', () => {
  const rig = useRig();

  for (const type of ['full', 'flows', 'nodes', 'reload']) {
    it(`a ${type} deploy in mid-stream loses, repeats and reorders nothing, either way [long]`, async () => {
      const [source, target] = [await rig.queue(), await rig.queue('TO')];
      const arrived = await rig.listen(`back/${rig.name}`);
      const flow = (ms) => [
        ...row(amlenIn(), rig.rule(1, rig.name, target, { maxMessages: 50 }), delay('delay', ms), mqOut()),
        ...row(
          mqIn({ id: 'in2' }),
          rig.rule(3, source, `back/${rig.name}`, { id: 'back' }),
          delay('delay2', ms),
          amlenOut({ id: 'out2' }),
        ),
      ];
      await rig.run(flow(10));
      const sending = Promise.all([rig.publish(rig.name, numbered(1500)), rig.put(source, numbered(1500))]);
      for (const round of [1, 2]) {
        await Promise.all([rig.texts(target, 300 * round), arrived.texts(300 * round)]);
        await rig.deploy(flow(10 + round), type);
      }
      await sending;
      await rig.depth(source, 0);
      await rig.assertExactly(rig.name, target, numbered(1500));
      assert.deepEqual(await arrived.texts(1500), numbered(1500));
    });
  }

  it('a clean stop in mid-stream repeats nothing [long]', async () => {
    const [source, target] = [await rig.queue(), await rig.queue('TO')];
    const arrived = await rig.listen(`back/${rig.name}`);
    await rig.run([
      ...row(amlenIn(), rig.rule(1, rig.name, target), mqOut()),
      ...row(
        mqIn({ id: 'in2' }),
        rig.rule(3, source, `back/${rig.name}`, { id: 'back' }),
        amlenOut({ id: 'out2' }),
      ),
    ]);
    const sending = Promise.all([rig.publish(rig.name, numbered(3000)), rig.put(source, numbered(3000))]);
    await Promise.all([rig.texts(target, 100), arrived.texts(100)]);
    await rig.red.halt();
    assert.deepEqual(await rig.mq.connections(), []);
    await Promise.all([sending, rig.red.start()]);
    await rig.depth(source, 0);
    await rig.assertExactly(rig.name, target, numbered(3000));
    assert.deepEqual(await arrived.texts(3000), numbered(3000));
  });

  it('a deploy repeats nothing of an MQ batch that was only partly delivered', async () => {
    const source = await rig.queue();
    const arrived = await rig.listen(rig.name);
    const flow = (func) => row(mqIn(), rig.rule(3, source, rig.name), fn('gate', func), amlenOut());
    await rig.put(source, numbered(10));
    await rig.run(flow('if (msg.payload < 4) { node.send(msg); node.done(); }'));
    await arrived.texts(4);
    await rig.run(flow('return msg;'));
    await rig.depth(source, 0);
    assert.deepEqual(await arrived.texts(10), numbered(10));
  });

  it('what a redeployed delay node throws away is not taken for done', async () => {
    const queue = await rig.queue();
    const flow = (ms) =>
      row(
        amlenIn({ whenDropped: 'acknowledge' }),
        rig.rule(1, rig.name, queue),
        probe('seen'),
        delay('delay', ms),
        mqOut(),
      );
    await rig.run(flow(A_LONG_TIME));
    await rig.publish(rig.name, numbered(10));
    await rig.red.until(() => rig.red.messages('seen').length === 10);
    await rig.run(flow(1), 'nodes');
    await rig.assertExactly(rig.name, queue, numbered(10));
  });

  it('a partial deploy leaves alone the messages whose path did not change', async () => {
    const [queue, other] = [await rig.queue(), await rig.queue('OTHER')];
    const flow = (version) => [
      amlenIn({ wires: [version === 1 ? ['rule', 'edited'] : ['rule', 'edited', 'added']] }),
      ...row(rig.rule(1, rig.name, queue), { ...probe('seen'), wires: [['delay', 'tap']] }),
      ...row(delay('delay', A_LONG_TIME), mqOut()),
      { id: 'tap', type: 'debug', name: `version ${version}` },
      rig.rule(1, other, other, { id: 'edited', maxAttempts: version, wires: [['out']] }),
      ...(version === 1 ? [] : [rig.rule(1, 'added', other, { id: 'added', wires: [['out']] })]),
    ];
    await rig.run(flow(1));
    await rig.publish(rig.name, numbered(10));
    await rig.red.until(() => rig.red.messages('seen').length === 10);
    await rig.run(flow(2), 'nodes');
    rig.red.inject('delay', { flush: true });
    assert.deepEqual(await rig.texts(queue, 10), numbered(10));
    assert.equal(rig.red.messages('seen').length, 10);
    assert.deepEqual(
      rig.red.statuses('rule').map(({ state }) => state),
      ['starting', 'running'],
    );
  });

  it("correcting a rule's destination sends its waiting messages there", async () => {
    const queue = await rig.queue();
    const flow = (destination) => row(amlenIn(), rig.rule(1, rig.name, destination), mqOut());
    await rig.deploy(flow('MISTYPED'));
    await rig.red.running('in');
    await rig.publish(rig.name, numbered(30));
    await rig.red.logged(/"MISTYPED".* is waiting: .*MQRC_UNKNOWN_OBJECT_NAME/);
    await rig.run(flow(queue), 'nodes');
    await rig.texts(queue, 30);
    assert.doesNotMatch(rig.red.log, /has recovered/);
    await rig.assertExactly(rig.name, queue, numbered(30));
  });

  describe('with an error queue behind a catch node', () => {
    const failing = (source, errors, { comment = '', d = false } = {}) => [
      ...row(
        mqIn(),
        rig.rule(3, source, 'x'),
        fn('failer', `throw new Error('no good'); // ${comment}`),
        amlenOut(),
      ),
      { id: 'catch', type: 'catch', scope: ['failer'], wires: [['errors', 'settle']] },
      mqOut({ id: 'errors', kind: 'queue', destination: errors, d }),
      { id: 'settle', type: 'settle' },
    ];
    const mends = {
      'its mistyped name is corrected': (source) => [failing(source, 'MISTYPED')],
      'its out-node is enabled': (source, errors) => [failing(source, errors, { d: true })],
      'the failing node has been deployed twice meanwhile': (source) =>
        ['a', 'b', 'c'].map((comment) => failing(source, 'MISTYPED', { comment })),
    };
    for (const [when, earlierFlows] of Object.entries(mends)) {
      it(`each message gets there once when ${when}`, async () => {
        const [source, errors] = [await rig.queue(), await rig.queue('ERRORS')];
        await rig.put(source, numbered(10));
        await rig.deploy([]);
        for (const flow of earlierFlows(source, errors)) {
          await rig.deploy(flow, 'nodes');
          await rig.red.status(flow.at(-2).d ? 'rule' : 'errors', /^waiting/);
          // The status comes before any message, and the log line with the first.
          if (!flow.at(-2).d) await rig.red.until(() => /is waiting: 2085/.test(rig.red.log));
        }
        await rig.deploy(failing(source, errors, { comment: when.includes('twice') ? 'c' : '' }), 'nodes');
        await rig.depth(source, 0);
        assert.deepEqual(await rig.texts(errors), numbered(10));
      });
    }
  });

  it('messages that wait for a missing connection go on, in order, once it is back', async () => {
    const queue = await rig.queue();
    const flow = row(amlenIn(), rig.rule(1, rig.name, queue), mqOut({ connection: 'later' }));
    await rig.run(flow);
    await rig.publish(rig.name, numbered(3));
    await rig.red.status('rule', 'waiting NODE_INVALID');
    await rig.deploy([{ ...rig.servers()[1], id: 'later' }, ...flow], 'nodes');
    await rig.publish(rig.name, numbered(3, 3));
    assert.deepEqual(await rig.texts(queue, 6), numbered(6));
  });

  it('a deploy inside a link call keeps the order', async () => {
    const queue = await rig.queue();
    const flow = (ms) => [
      ...row(
        amlenIn(),
        rig.rule(1, rig.name, queue),
        { id: 'call', type: 'link call', links: ['callee'], timeout: '600' },
        mqOut(),
      ),
      ...row({ id: 'callee', type: 'link in' }, probe('seen'), delay('delay', ms), {
        id: 'return',
        type: 'link out',
        mode: 'return',
      }),
    ];
    await rig.run(flow(A_LONG_TIME));
    await rig.publish(rig.name, numbered(3));
    await rig.red.until(() => rig.red.messages('seen').length === 3);
    await rig.run(flow(1), 'nodes');
    await rig.publish(rig.name, numbered(3, 3));
    assert.deepEqual(await rig.texts(queue, 6), numbered(6));
  });

  it('no process or connection outlives its node', async () => {
    const [source, target] = [await rig.queue(), await rig.queue('TO')];
    const arrived = await rig.listen(rig.name);
    const towardsMq = row(amlenIn(), rig.rule(1, rig.name, target), mqOut());
    await rig.run([
      ...towardsMq,
      ...row(
        mqIn({ id: 'in2' }),
        rig.rule(3, source, rig.name + '2', { id: 'back' }),
        amlenOut({ id: 'out2' }),
      ),
    ]);
    await rig.publish(rig.name, ['one']);
    await Promise.all([rig.texts(target, 1), arrived.texts(1)]);
    const children = (count) =>
      rig.red.until(() => childrenOf(rig.red.pid).length === count, `${count} children`);
    // One that the connections share, and the reaper while there is any.
    await children(2);
    await rig.deploy(towardsMq, 'nodes');
    await rig.red.until(async () => (await rig.mq.connections()).length === 1, 'one connection');
    await children(2);
    await rig.deploy([mqOut({ kind: 'rule' })], 'nodes');
    await children(0);
    assert.deepEqual(await rig.mq.connections(), []);
  });
});
