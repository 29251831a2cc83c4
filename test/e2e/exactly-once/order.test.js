const { useRig, numbered, fn, probe } = require('../rig');
const { openPath, removeFlow } = require('./paths');

const Q_MGR_NOT_AVAILABLE = 2059;

describe('exactly once, the order', () => {
  const rig = useRig();
  afterEach(() => removeFlow(rig));

  it('holds when a deploy meets a commit in doubt, which turns out to have failed', async () => {
    const path = await openPath(rig, 'MQTT 5 to MQ');
    const flow = (version) => path.flow([fn('edited', `return msg; // ${version}`), probe('seen')]);
    await rig.run(flow(1));
    await path.source.send(['first']);
    await path.arrived(1);

    const outage = await rig.mq.inject({ verb: 'MQCONNX', reason: Q_MGR_NOT_AVAILABLE });
    // Only the commit of the next message is to fail, and not one that records a PUBREL.
    const held = await rig.mq.inject({ verb: 'MQPUT', action: 'hang', object: path.destination.name });
    await path.source.send(numbered(1));
    await rig.red.until(() => held.hits(), 'the put');
    await rig.mq.inject({ verb: 'MQCMIT', action: 'drop', times: 1 });
    await held.remove();
    await rig.red.until(() => outage.hits(), 'the bridge to connect again');
    await path.source.send(numbered(3, 1));
    await rig.seen('seen', 5);

    await rig.deploy(flow(2), 'nodes');
    await outage.remove();
    await path.assertExactly(['first', ...numbered(4)]);
  });
});
