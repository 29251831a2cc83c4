// On Mosquitto, or on the Amlen that AMLEN_TEST_HOST names. AMLEN_TEST_RESTART is then a command that restarts it.
const assert = require('node:assert/strict');
const { exec } = require('node:child_process');
const { promisify } = require('node:util');
const { useRig, numbered } = require('../rig');
const { REAL_AMLEN, closeRelays, openPath, removeFlow } = require('./paths');
const { packet, stopAt, reached, forAll, takenOver, assertNothingLeft } = require('./steps');

const RECEIVING = ['PUBREC', "broker's PUBREL", 'PUBCOMP'];
const PUBLISHING = ["broker's PUBREC", 'PUBREL', "broker's PUBCOMP"];
const PREPARED = ['reply to xaPrepare', 'xaCommit', 'reply to xaCommit'];

/** The packets at which each path has work in doubt. The sandbox keeps nothing over a restart. */
const PACKETS = {
  'MQTT 5 to MQ': RECEIVING,
  'MQTT 3.1.1 to MQ': RECEIVING,
  'MQ to MQTT 5': PUBLISHING,
  'MQ to MQTT 3.1.1': PUBLISHING,
  ...(REAL_AMLEN && { 'native to MQ': PREPARED, 'MQ to native': PREPARED }),
};
const RESTARTS = 3;
const BETWEEN_RESTARTS = 300;

describe('exactly once, across a clean restart of the broker [long]', () => {
  const rig = useRig();
  let runs = [];
  const forEach = (action) => forAll(runs, action);

  after(closeRelays);

  function restart() {
    if (!REAL_AMLEN) return rig.mosquitto.restart();
    assert.ok(process.env.AMLEN_TEST_RESTART, 'Set AMLEN_TEST_RESTART to a command that restarts Amlen.');
    return promisify(exec)(process.env.AMLEN_TEST_RESTART);
  }

  async function start(cases) {
    runs = await Promise.all(
      cases.map(async ({ name, step }, index) => {
        const path = await openPath(rig, name, { id: `c${index}`, isRelayed: true });
        return { path, step, title: `${name} (${path.id}) ${step?.title ?? ''}` };
      }),
    );
    await rig.run(runs.flatMap(({ path }) => path.flow()));
    await forEach(async (run) => (run.key = (await takenOver(rig, run.path)).key));
  }

  async function assertDelivered(expected) {
    await forEach(async ({ path: { source, destination } }) => {
      await source.send(['end']);
      await rig.red.until(async () => (await destination.texts()).includes('end'), 'the marker');
    });
    await removeFlow(rig);
    await rig.red.until(() => rig.red.subscriptions().length === 0, 'every subscription to be removed');
    await forEach(async ({ path, key }) => {
      assert.equal((await path.destination.texts()).join(), [...expected, 'end'].join());
      await assertNothingLeft(rig, path, key);
    });
    assert.deepEqual((await rig.operator.do('figures')).saved.sets, []);
  }

  it('delivers once and in order what was in doubt', async () => {
    await start(
      Object.entries(PACKETS).flatMap(([name, names]) => names.map((one) => ({ name, step: packet(one) }))),
    );
    const stops = await Promise.all(
      runs.map(async ({ path, step, title }) => ({ title, ...(await stopAt(rig, path, step, 'hold')) })),
    );
    await forEach(({ path }) => path.source.send(numbered(30)));
    await reached(rig, stops);
    await restart();
    await assertDelivered(numbered(30));
  });

  it('delivers once and in order under traffic', async () => {
    await start(Object.keys(PACKETS).map((name) => ({ name })));
    for (let round = 0; round < RESTARTS; round++) {
      const before = round * BETWEEN_RESTARTS;
      const sent = forEach(({ path }) => path.source.send(numbered(BETWEEN_RESTARTS, before)));
      // The first to arrive shows that the traffic has begun.
      await Promise.race(runs.map(({ path }) => path.arrived(before + 1)));
      await Promise.all([restart(), sent]);
      await forEach(({ path }) => path.arrived(before + BETWEEN_RESTARTS));
    }
    await assertDelivered(numbered(RESTARTS * BETWEEN_RESTARTS));
  });
});
