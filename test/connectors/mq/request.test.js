const assert = require('node:assert/strict');
const { readRequestNode } = require('../../../dist/lib/config/schemas/request');
const { MQC } = require('../../../dist/lib/connectors/mq/constants');
const { RequestClient } = require('../../../dist/lib/connectors/mq/request/client');
const { RequestIds } = require('../../../dist/lib/connectors/mq/request/ids');
const { fromFlowMessage } = require('../../../dist/lib/message/from-flow');
const { HABITS, answer, serve } = require('../../support/mq-service');
const { standInEnv } = require('../../support/queue-manager');
const { until } = require('../../support/wait');
const { useRig } = require('./rig');
const { targetOf } = require('./target');

const numbered = (count, prefix) => Array.from({ length: count }, (_, index) => `${prefix}${index}`);
const textOf = (result) => result.code ?? String(result.data);

describe('requests to an MQ service', () => {
  const rig = useRig();
  const endings = [];
  let queue;

  before(() => Object.assign(process.env, standInEnv()));
  beforeEach(async () => (queue = await rig.queue()));
  afterEach(async () => {
    await rig.mq.clearFaults();
    await Promise.all(endings.splice(0).map((end) => end()));
  });

  function start(saved, connection) {
    const { settings } = readRequestNode({ connection: 'qm', rfh2: false, ...saved });
    const target = targetOf({ driver: 'sandbox', connectionName: rig.mq.connectionName, ...connection });
    const caller = { discarded: 0, isWanted: true };
    const events = { onHealth() {}, onDiscarded: (count) => (caller.discarded += count) };
    const client = new RequestClient({ onceApplied: () => target, requests: rig.requests }, settings, events);
    endings.push(() => ((caller.isWanted = false), client.close()));
    return Object.assign(caller, {
      client,
      shows: (wanted) => until(() => (client.health.fault?.code ?? client.health.state) === wanted, wanted),
      ask: (payload, { to = queue, timeout = settings.timeout, ...msg } = {}) =>
        new Promise((onResult) =>
          client.send({
            message: fromFlowMessage({ payload, ...msg }),
            destination: { kind: 'queue', name: to },
            chosenByMessage: to !== queue,
            size: payload.length,
            deadline: performance.now() + timeout * 1000,
            isWanted: () => caller.isWanted,
            onResult,
          }),
        ),
    });
  }

  async function running(...args) {
    const caller = start(...args);
    await caller.shows('running');
    return caller;
  }

  const next = async (from = queue) => until(async () => (await rig.mq.take(from, 1))[0], 'a request');
  const isEmpty = (name) => until(async () => (await rig.mq.depth(name)) === 0, `${name} to be empty`);

  for (const driver of ['sandbox', 'ibmmq']) {
    it(`gives each caller its own reply, by any habit, on a temporary and a shared queue, over ${driver}`, async () => {
      const replyQueue = await rig.queue('', ['not ours']);
      const callers = [{}, { replyQueue }, { replyQueue }].map((saved) => start(saved, { driver }));
      for (const [round, [name, habit]] of Object.entries(HABITS).entries()) {
        const stop = serve(rig.mq, queue, habit);
        const asked = callers.flatMap((caller, index) =>
          numbered(round === 0 ? 120 : 5, `${index}-`).map(async (text) => [
            textOf(await caller.ask(text)),
            `re:${text}`,
          ]),
        );
        for (const [got, wanted] of await Promise.all(asked)) assert.equal(got, wanted, name);
        await stop();
      }
      assert.equal((await rig.mq.connections()).length, 6);
      await Promise.all(callers.map(({ client }) => client.close()));
      assert.deepEqual(await rig.texts(replyQueue), ['not ours']);
      assert.deepEqual(
        (await rig.mq.queueNames()).filter((name) => name.startsWith('AMLEN.MQ.REPLY.')),
        [],
      );
    });
  }

  it('lets a request and its reply expire, and is persistent only where its reply can be', async () => {
    const [temporary, named] = [start(), start({ replyQueue: await rig.queue(), keepCorrelId: true })];
    void temporary.ask('a', { mqmd: { Report: 0x100, Persistence: 1, ReplyToQ: 'ELSEWHERE' } });
    const { md } = await next();
    assert.deepEqual([md.MsgType, md.Persistence, md.Report], [1, 0, 0x8004100]);
    assert.match(md.ReplyToQ, /^AMLEN\.MQ\.REPLY\./);
    assert.ok(md.Expiry > 0 && md.Expiry <= 300);

    const CorrelId = Buffer.alloc(24, 'NEW_SESSION');
    const asked = named.ask('b', { mqmd: { CorrelId, Expiry: 150 } });
    const request = await next();
    assert.deepEqual([request.md.Persistence, request.md.CorrelId], [1, CorrelId]);
    assert.ok(request.md.Expiry > 0 && request.md.Expiry <= 150);
    await answer(rig.mq, request, 'B');
    assert.equal(textOf(await asked), 'B');
  });

  it('takes no report for a reply, and fails on one of a failure or on a reply that is too large', async () => {
    await rig.mq.mqsc('DEFINE CHANNEL(SMALL) CHLTYPE(SVRCONN) MAXMSGL(40000)');
    for (const saved of [{}, { replyQueue: await rig.queue() }]) {
      const caller = start(saved, { channel: 'SMALL' });
      const asked = ['fine', 'refused', 'large'].map((text) => caller.ask(text));
      const [fine, refused, large] = [await next(), await next(), await next()];
      const report = (request, Feedback) => answer(rig.mq, request, 'report', { MsgType: 4, Feedback });
      await answer(rig.mq, large, 'x'.repeat(50_000));
      await report(refused, MQC.MQRC_Q_FULL);
      for (const feedback of [MQC.MQFB_COA, MQC.MQFB_COD, MQC.MQFB_PAN]) await report(fine, feedback);
      await answer(rig.mq, fine, 'reply');
      assert.deepEqual((await Promise.all(asked)).map(textOf), [
        'reply',
        'REQUEST_FAILED',
        'REPLY_TOO_LARGE',
      ]);
    }
  });

  it('finds a reply in segments, and one that arrives ahead of those it has browsed', async () => {
    const replyQueue = await rig.queue('', ['not ours']);
    const caller = start({ replyQueue });
    const asked = [caller.ask('a'), caller.ask('b')];
    const [segmented, urgent] = [await next(), await next()];
    const segment = { GroupId: Buffer.alloc(24, 'g'), OriginalLength: 3 };
    await answer(rig.mq, segmented, 'one', { ...segment, MsgFlags: 2 });
    await answer(rig.mq, urgent, 'urgent', { Priority: 9 });
    assert.equal(textOf(await asked[1]), 'urgent');
    await answer(rig.mq, segmented, 'two', { ...segment, MsgFlags: 6, Offset: 3 });
    assert.equal(textOf(await asked[0]), 'onetwo');
  });

  it('makes no get for each request that waits', async () => {
    const caller = await running({ replyQueue: await rig.queue() });
    const gets = async () => (await rig.mq.calls()).MQGET;
    const before = await gets();
    const [first] = numbered(300, 'r').map((text) => caller.ask(text));
    await until(async () => (await rig.mq.depth(queue)) === 300, 'the puts');
    await answer(rig.mq, await next(), 'R');
    assert.equal(textOf(await first), 'R');
    assert.ok((await gets()) - before < 100);
  });

  it("removes late replies and a dead sender's, but not those for which another may wait", async () => {
    const replyQueue = await rig.queue();
    const replyOf = (data, timeoutMs) => ({ data, md: { CorrelId: new RequestIds(timeoutMs).next() } });
    await rig.mq.put(replyQueue, [replyOf('awaited', 600_000), replyOf('orphan', 0), { data: 'not ours' }]);
    const caller = await running({ replyQueue, timeout: 1 });
    const first = caller.ask('first', { timeout: 30 });
    const request = await next();
    await answer(rig.mq, request, 'in time');
    assert.equal(textOf(await first), 'in time');
    await answer(rig.mq, request, 'late');
    await until(() => caller.discarded === 2, 'two removals');
    assert.deepEqual(await rig.texts(replyQueue), ['awaited', 'not ours']);
  });

  it('never commits a request whose time ran out during its put, and puts the rest of its batch', async () => {
    const caller = await running();
    const hang = await rig.mq.inject({ verb: 'MQPUT', action: 'hold-reply', times: 1 });
    const [hurried, patient] = [caller.ask('hurried', { timeout: 0.3 }), caller.ask('patient')];
    assert.equal(textOf(await hurried), 'REQUEST_NOT_SENT');
    await hang.remove();
    const request = await next();
    assert.equal(String(request.data), 'patient');
    await answer(rig.mq, request, 'P');
    assert.equal(textOf(await patient), 'P');
    assert.equal(await rig.mq.depth(queue), 0);
  });

  it('waits for a full queue without delaying others, and refuses an unknown one and too many', async () => {
    const [caller, full] = [await running({ maxWaiting: 2 }), await rig.queue('MAXDEPTH(1)', ['old'])];
    endings.push(serve(rig.mq, queue));
    const blocked = caller.ask('blocked', { to: full });
    await caller.shows('MQRC_Q_FULL');
    const [free, excess] = [caller.ask('free'), caller.ask('excess')];
    assert.deepEqual([textOf(await free), textOf(await excess)], ['re:free', 'TOO_MANY_REQUESTS']);
    assert.equal(textOf(await caller.ask('lost', { to: 'NO.SUCH' })), 'MQRC_UNKNOWN_OBJECT_NAME');
    const hurried = await caller.ask('hurried', { to: full, timeout: 0.1 });
    assert.deepEqual([hurried.code, /MQRC_Q_FULL/.test(hurried.reason)], ['REQUEST_NOT_SENT', true]);
    await rig.mq.take(full);
    await answer(rig.mq, await next(full), 'at last');
    assert.equal(textOf(await blocked), 'at last');
    await caller.shows('running');
  });

  it('keeps callers through a lost connection, unless their reply queue went with it', async () => {
    const replyQueue = await rig.queue();
    const [temporary, named] = await Promise.all([running(), running({ replyQueue })]);
    const lost = temporary.ask('lost');
    await next();
    const kept = named.ask('kept');
    const request = await next();
    const outage = await rig.mq.inject({ verb: 'MQCONNX', reason: MQC.MQRC_HOST_NOT_AVAILABLE });
    await rig.mq.dropConnections();
    assert.equal(textOf(await lost), 'REPLY_QUEUE_LOST');
    const during = temporary.ask('during');
    await answer(rig.mq, request, 'K');
    await outage.remove();
    await answer(rig.mq, await next(), 'D');
    assert.deepEqual([textOf(await kept), textOf(await during)], ['K', 'D']);
    await isEmpty(replyQueue);
  });

  it("puts a request again after a backout, but not after a commit's answer was lost", async () => {
    const caller = await running({ replyQueue: await rig.queue() });
    await rig.mq.inject({ verb: 'MQCMIT', object: queue, reason: MQC.MQRC_BACKED_OUT, times: 1 });
    await rig.mq.inject({ verb: 'MQCMIT', object: queue, action: 'lose-reply', times: 1 });
    const asked = caller.ask('once');
    const request = await next();
    void caller.ask('marker');
    assert.equal(String((await next()).data), 'marker');
    await answer(rig.mq, request, 'O');
    assert.equal(textOf(await asked), 'O');
  });

  it('takes nothing from a local queue that is named as the model', async () => {
    const modelQueue = await rig.queue('', ['not ours']);
    await start({}, { modelQueue }).shows('NOT_A_MODEL_QUEUE');
    assert.deepEqual(await rig.texts(modelQueue), ['not ours']);
  });
});
