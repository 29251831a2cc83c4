const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { mock } = require('node:test');
const { testDraft } = require('../../../../dist/lib/check/draft-test');
const { testMqConnection } = require('../../../../dist/lib/check/mq-connection');
const { readConnection } = require('../../../../dist/lib/config/schemas/connection');
const { until } = require('../../../support/wait');
const { useSessions } = require('./sessions');

const MINUTE = 60_000;
const { signal } = new AbortController();

describe('An MQ password that is refused', () => {
  const rig = useSessions('ibmmq');
  let [secrets, before, users, now] = [{}, 0, 0, 0];
  const tries = async () => (await rig.mq.calls()).MQCONNX - before;
  const refusedForAll = (settings = {}) =>
    Promise.all([1, 2, 3, 4, 5].map(() => assert.rejects(rig.open(settings, secrets), { mqrc: 2035 })));

  beforeEach(async () => {
    secrets = { user: `user${++users}`, password: 'secret' };
    await rig.mq.restrict({ logins: {} });
    before = (await rig.mq.calls()).MQCONNX;
    // With a fraction, rounding would decide whether a wait has just ended.
    now = Math.ceil(performance.now());
  });
  afterEach(() => mock.restoreAll());
  const stopTheClock = () => mock.method(performance, 'now', () => now);
  const accept = () => rig.mq.restrict({ logins: { [secrets.user]: secrets.password } });

  it('is sent once for all connections and hosts, and then every 16 minutes', async () => {
    stopTheClock();
    const list = { connectionName: `${rig.mq.connectionName},localhost(${rig.mq.mqPort})` };
    await refusedForAll(list);
    assert.equal(await tries(), 1);
    for (let minute = 1; minute <= 45; minute++) {
      now += MINUTE;
      await refusedForAll(list);
    }
    assert.equal(await tries(), 4);
    await accept();
    now += 4 * MINUTE;
    await rig.open(list, secrets);
  });

  it('is sent once when it has worked before', async () => {
    stopTheClock();
    await accept();
    await rig.open({}, secrets);
    await rig.mq.restrict({ logins: {} });
    now += MINUTE;
    await refusedForAll();
    assert.equal(await tries(), 2);
  });

  it('is tried at once by a test of the connection, which lets the rules connect', async () => {
    stopTheClock();
    await refusedForAll();
    await accept();
    await refusedForAll();
    const { settings } = readConnection({ connectionName: rig.mq.connectionName });
    assert.equal((await testMqConnection({ settings, secrets }, signal)).ok, true);
    await rig.open({}, secrets);
  });

  it('is tried by another connection if the first gives up', async () => {
    await accept();
    const hang = await rig.mq.inject({ verb: 'MQCONNX', action: 'hang', times: 1 });
    const controller = new AbortController();
    const first = assert.rejects(rig.open({}, secrets, controller.signal), { name: 'AbortError' });
    await until(hang.hits, 'the connect to hang');
    const second = rig.open({}, secrets);
    controller.abort();
    await Promise.all([first, second]);
  });
});

describe('An MQ token file', () => {
  const rig = useSessions('ibmmq');
  let folder, tokenFile;
  before(() => {
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'mq-token-'));
    tokenFile = path.join(folder, 'token');
  });
  after(() => fs.rmSync(folder, { recursive: true }));

  it('is read at each connect', async () => {
    fs.writeFileSync(tokenFile, 'head.old.signature\n');
    await rig.mq.restrict({ tokens: ['head.new.signature'] });
    await assert.rejects(rig.open({ tokenFile }), { mqrc: 2035 });
    fs.writeFileSync(tokenFile, 'head.new.signature\n');
    await rig.open({ tokenFile });
  });

  it('must hold a JWT, and be the only login', async () => {
    fs.writeFileSync(tokenFile, 'some other secret');
    for (const file of [tokenFile, folder, path.join(folder, 'absent')])
      await assert.rejects(rig.open({ tokenFile: file }), { kind: 'config', code: 'TOKEN_FILE_INVALID' });
    assert.deepEqual(
      readConnection({ tokenFile }, { user: 'app' }).problems.map(({ code }) => code),
      ['LOGIN_CONFLICT'],
    );
  });

  it("is sent by a dialog's test only where the deployed node sends it", async () => {
    fs.writeFileSync(tokenFile, 'head.new.signature');
    const saved = { connectionName: rig.mq.connectionName, tokenFile };
    const nodeOf = (changes) => ({
      id: 'mq',
      type: 'mq-connection',
      saved: { ...saved, ...changes },
      credentials: {},
    });
    async function resultWith(deployed) {
      const draft = { node: nodeOf(), stored: [], find: () => undefined, findDeployed: () => deployed };
      const [{ ok, code }] = await testDraft(draft, signal);
      return ok || code;
    }
    assert.equal(await resultWith(nodeOf()), true);
    for (const deployed of [undefined, nodeOf({ tokenFile: '' }), nodeOf({ connectionName: 'localhost(1)' })])
      assert.equal(await resultWith(deployed), 'STORED_SECRET_WITHHELD');
  });
});
