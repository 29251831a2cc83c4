const assert = require('node:assert/strict');
const { DRIVERS } = require('../../../support/drivers');
const { withCommands } = require('../../../../dist/lib/connectors/mq/admin/command-client');
const { readQueues } = require('../../../../dist/lib/connectors/mq/admin/inquiry');
const { Reconciler } = require('../../../../dist/lib/connectors/mq/admin/reconciler');
const {
  aliasSpec,
  topicSpec,
  PENDING_LIMIT_MS,
  ManagedObject,
} = require('../../../../dist/lib/connectors/mq/admin/managed-object');
const { aliasUsers } = require('../../../../dist/lib/connectors/mq/process/alias-users');
const { readConnection } = require('../../../../dist/lib/config/schemas/connection');
const { DEFINED_KEYS, TOPIC_ATTRIBUTES, topicOf } = require('../../../../dist/lib/topology/attributes');
const { until } = require('../../../support/wait');
const { toQueue, useSessions } = require('../process/sessions');

const topic = (topicName, more) =>
  topicSpec(topicOf({ topicName, topicString: topicName.toLowerCase(), ...more }));
const alias = (name, rqmname, more) =>
  aliasSpec({ alias: name, rqmname, xmitq: '', cluster: '', descr: '', ...more });

function useReconcilers(driver) {
  const reconcilers = [];
  afterEach(() => Promise.all(reconcilers.splice(0).map((reconciler) => reconciler.stop())));
  const rig = useSessions(driver);
  rig.target = (saved) => ({
    settings: readConnection({ driver, connectionName: rig.mq.connectionName, ...saved }).settings,
    secrets: {},
  });
  /** Resolves after the first round. `shown` has each spec's latest sync status, as a line. */
  rig.manage = async (manage, specs, { saved, now } = {}) => {
    const [shown, actions] = [{}, []];
    const managedObjects = specs.map((spec) => {
      const onSyncStatus = ({ state, reason, cure }) => (shown[spec.name] = `${state}: ${reason}. ${cure}`);
      return new ManagedObject(spec, {
        manage,
        now,
        onSyncStatus,
        onApplied: (operation) => actions.push(operation),
      });
    });
    const reconciler = new Reconciler(rig.target(saved), () => undefined);
    reconcilers.push(reconciler);
    reconciler.manage(managedObjects);
    await reconciler.runRound();
    return { reconciler, managedObjects, shown, actions };
  };
  return rig;
}

for (const { driver, label } of DRIVERS) {
  describe(`managing definitions over ${label}`, () => {
    const rig = useReconcilers(driver);

    it('creates a topic with every attribute, and later sends just what differs', async () => {
      const lastChoices = DEFINED_KEYS.map((key) => [key, TOPIC_ATTRIBUTES[key].choices?.at(-1).value]);
      const values = {
        ...Object.fromEntries(lastChoices),
        topicName: 'Full',
        topicString: "é/it's",
        descr: 'Größe',
        cluster: 'C',
      };
      const { shown, reconciler } = await rig.manage('apply', [topic('Full', values)]);
      assert.match(shown.Full, /^agrees/);
      assert.ok(reconciler.topics.some(({ topicName }) => topicName === 'Full'));
      const defined = await rig.mq.definition('TOPIC', 'Full');
      for (const key of DEFINED_KEYS.slice(1))
        assert.equal(String(defined[TOPIC_ATTRIBUTES[key].keyword]), values[key], key);

      const { actions } = await rig.manage('apply', [topic('Full', { ...values, sub: 'ENABLED' })]);
      assert.deepEqual(actions, ['Changed the topic Full on QM1: Subscribe from Inhibited to Allowed.']);
      const { parameters } = (await rig.mq.pcfCommands()).findLast(({ command }) => command === 170);
      assert.deepEqual(
        parameters.map(({ id }) => id),
        [2092, 182],
      );
    });

    it('creates an alias, and changes it once nothing has it open', async () => {
      await rig.mq.mqsc('DEFINE QLOCAL(MARS) USAGE(XMITQ)');
      assert.match((await rig.manage('apply', [alias('EARTH', 'MARS')])).shown.EARTH, /^agrees/);
      const session = await rig.open();
      const put = { ...toQueue('Q', 'x'), destination: { kind: 'queue', name: 'Q', queueManager: 'EARTH' } };
      assert.equal((await session.put([put], { commit: true })).done, 1);
      // From here on the session stands for another application's.
      aliasUsers.clear();

      const { reconciler, shown } = await rig.manage('apply', [alias('EARTH', 'VENUS', { xmitq: 'MARS' })]);
      assert.match(shown.EARTH, /^blocked: .*another application has it open \(reason 4004\)/);
      await session.close();
      await reconciler.runRound();
      const { RNAME, RQMNAME, XMITQ } = await rig.mq.definition('QREMOTE', 'EARTH');
      assert.deepEqual([RNAME, RQMNAME, XMITQ], ['', 'VENUS', 'MARS']);
    });

    it("changes an alias that the bridge's own session has open, and keeps that unit of work", async () => {
      const [first, second] = [await rig.queue('USAGE(XMITQ)'), await rig.queue('USAGE(XMITQ)')];
      await rig.manage('apply', [alias('MOON', first)]);
      const session = await rig.open();
      const put = { ...toQueue('Q', 'x'), destination: { kind: 'queue', name: 'Q', queueManager: 'MOON' } };
      await session.put([put], { commit: false });
      assert.match((await rig.manage('apply', [alias('MOON', second)])).shown.MOON, /^agrees/);
      assert.equal((await session.put([put], { commit: true })).done, 1);
      assert.deepEqual([await rig.mq.depth(first), await rig.mq.depth(second)], [1, 1]);
    });

    it('names a silent command server, and applies once that is back', async () => {
      await rig.mq.commandServer(false);
      const { reconciler, shown, managedObjects } = await rig.manage('apply', [topic('LATE')], {
        saved: { callTimeout: 3 },
      });
      await rig.mq.commandServer(true);
      assert.match(shown.LATE, /^unknown: the command server of QM1 did not answer within 3 s\. Start it/);
      assert.equal(managedObjects[0].isAwaited, false);
      await reconciler.runRound();
      assert.match(shown.LATE, /^agrees/);
    });
  });
}

describe('managing definitions', () => {
  const rig = useReconcilers('sandbox');

  it('changes nothing when checking, nor what MQ would not change in place', async () => {
    await rig.mq.mqsc(
      "DEFINE TOPIC(OLD) TOPICSTR('old') PUB(DISABLED)\nDEFINE TOPIC(ROUTED) TOPICSTR('routed') CLUSTER(C)",
    );
    const before = await rig.mq.pcfChanges();
    const checked = await rig.manage('check', [topic('OLD'), topic('ABSENT'), alias('NONE', 'QM1')]);
    assert.match(checked.shown.OLD, /^differs: on QM1, Publish is Inhibited, not As parent\./);
    assert.match(checked.shown.ABSENT + checked.shown.NONE, /^missing.*missing/);

    const { shown } = await rig.manage('apply', [
      topic('OLD', { topicString: 'new' }),
      topic('TWIN', { topicString: 'old' }),
      topic('ROUTED', { cluster: 'C', clroute: 'TOPICHOST' }),
      alias('DEV.QUEUE.1', 'QM1'),
    ]);
    assert.match(shown.OLD, /^blocked: .*another topic string, which MQ never changes/);
    assert.match(shown.TWIN, /^blocked: its topic string belongs to the topic OLD/);
    assert.match(shown.ROUTED, /^blocked: MQ does not change the cluster route/);
    assert.match(shown['DEV.QUEUE.1'], /^blocked: .*a local queue/);
    assert.equal(await rig.mq.pcfChanges(), before);
  });

  it('names each missing authority, and goes on with the other definitions', async () => {
    await rig.mq.mqsc("DEFINE TOPIC(SECRET) TOPICSTR('secret')\nDEFINE TOPIC(FIXED) TOPICSTR('fixed')");
    await rig.mq.restrict({ deny: [{ authority: 'put', object: 'SYSTEM.ADMIN.COMMAND.QUEUE' }] });
    const specs = [topic('SECRET'), topic('FIXED', { pub: 'ENABLED' }), topic('FREE')];
    const { reconciler, shown } = await rig.manage('apply', specs);
    assert.match(shown.FREE, /^unknown: this user may not send PCF.*Grant put on SYSTEM.ADMIN.COMMAND.QUEUE/);
    assert.equal(reconciler.topics, undefined);

    await rig.mq.restrict({ deny: [{ authority: 'dsp', object: 'SECRET' }, { authority: 'chg' }] });
    await reconciler.runRound();
    assert.match(shown.SECRET, /^unknown: QM1 refused to read the topic SECRET.*Grant dsp/);
    assert.match(shown.FIXED, /^blocked: QM1 refused to change the topic FIXED.*Grant chg/);
    assert.match(shown.FREE, /^agrees/);
  });

  it('creates and compares where the replies come in several sets', async () => {
    await rig.mq.extendedReplies(true);
    try {
      const { shown, actions } = await rig.manage('apply', [topic('HOSTED'), alias('HOME', 'QM1')]);
      assert.match(shown.HOSTED + shown.HOME, /^agrees.*agrees/);
      assert.deepEqual(actions, ['Created the topic HOSTED on QM1.', 'Created the alias HOME on QM1.']);
    } finally {
      await rig.mq.extendedReplies(false);
    }
  });

  it('lists the topics again only when asked, while some of them are refused', async () => {
    await rig.mq.clusterState('POLLED', 'PENDING');
    await rig.mq.restrict({ deny: [{ authority: 'dsp', object: 'DEV.BASE.TOPIC' }] });
    const { reconciler } = await rig.manage('apply', [topic('POLLED', { cluster: 'C' })]);
    const inquiries = async (name) =>
      (await rig.mq.pcfCommands()).filter(
        ({ command, parameters }) => command === 174 && parameters[0].value === name,
      ).length;
    const [lists, checks] = [await inquiries('*'), await inquiries('POLLED')];
    await until(async () => (await inquiries('POLLED')) > checks, 'a round of its own');
    assert.equal(await inquiries('*'), lists);
    await reconciler.runRound();
    assert.equal(await inquiries('*'), lists + 1);
    assert.ok(reconciler.topics.some(({ topicName }) => topicName === 'POLLED'));
  });

  it('follows the cluster state, and takes a lasting PENDING for a fault', async () => {
    let time = 0;
    await rig.mq.clusterState('SLOW', 'PENDING');
    const { reconciler, shown } = await rig.manage('apply', [topic('SLOW', { cluster: 'C' })], {
      now: () => time,
    });
    assert.match(shown.SLOW, /^pending/);
    time += PENDING_LIMIT_MS;
    await until(() => /^faulty: its cluster state is PENDING: no full repository/.test(shown.SLOW));
    for (const [state, expected] of [
      ['INVALID', /^faulty: .*INVALID: the topic conflicts with an earlier definition/],
      ['ERROR', /^faulty: .*ERROR: .*AMQERR01/],
      [undefined, /^agrees/],
    ]) {
      await rig.mq.clusterState('SLOW', state);
      await reconciler.runRound();
      assert.match(shown.SLOW, expected);
    }
  });

  it('waits out an outage by itself', async () => {
    const outage = await rig.mq.inject({ verb: 'MQCONNX', reason: 2059 });
    const { shown, managedObjects } = await rig.manage('apply', [topic('AFTER')]);
    assert.match(shown.AFTER, /^unknown: 2059/);
    assert.equal(managedObjects[0].isAwaited, true);
    await outage.remove();
    await until(() => shown.AFTER.startsWith('agrees'));
  });

  it('knows the ways out of a queue manager, and flags an alias that has none', async () => {
    await rig.mq.mqsc(`DEFINE QLOCAL(OUT) USAGE(XMITQ)\nDEFINE QLOCAL(SHARED) CLUSTER(C)
* Queue manager: QM2\nDEFINE QREMOTE(GATE) RNAME(' ') RQMNAME(' ') CLUSTER(C)`);
    const { shown } = await rig.manage('apply', [
      alias('LOST', 'PLUTO'),
      alias('NEAR', 'QM2'),
      alias('FAR', 'FAR', { xmitq: 'OUT' }),
    ]);
    assert.match(shown.LOST, /^faulty: the alias leads nowhere\. QM1 knows no way to PLUTO/);
    assert.match(shown.NEAR + shown.FAR, /^agrees.*agrees/);

    const { queues, clusterNames } = await withCommands(
      rig.target(),
      new AbortController().signal,
      readQueues,
    );
    const typeOf = (name) => queues.find((queue) => queue.alias === name)?.type;
    assert.deepEqual(['OUT', 'SHARED', 'FAR', 'GATE'].map(typeOf), [
      'transmission',
      'local',
      'remote',
      undefined,
    ]);
    assert.deepEqual(clusterNames.sort(), ['GATE', 'QM1', 'QM2']);
  });
});
