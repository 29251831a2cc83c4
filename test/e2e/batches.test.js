const assert = require('node:assert/strict');
const { useRig, numbered, row, fn, caught, probe, delay, amlenIn, mqIn, mqOut } = require('./rig');

const join = (count, more) => ({
  id: 'join',
  type: 'join',
  mode: 'custom',
  build: 'string',
  joiner: ',',
  count: String(count),
  ...more,
});
const rejoin = { id: 'rejoin', type: 'join', mode: 'auto' };
const split = { id: 'split', type: 'split', splt: ',', spltType: 'str' };
const batchesOf = (count, size) => numbered(count / size).map((index) => numbered(size, index * size).join());

describe('many in, one out [long]', () => {
  const rig = useRig();
  let target;
  beforeEach(async () => (target = await rig.queue('TO')));

  const out = (more) => mqOut({ kind: 'queue', destination: target, ...more });
  const fromTopic = (more) => amlenIn({ kind: 'topic', source: rig.name, payloadAs: 'text', ...more });
  const withMarker = async (expected, fill) => {
    await rig.texts(target, expected.length);
    await rig.red.deploy([], 'reload');
    await rig.publish(rig.name, fill);
    assert.deepEqual(await rig.texts(target, expected.length + 1), [...expected, fill.join()]);
  };

  it('joins 1,000 readings into 10 messages, and acknowledges all', async () => {
    await rig.run(row(fromTopic(), join(100), out()));
    await rig.publish(rig.name, numbered(1000));
    await withMarker(batchesOf(1000, 100), numbered(100, 1000));
  });

  it('keeps batches that wait for their destination through a clean stop and a kill', async () => {
    await rig.mq.mqsc(`ALTER QLOCAL(${target}) PUT(DISABLED)`);
    await rig.run(row(fromTopic({ whenDropped: 'acknowledge' }), join(10), out()));
    await rig.publish(rig.name, numbered(35));
    for (const stop of [() => rig.red.halt(), () => rig.red.halt('SIGKILL')]) {
      await rig.red.status('out', 'waiting MQRC_PUT_INHIBITED');
      await stop();
      rig.red.forget();
      await rig.red.start();
    }
    await rig.mq.mqsc(`ALTER QLOCAL(${target}) PUT(ENABLED)`);
    await rig.publish(rig.name, numbered(5, 35));
    await withMarker(batchesOf(40, 10), numbered(10, 40));
  });

  it('retries a batch as it is, and dead-letters its inputs together', async () => {
    const dead = await rig.listen(`dead/${rig.name}`);
    const check = `if (msg.payload.includes('13')) { msg.reason = 'unlucky'; throw new Error('no'); } return msg;`;
    await rig.run(
      row(fromTopic({ deadLetter: `dead/${rig.name}` }), join(10), probe('tried'), fn('check', check), out()),
    );
    await rig.publish(rig.name, numbered(35));
    assert.deepEqual(await dead.texts(10), numbered(10, 10));
    assert.match(dead.packets[0].properties.userProperties.DeadLetterReason, /^unlucky \(function "check"/);
    const tries = rig.red.messages('tried').filter(({ payload }) => payload.includes('13'));
    assert.deepEqual(
      tries.map(({ payload, attempt, deliveryId }) => [payload, attempt, deliveryId]),
      [1, 2, 3].map((attempt) => [numbered(10, 10).join(), attempt, tries[0].deliveryId]),
    );
    assert.equal(new Set(rig.red.messages('tried').map(({ deliveryId }) => deliveryId)).size, 3);
    await rig.publish(rig.name, numbered(5, 35));
    await withMarker(
      [0, 20, 30].map((from) => numbered(10, from).join()),
      numbered(10, 40),
    );
  });

  for (const [what, edit] of Object.entries({
    'the out-node': (nodes) => (nodes.at(-1).name = 'edited'),
    'the in-node': (nodes) => (nodes[0].name = 'edited'),
    'the join': (nodes) => (nodes[2].name = 'edited'),
  })) {
    it(`has no reading twice in a part-filled batch after a deploy of just ${what}`, async () => {
      const nodes = row(fromTopic(), probe('seen'), join(10), out());
      await rig.run(nodes);
      await rig.publish(rig.name, numbered(7));
      await rig.seen('seen', 7);
      edit(nodes);
      await rig.run(nodes, 'nodes');
      await rig.seen('seen', 14);
      await rig.publish(rig.name, numbered(3, 7));
      await withMarker(batchesOf(10, 10), numbered(10, 10));
    });
  }

  it("keeps another node's message in a part-filled batch when the rest is withdrawn", async () => {
    const nodes = row(fromTopic(), probe('seen'), join(4), out());
    await rig.run(nodes);
    rig.red.inject('seen', { payload: 'other' });
    await rig.seen('seen', 1);
    await rig.publish(rig.name, ['a', 'b']);
    await rig.seen('seen', 3);
    nodes[0].name = 'edited';
    await rig.run(nodes, 'nodes');
    await rig.publish(rig.name, ['c']);
    assert.deepEqual(await rig.texts(target, 1), ['other,a,b,c']);
  });

  it('fills a batch across a lost connection, with no reading twice', async () => {
    await rig.run(row(fromTopic(), probe('seen'), join(10), out()));
    await rig.publish(rig.name, numbered(7));
    await rig.seen('seen', 7);
    const rival = await rig.client({
      clientId: rig.red.subscriptions()[0].name,
      clean: false,
      reconnectPeriod: 0,
      properties: { sessionExpiryInterval: 3600 },
      customHandleAcks: () => undefined,
    });
    await rig.publish(rig.name, numbered(3, 7));
    await rig.texts(target, 1);
    rival.end(true);
    await withMarker(batchesOf(10, 10), numbered(10, 10));
  });

  it('shows no error for a part-filled batch, and says why when the window cannot fill it', async () => {
    const odd = fn('odd', 'return msg.payload % 2 ? [msg, null] : [null, msg];', {
      outputs: 2,
      wires: [['join'], ['settle']],
    });
    const flow = (maxInFlight) => [
      ...row(fromTopic({ maxInFlight }), probe('seen'), odd, join(8), out()),
      { id: 'settle', type: 'settle' },
    ];
    await rig.run(flow(10));
    await rig.publish(rig.name, numbered(6));
    await rig.seen('seen', 6);
    await rig.red.running('in');
    await rig.publish(rig.name, numbered(10, 6));
    await rig.red.status('in', 'waiting BATCH_CANNOT_FILL');
    await rig.run(flow(20));
    assert.deepEqual(await rig.texts(target, 1), ['1,3,5,7,9,11,13,15']);
  });

  it('shows a part-filled batch that stands still, until it fills [long]', async () => {
    await rig.run(row(fromTopic(), join(4), out()));
    await rig.publish(rig.name, numbered(3));
    await rig.red.status('in', /^running · 3 wait in join/);
    await rig.publish(rig.name, ['3']);
    await rig.red.status('in', /^running · at least once$/);
  });

  it('knows a batch for one when its inputs wait for guaranteed copies', async () => {
    const audit = await rig.queue('AUDIT');
    const duplicate = {
      id: 'duplicate',
      type: 'duplicate',
      outLinks: [{ Name: 'main' }, { Name: 'audit' }],
      rulesets: [{ Name: 'all', SelectedOutLink: ['audit'] }],
      outputs: 2,
      wires: [['join'], ['audit']],
    };
    const source = await rig.queue();
    await rig.run([
      ...row(mqIn({ kind: 'queue', source, payloadAs: 'text', concurrency: 2 }), duplicate, join(5), out()),
      out({ id: 'audit', destination: audit }),
    ]);
    await rig.put(source, numbered(10));
    await rig.depth(source, 0);
    assert.deepEqual((await rig.texts(target)).join().split(',').sort(), numbered(10));
    assert.deepEqual((await rig.texts(audit)).sort(), numbered(10));
  });

  it("does not take one rule's messages to another rule's queue", async () => {
    const dead = await rig.listen(`dead/${rig.name}`);
    const queues = { x: target, y: await rig.queue('Y') };
    const rules = Object.entries(queues).map(([id, queue]) =>
      rig.rule(1, `${rig.name}/${id}`, queue, { id, wires: [['join']] }),
    );
    await rig.run([
      amlenIn({ deadLetter: `dead/${rig.name}`, wires: [['x', 'y']] }),
      ...rules,
      ...row(join(2), mqOut()),
    ]);
    for (const id of ['x', 'y']) await rig.publish(`${rig.name}/${id}`, [id]);
    assert.deepEqual((await dead.texts(2)).sort(), ['x', 'y']);
    for (const queue of Object.values(queues)) assert.equal(await rig.mq.depth(queue), 0);
  });

  it('makes a batch persistent if any of its inputs is', async () => {
    await rig.run(row(fromTopic(), join(2), out()));
    await rig.publish(rig.name, ['kept']);
    await rig.publish(rig.name, ['fleeting'], { qos: 0 });
    await rig.texts(target, 1);
    assert.equal((await rig.mq.browse(target))[0].md.Persistence, 1);
  });

  it('batches the rest again when one member of a batch is dead-lettered before its join', async () => {
    const dead = await rig.listen(`dead/${rig.name}`);
    const check = fn('check', `if (msg.payload === '1') throw new Error('no'); return msg;`);
    const batch = { id: 'batch', type: 'batch', mode: 'count', count: 3 };
    await rig.run(row(fromTopic({ deadLetter: `dead/${rig.name}` }), batch, check, rejoin, out()));
    await rig.publish(rig.name, numbered(3));
    assert.deepEqual(await dead.texts(1), ['1']);
    await rig.publish(rig.name, ['3']);
    assert.deepEqual(JSON.parse(await rig.texts(target, 1)).sort(), ['0', '2', '3']);
  });

  describe('the parts of a message', () => {
    let source, dead;
    beforeEach(async () => ([source, dead] = [await rig.queue(), await rig.queue('DEAD')]));
    const fromQueue = (more) =>
      mqIn({ kind: 'queue', source, deadLetter: dead, payloadAs: 'text', dropTimeout: 1, ...more });
    const failOnce = fn(
      'flaky',
      `if (msg.payload === 'b' && msg.attempt === 1) throw new Error('no'); return msg;`,
    );
    const dropB = fn('drop', `return msg.payload === 'b' ? null : msg;`);

    async function assertOutcome(nodes, delivered, deadLetters = []) {
      await rig.run(nodes);
      await rig.put(source, ['a,b,c']);
      await rig.depth(source, 0);
      assert.deepEqual(await rig.texts(target), delivered);
      assert.deepEqual(await rig.endings(dead), deadLetters);
    }

    it('sends again only the part that failed', () =>
      assertOutcome(row(fromQueue(), split, failOnce, out()), ['a', 'c', 'b']));

    it('completes a join with the part that failed', () =>
      assertOutcome(row(fromQueue(), split, failOnce, rejoin, out()), ['a,b,c']));

    it('dead-letters the message when a part never reaches its join', () =>
      assertOutcome(row(fromQueue({ maxAttempts: 1 }), split, failOnce, rejoin, out()), [], ['b,c']));

    it('dead-letters the message when a part is settled before its join', async () => {
      const settled = caught({ id: 'settle', type: 'settle' });
      const failB = fn('fail', `if (msg.payload === 'b') throw new Error('no'); return msg;`);
      const nodes = [...row(fromQueue({ maxAttempts: 2 }), split, failB, rejoin, out()), ...settled];
      await Promise.all([
        assertOutcome(nodes, [], ['b,c']),
        rig.red.status('in', 'retrying SEQUENCE_INCOMPLETE'),
      ]);
    });

    it('waits for other messages where a function makes one sequence of their parts', async () => {
      const renumber = `msg.parts = { id: 'all', type: 'string', ch: ',', count: 4, index: 'abcd'.indexOf(msg.payload) }; return msg;`;
      const quick = fromQueue({ maxAttempts: 1, dropTimeout: 1 });
      const late = delay('late', 1500);
      await rig.run([
        ...row(quick, split, fn('renumber', renumber), rejoin, out()),
        ...row({ id: 'complete', type: 'complete', scope: ['renumber'] }, late, probe('seen')),
      ]);
      await rig.put(source, ['a,b']);
      await rig.seen('seen', 2);
      await rig.put(source, ['c,d']);
      assert.deepEqual(await rig.texts(target, 1), ['a,b,c,d']);
    });

    it('sends the whole message again when a part fails after it was joined', () => {
      const forked = { ...split, wires: [['rejoin', 'late']] };
      const aside = row(delay('late', 100), failOnce);
      return assertOutcome([...row(fromQueue(), forked, rejoin, out()), ...aside], ['a,b,c', 'a,b,c']);
    });

    it('tries the message again when its catch flow splits it and says wait', () => {
      const failFirst = `context.set('n', (context.get('n') ?? 0) + 1); if (context.get('n') === 1) throw new Error('no'); return msg;`;
      const waits = caught(split, { id: 'settle', type: 'settle', action: 'wait' });
      const nodes = [...row(fromQueue({ maxAttempts: 1 }), fn('flaky', failFirst), out()), ...waits];
      return assertOutcome(nodes, ['a,b,c']);
    });

    it('does not acknowledge it when a catch flow settles only some parts', () => {
      const partly = caught(split, dropB, { id: 'settle', type: 'settle' });
      const nodes = row(fromQueue({ maxAttempts: 1 }), fn('fail', `throw new Error('no');`), out());
      return assertOutcome([...nodes, ...partly], [], ['b,c']);
    });

    it('does not acknowledge it on one part of three', () =>
      assertOutcome(row(fromQueue({ maxAttempts: 1 }), split, dropB, out()), ['a', 'c'], ['b,c']));

    it('does not acknowledge it on one of the messages that a function makes', () => {
      const parts = fn('parts', `return [msg.payload.split(',').map((payload) => ({ payload }))];`);
      return assertOutcome(row(fromQueue({ maxAttempts: 1 }), parts, dropB, out()), ['a', 'c'], ['b,c']);
    });

    it('lets a part be dropped if the in-node says so', () =>
      assertOutcome(row(fromQueue({ whenDropped: 'acknowledge' }), split, dropB, out()), ['a', 'c']));

    it('delivers once each part that a rate limit drops at first', () => {
      const limit = { ...delay('limit', 0), pauseType: 'rate', rate: '5', rateUnits: 'second', drop: true };
      return assertOutcome(row(fromQueue(), split, limit, out()), ['a', 'b', 'c']);
    });

    it('gives each part an id of its own, which a redelivery keeps', async () => {
      await rig.mq.mqsc(`ALTER QLOCAL(${target}) PUT(DISABLED)`);
      await rig.run(row(fromQueue(), split, probe('seen'), out()));
      await rig.put(source, ['a,a', 'a,a']);
      const ids = async () => {
        await rig.seen('seen', 4);
        return rig.red.messages('seen').map(({ deliveryId }) => deliveryId);
      };
      const first = await ids();
      assert.equal(new Set(first).size, 4);
      await rig.red.halt();
      rig.red.forget();
      await rig.red.start();
      await rig.mq.mqsc(`ALTER QLOCAL(${target}) PUT(ENABLED)`);
      assert.deepEqual(await ids(), first);
    });
  });
});
