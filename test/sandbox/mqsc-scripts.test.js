const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { readSandbox } = require('../../dist/lib/config/schemas/sandbox');
const { QueueManagers } = require('../../dist/sandbox/mq/queue-managers');
const { start } = require('./mq-rig');

/** Written for this test, in the form that dmpmqcfg prints. */
const DUMP = fs.readFileSync(path.join(__dirname, '../fixtures/dump.mqsc'), 'utf8');

const skippedIn = (text) =>
  new QueueManagers().declare([text])[0].map((note) => /^The sandbox skips (.*)\.$/.exec(note)[1]);

describe('MQSC that was written for a real queue manager', () => {
  it('gives the objects of a dump', () => {
    const { QM1 } = start(DUMP);
    const { catalogue, attributes } = QM1.manager;
    const { DESCR, MAXDEPTH, CLUSTER } = catalogue.get('QLOCAL', 'SHOP.ORDERS').attributes;
    assert.deepEqual(
      [DESCR, MAXDEPTH, CLUSTER, attributes.DEADQ],
      ["Today's orders", 200, 'SHOPS', 'SHOP.DEAD'],
    );
    assert.equal(catalogue.get('CHANNEL', 'SHOP.SVRCONN').attributes.MAXMSGL, 100 * 1024 * 1024);
    assert.equal(catalogue.queue('SHOP.NEWS'), undefined);
    const subscription = QM1.subscribe('shop/news');
    QM1.publish('shop/news', 'x', { Persistence: 1 });
    assert.deepEqual(subscription.topics(), ['shop/news']);
  });

  it('has all that is skipped of a dump named, with its line', () => {
    assert.deepEqual(skippedIn(DUMP), [
      'attributes of QMGR (from line 8): CCSID, SSLKEYR',
      'attributes of QLOCAL (from line 14): DISTL, DEFBIND(GROUP), NOSHARE',
      'DEFINE QALIAS with TARGTYPE(TOPIC) (line 23): SHOP.NEWS',
      'attributes of CHANNEL (line 33): MCAUSER',
      'DEFINE CHANNEL with CHLTYPE(CLNTCONN) (line 35): SHOP.SVRCONN',
      'DEFINE LISTENER (line 39): SHOP.TCP',
      "DEFINE TOPIC for an object of MQ's own (line 42): SYSTEM.BROKER.DEFAULT.STREAM",
      'attributes of TOPIC (line 48): MCAST',
      'SET CHLAUTH (line 50): *',
      'SET AUTHREC (2 times, from line 54)',
    ]);
  });

  for (const [text, skipped] of [
    ['sta lstr(tcp)', 'START LISTENER (line 1): TCP'],
    ['refresh security(*) type(connauth)', 'REFRESH SECURITY (line 1): *'],
    ['dis ql(*) where(curdepth gt 0)', 'DISPLAY QLOCAL (line 1): *'],
    ['def chl(a.b) chltype(sdr) conname(host(1414))', 'DEFINE CHANNEL with CHLTYPE(SDR) (line 1): A.B'],
    ["def sub(s) topicstr('a') dest(q)", 'DEFINE SUB (line 1): S'],
    ['delete ql(a)', 'DELETE QLOCAL for what does not exist (line 1): A'],
    ['delete topic(system.base.topic)', "DELETE TOPIC for an object of MQ's own (line 1): SYSTEM.BASE.TOPIC"],
    ['def ql(a)\ndef ql(a) noreplace', 'DEFINE QLOCAL with NOREPLACE for what exists (line 2): A'],
    ['end\ndef ql(a)', 'what follows END (line 2)'],
    ['* Queue manager: the new one', `a heading that has no queue manager's name (line 1): "the new one"`],
  ]) {
    it(`has ${JSON.stringify(text)} named as skipped`, () => assert.deepEqual(skippedIn(text), [skipped]));
  }

  for (const [command, wrong, nearest] of [
    ['DEFINE QLOCAL(B)', 'MAXDEPHT(1)', 'MAXDEPTH'],
    ['DEFINE QLOCAL(B)', 'REPLCE', 'REPLACE'],
    ['DEFINE QLOCAL(B)', 'TRIGDEPTH(1)', 'TRIGDPTH'],
    ['DEFINE QLOCAL(A) NOREPLACE', 'DEFPERSIST(YES)', 'DEFPSIST'],
    ['DEFINE TOPIC(B)', "TOPICSTRING('a')", 'TOPICSTR'],
    ['DEFINE CHANNEL(B) CHLTYPE(SDR)', "CONAME('a')", 'CONNAME'],
    ['ALTER QMGR', 'DEADQUEUE(A)', 'DEADQ'],
  ]) {
    it(`is wrong at the line of ${wrong}, for which it offers ${nearest}`, () => {
      const text = `DEFINE QLOCAL(A) DISTL(NO)\n${command} +\n  ${wrong}`;
      const message = new RegExp(`line 3: .* ${nearest}\\.$`);
      assert.throws(() => skippedIn(text), { code: 'MQSC_ATTRIBUTE_UNKNOWN', message });
    });
  }

  it('has a long list of objects cut short', () => {
    const text = [...'ABCDEFGHIJ'].map((name) => `DEFINE PROCESS(${name})`).join('\n');
    assert.deepEqual(skippedIn(text), [
      'DEFINE PROCESS (10 times, from line 1): A, B, C, D, E, F, G, H and 2 more',
    ]);
  });

  it('may define a queue that only the sandbox has from the start', () => {
    const { QM1 } = start('DEFINE QLOCAL(DEV.QUEUE.1) MAXDEPTH(3)');
    assert.equal(QM1.manager.localQueue('DEV.QUEUE.1').attributes.MAXDEPTH, 3);
  });

  it('takes TARGQ for TARGET', () => {
    const text = 'DEFINE QLOCAL(SHOP.ORDERS)\nDEFINE QALIAS(ORDERS) TARGQ(SHOP.ORDERS)\n';
    const { QM1 } = start(text);
    QM1.open('ORDERS').put('one');
    assert.deepEqual([QM1.texts('SHOP.ORDERS'), skippedIn(text)], [['one'], []]);
  });

  it('is valid in a node, with a warning', () => {
    const [{ severity, code, message }, ...others] = readSandbox({ mqsc: DUMP }).problems;
    assert.deepEqual([severity, code, others], ['warning', 'MQSC_SKIPPED', []]);
    assert.match(message, /CCSID/);
  });
});
