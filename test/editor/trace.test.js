const assert = require('node:assert/strict');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { startSandbox } = require('../support/queue-manager');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');
const { ADMIN_AUTH, logIn } = require('./login');

describe('the trace in the sidebar', () => {
  let mq, red, editor, page;

  const inDialog = (name) => page.locator(`.amlen-mq-trace-${name}`);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();

  async function search(text, count) {
    await page.getByLabel('Business key, message id or trace id').fill(text);
    await page.keyboard.press('Enter');
    await shows(inDialog('count'), count);
  }

  before(async () => {
    const queues = ['ORDERS', 'BILLS', 'DEAD'].map((name) => `DEFINE QLOCAL(${name})`);
    mq = await startSandbox({ mqsc: [...queues, 'DEFINE QLOCAL(OUT) MAXMSGL(900)'].join('\n') });
    const reader = (id, more) => ({
      id,
      type: 'mq-in',
      connection: 'qm',
      kind: 'queue',
      source: id,
      wires: [['out']],
      ...more,
    });
    const flow = [
      { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: mq.connectionName },
      reader('ORDERS', { traceKey: 'payload.order.id', deadLetter: 'DEAD' }),
      reader('BILLS'),
      { id: 'out', type: 'mq-out', connection: 'qm', kind: 'queue', destination: 'OUT' },
    ];
    red = await startNodeRed({ flow, settings: { adminAuth: ADMIN_AUTH } });
    const order = (id, note) => ({ data: JSON.stringify({ order: { id, note } }) });
    await mq.put('ORDERS', [order(4711), order(4712, 'x'.repeat(1000)), order(HOSTILE)]);
    await mq.put('BILLS', [{ data: 'a bill' }]);
    const token = await logIn(red, 'operator');
    const operator = new Operator(red, token);
    editor = await EditorPage.launch(red.url);
    page = editor.page;
    await editor.loadSidebar(red.url, token);
    await red.until(
      async () => (await operator.do('trace')).messages.filter(({ endedAt }) => endedAt).length === 4,
    );
  });

  afterEach(async () => {
    assert.deepEqual(editor.complaints.splice(0), []);
    assert.equal(await page.locator('img[hostile]').count(), 0);
  });

  after(async () => {
    await editor?.close();
    await Promise.all([red?.stop(), mq?.stop()]);
  });

  it('opens on the recent messages of all rules, with their keys as text', async () => {
    await press('Trace');
    await shows(inDialog('count'), 'Found 4 of 4 messages.');
    assert.deepEqual((await inDialog('key').allTextContents()).sort(), ['4711', '4712', HOSTILE, '–']);
  });

  it('says where order 4711 went, and logs who asked', async () => {
    await search('4711', 'Found 1 of 4 messages.');
    const { md } = (await mq.browse('OUT')).find(({ data }) => data.includes('4711'));
    await shows(inDialog('route'), 'ORDERS → OUT');
    assert.ok(
      (await inDialog('entry').innerText()).includes(`queue OUT at QM1\nas ID:${md.MsgId.toString('hex')}`),
    );
    await red.logged(/User "operator" searched the trace for "4711"/);
  });

  it('says what a search that finds nothing could not have found', async () => {
    await search('4713', 'Found none of 4 messages.');
    assert.match(
      await page.locator('.amlen-mq-trace').innerText(),
      /every message since .*No trace key is set on BILLS\./,
    );
  });

  it('narrows to a rule, and to trouble', async () => {
    await search('', 'Found 4 of 4 messages.');
    await page.getByLabel('Rule', { exact: true }).selectOption('ORDERS');
    await shows(inDialog('count'), 'Found 3 of 3 messages.');
    await page.getByLabel('Only trouble').check();
    await shows(inDialog('count'), 'Found 1 of 3 messages.');
    assert.match(
      await inDialog('entry').innerText(),
      /Dead-lettered.*MQRC_MSG_TOO_BIG_FOR_Q.*Moved to\s+DEAD/s,
    );
    await press('Close');
  });

  it("refuses the whole payload as a key in a node's dialog", async () => {
    await editor.open('BILLS');
    await editor.field('traceKey').fill('payload');
    assert.match((await editor.problems('error', 'traceKey')).join(), /keeps no bodies/);
    await editor.cancel();
  });

  it('is refused to a user who may only read', async () => {
    const response = await new Operator(red, await logIn(red, 'watcher')).call('trace?find=4711');
    assert.equal(response.status, 401);
  });
});
