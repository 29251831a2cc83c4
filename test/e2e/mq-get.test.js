const assert = require('node:assert/strict');
const { withProperties } = require('../support/properties');
const { useRig, row, fn, caught, FAIL_BAD, probe, amlenOut, mqIn, mqOut, numbered } = require('./rig');

const id = (text) => Buffer.concat([Buffer.from(text)], 24);
const withId = (text) => ({ data: text, md: { CorrelId: id(text), Format: 'MQSTR' } });
const TEXT = { Format: 'MQSTR' };

describe('mq-get and selectors [long]', () => {
  const rig = useRig({ red: { http: true } });
  let source, out;
  beforeEach(async () => ([source, out] = [await rig.queue('FROM'), await rig.queue('TO')]));

  const get = (next, more) => ({
    id: 'get',
    type: 'mq-get',
    connection: 'qm',
    source,
    wires: [[next], ['none']],
    ...more,
  });
  const toOut = (more) => mqOut({ kind: 'queue', destination: out, ...more });
  const errors = () =>
    caught(fn('code', 'return { payload: msg.error.code ?? msg.error.message };'), probe('errors'));
  async function run(nodes, type) {
    await rig.run([...nodes, ...(nodes.some((node) => node.id === 'none') ? [] : [probe('none')])], type);
    await rig.red.running('get');
  }

  it('gets by id or selector, keeps the rest of msg, and branches if there is none', async () => {
    await rig.mq.put(source, [withId('a'), withId('b'), withProperties('c', { n: 3 })]);
    await run([get('got'), probe('got'), ...errors()]);
    const asked = [{ mqmd: { CorrelId: 'b' } }, { selector: 'n = 3' }, { mqmd: { CorrelId: 'b' } }];
    rig.red.inject(
      'get',
      ...asked.map((ask) => ({ payload: 'asked', own: 1, userProperties: { x: 'y' }, ...ask })),
    );
    await Promise.all([rig.seen('got', 2), rig.seen('none', 1), rig.depth(source, 1)]);
    assert.deepEqual(
      rig.red.messages('got').map((msg) => [msg.payload, msg.own, msg.userProperties, msg.trigger.payload]),
      [
        ['b', 1, undefined, 'asked'],
        ['c', 1, { n: 3 }, 'asked'],
      ],
    );
    assert.deepEqual(rig.payloadsAt('none'), ['asked']);

    rig.red.inject(
      'get',
      { mqmd: { CorrelId: '' } },
      { selector: 'n == 3' },
      { mqmd: { BackoutCount: 0, CorrelId: 'a' } },
    );
    await rig.seen('errors', 3);
    assert.deepEqual(rig.payloadsAt('errors'), [
      'MQ_GET_ID_INVALID',
      'SELECTOR_INVALID',
      'MQ_GET_MATCH_UNCLEAR',
    ]);
    assert.deepEqual(await rig.texts(source), ['a']);
  });

  it('lets many triggers wait on few connections, each for its own message, and no more than 1,000', async () => {
    await run([get('got', { wait: 600, concurrency: 2 }), probe('got'), ...errors()]);
    rig.red.inject('get', ...numbered(1001).map((text) => ({ asked: text, mqmd: { CorrelId: text } })));
    await rig.seen('errors', 1);
    assert.deepEqual(rig.payloadsAt('errors'), ['MQ_GET_BUSY']);
    await rig.mq.put(source, numbered(20, 500).reverse().map(withId));
    await Promise.all([rig.seen('got', 20), rig.depth(source, 0)]);
    assert.ok(rig.red.messages('got').every(({ asked, payload }) => asked === payload));
    assert.ok((await rig.mq.connections()).length <= 2);
  });

  it('removes a message only after its commit, and leaves it at a deploy', async () => {
    await rig.put(source, ['a'], TEXT);
    await rig.mq.mqsc(`ALTER QLOCAL(${out}) PUT(DISABLED)`);
    const flow = [get('out'), toOut()];
    await run(flow);
    rig.red.inject('get', {});
    await rig.red.status('out', 'waiting MQRC_PUT_INHIBITED');
    await run(flow);
    assert.deepEqual(await rig.texts(source, 1), ['a']);
    await rig.mq.mqsc(`ALTER QLOCAL(${out}) PUT(ENABLED)`);
    rig.red.inject('get', {});
    await rig.depth(source, 0);
    assert.deepEqual(await rig.texts(out), ['a']);
  });

  it('keeps a message while its first output is not wired', async () => {
    await rig.put(source, ['a'], TEXT);
    await run([get('', { wires: [[], ['none']] })]);
    rig.red.inject('get', {});
    await rig.red.status('get', 'waiting NOT_WIRED');
    assert.equal(await rig.mq.depth(source), 1);
  });

  it('holds a message that fails, with no dead-letter queue, until it has one', async () => {
    await rig.put(source, ['bad', 'good'], TEXT);
    await run([get('f', { retryDelay: 0.01 }), ...row(fn('f', FAIL_BAD), toOut())]);
    rig.red.inject('get', {});
    await rig.red.status('get', 'held MESSAGE_HELD');
    rig.red.inject('get', {});
    const dead = await rig.queue('DEAD');
    await rig.mq.mqsc(`ALTER QLOCAL(${source}) BOQNAME(${dead})`);
    await rig.depth(source, 0);
    assert.deepEqual([await rig.texts(dead), await rig.texts(out)], [['bad'], ['good']]);
  });

  it('empties a queue in a loop, of just the messages that the first trigger matched', async () => {
    await rig.mq.put(
      source,
      numbered(12).map((data) => ({ data, md: { CorrelId: id(data % 2 ? 'odd' : 'even') } })),
    );
    await run([get('out'), toOut({ outputs: 1, wires: [['get']] })]);
    rig.red.inject('get', { mqmd: { CorrelId: 'odd' } });
    await Promise.all([rig.seen('none', 1), rig.depth(source, 6)]);
    assert.deepEqual(await rig.texts(out), ['1', '3', '5', '7', '9', '11']);
  });

  it('browses beside an exclusive reader, gives a depth, and gets what was browsed', async () => {
    await rig.mq.put(source, [withId('a'), withId('b')]);
    const alias = `${source}.ALIAS`;
    await rig.mq.mqsc(`DEFINE QALIAS(${alias}) TARGET(${source})`);
    const lookups = [
      get('depth', { mode: 'browse' }),
      get('got', { id: 'depth', mode: 'depth', source: alias }),
      probe('got'),
    ];
    await run([...lookups, mqIn({ kind: 'queue', source, selector: 'n = 1', wires: [['none']] })]);
    rig.red.inject('get', { mqmd: { CorrelId: 'b' } }, { mqmd: { CorrelId: 'c' } });
    await Promise.all([rig.seen('got', 1), rig.seen('none', 1)]);
    assert.deepEqual(
      rig.red.messages('got').map(({ payload, trigger }) => [payload, trigger.payload]),
      [[2, 'b']],
    );

    await run([get('take', { mode: 'browse' }), get('out', { id: 'take' }), toOut()]);
    rig.red.inject('get', { mqmd: { CorrelId: 'b' } });
    await rig.depth(source, 1);
    assert.deepEqual(await rig.texts(out), ['b']);
  });

  it("fails a trigger with MQ's reason if the queue does not exist", async () => {
    await rig.deploy([get('none', { source: 'NO.SUCH' }), probe('none'), ...errors()]);
    rig.red.inject('get', {});
    await rig.seen('errors', 1);
    assert.deepEqual(rig.payloadsAt('errors'), ['MQRC_UNKNOWN_OBJECT_NAME']);
  });

  describe('after an in-node', () => {
    let triggers;
    beforeEach(async () => (triggers = await rig.queue('TRIGGERS')));
    const from = (next, more) => mqIn({ kind: 'queue', source: triggers, wires: [[next]], ...more });

    it("ignores the trigger's own ids, and keeps both messages through a deploy until the commit", async () => {
      await rig.put(source, numbered(6), TEXT);
      await rig.mq.put(triggers, numbered(6, 10).map(withId));
      await rig.mq.mqsc(`ALTER QLOCAL(${out}) PUT(DISABLED)`);
      const flow = (func) => [from('get'), get('f'), ...row(fn('f', func), toOut())];
      await rig.deploy([...flow('return msg;'), probe('none')]);
      await rig.red.status('out', 'waiting MQRC_PUT_INHIBITED');
      assert.deepEqual([await rig.mq.depth(source), await rig.mq.depth(triggers)], [6, 6]);
      await rig.deploy([...flow('return msg; // edited'), probe('none')], 'nodes');
      await rig.mq.mqsc(`ALTER QLOCAL(${out}) PUT(ENABLED)`);
      await Promise.all([rig.depth(source, 0), rig.depth(triggers, 0)]);
      assert.deepEqual([(await rig.texts(out)).sort(), rig.payloadsAt('none')], [numbered(6), []]);
    });

    it('matches an id that the flow changed, and dead-letters a trigger with its message', async () => {
      const [dead, deadTriggers] = [await rig.queue('DEAD'), await rig.queue('DEAD.TRIGGERS')];
      await rig.mq.put(source, ['other', 'bad', 'good'].map(withId));
      await rig.put(triggers, ['good', 'bad', 'absent'], TEXT);
      await run([
        from('ask', { deadLetter: deadTriggers }),
        fn('ask', 'msg.mqmd.CorrelId = Buffer.from(msg.payload); return msg;', { wires: [['get']] }),
        get('f', { deadLetter: dead, retryDelay: 0.01 }),
        ...row(fn('f', FAIL_BAD), toOut()),
        { id: 'none', type: 'settle' },
      ]);
      await Promise.all([rig.depth(triggers, 0), rig.depth(source, 1)]);
      assert.deepEqual(await rig.texts(out), ['good']);
      assert.deepEqual([await rig.endings(dead, 1), await rig.endings(deadTriggers, 1)], [['bad'], ['bad']]);
    });

    it('fills a join that is larger than its connections', async () => {
      await rig.put(source, numbered(10), TEXT);
      await rig.put(triggers, numbered(10), TEXT);
      const join = {
        id: 'join',
        type: 'join',
        mode: 'custom',
        build: 'string',
        count: '5',
        joiner: '',
        joinerType: 'str',
        property: 'payload',
      };
      await run([from('get', { maxInFlight: 7 }), get('join', { concurrency: 1 }), ...row(join, toOut())]);
      await Promise.all([rig.depth(source, 0), rig.depth(triggers, 0)]);
      assert.deepEqual(await rig.texts(out), ['01234', '56789']);
    });
  });

  describe('after http in', () => {
    const call = (options) => fetch(`${rig.red.url}/next`, options);
    const web = (func, more) => [
      { id: 'http', type: 'http in', url: '/next', method: 'get', wires: [['get']] },
      get('f', { retryDelay: 0.01, ...more }),
      ...row(fn('f', func), { id: 'response', type: 'http response' }),
      { id: 'none', type: 'http response', statusCode: '404' },
    ];

    it('gives each caller a message of its own', async () => {
      await rig.put(source, numbered(20), TEXT);
      await run(web('return msg;'));
      const answers = await Promise.all(numbered(21).map(async () => (await call()).text()));
      await rig.depth(source, 0);
      assert.deepEqual(answers.sort(), [...numbered(20), '{}'].sort());
    });

    it('leaves the message of a caller that has gone', async () => {
      await rig.put(source, ['a'], TEXT);
      const untilGone = `if (msg.req.headers.leaves) { node.warn('has it'); await new Promise((gone) => msg.res._res.once('close', gone)); } return msg;`;
      await run(web(untilGone));
      const leaving = new AbortController();
      const left = call({ headers: { leaves: 'yes' }, signal: leaving.signal });
      await rig.red.logged(/has it/);
      leaving.abort();
      await assert.rejects(left);
      assert.deepEqual(await rig.texts(source, 1), ['a']);
      assert.equal(await (await call()).text(), 'a');
      await rig.depth(source, 0);
    });

    it('counts an attempt for each caller that was sent an error', async () => {
      const dead = await rig.queue('DEAD');
      await rig.put(source, ['bad'], TEXT);
      const onError = caught({ id: 'sorry', type: 'http response', statusCode: '500' });
      await run([...web(FAIL_BAD, { deadLetter: dead, maxAttempts: 2 }), ...onError]);
      assert.equal((await call()).status, 500);
      assert.deepEqual(await rig.texts(source, 1), ['bad']);
      assert.equal((await call()).status, 500);
      assert.deepEqual(await rig.endings(dead, 1), ['bad']);
    });
  });

  describe('a selector', () => {
    const orders = (from) => numbered(6, from).map((text) => withProperties(text, { n: text % 3 }));
    const reader = (name, selector, destination, more) =>
      row(
        mqIn({ id: name, kind: 'queue', source, selector, shareQueue: true, ...more }),
        toOut({ id: `${name}-out`, destination }),
      );

    it('gives two readers of a queue their own messages, exactly once, and leaves the rest', async () => {
      const [second, stateQueue] = [await rig.queue('SECOND'), await rig.queue('STATE')];
      await rig.mq.put(source, orders(0));
      const [, qm] = rig.servers({ qm: { stateQueue } });
      const once = { delivery: 'exactly-once' };
      await rig.run([qm, ...reader('zero', 'n = 0', out, once), ...reader('one', 'n = 1', second, once)]);
      await rig.depth(source, 2);
      assert.deepEqual(await Promise.all([out, second, source].map((queue) => rig.texts(queue))), [
        ['0', '3'],
        ['1', '4'],
        ['2', '5'],
      ]);
      assert.equal((await rig.operator.figures('zero')).backlog, undefined);
    });

    it("keeps the backlog of a rule's subscription when it is edited", async () => {
      const topic = rig.name;
      const listener = await rig.listen(`${topic}-out`);
      const flow = (selector, enabled) =>
        row(mqIn(), rig.rule(4, topic, `${topic}-out`, { selector, enabled }), amlenOut());
      await rig.run(flow('n = 0', true));
      await rig.deploy(flow('n = 0', false));
      await rig.mq.publish(topic, orders(0));
      await rig.run(flow('n = 1', true));
      assert.deepEqual(await listener.texts(2), ['0', '3']);
      await rig.red.until(async () => (await rig.mq.subscriptions()).length === 1, 'one subscription');
      await rig.mq.publish(topic, orders(6));
      assert.deepEqual(await listener.texts(4), ['0', '3', '7', '10']);
    });
  });
});
