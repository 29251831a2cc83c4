const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { folderIn, textOf } = require('../support/saved');
const { useRig, numbered, row, fn, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const TEXTS = numbered(5);

describe('sending saved messages', () => {
  const rig = useRig();
  const send = ({ key }, to, destination) => rig.operator.do('saved/send', { key, to, destination });

  /** Runs `flow`, and gives a set that is listed. Its messages have the test's name for their topic. */
  async function listBeside(flow) {
    await rig.run([...flow, mqOut({ id: 'refuser', kind: 'queue' })]);
    rig.red.inject('refuser', ...TEXTS.map((payload) => ({ topic: rig.name, payload })));
    return (await rig.operator.listed(TEXTS.length))[0];
  }

  async function assertListedAgain(reason) {
    const [set] = await rig.operator.listed(TEXTS.length);
    const lines = await rig.operator.download(set);
    assert.deepEqual(lines.map(textOf), TEXTS);
    for (const line of lines) assert.match(line.reason, reason);
    return set;
  }

  for (const qos of [0, 1, 2]) {
    it(`lists them again if nothing subscribes to their topic, at QoS ${qos}`, async () => {
      const topic = `to/${rig.name}`;
      await send(await listBeside([amlenOut({ kind: 'topic', destination: topic, qos })]), 'out');
      const set = await assertListedAgain(/nothing subscribes/);
      const listener = await rig.listen(topic);
      await send(set, 'out');
      assert.deepEqual(await listener.texts(TEXTS.length), TEXTS);
      await rig.operator.listed(0);
    });
  }

  for (const [fault, attributes] of [['does not exist'], ['takes no messages', 'PUT(DISABLED)']]) {
    it(`holds up no other message if the queue that is named ${fault}`, async () => {
      const [source, live, other] = [await rig.queue('IN'), await rig.queue(), await rig.queue('OTHER')];
      const name = attributes ? await rig.queue('SHUT', attributes) : 'TYPO';
      const flow = row(mqIn({ kind: 'queue', source }), mqOut({ kind: 'queue', destination: live }));
      await send(await listBeside(flow), 'out', { kind: 'queue', name });
      rig.red.inject('out', { payload: 'injected' });
      await rig.texts(live, 1);
      await rig.put(source, ['read']);
      assert.deepEqual(await rig.texts(live, 2), ['injected', 'read']);

      const [set] = attributes
        ? await rig.operator.due(TEXTS.length)
        : [await assertListedAgain(/2085.*TYPO/)];
      await send(set, 'out', { kind: 'queue', name: other });
      assert.deepEqual(await rig.texts(other, TEXTS.length), TEXTS);
      await rig.red.running('out');
    });
  }

  describe('that a rule addressed, with no in-node before it', () => {
    const flowTo = (destination, ...between) => row(rig.rule(1, rig.name, destination), ...between, mqOut());
    const inject = (texts) =>
      rig.red.inject('rule', ...texts.map((payload) => ({ topic: rig.name, payload })));
    const stalled = () => rig.red.until(() => /is waiting: 2085/.test(rig.red.log));

    for (const type of ['full', 'flows', 'nodes']) {
      for (const state of ['waiting', 'saved']) {
        it(`takes the ${state} ones to the corrected destination, at a deploy of type ${type}`, async () => {
          const queue = await rig.queue();
          await rig.deploy(flowTo('TYPO'));
          inject(TEXTS);
          await stalled();
          if (state === 'saved') {
            rig.red.forget();
            await rig.deploy(flowTo('TYPO'));
            await rig.operator.due(TEXTS.length);
            await stalled();
          }
          await rig.deploy(flowTo(queue), type);
          inject(['newer']);
          assert.deepEqual(await rig.texts(queue, TEXTS.length + 1), [...TEXTS, 'newer']);
          await rig.operator.due(0);
        });
      }
    }

    it('keeps a destination that the flow chose', async () => {
      const chosen = `${rig.name}.CHOSEN`.toUpperCase();
      const chooser = fn('chooser', `msg.mapping.destination = '${chosen}'; return msg;`);
      await rig.deploy(flowTo('TYPO', chooser));
      inject(TEXTS);
      await stalled();
      await rig.deploy(flowTo(await rig.queue(), chooser));
      await rig.queue('CHOSEN');
      await rig.red.deploy([], 'reload');
      assert.deepEqual(await rig.texts(chosen, TEXTS.length), TEXTS);
    });
  });

  it('offers only what can take them, and tells why anything else cannot', async () => {
    const queue = await rig.queue();
    const toOut = (id, source, more) => rig.rule(1, source, queue, { id, wires: [['out']], ...more });
    const set = await listBeside([
      amlenIn({ wires: [['other', 'off']] }),
      toOut('other', 'elsewhere'),
      toOut('off', 'off', { enabled: false }),
      amlenIn({ id: 'tap', kind: 'topic', source: 'tap', wires: [['fed']] }),
      toOut('fed', rig.name),
      toOut('alone', 'alone'),
      mqOut(),
      mqOut({ id: 'invalid', kind: 'queue', destination: 'no such name' }),
    ]);
    const { recipients } = (await rig.operator.do('figures')).saved;
    assert.deepEqual(recipients.map(({ id }) => id).sort(), ['other', 'out', 'refuser', 'tap']);
    const reasons = {
      invalid: /has not started/,
      off: /is not enabled/,
      fed: /takes only what the nodes before it give it/,
      alone: /no in-node reads for it/,
      in: /only reads for its rules/,
      other: /None of these messages came from "elsewhere"/,
    };
    for (const [to, reason] of Object.entries(reasons))
      assert.match((await rig.operator.refused('saved/send', { key: set.key, to }, 409)).reason, reason);
    await rig.operator.refused('saved/send', { key: set.key, to: 'nothing' }, 404, 'NO_SUCH_RECIPIENT');
    await send(set, 'tap');
    assert.deepEqual(await rig.texts(queue, TEXTS.length), TEXTS);
  });

  it('takes files that are brought back, whatever the case of their extension', async () => {
    const queue = await rig.queue();
    const flow = [mqOut({ kind: 'queue', destination: queue })];
    const names = ['lower.jsonl', 'UPPER.JSONL'];
    const folder = folderIn(rig.red.userDir);
    await rig.deploy(flow);
    await rig.restartWith(flow, () => {
      fs.mkdirSync(folder, { recursive: true });
      for (const name of names)
        fs.writeFileSync(path.join(folder, name), JSON.stringify({ data: btoa(name) }));
    });
    const sets = await rig.operator.listed(2);
    for (const name of names) {
      const set = sets.find(({ owner }) => owner.name === name);
      assert.equal(set.cause, 'their file was copied into the folder');
      await send(set, 'out');
    }
    assert.deepEqual(await rig.texts(queue, 2), names);
    await rig.red.until(() => fs.readdirSync(folder).length === 0, 'an empty folder');
  });

  it('asks for a configuration node when none is left to save a backlog with [long]', async () => {
    await rig.run(row(amlenIn(), rig.rule(1, rig.name, await rig.queue()), mqOut()));
    rig.mosquitto.freeze();
    await rig.red.deploy([]);
    await rig.red.halt();
    rig.mosquitto.thaw();
    await rig.red.start();
    const leftover = await rig.red.until(async () =>
      (await rig.operator.do('figures')).leftovers.find(({ reason }) => /no configuration node/.test(reason)),
    );
    assert.match(leftover.cure, /^Add one back, and deploy\./);
  });
});
