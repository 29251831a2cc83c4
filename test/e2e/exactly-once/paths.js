// Each protocol of exactly-once delivery, as the two ends of a flow on a rig.
// The brokers are the rig's, or the Amlen that AMLEN_TEST_HOST and _PORT name.
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');
const { startRelay } = require('../../support/step-relay');
const { bodyOf, row, amlenIn, amlenOut, mqIn, mqOut } = require('../rig');

const { AMLEN_TEST_HOST: host, AMLEN_TEST_PORT: port = 1883 } = process.env;
const { AMLEN_TEST_USER: user, AMLEN_TEST_PASSWORD: password } = process.env;
const REAL_AMLEN = host && { host, port: Number(port), credentials: { user, password } };
/** A real server has the sessions of earlier runs. */
const RUN = REAL_AMLEN ? randomBytes(3).toString('hex') : '';

/** Under the least that any Mosquitto takes at QoS 2. */
const BURST = 10;

const at = (port) => REAL_AMLEN || { host: '127.0.0.1', port };

/** The settings of each one's `amlen-broker`. */
const BROKERS = {
  native: (rig) => ({ ...at(rig.mq.amlenPort), protocol: 'native' }),
  'MQTT 5': (rig) => ({ ...at(rig.mosquitto.port), mqttVersion: '5' }),
  'MQTT 3.1.1': (rig) => ({ ...at(rig.mosquitto.port), mqttVersion: '3.1.1' }),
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
const relays = [];

const closeRelays = () => relays.splice(0).forEach((relay) => relay.close());

/** An MQTT.js client, in a durable session unless `options` say otherwise. */
function clientOf(rig, { host, port, credentials }, options) {
  const login = { username: credentials?.user, password: credentials?.password };
  const session = { protocolVersion: 4, clean: false, clientId: `judge${RUN}-${++clients}` };
  return rig.client({ host, port, ...login, ...session, ...options });
}

/** A QoS 2 subscriber. Resolves to a function that gives the payloads so far, as text. */
async function listen(rig, broker, filter) {
  const client = await clientOf(rig, broker);
  const texts = [];
  client.on('message', (_topic, payload) => texts.push(String(payload)));
  await client.subscribeAsync(filter, { qos: 2 });
  return async () => [...texts];
}

async function brokerEnd(rig, broker, base, role) {
  const name = `${base}/${role}`;
  const dead = `${base}/dead`;
  if (role === 'to') return { kind: 'topic', name, texts: await listen(rig, broker, name) };
  const publisher = await clientOf(rig, broker);
  async function send(payloads, options) {
    for (let sent = 0; sent < payloads.length; sent += BURST) {
      const burst = payloads.slice(sent, sent + BURST);
      await Promise.all(
        burst.map((payload) => publisher.publishAsync(name, payload, { qos: 2, ...options })),
      );
    }
  }
  return { kind: 'topic', name, send, dead, deadTexts: await listen(rig, broker, dead) };
}

async function mqEnd(rig, base, role, queueManager) {
  const [name, dead] = [role, 'dead'].map((suffix) => `${base}.${suffix}`.toUpperCase());
  const mq = queueManager ? rig.mq.on(queueManager) : rig.mq;
  const define = (queue, attributes = 'MAXDEPTH(100000)') =>
    rig.mq.mqsc(
      `${queueManager ? `* Queue manager: ${queueManager}\n` : ''}DEFINE QLOCAL(${queue}) ${attributes} REPLACE`,
    );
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

/**
 * Makes the queues and clients of one path, under the rig's present name. Paths that share a flow each need an
 * `id`, which ends the ids of their nodes. With `isRelayed`, the flow reaches its broker through `relay`.
 * With `isApart`, it shares no MQ process, so that a call can be held in several paths at once.
 */
async function openPath(rig, name, { id = '', isRelayed = false, isApart = false } = {}) {
  const { from, to } = PATHS[name];
  const base = `${rig.name}${id}${RUN}`;
  const broker = (BROKERS[from] ?? BROKERS[to])?.(rig);
  const relay = isRelayed && broker ? await startRelay(broker) : undefined;
  if (relay) relays.push(relay);
  const stateQueue = await rig.queue(`STATE${id}`);
  const openSource = (suffix = '') =>
    from === 'MQ' ? mqEnd(rig, base + suffix, 'from') : brokerEnd(rig, broker, base + suffix, 'from');
  const openDestination = (suffix = '') =>
    BROKERS[to]
      ? brokerEnd(rig, broker, base + suffix, 'to')
      : mqEnd(rig, base + suffix, 'to', to === 'MQ 2' && 'QM2');
  const [source, destination] = [await openSource(), await openDestination()];
  const servers = rig.servers({
    broker: { id: `broker${id}`, ...broker, ...relay?.address, clientId: base },
    qm: { id: `qm${id}`, stateQueue, ...(isApart && { maxProcesses: 0 }) },
  });
  if (to === 'MQ 2') {
    await destination.define(stateQueue);
    servers.push({ ...servers[1], id: `qm2${id}`, queueManager: 'QM2' });
  }
  const inNode = (more) =>
    (from === 'MQ' ? mqIn : amlenIn)({
      id: `in${id}`,
      ...(from === 'MQ' ? { connection: `qm${id}` } : { broker: `broker${id}` }),
      kind: source.kind,
      source: source.name,
      delivery: 'exactly-once',
      ...more,
    });
  const outNode = (more) =>
    (BROKERS[to] ? amlenOut : mqOut)({
      id: `out${id}`,
      ...(BROKERS[to] ? { broker: `broker${id}` } : { connection: `${to === 'MQ 2' ? 'qm2' : 'qm'}${id}` }),
      kind: destination.kind,
      destination: destination.name,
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
    id,
    from,
    to,
    broker,
    relay,
    source,
    destination,
    /** Each makes another end, with a suffix to its name. */
    openSource,
    openDestination,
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

module.exports = { BROKERS, PATHS, REAL_AMLEN, RUN, clientOf, closeRelays, openPath, removeFlow, statesOf };
