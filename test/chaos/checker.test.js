const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const mqtt = require('mqtt');
const { Account } = require('../../tools/chaos/account');
const { findLeftovers } = require('../../tools/chaos/leftovers');
const { overshoots } = require('../../tools/chaos/receive-maximum');
const { failuresOf, runChaos } = require('../../tools/chaos/run');
const { savedFileNames } = require('../../tools/chaos/saved-files');
const { Stream } = require('../../tools/chaos/stream');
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

  it('fails an exactly-once stream for a single repeat, also of a dead letter', () => {
    function failuresAfter(isExact, way, times) {
      const stream = new Stream('orders', 1, { isExact });
      const text = stream.account.issue(way === 'deadLetter');
      for (let time = 0; time < times; time++) stream.account[way](text);
      return failuresOf(stream, 200, false);
    }
    for (const way of ['arrive', 'deadLetter']) {
      const verdicts = [0, 1, 2].map((times) => failuresAfter(true, way, times));
      assert.deepEqual(verdicts, [['orders: 1 lost'], [], ['orders: 1 repeated']]);
      assert.deepEqual(failuresAfter(false, way, 2), []);
    }
  });

  it('takes a saved message for an end only where no rule is left to deliver it', () => {
    const account = new Account();
    const [listed, lost] = [account.issue(), account.issue()];
    account.allowListing();
    for (const text of [listed, account.issue(), `${lost}?`]) account.findSaved(text);
    const { saved, stranded, missing, strays } = account;
    assert.deepEqual({ saved, stranded, missing, strays }, { saved: 2, stranded: 1, missing: 1, strays: 1 });
  });

  it('excuses a miss or a repeat only for a message that was sent during an edit', () => {
    const account = new Account();
    const issueWhile = (term) => {
      account[term] = true;
      const text = account.issue();
      account[term] = false;
      return text;
    };
    const [before, during] = [account.issue(), issueWhile('isOverlapping'), issueWhile('isUnsubscribed')];
    account.issue();
    for (const text of [before, during, before, during, during, during]) account.arrive(text);
    const { overlapped, repeated, missed, missing } = account;
    assert.deepEqual(
      { overlapped, repeated, missed, missing },
      { overlapped: 2, repeated: 2, missed: 1, missing: 1 },
    );
  });

  it('reports a saved message that goes missing, and a subscription that is left behind [long]', async () => {
    const { failures } = await runChaos({
      subject: 'edited',
      kinds: ['source moved elsewhere'],
      seed: 1,
      messages: 100,
      faults: 1,
      atOnce: { least: 1, most: 1 },
      longestMs: 1500,
      async onRound(_kinds, _seconds, { world }) {
        const linesOf = (name) => fs.readFileSync(name, 'utf8').split('\n');
        const [name] = savedFileNames(world.red).filter((each) => linesOf(each)[0].includes('from-mq-0'));
        const { data } = JSON.parse(linesOf(name)[0]);
        // A kill can have made it be saved twice.
        for (const each of savedFileNames(world.red)) {
          const isVictim = (line) => line.includes('from-mq-0') && JSON.parse(line).data === data;
          fs.writeFileSync(
            each,
            linesOf(each)
              .filter((line) => !isVictim(line))
              .join('\n'),
          );
        }
        const address = { host: '127.0.0.1', port: world.wires.source.port };
        await (await mqtt.connectAsync({ ...address, clientId: 'forgotten', clean: false })).endAsync();
      },
    });
    assert.equal(failures.length, 3, failures.join('\n'));
    assert.match(failures[0], /^saved for from-mq .*: the sidebar lists \d+, and the files hold \d+$/);
    assert.match(failures[1], /^Mosquitto should have 3 subscriptions, not: .*forgotten/);
    assert.equal(failures[2], 'edited: an MQ topic to MQTT: 1 lost');
  });

  it('does not pass a run that would check nothing', () => {
    const { status, stderr } = spawnSync(process.execPath, [
      require.resolve('../../tools/chaos'),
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
