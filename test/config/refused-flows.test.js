const assert = require('node:assert/strict');
const { setImmediate: turn } = require('node:timers/promises');
const helper = require('node-red-node-test-helper');
const { plannedIn } = require('../../dist/lib/config/plan');
const { planFlow } = require('../../dist/lib/config/planner');
const { row, fn, delay, amlenIn, mqOut } = require('../e2e/rig');
const { EXAMPLES, nodesOf } = require('../support/examples');
const { placed } = require('../support/node-red');
const { rule, queueIn } = require('./flow-nodes');

helper.init(require.resolve('node-red'));

const SEQUENCE_NODES = ['17-split', '19-batch'].map((name) =>
  require(`@node-red/nodes/core/sequence/${name}`),
);

const SERVERS = [
  { id: 'broker', type: 'amlen-broker', host: 'localhost' },
  { id: 'qm', type: 'mq-connection', connectionName: 'a(1414)' },
];

const out = mqOut({ kind: 'queue', destination: 'OUT' });
const join = (count, more) => ({
  id: 'join',
  type: 'join',
  mode: 'custom',
  build: 'array',
  count: String(count),
  timeout: '',
  ...more,
});
const batch = (count, more) => ({ id: 'batch', type: 'batch', mode: 'count', count, overlap: 0, ...more });
const autoJoin = { id: 'auto', type: 'join', mode: 'auto', count: '9999' };
const node = (type, more) => ({ id: type, type, ...more });
const to = (...ids) => ({ wires: [ids] });
const through = (...nodes) => row(amlenIn(), rule(), ...nodes, out);
const duplicate = (link, wires, more) =>
  node('duplicate', { outLinks: ['primary', { Name: 'copy', ...link }], wires, ...more });

function problemsOf(nodes, options) {
  return plannedIn(planFlow([...SERVERS, ...nodes], options)).flatMap(({ node: { id }, problems }) =>
    problems.map((problem) => ({ ...problem, id })),
  );
}

const assertValid = (nodes) => assert.deepEqual(problemsOf(nodes), []);

/** Checks that just these nodes have an error, with this code. Returns the first. */
function refusal(code, nodes, ids = ['rule']) {
  const problems = problemsOf(nodes);
  assert.deepEqual(
    problems.map((problem) => `${problem.id} ${problem.severity} ${problem.code}`),
    ids.map((id) => `${id} error ${code}`),
  );
  return problems[0];
}

/** A subflow of one node, and an instance of it. */
function subflowOf(member, env, instance) {
  const ends = [{ wires: [{ id: member.id, port: 0 }] }];
  return [
    { id: 'instance', type: 'subflow:sub', ...instance },
    { id: 'sub', type: 'subflow', in: ends, out: ends, env },
    { ...member, z: 'sub', wires: [[]] },
  ];
}

const call = (id, more) => ({ id, type: 'link call', links: ['link in'], ...more });
const called = (...nodes) => row(node('link in'), ...nodes, node('link out', { mode: 'return' }));

/** How many messages Node-RED's own nodes take before the last of them sends. */
async function messagesTakenBy(nodes) {
  await helper.load(SEQUENCE_NODES, placed(row(...nodes, node('helper'))));
  try {
    let hasSent = false;
    helper.getNode('helper').on('input', () => (hasSent = true));
    for (let taken = 1; taken <= 2000; taken++) {
      helper.getNode(nodes[0].id).receive({ topic: `t${taken}`, payload: taken });
      for (let hop = 0; hop <= nodes.length; hop++) await turn();
      if (hasSent) return taken;
    }
    return Infinity;
  } finally {
    await helper.unload();
  }
}

describe('a count that the window cannot reach', () => {
  const refused = (nodes, ids) => refusal('COUNT_UNREACHABLE', nodes, ids);

  it('is refused with the node, the setting and the number', () => {
    const { field, message } = refused(through(join(501, { name: 'Readings' })));
    assert.equal(field, 'maxInFlight');
    assert.equal(
      message,
      'The join "Readings" waits for 501 messages, but only 500 can reach it before the window is full. ' +
        'Set Max in flight on mapping-rule "rule" to at least 501, or lower the count to 500, or give the join a timeout.',
    );
  });

  const NEEDS = {
    'a join': [700, join(700)],
    'a join by key': [7, join(7, { build: 'object' })],
    'a batch': [30, batch(30)],
    'a batch with overlap': [30, batch(30, { overlap: 29 })],
    'a join after a join': [1000, join(10, { id: 'first' }), join(100)],
    'a join after one that accumulates': [
      109,
      join(10, { id: 'first', build: 'object', accumulate: true }),
      join(100),
    ],
    'an automatic join after a batch': [40, batch(40), autoJoin],
    'a join of batches': [200, batch(40), autoJoin, join(5)],
    'a join of overlapping batches': [80, batch(40, { overlap: 30 }), autoJoin, join(5)],
    'a join of more than a batch': [80, batch(40), join(41)],
    'a batch of joins': [60, join(20), batch(3)],
  };
  for (const [title, [needed, ...nodes]] of Object.entries(NEEDS)) {
    it(`needs ${needed} for ${title}`, async () => {
      const flow = (maxInFlight) => row(queueIn({ maxInFlight }), ...nodes, out);
      assertValid(flow(needed));
      assert.match(refused(flow(needed - 1), ['in']).cure, RegExp(`mq-in node "in" to at least ${needed},`));
      assert.equal(await messagesTakenBy(nodes), needed);
    });
  }

  it('is refused after a join with a timeout, which sends no more messages than it gets', () => {
    assertValid(through(join(10, { id: 'first', timeout: '1' }), join(500)));
    refused(through(join(10, { id: 'first', timeout: '1' }), join(501)));
  });

  it('names each setting that is too low, on the node that has it', () => {
    const cureOf = (ofReader, ofRule) =>
      refused(row(amlenIn(ofReader), rule(ofRule), join(600), out)).cure.split(', or')[0];
    assert.equal(
      cureOf({ maxInFlight: 900 }, { maxMessages: 50 }),
      'Set Max messages on mapping-rule "rule" to at least 600',
    );
    assert.equal(cureOf({ maxInFlight: 9 }), 'Set Max in flight on amlen-in node "in" to at least 600');
    assert.match(cureOf({}, { maxMessages: 550 }), /Max in flight on .* 600, and Max messages on .* 600$/);
    assert.match(refused(through(batch(10_001))).cure, /^Lower the count to 500, or group by time interval/);
  });

  it('is not excused by simple nodes', () => {
    refused(
      through(
        fn('f', 'msg.payload = { at: Date.now(), value: msg.payload }; return msg;'),
        node('change', { rules: [{ t: 'set', p: 'payload.complete', pt: 'msg', to: 'complete' }] }),
        node('switch', { rules: [{ t: 'eq', v: 'complete' }] }),
        ...[
          node('json'),
          node('template', { field: 'payload' }),
          node('junction'),
          delay('delay', 5),
          join(501),
        ],
      ),
    );
  });

  const EXCUSES = [
    ...['split', 'csv', 'html', 'file in', 'exec', 'trigger', 'of another package'].map((type) => node(type)),
    fn('several', 'return [[msg, msg]];'),
    fn('completes', 'if (msg.payload.last) msg.complete = true; return msg;'),
    fn('sends on start', 'return msg;', {
      initialize: 'setInterval(() => node.send({ complete: true }), 1000);',
    }),
    node('change', { id: 'sets', rules: [{ t: 'set', p: 'complete', pt: 'msg' }] }),
    node('change', { id: 'moves', rules: [{ t: 'move', p: 'last', to: 'complete', tot: 'msg' }] }),
    node('change', { id: 'sets any', rules: [{ t: 'set', p: '[msg.topic]', pt: 'msg' }] }),
    node('template', { field: 'complete' }),
  ];
  for (const excuse of EXCUSES)
    it(`is not refused after ${excuse.type} "${excuse.id}"`, () => assertValid(through(excuse, join(5000))));

  it('is not refused with a timeout, or in a mode that does not count messages', () => {
    for (const more of [
      { timeout: '5' },
      { timeout: '${WAIT}' },
      { build: 'merged' },
      { mode: 'reduce' },
      { count: '' },
    ])
      assertValid(through(join(5000, more)));
    for (const more of [{ mode: 'interval' }, { mode: 'concat' }, { overlap: 5000 }])
      assertValid(through(batch(5000, more)));
    assertValid(through(batch(10, { id: 'first' }), batch(5000, { honourParts: true })));
  });

  it('is not refused where wires merge, loop, or come from another sender', () => {
    assertValid(through(node('switch', { wires: [['join'], ['json']] }), node('json'), join(5000)));
    assertValid(through(node('json'), node('switch', { wires: [['join'], ['json']] }), join(5000)));
    for (const type of ['inject', 'catch', 'mqtt in'])
      assertValid([...through(join(5000)), node(type, to('join'))]);
    refused([...through(join(5000)), node('inject', { d: true, ...to('join') })]);
  });

  it('adds the windows of rules and in-nodes that run', () => {
    const flow = (count, more) => [
      ...row(amlenIn(to('rule', 'second')), rule(), join(count), out),
      rule({ ...to('join'), ...more }, 'second'),
      queueIn({ id: 'queue', maxInFlight: 10, ...to('join') }),
    ];
    assertValid(flow(1010));
    assert.match(refused(flow(1011), ['rule', 'second', 'queue']).cure, /"rule" to at least 501,/);
    refused(flow(1010, { enabled: false }), ['rule', 'queue']);
  });

  it('is refused beside the way to the out-node, since messages wait there too', () => {
    refused([...row(amlenIn(), rule(to('out', 'join')), out), join(501)]);
    refused([...row(amlenIn(to('rule', 'join')), rule(), out), join(501)]);
  });

  it('is not judged in a node that is disabled, or that no message reaches', () => {
    assertValid(through(join(501, { d: true })));
    assertValid(through(node('json', { d: true }), join(501)));
    assertValid(row(amlenIn(), rule({ enabled: false }), join(501), out));
    assertValid([...through(), join(501, to('out'))]);
  });

  it('is not judged against a window that only the runtime knows', () => {
    const flow = row(amlenIn(), rule({ maxInFlight: '${WINDOW}' }), join(501), out);
    refusal('VARIABLE_NOT_SET', flow);
    const resolve = (id) => (id === 'rule' ? rule({ maxInFlight: '100' }) : undefined);
    assert.deepEqual(
      problemsOf(flow, { resolve }).map(({ code }) => code),
      ['COUNT_UNREACHABLE'],
    );
  });

  it("is found in a subflow, with the flow's variables", () => {
    const flow = (env) => {
      const [instance, ...rest] = subflowOf(
        join('${SIZE}', { id: 'member' }),
        [{ name: 'SIZE', type: 'num', value: '900' }],
        {
          env,
        },
      );
      return [...through(instance), ...rest];
    };
    assert.match(refused(flow([])).cure, /at least 900,/);
    assertValid(flow([{ name: 'SIZE', type: 'num', value: '500' }]));
    assertValid(flow([{ name: 'SIZE', type: 'env', value: '900${OUTSIDE}' }]));
  });

  it('is found through links and link calls', () => {
    refused([
      ...row(amlenIn(), rule(), node('link out', { links: ['link in'], wires: [] })),
      ...row(node('link in'), join(501), out),
    ]);
    refused([...through(call('call')), ...called(join(501))]);
    refused([...through(call('call'), call('again'), join(501)), ...called(node('json'))]);
    assertValid([...through(call('call'), join(501)), ...called(node('split'))]);
    assertValid([...through(call('call', { linkType: 'dynamic' }), join(501)), ...called(node('json'))]);
  });

  it('counts other callers inside a called flow, and not after it', () => {
    const other = row(node('inject'), call('other'));
    assertValid([...through(call('call')), ...called(join(501)), ...other]);
    refused([...through(call('call'), join(501)), ...called(node('json')), ...other]);
  });

  it("is judged by an outlink's own window", () => {
    const flow = (count, link, maxInFlight) => [
      ...row(queueIn({ maxInFlight }), duplicate(link, [['out'], ['join']]), out),
      join(count, to('out')),
    ];
    assertValid(flow(100));
    assert.match(
      refused(flow(101), ['in']).message,
      /outlink "copy" .* at most 100 copies .* Lower the count to 100,/,
    );
    assert.match(
      refused(flow(80, { Capacity: 100 }), ['in']).cure,
      /^Set Capacity on the outlink "copy" .* at least 160,/,
    );
    assertValid(flow(80, { Capacity: 160 }));
    assertValid(flow(80, { Guaranteed: false }, 1));
    assert.match(refused(flow(80, {}, 1), ['in']).cure, /^Set Max in flight .* at least 80,/);
  });

  it("is judged by a duplicate node's capacity, on the primary's way to a commit", () => {
    const flow = (primary, next) => [
      ...row(queueIn(), duplicate({}, [primary, ['out']], { capacity: 50 }), out),
      join(51, { wires: [next] }),
    ];
    assert.match(
      refused(flow(['join'], ['out']), ['in']).cure,
      /^Set Capacity on duplicate node .* at least 51,/,
    );
    assertValid(flow(['join', 'out'], []));
  });

  it('ends on a very long row of nodes', () => {
    assertValid(
      through(...Array.from({ length: 5000 }, (_, id) => node('json', { id: `n${id}` })), join(501)),
    );
  });
});

describe('a function that cannot be followed', () => {
  const CODE = `const key = 'secret';\ndb.query(key, () => node.send(msg));`;
  const late = (more) => fn('Lookup', CODE, more);
  const refused = (nodes, ids) => refusal('FUNCTION_NOT_FOLLOWED', nodes, ids);

  it('is refused with its line and the line to add, and none of its code', () => {
    const { message } = refused(through(late()));
    assert.match(
      message,
      /^The function "Lookup" sends on line 2 from a callback, .* "node\.done\(\);" after the last send/,
    );
    assert.doesNotMatch(message, /secret|query/);
    assertValid(through(fn('f', CODE.replace('node.send(msg)', '{ node.send(msg); node.done(); }'))));
  });

  it('stops only those whose messages reach it', () => {
    refused([...row(amlenIn(to('rule', 'other')), rule(), late(), out), rule(to('out'), 'other')]);
    refused(row(amlenIn({ kind: 'topic', source: '#' }), rule(), late(), out), ['in']);
    refused(row(queueIn(), late(), node('mqtt out')), ['in']);
  });

  it('is found in subflows, called flows, outlinks and catch flows that settle', () => {
    const [instance, ...rest] = subflowOf(late());
    refused([...through(instance), ...rest]);
    refused([...through(call('call')), ...called(late())]);
    refused([...through(duplicate({}, [['out'], ['Lookup']])), late(to('out'))]);
    refused([...through(), ...row(node('catch'), late(), node('settle'))]);
  });

  it('is not judged where it cannot lose a message', () => {
    assertValid(through(late({ d: true })));
    assertValid(through(node('json', { d: true }), late()));
    assertValid(through(fn('f', 'return msg;', { initialize: CODE })));
    assertValid([...through(), ...row(node('inject'), late(to('out')))]);
    assertValid([...through(), ...row(node('catch'), late(), node('mqtt out'))]);
    assertValid([
      ...through(node('json')),
      ...row(node('catch', { scope: ['other'] }), late(), node('settle')),
    ]);
    assertValid([...through(node('json', to('out', 'Lookup'))), ...row(late(), node('debug'))]);
  });

  it('is refused for an endless interval even before a debug node', () => {
    const endless = fn('f', 'setInterval(() => node.send(msg), 1000);');
    assert.match(refused(row(queueIn(), endless, node('debug')), ['in']).cure, /clearInterval/);
  });
});

describe('a tcp request node', () => {
  const tcp = (more) => node('tcp request', { server: 'localhost', port: '7', out: 'time', ...more });
  const refused = (nodes, ids) => refusal('TCP_REQUEST_NOT_FOLLOWED', nodes, ids);

  it('needs one message in flight, if its reply leads to a commit', () => {
    assert.equal(refused(through(tcp())).cure, 'Set Max in flight on mapping-rule "rule" to 1.');
    refused(row(queueIn({ maxInFlight: 2 }), tcp(), node('settle')), ['in']);
    assertValid(row(amlenIn(), rule({ maxInFlight: 1 }), tcp(), out));
    assertValid(row(amlenIn({ maxInFlight: 1 }), rule(), tcp(), out));
    assertValid(row(queueIn(), tcp(), node('debug')));
    assertValid(through(tcp({ out: 'immed' })));
  });

  it('cannot be shared, unless each message names its address', () => {
    const flow = (more) => [
      ...row(queueIn({ maxInFlight: 1 }), tcp(more), out),
      queueIn({ id: 'other', maxInFlight: 1, ...to('tcp request') }),
    ];
    refused(flow(), ['in', 'other']);
    assertValid(flow({ server: '' }));
  });

  it('needs one copy in flight on an outlink that is not guaranteed', () => {
    const flow = (link) => [
      ...row(queueIn({ maxInFlight: 1 }), duplicate(link, [['out'], ['tcp request']]), out),
      tcp(to('out')),
    ];
    assertValid(flow({}));
    assert.match(
      refused(flow({ Guaranteed: false }), ['in']).cure,
      /^Set Capacity on the outlink "copy" .* to 2/,
    );
    assertValid(flow({ Guaranteed: false, Capacity: 2 }));
  });
});

describe('the examples', () => {
  it('can all be followed', () => {
    const codes = EXAMPLES.flatMap((name) =>
      plannedIn(planFlow(nodesOf(name))).flatMap(({ problems }) => problems.map(({ code }) => code)),
    );
    assert.deepEqual(
      codes.filter((code) => /^COUNT_|_NOT_FOLLOWED$/.test(code)),
      [],
    );
  });
});

describe('a split that handles a stream', () => {
  const stream = node('split', { stream: true });

  it('is refused with the setting to clear', () => {
    assert.match(refusal('SPLIT_NOT_FOLLOWED', through(stream)).cure, /Handle as a stream of messages/);
    assertValid(through(node('split', { stream: false })));
  });

  it('is allowed on the way to a tap, and where no in-node feeds it', () => {
    assertValid([...row(amlenIn(), rule(to('out', 'split')), out), ...row(stream, node('debug'))]);
    assertValid(row(node('tcp in'), stream, out));
  });
});

describe('a join that accumulates', () => {
  it('is refused unless it builds an object', () => {
    const flow = (build) => through(join(2, { build, accumulate: true }));
    for (const build of ['array', 'string', 'buffer', undefined]) refusal('JOIN_NOT_FOLLOWED', flow(build));
    for (const build of ['object', 'merged']) assertValid(flow(build));
    assertValid(through(join(2, { accumulate: 'false' })));
  });
});

describe('a complete flow', () => {
  const late = fn('late', 'later(() => node.send(msg));');
  const watching = (id) => node('complete', { id: 'watcher', scope: [id] });
  const audit = { ...out, id: 'audit' };

  it('is checked if the message waits for it', () => {
    refusal('FUNCTION_NOT_FOLLOWED', [...through(), ...row(watching('out'), late, audit)]);
    assertValid([...through(), ...row(watching('other'), late, audit)]);
    assertValid([...through(), ...row(watching('out'), late, node('e-mail'))]);
  });

  it('is checked inside a subflow', () => {
    const [instance, ...subflow] = subflowOf(node('change', { id: 'inner' }));
    const inner = row(watching('inner'), late, audit).map((member) => ({ ...member, z: 'sub' }));
    refusal('FUNCTION_NOT_FOLLOWED', [...through(instance), ...subflow, ...inner]);
  });
});
