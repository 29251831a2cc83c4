const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const tls = require('node:tls');
const rhea = require('rhea');
const { fromAmqp } = require('../../../dist/lib/connectors/amqp/from-amqp');
const { containerIdOf } = require('../../../dist/lib/connectors/amqp/names');
const { deliverBytes } = require('../../../dist/lib/connectors/amqp/rhea-internals');
const { writeSections } = require('../../../dist/lib/connectors/amqp/sections');
const { amqpSink } = require('../../../dist/lib/connectors/amqp/sink');
const { amqpSource } = require('../../../dist/lib/connectors/amqp/source');
const { toAmqp } = require('../../../dist/lib/connectors/amqp/to-amqp');
const { WHY } = require('../../../dist/lib/selftest/contract/cases');
const { amqpChannel } = require('../../../dist/sandbox/amqp/channel');
const { startSandbox } = require('../../../dist/sandbox/sandbox');
const {
  Adapters,
  feed,
  hold,
  isFault,
  messageOf,
  numbered,
  take,
  textsOf,
} = require('../../contract/harness');
const { makeCertificates } = require('../../support/certificates');
const { freePort, until } = require('../../support/wait');
const { amqpTarget } = require('./fixture');

const QUEUE = { kind: 'queue', name: 'DEV.QUEUE.1' };
const TOPIC = { kind: 'topic', filter: 'dev/#', session: 'a-b', durable: true };
const to = (text, destination = QUEUE) => ({ message: messageOf(text), destination, chosenByMessage: false });
const bytesOf = (hex) => Buffer.from(hex.replaceAll(' ', ''), 'hex');
const codesOf = (outcomes) => outcomes.map((outcome) => outcome.code ?? outcome);

describe('AMQP messages', () => {
  const encode = (message) =>
    writeSections(
      toAmqp(message, QUEUE, { messageId: 'ID:1', withProperties: true, queueManager: 'QM1', now: 1000 }),
    );

  it('keep every header, every type, and names that repeat or that MQ forbids', () => {
    const values = { null: null, boolean: true, int8: -8, int16: 300, int32: 7, float32: 1.5, float64: 2 };
    Object.assign(values, { int64: 2n ** 53n + 1n, char: 'ß', string: '', bytes: Buffer.from([0, 255]) });
    const properties = Object.entries(values).map(([type, value]) => ({ name: 'a-b', type, value }));
    const headers = {
      ...{ messageId: 'ID:1', correlationId: Buffer.from([1, 0]), type: 'order', priority: 0 },
      ...{ replyTo: { kind: 'topic', name: 'answers' }, expiresAt: 5000, timestamp: 900 },
    };
    const body = { type: 'map', entries: properties };
    const { message } = fromAmqp(encode(messageOf('', { body, headers, properties })), QUEUE, 1000);
    assert.deepEqual([message.body, message.headers, message.properties], [body, headers, properties]);
  });

  it('are never given a shorter life than they have', () => {
    const expiresAt = 2 ** 33;
    assert.equal(rhea.message.decode(encode(messageOf('x', { headers: { expiresAt } }))).ttl, undefined);
    const endless = rhea.message.encode({ ttl: 2 ** 32 - 1, body: 'x' });
    assert.equal(fromAmqp(endless, QUEUE, 0).message.headers.expiresAt, undefined);
    // The largest timestamp, as its expiry and its creation time.
    const never = bytesOf(`005373 c01b0a ${'40'.repeat(8)} ${'837fffffffffffffff'.repeat(2)} 005377 a10178`);
    const { message, unreadable } = fromAmqp(never, QUEUE, 0);
    assert.deepEqual([message.headers, unreadable], [{}, undefined]);
  });

  it('stay whole and persistent where they cannot be read', () => {
    const text = rhea.message.encode({ body: 'abc' });
    const notUtf8 = Buffer.concat([text.subarray(0, -1), Buffer.from([0xff])]);
    const endlessArray = Buffer.from('005377f000000005ffffffff40', 'hex');
    for (const data of [
      text.subarray(0, -1),
      notUtf8,
      endlessArray,
      rhea.message.encode({ body: { a: [1] } }),
      // Maps with a binary key, a null key, and a key with no value.
      ...['c10602 a001fe 5401', 'c10402 40 5401', 'c10401 a10161'].map((map) => bytesOf(`005377 ${map}`)),
    ]) {
      const { message, unreadable } = fromAmqp(data, QUEUE, 0);
      assert.deepEqual(
        [unreadable.code, message.body.data, message.persistent],
        ['AMQP_UNREADABLE', data, true],
      );
    }
  });

  it('are refused where the channel would lose their labels or their route', () => {
    const mqBody = { format: 'MQSTR', ccsid: 5555, encoding: 273, data: Buffer.from([0xc1]) };
    assert.throws(() => encode(messageOf(mqBody.data, { mqBody })), isFault('message', 'AMQP_CANNOT_CARRY'));
    const remote = () => toAmqp(messageOf('x'), { ...QUEUE, queueManager: 'QM2' }, { queueManager: 'QM1' });
    assert.throws(remote, isFault('message', 'AMQP_CANNOT_CARRY'));
  });

  it('go under container ids that MQ allows, and that differ where the names do', () => {
    const ids = ['a-b', 'a_b', 'a/b', 'a=b', 'a%5Fb', 'ä', `${'x'.repeat(300)}1`, `${'x'.repeat(300)}2`].map(
      containerIdOf,
    );
    for (const id of ids) assert.match(id, /^[A-Za-z\d%/._]{1,256}$/);
    assert.equal(new Set(ids).size, ids.length);
  });
});

describe('the amqp driver', () => {
  let sandbox, manager, adapters, target, endings;

  beforeEach(async () => {
    sandbox = await startSandbox({ amlenPort: 0, mqPort: 0, amqpPort: 0 });
    manager = sandbox.queueManagers.named();
    [adapters, target, endings] = [new Adapters(), amqpTarget(sandbox.amqpPort), []];
  });
  afterEach(async () => {
    await adapters.closeAll();
    for (const end of endings) end();
    await sandbox.close();
  });

  const openSink = (at = target) => adapters.open(amqpSink(at, { rfh2: true }));
  const openSource = (input = QUEUE, context = {}, at = target) =>
    adapters.open(amqpSource(at, input), context);
  const queue = () => manager.localQueue(QUEUE.name);

  async function portOf(server) {
    endings.push(() => server.close());
    if (!server.listening) await once(server, 'listening');
    return server.address().port;
  }

  /** Another AMQP server, which does only what `handlers` say. */
  async function targetOfPeer(handlers) {
    const container = rhea.create_container({ autoaccept: false });
    for (const [event, handle] of Object.entries({ disconnected() {}, error() {}, ...handlers }))
      container.on(event, handle);
    return amqpTarget(await portOf(container.listen({ host: '127.0.0.1', port: 0 })));
  }

  it('waits in order at a full queue', async () => {
    sandbox.queueManagers.run(`ALTER QLOCAL(${QUEUE.name}) MAXDEPTH(1)`);
    const outcomes = await (
      await openSink()
    ).write([to('1'), to('2'), to('3', { ...QUEUE, name: 'DEV.QUEUE.2' })]);
    assert.deepEqual(codesOf(outcomes), ['committed', 'MQRC_Q_FULL', 'MQRC_Q_FULL']);
    assert.equal(manager.localQueue('DEV.QUEUE.2').depth, 0);
  });

  it('tries a destination without writing to it', async () => {
    const sink = await openSink();
    isFault('config', 'MQRC_UNKNOWN_OBJECT_NAME')(await sink.tryDestination({ ...QUEUE, name: 'NONE' }));
    assert.deepEqual([await sink.tryDestination(QUEUE), queue().depth], [undefined, 0]);
  });

  it('gives each message its own outcome when it sends ahead', async () => {
    sandbox.queueManagers.run(`ALTER QLOCAL(${QUEUE.name}) MAXMSGL(1000)`);
    const sink = await openSink(amqpTarget(sandbox.amqpPort, { keepOrder: false }));
    const outcomes = await sink.write(['1', 'x'.repeat(2000), '3'].map((text) => to(text)));
    assert.deepEqual(codesOf(outcomes), ['committed', 'MQRC_MSG_TOO_BIG_FOR_Q', 'committed']);
  });

  it('writes to more topics than it keeps links for, and to a queue and a topic of one name', async () => {
    const source = await openSource({ ...TOPIC, filter: '#' });
    const names = [...numbered(300), '__proto__', QUEUE.name];
    const sink = await openSink();
    const outcomes = await sink.write([
      ...names.map((name) => to('x', { kind: 'topic', name })),
      to('queued'),
    ]);
    assert.deepEqual(new Set(outcomes), new Set(['committed']));
    assert.deepEqual(
      (await take(source, names.length)).map(({ message }) => message.origin.name),
      names,
    );
    assert.equal(queue().depth, 1);
  });

  it('sends nothing to a server that takes a queue for a topic', async () => {
    let transfers = 0;
    const peer = await targetOfPeer({
      receiver_open: ({ receiver }) => receiver.set_target({ address: receiver.target.address }),
      message: () => transfers++,
    });
    assert.deepEqual(codesOf(await (await openSink(peer)).write([to('x')])), ['AMQP_QUEUES_UNSUPPORTED']);
    assert.equal(transfers, 0);
  });

  it('counts only "accepted" as a commit', async () => {
    const peer = await targetOfPeer({
      receiver_open: ({ receiver }) => receiver.set_target({ address: 'Q', capabilities: ['queue'] }),
      message: ({ delivery }) => delivery.release(),
    });
    isFault('busy', 'AMQP_REFUSED')((await (await openSink(peer)).write([to('x')]))[0]);
  });

  it('takes a subscription for an old one if the server does not say, and never closes its link', async () => {
    let closes = 0;
    const peer = await targetOfPeer({
      sender_open({ sender }) {
        if (sender.source?.address) sender.set_source({ address: sender.source.address });
        else sender.close({ condition: 'amqp:internal-error' });
      },
      sender_close: () => closes++,
    });
    const source = await openSource(TOPIC, {}, peer);
    await source.close();
    assert.deepEqual([source.resumed, closes], [true, 0]);
  });

  it('takes no more from a queue than its window holds', async () => {
    await feed(await openSink(), QUEUE, numbered(20));
    const source = await openSource(QUEUE, { maxInFlight: 5 });
    await hold(source, 5);
    await source.ping();
    assert.equal(queue().uncommittedGets, 5);
  });

  it('reads on after large messages have paused its socket', async () => {
    const large = Array.from({ length: 8 }, (_, index) => Buffer.alloc(3 << 20, index));
    await feed(await openSink(), QUEUE, large);
    const source = await openSource();
    const [first] = await hold(source, 1);
    await until(() => queue().uncommittedGets === large.length);
    const all = [first, ...(await take(source, large.length - 1))];
    assert.ok(all.every(({ message }, index) => message.body.data.equals(large[index])));
  });

  it('moves a dead letter with its reason, or without where only that fits', async () => {
    await feed(await openSink(), QUEUE, ['1', '2']);
    const source = await openSource();
    const [first, second] = await hold(source, 2);
    await source.deadLetter(first, 'DEV.QUEUE.2', WHY);
    const { length } = manager.localQueue('DEV.QUEUE.2').browse()[0].data;
    sandbox.queueManagers.run(`ALTER QLOCAL(DEV.QUEUE.2) MAXMSGL(${length - 1})`);
    await source.deadLetter(second, 'DEV.QUEUE.2', WHY);
    const moved = await take(await openSource({ ...QUEUE, name: 'DEV.QUEUE.2' }), 2);
    assert.deepEqual(textsOf(moved), ['1', '2']);
    assert.deepEqual(
      moved.map(({ message }) => message.properties.map(({ value }) => value)),
      [[WHY.reason, QUEUE.name], []],
    );
  });

  /** A server that sends these bytes as messages, and keeps the bytes of those that it is sent. */
  async function targetOfBytes(messages, received = []) {
    return targetOfPeer({
      session_open: ({ session }) => deliverBytes(session),
      sender_open({ sender }) {
        sender.set_source({ address: QUEUE.name, capabilities: ['queue'] });
        sender.once('sendable', () => messages.forEach((data) => sender.send(data, undefined, 0)));
      },
      receiver_open: ({ receiver }) => receiver.set_target({ address: 'DEAD', capabilities: ['queue'] }),
      message({ message, delivery }) {
        received.push(message);
        delivery.accept();
      },
    });
  }

  it('moves each value of a dead letter byte for byte, whatever its type', async () => {
    const values = Object.values({
      arrayOfLongs: 'e00a01 81 7fffffffffffffff',
      arrayOfLists: 'e00601 c0 03015407',
      largestTimestamp: '83 7fffffffffffffff',
      describedTwice: '005301 005302 a10161',
    }).map(bytesOf);
    const asProperty = (value) => Buffer.concat([bytesOf('a10170'), value]);
    const asBody = (value) => Buffer.concat([bytesOf('005377'), value]);
    const messages = values.map((value) =>
      Buffer.concat([
        bytesOf('005374 c1'),
        Buffer.from([value.length + 4, 2]),
        asProperty(value),
        asBody(value),
      ]),
    );
    const moved = [];
    const source = await openSource(QUEUE, {}, await targetOfBytes(messages, moved));
    for (const received of await hold(source, values.length)) await source.deadLetter(received, 'DEAD', WHY);
    assert.deepEqual(
      moved.map((data, index) => [asProperty, asBody].map((as) => data.includes(as(values[index])))),
      values.map(() => [true, true]),
    );
  });

  it('reads on after a message with no bytes at all', async () => {
    const peer = await targetOfBytes([Buffer.alloc(0), rhea.message.encode({ body: 'x' })]);
    const read = await take(await openSource(QUEUE, {}, peer), 2);
    assert.deepEqual(
      read.map(({ message }) => message.body.type),
      ['none', 'text'],
    );
  });

  it('says when another client takes its subscription over', async () => {
    await openSource(TOPIC);
    await openSource(TOPIC);
    isFault('connection', 'AMQP_TAKEN_OVER')(await until(() => adapters.losses[0]));
  });

  it('goes on to the next host of a list, and names each if none answers', async () => {
    const down = `127.0.0.1(${await freePort()})`;
    await openSink(amqpTarget(0, { connectionName: `${down},${target.settings.connectionName}` }));
    const none = openSink(amqpTarget(0, { connectionName: `${down},${down}` }));
    await assert.rejects(none, isFault('connection', 'AMQP_UNREACHABLE', /ECONNREFUSED.*; .*ECONNREFUSED/));
  });

  it('gives up a connection that falls silent', async () => {
    let far;
    const relay = net.createServer((near) => {
      far = net.connect(sandbox.amqpPort, '127.0.0.1').on('error', () => undefined);
      near
        .on('error', () => undefined)
        .pipe(far)
        .pipe(near);
    });
    await openSource(QUEUE, {}, amqpTarget(await portOf(relay.listen(0, '127.0.0.1')), { callTimeout: 1 }));
    far.unpipe();
    isFault('connection', 'AMQP_TIMEOUT')(await until(() => adapters.losses[0]));
  });

  it('logs in, and does not try a refused password again at once', async () => {
    const as = (password) => amqpTarget(sandbox.amqpPort, {}, { user: 'app', password });
    manager.security.restrictions = { logins: { app: 'pässwort' } };
    await openSink(as('pässwort'));
    await assert.rejects(openSink(), isFault('config', 'MQRC_NOT_AUTHORIZED'));
    await assert.rejects(openSink(as('wrong')), isFault('config', 'MQRC_NOT_AUTHORIZED'));
    manager.security.restrictions = {};
    await assert.rejects(openSink(as('wrong')), isFault('config', /The next try is after/));
  });

  it('speaks TLS with PEM files, and never falls back to plain text', async () => {
    const { ca, server, client, remove } = makeCertificates();
    endings.push(remove);
    const options = { cert: server.cert, key: server.key, ca: ca.cert, requestCert: true };
    const listener = tls.createServer(options, amqpChannel(sandbox.queueManagers));
    const secure = amqpTarget(await portOf(listener.listen(0, '127.0.0.1')), { tls: 'node' });
    const own = { cert: client.cert, key: client.key };
    await feed(await openSink({ ...secure, tls: { ...own, ca: ca.cert } }), QUEUE, ['secret']);
    assert.equal(queue().depth, 1);
    await assert.rejects(openSink({ ...secure, tls: own }), isFault('config', 'AMQP_TLS_FAILED'));
    await assert.rejects(openSink(secure), isFault('config', 'TLS_CONFIG_INVALID'));
  });

  describe("the sandbox's channel", () => {
    const target = { address: QUEUE.name, capabilities: ['queue'] };
    function connect(id = 'client') {
      const container = rhea
        .create_container({ id })
        .on('error', () => undefined)
        .on('disconnected', () => undefined);
      return container.connect({
        host: '127.0.0.1',
        port: sandbox.amqpPort,
        username: 'any',
        reconnect: false,
      });
    }
    const closing = async (endpoint) => (await until(() => endpoint.error)).condition;

    async function outcomeOf(message, terminus = target) {
      const sender = connect().open_sender({ name: QUEUE.name, target: terminus });
      await once(sender, 'sendable');
      const delivery = sender.send({ body: 'x', ...message });
      await until(() => delivery.remote_settled);
      return delivery.remote_state.error?.condition ?? 'accepted';
    }

    it('takes a link with no capability for a topic', async () => {
      assert.equal(await outcomeOf({ to: QUEUE.name }, { address: QUEUE.name }), 'accepted');
      assert.equal(queue().depth, 0);
    });

    it('rejects annotations, a numeric id and a message with no "to"', async () => {
      assert.equal(
        await outcomeOf({ to: QUEUE.name, message_annotations: { a: 1 } }),
        'amqp:not-implemented',
      );
      assert.equal(await outcomeOf({ to: QUEUE.name, message_id: 1 }), 'amqp:not-implemented');
      assert.equal(await outcomeOf({}), 'amqp:invalid-field');
    });

    it('refuses a hyphen in an id, a second session, a selector and another outcome than "accepted"', async () => {
      assert.equal(await closing(connect('a-b')), 'amqp:invalid-field');
      const twice = connect();
      for (const session of [twice.create_session(), twice.create_session()]) session.begin();
      assert.equal(await closing(twice), 'amqp:not-allowed');
      const source = { ...target, filter: rhea.filter.selector('a = 1') };
      assert.equal(await closing(connect().open_receiver({ source })), 'amqp:not-implemented');
      await feed(await openSink(), QUEUE, ['x']);
      const releasing = connect();
      releasing
        .open_receiver({ source: target, autoaccept: false })
        .on('message', ({ delivery }) => delivery.release());
      assert.equal(await closing(releasing), 'amqp:not-implemented');
      assert.equal(queue().depth, 1);
    });
  });
});
