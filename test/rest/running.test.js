const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { useRig, numbered, row, fn, amlenIn, mqOut } = require('../e2e/rig');
const { freePort } = require('../support/wait');
const { Client, RULE, CONNECTION, done, refused, ruleFields } = require('./client');

describe('the REST API, with rules that move messages', () => {
  const rig = useRig();
  let api;
  const servers = () => rig.servers({ qm: { name: 'QM' } });
  const connectionFields = (more) => ({
    QueueManagerName: 'QM1',
    ConnectionName: rig.mq.connectionName,
    ChannelName: 'DEV.APP.SVRCONN',
    ...more,
  });

  beforeEach(async () => {
    api = new Client(rig.red);
    await rig.mq.restrict({});
    await rig.deploy(servers());
  });

  /** Creates an enabled rule from the topic of its name to a new queue, and waits until it runs. */
  async function runRule(suffix, more) {
    const [name, queue] = [`${rig.name}${suffix}`, await rig.queue(suffix)];
    await done(api.rule(name, ruleFields({ Source: name, Destination: queue, Enabled: true, ...more })));
    const { id } = await api.nodeCalled(name);
    await rig.red.running(id);
    return { name, queue, id };
  }

  const rows = async (query = '') => (await api.get(`monitor/${RULE}?${query}`)).body[RULE];
  const rowsWhen = (check, query) =>
    rig.red.until(async () => {
      const found = await rows(query);
      return check(found) && found;
    });

  it('puts a rule on a tab and runs it, with its login, also after a restart', async () => {
    const password = 'only-for-this-test';
    await rig.mq.restrict({ logins: { app: password } });
    await done(
      api.connection('Own', connectionFields({ ChannelUserName: 'app', ChannelUserPassword: password })),
    );
    const { name, queue, id } = await runRule('A', { QueueManagerConnection: 'Own' });
    const flow = await api.flow();
    const tab = flow.find(({ label }) => label === 'Amlen rules');
    const onTab = flow.filter(({ z }) => z === tab.id).map(({ type }) => type);
    assert.deepEqual(onTab.sort(), ['amlen-in', 'mapping-rule', 'mq-out']);
    await rig.publish(name, ['before']);
    await rig.texts(queue, 1);

    const { userDir, log } = rig.red;
    const files = fs.readdirSync(userDir, { withFileTypes: true }).filter((entry) => entry.isFile());
    const seen = files.map((file) => fs.readFileSync(path.join(userDir, file.name), 'utf8'));
    seen.push(log, JSON.stringify([flow, await api.list(CONNECTION), await rows()]));
    assert.deepEqual(
      seen.filter((text) => text.includes(password)),
      [],
    );

    await rig.red.halt();
    await rig.publish(name, ['while down']);
    await rig.red.start();
    await rig.red.running(id);
    assert.deepEqual(await rig.texts(queue, 2), ['before', 'while down']);
    assert.equal((await api.list(CONNECTION)).Own.ChannelUserPassword, 'XXXXXX');
  });

  it('disturbs no running rule, not even one that shares its in-node and out-node', async () => {
    const queue = await rig.queue();
    const steady = rig.rule(1, rig.name, queue, { wires: [['out']] });
    const doomed = rig.rule(1, 'x', queue, { id: 'doomed', enabled: false, wires: [['out']] });
    // A busy rule would leave a shared process, and its pid is to show that it never connects again.
    const apart = rig.servers({ qm: { name: 'QM', maxProcesses: 0 } });
    await rig.run([...apart, amlenIn({ wires: [['rule', 'doomed']] }), steady, doomed, mqOut()]);
    await rig.publish(rig.name, ['0']);
    await rig.texts(queue, 1);
    const processes = async () =>
      (await rig.mq.connections()).filter(({ objects }) => objects.some(({ name }) => name === queue));
    const [[{ pid }], statuses] = [await processes(), rig.red.statuses('rule').length];

    const changes = [
      () => api.connection('Other', connectionFields()),
      () => api.rule('New', ruleFields({ QueueManagerConnection: 'Other', Enabled: true })),
      () => api.rule('New', { Enabled: false }),
      () => api.rule('New', { RuleType: 3, Source: 'Q', Destination: 'b', QueueManagerConnection: 'QM' }),
      () => api.connection('Other', { ChannelUserName: 'app', ChannelUserPassword: 'another' }),
      () => api.delete(RULE, 'New'),
      () => api.delete(CONNECTION, 'Other'),
      () => api.delete(RULE, doomed.name),
    ];
    for (const [index, change] of changes.entries())
      await Promise.all([rig.publish(rig.name, numbered(100, 1 + index * 100)), done(change())]);

    await rig.texts(queue, 801);
    assert.deepEqual(
      (await processes()).map((connection) => connection.pid),
      [pid],
    );
    const since = rig.red.statuses('rule').slice(statuses);
    assert.deepEqual(
      since.filter(({ text }) => !text.startsWith('running')),
      [],
    );
    await rig.assertExactly(rig.name, queue, numbered(801));
  });

  it('removes the subscription of a rule that it made when that is disabled, as Amlen does', async () => {
    const { name, queue, id } = await runRule('A');
    assert.match(
      await done(api.rule(name, { Enabled: false })),
      /This ends the subscription .* backlog is saved/,
    );
    await rig.red.until(() => !rig.red.subscriptions().some(({ owner }) => owner === id));
    await rig.publish(name, ['missed']);
    await done(api.rule(name, { Enabled: true }));
    await rig.red.running(id);
    await rig.publish(name, ['taken']);
    assert.deepEqual(await rig.texts(queue, 1), ['taken']);
  });

  it('keeps up with a script that never waits, and misses nothing once Status is 0', async () => {
    const { name, queue } = await runRule('A');
    const fields = ruleFields({ Source: name, Destination: queue, Enabled: true });
    const scripts = [
      [name, () => api.rule(name, { Enabled: true })],
      ['moved', () => api.rule(name, { Source: 'moved', Enabled: true })],
      [name, () => api.delete(RULE, name), () => api.rule(name, fields)],
    ];
    for (const [round, [topic, ...calls]] of scripts.entries()) {
      await done(api.rule(name, { Enabled: false }));
      for (const call of calls) await done(call());
      await rowsWhen(([{ Status }]) => Status === 0);
      await rig.publish(topic, [String(round)]);
      assert.deepEqual(await rig.texts(queue, round + 1), numbered(round + 1));
    }
  });

  it('changes a rule that was drawn with a node before its out-node, and keeps that node and the backlog', async () => {
    const [first, second] = [await rig.queue('A'), await rig.queue('B')];
    const rule = rig.rule(1, rig.name, first);
    const shout = fn('shout', 'msg.payload = String(msg.payload).toUpperCase(); return msg;');
    await rig.run([...servers(), ...row(amlenIn(), rule, shout, mqOut())]);
    assert.equal((await api.list(RULE))[rule.name].QueueManagerConnection, 'QM');
    assert.doesNotMatch(await done(api.rule(rule.name, { Enabled: false })), /backlog/);
    await rig.red.status('rule', /^disabled/);
    await rig.publish(rig.name, ['kept']);
    await done(api.rule(rule.name, { Destination: second, Enabled: true }));
    assert.deepEqual(await rig.texts(second, 1), ['KEPT']);
  });

  it('verifies a connection without saving it, and gives the code of what failed', async () => {
    await rig.mq.restrict({ logins: { app: 'right' } });
    const login = { ChannelUserName: 'app', ChannelUserPassword: 'right' };
    await done(api.connection('QM', login));
    const before = await api.flow();
    const verify = (more) => api.connection('QM', { Verify: true, ...more });
    assert.match(await done(verify()), /Reached .*QM1.* as app\. With Verify, "QM" is not saved/);
    await done(api.connection('New', connectionFields({ Verify: true, ...login })));
    await refused(verify({ ChannelUserPassword: 'wrong' }), '400 0315');
    await refused(verify({ ChannelName: 'NOPE' }), '400 0309');
    await refused(verify({ QueueManagerName: 'NOPE' }), '400 0313');
    await refused(verify({ SSLCipherSpec: 'ANY' }), '400 0308');
    await refused(verify({ QueueManagerName: 'QM#' }), '400 0312');
    await refused(verify({ ConnectionName: `127.0.0.1(${await freePort()})` }), '400 0310');
    assert.deepEqual(await api.flow(), before);
    await done(verify());
  });

  it('shows a queue manager that is down once a message needs it', async () => {
    await done(
      api.connection('Down', connectionFields({ ConnectionName: `127.0.0.1(${await freePort()})` })),
    );
    const { name } = await runRule('A', { QueueManagerConnection: 'Down' });
    assert.equal((await rows())[0].Status, 0);
    await rig.publish(name, ['waits']);
    const [{ ExpandedMessage }] = await rowsWhen(([{ Status }]) => Status === 2);
    assert.match(ExpandedMessage, /2538/);
  });

  it('counts for each rule and connection, and says why one is stuck', async () => {
    await done(api.connection('Second', connectionFields()));
    const busy = await runRule('A', { QueueManagerConnection: 'QM,Second' });
    const stuck = await runRule('B');
    await rig.mq.mqsc(`ALTER QLOCAL(${stuck.queue}) PUT(DISABLED)`);
    await done(api.rule('Off', ruleFields()));
    await rig.publish(busy.name, numbered(30));
    await rig.publish(busy.name, ['light'], { qos: 0 });
    await rig.publish(stuck.name, ['waits']);

    const total = (found, count) => found.reduce((sum, one) => sum + one[count], 0);
    const own = await rowsWhen((found) => total(found, 'CommittedMessageCount') === 31, `Name=${busy.name}`);
    assert.deepEqual(own.map((one) => one.QueueManagerConnection).sort(), ['QM', 'Second']);
    const totals = ['PersistentCount', 'NonpersistentCount', 'RollbackCount', 'Status'];
    assert.deepEqual(
      totals.map((count) => total(own, count)),
      [30, 1, 0, 0],
    );
    assert.ok(own[0].CommitCount >= Math.max(1, own[1].CommitCount));

    const byStatus = await rowsWhen(([worst]) => worst.Status === 2, 'StatType=Status');
    assert.deepEqual(
      byStatus.map(({ RuleName, Status }) => [RuleName, Status]),
      [
        [stuck.name, 2],
        ['Off', 1],
        [busy.name, 0],
        [busy.name, 0],
      ],
    );
    assert.match(byStatus[0].ExpandedMessage, /PUT_INHIBITED/);
  });
});
