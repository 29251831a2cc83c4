const assert = require('node:assert/strict');
const { findBacklogLosses } = require('../../dist/lib/flow/backlog-loss');
const { intakesOf, subscriptionOf } = require('../../dist/lib/flow/intakes');
const { planFlow } = require('../../dist/lib/flow/plan');
const { fatesIn } = require('../../dist/lib/flow/subscription-fate');

const DELETED = null;

const rule = (name, ruleType, destination, out) => ({
  type: 'mapping-rule',
  z: 'tab',
  name,
  ruleType,
  source: name,
  destination,
  wires: [[out]],
});

const FLOW = {
  tab: { type: 'tab' },
  broker: { type: 'amlen-broker', clientId: 'plant' },
  twin: { type: 'amlen-broker', clientId: 'plant', host: '127.0.0.1' },
  qm1: { type: 'mq-connection' },
  qm2: { type: 'mq-connection', queueManager: 'QM2' },
  amlenIn: { type: 'amlen-in', z: 'tab', broker: 'broker', wires: [['up']] },
  up: rule('up', 5, 'UP', 'mqOut'),
  mqOut: { type: 'mq-out', z: 'tab', connection: 'qm1' },
  mqIn1: { type: 'mq-in', z: 'tab', connection: 'qm1', wires: [['down', 'queued']] },
  mqIn2: { type: 'mq-in', z: 'tab', connection: 'qm2', wires: [['down']] },
  down: rule('down', 4, 'commands', 'amlenOut'),
  queued: rule('queued', 3, 'orders', 'amlenOut'),
  amlenOut: { type: 'amlen-out', z: 'tab', broker: 'broker' },
  tap: { type: 'amlen-in', z: 'tab', broker: 'broker', kind: 'topic', source: 'tap/#' },
};

function planWith(...changes) {
  const ids = Object.keys(Object.assign({}, FLOW, ...changes));
  const kept = ids.filter((id) => changes.every((change) => change[id] !== DELETED));
  return planFlow(kept.map((id) => Object.assign({ id }, FLOW[id], ...changes.map((change) => change[id]))));
}

const lossesOf = (change, deployed = {}) => findBacklogLosses(planWith(deployed), planWith(deployed, change));
const placesOf = (losses) => losses.map(({ owner, edited, field }) => `${owner} at ${edited}.${field}`);

const EDITS = [
  ['deleting a rule', { up: DELETED }, ['up at up.wires']],
  ['renaming a rule', { up: { name: 'other' } }, ['up at up.name']],
  ['a new source', { up: { source: 'other' } }, ['up at up.source']],
  ['a topic for a subtree', { up: { ruleType: 1 } }, ['up at up.ruleType']],
  ['a queue for a topic', { down: { ruleType: 3 } }, ['down at down.ruleType']],
  ['a new sub level', { down: { subLevel: 2 } }, ['down at down.subLevel']],
  ['not enabled, with remove', { up: { enabled: false, whenDisabled: 'remove' } }, ['up at up.whenDisabled']],
  ["a new QoS on a rule's in-node", { amlenIn: { qos: 0 } }, ['up at amlenIn.qos']],
  ['a new protocol', { broker: { protocol: 'native' } }, ['up at broker.protocol', 'tap at broker.protocol']],
  ['a new selector', { up: { selector: 'n = 1' } }, ['up at up.selector']],
  ['a new client id', { broker: { clientId: '' } }, ['up at broker.clientId', 'tap at broker.clientId']],
  ['a new port', { broker: { port: 1884 } }, ['up at broker.port', 'tap at broker.port']],
  ['a port from a variable', { broker: { port: '${PORT}' } }, ['up at broker.port', 'tap at broker.port']],
  ['a new prefix', { qm2: { subscriptionPrefix: 'x' } }, ['down at qm2.subscriptionPrefix']],
  ['a new queue manager', { qm2: { queueManager: 'QM3' } }, ['down at qm2.queueManager']],
  ['another connection', { mqIn2: { connection: 'qm3' }, qm3: FLOW.qm2 }, ['down at mqIn2.connection']],
  ['deleting one of two in-nodes', { mqIn2: DELETED }, ['down at mqIn2.wires']],
  ['unwiring one of two in-nodes', { mqIn2: { wires: [[]] } }, ['down at mqIn2.wires']],
  ['deleting a topic in-node', { tap: DELETED }, ['tap at tap.wires']],
  ['a new topic on an in-node', { tap: { source: 'other' } }, ['tap at tap.source']],
  ['a new QoS on a topic in-node', { tap: { qos: 0 } }, ['tap at tap.qos']],
  ['giving up durability', { tap: { durable: false } }, ['tap at tap.durable']],

  ['a new destination and type', { up: { ruleType: 6, destination: 'other' } }, []],
  ['the same values spelt otherwise', { up: { source: 'up/', ruleType: '5' }, tap: { qos: 2 } }, []],
  ['not enabled', { up: { enabled: false } }, []],
  ['disabling nodes', { up: { d: true }, mqIn2: { d: true } }, []],
  ['disabling the tab', { tab: { disabled: true } }, []],
  ["deleting a rule's last in-node", { amlenIn: DELETED }, []],
  ['another node for the same broker and prefix', { amlenIn: { broker: 'twin' } }, []],
  ['one more host', { qm1: { connectionName: 'standby(1414),localhost(1414)' } }, []],
  ['deleting a rule that reads a queue', { queued: DELETED }, []],
  ['cut and paste', { up: DELETED, pasted: FLOW.up, amlenIn: { wires: [['pasted']] } }, []],
];

describe('backlog loss', () => {
  for (const [edit, change, expected] of EDITS) {
    it(`${expected.length > 0 ? 'follows' : 'does not follow'} ${edit}`, () => {
      assert.deepEqual(placesOf(lossesOf(change)), expected);
    });
  }

  it('names the owner and the cause, and says when a new address may be the same server', () => {
    assert.equal(
      lossesOf({ up: { name: 'other' } })[0].message,
      'Deploying removes the subscription of mapping-rule "up" and its backlog, because its name changes.',
    );
    assert.match(lossesOf({ broker: { host: 'other' } })[0].message, /kept if the new address reaches/);
  });

  it('counts owners that may hold a subscription from earlier', () => {
    for (const deployed of [{ up: { d: true } }, { up: { source: '${TOPIC}' } }, { amlenIn: DELETED }]) {
      assert.deepEqual(placesOf(lossesOf({ up: DELETED }, deployed)), ['up at up.wires']);
    }
  });

  it('ignores owners that have none', () => {
    assert.deepEqual(lossesOf({ up: DELETED }, { up: { enabled: false, whenDisabled: 'remove' } }), []);
    assert.deepEqual(lossesOf({ up: DELETED }, { amlenIn: { type: 'inject' } }), []);
    assert.deepEqual(lossesOf({ tap: DELETED }, { tap: { durable: false } }), []);
  });

  it('foretells every removal that the runtime makes, for any two of these edits', () => {
    const deployed = planWith();
    const subscriptions = [...deployed.readers.values()]
      .flatMap((reader) => intakesOf(deployed, reader))
      .flatMap((intake) => subscriptionOf(intake) ?? []);
    assert.equal(subscriptions.length, 4);
    for (const [[one, first], [other, second]] of EDITS.flatMap((edit) =>
      EDITS.map((next) => [edit, next]),
    )) {
      const current = planWith(first, second);
      const fateOf = fatesIn(current, () => true);
      const warned = findBacklogLosses(deployed, current).map(({ owner }) => owner);
      const unwarned = subscriptions
        .filter((subscription) => ['replaced', 'moved', 'ownerless'].includes(fateOf(subscription).kind))
        .filter(({ owner }) => !warned.includes(owner));
      assert.deepEqual(unwarned, [], `${one}, then ${other}`);
    }
  });
});
