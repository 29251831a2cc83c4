const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { Account } = require('../../chaos/account');
const { findLeftovers } = require('../../chaos/leftovers');
const { overshoots } = require('../../chaos/receive-maximum');
const { runChaos } = require('../../chaos/run');
const { startMosquitto } = require('../support/mosquitto');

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

  it('does not pass a run that would check nothing', () => {
    const { status, stderr } = spawnSync(process.execPath, [
      require.resolve('../../chaos'),
      '--faults',
      '0',
      '--deploys',
      '0',
    ]);
    assert.deepEqual([status, /Nothing would be checked/.test(stderr)], [1, true]);
  });

  it('tells a broker that keeps to Receive Maximum from one that does not', async () => {
    const broker = await startMosquitto();
    const [major, minor, patch] = /version (\d+)\.(\d+)\.(\d+)/.exec(broker.log).slice(1).map(Number);
    const verdict = await overshoots(broker).finally(() => broker.stop());
    assert.equal(verdict, major * 1e6 + minor * 1e3 + patch < 2_000_013);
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
