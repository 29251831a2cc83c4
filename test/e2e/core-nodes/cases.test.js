// What the table cannot show: failures, resets and counts.
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { useRig, numbered, row, fn, probe, amlenIn, mqOut } = require('../rig');

const split = (more) => ({ id: 'split', type: 'split', splt: ',', spltType: 'str', ...more });
const rejoin = { id: 'rejoin', type: 'join', mode: 'auto' };
/** It sends the first message, and queues the rest for an hour. */
const limit = { id: 'limit', type: 'delay', pauseType: 'rate', rate: 1, rateUnits: 'hour' };

describe('core nodes [long]', () => {
  const rig = useRig({ red: { allNodes: true } });
  let target, dead;
  beforeEach(async () => ([target, dead] = [await rig.queue('TO'), await rig.listen(`dead/${rig.name}`)]));

  const reader = (more) =>
    amlenIn({
      kind: 'topic',
      source: rig.name,
      payloadAs: 'text',
      deadLetter: `dead/${rig.name}`,
      dropTimeout: 1,
      ...more,
    });
  const out = (more) => mqOut({ kind: 'queue', destination: target, ...more });
  const settled = () => rig.operator.figures('in', { inFlight: 0 });
  const reasons = () => dead.packets.map(({ properties }) => properties.userProperties.DeadLetterReason);
  const editOut = (nodes) =>
    rig.deploy(
      nodes.map((node) => (node.id === 'out' ? { ...node, name: 'edited' } : node)),
      'nodes',
    );

  async function assertDelivered(expected) {
    await rig.texts(target, expected.length);
    await settled();
    assert.deepEqual((await rig.texts(target)).sort(), [...expected].sort());
    assert.deepEqual(await dead.texts(), []);
  }

  describe('that send late', () => {
    it('give 20 outputs for 20 from a function that sends after 3 s', async () => {
      await rig.run(
        row(reader({ dropTimeout: undefined }), fn('late', 'setTimeout(() => node.send(msg), 3000);'), out()),
      );
      await rig.publish(rig.name, numbered(20));
      await assertDelivered(numbered(20));
    });

    it('lose none of 60 parts from timers at a deploy after the first 20', async () => {
      const parts = `
        const send = (part) => node.send({ payload: msg.payload + part });
        setTimeout(() => send('a'), 1);
        for (const part of 'bc') setTimeout(() => send(part), global.get('isDeployed') ? 10 : 3600000);`;
      const flow = (initialize) => row(reader(), fn('parts', parts, { initialize }), out());
      await rig.run(flow(`global.set('isDeployed', false);`));
      await rig.publish(rig.name, numbered(20));
      await rig.texts(target, 20);
      await rig.deploy(flow(`global.set('isDeployed', true);`));
      await assertDelivered(numbered(20).flatMap((input) => [...'aabc'].map((part) => input + part)));
    });

    it('lose none of 50 in a trigger on a second branch at a kill', async () => {
      const direct = await rig.queue('DIRECT');
      const trigger = {
        id: 'trigger',
        type: 'trigger',
        op1type: 'nul',
        op2type: 'pay',
        bytopic: 'topic',
        topic: 'payload',
      };
      const flow = (units) => [
        ...row(reader({ wires: [['trigger', 'direct']] }), { ...trigger, duration: 1, units }, out()),
        out({ id: 'direct', destination: direct }),
      ];
      await rig.run(flow('hr'));
      await rig.publish(rig.name, numbered(50));
      await rig.texts(direct, 50);
      await rig.red.halt('SIGKILL');
      await rig.restartWith(flow('ms'));
      await assertDelivered(numbered(50));
    });

    it('send once the lines of a file that was being read at a deploy', async () => {
      const [pipe, file] = ['pipe', 'file'].map((name) => path.join(rig.red.userDir, name));
      execFileSync('mkfifo', [pipe]);
      fs.writeFileSync(file, 'a\nb');
      const choose = fn('choose', `msg.filename = msg.redelivered ? '${file}' : '${pipe}'; return msg;`);
      const read = {
        id: 'read',
        type: 'file in',
        filename: 'filename',
        filenameType: 'msg',
        format: 'lines',
      };
      const nodes = row(reader(), choose, read, probe('seen'), out());
      await rig.run(nodes);
      await rig.publish(rig.name, ['go']);
      const writer = await fs.promises.open(pipe, 'w');
      await editOut(nodes);
      await writer.write('a\nb');
      await writer.close();
      await rig.seen('seen', 4);
      rig.red.inject('seen', { payload: 'marker' });
      await assertDelivered(['a', 'b', 'marker']);
    });
  });

  describe('that fail', () => {
    for (const [what, func] of Object.entries({
      'a timer': `setTimeout(() => { throw new Error('no good'); node.send(msg); }, 1);`,
      'an interval': `const id = setInterval(() => { throw new Error('no good'); node.send(msg); clearInterval(id); }, 20);`,
    })) {
      it(`dead-letter a message when ${what} throws`, async () => {
        await rig.run(row(reader(), fn('throws', func), out()));
        await rig.publish(rig.name, ['a']);
        assert.deepEqual(await dead.texts(1), ['a']);
        assert.match(reasons()[0], /no good/);
      });
    }

    it('dead-letter a message when one of its parts cannot be copied', async () => {
      const func = `
        let deep = {};
        for (let depth = 0; depth < 100000; depth++) deep = { deep };
        return [[msg, { payload: 'b', deep }]];`;
      await rig.run(row(reader(), fn('deep', func), out()));
      await rig.publish(rig.name, ['a']);
      assert.deepEqual(await dead.texts(1), ['a']);
      assert.match(reasons()[0], /nested too deeply/);
    });

    const repairs = (rule) => ({
      id: 'switch',
      type: 'switch',
      property: 'payload',
      rules: [rule],
      repair: true,
    });

    it('dead-letter a message when a switch fails one part of its sequence, and go on', async () => {
      const isNumber = repairs({ t: 'jsonata_exp', v: '$number(payload) > 0', vt: 'jsonata' });
      await rig.run(
        row(reader({ whenDropped: 'acknowledge', maxAttempts: 2 }), split(), isNumber, rejoin, out()),
      );
      await rig.publish(rig.name, ['1,x,2', '3,4']);
      assert.deepEqual(await dead.texts(1), ['1,x,2']);
      await settled();
      assert.deepEqual(await rig.texts(target), ['3,4']);
    });

    it('dead-letter a message when a switch drops one part of its sequence', async () => {
      await rig.run(
        row(reader({ maxAttempts: 2 }), split(), repairs({ t: 'neq', v: 'x', vt: 'str' }), rejoin, out()),
      );
      await rig.publish(rig.name, ['a,x,b']);
      assert.deepEqual(await dead.texts(1), ['a,x,b']);
    });

    it('keep the order of the parts when one is retried before a switch that recreates the sequence', async () => {
      const flaky = fn(
        'flaky',
        `if (msg.attempt === 1 && msg.payload === 'a') throw new Error('no'); return msg;`,
      );
      const notX = repairs({ t: 'neq', v: 'x', vt: 'str' });
      await rig.run(row(reader({ whenDropped: 'acknowledge' }), split(), flaky, notX, rejoin, out()));
      await rig.publish(rig.name, ['a,x,b,c']);
      await assertDelivered(['a,b,c']);
    });

    it('lose no message of a sequence when a sort fails one', async () => {
      const batch = { id: 'batch', type: 'batch', mode: 'count', count: 3 };
      const sort = {
        id: 'sort',
        type: 'sort',
        targetType: 'seq',
        seqKey: '$number(payload)',
        seqKeyType: 'jsonata',
      };
      await rig.run(row(reader({ whenDropped: 'acknowledge', maxAttempts: 1 }), batch, sort, out()));
      await rig.publish(rig.name, ['2', 'x', '1']);
      assert.deepEqual((await dead.texts(3)).sort(), ['1', '2', 'x']);
    });

    it('wait before a split of a stream that only a dynamic link call leads to', async () => {
      const flow = (stream) => [
        ...row(
          reader(),
          fn('aim', `msg.target = 'callee'; return msg;`),
          { id: 'call', type: 'link call', linkType: 'dynamic', links: [] },
          out(),
        ),
        ...row({ id: 'callee', type: 'link in' }, split({ stream }), {
          id: 'back',
          type: 'link out',
          mode: 'return',
        }),
      ];
      await rig.run(flow(true));
      await rig.publish(rig.name, ['a,b']);
      await rig.red.status('in', 'waiting SPLIT_NOT_FOLLOWED');
      await rig.deploy(flow(false), 'nodes');
      await assertDelivered(['a', 'b']);
    });

    it('wait before a node that did not start, even beside a branch that commits', async () => {
      const direct = await rig.queue('DIRECT');
      const flow = (splt) => [
        ...row(reader({ wires: [['split', 'direct']] }), split({ spltType: 'len', splt }), out()),
        out({ id: 'direct', destination: direct }),
      ];
      await rig.run(flow('0'));
      await rig.publish(rig.name, ['ab']);
      await rig.red.status('in', 'waiting NODE_INVALID');
      await rig.deploy(flow('1'), 'nodes');
      await assertDelivered(['a', 'b']);
    });
  });

  describe('that keep messages', () => {
    it('send again what a reset takes from a rate limit', async () => {
      await rig.run(row(reader(), probe('seen'), limit, out()));
      await rig.publish(rig.name, ['a', 'b']);
      await rig.seen('seen', 2);
      rig.red.inject('seen', { reset: true });
      await assertDelivered(['a', 'b']);
    });

    it("give a withdrawn message no turn in a rate limit's queue", async () => {
      const nodes = row(reader(), probe('seen'), limit, out());
      await rig.run(nodes);
      await rig.publish(rig.name, ['a', 'b']);
      await rig.seen('seen', 2);
      await rig.texts(target, 1);
      await editOut(nodes);
      await rig.seen('seen', 3);
      rig.red.inject('seen', { flush: 1 });
      await assertDelivered(['a', 'b']);
    });

    it('send again what a reset takes from an automatic join', async () => {
      const number = fn(
        'number',
        `msg.parts = { id: 'one', index: Number(msg.payload), count: 2 }; return msg;`,
      );
      await rig.run(row(reader(), number, probe('seen'), rejoin, out()));
      await rig.publish(rig.name, ['0']);
      await rig.seen('seen', 1);
      rig.red.inject('seen', { reset: true });
      await rig.seen('seen', 3);
      await rig.publish(rig.name, ['1']);
      await assertDelivered(['["0","1"]']);
    });

    it('show that an accumulating join cannot fill, once its timeout has passed', async () => {
      const join = { id: 'join', type: 'join', mode: 'custom', build: 'object', key: 'payload' };
      const flow = (maxInFlight) =>
        row(reader({ maxInFlight }), { ...join, count: '4', timeout: 0.1, accumulate: true }, out());
      await rig.run(flow(2));
      await rig.publish(rig.name, ['a']);
      await assertDelivered(['{"a":"a"}']);
      await rig.publish(rig.name, ['b', 'c']);
      await rig.red.status('in', 'waiting BATCH_CANNOT_FILL');
      await rig.run(flow(3), 'nodes');
      await rig.publish(rig.name, ['d']);
      await assertDelivered(['{"a":"a"}', '{"a":"a","b":"b","c":"c","d":"d"}']);
    });

    it('pass the retry of a message through a filter, and still drop its repeat', async () => {
      const flaky = fn(
        'flaky',
        `if (msg.attempt === 1 && msg.payload === 'a') throw new Error('no'); return msg;`,
      );
      const filter = { id: 'filter', type: 'rbe', func: 'rbe' };
      await rig.run(row(reader({ whenDropped: 'acknowledge' }), filter, flaky, out()));
      await rig.publish(rig.name, ['a']);
      await rig.texts(target, 1);
      await rig.publish(rig.name, ['a', 'b']);
      await assertDelivered(['a', 'b']);
    });

    it('follow a trigger whose topic is missing from a message', async () => {
      const trigger = { id: 'trigger', type: 'trigger', bytopic: 'topic', topic: 'sender.id' };
      await rig.run(row(reader(), trigger, out()));
      await rig.publish(rig.name, ['a']);
      assert.deepEqual(await dead.texts(1), ['a']);
    });
  });
});
