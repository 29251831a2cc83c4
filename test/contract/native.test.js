const assert = require('node:assert/strict');
const { randomBytes } = require('node:crypto');
const { mqttSink } = require('../../dist/lib/amlen/mqtt/sink');
const { mqttSource } = require('../../dist/lib/amlen/mqtt/source');
const { BODY_TYPE, boolean, string } = require('../../dist/lib/amlen/native/codec');
const requests = require('../../dist/lib/amlen/native/requests');
const { openSession } = require('../../dist/lib/amlen/native/session');
const { nativeSink } = require('../../dist/lib/amlen/native/sink');
const { nativeSource, removeNativeSubscription } = require('../../dist/lib/amlen/native/source');
const { addressOfInput, sharedName } = require('../../dist/lib/amlen/native/subscription');
const { Writer } = require('../../dist/lib/amlen/native/writer');
const { Fault } = require('../../dist/lib/delivery/fault');
const { startRelay } = require('../amlen/native/relay');
const { EVERY_BODY, EVERY_ENTRY } = require('../amlen/native/samples');
const { startAmlen } = require('../amlen/native/server');
const { targetOf, topic, uniqueName } = require('../amlen/support');
const { makeCertificates } = require('../support/certificates');
const { startSandbox } = require('../support/queue-manager');
const { until } = require('../support/wait');
const {
  Adapters,
  ROOMY,
  feed,
  hold,
  isFault,
  kindOf,
  messageOf,
  numbered,
  take,
  textsOf,
} = require('./harness');
const { describeContract } = require('./suite');

const queue = (name) => ({ kind: 'queue', name });
const [MAIN, DEAD, SMALL, MISSING] = ['Main', 'Dead', 'Small', 'Missing'].map((name) =>
  queue(`BridgeTest.${name}`),
);
const SMALL_SIZE = 10;
const QUEUES = { [MAIN.name]: 5000, [DEAD.name]: 5000, [SMALL.name]: SMALL_SIZE };
/** The limit of Amlen's stock topic policy. */
const SUBSCRIPTION_SIZE = 5000;
const WHY = new Fault('message', 'the flow failed it', 'Mend the flow.');
const NEVER = new AbortController().signal;

describe("Amlen's native protocol", () => {
  let server;
  before(async () => (server = await startAmlen(QUEUES)));
  after(() => server?.stop());

  const filtered = (filter, more) => ({ kind: 'topic', filter, durable: false, ...more });
  const sourceOf = (input, { target = server.target, clientId = uniqueName(), selector = '' } = {}) =>
    nativeSource(target, { clientId, selector, input });
  const sinkOf = ({ target = server.target, clientId = uniqueName(), responseTopic = '' } = {}) =>
    nativeSink(target, { clientId, responseTopic });
  const outgoing = (content, destination, chosenByMessage = false) => ({
    message: content.body ? content : messageOf(content),
    destination,
    chosenByMessage,
  });

  /** Takes all that waits, up to a marker that it sends last. */
  async function rest(source, sink, destination, fields) {
    const [marker, all] = [uniqueName(), []];
    const sending = until(
      async () => (await sink.write([outgoing(messageOf(marker, fields), destination)]))[0] === 'committed',
    );
    while (textsOf(all.slice(-1))[0] !== marker) all.push(...(await take(source, 1)));
    await sending;
    return all.slice(0, -1);
  }

  async function empty(...queues) {
    const adapters = new Adapters();
    const sink = await adapters.open(sinkOf());
    for (const one of queues) await rest(await adapters.open(sourceOf(one)), sink, one);
    await adapters.closeAll();
  }

  describeContract(
    'a queue',
    () => ({
      openSource: sourceOf(MAIN),
      openSink: sinkOf(),
      destination: MAIN,
      badDestination: MISSING,
      openDeadLetterSource: sourceOf(DEAD),
      deadLetterTarget: DEAD.name,
      cleanUp: () => empty(MAIN, DEAD),
    }),
    { cumulative: true },
  );

  describeContract(
    'a durable topic',
    () => {
      const clientId = uniqueName();
      const [main, dead] = [`contract/${clientId}/main`, `contract/${clientId}/dead`];
      return {
        openSource: sourceOf(filtered(main, { durable: true }), { clientId }),
        openSink: sinkOf(),
        destination: topic(main),
        badDestination: topic(`contract/${clientId}/#`),
        openDeadLetterSource: sourceOf(filtered(dead)),
        deadLetterTarget: dead,
        cleanUp: () => removeNativeSubscription(server.target, clientId, NEVER),
      };
    },
    { cumulative: true },
  );

  describe('beyond the contract', () => {
    let adapters, sink, clientId, here, cleanUps;
    const open = (opener, context) => adapters.open(opener, context);
    const durable = (filter = here.name, options) =>
      sourceOf(filtered(filter, { durable: true }), { clientId, ...options });
    const write = async (destination, contents) =>
      (await sink.write(contents.map((content) => outgoing(content, destination)))).map(kindOf);
    const coloured = (value) => ({ properties: [{ name: 'colour', type: 'string', value }] });

    async function relay(tlsOptions) {
      const started = await startRelay(server.target, tlsOptions);
      cleanUps.push(started.stop);
      return started;
    }

    async function retain(name, content) {
      await feed(sink, topic(name), [messageOf(content, { retain: true })]);
      if (content !== '')
        cleanUps.push(async () => feed(await open(sinkOf()), topic(name), [messageOf('', { retain: true })]));
    }

    beforeEach(async () => {
      [adapters, clientId, cleanUps] = [new Adapters(), uniqueName(), []];
      here = topic(`native/${clientId}`);
      sink = await open(sinkOf());
    });

    afterEach(async () => {
      await adapters.closeAll();
      for (const cleanUp of cleanUps) await cleanUp();
      await adapters.closeAll();
      await removeNativeSubscription(server.target, clientId, NEVER);
      await empty(MAIN, DEAD, SMALL);
    });

    describe('message types', () => {
      const roundTrip = async (messages, destination = MAIN) => {
        const source = await open(destination === MAIN ? sourceOf(MAIN) : durable());
        await feed(sink, destination, messages);
        return (await take(source, messages.length)).map(({ message }) => message);
      };

      for (const kind of ['queue', 'topic']) {
        it(`carries every type of body and of value through a ${kind}`, async () => {
          const sent = EVERY_BODY.map((body) => messageOf('', { body }));
          const received = await roundTrip(sent, kind === 'queue' ? MAIN : here);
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
        for (const destination of [MAIN, here]) {
          const received = await roundTrip(sent, destination);
          assert.deepEqual(
            received.map(summary),
            sent.map((one) => summary({ ...one, qos: one.qos || 1 })),
          );
        }
      });

      it('carries more large messages than it holds at once', async () => {
        const data = randomBytes(3 * 1024 * 1024);
        const source = await open(sourceOf(MAIN));
        for (let count = 0; count < 6; count++)
          await feed(sink, MAIN, [messageOf(data, { persistent: false })]);
        for (const { message } of await take(source, 6)) assert.ok(message.body.data.equals(data));
      });

      it('reports a damaged Map as unreadable, and moves its bytes with the reason', async () => {
        const writer = await Writer.open(server.target, uniqueName(), NEVER);
        const body = Buffer.from('9fa26100ff', 'hex');
        const message = { flags: 0x82, bodyType: BODY_TYPE.map, priority: 4, properties: null, body };
        await writer.write([{ message, destination: MAIN }]);
        await writer.link.close();

        const source = await open(sourceOf(MAIN));
        const [received] = await hold(source, 1);
        isFault('message', /cannot be read/)(received.unreadable);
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
        await feed(sink, SMALL, sent.slice(SMALL_SIZE));
        const others = await rest(await open(sourceOf(SMALL)), sink, SMALL);
        assert.deepEqual(textsOf([...first, ...others]), numbered(sent.length));
      });

      it('commits what fits a full subscription, even at QoS 0', async () => {
        await (await open(durable())).close();
        const texts = numbered(SUBSCRIPTION_SIZE + 2);
        const sent = texts.map((text) => messageOf(text, { persistent: false, qos: 0 }));
        await feed(sink, here, sent.slice(0, -5));
        assert.deepEqual(await write(here, sent.slice(-5)), [
          'committed',
          'committed',
          'committed',
          'busy',
          'busy',
        ]);
        const source = await open(durable());
        assert.deepEqual(textsOf(await take(source, SUBSCRIPTION_SIZE)), texts.slice(0, -2));
        assert.deepEqual(await rest(source, sink, here), []);
      });

      it('sends nothing past a message that must wait', async () => {
        const batch = [MAIN, MISSING, MAIN].map((destination, at) => outgoing(`message ${at}`, destination));
        const outcomes = await sink.write(batch);
        assert.deepEqual(outcomes.map(kindOf), ['committed', 'config', 'config']);
        isFault('config', /BridgeTest.Missing.*rc 124.*Create the queue/)(outcomes[1]);
        assert.deepEqual(textsOf(await rest(await open(sourceOf(MAIN)), sink, MAIN)), numbered(1));
      });

      it('fails alone a message that is too large, too deep or cannot be converted', async () => {
        const outcomes = await sink.write([
          outgoing('first', MAIN),
          outgoing(Buffer.alloc(4 * 1024 * 1024 + 1), MAIN),
          outgoing('deep', topic('a/'.repeat(32))),
          outgoing('cut short', queue(`${MAIN.name}\0x`)),
          outgoing(messageOf('x', { properties: [{ name: 'n', type: 'int8', value: 300 }] }), MAIN),
          outgoing('reserved', topic('$SYS/x'), true),
          outgoing('last', MAIN),
        ]);
        assert.deepEqual(outcomes.map(kindOf), ['committed', ...Array(5).fill('message'), 'committed']);
        isFault('message', /too large/)(outcomes[1]);
        assert.deepEqual(textsOf(await rest(await open(sourceOf(MAIN)), sink, MAIN)), ['first', 'last']);
      });

      it('names an unknown queue to read', () =>
        assert.rejects(open(sourceOf(MISSING)), isFault('config', /no such queue/)));

      it('waits for a client id that is in use, and leaves its holder alone', async () => {
        const source = await open(sourceOf(MAIN, { clientId }));
        await assert.rejects(open(sinkOf({ clientId })), isFault('busy', /client id is in use/));
        assert.deepEqual(await rest(source, sink, MAIN), []);
      });

      it('moves no dead letter to where it would be read again', async () => {
        for (const [opener, destination] of [
          [sourceOf(MAIN), MAIN],
          [durable(`${here.name}/#`), here],
        ]) {
          const source = await open(opener);
          await feed(sink, destination, ['x']);
          const [received] = await hold(source, 1);
          await assert.rejects(
            source.deadLetter(received, destination.name, WHY),
            isFault('config', /read again/),
          );
        }
      });
    });

    describe('a dropped socket', () => {
      it('is reported once, and what was not acknowledged comes again', async () => {
        const { target, cut } = await relay();
        const opener = sourceOf(MAIN, { target });
        const source = await open(opener);
        await feed(sink, MAIN, numbered(5));
        await hold(source, 5);
        const reading = source.read(ROOMY, NEVER);
        cut();
        await assert.rejects(reading, isFault('connection'));
        assert.deepEqual(adapters.losses.map(kindOf), ['connection']);
        const again = await take(await until(() => open(opener).catch(() => undefined)), 5);
        assert.deepEqual(textsOf(again), numbered(5));
        assert.ok(again.every(({ redelivered }) => redelivered));
      });

      it('fails a write under way, of which nothing is kept', async () => {
        const { target, cut } = await relay();
        const writing = (await open(sinkOf({ target }))).write(
          numbered(3).map((text) => outgoing(text, MAIN)),
        );
        cut();
        assert.deepEqual((await writing).map(kindOf), Array(3).fill('connection'));
        assert.deepEqual(await rest(await open(sourceOf(MAIN)), sink, MAIN), []);
      });
    });

    describe('selectors', () => {
      const selector = "colour = 'red'";
      const mixed = ['blue', 'red', 'green'].map((colour) => messageOf(colour, coloured(colour)));

      it('leaves on a queue what it does not select', async () => {
        await feed(sink, MAIN, mixed);
        const source = await open(sourceOf(MAIN, { selector }));
        assert.deepEqual(textsOf(await rest(source, sink, MAIN, coloured('red'))), ['red']);
        await source.close();
        assert.deepEqual(textsOf(await rest(await open(sourceOf(MAIN)), sink, MAIN)), ['blue', 'green']);
      });

      it('keeps the backlog of a durable subscription that has one', async () => {
        await (await open(durable(here.name, { selector }))).close();
        await feed(sink, here, mixed);
        const source = await open(durable(here.name, { selector }));
        assert.deepEqual(textsOf(await rest(source, sink, here, coloured('red'))), ['red']);
      });

      it('changes that of a durable subscription only after its removal', async () => {
        await (await open(durable(here.name, { selector }))).close();
        await assert.rejects(open(durable()), isFault('config', /with another selector/));
        await removeNativeSubscription(server.target, clientId, NEVER);
        assert.equal((await open(durable())).resumed, false);
      });

      it('names one that is not valid', () =>
        assert.rejects(
          open(sourceOf(MAIN, { selector: 'colour = = 1' })),
          isFault('config', /selector is not valid/),
        ));
    });

    describe('subscriptions', () => {
      it('says whether a durable one was there, and removes it on request', async () => {
        const reopen = async () => {
          const source = await open(durable());
          await source.close();
          return source.resumed;
        };
        assert.deepEqual([await reopen(), await reopen()], [false, true]);
        await removeNativeSubscription(server.target, clientId, NEVER);
        await removeNativeSubscription(server.target, clientId, NEVER);
        assert.equal(await reopen(), false);
      });

      it('never replaces one that has another filter', async () => {
        await (await open(durable())).close();
        await feed(sink, here, ['backlog']);
        await assert.rejects(open(durable('other/#')), isFault('config', /backlog.*remove the subscription/));
        assert.deepEqual(textsOf(await rest(await open(durable()), sink, here)), ['backlog']);
      });

      it('gives the real topic under a wildcard, and the topic that a message left', async () => {
        const source = await open(sourceOf(filtered(`${here.name}/+`)));
        await feed(sink, topic(`${here.name}/a`), [messageOf('x', { origin: topic('first') })]);
        const [{ message }] = await take(source, 1);
        assert.deepEqual(message.origin, topic(`${here.name}/a`));
        assert.deepEqual(message.properties, [{ name: 'OriginalTopic', type: 'string', value: 'first' }]);
      });

      /** The bridge has no call for this, as others may be using the subscription. */
      function leaveAfterwards(input, member) {
        const name = sharedName(input.shareGroup, { source: addressOfInput(input), selector: '' });
        const login = { clientId: member, mode: 'clientAcknowledge', signal: NEVER };
        cleanUps.push(() =>
          openSession(server.target, login, async ({ link, id }) => {
            await link.request({ ...requests.unsubscribe(id, name), fields: [string(name), boolean(true)] });
            await link.close();
          }),
        );
      }

      for (const isDurable of [true, false]) {
        it(`shares a ${isDurable ? 'durable' : 'non-durable'} one, giving each message to one member`, async () => {
          const input = filtered(here.name, { durable: isDurable, shareGroup: uniqueName() });
          const ids = [clientId, uniqueName()];
          if (isDurable) ids.forEach((id) => leaveAfterwards(input, id));
          const members = [
            await open(sourceOf(input, { clientId: ids[0] })),
            await open(sourceOf(input, { clientId: ids[1] })),
          ];
          // More than one member is given before it reads.
          const texts = numbered(700);
          await feed(sink, here, texts);
          const first = await take(members[0], 1);
          await members[0].close();
          const others = await take(members[1], texts.length - 1);
          assert.deepEqual(textsOf([...first, ...others]).sort(), texts.sort());
          assert.deepEqual(await rest(members[1], sink, here), []);
        });
      }

      it('harms no shared one, by a removal or by another filter', async () => {
        const input = filtered(here.name, { durable: true, shareGroup: uniqueName() });
        const other = { ...input, filter: `${here.name}/other` };
        for (const one of [input, other]) leaveAfterwards(one, clientId);
        await (await open(sourceOf(input, { clientId }))).close();
        await feed(sink, here, ['backlog']);
        await removeNativeSubscription(server.target, clientId, NEVER);
        await (await open(sourceOf(other, { clientId }))).close();
        assert.deepEqual(textsOf(await rest(await open(sourceOf(input, { clientId })), sink, here)), [
          'backlog',
        ]);
      });
    });

    describe('retained messages', () => {
      for (const isDurable of [true, false]) {
        it(`gives a ${isDurable ? 'durable' : 'non-durable'} subscription each until it is acknowledged`, async () => {
          await retain(here.name, 'kept');
          const opener = sourceOf(filtered(here.name, { durable: isDurable }), { clientId });
          let source = await open(opener);
          const [{ message }] = await hold(source, 1);
          assert.deepEqual([message.retain, message.persistent], [true, true]);
          for (const expected of [['kept'], []]) {
            await source.close();
            source = await open(opener, { established: true });
            assert.deepEqual(textsOf(await rest(source, sink, here)), expected);
          }
        });
      }

      it('clears one with an empty message', async () => {
        await retain(here.name, 'kept');
        await retain(here.name, '');
        assert.deepEqual(await rest(await open(sourceOf(filtered(here.name))), sink, here), []);
      });
    });

    describe('with MQTT clients', () => {
      const overMqtt = () =>
        mqttSource(server.target, { clientId: uniqueName(), filter: here.name, qos: 1, durable: false });

      it('reads what they publish', async () => {
        const source = await open(durable());
        const publisher = await open(mqttSink(server.target, { clientId: uniqueName(), responseTopic: '' }));
        const sent = [messageOf('text'), messageOf(Buffer.from([0, 255]))];
        await feed(publisher, here, sent);
        const summary = ({ body, persistent, qos }) => ({ body, persistent, qos });
        assert.deepEqual(
          (await take(source, 2)).map(({ message }) => summary(message)),
          sent.map(summary),
        );
      });

      it('publishes to them, a Map as JSON', async () => {
        const subscriber = await open(overMqtt());
        const body = { type: 'map', entries: [{ name: '7', type: 'int32', value: 1 }] };
        await feed(sink, here, ['text', messageOf('', { body })]);
        const [text, json] = textsOf(await take(subscriber, 2));
        assert.deepEqual([text, JSON.parse(json)], ['text', { 7: 1 }]);
      });
    });

    it('logs in to a sandbox that asks for a password', async () => {
      const sandbox = await startSandbox({ amlenLogins: { app: 'päss w€rd' } });
      cleanUps.push(() => sandbox.stop());
      const logIn = (login) => open(sinkOf({ target: targetOf(sandbox.amlenPort, login) }));
      await logIn({ user: 'app', password: 'päss w€rd' });
      for (const login of [{}, { user: 'app', password: 'wrong' }])
        await assert.rejects(logIn(login), isFault('config', /Check the user and password/));
    });

    describe('TLS', () => {
      let certificates;
      before(() => (certificates = makeCertificates()));
      after(() => certificates.remove());

      it('works with a client certificate, and names a server that is not trusted', async () => {
        const { ca, server: own, client } = certificates;
        const { target } = await relay({ cert: own.cert, key: own.key, ca: ca.cert, requestCert: true });
        const secure = { ...target, tls: { ca: ca.cert, cert: client.cert, key: client.key } };
        await feed(await open(sinkOf({ target: secure })), MAIN, ['secret']);
        assert.deepEqual(textsOf(await take(await open(sourceOf(MAIN, { target: secure })), 1)), ['secret']);
        await assert.rejects(
          open(sinkOf({ target: { ...target, tls: {} } })),
          isFault('config', /the CA that signed/),
        );
      });
    });
  });
});
