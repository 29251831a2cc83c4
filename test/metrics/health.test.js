const assert = require('node:assert/strict');
const { STATES } = require('../../dist/lib/engine/health');
const { healthOf } = require('../../dist/lib/metrics/health-report');

describe('the health report', () => {
  const rule = (name, state, more) => ({ id: `id-${name}`, kind: 'rule', name, state, ...more });
  const savedOf = (sets, bytes = 0) => ({ sets, bytes, limitBytes: 10 });
  const lists = { rules: [], otherNodes: [], inDoubt: [], leftovers: [], definitions: [] };
  const report = (more, only) => healthOf({ isStarted: true, saved: savedOf([]), ...lists, ...more }, only);
  const brief = (more, only) => report(more, only).problems.map(({ status, code }) => `${status} ${code}`);

  it('fails only for the states in which a rule should deliver and does not', () => {
    const statesOf = (status) =>
      STATES.filter((state) => report({ rules: [rule('R', state)] }).status === status);
    assert.deepEqual(['ok', 'warning', 'starting', 'failing'].map(statesOf), [
      ['running', 'standby', 'disabled'],
      ['degraded', 'retrying', 'paused'],
      ['starting'],
      ['waiting', 'held', 'invalid'],
    ]);
    assert.equal(report({ rules: [rule('R', 'paused', { pause: { isInDoubt: true } })] }).status, 'failing');
  });

  it('is not ok while the flows are stopped, though every rule then looks disabled', () => {
    const stopped = { isStarted: false, rules: [rule('R', 'disabled')] };
    assert.deepEqual(brief(stopped, ['not yet known']), ['starting FLOWS_NOT_STARTED']);
    assert.equal(report(stopped).status, 'starting');
  });

  it('names the rules in trouble, the worst first, or just those that it is asked about', () => {
    const rules = [rule('A', 'paused'), rule('B', 'running'), rule('C', 'held'), rule('D', 'running')];
    const { problems, ...rest } = report({ rules });
    assert.deepEqual(rest, { status: 'failing', rules: { paused: 1, running: 2, held: 1 } });
    assert.deepEqual(
      problems.map(({ name }) => name),
      ['C', 'A'],
    );
    assert.equal(report({ rules }, ['B', 'id-A']).status, 'warning');
    assert.deepEqual(brief({ rules }, ['B', 'deleted']), ['failing NO_SUCH_RULE']);
  });

  it('covers saved messages, doubts, leftovers and definitions', () => {
    const owner = { id: 'o', name: 'O' };
    const ofSet = (set, bytes) =>
      brief({ saved: savedOf([{ owner, isDue: true, hasConsumer: true, ...set }], bytes) });
    assert.deepEqual(ofSet({}), []);
    assert.deepEqual(ofSet({ isDue: false }), ['warning SAVED_MESSAGES_WAIT']);
    assert.deepEqual(ofSet({ isInMemory: true }), ['failing SAVE_FAILED']);
    assert.deepEqual(ofSet({}, 10), ['failing SAVED_LIMIT_REACHED']);
    const inDoubt = [
      { code: 'OLD', isGone: true },
      { code: 'NOW', isGone: false },
    ];
    const definitions = [{ state: 'agrees' }, { state: 'missing', severity: 'warning' }];
    assert.deepEqual(brief({ inDoubt, definitions, leftovers: [{}] }), [
      'failing NOW',
      'warning OLD',
      'warning LEFTOVER_SUBSCRIPTION',
      'warning DEFINITION_MISSING',
    ]);
  });
});
