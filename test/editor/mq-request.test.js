const assert = require('node:assert/strict');
const { startNodeRed } = require('../support/node-red');
const { freePort } = require('../support/wait');
const { EditorPage, shows } = require('./editor-page');

describe('the dialog of mq-request [long]', () => {
  let nodeRed, editor;
  const shown = async (severity, field) => (await editor.problems(severity, field)).join('\n');

  before(async () => {
    const connectionName = `127.0.0.1(${await freePort()})`;
    const on = { connection: 'qm', kind: 'queue' };
    const flow = [
      { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName, stateQueue: 'STATE' },
      { id: 'in', type: 'mq-in', ...on, source: 'ORDERS', wires: [['ask']] },
      { id: 'ask', type: 'mq-request', connection: 'qm', destination: 'PRICES', wires: [['out']] },
      { id: 'out', type: 'mq-out', ...on, destination: 'PRICED' },
    ];
    nodeRed = await startNodeRed({ flow });
    editor = await EditorPage.launch(nodeRed.url);
    await editor.load();
  });

  afterEach(() => editor.endTest());

  after(async () => {
    await editor?.close();
    await nodeRed?.stop();
  });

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
      ['REPLIES', 2.5, 'json', false, [['out']]],
    );
  });

  it('shows each problem at its field, also one that another node causes', async () => {
    await editor.open('ask');
    await editor.field('timeout').fill('0');
    assert.match(await shown('error', 'timeout'), /from 0.1 to 86400/);
    await editor.field('replyQueue').fill('PRICES');
    assert.match(await shown('error', 'replyQueue'), /its own reply/);
    await editor.field('replyQueue').fill('ORDERS');
    assert.match(await shown('warning', 'replyQueue'), /mq-in node "in" can take the replies/);
  });

  it('is given as the reason why its in-node is at least once', async () => {
    await editor.open('in');
    await shows(editor.page.locator('.amlen-mq-form'), /mq-request node "ask" commits its request/);
  });
});
