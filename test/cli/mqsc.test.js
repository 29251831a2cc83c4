const assert = require('node:assert/strict');
const { spawnSync } = require('node:child_process');
const { startSandbox } = require('../support/queue-manager');

const connection = (id, queueManager, more) => ({ id, type: 'mq-connection', queueManager, ...more });
const topic = (id, more) => ({
  id,
  type: 'cluster-topic',
  connection: 'one',
  topicName: 'News',
  topicString: 'a/b',
  ...more,
});
const LONG = `it's ${'* long, é, '.repeat(20)}end`;
const FLOW = [
  connection('one', 'QM1'),
  connection('two', '${SECOND}'),
  topic('news', { topicString: LONG, descr: "') DELETE", cluster: 'DEMO', manage: 'off' }),
  topic('idle', { topicName: 'IDLE', d: true }),
  { id: 'earth', type: 'mq-alias', connection: 'two', alias: 'Earth', rqmname: 'QM1' },
];

function mqsc(flow, args = [], env = { SECOND: 'QM2' }) {
  const options = { input: JSON.stringify(flow), env: { ...process.env, ...env }, encoding: 'utf8' };
  return spawnSync(process.execPath, [require.resolve('../../dist/cli/main'), 'mqsc', ...args, '-'], options);
}

describe('amlen-mq mqsc', () => {
  it('defines each named reply queue once', () => {
    const ask = (id, replyQueue) => ({ id, type: 'mq-request', connection: 'one', replyQueue });
    const { status, stdout } = mqsc([FLOW[0], ask('a', 'REPLIES'), ask('b', 'REPLIES'), ask('c', '')]);
    assert.deepEqual([status, stdout.match(/^DEFINE \S+/gm)], [0, ["DEFINE QLOCAL('REPLIES')"]]);
    assert.match(stdout, /AUTHADD\(GET,BROWSE\)/);
  });

  it('prints a script that the sandbox takes, with a section for each queue manager', async () => {
    const { status, stdout } = mqsc(FLOW);
    assert.deepEqual(
      [status, stdout.match(/^\*.*/gm)],
      [0, ['* Queue manager: QM1', '* Queue manager: QM2']],
    );
    const mq = await startSandbox({ mqsc: stdout });
    try {
      const { TOPICSTR, DESCR } = await mq.definition('TOPIC', 'News');
      assert.deepEqual([TOPICSTR, DESCR], [LONG, "') DELETE"]);
      assert.equal(await mq.definition('TOPIC', 'IDLE'), undefined);
      assert.equal((await mq.on('QM2').definition('QREMOTE', 'Earth')).RQMNAME, 'QM1');
    } finally {
      await mq.stop();
    }
  });

  it('defines each state queue once, with its rights in a comment', async () => {
    const { status, stdout } = mqsc([
      connection('one', 'QM1', { stateQueue: 'AMLEN.MQ.STATE' }),
      connection('same', 'QM1', { stateQueue: 'AMLEN.MQ.STATE' }),
      connection('idle', 'QM1', { stateQueue: 'IDLE', d: true }),
      connection('two', 'QM2', { stateQueue: 'my.state' }),
    ]);
    assert.deepEqual(
      [status, stdout.match(/^DEFINE \S+/gm)],
      [0, ["DEFINE QLOCAL('AMLEN.MQ.STATE')", "DEFINE QLOCAL('my.state')"]],
    );
    assert.match(stdout, /^\* SET AUTHREC PROFILE\('my.state'\).*\n\* .*AUTHADD\(GET,PUT,BROWSE\)$/m);
    const mq = await startSandbox({ mqsc: stdout });
    try {
      const { DEFPSIST, MAXMSGL, MAXDEPTH } = await mq.on('QM2').definition('QLOCAL', 'my.state');
      assert.deepEqual([DEFPSIST, Number(MAXMSGL), Number(MAXDEPTH)], ['YES', 4 * 1024 * 1024, 100_000]);
    } finally {
      await mq.stop();
    }
    for (const stateQueue of ["X') DELETE", '${NOT_SET}']) {
      const invalid = mqsc([connection('one', 'QM1', { stateQueue })]);
      assert.deepEqual([invalid.status, invalid.stdout], [1, '']);
    }
  });

  it('defines a lock queue, with its rights in a comment', () => {
    const { status, stdout } = mqsc([connection('one', 'QM1', { lockQueue: 'my.lock' })]);
    assert.deepEqual([status, stdout.match(/^DEFINE \S+/gm)], [0, ["DEFINE QLOCAL('my.lock')"]]);
    assert.match(stdout, /^\* SET AUTHREC PROFILE\('my.lock'\).*\n\* .*AUTHADD\(GET,PUT\)$/m);
  });

  it('prints one queue manager alone, and names one that has nothing', () => {
    assert.deepEqual(mqsc(FLOW, ['--queue-manager', 'QM2']).stdout.match(/^DEFINE \S+/gm), [
      "DEFINE QREMOTE('Earth')",
    ]);
    const { status, stderr } = mqsc(FLOW, ['--queue-manager', 'qm2']);
    assert.match(`${status} ${stderr}`, /^1 .*no enabled cluster-topic or mq-alias on "qm2"/);
  });

  it('leaves out what has an error, says why, and fails', () => {
    const { status, stdout, stderr } = mqsc(
      [
        ...FLOW,
        topic('bad', { topicName: 'BAD', descr: 'a\nDELETE TOPIC(X)' }),
        connection('far', 'QM1', { connectionName: 'far(1414)' }),
        topic('twin', { connection: 'far' }),
      ],
      [],
      {},
    );
    assert.deepEqual([status, stdout.match(/^DE\S+ \S+/gm)], [1, ["DEFINE TOPIC('News')"]]);
    assert.match(stderr, /error: cluster-topic "BAD": Description holds a control character/);
    assert.match(
      stderr,
      /error: cluster-topic "News": It is defined differently for two queue managers named QM1/,
    );
    assert.match(stderr, /error: mq-alias "Earth": .*\$\{SECOND\}.*Define that environment variable/);
  });
});
