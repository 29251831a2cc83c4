const assert = require('node:assert/strict');
const { startMosquitto } = require('../support/mosquitto');
const { freePort } = require('../support/wait');
const { useRig, row, amlenIn, amlenOut, mqIn, mqOut, numbered } = require('./rig');

describe('any broker, in Node-RED', () => {
  const rig = useRig();
  const toQueue = (queue, settings, more) => [
    ...rig.servers(settings),
    ...row(amlenIn(), rig.rule(1, rig.name, queue, more), mqOut()),
  ];

  it('runs a rule under an exact client id, and under no other', async () => {
    const queue = await rig.queue();
    const from = rig.mosquitto.log.length;
    await rig.run(toQueue(queue, { broker: { clientId: 'thing', exactClientId: true } }));
    await rig.publish(rig.name, numbered(3));
    await rig.assertExactly(rig.name, queue, numbered(3));
    const ids = [...rig.mosquitto.log.slice(from).matchAll(/ connected from \S+ as (\S+)/g)].map(
      ([, id]) => id,
    );
    assert.deepEqual([...new Set(ids)], ['thing']);
  });

  it('publishes exactly once only where its session is, also after a restart [long]', async () => {
    const [queue, stateQueue] = [await rig.queue(), await rig.queue('STATE')];
    const [home, other] = await Promise.all([startMosquitto({ persistence: true }), startMosquitto()]);
    try {
      const host = [{ port: await freePort() }, home, other].map(({ port }) => `127.0.0.1:${port}`).join();
      const { texts } = await rig.listen(rig.name, { port: home.port });
      const flow = [
        ...rig.servers({ broker: { host }, qm: { stateQueue } }),
        ...row(mqIn(), rig.rule(3, queue, rig.name), amlenOut()),
      ];
      await rig.run(flow);
      await rig.put(queue, ['0']);
      await texts(1);
      await rig.restartWith(flow, () => home.halt());
      await rig.put(queue, ['1']);
      await rig.red.status('rule', /its session is not on/);
      await home.restart();
      assert.deepEqual(await texts(2), ['0', '1']);
      await rig.red.deploy([]);
    } finally {
      await Promise.all([home.stop(), other.stop()]);
    }
  });

  it('publishes one birth for all its rules, and the will at a stop and at a kill', async () => {
    const { texts } = await rig.listen('status');
    const broker = { birthTopic: 'status', birthPayload: 'up', willTopic: 'status', willPayload: 'down' };
    const flow = toQueue(await rig.queue(), { broker });
    await rig.run(flow);
    await texts(1);
    await rig.run(flow);
    await texts(3);
    await rig.red.halt('SIGKILL');
    assert.deepEqual(await texts(4), ['up', 'down', 'up', 'down']);
    await rig.red.start();
  });

  it('backs off from a rival, says so once, and leaves it the session [long]', async () => {
    await rig.run(toQueue(await rig.queue()));
    const clientId = `test-${rig.name}-rule`;
    const session = { clientId, clean: false, properties: { sessionExpiryInterval: 600 } };
    const rival = await rig.client({ ...session, reconnectPeriod: 1000 });
    let closes = 0;
    rival.on('close', () => closes++);
    await rig.red.logged(/MQTT_RIVAL_SUSPECTED|MQTT_SESSION_TAKEN_OVER/);
    const before = closes;
    await rig.red.until(() => closes >= before + 3, 'three more takeovers');
    await rig.red.logged(new RegExp(`\\[mapping-rule:${rig.name}-rule\\]|\\[amlen-in:`));
    await rig.red.deploy(rig.servers());
    await rig.red.until(
      () => rig.red.subscriptions().some(({ adopted }) => adopted),
      'the session to be left',
    );
    rival.end(true);
  });
});
