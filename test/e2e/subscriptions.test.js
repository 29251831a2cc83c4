const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { placed } = require('../support/node-red');
const { useRig, row, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

describe('durable subscriptions [long]', () => {
  const rig = useRig();
  const fromMq = (more) => row(mqIn(), rig.rule(4, rig.name, `to/${rig.name}`, more), amlenOut());
  const ours = async () => (await rig.mq.subscriptions()).filter(({ filter }) => filter.startsWith(rig.name));
  const removals = (count) => rig.red.logged(new RegExp(`Removed the .*"${rig.name}`), count);

  /** Publishes while the rule is out of action, and expects that to arrive once it is back. */
  async function assertBacklogKept(putOutOfAction, bringBack = () => rig.run(fromMq())) {
    const arrived = await rig.listen(`to/${rig.name}`);
    await rig.run(fromMq());
    await putOutOfAction();
    await rig.red.until(async () => (await ours())[0]?.inUse === false, 'the subscription to be idle');
    await rig.mq.publish(rig.name, [{ data: 'kept' }]);
    await bringBack();
    assert.deepEqual(await arrived.texts(1), ['kept']);
  }

  const keepers = {
    'its rule is not enabled': () => fromMq({ enabled: false }),
    'its rule is a disabled node': () => fromMq({ d: true }),
    'its in-node is disabled': () => fromMq().map((node) => ({ ...node, d: node.id === 'in' })),
    'its tab is disabled': () => [{ id: 'tab', type: 'tab', disabled: true }, ...fromMq()],
    'its rule is invalid': () => fromMq({ source: 'a/#' }),
    'its connection is invalid': () => [...rig.servers({ qm: { channel: 'no good' } }), ...fromMq()],
    'its rule is unwired from its in-node': () => fromMq().slice(1),
  };
  for (const [when, flow] of Object.entries(keepers)) {
    it(`keeps the backlog while ${when}`, () => assertBacklogKept(() => rig.deploy(flow(), 'nodes')));
  }

  it('keeps the backlog when its address is written another way', () => {
    const connectionName = `${rig.mq.connectionName},127.0.0.1(${rig.mq.mqPort})`;
    return assertBacklogKept(
      () => rig.deploy(fromMq({ enabled: false })),
      () => rig.run([...rig.servers({ qm: { connectionName } }), ...fromMq()]),
    );
  });

  it('says whether a rule that is not enabled keeps its backlog, and removes it if told to', async () => {
    await rig.run(fromMq());
    await rig.deploy(fromMq({ enabled: false }));
    assert.equal((await rig.red.status('rule', /backlog is kept/)).state, 'disabled');
    await rig.deploy(fromMq({ enabled: false, whenDisabled: 'remove' }));
    await rig.red.status('rule', /^disabled.*removed/);
    await removals(1);
    assert.deepEqual(await ours(), []);
  });

  it('keeps it when its rule is renamed, and removes it when that is given another source, or deleted', async () => {
    const summary = async () => (await ours()).map(({ name, filter }) => [name, filter]);
    await rig.run(fromMq());
    await rig.run(fromMq({ name: 'Renamed' }), 'nodes');
    assert.deepEqual(await summary(), [[`nr-qm-${rig.name}-rule`, rig.name]]);
    await rig.run(fromMq({ name: 'Renamed', source: `${rig.name}/2` }), 'flows');
    await removals(1);
    assert.deepEqual(await summary(), [['nr-qm-Renamed', `${rig.name}/2`]]);
    await rig.red.deploy([]);
    await removals(2);
    assert.deepEqual(await summary(), []);
    await rig.red.until(() => rig.red.subscriptions().length === 0, 'an empty state file');
  });

  it('removes an MQTT session later, even after a restart, if the broker is down now', async () => {
    const queue = await rig.queue();
    await rig.run(row(amlenIn(), rig.rule(1, rig.name, queue), mqOut()));
    await rig.mosquitto.halt();
    await rig.deploy([]);
    await rig.red.logged(/cannot be removed yet/);
    await rig.red.halt();
    await Promise.all([rig.mosquitto.restart(), rig.red.start()]);
    await removals(1);
    const client = await rig.client({ clientId: `test-${rig.name}-rule`, clean: false });
    assert.equal(client.connackPacket.sessionPresent, false);
  });

  it('keeps one that only a changed environment variable gives up, until a deploy confirms that', async () => {
    const restartWith = async (SOURCE) => {
      await rig.red.halt();
      Object.assign(rig.red.env, { SOURCE });
      await rig.red.start();
    };
    const flow = (more) => fromMq({ source: '${SOURCE}', ...more });
    await restartWith(rig.name);
    await rig.run(flow());
    await restartWith(`${rig.name}/mistyped`);
    await rig.red.status('rule', /^waiting.*Restore the variable/);
    await rig.deploy([...flow(), { id: 'unrelated', type: 'comment' }]);
    await rig.red.status('rule', /^waiting.*Restore the variable/);
    assert.deepEqual(
      (await ours()).map(({ filter }) => filter),
      [rig.name],
    );
    await rig.run(flow({ maxAttempts: 5 }));
    assert.deepEqual(
      (await ours()).map(({ filter }) => filter),
      [`${rig.name}/mistyped`],
    );
  });

  it('reports, and keeps, one whose rule is merely absent at start-up; the file holds no secret', async () => {
    await rig.run([
      ...rig.servers({ qm: { credentials: { user: 'app', password: 'hush-hush' } } }),
      ...fromMq(),
    ]);
    await rig.red.halt();
    assert.doesNotMatch(fs.readFileSync(rig.red.stateFile, 'utf8'), /hush|app/);
    fs.writeFileSync(path.join(rig.red.userDir, 'flows.json'), JSON.stringify(placed(rig.servers())));
    await rig.red.start();
    await rig.red.logged(/belongs to no node.*DELETE SUB/);
    await rig.deploy([]);
    await rig.mq.publish(rig.name, [{ data: 'kept' }]);

    const arrived = await rig.listen(`to/${rig.name}`);
    await rig.run(fromMq({ id: 'again', name: `${rig.name}-rule` }));
    assert.deepEqual(await arrived.texts(1), ['kept']);
  });
});
