const assert = require('node:assert/strict');
const { startPeer } = require('../connectors/mqtt/peer');
const { startMosquitto } = require('../support/mosquitto');
const { amlenOut, firstArrivals, mqIn, numbered, row, useRig } = require('./rig');

describe('a rule that writes to an MQTT 3.1.1 broker', () => {
  const rig = useRig();
  let broker, source, dead;
  afterEach(() => broker.stop());

  /** Runs a rule on a queue that already holds the payloads. */
  async function forward(payloads, out) {
    [source, dead] = [await rig.queue(), await rig.queue('DEAD')];
    await rig.put(source, payloads);
    await rig.deploy([
      rig.servers({ broker: { port: broker.port, mqttVersion: '3.1.1' } })[0],
      ...row(mqIn(), rig.rule(3, source, 'orders', { deadLetter: dead }), amlenOut(out)),
    ]);
  }

  async function listenTo(config) {
    broker = await startMosquitto({ config });
    return rig.listen('orders', { port: broker.port, reconnectPeriod: 0 });
  }

  it('waits while a subscription is full, and while it drains one message at a time', async () => {
    broker = await startPeer();
    const taken = [];
    let [room, refusals] = [2, 0];
    broker.script.publish = (connection, packet) => {
      if (room === 0) {
        refusals++;
        return connection.socket.end();
      }
      if (connection.socket.writableEnded) return;
      room--;
      taken.push(`${packet.payload}`);
      connection.answer(packet);
    };
    await forward(numbered(8));
    await rig.red.status('rule', /^waiting.*"orders": a full subscription/);
    const closes = () => broker.connections.filter(({ closed }) => closed).length;
    for (const more of [1, 1, Infinity]) {
      const before = { closes: closes(), refusals };
      await rig.red.until(() => closes() > before.closes + 5 && refusals > before.refusals, 'more refusals');
      room = more;
    }
    await rig.depth(source, 0);
    assert.deepEqual([taken.toSorted(), await rig.texts(dead)], [numbered(8), []]);
  });

  it("lowers QoS 2 to Mosquitto's max_qos", async () => {
    const arrived = await listenTo('max_qos 1');
    await forward(numbered(30), { qos: 2 });
    await rig.depth(source, 0);
    assert.deepEqual(await rig.texts(dead), []);
    assert.deepEqual(await arrived.texts(30), numbered(30));
    await rig.red.running('rule');
  });

  // With a limit on its queue it completes the excess and drops it. With none it closes.
  for (const queued of [1000, 0]) {
    it(`keeps QoS 2 within max_inflight_messages (max_queued_messages ${queued})`, async () => {
      const arrived = await listenTo(['max_inflight_messages 1', `max_queued_messages ${queued}`]);
      await forward(numbered(30), { qos: 2 });
      await rig.depth(source, 0);
      assert.deepEqual(await arrived.texts(30), numbered(30));
      // The last test's rule may still log the end of its broker.
      assert.doesNotMatch(rig.red.log, new RegExp(`${rig.name}-rule.* is waiting`));
    });
  }

  it('dead-letters a message over max_packet_size, and only that', async () => {
    const arrived = await listenTo('max_packet_size 1000');
    await forward(['0', `${'x'.repeat(2000)}bad`, ...numbered(5, 1)]);
    await rig.depth(source, 0);
    assert.deepEqual(await rig.endings(dead, 1), ['bad']);
    await rig.red.until(async () => (await arrived.texts()).includes('5'), 'the last message');
    assert.deepEqual(firstArrivals(await arrived.texts()), numbered(6));
  });
});
