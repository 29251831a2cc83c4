const assert = require('node:assert/strict');
const { runChaos } = require('../../tools/chaos/run');

describe('a short schedule, exactly once,', () => {
  it('loses and repeats nothing where an at-least-once rule repeats, and leaves nothing in doubt [long]', async () => {
    const kinds = ['lost commit reply', 'kill with lingering connections', 'restarted broker'];
    const { failures, streams } = await runChaos({
      subject: 'exactly-once',
      kinds,
      seed: 1,
      messages: 2000,
      faults: kinds.length,
      atOnce: { least: 3, most: 3 },
      longestMs: 1000,
      // None of these faults is noticed by a timeout, and a busy machine would run into a short one.
      mqSettings: { callTimeout: 30 },
    });
    assert.deepEqual(failures, []);
    for (const { name, account, isControl } of streams) {
      assert.ok(account.sent >= 10, name);
      assert.deepEqual([account.delivered, account.repeated > 0], [account.sent, Boolean(isControl)], name);
    }
  }).timeout(300_000);
});
