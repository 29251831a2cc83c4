// Three ways to relay every topic from one Mosquitto to another, each ready to be fed.
const { until } = require('../../../test/support/wait');
const { amlenBroker } = require('./bridges');

const FILTER = 'bench/#';

const coreBroker = (id, { port }) => ({
  id,
  type: 'mqtt-broker',
  broker: '127.0.0.1',
  port,
  clientid: 'bench',
  protocolVersion: 5,
  cleansession: false,
});

const RELAYS = {
  async 'amlen-in → amlen-out'(stage, to) {
    const from = await stage.mosquitto();
    const red = await stage.nodeRed([
      amlenBroker('from', from),
      amlenBroker('to', to),
      { id: 'in', type: 'amlen-in', broker: 'from', kind: 'topic', source: FILTER, wires: [['out']] },
      { id: 'out', type: 'amlen-out', broker: 'to', kind: 'topic' },
    ]);
    await red.running('in');
    return { from, pid: red.pid };
  },

  async 'core mqtt in → mqtt out'(stage, to) {
    const from = await stage.mosquitto();
    // A Buffer is the core node's cheapest kind of payload.
    const red = await stage.nodeRed([
      coreBroker('from', from),
      coreBroker('to', to),
      {
        id: 'in',
        type: 'mqtt in',
        broker: 'from',
        topic: FILTER,
        qos: '1',
        datatype: 'buffer',
        wires: [['out']],
      },
      { id: 'out', type: 'mqtt out', broker: 'to', qos: '1' },
    ]);
    await Promise.all(['in', 'out'].map((id) => red.status(id, /\.connected/)));
    return { from, pid: red.pid };
  },

  /** It runs inside the source's broker, so its figures include that broker's own work. */
  async "Mosquitto's bridge"(stage, to) {
    const from = await stage.mosquitto(
      'connection bench',
      `address 127.0.0.1:${to.port}`,
      'notifications false',
      `topic ${FILTER} out 1`,
    );
    await until(() => to.log.includes('.bench '), 'the bridge to connect');
    return { from, pid: from.pid };
  },
};

const RELAY_NAMES = Object.keys(RELAYS);

/** Gives `{ pid, publisher, subscriber }`. */
async function startRelay(stage, name) {
  const to = await stage.mosquitto();
  const subscriber = await stage.subscriber(to, FILTER);
  const { from, pid } = await RELAYS[name](stage, to);
  return { pid, subscriber, publisher: await stage.publisher(from, ['bench/line1/speed']) };
}

/** The same for each relay, by name. */
async function startRelays(stage) {
  const relays = {};
  for (const name of RELAY_NAMES) relays[name] = await startRelay(stage, name);
  return relays;
}

module.exports = { RELAY_NAMES, startRelay, startRelays };
