const assert = require('node:assert/strict');
const { inputSpecsOf } = require('../../dist/lib/config/inputs');
const { planFlow } = require('../../dist/lib/config/planner');

const SERVERS = [
  { id: 'qm', type: 'mq-connection' },
  { id: 'broker', type: 'amlen-broker' },
];
const mqIn = (more) => ({ id: 'in', type: 'mq-in', connection: 'qm', kind: 'queue', source: 'Q', ...more });
const planOf = (...nodes) => planFlow([...SERVERS, ...nodes]);

function codes(...nodes) {
  const { readers, rules } = planOf(...nodes);
  return [...readers, ...rules].flatMap(([id, { problems }]) => problems.map(({ code }) => `${id} ${code}`));
}

describe('a selector on MQ, in the plan', () => {
  it("accepts IBM's syntax", () => {
    for (const selector of [
      "region IN ('north', 'it''s') and n / 2 BETWEEN 1 AND 0x1F",
      'Root.MQMD.CorrelId = "0x0aFC" OR Root.MQMD.MsgType = 010',
      "JMSPriority > 4 AND mcd.Type LIKE 'a!_%' ESCAPE '!' AND JMS_IBM_Format IS NOT NULL",
      ' ',
    ])
      assert.deepEqual(codes(mqIn({ selector })), [], selector);
  });

  it('refuses what MQ would', () => {
    const bad = [
      'a == 1',
      'a != 1',
      'a = 1 && b = 2',
      'a = "x"',
      "a = 'x",
      '1 < a < 3',
      'a = 09',
      'a = "0xABC"',
    ];
    for (const selector of [...bad, 'a. = 1', 'a = ', '1 = 2', 'Root.MQMD.priority = 1'])
      assert.deepEqual(codes(mqIn({ selector })), ['in SELECTOR_INVALID'], selector);
    assert.deepEqual(codes(mqIn({ selector: "JMSCorrelationId = 'a'" })), ['in SELECTOR_NAME_UNKNOWN']);
  });

  it('warns of what MQ accepts, but is likely to match nothing', () => {
    const found = (selector) => codes(mqIn({ selector })).join();
    for (const selector of ['payload.id = 5', "msg.topic = 'a'", 'mqmd.Priority = 1', 'CorrelId = "0x01"'])
      assert.equal(found(selector), 'in SELECTOR_NAME_UNKNOWN', selector);
    assert.equal(found('a = 1 AND region = north'), 'in SELECTOR_TEXT_UNQUOTED');
    for (const selector of ['a = (b)', 'a > b', 'a = TRUE', "a = 'b = c'", "jms.Cid = 'a'"])
      assert.equal(found(selector), '', selector);
  });

  it('refuses one that a backout would change, or that would break up a group', () => {
    const selector = 'Root.MQMD.BackoutCount = 0';
    assert.deepEqual(codes(mqIn({ selector })), ['in SELECTOR_UNSTABLE']);
    assert.deepEqual(codes(mqIn({ selector, kind: 'topic' })), []);
    assert.deepEqual(codes(mqIn({ selector: 'a = 1', logicalOrder: true })), [
      'in SELECTOR_WITH_LOGICAL_ORDER',
    ]);
  });

  it('warns of two readers that would keep each other out', () => {
    const two = (shareQueue) => [
      mqIn({ selector: 'a = 1' }),
      mqIn({ id: 'other', selector: 'a = 2', shareQueue }),
    ];
    assert.deepEqual(codes(...two(false)), ['in QUEUE_NOT_SHARED', 'other QUEUE_NOT_SHARED']);
    assert.deepEqual(codes(...two(true)), ['in QUEUE_NOT_SHARED']);
  });

  it('warns of one on a rule that does not read for itself', () => {
    const rule = { id: 'rule', type: 'mapping-rule', name: 'R', ruleType: 3, source: 'Q', destination: 't' };
    const rest = [
      { ...rule, selector: 'a = 1', wires: [['out']] },
      { id: 'out', type: 'amlen-out', broker: 'broker' },
    ];
    assert.deepEqual(codes(mqIn({ wires: [['rule']] }), ...rest), ['rule SELECTOR_UNUSED']);
    assert.deepEqual(codes(mqIn({ kind: 'rules', wires: [['rule']] }), ...rest), []);
  });

  it('gives a share group a subscription for each selector, and keeps the name of one with none', () => {
    const names = ['', 'a = 1', 'a = 2'].map((selector) => {
      const plan = planOf(mqIn({ kind: 'topic', source: 't', shareGroup: 'g', selector }));
      return inputSpecsOf(plan, plan.readers.get('in'))[0].input.session;
    });
    assert.equal(names[0], 'g-3a96cde0ca79d1f4');
    assert.equal(new Set(names).size, 3);
  });
});
