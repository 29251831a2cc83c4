const assert = require('node:assert/strict');
const { row, amlenIn, amlenOut, mqIn, mqOut } = require('../e2e/rig');
const { startNodeRed } = require('../support/node-red');
const { freePort } = require('../support/wait');
const { EditorPage, shows } = require('./editor-page');
const { HOSTILE } = require('./flow');

describe("the editor, on a rule's guarantee [long]", () => {
  let nodeRed, editor;

  before(async () => {
    const port = await freePort();
    const rule = { type: 'mapping-rule', enabled: false, source: 'a', destination: 'Q' };
    const flow = [
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port },
      {
        id: 'qm',
        type: 'mq-connection',
        name: HOSTILE,
        driver: 'sandbox',
        connectionName: `127.0.0.1(${port})`,
      },
      ...row(amlenIn(), { ...rule, id: 'up', name: 'Up', ruleType: 1 }, mqOut()),
      ...row(
        mqIn({ id: 'mqIn' }),
        { ...rule, id: 'down', name: 'Down', ruleType: 3, source: 'DOWN', destination: 'b' },
        amlenOut({ id: 'amlenOut' }),
      ),
    ];
    nodeRed = await startNodeRed({
      flow,
      settings: { editorTheme: { tours: false, palette: { catalogues: [] } } },
    });
    editor = await EditorPage.launch(nodeRed.url);
  });

  beforeEach(() => editor.load());

  afterEach(() => editor.endTest());

  after(async () => {
    await editor?.close();
    await nodeRed?.stop();
  });

  const says = (pattern) => shows(editor.part('guarantee'), pattern);

  async function setStateQueue(name) {
    await editor.open('qm');
    await editor.field('stateQueue').fill(name);
    await editor.done();
  }

  it('says what is missing, and refuses a demand for exactly once until it is there', async () => {
    await editor.open('up');
    await says(/^At least once, because mq-connection "A<img hostile>" has no state queue\..*State queue/);
    await editor.field('delivery').selectOption('exactly-once');
    await says(/^Does not start/);
    assert.match((await editor.problems('error', 'delivery')).join(), /has no state queue/);
    await editor.done();
    assert.equal((await editor.errors('up')).length, 1);

    await setStateQueue('STATE');
    assert.deepEqual(await editor.errors('up'), []);
    assert.equal((await editor.saved('qm')).stateQueue, 'STATE');
    assert.equal((await editor.saved('up')).delivery, 'exactly-once');
  });

  it("follows a rule's values as they are typed", async () => {
    await setStateQueue('STATE');
    await editor.open('up');
    await says(/^Exactly once\. Over MQTT, publishers must use QoS 2, or an idempotency key/);
    await editor.field('idempotencyKey').fill('payload.id');
    await says(/^Exactly once\..* recognised by its idempotency key/);
    await editor.show('Advanced');
    await editor.field('durable').uncheck();
    await says(/^At least once, because the subscription of mapping-rule "Up" is not durable/);
    assert.match((await editor.problems('error', 'idempotencyKey')).join(), /needs exactly once/);
    await editor.field('durable').check();
    await editor.done();
    assert.equal((await editor.saved('up')).idempotencyKey, 'payload.id');
  });

  it("follows an in-node's values", async () => {
    await setStateQueue('STATE');
    await editor.open('mqIn');
    await says('Exactly once.');
    await editor.show('Advanced');
    await editor.field('concurrency').fill('2');
    await says(/^At least once, .*Concurrency to 1\.$/);
    await editor.cancel();

    await editor.open('in');
    await says(/^Exactly once\. Over MQTT/);
    await editor.field('delivery').selectOption('at-least-once');
    await says(/^At least once, because .* is set to at least once/);
  });

  it('refuses a state queue that a rule reads, on both', async () => {
    await editor.open('qm');
    await editor.field('stateQueue').fill('DOWN');
    assert.match((await editor.problems('error', 'stateQueue')).join(), /also used by mapping-rule "Down"/);
    await editor.done();
    assert.match((await editor.errors('down')).join(), /^Source is "DOWN", which is the state queue/);
  });
});
