const assert = require('node:assert/strict');
const { readConnection } = require('../../dist/lib/config/schemas/connection');
const { traceFrom, traceTarget } = require('../../dist/lib/config/remote-queues');
const { checkObjectName } = require('../../dist/lib/rules/names');
const { assumedDirectory, describeHop, describeUnread } = require('../../dist/lib/topology/resolver');
const { alias, assertLines, planOf, reader, rule, verdict } = require('./cluster-flows');

const NATIVE = { id: 'native', type: 'amlen-broker', host: 'amlen', protocol: 'native' };
const natively = (nodes) => [
  NATIVE,
  ...nodes.map((node) => ({ ...node, ...(node.broker && { broker: 'native' }) })),
];
const own = (type, more) => [{ id: 'n', type, broker: 'broker', kind: 'topic', ...more }];

describe('a topic with "+" or "#" inside a level', () => {
  const USES = {
    "a rule's destination": rule('n', 3, 'Q', 'out/q#'),
    "a rule's subtree": rule('n', 9, 'in', 'a+b'),
    "a rule's source": rule('n', 1, 'w3#', 'Q'),
    "a rule's dead letters": rule('n', 1, 'in', 'Q', { deadLetter: 'dead#' }),
    "an in-node's dead letters": own('amlen-in', { source: 'in/#', deadLetter: 'dead#' }),
    "an out-node's destination": own('amlen-out', { destination: 'w3#' }),
    'a response topic': own('amlen-out', { destination: 'out', responseTopic: 'w3#' }),
  };
  for (const [use, nodes] of Object.entries(USES))
    it(`is an error over MQTT, and a warning natively: ${use}`, () => {
      assertLines(verdict(nodes), /^n error TOPIC_HAS_WILDCARD/);
      assertLines(verdict(natively(nodes)), /^n warning TOPIC_HAS_WILDCARD/);
    });

  it('is a warning until its rule is enabled', () => {
    assertLines(verdict(rule('n', 1, 'w3#', 'Q', { enabled: false })), /^n warning TOPIC_HAS_WILDCARD/);
  });

  it('is valid on MQ', () => assertLines(verdict(rule('n', 2, 'in', 'out/q#'))));
});

describe('a name', () => {
  it('starts with any character from "A" on, as in Amlen', () => {
    for (const name of ['[x]', '~x', '{x', '_x', 'éx']) assert.equal(checkObjectName(name), undefined);
    for (const name of ['1x', '@x', '/x']) assert.match(checkObjectName(name).cure, /from "A" on/);
  });
});

describe('a variable inside a value', () => {
  it('is warned of, in any field of any node', () => {
    assertLines(
      verdict(rule('n', 1, 'plant/${SITE}/t', 'Q'), reader('in', '${A}/${B}')),
      /^n warning VARIABLE_IN_TEXT: Source holds \$\{SITE\}.* whole value/,
      /^in warning VARIABLE_IN_TEXT: Source holds \$\{A\}/,
    );
    const { problems } = readConnection({ subscriptionPrefix: 'nr-${SITE}' });
    assert.deepEqual(
      problems.map(({ code }) => code),
      ['VARIABLE_IN_TEXT'],
    );
  });

  it('is named as the likely cause of an error', () => {
    assertLines(verdict(rule('n', 1, 'in', 'Q.${SITE}')), /^n error MQ_NAME_INVALID: .* whole value/);
  });
});

describe('the route of a put', () => {
  it('is the same from an alias as from a rule, and names what was not read', () => {
    const first = { alias: 'FAR', rqmname: 'QM3', xmitq: 'QM2' };
    const ends = ['QM2', 'QM3'].map((connection) => reader(connection + '-in', 'a', { connection }));
    const plan = planOf(alias('QM1', 'FAR', first), rule('n', 1, 'in', 'Q'), ends);
    const ofRule = traceTarget(plan, plan.writers.get('n-out'), 'FAR');
    const ofAlias = traceFrom(plan, assumedDirectory('QM1', [first]), 'FAR');
    assert.deepEqual(ofAlias.hops.map(describeHop), ofRule.hops.map(describeHop));
    assert.deepEqual(
      ofAlias.hops.map(({ at }) => at.name),
      ['QM1', 'QM2', 'QM3'],
    );
    assert.match(describeUnread(ofRule), /^QM1 and QM2: not read/);
  });
});
