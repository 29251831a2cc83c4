const assert = require('node:assert/strict');
const { Fault } = require('../../dist/lib/common/errors');
const { StateRegistry } = require('../../dist/lib/exactly-once/registry');
const { until } = require('../support/wait');

const GONE = new Fault('config', 'GONE', 'its server is gone', 'Resolve it.');
const KEY = 'ab'.repeat(24);

describe('resolving a doubt under a lock', () => {
  /** The state's server is gone, so resolving only drops it. */
  function registryWith(locks, onReach = () => undefined) {
    const mq = () => {
      onReach();
      throw GONE;
    };
    const registry = new StateRegistry({
      locks: { save() {}, ...locks },
      log: { warn() {} },
      endsOf: () => ({ mq }),
    });
    registry.replaceUnder('lock', [{ key: KEY, role: 'local', queue: 'STATE', ownerName: 'rule' }]);
    const [state] = registry.all;
    state.isLeftover = true;
    state.noteFault(GONE);
    return registry;
  }

  it('answers only once the next holder would know', async () => {
    let commit;
    let hasAnswered = false;
    const registry = registryWith({
      mayTouch: () => true,
      saved: () => new Promise((resolve) => (commit = resolve)),
    });
    const resolved = registry.resolve(KEY, 'undelivered').then(() => (hasAnswered = true));
    await until(() => commit ?? hasAnswered, 'the record');
    await new Promise(setImmediate);
    assert.deepEqual([hasAnswered, registry.all], [false, []]);
    commit();
    await resolved;
  });

  it('changes nothing if the lock is lost while it looks', async () => {
    let isHeld = true;
    const registry = registryWith({ mayTouch: () => isHeld }, () => (isHeld = false));
    await assert.rejects(registry.resolve(KEY, 'undelivered'), { code: 'NOT_ACTIVE' });
    assert.equal(registry.all.length, 1);
  });
});
