const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { text } = require('node:stream/consumers');
const { recordOf } = require('../../dist/lib/message/file-form');
const { SavedStore } = require('../../dist/lib/state/saved/store');
const { connectionOf, deadLetter, newQueues, ORIGINALS, textsOn } = require('../queues/support');
const { startSandbox } = require('../support/queue-manager');
const { until } = require('../support/wait');

const line = (body, more) => JSON.stringify({ ...more, data: Buffer.from(body).toString('base64') });

describe('amlen-mq browse, put and replay', () => {
  let mq, folder;

  function start(command, args, input = '') {
    const main = require.resolve('../../dist/cli/main');
    const child = spawn(process.execPath, [main, command, 'flows.json', ...args], { cwd: folder });
    child.stdin.on('error', () => undefined).end(input);
    const ended = Promise.all([once(child, 'close'), text(child.stdout), text(child.stderr)]);
    return { child, result: ended.then(([[status], stdout, stderr]) => ({ status, stdout, stderr })) };
  }
  const run = (...args) => start(...args).result;

  before(async () => {
    mq = await startSandbox();
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'amlen-mq-queues-'));
    fs.writeFileSync(path.join(folder, 'flows.json'), JSON.stringify([connectionOf(mq)]));
  });
  afterEach(() => mq.clearFaults());
  after(async () => {
    await mq.stop();
    fs.rmSync(folder, { recursive: true });
  });

  it('copies a queue in every byte and field, through a file as PowerShell writes it', async () => {
    const [queue, copy] = await newQueues(mq, '', '');
    await mq.put(queue, [...ORIGINALS, deadLetter('ORDERS', 'dead')]);
    const { stdout } = await run('browse', [queue, '--json']);
    assert.doesNotMatch(stdout, /[^\n -~]/);
    const { status } = await run(
      'put',
      [copy],
      Buffer.from(`\uFEFF${stdout.replaceAll('\n', '\r\n')}`, 'utf16le'),
    );
    assert.deepEqual([status, await mq.browse(copy)], [0, await mq.browse(queue)]);
  });

  it('lists a queue without the control characters of its messages', async () => {
    const [queue] = await newQueues(mq, '');
    await mq.put(queue, [{ data: 'other' }, deadLetter('ORDERS', 'order \x1b[2J4711')]);
    const { status, stdout } = await run('browse', [queue, '--search', '4711']);
    assert.equal(status, 0);
    assert.match(stdout, /^ +2 .*order {1}.*\[2J4711\n.*ORDERS: 2053 MQRC_Q_FULL\n1 message of 2 /m);
    assert.ok(!stdout.includes('\x1b'));
  });

  it('says that a folder is missing, and not only that it is no queue', async () => {
    const { status, stderr } = await run('browse', ['no-such-folder']);
    assert.equal(status, 2);
    assert.match(stderr, /"no-such-folder" is no file or folder here/);
  });

  it('puts nothing if a line is bad, and says where to go on if MQ refuses one [long]', async () => {
    const [queue] = await newQueues(mq, 'MAXDEPTH(2)');
    const bad = await run('put', [queue], [line('a'), '', '{"data":', line('b')].join('\n'));
    assert.deepEqual([bad.status, await mq.depth(queue)], [1, 0]);
    assert.match(bad.stderr, /Nothing was put.*INVALID_LINE.*line 3\n/s);

    const input = [line('a'), line('b'), '', line('c'), line('d')].join('\n');
    const full = await run('put', [queue, '--wait', '0'], input);
    assert.deepEqual([full.status, (await mq.take(queue)).length], [1, 2]);
    assert.match(full.stderr, /MQRC_Q_FULL.*--from-line 4\./s);

    await mq.inject({ verb: 'MQCMIT', action: 'lose-reply' });
    const doubt = await run('put', [queue, '--from-line', '4'], input);
    assert.deepEqual([doubt.status, await textsOn(mq, queue)], [3, ['c', 'd']]);
    assert.match(doubt.stderr, /Lines 4 to 5 are in doubt/);
  });

  it('shows progress, and at Ctrl-C says what is replayed [long]', async () => {
    const [queue, dead] = await newQueues(mq, 'MAXDEPTH(1)', '');
    await mq.put(dead, [deadLetter(queue, 'a'), deadLetter(queue, 'b')]);
    const { child, result } = start('replay', [dead, '--wait', '100']);
    await Promise.all([
      once(child.stderr, 'readable'),
      until(async () => (await mq.browse(queue)).length === 1),
    ]);
    child.kill('SIGINT');
    const { status, stdout, stderr } = await result;
    assert.deepEqual([status, await mq.depth(queue), await mq.depth(dead)], [130, 1, 1]);
    assert.match(stdout, /^Replayed 1 of 2 /);
    assert.match(stderr, /^\w+ \d.*…\n.*CANCELLED/s);
  });

  it('replays each line of a download once [long]', async () => {
    const [queue, dead, other] = await newQueues(mq, '', '', '');
    await mq.put(dead, [deadLetter(queue, 'a'), { data: 'no DLH' }]);
    fs.writeFileSync(path.join(folder, 'dead.jsonl'), (await run('browse', [dead, '--json'])).stdout);
    const first = await run('replay', ['dead.jsonl']);
    assert.equal(first.status, 1);
    assert.match(first.stderr, /REPLAY_NO_ORIGIN.*line 2\n/s);
    assert.equal((await run('replay', ['dead.jsonl', '--to', other])).status, 0);
    assert.deepEqual([await textsOn(mq, queue), await textsOn(mq, other)], [['a'], ['no DLH']]);
  });

  it('replays listed messages out of a store that is in use, and leaves those that are due', async () => {
    const [queue, other] = await newQueues(mq, '', '');
    const options = { userDir: folder, limitBytes: 1e6, info: () => undefined, error: assert.fail };
    const store = new SavedStore(options);
    const save = (isDue, ...lines) =>
      store.save({ owner: { id: 'r', kind: 'rule', name: 'r' }, cause: 'test', isDue }, lines.map(recordOf));
    const countsIn = (each) => each.figures().sets.map(({ isDue, count }) => [isDue, count]);
    const fromQueue = (body) => line(body, { queue, bodyType: 'text', mqmd: { BackoutCount: 0 } });
    await save(false, line('from a topic', { topic: 'a/b' }), fromQueue('listed'));
    await save(true, fromQueue('due'));

    const { status, stderr } = await run('replay', ['amlen-mq-saved']);
    assert.deepEqual([status, await textsOn(mq, queue)], [1, ['listed']]);
    assert.deepEqual(stderr.match(/REPLAY_FROM_BROKER|SAVED_ARE_DUE/g).sort(), [
      'REPLAY_FROM_BROKER',
      'SAVED_ARE_DUE',
    ]);
    await save(false, fromQueue('later'));
    const expected = [
      [false, 2],
      [true, 1],
    ];
    assert.deepEqual([countsIn(store), countsIn(new SavedStore(options))], [expected, expected]);

    await run('replay', ['amlen-mq-saved', '--to', other]);
    assert.match((await textsOn(mq, other)).join(), /^RFH .*a\/b.*from a topic,later$/s);
    assert.deepEqual(countsIn(store), [[true, 1]]);
    assert.equal(fs.readdirSync(path.join(folder, 'amlen-mq-saved')).length, 2);
  });
});
