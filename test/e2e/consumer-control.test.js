const assert = require('node:assert/strict');
const { DRIVERS } = require('../support/drivers');
const { useRig, numbered, firstArrivals, row, fn, probe, amlenIn, mqIn, mqOut, FAIL_BAD } = require('./rig');

const join = (count) => ({ id: 'join', type: 'join', mode: 'custom', build: 'string', joiner: ',', count });
/** Keeps each message whose payload starts with "slow" until `letGo`. */
const GATE = `
  if (msg.letGo) return void flow.set('isOpen', true);
  while (msg.payload.startsWith('slow') && !flow.get('isOpen')) await new Promise((go) => setTimeout(go, 10));
  return msg;`;
const gate = () => fn('gate', GATE, { initialize: `flow.set('isOpen', false);` });

for (const { driver, label } of DRIVERS) {
  describe(`consumer control on MQ, through ${label} [long]`, () => {
    const rig = useRig({ driver });
    let from, to;
    beforeEach(async () => ([from, to] = [await rig.queue('FROM'), await rig.queue('TO')]));
    const flowOf = (reader, ...between) =>
      row(
        mqIn({ kind: 'queue', source: from, ...reader }),
        ...between,
        mqOut({ kind: 'queue', destination: to }),
      );
    const letGo = () => rig.red.inject('gate', { letGo: true });

    it('completes a join of 10 from five messages and five more', async () => {
      await rig.run(flowOf({}, probe('read'), join(10)));
      await rig.put(from, numbered(5));
      await rig.seen('read', 5);
      await rig.put(from, numbered(5, 5));
      await rig.depth(from, 0);
      assert.deepEqual(await rig.texts(to), [numbered(10).join()]);
    });

    it('leaves only a part-filled batch on the queue', async () => {
      await rig.put(from, numbered(25));
      await rig.run(flowOf({}, probe('read'), join(10)));
      await rig.depth(from, 5);
      await rig.put(from, numbered(5, 25));
      await rig.depth(from, 0);
      assert.equal((await rig.texts(to)).join(), numbered(30).join());
      assert.ok(!rig.red.messages('read').some(({ redelivered }) => redelivered));
    });

    it('reads and commits a request that arrives during a slow one', async () => {
      await rig.run(flowOf({}, probe('read'), gate()));
      await rig.put(from, ['slow']);
      await rig.seen('read', 1);
      await rig.put(from, ['quick']);
      assert.deepEqual(await rig.texts(to, 1), ['quick']);
      await rig.depth(from, 1);
      letGo();
      await rig.depth(from, 0);
      assert.deepEqual(await rig.texts(to), ['quick', 'slow']);
    });

    it('with concurrency, repeats nothing over a pause, a deploy and a stop', async () => {
      const flow = flowOf({ concurrency: 3 }, gate());
      const texts = numbered(300);
      await rig.put(from, ['slow', ...texts]);
      await rig.run(flow);
      await rig.texts(to, 20);
      await rig.operator.do('pause', { rule: 'in' });
      await rig.deploy(flow);
      await rig.operator.do('resume', { rule: 'in' });
      await rig.texts(to, 100);
      await rig.red.halt();
      await rig.red.start();
      await rig.depth(from, 1);
      letGo();
      await rig.depth(from, 0);
      assert.deepEqual((await rig.texts(to)).sort(), [...texts, 'slow'].sort());
    });

    it('with concurrency, holds a bad message until it can be dead-lettered', async () => {
      const texts = numbered(40);
      await rig.put(from, ['bad', ...texts]);
      await rig.deploy(flowOf({ concurrency: 3, maxAttempts: 1 }, fn('check', FAIL_BAD)));
      await rig.red.status('in', 'held MESSAGE_HELD');
      const dead = await rig.queue('DEAD');
      await rig.mq.mqsc(`ALTER QLOCAL(${from}) BOQNAME(${dead})`);
      await rig.depth(from, 0);
      assert.deepEqual([await rig.endings(dead, 1), (await rig.texts(to)).sort()], [['bad'], texts.sort()]);
    });
  });
}

describe('maxInFlight [long]', () => {
  const rig = useRig();
  let to;
  beforeEach(async () => (to = await rig.queue('TO')));
  const out = () => mqOut({ kind: 'queue', destination: to });
  const topicIn = (more) => amlenIn({ kind: 'topic', source: rig.name, ...more });

  /** Each gives the nodes that read, and a function that feeds them. */
  const SOURCES = {
    async 'an MQ queue'(more) {
      const source = await rig.queue('FROM');
      return [[mqIn({ kind: 'queue', source, ...more })], (texts) => rig.put(source, texts)];
    },
    'an MQ topic': (more) => [
      [mqIn({ id: rig.name, kind: 'topic', source: rig.name, ...more })],
      (texts) =>
        rig.mq.publish(
          rig.name,
          texts.map((data) => ({ data })),
        ),
    ],
    'MQTT 5': (more) => [[topicIn(more)], (texts) => rig.publish(rig.name, texts)],
    'MQTT 3.1.1': (more) => [
      [rig.servers({ broker: { mqttVersion: '3.1.1' } })[0], topicIn(more)],
      (texts) => rig.publish(rig.name, texts),
    ],
    async 'an Amlen queue'(more) {
      await rig.mq.defineAmlenQueue(rig.name, 5000);
      const feeder = {
        id: 'feed',
        type: 'amlen-out',
        broker: 'broker',
        kind: 'queue',
        destination: rig.name,
      };
      return [
        [
          rig.servers({ broker: { port: rig.mq.amlenPort } })[0],
          feeder,
          amlenIn({ kind: 'queue', source: rig.name, ...more }),
        ],
        async (texts) => {
          rig.red.inject('feed', ...texts.map((payload) => ({ payload })));
        },
      ];
    },
  };

  async function runFrom(source, more, ...between) {
    const [nodes, feed] = await SOURCES[source](more);
    await rig.run([...nodes.slice(0, -1), ...row(nodes.at(-1), ...between, out())]);
    return feed;
  }

  /** Kills Node-RED once the destination has committed a message, and before its source can know. */
  async function assertOneRepeat(texts) {
    await rig.mq.inject({ verb: 'MQCMIT', action: 'hang', object: to, after: 30 });
    await rig.mq.mqsc(`ALTER QLOCAL(${to}) PUT(ENABLED)`);
    await rig.texts(to, 30);
    await Promise.all([rig.mq.clearFaults(), rig.red.halt('SIGKILL')]);
    await rig.red.start();
    await rig.red.until(async () => (await rig.texts(to)).includes(texts.at(-1)), 'the last message');
    const arrived = await rig.texts(to);
    assert.deepEqual(firstArrivals(arrived), texts);
    assert.ok(arrived.length <= texts.length + 1, `${arrived.length - texts.length} repeats`);
  }

  for (const source of Object.keys(SOURCES)) {
    it(`of 1 repeats at most one message from ${source} after a kill`, async () => {
      const texts = numbered(80);
      await rig.mq.mqsc(`ALTER QLOCAL(${to}) PUT(DISABLED)`);
      const feed = await runFrom(source, { maxInFlight: 1 }, probe('read'));
      await feed(texts);
      await rig.seen('read', 1);
      if (source === 'an Amlen queue')
        await rig.red.until(async () => (await rig.mq.amlenDepth(rig.name)) === 80);
      assert.deepEqual(rig.payloadsAt('read'), ['0']);
      await assertOneRepeat(texts);
    });

    if (source === 'MQTT 3.1.1') continue;
    it(`of 2,000 fills a join of 2,000 from ${source}`, async () => {
      const feed = await runFrom(source, { maxInFlight: 2000 }, join(2000));
      await feed(numbered(2000));
      assert.deepEqual(await rig.texts(to, 1), [numbered(2000).join()]);
    });
  }

  describe('with saved messages', () => {
    /** Messages at QoS 0 are saved when their paused in-node is deployed. */
    async function save(flow, texts) {
      await rig.run(flow);
      await rig.operator.do('pause', { rule: 'in' });
      await rig.publish(rig.name, texts, { qos: 0 });
      await rig.publish(`marker/${rig.name}`, ['sent']);
      await rig.deploy(flow);
      await rig.operator.due(texts.length);
    }
    const resume = () => rig.operator.do('resume', { rule: 'in' });

    it('of 1 repeats at most one after a kill', async () => {
      await rig.mq.mqsc(`ALTER QLOCAL(${to}) PUT(DISABLED)`);
      await save(row(topicIn({ maxInFlight: 1 }), probe('read'), out()), numbered(80));
      await resume();
      await rig.seen('read', 1);
      assert.deepEqual(rig.payloadsAt('read'), ['0']);
      await assertOneRepeat(numbered(80));
    });

    it('lets live messages complete their batch, within the one limit', async () => {
      await save(row(topicIn({ maxInFlight: 10 }), probe('read'), join(10), out()), numbered(15));
      await rig.publish(rig.name, numbered(15, 15));
      await rig.mq.inject({ verb: 'MQCMIT', action: 'hang', object: to, after: 1 });
      await resume();
      await rig.seen('read', 20);
      await rig.operator.due(5);
      assert.deepEqual(rig.payloadsAt('read'), numbered(20));
      await rig.mq.clearFaults();
      assert.deepEqual(
        await rig.texts(to, 3),
        [0, 10, 20].map((first) => numbered(10, first).join()),
      );
      await rig.operator.due(0);
    });

    it('lets them complete a batch of live messages', async () => {
      await rig.run(row(topicIn(), probe('read'), join(10), out()));
      await rig.publish(rig.name, numbered(4), { qos: 0 });
      await rig.seen('read', 4);
      await rig.operator.do('pause', { rule: 'in' });
      await rig.publish(rig.name, numbered(6, 4), { qos: 0 });
      await rig.publish(`marker/${rig.name}`, ['sent']);
      // Taking its client id ends its connection, and what is unread is saved.
      const session = { clean: false, reconnectPeriod: 0, properties: { sessionExpiryInterval: 3600 } };
      await (await rig.client({ clientId: rig.red.subscriptions()[0].name, ...session })).endAsync();
      await rig.operator.due(6);
      await resume();
      assert.deepEqual(await rig.texts(to, 1), [numbered(10).join()]);
    });

    for (const [what, wires] of [
      ['copies', [['main'], ['join']]],
      ['inputs', [['join'], ['main']]],
    ]) {
      it(`lets newer messages complete a batch of a duplicate node's saved ${what}`, async () => {
        const main = mqOut({ id: 'main', kind: 'queue', destination: await rig.queue('MAIN') });
        const flowOf = (more) => [
          { id: 'dup', type: 'duplicate', outLinks: ['first', 'second'], wires, ...more },
          main,
          ...row(join(10), out()),
        ];
        const inject = (texts) => rig.red.inject('dup', ...texts.map((payload) => ({ payload })));
        // An invalid node saves its inputs.
        await rig.deploy(flowOf(what === 'inputs' ? { capacity: 'none' } : {}));
        inject(numbered(4));
        if (what === 'copies') await rig.texts(main.destination, 4);
        else await rig.operator.due(1);
        await rig.deploy(flowOf());
        await rig.operator.due(4);
        inject(numbered(6, 4));
        assert.deepEqual(await rig.texts(to, 1), [numbered(10).join()]);
        await rig.operator.due(0);
      });
    }
  });
});
