const assert = require('node:assert/strict');
const { textOf } = require('../support/saved');
const {
  amlenIn,
  amlenOut,
  caught,
  FAIL_BAD,
  firstArrivals,
  fn,
  mqIn,
  mqOut,
  numbered,
  probe,
  row,
  useRig,
} = require('./rig');

const NON_PERSISTENT = { Persistence: 0 };
const DEEP = numbered(32).join('/');

describe('an undeliverable message', () => {
  const rig = useRig();
  const { payloadsAt, seen, endings } = rig;
  const subtree = (more) => row(mqIn(), rig.rule(9, rig.name, `to/${rig.name}`, more), amlenOut());
  const publishDeep = (md) => rig.mq.publish(`${rig.name}/${DEEP}`, [{ data: 'bad', md }]);
  const backlog = async () =>
    (await rig.mq.subscriptions()).find(({ name }) => name.includes(`${rig.name}-`));

  it('that is not persistent, is refused and has nowhere to go is discarded, counted and reported once', async () => {
    await rig.run([...subtree(), ...caught(probe('errors'))]);
    await publishDeep(NON_PERSISTENT);
    await rig.red.status('rule', /^running.*1 discarded/);
    assert.equal((await backlog()).depth, 0);
    assert.deepEqual(payloadsAt('errors'), ['bad']);
    assert.match(rig.red.messages('errors')[0].error.message, /has 34 levels/);
    await rig.red.logged(/Discarded a non-persistent message .*has 34 levels.* \[[A-Z_]+\]$/);
  });

  it('that is not persistent is reported even if no node failed it', async () => {
    const source = await rig.queue();
    await rig.run([
      ...row(mqIn({ kind: 'queue', source, payloadAs: 'json' }), probe('seen')),
      ...caught(probe('errors')),
    ]);
    await rig.put(source, ['{"a":', '{"a":1}'], NON_PERSISTENT);
    await Promise.all([seen('errors', 1), seen('seen', 1), rig.depth(source, 0)]);
    assert.deepEqual([payloadsAt('errors'), payloadsAt('seen')], [['{"a":'], [{ a: 1 }]]);
  });

  for (const [kind, md] of Object.entries({ persistent: undefined, 'not persistent': NON_PERSISTENT })) {
    it(`that is ${kind} moves to deadLetter with the reason`, async () => {
      const dead = await rig.queue('DEAD');
      await rig.run(subtree({ deadLetter: dead }));
      await publishDeep(md);
      assert.match((await rig.texts(dead, 1))[0], /has 34 levels.*bad$/s);
      assert.equal((await backlog()).depth, 0);
    });
  }

  it('that is not persistent, and that a node fails, is tried again and then dead-lettered or held', async () => {
    const [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
    const arrived = await rig.listen(rig.name);
    const failer = fn('failer', `if (!msg.redelivered) throw new Error('not yet'); ${FAIL_BAD}`);
    const flow = (deadLetter) =>
      row(mqIn(), rig.rule(3, source, rig.name, { deadLetter }), failer, amlenOut());
    await rig.run(flow(''));
    await rig.put(source, [...numbered(20), 'bad'], NON_PERSISTENT);
    assert.deepEqual((await arrived.texts(20)).sort(), numbered(20).sort());
    await rig.red.status('rule', /^held/);
    await rig.depth(source, 1);
    await rig.deploy(flow(dead));
    assert.deepEqual(await endings(dead, 1), ['bad']);
  });

  it('lets no more overtake it, however often it is retried', async () => {
    const source = await rig.queue();
    const arrived = await rig.listen(rig.name);
    await rig.put(source, ['bad', ...numbered(2000)]);
    await rig.deploy(
      row(mqIn(), rig.rule(3, source, rig.name, { maxAttempts: 1 }), fn('failer', FAIL_BAD), amlenOut()),
    );
    let key = await rig.operator.heldKey('rule');
    for (let retries = 0; retries < 7; retries++) {
      await rig.operator.do('held/retry', { key });
      key = await rig.operator.heldKey('rule', key);
    }
    assert.ok(arrived.packets.length < 500, `${arrived.packets.length} overtook it`);
    await rig.operator.do('held/discard', { key });
    await rig.depth(source, 0);
    assert.deepEqual(firstArrivals(await arrived.texts(2000)), numbered(2000));
  });

  it('that no rule matches after a topic in-node moves to its deadLetter', async () => {
    const [queue, dead] = [await rig.queue(), await rig.listen(`dead/${rig.name}`)];
    const reader = amlenIn({ kind: 'topic', source: `${rig.name}/#`, deadLetter: `dead/${rig.name}` });
    await rig.run(row(reader, rig.rule(1, `${rig.name}/known`, queue), mqOut()));
    await rig.publish(`${rig.name}/unknown`, ['stray']);
    assert.deepEqual(await dead.texts(1), ['stray']);
  });

  for (const [protocol, broker] of Object.entries({
    'MQTT 3.1.1': () => ({ mqttVersion: '3.1.1' }),
    'the native protocol': () => ({ protocol: 'native', port: rig.mq.amlenPort }),
  })) {
    it(`that is dead-lettered or moved to a topic over ${protocol} is listed too`, async () => {
      const queue = await rig.queue();
      const servers = rig.servers({ broker: broker() });
      const publisher = await rig.client({ port: servers[0].port, protocolVersion: 4 });
      const flow = (deadLetter) => [
        ...servers,
        ...row(
          amlenIn(),
          rig.rule(1, rig.name, queue, { maxAttempts: 1, deadLetter }),
          fn('failer', FAIL_BAD),
          mqOut(),
        ),
      ];
      await rig.run(flow(`nobody/${rig.name}`));
      await publisher.publishAsync(rig.name, 'bad', { qos: 1 });
      await rig.red.status('rule', /^running.*1 dead-lettered/);
      await rig.run(flow(''));
      await publisher.publishAsync(rig.name, 'bad', { qos: 1 });
      const key = await rig.operator.heldKey('rule');
      await rig.operator.do('held/move', { key, target: `nobody/${rig.name}` });

      const [set] = await rig.operator.listed(2);
      assert.match(set.cause, /dead-lettered to "nobody/);
      const lines = await rig.operator.download(set);
      assert.deepEqual(lines.map(textOf), ['bad', 'bad']);
      assert.match(lines[0].reason, /no good/);
    });
  }

  it("else moves to the queue's backout queue", async () => {
    const backout = await rig.queue('BACKOUT');
    const source = await rig.queue('Q', `BOQNAME(${backout})`);
    await rig.run(
      row(mqIn(), rig.rule(3, source, rig.name, { maxAttempts: 1 }), fn('failer', FAIL_BAD), amlenOut()),
    );
    await rig.put(source, ['bad']);
    assert.deepEqual(await endings(backout, 1), ['bad']);
  });

  it("else holds its rule alone, until MQ's tools remove it", async () => {
    const other = await rig.queue();
    const [arrived, others] = [await rig.listen(`to/${rig.name}/#`), await rig.listen(other)];
    const [reader, ...rest] = subtree();
    await rig.run([
      { ...reader, wires: [['rule', 'other']] },
      ...rest,
      rig.rule(3, other, other, { id: 'other', wires: [['out']] }),
    ]);
    const { queue } = await backlog();
    await rig.mq.publish(`${rig.name}/a`, [{ data: 'before' }]);
    await publishDeep();
    await rig.mq.publish(`${rig.name}/a`, [{ data: 'after' }]);
    await rig.red.status('rule', /^held.*has 34 levels/);
    await rig.put(other, ['unhindered']);
    assert.deepEqual(await others.texts(1), ['unhindered']);
    await rig.red.until(async () => (await rig.mq.browse(queue))[0]?.md.BackoutCount >= 3, 'three tries');
    assert.deepEqual(await arrived.texts(1), ['before']);

    await rig.mq.inject({ verb: 'MQGET', action: 'hang', object: `${rig.name}/#` });
    await rig.red.until(
      async () => /bad$/.test((await rig.mq.browse(queue))[0]?.data),
      'it to be back on its queue',
    );
    assert.match(String((await rig.mq.take(queue, 1))[0].data), /bad$/);
    await rig.mq.clearFaults();
    assert.deepEqual(await arrived.texts(2), ['before', 'after']);
    await rig.red.running('rule');
    await rig.red.logged(/is held/);
    await rig.red.logged(/has recovered/);
  });

  it('is held while deadLetter refuses it, and moves once that accepts', async () => {
    const [source, dead] = [await rig.queue(), await rig.queue('DEAD', 'PUT(DISABLED)')];
    const arrived = await rig.listen(rig.name);
    await rig.run(
      row(mqIn(), rig.rule(3, source, rig.name, { deadLetter: dead }), fn('failer', FAIL_BAD), amlenOut()),
    );
    await rig.put(source, ['one', 'bad', 'two']);
    await rig.red.status('rule', /^held.*2051/);
    await rig.depth(source, 1);
    await rig.mq.mqsc(`ALTER QLOCAL(${dead}) PUT(ENABLED)`);
    assert.deepEqual(await endings(dead, 1), ['bad']);
    await rig.put(source, ['three']);
    assert.deepEqual(await arrived.texts(3), ['one', 'two', 'three']);
  });

  it('from MQTT holds its rule until a deploy mends its path', async () => {
    const queue = await rig.queue();
    const flow = (func) =>
      row(amlenIn(), rig.rule(1, rig.name, queue, { maxAttempts: 1 }), fn('failer', func), mqOut());
    await rig.run(flow(FAIL_BAD));
    await rig.publish(rig.name, ['bad']);
    await rig.red.status('rule', /^held.*"failer" failed a message/);
    await rig.publish(rig.name, ['next']);
    await rig.run(flow('return msg;'), 'nodes');
    await rig.assertExactly(rig.name, queue, ['bad', 'next']);
  });

  it('from MQTT is held while nothing subscribes to its dead-letter topic', async () => {
    const rule = rig.rule(1, rig.name, await rig.queue(), {
      maxAttempts: 1,
      deadLetter: `dead/${rig.name}`,
    });
    await rig.run(row(amlenIn(), rule, fn('failer', FAIL_BAD), mqOut()));
    await rig.publish(rig.name, ['bad']);
    await rig.red.status('rule', /^held.*nothing subscribes/);
    assert.deepEqual(await (await rig.listen(`dead/${rig.name}`)).texts(1), ['bad']);
    await rig.red.status('rule', /^running.*1 dead-lettered/);
  });

  it('is one that its destination refuses, such as one too long', async () => {
    const queue = await rig.queue('Q', 'MAXMSGL(1000)');
    const dead = await rig.listen(`dead/${rig.name}`);
    await rig.run(row(amlenIn(), rig.rule(1, rig.name, queue, { deadLetter: `dead/${rig.name}` }), mqOut()));
    await rig.publish(rig.name, ['one', 'x'.repeat(2000), 'two']);
    assert.deepEqual(await dead.texts(1), ['x'.repeat(2000)]);
    await rig.assertExactly(rig.name, queue, ['one', 'two']);
  });
});
