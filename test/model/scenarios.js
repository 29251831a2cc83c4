const fc = require('fast-check');
const { FUNCTIONS, saved } = require('./core-nodes');
const { MISDEEDS, STYLES } = require('./steps');

const { constantFrom, record, array, nat, boolean, constant } = fc;
const weighted = (...pairs) => fc.oneof(...pairs.map(([weight, arbitrary]) => ({ weight, arbitrary })));
const tagged = (key) => (name, fields) =>
  record({ [key]: constant(name), ...fields }, { noNullPrototype: true });
const [node, core, event] = ['type', 'kind', 'does'].map(tagged);
/** Picks from a list of any length, by its remainder. */
const pick = nat(11);
/** How often a node misbehaves, or a destination refuses. */
const odds = constantFrom(0, 0, 0.2, 0.6, 1);
const delayMs = constantFrom(1, 30, 3000);

const step = (odds) =>
  node('step', {
    style: constantFrom(...Object.keys(STYLES)),
    delayMs,
    makesNewMessage: boolean(),
    misdeed: constantFrom('drops', ...Object.keys(MISDEEDS)),
    odds,
  });
const out = node('amlen-out', { odds: constantFrom(0, 0, 0.3) });
const settle = (...more) =>
  node('settle', { action: constantFrom('acknowledge', 'acknowledge', 'retry', 'dead-letter', ...more) });

const fn = (odds, styles = Object.keys(FUNCTIONS)) =>
  core('function', { style: constantFrom(...styles), delayMs, odds });
const trigger = core('trigger', { delayMs });
/** By time in seconds, or by one of `counts`. */
const collector = (kind, ...counts) =>
  constantFrom(...counts, { timeout: 0.05 }, { timeout: 3 }).map((limits) => ({ kind, ...limits }));
/** A node that begins a sequence, some that pass it on, and a join. */
const sequence = (first, odds, ...more) => {
  const member = weighted(
    [5, step(odds)],
    [1, fn(odds, ['timer'])],
    [1, trigger],
    [1, core('sort')],
    ...more,
  );
  return fc
    .tuple(first, array(member, { maxLength: 2 }))
    .map((nodes) => [...nodes.flat(2), { kind: 'rejoin' }].map((one) => ({ ...one, isInSequence: true })));
};
/** One node or several, which join, split or wait. */
const coreStage = (odds, counts = [{ count: 2 }, { count: 3 }]) =>
  weighted(
    [4, collector('join', ...counts, { count: 3, timeout: 3 })],
    [3, core('split')],
    [1, collector('batch', ...counts)],
    [3, fn(odds)],
    [1, trigger],
    [2, sequence(core('split'), odds)],
    [2, sequence(collector('batch', ...counts), odds, [1, sequence(core('split'), odds)])],
  );

/** Often a step comes right after, so that it fails some parts or batches and not others. */
const stage = (odds, counts) =>
  weighted(
    [2, step(odds)],
    [3, coreStage(odds, counts)],
    [3, fc.tuple(coreStage(odds, counts), step(odds)).map((nodes) => nodes.flat())],
  );

/** Some nodes in a row, and what they end in. One that ends in nothing is a tap. */
const branch = (between, end) =>
  record({ from: pick, steps: array(between, { maxLength: 2 }), end }, { noNullPrototype: true });

const put = event('put', { count: fc.integer({ min: 1, max: 4 }) });
const deploy = event('deploy', {
  type: constantFrom('nodes', 'nodes', 'flows', 'full'),
  change: constantFrom('edit', 'edit', 'toggle', 'rewire'),
  target: pick,
  gapMs: constantFrom(0, 5, 100),
});
const restart = event('restart');
const kill = event('kill');
const loseSource = event('loseSource', { staysDown: boolean() });
const refuseDeadLetters = event('refuseDeadLetters', { refuses: boolean() });
const obstruct = (...kinds) => event('obstruct', { target: pick, kind: constantFrom(undefined, ...kinds) });
/** Each event comes after some turns of the event loop and some time. */
const timeline = (events) =>
  array(fc.tuple(events, constantFrom(0, 1, 2, 4, 8, 20, 150, 2500, 7000), nat(4)), {
    minLength: 1,
    maxLength: 12,
    size: 'max',
  });

const common = {
  seed: nat(),
  hasRule: boolean(),
  /** As an MQ queue can, and an MQTT session cannot. */
  canRelease: boolean(),
  /** At `qos-0` the source gives no message twice. */
  quality: constantFrom('persistent', 'persistent', 'non-persistent', 'qos-0'),
  batch: constantFrom(1, 3, 100),
  maxAttempts: constantFrom(1, 2, 3),
  maxInFlight: constantFrom(500, 500, 500, 1, 4),
};

/** A window that is enough for each count. A node that collects by time can take any number of messages. */
function windowFor({ trunk, branches }) {
  const nodes = [trunk, ...branches.map(({ steps }) => steps)].flat(2);
  const product = nodes.reduce((sum, { count = 1 }) => sum * count, 1);
  return product > 1 && nodes.some(({ timeout }) => timeout) ? Infinity : product;
}

const scenario = (fields) =>
  record({ ...common, ...fields }, { noNullPrototype: true }).map((drawn) => ({
    ...drawn,
    maxInFlight: Math.min(500, Math.max(drawn.maxInFlight, windowFor(drawn))),
  }));

/** Any flow of such nodes, and anything going wrong. */
const stormyWith = (between, parts) =>
  scenario({
    parts,
    whenDropped: constantFrom('retry', 'retry', 'retry', 'acknowledge'),
    /** The nodes misbehave to the end, and each message must still end somewhere. */
    keepsFailing: constantFrom(false, false, true),
    trunk: array(between(odds), { maxLength: 3 }),
    out,
    branches: array(branch(between(odds), weighted([3, out], [2, settle()], [2, constant(undefined)])), {
      maxLength: 3,
    }),
    // A count of errors may never be reached.
    onError: array(branch(between(odds, []), weighted([1, out], [2, settle('wait')])), { maxLength: 2 }),
    onComplete: array(branch(step(odds), out), { maxLength: 1 }),
    completeSendsNew: constantFrom(false, true),
    events: timeline(
      weighted(
        [5, put],
        [5, deploy],
        [3, obstruct('connection', 'busy', 'config')],
        [1, restart],
        [1, kill],
        [1, loseSource],
        [1, event('loseSinks')],
        [1, refuseDeadLetters],
      ),
    ),
  });

/**
 * One way to one out-node, with deploys, clean stops and a full destination. Nothing may overtake, and only what
 * was committed in part may repeat.
 */
const calmWith = (between, parts) =>
  scenario({
    parts,
    isCalm: constant(true),
    whenDropped: constant('retry'),
    trunk: array(between(constant(0)), { maxLength: 3 }),
    out: node('amlen-out', { odds: constant(0) }),
    branches: constant([]),
    onError: constant([]),
    onComplete: constant([]),
    events: timeline(weighted([4, put], [5, deploy], [2, obstruct('busy')], [1, restart])),
  });

const [stormy, calm] = [stormyWith, calmWith].map((some) => some(step, constant(1)));
const [stormyBatches, calmBatches] = [stormyWith, calmWith].map((some) =>
  some(stage, constantFrom(1, 2, 3, 3)),
);

/** A settle node after it would make it no tap. */
const inTap = (one) => (one.misdeed === 'waits' ? { ...one, misdeed: 'drops' } : one);

const isOut = ({ type }) => type === 'amlen-out' || type === 'mq-out';

/** The scenario's flow, as Node-RED would save it. */
function flowOf(scenario) {
  const { hasRule, maxAttempts, maxInFlight, whenDropped, trunk, out, branches, onError, onComplete } =
    scenario;
  const { transactions, hasTwoDestinations, dropTimeout } = scenario;
  const fromBroker = transactions && transactions !== 'unit of work';
  const stateQueue = transactions && 'STATE';
  const flow = [
    { id: 'qm', type: 'mq-connection', stateQueue },
    ...(hasTwoDestinations ? [{ id: 'qm2', type: 'mq-connection', queueManager: 'QM2', stateQueue }] : []),
    { id: 'broker', type: 'amlen-broker', protocol: transactions === 'cumulative' ? 'native' : undefined },
  ];
  const add = (from, fields) => {
    const id = fields.id ?? `${fields.type.replace('amlen-', '')}${flow.length}`;
    const address = isOut(fields) && { name: id, broker: 'broker', kind: 'topic', destination: id };
    const toMq = address && fromBroker && { type: 'mq-out', connection: fields.connection ?? 'qm' };
    flow.push({ id, wires: [[]], ...address, ...fields, ...toMq });
    from?.wires[0].push(id);
    const added = flow.at(-1);
    if (fields.misdeed === 'waits') added.wires.push([add(undefined, { type: 'settle', action: 'wait' }).id]);
    return added;
  };
  const addRow = (from, nodes) => nodes.flat().filter(Boolean).map(saved).reduce(add, from);

  const retryPolicy = { maxAttempts, maxInFlight, deadLetter: 'DEAD' };
  const reading = hasRule ? { kind: 'rules' } : { kind: 'queue', source: 'IN', ...retryPolicy };
  const server = fromBroker ? { type: 'amlen-in', broker: 'broker' } : { type: 'mq-in', connection: 'qm' };
  const reader = add(undefined, { id: 'in', ...server, whenDropped, dropTimeout, ...reading });
  const rule = {
    id: 'rule',
    type: 'mapping-rule',
    name: 'rule',
    ruleType: fromBroker ? 1 : 3,
    source: 'IN',
    destination: 'to',
  };
  const head = hasRule ? add(reader, { ...rule, ...retryPolicy }) : reader;
  addRow(head, [...trunk, hasRule ? { ...out, kind: 'rule' } : out]);
  for (const { from, steps, end } of branches) {
    const forks = flow.filter(
      (other) => other === head || other.type === 'step' || other.type === 'split' || other.type === 'join',
    );
    addRow(forks[from % forks.length], end ? [...steps, end] : steps.flat().map(inTap));
  }
  if (hasTwoDestinations) {
    const second = { wires: [[]] };
    addRow(second, [...trunk, { ...out, kind: 'rule', connection: 'qm2' }]);
    Object.assign(head, { outputs: 2, wires: [...head.wires, ...second.wires] });
  }
  const scope = flow.filter((one) => one.type === 'step' || isOut(one)).map(({ id }) => id);
  for (const [type, rows] of Object.entries({ catch: onError, complete: onComplete })) {
    const sendsNew = type === 'complete' && scenario.completeSendsNew;
    const listener = rows.length > 0 && add(undefined, { id: type, type, scope, sendsNew });
    for (const { steps, end } of rows) {
      const last = addRow(listener, steps);
      addRow(last, [end]);
      if (scenario.catchesAlsoSettle && isOut(end)) add(last, { type: 'settle', action: 'acknowledge' });
    }
  }
  return flow;
}

const EVENTS = { put, deploy, restart, kill, loseSource, refuseDeadLetters, obstruct };

module.exports = { EVENTS, scenario, timeline, stormy, calm, stormyBatches, calmBatches, flowOf, isOut };
