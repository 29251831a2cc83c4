const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { useRig } = require('../rig');
const { clientOf, closeRelays, openPath, statesOf } = require('./paths');
const { packet, stopAt, killAt, forAll, takenOver } = require('./steps');

describe('exactly once, after the broker has lost the session [long]', () => {
  const rig = useRig();

  after(closeRelays);

  it('does not take a new message for an old one with its id and payload, on another Node-RED', async () => {
    const runs = await Promise.all(
      ['MQTT 5 to MQ', 'MQTT 3.1.1 to MQ'].map(async (title, index) => ({
        title,
        way: await openPath(rig, title, { id: `c${index}`, isRelayed: true }),
      })),
    );
    async function sendAndKillAt(name) {
      const stops = await Promise.all(
        runs.map(async ({ title, way }) => ({ title, ...(await stopAt(rig, way, packet(name), 'hold')) })),
      );
      await forAll(runs, ({ way }) => way.source.send(['on']));
      await killAt(rig, stops);
    }
    await rig.run(runs.flatMap(({ way }) => way.flow()));
    await forAll(runs, async (run) => (run.session = (await takenOver(rig, run.way)).session));
    await sendAndKillAt('PUBREC');
    await forAll(runs, async ({ way, session }) => {
      await (await clientOf(rig, way.broker, { clientId: session, clean: true })).endAsync();
    });

    await rig.mq.inject({ verb: 'MQCONNX', reason: 2059 });
    await rig.red.start();
    await forAll(runs, ({ way }) => rig.red.status(`in${way.id}`, 'waiting MQRC_Q_MGR_NOT_AVAILABLE'));
    await sendAndKillAt("broker's PUBLISH");
    await rig.mosquitto.restart();

    // Another Node-RED knows nothing of the lost session.
    fs.rmSync(path.join(rig.red.userDir, 'amlen-mq-states.json'));
    await rig.mq.clearFaults();
    await rig.red.start();
    await forAll(runs, ({ way }) => way.arrived(2));
    await rig.operator.figures('inc0', { committed: 1, atLeastOnce: 0 });
    await rig.operator.figures('inc1', { committed: 1, atLeastOnce: 1 });

    // From here on both are at QoS 2 again.
    await forAll(runs, ({ way }) => way.source.send(['next']));
    await forAll(runs, ({ way }) => way.arrived(3));
    await rig.red.until(() => statesOf(rig.red).every(({ hasQos2 }) => hasQos2), 'QoS 2');
    await sendAndKillAt('PUBREC');
    await rig.red.start();
    await forAll(runs, ({ way }) => way.source.send(['end']));
    await forAll(runs, async ({ way }) =>
      assert.deepEqual(await way.arrived(5), ['on', 'on', 'next', 'on', 'end']),
    );
  });
});
