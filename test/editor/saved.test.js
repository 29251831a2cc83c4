const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const mqtt = require('mqtt');
const { amlenIn, amlenOut, bodyOf, fn, mqIn, mqOut, numbered, probe, row } = require('../e2e/rig');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { startSandbox } = require('../support/queue-manager');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');
const { ADMIN_AUTH, logIn } = require('./login');

const SECRET = 'card 4111';
const BACKLOG = [HOSTILE, Buffer.from([0, 1, 255]), ...numbered(43, 3)].map((data) => Buffer.from(data));

// One story on one page: each test goes on from where the one before it left the messages.
describe('saved messages in the sidebar [long]', () => {
  let mq, red, editor, page, operator, publisher;

  const list = (selector = '') => page.locator(`.amlen-mq-saved-list ${selector}`);
  const card = (owner) => list(`[data-owner="${owner}"]`);
  const dialog = (selector = '') => page.locator(`.amlen-mq-dialog ${selector}`);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const inspect = (owner) => card(owner).getByRole('button', { name: 'Inspect' }).click();
  const closed = () => dialog().waitFor({ state: 'detached' });
  const firstSet = async () => (await operator.do('figures')).saved.sets[0];

  async function sendTo(id) {
    await press('Send…');
    await page.getByLabel('Send to').selectOption(id);
  }

  /** Restarts the flow while the payloads wait in the out-node whose queue is shut. */
  async function strand(...payloads) {
    const count = red.messages('passed').length + payloads.length;
    red.inject('source', ...payloads.map((payload) => ({ payload })));
    await red.until(() => red.messages('passed').length === count);
    await red.deploy([], 'reload');
  }

  before(async () => {
    const queues = ['ORDERS', 'ASIDE', 'CARDS', "'orders'"].map((name) => `DEFINE QLOCAL(${name})`);
    mq = await startSandbox({ mqsc: [...queues, 'DEFINE QLOCAL(SHUT) PUT(DISABLED)'].join('\n') });
    const rule = (id, name, source, destination) => ({
      id,
      type: 'mapping-rule',
      name,
      ruleType: 1,
      source,
      destination,
      wires: [['out']],
    });
    const flow = [
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: mq.amlenPort },
      { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: mq.connectionName },
      amlenIn({ wires: [['orders', 'other']] }),
      rule('other', 'Other', 'other', 'ORDERS'),
      rule('orders', HOSTILE, 'orders', 'ORDERS'),
      ...row(
        mqIn({ id: 'picky-in' }),
        { ...rule('picky', 'Picky', 'orders', 'picked'), ruleType: 3, maxAttempts: 1, wires: [['fussy']] },
        fn('fussy', 'throw new Error("not to my taste");'),
        amlenOut({ id: 'picked' }),
      ),
      mqOut(),
      fn('source', 'return msg;', { wires: [['shut', 'passed']] }),
      probe('passed'),
      mqOut({ id: 'shut', name: 'Shut', kind: 'queue', destination: 'SHUT' }),
      ...row(
        mqIn({ id: 'cards', kind: 'queue', source: 'CARDS', maxAttempts: 1 }),
        fn('check', 'throw new Error(`cannot charge ${msg.payload}`);'),
        mqOut({ id: 'charged', kind: 'queue', destination: 'ASIDE' }),
      ),
    ];
    // The test's own calls have no token.
    const settings = {
      adminAuth: { ...ADMIN_AUTH, default: { permissions: '*' } },
      amlenMq: { maxSavedMiB: 1 },
    };
    red = await startNodeRed({ flow, settings });
    operator = new Operator(red);
    [editor, publisher] = await Promise.all([
      EditorPage.launch(red.url),
      mqtt.connectAsync({ host: '127.0.0.1', port: mq.amlenPort }),
    ]);
    page = editor.page;
    await editor.loadSidebar(red.url, await logIn(red, 'operator'));
  });

  afterEach(async () => {
    assert.deepEqual(editor.complaints.splice(0), []);
    assert.equal(await page.locator('img[hostile]').count(), 0);
  });

  after(async () => {
    publisher?.end(true);
    await editor?.close();
    await Promise.all([red?.stop(), mq?.stop()]);
  });

  it('shows nothing until a deleted rule leaves a backlog, as the notice said it would', async () => {
    await shows(page.locator('[data-id="orders"] .amlen-mq-state'), 'running');
    await shows(
      page.locator('.amlen-mq-sidebar summary > span:nth-child(2):visible'),
      'Rules\nOther in-nodes',
    );
    await operator.do('pause', { rule: 'orders' });
    for (const data of BACKLOG) await publisher.publishAsync('orders', data, { qos: 1 });

    await editor.delete('orders');
    await shows(
      page.locator('.amlen-mq-backlog-notice'),
      /Its backlog is saved, and listed in the sidebar\.$/,
    );
    await editor.deploy();
    await shows(
      card('orders'),
      /^A<img hostile>\s+rule\s+Waiting for an operator\s+Inspect\s+45 messages, [\d.]+ KiB\s+saved .*\s+They were waiting when the rule was deleted\.$/,
    );
    await shows(list('.amlen-mq-use'), /^[\d.]+ KiB of 1 MiB$/);
    await page.locator('.amlen-mq-backlog-notice').waitFor({ state: 'detached' });
  });

  it('shows them decoded, a page at a time', async () => {
    const excerpts = dialog('.amlen-mq-excerpt');
    await inspect('orders');
    await shows(dialog('.amlen-mq-place'), '1 to 20');
    await dialog('summary').nth(0).click();
    await dialog('summary').nth(1).click();
    await shows(dialog('.amlen-mq-body:visible'), /^A<img hostile>\n0000 {2}00 01 ff /);
    await press('Next');
    await shows(excerpts, numbered(20, 21).join('\n'));
    await press('Next');
    await shows(excerpts, numbered(5, 41).join('\n'));
    assert.ok(await page.getByRole('button', { name: 'Next', exact: true }).isDisabled());
    await press('Previous');
    await shows(dialog('.amlen-mq-place'), '21 to 40');
    await shows(excerpts, numbered(20, 21).join('\n'));
  });

  it('downloads them whole, and no file if the download fails', async () => {
    let downloads = 0;
    page.on('download', () => downloads++);
    await page.route('**/amlen-mq/saved/data?*', (route) => route.abort(), { times: 1 });
    await press('Download');
    await shows(dialog('[role="alert"]'), /^Node-RED does not answer/);
    assert.match(editor.complaints.shift(), /ERR_FAILED/);

    const [download] = await Promise.all([page.waitForEvent('download'), press('Download')]);
    assert.match(download.suggestedFilename(), /^A_img_hostile_-\d{8}T\d{6}Z\.jsonl$/);
    const lines = fs
      .readFileSync(await download.path(), 'utf8')
      .trimEnd()
      .split('\n');
    assert.deepEqual(
      lines.map((line) => Buffer.from(JSON.parse(line).data, 'base64')),
      BACKLOG,
    );
    assert.equal(downloads, 1);
    await red.logged(/User "operator" downloaded the 45 saved messages/);
    await red.logged(/User "operator" read a page of the 45 saved messages/, 4);
  });

  it('sends them to a rule, where they wait out a pause, and lists with its reason each that fails', async () => {
    await operator.do('pause', { rule: 'picky' });
    await sendTo('picky');
    assert.equal(await page.getByLabel('Kind of destination').isVisible(), false);
    const consent = page.getByLabel(/no subscriber.*Send them all the same/);
    assert.ok(await consent.evaluate((box) => box.validity.valueMissing));
    await consent.check();
    await press('Send');
    await closed();
    await shows(
      card('picky'),
      /Delivered first; the rule is paused[^]*45 messages[^]*An operator sent them here/,
    );
    await operator.do('resume', { rule: 'picky' });
    await shows(
      card('picky'),
      /^Picky\s+rule\s+Waiting for an operator\s+Inspect\s+45 messages.*\s+saved .*\s+They were saved, and then could not be delivered\.$/,
    );
    await inspect('picky');
    await shows(dialog('.amlen-mq-why').first(), /not to my taste/);
    assert.equal(await dialog('.amlen-mq-why').count(), 20);
    await press('Close');
  });

  it("shows a read-only user the list, but no message, no action and no function's error text", async () => {
    await mq.put('CARDS', [{ data: SECRET }]);
    await shows(page.locator('[data-id="cards"] .amlen-mq-reason'), /cannot charge card 4111/);

    const token = await logIn(red, 'watcher');
    const watching = await EditorPage.launch(red.url);
    try {
      await watching.loadSidebar(red.url, token);
      await shows(watching.page.locator('[data-owner="picky"]'), /45 messages/);
      await watching.openRow('cards');
      await shows(watching.page.locator('[data-id="cards"] .amlen-mq-reason'), /^Held: .*"check"/);
      await watching.page
        .locator('[id="cards"] .red-ui-flow-node-status-label', { hasText: 'held' })
        .waitFor();
      await shows(watching.page.locator('.amlen-mq-live .red-ui-button:visible'), 'Show node');
      assert.ok(!(await watching.page.content()).includes(SECRET));
      assert.deepEqual(watching.complaints, []);
    } finally {
      await watching.close();
    }

    const watcher = new Operator(red, token);
    const { key, count } = await firstSet();
    for (const route of ['figures', 'metrics', 'subscriptions']) {
      const response = await watcher.call(route);
      assert.deepEqual([response.status, (await response.text()).includes(SECRET)], [200, false]);
    }
    for (const route of ['saved', 'saved/data'])
      assert.equal((await watcher.call(`${route}?key=${key}`)).status, 401);
    for (const route of ['saved/send', 'saved/discard', 'leftovers/remove', 'leftovers/forget'])
      assert.equal((await watcher.call(route, { key, count, to: 'out', server: 'any' })).status, 401);
  });

  it('sends them to an out-node with a destination, and says what is wrong with a bad one', async () => {
    await inspect('picky');
    await sendTo('out');
    assert.deepEqual(await page.getByLabel('Kind of destination').locator('option').allInnerTexts(), [
      'MQ queue',
      'MQ topic',
    ]);
    await page.getByLabel('Destination', { exact: true }).fill('NO GOOD');
    await dialog('datalist > [value="ASIDE"]').waitFor({ state: 'attached' });
    await press('Send');
    await shows(dialog('[role="alert"]'), /^The destination is not valid\. It /);
    assert.match(editor.complaints.shift(), /status of 400/);
    await page.getByLabel('Destination', { exact: true }).fill('ASIDE');
    await press('Send');
    await list().waitFor({ state: 'hidden' });
    assert.deepEqual((await mq.browse('ASIDE')).map(bodyOf), BACKLOG);
  });

  it('raises an alarm while the disk refuses them, and says when the limit is reached', async () => {
    const folder = path.join(red.userDir, 'amlen-mq-saved');
    fs.rmdirSync(folder);
    fs.writeFileSync(folder, '');
    await strand(...numbered(3).map((digit) => digit.repeat(300_000)));
    await shows(page.locator('.amlen-mq-alarm:visible'), /only in memory.* lost if Node-RED stops/);
    await shows(
      card('shut'),
      /^Shut\s+mq-out\s+Delivered as the destination takes them[^]*3 messages[^]*only in memory/,
    );
    await shows(list('.amlen-mq-use'), /^1\.\d MiB of 1 MiB\s+The limit is reached/);

    fs.rmSync(folder);
    await red.deploy([], 'reload');
    await page.locator('.amlen-mq-alarm').waitFor({ state: 'hidden' });
    assert.doesNotMatch(await card('shut').innerText(), /in memory/);
  });

  it('discards them only after a question that states their number, and never more than that', async () => {
    await inspect('shut');
    await press('Discard…');
    await shows(dialog('.amlen-mq-question > p'), /^Discard 3 saved messages of mq-out "Shut"\?/);
    await strand('unseen');
    await shows(dialog('.amlen-mq-table').first(), /4 messages/);
    await press('Discard for good');
    await shows(dialog('[role="alert"]'), /^There are 4 messages now, so nothing was done/);
    assert.match(editor.complaints.shift(), /status of 409/);

    await press('Discard…');
    await page.keyboard.press('Enter');
    await dialog('.amlen-mq-question').waitFor({ state: 'hidden' });
    await press('Discard…');
    await press('Discard for good');
    await list().waitFor({ state: 'hidden' });
    await red.logged(/User "operator" discarded the 4 saved messages of mq-out "Shut"/);
  });

  it('offers nothing more once they have been delivered', async () => {
    await strand('last');
    await inspect('shut');
    await shows(dialog('.amlen-mq-excerpt'), 'last');
    await mq.mqsc('ALTER QLOCAL(SHUT) PUT(ENABLED)');
    await shows(dialog('[role="alert"]'), 'These messages have been delivered, sent elsewhere or discarded.');
    assert.ok(await page.getByRole('button', { name: 'Send…' }).isDisabled());
    assert.deepEqual(
      (await mq.browse('SHUT')).map((message) => String(bodyOf(message))),
      ['last'],
    );
  });
});
