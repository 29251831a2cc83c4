const assert = require('node:assert/strict');
const { Account } = require('../../chaos/account');
const { findLeftovers } = require('../../chaos/leftovers');
const { runChaos } = require('../../chaos/run');

describe('the chaos checker', () => {
  it('tells a loss, a repeat, an overtaking, a dead letter and a stray apart', () => {
    const account = new Account();
    const [first, second, , poison, last] = [false, false, false, true, false].map((is) => account.issue(is));
    for (const text of [second, first, last, first, poison, 'order 99']) account.arrive(text);
    account.deadLetter(poison);
    const { delivered, missing, repeated, longestReplay, overtaken, deadLettered, strays } = account;
    assert.deepEqual(
      { delivered, missing, repeated, longestReplay, overtaken, deadLettered, strays },
      { delivered: 3, missing: 1, repeated: 1, longestReplay: 5, overtaken: 1, deadLettered: 1, strays: 2 },
    );
  });

  it("reports loss for Node-RED's own MQTT nodes", async () => {
    const { failures } = await runChaos({
      subject: 'core',
      kinds: ['kill behind a dead destination'],
      seed: 1,
      messages: 1000,
      faults: 1,
      atOnce: { least: 1, most: 1 },
      longestMs: 1500,
    });
    assert.match(failures.join('\n'), /^MQTT to MQTT: \d+ lost$/m);
  });
});

describe('deploys, one with the servers down,', () => {
  it('leave no process, socket, timer or listener behind [long]', async () => {
    const { before, running, grown } = await findLeftovers({ seed: 1, deploys: 5 });
    for (const kind of ['timers', 'sockets', 'processes']) assert.ok(running[kind] > before[kind], kind);
    assert.deepEqual(grown, []);
  });
});
