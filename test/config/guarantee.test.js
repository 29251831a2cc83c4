const assert = require('node:assert/strict');
const { normalisePropertyExpression } = require('@node-red/util').util;
const { guaranteeOf, guaranteeOfNode, stateConnectionsOf } = require('../../dist/lib/config/guarantee');
const { inputSpecsOf, subscriptionOf } = require('../../dist/lib/config/inputs');
const { plannedIn } = require('../../dist/lib/config/plan');
const { planFlow } = require('../../dist/lib/config/planner');
const { checkIdempotencyKey } = require('../../dist/lib/config/schemas/idempotency-key');
const { row, fn, amlenIn, amlenOut, mqIn, mqOut } = require('../e2e/rig');
const { rule, queueIn } = require('./flow-nodes');

const connection = (id, host, stateQueue) => ({
  id,
  type: 'mq-connection',
  name: id,
  connectionName: `${host}(1414)`,
  stateQueue,
});
const SERVERS = [
  { id: 'broker', type: 'amlen-broker', host: 'a' },
  { id: 'native', type: 'amlen-broker', host: 'b', protocol: 'native' },
  connection('qm', 'a', 'STATE'),
  connection('qm2', 'b', 'STATE2'),
  connection('bare', 'c'),
  connection('twin', 'a'),
];

const node = (type, more) => ({ id: type, type, ...more });
const to = (...ids) => ({ wires: [ids] });
const END = { wires: [] };
const topicIn = (more) => amlenIn({ kind: 'topic', source: '#', ...more });
const queueOut = (id, more) => mqOut({ id, kind: 'queue', destination: 'OUT', ...END, ...more });
const topicOut = (id, more) => amlenOut({ id, kind: 'topic', destination: 'out', ...END, ...more });
const join = (more) => node('join', { mode: 'custom', build: 'array', timeout: '1', ...more });
const batch = (more) => node('batch', { mode: 'count', count: 5, overlap: 0, ...more });
const through = (...nodes) => row(amlenIn(), rule(), ...nodes, mqOut());
const up = (ofIn, ofRule, ofOut) => row(amlenIn(ofIn), rule(ofRule), mqOut(ofOut));
const down = (ofIn, ofRule, ofOut) => row(mqIn(ofIn), rule({ ruleType: 3, ...ofRule }), amlenOut(ofOut));
const forked = (...outs) => [...row(amlenIn(), rule(to(...outs.map(({ id }) => id)))), ...outs];
const twoOutputs = (first, second, ...rest) => [
  ...row(amlenIn(), rule({ outputs: 2, wires: [first, second] })),
  ...rest,
];
const TWO_OUTS = [queueOut('a'), queueOut('b', { connection: 'qm2' })];
const settling = (out, more) => [node('catch', { ...to(out.id, 'settle'), ...more }), out, node('settle')];
/** An in-node with its own source, and a rule for each of these. */
const feeding = (ofIn, ...rules) => [
  topicIn({ ...ofIn, ...to(...rules.map((_, index) => `r${index}`)) }),
  ...rules.map((more, index) => rule({ ...more, ...to('out') }, `r${index}`)),
  mqOut(),
];
const called = (...nodes) => row(node('link in'), ...nodes, node('link out', { mode: 'return' }));
const CALL = node('link call', { links: ['link in'] });

const planOf = (nodes) => planFlow([...SERVERS, ...nodes]);
const changed = (nodes, id, more) => nodes.map((each) => (each.id === id ? { ...each, ...more } : each));
const ownerIn = (nodes) => (nodes.some(({ id }) => id === 'rule') ? 'rule' : 'in');

function verdictOf(nodes, id = ownerIn(nodes)) {
  const guarantee = guaranteeOfNode(planOf(nodes), id);
  return guarantee.why?.code ?? guarantee.delivery;
}

function problemsOf(nodes, severity = 'error') {
  return plannedIn(planOf(nodes)).flatMap(({ node: { id }, problems }) =>
    problems
      .filter((problem) => problem.severity === severity)
      .map(({ field, code }) => `${id}.${field} ${code}`),
  );
}

function pathOf(nodes) {
  const plan = planOf(nodes);
  return guaranteeOf(plan, inputSpecsOf(plan, plan.readers.get('in'))[0]).path;
}

// The code, the case, its flow, and what the reason names.
const LESSER = [
  ['NO_IN_NODE', 'a rule fed by inject', row(node('inject'), rule(), mqOut()), 'rule'],
  ['NO_OUT_NODE', 'a flow that only settles', row(queueIn(), node('settle')), 'in'],
  ['NO_MQ_END', 'broker to broker', row(topicIn(), topicOut('out')), 'in'],
  ['NO_STATE_QUEUE', 'at the destination', up({}, {}, { connection: 'bare' }), 'bare'],
  ['NO_STATE_QUEUE', 'at the source', down({ connection: 'bare' }), 'bare'],
  [
    'NO_STATE_QUEUE',
    'on one of two nodes for a queue manager',
    row(queueIn(), queueOut('out', { connection: 'twin' })),
    'twin',
  ],
  [
    'NO_STATE_QUEUE',
    'on one of two outputs',
    twoOutputs(['a'], ['b'], queueOut('a'), queueOut('b', { connection: 'bare' })),
    'bare',
  ],
  [
    'NO_STATE_QUEUE',
    'at one of two in-nodes',
    [mqIn({ id: 'in2', connection: 'bare', ...to('rule') }), ...down()],
    'bare',
  ],
  ['SEVERAL_SERVERS', 'one output to two', forked(...TWO_OUTS), 'b'],
  ['SEVERAL_SERVERS', 'one of them disabled', changed(forked(...TWO_OUTS), 'b', { d: true }), 'b'],
  ['SEVERAL_SERVERS', 'one of two outputs to two', twoOutputs(['a', 'b'], ['b'], ...TWO_OUTS), 'b'],
  ['SEVERAL_SERVERS', 'an out-node beside the rule', [...up(to('rule', 'b')), TWO_OUTS[1]], 'b'],
  [
    'SEVERAL_SERVERS',
    'an out-node beside a rule with two outputs',
    changed(twoOutputs(['a'], ['b'], ...TWO_OUTS), 'in', to('rule', 'a')),
    'a',
  ],
  [
    'SEVERAL_SERVERS',
    'two outputs after an in-node with its own source',
    changed(twoOutputs(['a'], ['b'], ...TWO_OUTS), 'in', topicIn()),
    'b',
  ],
  [
    'SEVERAL_PROTOCOLS',
    'a topic and a queue',
    [queueIn(to('a', 'b')), topicOut('a'), topicOut('b', { kind: 'queue' })],
    'b',
  ],
  [
    'SEVERAL_PROTOCOLS',
    'a queue, and replies to topics',
    row(queueIn(), topicOut('a', { kind: 'queue', answerRequests: true })),
    'a',
  ],
  [
    'JOIN_ACROSS_OUTPUTS',
    'a join on both',
    twoOutputs(['a', 'join'], ['b', 'join'], ...TWO_OUTS, join()),
    'join',
  ],
  [
    'BATCHES_INTERLEAVE',
    'a join on each output, over the native protocol',
    changed(twoOutputs(['join'], ['j2'], ...TWO_OUTS, join(to('a')), join({ id: 'j2', ...to('b') })), 'in', {
      broker: 'native',
    }),
    'join',
  ],
  ['NOT_DURABLE', 'a rule', up({}, { durable: false }), 'rule'],
  [
    'NOT_DURABLE',
    'an MQ topic',
    row(mqIn({ kind: 'topic', source: 't', durable: false }), topicOut('out')),
    'in',
  ],
  ['SOURCE_QOS_0', 'over MQTT', up({ qos: 0 }), 'in'],
  ['DESTINATION_QOS_LOW', 'QoS 0', down({}, {}, { qos: 0 }), 'out'],
  ['DESTINATION_QOS_LOW', 'QoS 1', down({}, {}, { qos: '1' }), 'out'],
  ['CONCURRENT_READS', 'two units of work', down({ concurrency: 2 }), 'in'],
  ['DUPLICATE_ON_PATH', 'a duplicate node', through(node('duplicate')), 'duplicate'],
  ['OUTPUT_AFTER_COMMIT', 'a second out-node', through(queueOut('a', { outputs: 1, ...to('out') })), 'a'],
  [
    'OUTPUT_AFTER_COMMIT',
    'a catch flow that settles after its commit',
    [...up(), ...row(node('catch'), queueOut('a', { outputs: 1, ...to('settle') }), node('settle'))],
    'a',
  ],
  [
    'COMPLETE_AFTER_COMMIT',
    'a request',
    [...up(), ...row(node('complete', { scope: ['out'] }), node('http request'))],
    'complete',
  ],
  ['DYNAMIC_LINK_CALL', 'a call', through(node('link call', { linkType: 'dynamic' })), 'link call'],
  ['COLLECTOR_SHARED', 'with http in', [...through(join()), node('http in', to('join'))], 'http in'],
  [
    'COLLECTOR_SHARED',
    'with another in-node',
    [...through(batch()), queueIn({ id: 'in2', ...to('batch') })],
    'in2',
  ],
  [
    'COLLECTOR_SHARED',
    'with another rule',
    [
      ...changed(through(node('sort', { targetType: 'seq' })), 'in', to('rule', 'r2')),
      rule(to('sort'), 'r2'),
    ],
    'r2',
  ],
  [
    'COLLECTOR_SHARED',
    'beside two rules',
    [...up(to('rule', 'r2', 'join')), rule(to('out'), 'r2'), join()],
    'r2',
  ],
  ['BATCHES_OVERLAP', 'by two', through(batch({ overlap: '2' })), 'batch'],
  ['BATCHES_OVERLAP', 'by a variable', through(batch({ overlap: '${OVERLAP}' })), 'batch'],
  ['JOIN_ACCUMULATES', 'an object', through(join({ build: 'object', accumulate: true })), 'join'],
  ['STREAM_SPLIT', 'lines', through(node('split', { stream: true })), 'split'],
  ['PARTS_REGROUPED', 'split, then a manual join', through(node('split'), join()), 'join'],
  ['PARTS_REGROUPED', 'csv, then a batch', through(node('csv'), batch()), 'csv'],
  [
    'PARTS_REGROUPED',
    'a split in a called flow',
    [...through(CALL, batch()), ...called(node('split'))],
    'split',
  ],
  ['VARIABLE_NOT_SET', 'for a connection', up({}, {}, { connection: '${QM}' }), 'out'],
];

const EXACTLY_ONCE = [
  ['MQTT to MQ', up()],
  ['MQ to MQTT at QoS 2', down({}, {}, { qos: 2 })],
  ['MQ to MQ over two connections', row(queueIn(), queueOut('out', { connection: 'qm2' }))],
  ['a QoS that the native protocol ignores, in', up({ broker: 'native', qos: 0 })],
  ['a QoS that the native protocol ignores, out', down({}, {}, { broker: 'native', qos: 0 })],
  ['a queue source, whose rule has no use for durable', down({}, { durable: false })],
  [
    'a topic and a queue over the native protocol',
    [
      queueIn(to('a', 'b')),
      topicOut('a', { broker: 'native' }),
      topicOut('b', { broker: 'native', kind: 'queue' }),
    ],
  ],
  ['a function and a request', through(fn('f', 'return msg;'), node('http request'))],
  ['a fixed link call', [...through(CALL), ...called(fn('f', 'return msg;'))]],
  ['a split and an automatic join', through(node('split'), node('join', { mode: 'auto', accumulate: true }))],
  ['a batch and then a split', through(batch(), node('split'))],
  ['a batch by time, with an overlap left over', through(batch({ mode: 'interval', overlap: 2 }))],
  ['a join that an inject flushes', [...through(join()), node('inject', to('join'))]],
  [
    'a join that a disabled node is wired to',
    [...through(join()), node('http in', { d: true, ...to('join') })],
  ],
  [
    'a join, with another rule that goes past it',
    [...changed(through(join()), 'in', to('rule', 'r2')), rule(to('out'), 'r2')],
  ],
  [
    'a shared sort of a property',
    [...through(node('sort', { targetType: 'msg' })), node('http in', to('sort'))],
  ],
  [
    'a join on each output',
    twoOutputs(['join'], ['j2'], ...TWO_OUTS, join(to('a')), join({ id: 'j2', ...to('b') })),
  ],
  [
    'taps after the commit',
    [...up({}, {}, { outputs: 1, ...to('batch') }), ...row(batch({ overlap: 1 }), node('debug'))],
  ],
  ['a complete node with a tap', [...up(), ...row(node('complete', { scope: ['out'] }), node('debug'))]],
  ['a complete node on another node', [...up(), ...row(node('complete', { scope: ['rule'] }), TWO_OUTS[1])]],
  ['a catch flow to another server', [...up(), ...settling(queueOut('a', { connection: 'bare' }))]],
];

describe('the guarantee of a flow', () => {
  it('suggests one configuration node only to out-nodes that could share it', () => {
    const whyOf = (...outs) => guaranteeOfNode(planOf(forked(...outs)), 'rule').why;
    const mixed = whyOf(queueOut('a'), topicOut('b'));
    assert.equal(mixed.code, 'SEVERAL_SERVERS');
    assert.match(mixed.cure, /second rule or flow/);
    assert.doesNotMatch(mixed.cure, /the same/);
    assert.match(whyOf(...TWO_OUTS).cure, /the same configuration node/);
  });

  for (const [code, title, nodes, named] of LESSER) {
    it(`is at least once with ${code}: ${title}`, () => {
      const id = ownerIn(nodes);
      const { why } = guaranteeOfNode(planOf(nodes), id);
      assert.equal(why?.code, code);
      assert.ok(why.reason.includes(`"${named}"`), why.reason);
      const errorsWith = (more) =>
        problemsOf(changed(nodes, id, more)).filter((text) => /\.(delivery|idem)/.test(text));
      assert.deepEqual(errorsWith({}), []);
      assert.deepEqual(errorsWith({ delivery: 'exactly-once' }), [`${id}.delivery ${code}`]);
      const unused = code === 'VARIABLE_NOT_SET' ? code : 'IDEMPOTENCY_KEY_UNUSED';
      assert.deepEqual(errorsWith({ idempotencyKey: 'payload.id' }), [`${id}.idempotencyKey ${unused}`]);
    });
  }

  for (const [title, nodes] of EXACTLY_ONCE) {
    it(`is exactly once with ${title}`, () => {
      const strict = changed(nodes, ownerIn(nodes), {
        delivery: 'exactly-once',
        idempotencyKey: 'payload.id',
      });
      assert.equal(verdictOf(nodes), 'exactly-once');
      assert.deepEqual(problemsOf(strict), []);
    });
  }

  it('gives first the reason that a state queue would not cure', () => {
    assert.equal(verdictOf(up({ qos: 0 }, {}, { connection: 'bare' })), 'SOURCE_QOS_0');
    const second = mqIn({ id: 'in2', connection: 'qm2', concurrency: 2, ...to('rule') });
    assert.equal(verdictOf([...down({ connection: 'bare' }), second]), 'CONCURRENT_READS');
  });

  it('sees a complete node within a subflow', () => {
    const inside = [
      mqOut(),
      ...row(node('complete', { id: 'done', scope: ['out'] }), node('file', { id: 'log' })),
    ];
    const nodes = [
      { id: 'sub', type: 'subflow', in: [{ wires: [{ id: 'out' }] }], out: [] },
      ...inside.map((each) => ({ ...each, z: 'sub' })),
      ...row(amlenIn(), rule(), { id: 'instance', type: 'subflow:sub' }),
    ];
    assert.equal(verdictOf(nodes), 'COMPLETE_AFTER_COMMIT');
  });

  it('is the one that a rule would have, if it does not run', () => {
    for (const more of [{ enabled: false }, { standby: true }, { d: true }, { destination: '' }]) {
      assert.equal(verdictOf(up({}, more)), 'exactly-once');
      assert.equal(verdictOf(up({ qos: 0 }, more)), 'SOURCE_QOS_0');
    }
    const idle = feeding({}, {}, { enabled: false, delivery: 'at-least-once' });
    assert.deepEqual(
      ['in', 'r0', 'r1'].map((id) => verdictOf(idle, id)),
      ['exactly-once', 'exactly-once', 'AT_LEAST_ONCE_CHOSEN'],
    );
  });

  it('is the weakest of the rules that an in-node reads for', () => {
    const withSecond = (more) => [
      ...up(to('rule', 'r2')),
      rule({ durable: false, ...more, ...to('out') }, 'r2'),
    ];
    assert.equal(verdictOf(withSecond(), 'in'), 'NOT_DURABLE');
    assert.equal(verdictOf(withSecond(), 'rule'), 'exactly-once');
    assert.equal(verdictOf(withSecond({ enabled: false }), 'in'), 'exactly-once');
    assert.equal(verdictOf([amlenIn()]), 'NO_RULE_WIRED');
  });

  it('leaves out a disabled in-node, while another reads', () => {
    const second = mqIn({ id: 'in2', connection: 'bare', d: true, ...to('rule') });
    assert.equal(verdictOf([...down(), second]), 'exactly-once');
    assert.equal(verdictOf([second, ...down().slice(1)]), 'NO_STATE_QUEUE');
  });
});

describe('the path of an exactly-once input', () => {
  const destination = (server, protocol, ...writers) => ({ server, protocol, writers });
  const DESTINATIONS = [
    [
      'a disabled out-node too',
      forked(queueOut('a'), queueOut('b', { d: true })),
      [destination('qm', 'mq', 'a', 'b')],
    ],
    [
      'one for each output',
      twoOutputs(['a'], ['b'], ...TWO_OUTS),
      [destination('qm', 'mq', 'a'), destination('qm2', 'mq', 'b')],
    ],
    [
      'the native protocol for an Amlen queue',
      down({}, { ruleType: 12 }),
      [destination('broker', 'native', 'out')],
    ],
    [
      'the protocol of a rule further on',
      row(queueIn({ source: 'rule' }), rule({ ruleType: 12 }), amlenOut()),
      [destination('broker', 'native', 'out')],
    ],
    [
      'the out-node of a catch flow that settles',
      [...up(), ...settling(queueOut('a'))],
      [destination('qm', 'mq', 'out', 'a')],
    ],
    [
      'none of a catch flow that does not',
      [...up(), ...row(node('catch'), queueOut('a'))],
      [destination('qm', 'mq', 'out')],
    ],
    [
      'none of a catch flow for other nodes',
      [...up(), ...settling(queueOut('a'), { scope: ['x'] })],
      [destination('qm', 'mq', 'out')],
    ],
    [
      'none of a catch flow to another server',
      [...up(), ...settling(TWO_OUTS[1])],
      [destination('qm', 'mq', 'out')],
    ],
    [
      'none of a catch flow over another protocol',
      [...down(), ...settling(topicOut('a', { kind: 'queue' }))],
      [destination('broker', 'mqtt', 'out')],
    ],
  ];
  for (const [title, nodes, destinations] of DESTINATIONS)
    it(`has ${title}`, () => assert.deepEqual(pathOf(nodes).destinations, destinations));

  it('has the protocol of its source', () => {
    const flows = [up(), up({ broker: 'native' }), up({}, { ruleType: 10 }), down()];
    assert.deepEqual(
      flows.map((nodes) => pathOf(nodes).source),
      ['mqtt', 'native', 'native', 'mq'],
    );
  });

  it('needs a state queue on each MQ connection at its ends, unless that would not be enough', () => {
    const needed = (nodes) => stateConnectionsOf(planOf(nodes), ownerIn(nodes));
    assert.deepEqual(needed(row(queueIn(), queueOut('out', { connection: 'bare' }))), ['qm', 'bare']);
    assert.deepEqual(needed(up({}, { standby: true, delivery: 'exactly-once' }, { connection: 'bare' })), [
      'bare',
    ]);
    assert.deepEqual(needed(twoOutputs(['a'], ['b'], ...TWO_OUTS)), ['qm', 'qm2']);
    assert.deepEqual(needed(up({}, { delivery: 'at-least-once' })), []);
    assert.deepEqual(needed(up({ qos: 0 })), []);
  });
});

describe('the delivery settings', () => {
  const [EXACT, LEAST] = [{ delivery: 'exactly-once' }, { delivery: 'at-least-once' }];
  const key = (idempotencyKey) => ({ idempotencyKey });

  // The case, its flow, what the in-node does, and the errors.
  const CASES = [
    ['the defaults', up(), { isRequired: false, idempotencyKey: '' }],
    [
      "a rule's over its in-node's",
      up({ ...LEAST, ...key('a') }, { ...EXACT, ...key('msg.b') }),
      { isRequired: true, idempotencyKey: 'b' },
    ],
    ["an in-node's for its rule", up({ ...EXACT, ...key('a') }), { isRequired: true, idempotencyKey: 'a' }],
    ['at least once on a rule', up(EXACT, LEAST), 'AT_LEAST_ONCE_CHOSEN'],
    ['at least once on its in-node', up(LEAST), 'AT_LEAST_ONCE_CHOSEN'],
    [
      "an in-node's demand on its rule",
      up({ ...EXACT, qos: 0 }),
      'SOURCE_QOS_0',
      'rule.delivery SOURCE_QOS_0',
    ],
    [
      "an in-node's key on its rule",
      up(key('a'), LEAST),
      'AT_LEAST_ONCE_CHOSEN',
      'rule.idempotencyKey IDEMPOTENCY_KEY_UNUSED',
    ],
    ['at least once on a later rule', feeding({}, {}, LEAST), 'AT_LEAST_ONCE_CHOSEN'],
    ['a demand of a later rule', feeding({}, LEAST, EXACT), { isRequired: true, idempotencyKey: '' }],
    [
      'a demand that the in-node rules out',
      feeding(LEAST, {}, EXACT),
      'AT_LEAST_ONCE_CHOSEN',
      'r1.delivery AT_LEAST_ONCE_CHOSEN',
    ],
    [
      'a key that all later rules have',
      feeding({}, key('a'), key('msg.a')),
      { isRequired: false, idempotencyKey: 'a' },
    ],
    [
      'a key that one later rule lacks',
      feeding({}, key('a'), {}),
      { isRequired: false, idempotencyKey: '' },
      'r0.idempotencyKey IDEMPOTENCY_KEY_CONFLICT',
    ],
    [
      'a key that an out-node goes past',
      [...changed(feeding({}, key('a')), 'in', to('r0', 'a')), queueOut('a')],
      { isRequired: false, idempotencyKey: '' },
      'r0.idempotencyKey IDEMPOTENCY_KEY_CONFLICT',
    ],
    [
      "a key other than the in-node's",
      feeding(key('a'), key('a'), key('b')),
      { isRequired: false, idempotencyKey: 'a' },
      'r1.idempotencyKey IDEMPOTENCY_KEY_CONFLICT',
    ],
    [
      'an invalid key on a later rule',
      feeding({}, key('attempt')),
      { isRequired: false, idempotencyKey: '' },
      'r0.idempotencyKey IDEMPOTENCY_KEY_UNSTABLE',
    ],
  ];
  for (const [title, nodes, outcome, ...errors] of CASES) {
    it(`resolve ${title}`, () => {
      const { why, path } = guaranteeOfNode(planOf(nodes), 'in');
      assert.deepEqual(
        why?.code ?? { isRequired: path.isRequired, idempotencyKey: path.idempotencyKey },
        outcome,
      );
      assert.deepEqual(problemsOf(nodes), errors);
    });
  }

  it('take as a key only what Node-RED reads as a property', () => {
    for (const text of [
      'topic',
      'msg.payload.id',
      'payload[0].a-b',
      'userProperties["order id"]',
      "a['b.c']",
      'payload.attempt',
    ]) {
      assert.equal(checkIdempotencyKey(text), undefined, text);
      assert.doesNotThrow(() => normalisePropertyExpression(text));
    }
    const refused = {
      IDEMPOTENCY_KEY_INVALID: [
        'msg',
        'msg.',
        ' a',
        'a b',
        '.a',
        'a.',
        'a..b',
        'a[',
        'a[b]',
        'a[""]',
        'a[0]b',
        '[0]',
        'a[msg.b]',
      ],
      IDEMPOTENCY_KEY_UNSTABLE: ['_msgid', 'msg.attempt', 'redelivered', '_delivery'],
      VALUE_TOO_LONG: ['a'.repeat(257)],
    };
    for (const [code, texts] of Object.entries(refused)) {
      for (const text of texts) {
        assert.deepEqual(problemsOf(up({}, key(text))), [`rule.idempotencyKey ${code}`], text);
        assert.deepEqual(problemsOf(up(key(text))), [`in.idempotencyKey ${code}`], text);
      }
    }
  });

  it('warn of QoS 2 only where it is not used, and subscribe at the QoS of the guarantee', () => {
    assert.deepEqual(problemsOf(up({ qos: 2 }), 'warning'), []);
    assert.deepEqual(problemsOf(up({ qos: 2 }, LEAST), 'warning'), ['in.qos QOS_LOWERED']);
    const plan = planOf(up({ qos: 2 }));
    const [inputSpec] = inputSpecsOf(plan, plan.readers.get('in'));
    assert.deepEqual([inputSpec.input.qos, subscriptionOf(inputSpec).level], [2, 2]);
  });
});

describe('a state queue', () => {
  const USES = [
    ['rule.source', down({}, { source: 'STATE' })],
    ['rule.source', down({ connection: 'twin' }, { source: 'STATE' })],
    ['rule.destination', up({}, { destination: 'STATE' })],
    ['rule.deadLetter', down({}, { deadLetter: 'STATE' })],
    ['in.source', row(queueIn({ source: 'STATE' }), topicOut('out'))],
    ['in.deadLetter', row(queueIn({ deadLetter: 'STATE' }), topicOut('out'))],
    ['out.destination', row(node('inject'), queueOut('out', { destination: 'STATE' }))],
    ['out.replyToQueue', up({}, {}, { replyToQueue: 'STATE' })],
  ];
  for (const [place, nodes] of USES)
    it(`is refused as ${place}`, () => assert.deepEqual(problemsOf(nodes), [`${place} STATE_QUEUE_IN_USE`]));

  it('leaves its name free on other servers, and for topics', () => {
    const flows = [
      up({}, { destination: 'STATE2' }),
      up({}, { destination: 'STATE', targetQueueManager: 'FAR' }),
      up({}, { ruleType: 2, source: 'STATE', destination: 'STATE' }),
      up({}, { ruleType: 10, source: 'STATE', deadLetter: 'STATE2' }),
    ];
    for (const nodes of flows) assert.deepEqual(problemsOf(nodes), []);
  });
});
