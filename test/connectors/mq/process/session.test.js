const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { DRIVERS } = require('../../../support/drivers');
const { MAX_MESSAGE_BYTES } = require('../../../../dist/lib/common/sizes');
const { MAX_OUTPUT_HANDLES } = require('../../../../dist/lib/connectors/mq/process/child/outputs');
const { until } = require('../../../support/wait');
const { useSessions, toQueue, toTopic, texts, asMessages, AT_ONCE } = require('./sessions');

const COMMIT = { commit: true };
const durable = (name, filter) => ({ name, filter, subLevel: 1, newPublicationsOnly: false });

for (const { driver, label } of DRIVERS) {
  describe(`An MQ session on ${label}`, () => {
    const rig = useSessions(driver);
    // Starting a process is slow, so the tests that leave a session healthy share one.
    let session, input;
    before(async () => (session = await rig.connect()));
    afterEach(async () => {
      await rig.mq.clearFaults();
      await session.back();
      await session.closeInput(input);
    });

    async function reading(...data) {
      const queue = await rig.queue();
      await rig.mq.put(queue, asMessages(...data));
      input = await session.openQueue(queue, true);
      return queue;
    }

    /** Resolves to whether the subscription was resumed. */
    async function subscribe(request) {
      await session.closeInput(input);
      const { handle, resumed } = await session.subscribe(request);
      input = handle;
      return resumed;
    }

    describe('putting', () => {
      it('shows nothing until the commit, and nothing after a backout', async () => {
        const queue = await rig.queue();
        const resolved = [{ queue, queueManager: 'QM1' }];
        const { msgIds, ...undone } = await session.put([toQueue(queue, 'undone')], { commit: false });
        assert.deepEqual(undone, { done: 1, resolved });
        assert.match(msgIds.join(), /^ID:[\da-f]{48}$/);
        await session.back();
        await session.put([toQueue(queue, 'a'), toQueue(queue, '')], { commit: false });
        assert.deepEqual(await rig.mq.browse(queue), []);
        await session.commit();
        assert.deepEqual(texts(await rig.mq.browse(queue)), ['a', '']);
      });

      it('makes a message persistent, with a new id, unless told otherwise', async () => {
        const queue = await rig.queue();
        await session.put(
          [toQueue(queue, 'a'), toQueue(queue, 'b', { Persistence: 0, UserIdentifier: 'other' })],
          COMMIT,
        );
        const [{ md: first }, { md: second }] = await rig.mq.browse(queue);
        assert.deepEqual([first.Persistence, second.Persistence], [1, 0]);
        assert.notDeepEqual(first.MsgId, second.MsgId);
        assert.deepEqual([second.UserIdentifier, second.PutApplName], ['app', 'amlen-mq']);
      });

      it('carries every field of the descriptor, and every byte value, there and back', async () => {
        const queue = await reading();
        const md = {
          Report: 64,
          MsgType: 1,
          Expiry: -1,
          Feedback: 65536,
          Encoding: 273,
          CodedCharSetId: 500,
          Format: 'MQSTR',
          Priority: 7,
          Persistence: 1,
          MsgId: randomBytes(24),
          CorrelId: randomBytes(24),
          BackoutCount: 0,
          GroupId: randomBytes(24),
          MsgSeqNumber: 7,
          Offset: 0,
          MsgFlags: 25,
          OriginalLength: -1,
          ReplyToQ: 'R'.repeat(48),
          ReplyToQMgr: 'QM2',
          UserIdentifier: 'zoë',
          AccountingToken: randomBytes(32),
          ApplIdentityData: 'identity',
          PutApplType: 28,
          PutApplName: 'Bestellung €',
          PutDate: '20240229',
          PutTime: '23595999',
          ApplOriginData: 'orig',
        };
        const data = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
        await session.put([{ ...toQueue(queue, data, md), keepContext: true }], COMMIT);
        assert.deepEqual(await rig.mq.browse(queue), [{ md, data }]);
        assert.deepEqual(await session.get(input, AT_ONCE), [{ md, data }]);
      });

      it('commits what fitted, and says why the next did not', async () => {
        const queue = await rig.queue('MAXDEPTH(2)');
        const result = await session.put(
          ['a', 'b', 'c', 'd'].map((data) => toQueue(queue, data)),
          COMMIT,
        );
        assert.deepEqual([result.done, result.failure], [2, { verb: 'MQPUT', mqcc: 2, mqrc: 2053 }]);
        assert.deepEqual(texts(await rig.mq.browse(queue)), ['a', 'b']);
      });

      it('does not consume a message that it failed to move', async () => {
        const queue = await reading('poison');
        await session.get(input, AT_ONCE);
        assert.equal((await session.put([toQueue('NOWHERE', 'poison')], COMMIT)).failure.mqrc, 2085);
        await session.back();
        assert.deepEqual(texts(await rig.mq.browse(queue)), ['poison']);
      });

      it('refuses what the binding would cut or choke on, and goes on working', async () => {
        const queue = await rig.queue();
        const cases = [
          [toQueue('Q'.repeat(49), 'x'), 2085],
          [toQueue('é'.repeat(25), 'x'), 2085],
          [toQueue(`${queue}\0MORE`, 'x'), 2085],
          [
            {
              ...toQueue(queue, 'x'),
              destination: { kind: 'queue', name: queue, queueManager: 'M'.repeat(49) },
            },
            2087,
          ],
          [toTopic('t'.repeat(10241), 'x'), 2425],
          [toTopic('a\0b', 'x'), 2425],
          [toQueue(queue, 'x', { CorrelId: 'text' }), 2026],
          [toQueue(queue, 'x', { MsgId: Buffer.alloc(23, 1) }), 2026],
          [toQueue(queue, 'x', { ReplyToQ: 'R'.repeat(49) }), 2026],
          [toQueue(queue, 'x', { Expiry: 2 ** 31 }), 2026],
          [toQueue(queue, 'x', { Priority: '4' }), 2026],
        ];
        for (const [put, mqrc] of cases) assert.equal((await session.put([put], COMMIT)).failure?.mqrc, mqrc);
        await assert.rejects(session.openQueue('Q'.repeat(49), true), { name: 'MqError', mqrc: 2085 });
        await assert.rejects(session.subscribe(durable('n'.repeat(10241), 't')), { mqrc: 2440 });
        await assert.rejects(session.put([toQueue(queue, 'x', { Format: () => {} })], COMMIT), /cloned/);
        assert.equal((await session.put([toQueue(queue, 'x')], COMMIT)).done, 1);
        assert.equal(await rig.mq.depth(queue), 1);
      });

      it('rejects when MQ backs out the work, in a put or as the warning of a commit', async () => {
        const queue = await rig.queue();
        const batch = [toQueue(queue, 'a'), toQueue(queue, 'b')];
        await rig.mq.inject({ verb: 'MQPUT', reason: 2003, after: 1, times: 1 });
        await assert.rejects(session.put(batch, COMMIT), { verb: 'MQPUT', mqrc: 2003 });
        await rig.mq.inject({ verb: 'MQCMIT', reason: 2003, mqcc: 1, times: 1 });
        await assert.rejects(session.put(batch, COMMIT), { verb: 'MQCMIT', mqcc: 1, mqrc: 2003 });
        assert.equal(await rig.mq.depth(queue), 0);
      });

      it('opens a destination once, and again when its handle has gone stale', async () => {
        const queue = await rig.queue();
        const before = (await rig.mq.calls()).MQOPEN;
        await rig.mq.inject({ verb: 'MQPUT', reason: 2041, after: 2, times: 1 });
        const batch = ['a', 'b', 'c'].map((data) => toQueue(queue, data));
        assert.equal((await session.put(batch, COMMIT)).done, 2);
        assert.equal((await session.put(batch, COMMIT)).done, 3);
        assert.equal((await rig.mq.calls()).MQOPEN - before, 2);
      });

      it('puts without the context where that is refused, and asks only once', async () => {
        const queue = await rig.queue();
        await rig.mq.restrict({ deny: [{ authority: 'setall', object: queue }] });
        const before = (await rig.mq.calls()).MQOPEN;
        const put = { ...toQueue(queue, 'x', { UserIdentifier: 'other' }), keepContext: true };
        assert.equal((await session.put([put, put, put], { commit: true, pipeline: true })).done, 3);
        assert.equal((await rig.mq.calls()).MQOPEN - before, 2);
        assert.deepEqual(
          (await rig.mq.browse(queue)).map(({ md }) => md.UserIdentifier),
          ['app', 'app', 'app'],
        );
      });

      it('keeps a bounded number of destinations open', async () => {
        const collected = await rig.mq.subscribe('many/#');
        const topics = Array.from({ length: MAX_OUTPUT_HANDLES + 10 }, (_, index) => `many/é${index}`);
        await session.put(
          topics.map((topic) => toTopic(topic, 'x')),
          COMMIT,
        );
        assert.deepEqual(
          (await collected.messages()).map(({ topic }) => topic),
          topics,
        );
        const [{ objects }] = await rig.mq.connections();
        assert.equal(objects.length, MAX_OUTPUT_HANDLES);
      });
    });

    describe('getting', () => {
      it('stops at the count or the size, and gives a backed-out batch again', async () => {
        const queue = await reading('aa', 'bb', 'cc', 'dd');
        assert.deepEqual(texts(await session.get(input, { ...AT_ONCE, count: 1 })), ['aa']);
        await session.commit();
        assert.deepEqual(texts(await session.get(input, { ...AT_ONCE, bytes: 3 })), ['bb', 'cc']);
        await session.back();
        const again = await session.get(input, AT_ONCE);
        assert.deepEqual(texts(again), ['bb', 'cc', 'dd']);
        assert.deepEqual(
          again.map(({ md }) => md.BackoutCount),
          [1, 1, 0],
        );
        await session.commit();
        assert.equal(await rig.mq.depth(queue), 0);
      });

      it('waits inside MQ, with one call, for the first message only', async () => {
        const queue = await reading();
        const before = (await rig.mq.calls()).MQGET;
        assert.deepEqual(await session.get(input, { ...AT_ONCE, waitMs: 50 }), []);
        assert.equal((await rig.mq.calls()).MQGET - before, 1);
        const arrived = until(async () => (await session.get(input, { ...AT_ONCE, waitMs: 1000 }))[0]);
        await rig.mq.put(queue, asMessages('late'));
        assert.equal((await arrived).data.toString(), 'late');
      });

      it('gets messages of rising and falling size whole', async () => {
        const bodies = [10, 32768, 32769, 5 << 20, 0, 40000].map((size) => randomBytes(size));
        const queue = await rig.queue(`MAXMSGL(${MAX_MESSAGE_BYTES})`);
        await rig.mq.put(queue, asMessages(...bodies));
        input = await session.openQueue(queue, true);
        const got = await session.get(input, { ...AT_ONCE, bytes: Infinity });
        assert.deepEqual(
          got.map(({ data }, index) => data.equals(bodies[index])),
          bodies.map(() => true),
        );
      });

      it('returns the messages that it got before a failure', async () => {
        await reading('a', 'b', 'c');
        await rig.mq.inject({ verb: 'MQGET', reason: 2016, after: 2 });
        assert.deepEqual(texts(await session.get(input, AT_ONCE)), ['a', 'b']);
        await assert.rejects(session.get(input, AT_ONCE), { verb: 'MQGET', mqrc: 2016 });
      });

      it('gets by id, and never takes a blank id for any message', async () => {
        const queue = await reading('a', 'b', 'c');
        const [, b, c] = (await rig.mq.browse(queue)).map(({ md }) => md.MsgId);
        assert.deepEqual(texts(await session.getById(input, [c, Buffer.alloc(24), randomBytes(24), b])), [
          'c',
          'b',
        ]);
      });

      it('leaves nothing to commit when getting by id fails half way', async () => {
        const queue = await reading('a', 'b');
        const ids = (await rig.mq.browse(queue)).map(({ md }) => md.MsgId);
        await rig.mq.inject({ verb: 'MQGET', reason: 2016, after: 1 });
        await assert.rejects(session.getById(input, ids), { mqrc: 2016 });
        await session.commit();
        assert.deepEqual(texts(await rig.mq.browse(queue)), ['a', 'b']);
      });

      it('names the backout queue, and needs no inq authority only to read', async () => {
        input = await session.openQueue(await rig.queue('BOQNAME(DEV.QUEUE.3)'), false);
        assert.equal(await session.backoutQueue(input), 'DEV.QUEUE.3');
        await session.closeInput(input);
        await rig.mq.restrict({ deny: [{ authority: 'inq' }] });
        await reading('a');
        await assert.rejects(session.backoutQueue(input), { mqrc: 2035 });
        await rig.mq.restrict({});
        assert.equal(await session.backoutQueue(input), '');
      });
    });

    describe('subscribing', () => {
      it('collects while closed, resumes, and refuses another filter', async () => {
        assert.equal(await subscribe(durable('kept', 'kept/#')), false);
        await session.closeInput(input);
        await rig.mq.publish('kept/a', asMessages('body'));
        await assert.rejects(session.subscribe(durable('kept', 'other/#')), { verb: 'MQSUB', mqrc: 2510 });
        assert.equal(await subscribe(durable('kept', 'kept/#')), true);
        const [{ md, data }] = await session.get(input, AT_ONCE);
        assert.equal(md.Format, 'MQHRF2');
        assert.match(data.toString(), /<mqps><Top>kept\/a<\/Top><\/mqps> *body$/);
        assert.equal(await session.backoutQueue(input), '');
      });

      it('removes a subscription, also its own and without the resume authority', async () => {
        await rig.mq.restrict({ deny: [{ authority: 'resume' }] });
        await subscribe(durable('gone', 'gone'));
        assert.equal(await session.removeSubscription('gone'), true);
        assert.equal(await session.removeSubscription('gone'), false);
        assert.ok(!(await rig.mq.subscriptions()).some(({ name }) => name === 'gone'));
      });

      it('gets a retained publication unless it asks for new ones only', async () => {
        await session.put([{ ...toTopic('state', 'on'), retain: true }], COMMIT);
        await subscribe({ filter: 'state', subLevel: 1, newPublicationsOnly: true });
        assert.deepEqual(await session.get(input, AT_ONCE), []);
        await subscribe({ filter: 'state', subLevel: 1, newPublicationsOnly: false });
        assert.match(texts(await session.get(input, AT_ONCE))[0], /<Ret dt='boolean'>1<\/Ret>.*on$/);
        await session.closeInput(input);
        assert.ok(!(await rig.mq.subscriptions()).some(({ filter }) => filter === 'state'));
      });
    });

    it('puts and gets a message of 100 MiB, and refuses a larger one', async () => {
      const queue = await rig.queue(`MAXMSGL(${MAX_MESSAGE_BYTES})`);
      const tooLarge = Buffer.alloc(MAX_MESSAGE_BYTES + 1, randomBytes(4099));
      const data = tooLarge.subarray(1);
      const result = await session.put(
        [data, tooLarge].map((body) => ({ ...toQueue(queue, ''), data: body })),
        COMMIT,
      );
      assert.deepEqual([result.done, result.failure.mqrc], [1, 2031]);
      input = await session.openQueue(queue, true);
      const [message] = await session.get(input, AT_ONCE);
      assert.ok(message.data.equals(data));
    });

    it('runs earlier calls before closing, then backs out what is open', async () => {
      const queue = await reading('committed', 'open');
      const one = { ...AT_ONCE, count: 1 };
      await Promise.all([
        session.get(input, one),
        session.commit(),
        session.get(input, one),
        session.close(),
        session.close(),
      ]);
      assert.deepEqual(texts(await rig.mq.browse(queue)), ['open']);
      assert.equal((await rig.mq.calls()).MQDISC, 1);
      await assert.rejects(session.commit(), { kind: 'connection', code: 'MQ_CONNECTION_CLOSED' });
      assert.deepEqual(session.losses, []);
      session = await rig.connect();
    });

    after(() => session.close());
  });
}
