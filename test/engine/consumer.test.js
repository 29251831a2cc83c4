const assert = require('node:assert/strict');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { Fault } = require('../../dist/lib/common/errors');
const { Consumer } = require('../../dist/lib/engine/consumer');
const { delayAfter } = require('../../dist/lib/engine/retry');
const { until } = require('../support/wait');

const EVERYTHING = { touches: () => true, touchesPathFrom: () => true, leadsToEffect: () => true };
const turns = async () => {
  for (let turn = 0; turn < 10; turn++) await nextTurn();
};

/** A consumer on a source that never runs dry, into a flow that keeps each message until the test commits it. */
function endlessFeed({ size = 1, maxInFlight } = {}) {
  const state = { sent: [], acknowledged: [], opened: [] };
  let next = 0;
  const source = () => ({
    read: async ({ count, bytes }) =>
      Array.from({ length: Math.min(count, 10, Math.ceil(bytes / size)) }, () => ({
        number: next++,
        size,
        message: { persistent: true },
      })),
    acknowledge: ({ number }) => state.acknowledged.push(number),
    close: async () => undefined,
  });
  const send = (attempt, received) => {
    attempt.arrivedAt('node', received);
    state.sent.push(() => {
      attempt.commit();
      attempt.left('node', received);
    });
  };
  state.consumer = new Consumer({
    open: async (context) => state.opened.push(context) && source(),
    policy: { maxAttempts: 3 },
    dispatcher: { expectsCommit: () => true, leadsToCommit: () => true, isDisabled: () => false, send },
    maxInFlight,
    onHealth: () => undefined,
  });
  return state;
}

describe('a feed', () => {
  let state;
  afterEach(() => state.consumer.stop(EVERYTHING));

  const limits = {
    '500 messages': [{}, 500],
    'Maximum Messages': [{ maxInFlight: 7 }, 7],
    '16 MiB': [{ size: 4 * 1024 * 1024 }, 4],
    'one message, if that is larger': [{ size: 100 * 1024 * 1024 }, 1],
  };
  for (const [limit, [options, count]] of Object.entries(limits)) {
    it(`holds no more than ${limit}`, async () => {
      state = endlessFeed(options);
      await turns();
      assert.equal(state.sent.length, count);
    });
  }

  it('starts 64 messages in a turn of the event loop, and the rest in later ones', async () => {
    state = endlessFeed({ maxInFlight: 150 });
    const counts = new Set();
    for (let turn = 0; turn < 10; turn++) counts.add(await nextTurn().then(() => state.sent.length));
    assert.deepEqual([...counts], [64, 128, 150]);
  });

  it('lets no message be overtaken by more than one window', async () => {
    state = endlessFeed({ maxInFlight: 5 });
    await turns();
    state.sent.slice(1).forEach((commit) => commit());
    await turns();
    assert.deepEqual([state.sent.length, state.acknowledged], [5, [1, 2, 3, 4]]);
    state.sent[0]();
    await turns();
    assert.equal(state.sent.length, 10);
  });

  it("after a reconnect, finishes the old connection's messages before it reads, and acknowledges none on the new one", async () => {
    state = endlessFeed({ maxInFlight: 5 });
    await turns();
    state.sent.slice(1).forEach((commit) => commit());
    await turns();
    state.opened[0].onLost(new Fault('connection', 'CUT', 'cut', 'Wait.'));
    await until(() => state.opened.length === 2);
    await turns();
    assert.equal(state.sent.length, 5);
    state.sent[0]();
    await turns();
    assert.deepEqual([state.sent.length, state.acknowledged], [10, [1, 2, 3, 4]]);
  });
});

describe('back-off', () => {
  it('starts at 250 ms or less and is capped at 5 s, longer only for bad configuration', () => {
    for (const kind of ['busy', 'connection', 'message', 'config']) {
      assert.ok(delayAfter(1, kind) <= 250);
      assert.equal(delayAfter(5000, kind) <= 5000, kind !== 'config');
    }
  });
});
