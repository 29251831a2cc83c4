const assert = require('node:assert/strict');
const { fork } = require('node:child_process');
const { randomBytes } = require('node:crypto');
const { once } = require('node:events');
const { Channel, CHANNEL_STDIO } = require('../../../../dist/lib/connectors/mq/process/channel');
const { encode, MessageReader } = require('../../../../dist/lib/connectors/mq/process/framing');

const LARGE = randomBytes(3 * 1024 * 1024);
const MESSAGES = [
  [{ id: randomBytes(24), empty: Buffer.alloc(0), text: 'é€', nested: new Map([[1n, [randomBytes(5)]]]) }],
  { numbers: new Float64Array([0.5]), plain: new Uint8Array([1, 2]), after: Buffer.from('x') },
  'no Buffer',
];

describe('the channel to an MQ process', () => {
  it('gives the same messages wherever the stream is cut', async () => {
    const stream = Buffer.concat(MESSAGES.flatMap(encode));
    for (let cut = 0; cut < stream.length; cut++) {
      const received = [];
      const reader = new MessageReader((message) => received.push(message));
      for (const chunk of [Buffer.from(stream.subarray(0, cut)), Buffer.from(stream.subarray(cut))]) {
        reader.read(chunk);
        chunk.fill(0);
      }
      await new Promise(process.nextTick);
      assert.deepEqual(received, MESSAGES);
    }
  });

  it('writes a large Buffer from where it lies', () => {
    assert.ok(encode({ puts: [{ data: LARGE }] }).includes(LARGE));
  });

  describe('with a child', () => {
    let child, channel, received, onReceived;
    const receive = async (count) => {
      while (received.length < count) await new Promise((resolve) => (onReceived = resolve));
      return received;
    };

    beforeEach(() => {
      received = [];
      child = fork(require.resolve('./channel-echo'), { stdio: [0, 1, 2, ...CHANNEL_STDIO], execArgv: [] });
      channel = new Channel(child, (message) => {
        received.push(message);
        onReceived?.();
      });
    });
    afterEach(() => child.kill('SIGKILL'));

    it('keeps the order, sends nothing of what it refuses, and delivers while the child blocks', async () => {
      const all = [
        ...MESSAGES,
        [LARGE, LARGE.subarray(1), Buffer.from('between'), LARGE.subarray(2)],
        { blocks: true, LARGE },
      ];
      assert.throws(() => channel.send([LARGE, () => undefined]), /could not be cloned/);
      for (const message of all) channel.send(message);
      assert.deepEqual(await receive(all.length), all);
    });

    it('takes the death of the child in mid-message quietly', async () => {
      channel.send({ blocks: true });
      await receive(1);
      channel.send(LARGE);
      child.kill('SIGKILL');
      await once(child, 'exit');
      channel.send(LARGE);
      await new Promise(setImmediate);
      assert.deepEqual(received, [{ blocks: true }]);
    });

    it('ends a child that cannot write', async () => {
      child.stdio.at(-1).destroy();
      channel.send(LARGE);
      const [code, signal] = await once(child, 'exit');
      assert.deepEqual([code, signal], process.platform === 'win32' ? [1, null] : [null, 'SIGKILL']);
    });
  });
});
