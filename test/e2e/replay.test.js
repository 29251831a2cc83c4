const assert = require('node:assert/strict');
const { Queues } = require('../../dist/lib/queues/queues');
const { ORIGINALS, targetOf } = require('../queues/support');
const { amlenIn, amlenOut, fn, mqIn, mqOut, probe, row, useRig } = require('./rig');

const ALL = { all: true };
const ROUNDS = 25;
const AT_ONCE = { maxAttempts: 1, payloadAs: 'buffer' };
const FAIL = fn('fail', `throw new Error('no good');`);
const sizesOf = (messages) => messages.map(({ data }) => data.length);

describe('a dead letter that fails again', () => {
  let queues;
  const rig = useRig({ beforeStop: () => queues.close() });
  before(() => (queues = new Queues(targetOf(rig.mq))));

  const deadLetters = async (queue, count) => {
    await rig.texts(queue, count);
    return rig.mq.browse(queue);
  };

  for (const kind of ['deadLetter', 'BOQNAME']) {
    it(`is replayed once a run from ${kind}, and does not grow [long]`, async () => {
      const dead = await rig.queue('DEAD');
      const source = await rig.queue('IN', kind === 'BOQNAME' ? `BOQNAME(${dead})` : '');
      await rig.put(source, ['order']);
      await rig.mq.put(source, ORIGINALS.slice(0, 9));
      const originals = await rig.mq.browse(source);
      const deadLetter = kind === 'deadLetter' ? dead : '';
      await rig.run(
        row(mqIn({ kind: 'queue', source, deadLetter, ...AT_ONCE }), FAIL, amlenOut({ destination: 'x' })),
      );
      const byId = (messages) =>
        messages.toSorted((a, b) => a.md.MsgId.compare(b.md.MsgId) || a.data.length - b.data.length);
      const sizes = sizesOf(byId(await deadLetters(dead, 10)));
      for (let round = 0; round < 3; round++) {
        const { total, done } = await queues.replay(dead, ALL);
        assert.deepEqual([total, done, sizesOf(byId(await deadLetters(dead, 10)))], [10, 10, sizes]);
      }
      await rig.deploy([]);
      await queues.replay(dead, ALL);
      assert.deepEqual(byId(await rig.mq.browse(source)), byId(originals));
    });
  }

  it('goes back to its own subscription alone, unless it is republished [long]', async () => {
    const dead = await rig.queue('DEAD');
    const flow = row(
      mqIn({ kind: 'topic', source: rig.name, deadLetter: dead, ...AT_ONCE }),
      probe('seen'),
      FAIL,
      amlenOut({ destination: 'x' }),
    );
    await rig.run(flow);
    const other = await rig.mq.subscribe(rig.name);
    await rig.mq.publish(rig.name, [ORIGINALS[1]]);
    const sizes = sizesOf(await deadLetters(dead, 1));
    for (const [republish, copies] of [
      [false, 1],
      [true, 2],
    ]) {
      const { done, destinations } = await queues.replay(dead, ALL, { republish });
      assert.equal(done, 1);
      assert.match(destinations[0].name, republish ? /^the topic / : /^the subscription's own queue SYSTEM/);
      assert.deepEqual(
        [sizesOf(await deadLetters(dead, 1)), (await other.messages()).length],
        [sizes, copies],
      );
    }
    await rig.seen('seen', 3);
    assert.deepEqual(
      rig.red.messages('seen').map(({ topic }) => topic),
      [rig.name, rig.name, rig.name],
    );
    assert.deepEqual((await other.messages())[1].data, ORIGINALS[1].data);

    await rig.deploy([]);
    await rig.red.until(async () => (await rig.mq.subscriptions()).length === 0, 'the subscription to end');
    assert.equal((await queues.replay(dead, ALL)).causes[0].code, 'REPLAY_SUBSCRIPTION_GONE');
  });

  it('is delivered by an exactly-once rule once the cause is mended [long]', async () => {
    const [source, dead, out] = [
      await rig.queue('IN'),
      await rig.queue('DEAD'),
      await rig.queue('OUT', 'MAXMSGL(9)'),
    ];
    const how = { deadLetter: dead, delivery: 'exactly-once', idempotencyKey: 'payload' };
    await rig.run([
      ...rig.servers({ qm: { stateQueue: 'AMLEN.MQ.STATE' } }),
      ...row(mqIn({ kind: 'queue', source, ...how }), mqOut({ kind: 'queue', destination: out })),
    ]);
    await rig.put(source, ['order 4711']);
    await deadLetters(dead, 1);
    await rig.mq.mqsc(`ALTER QLOCAL(${out}) MAXMSGL(9999)`);
    await queues.replay(dead, ALL);
    assert.deepEqual([await rig.texts(out, 1), await rig.mq.depth(dead)], [['order 4711'], 0]);
  });

  /** The flow fails a message until its last round, while another sends each dead letter back. */
  async function sizesOverRounds(reader, back) {
    const count = `const round = (context.get('${rig.name}') ?? 0) + 1; context.set('${rig.name}', round);`;
    const failing = fn('fail', `${count} if (round < ${ROUNDS}) throw new Error('no good'); return msg;`);
    await rig.run([
      ...row(reader, probe('seen'), failing, { id: 'end', type: 'settle', action: 'acknowledge' }),
      ...row(...back),
    ]);
    return async () => {
      await rig.seen('seen', ROUNDS);
      return new Set(
        rig.red
          .messages('seen')
          .slice(2)
          .map(({ userProperties }) => Object.entries(userProperties).join().length),
      );
    };
  }

  it('does not grow in a flow from the dead-letter queue back to the source', async () => {
    const [source, dead] = [await rig.queue('IN'), await rig.queue('DEAD')];
    const sizes = await sizesOverRounds(mqIn({ kind: 'queue', source, deadLetter: dead, ...AT_ONCE }), [
      mqIn({ id: 'dead', kind: 'queue', source: dead }),
      mqOut({ kind: 'queue', destination: source }),
    ]);
    await rig.mq.put(source, [ORIGINALS[1]]);
    assert.equal((await sizes()).size, 1);
    assert.deepEqual(rig.payloadsAt('seen').at(-1), rig.payloadsAt('seen')[0]);
  });

  it('does not grow in a flow from the dead-letter topic back to the source', async () => {
    const [source, dead] = [`${rig.name}/in`, `${rig.name}/dead`];
    const sizes = await sizesOverRounds(amlenIn({ kind: 'topic', source, deadLetter: dead, ...AT_ONCE }), [
      amlenIn({ id: 'dead', kind: 'topic', source: dead }),
      amlenOut({ kind: 'topic', destination: source }),
    ]);
    await rig.publish(source, ['order']);
    assert.equal((await sizes()).size, 1);
  });
});
