const assert = require('node:assert/strict');
const { startMosquitto } = require('../support/mosquitto');
const { useAmlen } = require('./amlen-rig');
const { connect } = require('./broker-peer');

const packet = (cmd) => (messageId) => ({ cmd, messageId });
const [pubrec, pubrel, pubcomp] = ['pubrec', 'pubrel', 'pubcomp'].map(packet);

/** Such as "pubrel 2", or "publish 1 a dup". */
function brief(packets) {
  return packets.map(({ cmd, messageId, payload, dup }) =>
    [cmd, messageId, payload, dup && 'dup'].filter(Boolean).join(' '),
  );
}

function scenarios(addressOf, newName, { isAmlen = false } = {}) {
  let topic, peers;
  beforeEach(() => ([topic, peers] = [newName(), []]));
  afterEach(() => peers.forEach(({ socket }) => socket.destroy()));

  const publish = (messageId, payload, dup = false) => ({
    cmd: 'publish',
    topic,
    qos: 2,
    messageId,
    payload,
    dup,
  });

  async function client(clientId = newName(), options = {}) {
    const peer = await connect(addressOf(), clientId, options);
    peers.push(peer);
    return Object.assign(peer, { clientId });
  }

  async function subscriber(qos = 2) {
    const peer = await client();
    const [suback] = await peer.ask({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos }] });
    assert.deepEqual(suback.granted, [qos]);
    return peer;
  }

  async function publishAll(payloads) {
    const peer = await client();
    for (const payload of payloads) {
      await peer.ask(publish(1, payload));
      await peer.ask(pubrel(1));
    }
  }

  /** All that a subscriber has yet to read. A last message marks the end, so that no test waits in vain. */
  async function rest(peer) {
    await publishAll(['end']);
    const packets = [];
    for (;;) {
      const [next] = await peer.next(1);
      if (String(next.payload) === 'end') return packets;
      packets.push(next);
    }
  }

  const payloadsFor = async (peer) => (await rest(peer)).map(({ payload }) => String(payload));

  const RETURNS = {
    'a reconnect': async (peer) => (await peer.hangUp(), client(peer.clientId)),
    'a takeover': async (peer) => (await Promise.all([client(peer.clientId), peer.closed]))[0],
  };

  it('delivers at the lower QoS of the publication and the subscription', async () => {
    const readers = [await subscriber(2), await subscriber(1)];
    await publishAll(['a']);
    await (await client()).ask({ ...publish(1, 'b'), qos: 1 });
    const levelsFor = async (reader) => (await reader.next(2)).map(({ qos }) => qos);
    assert.deepEqual(await Promise.all(readers.map(levelsFor)), [
      [2, 1],
      [1, 1],
    ]);
  });

  it('answers a repeated PUBLISH, and forwards it once, until its id is released', async () => {
    const [reader, writer] = [await subscriber(), await client()];
    const answers = await writer.ask(publish(1, 'a'), publish(1, 'a', true));
    answers.push(...(await writer.ask(pubrel(1))));
    assert.deepEqual(brief(answers), ['pubrec 1', 'pubrec 1', 'pubcomp 1']);
    await writer.ask(publish(1, 'b', true));
    await writer.ask(pubrel(1));
    assert.deepEqual(await payloadsFor(reader), ['a', 'b']);
  });

  // Mosquitto answers it, and forwards the second message in place of the first.
  if (isAmlen) {
    it('closes at a PUBLISH without DUP whose id is not released', async () => {
      const [reader, writer] = [await subscriber(), await client()];
      await writer.ask(publish(1, 'a'));
      writer.send(publish(1, 'b'));
      await writer.closed;
      assert.deepEqual([writer.unread, await payloadsFor(reader)], [[], ['a']]);
    });
  }

  it('completes a PUBREL that it does not know', async () => {
    assert.deepEqual(brief(await (await client()).ask(pubrel(9))), ['pubcomp 9']);
  });

  for (const [how, comeBack] of Object.entries(RETURNS)) {
    it(`remembers the unreleased ids of a publisher across ${how}`, async () => {
      const [reader, old] = [await subscriber(), await client()];
      await old.ask(publish(1, 'a'), publish(2, 'b'));
      await old.ask(pubrel(1));
      const writer = await comeBack(old);
      assert.equal(writer.connack.sessionPresent, true);
      assert.deepEqual(brief(await writer.ask(pubrel(1))), ['pubcomp 1']);
      assert.deepEqual(brief(await writer.ask(publish(2, 'b', true))), ['pubrec 2']);
      await writer.ask(publish(1, 'c'));
      await writer.ask(pubrel(2), pubrel(1));
      assert.deepEqual(await payloadsFor(reader), ['a', 'b', 'c']);
    });

    it(`resends PUBREL and PUBLISH in order, under their ids, at ${how}`, async () => {
      const old = await subscriber();
      await publishAll(['a', 'b', 'c', 'd']);
      const [a, b, c, d] = (await old.next(4)).map(({ messageId }) => messageId);
      await old.ask(pubrec(a));
      old.send(pubcomp(a));
      assert.deepEqual(brief(await old.ask(pubrec(b))), [`pubrel ${b}`]);
      const resent = brief(await rest(await comeBack(old)));
      assert.deepEqual(resent, [`pubrel ${b}`, `publish ${c} c dup`, `publish ${d} d dup`]);
    });
  }

  it('takes PUBREC and PUBCOMP out of order, and a PUBREC again', async () => {
    const old = await subscriber();
    await publishAll(['a', 'b', 'c']);
    const [a, b, c] = (await old.next(3)).map(({ messageId }) => messageId);
    for (const id of [c, b]) assert.deepEqual(brief(await old.ask(pubrec(id))), [`pubrel ${id}`]);
    old.send(pubcomp(c));
    assert.deepEqual(brief(await old.ask(pubrec(b))), [`pubrel ${b}`]);
    await old.hangUp();
    assert.deepEqual(brief(await rest(await client(old.clientId))), [`publish ${a} a dup`, `pubrel ${b}`]);
  });

  for (const cleanFirst of [true, false]) {
    it(`forgets unreleased ids when a ${cleanFirst ? 'durable session follows a clean' : 'clean session follows a durable'} one`, async () => {
      const old = await client(undefined, { clean: cleanFirst });
      await old.ask(publish(1, 'old'));
      const reader = await subscriber();
      const writer = await client(old.clientId, { clean: !cleanFirst });
      await writer.ask(publish(1, 'new'));
      await writer.ask(pubrel(1));
      assert.deepEqual(await payloadsFor(reader), ['new']);
    });
  }
}

describe('MQTT 3.1.1 at QoS 2', () => {
  describe('in the sandbox as in Amlen', () => {
    const rig = useAmlen();
    describe('the broker', () => scenarios(rig.address, rig.name, { isAmlen: true }));
  });

  describe('Mosquitto', () => {
    let mosquitto;
    let count = 0;
    before(async () => (mosquitto = await startMosquitto()));
    after(() => mosquitto.stop());
    scenarios(
      () => mosquitto,
      () => `name${++count}`,
    );
  });
});
