const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { mqIn, amlenOut, row } = require('../e2e/rig');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { startSandbox } = require('../support/queue-manager');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');
const { ADMIN_AUTH, logIn } = require('./login');

// One story on one page: each test goes on from where the one before it left the flow.
describe('the sidebar, for exactly once', () => {
  let mq, red, editor, page;

  const inSidebar = (selector) => page.locator(`.amlen-mq-sidebar ${selector}`);
  const list = () => inSidebar('.amlen-mq-doubt-list');
  const dialog = () => page.locator('.amlen-mq-dialog');
  const press = (name) => page.getByRole('button', { name, exact: true }).click();

  /** Cuts MQ off just after it has committed a message. */
  async function interrupt() {
    await red.running('Orders');
    await mq.inject({ verb: 'MQCONNX', reason: 2059 });
    await mq.inject({ verb: 'MQCMIT', action: 'lose-reply', times: 1 });
    await mq.put('ORDERS', [{ data: 'order' }]);
    await shows(list(), /1 message, since .*ends by itself/s);
  }

  before(async () => {
    mq = await startSandbox({
      mqsc: ['ORDERS', 'NEWS', 'STATE'].map((name) => `DEFINE QLOCAL(${name})`).join('\n'),
    });
    const rule = (id, more) =>
      row(
        mqIn({ id: `${id}-in` }),
        {
          id,
          type: 'mapping-rule',
          name: id,
          ruleType: 12,
          source: id.toUpperCase(),
          destination: 'DemoQueue',
          ...more,
        },
        amlenOut({ id: `${id}-out` }),
      );
    const flow = [
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: mq.amlenPort },
      {
        id: 'qm',
        type: 'mq-connection',
        driver: 'sandbox',
        connectionName: mq.connectionName,
        stateQueue: 'STATE',
      },
      ...rule('Orders', { name: HOSTILE }),
      ...rule('News', { delivery: 'at-least-once' }),
    ];
    red = await startNodeRed({ flow, settings: { adminAuth: ADMIN_AUTH } });
    editor = await EditorPage.launch(red.url);
    page = editor.page;
    await editor.loadSidebar(red.url, await logIn(red, 'operator'));
  });

  afterEach(async () => {
    assert.equal(await page.locator('img[hostile]').count(), 0);
    await editor.endTest();
  });

  after(() => Promise.all([editor?.close(), red?.stop(), mq?.stop()]));

  it('gives each guarantee, and why it is the lesser', async () => {
    const line = (id) => inSidebar(`[data-id="${id}"] .amlen-mq-delivery`);
    for (const id of ['Orders', 'News']) await editor.openRow(id);
    await shows(line('Orders'), /^Exactly once\s*$/);
    await shows(line('News'), 'At least once Why?');
    await press('Why?');
    await shows(line('News'), /is set to at least once\. Set its Delivery to automatic\.$/);
    assert.equal(await list().isVisible(), false);
  });

  it('lists an outage, says to leave it, and empties by itself', async () => {
    await interrupt();
    await press('Resolve…');
    await shows(dialog(), /This is an outage, so leave it/);
    await mq.clearFaults();
    await shows(dialog(), /no longer in doubt/);
    assert.equal(await page.getByRole('button', { name: 'Resolve', exact: true }).isDisabled(), true);
    await press('Close');
    await list().waitFor({ state: 'hidden' });
    assert.equal(await mq.amlenDepth('DemoQueue'), 1);
  });

  it('resolves a cleared state for a user who may write, and reports what it found', async () => {
    await interrupt();
    await mq.take('STATE');
    await mq.clearFaults();
    await shows(list(), /A<img hostile>.*state is gone from STATE/s);
    const watcher = new Operator(red, await logIn(red, 'watcher'));
    const [{ key }] = (await watcher.do('figures')).inDoubt;
    assert.equal((await watcher.call('in-doubt/resolve', { key })).status, 401);

    await press('Resolve…');
    assert.equal(await page.getByRole('radio', { name: /^Undelivered/ }).isChecked(), true);
    await press('Resolve');
    await shows(dialog(), /is resolved.*told to commit the branch .*as you assumed/s);
    await press('Close');
    await list().waitFor({ state: 'hidden' });
    assert.equal(await mq.amlenDepth('DemoQueue'), 2);
    await red.logged(/User "operator" resolved the work in doubt/);
    const record = JSON.parse(fs.readFileSync(path.join(red.userDir, 'amlen-mq-resolutions.jsonl'), 'utf8'));
    assert.deepEqual([record.user, record.assume], ['operator', 'undelivered']);
  });
});
