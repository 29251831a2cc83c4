const assert = require('node:assert/strict');
const { findBacklogChanges } = require('../../dist/lib/config/backlog-changes');
const { inputSpecsOf, subscriptionOf } = require('../../dist/lib/config/inputs');
const { planFlow } = require('../../dist/lib/config/planner');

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

function planWith(changes, subscriptions) {
  const ids = Object.keys(Object.assign({}, FLOW, ...changes));
  const kept = ids.filter((id) => changes.every((change) => change[id] !== DELETED));
  const nodes = kept.map((id) => Object.assign({ id }, FLOW[id], ...changes.map((change) => change[id])));
  return planFlow(nodes, { subscriptions });
}

const whole = planWith([]);
const RECORDED = [...whole.readers.values()]
  .flatMap((reader) => inputSpecsOf(whole, reader))
  .flatMap((inputSpec) => subscriptionOf(inputSpec) ?? [])
  .map((subscription) => ({ ...subscription, established: true, doomed: false }));

/** The whole flow has run, `deployed` runs now, and `change` is made to that. */
const changesOf = (change, deployed = {}, recorded = RECORDED) =>
  findBacklogChanges(recorded, planWith([deployed, change], recorded), planWith([deployed], recorded).graph);
const placesOf = (changes) => changes.map(({ owner, edited, field }) => `${owner} at ${edited}.${field}`);

const EDITS = [
  ['deleting a rule', { up: DELETED }, ['up at up.wires']],
  ['a new source', { up: { source: 'other' } }, ['up at up.source']],
  ['a topic for a subtree', { up: { ruleType: 1 } }, ['up at up.ruleType']],
  ['a queue for a topic', { down: { ruleType: 3 } }, ['down at down.ruleType']],
  ['a new sub level', { down: { subLevel: 2 } }, ['down at down.subLevel']],
  ['not enabled, with remove', { up: { enabled: false, whenDisabled: 'remove' } }, ['up at up.whenDisabled']],
  ["a new QoS on a rule's in-node", { amlenIn: { qos: 0 } }, ['up at amlenIn.qos']],
  ['a new protocol', { broker: { protocol: 'native' } }, ['up at broker.protocol', 'tap at broker.protocol']],
  [
    'a new selector',
    { broker: { protocol: 'native' }, up: { selector: 'n = 1' } },
    ['up at up.selector', 'tap at broker.protocol'],
  ],
  ['a new client id', { broker: { clientId: '' } }, ['up at broker.clientId', 'tap at broker.clientId']],
  ['a new port', { broker: { port: 1884 } }, ['up at broker.port', 'tap at broker.port']],
  ['a new prefix', { qm2: { subscriptionPrefix: 'x' } }, ['down at qm2.subscriptionPrefix']],
  ['a new queue manager', { qm2: { queueManager: 'QM3' } }, ['down at qm2.queueManager']],
  ['another connection', { mqIn2: { connection: 'qm3' }, qm3: FLOW.qm2 }, ['down at mqIn2.connection']],
  ['deleting one of two in-nodes', { mqIn2: DELETED }, ['down at mqIn2.wires']],
  ['unwiring one of two in-nodes', { mqIn2: { wires: [[]] } }, ['down at mqIn2.wires']],
  ['deleting a topic in-node', { tap: DELETED }, ['tap at tap.wires']],
  ['a new topic on an in-node', { tap: { source: 'other' } }, ['tap at tap.source']],
  ['a new QoS on a topic in-node', { tap: { qos: 0 } }, ['tap at tap.qos']],
  ['giving up durability', { tap: { durable: false } }, ['tap at tap.durable']],
  ['a rule giving up durability', { up: { durable: false } }, ['up at up.durable']],

  ['renaming a rule', { up: { name: 'other' } }, []],
  ['a new destination and type', { up: { ruleType: 6, destination: 'other' } }, []],
  ['the same values spelt otherwise', { up: { source: 'up/', ruleType: '5' }, tap: { qos: 2 } }, []],
  ['an edit that makes a rule invalid', { up: { selector: 'n = 1' } }, []],
  ['a port from a variable that is not set', { broker: { port: '${PORT}' } }, []],
  ['not enabled', { up: { enabled: false } }, []],
  ['disabling nodes', { up: { d: true }, mqIn2: { d: true } }, []],
  ['disabling the tab', { tab: { disabled: true } }, []],
  ["deleting a rule's last in-node", { amlenIn: DELETED }, []],
  ['another node for the same broker and prefix', { amlenIn: { broker: 'twin' } }, []],
  ['one more host', { qm1: { connectionName: 'standby(1414),localhost(1414)' } }, []],
  ['deleting a rule that reads a queue', { queued: DELETED }, []],
  ['cut and paste', { up: DELETED, pasted: FLOW.up, amlenIn: { wires: [['pasted']] } }, []],
];

describe('the end of a subscription', () => {
  for (const [edit, change, expected] of EDITS) {
    it(`${expected.length > 0 ? 'follows' : 'does not follow'} ${edit}`, () => {
      assert.deepEqual(placesOf(changesOf(change)), expected);
    });
  }

  it('is announced with its owner, its cause, and what becomes of the backlog', () => {
    assert.equal(changesOf({ up: DELETED })[0].code, 'SUBSCRIPTION_ENDS');
    assert.equal(
      changesOf({ up: { source: 'other' } })[0].message,
      'Deploying ends the subscription of mapping-rule "up", because the source that it reads changes. ' +
        'Its backlog is saved, and listed in the sidebar when the rule runs, since the rule no longer matches it.',
    );
    assert.match(
      changesOf({ up: { source: 'up/part' } })[0].message,
      /still matches is delivered first, and the rest/,
    );
    for (const change of [{ amlenIn: { qos: 0 } }, { tap: { source: 'other' } }])
      assert.match(changesOf(change)[0].message, /saved, and delivered first when it runs\.$/);
    assert.match(changesOf({ up: DELETED })[0].message, /is deleted. Its backlog is saved, and listed/);
    assert.match(changesOf({ broker: { host: 'other' } })[0].message, /if the new address reaches the same/);
  });

  it('is judged by the record, and not by the wiring', () => {
    for (const deployed of [{ up: { d: true } }, { up: { source: '${TOPIC}' } }, { amlenIn: DELETED }])
      assert.deepEqual(placesOf(changesOf({ up: DELETED }, deployed)), ['up at up.wires']);
    assert.deepEqual(changesOf({ up: DELETED }, {}, []), []);
  });

  it('follows a new in-node with another client id, for a rule that was deployed with none', () => {
    const change = {
      other: { ...FLOW.broker, clientId: 'other' },
      newIn: { ...FLOW.amlenIn, broker: 'other' },
    };
    assert.deepEqual(placesOf(changesOf(change, { amlenIn: DELETED })), ['up at newIn.wires']);
  });
});

describe('an edit of an exactly-once rule', () => {
  const WITH_STATE = { qm1: { stateQueue: 'STATE' } };
  const STRICT = { up: { delivery: 'exactly-once' } };
  const AT_QOS_2 = RECORDED.map((one) => (one.owner === 'up' ? { ...one, level: 2 } : one));
  const errorsAfter = (...changes) =>
    planWith([WITH_STATE, ...changes], AT_QOS_2)
      .rules.get('up')
      .problems.filter(({ severity }) => severity === 'error')
      .map(({ code }) => code);
  const warnsOfRepeats = (...changes) => {
    const recorded = changes.includes(WITH_STATE) ? AT_QOS_2 : RECORDED;
    return findBacklogChanges(recorded, planWith(changes, recorded), whole.graph).some(
      ({ owner, cure }) => owner === 'up' && cure.includes('twice'),
    );
  };

  it('that turns it on or off replaces the MQTT subscription, and is not refused', () => {
    for (const [recorded, changes] of [
      [RECORDED, [WITH_STATE, STRICT]],
      [AT_QOS_2, []],
    ]) {
      const plan = planWith(changes, recorded);
      assert.deepEqual(placesOf(findBacklogChanges(recorded, plan, whole.graph)), ['up at up.delivery']);
      assert.deepEqual(plan.rules.get('up').problems, []);
    }
  });

  for (const [what, edit, mayRepeat] of [
    ['a narrower source', { up: { source: 'up/a' } }, true],
    ['another type', { up: { ruleType: 1 } }, true],
    ['another protocol', { broker: { protocol: 'native' } }, true],
    ['another client id', { broker: { clientId: 'other' } }, true],
    ['a source that shares no topic', { up: { source: 'other' } }, false],
    ['another name', { up: { name: 'renamed' } }, false],
    ['another destination', { up: { destination: 'OTHER' } }, false],
    ['another server', { broker: { host: 'other.example' } }, false],
  ]) {
    it(`to ${what} is ${mayRepeat ? 'refused, or with auto warned of' : 'no cause for repeats'}`, () => {
      assert.deepEqual(errorsAfter(STRICT, edit), mayRepeat ? ['EDIT_CAN_REPEAT'] : []);
      assert.deepEqual(errorsAfter(edit), []);
      assert.deepEqual([warnsOfRepeats(WITH_STATE, edit), warnsOfRepeats(edit)], [mayRepeat, false]);
    });
  }
});
