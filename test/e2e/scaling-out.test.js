const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { startNodeRed } = require('../support/node-red');
const { Operator } = require('../support/operator');
const { useRig, numbered, firstArrivals, row, fn, amlenIn, amlenOut, mqIn, mqOut } = require('./rig');

const sorted = (texts) => firstArrivals(texts).toSorted((one, other) => one - other);

const MEMBER = { AMLEN_MQ_MEMBER_NAME: 'other' };

describe('two Node-RED instances with one flow [long]', () => {
  let other;
  const rig = useRig({ beforeStop: () => other?.stop() });
  before(async () => (other = await startNodeRed({ env: { ...MEMBER, KEEPS: 'all' } })));

  /** The other instance never finishes a message, so it dies with some in flight. */
  const keeper = fn(
    'keeper',
    'if (!env.get("KEEPS")) return msg; node.warn("kept"); await new Promise(() => {});',
  );
  const nativeServers = () => rig.servers({ broker: { port: rig.mq.amlenPort, protocol: 'native' } });

  async function runOnOther(flow) {
    await other.deploy(flow);
    await other.running('rule');
  }

  const otherHolds = () =>
    other.until(() => other.log.includes('[function:keeper] kept'), 'the other instance to hold a message');

  async function killOther() {
    await otherHolds();
    await other.halt('SIGKILL');
  }

  /** Brings it back with a new instance id, as the member of the same name. This time it passes messages on. */
  async function reviveOther() {
    fs.rmSync(path.join(other.userDir, '.config.runtime.json'));
    other.env = MEMBER;
    await other.start();
    other.env = { ...MEMBER, KEEPS: 'all' };
  }

  afterEach(async () => {
    await other.deploy([]);
    await other.halt();
    await other.start();
    other.forget();
  });

  it('split an MQTT topic, keep a dead member its messages, and leave the group to the one that stays', async () => {
    const queue = await rig.queue();
    const rule = rig.rule(1, rig.name, queue, { shareGroup: 'plant' });
    const flow = [...rig.servers(), ...row(amlenIn(), rule, keeper, mqOut())];
    await Promise.all([rig.run(flow), runOnOther(flow)]);
    await rig.publish(rig.name, numbered(40));
    await killOther();
    assert.equal((await rig.texts(queue, 20)).length, 20);
    await reviveOther();
    assert.deepEqual(sorted(await rig.texts(queue, 40)), numbered(40));

    await other.deploy(rig.servers());
    await other.logged(/Removed the MQTT session .* in share group "plant"/);
    await rig.publish(rig.name, numbered(10, 40));
    assert.deepEqual(sorted(await rig.texts(queue, 50)), numbered(50));
  });

  for (const [how, edit] of Object.entries({ deleted: undefined, 'moved to another group': 'next' })) {
    it(`lose nothing that an MQTT member holds when its rule is ${how}`, async () => {
      const queue = await rig.queue();
      const flowOf = (shareGroup, ...between) => [
        ...rig.servers(),
        ...row(amlenIn(), rig.rule(1, rig.name, queue, { shareGroup }), ...between, mqOut()),
      ];
      await Promise.all([rig.run(flowOf('plant')), runOnOther(flowOf('plant', keeper))]);
      await rig.publish(rig.name, numbered(40));
      await otherHolds();
      await other.deploy(edit ? flowOf(edit) : rig.servers());
      await other.logged(/Removed the MQTT session .* and saved its 20 waiting messages/);
      await rig.publish(rig.name, numbered(10, 40));
      await rig.texts(queue, 30);
      if (!edit) {
        const operator = new Operator(other);
        const [{ key }] = await operator.listed(20);
        await runOnOther(flowOf('plant'));
        await operator.do('saved/send', { key, to: 'rule' });
      }
      await rig.red.until(async () => sorted(await rig.texts(queue)).length === 50, 'every message');
    });
  }

  it("share a native subscription, give a dead member's messages to the survivor, and never remove it", async () => {
    const queue = await rig.queue();
    const flow = [
      ...nativeServers(),
      ...row(amlenIn({ shareGroup: 'plant' }), rig.rule(1, rig.name, queue), keeper, mqOut()),
      amlenOut({ id: 'feed', kind: 'topic', destination: rig.name }),
    ];
    await Promise.all([rig.run(flow), runOnOther(flow)]);
    rig.red.inject('feed', ...numbered(1500).map((payload) => ({ payload })));
    await killOther();
    assert.deepEqual(sorted(await rig.texts(queue, 1500)), numbered(1500));

    await reviveOther();
    await other.running('rule');
    await Promise.all([other.deploy(nativeServers()), rig.deploy(nativeServers())]);
    for (const red of [other, rig.red])
      await red.logged(/in share group "plant".* is left, as others may share it/);
    assert.doesNotMatch(other.log, /was gone from its server/);
    assert.equal((await rig.mq.amlenSubscriptions()).filter(({ filter }) => filter === rig.name).length, 1);
  });

  it('compete for a shared MQ queue, and for a shared Amlen queue', async () => {
    const [source, target] = [await rig.queue(), await rig.queue('TO')];
    await rig.mq.defineAmlenQueue(rig.name);
    const flow = [
      ...nativeServers(),
      ...row(
        mqIn(),
        rig.rule(12, source, rig.name, { shareQueue: true, allowChain: true }),
        keeper,
        amlenOut(),
      ),
      ...row(
        amlenIn({ id: 'in2' }),
        rig.rule(10, rig.name, target, { id: 'back', shareQueue: true, allowChain: true }),
        mqOut({ id: 'out2' }),
      ),
    ];
    await rig.put(source, numbered(300));
    await runOnOther(flow);
    await other.running('back');
    await rig.run(flow);
    await killOther();
    await rig.red.until(async () => sorted(await rig.texts(target)).length === 300, 'every message');
    await reviveOther();
  });

  it('take turns at an MQ topic, in order, and never remove its subscription', async () => {
    const arrived = await rig.listen(`to/${rig.name}`);
    const rule = rig.rule(4, rig.name, `to/${rig.name}`, { shareGroup: 'plant' });
    const flow = [...rig.servers(), ...row(mqIn(), rule, keeper, amlenOut())];
    await runOnOther(flow);
    await rig.deploy(flow);
    await rig.red.status('rule', 'waiting MQRC_SUBSCRIPTION_IN_USE');
    await rig.mq.publish(
      rig.name,
      numbered(30).map((data) => ({ data })),
    );
    await killOther();
    assert.deepEqual(await arrived.texts(30), numbered(30));

    await rig.deploy([]);
    await rig.red.logged(/MQ subscription .* is left, as others may share it/);
    assert.equal((await rig.mq.subscriptions()).filter(({ filter }) => filter === rig.name).length, 1);
    await reviveOther();
  });
});
