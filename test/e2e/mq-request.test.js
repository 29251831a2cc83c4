const assert = require('node:assert/strict');
const { answer, serve } = require('../support/mq-service');
const { useRig, row, fn, caught, probe, amlenIn, amlenOut, mqIn, mqOut, numbered, bodyOf } = require('./rig');

describe('mq-request in a flow', () => {
  const rig = useRig({ red: { http: true } });
  let service;
  beforeEach(async () => (service = await rig.queue('SERVICE')));

  const ask = (more) => ({ id: 'ask', type: 'mq-request', connection: 'qm', destination: service, ...more });
  const web = (more) =>
    row({ id: 'web', type: 'http in', method: 'post', url: '/ask' }, ask({ rfh2: false, ...more }), {
      id: 'answer',
      type: 'http response',
    });
  const next = () => rig.red.until(async () => (await rig.mq.take(service, 1))[0], 'a request');
  async function post(body, path = 'ask') {
    const response = await fetch(`${rig.red.url}/${path}`, { method: 'POST', body });
    return `${response.status} ${await response.text()}`;
  }
  async function run(nodes) {
    await rig.run(nodes);
    await rig.red.running('ask');
  }

  it('answers the callers of two nodes that share a reply queue', async () => {
    const replyQueue = await rig.queue('REPLY');
    const other = row(
      { id: 'web2', type: 'http in', method: 'post', url: '/other' },
      ask({ id: 'other', rfh2: false, replyQueue, wires: [['answer']] }),
    );
    const stop = serve(rig.mq, service);
    try {
      await run([...web({ replyQueue }), ...other]);
      const bodies = numbered(40);
      assert.deepEqual(
        await Promise.all(bodies.map((body, index) => post(body, index % 2 ? 'other' : 'ask'))),
        bodies.map((body) => `200 re:${body}`),
      );
    } finally {
      await stop();
    }
  });

  it('answers callers after a deploy, whether their requests were put or not, and tells them of a failure', async () => {
    await run(web());
    const sent = post('sent');
    const request = await next();
    await rig.mq.mqsc(`ALTER QLOCAL(${service}) PUT(DISABLED)`);
    const unsent = post('unsent');
    await rig.red.status('ask', 'waiting MQRC_PUT_INHIBITED');
    await rig.deploy(web({ name: 'changed' }));
    await rig.mq.mqsc(`ALTER QLOCAL(${service}) PUT(ENABLED)`);
    await answer(rig.mq, request, 'S');
    const second = await next();
    await answer(rig.mq, second, `${second.data}!`);
    assert.deepEqual([await sent, await unsent], ['200 S', '200 unsent!']);
    assert.equal(await rig.mq.depth(service), 0);

    const unwired = post('unwired');
    const third = await next();
    await rig.mq.mqsc(`ALTER QLOCAL(${service}) PUT(DISABLED)`);
    const removed = post('removed');
    await rig.red.status('ask', 'waiting MQRC_PUT_INHIBITED');
    await rig.deploy(web({ d: true }));
    assert.equal(await removed, '503 REQUEST_STOPPED');
    await rig.mq.mqsc(`ALTER QLOCAL(${service}) PUT(ENABLED)`);

    await run(web({ timeout: 1, wires: [[]] }));
    await answer(rig.mq, third, 'U');
    assert.equal(await unwired, '502 REPLY_NOT_DELIVERED');
    await rig.red.until(async () => (await post('unanswered')) === '504 REQUEST_TIMEOUT', 'a timeout');
    await rig.operator.listed(0);
  });

  it('converts both ways, keeps the rest of msg, and tells catch nodes of a reply that it cannot read', async () => {
    const more = { destination: '', ccsid: 500, rfh2: false, payloadAs: 'json' };
    await run([...row(ask(more), probe('reply')), ...caught(probe('error'))]);
    rig.red.inject('ask', { topic: service, payload: 'A', mine: 7, userProperties: { asked: 'yes' } });
    const request = await next();
    assert.deepEqual([[...request.data], request.md.CodedCharSetId], [[0xc1], 500]);
    await answer(rig.mq, request, Buffer.from([0xf4, 0xf2]), { Format: 'MQSTR', CodedCharSetId: 37 });
    await rig.seen('reply', 1);
    const [{ payload, topic, mine, userProperties, mqmd }] = rig.red.messages('reply');
    assert.deepEqual([payload, topic, mine, userProperties], [42, service, 7, undefined]);
    assert.deepEqual([mqmd.MsgType, mqmd.CorrelId], [2, request.md.MsgId]);

    rig.red.inject('ask', { payload: 'nowhere' }, { topic: service, payload: 'B' });
    await answer(rig.mq, await next(), 'no JSON');
    await rig.seen('error', 2);
    assert.deepEqual(
      rig.red.messages('error').map(({ payload, error }) => `${payload} ${error.code}`),
      ['nowhere NO_DESTINATION', 'B PAYLOAD_NOT_JSON'],
    );
    await rig.operator.listed(0);
  });

  it("sends a reply's bytes on with the source's persistence and way back, also as a copy", async () => {
    const [source, back, copies] = [await rig.queue('IN'), await rig.queue('BACK'), await rig.queue('COPY')];
    const duplicate = { id: 'dup', type: 'duplicate', outputs: 2, outLinks: ['primary', 'copy'] };
    await run([
      ...row(mqIn({ kind: 'queue', source }), ask(), {
        ...duplicate,
        rulesets: [{ Name: 'all' }],
        wires: [['out'], ['copy']],
      }),
      mqOut({ kind: 'queue', answerRequests: true }),
      mqOut({ id: 'copy', kind: 'queue', destination: copies }),
    ]);
    const MsgId = Buffer.alloc(24, 'm');
    await rig.put(source, ['question'], { MsgId, MsgType: 1, ReplyToQ: back, Persistence: 1 });
    const request = await next();
    assert.notDeepEqual(request.md.MsgId, MsgId);
    const record = Buffer.from([0, 0xc1, 0xff]);
    await answer(rig.mq, request, record, { Format: 'RECORD', CodedCharSetId: 37, Expiry: 300 });
    await rig.depth(source, 0);
    for (const queue of [back, copies]) {
      await rig.texts(queue, 1);
      const [{ md, data }] = await rig.mq.browse(queue);
      assert.deepEqual([data, md.Format, md.CodedCharSetId], [record, 'RECORD', 37], queue);
      assert.deepEqual([md.Persistence, md.Expiry], [1, -1], queue);
      if (queue === back) assert.deepEqual(md.CorrelId, MsgId);
    }
  });

  it('answers an MQTT requester, and repeats the request of a message that a deploy takes back', async () => {
    const [asks, answers] = [`${rig.name}/ask`, `${rig.name}/answer`];
    const nodes = row(
      amlenIn({ kind: 'topic', source: asks }),
      ask(),
      amlenOut({ kind: 'topic', destination: answers }),
    );
    await run(nodes);
    const listener = await rig.listen(answers);
    const context = { traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`, tracestate: 'shop=1' };
    await rig.publish(asks, ['question'], {
      properties: { correlationData: Buffer.from('mine'), userProperties: { ...context, asked: 'yes' } },
    });
    await next();
    await run(nodes);
    const request = await next();
    await answer(rig.mq, request, `re:${bodyOf(request)}`, { Expiry: 300 });
    assert.deepEqual(await listener.texts(1), ['re:question']);
    const [{ qos, properties }] = listener.packets;
    assert.deepEqual(
      [qos, String(properties.correlationData), properties.messageExpiryInterval],
      [1, 'mine', undefined],
    );
    assert.deepEqual({ ...properties.userProperties }, { ...context, OriginalTopic: asks });
    const id = `ID:${request.md.MsgId.toString('hex')}`;
    const { messages } = await rig.operator.do(`trace?find=${id}`);
    assert.deepEqual(
      messages.map(({ requests }) => requests.map(({ name, id }) => [name, id])),
      [[[service, id]]],
    );
  });

  it('fails an attempt at a timeout, but uses none while the request cannot be put', async () => {
    const [source, dead, out] = [await rig.queue('IN'), await rig.queue('DEAD'), await rig.queue('OUT')];
    await rig.mq.mqsc(`ALTER QLOCAL(${service}) PUT(DISABLED)`);
    await run([
      ...row(
        mqIn({ kind: 'queue', source, deadLetter: dead, maxAttempts: 2 }),
        ask({ timeout: 0.3 }),
        mqOut({ kind: 'queue', destination: out }),
      ),
      ...caught(fn('code', 'msg.payload = `${msg.error.code} ${msg.attempt}`; return msg;'), probe('error')),
    ]);
    await rig.put(source, ['order'], { Persistence: 0 });
    await rig.seen('error', 3);
    await rig.red.status('in', 'waiting REQUEST_NOT_SENT');
    await rig.mq.mqsc(`ALTER QLOCAL(${service}) PUT(ENABLED)`);
    await rig.depth(source, 0);
    const errors = rig.payloadsAt('error');
    assert.deepEqual(errors.slice(0, 3), Array(3).fill('REQUEST_NOT_SENT 1'));
    assert.deepEqual(
      errors.filter((error) => !error.startsWith('REQUEST_NOT_SENT')),
      ['REQUEST_TIMEOUT 1', 'REQUEST_TIMEOUT 2'],
    );
    assert.deepEqual([await rig.mq.depth(dead), await rig.mq.depth(out)], [1, 0]);
    const { messages } = await rig.operator.do('trace?only=trouble');
    assert.equal(messages.find((each) => each.source.name === source).requests.length, 2);
  });

  it('as the last node, keeps a message at its source while disabled and until the reply', async () => {
    const source = await rig.queue('IN');
    const nodes = (more) => row(mqIn({ kind: 'queue', source }), fn('pass', 'return msg;'), ask(more));
    await rig.put(source, ['order']);
    await rig.deploy(nodes({ d: true }));
    await rig.red.status('in', 'waiting NODE_DISABLED');
    await rig.deploy(nodes());
    const request = await next();
    assert.equal(await rig.mq.depth(source), 1);
    const deployed = rig.deploy(nodes({ name: 'changed' }));
    await rig.red.logged(/Requests that still wait: 1/);
    await answer(rig.mq, request, 'done');
    await deployed;
    await rig.depth(source, 0);
    assert.equal(await rig.mq.depth(service), 0);
  });

  describe('with no source', () => {
    const inhibit = (queue, put = 'DISABLED') => rig.mq.mqsc(`ALTER QLOCAL(${queue}) PUT(${put})`);
    const savedSets = async () => (await rig.operator.do('figures')).saved.sets;
    const bodiesOf = async (set) =>
      (await rig.operator.download(set)).map(({ data }) => String(Buffer.from(data, 'base64')));
    const sendToNode = ({ key }) => rig.operator.do('saved/send', { key, to: 'ask' });
    const flow = (more) => row(ask({ rfh2: false, ...more }), probe('reply'));

    it('at a stop saves what is not put or has its reply, lists the rest, and tells HTTP callers [long]', async () => {
      const blocked = await rig.queue('BLOCKED', 'PUT(DISABLED)');
      const route = `msg.topic = msg.payload === 'web put' ? '${service}' : '${blocked}'; return msg;`;
      const nodes = [
        ...row({ id: 'web', type: 'http in', method: 'post', url: '/ask' }, fn('route', route), {
          ...ask({ destination: '', rfh2: false }),
          wires: [['reply']],
        }),
        probe('reply'),
      ];
      const put = (id, payload) => (rig.red.inject(id, { topic: service, payload, mine: 1 }), next());
      await run([...nodes, ask({ id: 'deleted', rfh2: false })]);
      await put('deleted', 'of a deleted node');
      const early = await put('ask', 'of a replaced node');
      await run(nodes);
      await put('ask', 'unanswered');
      const callers = [post('web put')];
      await next();
      callers.push(post('web not put'));
      await rig.red.status('ask', 'waiting MQRC_PUT_INHIBITED');
      const unsent = { topic: blocked, mine: 2, mqmd: { Report: 0x100 } };
      rig.red.inject('ask', { ...unsent, payload: 'first' }, { ...unsent, payload: 'second' });
      await put('ask', 'unanswered too');

      rig.red.forget();
      const halted = rig.red.halt();
      assert.deepEqual(await Promise.all(callers), ['502 REQUEST_INTERRUPTED', '503 REQUEST_STOPPED']);
      await answer(rig.mq, early, 'just in time', { Priority: 7 });
      await halted;
      await rig.red.start();
      await rig.seen('reply', 1);
      rig.red.inject('ask', { topic: blocked, payload: 'newer' });
      await inhibit(blocked, 'ENABLED');
      assert.deepEqual(await rig.texts(blocked, 3), ['first', 'second', 'newer']);
      const [first, ...others] = await rig.mq.take(blocked);
      assert.equal(first.md.Report & 0x100, 0x100);
      await answer(rig.mq, first, 'FIRST');
      await rig.seen('reply', 2);
      const replies = rig.red.messages('reply');
      assert.deepEqual(
        replies.map(({ payload, mine }) => `${payload} ${mine}`),
        ['just in time 1', 'FIRST 2'],
      );
      assert.equal(replies[0].mqmd.Priority, 7);
      const listed = {};
      for (const set of await rig.operator.listed(3)) listed[set.owner.id] = await bodiesOf(set);
      assert.deepEqual(listed, { ask: ['unanswered', 'unanswered too'], deleted: ['of a deleted node'] });
      assert.equal(await rig.mq.depth(service), 0);
      for (const other of others) await answer(rig.mq, other, 'done');
      await rig.seen('reply', 4);
    });

    it('keeps the messages of a node that is removed or invalid, and puts each once, with a new timeout', async () => {
      await rig.deploy(flow({ timeout: 0 }));
      rig.red.inject('ask', { payload: 'put' });
      await rig.operator.due(1);
      await run(flow());
      const request = await next();
      await rig.operator.due(0);
      await inhibit(service);
      rig.red.inject('ask', { payload: 'one' }, { payload: 'two' });
      await rig.red.status('ask', 'waiting MQRC_PUT_INHIBITED');
      await rig.deploy([]);
      await answer(rig.mq, request, 'PUT');
      await rig.operator.due(3);

      await inhibit(service, 'ENABLED');
      await run(flow({ timeout: 3000 }));
      assert.deepEqual(await rig.texts(service, 2), ['one', 'two']);
      await rig.operator.due(0);
      await rig.deploy(flow({ timeout: 3000 }).with(1, { ...probe('reply'), name: 'changed' }), 'nodes');
      for (const each of await rig.mq.take(service)) {
        assert.ok(each.md.Expiry > 300);
        await answer(rig.mq, each, `re:${each.data}`);
      }
      await rig.seen('reply', 3);
      assert.deepEqual(rig.payloadsAt('reply'), ['PUT', 're:one', 're:two']);
      assert.equal(await rig.mq.depth(service), 0);
    });

    it('saves the request of a caller that was served, but not of one that waits behind a duplicate node', async () => {
      await inhibit(service);
      const duplicate = { id: 'dup', type: 'duplicate', outputs: 2, outLinks: ['primary', 'copy'] };
      await run([
        ...web().with(0, { ...web()[0], wires: [['dup']] }),
        { ...duplicate, rulesets: [{ Name: 'all' }], wires: [['ask'], ['copy']] },
        probe('copy'),
        { id: 'early', type: 'http in', method: 'post', url: '/early', wires: [['ask', 'answer']] },
      ]);
      const disconnected = assert.rejects(post('waits'), TypeError);
      await rig.red.status('ask', 'waiting MQRC_PUT_INHIBITED');
      assert.equal(await post('served', 'early'), '200 served');
      await rig.deploy([]);
      await disconnected;
      assert.deepEqual(await bodiesOf((await rig.operator.due(1))[0]), ['served']);
    });

    it('saves what exceeds maxWaiting, and lists the failures that no catch node takes', async () => {
      const settings = { destination: '', maxWaiting: 1, payloadAs: 'json' };
      await run(flow(settings));
      rig.red.inject('ask', ...numbered(4).map((payload) => ({ topic: service, payload })));
      for (const body of numbered(3)) {
        const request = await next();
        assert.deepEqual([String(request.data), await rig.mq.depth(service)], [body, 0]);
        await answer(rig.mq, request, body);
      }
      await answer(rig.mq, await next(), 'no JSON');
      const [unreadable] = await rig.operator.listed(1);
      assert.deepEqual([rig.payloadsAt('reply'), await bodiesOf(unreadable)], [[0, 1, 2], ['3']]);

      // The listed message has its reply, so the service is not asked again.
      await run(flow({ destination: '', timeout: 1 }));
      await sendToNode(unreadable);
      await rig.seen('reply', 4);
      assert.deepEqual([rig.payloadsAt('reply')[3], await rig.mq.depth(service)], ['no JSON', 0]);
      await rig.operator.listed(0);

      rig.red.inject('ask', { payload: 'nowhere' });
      await sendToNode((await rig.operator.listed(1))[0]);
      const [again] = await rig.operator.listed(1);
      assert.deepEqual(await bodiesOf(again), ['nowhere']);
      await rig.operator.do('saved/discard', again);

      // On a busy machine the time can run out before the put.
      const isPut = ({ cause }) => cause.includes('may have acted');
      const timedOut = await rig.red.until(async () => {
        const sets = await savedSets();
        if (sets.some(isPut)) return sets.find(isPut);
        rig.red.inject('ask', { topic: service, payload: 'unanswered' });
        await rig.operator.listed((sets[0]?.count ?? 0) + 1);
      }, 'a timeout');
      assert.deepEqual(await bodiesOf(timedOut), ['unanswered']);
    });
  });
});
