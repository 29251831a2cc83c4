const assert = require('node:assert/strict');
const { DRIVERS } = require('../support/drivers');
const { testAmlenAdmin, testAmlenConnection } = require('../../dist/lib/check/amlen-connection');
const { testDraft } = require('../../dist/lib/check/draft-test');
const { testMqConnection } = require('../../dist/lib/check/mq-connection');
const { sentenceOf } = require('../../dist/lib/check/test-result');
const { readBroker } = require('../../dist/lib/config/schemas/broker');
const { readConnection } = require('../../dist/lib/config/schemas/connection');
const { useSessions } = require('../connectors/mq/process/sessions');
const { startAmlenAdmin } = require('../support/amlen-admin');
const { makeCertificates } = require('../support/certificates');
const { startMosquitto } = require('../support/mosquitto');
const { startSandbox } = require('../support/queue-manager');
const { freePort, until } = require('../support/wait');

const { signal } = new AbortController();

/** `cause` is 'ok' for success. `expected` is a code, or a pattern for the text. */
async function assertResult(testing, cause, expected) {
  const result = await testing;
  if (typeof expected === 'string') assert.equal(result.code, expected);
  else assert.match(sentenceOf(result), expected);
  assert.equal(result.cause ?? 'ok', cause);
}

for (const { driver, label } of DRIVERS) {
  describe(`testing an MQ connection, on ${label}`, () => {
    const rig = useSessions(driver);
    function test(saved, secrets = {}, giveUp = signal) {
      const { settings } = readConnection({ driver, connectionName: rig.mq.connectionName, ...saved });
      return testMqConnection({ settings, secrets }, giveUp);
    }

    it('says what it reached, opens nothing and leaves', async () => {
      await assertResult(test(), 'ok', /QM1 at 127.* through channel DEV.APP.SVRCONN, with no login\.$/);
      const made = Object.entries(await rig.mq.calls()).filter(([, times]) => times > 0);
      assert.deepEqual(Object.fromEntries(made), { MQCONNX: 1, MQBACK: 1, MQDISC: 1 });
    });

    it("tests a dialog's state queue for its kind and its three rights, and puts nothing", async () => {
      async function codesFor(stateQueue) {
        const saved = { driver, connectionName: rig.mq.connectionName, stateQueue };
        const node = { id: 'qm', type: 'mq-connection', saved, credentials: {} };
        const results = await testDraft({ node, stored: [], find: () => {}, findDeployed: () => {} }, signal);
        return results.map(({ code = 'ok' }) => code).join();
      }
      const object = 'AMLEN.MQ.STATE';
      await rig.mq.mqsc('DEFINE QLOCAL(MARS) USAGE(XMITQ)\nDEFINE QREMOTE(FAR) RNAME(X) RQMNAME(MARS)');
      await rig.mq.mqsc(`DEFINE QALIAS(NICKNAME) TARGET(${object})`);
      assert.deepEqual(
        await Promise.all(['', object, 'NICKNAME', 'NONE', 'FAR', 'DEV.APP.MODEL.QUEUE'].map(codesFor)),
        [
          'ok',
          'ok,ok',
          'ok,ok',
          'ok,STATE_QUEUE_MISSING',
          'ok,STATE_QUEUE_NOT_LOCAL',
          'ok,STATE_QUEUE_NOT_LOCAL',
        ],
      );
      for (const authority of ['get', 'put', 'browse']) {
        await rig.mq.restrict({ deny: [{ authority, object }] });
        assert.equal(await codesFor(object), 'ok,MQRC_NOT_AUTHORIZED', authority);
      }
      const { MQGET, MQPUT, MQPUT1 } = await rig.mq.calls();
      assert.deepEqual([MQGET, MQPUT, MQPUT1], [0, 0, 0]);
    });

    it('tells the host, TLS, channel, login and name apart', async () => {
      await rig.mq.mqsc('DEFINE CHANNEL(SECURE) CHLTYPE(SVRCONN) SSLCIPH(ANY_TLS12_OR_HIGHER)');
      await rig.mq.restrict({ logins: { app: 'secret' } });
      await Promise.all([
        assertResult(test({ connectionName: `127.0.0.1(${await freePort()})` }), 'host', /2538.*listener/),
        assertResult(test({ channel: 'SECURE' }), 'tls', /^TLS: 2393/),
        assertResult(test({ channel: 'NONE' }), 'channel', /^Channel: 2540/),
        assertResult(test({ queueManager: 'qm1' }), 'name', /2058.*case-sensitive/),
        assertResult(test({}, { user: 'app', password: 'wrong' }), 'login', /^Login: 2035.*CHLAUTH/),
        assertResult(test({}, { user: 'app', password: 'secret' }), 'ok', /, as app\.$/),
      ]);
    });

    it('knows a queue manager that is down, and a port that does not answer', async () => {
      await rig.mq.inject({ verb: 'MQCONNX', reason: 2059, times: 1 });
      await assertResult(test(), 'down', /2059.*Start the queue manager/);
      await rig.mq.inject({ verb: 'MQCONNX', reason: 2195, times: 1 });
      await assertResult(test(), 'other', /2195.*AMQERR01/);
      await rig.mq.inject({ verb: 'MQCONNX', action: 'hang' });
      await assertResult(test({ callTimeout: 1 }), 'host', /did not answer.*firewall/);
    });

    it('says which hosts of a list are down, before or after the one that it reached', async () => {
      const [before, after] = [`127.0.0.1(${await freePort()})`, `127.0.0.1(${await freePort()})`];
      const up = rig.mq.connectionName;
      const { reached, warnings } = await test({ connectionName: [before, up, after].join() });
      assert.ok(reached.includes(` at ${up} through`), reached);
      assert.deepEqual(
        warnings.map((text) => /^Host (\S+) is down: 2538/.exec(text)?.[1]),
        [before, after],
      );
      await rig.mq.inject({ verb: 'MQCONNX', reason: 2543, times: 1 });
      const { cure } = await test({ connectionName: [before, up].join() });
      assert.ok(cure.includes(`Host ${before}: 2538`) && cure.includes(`Host ${up}: 2543`), cure);
    });

    it('can be given up', async () => {
      const hang = await rig.mq.inject({ verb: 'MQCONNX', action: 'hang' });
      const giveUp = new AbortController();
      const testing = test({}, {}, giveUp.signal);
      await until(hang.hits);
      giveUp.abort();
      await assert.rejects(testing, { name: 'AbortError' });
    });

    it('names a bad setting or a missing key repository without connecting', async () => {
      await assertResult(test({ connectionName: 'a(b)' }), 'settings', /"a\(b\)"\. Use host\(port\)/);
      await assertResult(test({ cipherSpec: 'ANY' }), 'tls', /Key repository is empty/);
      await assertResult(test({ cipherSpec: 'ANY', keyRepository: '/no/key' }), 'tls', /does not exist/);
    });
  });
}

describe('testing an Amlen connection', () => {
  const login = { user: 'app', password: 'secret' };
  let certificates, mosquitto, secure, sandbox;
  before(async () => {
    certificates = makeCertificates();
    [mosquitto, secure, sandbox] = await Promise.all([
      startMosquitto({ users: { app: 'secret' } }),
      startMosquitto({ config: certificates.mosquittoConfig }),
      startSandbox({ amlenLogins: { app: 'secret' } }),
    ]);
  });
  after(async () => {
    await Promise.all([mosquitto.stop(), secure.stop(), sandbox.stop()]);
    certificates.remove();
  });

  function test(saved, rest = {}) {
    const { settings } = readBroker({ host: '127.0.0.1', ...saved });
    return testAmlenConnection(
      { settings, ...rest },
      { prefix: 'site', protocol: settings.protocol, signal },
    );
  }

  it('says which protocol it spoke, under a client id that no rule can have', async () => {
    await assertResult(test({ port: mosquitto.port }, login), 'ok', /over MQTT 5, as app\.$/);
    assert.match(mosquitto.log, /as site-test-[\da-f]{8} \(p5, c1/);
    await assertResult(test({ port: sandbox.amlenPort }, login), 'ok', /over MQTT 3\.1\.1/);
    await assertResult(test({ port: sandbox.amlenPort, protocol: 'native' }, login), 'ok', /native/);
    assert.deepEqual(await sandbox.amlenSubscriptions(), []);
  });

  for (const protocol of ['mqtt', 'native']) {
    it(`tells the host, TLS and login apart over ${protocol}`, async () => {
      const port = sandbox.amlenPort;
      await assertResult(test({ protocol, port: await freePort() }), 'host', /ECONNREFUSED/);
      await assertResult(test({ protocol, port }, { ...login, password: 'x' }), 'login', /and password/);
      await assertResult(test({ protocol, port }, { password: 'x' }), 'login', 'USER_MISSING');
      await assertResult(test({ protocol, port: secure.port }), 'tls', 'TLS_REQUIRED');
      await assertResult(test({ protocol, port: secure.port }, { tls: {} }), 'tls', /the CA that signed/);
      await assertResult(test({ protocol, port }, { tls: { cert: 'x' } }), 'tls', /cannot be used/);
      await assertResult(test({ protocol, host: 'no host' }), 'settings', 'ADDRESS_INVALID');
    });
  }

  it('follows TLS through to the client certificate', async () => {
    const { ca, client } = certificates;
    const withTls = (tls) => test({ port: secure.port }, { tls });
    const own = { cert: client.cert, key: client.key };
    await assertResult(withTls({ ca: ca.cert }), 'tls', /client certificate/);
    await assertResult(withTls({ ca: ca.cert, ...own }), 'ok', /with TLS\.$/);
    await assertResult(withTls({ rejectUnauthorized: false, ...own }), 'ok', /was not verified\.$/);
  });

  it('names a version or protocol that the broker does not speak', async () => {
    await assertResult(test({ port: sandbox.amlenPort, mqttVersion: '5' }), 'settings', /to "auto"/);
    await assertResult(test({ port: mosquitto.port, protocol: 'native' }), 'host', /allows JMS/);
  });

  it('only reads through the admin URL', async () => {
    const admin = await startAmlenAdmin(login);
    const target = { url: admin.url, endpoint: admin.endpoint, ...login };
    try {
      await assertResult(testAmlenAdmin(target, signal), 'ok', /its endpoint "DemoEndpoint"/);
      await assertResult(testAmlenAdmin({ ...target, password: 'x' }, signal), 'admin', /admin user/);
      await assertResult(testAmlenAdmin({ ...target, endpoint: 'E' }, signal), 'admin', /no endpoint named/);
      assert.deepEqual([...new Set(admin.requests.map(({ method }) => method))], ['GET']);
    } finally {
      await admin.stop();
    }
    await assertResult(testAmlenAdmin(target, signal), 'admin', /no answer from/);
  });
});
