// A branch that starts at a complete node, and leads to an out-node.
const assert = require('node:assert/strict');
const path = require('node:path');
const { useRig, numbered, row, fn, probe, FAIL_BAD, amlenIn, mqOut } = require('../rig');

describe('a complete flow [long]', () => {
  const rig = useRig({ red: { allNodes: true, nodesDir: path.join(__dirname, 'nodes') } });
  let first, target, dead;
  beforeEach(async () => {
    [first, target] = [await rig.queue('FIRST'), await rig.queue('TO')];
    dead = await rig.listen(`dead/${rig.name}`);
  });

  const reader = (more) =>
    amlenIn({ kind: 'topic', source: rig.name, payloadAs: 'text', deadLetter: `dead/${rig.name}`, ...more });
  const out = () => mqOut({ kind: 'queue', destination: target });
  const complete = (more) => ({ id: 'complete', type: 'complete', scope: ['watched'], ...more });
  const work = (func = '') => fn('watched', func);
  const allowPuts = (state) => rig.mq.mqsc(`ALTER QLOCAL(${target}) PUT(${state})`);

  async function assertDelivered(expected) {
    await rig.operator.figures('in', { inFlight: 0 });
    assert.deepEqual((await rig.texts(target, expected.length)).sort(), expected);
  }

  for (const [title, watched] of Object.entries({
    'a function': () => work(),
    'an out-node': () => mqOut({ id: 'watched', kind: 'queue', destination: first }),
  })) {
    it(`loses nothing at a kill, after ${title}`, async () => {
      await allowPuts('DISABLED');
      await rig.run([...row(reader(), watched()), ...row(complete(), probe('seen'), out())]);
      await rig.publish(rig.name, numbered(5));
      await rig.seen('seen', 5);
      await rig.red.until(() => rig.red.log.includes('MQRC_PUT_INHIBITED'), 'the refusal');
      await rig.red.halt('SIGKILL');
      await allowPuts('ENABLED');
      await rig.red.start();
      await rig.texts(target, 5);
      await assertDelivered(numbered(5));
    });
  }

  it('fails the message if one of its nodes does', async () => {
    await rig.run([
      ...row(reader({ maxAttempts: 1 }), work()),
      ...row(complete(), fn('check', FAIL_BAD), out()),
    ]);
    await rig.publish(rig.name, ['bad', 'good']);
    assert.deepEqual(await dead.texts(1), ['bad']);
    await assertDelivered(['good']);
  });

  it('cannot acknowledge a message with a settle node', async () => {
    await rig.run([
      ...row(reader({ maxAttempts: 1, dropTimeout: 1 }), work(), out()),
      ...row(complete(), { id: 'settle', type: 'settle' }),
    ]);
    await rig.publish(rig.name, ['a']);
    assert.deepEqual(await dead.texts(1), ['a']);
  });

  it('keeps the message while its complete node is disabled', async () => {
    const flow = (d) => [...row(reader(), work()), ...row(complete({ d }), out())];
    await rig.run(flow(true));
    await rig.publish(rig.name, ['a']);
    await rig.red.status('in', 'waiting NODE_DISABLED');
    await rig.deploy(flow(false), 'nodes');
    await rig.texts(target, 1);
    await assertDelivered(['a']);
  });

  it('keeps a message that is finished while its complete node is being deployed', async () => {
    const waits = `while (!global.get('${rig.name}')) await new Promise((resolve) => setTimeout(resolve, 10));`;
    const flow = (name) => [
      ...row(reader(), probe('seen'), work(waits)),
      ...row(complete({ name }), out()),
      { id: 'slow', type: 'slow-closer', name, flag: rig.name },
    ];
    await rig.run(flow('before'));
    await rig.publish(rig.name, ['a']);
    await rig.seen('seen', 1);
    await rig.deploy(flow('after'), 'nodes');
    await rig.texts(target, 1);
    await assertDelivered(['a']);
  });

  it('does not keep the message if it only notifies of a commit', async () => {
    const hour = { id: 'hour', type: 'delay', pauseType: 'delay', timeout: '1', timeoutUnits: 'hours' };
    await rig.run([...row(reader(), out()), ...row(complete({ scope: ['out'] }), hour, probe('seen'))]);
    await rig.publish(rig.name, ['a']);
    await rig.texts(target, 1);
    await assertDelivered(['a']);
  });
});
