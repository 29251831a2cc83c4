const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const mqtt = require('mqtt');
const { amlenIn, mqIn, mqOut, amlenOut, numbered, row } = require('../e2e/rig');
const { placed, startNodeRed } = require('../support/node-red');
const { startSandbox } = require('../support/queue-manager');
const { freePort } = require('../support/wait');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');
const { ADMIN_AUTH, logIn } = require('./login');

// While Node-RED was stopped, the flow file lost three rules and the file of pauses was damaged.
describe('the sidebar after a restart [long]', () => {
  let mq, red, editor, page, pauseFile, liveServer, goneServer;

  const server = (address) => page.locator(`.amlen-mq-leftover-list [data-server="${address}"]`);
  const card = (id, selector = '') => page.locator(`.amlen-mq-sidebar [data-id="${id}"] ${selector}`);
  const press = (name, within = page) => within.getByRole('button', { name, exact: true }).click();
  const rule = (id, ruleType, source, destination, more) => ({
    id,
    type: 'mapping-rule',
    name: id,
    ruleType,
    source,
    destination,
    ...more,
  });

  before(async () => {
    mq = await startSandbox({ mqsc: 'DEFINE QLOCAL(IN)\nDEFINE QLOCAL(OUT)' });
    const gonePort = await freePort();
    [liveServer, goneServer] = [mq.amlenPort, gonePort].map((port) => `localhost:${port}`);
    const kept = [
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: mq.amlenPort },
      { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: mq.connectionName },
      ...row(mqIn({ id: 'from' }), rule('down', 3, 'IN', 'down'), amlenOut({ id: 'to' })),
      ...row(
        amlenIn({ id: 'news', kind: 'topic', source: 'news' }),
        rule('after', 1, 'news', 'OUT'),
        mqOut(),
      ),
    ];
    const toOut = { wires: [['out']] };
    const lost = [
      { id: 'gone', type: 'amlen-broker', host: '127.0.0.1', port: gonePort },
      amlenIn({ wires: [['orders']] }),
      rule('orders', 1, 'orders', 'OUT', { ...toOut, name: HOSTILE }),
      amlenIn({ id: 'goneIn', broker: 'gone', wires: [['one', 'two']] }),
      ...['one', 'two'].map((id) => rule(id, 1, id, 'OUT', toOut)),
    ];
    const settings = { adminAuth: { ...ADMIN_AUTH, default: { permissions: '*' } } };
    red = await startNodeRed({ flow: [...kept, ...lost], settings });
    await red.running('orders', 'news');
    await red.until(() => red.subscriptions().length === 4);
    await red.halt();

    const publisher = await mqtt.connectAsync({ host: '127.0.0.1', port: mq.amlenPort });
    for (const text of numbered(5)) await publisher.publishAsync('orders', text, { qos: 1 });
    await publisher.endAsync();
    fs.writeFileSync(path.join(red.userDir, 'flows.json'), JSON.stringify(placed(kept)));
    pauseFile = path.join(red.userDir, 'amlen-mq-pauses.json');
    fs.writeFileSync(pauseFile, '{"down": {"at"');
    [editor] = await Promise.all([EditorPage.launch(), red.start()]);
    page = editor.page;
  });

  afterEach(async () => {
    assert.deepEqual(editor.complaints.splice(0), []);
    assert.equal(await page.locator('img[hostile]').count(), 0);
  });

  after(async () => {
    await editor?.close();
    await Promise.all([red?.stop(), mq?.stop()]);
  });

  it('lists the leftover subscriptions by server, with reason and cure, and with no action for a read-only user', async () => {
    await editor.loadSidebar(red.url, await logIn(red, 'watcher'));
    await shows(
      server(liveServer),
      /This one belongs to no node of this flow\. Restore its node\.[^]*A<img hostile>: orders$/,
    );
    await shows(server(goneServer), /Each of these belongs to no node[^]*nr-gone-one[^]*nr-gone-two/);
    await editor.openRow('down');
    await shows(page.locator('.amlen-mq-live .red-ui-button:visible'), 'Show node');
  });

  it('saves the backlog of one and removes it', async () => {
    await editor.loadSidebar(red.url, await logIn(red, 'operator'));
    await press('Save and remove…', server(liveServer));
    await press('Save and remove');
    await server(liveServer).waitFor({ state: 'detached' });
    await shows(page.locator('[data-owner="orders"]'), /Waiting for an operator[^]*\b5 messages/);
    await red.logged(/Removed the MQTT session .* and saved its 5 waiting messages/);
  });

  it('forgets a server only after saying what that means', async () => {
    await press('Forget this server…', server(goneServer));
    await shows(
      page.locator('.amlen-mq-dialog'),
      /forgets 2 leftover subscriptions on localhost[^]*saves no backlog[^]*blocks publishers/,
    );
    await page.keyboard.press('Enter');
    await page.locator('.amlen-mq-dialog').waitFor({ state: 'detached' });
    assert.equal(red.subscriptions().length, 3);
    await press('Forget this server…', server(goneServer));
    await press('Forget');
    await page.locator('.amlen-mq-leftover-list').waitFor({ state: 'hidden' });
    assert.deepEqual(
      red.subscriptions().map(({ owner }) => owner),
      ['news'],
    );
  });

  it('says that the damaged file has paused what reads, and resumes only what it is told to', async () => {
    const inDoubt = /^Paused: the file of pauses could not be read\. If it should run, resume it/;
    for (const id of ['down', 'news', 'after']) await editor.openRow(id);
    for (const id of ['down', 'news']) await shows(card(id, '.amlen-mq-reason'), inDoubt);
    assert.doesNotMatch(await card('down').innerText(), /Paused at/);
    assert.doesNotMatch(await card('after').innerText(), /pause|resume/i);
    await press('Resume', card('down'));
    await shows(card('down', '.amlen-mq-state'), 'running');
    await shows(card('news', '.amlen-mq-reason'), inDoubt);
  });

  it('shows why a pause has failed, until one succeeds', async () => {
    fs.rmSync(pauseFile);
    fs.mkdirSync(pauseFile);
    await press('Pause', card('down'));
    await shows(
      card('down', '[role="alert"]'),
      /^The pause failed\. That cannot be recorded in amlen-mq-pauses\.json .* Free some space/,
    );
    assert.match(editor.complaints.shift(), /status of 507/);
    await mq.put('IN', [{ data: 'crosses' }]);
    await shows(card('down', '[data-figure="committed"] dd'), '1');
    assert.ok(await card('down', '[role="alert"]').isVisible());

    fs.rmdirSync(pauseFile);
    await press('Pause', card('down'));
    await shows(card('down', '.amlen-mq-state'), 'paused');
    assert.equal(await card('down', '[role="alert"]').isVisible(), false);
  });
});
