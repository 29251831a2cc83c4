// Node-RED's own code for the nodes that join, split or wait, and how a scenario sets them up.

const FILES = [
  'sequence/17-split',
  'sequence/18-sort',
  'sequence/19-batch',
  'function/10-function',
  'function/89-trigger',
].map((name) => require.resolve(`@node-red/nodes/core/${name}.js`));

const CORE_TYPES = new Set(['split', 'join', 'sort', 'batch', 'function', 'trigger']);

/** `check` throws when the node misbehaves. */
const PREAMBLE = `const check = (payload) => global.get('check')(node.id, payload);
const parts = msg.payload.split(';').map((payload) => ({ ...msg, payload }));`;
const SEND = 'check(one.payload); node.send(one);';

/** Ways to write a function that sends later, or sends each part by itself. */
const FUNCTIONS = {
  timer: (ms) => `const one = msg; setTimeout(() => { ${SEND} }, ${ms});`,
  timerAfterTimer: (ms) => `const one = msg; setTimeout(() => setTimeout(() => { ${SEND} }, ${ms}), 1);`,
  timerAndDone: (ms) => `setTimeout(() => { node.send(msg); node.done(); }, ${ms});`,
  several: () => 'check(msg.payload); return [parts];',
  severalFromTimers: (ms) => `for (const one of parts) setTimeout(() => { ${SEND} }, ${ms});`,
  severalFromInterval: (ms) => `const interval = setInterval(() => {
    const one = parts.shift();
    if (parts.length === 0) clearInterval(interval);
    ${SEND}
  }, ${ms});`,
};

/** By the `kind` of a scenario's node. */
const SETTINGS = {
  join: ({ count, timeout }) => ({
    type: 'join',
    mode: 'custom',
    build: 'string',
    joiner: ',',
    useparts: false,
    count: String(count || ''),
    timeout: String(timeout || ''),
  }),
  rejoin: () => ({ type: 'join', mode: 'auto' }),
  split: () => ({ type: 'split', spltType: 'str', splt: ';' }),
  sort: ({ order }) => ({
    type: 'sort',
    order,
    targetType: 'seq',
    seqKey: 'parts.index',
    seqKeyType: 'msg',
    as_num: true,
  }),
  batch: ({ count, timeout }) =>
    count ? { type: 'batch', mode: 'count', count } : { type: 'batch', mode: 'interval', interval: timeout },
  function: ({ style, delayMs }) => ({
    type: 'function',
    outputs: 1,
    func: `${PREAMBLE}\n${FUNCTIONS[style](delayMs)}`,
  }),
  // With a timer for each message, it passes each on.
  trigger: ({ delayMs }) => ({
    type: 'trigger',
    op1type: 'nul',
    op2type: 'pay',
    duration: delayMs,
    bytopic: 'topic',
    topic: 'deliveryId',
  }),
};

/** The node as Node-RED would save it. */
const saved = (node) => ({ ...node, ...SETTINGS[node.kind]?.(node) });

/** `product` loads the code, so that it runs on virtual time. */
function registerCoreNodes(red, product, world) {
  red.globals.set('check', (node, payload) => {
    if (!world.misbehaves(node)) return;
    world.oracle.troubled(node, payload);
    throw new Error('no good');
  });
  for (const file of FILES) product.load(file)(red);
}

module.exports = { CORE_TYPES, FUNCTIONS, registerCoreNodes, saved };
