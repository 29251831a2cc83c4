const assert = require('node:assert/strict');
const { planFlow } = require('../../dist/lib/config/planner');
const { exportFlow } = require('../../dist/lib/import/export');
const { startNodeRed } = require('../support/node-red');
const { startSandbox } = require('../support/queue-manager');
const { until } = require('../support/wait');
const { EAST, rule, configuration, imported, assertLines } = require('./support');

const errorsIn = (flow) =>
  [...planFlow(flow).rules.values()].flatMap(({ problems }) =>
    problems.filter(({ severity }) => severity === 'error'),
  );

describe('the guarantee of imported rules', () => {
  const WEST = { ...EAST, QueueManagerName: 'QM2', ConnectionName: 'west(1414)' };
  const QueueManagerConnection = { East: EAST, West: WEST };

  it('is exactly once for every type, with one connection or several, on standby or not', () => {
    for (let type = 1; type <= 14; type++) {
      for (const names of ['East', 'East,West', 'East,East']) {
        for (const standby of [false, true]) {
          const rules = { R: rule(type, 'A', 'B', { QueueManagerConnection: names }) };
          const result = imported(configuration(rules, { QueueManagerConnection }), { standby });
          assert.deepEqual(
            [result.named('R').delivery, errorsIn(result.nodes)],
            ['exactly-once', []],
            `${type} ${names}`,
          );
          assert.equal(result.named('East').stateQueue, 'AMLEN.MQ.STATE');
        }
      }
    }
  });

  it('comes with the queue, its rights, and what MQTT would change for a rule that subscribes', () => {
    const { report } = imported(configuration({ Tree: rule(5, 'a', 'A'), Back: rule(3, 'B', 'b') }));
    assertLines(
      report.delivery.notes,
      /^Every rule is set to exactly once/,
      /AMLEN.MQ.STATE defined on "QM1" .* get, put and browse/,
      /never expire/,
      /native protocol for "Tree"\. .* Over MQTT, only .* QoS 2/,
    );
    assert.match(report.delivery.mqsc, /^DEFINE QLOCAL\('AMLEN.MQ.STATE'\).*MAXMSGL\(4194304\)/s);
    assert.doesNotMatch(
      imported(configuration({ Back: rule(3, 'B', 'b') })).report.delivery.notes.join(),
      /MQTT/,
    );
  });

  it("stays automatic and valid on the flow's own connection, if that has no state queue", () => {
    const into = [{ ...imported(configuration({})).named('East'), stateQueue: '' }];
    const rules = { Old: rule(1, 'a', 'A'), New: rule(1, 'b', 'B', { QueueManagerConnection: 'West' }) };
    const { named, nodes, report } = imported(configuration(rules, { QueueManagerConnection }), { into });
    assert.deepEqual([named('Old').delivery, named('New').delivery], [undefined, 'exactly-once']);
    assert.deepEqual(errorsIn([...into, ...nodes]), []);
    assert.match(report.delivery.notes[0], /^At least once.*"Old"\. .*"East" has no state queue/);
    assert.match(report.delivery.notes[2], /defined on "QM2" with/);
  });

  it('takes another state queue if a rule has that name for its messages', () => {
    const { named, nodes } = imported(configuration({ R: rule(3, 'AMLEN.MQ.STATE', 'a') }));
    assert.deepEqual([named('East').stateQueue, errorsIn(nodes)], ['AMLEN.MQ.STATE.2', []]);
  });

  it('is exported without a word, but an idempotency key is said to be left out', () => {
    const { nodes, exported } = imported(configuration({ R: rule(1, 'a', 'A') }));
    assert.deepEqual(exportFlow(nodes).findings, []);
    const keyed = exportFlow(
      nodes.map((node) => (node.name === 'R' ? { ...node, idempotencyKey: 'topic' } : node)),
    );
    assert.deepEqual([keyed.json, keyed.findings.map(({ code }) => code)], [exported(), ['NOT_EXPORTED']]);
  });

  it("holds on the sandbox, with the report's MQSC", async () => {
    const rules = { There: rule(12, 'DEV.QUEUE.1', 'DemoQueue'), Back: rule(10, 'DemoQueue', 'DEV.QUEUE.2') };
    const sandbox = await startSandbox({ mqsc: imported(configuration(rules)).report.delivery.mqsc });
    let red;
    try {
      const East = { ...EAST, ConnectionName: sandbox.connectionName, ChannelName: 'DEV.APP.SVRCONN' };
      const { nodes } = imported(configuration(rules, { QueueManagerConnection: { East } }), {
        broker: `127.0.0.1:${sandbox.amlenPort}`,
      });
      const flow = nodes.map((node) =>
        node.type === 'mq-connection' ? { ...node, driver: 'sandbox' } : node,
      );
      red = await startNodeRed({ flow });
      await sandbox.put('DEV.QUEUE.1', [{ data: 'order' }]);
      await until(async () => (await sandbox.depth('DEV.QUEUE.2')) === 1);
      // A marker and a state for each rule.
      await until(async () => (await sandbox.depth('AMLEN.MQ.STATE')) === 4);
    } finally {
      await red?.stop();
      await sandbox.stop();
    }
  });
});
