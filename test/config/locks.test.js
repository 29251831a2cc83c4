const assert = require('node:assert/strict');
const { mqAuthorities } = require('../../dist/lib/check/mq-authorities');
const { needsByNode } = require('../../dist/lib/check/needs');
const { inputSpecsOf } = require('../../dist/lib/config/inputs');
const { planLocks } = require('../../dist/lib/config/locks');
const { planFlow } = require('../../dist/lib/config/planner');
const { readConnection } = require('../../dist/lib/config/schemas/connection');

const connection = (id, queueManager, lockQueue, more) => ({
  id,
  type: 'mq-connection',
  queueManager,
  lockQueue,
  ...more,
});
const reader = (id, to, more) => ({
  id,
  type: 'amlen-in',
  broker: 'broker',
  kind: 'topic',
  source: id,
  wires: [to],
  ...more,
});
const writer = (id, server, destination = 'Q') => ({
  id,
  type: 'mq-out',
  connection: server,
  kind: 'queue',
  destination,
});
const planOf = (nodes, options) =>
  planFlow([{ id: 'broker', type: 'amlen-broker', host: 'broker' }, ...nodes], options);

describe("a flow's locks", () => {
  it('cover all that share an exact client id with an input under them', () => {
    const from = (id, server, to) => ({
      id,
      type: 'mq-in',
      connection: server,
      kind: 'queue',
      source: 'Q',
      wires: [[to]],
    });
    const to = (id, broker) => ({ id, type: 'amlen-out', broker, kind: 'topic', destination: 't' });
    const { byNode } = planLocks(
      planOf([
        { id: 'exact', type: 'amlen-broker', host: 'other', clientId: 'thing', exactClientId: true },
        connection('A', 'A', 'L'),
        connection('B', 'B', '', { connectionName: 'b' }),
        ...[from('locked', 'A', 'behind'), from('sharing', 'B', 'beside'), from('free', 'B', 'plain')],
        ...[to('behind', 'exact'), to('beside', 'exact'), to('alone', 'exact'), to('plain', 'broker')],
      ]),
    );
    const covered = [...byNode].filter(([, locks]) => locks.length > 0).map(([id]) => id);
    assert.deepEqual(covered.sort(), ['alone', 'behind', 'beside', 'locked', 'sharing']);
  });

  it('are grouped by the inputs that need them together, and cover no other input', () => {
    const { groups, byNode } = planLocks(
      planOf([
        ...['C', 'B', 'A', 'D', 'E'].map((name) => connection(name, name, name === 'E' ? '' : 'L')),
        connection('A2', 'A', 'L', { connectionName: 'other-name' }),
        ...['A', 'A2', 'B', 'C', 'D', 'E'].map((name) => writer(`to${name}`, name)),
        reader('one', ['toC', 'toB']),
        reader('two', ['toB', 'toA', 'toA2']),
        reader('alone', ['toD', 'toE']),
        reader('free', ['toE']),
      ]),
    );
    assert.deepEqual(
      groups.map((group) => group.map(({ server }) => server)),
      [['A', 'B', 'C'], ['D']],
    );
    assert.deepEqual(
      ['two', 'alone', 'free'].map((id) => byNode.get(id)),
      [['L on A', 'L on B'], ['L on D'], []],
    );
  });

  it('make the instances one member of a share group', () => {
    const sessionsWith = (lockQueue) =>
      ['first', 'second'].map((instance) => {
        const nodes = [
          connection('qm', 'QM', lockQueue),
          writer('out', 'qm'),
          reader('in', ['out'], { shareGroup: 'g' }),
        ];
        const plan = planOf(nodes, { instance });
        return inputSpecsOf(plan, plan.readers.get('in'))[0].input.session;
      });
    assert.deepEqual(
      ['L', ''].map((lockQueue) => new Set(sessionsWith(lockQueue)).size),
      [1, 2],
    );
  });

  it('have a queue that nothing else uses', () => {
    const plan = planOf([connection('qm', 'QM', 'L'), writer('out', 'qm', 'L')]);
    const both = readConnection({ lockQueue: 'L', stateQueue: 'L' });
    for (const { problems } of [plan.writers.get('out'), both])
      assert.deepEqual(
        problems.map(({ code }) => code),
        ['LOCK_QUEUE_IN_USE'],
      );
  });

  it('are among the definitions and rights that a check lists', () => {
    const plan = planOf([connection('qm', 'QM', 'L'), writer('out', 'qm'), reader('in', ['out'])]);
    const needs = needsByNode(plan).flatMap((node) =>
      node.needs.filter(({ planned }) => planned.side === 'mq'),
    );
    const mqsc = mqAuthorities(plan, needs, 'app');
    assert.match(mqsc, /DEFINE QLOCAL\('L'\)/);
    assert.match(mqsc, /PROFILE\('L'\) OBJTYPE\(QUEUE\)[\s+]+PRINCIPAL\('app'\) AUTHADD\(GET,PUT\)/);
  });
});
