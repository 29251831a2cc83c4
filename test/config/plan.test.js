const assert = require('node:assert/strict');
const { planFlow } = require('../../dist/lib/config/planner');

const SERVERS = [
  { id: 'broker', type: 'amlen-broker', host: 'localhost' },
  { id: 'sameBroker', type: 'amlen-broker', host: '127.0.0.1', port: '1883' },
  { id: 'nativeBroker', type: 'amlen-broker', protocol: 'native' },
  { id: 'otherBroker', type: 'amlen-broker', port: 1884 },
  { id: 'qm', type: 'mq-connection', connectionName: 'a(1414),b(1414)' },
  { id: 'sameQm', type: 'mq-connection', connectionName: 'B', channel: 'OTHER' },
  { id: 'otherQm', type: 'mq-connection', connectionName: 'c(1414)' },
];

function bridge(
  name,
  ruleType,
  source,
  destination,
  { broker = 'broker', connection = 'qm', out, ...more } = {},
) {
  const [from, to] = [3, 4, 8, 9, 12, 13, 14].includes(ruleType) ? ['mq', 'amlen'] : ['amlen', 'mq'];
  return [
    { id: `${name}-in`, type: `${from}-in`, broker, connection, wires: [[name]] },
    {
      id: name,
      type: 'mapping-rule',
      name,
      ruleType,
      source,
      destination,
      wires: [[`${name}-out`]],
      ...more,
    },
    { id: `${name}-out`, type: `${to}-out`, broker, connection, ...out },
  ];
}

function problems(nodes, options) {
  const { rules, readers, writers } = planFlow([...SERVERS, ...nodes], options);
  return [...rules, ...readers, ...writers].flatMap(([id, planned]) =>
    planned.problems.map(({ field }) => `${id} ${field}`),
  );
}

describe('the plan of a flow', () => {
  const there = bridge('A', 1, 'a', 'Q');
  const LOOP = ['A destination', 'B destination'];

  it('reads numbers and flags saved as text, and gives defaults for what is left out', () => {
    const { settings } = planFlow([
      ...SERVERS,
      ...bridge('A', '1', 'a', 'Q', { enabled: 'false', maxAttempts: '' }),
    ]).rules.get('A');
    assert.deepEqual(
      [settings.ruleType, settings.enabled, settings.maxAttempts, settings.maxMessages],
      [1, false, 3, 5000],
    );
  });

  it('finds a loop between two configurations of the same servers, and none between different servers', () => {
    assert.deepEqual(
      problems([...there, ...bridge('B', 3, 'Q', 'a', { broker: 'sameBroker', connection: 'sameQm' })]),
      LOOP,
    );
    assert.deepEqual(
      problems([...there, ...bridge('B', 3, 'Q', 'a', { broker: 'otherBroker', connection: 'otherQm' })]),
      [],
    );
  });

  it('lets messages pass through MQ to another broker', () => {
    assert.deepEqual(problems([...there, ...bridge('B', 3, 'Q', 'a', { broker: 'otherBroker' })]), []);
  });

  it("follows an out-node's own destination", () => {
    assert.deepEqual(
      problems([
        ...bridge('A', 1, 'a', 'X', { out: { kind: 'queue', destination: 'Q' } }),
        ...bridge('B', 3, 'Q', 'a'),
      ]),
      LOOP,
    );
  });

  it('ignores a copy on a disabled tab', () => {
    const copy = bridge('Copy', 3, 'Q', 'a', { name: 'A' }).map((node) => ({ ...node, z: 'off' }));
    assert.deepEqual(problems([{ id: 'off', type: 'tab', disabled: true }, ...copy, ...there]), []);
  });

  it('lets a running rule keep its name against a newcomer earlier in the file', () => {
    const flow = [...bridge('New', 1, 'b', 'Q', { name: 'A' }), ...there];
    assert.deepEqual(
      [problems(flow), problems(flow, { runningIds: new Set(['A']) })],
      [['A name'], ['New name']],
    );
  });

  it('refuses a rule wired from the wrong side, or from two in-nodes that would share its subscription', () => {
    assert.deepEqual(problems([...there, { id: 'x', type: 'mq-in', connection: 'qm', wires: [['A']] }]), [
      'A wires',
    ]);
    assert.deepEqual(problems([...there, { id: 'x', type: 'amlen-in', broker: 'broker', wires: [['A']] }]), [
      'A wires',
    ]);
  });

  it('refuses an output that ends at a junction or a link to nowhere', () => {
    const [reader, rule] = there;
    assert.deepEqual(problems([reader, rule, { id: 'A-out', type: 'link out', links: [] }]), ['A wires']);
  });

  it('refuses dead letters that would be read again, and retention over several connections', () => {
    assert.deepEqual(problems(bridge('A', 5, 'a', 'Q', { deadLetter: 'a/dead' })), ['A deadLetter']);
    const twoOutputs = { retainedMessages: 'All', outputs: 2, wires: [['A-out'], ['A-out']] };
    assert.deepEqual(problems(bridge('A', 2, 'a', 't', twoOutputs)), ['A retainedMessages']);
  });

  it('refuses a selector that MQTT would ignore, that MQ cannot read, or that divides', () => {
    const selecting = (type, selector, broker) => problems(bridge('A', type, 'A', 'B', { selector, broker }));
    assert.deepEqual([selecting(10, "path = 'a/b'"), selecting(1, 'n = 1', 'nativeBroker')], [[], []]);
    for (const refused of [selecting(1, 'n = 1'), selecting(3, 'n == 1'), selecting(10, 'n / m = 1')])
      assert.deepEqual(refused, ['A selector']);
  });

  it('sees a rule once for each instance of its subflow, even one that holds itself', () => {
    const inside = bridge('A', 1, 'a', 'Q', { name: 'Inner' }).map((node) => ({ ...node, z: 'sub' }));
    const instance = (id, z) => ({ id, z, type: 'subflow:sub' });
    assert.deepEqual(
      problems([
        { id: 'sub', type: 'subflow' },
        ...inside,
        instance('self', 'sub'),
        instance('one'),
        instance('two'),
      ]),
      ['two-A name'],
    );
  });
});
