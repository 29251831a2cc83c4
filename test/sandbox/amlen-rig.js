/**
 * The server for the scenarios that the sandbox and Amlen must both pass. It is the sandbox, unless
 * AMLEN_TEST_HOST, AMLEN_TEST_PORT and AMLEN_TEST_ADMIN_URL name a server for testing, with no login. There
 * the scenarios make and delete queues, and change the limit of DemoTopicPolicy for a moment.
 */
const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const mqtt = require('mqtt');
const { xidText } = require('../../dist/lib/connectors/amlen/codec');
const { STOCK_MAX_MESSAGES } = require('../../dist/sandbox/amlen/topics');
const { startSandbox } = require('../../dist/sandbox/sandbox');
const { until } = require('../support/wait');
const { greet } = require('./native-peer');

const { AMLEN_TEST_HOST, AMLEN_TEST_PORT, AMLEN_TEST_ADMIN_URL } = process.env;

async function sandboxServer() {
  const { amlen, amlenPort, close } = await startSandbox({ amlenPort: 0, mqPort: 0 });
  return {
    host: '127.0.0.1',
    port: amlenPort,
    defineQueue: (name, max) => amlen.defineQueue(name, max),
    limitSubscriptions: (max) => (amlen.topics.policy.maxMessages = max),
    decideBranch: (xid, outcome) => amlen.branches.decide(xid, outcome),
    close,
  };
}

function realServer() {
  const url = `${AMLEN_TEST_ADMIN_URL}/ima/v1/configuration`;
  const undo = [];
  async function configure(objects) {
    const response = await fetch(url, { method: 'POST', body: JSON.stringify(objects) });
    assert.ok(response.ok, await response.text());
  }
  const limit = (MaxMessages) => configure({ TopicPolicy: { DemoTopicPolicy: { MaxMessages } } });
  return {
    host: AMLEN_TEST_HOST,
    port: Number(AMLEN_TEST_PORT),
    defineQueue(name, MaxMessages) {
      undo.push(() => fetch(`${url}/Queue/${name}?DiscardMessages=true`, { method: 'DELETE' }));
      return configure({ Queue: { [name]: { MaxMessages } } });
    },
    limitSubscriptions(max) {
      undo.push(() => limit(STOCK_MAX_MESSAGES));
      return limit(max);
    },
    async decideBranch(xid, outcome) {
      const body = JSON.stringify({ XID: xidText(xid) });
      const path = `/ima/v1/service/${outcome}/transaction`;
      const response = await fetch(AMLEN_TEST_ADMIN_URL + path, { method: 'POST', body });
      assert.ok(response.ok, await response.text());
    },
    close: () => Promise.all(undo.map((step) => step())),
  };
}

/** Call it inside a `describe`. Each test gets a server, and its clients are closed after it. */
function useAmlen() {
  let server;
  let closers;
  beforeEach(async () => {
    server = AMLEN_TEST_HOST && AMLEN_TEST_ADMIN_URL ? realServer() : await sandboxServer();
    closers = [];
  });
  afterEach(async () => {
    await Promise.all(closers.map((close) => close()));
    await server.close();
  });

  const rig = {
    name: () => `t${randomBytes(6).toString('hex')}`,
    limitSubscriptions: (max) => server.limitSubscriptions(max),
    address: () => ({ host: server.host, port: server.port }),
    xid: () => ({ formatId: 7, globalId: randomBytes(8), branch: randomBytes(2) }),
    /** As an administrator. `outcome` is "commit" or "rollback". */
    decideBranch: (xid, outcome) => server.decideBranch(xid, outcome),
    async queue(max = STOCK_MAX_MESSAGES) {
      const queue = rig.name();
      await server.defineQueue(queue, max);
      return { queue };
    },
    async greet() {
      const peer = await greet(server.port, server);
      closers.push(peer.hangUp);
      return peer;
    },
    /** A session on a connection of its own. */
    async session({ clientId = rig.name(), options, ...mode } = {}) {
      const peer = await rig.greet();
      // Amlen frees a client id a moment after its connection has closed.
      await until(async () => (await peer.connect(clientId, options)) === 0, 'the client id');
      await peer.start();
      return peer.session(mode);
    },
    /** MQTT.js, with what it has been sent in `received`. */
    async mqtt(options) {
      const { host, port } = server;
      const client = mqtt.connect({ host, port, clientId: rig.name(), reconnectPeriod: 0, ...options });
      closers.push(() => client.endAsync(true));
      const received = [];
      client.on('message', (_topic, _payload, packet) => received.push(packet));
      const closed = new Promise((resolve) => client.once('close', resolve));
      await new Promise((resolve, reject) => client.once('connect', resolve).on('error', reject));
      const receive = (count) => until(() => received.length >= count && received, `${count} messages`);
      return Object.assign(client, { closed, receive });
    },
  };
  return rig;
}

async function sendAll(session, to, bodies, parts) {
  const codes = [];
  for (const body of bodies) codes.push(await session.send(to, body, parts));
  return codes;
}

/** Each body, with a "+" for each time that it was delivered before. */
function seen(deliveries) {
  return deliveries.map(({ body, deliveries: count }) => `${body}${'+'.repeat(count)}`);
}

/** All that a consumer has yet to be sent. A last message marks the end, so that no test waits in vain. */
async function rest(consumer, sender, to, parts) {
  assert.equal(await sender.send(to, 'end', parts), 0);
  const deliveries = [];
  for (;;) {
    const [delivery] = await consumer.receive(1);
    if (String(delivery.body) === 'end') return seen(deliveries);
    deliveries.push(delivery);
  }
}

module.exports = { useAmlen, sendAll, seen, rest };
