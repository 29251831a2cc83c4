const assert = require('node:assert/strict');
const { isDeepStrictEqual } = require('node:util');
const { TRACE_CONTEXT, TRACE_ID } = require('../trace/support');
const { useRig, numbered, row, fn, caught, probe, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const KEY = { traceKey: 'payload.id' };
const order = (id, more) => JSON.stringify({ id, card: 'SECRET', ...more });
const idOf = ({ md }) => `ID:${md.MsgId.toString('hex')}`;
const FAIL = `if (msg.payload.includes('bad')) throw new Error(msg.payload); return msg;`;
const QUICK_RETRY = { retryDelay: 0.01 };

describe('the trace', () => {
  const rig = useRig({ driver: 'ibmmq' });

  const search = async (find, more) =>
    (await rig.operator.do(`trace?${new URLSearchParams({ find, ...more })}`)).messages;

  /** Waits until the entries that a search finds have these fields, the newest first, and returns them. */
  async function traced(find, ...wanted) {
    let found;
    const fields = () =>
      found.map((entry, at) =>
        Object.fromEntries(Object.keys(wanted[at] ?? entry).map((name) => [name, entry[name]])),
      );
    await rig.red.until(
      async () => (found = await search(find)) && isDeepStrictEqual(fields(), wanted),
      () => `${JSON.stringify(wanted)}, not ${JSON.stringify(found)}`,
    );
    return found;
  }

  /** Node ids differ between the tests, so that each starts with an empty trace. */
  const rule = (type, source, destination, more) =>
    rig.rule(type, source, destination, { id: `rule-${rig.name}`, ...KEY, ...QUICK_RETRY, ...more });
  const reader = (source, more) =>
    mqIn({ id: `in-${rig.name}`, kind: 'queue', source, ...KEY, ...QUICK_RETRY, ...more });
  const writer = (destination, more) => mqOut({ kind: 'queue', destination, ...more });
  const queues = (...names) => Promise.all(names.map((name) => rig.queue(name)));

  it("has MQ's id of each put, lasts through a deploy, and ends with its rule", async () => {
    const queue = await rig.queue();
    const flow = (more) => row(amlenIn(), rule(1, 'orders', queue, more), mqOut());
    await rig.run(flow());
    await rig.publish(
      'orders',
      numbered(20, 4700).map((id) => order(id)),
    );
    await rig.texts(queue, 20);
    const [entry] = await traced('4711', {
      outcome: 'committed',
      attempts: 1,
      source: { kind: 'topic', name: 'orders' },
    });
    const id = idOf((await rig.mq.browse(queue))[11]);
    const { rule: name, readAt, endedAt, outputs } = entry;
    assert.deepEqual(outputs, [
      { kind: 'queue', name: queue, queueManager: 'QM1', id, rule: name, at: outputs[0].at },
    ]);
    assert.ok(readAt <= outputs[0].at && outputs[0].at <= endedAt);

    await rig.run(flow({ maxAttempts: 5 }));
    assert.deepEqual(await search(id.slice(3).toUpperCase(), { rule: name }), [entry]);
    await rig.run(flow({ id: 'pasted', name }));
    assert.deepEqual(await search('4711'), [{ ...entry, ruleId: 'pasted' }]);
    await rig.operator.refused('trace?rule=none', undefined, 404, 'NO_SUCH_RULE');
    await rig.operator.refused('trace?only=some', undefined, 400, 'VALUE_INVALID');
    await rig.deploy([]);
    assert.deepEqual(await search('4711'), []);
  });

  it('follows a failing message while it is held and to its backout queue, and logs no body', async () => {
    const [from, to, backout] = await queues('FROM', 'TO', 'BACKOUT');
    await rig.run(row(reader(from, { traceLog: true }), fn('check', FAIL), writer(to)));
    await rig.put(from, [order('bad')], { MsgId: Buffer.concat([Buffer.from('REQ-1')], 24) });
    await traced('REQ-1', { key: 'bad', outcome: 'held', code: 'NODE_FAILED', attempts: 3, isTrouble: true });
    // Between tries it is back on its queue, and is read again.
    const { MQBACK } = await rig.mq.calls();
    await rig.red.until(async () => (await rig.mq.calls()).MQBACK > MQBACK, 'another try');
    await rig.mq.mqsc(`ALTER QLOCAL(${from}) BOQNAME(${backout})`);
    const found = await traced('bad', { outcome: 'dead-lettered', movedTo: backout, attempts: 3 });
    await rig.red.logged(/\{"trace":/, 2);
    const lines = rig.red.log.match(/\{"trace":.*/g).map((line) => JSON.parse(line).trace);
    assert.deepEqual([lines[0].outcome, lines[1]], ['held', found[0]]);
    assert.doesNotMatch(JSON.stringify(lines), /SECRET/);
  });

  it('says why a message is retried or waits, and that a stop returned it', async () => {
    const [from, to] = await Promise.all([rig.queue('FROM'), rig.queue('TO', 'PUT(DISABLED)')]);
    const flow = (code) => row(reader(from, { retryDelay: 600 }), fn('check', code), writer(to));
    await rig.run(flow(FAIL));
    await rig.put(from, [order('bad'), order('good')]);
    await traced('bad', { outcome: 'retrying', code: 'NODE_FAILED', attempts: 1, endedAt: undefined });
    await traced('good', { outcome: 'in-flight', code: 'DESTINATION_WAITING' });
    await rig.deploy(flow('return msg;'));
    await rig.mq.mqsc(`ALTER QLOCAL(${to}) PUT(ENABLED)`);
    await traced(
      'good',
      { outcome: 'committed', redelivered: true },
      { outcome: 'returned', code: 'RULE_STOPPED' },
    );
  });

  it('tells apart the ways in which a message is let go', async () => {
    const [queue, errors] = await queues('Q', 'ERRORS');
    const route = `if (msg.payload.includes('caught')) throw new Error('no');
      return msg.payload.includes('dropped') ? null : msg.payload.includes('settled') ? [null, msg] : [msg];`;
    await rig.run([
      amlenIn({
        kind: 'topic',
        source: 'go/#',
        whenDropped: 'acknowledge',
        payloadAs: 'json',
        ...KEY,
        wires: [['text']],
      }),
      ...row(
        fn('text', 'msg.payload = JSON.stringify(msg.payload); return msg;'),
        rule(1, 'go/a', queue),
        fn('route', route, { outputs: 2, wires: [['out'], ['settle']] }),
        mqOut(),
      ),
      ...caught(fn('fork', 'return msg;', { wires: [['errors', 'settle']] })),
      writer(errors, { id: 'errors' }),
      { id: 'settle', type: 'settle' },
    ]);
    await rig.publish(
      'go/a',
      ['dropped', 'settled', 'caught'].map((id) => order(id)),
    );
    await rig.publish('go/b', [order('unmatched')]);
    await traced('dropped', { outcome: 'filtered', rule: 'go/#' });
    assert.equal((await search('dropped', { rule: `rule-${rig.name}` })).length, 1);
    await traced('settled', { outcome: 'acknowledged', outputs: [] });
    await traced('unmatched', { outcome: 'unmatched' });
    const [{ outputs }] = await traced('caught', { outcome: 'acknowledged', outputCount: 1 });
    assert.equal(outputs[0].name, errors);
    await rig.publish('go/a', [order('torn').slice(0, -1)], { qos: 0 });
    await traced('torn', { outcome: 'discarded', code: 'PAYLOAD_NOT_JSON' });
  });

  for (const delivery of ['at-least-once', 'exactly-once']) {
    describe(delivery, () => {
      let from, to, other, dead, servers;
      beforeEach(async () => {
        [from, to, other, dead] = await queues('FROM', 'TO', 'OTHER', 'DEAD');
        servers = rig.servers({ qm: { stateQueue: await rig.queue('STATE') } });
      });
      const parts = fn('parts', 'msg.payload = JSON.parse(msg.payload).parts; delete msg.mqmd; return msg;');

      it('has the parts of a split, their attempts, and a dead letter', async () => {
        const flaky = `if (msg.payload === 'never' || (msg.payload === 'once' && msg.attempt === 1)) throw new Error('no'); return msg;`;
        const first = reader(from, { delivery, deadLetter: dead });
        await rig.run([
          ...servers,
          ...row(first, parts, { id: 'split', type: 'split' }, fn('flaky', flaky), writer(to)),
        ]);
        await rig.put(from, [order('many', { parts: numbered(20) })]);
        const [{ outputs }] = await traced('many', { outcome: 'committed', outputCount: 20, attempts: 1 });
        assert.deepEqual(
          outputs.map(({ id }) => id),
          (await rig.mq.browse(to)).slice(0, 16).map(idOf),
        );
        await rig.put(from, [
          order('flaky', { parts: ['a', 'once'] }),
          order('broken', { parts: ['b', 'never'] }),
        ]);
        await traced('flaky', { outcome: 'committed', outputCount: 2, attempts: 2, code: 'NODE_FAILED' });
        const outputCount = delivery === 'exactly-once' ? 0 : 1;
        await traced('broken', { outcome: 'dead-lettered', movedTo: dead, outputCount, attempts: 3 });
      });

      it("gives each input of a join the batch's ids, at both of its destinations", async () => {
        const join = {
          id: 'join',
          type: 'join',
          mode: 'custom',
          build: 'array',
          count: 2,
          wires: [['out', 'other']],
        };
        await rig.run([
          ...servers,
          ...row(reader(from, { delivery }), parts, join),
          writer(to),
          writer(other, { id: 'other' }),
        ]);
        await rig.put(from, [order('first', { parts: 1 })]);
        await traced('first', { outcome: 'in-flight', code: 'MESSAGE_COLLECTED' });
        await rig.put(from, [order('second', { parts: 2 })]);
        await traced('second', { outcome: 'committed', outputCount: 2 });
        for (const queue of [to, other])
          await traced(
            idOf((await rig.mq.browse(queue))[0]),
            { key: 'second' },
            { key: 'first', outcome: 'committed' },
          );
      });
    });
  }

  it('has a repeat that exactly once skips, under the idempotency key', async () => {
    const [queue, stateQueue] = await queues('Q', 'STATE');
    const keyed = rule(1, 'once', queue, { traceKey: '', idempotencyKey: 'payload.id' });
    await rig.run([...rig.servers({ qm: { stateQueue } }), ...row(amlenIn(), keyed, mqOut())]);
    await rig.publish('once', [order(4711)]);
    await traced('4711', { outcome: 'committed', outputCount: 1 });
    await rig.publish('once', [order(4711)]);
    await traced('4711', { outcome: 'repeat-skipped', attempts: 0 }, { outcome: 'committed' });
  });

  it('has a message that is saved at a deploy, and its delivery afterwards', async () => {
    const queue = await rig.queue('Q', 'PUT(DISABLED)');
    const flow = row(amlenIn(), rule(1, 'fast', queue), mqOut());
    await rig.run(flow);
    await rig.publish('fast', [order('only')], { qos: 0 });
    await traced('only', { outcome: 'in-flight', code: 'DESTINATION_WAITING' });
    await rig.deploy(flow);
    await rig.mq.mqsc(`ALTER QLOCAL(${queue}) PUT(ENABLED)`);
    await traced(
      'only',
      { outcome: 'committed', wasSaved: true },
      { outcome: 'saved', code: 'RULE_STOPPED' },
    );
  });

  it("says which of a rule's outputs took a message [long]", async () => {
    const queue = await rig.queue('Q', 'PUT(DISABLED)');
    await rig.mq.mqsc(`* Queue manager: QM2\nDEFINE QLOCAL(${queue})`);
    await rig.run([
      { ...rig.servers()[1], id: 'qm2', queueManager: 'QM2' },
      ...row(amlenIn(), rule(1, 'two', queue, { outputs: 2, wires: [['out'], ['out2']] })),
      mqOut(),
      mqOut({ id: 'out2', connection: 'qm2' }),
    ]);
    await rig.publish('two', [order(4711)]);
    const [{ outputs }] = await traced('4711', { outcome: 'committed', outputCount: 1, attempts: 1 });
    assert.deepEqual([outputs[0].name, outputs[0].queueManager], [queue, 'QM2']);
  });

  it('has the messages that another node gives to a rule', async () => {
    const queue = await rig.queue('Q', 'MAXMSGL(1000)');
    await rig.run(row(probe('start'), rule(1, 'made', queue), mqOut()));
    const payloads = [{ id: 'small' }, { id: 'large', rest: 'x'.repeat(2000) }];
    rig.red.inject('start', ...payloads.map((payload) => ({ topic: 'made', payload })));
    const [{ outputs }] = await traced('small', { outcome: 'committed', source: undefined });
    assert.equal(outputs[0].id, idOf((await rig.mq.browse(queue))[0]));
    await traced('large', { outcome: 'failed', code: 'MQRC_MSG_TOO_BIG_FOR_Q' });
  });

  describe('W3C trace context [long]', () => {
    const contextOf = ({ traceparent, tracestate }) => ({ traceparent, tracestate });
    const withContext = { properties: { userProperties: TRACE_CONTEXT } };
    const native = () => ({
      id: 'amlen',
      type: 'amlen-broker',
      host: '127.0.0.1',
      port: rig.mq.amlenPort,
      clientId: rig.name,
      protocol: 'native',
    });
    const SETTINGS = {
      'by default': [{}, {}],
      "as Amlen's bridge converts, in EBCDIC": [
        { conversion: 'amlen', payloadAs: 'buffer' },
        { conversion: 'amlen', ccsid: 500 },
      ],
    };

    for (const [title, [reading, writing]] of Object.entries(SETTINGS)) {
      it(`crosses from MQTT to MQ, to the native protocol, to MQ and to MQTT, ${title}`, async () => {
        const [first, second] = await queues('FIRST', 'SECOND');
        const [start, middle, end] = ['start', 'middle', 'end'].map((name) => `${rig.name}/${name}`);
        const { packets, texts } = await rig.listen(end);
        await rig.run([
          native(),
          ...row(amlenIn({ id: 'a', kind: 'topic', source: start }), writer(first, { id: 'a2', ...writing })),
          ...row(
            reader(first, { id: 'b', ...reading }),
            amlenOut({ id: 'b2', broker: 'amlen', kind: 'topic', destination: middle }),
          ),
          ...row(
            amlenIn({ id: 'c', broker: 'amlen', kind: 'topic', source: middle }),
            writer(second, { id: 'c2', ...writing }),
          ),
          ...row(
            reader(second, { id: 'd', ...reading }),
            amlenOut({ id: 'd2', kind: 'topic', destination: end }),
          ),
        ]);
        await rig.operator.do('pause', { rule: 'b' });
        await rig.publish(start, [order(1)], withContext);
        await rig.texts(first, 1);
        const [onQueue] = await rig.mq.properties(first);
        assert.deepEqual(
          contextOf(Object.fromEntries(onQueue.map(({ name, value }) => [name, value]))),
          TRACE_CONTEXT,
        );
        await rig.operator.do('resume', { rule: 'b' });
        await texts(1);
        assert.deepEqual(contextOf(packets[0].properties.userProperties), TRACE_CONTEXT);
        await traced(
          TRACE_ID,
          ...[...'dcba'].map((ruleId) => ({ ruleId, outcome: 'committed', traceId: TRACE_ID })),
        );
        await rig.deploy([]);
      });
    }

    it('stays on the dead letters of MQ, the native protocol and MQTT', async () => {
      const [from, dead] = await queues('FROM', 'DEAD');
      const topic = (name) => `${rig.name}/${name}`;
      const { packets, texts } = await rig.listen(topic('dead'));
      const refusing = (source) =>
        row({ ...source, maxAttempts: 1 }, { id: `${source.id}-no`, type: 'settle', action: 'dead-letter' });
      const onTopic = (id, broker, source, more) =>
        amlenIn({ id, broker, kind: 'topic', source: topic(source), ...more });
      const toTopic = (id, broker, name) => amlenOut({ id, broker, kind: 'topic', destination: topic(name) });
      // Each dead letter is read, and sent on to fail on the next protocol.
      await rig.run([
        native(),
        ...row(onTopic('e', 'broker', 'start'), writer(from)),
        ...refusing(reader(from, { id: 'f', deadLetter: dead })),
        ...row(reader(dead, { id: 'g' }), toTopic('g2', 'amlen', 'native')),
        ...refusing(onTopic('h', 'amlen', 'native', { deadLetter: topic('native-dead') })),
        ...row(onTopic('i', 'amlen', 'native-dead'), toTopic('i2', 'broker', 'mqtt')),
        ...refusing(onTopic('j', 'broker', 'mqtt', { deadLetter: topic('dead') })),
      ]);
      await rig.publish(topic('start'), [order(1)], withContext);
      await texts(1);
      assert.deepEqual(contextOf(packets[0].properties.userProperties), TRACE_CONTEXT);
      const places = [topic('dead'), undefined, topic('native-dead'), undefined, dead, undefined];
      await traced(TRACE_ID, ...places.map((movedTo) => ({ movedTo })));
    });
  });
});
