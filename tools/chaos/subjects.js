// What a run puts to the test: a flow, and the streams of numbered messages that cross it.
const { WINDOW } = require('../../dist/lib/engine/window');
const { audit } = require('./audit');
const { BATCH_RULES, batchFlow, batchStreams } = require('./batches');
const { UNHELD_FLOW, unheldStreams } = require('./clean-stop');
const { FIRST_SHAPE, RULES, editedFlow, editedStreams } = require('./edited-rules');
const { exactlyOnce } = require('./exactly-once/subject');
const { FAULTS } = require('./faults');
const parts = require('./flow-parts');
const { Stream } = require('./stream');
const { AMLEN_QUEUE } = require('./world');

const { HOST, CLIENT_ID, PATIENCE_SECONDS, chain, rule, amlenIn, amlenOut, mqIn, mqOut } = parts;

async function publishing(world, topic) {
  const publish = await world.publisher(topic);
  return (texts) => publish(topic, texts);
}

/** The rules that edits and a clean stop strike, beside one in each direction that they must leave alone. */
const edited = {
  async streams(world) {
    const [first] = world.managers;
    const up = new Stream('up: MQTT to MQ', 0.15, {
      carry: await publishing(world, 'up/orders'),
      readsMqtt: true,
      takesPoison: true,
    });
    await world.empty(first, 'UP', (text) => up.account.arrive(text));
    await world.subscribe('dead/up', (text) => up.account.deadLetter(text));

    const down = new Stream('down: MQ to MQTT', 0.07, {
      carry: await world.putter('DOWN'),
      takesPoison: true,
    });
    await world.subscribe('down/+', (text) => down.account.arrive(text));
    await world.empty(first, 'DEAD', (text) => down.account.deadLetter(text));

    return [up, down, ...(await editedStreams(world)), ...(await unheldStreams(world))];
  },

  /** `edits` changes the rules, and `touches` a node between a rule and its out-node. `shape` is for `editedFlow`. */
  flow(world, { edits, touches, shape = FIRST_SHAPE }) {
    const broker = (id, more) => parts.broker(id, world.wires[id], more);
    const connection = (id) => parts.connection(id, world.wires[id]);
    const check = (id) => parts.check(id, touches);
    return [
      broker('source'),
      broker('destination'),
      broker('amlen', { protocol: 'native' }),
      connection('first'),
      connection('second'),
      ...chain(
        amlenIn('up-in', 'source'),
        rule('up', 5, 'up', 'UP', { deadLetter: 'dead/up', maxMessages: 5000 + edits }),
        check('up-check'),
        mqOut('up-out'),
      ),
      ...chain(
        mqIn('down-in'),
        rule('down', 3, 'DOWN', `down/${edits}`, { deadLetter: 'DEAD' }),
        check('down-check'),
        amlenOut('down-out', 'destination'),
      ),
      ...editedFlow(world, shape),
      ...UNHELD_FLOW,
    ];
  },

  ready: ({ red }) => red.running('up', 'down', 'qos0', ...Object.values(RULES)),
  faults: FAULTS,
  // There is a subscription for each rule that reads a topic.
  audit: ({ world, streams }) => audit(world, streams, { Mosquitto: 3, Amlen: 1, MQ: 1 }),
};

const bridge = {
  /** Those that read from MQ have the smaller shares, since each get is a round trip to the sandbox. */
  async streams(world) {
    const [first, second] = world.managers;
    const spread = new Stream('MQTT to two queue managers', 0.05, {
      carry: await publishing(world, 'spread'),
      isOrdered: false,
    });
    for (const manager of [first, second])
      await world.empty(manager, 'SPREAD', (text) => spread.account.arrive(text));

    const native = new Stream('MQ to an Amlen queue to MQ', 0.05, {
      carry: await world.putter('THERE'),
      replay: 2 * WINDOW.count,
    });
    await world.empty(first, 'BACK', (text) => native.account.arrive(text));
    return [...(await edited.streams(world)), spread, native, ...(await batchStreams(world))];
  },

  flow: (world, version) => [
    ...edited.flow(world, version),
    ...parts.spread(),
    ...parts.thereAndBack(AMLEN_QUEUE),
    ...batchFlow(version.touches),
  ],

  ready: (world) =>
    Promise.all([edited.ready(world), world.red.running('spread', 'there', 'back', ...BATCH_RULES)]),
  faults: FAULTS,
  // There is a subscription for each rule that reads a topic.
  audit: ({ world, streams }) => audit(world, streams, { Mosquitto: 6, Amlen: 1, MQ: 1 }),
  rivalId: `${CLIENT_ID}-up`,
};

/** Node-RED's own MQTT nodes at their safest: QoS 1 and durable sessions. */
const core = {
  async streams(world) {
    const stream = new Stream('MQTT to MQTT', 1, { carry: await publishing(world, 'in'), readsMqtt: true });
    await world.subscribe('out', (text) => stream.account.arrive(text));
    return [stream];
  },

  flow({ wires }, { touches }) {
    const broker = (id) => ({
      id,
      type: 'mqtt-broker',
      broker: HOST,
      port: wires[id].port,
      clientid: `core-${id}`,
      cleansession: false,
      keepalive: PATIENCE_SECONDS,
    });
    return [
      broker('source'),
      broker('destination'),
      { id: 'in', type: 'mqtt in', broker: 'source', topic: 'in', qos: '1', wires: [['out']] },
      { id: 'out', type: 'mqtt out', name: `out ${touches}`, broker: 'destination', topic: 'out', qos: '1' },
    ];
  },

  ready: ({ red }) => Promise.all(['in', 'out'].map((id) => red.status(id, /\.connected/))),
  rivalId: 'core-source',
  faults: FAULTS,
  /** The others need MQ, or a rule. */
  kinds: [
    'kill behind a dead destination',
    'kill Node-RED',
    'frozen broker',
    'restarted broker',
    'cut sockets',
    'full deploy',
  ],
};

module.exports = { SUBJECTS: { bridge, edited, core, 'exactly-once': exactlyOnce } };
