const assert = require('node:assert/strict');
const {
  amlenIn,
  amlenOut,
  caught,
  delay,
  FAIL_BAD,
  fn,
  mqIn,
  mqOut,
  numbered,
  probe,
  row,
  useRig,
} = require('./rig');

const DROP_BAD = `return msg.payload === 'bad' ? null : msg;`;

describe('settling', () => {
  const rig = useRig();
  const { payloadsAt, seen, endings } = rig;

  describe('a committed message', () => {
    it('is acknowledged only when no clone is live', async () => {
      const source = await rig.queue();
      const arrived = await rig.listen(rig.name);
      const keep = `if (msg.free) { context.get('done')(); node.done(); } else context.set('done', () => node.done());`;
      await rig.run([
        mqIn({ wires: [['rule']] }),
        rig.rule(3, source, rig.name, { wires: [['out', 'keep']] }),
        amlenOut(),
        fn('keep', keep),
      ]);
      await rig.put(source, ['one']);
      await arrived.texts(1);
      assert.equal(await rig.mq.depth(source), 1);
      rig.red.inject('keep', { free: true });
      await rig.depth(source, 0);
    });
  });

  describe('with no out-node downstream', () => {
    it('a message is acknowledged when the flow is done with it', async () => {
      const source = await rig.queue();
      await rig.run(
        row(mqIn({ kind: 'queue', source }), delay('delay', 50), probe('seen'), {
          id: 'debug',
          type: 'debug',
        }),
      );
      await rig.put(source, numbered(5));
      await rig.depth(source, 0);
      assert.deepEqual(payloadsAt('seen'), numbered(5));
    });
  });

  describe('with nothing enabled downstream', () => {
    it('a message waits', async () => {
      const source = await rig.queue();
      const flow = (d) => row(mqIn({ kind: 'queue', source }), { ...probe('seen'), d });
      await rig.put(source, numbered(3));
      await rig.deploy([mqIn({ kind: 'queue', source })]);
      await rig.red.status('in', 'waiting NOT_WIRED');
      await rig.deploy(flow(true), 'nodes');
      assert.equal(await rig.mq.depth(source), 3);
      await rig.deploy(flow(false), 'nodes');
      await Promise.all([rig.depth(source, 0), seen('seen', 3)]);
      assert.deepEqual(payloadsAt('seen'), numbered(3));
    });
  });

  describe('a message that no rule matches', () => {
    it('is acknowledged and counted after a topic in-node', async () => {
      const queue = await rig.queue();
      const topic = `${rig.name}/wanted`;
      await rig.run(
        row(amlenIn({ kind: 'topic', source: `${rig.name}/#` }), rig.rule(1, topic, queue), mqOut()),
      );
      await rig.publish(`${rig.name}/other`, ['a', 'b']);
      await rig.publish(topic, ['c']);
      await rig.red.status('in', /2 unmatched/);
      await rig.assertExactly(topic, queue, ['c']);
      await rig.red.status('in', /^running · at least once$/);
    });

    it('is undeliverable after a queue in-node', async () => {
      const [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
      await rig.run(
        row(mqIn({ kind: 'queue', source, deadLetter: dead }), rig.rule(3, 'OTHER', 'x'), amlenOut()),
      );
      await rig.put(source, ['one']);
      assert.match((await rig.texts(dead, 1))[0], /no rule matches.*one$/s);
    });

    for (const [how, off] of Object.entries({
      'not enabled': { enabled: false },
      'a disabled node': { d: true },
    })) {
      it(`is undeliverable if only a rule that is ${how} matches`, async () => {
        const queue = await rig.queue();
        const dead = await rig.listen(`dead/${rig.name}`);
        await rig.run([
          amlenIn({
            kind: 'topic',
            source: `${rig.name}/#`,
            deadLetter: `dead/${rig.name}`,
            wires: [['off', 'rule']],
          }),
          rig.rule(5, rig.name, queue, { id: 'off', wires: [['out']], ...off }),
          rig.rule(1, `${rig.name}/on`, queue, { wires: [['out']] }),
          mqOut(),
        ]);
        await rig.publish(`${rig.name}/on`, ['both']);
        await rig.publish(`${rig.name}/off`, ['only']);
        assert.deepEqual(await dead.texts(1), ['only']);
        assert.match(dead.packets[0].properties.userProperties.DeadLetterReason, /is disabled/);
        assert.deepEqual(await rig.texts(queue, 1), ['both']);
      });
    }
  });

  describe('a message whose destination is', () => {
    it('full waits in order, with one line and one status for the stall and for the recovery', async () => {
      const queue = await rig.queue('Q', 'MAXDEPTH(10)');
      await rig.run([
        ...row(amlenIn(), rig.rule(1, rig.name, queue, { maxAttempts: 1 }), mqOut()),
        ...caught(probe('errors')),
      ]);
      const puts = async () => (await rig.mq.calls()).MQPUT;
      await rig.publish(rig.name, numbered(25));
      const status = await rig.red.status('rule', /^waiting.*2053 MQRC_Q_FULL/);
      assert.deepEqual(
        [status.state, status.rule, status.destination],
        ['waiting', `${rig.name}-rule`, queue],
      );
      assert.ok(status.reason && status.cure);
      const before = await puts();
      await rig.red.until(async () => (await puts()) >= before + 3, 'three more tries');
      assert.deepEqual(await rig.texts(queue), numbered(10));

      await rig.mq.mqsc(`ALTER QLOCAL(${queue}) MAXDEPTH(100)`);
      assert.deepEqual(await rig.texts(queue, 25), numbered(25));
      await rig.red.running('rule');
      assert.deepEqual(
        rig.red.statuses('rule').map(({ state }) => state),
        ['starting', 'running', 'waiting', 'running'],
      );
      await rig.red.logged(new RegExp(`${rig.name}-rule.*${queue}.* is waiting: 2053`));
      await rig.red.logged(/has recovered/);
      await rig.red.logged(/\[(warn|error)]/);
      assert.deepEqual(rig.red.messages('errors'), []);
    });

    it('down waits in order', async () => {
      const source = await rig.queue();
      const arrived = await rig.listen(rig.name);
      await rig.run(row(mqIn(), rig.rule(3, source, rig.name, { maxAttempts: 1 }), amlenOut()));
      await rig.mosquitto.halt();
      await rig.put(source, numbered(150));
      await rig.red.status('rule', /^waiting/);
      assert.equal(await rig.mq.depth(source), 150);
      await rig.mosquitto.restart();
      assert.deepEqual(await arrived.texts(150), numbered(150));
      await rig.depth(source, 0);
    });

    for (const type of ['full', 'flows', 'nodes']) {
      it(`a disabled out-node waits in order until a ${type} deploy enables it`, async () => {
        const queue = await rig.queue();
        const flow = (d) =>
          row(amlenIn({ whenDropped: 'acknowledge' }), rig.rule(1, rig.name, queue), mqOut({ d }));
        await rig.run(flow(true));
        await rig.publish(rig.name, numbered(50));
        await rig.red.status('rule', /^waiting.*mq-out.* is disabled/);
        await rig.run(flow(false), type);
        await rig.assertExactly(rig.name, queue, numbered(50));
      });
    }

    it('an out-node on a disabled tab waits, although another branch has finished', async () => {
      const source = await rig.queue();
      await rig.deploy([
        mqIn({ kind: 'queue', source, wires: [['link', 'done']] }),
        { id: 'done', type: 'settle' },
        { id: 'link', type: 'link out', links: ['far'] },
        { id: 'other', type: 'tab', disabled: true },
        ...row(
          { id: 'far', type: 'link in', z: 'other' },
          amlenOut({ z: 'other', kind: 'topic', destination: 'x' }),
        ),
      ]);
      await rig.put(source, ['one']);
      await rig.red.status('in', 'waiting NODE_DISABLED');
      assert.equal(await rig.mq.depth(source), 1);
    });
  });

  describe('a message that a node fails', () => {
    const failers = {
      'by throwing in a function': fn('failer', FAIL_BAD),
      'with node.error': fn('failer', `if (msg.payload !== 'bad') return msg; node.error('no good', msg);`),
      'by throwing before it calls done': { id: 'failer', type: 'thrower', on: 'bad' },
    };
    for (const [how, failer] of Object.entries(failers)) {
      it(`${how} has maxAttempts attempts, each with a new token, and is then dead-lettered`, async () => {
        const [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
        const arrived = await rig.listen(rig.name);
        const rule = rig.rule(3, source, rig.name, { deadLetter: dead, maxAttempts: 2 });
        await rig.run(row(mqIn({ whenDropped: 'acknowledge' }), rule, probe('seen'), failer, amlenOut()));
        await rig.put(source, ['one', 'bad', 'two']);
        assert.deepEqual(await endings(dead, 1), ['bad']);
        await rig.depth(source, 0);
        assert.deepEqual(await arrived.texts(2), ['one', 'two']);
        const attempts = rig.red.messages('seen').filter(({ payload }) => payload === 'bad');
        assert.deepEqual(
          attempts.map(({ redelivered }) => redelivered),
          [false, true],
        );
        assert.notEqual(attempts[0]._delivery, attempts[1]._delivery);
        await rig.red.status('rule', /^running.*1 dead-lettered/);
      });
    }

    it('is retried from its original bytes', async () => {
      const queue = await rig.queue();
      const spoil = `if (msg.redelivered) return msg; msg.payload.fill(0); throw new Error('spoilt');`;
      await rig.run(
        row(amlenIn({ payloadAs: 'buffer' }), rig.rule(1, rig.name, queue), fn('spoil', spoil), mqOut()),
      );
      await rig.publish(rig.name, ['intact']);
      assert.deepEqual(await rig.texts(queue, 1), ['intact']);
    });
  });

  describe('a message that vanishes', () => {
    it('is retried, with the cure in the status, and is then dead-lettered', async () => {
      const [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
      const rule = rig.rule(3, source, rig.name, { deadLetter: dead, maxAttempts: 2 });
      await rig.run(row(mqIn({ dropTimeout: 1 }), rule, probe('seen'), fn('filter', DROP_BAD), amlenOut()));
      await rig.put(source, ['bad']);
      assert.deepEqual(await endings(dead, 1), ['bad']);
      assert.deepEqual(payloadsAt('seen'), ['bad', 'bad']);
      assert.ok(
        rig.red
          .statuses('rule')
          .some(({ text }) => /^retrying.*vanished at function "filter".*whenDropped/.test(text)),
      );
    });

    it('is acknowledged if the in-node says so', async () => {
      const source = await rig.queue();
      const arrived = await rig.listen(rig.name);
      await rig.run(
        row(
          mqIn({ whenDropped: 'acknowledge' }),
          rig.rule(3, source, rig.name),
          fn('filter', DROP_BAD),
          amlenOut(),
        ),
      );
      await rig.put(source, [...Array(300).fill('bad'), 'good']);
      await rig.depth(source, 0);
      assert.deepEqual(await arrived.texts(1), ['good']);
      await rig.red.status('rule', /300 filtered/);
    });

    it('is not acknowledged at a function that takes its second attempt for a repeat', async () => {
      const [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
      const reader = mqIn({
        kind: 'queue',
        source,
        whenDropped: 'acknowledge',
        dropTimeout: 1,
        maxAttempts: 1,
        deadLetter: dead,
      });
      const filter = fn(
        'filter',
        `if (context.get('seen')) return null; context.set('seen', true); return msg;`,
      );
      const flow = (destination) => row(reader, filter, mqOut({ kind: 'queue', destination }));
      await rig.run(flow('MISTYPED'));
      await rig.put(source, ['one']);
      await rig.red.logged(/is waiting: .*MQRC_UNKNOWN_OBJECT_NAME/);
      await rig.deploy(flow(await rig.queue('TO')), 'nodes');
      assert.match((await rig.texts(dead, 1))[0], /let an earlier attempt through.*one$/s);
    });

    it('is acknowledged at a settle node', async () => {
      const source = await rig.queue();
      const sort = fn('sort', `return msg.payload === 'bad' ? [null, msg] : [msg];`, {
        outputs: 2,
        wires: [['out'], ['settle']],
      });
      await rig.run([
        ...row(mqIn(), rig.rule(3, source, rig.name), probe('seen'), sort),
        amlenOut(),
        { id: 'settle', type: 'settle' },
      ]);
      await rig.put(source, ['bad', 'good']);
      await rig.depth(source, 0);
      assert.deepEqual(payloadsAt('seen'), ['bad', 'good']);
    });

    it('is delivered once if it reappears in time', async () => {
      const queue = await rig.queue();
      const later = fn('later', 'setTimeout(() => node.send(msg), 50);');
      await rig.run(row(amlenIn({ dropTimeout: 600 }), rig.rule(1, rig.name, queue), later, mqOut()));
      await rig.publish(rig.name, numbered(5));
      await rig.assertExactly(rig.name, queue, numbered(5));
    });
  });

  describe('a catch flow', () => {
    async function failWith(...catchFlow) {
      const [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
      const rule = rig.rule(3, source, rig.name, { deadLetter: dead });
      await rig.run([...row(mqIn(), rule, probe('seen'), fn('failer', FAIL_BAD), amlenOut()), ...catchFlow]);
      await rig.put(source, ['bad']);
      await rig.depth(source, 0);
      return { attempts: rig.red.messages('seen').length, deadLetters: await rig.mq.depth(dead) };
    }
    const outcomes = {
      acknowledge: { attempts: 1, deadLetters: 0 },
      retry: { attempts: 3, deadLetters: 1 },
      'dead-letter': { attempts: 1, deadLetters: 1 },
    };
    for (const [action, outcome] of Object.entries(outcomes)) {
      it(`that ends in a settle node set to ${action} is obeyed`, async () => {
        const anew = fn('anew', 'return { payload: 1 };');
        assert.deepEqual(
          await failWith(...caught(delay('delay', 20), anew, { id: 'settle', type: 'settle', action })),
          outcome,
        );
      });
    }

    it('that commits elsewhere does not count', async () => {
      const errors = await rig.queue('ERRORS');
      const outcome = await failWith(...caught(mqOut({ id: 'errors', kind: 'queue', destination: errors })));
      assert.deepEqual(outcome, { attempts: 3, deadLetters: 1 });
      assert.deepEqual(await rig.texts(errors), ['bad', 'bad', 'bad']);
    });
  });

  describe('a complete flow', () => {
    it('that commits does not count', async () => {
      const [source, dead, audit] = [await rig.queue(), await rig.queue('DEAD'), await rig.queue('AUDIT')];
      const rule = rig.rule(3, source, rig.name, { deadLetter: dead, maxAttempts: 1 });
      await rig.run([
        ...row(mqIn({ dropTimeout: 1 }), rule, fn('filter', DROP_BAD), amlenOut()),
        ...row(
          { id: 'complete', type: 'complete', scope: ['filter'] },
          mqOut({ id: 'audit', kind: 'queue', destination: audit }),
        ),
      ]);
      await rig.put(source, ['bad']);
      assert.deepEqual(await endings(dead, 1), ['bad']);
      assert.deepEqual(await rig.texts(audit, 1), ['bad']);
    });
  });
});
