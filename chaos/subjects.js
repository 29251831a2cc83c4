// What a run puts to the test: a flow, and the streams of numbered messages that cross it.
const { WINDOW } = require('../dist/lib/delivery/window');
const { Account } = require('./account');
const { AMLEN_QUEUE } = require('./world');

const HOST = '127.0.0.1';
const CLIENT_ID = 'chaos';
/** Short, so that a dead connection is noticed within a round. */
const PATIENCE_SECONDS = 3;

/** `share` is its part of all messages. `replay` is how far back a repeat may reach. */
const streamOf = (name, share, more) => ({
  name,
  share,
  account: new Account(),
  isOrdered: true,
  replay: WINDOW.count,
  ...more,
});

const chain = (...nodes) =>
  nodes.map((node, at) => ({ wires: [nodes[at + 1] ? [nodes[at + 1].id] : []], ...node }));

const bridge = {
  async streams(world) {
    const [first, second] = world.managers;
    const up = streamOf('up: MQTT to MQ', 0.4, {
      send: await world.publisher('up/orders'),
      readsMqtt: true,
      takesPoison: true,
    });
    await world.empty(first, 'UP', (text) => up.account.arrive(text));
    await world.subscribe('dead/up', (text) => up.account.deadLetter(text));

    const down = streamOf('down: MQ to MQTT', 0.4, { send: await world.putter('DOWN'), takesPoison: true });
    await world.subscribe('down/+', (text) => down.account.arrive(text));
    await world.empty(first, 'DEAD', (text) => down.account.deadLetter(text));

    const spread = streamOf('MQTT to two queue managers', 0.1, {
      send: await world.publisher('spread'),
      isOrdered: false,
    });
    for (const manager of [first, second])
      await world.empty(manager, 'SPREAD', (text) => spread.account.arrive(text));

    const native = streamOf('MQ to an Amlen queue to MQ', 0.1, {
      send: await world.putter('THERE'),
      replay: 2 * WINDOW.count,
    });
    await world.empty(first, 'BACK', (text) => native.account.arrive(text));
    return [up, down, spread, native];
  },

  /** `edits` changes the rules, and `touches` a node between a rule and its out-node. */
  flow({ wires }, { edits, touches }) {
    const broker = (id, more) => ({
      id,
      type: 'amlen-broker',
      host: HOST,
      port: wires[id].port,
      clientId: CLIENT_ID,
      keepAlive: PATIENCE_SECONDS,
      ...more,
    });
    const connection = (id) => ({
      id,
      type: 'mq-connection',
      connectionName: `${HOST}(${wires[id].port})`,
      callTimeout: PATIENCE_SECONDS,
    });
    const rule = (id, ruleType, source, destination, more) => ({
      id,
      type: 'mapping-rule',
      name: id,
      ruleType,
      source,
      destination,
      ...more,
    });
    const check = (id) => ({
      id,
      type: 'function',
      outputs: 1,
      func: `if (msg.payload.startsWith('poison')) throw new Error('poison'); return msg; // ${touches}`,
    });
    const [amlenIn, amlenOut] = ['amlen-in', 'amlen-out'].map((type) => (id, server) => ({
      id,
      type,
      broker: server,
    }));
    const [mqIn, mqOut] = ['mq-in', 'mq-out'].map((type) => (id, server = 'first') => ({
      id,
      type,
      connection: server,
    }));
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
      ...chain(
        amlenIn('spread-in', 'source'),
        rule('spread', 1, 'spread', 'SPREAD', { outputs: 2, wires: [['spread-first'], ['spread-second']] }),
      ),
      mqOut('spread-first'),
      mqOut('spread-second', 'second'),
      ...chain(
        mqIn('there-in'),
        rule('there', 12, 'THERE', AMLEN_QUEUE, { allowChain: true }),
        amlenOut('there-out', 'amlen'),
      ),
      ...chain(
        amlenIn('back-in', 'amlen'),
        rule('back', 10, AMLEN_QUEUE, 'BACK', { allowChain: true }),
        mqOut('back-out'),
      ),
    ];
  },

  ready: ({ red }) => red.running('up', 'down', 'spread', 'there', 'back'),
  rivalId: `${CLIENT_ID}-up`,
};

/** Node-RED's own MQTT nodes at their safest: QoS 1 and durable sessions. */
const core = {
  async streams(world) {
    const stream = streamOf('MQTT to MQTT', 1, { send: await world.publisher('in'), readsMqtt: true });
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
  /** The others need MQ, or a rule. */
  faults: [
    'kill behind a dead destination',
    'kill Node-RED',
    'frozen broker',
    'restarted broker',
    'cut sockets',
    'full deploy',
  ],
};

module.exports = { SUBJECTS: { bridge, core } };
