const assert = require('node:assert/strict');
const { once } = require('node:events');
const { createServer } = require('node:net');
const { startNodeRed } = require('../support/node-red');
const { freePort, until } = require('../support/wait');
const { EditorPage } = require('./editor-page');

/* global monaco -- the functions given to page.evaluate run in the editor */

describe("the sandbox's dialog [long]", () => {
  const FIRST = '* Orders\r\nDEFINE QLOCAL(ORDERS)\r\n';
  let nodeRed, editor, taken;

  before(async () => {
    const sandbox = { id: 'sandbox', type: 'bridge-sandbox', d: true, mqsc: FIRST };
    taken = createServer().listen(0, '127.0.0.1');
    await once(taken, 'listening');
    const blocked = {
      id: 'blocked',
      type: 'bridge-sandbox',
      amlenPort: await freePort(),
      mqPort: taken.address().port,
    };
    nodeRed = await startNodeRed({ flow: [sandbox, blocked, { id: 'note', type: 'comment' }] });
    editor = await EditorPage.launch(nodeRed.url);
    await editor.load();
  });

  after(async () => {
    await editor?.close();
    await nodeRed?.stop();
    taken?.close();
  });

  it('edits MQSC, names the line of a mistake as it is typed, and leaves no editor behind', async () => {
    const { page } = editor;
    const models = () => page.evaluate(() => monaco.editor.getModels().length);
    const before = await models();
    await editor.open('sandbox');
    await editor.done();
    assert.equal((await editor.saved('sandbox')).mqsc, FIRST);

    await editor.open('sandbox');
    await editor.part('mqsc').getByText('Orders').first().waitFor();
    await editor.part('mqsc').getByText('Orders').first().click();
    await page.keyboard.press('Control+End');
    await page.keyboard.insertText('ALTER QLOCAL(ORDER)');
    await page.locator('.amlen-mq-form .amlen-mq-error').waitFor();
    assert.match(
      (await editor.problems('error', 'mqsc')).join(),
      /^MQSC line 3: QLOCAL "ORDER" does not exist/,
    );
    await page.keyboard.press('ArrowLeft');
    await page.keyboard.insertText('S');
    await page.locator('.amlen-mq-form .amlen-mq-problem').waitFor({ state: 'detached' });
    await editor.done();
    assert.equal(
      (await editor.saved('sandbox')).mqsc,
      '* Orders\nDEFINE QLOCAL(ORDERS)\nALTER QLOCAL(ORDERS)',
    );
    await until(async () => (await models()) === before, 'the code editors to be disposed of');
    assert.deepEqual(editor.complaints, []);
  });

  it('shows a port that is taken in Problems and at its field, until it is changed', async () => {
    const listed = editor.page.locator('.amlen-mq-problem-list').getByText(/port \d+ is in use/);
    await editor.act('amlen-mq:show-bridge-tab');
    await listed.waitFor({ state: 'attached' });
    await editor.open('blocked');
    assert.match((await editor.problems('error', 'mqPort')).join(), /is in use/);
    await editor.field('mqPort').fill(String(await freePort()));
    assert.deepEqual(await editor.problems('error', 'mqPort'), []);
    await editor.done();
    await listed.waitFor({ state: 'detached' });
  });
});
