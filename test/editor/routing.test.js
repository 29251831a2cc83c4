const assert = require('node:assert/strict');
const { topic, alias, rule, reader, writer } = require('../config/cluster-flows');
const { startNodeRed } = require('../support/node-red');
const { freePort } = require('../support/wait');
const { EditorPage, shows } = require('./editor-page');

describe('the dialogs, with cluster topics, aliases and reply queues [long]', () => {
  let nodeRed, editor;
  const shown = async (severity, field) => (await editor.problems(severity, field)).join('\n');
  const pick = (id) => editor.field('clusterTopic').selectOption(id);

  before(async () => {
    const [port, off] = [await freePort(), { manage: 'off' }];
    const flow = [
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port },
      { id: 'QM1', type: 'mq-connection', driver: 'sandbox', connectionName: `127.0.0.1(${port})` },
      topic('PRICES', 'prices', { ...off, cluster: 'RETAIL', dursub: 'NO', defpresp: 'ASYNC', defprty: '7' }),
      topic('CLOSED', 'closed', { ...off, pub: 'DISABLED', sub: 'DISABLED' }),
      alias('QM1', 'FAR', { ...off, rqmname: 'QM3', xmitq: 'QM2' }),
      ...rule('reading', 9, 'closed', 'x', { enabled: false }),
      ...rule('putting', 1, 'y', 'Q', { enabled: false }),
      reader('in', 'other'),
      writer('out', 'other'),
      {
        id: 'qm',
        type: 'mq-connection',
        driver: 'sandbox',
        connectionName: `127.0.0.1(${await freePort()})`,
        stateQueue: 'STATE',
      },
      { id: 'orders', type: 'mq-in', connection: 'qm', kind: 'queue', source: 'ORDERS', wires: [['ask']] },
      { id: 'ask', type: 'mq-request', connection: 'qm', destination: 'PRICES', wires: [['priced']] },
      { id: 'priced', type: 'mq-out', connection: 'qm', kind: 'queue', destination: 'PRICED' },
    ];
    nodeRed = await startNodeRed({ flow });
    editor = await EditorPage.launch(nodeRed.url);
    await editor.load();
  });

  afterEach(async () => {
    if ((await editor.page.locator('.amlen-mq-form').count()) > 0) await editor.cancel();
    assert.deepEqual(editor.complaints.splice(0), []);
  });

  after(async () => {
    await editor?.close();
    await nodeRed?.stop();
  });

  it("shows an inhibited topic in the runtime's words", async () => {
    await editor.open('reading');
    const words = await shown('error', 'source');
    assert.match(words, /cannot be subscribed to, as this flow says that on QM1 the cluster topic "CLOSED"/);
    assert.equal((await nodeRed.status('reading', /^invalid/)).text, `invalid (sandbox): ${words}`);
  });

  it('fills in a picked topic, keeps the levels below it, and warns before a deploy', async () => {
    await editor.open('reading');
    await pick('CLOSED');
    await editor.field('source').fill('closed/fruit');
    await pick('PRICES');
    assert.equal(await editor.field('source').inputValue(), 'prices/fruit');
    assert.equal(await shown('error'), '');
    assert.match(
      await shown('warning', 'source'),
      /inhibits new durable ones.* clear Durable here[^]*miss early publications/,
    );
    await editor.field('source').fill('elsewhere');
    assert.match(await shown('error', 'source'), /outside the cluster topic "PRICES"/);
  });

  it('saves a pick, and drops it when the node no longer reads a topic', async () => {
    await editor.open('in');
    await pick('PRICES');
    await editor.done();
    const { clusterTopic, source } = await editor.saved('in');
    assert.deepEqual([clusterTopic, source], ['PRICES', 'prices']);
    await editor.open('in');
    await editor.field('kind').selectOption('queue');
    await editor.done();
    assert.equal((await editor.saved('in')).clusterTopic, '');
  });

  it('tells a publisher what the topics above it decide, picked or not', async () => {
    await editor.open('out');
    await editor.field('destination').fill('prices/fruit');
    assert.match(
      await editor.part('topic-summary').innerText(),
      /^Under PRICES; shared by the cluster RETAIL\. Defaults: priority 7, not persistent\. .* overridden/,
    );
    await editor.show('Advanced');
    await editor.field('deferPersistence').check();
    assert.match(await shown('warning', 'destination'), /only non-persistent messages/);
    assert.equal(await editor.field('targetQueueManager').isVisible(), false);
  });

  it('previews the way to a target, and saves it with the bind option', async () => {
    await editor.open('putting');
    assert.equal(await editor.field('clusterTopic').isVisible(), false);
    await editor.field('targetQueueManager').fill('FAR');
    await editor.field('bind').selectOption('onOpen');
    assert.match(
      await editor.part('target-way').innerText(),
      /alias FAR.* transmission queue QM2, now for QM3.*QM1: not read/,
    );
    await editor.done();
    const { targetQueueManager, bind } = await editor.saved('putting');
    assert.deepEqual([targetQueueManager, bind], ['FAR', 'onOpen']);
  });

  // They share this page, since loading the editor is slow.
  describe('of mq-request', () => {
    it('shows the defaults, says what a reply queue changes, and saves an edit', async () => {
      await editor.open('ask');
      assert.equal(await editor.field('timeout').inputValue(), '30');
      assert.deepEqual(await editor.problems('problem'), []);
      await shows(editor.part('reply-effect'), /temporary queue/);
      await editor.field('replyQueue').fill('REPLIES');
      await shows(editor.part('reply-effect'), /can share it/);
      await editor.field('timeout').fill('2.5');
      await editor.field('payloadAs').selectOption('json');
      await editor.show('Advanced');
      await editor.field('rfh2').uncheck();
      await editor.done();
      const { replyQueue, timeout, payloadAs, rfh2, wires } = await editor.saved('ask');
      assert.deepEqual(
        [replyQueue, timeout, payloadAs, rfh2, wires],
        ['REPLIES', 2.5, 'json', false, [['priced']]],
      );
    });

    it('shows each problem at its field, also one that another node causes', async () => {
      await editor.open('ask');
      await editor.field('timeout').fill('0');
      assert.match(await shown('error', 'timeout'), /from 0.1 to 86400/);
      await editor.field('replyQueue').fill('PRICES');
      assert.match(await shown('error', 'replyQueue'), /its own reply/);
      await editor.field('replyQueue').fill('ORDERS');
      assert.match(await shown('warning', 'replyQueue'), /mq-in node "orders" can take the replies/);
    });

    it('is given as the reason why its in-node is at least once', async () => {
      await editor.open('orders');
      await shows(editor.page.locator('.amlen-mq-form'), /mq-request node "ask" commits its request/);
    });
  });
});
