const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { MQC } = require('../../dist/lib/connectors/mq/constants');
const { openSession } = require('../../dist/lib/connectors/mq/process/open-session');
const { reportOf } = require('../../dist/lib/selftest/report');
const { Workspace } = require('../../dist/lib/selftest/workspace');
const { targetOf } = require('../connectors/mq/target');
const { until } = require('../support/wait');
const { ALL_NAMES, only, QUEUE, SECOND, useSite } = require('./site');

const CONTEXT = { signal: new AbortController().signal, onLost() {} };
const ON_QUEUE = ['--queue', QUEUE];
const outcomesOf = ({ checks }) => checks.map(({ state, code }) => code ?? state);

describe('amlen-mq selftest', () => {
  const site = useSite();
  const target = () => targetOf({ driver: 'sandbox', connectionName: site.mq.connectionName });
  const answer = (selector, text) => site.mq.inject({ verb: 'MQINQ', action: 'answer', selector, text });

  async function assertRefused(args, expected) {
    const { MQPUT, MQGET } = await site.mq.calls();
    const { code, result, refusal, checks } = await site.report(args);
    assert.deepEqual([code, result, refusal.code, checks], [3, 'refused', expected, []]);
    const calls = await site.mq.calls();
    assert.deepEqual([calls.MQPUT, calls.MQGET], [MQPUT, MQGET]);
  }

  it('names a mistake in the command line', async () => {
    site.connect({ name: 'One' }, [{ id: 'other', type: 'mq-connection', d: false }]);
    for (const [args, pattern] of [
      [[], /--queue is missing/],
      [[...ON_QUEUE, '--dead-letter-queue', QUEUE], /must differ/],
      [[...ON_QUEUE, '--topic', 'dev/#'], /no wildcard/],
      [[...ON_QUEUE, ...only('queue.nothing')], /no check "queue.nothing"/],
      [ON_QUEUE, /--connection one of "One" \(id "qm"\), "other"/],
    ]) {
      const { code, stderr } = await site.run(args);
      assert.match(stderr, pattern);
      assert.equal(code, 2);
    }
  });

  it('refuses a queue that has a message, a reader or a writer', async () => {
    await site.mq.put(SECOND, [{ data: 'theirs' }]);
    await assertRefused(ALL_NAMES, 'QUEUE_NOT_EMPTY');
    const session = await openSession(target(), CONTEXT);
    try {
      const input = await session.openQueue(QUEUE, false);
      await assertRefused(ON_QUEUE, 'QUEUE_IN_USE');
      await session.closeInput(input);
      const put = { destination: { kind: 'queue', name: QUEUE }, md: {}, data: Buffer.alloc(1) };
      await session.put([put], { commit: false });
      await session.back();
      await assertRefused(ON_QUEUE, 'QUEUE_IN_USE');
    } finally {
      await session.close();
    }
  });

  it('refuses a queue that has another job, or that it cannot see into', async () => {
    await site.mq.mqsc(`DEFINE QALIAS(ALIAS) TARGET(${QUEUE})
      DEFINE QLOCAL(XMIT) USAGE(XMITQ)
      DEFINE QMODEL(MODEL) DEFTYPE(PERMDYN)`);
    const queues = await site.mq.queueNames();
    await assertRefused(['--queue', 'ALIAS'], 'QUEUE_NOT_LOCAL');
    await assertRefused(['--queue', 'MODEL'], 'QUEUE_NOT_LOCAL');
    assert.deepEqual(await site.mq.queueNames(), queues);
    await assertRefused(['--queue', 'XMIT'], 'QUEUE_RESERVED');
    await assertRefused(['--queue', 'DEV.DEAD.LETTER.QUEUE'], 'QUEUE_RESERVED');
    await answer(MQC.MQIA_TRIGGER_CONTROL, '1');
    await assertRefused(ON_QUEUE, 'QUEUE_TRIGGERED');
    await site.mq.restrict({ deny: [{ authority: 'inq' }] });
    await assertRefused(ON_QUEUE, 'MQRC_NOT_AUTHORIZED');
  });

  it("leaves alone a message that arrives meanwhile, the site's backout queue and its retained publication", async () => {
    await site.mq.mqsc(`ALTER QLOCAL(${QUEUE}) BOQNAME(DEV.QUEUE.3)`);
    await site.mq.publish('dev', [{ data: 'theirs', retain: true }]);
    const hang = await site.mq.inject({ verb: 'MQPUT', action: 'hang' });
    const checks = only('queue.redelivery', 'queue.no-target', 'publication.retained');
    const running = site.report([...ALL_NAMES, ...checks]);
    await until(hang.hits);
    await site.mq.put(QUEUE, [{ data: 'theirs' }]);
    const before = await site.mq.browse(QUEUE);
    await hang.remove();
    assert.deepEqual(outcomesOf(await running), ['passed', 'passed', 'passed']);
    assert.deepEqual(await site.mq.browse(QUEUE), before);
    assert.equal(await site.mq.depth('DEV.QUEUE.3'), 0);
    const retained = await (await site.mq.subscribe('#')).messages();
    assert.deepEqual(
      retained.map(({ topic }) => topic),
      ['dev'],
    );
  });

  it('lets no check reach what the user has not named', async () => {
    const workspace = new Workspace(target(), { queue: QUEUE, deadLetterQueue: '', topic: 'dev' });
    const session = await openSession(workspace.target, CONTEXT);
    const put = (kind, name) =>
      session.put([{ destination: { kind, name }, md: {}, data: Buffer.alloc(1) }], {});
    try {
      for (const call of [
        () => session.openQueue(SECOND, false),
        () => put('queue', SECOND),
        () => put('topic', 'dev/theirs'),
        () => session.subscribe({ filter: 'dev/#' }),
        () => session.subscribe({ filter: workspace.newTopic(), name: 'theirs' }),
        () => session.removeSubscription('theirs'),
        () => session.replace(1, [Buffer.alloc(24, 1)], []),
        () => session.replace(1, [], [{ destination: { kind: 'queue', name: SECOND }, md: {} }]),
      ])
        await assert.rejects(call, { code: 'SELFTEST_OUT_OF_BOUNDS' });
    } finally {
      await workspace.close();
    }
  });

  it('cleans up after Ctrl-C, even if it comes twice', async () => {
    const hang = await site.mq.inject({ verb: 'MQGET', action: 'hang', times: 1 });
    const running = site.run([...ALL_NAMES, ...only('queue.order', 'queue.text')]);
    await until(hang.hits);
    assert.equal(await site.mq.depth(QUEUE), 250);
    running.child.stderr.once('data', () => running.child.kill('SIGINT'));
    running.child.kill('SIGINT');
    const { code, stdout } = await running;
    assert.match(
      stdout,
      /Stopped early. INTERRUPTED.*\n0 passed, 0 failed, 2 not run. Nothing is left behind/,
    );
    assert.equal(code, 130);
    await site.assertClean();
  });

  it('stops at its time limit, and cleans up [long]', async () => {
    await site.mq.inject({ verb: 'MQGET', action: 'hang', times: 1 });
    const { code, result, stopped } = await site.report([
      ...ALL_NAMES,
      ...only('topic'),
      '--time-limit',
      '5',
    ]);
    assert.deepEqual([code, result, stopped.code], [1, 'stopped', 'TIME_LIMIT']);
    await site.assertClean();
  });

  it('stops when it cannot clean up, and says what is left', async () => {
    await site.mq.inject({ verb: 'MQGET', reason: 2016 });
    const report = await site.report([...ON_QUEUE, ...only('queue.text', 'queue.origin')]);
    assert.deepEqual(outcomesOf(report), ['MQRC_GET_INHIBITED', 'NOT_CLEANED_UP']);
    assert.deepEqual([report.code, report.checks[0].mqrc], [1, 2016]);
    const [{ md }] = await site.mq.browse(QUEUE);
    assert.ok(report.leftovers[0].cure.includes(md.CorrelId.toString('hex')));
    assert.ok(md.Expiry > 0);
  });

  it('says what to name, grant or raise for a check that it does not run', async () => {
    const checks = only('queue.large', 'queue.dead-letter', 'subscription.remove', 'publication.topic');
    await site.mq.mqsc(`ALTER QLOCAL(${QUEUE}) MAXMSGL(100000)\nALTER TOPIC(DEV.BASE.TOPIC) DURSUB(NO)`);
    const args = [...ON_QUEUE, '--topic', 'dev/', ...checks];
    const report = await site.report(args);
    const expected = ['MQRC_MSG_TOO_BIG_FOR_Q', 'NOT_NAMED', 'MQRC_DURABILITY_NOT_ALLOWED', 'passed'];
    assert.deepEqual([report.code, outcomesOf(report)], [0, expected]);
    await site.mq.restrict({ deny: [{ authority: 'sub' }] });
    const { code, stdout } = await site.run(args);
    assert.match(stdout, /not run +publication.topic.*\n +MQRC_NOT_AUTHORIZED: 2035 .* Grant pub and sub/);
    assert.equal(code, 3, 'no check has passed');
  });

  it("logs in with the flow's credentials, and reports versions without them", async () => {
    const credentials = { user: 'bridge7', password: 'hunter2!' };
    await site.mq.restrict({ logins: { bridge7: 'hunter2!' } });
    await assertRefused(ON_QUEUE, 'MQRC_NOT_AUTHORIZED');
    fs.writeFileSync(path.join(site.folder, 'flows_cred.json'), JSON.stringify({ qm: credentials }));
    await answer(MQC.MQCA_VERSION, '09040005');
    await answer(MQC.MQIA_COMMAND_LEVEL, '940');
    await answer(MQC.MQIA_PLATFORM, '1');
    await answer(MQC.MQIA_CODED_CHAR_SET_ID, '500');
    const { code, stdout, stderr } = await site.run([...ON_QUEUE, ...only('queue.text')]);
    assert.match(stdout, /^amlen-mq \d.*ibmmq \d.*version 9.4.0.5, command level 940, z\/OS, CCSID 500/s);
    assert.doesNotMatch(stdout + stderr, /bridge7|hunter2|127\.0\.0\.1|SVRCONN/);
    assert.equal(code, 0);
  });

  it('hides the login, the hosts and the files that a reason quotes', () => {
    const settings = { ...target().settings, connectionName: 'mq.corp(1415)', keyRepository: 'keys/qm.kdb' };
    const reason = 'app cannot apply a+b( at mq.corp (10.1.2.3) on DEV.APP.SVRCONN with /home/me/keys/qm.sth';
    const run = { server: {}, refusal: { code: 'X', reason, cure: '' }, checks: [], leftovers: [] };
    const { refusal } = reportOf(run, { settings, secrets: { user: 'app', password: 'a+b(' } });
    assert.equal(refusal.reason, '*** cannot apply *** at *** (***) on *** with ***.sth');
  });
});
