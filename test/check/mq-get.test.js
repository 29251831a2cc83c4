const assert = require('node:assert/strict');
const { mqAuthorities } = require('../../dist/lib/check/mq-authorities');
const { needsByNode } = require('../../dist/lib/check/needs');
const { probeMq } = require('../../dist/lib/check/probes');
const { guaranteeOfNode } = require('../../dist/lib/config/guarantee');
const { plannedIn } = require('../../dist/lib/config/plan');
const { planFlow } = require('../../dist/lib/config/planner');
const { useSessions } = require('../connectors/mq/process/sessions');

const get = (mode, more) => ({
  id: mode,
  type: 'mq-get',
  connection: 'qm',
  source: mode.toUpperCase(),
  mode,
  ...more,
});
const planOf = (...nodes) => planFlow([{ id: 'qm', type: 'mq-connection', stateQueue: 'STATE' }, ...nodes]);
const codesOf = (plan) =>
  plannedIn(plan).flatMap(({ node, problems }) => problems.map(({ code }) => `${node.id} ${code}`));
const needsOf = (plan) => needsByNode(plan).flatMap(({ needs }) => needs);

describe('mq-get, before a deploy', () => {
  const from = (more) => ({
    id: 'in',
    type: 'mq-in',
    connection: 'qm',
    kind: 'queue',
    source: 'IN',
    ...more,
  });
  const OUT = { id: 'out', type: 'mq-out', connection: 'qm', kind: 'queue', destination: 'OUT' };
  const EVERY_MODE = planOf(get('get', { deadLetter: 'DEAD' }), get('browse'), get('depth'));

  it('is checked in each mode, with the flow that follows a get', () => {
    const late = { id: 'late', type: 'function', func: 'x(() => node.send(msg));', wires: [['out']] };
    assert.deepEqual(codesOf(planOf(get('get', { wires: [['late']] }), late, OUT)), [
      'get FUNCTION_NOT_FOLLOWED',
    ]);
    assert.deepEqual(codesOf(planOf(get('get', { wires: [[], ['late']] }), late, OUT)), []);
    assert.deepEqual(codesOf(planOf(get('get', { deadLetter: 'GET' }))), ['get DEAD_LETTER_LOOP']);
    assert.deepEqual(codesOf(planOf(get('browse', { selector: 'a ==' }))), ['browse SELECTOR_INVALID']);
    assert.deepEqual(codesOf(planOf(get('get'), from({ source: 'GET' }))), ['in QUEUE_NOT_SHARED']);
  });

  it("makes its trigger's delivery at least once, unless it takes nothing", () => {
    const guarantees = ['get', 'browse'].map((mode) =>
      guaranteeOfNode(planOf(from({ wires: [[mode]] }), get(mode, { wires: [['out']] }), OUT), 'in'),
    );
    assert.deepEqual(
      guarantees.map(({ delivery, why }) => why?.code ?? delivery),
      ['GET_ON_DEMAND', 'exactly-once'],
    );
  });

  it('is granted just the authority of its mode', () => {
    const grants = mqAuthorities(EVERY_MODE, needsOf(EVERY_MODE), 'app').matchAll(
      /PROFILE\('(\w+)'\)[^]*?AUTHADD\((.*)\)/g,
    );
    assert.deepEqual(
      [...grants].map(([, queue, authority]) => `${queue} ${authority}`),
      ['GET GET', 'DEAD PUT', 'BROWSE BROWSE', 'DEPTH INQ'],
    );
  });

  describe('on a queue manager', () => {
    const rig = useSessions('sandbox');

    it('has that authority tried', async () => {
      await rig.mq.mqsc(['GET', 'BROWSE', 'DEPTH'].map((name) => `DEFINE QLOCAL(${name})`).join('\n'));
      const session = await rig.open();
      const reads = needsOf(EVERY_MODE).filter(({ action }) => action === 'read');
      for (const [index, authority] of ['get', 'browse', 'inq'].entries()) {
        await rig.mq.restrict({ deny: [{ authority }] });
        const states = [];
        for (const need of reads) states.push((await probeMq(session, need)).state);
        assert.deepEqual(states, ['ok', 'ok', 'ok'].with(index, 'failed'));
      }
    });
  });
});
