const assert = require('node:assert/strict');
const codec = require('../../../dist/lib/connectors/amlen/codec');
const { nativeSink } = require('../../../dist/lib/connectors/amlen/sink');
const {
  BURST,
  PAUSE_AT,
  nativeSource,
  removeNativeSubscription,
} = require('../../../dist/lib/connectors/amlen/source');
const { Adapters, hold, isFault, kindOf, numbered, take, textsOf } = require('../../contract/harness');
const { freePort, until } = require('../../support/wait');
const { outgoing, targetOf } = require('../mqtt/support');
const { CONSUMER, SERVER_TIME, startPeer } = require('./peer');

const { ACTION, FLAG, RC } = codec;
const NEVER = new AbortController().signal;
const MIB = 1024 * 1024;

describe('the native client, against a scripted peer', () => {
  let peer, adapters;
  beforeEach(async () => ([peer, adapters] = [await startPeer(), new Adapters()]));
  afterEach(() => Promise.all([peer.stop(), adapters.closeAll()]));

  const sourceOf = (settings, input = { kind: 'queue', name: 'Q' }) =>
    nativeSource(targetOf(peer.port, settings), { clientId: 'reader', selector: '', input });
  const openSource = (settings) => adapters.open(sourceOf(settings));
  const openSink = (settings, clientId = 'writer') =>
    adapters.open(nativeSink(targetOf(peer.port, settings), { clientId, responseTopic: '' }));
  const write = async (sink, texts) => (await sink.write(texts.map((text) => outgoing(text)))).map(kindOf);
  const loss = () => until(() => adapters.losses[0]);

  /** Once the answer is back, so is all that the client had sent before it. */
  async function pingClient() {
    const before = peer.received('pong').length;
    peer.socket.write(codec.PING);
    await until(() => peer.received('pong').length > before);
  }

  it('saves the QoS 0 messages that the server sends until it has read the disconnect', async () => {
    const saved = [];
    const saveUnread = (batch) => saved.push(...textsOf(batch)) > 0;
    const source = await adapters.open(sourceOf(), { saveUnread });
    peer.script[ACTION.disconnect] = (frame) => {
      peer.deliver('late', { flags: 0 });
      peer.deliver('comes again');
      peer.reply(frame);
    };
    peer.deliver('early', { flags: 0 });
    await source.close();
    assert.deepEqual(saved, ['early', 'late']);
  });

  describe('logging in', () => {
    it('sends the user, and the password masked', async () => {
      await openSink({ user: 'alice', password: 'päss w€rd' });
      const sent = codec.decodeProperties(peer.received(ACTION.connect)[0].properties);
      const { ClientID, userid, password } = Object.fromEntries(sent.map(({ name, value }) => [name, value]));
      assert.deepEqual([ClientID, userid], ['writer', 'alice']);
      assert.equal(codec.unmaskPassword(password, SERVER_TIME), 'päss w€rd');
    });

    it('names a refused login, without the password', async () => {
      peer.script[ACTION.connect] = (frame) => peer.reply(frame, RC.notAuthenticated);
      const fault = await openSink({ user: 'alice', password: 'secret' }).catch((error) => error);
      isFault('config', 'AMLEN_NOT_AUTHENTICATED')(fault);
      assert.doesNotMatch(fault.message, /secret/);
      await until(() => peer.socket.closed);
    });

    it('names settings that cannot work, without connecting', async () => {
      await assert.rejects(openSink({ password: 'secret' }), isFault('config', 'PASSWORD_WITHOUT_USER'));
      await assert.rejects(openSink({}, '__reserved'), isFault('config', 'CLIENT_ID_INVALID'));
      await assert.rejects(openSink({ tls: { cert: 'not PEM' } }), isFault('config', 'TLS_CONFIG_INVALID'));
      assert.deepEqual(peer.frames, []);
    });

    it('names a port where nothing listens', async () =>
      assert.rejects(openSink({ port: await freePort() }), isFault('connection', 'BROKER_UNREACHABLE')));

    it('names a server of another protocol', async () => {
      peer.script[ACTION.hello] = () => peer.socket.write('HTTP/1.1 400 Bad Request\r\n\r\n');
      await assert.rejects(openSink(), isFault('connection', 'NOT_NATIVE_PROTOCOL'));
    });

    it("finds nothing to remove under an MQTT session's client id", async () => {
      peer.script[ACTION.connect] = (frame) => peer.reply(frame, RC.clientIdOwnedByMqtt);
      await removeNativeSubscription(targetOf(peer.port), 'reader', NEVER);
    });
  });

  describe('a frame that is not valid', () => {
    const header = (start) => `00000014${start}`.padEnd(48, '0');
    for (const [what, hex, ...expected] of [
      ['is empty', '00000000', 'FRAME_MALFORMED', /an empty frame/],
      ['is oversized', '7fffffff', 'FRAME_TOO_LARGE', /2147483647 bytes/],
      ['is too short', '000000020900', 'FRAME_MALFORMED', /shorter than its header/],
      ['lacks its fields', header('09000100000000010000000000000001'), 'FRAME_MALFORMED', /cut short/],
      ['answers no request', header('090000000000000100000000000000ff'), 'FRAME_MALFORMED', /no request/],
    ]) {
      it(`ends the connection, once, if it ${what}`, async () => {
        const source = await openSource();
        peer.socket.write(Buffer.from(hex, 'hex'));
        isFault('connection', ...expected)(await loss());
        await until(() => peer.socket.closed);
        await source.close();
        assert.equal(adapters.losses.length, 1);
      });
    }

    it('costs only its message if the damage is in the properties', async () => {
      const source = await openSource();
      peer.deliver('damaged', { properties: Buffer.from([0xff]) });
      peer.deliver('sound');
      const both = await hold(source, 2);
      assert.deepEqual(textsOf(both), ['damaged', 'sound']);
      assert.deepEqual(
        both.map(({ unreadable }) => unreadable?.kind),
        ['message', undefined],
      );

      await source.deadLetter(both[0], 'DEAD', both[0].unreadable);
      const [kept] = codec.decodeProperties(peer.received(ACTION.sendToWait)[0].properties);
      assert.deepEqual(kept, { name: 'OriginalProperties', type: 'bytes', value: Buffer.from([0xff]) });
    });
  });

  it('leaves the body of a message that is too long at the server, unless it is the only copy', async () => {
    const source = await adapters.open(sourceOf(), { hasDeadLetter: true });
    const body = Buffer.alloc(105 * MIB, 'long');
    peer.deliver('', { body });
    peer.deliver('after');
    peer.deliver('', { body, flags: 0 });
    const [skipped, after, whole] = await hold(source, 3);
    assert.deepEqual(textsOf([skipped, after]), ['', 'after']);
    assert.ok(whole.message.body.data.equals(body));
    assert.deepEqual(
      [skipped, after, whole].map(({ unreadable }) => unreadable?.code),
      ['MESSAGE_TOO_LARGE', undefined, 'MESSAGE_TOO_LARGE'],
    );
    await assert.rejects(source.deadLetter(skipped, 'DEAD', skipped.unreadable), { code: 'BODY_NOT_READ' });
    assert.deepEqual(adapters.losses, []);
  });

  describe('keep-alive', () => {
    it('pings, answers pings, and gives up on silence', async () => {
      peer.script.ping = () => {};
      await openSource({ keepAlive: 1 });
      await pingClient();
      isFault('connection', 'BROKER_TIMEOUT', /for 1 s/)(await loss());
      await until(() => peer.received('ping').length > 0);
    });

    it('gives up on a reply, though pings are answered', async () => {
      peer.script[ACTION.commit] = () => {};
      assert.deepEqual(await write(await openSink({ keepAlive: 1 }), ['x']), ['connection']);
    });
  });

  describe('flow control', () => {
    it('asks for another burst only when there is room for it', async () => {
      const source = await openSource();
      numbered(BURST + 10).forEach((text) => peer.deliver(text));
      peer.deliver('last', { flags: FLAG.persistent | FLAG.paused });
      await pingClient();
      assert.deepEqual(peer.received(ACTION.resumeConsumer), []);
      await hold(source, BURST);
      await pingClient();
      assert.deepEqual(
        peer.received(ACTION.resumeConsumer).map(({ item }) => item),
        [CONSUMER],
      );
    });

    it('resumes the session of a consumer that the broker has forgotten to resume', async () => {
      const source = await openSource();
      const waiting = numbered(3);
      peer.script[ACTION.resumeSession] = () => waiting.length > 0 && peer.deliver(waiting.shift());
      peer.deliver(waiting.shift());
      assert.deepEqual(textsOf(await take(source, 3)), numbered(3));
    });

    for (const [when, silence] of Object.entries({
      'it has no room for another burst': () => {
        numbered(BURST + 1).forEach((text) => peer.deliver(text));
        peer.deliver('last', { flags: FLAG.persistent | FLAG.paused });
      },
      'a large message is on its way': () => {
        peer.deliver('first');
        peer.script.ping = () => {};
        peer.socket.write(
          codec.encodeFrame({ action: ACTION.send, body: Buffer.alloc(MIB) }).subarray(0, 1000),
        );
      },
    })) {
      it(`does not resume the session while ${when}`, async () => {
        await openSource({ keepAlive: 2 });
        silence();
        await until(() => peer.received('ping').length >= 2);
        assert.deepEqual(peer.received(ACTION.resumeSession), []);
      });
    }

    it('buffers few large messages while nobody reads, and goes on pinging', async () => {
      const source = await openSource({ keepAlive: 2 });
      for (let count = 0; count < 24; count++) peer.deliver(Buffer.alloc(MIB));
      await until(() => peer.received('ping').length >= 2);
      const batch = await source.read({ count: Infinity, bytes: Infinity }, NEVER);
      assert.ok(batch.length <= PAUSE_AT.bytes / MIB + 1, `it buffered ${batch.length}`);
      await take(source, 24 - batch.length);
      assert.deepEqual(adapters.losses, []);
    });
  });

  describe('acknowledging', () => {
    it('sends one for an unbroken run, and waits for its answer before disconnecting', async () => {
      const source = await openSource();
      peer.script[ACTION.ackWait] = () => {};
      numbered(4).forEach((text) => peer.deliver(text));
      const batch = await hold(source, 4);
      [3, 1, 0].forEach((index) => source.acknowledge(batch[index]));
      const closing = source.close();
      await pingClient();
      const sent = peer.received(ACTION.ackWait);
      assert.deepEqual(
        sent.map(({ acks }) => acks),
        [[{ consumer: CONSUMER, sequence: 2 }]],
      );
      assert.deepEqual(peer.received(ACTION.disconnect), []);
      peer.reply(sent[0]);
      await closing;
      assert.equal(peer.received(ACTION.disconnect).length, 1);
    });

    it('ends the connection if one is refused', async () => {
      const source = await openSource();
      peer.script[ACTION.ackWait] = (frame) => peer.reply(frame, RC.outOfMemory);
      peer.deliver('x');
      await take(source, 1);
      isFault('connection', 'AMLEN_OUT_OF_MEMORY')(await loss());
    });
  });

  describe('transactions', () => {
    it('sends a whole batch at once, and commits only when every send is answered', async () => {
      peer.script[ACTION.sendToWait] = () => {};
      const writing = write(await openSink(), numbered(3));
      await until(() => peer.received(ACTION.sendToWait).length === 3);
      const [first, ...others] = peer.received(ACTION.sendToWait);
      others.reverse().forEach((frame) => peer.reply(frame));
      await pingClient();
      await pingClient();
      assert.deepEqual(peer.received(ACTION.commit), []);
      peer.reply(first);
      assert.deepEqual(await writing, Array(3).fill('committed'));
    });

    it('rolls back a send that was accepted after a refused one', async () => {
      peer.script[ACTION.sendToWait] = (frame) =>
        peer.reply(frame, String(frame.body) === 'b' ? RC.destinationFull : 0);
      assert.deepEqual(await write(await openSink(), ['a', 'b', 'c']), ['committed', 'busy', 'busy']);
      const steps = peer.frames.slice(-6).map(({ action, body }) => body?.toString() ?? action);
      assert.deepEqual(steps, ['b', 'c', ACTION.rollback, ACTION.resumeSession, 'a', ACTION.commit]);
    });

    it('claims nothing, and ends the connection, if the commit is refused', async () => {
      peer.script[ACTION.commit] = (frame) => peer.reply(frame, RC.storeFull);
      assert.deepEqual(await write(await openSink(), ['a', 'b']), ['connection', 'connection']);
      isFault('connection', 'AMLEN_STORE_FULL')(await loss());
    });
  });
});
