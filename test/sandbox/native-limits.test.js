// What cannot be asked of a real Amlen: it needs the sandbox's controls, or Amlen has no defined answer.
const assert = require('node:assert/strict');
const { once } = require('node:events');
const { mock } = require('node:test');
const mqtt = require('mqtt');
const codec = require('../../dist/lib/connectors/amlen/codec');
const { startSandbox } = require('../../dist/sandbox/sandbox');
const support = require('../support/queue-manager');
const { rest, seen, sendAll } = require('./amlen-rig');
const { dial, greet } = require('./native-peer');

const { ACTION, FLAG, ITEM_TYPE, RC } = codec;
const QUEUE = { queue: 'DemoQueue' };

async function sessionAt(port, clientId, mode, login) {
  const peer = await greet(port);
  assert.equal(await peer.connect(clientId, login), RC.ok);
  await peer.start();
  return peer.session(mode);
}

const mqttAt = (port, options) =>
  mqtt.connectAsync({ host: '127.0.0.1', port, reconnectPeriod: 0, ...options });

describe("The sandbox's native protocol", () => {
  let sandbox;
  let sessions = 0;
  const session = (mode) => sessionAt(sandbox.amlenPort, `client${++sessions}`, mode);
  beforeEach(async () => (sandbox = await startSandbox({ amlenPort: 0, mqPort: 0 })));
  afterEach(() => (mock.timers.reset(), sandbox.close()));

  const onSession = (action, parts) =>
    codec.encodeFrame({ action, itemType: ITEM_TYPE.session, item: 1, ...parts });
  const toQueue = [codec.int8(1), codec.string('DemoQueue')];
  const charProperty = new codec.Encoder().name('c').value({ type: 'char', value: 'c' }).finish();
  const BAD_FRAMES = {
    'an empty frame': Buffer.alloc(4),
    'a frame of 2 GiB': Buffer.from('7fffffff', 'hex'),
    'a frame shorter than its header': Buffer.from('000000020202', 'hex'),
    'a second hello': codec.encodeFrame({ action: ACTION.hello, itemType: ITEM_TYPE.connection }),
    'a field of the wrong type': onSession(ACTION.sendToWait, { fields: toQueue.toReversed() }),
    'a damaged block in a request': onSession(ACTION.createProducer, { properties: Buffer.from([0xff]) }),
    'a miscounted ack list': onSession(ACTION.ackWait, { fields: [codec.int32(2), codec.int64(0)] }),
    'a char property with an expiry': onSession(ACTION.sendToWait, {
      fields: toQueue,
      flags: FLAG.expires,
      properties: charProperty,
    }),
    'an XA request with no xid': onSession(ACTION.xaPrepare),
  };

  for (const [what, bytes] of Object.entries(BAD_FRAMES)) {
    it(`ends one connection alone at ${what}, and takes its messages back`, async () => {
      const [offender, bystander] = [await session(), await session()];
      await bystander.send(QUEUE, 'a');
      await (await offender.consume(QUEUE)).receive(1);
      offender.peer.socket.write(bytes);
      await offender.peer.closed;
      assert.deepEqual(seen(await (await bystander.consume(QUEUE)).receive(1)), ['a+']);
    });
  }

  it('wants hello first, and reads one that comes a byte at a time', async () => {
    const rude = dial(sandbox.amlenPort);
    rude.socket.write(onSession(ACTION.commit));
    await rude.closed;
    const slow = dial(sandbox.amlenPort);
    const fields = [codec.string('a'), codec.string('b'), codec.int32(0)];
    for (const byte of codec.encodeFrame({ action: ACTION.hello, itemType: ITEM_TYPE.connection, fields }))
      await new Promise((resolve) => slow.socket.write(Buffer.from([byte]), () => setImmediate(resolve)));
    assert.equal((await slow.next(() => true)).fields[0].value, RC.ok);
  });

  it('refuses an unknown way of sharing, and survives a selector that divides by zero', async () => {
    const [topic, client] = [{ topic: 't' }, await session()];
    const consumer = await client.consume(topic, { selector: 'n / 0 = 1 OR n IS NULL' });
    await client.send(topic, 'a', { properties: { n: 1 } });
    assert.deepEqual(await rest(consumer, client, topic), []);
    assert.equal((await client.consume(topic, { name: 's', shared: 'Odd' })).rc, RC.notValidNow);
  });

  it('keeps nothing, with rc 0, if a commit overtakes a persistent topic send', async () => {
    const [topic, writer, reader] = [{ topic: 't' }, await session({ transacted: true }), await session()];
    const consumer = await reader.consume(topic);
    writer.peer.socket.cork();
    const replies = [writer.send(topic, 'overtaken'), writer.commit().then(({ rc }) => rc)];
    writer.peer.socket.uncork();
    assert.deepEqual(await Promise.all(replies), [RC.ok, RC.ok]);
    assert.deepEqual(await rest(consumer, reader, topic), []);
  });

  it('leaves messages on the queue while their consumer is not reading its socket', async () => {
    const [stalled, other] = [await session(), await session()];
    await stalled.consume(QUEUE);
    stalled.peer.socket.pause();
    await sendAll(other, QUEUE, Array(10).fill(Buffer.alloc(4_000_000)));
    const consumer = await other.consume(QUEUE, { cache: 0 });
    assert.equal((await consumer.receive(1))[0].deliveries, 0);
    stalled.peer.socket.destroy();
  });

  it('counts no more than 63 redeliveries', async () => {
    const client = await session();
    await client.send(QUEUE, 'a');
    const consumer = await client.consume(QUEUE);
    for (let round = 0; round < 65; round++) {
      await client.recover(...(await consumer.receive(1)));
      client.resume();
    }
    assert.equal((await consumer.receive(1))[0].deliveries, 63);
  });

  it('pings a silent client after 60 s at the least, and drops it a fifth of that later', async () => {
    mock.timers.enable({ apis: ['setTimeout'] });
    const peer = await greet(sandbox.amlenPort, { keepAlive: 5 });
    mock.timers.tick(59_999);
    await peer.connect('idle');
    assert.deepEqual(peer.unread, []);
    mock.timers.tick(60_000);
    await peer.next((frame) => frame === 'ping');
    mock.timers.tick(12_000);
    await peer.closed;
  });

  it('keeps from MQTT the id of a native client, connected or with a durable subscription', async () => {
    const client = await sessionAt(sandbox.amlenPort, 'taken');
    await assert.rejects(mqttAt(sandbox.amlenPort, { clientId: 'taken' }), { code: 2 });
    await client.consume({ topic: 't' }, { name: 's' });
    await client.peer.disconnect();
    await assert.rejects(mqttAt(sandbox.amlenPort, { clientId: 'taken' }), { code: 2 });
  });
});

describe("The tests' controls over the sandbox's Amlen side", () => {
  it('set logins, queues and limits, show depths, and drop connections', async () => {
    const sandbox = await support.startSandbox({ amlenQueues: { Small: 1 }, amlenLogins: { app: 'secret' } });
    const { amlenPort } = sandbox;
    try {
      assert.equal(await (await greet(amlenPort)).connect('anonymous'), RC.notAuthenticated);
      await assert.rejects(mqttAt(amlenPort, { username: 'app', password: 'wrong' }), { code: 5 });
      const session = await sessionAt(amlenPort, 'n', {}, { userid: 'app', password: 'secret' });
      const client = await mqttAt(amlenPort, {
        clientId: 'm',
        clean: false,
        username: 'app',
        password: 'secret',
      });

      assert.deepEqual(await sendAll(session, { queue: 'Small' }, ['a', 'b']), [0, RC.destinationFull]);
      await sandbox.defineAmlenQueue('Small', 2);
      await session.send({ queue: 'Small' }, 'b');
      assert.deepEqual([await sandbox.amlenDepth('Small'), await sandbox.amlenDepth('DemoQueue')], [2, 0]);

      await client.subscribeAsync('other', { qos: 1 });
      await session.consume({ topic: 't/#' }, { name: 's' });
      await sandbox.limitAmlenSubscriptions(1);
      assert.deepEqual(await sendAll(session, { topic: 't' }, ['a', 'b']), [0, RC.destinationFull]);
      assert.deepEqual(await sandbox.amlenSubscriptions(), [
        { protocol: 'mqtt', clientId: 'm', name: undefined, filter: 'other', durable: true, depth: 0 },
        { protocol: 'native', clientId: 'n', name: 's', filter: 't/#', durable: true, depth: 1 },
      ]);

      await Promise.all([once(client, 'close'), session.peer.closed, sandbox.dropAmlenConnections()]);
      await client.endAsync(true);
    } finally {
      await sandbox.stop();
    }
  });
});
