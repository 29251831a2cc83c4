const assert = require('node:assert/strict');
const { readConnection } = require('../../../dist/lib/config/schemas/connection');
const { probeLockQueue } = require('../../../dist/lib/check/lock-probe');
const { seekLocks } = require('../../../dist/lib/connectors/mq/lock/lock-group');
const { QueueLock } = require('../../../dist/lib/connectors/mq/lock/queue-lock');
const { until } = require('../../support/wait');
const { useSessions } = require('./process/sessions');

/** Neither time runs out within a test. */
const TIMES = { intervalMs: 20, leaseMs: 600_000, takeoverMs: 700_000 };
const { signal } = new AbortController();

for (const driver of ['sandbox', 'ibmmq']) {
  describe(`a lock queue, on the driver ${driver}`, () => {
    const rig = useSessions(driver);
    const locks = [];
    afterEach(() => Promise.all(locks.splice(0).map((lock) => lock.release())));

    function lockOn(queue, times, content = 'nothing') {
      const { settings } = readConnection({ driver, connectionName: rig.mq.connectionName });
      const host = {
        target: () => ({ settings, secrets: {} }),
        content: () => content,
        adopt: (...left) => (lock.adopted = left),
        onChange: () => undefined,
        stopped: async () => undefined,
      };
      const lock = new QueueLock(queue, queue, host, { ...TIMES, ...times });
      locks.push(lock);
      return lock;
    }

    async function take(lock) {
      await lock.open(signal);
      await lock.claim();
      return lock;
    }

    it('has one holder, who passes its record on at a release, and takes no other message', async () => {
      const queue = await rig.queue();
      await rig.mq.put(queue, [{ data: 'not ours' }]);
      const [first, second] = [await take(lockOn(queue, { takeoverMs: 0 }, ['mine'])), lockOn(queue)];
      await assert.rejects(second.open(signal), { code: 'LOCK_HELD_ELSEWHERE' });
      assert.equal(await probeLockQueue(await rig.open(), queue), 'held by an instance');
      assert.ok(first.isHeld);
      await first.release();
      assert.ok((await take(second)).isHeld);
      assert.deepEqual(second.adopted, [['mine'], true]);
      assert.deepEqual(
        (await rig.mq.browse(queue)).map(({ data }) => String(data) === 'not ours'),
        [true, false],
      );
    });

    if (driver === 'ibmmq') return;

    it('makes every next holder wait after a loss, even if one between has released it', async () => {
      const queue = await rig.queue();
      const first = await take(lockOn(queue, { takeoverMs: 0 }));
      await rig.mq.dropConnections();
      await until(() => !first.isHeld, 'the loss');
      for (const next of [lockOn(queue), lockOn(queue)]) {
        await take(next);
        assert.deepEqual([next.isHeld, next.fault.code], [false, 'LOCK_TAKING_OVER']);
        await next.release();
      }
    });

    it('is not held while MQ is silent, and is again once MQ confirms it', async () => {
      const lock = await take(lockOn(await rig.queue(), { takeoverMs: 0, leaseMs: 500 }));
      await rig.mq.freeze();
      await until(() => lock.fault?.code === 'LOCK_UNCONFIRMED' && !lock.isHeld, 'the lease').finally(
        rig.mq.thaw,
      );
      await until(() => lock.isHeld, 'the confirmation');
    });

    it('says when a change is on the queue, and fails that once MQ is silent', async () => {
      const [queue, content] = [await rig.queue(), []];
      const lock = await take(lockOn(queue, { takeoverMs: 0, intervalMs: 600_000 }, content));
      content.push('first');
      await lock.saved();
      assert.match(String((await rig.mq.browse(queue))[0].data), /"first"/);
      const brief = await take(lockOn(await rig.queue(), { takeoverMs: 0, leaseMs: 500 }, content));
      await rig.mq.freeze();
      content.push('second');
      await assert.rejects(brief.saved(), { code: 'LOCK_UNCONFIRMED' }).finally(rig.mq.thaw);
    });

    it('refuses a missing queue, a model and a record of a later format', async () => {
      await assert.rejects(take(lockOn('MISSING')), { code: 'LOCK_QUEUE_MISSING' });
      await assert.rejects(take(lockOn('DEV.APP.MODEL.QUEUE')), { code: 'LOCK_QUEUE_NOT_LOCAL' });
      const queue = await rig.queue();
      await rig.mq.put(queue, [
        { data: '{"format":2}', md: { CorrelId: Buffer.from('amlen-mq lock'.padEnd(24)) } },
      ]);
      await assert.rejects(take(lockOn(queue)), { code: 'LOCK_RECORD_UNREADABLE' });
      assert.equal((await rig.mq.browse(queue)).length, 1);
    });

    it('ends up with one instance when two each have a part of a group', async () => {
      const queues = [await rig.queue(), await rig.queue()];
      const pairs = [0, 1].map(() => queues.map((queue) => lockOn(queue, { takeoverMs: 0 })));
      await Promise.all([take(pairs[0][0]), take(pairs[1][1])]);
      const stopping = new AbortController();
      const host = {
        stopped: async () => undefined,
        onFault: () => undefined,
        onHeldElsewhere: () => undefined,
      };
      const seeking = pairs.map((pair) => seekLocks(pair, host, stopping.signal, TIMES));
      await until(() => pairs.some((pair) => pair.every(({ isHeld }) => isHeld)), 'a whole group').finally(
        () => stopping.abort(),
      );
      await Promise.all(seeking);
    });
  });
}
