const assert = require('node:assert/strict');
const { Fault } = require('../../../dist/lib/common/errors');
const { numbered, textsOf } = require('../../contract/harness');
const { sleep, until } = require('../../support/wait');
const { useRig } = require('./rig');
const { idOf } = require('./samples');

const WHY = new Fault('message', 'FLOW_FAILED', 'the flow failed it', 'Mend the flow.');
/** Longer than a source waits before it commits part of a unit of work. */
const QUIET_MS = 1300;

/** Reads as a consumer does, into a node that keeps messages until `frees(kept)` returns some to acknowledge. */
class Flow {
  all = [];
  kept = [];
  refusals = [];
  backouts = 0;
  #stop = new AbortController();

  constructor(frees, { waitingFor = 'input', maxInFlight = 500 } = {}) {
    Object.assign(this, { frees, waitingFor, maxInFlight });
  }

  get context() {
    return {
      maxInFlight: this.maxInFlight,
      waitingFor: () => (this.kept.length > 0 ? this.waitingFor : 'commit'),
      onUnitEnded: (isCommitted) => (this.backouts += isCommitted ? 0 : 1),
      onReadRefused: ({ code }) => this.refusals.push(code),
    };
  }

  get texts() {
    return textsOf(this.all);
  }

  seen = (count) => until(() => this.all.length >= count, `${count} messages`);

  acknowledge(messages) {
    this.kept = this.kept.filter((received) => !messages.includes(received));
    messages.forEach((received) => this.source.acknowledge(received));
  }

  start(source) {
    this.source = source;
    this.finished = this.#read().catch((error) => (this.error = error));
  }

  async stop() {
    this.#stop.abort();
    await this.finished;
  }

  async #read() {
    const { signal } = this.#stop;
    while (!signal.aborted) {
      const count = this.maxInFlight - this.kept.length;
      if (count === 0) await sleep(5);
      for (const received of count > 0 ? await this.source.read({ count, bytes: 2 ** 24 }, signal) : []) {
        this.all.push(received);
        this.kept.push(received);
        this.acknowledge(this.frees(this.kept));
      }
    }
  }
}

const join = (count, overlap = 0) => {
  return (kept) => (kept.length >= count ? kept.slice(0, count - overlap) : []);
};
const allButSlow = (kept) => kept.filter((received) => !textsOf([received])[0].startsWith('slow'));
const never = () => [];

describe('the MQ source, while its messages wait inside nodes [long]', () => {
  const flows = [];
  // Before the rig's own hook, which closes the sources.
  afterEach(async () => {
    const ended = flows.splice(0);
    await Promise.all(ended.map((flow) => flow.stop()));
    assert.deepEqual([ended.flatMap(({ error }) => error ?? []), rig.adapters.losses], [[], []]);
  });
  const rig = useRig();

  async function run(input, frees, options) {
    const flow = new Flow(frees, options);
    flow.start(await rig.source(input, flow.context, options?.times));
    flows.push(flow);
    return flow;
  }

  const shared = (name, concurrency) => ({ kind: 'queue', name, exclusive: false, concurrency });
  const put = (queue, texts, md) =>
    rig.mq.put(
      queue,
      texts.map((data) => ({ data, md })),
    );
  const depth = (queue, wanted) =>
    until(async () => (await rig.mq.depth(queue)) === wanted, `a depth of ${wanted}`);

  function assertEachOnce(flow, texts) {
    assert.deepEqual(flow.texts, texts);
    assert.deepEqual(textsOf(flow.all.filter(({ redelivered }) => redelivered)), []);
  }

  describe('for long', () => {
    const times = { openMs: 150, probeMs: 100, pollMs: 20 };
    const toDestination = { waitingFor: 'commit', times };
    const suspended = (flow, count = 1) =>
      until(async () => {
        const isOpen = (await rig.mq.connections()).some(({ uncommitted }) => uncommitted > 0);
        return flow.backouts >= count && !isOpen;
      }, 'the backout');
    const backoutCounts = async (queue) => (await rig.mq.browse(queue)).map(({ md }) => md.BackoutCount);
    /** Lets several times `openMs` pass, as counted by the probes that are made meanwhile. */
    async function probes(count) {
      const { MQCLOSE } = await rig.mq.calls();
      await until(async () => (await rig.mq.calls()).MQCLOSE >= MQCLOSE + count, 'the probes');
    }

    it('backs out once while the destination is down, and then neither repeats nor reorders', async () => {
      const queue = await rig.queue('', numbered(150));
      const flow = await run(queue, never, toDestination);
      await flow.seen(100);
      flow.acknowledge(flow.all.slice(0, 30));
      await suspended(flow);
      await probes(6);
      assert.deepEqual(await backoutCounts(queue), [...Array(70).fill(1), ...Array(50).fill(0)]);
      await put(queue, ['urgent'], { Priority: 9 });
      flow.frees = (kept) => kept;
      flow.acknowledge(flow.kept);
      await depth(queue, 0);
      assertEachOnce(flow, numbered(150).toSpliced(100, 0, 'urgent'));
    });

    it('keeps a part-filled join, and still sees the messages that fill it', async () => {
      const queue = await rig.queue('', ['a', 'b']);
      const flow = await run(queue, join(4), { times });
      await suspended(flow);
      await probes(30);
      assert.deepEqual(await backoutCounts(queue), [1, 1]);
      await put(queue, ['c']);
      await flow.seen(3);
      await suspended(flow, 2);
      await put(queue, ['d']);
      await depth(queue, 0);
      assertEachOnce(flow, ['a', 'b', 'c', 'd']);
    });

    it('keeps its place in a group that a join takes in parts', async () => {
      const texts = numbered(23);
      const md = (index) => ({
        MsgId: idOf('same'),
        GroupId: idOf('g'),
        MsgSeqNumber: index + 1,
        MsgFlags: index < 22 ? 8 : 24,
      });
      const queue = await rig.queue('', texts.map((data, index) => ({ data, md: md(index) })).reverse());
      const input = { kind: 'queue', name: queue, exclusive: true, logicalOrder: true };
      const flow = await run(input, join(4), { maxInFlight: 6, times });
      await flow.seen(23);
      await suspended(flow);
      await put(queue, ['x']);
      await depth(queue, 0);
      assertEachOnce(flow, [...texts, 'x']);
    });

    it('fills a join without the authority to see the depth', async () => {
      await rig.mq.restrict({ deny: [{ authority: 'inq' }] });
      const queue = await rig.queue('', ['a']);
      const flow = await run(queue, join(2), { times });
      await until(() => flow.backouts >= 2, 'two backouts');
      await put(queue, ['b']);
      await depth(queue, 0);
      assertEachOnce(flow, ['a', 'b']);
    });

    it('repeats nothing if gets are inhibited when the destination is back', async () => {
      const queue = await rig.queue('', ['a', 'b']);
      const flow = await run(queue, never, toDestination);
      await suspended(flow);
      await rig.mq.mqsc(`ALTER QLOCAL(${queue}) GET(DISABLED)`);
      flow.acknowledge(flow.kept);
      await until(() => flow.refusals.includes('MQRC_GET_INHIBITED'), 'the refusal');
      await rig.mq.mqsc(`ALTER QLOCAL(${queue}) GET(ENABLED)`);
      await depth(queue, 0);
      assertEachOnce(flow, ['a', 'b']);
    });

    it('moves a dead letter, and stops, with the unit backed out', async () => {
      const [queue, dead] = [await rig.queue('', ['a', 'b', 'c']), await rig.queue()];
      const flow = await run(queue, never, toDestination);
      await suspended(flow);
      await flow.source.deadLetter(flow.all[0], dead, WHY);
      await suspended(flow, 2);
      flow.acknowledge([flow.all[2]]);
      await flow.stop();
      await flow.source.close();
      assert.deepEqual([await rig.texts(queue), await rig.mq.depth(dead)], [['b'], 1]);
    });

    it('keeps the unit open on a shared queue, and sees a quiesce', async () => {
      const queue = await rig.queue('', ['a']);
      const flow = await run(shared(queue), never, toDestination);
      await flow.seen(1);
      await probes(4);
      assert.equal(flow.backouts, 0);
      await flow.stop();
      await rig.mq.quiesce();
      await until(() => rig.adapters.losses.length > 0, 'the loss').finally(() => rig.mq.quiesce(false));
      assert.equal(rig.adapters.losses.splice(0)[0].code, 'MQRC_Q_MGR_QUIESCING');
    });
  });

  describe('grows its unit of work', () => {
    it('but calls nothing while they wait only for a commit', async () => {
      const queue = await rig.queue('', numbered(150));
      const flow = await run(queue, never, { waitingFor: 'commit' });
      await flow.seen(100);
      flow.acknowledge(flow.all.slice(0, 50));
      const before = await rig.mq.calls();
      await sleep(QUIET_MS);
      assert.deepEqual(await rig.mq.calls(), before);
    });

    it('until a join is complete', async () => {
      const queue = await rig.queue('', numbered(5));
      const flow = await run(queue, join(10));
      await flow.seen(5);
      await put(queue, numbered(10).slice(5));
      await depth(queue, 0);
      assertEachOnce(flow, numbered(10));
      assert.equal(flow.backouts, 0);
    });

    for (const [count, total, maxInFlight] of [
      [7, 1400],
      [30, 1500],
      [100, 1000],
      [150, 900],
      [2000, 2000, 2000],
    ]) {
      it(`to fit a join of ${count}, with no backout`, async () => {
        const queue = await rig.queue('', numbered(total));
        const flow = await run(queue, join(count), { maxInFlight });
        await depth(queue, 0);
        assertEachOnce(flow, numbered(total));
        assert.equal(flow.backouts, 0);
      });
    }

    it('up to maxInFlight, counting acknowledged messages', async () => {
      const queue = await rig.queue('', ['slow', ...numbered(30)]);
      const flow = await run(shared(queue), allButSlow, { waitingFor: 'flow', maxInFlight: 20 });
      await flow.seen(20);
      await sleep(QUIET_MS);
      assert.equal(flow.all.length, 20);
      flow.acknowledge(flow.kept);
      await depth(queue, 0);
    });

    it('up to the bytes of a window', async () => {
      const queue = await rig.queue('', Array(6).fill('x'.repeat(4 * 1024 * 1024)));
      const flow = await run(queue, never);
      await flow.seen(4);
      await sleep(200);
      assert.equal(flow.all.length, 4);
    });

    it('for a message that comes during a slow one, and commits that meanwhile', async () => {
      const queue = await rig.queue('', ['slow']);
      const flow = await run(queue, allButSlow, { waitingFor: 'flow' });
      await flow.seen(1);
      await put(queue, ['quick']);
      await flow.seen(2);
      await depth(queue, 1);
      flow.acknowledge(flow.kept);
      await depth(queue, 0);
      assertEachOnce(flow, ['slow', 'quick']);
    });

    it('only once MQ allows gets again, and keeps its messages until then', async () => {
      const queue = await rig.queue('', numbered(15));
      const flow = await run(queue, never);
      await flow.seen(15);
      await rig.mq.mqsc(`ALTER QLOCAL(${queue}) GET(DISABLED)`);
      await until(() => flow.refusals.length > 0, 'a refusal');
      flow.acknowledge(flow.all.slice(0, 10));
      flow.frees = join(10);
      await put(queue, numbered(20).slice(15));
      await sleep(QUIET_MS);
      await rig.mq.mqsc(`ALTER QLOCAL(${queue}) GET(ENABLED)`);
      await depth(queue, 0);
      assertEachOnce(flow, numbered(20));
      assert.deepEqual(flow.refusals, ['MQRC_GET_INHIBITED']);
    });
  });

  describe('commits part of its unit of work', () => {
    const sameId = { MsgId: idOf('x'), PutDate: '20240101', PutTime: '00000000' };

    for (const [what, texts, md] of [
      ['messages', numbered(30)],
      ['messages with one MsgId', numbered(30), sameId],
      ['identical messages', Array(30).fill('same'), sameId],
    ]) {
      it(`and keeps the other ${what} in flight`, async () => {
        const queue = await rig.queue();
        await put(queue, texts.slice(0, 25), md);
        const flow = await run(queue, join(10));
        await depth(queue, 5);
        await until(() => flow.backouts === 1, 'the rest to be got again');
        assert.deepEqual([await rig.texts(queue), flow.source.wasEmptied], [[], false]);
        await put(queue, texts.slice(25), md);
        await depth(queue, 0);
        assertEachOnce(flow, texts);
        await until(() => flow.source.wasEmptied, 'the end of the queue');
      });
    }

    it('in small calls, each of which a slow link can answer in time', async () => {
      const sizes = [];
      const { target } = rig;
      const counting = (session) => ({
        ...session,
        getById: (input, ids) => session.getById(input, ids).finally(() => sizes.push(ids.length)),
      });
      rig.target = { ...target, restrict: counting };
      const queue = await rig.queue('', numbered(100));
      const flow = await run(queue, join(60)).finally(() => (rig.target = target));
      await until(() => flow.backouts === 1, 'the rest to be got again');
      assert.deepEqual([sizes, await rig.mq.depth(queue)], [[30, 30, 30, 10], 40]);
    });

    it('of a subscription', async () => {
      const flow = await run({ kind: 'topic', filter: 'joined', subscription: 's', subLevel: 1 }, join(10));
      const publish = (texts) =>
        rig.mq.publish(
          'joined',
          texts.map((data) => ({ data })),
        );
      const [{ queue }] = await rig.mq.subscriptions();
      await publish(numbered(25));
      await depth(queue, 5);
      await publish(numbered(30).slice(25));
      await depth(queue, 0);
      assertEachOnce(flow, numbered(30));
    });

    for (const [what, frees, total, left] of [
      ['a batch overlaps', join(10, 3), 1403, 3],
      ['two groups do not fit', join(260), 1040, 0],
    ]) {
      it(`when ${what}`, async () => {
        const queue = await rig.queue('', numbered(total));
        const flow = await run(queue, frees);
        await depth(queue, left);
        assertEachOnce(flow, numbered(total));
      });
    }

    it('when MAXUMSGS ends it', async () => {
      const queue = await rig.queue('', numbered(120));
      await rig.mq.mqsc('ALTER QMGR MAXUMSGS(50)');
      const flow = await run(queue, join(30));
      await depth(queue, 0);
      assertEachOnce(flow, numbered(120));
      assert.deepEqual(flow.refusals, ['MQRC_SYNCPOINT_LIMIT_REACHED']);
    });

    it('with its dead letters, once each', async () => {
      const [queue, dead] = [await rig.queue('', ['bad', 'kept', 'bad later']), await rig.queue()];
      const flow = await run(queue, never);
      await flow.seen(3);
      await flow.source.deadLetter(flow.all[0], dead, WHY);
      await depth(queue, 2);
      await flow.source.deadLetter(flow.all[2], dead, WHY);
      await depth(queue, 1);
      assert.equal((await rig.mq.browse(dead)).length, 2);
      assertEachOnce(flow, ['bad', 'kept', 'bad later']);
    });

    it('though a message has expired meanwhile', async () => {
      const expiring = (data) => ({ data, md: { Expiry: 20 } });
      const queue = await rig.queue();
      const flow = await run(queue, never);
      await rig.mq.put(queue, [expiring('a'), { data: 'b' }, expiring('c'), { data: 'd' }]);
      await flow.seen(4);
      await sleep(2000);
      flow.acknowledge(flow.all.slice(0, 2));
      await depth(queue, 1);
      const dead = await rig.queue();
      await flow.source.deadLetter(flow.all[2], dead, WHY);
      flow.acknowledge([flow.all[3]]);
      await depth(queue, 0);
      assert.equal(await rig.mq.depth(dead), 1);
      assertEachOnce(flow, ['a', 'b', 'c', 'd']);
    });

    it('and takes a newcomer with the same MsgId for neither an old message nor a redelivery', async () => {
      const queue = await rig.queue();
      await put(queue, ['done', 'kept'], sameId);
      const flow = await run(queue, never, { waitingFor: 'commit', maxInFlight: 2 });
      await flow.seen(2);
      await put(queue, ['urgent'], { ...sameId, Priority: 9 });
      flow.acknowledge([flow.all[0]]);
      flow.frees = (kept) => kept.filter((received) => received !== flow.all[1]);
      flow.waitingFor = 'input';
      await depth(queue, 1);
      flow.acknowledge(flow.kept);
      await depth(queue, 0);
      assertEachOnce(flow, ['done', 'kept', 'urgent']);
    });

    it('and gives the rest back at a release, under the same ids', async () => {
      const queue = await rig.queue('', numbered(15));
      const flow = await run(queue, join(10));
      await depth(queue, 5);
      await flow.stop();
      await flow.source.release();
      assert.deepEqual(await rig.texts(queue), numbered(15).slice(10));
      const again = await flow.source.read({ count: 100, bytes: 1000 }, new AbortController().signal);
      assert.deepEqual(
        again.map(({ id, redelivered }) => [id, redelivered]),
        flow.kept.map(({ id }) => [id, true]),
      );
    });
  });

  describe('on a shared queue', () => {
    it('ends each unit of work with a group, and so backs out nothing', async () => {
      const queue = await rig.queue('', numbered(95));
      const flow = await run(shared(queue), join(30), { maxInFlight: 50 });
      await depth(queue, 5);
      await flow.seen(95);
      assertEachOnce(flow, numbered(95));
      assert.equal(flow.backouts, 0);
    });

    it('repeats nothing beside another reader', async () => {
      const queue = await rig.queue();
      const pair = [await run(shared(queue), join(7)), await run(shared(queue), join(7))];
      await put(queue, numbered(1000));
      await until(() => pair[0].all.length + pair[1].all.length >= 1000, 'all to be read');
      await depth(queue, pair[0].kept.length + pair[1].kept.length);
      assert.deepEqual(pair.flatMap(({ texts }) => texts).sort(), numbered(1000).sort());
    });

    it('backs out only to end a deadlock, and loses nothing to another reader', async () => {
      const queue = await rig.queue('', numbered(20));
      const flow = await run(shared(queue), join(10, 3), { maxInFlight: 17 });
      await flow.seen(17);
      const other = await run(shared(queue), (kept) => kept);
      await until(() => flow.backouts > 0, 'a backout');
      flow.frees = (kept) => kept;
      flow.acknowledge(flow.kept);
      await depth(queue, 0);
      assert.deepEqual([...new Set([...flow.texts, ...other.texts])].sort(), numbered(20).sort());
      assert.equal(new Set(flow.texts).size, flow.all.length);
    });
  });

  describe('with concurrency', () => {
    it('commits each message by itself', async () => {
      const texts = ['a', 'slow 1', 'b', 'slow 2', ...numbered(20)];
      const queue = await rig.queue('', texts);
      const flow = await run(shared(queue, 3), allButSlow, { waitingFor: 'flow' });
      await depth(queue, 2);
      flow.acknowledge([flow.kept[1]]);
      await depth(queue, 1);
      assertEachOnce(flow, texts);
      assert.equal(flow.backouts, 0);
      await flow.stop();
      await flow.source.close();
      assert.deepEqual(await rig.texts(queue), ['slow 1']);
    });

    it('on a direct path, gets batches side by side within maxInFlight, and repeats nothing', async () => {
      const texts = numbered(200);
      const queue = await rig.queue('', texts);
      const direct = { ...shared(queue, 4), isDirect: true };
      const flow = await run(direct, never, { waitingFor: 'commit', maxInFlight: 42 });
      await flow.seen(40);
      const sizes = (await rig.mq.connections()).map(({ uncommitted }) => uncommitted);
      assert.deepEqual(sizes, [10, 10, 10, 10]);
      flow.frees = (kept) => kept;
      flow.acknowledge(flow.kept);
      await flow.seen(150);
      // A close in mid-batch commits part of each unit, while no other may take what is backed out.
      flow.frees = (kept) => kept.slice(0, -15);
      await flow.seen(200);
      await flow.stop();
      await flow.source.close();
      assert.deepEqual(flow.texts.toSorted(), texts.toSorted());
      assert.deepEqual((await rig.texts(queue)).toSorted(), textsOf(flow.kept).toSorted());
    });

    it('opens no more connections than maxInFlight', async () => {
      const queue = await rig.queue('', numbered(5));
      const flow = await run(shared(queue, 4), never, { waitingFor: 'flow', maxInFlight: 2 });
      await flow.seen(2);
      assert.deepEqual(
        (await rig.mq.connections()).map(({ uncommitted }) => uncommitted),
        [1, 1],
      );
    });

    it('fills a join, and repeats nothing at a close', async () => {
      const queue = await rig.queue('', numbered(205));
      const flow = await run(shared(queue, 3), join(20));
      await flow.seen(205);
      await flow.stop();
      await flow.source.close();
      assertEachOnce(flow, numbered(205));
      assert.deepEqual(await rig.texts(queue), numbered(205).slice(200));
    });

    it('is lost, once, with any of its connections', async () => {
      const queue = await rig.queue('', ['slow']);
      const flow = await run(shared(queue, 3), allButSlow, { waitingFor: 'flow' });
      await flow.seen(1);
      await rig.mq.dropConnections();
      await flows.pop().finished;
      await flow.source.close();
      assert.deepEqual([flow.error.kind, rig.adapters.losses.splice(0).length], ['connection', 1]);
      assert.deepEqual(await rig.texts(queue), ['slow']);
    });

    it('leaves nothing open if one connection is refused', async () => {
      const queue = await rig.queue();
      await rig.mq.inject({ verb: 'MQCONNX', reason: 2537, after: 2, times: 1 });
      await assert.rejects(rig.source(shared(queue, 4)), { code: 'MQRC_CHANNEL_NOT_AVAILABLE' });
      await until(async () => (await rig.mq.connections()).length === 0, 'no connection');
    });
  });
});
