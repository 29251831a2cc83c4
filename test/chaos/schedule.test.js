const assert = require('node:assert/strict');
const { EDIT_FAULTS } = require('../../tools/chaos/edit-faults');
const { FAULTS } = require('../../tools/chaos/faults');
const { runChaos } = require('../../tools/chaos/run');

const EDITS = [...Object.keys(EDIT_FAULTS), 'clean stop'];
const OTHERS = Object.keys(FAULTS).filter((kind) => !EDITS.includes(kind));

async function playOnce(subject, kinds) {
  const { failures, rounds, ...result } = await runChaos({
    subject,
    kinds,
    seed: 1,
    messages: 6000,
    faults: kinds.length,
    atOnce: { least: 3, most: 3 },
    longestMs: 1500,
  });
  assert.deepEqual(failures, []);
  assert.deepEqual(rounds.flat().toSorted(), kinds.toSorted());
  return result;
}

describe('a short schedule [long]', () => {
  it('of every failure loses nothing, keeps order, bounds repeats, and every rule recovers by itself', async () => {
    const { streams } = await playOnce('bridge', OTHERS);
    for (const through of ['MQTT to a join', 'MQ to a join', 'a split', 'timers'])
      assert.ok(streams.find(({ name }) => name.includes(through)).account.delivered > 100, through);
    for (const { account, takesPoison } of streams) {
      assert.deepEqual(
        [account.delivered + account.deadLettered, account.deadLettered],
        [account.sent, takesPoison ? 1 : 0],
      );
    }
  });

  it('of every edit and a clean stop delivers or lists each message, and leaves no subscription behind', async () => {
    const { streams } = await playOnce('edited', EDITS);
    for (const { name, account } of streams) assert.ok(account.delivered > 0, name);
    for (const { name, account } of streams.filter(({ rule }) => rule)) {
      assert.ok(account.saved > 0, name);
      assert.equal(account.delivered + account.saved + account.missed, account.sent);
    }
  }).timeout(600_000);
});
