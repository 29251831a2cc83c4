const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { startMosquitto } = require('../support/mosquitto');
const { startNodeRed } = require('../support/node-red');
const { standInEnv, startSandbox } = require('../support/queue-manager');
const { freePort, until } = require('../support/wait');
const { ruleFlow } = require('./flows');

const MAIN = path.resolve(__dirname, '../../dist/cli/main.js');
const MQSC = `
  DEFINE QLOCAL(IN) BOQNAME(BACKOUT)
  DEFINE QLOCAL(BACKOUT)
  DEFINE QLOCAL(OUT)
  DEFINE QALIAS(NICKNAME) TARGET(OUT)
  DEFINE QLOCAL(MARS) USAGE(XMITQ)
  DEFINE QREMOTE(EARTH) RNAME(' ') RQMNAME(MARS)`;

function check(args, env = {}) {
  const options = { env: { ...process.env, ...standInEnv(), ...env } };
  return new Promise((resolve) => {
    execFile(process.execPath, [MAIN, 'check', ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, text: stdout + stderr }),
    );
  });
}

/** The rows under a title, each as "state: text". */
function allRowsOf({ text }, title) {
  const [, rows = ''] = `\n${text}`.split(`\n${title}\n`);
  return /^( {2}.*\n)*/
    .exec(rows)[0]
    .replace(/^ {2}(not tried|\w+) +/gm, '$1: ')
    .trimEnd();
}

const rowsOf = (result, title) => allRowsOf(result, title).replace(/\nnote: Delivery: .*$/, '');

describe('amlen-mq check [long]', () => {
  let sandbox, folder;

  const servers = (driver = 'sandbox', protocol = 'native') => [
    { id: 'broker', type: 'amlen-broker', name: 'B', host: '127.0.0.1', port: sandbox.amlenPort, protocol },
    { id: 'qm', type: 'mq-connection', name: 'Q', driver, connectionName: sandbox.connectionName },
  ];

  function checkFlow(flow) {
    const file = path.join(folder, 'flows.json');
    fs.writeFileSync(file, JSON.stringify(flow));
    return check([file]);
  }

  before(async () => {
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'check-'));
    sandbox = await startSandbox({ mqsc: MQSC, amlenQueues: { Orders: 10 } });
  });
  afterEach(() => sandbox.restrict());
  after(async () => {
    await sandbox?.stop();
    fs.rmSync(folder, { recursive: true });
  });

  it('tries the queues of each mq-request, and leaves no temporary one', async () => {
    await sandbox.restrict({ deny: [{ authority: 'browse', object: 'BACKOUT' }] });
    const ask = (name, replyQueue) => ({
      id: name,
      type: 'mq-request',
      name,
      connection: 'qm',
      destination: 'OUT',
      replyQueue,
    });
    const queues = await sandbox.queueNames();
    const result = await checkFlow([...servers(), ask('Temporary', ''), ask('Named', 'BACKOUT')]);
    assert.match(
      rowsOf(result, 'mq-request "Temporary"'),
      /^ok: Destination: MQ queue "OUT"\.\nok: Model of the reply queue: "SYSTEM.DEFAULT.MODEL.QUEUE"\.$/,
    );
    assert.match(rowsOf(result, 'mq-request "Named"'), /\nFAILED: Reply queue: .*MQRC_NOT_AUTHORIZED/);
    assert.deepEqual(await sandbox.queueNames(), queues);
  });

  for (const driver of ['sandbox', 'ibmmq']) {
    it(`tries every end on the ${driver} driver, and neither moves a message nor subscribes`, async () => {
      await sandbox.put('IN', [{ data: 'waiting' }]);
      const before = await sandbox.calls();
      const result = await checkFlow([
        ...servers(driver),
        ...ruleFlow('Queues', 12, 'IN', 'Orders', { enabled: false }),
        ...ruleFlow('Aliased', 10, 'DemoQueue', 'NICKNAME', { standby: true, deadLetter: 'Orders' }),
        ...ruleFlow('Remote', 1, 'far', 'THERE', { targetQueueManager: 'EARTH' }),
        ...ruleFlow('Topics', 9, 'prices', 'quotes'),
        ...ruleFlow('Trees', 7, 'sensors', 'plant'),
      ]);
      const expected = {
        Queues:
          /^ok: Source: MQ queue "IN"\.\nok: Backout queue: MQ queue "BACKOUT"\.\nok: Destination: Amlen queue "Orders"\.$/,
        Aliased:
          /^ok: Source: Amlen queue "DemoQueue"\.\nok: Dead letters: .*\nok: Destination: .* It leads to OUT\.$/,
        Remote:
          /^not tried: Source: .*\nok: Destination: MQ queue "THERE" at EARTH\. It leads to THERE at MARS/,
        Topics:
          /^not tried: Source: MQ topic "prices\/#".*\nok: Destination: Amlen topic subtree "quotes"\.$/,
        Trees: /^not tried: Source: Amlen topic .*\nok: Destination: MQ topic subtree "plant"\.$/,
      };
      for (const [name, rows] of Object.entries(expected))
        assert.match(rowsOf(result, `Rule "${name}"`), rows);
      assert.match(result.text, /PROFILE\('BACKOUT'\).*\n.*AUTHADD\(PUT\)/);
      assert.match(result.text, /\n {2}note .*CHANNEL\('DEV\.APP\.SVRCONN'\).* HBINT\(30\)/);
      assert.match(result.text, /\n11 ok, 0 failed, 3 not tried\.\n$/);
      assert.equal(result.code, 0);

      const after = await sandbox.calls();
      for (const verb of ['MQGET', 'MQPUT', 'MQSUB', 'MQCMIT']) assert.equal(after[verb], before[verb], verb);
      assert.deepEqual(await sandbox.amlenSubscriptions(), []);
      assert.deepEqual(
        (await sandbox.take('IN')).map(({ md }) => md.BackoutCount),
        [0],
      );
    });

    it(`names each end that is missing or forbidden on the ${driver} driver`, async () => {
      const deny = [
        ['get', 'IN'],
        ['pub', 'plant'],
        ['put', 'SYSTEM.ADMIN.COMMAND.QUEUE'],
      ];
      await sandbox.restrict({ deny: deny.map(([authority, object]) => ({ authority, object })) });
      const result = await checkFlow([
        ...servers(driver),
        ...ruleFlow('Forbidden', 12, 'IN', 'Nowhere'),
        ...ruleFlow('Missing', 10, 'Nothing', 'NONE'),
        ...ruleFlow('Silenced', 11, 'Orders', 'plant', { selector: 'a = ' }),
        ...ruleFlow('Invalid', 1, 'a', 'no spaces'),
        { id: 'alias', type: 'mq-alias', connection: 'qm', alias: 'MOON', rqmname: 'MARS' },
      ]);
      assert.match(
        rowsOf(result, 'Rule "Forbidden"'),
        /^FAILED: Source.*2035.*\nFAILED: Dest.*no such queue/,
      );
      assert.match(rowsOf(result, 'Rule "Missing"'), /^FAILED: Source.*no such queue.*\nFAILED: Dest.*2085/);
      assert.match(rowsOf(result, 'Rule "Silenced"'), /^FAILED: Source.*selector.*\nFAILED: Dest.*2035/);
      assert.match(rowsOf(result, 'Rule "Invalid"'), /^FAILED: Destination /);
      assert.match(rowsOf(result, 'Alias "MOON"'), /^FAILED: Command queue, to check it\. 2035/);
      assert.equal(result.code, 1);
    });
  }

  describe('on the guarantee', () => {
    const STATE = 'AMLEN.MQ.STATE';
    function withState(stateQueue, driver, protocol) {
      const [broker, connection] = servers(driver, protocol);
      return [broker, { ...connection, stateQueue }];
    }

    for (const driver of ['sandbox', 'ibmmq']) {
      it(`says which each rule has, and opens the state queue on the ${driver} driver without using it`, async () => {
        const before = await sandbox.calls();
        const result = await checkFlow([
          ...withState(STATE, driver),
          ...ruleFlow('Once', 10, 'Orders', 'OUT', { standby: true }),
          ...ruleFlow('Fleeting', 1, 'a', 'OUT', { durable: false }),
        ]);
        assert.match(
          allRowsOf(result, 'Rule "Once"'),
          /\nok: State queue: "AMLEN.MQ.STATE"\..* not look at the rules' states.*\nnote: Delivery: exactly once\.$/,
        );
        assert.match(
          allRowsOf(result, 'Rule "Fleeting"'),
          /"OUT"\.\nnote: Delivery: at least once, as .* not durable\. Tick its Durable\.$/,
        );
        assert.match(
          result.text,
          /\nDEFINE QLOCAL\('AMLEN.MQ.STATE'\).*PROFILE\('AMLEN.MQ.STATE'\)[^\n]*\n[^\n]*AUTHADD\(GET,PUT,BROWSE\)/s,
        );
        assert.equal(result.code, 0);
        const after = await sandbox.calls();
        for (const verb of ['MQGET', 'MQPUT', 'MQPUT1']) assert.equal(after[verb], before[verb], verb);
      });
    }

    it('asks for a state queue where there is none, and fails on one that is missing', async () => {
      const rule = ruleFlow('R', 12, 'IN', 'Orders');
      const none = await checkFlow([...servers(), ...rule]);
      assert.match(allRowsOf(none, 'Rule "R"'), /Delivery: at least once, as .*"Q" has no state queue/);
      assert.equal(none.code, 0);
      const missing = await checkFlow([...withState('NONE'), ...rule]);
      assert.match(allRowsOf(missing, 'Rule "R"'), /FAILED: State queue: "NONE"\. .* does not exist/);
      assert.equal(missing.code, 1);
    });

    it('asks an MQTT 5 broker for QoS 2, and says what that covers', async () => {
      const [broker, connection] = withState(STATE, 'sandbox', 'mqtt');
      const rules = [
        ...ruleFlow('In', 1, 'a', 'OUT'),
        ...ruleFlow('Out', 3, 'IN', 'b', { delivery: 'exactly-once' }),
      ];
      async function checkOnMosquitto(config) {
        const mosquitto = await startMosquitto({ config });
        return checkFlow([{ ...broker, port: mosquitto.port }, connection, ...rules]).finally(() =>
          mosquitto.stop(),
        );
      }
      const allowed = await checkOnMosquitto([]);
      assert.match(
        allRowsOf(allowed, 'Rule "In"'),
        /\nok: QoS 2 .*Delivery: exactly once, for messages that are published at QoS 2\. /s,
      );
      assert.match(allRowsOf(allowed, 'Rule "Out"'), /\nok: QoS 2 .*\nnote: Delivery: exactly once\.$/);
      assert.match(allowed.text, /nr-broker-once-<16 hex digits>/);

      const refused = await checkOnMosquitto('max_qos 1');
      assert.match(
        allRowsOf(refused, 'Rule "In"'),
        /\nwarning: QoS 2 .*Delivery: at least once, as the broker/s,
      );
      assert.match(allRowsOf(refused, 'Rule "Out"'), /\nFAILED: QoS 2 /);
      assert.deepEqual([allowed.code, refused.code], [0, 1]);

      // The sandbox speaks MQTT 3.1.1.
      assert.match(
        allRowsOf(await checkFlow([broker, connection, ...rules]), 'Rule "Out"'),
        /\nnot tried: QoS 2 /,
      );
    });
  });

  it('still prints the rights when a server is out of reach', async () => {
    const [broker, connection] = servers('sandbox', 'mqtt');
    const result = await checkFlow([
      { id: 'sandbox', type: 'bridge-sandbox' },
      broker,
      { ...connection, connectionName: `127.0.0.1(${await freePort()})` },
      ...ruleFlow('Down', 3, 'IN', 'a'),
    ]);
    assert.match(rowsOf(result, 'mq-connection "Q"'), /^FAILED: Host or port: 2538/);
    assert.match(
      rowsOf(result, 'Rule "Down"'),
      /^not tried: .*connection failed\.\nnot tried: .*only publishing/,
    );
    assert.match(result.text, /AUTHADD\(GET,INQ\).*"Publish".*only while the flow is deployed/s);
    assert.equal(result.code, 1);
  });

  it('refuses a file with nothing to check', async () => {
    const { code, text } = await checkFlow([{ id: 'a', type: 'debug' }]);
    assert.match(text, /has no enabled node of the bridge/);
    assert.equal(code, 1);
  });

  describe('on the files of a running Node-RED', () => {
    const credentials = { user: 'app', password: 'hunter2' };
    const nodeReds = [];

    async function deployed(settings) {
      await sandbox.restrict({ logins: { app: 'hunter2' } });
      const nodeRed = await startNodeRed({ settings });
      nodeReds.push(nodeRed);
      await nodeRed.deploy([
        ...servers().map((server) => ({ ...server, credentials })),
        ...ruleFlow('Live', 12, 'IN', 'Orders'),
        ...ruleFlow('Resting', 10, 'Orders', 'OUT', { enabled: false }),
      ]);
      await nodeRed.running('Live-in');
      return path.join(nodeRed.userDir, 'flows.json');
    }
    afterEach(() => Promise.all(nodeReds.splice(0).map((nodeRed) => nodeRed.stop())));

    it('opens the credentials with the key that Node-RED made, and disturbs no rule or queue', async () => {
      const file = await deployed({ credentialSecret: undefined });
      await sandbox.put('IN', [{ data: 'order' }]);
      await until(async () => (await sandbox.amlenDepth('Orders')) === 1);
      const statuses = nodeReds[0].statuses('Live-in').length;

      const result = await check([file]);
      assert.match(rowsOf(result, 'mq-connection "Q"'), /^ok: .*, as app\.\nnote: .*$/);
      assert.match(rowsOf(result, 'Rule "Live"'), /^ok: Source: MQ queue "IN"\. Another reader/);
      assert.match(rowsOf(result, 'Rule "Resting"'), /^ok: Source: Amlen queue "Orders"/);
      assert.match(result.text, /PRINCIPAL\('app'\).*"UserID": "app"/s);
      assert.doesNotMatch(result.text, /hunter2/);
      assert.equal(result.code, 0);
      for (const { text } of nodeReds[0].statuses('Live-in').slice(statuses)) assert.match(text, /^running/);

      const reader = { id: 'in', type: 'amlen-in', broker: 'broker', kind: 'queue', source: 'Orders' };
      await nodeReds[0].deploy([...servers(), { ...reader, wires: [['got']] }, { id: 'got', type: 'probe' }]);
      const { payload, redelivered = false } = await until(() => nodeReds[0].messages('got')[0]);
      assert.deepEqual({ payload, redelivered }, { payload: 'order', redelivered: false });
    });

    it("takes the user's own key from the environment, and says when it is missing or wrong", async () => {
      const file = await deployed({ credentialSecret: 'open sesame' });
      const copy = path.join(folder, 'copy.json');
      fs.copyFileSync(file, copy);
      const key = { NODE_RED_CREDENTIAL_SECRET: 'open sesame' };
      const [right, none, wrong, named, unnamed, other] = await Promise.all([
        check([file], key),
        check([file]),
        check([file], { NODE_RED_CREDENTIAL_SECRET: 'barley' }),
        check(['--credentials', file.replace(/\.json$/, '_cred.json'), copy], key),
        check([copy], key),
        check(['--credentials', copy, copy]),
      ]);
      assert.deepEqual(
        [right, none, wrong, named, unnamed, other].map(({ code }) => code),
        [0, 1, 1, 0, 1, 1],
      );
      assert.match(none.text, /flows_cred.json is encrypted.*Set the environment variable NODE_RED_CRED/);
      assert.match(wrong.text, /NODE_RED_CREDENTIAL_SECRET does not open it/);
      assert.match(unnamed.text, /FAILED +Login: 2035.*Name one with --credentials/s);
      assert.match(other.text, /is not Node-RED's credentials file/);
    });
  });
});
