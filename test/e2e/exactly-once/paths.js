// Each protocol of exactly-once delivery, as the two ends of a flow on a rig.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { bodyOf, row, amlenIn, amlenOut, mqIn, mqOut } = require('../rig');

/** Under the least that any Mosquitto takes at QoS 2. */
const BURST = 10;

const BROKERS = {
  native: (rig) => ({ port: rig.mq.amlenPort, protocol: 'native' }),
  'MQTT 5': (rig) => ({ port: rig.mosquitto.port, mqttVersion: '5' }),
  'MQTT 3.1.1': (rig) => ({ port: rig.mosquitto.port, mqttVersion: '3.1.1' }),
};

/** By name: the protocols of its source and its destination. `MQ 2` is a second queue manager. */
const PATHS = Object.fromEntries(
  [
    ...Object.keys(BROKERS).flatMap((broker) => [
      [broker, 'MQ'],
      ['MQ', broker],
    ]),
    ['MQ', 'MQ'],
    ['MQ', 'MQ 2'],
  ].map(([from, to]) => [`${from} to ${to}`, { from, to }]),
);

let clients = 0;

/** A QoS 2 subscriber in a durable session. `texts` are what it has been given. */
async function listen(rig, port, filter) {
  const client = await rig.client({ port, protocolVersion: 4, clean: false, clientId: `judge-${++clients}` });
  const texts = [];
  client.on('message', (_topic, payload) => texts.push(String(payload)));
  await client.subscribeAsync(filter, { qos: 2 });
  return async () => [...texts];
}

async function brokerEnd(rig, port, role) {
  const name = `${rig.name}/${role}`;
  const dead = `${rig.name}/dead`;
  if (role === 'to') return { kind: 'topic', name, texts: await listen(rig, port, name) };
  const publisher = await rig.client({ port, protocolVersion: 4 });
  async function send(payloads, options) {
    for (let sent = 0; sent < payloads.length; sent += BURST) {
      const burst = payloads.slice(sent, sent + BURST);
      await Promise.all(burst.map((payload) => publisher.publishAsync(name, payload, { qos: 2, ...options })));
    }
  }
  return { kind: 'topic', name, send, dead, deadTexts: await listen(rig, port, dead) };
}

async function mqEnd(rig, role, queueManager) {
  const [name, dead] = [role, 'dead'].map((suffix) => `${rig.name}.${suffix}`.toUpperCase());
  const mq = queueManager ? rig.mq.on(queueManager) : rig.mq;
  const define = (queue, attributes = 'MAXDEPTH(100000)') =>
    rig.mq.mqsc(`${queueManager ? `* Queue manager: ${queueManager}\n` : ''}DEFINE QLOCAL(${queue}) ${attributes} REPLACE`);
  await define(name);
  if (role === 'from') await define(dead);
  return {
    kind: 'queue',
    name,
    mq,
    dead,
    define,
    send: (payloads, md) => rig.put(name, payloads, md),
    texts: async () => (await mq.browse(name)).map((message) => String(bodyOf(message))),
    // Each ends with the original bytes, which the tests keep to three characters.
    deadTexts: async () => (await mq.browse(dead)).map(({ data }) => String(data).slice(-3)),
  };
}

/** Makes the queues and clients of one path, under the rig's present name. */
async function openPath(rig, name) {
  const { from, to } = PATHS[name];
  const broker = (BROKERS[from] ?? BROKERS[to])?.(rig);
  const stateQueue = await rig.queue('STATE');
  const source = await (from === 'MQ' ? mqEnd(rig, 'from') : brokerEnd(rig, broker.port, 'from'));
  const destination = await (BROKERS[to] ? brokerEnd(rig, broker.port, 'to') : mqEnd(rig, 'to', to === 'MQ 2' && 'QM2'));
  const servers = rig.servers({ broker: { ...broker, clientId: rig.name }, qm: { stateQueue } });
  if (to === 'MQ 2') {
    await destination.define(stateQueue);
    servers.push({ ...servers[1], id: 'qm2', queueManager: 'QM2' });
  }
  const inNode = (more) =>
    (from === 'MQ' ? mqIn : amlenIn)({ kind: source.kind, source: source.name, delivery: 'exactly-once', ...more });
  const outNode = (more) =>
    (BROKERS[to] ? amlenOut : mqOut)({
      kind: destination.kind,
      destination: destination.name,
      ...(to === 'MQ 2' && { connection: 'qm2' }),
      ...more,
    });
  const arrived = async (count) => {
    let texts;
    await rig.red.until(
      async () => (texts = await destination.texts()).length >= count,
      () => `${count} messages, not ${texts.length}`,
    );
    return texts;
  };
  return {
    from,
    to,
    source,
    destination,
    stateQueue,
    servers,
    inNode,
    outNode,
    arrived,
    /** The flow from its in-node, through `between`, to its out-node. */
    flow: (between = [], reader, writer) => [...servers, ...row(inNode(reader), ...between, outNode(writer))],
    /** Restarts the flow and sends `markers` through it. Any repeat would arrive before what they become. */
    async assertExactly(expected, markers = ['end'], become = markers) {
      await arrived(expected.length);
      await rig.red.deploy([], 'reload');
      await source.send(markers);
      await rig.red.until(async () => (await destination.texts()).includes(become.at(-1)), 'the marker');
      assert.deepEqual(await destination.texts(), [...expected, ...become]);
    },
  };
}

/** What Node-RED's registry lists. */
function statesOf(red) {
  const file = path.join(red.userDir, 'amlen-mq-states.json');
  return fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, 'utf8')).states : [];
}

/** Deletes the flow, and waits until its states are settled and removed. */
async function removeFlow(rig) {
  await rig.red.deploy([]);
  await rig.red.until(
    () => statesOf(rig.red).length === 0,
    () => `no state, but ${JSON.stringify(statesOf(rig.red))}`,
  );
}

module.exports = { PATHS, openPath, removeFlow, statesOf };
