const assert = require('node:assert/strict');
const { Load } = require('../../../../dist/lib/connectors/mq/process/load');
const { DRIVERS } = require('../../../support/drivers');
const { isRunning } = require('../../../support/processes');
const { until } = require('../../../support/wait');
const { useSessions, toQueue, texts, asMessages, AT_ONCE } = require('./sessions');

const WAITING = { ...AT_ONCE, waitMs: 1500 };
const CLUSTER = ['QM2', 'QM3']
  .map((name) => `* Queue manager: ${name}\nDEFINE QLOCAL(SPREAD) CLUSTER(DEMO)`)
  .join('\n');

/** A load that only the test changes, so that a slow machine moves nothing. */
const setLoad = (isBusy = false) => ({
  busy: isBusy,
  isBusy() {
    return this.busy;
  },
  note() {},
  noteStuck() {},
});

function useSharing(driver) {
  const rig = useSessions(driver);
  rig.share = async (sharing = {}, settings = {}) => {
    const { load = setLoad() } = sharing;
    return Object.assign(await rig.open(settings, {}, undefined, { ...sharing, load }), { load });
  };
  /** A session that has a new queue open exclusively. */
  rig.reader = async (...args) => {
    const [queue, session] = [await rig.queue(), await rig.share(...args)];
    return Object.assign(session, { queue, input: await session.openQueue(queue, true) });
  };
  rig.pidOf = async ({ queue }) =>
    (await rig.mq.connections()).find(({ objects }) => objects.some(({ name }) => name === queue))?.pid;
  rig.apart = (one, other) =>
    until(
      async () => new Set([undefined, await rig.pidOf(one), await rig.pidOf(other)]).size === 3,
      'the move',
    );
  rig.count = (count) =>
    until(async () => (await rig.mq.connections()).length === count, `${count} connections`);
  return rig;
}

for (const { driver, label } of DRIVERS) {
  describe(`Connections that share an MQ process on ${label}`, () => {
    const rig = useSharing(driver);

    it('each have a unit of work, and a waiting get holds up no other', async () => {
      const [one, two, writer] = [await rig.reader(), await rig.reader(), await rig.share()];
      assert.equal(new Set((await rig.mq.connections()).map(({ pid }) => pid)).size, 1);
      const gets = [one, two].map((session) => session.get(session.input, WAITING));
      await writer.put([toQueue(one.queue, 'a'), toQueue(two.queue, 'b')], { commit: true });
      assert.deepEqual((await Promise.all(gets)).map(texts), [['a'], ['b']]);
      await one.commit();
      const pid = await rig.pidOf(one);
      await two.close();
      assert.deepEqual([await rig.mq.depth(one.queue), await rig.mq.depth(two.queue)], [0, 1]);
      await Promise.all([one.close(), writer.close()]);
      assert.equal(isRunning(pid), false);
    });

    it('part when one is busy, between two units of work, and come together when it is quiet', async () => {
      const [busy, quiet] = [await rig.reader(), await rig.reader()];
      const subscription = { filter: 'moved/#', name: 'moved', subLevel: 1, newPublicationsOnly: false };
      await rig.mq.publish('moved/kept', [{ data: 'retained', retain: true }]);
      const { handle } = await busy.subscribe(subscription);
      assert.equal((await busy.get(handle, AT_ONCE)).length, 1);
      await rig.mq.publish('moved/new', asMessages('waiting'));
      await rig.mq.put(busy.queue, asMessages('a'));
      busy.load.busy = true;
      await rig.count(3);
      const pid = await rig.pidOf(busy);
      assert.deepEqual(texts(await busy.get(busy.input, AT_ONCE)), ['a']);
      assert.equal(await rig.pidOf(busy), pid);
      await busy.commit();
      // On a slow machine this move has timed out, and the quiet one leaves instead.
      assert.deepEqual(await busy.get(busy.input, AT_ONCE), []);
      await rig.apart(busy, quiet);
      assert.match(texts(await busy.get(handle, AT_ONCE)).join(), /^[^,]*waiting$/s);
      await busy.commit();
      busy.load.busy = false;
      await until(
        async () => new Set((await rig.mq.connections()).map((one) => one.pid)).size === 1,
        'one process',
      );
      assert.deepEqual([busy.losses, quiet.losses, await busy.removeSubscription('moved')], [[], [], true]);
    });
  });
}

describe('Connections that share an MQ process', () => {
  const rig = useSharing('ibmmq');

  it('pay one deadline for a stuck call, whose owner is then kept apart', async () => {
    const [load, settings] = [new Load(), { callTimeout: 2 }];
    const [stuck, other] = [await rig.reader({ load }, settings), await rig.reader({}, settings)];
    const elsewhere = await rig.reader({}, { callTimeout: 30 });
    await rig.mq.put(other.queue, asMessages('uncommitted'));
    await other.get(other.input, AT_ONCE);
    const hang = await rig.mq.inject({ verb: 'MQCMIT', action: 'hang', object: stuck.queue });
    const calls = [assert.rejects(stuck.commit(), { code: 'MQ_CALL_TIMEOUT', reason: /within 2 s$/ })];
    await until(hang.hits, 'the commit to hang');
    calls.push(assert.rejects(other.commit(), { code: 'MQ_CALL_TIMEOUT', reason: /another connection/ }));
    await elsewhere.commit();
    await Promise.all(calls);
    assert.deepEqual(
      [stuck, other, elsewhere].map(({ losses }) => losses.length),
      [1, 1, 0],
    );
    await until(async () => (await rig.mq.browse(other.queue))[0]?.md.BackoutCount === 1, 'the backout');

    const again = [await rig.reader({}, settings), await rig.reader({ load }, settings)];
    assert.notEqual(await rig.pidOf(again[0]), await rig.pidOf(again[1]));
  });

  it('give a message or a failure to the right one of those that poll together', async () => {
    const readers = [await rig.reader(), await rig.reader(), await rig.reader(), await rig.reader()];
    const get = (reader) =>
      reader.get(reader.input, { ...AT_ONCE, waitMs: 400 }).then(texts, ({ mqrc }) => mqrc);
    assert.deepEqual(await Promise.all(readers.map(get)), [[], [], [], []]);
    await rig.mq.put(readers[1].queue, asMessages('second'));
    await rig.mq.mqsc(`ALTER QLOCAL(${readers[2].queue}) GET(DISABLED)`);
    assert.deepEqual(await Promise.all(readers.map(get)), [[], ['second'], 2016, []]);
  });

  it('outlast a neighbour that is refused, cut off, or closed during a slow call', async () => {
    const [other, slow, cut] = [await rig.reader(), await rig.reader(), await rig.reader()];
    await rig.mq.inject({ verb: 'MQCONNX', reason: 2537, times: 1 });
    await assert.rejects(rig.share(), { mqrc: 2537 });
    await rig.mq.inject({ verb: 'MQGET', action: 'drop', object: cut.queue });
    await assert.rejects(cut.get(cut.input, AT_ONCE), { mqrc: 2009 });
    await cut.close();

    await rig.mq.put(slow.queue, asMessages('unseen'));
    const hang = await rig.mq.inject({ verb: 'MQGET', action: 'hang', object: slow.queue });
    const get = assert.rejects(slow.get(slow.input, AT_ONCE), { code: 'MQ_CONNECTION_CLOSED' });
    await slow.close();
    await Promise.all([get, hang.remove()]);
    await rig.count(1);
    assert.deepEqual(texts(await rig.mq.browse(slow.queue)), ['unseen']);
    assert.deepEqual([await other.get(other.input, AT_ONCE), other.losses], [[], []]);
  });

  it('never commit what a neighbour could not back out', async () => {
    const [, failing] = [await rig.reader(), await rig.reader()];
    await rig.mq.put(failing.queue, asMessages('uncommitted'));
    await failing.get(failing.input, AT_ONCE);
    await rig.mq.inject({ verb: 'MQBACK', reason: 2195 });
    await failing.close();
    await until(async () => (await rig.mq.browse(failing.queue))[0]?.md.BackoutCount === 1, 'the backout');
  });

  it('leave one where it is if it would lose a subscription, and move its neighbour', async () => {
    const [busy, quiet] = [await rig.reader(), await rig.reader()];
    const { handle } = await busy.subscribe({ filter: 'fleeting', subLevel: 1, newPublicationsOnly: false });
    await rig.mq.publish('fleeting', asMessages('waiting'));
    const pid = await rig.pidOf(busy);
    busy.load.busy = true;
    await rig.apart(busy, quiet);
    assert.deepEqual([await rig.pidOf(busy), (await busy.get(handle, AT_ONCE)).length], [pid, 1]);
  });

  it('part when one is busy, even if their connects are slow [long]', async () => {
    await rig.mq.inject({ verb: 'MQCONNX', action: 'delay', ms: 1100, times: 2 });
    const [busy, quiet] = [await rig.reader(), await rig.reader()];
    busy.load.busy = true;
    await rig.apart(busy, quiet);
    assert.deepEqual([busy.losses, quiet.losses], [[], []]);
  });

  it('report a loss if an input does not open again after a move', async () => {
    const [busy] = [await rig.reader(), await rig.reader()];
    await rig.mq.inject({ verb: 'MQOPEN', reason: 2042, object: busy.queue });
    busy.load.busy = true;
    await until(() => busy.losses.length > 0, 'the loss');
    await assert.rejects(busy.get(busy.input, AT_ONCE), { kind: 'connection', code: 'MQRC_OBJECT_IN_USE' });
    await rig.count(1);
  });

  it('each have their own with a limit of 0', async () => {
    const [one, two] = [await rig.reader({}, { maxProcesses: 0 }), await rig.reader({}, { maxProcesses: 0 })];
    assert.notEqual(await rig.pidOf(one), await rig.pidOf(two));
  });

  describe('and write', () => {
    const IDLE = { idleCloseMs: 0 };
    const put = async (writer, queue) =>
      (await writer.put([toQueue(queue, 'x')], { commit: true })).resolved[0];

    it('close when idle, but for the last, and connect again for the next put', async () => {
      const queue = await rig.queue();
      const writers = [await rig.share(IDLE), await rig.share(IDLE), await rig.share(IDLE)];
      await Promise.all(writers.map((writer) => put(writer, queue)));
      await Promise.all(writers.map((writer) => writer.probe()));
      await rig.count(1);
      await Promise.all(writers.map((writer) => writer.probe()));
      await rig.count(1);
      await Promise.all(writers.map((writer) => put(writer, queue)));
      assert.deepEqual([await rig.mq.depth(queue), writers.flatMap(({ losses }) => losses)], [6, []]);
    });

    it('see an outage while closed, once the others have gone', async () => {
      const [writer, other] = [await rig.share(IDLE), await rig.share()];
      await writer.probe();
      await rig.count(1);
      await rig.mq.inject({ verb: 'MQCONNX', reason: 2161 });
      await other.close();
      await assert.rejects(writer.probe(), { kind: 'connection', code: 'MQRC_Q_MGR_QUIESCING' });
      assert.equal(writer.losses.length, 1);
    });

    it('keep to their instance of a cluster queue, when idle and when they move', async () => {
      await rig.mq.mqsc(CLUSTER);
      const [writer, quiet] = [Object.assign(await rig.share(IDLE), { queue: 'SPREAD' }), await rig.reader()];
      const first = await put(writer, 'SPREAD');
      await writer.probe();
      assert.deepEqual(await put(writer, 'SPREAD'), first);
      const pid = await rig.pidOf(quiet);
      writer.load.busy = true;
      await until(
        async () => (await rig.mq.connections()).filter((one) => one.pid === pid).length === 1,
        'the move',
      );
      assert.deepEqual([await put(writer, 'SPREAD'), await rig.pidOf(quiet)], [first, pid]);
    });
  });
});
