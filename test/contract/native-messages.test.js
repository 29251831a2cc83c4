const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { BODY_TYPE } = require('../../dist/lib/connectors/amlen/codec');
const { Writer } = require('../../dist/lib/connectors/amlen/sink');
const { EVERY_BODY, EVERY_ENTRY } = require('../connectors/amlen/samples');
const { topic, uniqueName } = require('../connectors/mqtt/support');
const { feed, hold, isFault, kindOf, messageOf, numbered, take, textsOf } = require('./harness');
const {
  DEAD,
  MAIN,
  MISSING,
  NEVER,
  SMALL,
  SMALL_SIZE,
  SUBSCRIPTION_SIZE,
  WHY,
  outgoing,
  queue,
  rest,
  useCleanSlate,
} = require('./native-rig');

describe("Amlen's native protocol: messages", () => {
  const rig = useCleanSlate();
  const { sourceOf, sinkOf, open, durable, write } = rig;

  describe('message types', () => {
    const roundTrip = async (messages, destination = MAIN) => {
      const source = await open(destination === MAIN ? sourceOf(MAIN) : durable());
      await feed(rig.sink, destination, messages);
      return (await take(source, messages.length)).map(({ message }) => message);
    };

    for (const kind of ['queue', 'topic']) {
      it(`carries every type of body and of value through a ${kind}`, async () => {
        const sent = EVERY_BODY.map((body) => messageOf('', { body }));
        const received = await roundTrip(sent, kind === 'queue' ? MAIN : rig.here);
        assert.deepEqual(
          received.map(({ body }) => body),
          EVERY_BODY,
        );
      });
    }

    it('carries typed properties in order, and a char as a string', async () => {
      const properties = [...EVERY_ENTRY, { name: '9', type: 'int32', value: 9 }];
      const [received] = await roundTrip([messageOf('x', { properties })]);
      assert.deepEqual(
        received.properties,
        properties.map((one) => (one.type === 'char' ? { ...one, type: 'string' } : one)),
      );
    });

    it('carries the headers', async () => {
      const all = [
        { messageId: 'ID:01', correlationId: 'c', type: 'order', priority: 9, timestamp: 1700000000000 },
        { correlationId: Buffer.from([0, 255]), priority: 0, replyTo: topic('answers/here') },
        { priority: 4, replyTo: { ...queue('REPLIES'), queueManager: 'QM1' } },
      ];
      const received = await roundTrip(all.map((headers) => messageOf('x', { headers })));
      assert.deepEqual(
        received.map(({ headers }) => headers),
        all,
      );
    });

    it('carries the time of expiry', async () => {
      const expiresAt = Date.now() + 3600_000;
      const [{ headers }] = await roundTrip([messageOf('x', { headers: { expiresAt } })]);
      assert.equal(headers.expiresAt, expiresAt);
    });

    it('carries a null Text as no body with a mark', async () => {
      const properties = [{ name: 'NullText', type: 'boolean', value: true }];
      const [received] = await roundTrip([messageOf('', { body: { type: 'none' }, properties })]);
      assert.deepEqual([received.body, received.properties], [{ type: 'none' }, properties]);
    });

    it('keeps persistence and order in a mixed batch, and raises QoS 0 to 1', async () => {
      const modes = [
        [true, 2],
        [false, 0],
        [true, 1],
        [false, 1],
      ];
      const sent = numbered(100).map((text, at) =>
        messageOf(text, { persistent: modes[at % 4][0], qos: modes[at % 4][1] }),
      );
      const summary = ({ body, persistent, qos }) => [body.data.toString(), persistent, qos];
      for (const destination of [MAIN, rig.here]) {
        const received = await roundTrip(sent, destination);
        assert.deepEqual(
          received.map(summary),
          sent.map((one) => summary({ ...one, qos: one.qos || 1 })),
        );
      }
    });

    it('carries more large messages than it buffers at once', async () => {
      const data = randomBytes(3 * 1024 * 1024);
      const source = await open(sourceOf(MAIN));
      // Amlen forgets to resume a consumer in about one round of seven.
      for (let round = 0; round < 10; round++) {
        for (let count = 0; count < 6; count++)
          await feed(rig.sink, MAIN, [messageOf(data, { persistent: false })]);
        for (const { message } of await take(source, 6)) assert.ok(message.body.data.equals(data));
      }
    });

    it('reports a damaged Map as unreadable, and moves its bytes with the reason', async () => {
      const writer = await Writer.open(rig.server.target, uniqueName(), NEVER);
      const body = Buffer.from('9fa26100ff', 'hex');
      const message = { flags: 0x82, bodyType: BODY_TYPE.map, priority: 4, properties: null, body };
      await writer.write([{ message, destination: MAIN }]);
      await writer.connection.close();

      const source = await open(sourceOf(MAIN));
      const [received] = await hold(source, 1);
      isFault('message', 'MESSAGE_UNREADABLE')(received.unreadable);
      await source.deadLetter(received, DEAD.name, WHY);
      const [{ message: moved }] = await take(await open(sourceOf(DEAD)), 1);
      assert.deepEqual(moved.body, { type: 'bytes', data: body });
      assert.deepEqual(
        moved.properties.map(({ name, value }) => [name, value]),
        [
          ['DeadLetterReason', WHY.reason],
          ['OriginalQueue', MAIN.name],
          ['OriginalBodyType', BODY_TYPE.map],
        ],
      );
    });

    it('replaces the reason of a dead letter that fails again', async () => {
      const earlier = { DeadLetterReason: 'earlier', OriginalQueue: MAIN.name };
      const properties = Object.entries(earlier).map(([name, value]) => ({ name, type: 'string', value }));
      await feed(rig.sink, MAIN, [messageOf('order', { properties })]);
      const source = await open(sourceOf(MAIN));
      await source.deadLetter((await hold(source, 1))[0], DEAD.name, WHY);
      const [{ message }] = await take(await open(sourceOf(DEAD)), 1);
      assert.deepEqual(
        message.properties.map(({ value }) => value),
        [WHY.reason, MAIN.name],
      );
    });
  });

  describe('refusals', () => {
    it('commits what fits a full queue, in order, and the rest when there is room', async () => {
      const sent = numbered(SMALL_SIZE + 4).map((text, at) =>
        messageOf(text, { persistent: at % 3 > 0, qos: at % 3 }),
      );
      assert.deepEqual(await write(SMALL, sent), [
        ...Array(SMALL_SIZE).fill('committed'),
        ...Array(4).fill('busy'),
      ]);
      const source = await open(sourceOf(SMALL));
      const first = await take(source, SMALL_SIZE);
      await source.close();
      await feed(rig.sink, SMALL, sent.slice(SMALL_SIZE));
      const others = await rest(await open(sourceOf(SMALL)), rig.sink, SMALL);
      assert.deepEqual(textsOf([...first, ...others]), numbered(sent.length));
    });

    it('commits what fits a full subscription, even at QoS 0', async () => {
      await (await open(durable())).close();
      const texts = numbered(SUBSCRIPTION_SIZE + 2);
      const sent = texts.map((text) => messageOf(text, { persistent: false, qos: 0 }));
      await feed(rig.sink, rig.here, sent.slice(0, -5));
      assert.deepEqual(await write(rig.here, sent.slice(-5)), [
        'committed',
        'committed',
        'committed',
        'busy',
        'busy',
      ]);
      const source = await open(durable());
      assert.deepEqual(textsOf(await take(source, SUBSCRIPTION_SIZE)), texts.slice(0, -2));
      assert.deepEqual(await rest(source, rig.sink, rig.here), []);
    });

    it('sends nothing past a message that must wait', async () => {
      const batch = [MAIN, MISSING, MAIN].map((destination, at) => outgoing(`message ${at}`, destination));
      const outcomes = await rig.sink.write(batch);
      assert.deepEqual(outcomes.map(kindOf), ['committed', 'config', 'config']);
      isFault('config', 'AMLEN_DESTINATION_NOT_VALID', /BridgeTest.Missing.*rc 124/)(outcomes[1]);
      assert.deepEqual(textsOf(await rest(await open(sourceOf(MAIN)), rig.sink, MAIN)), numbered(1));
    });

    it('fails alone a message that is too large, too deep or cannot be converted', async () => {
      const outcomes = await rig.sink.write([
        outgoing('first', MAIN),
        outgoing(Buffer.alloc(4 * 1024 * 1024 + 1), MAIN),
        outgoing('deep', topic('a/'.repeat(32))),
        outgoing('cut short', queue(`${MAIN.name}\0x`)),
        outgoing(messageOf('x', { properties: [{ name: 'n', type: 'int8', value: 300 }] }), MAIN),
        outgoing('reserved', topic('$SYS/x'), true),
        outgoing('last', MAIN),
      ]);
      assert.deepEqual(outcomes.map(kindOf), ['committed', ...Array(5).fill('message'), 'committed']);
      isFault('message', 'AMLEN_TOO_LARGE')(outcomes[1]);
      assert.deepEqual(textsOf(await rest(await open(sourceOf(MAIN)), rig.sink, MAIN)), ['first', 'last']);
    });

    it('names an unknown queue to read', () =>
      assert.rejects(open(sourceOf(MISSING)), isFault('config', 'AMLEN_DESTINATION_NOT_VALID')));

    it('waits for a client id that is in use, and leaves its holder alone', async () => {
      const source = await open(sourceOf(MAIN, { clientId: rig.clientId }));
      await assert.rejects(
        open(sinkOf({ clientId: rig.clientId })),
        isFault('busy', 'AMLEN_CLIENT_ID_IN_USE'),
      );
      assert.deepEqual(await rest(source, rig.sink, MAIN), []);
    });

    it('moves no dead letter to where it would be read again', async () => {
      for (const [opener, destination] of [
        [sourceOf(MAIN), MAIN],
        [durable(`${rig.here.name}/#`), rig.here],
      ]) {
        const source = await open(opener);
        await feed(rig.sink, destination, ['x']);
        const [received] = await hold(source, 1);
        await assert.rejects(
          source.deadLetter(received, destination.name, WHY),
          isFault('config', 'DEAD_LETTER_LOOP'),
        );
      }
    });
  });
});
