const assert = require('node:assert/strict');
const fs = require('node:fs');
const { amlenIn, amlenOut, fn, mqIn, mqOut, numbered, row } = require('../e2e/rig');
const { startAmlenAdmin } = require('../support/amlen-admin');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { startSandbox } = require('../support/queue-manager');
const { freePort, until } = require('../support/wait');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');
const { ADMIN_AUTH, logIn } = require('./login');
const { deadLetter, withProperties } = require('./queue-fixtures');

const DLQ = 'DEV.DEAD.LETTER.QUEUE';
const MQSC = [
  ...['ORDERS', 'ASIDE', 'MIXED', 'INVOICES', 'LIVE', 'LIVE.OUT', 'STUCK'].map(
    (name) => `DEFINE QLOCAL(${name})`,
  ),
  `ALTER QLOCAL(MIXED) DESCR('${HOSTILE}')`,
  'DEFINE QLOCAL(QM2) USAGE(XMITQ)',
  'DEFINE QREMOTE(FAR) RNAME(THERE) RQMNAME(QM2)',
  'DEFINE QMODEL(REPLIES)',
  `DEFINE TOPIC(NEWS) TOPICSTR('news/${HOSTILE}')`,
].join('\n');
/** "Grüße" in EBCDIC. */
const GREETING = Buffer.from('c799dc5985', 'hex');

function flowOn(mq, admin, deadPort) {
  const connection = (id, name, connectionName) => ({
    id,
    type: 'mq-connection',
    name,
    driver: 'sandbox',
    connectionName,
  });
  const broker = { type: 'amlen-broker', host: '127.0.0.1', port: mq.amlenPort };
  return [
    connection('qm', HOSTILE, mq.connectionName),
    connection('down', 'Down', `127.0.0.1(${deadPort})`),
    { ...broker, id: 'broker', adminUrl: admin.url, adminEndpoint: admin.endpoint },
    { id: 'alias', type: 'mq-alias', connection: 'qm', alias: 'QM3', rqmname: 'QM3', manage: 'off' },
    ...row(
      mqIn({ id: 'live', kind: 'queue', source: 'LIVE' }),
      mqOut({ kind: 'queue', destination: 'LIVE.OUT' }),
    ),
    ...row(
      mqIn({ id: 'rules' }),
      {
        id: 'rule',
        type: 'mapping-rule',
        name: 'R',
        ruleType: 12,
        source: 'ORDERS',
        destination: 'Q',
        enabled: false,
      },
      amlenOut({ id: 'published' }),
    ),
    ...row(
      mqIn({ id: 'stuck', kind: 'queue', source: 'STUCK', maxAttempts: 1, deadLetter: 'MISSING' }),
      fn('refuse', 'throw new Error("no");'),
      mqOut({ id: 'never', kind: 'queue', destination: 'ASIDE' }),
    ),
    mqOut({ id: 'offline', connection: 'down', kind: 'queue', destination: 'X', d: true }),
    amlenIn({ id: 'topics', kind: 'topic', source: 'a', d: true }),
  ];
}

describe('queues in the editor [long]', () => {
  let mq, admin, red, editor, page, operator, watcherToken;

  const within = (selector) => page.locator(`.amlen-mq-browser ${selector}`);
  const press = (name) => page.getByRole('dialog').getByRole('button', { name, exact: true }).click();
  const keys = async (...names) => {
    for (const name of names) await page.keyboard.press(name);
  };
  const depthOf = (queue) => within(`[data-queue="${queue}"] .amlen-mq-depth`);
  const excerpts = () => within('.amlen-mq-excerpt');
  const rowAt = (index) => within('tbody > tr').nth(index);
  const section = (name) => within(`[data-section="${name}"]`);
  const panel = (state) => within(`.amlen-mq-panel[data-state="${state}"] .amlen-mq-panel-words`);
  const tick = (position) => page.getByLabel(`Select message ${position}`, { exact: true });
  const texts = async (queue) => (await mq.browse(queue)).map(({ data }) => String(data));
  const fill = async (queue, messages) => {
    await mq.take(queue);
    await mq.put(
      queue,
      messages.map((message) => (typeof message === 'string' ? { data: message } : message)),
    );
  };
  const orders = (count) => numbered(count, 1).map((number) => `order ${number}`);
  const logged = (words) =>
    red.until(() => red.log.includes(`User "operator" ${words}`), `the log to say ${words}`);
  /** The browser's console reports each refused request. */
  const expectRefusals = () => {
    editor.complaints = editor.complaints.filter((text) => !text.startsWith('Failed to load resource'));
  };

  async function browse(queue) {
    await editor.act('amlen-mq:browse-queues');
    await within(`[data-queue="${queue}"]`).click();
    await within('.amlen-mq-message-list .fa-spinner').waitFor({ state: 'detached' });
  }

  async function downloaded(button) {
    const [download] = await Promise.all([page.waitForEvent('download'), press(button)]);
    return fs.readFileSync(await download.path());
  }

  before(async () => {
    [mq, admin] = await Promise.all([startSandbox({ mqsc: MQSC }), startAmlenAdmin()]);
    admin.configuration.Queue = { DemoQueue: { Description: '' }, [HOSTILE]: { Description: HOSTILE } };
    // The test's own deploys have no token.
    const settings = { adminAuth: { ...ADMIN_AUTH, default: { permissions: '*' } } };
    red = await startNodeRed({ flow: flowOn(mq, admin, await freePort()), settings });
    const token = await logIn(red, 'operator');
    watcherToken = await logIn(red, 'watcher');
    operator = new Operator(red, token);
    editor = await EditorPage.launch(red.url);
    page = editor.page;
    await page.setViewportSize({ width: 1366, height: 660 });
    await editor.loadSidebar(red.url, token);
  });

  afterEach(async () => {
    assert.equal(await page.locator('img[hostile]').count(), 0);
    if ((await page.locator('.amlen-mq-dialog').count()) > 0) await press('Close');
    await mq.restrict({});
    await editor.endTest();
  });

  after(async () => {
    await editor?.close();
    await Promise.all([red?.stop(), mq?.stop(), admin?.stop()]);
  });

  describe('the names that a field offers', () => {
    const hint = () => page.locator('.amlen-mq-no-names:visible');

    async function offeredBy(field, awaited) {
      await field.focus();
      const read = () => field.evaluate(({ list }) => [...list.options].map(({ value }) => value));
      await until(async () => (await read()).includes(awaited), `${awaited} to be offered`);
      return read();
    }

    it('are those that suit it, and any other can be typed', async () => {
      await editor.open('live');
      const sources = await offeredBy(editor.field('source'), 'ORDERS');
      assert.deepEqual(
        sources.filter((name) => ['FAR', 'QM2', 'REPLIES', 'AMLEN.MQ.STATE'].includes(name)),
        [],
      );
      await editor.field('source').fill('ORD');
      await keys('Tab');
      assert.equal(await editor.field('source').inputValue(), 'ORD');
      await editor.field('kind').selectOption('topic');
      assert.ok(!(await offeredBy(editor.field('source'), `news/${HOSTILE}`)).includes('ORDERS'));
      await editor.cancel();

      await editor.open('out');
      assert.ok((await offeredBy(editor.field('destination'), 'ORDERS')).includes('FAR'));
      await editor.cancel();
      await editor.open('alias');
      assert.ok(!(await offeredBy(editor.field('xmitq'), 'QM2')).includes('ORDERS'));
      await editor.cancel();
      await editor.open('qm');
      await offeredBy(editor.field('stateQueue'), 'AMLEN.MQ.STATE');
      await editor.show('Advanced');
      assert.ok(!(await offeredBy(editor.field('modelQueue'), 'REPLIES')).includes('ORDERS'));
    });

    it('come from the server at each end of a rule', async () => {
      await editor.open('rule');
      await offeredBy(editor.field('source'), 'INVOICES');
      assert.deepEqual(await offeredBy(editor.field('destination'), 'DemoQueue'), ['DemoQueue', HOSTILE]);
    });

    it('give way to the reason if the server is down or not deployed', async () => {
      await editor.open('offline');
      await editor.field('destination').fill('TYPED');
      await shows(hint(), /^No names to offer, so type one\. \S/);
      await editor.done();
      assert.equal((await editor.saved('offline')).destination, 'TYPED');

      await page.evaluate(() => globalThis.RED.editor.editConfig('', 'mq-connection', '_ADD_'));
      await page.waitForFunction(() => globalThis.$('.red-ui-tray-body :focus').length > 0);
      await editor.field('stateQueue').focus();
      await shows(hint(), /once this server is deployed/);
      await editor.part('browse').click();
      await shows(within('.amlen-mq-placeholder'), /^This connection is not deployed/);
    });

    it('reach the dialog of a held message, whose reading is logged', async () => {
      await mq.put('STUCK', [{ data: 'held' }]);
      await operator.heldKey('stuck');
      await editor.openRow('stuck');
      await page
        .getByRole('button', { name: /Inspect/ })
        .first()
        .click();
      await red.logged(/User "operator" read the .* that held in-node/);
      await press('Move…');
      await offeredBy(page.getByRole('dialog').getByLabel('MQ queue'), 'ASIDE');
    });
  });

  describe('the queue browser', () => {
    it('opens from the sidebar, and lists and filters the queues with their depths', async () => {
      await fill('ORDERS', orders(120));
      await page.getByRole('button', { name: 'Queues', exact: true }).click();
      await shows(depthOf('ORDERS'), '120');
      const names = within('.amlen-mq-queue > .amlen-mq-clipped');
      assert.ok(!(await names.allInnerTexts()).some((name) => /^SYSTEM\.|\d{8}/.test(name)));
      await page.keyboard.type('live');
      await shows(names, 'LIVE\nLIVE.OUT');
      await keys('Escape');
      await page.getByLabel('With messages').check();
      await shows(names, /^ORDERS(\nSTUCK)?$/);
      await mq.put('ORDERS', [{ data: 'one more' }]);
      await press('Refresh');
      await shows(depthOf('ORDERS'), '121');
    });

    it('opens on a connection from its dialog, and says why one cannot be reached', async () => {
      await editor.open('down');
      await editor.part('browse').click();
      await shows(within('[role=alert]'), /^The queues cannot be listed\n[^]+Try again$/);
      await page.getByRole('dialog').getByLabel('Connection').selectOption('qm');
      await within('[data-queue="ASIDE"]').click();
      await shows(within('.amlen-mq-message-list .amlen-mq-placeholder'), 'The queue is empty');
      expectRefusals();
    });

    it('pages and searches, and selects the matches of every page', async () => {
      await fill('ORDERS', orders(120));
      await browse('ORDERS');
      const range = within('.amlen-mq-place');
      await shows(excerpts(), orders(50).join('\n'));
      await press('Next page');
      await shows(range, '51 to 100 of 120');
      await press('Next page');
      await shows(excerpts(), orders(120).slice(100).join('\n'));
      await press('Previous page');
      await shows(excerpts(), orders(100).slice(50).join('\n'));
      await logged('browsed 50 messages of the queue "ORDERS" on "QM1"');

      await mq.put(
        'ORDERS',
        numbered(55).map((number) => ({ data: `Refund ${number}` })),
      );
      const search = page.getByLabel('Search the messages');
      await search.fill(HOSTILE);
      await keys('Enter');
      await shows(
        within('.amlen-mq-message-list .amlen-mq-placeholder'),
        /^No message has "A<img hostile>"\s+Looked at 175/,
      );
      await search.fill('refund');
      await keys('Enter');
      await shows(range, 'Matches 1 to 50');
      await press('Select all matches');
      await shows(within('.amlen-mq-footer > strong'), '55 selected');
      await press('Discard…');
      await shows(panel('question'), /^Discard 55 messages from ORDERS on QM1\?/);
      await press('Discard for good');
      await shows(panel('success'), 'Discarded 55 messages from ORDERS.');
      assert.deepEqual(await texts('ORDERS'), orders(120));
      await logged('discarded 55 of 55 messages of the queue "ORDERS"');
      assert.doesNotMatch(red.log, /refund/i);
    });

    it('decodes messages, shows markup as text, and downloads them whole', async () => {
      const CorrelId = Buffer.alloc(24);
      CorrelId.write(HOSTILE);
      await fill('MIXED', [
        withProperties(HOSTILE, '<note>A&lt;img hostile&gt;</note><size dt="i4">7</size>', { CorrelId }),
        { data: GREETING, md: { Format: 'MQSTR', CodedCharSetId: 37 } },
        { data: Buffer.from([0, 1, 65, 255]) },
        deadLetter('late', HOSTILE, HOSTILE),
      ]);
      await browse('MIXED');
      await shows(within('.amlen-mq-pane-head'), /4 messages of at most 5,000 · A<img hostile>/);

      await rowAt(0).click();
      await shows(within('.amlen-mq-body'), HOSTILE);
      await shows(section('Properties').locator('dt, dd'), /^note\nA<img hostile>\s*string\nsize\n7\s*\w+$/);
      await shows(section('Descriptor'), /CorrelId\n413c696d\w+\s*A<img hostile>/);
      const [{ md }] = await mq.browse('MIXED');
      await logged(`read the message ${md.MsgId.toString('hex')} of the queue "MIXED"`);
      assert.equal(String(await downloaded('Save the body')), HOSTILE);

      await rowAt(1).click();
      await shows(within('.amlen-mq-body'), 'Grüße');
      await press('Hex');
      await shows(within('.amlen-mq-body'), /^0000 {2}c7 99 dc 59 85 +\.\.\.Y\.$/);
      assert.deepEqual(await downloaded('Save the body'), GREETING);
      await rowAt(2).click();
      await shows(within('.amlen-mq-body'), /^0000 {2}00 01 41 ff/);
      await rowAt(3).click();
      await shows(
        section('Dead letter'),
        /MQRC_Q_FULL \(2053\)\nFrom\nQueue A<img hostile> on QM1\nMoved here by\nA<img/,
      );

      await tick(3).click();
      await tick(1).click();
      const lines = String(await downloaded('Download'))
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line));
      assert.deepEqual(
        lines.map(({ data }) => data),
        [Buffer.from(HOSTILE).toString('base64'), 'AAFB/w=='],
      );
      await logged('downloaded 2 selected messages');

      assert.equal((await mq.take('MIXED')).length, 4);
      await rowAt(0).click();
      await within('[data-code="MESSAGE_GONE"]').waitFor();
      await press('Download');
      await shows(panel('error'), /^Nothing was downloaded\./);
      expectRefusals();
    });

    it('puts a test message, and says why it cannot', async () => {
      await fill('INVOICES', []);
      await browse('INVOICES');
      await press('Put…');
      await page.keyboard.type('Grüße');
      await page.getByLabel('CCSID').fill('37');
      await page.getByLabel('Priority').fill('7');
      await page.getByLabel('Properties', { exact: true }).fill('no value');
      await press('Put');
      await shows(within('.amlen-mq-put > p'), /^Line 1 of the properties is not name=value/);
      await page.getByLabel('Properties', { exact: true }).fill('');
      await press('Put');
      await shows(excerpts(), 'Grüße');
      const [{ data, md }, ...others] = await mq.browse('INVOICES');
      assert.deepEqual(
        [data, md.CodedCharSetId, md.Priority, md.Persistence, others],
        [GREETING, 37, 7, 1, []],
      );
      await shows(
        within('.amlen-mq-put > p'),
        `Put on INVOICES, with the MsgId ${md.MsgId.toString('hex')}.`,
      );
      await logged(`put the message ${md.MsgId.toString('hex')} on the queue "INVOICES"`);
    });

    it('moves a selection by keyboard alone, and counts one that has gone meanwhile', async () => {
      await fill('ORDERS', orders(5));
      await fill('ASIDE', []);
      await editor.act('amlen-mq:browse-queues');
      await depthOf('ORDERS').waitFor();
      await page.keyboard.type('orders');
      await keys('Enter');
      await rowAt(4).waitFor();
      const tabTo = (target, key = 'Tab') =>
        until(
          async () => (await keys(key), target.evaluate((element) => element.matches(':focus'))),
          'the focus',
        );
      await tabTo(rowAt(0));
      await keys('Enter');
      await shows(within('.amlen-mq-body'), 'order 1');
      await keys('Escape', 'Space', 'ArrowDown', 'ArrowDown', 'Shift+Space');
      assert.equal(await within('.amlen-mq-detail').isVisible(), false);
      await tabTo(page.getByRole('button', { name: 'Discard…' }), 'Shift+Tab');
      await keys('Enter', 'Enter');
      assert.equal(await within('.amlen-mq-panel').isVisible(), false);
      await tabTo(page.getByRole('button', { name: 'Move…' }), 'Shift+Tab');
      await keys('Enter');
      await shows(panel('question'), /^Move 3 messages from ORDERS on QM1 to this queue\?/);
      await page.keyboard.type('ASDIE');
      await keys('Enter');
      await shows(panel('error'), /^Nothing was moved\.[^]+ASDIE/);
      await keys('Escape');
      await tabTo(page.getByRole('button', { name: 'Move…' }), 'Shift+Tab');
      await keys('Enter');
      await mq.take('ORDERS', 1);
      await page.keyboard.type('ASIDE');
      await keys('Enter');
      await shows(panel('warning'), /^Moved 2 of 3 messages from ORDERS to ASIDE\.\s+1 was no longer there/);
      assert.deepEqual(
        [await texts('ASIDE'), await texts('ORDERS')],
        [
          ['order 2', 'order 3'],
          ['order 4', 'order 5'],
        ],
      );
      await shows(depthOf('ORDERS'), '2');
      await keys('Escape', 'Escape');
      await within('').waitFor({ state: 'detached' });
    });

    it('replays a whole queue, and says where its messages go and which stay', async () => {
      await Promise.all(['ORDERS', 'INVOICES'].map((queue) => fill(queue, [])));
      await fill(DLQ, [
        ...orders(55).map((text) => deadLetter(text, 'ORDERS')),
        'plain',
        deadLetter('bill', 'INVOICES'),
      ]);
      await browse(DLQ);
      await press('Select all 57');
      await press('Replay…');
      await shows(panel('question'), /^Replay all 57 messages from DEV\.DEAD\.LETTER\.QUEUE on QM1\?/);
      await shows(
        panel('question').locator('li'),
        /^55 from the queue ORDERS on QM1\n1 from the queue INVOICES on QM1\n1 will stay/,
      );
      const { y, height } = await page.getByRole('dialog').boundingBox();
      assert.ok(
        y >= 0 && y + height <= page.viewportSize().height,
        'The dialog fits the screen of a laptop.',
      );
      await press('Replay');
      await shows(
        panel('warning'),
        /^Replayed 56 of 57 messages[^]+55 went to ORDERS[^]+1 went to INVOICES[^]+1 was left on/,
      );
      assert.deepEqual(await Promise.all(['ORDERS', 'INVOICES', DLQ].map(texts)), [
        orders(55),
        ['bill'],
        ['plain'],
      ]);
      await logged(`replayed 56 of 57 messages of the queue "${DLQ}"`);

      await press('Select all 1');
      await press('Replay…');
      await page.keyboard.type('INVOICES');
      await keys('Enter');
      await shows(panel('success'), `Replayed 1 message from ${DLQ} to INVOICES.`);
    });

    it('discards nothing if more have come since the question, or the selection has changed', async () => {
      await fill('ORDERS', orders(60));
      await browse('ORDERS');
      await tick(1).click();
      await press('Discard…');
      await tick(2).click();
      assert.equal(await within('.amlen-mq-panel').isVisible(), false);
      await press('Select all 60');
      await press('Discard…');
      await shows(panel('question'), /^Discard all 60 messages/);
      await mq.put('ORDERS', [{ data: 'unseen' }]);
      await press('Discard for good');
      await shows(panel('error'), /^Nothing was discarded\.\s+There are 61 messages now/);
      assert.equal(await mq.depth('ORDERS'), 61);
    });

    it('claims neither success nor failure if the answer to a commit is lost', async () => {
      await fill('ORDERS', orders(1));
      await browse('ORDERS');
      await tick(1).click();
      await press('Discard…');
      await mq.inject({ verb: 'MQCMIT', action: 'lose-reply', object: 'ORDERS', times: 1 });
      await press('Discard for good');
      await shows(panel('warning'), /^Discarded 0 of 1 message from ORDERS, and perhaps 1 more\./);
      await red.logged(/discarded 0 of 1 message .*1 in doubt/);
    });

    it('shows a long run to a page that opens later, holds up no rule, and stops on request', async () => {
      await fill('ORDERS', orders(30));
      await fill('ASIDE', []);
      const slowness = await mq.inject({ verb: 'MQPUT', action: 'hang', object: 'ASIDE', after: 10 });
      const move = { connection: 'qm', queue: 'ORDERS', all: true, to: 'ASIDE' };
      await operator.do('queues/move', move);
      await browse('LIVE');
      await shows(panel('busy'), /^Moving from ORDERS: \d+ of 30/);
      await until(slowness.hits, 'the eleventh put');
      await operator.refused('queues/discard', move, 409, 'QUEUE_HAS_RUN');
      await mq.put('LIVE', [{ data: 'flows' }]);
      await until(async () => (await texts('LIVE.OUT')).length > 0, 'the rule to deliver');
      await press('Stop');
      await logged('stopped the move');
      await slowness.remove();
      await shows(
        panel('warning'),
        /^Moved 11 of 30 messages from ORDERS to ASIDE\.\s+It was stopped\.\s+19 were not reached/,
      );
      assert.deepEqual([...(await texts('ASIDE')), ...(await texts('ORDERS'))], orders(30));
    });

    it("lists the flow's queues without PCF, and opens any other by name", async () => {
      await fill('INVOICES', ['bill']);
      await mq.restrict({ deny: [{ authority: 'put', object: 'SYSTEM.ADMIN.COMMAND.QUEUE' }] });
      await editor.act('amlen-mq:browse-queues');
      await shows(depthOf('LIVE'), '0');
      await shows(within('.amlen-mq-caution'), /^Queues may be missing\./);
      await page.keyboard.type('INVOICES');
      await press('Open it by name');
      await shows(excerpts(), 'bill');
      await shows(depthOf('INVOICES'), '1');
    });

    it('refuses a request that does not say just what to do', async () => {
      await fill('ORDERS', orders(2));
      const place = { connection: 'qm', queue: 'ORDERS' };
      const vague = [
        {},
        { keys: [] },
        { all: 'yes' },
        { all: true, keys: ['a'] },
        { all: true, atMost: '1' },
      ];
      for (const selection of vague)
        await operator.refused('queues/discard', { ...place, ...selection }, 400, 'INVALID_ARGUMENT');
      await operator.refused('queues/discard', { ...place, keys: ['a'] }, 400, 'KEY_INVALID');
      await operator.refused('queues/move', { ...place, all: true }, 400, 'MISSING_ARGUMENT');
      await operator.refused(
        'queues/replay',
        { ...place, all: true, republish: 'no' },
        400,
        'INVALID_ARGUMENT',
      );
      for (const message of [undefined, { txt: 'a' }, { text: 1 }, { text: '', properties: { a: 1 } }])
        await operator.refused('queues/put', { ...place, message }, 400, 'INVALID_ARGUMENT');
      await operator.refused(
        'queues/data',
        { ...place, queue: 'NONE', all: true },
        400,
        'MQRC_UNKNOWN_OBJECT_NAME',
      );
      await operator.refused('queues?connection=broker', undefined, 404, 'CONNECTION_NOT_RUNNING');
      await operator.refused('queues/run?id=none', undefined, 404, 'NO_SUCH_RUN');
      assert.deepEqual(await texts('ORDERS'), orders(2));
    });

    it('shows a read-only user the queues and depths, and nothing else', async () => {
      await fill('ORDERS', orders(2));
      const watcher = new Operator(red, watcherToken);
      for (const path of ['messages', 'message', 'body', 'origins', 'runs', 'run'])
        assert.equal((await watcher.call(`queues/${path}?connection=qm&queue=ORDERS`)).status, 401, path);
      for (const path of ['data', 'put', 'move', 'discard', 'replay', 'stop'])
        assert.equal(
          (await watcher.call(`queues/${path}`, { connection: 'qm', queue: 'ORDERS', all: true })).status,
          401,
          path,
        );

      await editor.loadSidebar(red.url, watcherToken);
      await browse('ORDERS');
      await shows(depthOf('ORDERS'), '2');
      await shows(within('.amlen-mq-main .amlen-mq-placeholder'), /^You may not read messages/);
      await shows(within('button:visible'), 'Refresh');
    });
  });
});
