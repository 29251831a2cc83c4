const assert = require('node:assert/strict');
const { guaranteeOfNode } = require('../../dist/lib/config/guarantee');
const { plannedIn } = require('../../dist/lib/config/plan');
const { planFlow } = require('../../dist/lib/config/planner');
const { readConnection } = require('../../dist/lib/config/schemas/connection');

/** A rule from MQ to the broker, and one back. `changes` are by node id, and may add a node. */
function planOf(driver, changes = {}) {
  const rule = { type: 'mapping-rule', source: 'a', destination: 'b' };
  const nodes = {
    broker: { type: 'amlen-broker' },
    qm: { type: 'mq-connection', driver },
    in: { type: 'mq-in', connection: 'qm', wires: [['down']] },
    down: { ...rule, name: 'down', ruleType: 3, wires: [['publish']] },
    publish: { type: 'amlen-out', broker: 'broker' },
    subscribe: { type: 'amlen-in', broker: 'broker', wires: [['up']] },
    up: { ...rule, name: 'up', ruleType: 1, source: 'c', destination: 'd', wires: [['out']] },
    out: { type: 'mq-out', connection: 'qm' },
  };
  return planFlow(Object.keys({ ...nodes, ...changes }).map((id) => ({ id, ...nodes[id], ...changes[id] })));
}

const errorsIn = (plan) =>
  plannedIn(plan).flatMap(({ node, problems }) =>
    problems
      .filter(({ severity }) => severity === 'error')
      .map(({ field, code }) => `${node.id}.${field} ${code}`),
  );

describe('a flow over AMQP', () => {
  it('is valid, and says why it is at least once', () => {
    const plan = planOf('amqp');
    assert.deepEqual(errorsIn(plan), []);
    for (const id of ['up', 'down']) assert.equal(guaranteeOfNode(plan, id).why.code, 'NO_TRANSACTIONS');
  });

  it('refuses to promise exactly once', () => {
    const { problems } = planOf('amqp', { up: { delivery: 'exactly-once' } }).rules.get('up');
    assert.deepEqual(
      problems.map(({ field, severity }) => [field, severity]),
      [['delivery', 'error']],
    );
    assert.match(problems[0].cure, /ibmmq driver/);
  });

  const connection = 'qm';
  for (const [id, field, saved, code = 'NEEDS_MQ_CLIENT'] of [
    ['down', 'selector', { selector: 'a = 1' }, 'SELECTOR_UNSUPPORTED'],
    ['down', 'subLevel', { ruleType: 4, subLevel: 2 }],
    ['up', 'retainedMessages', { ruleType: 2, retainedMessages: 'All' }],
    ['up', 'targetQueueManager', { targetQueueManager: 'QM2' }],
    ['in', 'concurrency', { concurrency: 2 }],
    ['in', 'logicalOrder', { logicalOrder: true }],
    ['out', 'bind', { bind: 'onOpen' }],
    ['out', 'ccsid', { ccsid: 500 }],
    ['out', 'replyToQueue', { replyToQueue: 'R' }],
    ['new', 'connection', { type: 'mq-request', connection, destination: 'R' }],
    ['new', 'connection', { type: 'mq-get', connection, source: 'R', mode: 'get' }],
    ['new', 'connection', { type: 'mq-get', connection, source: 'R', mode: 'depth' }],
    ['new', 'manage', { type: 'mq-alias', connection, alias: 'A', rqmname: 'QM1' }],
  ]) {
    it(`refuses ${JSON.stringify(saved)}, which IBM's client takes`, () => {
      assert.deepEqual(errorsIn(planOf('ibmmq', { [id]: saved })), []);
      assert.deepEqual(errorsIn(planOf('amqp', { [id]: saved })), [`${id}.${field} ${code}`]);
    });
  }

  it("ignores no setting of the other driver's", () => {
    const problemsOf = (saved, secrets) =>
      readConnection(saved, secrets).problems.map(({ field, code }) => [field, code]);
    for (const field of [
      'stateQueue',
      'lockQueue',
      'ccdtUrl',
      'tokenFile',
      'cipherSpec',
      'keyRepository',
      'peerName',
    ])
      assert.deepEqual(problemsOf({ driver: 'amqp', [field]: 'A' }), [[field, 'NEEDS_MQ_CLIENT']]);
    assert.deepEqual(problemsOf({ driver: 'amqp' }, { token: 'A' }), [['token', 'NEEDS_MQ_CLIENT']]);
    assert.deepEqual(problemsOf({ tls: 'node' }), [['tls', 'NOT_APPLICABLE']]);
  });
});
