const assert = require('node:assert/strict');
const { isFault, kindOf, take, textsOf } = require('../contract/harness');
const { GOOD_BROKER } = require('./peer');
const { outgoing, sinkOn, sourceOn, useBench } = require('./support');

const OLD = { mqttVersion: '3.1.1' };
const MAX_OPENS = 20;

describe('a broker that refuses a publish by closing', () => {
  const bench = useBench();
  const trio = (bad) => [outgoing('first'), outgoing('bad', { to: 'no', ...bad }), outgoing('last')];
  const onBad = (act) =>
    (bench.peer.script.publish = (connection, packet) =>
      packet.topic === 'no' ? act(connection, packet) : connection.answer(packet));

  /** As the delivery loop would: reopens, and writes afresh what failed with the connection. */
  async function deliver(opener, batch) {
    const outcomes = new Map();
    for (let opens = 0; outcomes.size < batch.length; opens++) {
      assert.ok(opens < MAX_OPENS, 'a reconnect loop');
      const sink = await bench.open(opener).catch(() => undefined);
      const rest = batch.filter((one) => !outcomes.has(one));
      const results = (await sink?.write(rest.map((one) => ({ ...one, message: { ...one.message } })))) ?? [];
      results.forEach(
        (result, index) => kindOf(result) !== 'connection' && outcomes.set(rest[index], result),
      );
      await sink?.close();
    }
    return batch.map((one) => outcomes.get(one));
  }

  for (const qos of [0, 1, 2]) {
    it(`has the culprit found and failed alone, at QoS ${qos}`, async () => {
      onBad((connection) => connection.drop());
      const outcomes = await deliver(sinkOn(bench.peer, OLD), trio({ qos }));
      assert.deepEqual(outcomes.map(kindOf), ['committed', 'message', 'committed']);
      isFault('message', /closes the connection/)(outcomes[1]);
      // Each loss at QoS 2 costs one more, to take over the old connection.
      assert.equal(bench.peer.connections.length, qos === 2 ? 9 : 5);
    });
  }

  it('is not sent a condemned message again, but is sent others to that topic', async () => {
    onBad((connection, packet) =>
      `${packet.payload}` === 'bad' ? connection.drop() : connection.answer(packet),
    );
    const opener = sinkOn(bench.peer, OLD);
    await deliver(opener, trio());
    const outcomes = await (await bench.open(opener)).write([...trio(), outgoing('good', { to: 'no' })]);
    assert.deepEqual(outcomes.map(kindOf), ['committed', 'message', 'committed', 'committed']);
  });

  it('is believed when its DISCONNECT says that the topic is forbidden', async () => {
    onBad((connection) => connection.send({ cmd: 'disconnect', reasonCode: 0x87 }));
    const [outcome] = await deliver(sinkOn(bench.peer), [outgoing('bad', { to: 'no', qos: 0 })]);
    isFault('config', /not authorised/)(outcome);
  });

  it('is what Mosquitto is, for a packet over its limit', async () => {
    const broker = await bench.mosquitto({ config: 'max_packet_size 1000' });
    const source = await bench.open(sourceOn(broker));
    const batch = [outgoing('first'), outgoing('x'.repeat(2000)), outgoing('last')];
    assert.deepEqual((await deliver(sinkOn(broker, OLD), batch)).map(kindOf), [
      'committed',
      'message',
      'committed',
    ]);
    const arrived = new Set();
    while (!arrived.has('last')) arrived.add(...textsOf(await take(source, 1)));
    assert.deepEqual([...arrived], ['first', 'last']);
  });

  it('includes one that refuses with a code that no PUBACK may have, as Mosquitto does for a large payload', async () => {
    const broker = await bench.mosquitto({ config: 'message_size_limit 1000' });
    const batch = [outgoing('x'.repeat(2000)), outgoing('last')];
    assert.deepEqual((await deliver(sinkOn(broker), batch)).map(kindOf), ['message', 'committed']);
  });

  describe('is not confused with', () => {
    /** Misbehaves for twice the connections that a verdict takes, then mends. */
    async function survives(settings, script) {
      for (const [cmd, act] of Object.entries(script)) {
        bench.peer.script[cmd] = (...args) =>
          (bench.peer.connections.length > 10 ? GOOD_BROKER[cmd] : act)(...args);
      }
      assert.deepEqual(await deliver(sinkOn(bench.peer, settings), [outgoing('innocent')]), ['committed']);
      assert.equal(bench.peer.connections.length, 11);
    }

    it('a link that is cut soon after every connect, before a slow broker answers', () =>
      survives(OLD, {
        connect(connection) {
          connection.accept();
          setTimeout(() => connection.drop(), 30);
        },
        publish() {},
      }));

    it('a link that is cut at the first packet, whatever it is', () =>
      survives(OLD, {
        publish: (connection) => connection.drop(),
        pingreq: (connection) => connection.drop(),
      }));

    it('a broker that keeps crashing, and is down in between', () =>
      survives(OLD, {
        connect: (connection) =>
          bench.peer.connections.length % 2 ? connection.accept() : connection.drop(),
        publish: (connection) => connection.drop(),
      }));

    for (const [what, reasonCode] of [
      ['shutting down', 0x8b],
      ['full', 0x97],
    ]) {
      it(`a broker that says it is ${what}`, () =>
        survives({}, { publish: (connection) => connection.send({ cmd: 'disconnect', reasonCode }) }));
    }

    it('a broker that freezes on the message', async () => {
      const acts = ['drop', 'drop', 'drop', 'freeze', 'drop'];
      onBad((connection, packet) => {
        const act = acts.shift();
        if (act === 'drop') connection.drop();
        else if (!act) connection.answer(packet);
      });
      const opener = sinkOn(bench.peer, { ...OLD, keepAlive: 1 });
      assert.deepEqual(await deliver(opener, [outgoing('innocent', { to: 'no' })]), ['committed']);
    });
  });
});
