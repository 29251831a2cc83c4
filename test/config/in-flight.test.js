const assert = require('node:assert/strict');
const { withDirectness } = require('../../dist/lib/config/input-path');
const { inputSpecsOf, maxInFlightOf } = require('../../dist/lib/config/inputs');
const { planFlow } = require('../../dist/lib/config/planner');

const SERVERS = [
  { id: 'broker', type: 'amlen-broker', host: 'localhost' },
  { id: 'qm', type: 'mq-connection', connectionName: 'a(1414)' },
];

/** An mq-in with these rules after it, each from a queue unless it says otherwise. */
function planOf(reader, ...rules) {
  const ids = rules.map((_, index) => `r${index}`);
  const rule = { type: 'mapping-rule', ruleType: 3, source: 'Q', destination: 'out', wires: [['out']] };
  return planFlow([
    ...SERVERS,
    { id: 'in', type: 'mq-in', connection: 'qm', wires: [ids], ...reader },
    ...rules.map((more, index) => ({ ...rule, id: ids[index], name: ids[index], ...more })),
    { id: 'out', type: 'amlen-out', broker: 'broker' },
  ]);
}

const specsOf = (plan) => inputSpecsOf(plan, plan.readers.get('in'));
const problemsOf = ({ problems }) =>
  problems.map(({ severity, field, code }) => `${severity} ${field} ${code}`);
const QUEUE = { kind: 'queue', source: 'Q' };

describe('maxInFlight', () => {
  for (const [what, reader, rules, expected] of [
    ["is each rule's own, or else its in-node's", { maxInFlight: 9 }, [{ maxInFlight: 2 }, {}], [2, 9]],
    [
      'is the smallest that is set after a queue in-node',
      QUEUE,
      [{ maxInFlight: 7 }, { maxInFlight: 3 }],
      [3],
    ],
    ['can be raised by such a rule', QUEUE, [{ maxInFlight: 2000 }, {}], [2000]],
    ["is that in-node's own, if it is set", { ...QUEUE, maxInFlight: 9 }, [{ maxInFlight: 3 }], [9]],
    [
      'does not come from a rule that is not running',
      QUEUE,
      [{ maxInFlight: 1, d: true }, { maxInFlight: 2, enabled: false }, {}],
      [500],
    ],
  ]) {
    it(what, () => assert.deepEqual(specsOf(planOf(reader, ...rules)).map(maxInFlightOf), expected));
  }
});

describe('concurrency', () => {
  const WARNING = 'warning concurrency CONCURRENCY_GIVES_UP_ORDER';

  it('takes batches only while no node on the path can be slow for one message', () => {
    const isDirect = (reader, ...nodes) => {
      const rule = { id: 'r', name: 'r', type: 'mapping-rule', ruleType: 3, source: 'Q', destination: 'out' };
      const plan = planFlow([
        ...SERVERS,
        { id: 'in', type: 'mq-in', connection: 'qm', wires: [['r']], concurrency: 4, ...reader },
        { ...rule, wires: [['out', 'next']] },
        { id: 'out', type: 'amlen-out', broker: 'broker' },
        ...nodes,
      ]);
      return withDirectness(plan, specsOf(plan)[0]).input.isDirect;
    };
    for (const reader of [QUEUE, { kind: 'rules' }]) {
      const after = (type) => isDirect(reader, { id: 'next', type, wires: [] });
      assert.deepEqual(['debug', 'function', 'http request'].map(after), [true, false, false]);
    }
  });

  it('opens the queue shared, and warns that order is given up', () => {
    for (const reader of [QUEUE, { kind: 'rules' }]) {
      const [one, four] = [1, 4].map((concurrency) => planOf({ ...reader, concurrency }, {}));
      assert.deepEqual(
        [one, four].map((plan) => [problemsOf(plan.readers.get('in')), specsOf(plan)[0].input.exclusive]),
        [
          [[], true],
          [[WARNING], false],
        ],
      );
    }
  });

  it('is refused with logical order', () => {
    const { readers } = planOf({ ...QUEUE, concurrency: 2, logicalOrder: true });
    assert.deepEqual(problemsOf(readers.get('in')), ['error concurrency CONCURRENCY_WITH_LOGICAL_ORDER']);
  });

  it('is refused for a topic, on the node that names it', () => {
    const own = planOf({ kind: 'topic', source: 'a/#', concurrency: 2 });
    assert.deepEqual(problemsOf(own.readers.get('in')), ['error concurrency CONCURRENCY_NEEDS_QUEUE']);
    const { rules } = planOf({ concurrency: 2 }, { ruleType: 4, source: 'a' }, {});
    assert.deepEqual([...rules.values()].map(problemsOf), [['error source CONCURRENCY_NEEDS_QUEUE'], []]);
  });
});
