// On the rig's brokers, or on the Amlen that AMLEN_TEST_HOST, _PORT and _ADMIN_URL name.
const assert = require('node:assert/strict');
const { createHash } = require('node:crypto');
const { RULE_TYPES } = require('../../..');
const { amlenSink, amlenSource } = require('../../../dist/lib/connectors/broker/adapters');
const { startAmlen } = require('../../connectors/amlen/server');
const { Adapters, bytesOf, feed, take } = require('../../contract/harness');
const { useRig, EVERY_BYTE, numbered, bodyOf } = require('../rig');
const { BROKERS, RUN, clientOf, removeFlow, statesOf } = require('./paths');

/** Both servers take 4 MiB, with the headers. */
const LARGE = Buffer.alloc(4 * 1024 * 1024 - 2048, Buffer.concat([EVERY_BYTE, Buffer.from('odd')]));
const PAYLOADS = [
  EVERY_BYTE,
  Buffer.alloc(0),
  LARGE,
  Buffer.alloc(0),
  ...numbered(5).map((text) => Buffer.from(text)),
];
const AMLEN_QUEUES = ['FROM.10', 'FROM.11', 'TO.12', 'TO.13', 'TO.14'];

/** A failure would otherwise print megabytes. */
const digestOf = (bytes) => `${bytes.length} ${createHash('sha256').update(bytes).digest('hex')}`;
const nameOf = ({ kind }, number, role) =>
  kind === 'queue' ? `${role}.${number}`.toUpperCase() : `once${RUN}/${role}/${number}`;
const below = (end, number, role) => nameOf(end, number, role) + (end.kind === 'subtree' ? '/a/b' : '');

/** Each gives the broker's settings, `send(end, name)`, `collect(end, name)` and `close`. */
const SIDES = {
  async native() {
    const amlen = await startAmlen(Object.fromEntries(AMLEN_QUEUES.map((name) => [name, 5000])));
    const { settings, user, password } = amlen.target;
    const target = { ...amlen.target, settings: { ...settings, protocol: 'native' } };
    const adapters = new Adapters();
    const sink = await adapters.open(amlenSink(target, 'queue', `sender${RUN}`, ''));
    return {
      broker: {
        host: settings.host,
        port: settings.port,
        protocol: 'native',
        credentials: { user, password },
      },
      send: ({ kind }, name) => feed(sink, { kind: kind === 'queue' ? 'queue' : 'topic', name }, PAYLOADS),
      async collect({ kind }, name) {
        const input = kind === 'queue' ? { kind, name } : { kind: 'topic', filter: name, durable: false };
        const reader = await adapters.open(
          amlenSource(target, { ...input, session: `reader${RUN}-${name}`, selector: '' }),
        );
        return async () => (await take(reader, PAYLOADS.length)).map(bytesOf);
      },
      async close() {
        await adapters.closeAll();
        await amlen.stop();
      },
    };
  },
  async MQTT(rig) {
    const broker = BROKERS['MQTT 5'](rig);
    const publisher = await clientOf(rig, broker, { clean: true });
    return {
      broker,
      send: (_end, name) =>
        Promise.all(PAYLOADS.map((payload) => publisher.publishAsync(name, payload, { qos: 2 }))),
      async collect(_end, name) {
        const payloads = [];
        const client = await clientOf(rig, broker, { clean: true });
        await client
          .on('message', (_topic, payload) => payloads.push(payload))
          .subscribeAsync(name, { qos: 2 });
        return () =>
          rig.red.until(() => payloads.length >= PAYLOADS.length && payloads, `all messages on ${name}`);
      },
      close: () => undefined,
    };
  },
};

for (const [protocol, lastType] of [
  ['native', 14],
  ['MQTT', 9],
]) {
  describe(`exactly once, each rule type over ${protocol}, on the ibmmq driver [long]`, () => {
    const types = RULE_TYPES.filter(({ number }) => number <= lastType);
    let side;
    const rig = useRig({ driver: 'ibmmq', beforeStop: () => side.close() });

    const mqSide = {
      send: ({ kind }, name) =>
        kind === 'queue'
          ? rig.put(name, PAYLOADS)
          : rig.mq.publish(
              name,
              PAYLOADS.map((data) => ({ data })),
            ),
      async collect({ kind }, name) {
        const subscription = kind !== 'queue' && (await rig.mq.subscribe(name));
        return async () => {
          if (!subscription) await rig.depth(name, PAYLOADS.length);
          const found = () => (subscription ? subscription.messages() : rig.mq.browse(name));
          await rig.red.until(
            async () => (await found()).length >= PAYLOADS.length,
            `all messages on ${name}`,
          );
          return (await found()).map(bodyOf);
        };
      },
    };
    const sideOf = (end) => (end.side === 'mq' ? mqSide : side);

    before(async () => {
      await rig.reset();
      side = await SIDES[protocol](rig);
      const mqQueues = types.flatMap(({ number, from, to }) =>
        Object.entries({ from, to }).flatMap(([role, end]) =>
          end.side === 'mq' && end.kind === 'queue' ? nameOf(end, number, role) : [],
        ),
      );
      await rig.mq.mqsc(['STATE', ...mqQueues].map((name) => `DEFINE QLOCAL(${name})`).join('\n'));
      await rig.run([
        ...rig.servers({ broker: { ...side.broker, clientId: `types${RUN}` }, qm: { stateQueue: 'STATE' } }),
        ...rig
          .everyType(types, nameOf)
          .map((node) => (node.ruleType ? { ...node, delivery: 'exactly-once' } : node)),
      ]);
    });

    for (const { number, from, to } of types) {
      it(`type ${number} carries every byte value, nothing and nearly 4 MiB, once and in order`, async () => {
        const arrived = await sideOf(to).collect(to, below(to, number, 'to'));
        await sideOf(from).send(from, below(from, number, 'from'));
        assert.deepEqual((await arrived()).map(digestOf), PAYLOADS.map(digestOf));
        const { role, stateId } = statesOf(rig.red).find(({ owner }) => owner === `rule${number}`);
        assert.equal(role, `${from.side === 'mq' ? 'to' : 'from'}-${protocol.toLowerCase()}`);
        assert.ok(stateId);
      });
    }

    it('leaves nothing on their one state queue, or at a source, once they are deleted', async () => {
      await removeFlow(rig);
      await rig.red.until(() => rig.red.subscriptions().length === 0, 'every subscription to be removed');
      assert.equal(await rig.mq.depth('STATE'), 0);
      assert.deepEqual((await rig.operator.do('figures')).saved.sets, []);
    });
  });
}
