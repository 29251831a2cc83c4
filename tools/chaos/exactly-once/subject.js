// A stream over each exactly-once protocol, and one at-least-once stream as a control.
const { BATCH_RULES, batchFlow, batchStreams } = require('../batches');
const parts = require('../flow-parts');
const { Stream } = require('../stream');
const { AMLEN_QUEUE } = require('../world');
const { audit } = require('./audit');
const { FAULTS } = require('./faults');

const { CLIENT_ID, chain, rule, amlenIn, amlenOut, mqIn, mqOut } = parts;

const STATE_QUEUE = 'STATE';
const CONTROL = 'control';
/** The ids of the rules, and of the in-nodes that read for themselves. */
const EXACT_RULES = [
  ...['up', 'up-old', 'up-native', 'down', 'down-old', 'down-native'],
  ...['there', 'back', 'local', 'across', 'spread', 'keyed', ...BATCH_RULES],
];
/** How many of its latest messages the repeating publisher sends again with each new lot. */
const REPEATS = 5;

async function streams(world) {
  const [first, second] = world.managers;
  world.qos = 2;
  for (const manager of world.managers) await world.limit(manager, STATE_QUEUE);

  // A source gives a stream's `carry`. A destination is given what to do with each text.
  async function fromTopic(topic, { port, qos } = {}) {
    const publish = await world.publisher(topic, port);
    return (texts) => publish(topic, texts, qos);
  }
  const fromQueue = (queue) => world.putter(queue);
  const topic = (filter, port) => (onText) => world.subscribe(filter, onText, port);
  const queue =
    (name, managers = [first]) =>
    (onText) =>
      Promise.all(managers.map((manager) => world.empty(manager, name, onText)));
  async function streamOf(name, share, source, destination, { dead, ...more } = {}) {
    const stream = new Stream(name, share, { carry: await source, takesPoison: Boolean(dead), ...more });
    await destination((text) => stream.account.arrive(text));
    await dead?.((text) => stream.account.deadLetter(text));
    return stream;
  }

  const publishKeyed = await fromTopic('keyed', { qos: 1 });
  let latest = [];
  function repeating(texts) {
    const again = latest;
    latest = texts.slice(-REPEATS);
    return publishKeyed([...again, ...texts]);
  }

  const port = first.amlenPort;
  const exact = await Promise.all([
    streamOf('MQTT 5 to MQ', 0.15, fromTopic('up'), queue('UP'), { dead: topic('dead/up') }),
    streamOf('MQTT 3.1.1 to MQ', 0.1, fromTopic('up-old'), queue('UP.OLD'), { dead: topic('dead/up-old') }),
    streamOf('native to MQ', 0.1, fromTopic('up-native', { port }), queue('UP.NATIVE'), {
      dead: topic('dead/up-native', port),
    }),
    streamOf('MQ to MQTT 5', 0.06, fromQueue('DOWN'), topic('down/+'), { dead: queue('DEAD') }),
    // It commits for each message.
    streamOf('MQ to MQTT 3.1.1', 0.005, fromQueue('DOWN.OLD'), topic('down-old')),
    streamOf('MQ to native', 0.05, fromQueue('DOWN.NATIVE'), topic('down-native', port), {
      dead: queue('DEAD.NATIVE'),
    }),
    streamOf('MQ to an Amlen queue to MQ', 0.04, fromQueue('THERE'), queue('BACK')),
    streamOf('MQ to MQ, one connection', 0.04, fromQueue('LOCAL'), queue('LOCAL.OUT'), {
      dead: queue('DEAD.LOCAL'),
    }),
    streamOf('MQ to MQ, two connections', 0.045, fromQueue('ACROSS'), queue('ACROSS.OUT', [second]), {
      dead: queue('DEAD.ACROSS'),
    }),
    streamOf('MQTT to two queue managers', 0.08, fromTopic('spread'), queue('SPREAD', [first, second]), {
      isOrdered: false,
    }),
    streamOf('QoS 1 with repeats and keys to MQ', 0.08, repeating, queue('KEYED')),
  ]);
  exact.push(...(await batchStreams(world)));
  for (const stream of exact) stream.isExact = true;
  // The others have all the messages that were asked for, and these are extra.
  const control = await streamOf('control: at least once', 0.03, fromTopic(CONTROL), queue('CONTROL'), {
    readsMqtt: true,
    isControl: true,
  });
  return [...exact, control];
}

/** `edits` changes two rules, and `touches` a node on the way of most. */
function flow({ wires, mqSettings }, { edits, touches }) {
  const check = (id) => parts.check(`${id}-check`, touches);
  const up = (id, server, queue, more) =>
    chain(
      amlenIn(`${id}-in`, server),
      rule(id, 1, id, queue, { deadLetter: `dead/${id}`, ...more }),
      check(id),
      mqOut(`${id}-out`),
    );
  const down = (id, queue, server, topic, deadLetter) =>
    chain(
      mqIn(`${id}-in`),
      rule(id, 3, queue, topic, { deadLetter }),
      check(id),
      amlenOut(`${id}-out`, server),
    );
  const mqToMq = (id, queue, server) =>
    chain(
      { ...mqIn(id), kind: 'queue', source: queue, deadLetter: `DEAD.${queue}` },
      check(id),
      mqOut(`${id}-out`, server, { kind: 'queue', destination: `${queue}.OUT` }),
    );
  const nodes = [
    parts.broker('source', wires.source, { mqttVersion: '5' }),
    parts.broker('destination', wires.destination, { mqttVersion: '5' }),
    parts.broker('old-source', wires.source, { mqttVersion: '3.1.1', clientId: 'reader' }),
    parts.broker('old-destination', wires.destination, { mqttVersion: '3.1.1', clientId: 'writer' }),
    parts.broker('amlen', wires.amlen, { protocol: 'native' }),
    ...['first', 'second'].map((id) =>
      parts.connection(id, wires[id], { stateQueue: STATE_QUEUE, ...mqSettings }),
    ),
    ...up('up', 'source', 'UP', { maxMessages: 5000 + edits }),
    ...up('up-old', 'old-source', 'UP.OLD'),
    ...up('up-native', 'amlen', 'UP.NATIVE'),
    ...down('down', 'DOWN', 'destination', `down/${edits}`, 'DEAD'),
    ...down('down-old', 'DOWN.OLD', 'old-destination', 'down-old', ''),
    ...down('down-native', 'DOWN.NATIVE', 'amlen', 'down-native', 'DEAD.NATIVE'),
    ...parts.thereAndBack(AMLEN_QUEUE),
    ...mqToMq('local', 'LOCAL', 'first'),
    ...mqToMq('across', 'ACROSS', 'second'),
    ...parts.spread(),
    ...chain(
      amlenIn('keyed-in', 'source'),
      rule('keyed', 1, 'keyed', 'KEYED', { idempotencyKey: 'payload' }),
      mqOut('keyed-out'),
    ),
    ...batchFlow(touches),
    ...chain(
      amlenIn('control-in', 'source'),
      rule(CONTROL, 1, CONTROL, 'CONTROL', { delivery: 'at-least-once' }),
      mqOut('control-out'),
    ),
  ];
  return nodes.map((node) => (EXACT_RULES.includes(node.id) ? { ...node, delivery: 'exactly-once' } : node));
}

const exactlyOnce = {
  streams,
  flow,
  faults: FAULTS,
  ready: ({ red }) => red.running(...EXACT_RULES, CONTROL),
  audit: (context, passMarkers) =>
    audit(context, passMarkers, { rules: EXACT_RULES, stateQueue: STATE_QUEUE }),
  rivalId: `${CLIENT_ID}-up`,
  /** By queue manager, a queue that each rule has open. */
  queues: [
    [
      ...['UP', 'UP.OLD', 'UP.NATIVE', 'DOWN', 'DOWN.OLD', 'DOWN.NATIVE', 'THERE', 'BACK', 'LOCAL', 'ACROSS'],
      ...['KEYED', 'JOINED', 'READINGS', 'PARTS', 'WHOLES', 'CONTROL'],
    ],
    ['ACROSS.OUT', 'SPREAD'],
  ],
};

module.exports = { exactlyOnce };
