const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { useRig, numbered } = require('../rig');
const { clientOf, closeRelays, openPath, statesOf } = require('./paths');
const { packet, stopAt, killAt, forAll, takenOver } = require('./steps');

const BACKLOG = 300;

describe('exactly once, and the session on the broker [long]', () => {
  const rig = useRig();

  after(closeRelays);

  it('does not take a new message for an old one with its id and payload', async () => {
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

    // Over MQTT 5 the next Node-RED need not know of the lost session.
    const states = statesOf(rig.red).filter(({ session }) => session !== runs[0].session);
    fs.writeFileSync(
      path.join(rig.red.userDir, 'amlen-mq-states.json'),
      JSON.stringify({ version: 1, states }),
    );
    await rig.mq.clearFaults();
    await rig.red.start();
    await forAll(runs, ({ way }) => way.arrived(2));

    await forAll(runs, ({ way }) => way.source.send(['next']));
    await forAll(runs, ({ way }) => way.arrived(3));
    await sendAndKillAt('PUBREC');
    await rig.red.start();
    await forAll(runs, ({ way }) => way.source.send(['end']));
    await forAll(runs, async ({ way }) =>
      assert.deepEqual(await way.arrived(5), ['on', 'on', 'next', 'on', 'end']),
    );
  });

  it('keeps the backlog when the guarantee is switched on, and off', async () => {
    const way = await openPath(rig, 'MQTT 5 to MQ');
    const flowAt = (delivery, d) => way.flow([], { delivery, d });
    await rig.run(flowAt('at-least-once'));
    let sent = 0;
    for (const [from, to, level] of [
      ['at-least-once', 'exactly-once', 2],
      ['exactly-once', 'at-least-once', 1],
    ]) {
      await rig.deploy(flowAt(from, true));
      // More than a broker has in flight, so that some wait on the subscription.
      await way.source.send(numbered(BACKLOG, sent));
      await rig.run(flowAt(to));
      assert.deepEqual(await way.arrived((sent += BACKLOG)), numbered(sent));
      // Amlen discards a backlog if a SUBSCRIBE changes the QoS, so the subscription must be a new one.
      const levels = () => rig.red.subscriptions().map((subscription) => subscription.level);
      await rig.red.until(() => levels().join() === String(level), 'one subscription, at the new QoS');
    }
  });
});
