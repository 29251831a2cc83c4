// Each edit has a rule of its own in one flow. The message `a` is in doubt, and `b` and `c` wait behind it.
const assert = require('node:assert/strict');
const { useRig, numbered, row } = require('../rig');
const { closeRelays, openPath, removeFlow, statesOf } = require('./paths');
const {
  packet,
  verb,
  stopAt,
  reached,
  killAt,
  forAll,
  takenOver,
  branchesOf,
  publishingSessionsOf,
  assertNothingLeft,
} = require('./steps');

const BACKLOG = ['b', 'c'];
const ALL = ['a', ...BACKLOG];

/** Where MQ has committed `a`, and the other server is yet to follow. */
const COMMITTED = {
  'native to MQ': packet('xaCommit'),
  'MQ to native': packet('xaCommit'),
  'MQTT 5 to MQ': packet('PUBREC'),
  'MQ to MQTT 3.1.1': packet("broker's PUBREC"),
  'MQ to MQ 2': verb('before', 'MQCMIT', 'destination'),
};
/** Where Amlen has prepared `a`, and MQ has not committed it. */
const PREPARED = packet('reply to xaPrepare');

/** `edit` gives the changes to the flow. `undo` puts it back later. `stays` is set if it leaves the backlog. */
const EDITS = {
  delete: { edit: () => ({ isDeleted: true }), stays: true },
  rename: { edit: ({ id }) => ({ rule: { name: `renamed-${id}` } }), keepsState: true },
  source: { edit: async (path) => ({ source: await path.openSource('n') }), stays: true },
  destination: { edit: async (path) => ({ destination: await path.openDestination('n') }), keepsState: true },
  'state queue': {
    async edit({ id, to, destination }, rig) {
      const stateQueue = await rig.queue(`STATE${id}N`);
      if (to === 'MQ 2') await destination.define(stateQueue);
      return { qm: { stateQueue } };
    },
  },
  disable: { edit: () => ({ rule: { d: true } }), undo: true, stays: true, keepsState: true },
  'at least once': { edit: () => ({ rule: { delivery: 'at-least-once' } }), undo: true },
};
/** Only Amlen has both protocols. */
const TO_MQTT = { broker: { protocol: 'mqtt', mqttVersion: '3.1.1' } };
/** A rule that must be exactly once refuses an edit that makes a second subscription to its topic. */
const AUTO = { rule: { delivery: 'auto' } };
const PROTOCOL_EDITS = {
  'to MQTT': { edit: () => ({ ...TO_MQTT, ...AUTO }) },
  'to native': { first: TO_MQTT, edit: () => AUTO },
};

describe('exactly once, edited with work in doubt', () => {
  const rig = useRig();
  let runs = [];
  let opened = 0;
  const forEach = (action) => forAll(runs, action);

  afterEach(() => runs.forEach(({ path }) => path.relay?.comeBack()));
  after(closeRelays);

  /** With a rule, unless both ends are on MQ. The in-node then takes the rule's changes. */
  function flowOf(path, changes = {}) {
    const { source = path.source, destination = path.destination, rule, isDeleted } = changes;
    const servers = path.servers.map((node) => ({
      ...node,
      ...changes[node.type === 'amlen-broker' ? 'broker' : 'qm'],
    }));
    if (isDeleted) return servers;
    if (!path.broker)
      return [
        ...servers,
        ...row(
          path.inNode({ source: source.name, ...rule }),
          path.outNode({ destination: destination.name }),
        ),
      ];
    const settings = { id: `rule${path.id}`, delivery: 'exactly-once', ...rule };
    const nodes = row(
      path.inNode({ kind: undefined, source: undefined, delivery: undefined }),
      rig.rule(path.from === 'MQ' ? 3 : 1, source.name, destination.name, settings),
      path.outNode({ kind: undefined, destination: undefined }),
    );
    return [...servers, ...nodes];
  }

  async function open(one) {
    const path = await openPath(rig, one.name, { id: `c${++opened}`, isRelayed: true, isApart: true });
    return {
      ...one,
      path,
      title: `${one.name} (${path.id}), ${one.label}`,
      changes: await one.edit(path, rig),
    };
  }

  const arrived = (end, count) =>
    rig.red.until(async () => (await end.texts()).length >= count, `${count} messages at ${end.name}`);
  const stateOf = ({ key }) => statesOf(rig.red).find((state) => state.key === key);

  /** Leaves `a` in doubt, and the other server out of reach. Resolves to what brings that back. */
  async function leaveInDoubt(isKilled) {
    await rig.run(runs.flatMap(({ path, first }) => flowOf(path, first)));
    await forEach(async (run) => (run.key = (await takenOver(rig, run.path)).key));
    const stops = await Promise.all(
      runs.map(async ({ path, step, title }) => ({ title, ...(await stopAt(rig, path, step, 'hold')) })),
    );
    await forEach(({ path }) => path.source.send(['a']));
    await (isKilled ? killAt : reached)(rig, stops);
    await forEach(async ({ path: { relay, destination, source } }) => {
      if (relay) relay.goDown();
      else await rig.mq.inject({ verb: 'MQCMIT', object: destination.name, action: 'drop' });
      await source.send(BACKLOG);
    });
    if (!isKilled && runs.some(({ path }) => !path.relay)) await rig.mq.dropConnections();
    return async () => {
      runs.forEach(({ path }) => path.relay?.comeBack());
      await rig.mq.clearFaults();
    };
  }

  /** Even after an attempt to settle it. A disabled MQTT source makes none, as its packet ids lock nothing. */
  async function assertKeptWhileDown() {
    await forEach(async (run) => {
      if (run.path.relay && !(run.label === 'disable' && run.path.from.startsWith('MQTT'))) {
        const { refused } = run.path.relay;
        await rig.red.until(() => run.path.relay.refused > refused, 'an attempt to connect');
      }
      assert.equal(stateOf(run)?.isIdle, false);
      assert.notEqual(await rig.mq.depth(run.path.stateQueue), 0);
      if (/xa/.test(run.step.packet)) assert.equal((await branchesOf(run.path.broker, run.key)).length, 1);
      if (run.step.packet === "broker's PUBREC")
        assert.equal((await publishingSessionsOf(rig, run.path)).length, 1);
    });
  }

  async function assertSettled(run) {
    const { path, key, keepsState, stays, step } = run;
    if (!stays || step !== PREPARED) await arrived(path.destination, 1);
    if (path.broker?.protocol === 'native')
      await rig.red.until(async () => (await branchesOf(path.broker, key)).length === 0, 'no branch');
    if (!keepsState) await rig.red.until(() => !stateOf(run), 'the former state to be removed');
  }

  /** What an edit has left of the backlog: on its queue, or saved and listed. */
  async function leftAtSource({ from, id, source }) {
    if (from === 'MQ') return rig.mq.depth(source.name);
    const { sets } = (await rig.operator.do('figures')).saved;
    return sets.filter(({ owner }) => owner.id === `rule${id}`).reduce((sum, { count }) => sum + count, 0);
  }

  async function play(cases, { isKilled = false } = {}) {
    runs = await Promise.all(cases.map(open));
    // At a start, a rule that is missing keeps its subscription. So it is put back, to show what that holds.
    for (const run of runs) run.undo ||= isKilled && run.changes.isDeleted;
    const comeBack = await leaveInDoubt(isKilled);
    const edited = runs.flatMap(({ path, changes }) => flowOf(path, changes));
    await (isKilled ? rig.restartWith(edited) : rig.deploy(edited));
    await assertKeptWhileDown();
    await comeBack();
    await forEach(assertSettled);
    await forEach(
      ({ path, stays, changes }) => stays || changes.destination || arrived(path.destination, ALL.length),
    );

    await rig.deploy(
      runs.flatMap(({ path, changes, undo }) => flowOf(path, undo ? {} : changes)),
      'nodes',
    );
    await forEach(async (run) => {
      const { path, changes, undo, step } = run;
      const { source = path.source, destination = path.destination, isDeleted } = undo ? {} : changes;
      const left = run.stays && !undo ? ALL.slice(step === PREPARED ? 0 : 1) : [];
      run.left = left.length;
      run.expected = ALL.slice(0, ALL.length - left.length);
      run.texts = async () =>
        (await Promise.all([...new Set([path.destination, destination])].map((end) => end.texts()))).flat();
      await rig.red.until(async () => (await run.texts()).length >= run.expected.length, 'the backlog');
      await rig.red.until(
        async () => (await leftAtSource(path)) >= run.left,
        `${run.left} messages to be left`,
      );
      if (isDeleted) return;
      await rig.red.running(path.broker ? `rule${path.id}` : `in${path.id}`);
      run.expected.push('end');
      await source.send(['end']);
      await rig.red.until(async () => (await destination.texts()).includes('end'), 'the marker');
    });

    const last = statesOf(rig.red);
    await removeFlow(rig);
    await rig.red.until(() => rig.red.subscriptions().length === 0, 'every subscription to be removed');
    await forEach(async ({ path, key, changes, texts, expected, left }) => {
      assert.deepEqual([await texts(), await leftAtSource(path)], [expected, left]);
      await assertNothingLeft(rig, path, key);
      const { stateQueue = path.stateQueue } = changes.qm ?? {};
      for (const later of last.filter(({ queue }) => queue === stateQueue))
        await assertNothingLeft(rig, { ...path, stateQueue }, later.key);
    });
  }

  const casesOf = (name, edits, step = COMMITTED[name]) =>
    Object.entries(edits).map(([label, edit]) => ({ name, label, step, ...edit }));

  it('settles the work of a deleted rule once its server is back', () =>
    play(['MQ to native', 'MQ to MQTT 3.1.1'].flatMap((name) => casesOf(name, { delete: EDITS.delete }))));

  for (const isKilled of [false, true]) {
    describe(`${isKilled ? 'while Node-RED is stopped after a kill' : 'by a deploy'} [long]`, () => {
      // A start reviews the states as a deploy does, so one path is enough for it.
      for (const name of isKilled ? ['MQTT 5 to MQ'] : Object.keys(COMMITTED))
        it(`${name}: settles it first, whatever the edit`, () => play(casesOf(name, EDITS), { isKilled }));

      it('settles it first when the protocol changes', () => {
        const { 'to MQTT': toMqtt, 'to native': toNative } = PROTOCOL_EDITS;
        const cases = [
          ...casesOf('native to MQ', { toMqtt }),
          ...casesOf('MQ to native', { toMqtt }),
          ...casesOf('native to MQ', { toNative }, packet('PUBREC')),
          ...casesOf('MQ to native', { toNative }, packet("broker's PUBREC")),
        ];
        return play(cases, { isKilled });
      });

      it('rolls back a branch that MQ has not committed', () => {
        const edits = {
          delete: EDITS.delete,
          'state queue': EDITS['state queue'],
          'at least once': EDITS['at least once'],
        };
        return play(
          ['native to MQ', 'MQ to native'].flatMap((name) => casesOf(name, edits, PREPARED)),
          { isKilled },
        );
      });
    });
  }

  it('refuses to replace its subscription by one that overlaps, and keeps the backlog', async () => {
    runs = [await open({ name: 'MQTT 5 to MQ', label: 'widened', edit: () => ({}) })];
    const [{ path }] = runs;
    await rig.run(flowOf(path));
    await rig.deploy(flowOf(path, { rule: { ruleType: 5 } }));
    await rig.operator.figures(`rule${path.id}`, { state: 'invalid', code: 'EDIT_CAN_REPEAT' });
    await path.source.send(ALL);
    await rig.run(flowOf(path, { rule: { ruleType: 5, delivery: 'auto' } }));
    await path.arrived(ALL.length);
    await rig.run(flowOf(path, { rule: { ruleType: 5 } }));
    await path.assertExactly(ALL);
    await removeFlow(rig);
  });

  it('keeps the backlog of a rule that is switched to exactly once [long]', async () => {
    const names = ['MQTT 3.1.1 to MQ', 'MQTT 5 to MQ', 'native to MQ'];
    runs = await Promise.all(names.map((name) => ({ name, label: 'switched', edit: () => ({}) })).map(open));
    const flow = (rule) => runs.flatMap(({ path }) => flowOf(path, { rule }));
    await rig.run(flow({ delivery: 'at-least-once' }));
    const subscriptions = () =>
      rig.red
        .subscriptions()
        .map(({ name, protocol, level }) => `${name} ${protocol === 'mqtt' ? level : ''}`)
        .sort();
    const wanted = subscriptions().map((text) => text.replace(/ 1$/, ' 2'));
    await rig.deploy(flow({ delivery: 'at-least-once', enabled: false }));
    await forEach(({ path }) => path.source.send(numbered(30)));
    await rig.run(flow());
    await forEach(({ path }) => path.arrived(30));
    await rig.red.until(() => subscriptions().join() === wanted.join(), 'one subscription for each rule');
    await rig.red.running(...runs.map(({ path }) => `rule${path.id}`));

    // This is a repeat unless the subscription now has QoS 2.
    const stops = await Promise.all(
      runs.map(({ path }) => stopAt(rig, path, verb('after', 'MQCMIT', 'state'), 'hold')),
    );
    await forEach(({ path }) => path.source.send(['a']));
    await killAt(rig, stops);
    await rig.red.start();
    await forEach(async ({ path }) => {
      await path.source.send(['end']);
      assert.deepEqual(await path.arrived(32), [...numbered(30), 'a', 'end']);
    });
    await removeFlow(rig);
  });
});
