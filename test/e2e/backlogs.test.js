// What an edit does to the messages that wait on a subscription.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { folderIn, savedFiles, textOf } = require('../support/saved');
const { useRig, numbered, firstArrivals, row, probe, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const BACKLOG = numbered(1000);

describe('a backlog [long]', () => {
  const rig = useRig();
  let queue;
  beforeEach(async () => (queue = await rig.queue('Q', 'MAXDEPTH(999999)')));

  const toMq = (more, broker) => [
    ...rig.servers({ broker }),
    ...row(amlenIn(), rig.rule(1, rig.name, queue, more), mqOut()),
  ];

  async function buildUp(texts = BACKLOG) {
    await rig.run(toMq());
    await rig.deploy(toMq({ enabled: false }));
    await rig.publish(rig.name, texts);
  }

  /** The backlog comes once and before anything newer, and one subscription and no file is left. */
  async function assertDelivered(topic = rig.name, texts = BACKLOG) {
    await rig.red.running('rule');
    await rig.publish(topic, ['newer']);
    assert.deepEqual(await rig.texts(queue, texts.length + 1), [...texts, 'newer']);
    await rig.red.until(
      () => savedFiles(rig.red.userDir).length === 0 && rig.red.subscriptions().length === 1,
    );
  }

  const edits = {
    'its rule is renamed': () => toMq({ name: `${rig.name}-renamed` }),
    'the client id changes': () => toMq({}, { clientId: 'other' }),
    'type 1 becomes type 5': () => toMq({ ruleType: 5 }),
  };
  for (const [when, edited] of Object.entries(edits)) {
    it(`is delivered when ${when} in a deploy`, async () => {
      await buildUp();
      await rig.deploy(edited(), 'nodes');
      await assertDelivered();
    });

    it(`is delivered when ${when} in the file while stopped`, async () => {
      await buildUp();
      await rig.restartWith(edited());
      await assertDelivered();
    });
  }

  it('on MQ is delivered when its rule takes the whole subtree', async () => {
    const flow = (type, more) => row(mqIn(), rig.rule(type, rig.name, `to/${rig.name}`, more), amlenOut());
    const arrived = await rig.listen(`to/${rig.name}`);
    await rig.run(flow(4));
    await rig.deploy(flow(4, { enabled: false }));
    await rig.mq.publish(
      rig.name,
      BACKLOG.map((data) => ({ data })),
    );
    await rig.run(flow(8));
    await rig.mq.publish(`${rig.name}/below`, [{ data: 'newer' }]);
    assert.deepEqual(await arrived.texts(BACKLOG.length + 1), [...BACKLOG, 'newer']);
  });

  it('and all that is published during the change are delivered', async () => {
    await buildUp();
    const published = [...BACKLOG];
    let isChanged = false;
    const publishing = (async () => {
      while (!isChanged) await rig.publish(rig.name, [String(published.push(String(published.length)) - 1)]);
    })();
    await rig.run(toMq({ ruleType: 5 })).finally(() => (isChanged = true));
    await publishing;
    await rig.red.until(async () => (await rig.texts(queue)).includes(published.at(-1)), 'the last message');
    await rig.operator.listed(0);
    assert.deepEqual(firstArrivals(await rig.texts(queue)), published);
  });

  it('is delivered after its rule was disabled with whenDisabled: remove', async () => {
    await buildUp();
    await rig.deploy(toMq({ enabled: false, whenDisabled: 'remove' }));
    await rig.red.logged(/Removed the .*saved its 1000 waiting messages/);
    await rig.operator.due(1000);
    await rig.deploy(toMq({ whenDisabled: 'remove' }));
    await assertDelivered();
  });

  it('is delivered when its rule, left with no in-node, gets one with another client id', async () => {
    await buildUp();
    const [broker, qm, , ...rest] = toMq();
    await rig.deploy([broker, qm, ...rest]);
    const reader = amlenIn({ id: 'new', broker: 'other', wires: [['rule']] });
    await rig.deploy([{ ...broker, id: 'other', clientId: 'second' }, reader, ...rest]);
    await assertDelivered();
  });

  it('that the new source does not match is listed, with the reason', async () => {
    await buildUp(numbered(20));
    await rig.run(toMq({ source: `${rig.name}/new` }));
    const [set] = await rig.operator.listed(20);
    const lines = await rig.operator.download(set);
    assert.deepEqual(lines.map(textOf), numbered(20));
    assert.deepEqual([lines[0].topic, lines[0].reason], [rig.name, 'no rule matches it']);
    await rig.red.status('rule', /^running.*saved messages wait in the sidebar/);
  });

  it('of a deleted rule is listed and counted until an operator sends it somewhere', async () => {
    await buildUp();
    await rig.deploy([mqOut({ kind: 'queue', destination: await rig.queue('OWN') })]);
    await rig.red.logged(/Removed the/);
    const [{ key, owner, cause }] = await rig.operator.listed(1000);
    assert.deepEqual(
      [owner.name, cause],
      [`${rig.name}-rule`, 'they were waiting when the rule was deleted'],
    );
    assert.match(await (await rig.operator.call('metrics')).text(), /^amlen_mq_saved_messages\{.*\} 1000$/m);
    await rig.operator.refused('saved/discard', { key, count: 999 }, 409, 'SAVED_COUNT_CHANGED');
    await rig.operator.do('saved/send', { key, to: 'out', destination: { kind: 'queue', name: queue } });
    assert.deepEqual(await rig.texts(queue, 1000), BACKLOG);
    await rig.operator.listed(0);
  });

  it('stays on its subscription while nothing can be saved', async () => {
    await buildUp();
    const folder = folderIn(rig.red.userDir);
    fs.rmSync(folder, { recursive: true, force: true });
    fs.writeFileSync(folder, 'in the way');
    await rig.deploy(toMq({ ruleType: 5 }));
    await rig.red.status('rule', 'waiting SAVE_FAILED').finally(() => fs.rmSync(folder));
    await assertDelivered();
  });

  it('loses nothing to a kill while it is being saved', async () => {
    const texts = numbered(4000);
    await buildUp(texts);
    await rig.deploy(toMq({ ruleType: 5 }));
    await rig.red.until(() => savedFiles(rig.red.userDir).length > 0);
    await rig.red.halt('SIGKILL');
    await rig.red.start();
    await rig.red.running('rule');
    await rig.operator.listed(0);
    assert.deepEqual(firstArrivals(await rig.texts(queue, texts.length)), texts);
  });

  it('stays with its rule when a copy of the same name is pasted on an earlier tab', async () => {
    await buildUp();
    const other = await rig.queue('OTHER');
    const copy = row(
      amlenIn({ id: 'in2' }),
      rig.rule(1, rig.name, other, { id: 'copy', name: `${rig.name}-rule` }),
      mqOut({ id: 'out2' }),
    ).map((node) => ({ ...node, z: 'earlier' }));
    const tabs = ['earlier', 'tab'].map((id) => ({ id, type: 'tab' }));
    await rig.restartWith([...tabs, ...copy, ...toMq()]);
    await rig.red.status('copy', /^invalid/);
    await assertDelivered();
    await rig.depth(other, 0);
  });

  it('that is saved follows its rule, as its pause does, when that is cut and pasted', async () => {
    await rig.run(toMq());
    await rig.operator.do('pause', { rule: 'rule' });
    await rig.publish(rig.name, numbered(50));
    await rig.deploy(toMq({ ruleType: 5 }));
    await rig.red.until(() =>
      rig.red.subscriptions().every(({ filter, name }) => filter.endsWith('#') && !name.includes('=')),
    );
    await rig.deploy(toMq({ ruleType: 5, id: 'pasted', name: `${rig.name}-rule` }));
    await rig.red.status('pasted', /^paused/);
    await rig.publish(rig.name, ['newer']);
    await rig.operator.do('resume', { rule: 'pasted' });
    assert.deepEqual(await rig.texts(queue, 51), [...numbered(50), 'newer']);
  });

  describe('of a topic in-node', () => {
    const flow = (source, more) => [
      ...rig.servers({ broker: { clientId: rig.name } }),
      amlenIn({ kind: 'topic', source: `${rig.name}/#`, wires: [['rule']], ...more }),
      ...row(rig.rule(1, `${rig.name}/${source}`, queue), mqOut()),
    ];
    beforeEach(async () => {
      await rig.run(flow('orders'));
      await rig.deploy(flow('orders', { d: true }));
      await rig.publish(`${rig.name}/unwanted`, ['unwanted']);
      await rig.publish(`${rig.name}/orders`, numbered(50));
    });
    const listedTexts = async () =>
      (await rig.operator.download((await rig.operator.listed(50))[0])).map(textOf);

    it('is listed as far as a rule that is edited would have taken it, but later messages are not', async () => {
      await rig.deploy(flow('mistyped'), 'nodes');
      assert.deepEqual(await listedTexts(), numbered(50));
      await rig.red.until(() => rig.red.subscriptions()[0].ruleFilters.length === 1, 'the backlog to be out');
      await rig.publish(`${rig.name}/orders`, ['later']);
      await rig.operator.figures('in', { unmatched: 2 });
    });

    it('is listed too if that rule is edited while stopped', async () => {
      await rig.restartWith(flow('mistyped'));
      assert.deepEqual(await listedTexts(), numbered(50));
    });

    it('is listed when the node is set to read for rules', async () => {
      await rig.deploy(flow('orders', { kind: 'rules' }));
      await rig.red.logged(/Removed the .*saved its 51 waiting/);
      assert.match((await rig.operator.listed(51))[0].cause, /set to read for rules/);
    });
  });

  it('is listed if the source was edited while stopped and the subscription file is missing', async () => {
    await buildUp(numbered(110));
    await rig.restartWith(toMq({ source: `${rig.name}/new` }), () => fs.rmSync(rig.red.stateFile));
    await rig.red.logged(/is not as recorded/);
    await rig.red.until(() => /Removed the.*\n[^]*has recovered/.test(rig.red.log), 'a new session');
    await rig.red.running('rule');
    await rig.publish(rig.name, ['for no rule']);
    await rig.publish(`${rig.name}/new`, ['newer']);
    assert.deepEqual(await rig.texts(queue, 1), ['newer']);
    const { sets } = (await rig.operator.do('figures')).saved;
    const lines = (await Promise.all(sets.map((set) => rig.operator.download(set)))).flat();
    assert.deepEqual(firstArrivals(lines.map(textOf)).sort(), numbered(110).sort());
  });

  for (const first of ['runs', 'is stopped']) {
    it(`is left alone by a second instance that deletes its copy of the rule, while the first ${first}`, async () => {
      await rig.run(toMq());
      if (first === 'is stopped') await rig.red.halt();
      const second = await startNodeRed({ flow: toMq() });
      try {
        await second.until(() => second.subscriptions()[0]?.established);
        await second.deploy([]);
        await second.logged(/is left on its server/);
        assert.equal((await new Operator(second).do('figures')).leftovers.length, 1);
      } finally {
        await second.stop();
      }
      await rig.publish(rig.name, numbered(20));
      if (first === 'is stopped') await rig.red.start();
      await assertDelivered(rig.name, numbered(20));
    });
  }

  it('on a server that is gone gives one warning, and none once an operator forgets that server', async () => {
    const rules = ['a', 'b', 'c'].map((id) =>
      rig.rule(1, `${rig.name}/${id}`, queue, { id, wires: [['out']] }),
    );
    await rig.run([amlenIn({ wires: [['a', 'b', 'c']] }), ...rules, mqOut()]);
    await rig.mosquitto.halt();
    try {
      await rig.red.deploy([]);
      const leftovers = await rig.red.until(async () => {
        const { leftovers } = await rig.operator.do('figures');
        return leftovers.length === 3 && leftovers;
      });
      await rig.red.logged(/cannot be removed yet/);
      await rig.operator.do('leftovers/forget', { server: leftovers[0].server });
      assert.deepEqual([rig.red.subscriptions(), (await rig.operator.do('figures')).leftovers], [[], []]);
    } finally {
      await rig.mosquitto.restart();
    }
  });

  const unfinished = {
    'a wire is missing': () => [...row(mqIn(), rig.rule(3, queue, rig.name)), amlenOut()],
    'only a debug node follows': () => row(mqIn(), rig.rule(3, queue, rig.name), probe('debug')),
  };
  for (const [when, flow] of Object.entries(unfinished)) {
    it(`stays on its queue when ${when} after the rule`, async () => {
      const arrived = await rig.listen(rig.name);
      await rig.put(queue, numbered(200));
      await rig.deploy(flow());
      await rig.red.status('rule', /^invalid.*out.node/);
      await rig.run(row(mqIn(), rig.rule(3, queue, rig.name), amlenOut()));
      assert.deepEqual([await arrived.texts(200), rig.red.messages('debug')], [numbered(200), []]);
    });
  }
});
