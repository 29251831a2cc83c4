const assert = require('node:assert/strict');
const { FAULTS } = require('../../chaos/faults');
const { runChaos } = require('../../chaos/run');

const KINDS = Object.keys(FAULTS);

describe('a short schedule of every fault', () => {
  it('loses nothing, keeps order, bounds repeats, and every rule recovers by itself', async () => {
    const { streams, rounds, failures } = await runChaos({
      subject: 'bridge',
      seed: 1,
      messages: 6000,
      faults: KINDS.length,
      atOnce: { least: 3, most: 3 },
      longestMs: 1500,
    });
    assert.deepEqual(failures, []);
    assert.deepEqual(rounds.flat().toSorted(), KINDS.toSorted());
    for (const { account, takesPoison } of streams)
      assert.deepEqual(
        [account.delivered + account.deadLettered, account.deadLettered],
        [account.sent, takesPoison ? 1 : 0],
      );
  });
});
