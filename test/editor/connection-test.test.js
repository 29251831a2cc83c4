const assert = require('node:assert/strict');
const { once } = require('node:events');
const net = require('node:net');
const { makeCertificates } = require('../support/certificates');
const { startMosquitto } = require('../support/mosquitto');
const { startNodeRed } = require('../support/node-red');
const { standInEnv, startSandbox } = require('../support/queue-manager');
const { freePort, until } = require('../support/wait');
const { EditorPage } = require('./editor-page');

/* global RED, $ -- the functions given to page.evaluate run in the editor */

const LOGIN = { user: 'app', password: 'secret' };

/** Accepts connections and never answers. */
async function startMute() {
  const sockets = [];
  const server = net.createServer((socket) => sockets.push(socket.on('error', () => {}).resume()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => (sockets.forEach((socket) => socket.destroy()), server.close());
  return { port: String(server.address().port), sockets, stop };
}

describe('the Test connection buttons [long]', () => {
  let sandbox, certificates, secure, mute, nodeRed, editor, broker, connection, tls;

  async function test() {
    await editor.part('test').click();
    const verdicts = editor.page.locator('.amlen-mq-test-passed, .amlen-mq-test-failed');
    await verdicts.first().waitFor();
    return (await verdicts.allTextContents()).join('\n');
  }

  async function post(body) {
    const response = await fetch(`${nodeRed.url}/amlen-mq/test-connection`, {
      method: 'POST',
      body: JSON.stringify(body),
    });
    return { status: response.status, body: await response.json() };
  }

  async function assertReason(node, others, pattern) {
    const { body } = await post({ node, others });
    assert.match(body.map(({ reached, reason }) => reached ?? reason).join('\n'), pattern);
  }

  before(async () => {
    certificates = makeCertificates();
    [sandbox, secure, mute] = await Promise.all([
      startSandbox({ amqpPort: 0, amlenLogins: { app: 'secret' } }),
      startMosquitto({ config: certificates.mosquittoConfig }),
      startMute(),
    ]);
    await sandbox.restrict({ logins: { app: 'secret' } });
    const { ca, client } = certificates;
    tls = { id: 'tls', type: 'tls-config', ca: ca.certFile, cert: client.certFile, key: client.keyFile };
    broker = { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: '${AMLEN_PORT}' };
    connection = { id: 'mq', type: 'mq-connection', connectionName: sandbox.connectionName };
    nodeRed = await startNodeRed({ env: { ...standInEnv(), AMLEN_PORT: sandbox.amlenPort } });
    await nodeRed.deploy([
      { ...tls, verifyservercert: true },
      { ...broker, credentials: LOGIN },
      { ...connection, credentials: LOGIN },
      { ...broker, id: 'secure', port: secure.port, tls: 'tls', credentials: LOGIN },
      {
        ...broker,
        id: 'admin',
        adminUrl: `http://127.0.0.1:${await freePort()}`,
        adminEndpoint: 'E',
        credentials: { ...LOGIN, adminUser: 'a', adminPassword: 'b' },
      },
      { ...connection, id: 'mqTls', cipherSpec: 'ANY', keyRepository: '/key', credentials: { token: 'jwt' } },
      { id: 'in', type: 'mq-in', connection: 'mq', kind: 'rules', wires: [['rule']] },
      {
        id: 'rule',
        type: 'mapping-rule',
        name: 'R',
        ruleType: 3,
        source: 'DEV.QUEUE.1',
        destination: 'a',
        wires: [['out']],
      },
      { id: 'out', type: 'amlen-out', broker: 'admin' },
    ]);
    editor = await EditorPage.launch(nodeRed.url);
    await editor.load();
  });

  afterEach(async () => {
    if ((await editor.page.locator('.amlen-mq-form').count()) > 0) await editor.cancel();
    assert.deepEqual(editor.complaints.splice(0), []);
    assert.doesNotMatch(nodeRed.log, /secret/);
  });

  after(async () => {
    await editor?.close();
    await Promise.all([nodeRed, sandbox, secure, mute].map((part) => part?.stop()));
    certificates?.remove();
  });

  it('tests a locked MQ connection with its stored password, and changes nothing', async () => {
    await editor.open('mq');
    assert.match(await test(), /^Reached queue manager QM1 at 127.*DEV.APP.SVRCONN, as app\.$/);
    await editor.done();
    assert.equal(await editor.isDirty(), false);
  });

  it('tests what is typed, and drops a verdict when that changes', async () => {
    await editor.open('broker');
    assert.match(await test(), new RegExp(`^Reached 127.0.0.1:${sandbox.amlenPort} over MQTT 3.1.1, as app`));
    await editor.show('Security');
    await editor.field('password').fill('wrong');
    assert.equal(await editor.part('test-result').textContent(), '');
    assert.match(await test(), /^Login: /);
  });

  it("offers AMQP, keeps IBM's TLS settings in view until they are cleared, and tests the channel", async () => {
    await editor.open('mqTls');
    await editor.field('driver').selectOption('amqp');
    await editor.field('connectionName').fill(`127.0.0.1(${sandbox.amqpPort})`);
    await editor.field('stateQueue').waitFor({ state: 'hidden' });
    await editor.show('TLS');
    for (const field of ['cipherSpec', 'keyRepository']) {
      assert.match((await editor.problems('error', field)).join(), /cannot be used over AMQP/);
      await editor.field(field).fill('');
    }
    // Node-RED takes a click that soon follows another for a double click.
    await until(async () => (await editor.show('Security'), editor.field('token').isVisible()));
    await editor.field('token').fill('');
    for (const [field, value] of Object.entries(LOGIN)) await editor.field(field).fill(value);
    assert.match(await test(), /^Reached the AMQP channel at 127.*, as app\.$/);
  });

  it('tests a connection that was never deployed, and shows its words as text', async () => {
    await editor.page.evaluate(() => RED.editor.editConfig('', 'mq-connection', '_ADD_'));
    await editor.page.waitForFunction(() => $('.red-ui-tray-body :focus').length > 0);
    await editor.field('connectionName').fill('<b>x</b>');
    assert.match(await test(), /^Settings: Connection name is "<b>x<\/b>"/);
    await editor.field('connectionName').fill(sandbox.connectionName);
    await editor.field('channel').fill('NONE');
    assert.match(await test(), /^Channel: 2540/);
  });

  it('uses the TLS configuration, and gives the admin URL a line of its own', async () => {
    await editor.open('secure');
    assert.match(await test(), /over MQTT 5, as app, with TLS\.$/);
    await editor.cancel();
    await editor.open('admin');
    assert.match(await test(), /^Reached .*\nAdmin URL: .*Check that Amlen is running/);
  });

  it('sends another address only a password that is typed again, and hangs up with the dialog', async () => {
    await editor.open('broker');
    await editor.field('port').fill(mute.port);
    assert.match(await test(), /stored password is not sent to an address other.*Type it again/);
    assert.equal(mute.sockets.length, 0);

    await editor.show('Security');
    await editor.field('password').fill('retyped');
    await editor.part('test').click();
    await until(() => mute.sockets.length > 0);
    await editor.cancel();
    await until(() => mute.sockets.every(({ closed }) => closed));
    mute.sockets.length = 0;
  });

  it('keeps every stored secret from other addresses and from weaker TLS', async () => {
    const elsewhere = /is not sent to an address other/;
    const weaker = /is not sent with weaker TLS/;
    const secured = { ...broker, id: 'secure', port: secure.port, tls: 'tls' };
    const other = `127.0.0.1(${mute.port})`;
    const withToken = { ...connection, id: 'mqTls', cipherSpec: 'ANY', keyRepository: '/key' };
    const admin = { ...broker, id: 'admin', adminUrl: `http://127.0.0.1:${mute.port}`, adminEndpoint: 'E' };

    await assertReason(
      { ...connection, connectionName: `${other},${sandbox.connectionName}` },
      [],
      elsewhere,
    );
    await assertReason({ ...connection, ccdtUrl: `http://127.0.0.1:${mute.port}/table` }, [], elsewhere);
    await assertReason({ ...withToken, connectionName: other }, [], /stored token is not sent/);
    await assertReason({ ...withToken, driver: 'sandbox' }, [], weaker);
    await assertReason(admin, [], /stored admin password is not sent/);
    await assertReason({ ...secured, tls: '' }, [], weaker);
    await assertReason(secured, [{ ...tls, verifyservercert: false }], weaker);
    await assertReason(secured, [{ ...tls, servername: 'other' }], elsewhere);
    // The id of a node of another type lends it nothing.
    await assertReason({ ...broker, id: 'mq' }, [], /refused/);
    assert.equal(mute.sockets.length, 0);
  });

  it('names a TLS file or a variable that is missing, and refuses what is no connection', async () => {
    const fresh = { ...broker, id: 'new' };
    await assertReason({ ...fresh, tls: 'tls' }, [{ ...tls, ca: '/no/ca.pem' }], /"\/no\/ca.pem" \(ENOENT/);
    await assertReason({ ...fresh, tls: 'gone' }, [], /TLS configuration is missing/);
    await assertReason({ ...fresh, credentials: { user: 'a', password: '${UNSET}' } }, [], /not set/);
    await assertReason({ ...fresh, port: '${UNSET}' }, [], /^Port .*UNSET/);
    assert.equal((await post({ node: tls })).status, 400);
  });

  it('needs the permission to deploy', async () => {
    const adminAuth = {
      type: 'credentials',
      users: [],
      default: { permissions: ['read', 'amlen-mq.write'] },
    };
    const guarded = await startNodeRed({ settings: { adminAuth } });
    try {
      const body = JSON.stringify({ node: { ...broker, port: mute.port } });
      const { status } = await fetch(`${guarded.url}/amlen-mq/test-connection`, { method: 'POST', body });
      assert.equal(status, 401);
    } finally {
      await guarded.stop();
    }
  });
});
