const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const fs = require('node:fs');
const { setTimeout: sleep } = require('node:timers/promises');
const { connectAsync } = require('mqtt');
const { looksLikeText } = require('../../../dist/lib/message/body');
const { fromPublication } = require('../../../dist/sandbox/amlen/mqtt/convert');
const { startPeer } = require('../../../test/connectors/amlen/peer');
const { statesOf } = require('../../../test/e2e/exactly-once/paths');
const { putOn, takeFrom } = require('../../../test/support/sandbox-messages');
const { until } = require('../../../test/support/wait');
const { amlenBroker, startRules } = require('../support/bridges');
const { printTarget, shown } = require('../support/figures');
const { familyOf, memoryMegabytes } = require('../support/usage');

const SIZE = 4 * 1024 * 1024;
const MESSAGES = 100;
const WATCH_MS = 10_000;
/** As docs/delivery.md states it. */
const LIMIT_MB = 200;

/** Each gives what sends the messages, and freezes the rule's destination. */
const WAYS = {
  5: async (stage, broker, mq) => {
    mq.define('R0');
    return { publisher: await stage.publisher(broker, ['R0/large'], SIZE), freeze: () => mq.freeze() };
  },
  3: (_stage, broker, mq) => ({ publisher: mq.publisher(['R0'], SIZE), freeze: () => broker.freeze() }),
};

async function againstFrozen(stage) {
  for (const type of [5, 3]) {
    const [broker, mq] = [await stage.mosquitto(), await stage.queueManager()];
    mq.mqsc(
      `ALTER QMGR MAXMSGL(${2 * SIZE})\nALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MAXMSGL(${2 * SIZE})`,
    );
    const { publisher, freeze } = await WAYS[type](stage, broker, mq);
    const { pid } = await startRules(stage, broker, mq, [[type, 'R0']]);
    await publisher.sendAll(1);
    await sleep(WATCH_MS / 5);

    const before = memoryMegabytes(pid);
    freeze();
    await publisher.sendAll(MESSAGES);
    let peak = 0;
    for (const end = Date.now() + WATCH_MS; Date.now() < end; await sleep(100))
      peak = Math.max(peak, memoryMegabytes(pid));
    printTarget(`the peak growth of type ${type}`, peak - before, ' MB', { most: LIMIT_MB });
    await stage.end();
  }
}

/** The most that MQ takes, less room for an RFH2. */
const LARGEST = 100 * 1024 * 1024 - 1024;
const PEAK_MB = 500;
const ARRIVAL_LIMIT_MS = 60_000;
const NAME = 'R0';

const PAYLOADS = {
  bytes: () => randomBytes(LARGEST),
  /** One character beyond Latin-1 makes V8 keep two bytes for each. */
  'wide text': () => Buffer.from(`€${randomBytes(LARGEST / 2 - 2).toString('hex')}`),
  text: () => Buffer.from(randomBytes(LARGEST / 2).toString('hex')),
};

/** By rule type. Each gives `send(payload)`, and `take()` for the data of what has arrived. */
const ENDS = {
  5: async (stage, broker, mq, qos) => {
    const [client, queue] = [await clientOf(stage, broker), mq.define(NAME)];
    return { send: (payload) => client.publishAsync(NAME, payload, { qos }), take: () => dataIn(queue) };
  },
  3: async (stage, broker, mq, qos) => {
    const [client, arrived] = [await clientOf(stage, broker), []];
    await client.on('message', (_topic, payload) => arrived.push(payload)).subscribeAsync(NAME, { qos });
    mq.define(NAME);
    return { send: (payload) => putPayload(mq, payload), take: () => arrived.splice(0) };
  },
  10: (_stage, _broker, mq) => {
    const [from, to] = [amlenQueue(mq), mq.define(NAME)];
    const send = (payload) =>
      from.put(fromPublication({ topic: NAME, payload, qos: 2, retain: false })).commit();
    return { send, take: () => dataIn(to) };
  },
  12: (_stage, { peer }, mq) => {
    mq.define(NAME);
    const take = () => peer.frames.splice(0).flatMap(({ body }) => body ?? []);
    return { send: (payload) => putPayload(mq, payload), take };
  },
};

async function brokerFor(stage, type, mq) {
  if (type === 10) return { port: mq.sandbox.amlenPort, protocol: 'native' };
  if (type !== 12) return stage.mosquitto();
  // The sandbox takes only 4 MiB from a client.
  const peer = await startPeer();
  stage.atEnd(() => peer.stop());
  return { port: peer.port, protocol: 'native', peer };
}

const isFromMq = (type) => type === 3 || type === 12;

const dataIn = (queue) => takeFrom(queue).map(({ data }) => data);

function putPayload(mq, data) {
  putOn(mq.manager, NAME, [{ data, md: { Format: looksLikeText(data) ? 'MQSTR' : '' } }]);
}

function amlenQueue({ sandbox }) {
  sandbox.amlen.defineQueue(NAME, Infinity);
  return sandbox.amlen.queues.get(NAME);
}

async function clientOf(stage, { port }) {
  const client = await connectAsync({ host: '127.0.0.1', port, protocolVersion: 5, reconnectPeriod: 0 });
  stage.atEnd(() => client.endAsync(true));
  return client;
}

function flowOf(type, delivery, deadLetter, broker, { connectionName }) {
  const amlen = (way) => ({ type: `amlen-${way}`, broker: 'broker' });
  const mq = (way) => ({ type: `mq-${way}`, connection: 'qm' });
  const [from, to] = isFromMq(type) ? [mq, amlen] : [amlen, mq];
  const rule = { name: NAME, ruleType: type, source: NAME, destination: NAME, delivery, deadLetter };
  return [
    { ...amlenBroker('broker', broker), protocol: broker.protocol ?? 'mqtt' },
    { id: 'qm', type: 'mq-connection', driver: 'ibmmq', connectionName, stateQueue: 'STATE' },
    { id: 'in', ...from('in'), wires: [['rule']] },
    { id: 'rule', type: 'mapping-rule', ...rule, wires: [['out']] },
    { id: 'out', ...to('out') },
  ];
}

const statusMegabytes = (pid, field) =>
  (new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1] * 1024) /
  1e6;

/**
 * Sampling would miss a short peak, so this adds to the present PSS how far each process's resident memory has
 * been above its present one, which Linux records. It counts their peaks as if they had come together.
 */
function peakMegabytes(pid) {
  const above = (member) => statusMegabytes(member, 'VmHWM') - statusMegabytes(member, 'VmRSS');
  return familyOf(pid).reduce((sum, member) => sum + above(member), memoryMegabytes(pid));
}

const resetPeaks = (pid) =>
  familyOf(pid).forEach((member) => fs.writeFileSync(`/proc/${member}/clear_refs`, '5'));

/** Starts one rule with servers of its own, and passes a small message through it. */
async function startRule(stage, type, delivery, deadLetter = '') {
  const mq = await stage.queueManager();
  const broker = await brokerFor(stage, type, mq);
  mq.mqsc(
    'ALTER QMGR MAXMSGL(104857600)\nALTER CHANNEL(DEV.APP.SVRCONN) CHLTYPE(SVRCONN) MAXMSGL(104857600)',
  );
  mq.define('STATE');
  const isExact = delivery === 'exactly-once';
  const { send, take } = await ENDS[type](stage, broker, mq, isExact ? 2 : 1);
  const red = await stage.nodeRed(flowOf(type, delivery, deadLetter, broker, mq));
  await red.running('rule');
  const carry = async (payload) => {
    await send(payload);
    let arrived = [];
    for (
      const end = Date.now() + ARRIVAL_LIMIT_MS;
      arrived.length === 0 && Date.now() < end;
      arrived = take()
    )
      await sleep(100);
    assert.equal(arrived.length, 1, `${arrived.length} messages arrived in place of one.`);
    // On MQ it follows an RFH2.
    const start = isFromMq(type) ? 0 : arrived[0].readUInt32LE(8);
    assert.ok(arrived[0].subarray(start).equals(payload), 'The message arrived changed.');
    await sleep(1000);
  };
  await carry(Buffer.from('This starts every process.'));
  assert.equal(statesOf(red).length, Number(isExact), `The rule was not ${delivery}.`);
  resetPeaks(red.pid);
  return { red, broker, send, carry };
}

async function oneMessage(stage, type, form, delivery = 'at-least-once') {
  const { red, carry } = await startRule(stage, type, delivery);
  const before = memoryMegabytes(red.pid);
  await carry(PAYLOADS[form]());
  printTarget(`the peak of type ${type} (${form}, ${delivery})`, peakMegabytes(red.pid), ' MB', {
    most: PEAK_MB,
  });
  const children = memoryMegabytes(familyOf(red.pid).slice(1));
  console.log(`    All had ${shown(before)} MB before. The children have ${shown(children)} MB afterwards.`);
  await stage.end();
}

/** Without `deadLetter` it must hold the rule, and with it arrive there whole. */
async function tooLong(stage, type, delivery, deadLetter) {
  const { red, broker, send } = await startRule(stage, type, delivery, deadLetter);
  const [payload, dead] = [randomBytes(2 * LARGEST), []];
  if (deadLetter) {
    const client = await clientOf(stage, broker);
    await client.on('message', (_topic, data) => dead.push(data)).subscribeAsync(deadLetter, { qos: 1 });
  }
  await send(payload);
  if (deadLetter) {
    await until(() => dead.length > 0, 'the dead letter');
    assert.ok(dead[0].equals(payload), 'The dead letter arrived changed.');
  } else {
    await red.status('rule', 'held MESSAGE_HELD');
    await red.logged(/over the limit of 100 MiB/);
  }
  await sleep(1000);
  const what = `the peak of type ${type} (200 MiB, ${delivery}, ${deadLetter ? 'dead-lettered' : 'held'})`;
  printTarget(what, peakMegabytes(red.pid), ' MB', { most: PEAK_MB });
  await stage.end();
}

const PARTS = {
  frozen: againstFrozen,
  peak: async (stage) => {
    for (const type of [5, 3]) await oneMessage(stage, type, 'bytes');
  },
  text: async (stage) => {
    for (const form of ['text', 'wide text']) for (const type of [5, 3]) await oneMessage(stage, type, form);
  },
  'exactly-once': async (stage) => {
    for (const type of [5, 3]) await oneMessage(stage, type, 'bytes', 'exactly-once');
  },
  'too-long': async (stage) => {
    for (const type of [5, 10])
      for (const delivery of ['at-least-once', 'exactly-once']) await tooLong(stage, type, delivery);
    await tooLong(stage, 5, 'at-least-once', 'dead');
  },
  native: async (stage) => {
    for (const delivery of ['at-least-once', 'exactly-once']) await oneMessage(stage, 10, 'bytes', delivery);
    await oneMessage(stage, 12, 'bytes');
  },
};

exports.title = `${MESSAGES} messages of 4 MiB against a frozen destination, and the peak PSS for one of 100 MiB`;

exports.parts = Object.keys(PARTS);

exports.run = async (stage, parts) => {
  for (const part of parts) await PARTS[part](stage);
};
