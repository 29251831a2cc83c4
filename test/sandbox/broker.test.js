const assert = require('node:assert/strict');
const net = require('node:net');
const { generate, parser } = require('mqtt-packet');
const { WINDOW } = require('../../dist/sandbox/amlen/mqtt/outbox');
const { startSandbox } = require('../../dist/sandbox/sandbox');
const { until } = require('../support/wait');

describe("The sandbox's MQTT broker", () => {
  let sandbox;
  beforeEach(async () => (sandbox = await startSandbox({ amlenPort: 0, mqPort: 0 })));
  afterEach(() => sandbox.close());

  /** A client that acknowledges only when told to. */
  async function connect(clientId, { clean = false, acknowledge = false } = {}) {
    const socket = net.connect(sandbox.amlenPort, '127.0.0.1').on('error', () => {});
    const send = (...packets) => socket.write(Buffer.concat(packets.map((packet) => generate(packet))));
    const received = {
      publish: [],
      connack: [],
      suback: [],
      puback: [],
      pubrec: [],
      pubrel: [],
      pingresp: [],
    };
    const packets = parser().on('packet', (packet) => {
      received[packet.cmd].push(packet);
      if (acknowledge && packet.cmd === 'publish') send({ cmd: 'puback', messageId: packet.messageId });
    });
    socket.on('data', (chunk) => packets.parse(chunk));
    const have = (kind, count) =>
      until(() => received[kind].length >= count && received[kind], `${count} ${kind}`);
    async function ask(kind, ...requests) {
      const count = received[kind].length + requests.length;
      send(...requests);
      return (await have(kind, count)).at(-1);
    }
    const { sessionPresent } = await ask('connack', { cmd: 'connect', clientId, clean });
    return {
      sessionPresent,
      send,
      have,
      received,
      socket,
      ping: () => ask('pingresp', { cmd: 'pingreq' }),
      subscribe: (topic, qos = 1) =>
        ask('suback', { cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos }] }),
      publish: (payloads, { qos = 1, retain = false, dup = false } = {}) =>
        ask(
          qos === 1 ? 'puback' : 'pubrec',
          ...payloads.map((payload, index) => ({
            cmd: 'publish',
            topic: 't',
            payload,
            qos,
            retain,
            dup,
            messageId: index + 1,
          })),
        ),
    };
  }
  const numbers = (from, count) => Array.from({ length: count }, (_, index) => String(from + index));
  const payloads = (packets) => packets.map(({ payload }) => payload.toString());

  it('delivers, in order, a backlog larger than there are packet ids, across a dropped connection', async () => {
    const [total, batch] = [70000, 10000];
    sandbox.amlen.topics.policy.maxMessages = total;
    const first = await connect('reader');
    await first.subscribe('t');
    const writer = await connect('writer', { clean: true });
    for (let sent = 0; sent < total - batch; sent += batch) await writer.publish(numbers(sent, batch));

    const unacknowledged = await first.have('publish', WINDOW);
    first.send(...unacknowledged.slice(0, 10).map(({ messageId }) => ({ cmd: 'puback', messageId })));
    await first.have('publish', WINDOW + 10);
    await first.ping();
    assert.equal(first.received.publish.length, WINDOW + 10);
    first.socket.destroy();

    const second = await connect('reader', { acknowledge: true });
    await writer.publish(numbers(total - batch, batch));
    const again = await second.have('publish', total - 10);
    assert.equal(second.sessionPresent, true);
    assert.equal(payloads(again).join(), numbers(10, total - 10).join());
    assert.equal(
      again.findIndex(({ dup }) => !dup),
      WINDOW,
    );
  });

  it('holds up no publisher for subscribers that have stopped reading', async () => {
    const readers = [
      await connect('durable'),
      await connect('zero'),
      await connect('clean', { clean: true }),
    ];
    await Promise.all(readers.map((reader, index) => reader.subscribe('t', index === 1 ? 0 : 1)));
    for (const { socket } of readers) socket.pause();
    const large = numbers(0, 200).map((number) => number.padEnd(100_000));
    await (await connect('writer', { clean: true })).publish(large);
    for (const { socket, have } of readers) {
      socket.resume();
      assert.deepEqual(
        payloads(await have('publish', 200)).map((text) => text.trim()),
        numbers(0, 200),
      );
    }
  });

  for (const [qos, acknowledgement] of [
    [1, 'puback'],
    [2, 'pubrec'],
  ]) {
    it(`acknowledges just what fits of a burst at QoS ${qos}, and then closes`, async () => {
      sandbox.amlen.topics.policy.maxMessages = 20;
      const reader = await connect('reader');
      await reader.subscribe('t');
      const writer = await connect('writer', { clean: true });
      const publish = (payload, index) => ({
        cmd: 'publish',
        topic: 't',
        payload,
        qos,
        messageId: index + 1,
      });
      writer.send(...numbers(0, 30).map(publish));
      await until(() => writer.socket.destroyed, 'the close');
      await reader.ping();
      assert.equal(writer.received[acknowledgement].length, 20);
      assert.deepEqual(payloads(reader.received.publish), numbers(0, 20));
    });
  }

  it('publishes a repeated QoS 2 message once', async () => {
    const [reader, writer] = [await connect('reader'), await connect('writer')];
    await reader.subscribe('t');
    await writer.publish(['once'], { qos: 2 });
    await writer.publish(['once'], { qos: 2, dup: true });
    await writer.publish(['end']);
    assert.deepEqual(payloads(await reader.have('publish', 2)), ['once', 'end']);
  });

  it('refuses 33 levels, and forgets a clean session when its connection ends', async () => {
    const client = await connect('client', { clean: true });
    const deep = 'a/'.repeat(32);
    assert.deepEqual((await client.subscribe(deep)).granted, [0x80]);
    await client.subscribe('t');
    assert.equal(sandbox.amlen.topics.subscriptions.size, 1);
    client.send({ cmd: 'publish', topic: deep, payload: 'x', qos: 1, messageId: 1 });
    await until(() => sandbox.amlen.topics.subscriptions.size === 0, 'the session to end');
    assert.deepEqual(client.received.puback, []);
  });

  it('forgets a session, with its backlog, at a clean connect', async () => {
    const writer = await connect('writer', { clean: true });
    const first = await connect('reader');
    await first.subscribe('t');
    await writer.publish(['old']);
    await first.have('publish', 1);
    await connect('reader', { clean: true });
    const again = await connect('reader');
    await again.subscribe('t');
    await writer.publish(['new']);
    assert.deepEqual([again.sessionPresent, payloads(await again.have('publish', 1))], [false, ['new']]);
  });

  it('sends a retained message first, and one copy for each subscription that matches', async () => {
    const writer = await connect('writer', { clean: true });
    await writer.publish(['retained'], { retain: true });
    const reader = await connect('reader');
    await reader.subscribe('t');
    await reader.have('publish', 1);
    await reader.subscribe('#', 2);
    await reader.have('publish', 2);
    await writer.publish(['a', 'b']);
    const all = await reader.have('publish', 6);
    assert.deepEqual(payloads(all), ['retained', 'retained', 'a', 'a', 'b', 'b']);
    assert.deepEqual(
      all.map(({ retain }) => retain),
      [true, true, false, false, false, false],
    );
  });

  it('delivers at the QoS of the subscription, to clean sessions too', async () => {
    const readers = [await connect('zero'), await connect('one'), await connect('clean', { clean: true })];
    await Promise.all(readers.map((reader, index) => reader.subscribe('t', Math.min(index, 1))));
    await (await connect('writer', { clean: true })).publish(['x'], { qos: 2 });
    const firsts = await Promise.all(readers.map(async (reader) => (await reader.have('publish', 1))[0]));
    assert.deepEqual(
      firsts.map(({ qos }) => qos),
      [0, 1, 1],
    );
  });

  it('resumes a QoS 2 exchange where it stopped', async () => {
    const first = await connect('reader');
    await first.subscribe('t', 2);
    await (await connect('writer', { clean: true })).publish(['received', 'unseen'], { qos: 2 });
    const [{ messageId }] = await first.have('publish', 2);
    first.send({ cmd: 'pubrec', messageId });
    await first.have('pubrel', 1);
    const second = await connect('reader');
    assert.deepEqual(payloads(await second.have('publish', 1)), ['unseen']);
    assert.equal(second.received.pubrel[0].messageId, messageId);
  });
});
