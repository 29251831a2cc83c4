const assert = require('node:assert/strict');
const { startAmlen } = require('../connectors/amlen/server');
const { makeCertificates } = require('../support/certificates');
const { startMosquitto } = require('../support/mosquitto');
const { startNodeRed } = require('../support/node-red');
const { childrenOf } = require('../support/processes');
const { freePort } = require('../support/wait');
const { useRig, numbered, row, probe, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

describe('starting a flow', () => {
  const rig = useRig({ driver: 'ibmmq' });

  it('refuses an invalid, wrongly wired, looping or 65th rule, says why, and runs the others', async () => {
    const queue = await rig.queue();
    const to = (out, more) => ({ wires: [[out]], ...more });
    const rules = [
      rig.rule(1, rig.name, queue, to('out')),
      rig.rule(1, 'a/#', queue, to('out', { id: 'invalid' })),
      rig.rule(1, 'a', queue, { id: 'unwired' }),
      rig.rule(1, 'a', queue, to('amlen-out', { id: 'crossed' })),
      rig.rule(2, 'ping', 'pong', to('out', { id: 'there', allowChain: true })),
      ...numbered(58).map((number) =>
        rig.rule(1, 'a', queue, to('out', { id: `idle${number}`, enabled: false })),
      ),
    ];
    await rig.deploy([
      amlenIn({ wires: [[...rules.map(({ id }) => id), 'extra']] }),
      ...rules,
      mqOut(),
      { id: 'second', type: 'tab' },
      ...row(
        mqIn({ id: 'mq-in' }),
        rig.rule(4, 'pong', 'ping', { id: 'back', allowChain: true }),
        amlenOut({ id: 'amlen-out' }),
      ).map((node) => ({ ...node, z: 'second' })),
      rig.rule(1, 'a', queue, to('out', { id: 'extra' })),
      mqIn({ id: 'lonely-in' }),
      mqOut({ id: 'lonely-out' }),
    ]);
    const reasons = {
      invalid: /Source has the wildcard level "#"/,
      unwired: /Output 1 is not wired/,
      crossed: /Wire it to an mq-out node/,
      there: /loop.*there.*back/,
      back: /loop.*there.*back/,
      extra: /rule 65, over the limit of 64/,
      'lonely-in': /Wire it straight to a mapping-rule/,
      'lonely-out': /Wire a mapping-rule before it/,
    };
    for (const [id, reason] of Object.entries(reasons))
      assert.equal((await rig.red.status(id, reason)).state, 'invalid');
    await rig.red.logged(/Not started/, 8);
    await rig.red.running('rule');
    await rig.publish(rig.name, ['one']);
    assert.deepEqual(await rig.texts(queue, 1), ['one']);
  });

  it('refuses a rule that a later release saved', async () => {
    await rig.deploy(row(amlenIn(), rig.rule(1, rig.name, await rig.queue(), { version: 99 }), mqOut()));
    assert.equal((await rig.red.status('rule', /Version is 99/)).state, 'invalid');
  });

  it('takes settings from environment variables, and names one that is not set', async () => {
    const queue = await rig.queue();
    const env = [
      { name: 'QUEUE', value: queue, type: 'str' },
      { name: 'TYPE', value: '1', type: 'str' },
    ];
    await rig.deploy([
      { id: 'tab', type: 'tab', env },
      amlenIn({ wires: [['rule', 'unset']] }),
      rig.rule('${TYPE}', rig.name, '${QUEUE}', { wires: [['out']] }),
      rig.rule(1, '${NO_SUCH_SOURCE}', queue, { id: 'unset', wires: [['out']] }),
      mqOut(),
    ]);
    await Promise.all([
      rig.red.running('rule'),
      rig.red.status('unset', /NO_SUCH_SOURCE}, which is not set/),
    ]);
    await rig.publish(rig.name, ['one']);
    assert.deepEqual(await rig.texts(queue, 1), ['one']);
  });

  it('shows on a rule that its out-node cannot connect, before any message', async () => {
    await rig.deploy([
      ...rig.servers({ qm: { queueManager: 'OTHER' } }),
      ...row(amlenIn(), rig.rule(1, rig.name, 'Q'), mqOut()),
    ]);
    await rig.red.status('rule', 'waiting MQRC_Q_MGR_NAME_ERROR');
    await rig.red.logged(/is waiting/);
  });

  it('shows a missing destination before any message, on just its rule, and again after an edit', async () => {
    const [queue, late] = [await rig.queue(), `${rig.name}.LATE`.toUpperCase()];
    const rule = (id, destination) => rig.rule(1, `${rig.name}/${id}`, destination, { id, wires: [['out']] });
    const flow = (destination) => [
      amlenIn({ wires: [['good', 'bad', 'chosen']] }),
      ...[
        rule('good', queue),
        rule('bad', destination),
        { ...rule('chosen', 'UNUSED'), wires: [['chooser']] },
      ],
      {
        id: 'chooser',
        type: 'function',
        func: `msg.mapping.destination = '${queue}'; return msg;`,
        wires: [['out']],
      },
      mqOut(),
      mqOut({ id: 'own', kind: 'queue', destination: late }),
    ];
    const missing = (id) => rig.red.status(id, 'waiting MQRC_UNKNOWN_OBJECT_NAME');
    await rig.deploy(flow(late));
    await Promise.all([missing('bad'), missing('own'), rig.red.running('in', 'good', 'chosen')]);
    await rig.publish(`${rig.name}/good`, ['one']);
    await rig.texts(queue, 1);
    await missing('bad');
    await rig.queue('LATE');
    await rig.red.running('bad', 'own', 'out', 'chosen');
    await rig.deploy(flow('MISTYPED'), 'nodes');
    assert.equal((await missing('bad')).destination, 'MISTYPED');
  });

  it('shows an MQ topic that is forbidden, and a missing queue on Amlen, before any message', async () => {
    const amlen = await startAmlen({ Present: 10 });
    const { port } = amlen.target.settings;
    for (const id of ['topic', 'present', 'absent']) await rig.queue(id);
    const toAmlen = (id, type, destination) =>
      rig.rule(type, `${rig.name}.${id}`.toUpperCase(), destination, { id, wires: [['toAmlen']] });
    try {
      await rig.mq.restrict({ deny: [{ authority: 'pub', object: 'forbidden' }] });
      await rig.deploy([
        ...rig.servers({ broker: { port } }),
        mqIn({ wires: [['topic', 'present', 'absent']] }),
        ...[toAmlen('topic', 3, 'a'), toAmlen('present', 12, 'Present'), toAmlen('absent', 12, 'Absent')],
        amlenOut({ id: 'toAmlen' }),
        amlenOut({ id: 'own', kind: 'queue', destination: 'Absent' }),
        mqOut({ id: 'forbidden', kind: 'topic', destination: 'forbidden' }),
        mqOut({ id: 'allowed', kind: 'topic', destination: 'allowed' }),
      ]);
      for (const id of ['absent', 'own']) await rig.red.status(id, /^waiting.*"Absent".*rc 124/);
      await rig.red.status('forbidden', 'waiting MQRC_NOT_AUTHORIZED');
      await rig.red.running('topic', 'present', 'allowed');
      await rig.mq.restrict({});
      await rig.red.running('forbidden');
    } finally {
      await amlen.stop();
    }
  });

  it('says when a refused password is tried next, and tries a changed one at once', async () => {
    const source = await rig.queue();
    await rig.mq.restrict({ logins: { timed: 'right' } });
    const flow = (password) => [
      ...rig.servers({ qm: { credentials: { user: 'timed', password } } }),
      mqIn({ kind: 'queue', source }),
    ];
    await rig.deploy(flow('wrong'));
    const { cure } = await rig.red.status('in', 'waiting MQRC_NOT_AUTHORIZED');
    assert.match(cure, /^The next try is after \d\d:\d\d:\d\d UTC.*Test connection/);
    await rig.red.logged(/is waiting: .* \[MQRC_NOT_AUTHORIZED\]$/);
    // After this second refusal, the wait is longer than any test.
    await rig.deploy(flow('wrong'));
    await rig.red.until(
      () => ![cure, undefined].includes(rig.red.statuses('in').at(-1).cure),
      'a later time',
    );
    await rig.run(flow('right'), 'nodes');
    await rig.mq.restrict({});
  });

  it("gives MQ the connection's credentials, and refuses TLS that is half set up", async () => {
    const source = await rig.queue();
    await rig.mq.restrict({ logins: { app: 'right' } });
    const flow = (qm) => [...rig.servers({ qm }), mqIn({ kind: 'queue', source })];
    await rig.deploy(flow({ credentials: { user: 'app', password: 'not-this-one' } }));
    await rig.red.status('in', 'waiting MQRC_NOT_AUTHORIZED');
    await rig.run(flow({ credentials: { user: 'app', password: 'right' } }));
    await rig.deploy(flow({ certificateLabel: 'mine' }));
    await rig.red.status('in', /^invalid.*half set up/);
    assert.deepEqual(await rig.mq.connections(), []);
    assert.doesNotMatch(rig.red.log, /not-this-one/);
    await rig.mq.restrict({});
  });

  it('presents a client certificate and a password through tls-config, and never falls back to plain text', async () => {
    const { ca, client, mosquittoConfig, remove } = makeCertificates();
    const secure = await startMosquitto({ config: mosquittoConfig, users: { app: 'secret' } });
    const flow = (files) => [
      { id: 'tls', type: 'tls-config', ca: ca.certFile, cert: '', key: '', verifyservercert: true, ...files },
      ...rig.servers({
        broker: { port: secure.port, tls: 'tls', credentials: { user: 'app', password: 'secret' } },
      }),
      ...row(amlenIn({ kind: 'topic', source: 'a', durable: false }), probe('seen')),
      amlenOut({ kind: 'topic', destination: 'a' }),
    ];
    try {
      await rig.deploy(flow({}));
      await rig.red.status('in', /^waiting/);
      await rig.deploy(flow({ cert: `${client.certFile}.missing`, key: client.keyFile }));
      await rig.red.status('in', /^invalid.*tls-config/);
      await rig.run(flow({ cert: client.certFile, key: client.keyFile }));
      rig.red.inject('out', { payload: 'secure' });
      assert.equal((await rig.red.until(() => rig.red.messages('seen')[0])).payload, 'secure');
    } finally {
      await secure.stop();
      remove();
    }
  });
});

describe('a Node-RED with neither an IBM client nor a broker', () => {
  let red;
  before(async () => {
    // A machine that has IBM's client on its loader path would otherwise find it.
    const flow = [
      { id: 'qm', type: 'mq-connection', connectionName: `127.0.0.1(${await freePort()})` },
      mqOut({ kind: 'queue' }),
    ];
    red = await startNodeRed({ flow, env: { LD_LIBRARY_PATH: '' } });
  });
  after(() => red.stop());

  it('starts, and gives the cure in the status before any message', async () => {
    const { cure, text } = await red.status('out', /^waiting.*client/);
    assert.ok(text.includes(cure));
  });

  it('runs on a bridge-sandbox, which keeps its messages over deploys that change it, has topics applied again on a new port, and ends with its node', async () => {
    const [amlenPort, mqPort] = [await freePort(), await freePort()];
    const servers = [
      { id: 'sandbox', type: 'bridge-sandbox', amlenPort, mqPort },
      { id: 'broker', type: 'amlen-broker', host: '127.0.0.1', port: amlenPort },
      { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: `127.0.0.1(${mqPort})` },
    ];
    const rule = {
      id: 'rule',
      type: 'mapping-rule',
      name: 'Feed',
      ruleType: 1,
      source: 'a',
      destination: 'DEV.QUEUE.1',
    };
    const completed = row({ id: 'complete', type: 'complete', scope: ['out'] }, probe('committed'));
    await red.deploy([
      ...servers,
      amlenOut({ id: 'feed', kind: 'topic' }),
      ...row(amlenIn(), rule, mqOut()),
      ...completed,
    ]);
    await red.status('rule', /^running \(sandbox\) · at least once$/);
    red.inject('feed', { topic: 'a', payload: 'one' });
    await red.until(() => red.messages('committed').length === 1);

    const [sandbox, ...others] = servers;
    await red.deploy([{ ...sandbox, mqsc: '* A slip\nDEFINE QUEUE(A)' }, ...others]);
    await red.logged(/Left as it was: MQSC line 2: "DEFINE QUEUE" is not a command/);

    await red.deploy([
      { ...sandbox, mqsc: 'DEFINE QALIAS(SAME) TARGET(DEV.QUEUE.1)' },
      { ...sandbox, id: 'second', mqsc: 'ALTER QLOCAL(DEV.QUEUE.1) MAXDEPTH(9)', amlenQueues: 'More' },
      ...others,
      ...row(mqIn({ kind: 'queue', source: 'SAME' }), probe('seen')),
      ...row(amlenIn({ id: 'more', kind: 'queue', source: 'More' }), probe('unused')),
    ]);
    await red.running('more');
    assert.equal((await red.until(() => red.messages('seen')[0])).payload, 'one');

    const topic = {
      id: 'topic',
      type: 'cluster-topic',
      connection: 'qm',
      manage: 'apply',
      topicName: 'T',
      topicString: 't',
    };
    await red.deploy([...servers, topic]);
    await red.logged(/Created the topic T/);
    await red.deploy([{ ...sandbox, amlenPort: await freePort() }, ...others, topic], 'nodes');
    await red.logged(/Created the topic T/, 2);
    await red.deploy([]);
    await red.until(() => childrenOf(red.pid).length === 0, 'the sandbox to end');
  });
});
