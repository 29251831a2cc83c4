const assert = require('node:assert/strict');
const { useRig, numbered, fn, delay, row } = require('../rig');
const { openPath, removeFlow } = require('./paths');

/** Each kind of source decides differently when to commit, and each destination how much. */
const QUICK = ['MQ to MQTT 5'];
const LONG = ['native to MQ', 'MQTT 5 to MQ', 'MQ to native', 'MQ to MQ', 'MQ to MQ 2'];

const split = { id: 'split', type: 'split', splt: ',', spltType: 'str' };
const join = (count) => ({ id: 'join', type: 'join', mode: 'custom', build: 'string', joiner: '+', count });

describe('exactly once, through flows', () => {
  const rig = useRig();

  for (const name of [...QUICK, ...LONG]) {
    describe(`${name}${QUICK.includes(name) ? '' : ' [long]'}`, () => {
      let path;
      beforeEach(async () => (path = await openPath(rig, name)));
      afterEach('leaves no state message once the flow is deleted', async () => {
        await removeFlow(rig);
        assert.equal(await rig.mq.depth(path.stateQueue), 0);
      });

      it('commits no part of a message until every part is through, and none of one that fails', async () => {
        const failsAPart = fn('check', `if (msg.payload === 'x') throw new Error('no'); return msg;`);
        await rig.run(path.flow([split, failsAPart], { deadLetter: path.source.dead }));
        await path.source.send(['a,b', 'c,x', numbered(45).join()]);
        await rig.red.until(async () => (await path.source.deadTexts()).length > 0, 'the dead letter');
        await path.assertExactly(['a', 'b', ...numbered(45)]);
        assert.deepEqual(await path.source.deadTexts(), ['c,x']);
      });

      it('repeats nothing of an attempt that sent and then failed', async () => {
        const code = `node.send({ ...msg }); if (msg.attempt === 1 && msg.payload === '2') throw new Error('no');`;
        await rig.run(path.flow([fn('twice', code)]));
        await path.source.send(numbered(3));
        await path.assertExactly(numbered(3));
      });

      it('commits a batch with all its inputs, across a kill', async () => {
        await rig.run(path.flow([join(3)]));
        await path.source.send(numbered(7));
        await path.arrived(2);
        await rig.red.halt('SIGKILL');
        await rig.red.start();
        await path.source.send(numbered(2, 7));
        await path.assertExactly(['0+1+2', '3+4+5', '6+7+8'], ['x', 'y', 'z'], ['x+y+z']);
      });

      it('waits for a slow branch, and commits both', async () => {
        const { inNode, outNode, servers } = path;
        const late = fn('late', `msg.payload += '!'; return msg;`);
        await rig.run([
          ...servers,
          inNode({ wires: [['out', 'slow']] }),
          ...row(delay('slow', 300), late, outNode()),
        ]);
        await path.source.send(['a']);
        assert.deepEqual(await path.arrived(1).then(() => path.arrived(2)), ['a', 'a!']);
        await path.assertExactly(['a', 'a!'], ['z'], ['z', 'z!']);
      });

      it('acknowledges what is filtered, and drops a message whose key it has seen before a restart', async () => {
        const filter = fn('filter', `return msg.payload.includes('skip') ? null : msg;`);
        const order = (id, more) => JSON.stringify({ id, more });
        await rig.run(path.flow([filter], { idempotencyKey: 'payload.id', whenDropped: 'acknowledge' }));
        await path.source.send([order(1), order(1, 'again'), order(2, 'skip'), order(3)]);
        await path.arrived(2);
        await rig.red.halt('SIGKILL');
        await rig.red.start();
        await path.source.send([order(3, 'again'), 'no key', 'no key', order(4)]);
        await path.assertExactly([order(1), order(3), 'no key', 'no key', order(4)]);
      });
    });
  }
});
