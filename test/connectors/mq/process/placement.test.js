const assert = require('node:assert/strict');
const fc = require('fast-check');
const { Load } = require('../../../../dist/lib/connectors/mq/process/load');
const { nextMove, occupancyOf, placeFor } = require('../../../../dist/lib/connectors/mq/process/placement');

/** Connects `count` quiet ones, changes them, and makes every move. Gives each process as `busy+quiet`. */
function settle(count, limit, ...changes) {
  let processes = [];
  const place = (member, from) => {
    const where = placeFor(
      member.isBusy,
      processes.map((members) => occupancyOf({ members, hasFailed: false }, member)),
      limit,
    );
    if (where === 'new') processes.push([member]);
    else processes[where].push(member);
    assert.ok(processes.length <= limit);
    from?.splice(from.indexOf(member), 1);
    processes = processes.filter((members) => members.length > 0);
  };
  const all = Array.from({ length: count }, () => ({ isBusy: false, canMove: true }));
  for (const member of all) place(member);
  for (const change of changes) {
    all.forEach((member, index) => Object.assign(member, change(index)));
    for (let moves = 0; ; moves++) {
      const member = nextMove(
        processes.map((members) => ({ members, hasFailed: false })),
        limit,
      );
      if (!member) break;
      assert.ok(moves < 4 * count, 'the moves do not end');
      place(
        member,
        processes.find((members) => members.includes(member)),
      );
    }
  }
  return processes
    .map((members) => occupancyOf({ members }))
    .map(({ busy, quiet }) => `${busy}+${quiet}`)
    .sort();
}

const busy = (count) => (index) => ({ isBusy: index < count });

describe('The places of MQ connections', () => {
  for (const [what, args, expected] of [
    ['fill a process with 16 quiet ones', [40, 12], ['0+16', '0+16', '0+8']],
    ['keep half of the limit for busy ones', [100, 4], ['0+50', '0+50']],
    ['give a busy one a process of its own', [10, 12, busy(2)], ['0+8', '1+0', '1+0']],
    ['spread busy ones evenly at the limit', [8, 4, busy(8)], ['2+0', '2+0', '2+0', '2+0']],
    ['keep busy ones from quiet ones at the limit', [10, 3, busy(6)], ['0+4', '3+0', '3+0']],
    ['bring them together again once they are quiet', [10, 12, busy(5), busy(0)], ['0+10']],
    ['mix them with a limit of one', [10, 1, busy(2)], ['2+8']],
    [
      'move the neighbours of a busy one that cannot move',
      [5, 12, (index) => ({ isBusy: index === 0, canMove: index > 0 })],
      ['0+4', '1+0'],
    ],
  ])
    it(what, () => assert.deepEqual(settle(...args), expected));

  it('avoid a process in which a connect has failed, while the limit allows', () => {
    const failed = [{ busy: 0, quiet: 3, hasFailed: true }];
    assert.deepEqual([placeFor(false, failed, 2), placeFor(false, failed, 1)], ['new', 0]);
  });

  it('come to rest within the limit, whatever the traffic', () => {
    const traffic = fc.array(fc.record({ isBusy: fc.boolean(), canMove: fc.boolean() }), { minLength: 1 });
    const changes = fc.array(traffic.map((kinds) => (index) => kinds[index % kinds.length]));
    fc.assert(
      fc.property(
        fc.integer({ min: 1, max: 70 }),
        fc.integer({ min: 1, max: 14 }),
        changes,
        (count, limit, all) => {
          assert.ok(settle(count, limit, ...all).length <= limit);
        },
      ),
      { seed: 18, numRuns: 100 },
    );
  });
});

describe("A connection's load", () => {
  /** Whether it is busy after a minute in which each second had this much. */
  function after(ms, messages) {
    const load = new Load();
    for (let now = 0; now < 60_000; now += 1000) load.note(ms, messages, now);
    return load.isBusy(60_000);
  }

  it('is busy above 20 messages a second, or a tenth of the time', () => {
    assert.deepEqual([after(0, 19), after(0, 25), after(95, 0), after(125, 0)], [false, true, false, true]);
  });

  it('stays busy for a minute after a stuck call, and twice as long after the next', () => {
    const load = new Load();
    load.noteStuck(0);
    assert.deepEqual([load.isBusy(59_000), load.isBusy(61_000)], [true, false]);
    load.noteStuck(100_000);
    assert.deepEqual([load.isBusy(219_000), load.isBusy(221_000)], [true, false]);
  });
});
