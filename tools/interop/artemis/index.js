// Runs the amqp driver against a real Artemis, with a JMS client at the far end.
const assert = require('node:assert/strict');
const { amqpSink } = require('../../../dist/lib/connectors/amqp/sink');
const { amqpSource, removeAmqpSubscription } = require('../../../dist/lib/connectors/amqp/source');
const { contract, WHY } = require('../../../dist/lib/selftest/contract/cases');
const {
  Adapters,
  feed,
  hold,
  isFault,
  take,
  textsOf,
} = require('../../../dist/lib/selftest/contract/harness');
const { Rig } = require('../../../dist/lib/selftest/contract/rig');
const { amqpFixture, amqpTarget } = require('../../../test/connectors/amqp/fixture');
const { startArtemis } = require('./server');
const { carryFromTarball } = require('./tarball');

const SAMPLES = [
  {
    body: 'text Grüße, 世界 🌍',
    correlationId: 'order 7',
    type: 'order',
    persistent: true,
    properties: {
      flag: 'Boolean true',
      tiny: 'Byte -8',
      small: 'Short -300',
      whole: 'Integer 7',
      large: 'Long 9007199254740993',
      single: 'Float 1.5',
      twice: 'Double 2.0',
      words: 'String größe',
    },
  },
  ...['bytes 00ff01', 'map Long -2', 'stream Short 3, String x'].map((body) => ({
    body,
    persistent: true,
    properties: {},
  })),
];

/** Each is given the broker, its target, a way to open adapters, and a queue maker. */
const contractChecks = ['queue', 'topic'].flatMap((kind) =>
  // Artemis counts no delivery that a closed connection left unsettled.
  contract({ marksRedelivery: false }).flatMap(({ cases }) =>
    cases.map(({ title, run }) => ({
      title: `a ${kind} ${title}`,
      async run({ target, adapters, newQueue }) {
        const [queue, deadLetters] = [await newQueue(), await newQueue()];
        // Each way of writing is covered once.
        const own = { ...target, settings: { ...target.settings, keepOrder: kind === 'queue' } };
        await run(
          await Rig.open(amqpFixture(own, kind, { queue, deadLetters, topic: `t/${queue}` }), adapters),
        );
      },
    })),
  ),
);

const otherChecks = [
  {
    title: 'JMS gets back every body, header and property type that it sent',
    async run({ artemis, target, adapters, newQueue }) {
      const [from, to] = [await newQueue(), await newQueue()];
      await artemis.call('sendSamples', from);
      const read = await take(
        await adapters.open(amqpSource(target, { kind: 'queue', name: from })),
        SAMPLES.length,
      );
      const messages = read.map(({ message }) => message);
      assert.deepEqual(
        messages.map(({ body }) => body.type),
        ['text', 'bytes', 'map', 'stream'],
      );
      assert.deepEqual(messages[0].headers.replyTo, { kind: 'queue', name: from });
      await feed(
        await adapters.open(amqpSink(target, { rfh2: true })),
        { kind: 'queue', name: to },
        messages,
      );
      for (const sample of SAMPLES) assert.deepEqual(await artemis.call('receive', to), sample);
    },
  },
  {
    title: 'JMS reads a dead letter as it was sent, with its reason',
    async run({ artemis, target, adapters, newQueue }) {
      const [from, to] = [await newQueue(), await newQueue()];
      await artemis.call('sendSamples', from);
      const source = await adapters.open(amqpSource(target, { kind: 'queue', name: from }));
      await source.deadLetter((await hold(source, 1))[0], to, WHY);
      const reason = { DeadLetterReason: `String ${WHY.reason}`, OriginalQueue: `String ${from}` };
      const [sample] = SAMPLES;
      assert.deepEqual(await artemis.call('receive', to), {
        ...sample,
        properties: { ...sample.properties, ...reason },
      });
    },
  },
  {
    title: 'a subscription is new at first, is then resumed, and can be removed',
    async run({ artemis, target, adapters }) {
      const input = { kind: 'topic', filter: 'life/#', session: 'life', durable: true };
      for (const resumed of [false, true]) {
        const source = await adapters.open(amqpSource(target, input));
        await source.close();
        assert.equal(source.resumed, resumed);
        await artemis.call('sendText', 'topic', 'life/a', 'kept');
      }
      assert.deepEqual(await artemis.call('depths', input.filter), [2]);
      await removeAmqpSubscription(target, input, new AbortController().signal);
      assert.deepEqual(await artemis.call('depths', input.filter), []);
    },
  },
  {
    title: 'the members of a share group read one subscription',
    async run({ artemis, target, adapters }) {
      const open = amqpSource(target, {
        kind: 'topic',
        filter: 'jobs',
        session: 'g',
        shareGroup: 'g',
        durable: true,
      });
      const [one, other] = [await adapters.open(open), await adapters.open(open)];
      for (const text of ['1', '2']) await artemis.call('sendText', 'topic', 'jobs', text);
      assert.deepEqual(await artemis.call('depths', 'jobs'), [2]);
      await one.close();
      assert.deepEqual(textsOf(await take(other, 2)), ['1', '2']);
    },
  },
  {
    title: 'a wrong password is refused',
    async run({ target, adapters }) {
      const wrong = { ...target, secrets: { ...target.secrets, password: 'wrong' } };
      await assert.rejects(
        adapters.open(amqpSink(wrong, { rfh2: true })),
        isFault('config', 'MQRC_NOT_AUTHORIZED'),
      );
    },
  },
  {
    title: 'from the packed tarball, with no ibmmq and no compiler, a flow carries messages both ways',
    run: ({ artemis }) => carryFromTarball(artemis),
  },
];

/** Rejects if Artemis cannot be fetched or started. */
async function runOnArtemis({ pass, fail }) {
  const artemis = await startArtemis();
  console.log(`Over AMQP, against Artemis ${artemis.version}`);
  const target = amqpTarget(artemis.port, {}, artemis.login);
  let queues = 0;
  async function newQueue() {
    const name = `Q${++queues}`;
    await artemis.call('defineQueue', name);
    return name;
  }
  try {
    for (const { title, run } of [...contractChecks, ...otherChecks]) {
      const adapters = new Adapters();
      try {
        await run({ artemis, target, adapters, newQueue });
        assert.deepEqual(adapters.losses, [], 'no connection failed, so none may be reported lost');
        pass(title);
      } catch (error) {
        fail(title, error);
      }
      await adapters.closeAll();
    }
  } finally {
    artemis.stop();
  }
}

module.exports = { runOnArtemis };
