const assert = require('node:assert/strict');
const { startNodeRed } = require('../support/node-red');
const { startSandbox } = require('../support/queue-manager');
const { until } = require('../support/wait');
const { EditorPage } = require('./editor-page');

const MARKUP = '<img src=x onerror=alert(1)>';
const MQSC = `
ALTER TOPIC(SYSTEM.BASE.TOPIC) DEFPSIST(YES)
DEFINE TOPIC(TOP) TOPICSTR('news') DURSUB(NO) DEFPRTY(7)
DEFINE TOPIC(SPORT) TOPICSTR('news/sport') CLUSTER(DEMO) PUB(DISABLED) DESCR('${MARKUP}')
DEFINE QLOCAL(QM2) USAGE(XMITQ)
DEFINE QREMOTE(EARTH) RNAME(' ') RQMNAME(QM2)`;

function flowOn(connectionName) {
  const connection = (id, queueManager) => ({
    id,
    type: 'mq-connection',
    driver: 'sandbox',
    queueManager,
    connectionName,
  });
  const topic = (id, topicName, topicString, more) => ({
    id,
    type: 'cluster-topic',
    connection: 'qm',
    topicName,
    topicString,
    ...more,
  });
  const alias = (id, more) => ({
    id,
    type: 'mq-alias',
    connection: 'qm',
    alias: 'QM3',
    rqmname: 'QM3',
    ...more,
  });
  return [
    connection('qm', 'QM1'),
    connection('qm2', 'QM2'),
    topic('sport', 'SPORT', 'news/sport', { cluster: 'DEMO' }),
    topic('offline', 'GOLF', 'news/sport/golf', { manage: 'off' }),
    topic('parent', 'SHOP', 'shop', { pub: 'ENABLED', manage: 'apply' }),
    topic('toys', 'TOYS', 'shop/toys'),
    alias('hop', { xmitq: 'QM2', manage: 'apply' }),
    alias('end', { connection: 'qm2', rqmname: 'QM2', manage: 'off' }),
    { id: 'note', type: 'comment' },
  ];
}

describe('the dialogs of topics and aliases [long]', () => {
  let mq, nodeRed, editor, page;

  const textOf = (part) => editor.part(part).innerText();
  const shows = (part, pattern) => {
    let text;
    return until(
      async () => pattern.test((text = await textOf(part))),
      () => `${part} to show ${pattern}, not ${text}`,
    );
  };

  before(async () => {
    mq = await startSandbox({ mqsc: MQSC });
    nodeRed = await startNodeRed({ flow: flowOn(mq.connectionName) });
    await nodeRed.status('parent', /^agrees/);
    editor = await EditorPage.launch(nodeRed.url);
    page = editor.page;
    await editor.load();
  });

  afterEach(() => editor.endTest());

  after(async () => {
    await editor?.close();
    await Promise.all([nodeRed?.stop(), mq?.stop()]);
  });

  it('show differences, inherited values and live attributes, and change nothing by that', async () => {
    const before = await editor.saved('sport');
    await editor.open('sport');
    await shows('sync-status-text', /^QM1 has other values/);
    assert.deepEqual(await editor.crampedLabels(), []);
    assert.deepEqual(await editor.part('differences').locator('td').allTextContents(), [
      ...['Description', 'blank', `"${MARKUP}"`],
      ...['Publish', 'As parent', 'Inhibited'],
    ]);
    assert.deepEqual(await page.locator('.amlen-mq-tabs li').allInnerTexts(), [
      'General',
      'Distributed Pub/Sub',
      'Cluster',
      'Statistics',
    ]);
    assert.deepEqual(await Promise.all(['note-dursub', 'note-defpsist'].map(textOf)), [
      'Inhibited, from TOP',
      'Persistent, from SYSTEM.BASE.TOPIC',
    ]);
    const live = ['type', 'clstate', 'clusqmgr', 'qmid', 'altdate', 'alttime'].map((key) =>
      editor.part(`live-${key}`).inputValue(),
    );
    assert.match(
      (await Promise.all(live)).join(' '),
      /^Cluster Active QM1 QM1_\S+ \d{4}-\d\d-\d\d \d\d\.\d\d\.\d\d$/,
    );
    await editor.done();
    assert.deepEqual([await editor.saved('sport'), await editor.isDirty()], [before, false]);
  });

  it("fix the name and string of an existing topic, explain its state, and take the queue manager's values", async () => {
    await editor.open('sport');
    await shows('fixed', /^Fixed, as QM1 holds this topic/);
    assert.deepEqual(
      [await editor.field('topicName').isEditable(), await editor.field('topicString').isEditable()],
      [false, false],
    );
    await editor.part('adopt').click();
    await shows('sync-status-text', /^QM1 holds it, as described/);
    assert.equal(await editor.field('pub').inputValue(), 'DISABLED');

    await mq.clusterState('SPORT', 'INVALID');
    await editor.part('read').click();
    await shows('sync-status-text', /^Its cluster state is INVALID: the topic conflicts/);
    await mq.clusterState('SPORT');

    await page.getByRole('button', { name: 'Describe another topic' }).click();
    await editor.field('topicString').fill('sport');
    await shows('sync-status-text', /another topic string, which MQ never changes/);
  });

  it('work from the flow alone when Manage is Off, and give the MQSC', async () => {
    await editor.open('offline');
    assert.equal(await editor.part('sync-status').isVisible(), false);
    assert.equal(await textOf('note-dursub'), 'Allowed, from SYSTEM.BASE.TOPIC (assumed)');
    await editor.field('descr').fill("It's golf");
    await editor.show('Cluster');
    assert.match(await textOf('note-cluster'), /^In the cluster DEMO, from SPORT/);
    await page.context().grantPermissions(['clipboard-read']);
    await editor.show('MQSC');
    await editor.part('copy-mqsc').click();
    await mq.mqsc(await page.evaluate(() => navigator.clipboard.readText()));
    assert.equal((await mq.definition('TOPIC', 'GOLF')).DESCR, "It's golf");
  });

  it("show the queue manager's inherited value beside the flow's, where the parent was changed from outside", async () => {
    await mq.mqsc('ALTER TOPIC(SHOP) PUB(DISABLED)');
    await editor.open('toys');
    await shows('note-pub', /^In this flow: Allowed, from SHOP. On QM1 now: Inhibited, from SHOP$/);
    assert.equal(await textOf('note-sub'), 'Allowed, from SYSTEM.BASE.TOPIC');
  });

  it('preview where a put goes, and flag a dead end', async () => {
    await editor.open('hop');
    await shows('sync-status-text', /^QM1 holds it/);
    assert.deepEqual(await editor.crampedLabels(), []);
    assert.match(await textOf('note-rqmname'), /^Multi-hop/);
    assert.deepEqual(await editor.part('hops').locator('li').allTextContents(), [
      'QM1, by its alias QM3, puts it on the transmission queue QM2, still for QM3.',
      'QM2, by its alias QM3, delivers it to its own queue.',
    ]);
    await editor.field('xmitq').fill('DEV.QUEUE.1');
    assert.match(await textOf('hops'), /is an ordinary queue.*reason 2092/);
    assert.equal(await textOf('outcome'), 'Dead end: the put fails.');
    await editor.part('target').fill('EARTH');
    assert.match(
      await textOf('hops'),
      /^QM1, by its alias EARTH, puts it on the transmission queue QM2, now for QM2/,
    );
  });

  it("add a topic from its connection's dialog, and load one that exists", async () => {
    await editor.open('qm');
    await editor.show('Objects');
    await editor.part('add-cluster-topic').click();
    await editor.part('load').selectOption('SPORT (news/sport)');
    assert.match((await editor.problems('error', 'topicName')).join(), /as in another cluster topic on QM1/);
    await editor.part('load').selectOption('TOP (news)');
    await shows('sync-status-text', /^QM1 holds it, as described/);
    await page.locator('#node-config-dialog-ok').last().click();
    await shows('definitions', /Topic TOP \(news\)/);
    await until(async () => (await page.locator('.amlen-mq-form').count()) === 1);
    const added = await page.evaluate(() =>
      globalThis.RED.nodes.createCompleteNodeSet().find(({ topicName }) => topicName === 'TOP'),
    );
    assert.deepEqual([added.connection, added.dursub, added.defprty], ['qm', 'NO', '7']);
  });
});
