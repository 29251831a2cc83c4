// Each core node that passes messages on, in each mode that changes its timing.
//
// A row has:
//   node            the properties of the node under test. With `ports`, that many outputs lead on
//   before, after   nodes in a row with it
//   beside          other nodes. An id that starts with @ is the row's own, and @next follows the node
//   reader          settings of the in-node
//   inputs          what is sent before the kill or the deploy. Default: a, b and c
//   outputs         what those become. Default: the same
//   later           [inputs, outputs] that follow the kill or the deploy, and fill a batch
//   optional        outputs that the node may drop, by design
//   mayRetry        a deploy can cost an input an attempt
//   readings        splits an output into its inputs, where time decides what is in one output
//   inParts         a deploy can find an input committed in part, and that part then repeats
//   accumulates     its outputs repeat its inputs, by design
//   remaining       how many inputs the node keeps at the end
//   since           the first major version of Node-RED that has the mode
//   withMq          it also runs from MQ to MQ

/** Longer than the `dropTimeout` of the rows, so that a message that is not followed is sent again. */
const LATE_MS = 1200;
const ABC = ['a', 'b', 'c'];
const DROPS = { whenDropped: 'acknowledge' };
/** An input that had passed before a deploy is not taken for filtered when a later one then replaces it. */
const KEEPS_LATEST = { reader: DROPS, outputs: ['c'], optional: ['a', 'b'], mayRetry: true };
const WAIT = `await new Promise((resolve) => setTimeout(resolve, ${LATE_MS}));`;

const each = (...endings) => ABC.flatMap((input) => endings.map((ending) => input + ending));
const json = (...values) => values.map((value) => JSON.stringify(value));
const code = (func, more) => ({ type: 'function', func, outputs: 1, ...more });
const set = (p, to, tot = 'jsonata') => ({ type: 'change', rules: [{ t: 'set', p, pt: 'msg', to, tot }] });
const pause = { type: 'delay', pauseType: 'delay', timeout: LATE_MS, timeoutUnits: 'milliseconds' };
const split = { type: 'split', splt: ',', spltType: 'str' };
const rejoin = { type: 'join', mode: 'auto' };
const settle = { id: '@settle', type: 'settle' };
const LISTS = { inputs: ['a1,a2', 'b1,b2', 'c1,c2'] };
const PARTS = { outputs: each('1', '2'), inParts: true };
const AS_BUFFER = { reader: { payloadAs: 'buffer' } };
const AS_JSON = { reader: { payloadAs: 'json' } };

const functions = {
  returns: { node: code('return msg;') },
  'returns a new object': { node: code(`${WAIT} return { payload: msg.payload };`) },
  awaits: { node: code(`${WAIT} return msg;`) },
  'calls node.done() from a callback': {
    node: code(`timers.setTimeout(() => { node.send(msg); node.done(); }, ${LATE_MS});`, {
      libs: [{ var: 'timers', module: 'timers' }],
    }),
  },
  'calls node.done() before its timer sends': {
    node: code(`setTimeout(() => node.send(msg), ${LATE_MS}); node.done();`),
  },
  'sends a new object from a timer': {
    node: code(`setTimeout(() => node.send({ payload: msg.payload }), ${LATE_MS});`),
    withMq: true,
  },
  'sends from a nested timer': {
    node: code(`setTimeout(() => setTimeout(() => node.send(msg), ${LATE_MS}), 10);`),
  },
  'clears a timer': {
    node: code(`
      const limit = setTimeout(() => node.send({ payload: 'too late' }), 3600000);
      setTimeout(() => { clearTimeout(limit); node.send(msg); }, ${LATE_MS});`),
  },
  'begins a timer after an await': {
    node: code(`
      await new Promise((resolve) => flow.get('none', 'file', resolve));
      setTimeout(() => node.send(msg), ${LATE_MS});`),
  },
  'sends from an async function that waits for timers': {
    node: code(`(async () => { await promisify(setTimeout)(10); ${WAIT} node.send(msg); })();`),
  },
  'throws in a timer, and is caught': {
    node: code(
      `setTimeout(() => { if (msg.payload === 'b') throw new Error('no'); node.send(msg); }, ${LATE_MS});`,
    ),
    beside: [{ id: '@catch', type: 'catch', scope: ['@node'], wires: [['@settle']] }, settle],
    outputs: ['a', 'c'],
  },
  'sends from an interval': {
    node: code(`
      let part = 0;
      const interval = setInterval(() => {
        node.send({ payload: msg.payload + ++part });
        if (part === 2) clearInterval(interval);
      }, ${LATE_MS / 2});`),
    ...PARTS,
  },
  'sends three parts from timers': {
    node: code(`
      for (const part of [1, 2, 3])
        setTimeout(() => node.send({ payload: msg.payload + part }), part * ${LATE_MS / 2});`),
    outputs: each('1', '2', '3'),
    inParts: true,
    withMq: true,
  },
  'returns several messages': {
    node: code('return [[1, 2].map((part) => ({ ...msg, payload: msg.payload + part }))];'),
    ...PARTS,
  },
  'sends from two outputs': {
    node: code(
      `node.send({ payload: msg.payload + 1 }); ${WAIT} return [null, { payload: msg.payload + 2 }];`,
      {
        outputs: 2,
      },
    ),
    ports: 2,
    ...PARTS,
  },
  'is slow to start, and sends from a nested timer': {
    node: code(`setTimeout(() => setTimeout(() => node.send(msg), ${LATE_MS}), 10);`, {
      initialize: `${WAIT} ${WAIT}`,
    }),
  },
  'is slow to start, and then begins an interval of its own': {
    node: code('setTimeout(() => node.send(msg), 10);', {
      initialize: `${WAIT} ${WAIT} setInterval(() => undefined, 1000);`,
    }),
  },
  'makes a link call': {
    node: code(`return await node.linkcall('@callee', msg, { timeout: 60000 });`),
    beside: callee(),
    since: 5,
  },
};

function callee(...nodes) {
  const inside = [...nodes, pause].map((node, index) => ({
    ...node,
    id: `@inside${index}`,
    wires: [[`@inside${index + 1}`]],
  }));
  return [
    { id: '@callee', type: 'link in', wires: [['@inside0']] },
    ...inside,
    { id: `@inside${inside.length}`, type: 'link out', mode: 'return' },
  ];
}

const rules = (list, more) => ({ property: 'payload', rules: list, outputs: list.length, ...more });
const unless = (v, vt = 'str') => ({ t: 'neq', v, vt });
const OTHERWISE = { t: 'else' };
const SETTLES_THE_REST = { wires: [['@next'], ['@settle']] };

const switches = {
  compares: { node: rules([{ t: 'eq', v: 'b', vt: 'str' }, OTHERWISE]), ports: 2 },
  'evaluates an expression': {
    node: rules([{ t: 'jsonata_exp', v: 'payload != ""', vt: 'jsonata' }], {
      property: '$length(payload)',
      propertyType: 'jsonata',
    }),
  },
  'reads a context store': { node: rules([unless('#:(file)::none', 'flow')]), withMq: true },
  'compares with the previous value': { node: rules([unless('', 'prev')]), inputs: ['a'] },
  'has no match': { node: rules([unless('b')]), reader: DROPS, outputs: ['a', 'c'] },
  'repairs a sequence': {
    before: [split],
    node: rules([unless('x'), OTHERWISE], { repair: true, ...SETTLES_THE_REST }),
    after: [rejoin],
    beside: [settle],
    inputs: ['a1,x,a2', 'x,b1,b2', 'c1,c2,x'],
    outputs: LISTS.inputs,
  },
  'repairs a sequence that has no match': {
    before: [split],
    node: rules([unless('x')], { repair: true }),
    after: [rejoin],
    reader: DROPS,
    inputs: ['x,x', 'x,b1,b2', 'c1,c2,x'],
    outputs: LISTS.inputs.slice(1),
  },
  'takes the tail of a batch': {
    before: [{ type: 'batch', mode: 'count', count: 2 }],
    node: rules([{ t: 'tail', v: '1', vt: 'num' }, OTHERWISE]),
    ports: 2,
    outputs: ['a', 'b'],
    later: [['d'], ['c', 'd']],
    inParts: true,
  },
};

const rate = (pauseType, perSecond, more) => ({
  pauseType,
  rate: perSecond,
  nbRateUnits: 1,
  rateUnits: 'second',
  ...more,
});
const OWN_TOPICS = { before: [set('topic', 'payload', 'msg')] };

const delays = {
  'for a fixed time': { node: pause, withMq: true },
  'for msg.delay': { before: [set('delay', LATE_MS, 'num')], node: { pauseType: 'delayv', timeout: 0 } },
  'for a random time': {
    node: { pauseType: 'random', randomFirst: LATE_MS / 2, randomLast: LATE_MS, randomUnits: 'milliseconds' },
  },
  'limits the rate, and queues': { node: rate('rate', 1.5) },
  'limits the rate, and drops': {
    node: rate('rate', 0.001, { drop: true }),
    reader: DROPS,
    outputs: ['a'],
    optional: ['b', 'c'],
  },
  'limits the rate, with a second output': { node: rate('rate', 1, { drop: true, outputs: 2 }), ports: 2 },
  'sends each topic in turn': { ...OWN_TOPICS, node: rate('queue', 1.5) },
  'sends all topics at once': { ...OWN_TOPICS, node: rate('timed', 0.7) },
  'sends the latest of a topic': {
    node: rate('timed', 0.7),
    ...KEEPS_LATEST,
  },
  'sends the latest of a topic, with a second output': { node: rate('timed', 0.7, { outputs: 2 }), ports: 2 },
  'allows bursts': { node: rate('burst', 2, { outputs: 2 }), ports: 2, since: 5 },
};

/** With a timer for each payload, it drops nothing. */
const trigger = (op1type, op2type, more) => ({
  op1type,
  op2type,
  duration: LATE_MS,
  units: 'ms',
  bytopic: 'topic',
  topic: 'payload',
  ...more,
});

const triggers = {
  'sends, and then waits': { node: trigger('pay', 'nul') },
  'sends, and then waits for a reset': { node: trigger('pay', 'nul', { duration: 0 }) },
  'sends, and then drops': {
    node: trigger('pay', 'nul', { bytopic: 'all', duration: 1, units: 'hr' }),
    reader: DROPS,
    outputs: ['a'],
    optional: ['b', 'c'],
  },
  'sends again and again': { node: trigger('pay', 'nul', { duration: -1, units: 'hr' }) },
  'waits, and then sends': { node: trigger('nul', 'pay'), withMq: true },
  'waits for msg.delay': {
    before: [set('delay', LATE_MS, 'num')],
    node: trigger('nul', 'pay', { duration: 1, overrideDelay: true }),
  },
  'waits, and then reads a context store': {
    before: [set('input', 'payload', 'msg')],
    node: trigger('nul', 'flow', { op2: '#:(file)::none' }),
    after: [set('payload', 'input', 'msg')],
  },
  'sends twice': { node: trigger('str', 'str', { op1: '{{payload}}1', op2: '{{payload}}2' }), ...PARTS },
  'sends twice, from two outputs': {
    node: trigger('str', 'str', { op1: '{{payload}}1', op2: '{{payload}}2', outputs: 2 }),
    ports: 2,
    ...PARTS,
  },
  'sends the latest': { node: trigger('nul', 'payl', { bytopic: 'all' }), ...KEEPS_LATEST },
  'extends its wait': { node: trigger('nul', 'payl', { bytopic: 'all', extend: true }), ...KEEPS_LATEST },
};

const byLength = (splt) => ({ spltType: 'len', splt });

const splits = {
  'a string': { node: split, ...LISTS, ...PARTS, withMq: true },
  'a string by length': { node: byLength('2'), inputs: ['a1a2', 'b1b2', 'c1c2'], ...PARTS },
  'a buffer': { node: { spltType: 'bin', splt: '[44]' }, ...AS_BUFFER, ...LISTS, ...PARTS },
  'a buffer by length': { node: byLength('2'), ...AS_BUFFER, inputs: ['a1a2', 'b1b2', 'c1c2'], ...PARTS },
  'an array': { node: {}, ...AS_JSON, inputs: json(...ABC.map((one) => [`${one}1`, `${one}2`])), ...PARTS },
  'an object': {
    node: {},
    ...AS_JSON,
    inputs: json(...ABC.map((one) => ({ x: `${one}1`, y: `${one}2` }))),
    ...PARTS,
  },
};

const manual = (build, count, more) => ({ mode: 'custom', build, count, joiner: ',', ...more });
const pairs = (first, second) => ({ outputs: [first], later: [['d'], [second]] });
const reduce = { mode: 'reduce', reduceExp: '$A & payload', reduceInit: '', reduceInitType: 'str' };

const joins = {
  'the parts of a split': { before: [split, pause], node: rejoin, ...LISTS, withMq: true },
  'a string of a count': { node: manual('string', '2'), ...pairs('a,b', 'c,d'), withMq: true },
  'an array of a count': { node: manual('array', '2'), ...pairs(...json(['a', 'b'], ['c', 'd'])) },
  'a buffer of a count': { node: manual('buffer', '2'), ...AS_BUFFER, ...pairs('a,b', 'c,d') },
  'whole messages': {
    node: manual('array', '2', { propertyType: 'full' }),
    after: [set('payload', '$join(payload.payload, ",")')],
    ...pairs('a,b', 'c,d'),
  },
  'an object of a count': {
    node: manual('object', '2', { key: 'payload' }),
    ...pairs(...json({ a: 'a', b: 'b' }, { c: 'c', d: 'd' })),
  },
  'a merged object': {
    before: [set('payload', '{ payload: 1 }')],
    node: manual('merged', '2'),
    ...pairs(...json({ a: 1, b: 1 }, { c: 1, d: 1 })),
  },
  'until a timeout': {
    node: manual('string', '', { timeout: LATE_MS / 1000 }),
    readings: (text) => text.split(','),
    withMq: true,
  },
  'until msg.complete': {
    before: [code(`if ('bd'.includes(msg.payload)) msg.complete = true; return msg;`)],
    node: manual('string', ''),
    ...pairs('a,b', 'c,d'),
  },
  'and accumulates': {
    node: manual('object', '2', { key: 'payload', accumulate: true }),
    later: [
      ['d', 'e'],
      ['d', 'e'],
    ],
    readings: (text) => Object.keys(JSON.parse(text)),
    accumulates: true,
  },
  'and reduces a split': {
    before: [split, pause],
    node: reduce,
    ...LISTS,
    outputs: ['a1a2', 'b1b2', 'c1c2'],
  },
  'and reduces a batch': {
    before: [{ type: 'batch', mode: 'count', count: 2 }],
    node: { ...reduce, reduceFixup: '$A & $N' },
    ...pairs('ab2', 'cd2'),
  },
};

const descending = { order: 'descending', targetType: 'seq', seqKey: 'payload', seqKeyType: 'msg' };
const SORTED = { before: [split, pause], after: [rejoin], ...LISTS, outputs: ['a2,a1', 'b2,b1', 'c2,c1'] };

const sorts = {
  'a sequence': { node: descending, ...SORTED },
  'a sequence by an expression': { node: { ...descending, seqKeyType: 'jsonata' }, ...SORTED },
  'a sequence that is part-filled': {
    before: [code(`msg.parts = { id: 'one', index: 'abcd'.indexOf(msg.payload), count: 4 }; return msg;`)],
    node: descending,
    after: [rejoin],
    outputs: [],
    later: [['d'], json(['d', 'c', 'b', 'a'])],
  },
  'an array': {
    node: { targetType: 'msg', target: 'payload', msgKeyType: 'elem' },
    ...AS_JSON,
    inputs: json([2, 1], [4, 3]),
    outputs: json([1, 2], [3, 4]),
  },
};

const batches = {
  'by count': { node: { mode: 'count', count: 2 }, outputs: ['a', 'b'], later: [['d'], ['c', 'd']] },
  'by count, for a join': {
    node: { mode: 'count', count: 2 },
    after: [rejoin],
    ...pairs(...json(['a', 'b'], ['c', 'd'])),
    withMq: true,
  },
  'with an overlap': {
    node: { mode: 'count', count: 3, overlap: 1 },
    after: [rejoin],
    inputs: [...ABC, 'd'],
    outputs: json(ABC),
    later: [['e'], json(['c', 'd', 'e'])],
    inParts: true,
    remaining: 1,
  },
  'to the end of a sequence': {
    before: [split],
    node: { mode: 'count', count: 5, honourParts: true },
    after: [rejoin],
    ...LISTS,
  },
  'by interval': {
    node: { mode: 'interval', interval: LATE_MS / 1000 },
    after: [rejoin],
    readings: JSON.parse,
  },
  'by concatenating': {
    before: [set('topic', '$substring(payload, 0, 1)'), split],
    node: { mode: 'concat', topics: [{ topic: 'a' }, { topic: 'b' }] },
    after: [rejoin],
    reader: DROPS,
    inputs: ['a1,a2', 'x1,x2'],
    outputs: [],
    later: [['b1,b2'], ['a1,a2,b1,b2']],
  },
};

function csvOf(spec) {
  const lines = { type: 'split', splt: '\\n', spltType: 'str' };
  const parser = (multi, more) => ({ spec, hdrin: true, multi, ret: '\\n', ...more });
  const inputs = ABC.map((one) => `x\n${one}1\n${one}2`);
  const rows = { inputs, outputs: json(...each('1', '2').map((x) => ({ x }))), inParts: true };
  const arrays = { inputs, outputs: json(...ABC.map((one) => [{ x: `${one}1` }, { x: `${one}2` }])) };
  const titled = { before: [lines], inputs: inputs.map((input) => `title\n${input}`) };
  const writer = (hdrout) => ({
    before: [set('payload', '{ "x": payload }')],
    node: parser('one', { temp: 'x', hdrout }),
  });
  const modes = {
    'reads rows': { node: parser('one'), ...rows },
    'reads an array': { node: parser('mult'), ...arrays },
    'reads rows line by line': { before: [lines], node: parser('one'), ...rows },
    'reads an array line by line': { before: [lines], node: parser('mult'), ...arrays },
    'skips a line, and reads rows': { node: parser('one', { skip: 1 }), ...rows, ...titled },
    'skips a line, and reads an array': { node: parser('mult', { skip: 1 }), ...arrays, ...titled },
    writes: { ...writer('none'), outputs: each('\n') },
    'writes its header once': { ...writer('once'), inputs: ['a'], outputs: ['x\na\n'] },
  };
  return Object.entries(modes).map(([mode, row]) => [`${mode} (${spec})`, row]);
}

const PAGES = { inputs: ABC.map((one) => `<p>${one}1</p><p>${one}2</p>`) };
const toValue = { ...AS_JSON, inputs: json({ x: 'a' }, { x: 'b' }) };
const fileIn = (format, more) => ({
  before: [set('filename', '"$FOLDER/" & payload')],
  node: { filename: 'filename', filenameType: 'msg', format, sendError: false, ...more },
  outputs: ABC.map((one) => `${one}1\n${one}2`),
});
const file = (overwriteFile) => ({
  node: { filename: '$FOLDER/written', filenameType: 'str', overwriteFile },
});
const tcp = (out, splitc) => ({
  node: { server: '127.0.0.1', port: '$TCP_PORT', ret: 'string', out, splitc },
  reader: { maxInFlight: 1, dropTimeout: 30 },
  inputs: ['a'],
  outputs: ['a!'],
  later: [['b'], ['b!']],
});
const subflow = (inner) => [
  {
    id: '@sub',
    type: 'subflow',
    in: [{ wires: [{ id: '@inner' }] }],
    out: [{ wires: [{ id: '@inner', port: 0 }] }],
  },
  { ...inner, id: '@inner', z: '@sub', wires: [[]] },
];

const TABLE = {
  function: functions,
  switch: switches,
  change: {
    'sets a value': { node: set('seen', '1', 'num') },
    'evaluates an expression': { node: set('payload', 'payload & "1"'), outputs: each('1') },
    'writes to a context store': {
      node: { rules: [{ t: 'set', p: '#:(file)::seen', pt: 'global', to: '1' }] },
    },
  },
  range: {
    scales: {
      node: { action: 'scale', minin: 0, maxin: 10, minout: 0, maxout: 100 },
      inputs: ['1', '2'],
      outputs: ['10', '20'],
    },
    'drops what is outside': {
      node: { action: 'drop', minin: 0, maxin: 10, minout: 0, maxout: 100 },
      reader: DROPS,
      inputs: ['1', '11'],
      outputs: ['10'],
    },
  },
  template: {
    'fills in the message': { node: { template: '{{payload}}1' }, outputs: each('1') },
    'reads a context store': { node: { template: '{{payload}}{{flow[file].none}}' } },
  },
  delay: delays,
  trigger: triggers,
  exec: {
    'when it is complete': { node: { command: `sleep ${LATE_MS / 1000}; printf`, addpay: 'payload' } },
    'while it is running': {
      node: { command: `sh -c "sleep ${LATE_MS / 1000}; printf $0"`, addpay: 'payload', useSpawn: 'true' },
      inParts: true,
    },
  },
  rbe: {
    'passes a change': { node: { func: 'rbe' }, inputs: ['a'] },
    'drops a repeat': { node: { func: 'rbe' }, reader: DROPS, inputs: ['a', 'a', 'b'], outputs: ['a', 'b'] },
    'has a deadband': { node: { func: 'deadband', gap: '5', inout: 'out' }, inputs: ['10'] },
  },
  inject: { 'is given a message': { node: { props: [{ p: 'seen', v: '1', vt: 'num' }] } } },
  junction: { 'passes on': { node: {} } },
  'link in': {
    'follows a link out': {
      before: [{ type: 'link out', links: ['@node'], wires: [['@node']] }],
      node: {},
    },
  },
  'link call': {
    'waits for its return': { node: { links: ['@callee'] }, beside: callee(), withMq: true },
    'has a split and a join inside': {
      node: { links: ['@callee'] },
      beside: callee(split, pause, rejoin),
      ...LISTS,
    },
    'is dynamic, and returns parts': {
      before: [set('target', '@callee', 'str')],
      node: { linkType: 'dynamic', links: [] },
      beside: callee(split),
      ...LISTS,
      ...PARTS,
    },
    'returns parts': { node: { links: ['@callee'] }, beside: callee(split), ...LISTS, ...PARTS },
  },
  subflow: {
    'with a timer': {
      node: { type: 'subflow:@sub' },
      beside: subflow(code(`setTimeout(() => node.send(msg), ${LATE_MS});`)),
    },
    'with a join': {
      node: { type: 'subflow:@sub' },
      beside: subflow({ type: 'join', ...manual('string', '2') }),
      ...pairs('a,b', 'c,d'),
    },
  },
  catch: {
    'leads to the out-node and a settle node': {
      before: [code(`${WAIT} throw new Error('no');`, { id: '@fails', wires: [['@next']] })],
      node: { scope: ['@fails'], wires: [['@next', '@settle']] },
      // Nothing catches a failure while the catch node itself is being deployed.
      mayRetry: true,
      beside: [settle],
    },
  },
  complete: {
    'leads to a settle node, which decides nothing': {
      before: [{ ...set('seen', '1', 'num'), id: '@watched', wires: [['@next']] }],
      node: { scope: ['@watched'], wires: [['@settle']] },
      after: [pause],
      beside: [settle],
    },
    'leads to the out-node': {
      before: [{ ...set('seen', '1', 'num'), id: '@watched', wires: [[]] }],
      node: { scope: ['@watched'] },
      after: [pause],
    },
  },
  split: splits,
  join: joins,
  sort: sorts,
  batch: batches,
  csv: Object.fromEntries([...csvOf('rfc'), ...csvOf('legacy')]),
  html: {
    'sends an array': {
      node: { tag: 'p', ret: 'text', as: 'single' },
      ...PAGES,
      outputs: json(...ABC.map((one) => [`${one}1`, `${one}2`])),
    },
    'sends each match': { node: { tag: 'p', ret: 'text', as: 'multi' }, ...PAGES, ...PARTS },
  },
  json: { reads: { node: {}, inputs: toValue.inputs }, writes: { node: {}, ...toValue } },
  xml: {
    reads: { node: {}, inputs: ['<x>a</x>', '<x>b</x>'], outputs: toValue.inputs },
    writes: {
      before: [set('options', '{ "headless": true }')],
      node: {},
      ...toValue,
      outputs: ['<x>a</x>', '<x>b</x>'],
    },
  },
  yaml: {
    reads: { node: {}, inputs: ['x: a', 'x: b'], outputs: toValue.inputs },
    writes: { node: {}, ...toValue, outputs: ['x: a\n', 'x: b\n'] },
  },
  file: { appends: file('false'), overwrites: file('true') },
  'file in': {
    'reads text': fileIn('utf8'),
    'reads a buffer': fileIn(''),
    'reads a stream': { ...fileIn('stream'), inParts: true },
    'reads lines': { ...fileIn('lines'), ...PARTS },
    'reads lines, and keeps all properties': { ...fileIn('lines', { allProps: true }), ...PARTS },
    'reads lines, for a join': {
      ...fileIn('lines'),
      after: [rejoin],
      inputs: ['a'],
      outputs: ['a1\na2'],
      inParts: true,
    },
  },
  'http request': {
    'waits for its answer': {
      node: { method: 'POST', url: 'http://127.0.0.1:$HTTP_PORT', ret: 'txt' },
      outputs: each('!'),
    },
  },
  'tcp request': {
    'reads to a character': tcp('char', '!'),
    'reads a count': tcp('count', '2'),
    'reads for a time': tcp('time', '300'),
    'stays connected': tcp('sit', ' '),
  },
  'late-sender': {
    'takes no done': { node: { ms: LATE_MS }, reader: { dropTimeout: 30 }, withMq: true },
    'takes no done, and is prompt at first': {
      node: { ms: LATE_MS, promptFor: 'a' },
      reader: { dropTimeout: 30 },
    },
  },
};

const ROWS = Object.entries(TABLE).flatMap(([type, modes]) =>
  Object.entries(modes).map(([mode, { inputs = ABC, outputs = inputs, later = [[], []], ...row }]) => ({
    ...row,
    name: `${type}: ${mode}`,
    node: { type, ...row.node },
    inputs,
    outputs,
    later: { inputs: later[0], outputs: later[1] },
  })),
);

module.exports = { ROWS, TYPES: Object.keys(TABLE), LATE_MS, ABC };
