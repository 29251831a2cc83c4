// A core node that keeps more messages than Node-RED allows throws them all away.
const assert = require('node:assert/strict');
const { useRig, numbered, row, fn, mqIn, mqOut } = require('../rig');

const LIMIT = 6;
const split = { id: 'split', type: 'split', splt: ',', spltType: 'str' };
const rejoin = { id: 'rejoin', type: 'join', mode: 'auto' };
const switchOf = (rule, repair) => ({
  id: 'node',
  type: 'switch',
  property: 'payload',
  rules: [rule],
  repair,
});
const repairs = switchOf({ t: 'nnull' }, true);
const batch = (more) => ({ id: 'node', type: 'batch', ...more });
const listOf = (count, from) => numbered(count, from).join();

/** Each gives back the list that was split before it. */
const SEQUENCES = {
  'a switch that recreates sequences': [repairs, rejoin],
  'a switch that takes a tail': [switchOf({ t: 'tail', v: '99', vt: 'num' }, false), rejoin],
  'a sort': [{ id: 'node', type: 'sort', targetType: 'seq', seqKey: 'payload', as_num: true }, rejoin],
  'a join that reduces': [
    {
      id: 'node',
      type: 'join',
      mode: 'reduce',
      reduceExp: '$A & ($I ? "," : "") & payload',
      reduceInit: '',
      reduceInitType: 'str',
    },
  ],
};

describe('a core node that overflows nodeMessageBufferMaxLength [long]', () => {
  const rig = useRig({ red: { allNodes: true, settings: { nodeMessageBufferMaxLength: LIMIT } } });
  let source, target, dead;
  beforeEach(async () => {
    [source, target, dead] = [await rig.queue(), await rig.queue('TO'), await rig.queue('DEAD')];
  });

  /** With `acknowledge`, whatever counts as dropped is lost. */
  async function send(payloads, nodes, more) {
    const reader = { kind: 'queue', source, payloadAs: 'text', deadLetter: dead, retryDelay: 0.05 };
    const out = mqOut({ kind: 'queue', destination: target });
    await rig.put(source, payloads);
    await rig.deploy(row(mqIn({ ...reader, whenDropped: 'acknowledge', ...more }), ...nodes, out));
  }

  async function assertEnded(delivered, undeliverable) {
    await rig.depth(source, 0);
    assert.deepEqual((await rig.texts(target)).sort(), [...delivered].sort());
    const letters = await rig.texts(dead);
    assert.equal(letters.length, undeliverable.length);
    for (const payload of undeliverable)
      assert.ok(
        letters.some((letter) => letter.endsWith(payload)),
        payload,
      );
  }

  for (const [title, nodes] of Object.entries(SEQUENCES)) {
    for (const size of [LIMIT + 2, LIMIT + 6]) {
      it(`dead-letters a list of ${size} at ${title}, and delivers those around it`, async () => {
        const [long, others] = [listOf(size), [listOf(2, 20), listOf(3, 30), listOf(3, 40)]];
        await send([others[0], long, ...others.slice(1)], [split, ...nodes], { maxAttempts: 2 });
        await assertEnded(others, [long]);
        assert.match((await rig.operator.figures('in')).lastError.text, /nodeMessageBufferMaxLength/);
        await rig.put(source, ['1,2']);
        await assertEnded([...others, '1,2'], [long]);
      });
    }

    it(`delivers once a list that just fits in ${title}`, async () => {
      // A switch that recreates a sequence counts each part twice.
      const fits = listOf(nodes[0] === repairs ? LIMIT / 2 : LIMIT + 1);
      await send([fits], [split, ...nodes], { maxAttempts: 1 });
      await assertEnded([fits], []);
    });
  }

  it('dead-letters a list that overflows a switch while it recreates the sequence', async () => {
    await send([listOf(LIMIT), '7,8'], [split, repairs, rejoin], { maxAttempts: 1 });
    await assertEnded(['7,8'], [listOf(LIMIT)]);
  });

  it('fails no short list at a switch that recreates sequences, however many have passed', async () => {
    const lists = numbered(40).map((from) => listOf(3, Number(from)));
    await send(lists, [split, repairs, rejoin], { maxAttempts: 1 });
    await assertEnded(lists, []);
  });

  it('delivers the lists whose parts were mixed in a switch, once they come apart', async () => {
    const holdsLast = `
      if (msg.attempt > 1 || msg.parts.index < 2) return msg;
      setTimeout(() => node.send(msg), 100);`;
    const lists = numbered(6).map((from) => listOf(3, Number(from)));
    await send(lists, [split, fn('late', holdsLast), repairs, rejoin], { maxAttempts: 10 });
    await assertEnded(lists, []);
  });

  it('dead-letters what a batch cannot count up to', async () => {
    const inputs = numbered(LIMIT + 1, 10);
    await send(inputs, [batch({ mode: 'count', count: 20 })], { maxAttempts: 1 });
    await assertEnded([], inputs);
  });

  it('delivers what overflowed an interval of a batch, in later ones', async () => {
    const inputs = numbered(LIMIT + 3, 10);
    const spread = `setTimeout(() => node.send(msg), msg.attempt > 1 ? (msg.payload - 10) * 100 : 0);`;
    await send(inputs, [fn('spread', spread), batch({ mode: 'interval', interval: 0.2 })]);
    await assertEnded(inputs, []);
  });

  it('sends nothing of what overflows a batch as it concatenates', async () => {
    const topic = fn('topic', `msg.topic = 'a'; return msg;`);
    const concat = batch({ mode: 'concat', topics: [{ topic: 'a' }] });
    await send([listOf(LIMIT + 1), '7,8'], [topic, split, concat, rejoin], { maxAttempts: 1 });
    await assertEnded(['7,8'], [listOf(LIMIT + 1)]);
  });
});
