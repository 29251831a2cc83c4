const assert = require('node:assert/strict');
const { DROP_AT, PAUSE_AT } = require('../../../dist/lib/connectors/mqtt/source');
const { Fault } = require('../../../dist/lib/common/errors');
const { ROOMY, bytesOf, feed, hold, isFault, numbered, take, textsOf } = require('../../contract/harness');
const { until } = require('../../support/wait');
const { outgoing, sinkOn, sourceOn, topic, useBench } = require('./support');

const MIB = 1024 * 1024;
const EVERYTHING = { count: Infinity, bytes: Infinity };
const WHY = new Fault('message', 'NODE_FAILED', 'line one\nline two', 'Mend it.');
const never = new AbortController().signal;

describe('the MQTT source', () => {
  const bench = useBench();
  const open = (settings, options) => bench.open(sourceOn(bench.peer, settings, options));
  const deliver = (count, fields) => {
    for (let id = 1; id <= count; id++) bench.peer.last.deliver(id, fields);
  };
  /** With a keep-alive of 1 s, five pings span more than the silence that ends a connection. */
  async function pings(count) {
    const sent = () => bench.peer.last.sent('pingreq').length;
    const goal = sent() + count;
    await until(() => sent() >= goal || bench.peer.last.closed, `${count} pings`);
  }
  const firstLoss = () => until(() => bench.adapters.losses[0], 'the loss');

  describe('unsubscribing', () => {
    function answered(mqttVersion, granted) {
      bench.peer.script.unsubscribe = (connection, { messageId }) =>
        connection.send({ cmd: 'unsuback', messageId, granted });
      return open({ mqttVersion }).then((source) => source.unsubscribe());
    }

    it('succeeds if there is no subscription afterwards', async () => {
      await answered('5', [0]);
      await answered('5', [0x11]);
      await answered('3.1.1');
    });

    it('fails if the broker refuses', async () => {
      await assert.rejects(answered('5', [0x87]), { kind: 'config', code: 'MQTT_NOT_AUTHORIZED' });
      await assert.rejects(answered('5', [0x80]), { kind: 'busy', code: 'MQTT_UNSPECIFIED_ERROR' });
    });
  });

  describe('a message that is too long', () => {
    const long = () => Buffer.alloc(105 * MIB, 'long');

    it('is refused from its length, stays at the broker, and comes whole to a reader that needs it', async () => {
      const [broker, payload] = [await bench.mosquitto(), long()];
      const source = await bench.open(sourceOn(broker), { hasDeadLetter: false });
      const sink = await bench.open(sinkOn(broker));
      await sink.write([outgoing('before'), outgoing(payload), outgoing('after')]);
      const batch = await hold(source, 3);
      const [before, skipped] = batch;
      assert.deepEqual(textsOf(batch), ['before', '', 'after']);
      assert.match(skipped.unreadable.reason, /^it has 1101\d+ bytes, over the limit of 100 MiB/);
      await assert.rejects(source.deadLetter(skipped, 'dead', WHY), { code: 'BODY_NOT_READ' });
      source.acknowledge(before);
      await source.close();

      const [whole] = await hold(await bench.open(sourceOn(broker), { hasDeadLetter: true }), 1);
      assert.equal(whole.unreadable.code, 'MESSAGE_TOO_LARGE');
      assert.ok(whole.message.body.data.equals(payload));
    });

    for (const [what, qos, durable] of [
      ['at QoS 0', 0, true],
      ['without a durable session', 1, false],
    ]) {
      it(`is read whole ${what}, as the broker keeps no copy`, async () => {
        const source = await bench.open(sourceOn(bench.peer, {}, { durable }), { hasDeadLetter: false });
        const payload = long();
        bench.peer.last.deliver(1, { qos, payload });
        const [{ message, unreadable }] = await hold(source, 1);
        assert.equal(unreadable.code, 'MESSAGE_TOO_LARGE');
        assert.ok(message.body.data.equals(payload));
      });
    }
  });

  describe('acknowledging', () => {
    it('sends PUBACKs in arrival order, each once, and only when told', async () => {
      const source = await open({ keepAlive: 1 });
      deliver(4);
      const batch = await hold(source, 4);
      [2, 1, 1].forEach((index) => source.acknowledge(batch[index]));
      await pings(1);
      assert.deepEqual(bench.peer.last.acknowledged, []);
      source.acknowledge(batch[0]);
      await until(() => bench.peer.last.acknowledged.length > 0, 'PUBACKs');
      await source.close();
      assert.deepEqual(bench.peer.last.acknowledged, [1, 2, 3]);
    });

    it('sends the PUBACKs that are in order first at close, and survives a broker that refuses the rest', async () => {
      bench.peer.script.puback = (connection, { messageId }) =>
        messageId !== connection.acknowledged.length && connection.drop();
      const source = await open();
      deliver(4);
      const batch = await hold(source, 4);
      [3, 0, 2].forEach((index) => source.acknowledge(batch[index]));
      await source.close();
      await until(() => bench.peer.last.closed, 'the close');
      assert.deepEqual([bench.peer.last.acknowledged, bench.adapters.losses], [[1, 3], []]);
    });

    it('passes over a resend of an unacknowledged message', async () => {
      const source = await open({ mqttVersion: '3.1.1' });
      bench.peer.last.deliver(1);
      bench.peer.last.deliver(1, { dup: true });
      bench.peer.last.deliver(2);
      assert.deepEqual(textsOf(await take(source, 2)), ['message 1', 'message 2']);
      await source.close();
      assert.deepEqual(bench.peer.last.acknowledged, [1, 2]);
    });

    it('keeps back a PUBACK whose id an unacknowledged message also has', async () => {
      const source = await open();
      [1, 1, 2].forEach((id) => bench.peer.last.deliver(id));
      (await hold(source, 3)).slice(1).forEach((received) => source.acknowledge(received));
      await source.close();
      assert.deepEqual(bench.peer.last.acknowledged, [2]);
    });

    it('answers a QoS 2 message only once it is acknowledged, and completes its release', async () => {
      const source = await open();
      const peer = bench.peer.last;
      const idsOf = (cmd) => peer.sent(cmd).map(({ messageId }) => messageId);
      peer.deliver(1, { qos: 2 });
      const [received] = await hold(source, 1);
      await source.ping();
      assert.deepEqual(idsOf('pubrec'), []);

      source.acknowledge(received);
      await until(() => idsOf('pubrec').length > 0, 'the PUBREC');
      peer.send({ cmd: 'pubrel', messageId: 1 });
      await until(() => idsOf('pubcomp').length > 0, 'the PUBCOMP');
      assert.deepEqual([idsOf('pubrec'), idsOf('pubcomp'), idsOf('puback')], [[1], [1], []]);
    });

    for (const mqttVersion of ['5', '3.1.1']) {
      it(`repeats nothing when closed again and again amid a backlog (MQTT ${mqttVersion})`, async () => {
        const broker = await bench.mosquitto({ config: 'max_inflight_messages 0' });
        const opener = sourceOn(broker, { mqttVersion });
        await (await bench.open(opener)).close();
        const texts = numbered(1000).map((text) => text.padEnd(20000));
        await feed(await bench.open(sinkOn(broker)), topic('in'), texts);
        const got = [];
        while (got.length < texts.length) {
          const source = await bench.open(opener, { established: true });
          got.push(...textsOf(await take(source, 200)).map((text) => text.trim()));
          await source.close();
        }
        assert.deepEqual(got, numbered(1000));
      });
    }
  });

  describe('limits', () => {
    it('pauses a broker that overshoots in bytes, and pings on without timing out', async () => {
      const source = await open({ keepAlive: 1 });
      deliver(10, { payload: Buffer.alloc(4 * MIB) });
      await pings(6);
      assert.deepEqual(bench.adapters.losses, []);
      const batch = await source.read(EVERYTHING, never);
      assert.ok(batch.length <= PAUSE_AT.bytes / (4 * MIB) + 1, `it buffered ${batch.length}`);
      await take(source, 10 - batch.length);
    });

    it('pauses a broker that overshoots in count, and loses no PUBACK when closed so', async () => {
      const source = await open({ keepAlive: 2 });
      deliver(8000, { payload: Buffer.alloc(1024) });
      await pings(1);
      const batch = await source.read(EVERYTHING, never);
      assert.ok(batch.length <= PAUSE_AT.count + 128, `it buffered ${batch.length}`);
      await pings(1);
      batch.forEach((received) => source.acknowledge(received));
      await source.close();
      assert.equal(bench.peer.last.acknowledged.length, batch.length);
      assert.equal(bench.peer.last.packets.at(-1).cmd, 'disconnect');
    });

    it('opens though the SUBACK is behind more than it buffers', async () => {
      bench.peer.script.connect = (connection) => {
        connection.accept({ sessionPresent: true });
        deliver(6, { payload: Buffer.alloc(4 * MIB) });
      };
      await take(await open(), 6);
    });

    it('buffers so many QoS 0 messages, counts the rest, and drops no other', async () => {
      const source = await open();
      deliver(DROP_AT.count + 25, { qos: 0 });
      bench.peer.last.deliver(1, { payload: 'kept' });
      bench.peer.last.deliver(2, { payload: 'retained', qos: 0, retain: true });
      await until(() => bench.adapters.dropped === 25, '25 drops');
      const texts = textsOf(await take(source, DROP_AT.count + 2));
      assert.deepEqual(texts.slice(-3), [`message ${DROP_AT.count}`, 'kept', 'retained']);
    });

    it('keeps no more memory for a message than its size says', async () => {
      const source = await open();
      deliver(50);
      for (const received of await hold(source, 50))
        assert.equal(bytesOf(received).buffer.byteLength, received.size);
    });
  });

  describe('failures', () => {
    it('notices a silent broker, and fails the read under way', async () => {
      const source = await open({ keepAlive: 1 });
      bench.peer.script.pingreq = () => {};
      await assert.rejects(source.read(ROOMY, never), isFault('connection', 'BROKER_TIMEOUT', /for 1 s/));
      assert.equal(bench.adapters.losses.length, 1);
    });

    it('keeps to a shorter keep-alive that the broker sets', async () => {
      bench.peer.script.connect = (connection) => connection.accept({ serverKeepAlive: 1 });
      await open({ keepAlive: 3600 });
      await pings(1);
    });

    it('notices a broker that goes while it is paused', async () => {
      await open({ keepAlive: 1 });
      deliver(5, { payload: Buffer.alloc(4 * MIB) });
      await pings(1);
      bench.peer.last.drop();
      isFault('connection')(await firstLoss());
    });

    it('saves the QoS 0 messages that the broker sends until it has read the DISCONNECT', async () => {
      const saved = [];
      const saveUnread = (batch) => saved.push(...textsOf(batch)) > 0;
      const source = await bench.adapters.open(sourceOn(bench.peer), { saveUnread });
      bench.peer.script.disconnect = (connection) => {
        connection.deliver(2, { qos: 0 });
        connection.deliver(3);
        connection.socket.end();
      };
      deliver(1, { qos: 0 });
      await source.close();
      assert.deepEqual([saved, bench.peer.last.acknowledged], [['message 1', 'message 2'], []]);
    });

    it('closes though the broker is frozen, ending the read under way', async () => {
      const source = await open({ keepAlive: 1 });
      bench.peer.last.socket.pause();
      const reading = source.read(ROOMY, never);
      await source.close();
      assert.deepEqual([await reading, bench.adapters.losses], [[], []]);
    });

    for (const [granted, kind, faultCode] of [
      [0x00, 'config', 'MQTT_QOS_NOT_SUPPORTED'],
      [0x80, 'config', 'MQTT_UNSPECIFIED_ERROR'],
      [0x87, 'config', 'MQTT_NOT_AUTHORIZED'],
      [0x97, 'busy', 'MQTT_QUOTA_EXCEEDED'],
    ]) {
      it(`takes SUBACK 0x${granted.toString(16)} as a ${kind} fault, leaving nothing open`, async () => {
        bench.peer.script.subscribe = (connection, { messageId }) =>
          connection.send({ cmd: 'suback', messageId, granted: [granted] });
        await assert.rejects(open(), isFault(kind, faultCode));
        await until(() => bench.peer.last.closed, 'the socket to close');
        assert.deepEqual(bench.adapters.losses, []);
      });
    }

    it('refuses a bad filter without connecting', async () => {
      for (const filter of ['', 'a/#/b', 'a+', 'a\n'])
        await assert.rejects(open({}, { filter }), isFault('config', 'SOURCE_INVALID'));
      assert.equal(bench.peer.connections.length, 0);
    });
  });

  describe('dead letters', () => {
    it('publishes the original with the reason, never retained or expiring, on one other connection', async () => {
      const source = await open();
      const kept = { contentType: 'a/b', responseTopic: 'reply', correlationData: Buffer.from([0, 1]) };
      const properties = { ...kept, messageExpiryInterval: 5, userProperties: { mine: 'x' } };
      deliver(2, { retain: true, properties });
      await Promise.all((await hold(source, 2)).map((received) => source.deadLetter(received, 'dead', WHY)));
      await source.close();
      const [reader, writer, ...others] = bench.peer.connections;
      const [letter] = writer.sent('publish');
      const { userProperties, ...rest } = letter.properties;
      assert.deepEqual(
        [letter.topic, `${letter.payload}`, letter.qos, letter.retain],
        ['dead', 'message 1', 1, false],
      );
      assert.deepEqual(rest, kept);
      assert.deepEqual(
        { ...userProperties },
        { mine: 'x', DeadLetterReason: 'line one line two', OriginalTopic: 'in' },
      );
      assert.deepEqual([reader.acknowledged, others], [[1, 2], []]);
      await until(() => writer.closed, 'the second connection to close');
    });

    it('refuses a topic that it would read again', async () => {
      const source = await open({}, { filter: '$share/group/in/#' });
      deliver(1);
      const [received] = await hold(source, 1);
      for (const target of ['in', 'in/dead'])
        await assert.rejects(source.deadLetter(received, target, WHY), isFault('config', 'DEAD_LETTER_LOOP'));
    });

    it('publishes none while it closes, since the original would come again', async () => {
      const source = await open();
      deliver(1);
      const [received] = await hold(source, 1);
      bench.peer.script.pingreq = () => {};
      const closing = source.close();
      await assert.rejects(
        source.deadLetter(received, 'dead', WHY),
        isFault('connection', 'CLOSED_BY_BRIDGE'),
      );
      await closing;
      assert.equal(bench.peer.connections.length, 1);
    });

    it('keeps the message, and its own connection, when the broker closes on the letter', async () => {
      const source = await open();
      deliver(1);
      const [received] = await hold(source, 1);
      bench.peer.script.publish = (connection) => connection.drop();
      await assert.rejects(source.deadLetter(received, 'dead', WHY), isFault('connection'));
      assert.deepEqual([bench.peer.connections[0].acknowledged, bench.adapters.losses], [[], []]);
      delete bench.peer.script.publish;
      await source.deadLetter(received, 'dead', WHY);
    });
  });
});
