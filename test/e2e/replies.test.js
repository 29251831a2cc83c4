const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { openSession } = require('../../dist/lib/connectors/mq/process/open-session');
const { rfh2 } = require('../connectors/mq/samples');
const { targetOf } = require('../connectors/mq/target');
const { startNodeRed } = require('../support/node-red');
const { savedTexts } = require('../support/saved');
const { until } = require('../support/wait');
const { useRig, numbered, row, fn, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const [REQUEST, REPLY] = [1, 2];
const PASS_CORREL_ID = 64;
const RFH2_LABELS = { Format: 'MQHRF2', Encoding: 546, CodedCharSetId: 1208 };
const idOf = (text) => Buffer.concat([Buffer.from(text)], 24);

describe('replies [long]', () => {
  const rig = useRig();

  async function restart(signal, ...ids) {
    await rig.red.halt(signal);
    await rig.red.start();
    await rig.red.running(...ids);
  }

  describe('to MQTT requesters', () => {
    const addressFile = () => path.join(rig.red.userDir, 'amlen-mq-return-addresses.jsonl');
    let requests, replies, heard;

    async function start(back) {
      [requests, replies] = [await rig.queue('REQUESTS'), await rig.queue('REPLIES')];
      heard = await rig.listen(`${rig.name}/to/#`);
      await rig.run([
        ...row(amlenIn(), rig.rule(1, rig.name, requests), mqOut({ rfh2: false, replyToQueue: replies })),
        ...row(
          mqIn({ id: 'in2' }),
          rig.rule(3, replies, `${rig.name}/to/stray`, { id: 'back', ...back }),
          amlenOut({ id: 'out2', answerRequests: true }),
        ),
      ]);
    }
    const ask = (who, data) =>
      rig.publish(rig.name, [`${who} ${data}`], {
        properties: { responseTopic: `${rig.name}/to/${who}`, correlationData: Buffer.from(data) },
      });
    async function answerAll() {
      for (const { md, data } of await rig.mq.take(requests))
        await rig.put(replies, [String(data)], { CorrelId: md.MsgId });
    }
    /** Each as its topic's last level and its correlation data, which is also what its payload should say. */
    const arrivals = () =>
      heard.packets.map(
        ({ topic, properties }) => `${topic.split('/').at(-1)} ${properties.correlationData}`,
      );

    for (const signal of ['SIGTERM', 'SIGKILL']) {
      it(`reach each its own, with correlation data of any length, after ${signal}`, async () => {
        await start();
        const asked = [];
        for (const length of [1, 10, 11, 16, 17, 36, 500]) {
          for (const who of ['a', 'b']) {
            await ask(who, 'x'.repeat(length));
            asked.push(`${who} ${'x'.repeat(length)}`);
          }
        }
        await rig.texts(requests, asked.length);
        await restart(signal, 'rule', 'back');
        await answerAll();
        assert.deepEqual((await heard.texts(asked.length)).slice(0, asked.length), asked);
        assert.deepEqual(arrivals().slice(0, asked.length), asked);
      });
    }

    it('cost one write for a requester, and none for its later requests', async () => {
      await start();
      await ask('a', 'first');
      await rig.texts(requests, 1);
      const written = fs.readFileSync(addressFile(), 'utf8');
      for (const data of numbered(20)) await ask('a', data);
      await rig.texts(requests, 21);
      assert.equal(fs.readFileSync(addressFile(), 'utf8'), written);
      assert.ok(written.includes(`${rig.name}/to/a`) && !written.includes('first'));
    });

    it('are not asked for until their address is on disk', async () => {
      await start();
      fs.rmSync(addressFile(), { force: true });
      fs.mkdirSync(addressFile());
      try {
        await ask('a', '1');
        await rig.red.status('rule', /^waiting.*return address cannot be written/);
        assert.equal(await rig.mq.depth(requests), 0);
      } finally {
        fs.rmdirSync(addressFile());
      }
      await rig.red.deploy([], 'reload');
      assert.deepEqual(await rig.texts(requests, 1), ['a 1']);
    });

    it('go to nobody if their requester is unknown', async () => {
      const dead = await rig.queue('DEAD');
      await start({ deadLetter: dead, maxAttempts: 1 });
      // As the previous release made it: the mark, the length of the data, and the data.
      const earlier = Buffer.concat([Buffer.from([0xa7, 0x4d, 0xd1, 1]), Buffer.alloc(20, '7')]);
      await rig.put(replies, ['earlier'], { CorrelId: earlier });
      await rig.put(replies, ['foreign'], { CorrelId: idOf('other'), MsgType: REPLY });
      await rig.put(replies, ['no reply'], { CorrelId: idOf('other') });
      assert.deepEqual(await rig.endings(dead, 2), ['ier', 'ign']);
      assert.deepEqual(await heard.texts(1), ['no reply']);
    });
  });

  describe('to MQ requesters', () => {
    let requests, first, second, heard, responseTopic;
    const sessions = [];
    afterEach(() => Promise.all(sessions.splice(0).map((session) => session.close())));

    const wayBack = (back, out) =>
      row(
        amlenIn({ id: 'in2' }),
        rig.rule(1, responseTopic, first, { id: 'back', ...back }),
        mqOut({ id: 'out2', answerRequests: true, ...out }),
      );
    /** The rule's own destination is the queue of the first requester. */
    async function start({ there, back, out } = {}) {
      [requests, first, second] = [await rig.queue('REQUESTS'), await rig.queue('A'), await rig.queue('B')];
      responseTopic = `${rig.name}/answers`;
      heard = await rig.listen(rig.name);
      await rig.run([
        ...row(mqIn(), rig.rule(3, requests, rig.name), amlenOut({ responseTopic, ...there })),
        ...wayBack(back, out),
      ]);
    }
    const ask = (text, ReplyToQ, md) =>
      rig.put(requests, [text], { MsgType: REQUEST, MsgId: idOf(text), ReplyToQ, ...md });
    async function answer(count, options) {
      await heard.texts(count);
      for (const { payload, properties } of heard.packets.splice(0, count)) {
        const { correlationData } = properties;
        await rig.publish(responseTopic, [payload], { properties: { correlationData }, ...options });
      }
    }
    async function arrivals(queue, count) {
      await rig.texts(queue, count);
      return rig.mq.browse(queue);
    }
    const answersOn = async (queue, count) =>
      (await arrivals(queue, count)).map(({ md, data }) => [String(data), md.CorrelId]);

    /** A temporary dynamic queue, which lasts until its session closes. */
    async function temporaryQueue() {
      const target = targetOf({ driver: 'sandbox', connectionName: rig.mq.connectionName });
      const session = await openSession(target, { signal: new AbortController().signal, onLost() {} });
      sessions.push(session);
      const model = 'SYSTEM.DEFAULT.MODEL.QUEUE';
      // The sandbox numbers its dynamic queues, so the name of one tells that of the next.
      const { queue: before } = await session.tryOutput({ kind: 'queue', name: model });
      await session.openQueue(model, true);
      const number = (parseInt(before.slice(4), 16) + 1).toString(16).toUpperCase();
      return { name: `AMQ.${number.padStart(before.length - 4, '0')}`, close: () => session.close() };
    }

    for (const [signal, there, how] of [
      ['SIGTERM', {}, 'a response topic'],
      ['SIGKILL', {}, 'a response topic'],
      ['SIGTERM', { responseTopic: '' }, 'a topic that the responder knows'],
    ]) {
      it(`reach each its own over ${how}, after ${signal}`, async () => {
        await start({ there });
        const chosen = { Report: PASS_CORREL_ID, CorrelId: idOf([1, 0, 255]) };
        await ask('a1', first);
        await ask('b1', second);
        await ask('a2', first, chosen);
        await ask('b2', second, chosen);
        await heard.texts(4);
        await rig.depth(requests, 0);
        await restart(signal, 'rule', 'back');
        await answer(4);
        for (const [queue, who] of [
          [second, 'b'],
          [first, 'a'],
        ]) {
          assert.deepEqual(await answersOn(queue, 2), [
            [`${who}1`, idOf(`${who}1`)],
            [`${who}2`, chosen.CorrelId],
          ]);
        }
      });
    }

    it('reach their requester through another Node-RED', async () => {
      await start();
      await ask('b', second);
      await heard.texts(1);
      await rig.deploy([]);
      const other = await startNodeRed({
        flow: [...rig.servers({ broker: { clientId: 'other' } }), ...wayBack()],
      });
      try {
        await other.running('back');
        await answer(1);
        assert.deepEqual(await answersOn(second, 1), [['b', idOf('b')]]);
      } finally {
        await other.stop();
      }
    });

    it('go to nobody if their requester is unknown', async () => {
      const dead = await rig.listen(`${rig.name}/dead`);
      await start({ back: { deadLetter: `${rig.name}/dead`, maxAttempts: 1 } });
      const earlier = Buffer.from(`ID:${idOf('before').toString('hex')}`);
      await rig.publish(responseTopic, ['earlier'], { properties: { correlationData: earlier } });
      await rig.publish(responseTopic, ['bare']);
      assert.deepEqual(await dead.texts(2), ['earlier', 'bare']);
      assert.equal(await rig.mq.depth(first), 0);
    });

    for (const [how, out] of [
      ['at the queue that it named', {}],
      ["at the rule's queue", { answerRequests: false }],
    ]) {
      it(`have the persistence and the form of their request, ${how}`, async () => {
        await start({ out });
        await ask('plain', first, { Persistence: 0 });
        await answer(1, { qos: 1 });
        await ask('plain', first, { Persistence: 1 });
        await answer(1, { qos: 0 });
        const jms = Buffer.concat([rfh2(['<mcd><Msd>jms_text</Msd></mcd>']), Buffer.from('jms')]);
        await rig.put(requests, [jms], { ...RFH2_LABELS, MsgType: REQUEST, ReplyToQ: first, Persistence: 0 });
        await answer(1, { qos: 1 });
        const forms = (await arrivals(first, 3)).map(({ md }) => [md.Format, md.Persistence]);
        assert.deepEqual(forms, [
          ['MQSTR', 0],
          ['MQSTR', 1],
          ['MQHRF2', 0],
        ]);
      });
    }

    for (const [how, code, out] of [
      ['the node', 'return { ...msg, payload: "pong", qos: 1 };', { answerRequests: true }],
      ['msg.topic', 'return { ...msg, payload: "pong", qos: 1, topic: msg.mqmd.ReplyToQ };', {}],
    ]) {
      it(`are in kind from a flow, where ${how} sends them back`, async () => {
        const [source, ReplyToQ] = [await rig.queue('REQUESTS'), await rig.queue('A')];
        await rig.run(
          row(mqIn({ kind: 'queue', source }), fn('answer', code), mqOut({ kind: 'queue', ...out })),
        );
        await rig.put(source, ['ping'], { MsgType: REQUEST, ReplyToQ, Persistence: 0 });
        const [{ md, data }] = await arrivals(ReplyToQ, 1);
        assert.deepEqual([String(data), md.Format, md.Persistence], ['pong', 'MQSTR', 0]);
      });
    }

    it('are in kind for a plain request that was published', async () => {
      const ReplyToQ = await rig.queue('A');
      await rig.run(
        row(mqIn({ kind: 'topic', source: rig.name }), mqOut({ kind: 'queue', answerRequests: true })),
      );
      await rig.mq.publish(rig.name, [{ data: 'echo', md: { MsgType: REQUEST, ReplyToQ } }]);
      assert.equal(String((await arrivals(ReplyToQ, 1))[0].data), 'echo');
    });

    it('reach a temporary queue, even for a persistent request', async () => {
      await start();
      const { name } = await temporaryQueue();
      await ask('fleeting', name, { Persistence: 0 });
      await ask('persistent', name);
      await answer(2);
      assert.deepEqual(await rig.texts(name, 2), ['fleeting', 'persistent']);
    });

    it('are saved if they cannot be delivered and there is no dead-letter topic, and the rest go on', async () => {
      await start();
      const temporary = await temporaryQueue();
      await temporary.close();
      await rig.publish(responseTopic, ['stray'], {
        properties: { correlationData: Buffer.from('unknown') },
      });
      await ask('late', temporary.name);
      await ask('next', second);
      await answer(2);
      assert.deepEqual(await rig.texts(second, 1), ['next']);
      const saved = () => savedTexts(rig.red.userDir);
      await until(() => saved().length === 2, 'the saved replies');
      assert.deepEqual(saved().sort(), ['late', 'stray']);
      await rig.red.status('back', /^running/);
    });

    it('are saved if their queue is full or inhibited, and the rest go on', async () => {
      await start();
      const [full, inhibited] = [
        await rig.queue('FULL', 'MAXDEPTH(1)'),
        await rig.queue('SHUT', 'PUT(DISABLED)'),
      ];
      await ask('fits', full);
      await ask('one too many', full);
      await ask('shut out', inhibited);
      await ask('next', second);
      await answer(4);
      assert.deepEqual([await rig.texts(second, 1), await rig.texts(full)], [['next'], ['fits']]);
      const saved = () => savedTexts(rig.red.userDir);
      await until(() => saved().length === 2, 'the saved replies');
      assert.deepEqual(saved().sort(), ['one too many', 'shut out']);
      await rig.red.logged(/Saved a message .*MQRC_Q_FULL.*\[REPLY_REFUSED\]$/);

      await rig.mq.take(full);
      await rig.mq.mqsc(`ALTER QLOCAL(${inhibited}) PUT(ENABLED)`);
      for (const { key } of (await rig.operator.do('figures')).saved.sets)
        await rig.operator.do('saved/send', { key, to: 'back' });
      assert.deepEqual(await answersOn(full, 1), [['one too many', idOf('one too many')]]);
      assert.deepEqual(await rig.texts(inhibited, 1), ['shut out']);
    });

    it("wait if the rule's own queue is full, since they all go there", async () => {
      await start({ out: { answerRequests: false } });
      await rig.mq.mqsc(`ALTER QLOCAL(${first}) MAXDEPTH(0)`);
      await ask('patient', first);
      await answer(1);
      await rig.red.status('back', 'waiting MQRC_Q_FULL');
      await rig.mq.mqsc(`ALTER QLOCAL(${first}) MAXDEPTH(1)`);
      assert.deepEqual(await rig.texts(first, 1), ['patient']);
    });

    it('are dead-lettered if their queue has gone or cannot be reached, and the rest go on', async () => {
      const dead = await rig.listen(`${rig.name}/dead`);
      await start({ back: { deadLetter: `${rig.name}/dead`, maxAttempts: 1 } });
      const temporary = await temporaryQueue();
      const alias = `${rig.name}.ALIAS`.toUpperCase();
      await rig.mq.mqsc(`DEFINE QALIAS(${alias}) TARGET(NO.BASE)`);
      await ask('in time', temporary.name);
      await answer(1);
      await rig.texts(temporary.name, 1);
      await temporary.close();
      const { MQCONNX } = await rig.mq.calls();

      await ask('late', temporary.name);
      await ask('no route', alias);
      await ask('next', second);
      await answer(3);
      assert.deepEqual(await rig.texts(second, 1), ['next']);
      assert.deepEqual(await dead.texts(2), ['late', 'no route']);
      assert.equal((await rig.mq.calls()).MQCONNX, MQCONNX);
    });
  });
});
