const assert = require('node:assert/strict');
const { ReadPolicy } = require('../../../dist/lib/connectors/mq/read-policy');

/** A policy that has been checking one unchanged load for `ms`. */
function after(ms, waitingFor, load, traits) {
  const policy = new ReadPolicy({ maxInFlight: 500, isShared: false, ...traits });
  policy.onGot(0);
  for (let now = 0; now < ms; now += policy.nextCheckMs) policy.check(waitingFor, load, now);
  policy.check(waitingFor, load, ms);
  return policy;
}

describe("an MQ source's read policy", () => {
  const FOUR = { size: 4, unacknowledged: 4, room: 496 };
  const FULL = { size: 500, unacknowledged: 20, room: 0 };
  const HOUR = 3_600_000;

  it('grows a unit for messages that stay in the flow, and not for those that cross it', () => {
    assert.deepEqual(
      [5, 20].map((ms) => after(ms, 'flow', FOUR).growth(FOUR, 100)),
      [0, 100],
    );
    assert.equal(after(HOUR, 'commit', FOUR).growth(FOUR, 100), 0);
  });

  it('waits in a get for a small share of the time that has passed', () => {
    assert.deepEqual(
      [100, 5000, HOUR].map((ms) => after(ms, 'input', FOUR).waitMs),
      [20, 100, 500],
    );
  });

  it('commits part of a unit less often, the more must be got again', () => {
    const load = { size: 500, unacknowledged: 499, room: 0 };
    assert.deepEqual(
      [1000, 5000].map((ms) => after(ms, 'flow', load).wantsPartialCommit(load)),
      [false, true],
    );
  });

  it('takes a standstill of a minute for a wait for input', () => {
    const traits = { isShared: true, eachUnit: 1 };
    assert.deepEqual(
      [59_000, 60_000].map((ms) => [
        after(ms, 'flow', FOUR, traits).growth(FOUR, 100),
        after(ms, 'flow', FULL, traits).wantsPartialCommit(FULL),
      ]),
      [
        [0, false],
        [100, true],
      ],
    );
  });
});
