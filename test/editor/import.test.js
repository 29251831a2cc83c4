const assert = require('node:assert/strict');
const fs = require('node:fs');
const { configuration, rule } = require('../import/support');
const { startAmlenAdmin } = require('../support/amlen-admin');
const { startNodeRed } = require('../support/node-red');
const { standInEnv, startSandbox } = require('../support/queue-manager');
const { EditorPage } = require('./editor-page');
const { HOSTILE } = require('./flow');

/* global RED -- the functions given to page.evaluate run in the editor */

describe('importing from Amlen in the editor', () => {
  let mq, red, editor, page, East;

  const button = (name) => page.locator('.ui-dialog').getByRole('button', { name, exact: true });
  const report = () => page.getByRole('region', { name: 'Report' });
  const reported = (text) => report().getByText(text).first().waitFor();
  const nodesOf = (type) =>
    page.evaluate((type) => RED.nodes.createCompleteNodeSet().filter((node) => node.type === type), type);

  async function open() {
    await editor.act('amlen-mq:import-from-amlen');
    await page.getByLabel('Amlen endpoint').fill(`127.0.0.1:${mq.amlenPort}`);
  }

  before(async () => {
    mq = await startSandbox({ mqsc: 'DEFINE QLOCAL(ORDERS)' });
    await mq.restrict({ logins: { bridge: 'secret' } });
    East = {
      QueueManagerName: 'QM1',
      ConnectionName: mq.connectionName,
      ChannelName: 'DEV.APP.SVRCONN',
      ChannelUserName: 'bridge',
      ChannelUserPassword: 'secret',
    };
    red = await startNodeRed({ flow: [{ id: 'note', type: 'comment' }], env: standInEnv() });
    editor = await EditorPage.launch(red.url);
    page = editor.page;
    await editor.load();
  });

  afterEach(async () => {
    assert.deepEqual(editor.complaints.splice(0), []);
    assert.equal(await page.locator('img[hostile]').count(), 0);
  });

  after(() => Promise.all([editor?.close(), red?.stop(), mq?.stop()]));

  it('opens from the menu, names the line of a mistake, and changes nothing when cancelled', async () => {
    await page.locator('#red-ui-header-button-sidemenu').click();
    await page.getByText('Import from Amlen').click();
    await page.getByLabel('Configuration', { exact: true }).fill('{\n"DestinationMappingRule": {\n"R" 1 }}');
    await reported(/line 3/i);
    assert.equal(await button('Import').isDisabled(), true);
    await button('Cancel').click();
    assert.equal(await editor.isDirty(), false);
  });

  it('is off for a user who may not deploy', async () => {
    await page.evaluate(() => {
      const { hasPermission } = RED.user;
      RED.user.hasPermission = (permission) => permission !== 'flows.write';
      globalThis.restorePermissions = () => (RED.user.hasPermission = hasPermission);
    });
    await open();
    await page
      .getByLabel('Configuration', { exact: true })
      .fill(JSON.stringify(configuration({ R: rule(1, 'a', 'Q') })));
    await reported(/only a user who may deploy/);
    assert.deepEqual(
      [await button('Import').isDisabled(), await button('Download report').isDisabled()],
      [true, false],
    );
    await button('Cancel').click();
    await page.evaluate(() => globalThis.restorePermissions());
  });

  it('takes files as Windows saves them, on standby, and runs a rule after its cut-over', async () => {
    const file = (name, value) => ({
      name,
      mimeType: 'application/json',
      buffer: Buffer.from(`\ufeff${JSON.stringify(value, null, 2).replaceAll('\n', '\r\n')}`, 'utf16le'),
    });
    await open();
    await page
      .locator('.amlen-mq-import input[type=file]')
      .setInputFiles([
        file('rules.json', { DestinationMappingRule: { [HOSTILE]: rule(12, 'ORDERS', 'DemoQueue') } }),
        file('connections.json', { QueueManagerConnection: { East } }),
      ]);
    await reported('Read 1 rule and 1 connection.');
    assert.match(
      await report().innerText(),
      /Every rule is set to exactly once.*\nDEFINE QLOCAL\('AMLEN.MQ.STATE'\)/s,
    );
    const [wide, narrow] = await report()
      .locator('pre')
      .evaluate((pre) =>
        ['2000px', '100px', ''].map((width) => {
          pre.style.width = width;
          return pre.scrollHeight;
        }),
      );
    assert.equal(narrow, wide, 'no line of MQSC is wrapped');
    const [download] = await Promise.all([page.waitForEvent('download'), button('Download report').click()]);
    assert.match(fs.readFileSync(await download.path(), 'utf8'), /Clear Standby[^]*Way back/);

    await button('Import').click();
    const [{ id, standby }] = await nodesOf('mapping-rule');
    assert.equal(standby, true);
    await page.locator(`.red-ui-flow-node-group[id="${id}"]`).waitFor();
    await mq.put('ORDERS', [{ data: 'order' }]);
    await editor.deploy();
    await red.status(id, /standby/);
    assert.deepEqual([await mq.depth('ORDERS'), await mq.connections()], [1, []]);
    assert.doesNotMatch(fs.readFileSync(`${red.userDir}/flows.json`, 'utf8'), /secret/);

    await editor.open(id);
    await editor.field('standby').uncheck();
    await editor.done();
    await editor.deploy();
    await red.until(async () => (await mq.amlenDepth('DemoQueue')) === 1 && (await mq.depth('ORDERS')) === 0);
  });

  it('reads a running Amlen, says when its login is refused, and shares the servers that the flow has', async () => {
    const admin = await startAmlenAdmin({ user: 'admin', password: 'right' });
    admin.configuration = configuration(
      { Prices: rule(1, 'prices', 'DEV.QUEUE.1') },
      {
        QueueManagerConnection: { East },
      },
    );
    try {
      await open();
      await page.getByText('Running Amlen').click();
      await page.getByLabel('Admin URL').fill(admin.url);
      await page.locator('.amlen-mq-import').getByLabel('User').fill('admin');
      await page.getByLabel('Password').fill('wrong');
      await button('Read').click();
      await reported(/Check the admin user and password/);
      assert.match(editor.complaints.splice(0).join(), /^Failed to load resource.*amlen-configuration$/);
      await page.getByLabel('Password').fill('right');
      await button('Read').click();
      await reported('Read 1 rule and 1 connection.');
      await button('Import').click();
      const counts = await Promise.all(['mapping-rule', 'mq-connection', 'amlen-broker'].map(nodesOf));
      assert.deepEqual([counts.map(({ length }) => length), admin.writes], [[2, 1, 1], []]);
    } finally {
      await admin.stop();
    }
  });
});
