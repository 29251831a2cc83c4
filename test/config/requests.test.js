const assert = require('node:assert/strict');
const { mqAuthorities } = require('../../dist/lib/check/mq-authorities');
const { needsByNode } = require('../../dist/lib/check/needs');
const { guaranteeOfNode } = require('../../dist/lib/config/guarantee');
const { planFlow } = require('../../dist/lib/config/planner');

function planOf(request, reader) {
  const on = { connection: 'qm', z: 'tab', kind: 'queue' };
  return planFlow([
    { id: 'tab', type: 'tab' },
    { id: 'qm', type: 'mq-connection', driver: 'sandbox', stateQueue: 'STATE', modelQueue: 'MODEL' },
    { ...on, id: 'in', type: 'mq-in', source: 'IN', wires: [['ask']], ...reader },
    { ...on, id: 'ask', type: 'mq-request', destination: 'SERVICE', wires: [['out']], ...request },
    { ...on, id: 'out', type: 'mq-out', destination: 'OUT', wires: [] },
  ]);
}

describe('mq-request in a plan', () => {
  it('makes its path at least once', () => {
    assert.equal(guaranteeOfNode(planOf({}, { wires: [['out']] }), 'in').delivery, 'exactly-once');
    assert.equal(guaranteeOfNode(planOf(), 'in').why.code, 'REQUEST_ON_PATH');
    const { problems } = planOf({}, { delivery: 'exactly-once' }).readers.get('in');
    assert.deepEqual(
      problems.map(({ severity, field }) => `${severity} ${field}`),
      ['error delivery'],
    );
  });

  it('checks its queues against each other, and against the rest of the flow', () => {
    const codesOf = (request) =>
      planOf(request)
        .requests.get('ask')
        .problems.map(({ code }) => code);
    assert.deepEqual(codesOf({ replyQueue: 'REPLY' }), []);
    assert.deepEqual(codesOf({ replyQueue: 'SERVICE' }), ['REPLY_QUEUE_IS_DESTINATION']);
    assert.deepEqual(codesOf({ replyQueue: 'IN' }), ['REPLY_QUEUE_IN_USE']);
    assert.deepEqual(codesOf({ replyQueue: 'STATE' }), ['STATE_QUEUE_IN_USE']);
    assert.deepEqual(codesOf({ destination: 'STATE' }), ['STATE_QUEUE_IN_USE']);
    assert.deepEqual(codesOf({ timeout: 0 }), ['VALUE_INVALID']);
  });

  it('lists the authorities for its queues', () => {
    function grantsOf(request) {
      const plan = planOf(request);
      const { needs } = needsByNode(plan).find(({ title }) => title.startsWith('mq-request'));
      const grants = mqAuthorities(plan, needs, 'app').matchAll(/PROFILE\('(\w+)'\)[^]*?AUTHADD\((.*)\)/g);
      return [...grants].map(([, queue, authorities]) => `${queue} ${authorities}`);
    }
    assert.deepEqual(grantsOf({}), ['SERVICE PUT', 'MODEL GET,DSP']);
    assert.deepEqual(grantsOf({ replyQueue: 'REPLY' }), ['SERVICE PUT', 'REPLY GET,BROWSE']);
  });
});
