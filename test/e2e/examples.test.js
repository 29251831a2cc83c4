const assert = require('node:assert/strict');
const { guaranteeOfNode } = require('../../dist/lib/config/guarantee');
const { planFlow } = require('../../dist/lib/config/planner');
const { EXAMPLES, NODE_TYPES, nodesOf, onFreePorts } = require('../support/examples');
const { startNodeRed } = require('../support/node-red');
const { freePort } = require('../support/wait');

/** What each debug node comes to show. */
const ARRIVALS = {
  'both-ways-app-debug': /celsius/,
  'both-ways-device-debug': /^fan \d+%/,
  'telemetry-debug': /^2\d(\.\d)? from plant\/line\d\//,
  'commands-debug': /speed \d+%/,
  'types-debug': /^14 of 14/,
  'asking-debug': /^ask \d+: part \d+ costs \d+/,
  'audit-debug': /^order \d+ for 20/,
  'audit-audit-debug': /^order \d*[02468] for 250/,
  'dead-letters-debug': /"invoice":\d*[13579]}/,
  'dead-letters-dead-debug': /"invoice":\d*[02468] because/,
  'two-managers-debug1': /^job of/,
  'two-managers-debug2': /^job of/,
  'batching-debug': /^10 readings, 4\d\d W/,
  'orders-down-debug': /^503 for order \d/,
  'orders-taken-debug': /^order ([4-9]|\d\d+) taken/,
  'on-demand-got-debug': /^result of job \d*[13579]$/,
  'on-demand-none-debug': /^no result for job \d*[02468]$/,
  'on-demand-depth-debug': /^\d+ waiting/,
  'web-call-debug': /^part \d+ costs \d+/,
  'cluster-topic-debug': /"apples":\d/,
  'alias-shipments-qm3-debug': /"shipment":\d/,
  'alias-invoices-qm2-debug': /"invoice":\d/,
  'alias-invoices-qm3-debug': /"invoice":\d/,
};

/** Why an example's rules, or its in-nodes if it has no rule, are at least once. All others are exactly once. */
const AT_LEAST_ONCE = {
  'Audit copy': 'DUPLICATE_ON_PATH',
  'Orders to a web service': 'NO_OUT_NODE',
  'Get on demand': 'GET_ON_DEMAND',
};

const ofType = (nodes, wanted) => nodes.filter(({ type }) => type === wanted);

describe('the examples', () => {
  let red;
  afterEach(() => red?.stop());

  async function run(...names) {
    const port = await freePort();
    const flow = (await onFreePorts(...names)).map((node) =>
      node.type === 'http request' ? { ...node, url: node.url.replace(':1880/', `:${port}/`) } : node,
    );
    red = await startNodeRed({ flow, port, http: true });
    for (const { id } of ofType(flow, 'debug')) {
      assert.ok(ARRIVALS[id], `Say what ${id} should show`);
      await red.status(id, ARRIVALS[id]);
    }
    const complaints = red.log.split('\n').filter((line) => /\[(warn|error)] \[/.test(line));
    assert.deepEqual(
      complaints.filter(
        (line) =>
          !/mapping-rule:Invoices] Dead-lettered|mq-in:orders-in] Delivery is waiting: .* status 503/.test(
            line,
          ),
      ),
      [],
    );
  }

  for (const name of EXAMPLES) it(`"${name}" feeds itself and shows what arrives [long]`, () => run(name));

  it('run all together [long]', () => run(...EXAMPLES));

  it('run again after a restart, which empties the sandbox and its state queue [long]', async () => {
    await run('Both ways');
    await red.halt();
    red.forget();
    await red.start();
    for (const id of ['both-ways-app-debug', 'both-ways-device-debug']) await red.status(id, ARRIVALS[id]);
  });

  it('leave no subscription and a quiet log when they are deleted with their sandbox', async () => {
    await run('Both ways');
    assert.notDeepEqual(red.subscriptions(), []);
    await red.deploy([]);
    await red.until(() => red.subscriptions().length === 0, 'the subscriptions to be forgotten');
    await red.halt();
    await red.start();
    assert.doesNotMatch(red.log, /\[amlen-mq]/);
  });

  it('each say what to watch, and show it in the debug pane', () => {
    for (const name of EXAMPLES) {
      const nodes = nodesOf(name);
      assert.match(ofType(nodes, 'comment')[0].name, /watch/i, name);
      assert.ok(
        ofType(nodes, 'debug').some(({ active, tosidebar }) => active && tosidebar),
        name,
      );
    }
  });

  it('deliver exactly once wherever they can, and feed such a rule over MQTT at QoS 2', () => {
    for (const name of EXAMPLES) {
      const nodes = nodesOf(name);
      const plan = planFlow(nodes);
      const ids = [...(plan.rules.size > 0 ? plan.rules : plan.readers).keys()];
      const guarantees = ids.map((id) => guaranteeOfNode(plan, id));
      const found = new Set(guarantees.map(({ delivery, why }) => why?.code ?? delivery));
      assert.deepEqual([...found], [AT_LEAST_ONCE[name] ?? 'exactly-once'], name);
      if (!guarantees.some(({ path }) => path?.source === 'mqtt')) continue;
      const feeders = ofType(nodes, 'amlen-out').filter(({ kind }) => kind !== 'rule');
      assert.deepEqual([...new Set(feeders.map(({ qos }) => qos))], [2], name);
    }
  });

  it('use every node', () => {
    const used = new Set(nodesOf(...EXAMPLES).map(({ type }) => type));
    assert.deepEqual(
      NODE_TYPES.filter((type) => !used.has(type)),
      [],
    );
  });
});
