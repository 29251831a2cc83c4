const assert = require('node:assert/strict');
const { useRig, numbered, fn, probe } = require('../rig');
const { openPath, removeFlow } = require('./paths');

const Q_MGR_NOT_AVAILABLE = 2059;

describe('exactly once, the order', () => {
  const rig = useRig();
  afterEach(() => removeFlow(rig));

  it('holds when a message has sent an output, and is through only after the next message', async () => {
    const path = await openPath(rig, 'MQTT 5 to MQ');
    const code = `if (msg.payload === 'a') setTimeout(() => node.send({ ...msg, payload: 'late' }), 500); return msg;`;
    await rig.run(path.flow([fn('lingers', code)]));
    await path.source.send(['a', 'b']);
    const arrived = await path.arrived(3);
    assert.deepEqual([arrived[0], arrived.slice(1).sort()], ['a', ['b', 'late']]);
  });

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
