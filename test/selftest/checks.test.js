const assert = require('node:assert/strict');
const { MQC } = require('../../dist/lib/connectors/mq/constants');
const { CHECKS } = require('../../dist/lib/selftest/checks/all');
const { ALL_NAMES, only, QUEUE, SECOND, useSite } = require('./site');

const WRONG = 'WRONG_RESULT';
const garble = (from, to = '#') => [{ verb: 'MQGET', action: 'garble', from, to }, WRONG];
const refuse = (verb, reason, code, rest) => [{ verb, reason, times: 1, ...rest }, code];
const NO_GETS = refuse('MQGET', 2016, 'MQRC_GET_INHIBITED');
const LOST_COMMIT = [{ verb: 'MQCMIT', action: 'ignore', after: 1, times: 1 }, WRONG];
const LOST_BACKOUT = [{ verb: 'MQBACK', action: 'ignore' }, WRONG];
/** The first two connections are those of the survey. */
const NO_CONNECTION = refuse('MQCONNX', 2059, 'MQRC_Q_MGR_NOT_AVAILABLE', { after: 2 });
/** The survey subscribes twice and removes one, and then the check makes its subscription. */
const secondAttach = (reason, code) => refuse('MQSUB', reason, code, { after: 4 });

/** For each check, a fault of the queue manager's and the code that it must be reported with. */
const FAULTS = {
  'queue.order': garble('message 100', 'message 101'),
  'queue.bytes': garble(Buffer.from([250, 251, 252])),
  'queue.empty': refuse('MQPUT', 2334, 'MQRC_RFH_ERROR'),
  'queue.text': garble('\r\n', '\n\n'),
  'queue.large': refuse('MQPUT', 2056, 'MQRC_Q_SPACE_NOT_AVAILABLE'),
  'queue.origin': [garble('RFH ')[0], 'MQ_HEADER_DAMAGED'],
  'queue.backlog': garble('message 1'),
  'queue.room': garble('message 1'),
  'queue.room-bytes': NO_GETS,
  'queue.room-small': NO_GETS,
  'queue.wake': garble('alone'),
  'queue.abort-read': garble('later'),
  'queue.many-in-flight': garble('message 499'),
  'queue.one-in-flight': garble('message 19'),
  'queue.redelivery': garble('message 4'),
  'queue.commit': LOST_COMMIT,
  'queue.any-order': LOST_COMMIT,
  'queue.commit-part': garble('message 3'),
  'queue.late': garble('late'),
  'queue.dead-letter': refuse('MQPUT', 2051, 'MQRC_PUT_INHIBITED', { object: SECOND }),
  'queue.no-target': garble('stuck'),
  'queue.move-refused': garble('stuck'),
  'queue.backout': LOST_BACKOUT,
  'queue.idle': NO_GETS,
  'queue.empty-batch': NO_CONNECTION,
  'queue.bad-message': refuse('MQPUT', 2053, WRONG, { after: 1 }),
  'queue.close-writing': NO_GETS,
  'queue.closed': NO_CONNECTION,
  'queue.close-twice': NO_CONNECTION,
  'queue.abort-open': NO_GETS,
  'queue.properties': garble('32767', '32766'),
  'queue.property-names': garble('keyword'),
  'queue.character-references': garble('&#xD;', '&#xA;'),
  'queue.mqtt-folder': refuse('MQPUT', 2421, 'MQRC_RFH_FORMAT_ERROR'),
  'queue.headers': garble('text/plain'),
  'queue.ebcdic': garble(Buffer.from('4af15a', 'hex'), Buffer.from('ba', 'hex')),
  'queue.ebcdic-header': garble('mainframe'),
  'queue.dead-letter-header': garble('the flow failed'),
  'subscription.restart': secondAttach(2019, 'MQRC_HOBJ_ERROR'),
  'subscription.remove': secondAttach(2428, WRONG),
  'subscription.remove-level': secondAttach(2512, 'MQRC_SUBLEVEL_NOT_ALTERABLE'),
  'subscription.other-topic': secondAttach(2019, WRONG),
  'subscription.in-use': secondAttach(2019, WRONG),
  'publication.topic': garble('dev/'),
  'publication.retained': garble('1</Ret>', '0'),
  'publication.many-topics': refuse('MQPUT1', 2502, WRONG),
  'group.fields': refuse('MQPUT', 2249, 'MQRC_MSG_FLAGS_ERROR'),
  'group.logical-order': garble('second'),
  'group.restart': garble('third'),
  'group.segments': garble('middle'),
  'connection.uncommitted': LOST_BACKOUT,
  'connection.exclusive': refuse('MQOPEN', 2085, WRONG, { object: QUEUE, after: 4 }),
  'connection.depth': [
    { verb: 'MQINQ', action: 'answer', selector: MQC.MQIA_CURRENT_Q_DEPTH, text: '0' },
    WRONG,
  ],
  'connection.key-repository': refuse('MQCONNX', 2381, 'MQRC_KEY_REPOSITORY_ERROR', { after: 2, times: 2 }),
  'state.browse': refuse('MQGET', 2033, WRONG, { option: MQC.MQGMO_BROWSE_FIRST }),
  'state.replace': LOST_COMMIT,
  'state.lock': LOST_BACKOUT,
  'pcf.queue-manager': garble('QM1'),
  'pcf.topic': garble('SYSTEM.BASE.TOPIC'),
  'pcf.queue': garble(QUEUE),
};

const idsOf = (checks) => checks.map(({ id }) => id);
const isOnTopic = ({ id }) => id.startsWith('topic.');

describe("the selftest's checks", () => {
  const site = useSite();

  it('all pass on the sandbox through the ibmmq driver, and leave nothing [long]', async function () {
    this.timeout(700_000);
    site.connect({ driver: 'ibmmq', ...site.tls() });
    // These are the rights of IBM's developer container.
    await site.mq.restrict({ deny: [{ authority: 'setall' }, { authority: 'resume' }] });
    const queues = await site.mq.queueNames();
    const { code, checks, leftovers } = await site.report(ALL_NAMES);
    assert.deepEqual(
      checks.filter(({ state }) => state !== 'passed'),
      [],
    );
    assert.deepEqual([code, idsOf(checks), leftovers], [0, idsOf(CHECKS), []]);
    await site.assertClean();
    assert.deepEqual(await site.mq.queueNames(), queues);
  });

  it('of PCF pass, and are not run where the user lacks a right', async () => {
    const states = async () =>
      (await site.report([...ALL_NAMES.slice(0, 2), ...only('pcf')])).checks.map(
        ({ state, code }) => code ?? state,
      );
    const DENIED = 'MQRC_NOT_AUTHORIZED';
    assert.deepEqual(await states(), ['passed', 'passed', 'passed']);
    await site.mq.restrict({ deny: [{ authority: 'put', object: 'SYSTEM.ADMIN.COMMAND.QUEUE' }] });
    const { checks } = await site.report([...ALL_NAMES.slice(0, 2), ...only('pcf')]);
    assert.deepEqual(
      checks.map(({ state, code }) => [state, code]),
      new Array(3).fill(['not run', DENIED]),
    );
    await site.mq.restrict({ deny: [{ authority: 'dsp', object: 'SYSTEM.BASE.TOPIC' }] });
    assert.deepEqual(await states(), ['passed', DENIED, 'passed']);
  });

  it('of a state queue pass, fail if a backout is lost, and are not run without browse', async () => {
    const states = async () =>
      (await site.report(['--queue', QUEUE, ...only('state')])).checks.map(
        ({ state, code }) => code ?? state,
      );
    assert.deepEqual(await states(), ['passed', 'passed', 'passed']);
    await site.mq.inject(LOST_BACKOUT[0]);
    assert.deepEqual(await states(), ['passed', 'passed', WRONG]);
    await site.mq.clearFaults();
    await site.mq.restrict({ deny: [{ authority: 'browse', object: QUEUE }] });
    const { checks } = await site.report(['--queue', QUEUE, ...only('state.lock')]);
    assert.deepEqual([checks[0].state, checks[0].code], ['not run', 'MQRC_NOT_AUTHORIZED']);
    await site.assertClean();
  });

  it('each have a fault below', () => {
    assert.deepEqual(Object.keys(FAULTS), idsOf(CHECKS.filter((check) => !isOnTopic(check))));
  });

  for (const [id, [fault, expected]] of Object.entries(FAULTS)) {
    it(`${id} fails on a fault in ${fault.verb}, and cleans up [long]`, async () => {
      if (id === 'connection.key-repository') site.connect(site.tls());
      await site.mq.inject(fault);
      const needsTopic = CHECKS.find((check) => check.id === id).needs?.includes('topic');
      const { code, checks } = await site.report([...ALL_NAMES.slice(0, needsTopic ? 6 : 4), ...only(id)]);
      assert.deepEqual([code, checks[0].state, checks[0].code], [1, 'failed', expected], checks[0].reason);
      assert.match(checks[0].meaning, /\.$/);
      await site.assertClean();
    });
  }

  // They run the code of the checks on a queue, whose faults are above.
  it('on a topic fail on such faults too [long]', async () => {
    const ids = ['topic.redelivery', 'topic.character-references', 'topic.ebcdic-header'];
    for (const id of ids) {
      await site.mq.inject(FAULTS[id.replace('topic', 'queue')][0]);
      const { checks } = await site.report([...ALL_NAMES, ...only(id)]);
      assert.equal(checks[0].code, WRONG, id);
      await site.mq.clearFaults();
    }
    await site.assertClean();
  });
});
