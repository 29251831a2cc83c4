const assert = require('node:assert/strict');
const fs = require('node:fs');
const { amlenIn, amlenOut, fn, mqIn, mqOut, row } = require('../e2e/rig');
const { placed, startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { startSandbox } = require('../support/queue-manager');
const { until } = require('../support/wait');
const { Canvas } = require('./canvas');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');
const { ADMIN_AUTH, logIn } = require('./login');

/* global RED -- the functions given to the page run in the editor */

// One story on one page: each test goes on from where the one before it left the flow.
describe('the sidebar', () => {
  let mq, red, editor, page, canvas, token, rule, reader, writer;

  const inSidebar = (selector) => page.locator(`.amlen-mq-sidebar ${selector}`);
  const card = (selector) => inSidebar(`[data-id="${rule}"] ${selector}`);
  const figure = (name) => card(`[data-figure="${name}"] dd`);
  const press = (name) => page.getByRole('button', { name, exact: true }).click();
  const messages = (count) => Array.from({ length: count }, (_, index) => ({ data: `order ${index}` }));

  async function dropEnd(type, x, y) {
    const id = await canvas.drop(type, x, y);
    await editor.open(id);
    if (type.startsWith('mq')) await editor.field('connection').selectOption('qm');
    else await editor.field('broker').selectOption('broker');
    await editor.done();
    return id;
  }

  async function fillRule(name, type, source, destination) {
    await editor.field('name').fill(name);
    await editor.part('from').selectOption({ label: type[0] });
    await editor.part('to').selectOption({ label: type[1] });
    await editor.field('source').fill(source);
    await editor.field('destination').fill(destination);
  }

  /** Puts a message that cannot be read, with no backout queue to take it, and opens it. */
  async function holdAndInspect(text) {
    await mq.put('ORDERS', [{ data: text, md: { Format: 'MQHRF2' } }]);
    await press('Inspect held message');
    await shows(page.locator('.amlen-mq-body'), text);
  }

  before(async () => {
    mq = await startSandbox({ mqsc: 'DEFINE QLOCAL(ORDERS)\nDEFINE QLOCAL(ASIDE)' });
    const flow = [
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: mq.amlenPort },
      { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: mq.connectionName },
      {
        id: 'topic',
        type: 'cluster-topic',
        connection: 'qm',
        topicName: 'NEWS',
        topicString: 'news',
        cluster: 'DEMO',
      },
      { id: 'note', type: 'comment', name: 'Orders' },
    ];
    red = await startNodeRed({ flow, settings: { adminAuth: ADMIN_AUTH, amlenMq: { publicHealth: true } } });
    [token, editor] = await Promise.all([logIn(red, 'operator'), EditorPage.launch(red.url)]);
    page = editor.page;
    canvas = new Canvas(page);
    await editor.loadSidebar(red.url, token);
  });

  afterEach(async () => {
    assert.deepEqual(editor.complaints.splice(0), []);
    assert.equal(await page.locator('img[hostile]').count(), 0);
  });

  after(async () => {
    await editor?.close();
    await Promise.all([red?.stop(), mq?.stop()]);
  });

  it('counts the messages of a rule that is dragged in, filled in, wired and deployed', async () => {
    await shows(inSidebar('.amlen-mq-count'), '0 of 64 rules');
    reader = await dropEnd('mq-in', 100, 150);
    rule = await canvas.drop('mapping-rule', 350, 150);
    writer = await dropEnd('amlen-out', 600, 150);
    await editor.open(rule);
    await fillRule(HOSTILE, ['MQ queue', 'Amlen topic'], 'NO GOOD', 'orders');
    assert.match((await editor.problems('error', 'source')).join(), /^Source /);
    await editor.field('source').fill('ORDERS');
    await editor.done();

    await shows(inSidebar('.amlen-mq-problem-list'), /3 errors[^]*Output 1 is not wired/);
    for (const id of [reader, rule, writer]) await canvas.triangle(id).waitFor();
    await canvas.wire(reader, rule);
    await canvas.wire(rule, writer);
    for (const id of [reader, rule, writer]) await canvas.triangle(id).waitFor({ state: 'hidden' });
    await inSidebar('.amlen-mq-problem-list').waitFor({ state: 'hidden' });
    await shows(inSidebar('.amlen-mq-count'), '0 of 64 rules, 1 on the canvas');

    await page.locator('#red-ui-header-button-deploy').click();
    await shows(card('.amlen-mq-state'), 'running');
    await shows(inSidebar('.amlen-mq-count'), '1 of 64 rules');
    await shows(card('.amlen-mq-name'), HOSTILE);
    await editor.openRow(rule);
    await mq.put('ORDERS', messages(25));
    await shows(figure('committed'), '25');
    await shows(figure('latency'), /^[\d.]+ m?s$/);
    await shows(card('.amlen-mq-rate'), /^[\d.]*[1-9][\d.]*\/s$/);
    assert.match(await card('polyline').getAttribute('points'), /,1\.0\b/);
  });

  it('marks both rules of a loop, and only the newer of two namesakes, before a deploy', async () => {
    const [from, back, to] = [
      await dropEnd('amlen-in', 100, 300),
      await canvas.drop('mapping-rule', 350, 300),
      await dropEnd('mq-out', 600, 300),
    ];
    await canvas.wire(from, back);
    await canvas.wire(back, to);
    await editor.open(back);
    await fillRule(HOSTILE, ['Amlen topic', 'MQ queue'], 'orders', 'ORDERS');
    await editor.done();
    await shows(inSidebar('.amlen-mq-problem-list'), /is already used by another rule/);
    assert.match((await editor.errors(back)).join(), /is already used by another rule/);
    assert.deepEqual(await editor.errors(rule), []);

    await editor.open(back);
    await editor.field('name').fill('Back');
    await editor.done();
    await canvas.triangle(rule).waitFor();
    for (const id of [rule, back]) assert.match((await editor.errors(id)).join(), /makes a loop/);
    await shows(inSidebar('.amlen-mq-problem-list'), /makes a loop/);

    for (const id of [from, back, to]) await editor.delete(id);
    await canvas.triangle(rule).waitFor({ state: 'hidden' });
    await editor.deploy();
  });

  it('says how a cluster topic stands with its queue manager', () =>
    shows(inSidebar('[data-id="topic"]'), /NEWS\s+missing[^]*QM1 does not hold it/));

  it("reveals a rule's node, and filters", async () => {
    await press('Show node');
    // It flashes, and the mark is false once that is over.
    await page.waitForFunction((id) => RED.nodes.node(id).highlighted !== undefined, rule);
    await page.getByLabel('Filter the rules').pressSequentially('held');
    await shows(inSidebar('.amlen-mq-empty'), 'Nothing matches the filter.');
    await page.getByLabel('Filter the rules').press('Escape');
    await card('.amlen-mq-name').waitFor();
  });

  it('pauses and resumes with no deploy, and shows the backlog meanwhile', async () => {
    await press('Pause');
    await shows(card('.amlen-mq-muted'), /^Paused by operator at /);
    await mq.put('ORDERS', messages(7));
    await shows(figure('backlog'), '7');
    await press('Resume');
    await shows(figure('committed'), '32');
    assert.equal(await editor.isDirty(), false);
  });

  it('downloads the message that holds a rule, and discards it only after asking', async () => {
    await holdAndInspect(HOSTILE);
    const [download] = await Promise.all([page.waitForEvent('download'), press('Download')]);
    assert.equal(fs.readFileSync(await download.path(), 'utf8'), HOSTILE);
    const [id] = /ID:\w{48}/.exec(await page.locator('.amlen-mq-dialog').innerText());

    await press('Discard…');
    await page.keyboard.press('Enter');
    await page.locator('.amlen-mq-question').waitFor({ state: 'hidden' });
    assert.equal(await mq.depth('ORDERS'), 1);
    await press('Discard…');
    await press('Discard for good');
    await shows(figure('discarded'), '1');
    await red.logged(new RegExp(`User "operator" discarded the message "${id}"`));
    await until(async () => (await mq.depth('ORDERS')) === 0);
  });

  it('closes on Escape in a field, and leaves the message', async () => {
    await holdAndInspect('stays');
    await press('Move…');
    await page.keyboard.press('Escape');
    await page.locator('.amlen-mq-dialog').waitFor({ state: 'detached' });
    const colleague = new Operator(red, token);
    await colleague.do('held/discard', { key: await colleague.heldKey(rule) });
    await shows(card('.amlen-mq-state'), 'running');
  });

  it('says why a move is refused, and then moves the message', async () => {
    await holdAndInspect('misplaced');
    await press('Move…');
    await page.getByLabel('MQ queue', { exact: true }).fill('MISSING');
    await press('Move');
    await shows(page.locator('.amlen-mq-dialog [role="alert"]'), /2085.*MISSING/);
    assert.match(editor.complaints.shift(), /status of 409/);
    await page.getByLabel('MQ queue', { exact: true }).fill('ASIDE');
    await press('Move');
    await shows(figure('deadLettered'), '1');
    assert.equal(await mq.depth('ASIDE'), 1);
  });

  it('says that a retry has failed, and can still act on the message', async () => {
    await holdAndInspect('hopeless');
    await press('Retry');
    await shows(page.locator('.amlen-mq-dialog [role="alert"]'), /^The retry failed, and the message holds/);
    assert.equal(await page.locator('.red-ui-notification', { hasText: 'retried' }).count(), 0);
    await press('Discard…');
    await press('Discard for good');
    await shows(figure('discarded'), '3');
    await shows(card('.amlen-mq-state'), 'running');
  });

  it('offers nothing more for a message that has gone, though another holds the rule', async () => {
    await holdAndInspect('seen');
    await mq.put('ORDERS', [{ data: 'unseen', md: { Format: 'MQHRF2' } }]);
    const colleague = new Operator(red, token);
    await colleague.do('held/discard', { key: await colleague.heldKey(rule) });
    await shows(page.locator('.amlen-mq-dialog [role="alert"]'), 'This message no longer holds the rule.');
    assert.ok(await page.getByRole('button', { name: 'Discard…' }).isDisabled());
    await press('Close');
  });

  it('lets a user who may only read see the figures, and nobody else anything', async () => {
    const watcherToken = await logIn(red, 'watcher');
    const [watcher, stranger] = [new Operator(red, watcherToken), new Operator(red)];
    const key = await watcher.heldKey(rule);
    assert.equal((await watcher.call('metrics')).status, 200);
    assert.equal((await watcher.refused('health', undefined, 503)).problems[0].id, rule);
    assert.deepEqual(await stranger.refused('health', undefined, 503), { status: 'failing' });
    assert.equal((await new Operator(red, 'wrong').call('health')).status, 401);
    for (const path of ['figures', 'metrics']) assert.equal((await stranger.call(path)).status, 401);
    for (const path of ['held', 'held/data'])
      assert.equal((await watcher.call(`${path}?key=${key}`)).status, 401);
    for (const path of ['pause', 'resume', 'held/retry', 'held/move', 'held/discard'])
      assert.equal((await watcher.call(path, { rule, key, target: 'ASIDE' })).status, 401);

    await editor.loadSidebar(red.url, watcherToken);
    await shows(card('.amlen-mq-state'), 'held');
    await editor.openRow(rule);
    await shows(card('.red-ui-button:visible'), 'Show node');
  });

  it('says when its figures are no longer live', async () => {
    await page.route('**/amlen-mq/figures?*', (route) => route.abort());
    await shows(inSidebar('[role="alert"]'), /^The figures are not live\. Node-RED does not answer/);
    assert.match(editor.complaints.splice(0).join(), /ERR_FAILED/);
    await page.unrouteAll();
  });

  describe("with 20 rules on a laptop's screen", () => {
    const sites = Array.from({ length: 18 }, (_, index) => `Site${index + 1}`);
    const rowOf = (id) => inSidebar(`[data-id="${id}"] .amlen-mq-rule-row`);
    const names = () => inSidebar('.amlen-mq-rule-row:visible .amlen-mq-name');
    const stateOf = (id) => rowOf(id).locator('.amlen-mq-state');
    const pointAway = () => page.mouse.move(400, 400);
    let operator;

    before(async () => {
      await mq.mqsc('DEFINE QLOCAL(WORK)\nDEFINE QLOCAL(VANS) BOQNAME(ASIDE)');
      const ruleOf = (id, ruleType, source, destination, more) => ({
        id,
        type: 'mapping-rule',
        name: id,
        ruleType,
        source,
        destination,
        ...more,
      });
      const check = fn('check', "if (context.get('seen')) return msg; context.set('seen', 1); throw 'new';");
      const flow = [
        { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: mq.amlenPort },
        { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: mq.connectionName },
        amlenIn({ id: 'sites', wires: [sites] }),
        ...sites.map((id) => ruleOf(id, 1, id, 'ASIDE', { wires: [['toMq']] })),
        mqOut({ id: 'toMq' }),
        mqIn({ wires: [['Work', 'Vans']] }),
        ruleOf('Vans', 3, 'VANS', 'vans', { wires: [['out']] }),
        ...row(ruleOf('Work', 3, 'WORK', 'work', { maxAttempts: 1 }), check, amlenOut()),
      ];
      operator = new Operator(red, token);
      const headers = { ...operator.headers, 'Content-Type': 'application/json' };
      await page.goto('about:blank');
      await fetch(`${red.url}/flows`, { method: 'POST', headers, body: JSON.stringify(placed(flow)) });
      await page.setViewportSize({ width: 1366, height: 650 });
      await editor.loadSidebar(red.url, token);
      await red.running('Work', 'Vans', ...sites);
    });

    it('shows them all with no scrolling, trouble first, below the depth of the backout queue', async () => {
      await operator.do('pause', { rule: 'Site9' });
      await mq.put('WORK', messages(1));
      const running = [...sites.filter((id) => id !== 'Site9'), 'Vans'];
      await shows(names(), ['Work', 'Site9', ...running].join('\n'));
      await shows(inSidebar('.amlen-mq-dead-letter-list summary'), /\b1 message$/);
      const [view, last] = [
        await inSidebar('.amlen-mq-scroll').boundingBox(),
        await rowOf('Vans').boundingBox(),
      ];
      assert.ok(last.y + last.height <= view.y + view.height);

      await editor.openRow('Vans');
      await shows(inSidebar('[data-id="Vans"] .amlen-mq-dead-letters'), 'Backout queue ASIDE: 1 message.');
      await rowOf('Vans').click();
    });

    it('opens a dead-letter queue in the browser, which says if the depth counts more than it shows', async () => {
      const hang = await mq.inject({ verb: 'MQCMIT', action: 'hang', object: 'ASIDE' });
      const put = operator.do('queues/put', { connection: 'qm', queue: 'ASIDE', message: { text: 'late' } });
      await red.until(() => hang.hits());
      await inSidebar('.amlen-mq-dead-letter-list summary').click();
      await shows(inSidebar('[data-queue="ASIDE"]'), /On QM1@/);
      await inSidebar('[data-queue="ASIDE"]').getByRole('button', { name: 'Browse' }).click();
      await shows(page.locator('.amlen-mq-browser [aria-selected="true"][data-queue]'), /^ASIDE/);
      await shows(page.locator('.amlen-mq-message-list'), /^The depth counts 1 more message.*1 to 1 of 1/s);
      await hang.remove();
      await put;
      await page.getByRole('button', { name: 'Close', exact: true }).click();
      await inSidebar('.amlen-mq-dead-letter-list summary').click();
    });

    it('filters by a reason', async () => {
      await page.getByLabel('Filter the rules').pressSequentially('cannot be moved');
      await shows(names(), 'Work');
      await page.getByLabel('Filter the rules').press('Escape');
      await rowOf('Vans').waitFor();
    });

    it('keeps the row under the pointer in place, whatever changes above it, until the pointer leaves', async () => {
      await rowOf('Site3').hover();
      const place = await rowOf('Site3').boundingBox();
      await operator.do('pause', { rule: 'Site12' });
      await shows(stateOf('Site12'), 'paused');
      assert.deepEqual(await rowOf('Site3').boundingBox(), place);

      await page.route('**/amlen-mq/figures?*', (route) => route.abort());
      for (const state of ['visible', 'hidden']) {
        await inSidebar('.amlen-mq-failure').waitFor({ state });
        assert.ok(Math.abs((await rowOf('Site3').boundingBox()).y - place.y) <= 1, state);
        await page.unrouteAll();
      }
      assert.match(editor.complaints.splice(0).join(), /ERR_FAILED/);
      await pointAway();
      await shows(names(), /^Work\nSite9\nSite12\nSite1\n/);
    });

    it('keeps the focus in a row that moves, or no longer matches the filter', async () => {
      await rowOf('Site5').press('Enter');
      await page.keyboard.press('Tab');
      await page.keyboard.press('Enter');
      await shows(names(), /^Work\nSite5\nSite9\n/);
      await shows(inSidebar('[data-id="Site5"] :focus'), 'Resume');

      await page.getByLabel('Filter the rules').pressSequentially('paused');
      await shows(names(), 'Site5\nSite9\nSite12');
      await page.getByRole('button', { name: 'Resume' }).press('Enter');
      await shows(names(), 'Site9\nSite12\nSite5');
      await shows(inSidebar('[data-id="Site5"] :focus'), 'Pause');
      await page.getByLabel('Filter the rules').press('Escape');
    });

    it('says that a retry has delivered the message', async () => {
      await editor.openRow('Work');
      await press('Inspect held message');
      await press('Retry');
      await shows(page.locator('.red-ui-notification-success'), /was retried\. It is delivered\./);
    });
  });
});
