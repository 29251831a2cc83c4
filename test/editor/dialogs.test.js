const assert = require('node:assert/strict');
const { NODE_TYPES } = require('../support/examples');
const { startNodeRed } = require('../support/node-red');
const { freePort, until } = require('../support/wait');
const { EditorPage, shows } = require('./editor-page');
const { flowOn, HOSTILE } = require('./flow');

/* global RED, $ -- the functions given to page.evaluate run in the editor */

// Loading the editor is slow, so the tests share one page, and each has its own nodes or undoes its edits.
describe('the editor [long]', () => {
  let nodeRed, editor, page, flow;

  const notice = () => page.locator('.amlen-mq-backlog-notice');
  const optionsOf = (list) => list.locator('option').allTextContents();
  const assertShows = async (severity, field, pattern) =>
    assert.match((await editor.problems(severity, field)).join('\n'), pattern);

  before(async () => {
    const mqGet = { id: 'mqGet', type: 'mq-get', connection: 'connection', source: 'JOBS', d: true };
    flow = [...flowOn(await freePort()), { ...mqGet, z: 'tab', x: 750, y: 60, wires: [[], []] }];
    nodeRed = await startNodeRed({ flow });
    editor = await EditorPage.launch(nodeRed.url);
    page = editor.page;
    await editor.load();
  });

  afterEach(() => editor.endTest());

  after(async () => {
    await editor?.close();
    await nodeRed?.stop();
  });

  describe('opening and saving', () => {
    const SHOWN_DEFAULTS = {
      broker: { host: 'localhost', keepAlive: '30', mqttVersion: 'auto' },
      connection: { queueManager: 'QM1', channel: 'DEV.APP.SVRCONN' },
      sandbox: { amlenPort: '18830', mqPort: '14140' },
      amlenIn: { kind: 'rules', qos: '1', retryDelay: '0.1', maxRetryDelay: '5', maxInFlight: '500' },
      amlenOut: { kind: 'rule', outputs: '0', deadline: '' },
      mqIn: { kind: 'rules', whenDropped: 'retry', concurrency: '1' },
      mqGet: { mode: 'get', match: 'auto', wait: '0', concurrency: '4' },
      mqOut: { kind: 'rule', outputs: '0', deadline: '' },
      idle: { maxMessages: '5000', maxAttempts: '${ATTEMPTS}', retainedMessages: 'None' },
      settle: { action: 'acknowledge' },
    };

    for (const [id, shown] of Object.entries(SHOWN_DEFAULTS)) {
      it(`shows the defaults of the sparse node "${id}", and changes nothing`, async () => {
        const before = await editor.saved(id);
        assert.deepEqual(await editor.errors(id), []);
        await editor.open(id);
        for (const [name, value] of Object.entries(shown))
          assert.equal(await editor.field(name).inputValue(), value);
        assert.deepEqual(await editor.problems('problem'), []);
        assert.deepEqual(await editor.crampedLabels(), []);
        await editor.done();
        assert.deepEqual(await editor.saved(id), before);
        assert.equal(await editor.isDirty(), false);
      });
    }

    it("shows each node's page as its help, with every property and credential", async () => {
      for (const type of NODE_TYPES) {
        const { names, listed, text } = await page.evaluate((type) => {
          const { defaults, credentials = {} } = RED.nodes.getType(type);
          const help = $('<div>').html(RED.nodes.getNodeHelp(type));
          const lists = help.find('h3:contains(Properties), h3:contains(Credentials)');
          const listed = lists.nextUntil('h3').find('.property-type').toArray();
          const names = Object.keys({ ...defaults, ...credentials }).filter((name) => name !== 'version');
          help.find('code').remove();
          return { names, listed: listed.map((span) => span.textContent), text: help.text() };
        }, type);
        assert.deepEqual(listed.sort(), names.sort(), type);
        assert.doesNotMatch(text, /[`|#]|\*\*|\]\(/, `the help of ${type} shows raw Markdown`);
      }
    });

    it('has an icon for each node, and does not call the sandbox unused', async () => {
      const types = new Set(flow.map(({ type }) => type).filter((type) => type !== 'tab'));
      assert.equal(types.size, 10);
      for (const type of types) {
        const icon = await page.evaluate((type) => {
          const definition = RED.nodes.getType(type);
          return definition.category === 'config' ? undefined : RED.utils.getNodeIcon(definition);
        }, type);
        if (icon !== undefined) assert.match(icon, /amlen-mq-\w+\.svg$/);
      }
      assert.deepEqual(await page.evaluate(() => RED.search.search('is:unused')), []);
    });

    it('saves a password, and knows later that it is stored', async () => {
      await editor.open('spare');
      await editor.show('Security');
      await editor.field('password').fill('secret');
      await assertShows('error', 'user', /^User is empty, but a password is set/);
      await editor.field('user').fill('app');
      await editor.done();
      assert.equal((await editor.saved('spare')).credentials.password, 'secret');
      await editor.deploy();

      await editor.open('spare');
      await editor.show('Security');
      await editor.field('token').fill('jwt');
      await assertShows('error', 'token', /together with a user or password/);
      await editor.field('token').fill('');
      await editor.done();
      assert.equal(await editor.isDirty(), false);
    });
  });

  describe('validation', () => {
    it('refuses a bad value as it is typed, and marks the node in the same words', async () => {
      await editor.open('idle');
      await editor.field('destination').fill('a/');
      await editor.field('destination').press('#');
      const shown = await editor.problems('error', 'destination');
      assert.deepEqual(shown, ['Destination has the wildcard level "#". Name one topic.']);
      assert.match(await editor.field('destination').getAttribute('class'), /input-error/);
      await editor.done();
      assert.deepEqual(await editor.errors('idle'), shown);
      await editor.act('core:undo');
    });

    it('tells warnings from errors, accepts variables, and finds problems between rules', async () => {
      await editor.open('idle');
      await editor.field('source').fill('/APP');
      await assertShows('warning', 'source', /its manual forbids/);
      assert.deepEqual(await editor.problems('error'), []);
      await editor.field('source').fill('idle');
      await editor.field('destination').fill('${TOPIC}');
      assert.deepEqual(await editor.problems('problem'), []);

      await editor.field('name').fill('Up');
      await assertShows('error', 'name', /"Up" is already used/);
      await editor.field('name').fill('Idle');
      await editor.field('outputs').selectOption('2');
      await assertShows('error', 'wires', /^Output 2 is not wired/);
      await editor.cancel();

      await editor.open('down');
      await editor.field('enabled').check();
      await editor.field('source').fill('UP');
      await editor.field('destination').fill('sensors/again');
      await assertShows('error', 'destination', /makes a loop.*"Up"/);
    });

    it('offers only what can run, but shows another saved value with its problem', async () => {
      await editor.open('future');
      assert.equal(await editor.field('qos').inputValue(), '2');
      assert.equal(
        await page.locator('.amlen-mq-form .amlen-mq-warning[data-field="qos"]').isVisible(),
        true,
      );
      await editor.cancel();

      await editor.open('amlenIn');
      assert.deepEqual(await optionsOf(editor.field('kind')), [
        'The sources of the rules wired to it',
        'A topic',
        'A queue',
      ]);
      assert.equal((await optionsOf(editor.field('qos'))).length, 2);
    });

    it("offers the sandbox's address, and marks a tab that hides a problem", async () => {
      await editor.open('spare');
      await editor.field('driver').selectOption('sandbox');
      assert.equal(await editor.field('connectionName').inputValue(), 'localhost(14140)');
      await editor.field('connectionName').fill('elsewhere(1)');
      await page.getByRole('button', { name: 'Use localhost(14140)' }).click();
      assert.equal(await editor.field('connectionName').inputValue(), 'localhost(14140)');
      await editor.show('TLS');
      await editor.field('peerName').fill('CN=QM1');
      assert.deepEqual(await page.locator('.amlen-mq-tabs [data-problem="error"]').allInnerTexts(), ['TLS']);
      // The longest label leaves no room for a mark after it.
      await editor.show('Connection');
      await editor.field('lockQueue').fill('no name');
      const marked = page.locator('.amlen-mq-tabs [data-problem="error"]', { hasText: 'Connection' });
      const isInSight = await marked.evaluate((tab) => {
        const { left, width } = tab.ownerDocument.defaultView.getComputedStyle(tab, '::after');
        return parseFloat(left) + parseFloat(width) <= tab.clientWidth;
      });
      assert.ok(isInSight);
    });
  });

  describe('delivery settings', () => {
    it('has an input for every property of the nodes that carry messages', async () => {
      for (const id of ['amlenIn', 'mqIn', 'idle', 'amlenOut', 'mqOut', 'settle']) {
        await editor.open(id);
        const missing = await page.evaluate(
          (id) =>
            Object.keys(RED.nodes.node(id)._def.defaults).filter(
              (name) => $(`#node-input-${name}`).length === 0,
            ),
          id,
        );
        assert.deepEqual(missing, ['version'], id);
        await editor.cancel();
      }
    });

    for (const id of ['mqOut', 'amlenOut']) {
      it(`draws the port of "${id}" when it gets an output, and removes it again`, async () => {
        const ports = page.locator(`[id="${id}"] .red-ui-flow-port-output`);
        const drawn = (count) => until(async () => (await ports.count()) === count, `${count} ports`);
        const before = await editor.saved(id);
        await drawn(0);
        await editor.open(id);
        await editor.field('outputs').selectOption('1');
        await shows(editor.part('deadline-effect'), /HTTP request fails after 30 s/);
        await editor.field('deadline').fill('soon');
        await assertShows('error', 'deadline', /from 0 to 86400, or leave it blank/);
        await editor.field('deadline').fill('2.5');
        await editor.done();
        await drawn(1);
        assert.deepEqual(await editor.saved(id), {
          ...before,
          outputs: 1,
          deadline: 2.5,
          version: 1,
          wires: [[]],
        });

        await page.evaluate((id) => {
          RED.nodes.addLink({ source: RED.nodes.node(id), sourcePort: 0, target: RED.nodes.node('settle') });
        }, id);
        await editor.open(id);
        await editor.field('outputs').selectOption('0');
        await editor.field('deadline').fill('');
        assert.deepEqual(await editor.problems('problem'), []);
        await editor.done();
        await drawn(0);
        assert.deepEqual(await editor.saved(id), { ...before, deadline: '', version: 1 });
        await editor.load();
      });
    }

    it('saves delays with fractions, and says that concurrency gives up order', async () => {
      const before = await editor.saved('mqIn');
      const settings = { retryDelay: 0.5, maxRetryDelay: 90, maxInFlight: 1, concurrency: 4 };
      await editor.open('mqIn');
      await editor.show('Advanced');
      await editor.field('maxInFlight').fill('0');
      await assertShows('error', 'maxInFlight', /from 1 to 10000/);
      for (const [name, value] of Object.entries(settings)) await editor.field(name).fill(String(value));
      await shows(
        page.locator('.form-row', { has: editor.field('concurrency') }),
        /Above 1 it gives up order/,
      );
      await editor.done();
      assert.deepEqual(await editor.saved('mqIn'), { ...before, ...settings, version: 1 });
      await editor.act('core:undo');
    });

    it('saves a CCSID and a format, and refuses a CCSID that cannot be written', async () => {
      const before = await editor.saved('mqOut');
      await editor.open('mqOut');
      await editor.show('Advanced');
      await editor.field('ccsid').fill('4242');
      await assertShows('error', 'ccsid', /^CCSID is 4242/);
      await editor.field('ccsid').fill('500');
      await editor.field('format').fill('MQIMSVS');
      await editor.field('lineFeedAsNel').check();
      await editor.done();
      const settings = { ccsid: 500, format: 'MQIMSVS', lineFeedAsNel: true };
      assert.deepEqual(await editor.saved('mqOut'), { ...before, ...settings, version: 1 });
      await editor.act('core:undo');
    });

    it('lets a settle node wait', async () => {
      await editor.open('settle');
      await editor.field('action').selectOption('wait');
      await shows(editor.part('effect'), /no attempt/);
      await editor.done();
      assert.equal((await editor.saved('settle')).action, 'wait');
      await editor.act('core:undo');
    });
  });

  describe('mq-get, and selectors on MQ', () => {
    it('offers the fields of its mode, and states the guarantee of a get', async () => {
      const visible = () => Promise.all(['wait', 'deadLetter'].map((name) => editor.field(name).isVisible()));
      await editor.open('mqGet');
      await editor.show('Advanced');
      assert.match(await editor.part('guarantee').textContent(), /^At least once, because mq-get/);
      assert.deepEqual(await visible(), [true, true]);
      await editor.field('mode').selectOption('browse');
      assert.deepEqual([await visible(), await editor.part('guarantee').textContent()], [[true, false], '']);
      await editor.field('mode').selectOption('depth');
      assert.deepEqual(await visible(), [false, false]);
    });

    for (const id of ['mqGet', 'mqIn', 'down']) {
      it(`refuses a bad selector on "${id}" as it is typed`, async () => {
        await editor.open(id);
        if (id === 'mqIn') await editor.field('kind').selectOption('queue');
        if (id === 'down') await editor.show('Advanced');
        await editor.field('selector').fill('n != 1');
        await assertShows('error', 'selector', /use <>/);
        await editor.field('selector').fill('Root.MQMD.Priority / 2 <> 1');
        assert.deepEqual(await editor.problems('error', 'selector'), []);
      });
    }
  });

  describe('a rule', () => {
    it('asks from and to in words, and previews where a topic lands', async () => {
      await editor.open('idle');
      assert.equal(await editor.part('type-number').textContent(), 'Type 7');
      assert.equal(await editor.part('landing').textContent(), 'Lands on MQ topic "plant/a/b".');
      await editor.part('sample').fill('idle/pump/1');
      assert.equal(await editor.part('landing').textContent(), 'Lands on MQ topic "plant/pump/1".');
      await editor.part('sample').fill('idler');
      assert.equal(await editor.part('landing').textContent(), 'This rule does not take it.');

      await editor.part('from').selectOption('MQ topic subtree');
      assert.deepEqual(await optionsOf(editor.part('to')), [
        'Amlen topic',
        'Amlen topic subtree',
        'Amlen queue',
      ]);
      await editor.part('to').selectOption('Amlen topic subtree');
      assert.equal(await editor.part('type-number').textContent(), 'Type 9');
    });

    it('offers no policy for a rule in a share group', async () => {
      await editor.open('idle');
      await editor.show('Advanced');
      await editor.field('shareGroup').fill('plant');
      assert.match(await editor.part('policy').textContent(), /^There is none: a share group/);
    });

    it('says what MQTT loses, and gives the policy that would enforce Max messages', async () => {
      await editor.open('idle');
      await editor.show('Advanced');
      await editor.field('maxMessages').fill('250');
      const [policy] = Object.values(JSON.parse(await editor.part('policy').textContent()).TopicPolicy);
      assert.deepEqual([policy.Topic, policy.MaxMessages], ['idle/#', 250]);
      assert.equal(await editor.part('mqtt-note').isVisible(), true);
      await editor.field('enforceMaxMessages').check();
      assert.equal(await editor.part('policy').isVisible(), false);
      await assertShows('warning', 'enforceMaxMessages', /Give the broker an admin URL/);
      await editor.field('selector').fill('n = 1');
      await assertShows('error', 'selector', /needs the native protocol/);

      await editor.part('from').selectOption('Amlen queue');
      assert.equal(await editor.part('type-number').textContent(), 'Type 10');
      assert.equal(await editor.part('mqtt-note').isVisible(), false);
      assert.deepEqual(await editor.problems('error', 'selector'), []);
    });

    it('offers the fields that apply, and saves no value of another', async () => {
      const visible = async () => {
        const names = [
          'maxMessages',
          'retainedMessages',
          'subLevel',
          'outputs',
          'durable',
          'whenDisabled',
          'shareQueue',
        ];
        const shown = await Promise.all(names.map((name) => editor.field(name).isVisible()));
        return names.filter((_, index) => shown[index]);
      };
      const before = await editor.saved('idle');
      await editor.open('idle');
      await editor.show('Advanced');
      await editor.field('retainedMessages').selectOption('All');
      await editor.part('from').selectOption('MQ queue');
      assert.deepEqual(await visible(), ['retainedMessages', 'shareQueue']);
      await editor.part('from').selectOption('MQ topic');
      assert.deepEqual(await visible(), ['retainedMessages', 'subLevel', 'durable', 'whenDisabled']);
      await editor.part('from').selectOption('Amlen topic');
      assert.deepEqual(await visible(), ['maxMessages', 'outputs', 'durable', 'whenDisabled']);
      await editor.field('durable').uncheck();
      assert.deepEqual(await visible(), ['maxMessages', 'outputs', 'durable']);
      await editor.field('durable').check();
      await editor.field('outputs').selectOption('2');
      await editor.done();
      assert.deepEqual(await editor.saved('idle'), {
        ...before,
        ruleType: 1,
        retainedMessages: 'None',
        outputs: 2,
        version: 1,
        wires: [['mqOut'], []],
      });
      await editor.act('core:undo');
      assert.deepEqual(await editor.saved('idle'), before);
    });

    it('starts from the palette with a version and no type', async () => {
      const from = page.locator('.red-ui-palette-node[data-palette-type="mapping-rule"]');
      await from.hover();
      await page.mouse.down();
      await page.mouse.move(600, 700, { steps: 4 });
      await page.mouse.up();
      const id = await page.evaluate(() => RED.view.selection().nodes[0].id);
      await editor.open(id);
      assert.deepEqual(await optionsOf(editor.part('to')), ['Choose…']);
      await editor.field('name').fill('New');
      await editor.part('from').selectOption('MQ queue');
      await editor.field('source').fill('IN');
      await editor.field('destination').fill('out');
      await editor.done();
      const { version, ruleType, enabled } = await editor.saved(id);
      assert.deepEqual([version, ruleType, enabled], [1, 3, true]);
      assert.deepEqual(await editor.errors(id), ['Output 1 is not wired. Wire it to an amlen-out node.']);
      await editor.delete(id);
    });
  });

  describe('locks and backlogs', () => {
    it('locks an enabled, deployed rule until it is unlocked, and again after a deploy', async () => {
      await editor.open('up');
      assert.equal(await editor.field('destination').isDisabled(), true);
      assert.equal(await editor.part('from').isDisabled(), true);
      assert.equal(await editor.part('sample').isEnabled(), true);
      await editor.unlock();
      assert.match(await page.locator('.amlen-mq-lock').innerText(), /drains, applies and resumes/);
      await editor.field('destination').fill('UP.2');
      assert.deepEqual(await editor.problems('problem'), []);
      await editor.done();
      assert.equal((await editor.saved('up')).enabled, undefined);

      await editor.open('up');
      assert.equal(await editor.field('destination').isEnabled(), true);
      await editor.cancel();
      await editor.deploy();
      await editor.open('up');
      assert.equal(await editor.field('destination').isDisabled(), true);
    });

    it('warns in the dialog as soon as an edit would end a subscription', async () => {
      await editor.open('up');
      await editor.unlock();
      await editor.field('source').fill('other');
      await assertShows(
        'warning',
        'source',
        /ends the subscription of mapping-rule "Up".* listed in the sidebar/,
      );
      await editor.field('source').fill('sensors');
      assert.deepEqual(await editor.problems('warning'), []);
    });

    it('locks the servers of that rule, and warns there too', async () => {
      await editor.open('connection');
      assert.equal(await editor.field('channel').isDisabled(), true);
      await editor.cancel();

      await editor.open('broker');
      assert.match(await page.locator('.amlen-mq-lock').innerText(), /used by the enabled rule "Up"/);
      await editor.unlock();
      await editor.show('Advanced');
      await editor.field('clientId').fill('other');
      await assertShows('warning', 'clientId', /"Up", because the prefix/);
    });

    it('warns of a deletion on the canvas until it is undone', async () => {
      await editor.delete('up');
      assert.match(await notice().textContent(), /"Up", because the rule is deleted.* listed in the sidebar/);
      await editor.act('core:undo');
      await notice().waitFor({ state: 'detached' });
    });

    it('keeps a hostile name as text in dialogs, tooltips and notifications', async () => {
      await editor.open('up');
      await editor.field('name').fill(`${HOSTILE}2`);
      await editor.field('source').fill('other');
      assert.ok((await editor.problems('warning', 'source'))[0].includes(HOSTILE));
      await editor.done();
      assert.ok((await notice().textContent()).includes(HOSTILE));
      await editor.act('core:undo');

      await editor.act('core:show-config-tab');
      await page.locator('.red-ui-palette-node-config', { hasText: HOSTILE }).locator('svg').hover();
      assert.match(
        await page.locator('.red-ui-popover', { hasText: 'Port is' }).textContent(),
        /img hostile/,
      );
      assert.equal(await page.locator('img[hostile]').count(), 0);
    });

    it('takes the notice down at the deploy, though the runtime cannot yet act on it', async () => {
      await editor.open('broker');
      await editor.field('port').fill(String(await freePort()));
      await editor.done();
      await shows(notice(), /"Up", because its server changes/);
      await editor.deploy();
      await notice().waitFor({ state: 'detached' });
    });

    it('follows a deploy that is made elsewhere', async () => {
      await nodeRed.deploy(flow.map((node) => (node.id === 'idle' ? { ...node, enabled: true } : node)));
      await until(async () => {
        await editor.open('idle');
        const locked = await editor.field('name').isDisabled();
        await editor.cancel();
        return locked;
      }, 'the rule to be locked');
    });
  });
});
