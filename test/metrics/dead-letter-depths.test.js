const assert = require('node:assert/strict');
const { Fault } = require('../../dist/lib/common/errors');
const { DeadLetterDepths } = require('../../dist/lib/metrics/dead-letter-depths');
const { Unreachable } = require('../../dist/lib/metrics/depth-readers');

describe('the depths of dead-letter queues', () => {
  const use = (id, more) => ({ user: { id, name: id }, serverId: 'qm', server: 'QM', ...more });
  const USES = [use('a', { queue: 'DEAD' }), use('b', { queue: 'DEAD' }), use('c', { source: 'IN' })];
  let now, asked, answer, depths;

  const found = () =>
    depths.figures(USES).map(({ queue, depth, whyUnknown }) => `${queue} ${depth ?? whyUnknown?.code}`);
  async function lookAfter(ms) {
    now += ms;
    await Promise.all([depths.refresh(USES), depths.refresh(USES)]);
    return asked.splice(0);
  }

  beforeEach(() => {
    [now, asked, answer] = [0, [], (name) => (name === 'IN' ? 'BACK' : 4)];
    const ask = async (name) => (asked.push(name), answer(name));
    depths = new DeadLetterDepths(
      () => ({ depth: ask, backoutQueue: ask, close: () => undefined }),
      () => now,
    );
  });
  afterEach(() => depths.reset());

  it('are read once for each queue, however many use it or look', async () => {
    assert.deepEqual(await lookAfter(0), ['IN', 'DEAD', 'BACK']);
    assert.deepEqual(found(), ['BACK 4', 'DEAD 4']);
    assert.deepEqual(await lookAfter(1000), []);
    assert.deepEqual(await lookAfter(1000), ['DEAD', 'BACK']);
  });

  it('are absent in an outage, which one question finds out, and come back after it', async () => {
    const working = answer;
    await lookAfter(0);
    answer = () => Promise.reject(new Unreachable(new Fault('connection', 'DOWN', '', '')));
    assert.deepEqual(await lookAfter(20_000), ['IN']);
    assert.deepEqual(found(), ['BACK DOWN', 'DEAD DOWN']);
    answer = working;
    await lookAfter(20_000);
    assert.deepEqual(found(), ['BACK 4', 'DEAD 4']);
  });

  it('are absent once they are old, as when the server hangs', async () => {
    await lookAfter(0);
    answer = () => new Promise(() => undefined);
    void lookAfter(2000);
    now += 10_000;
    assert.deepEqual(found(), ['BACK DEPTH_NOT_ANSWERED', 'DEAD DEPTH_NOT_ANSWERED']);
  });

  it('are asked for seldom without the right, until a deploy', async () => {
    answer = () => Promise.reject(new Fault('config', 'MQRC_NOT_AUTHORIZED', '', ''));
    await lookAfter(0);
    assert.deepEqual(await lookAfter(14 * 60_000), []);
    assert.deepEqual(await lookAfter(60_000), ['IN', 'DEAD']);
    depths.reset();
    assert.deepEqual(await lookAfter(0), ['IN', 'DEAD']);
  });
});
