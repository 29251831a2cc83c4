const assert = require('node:assert/strict');
const {
  capabilitiesOf,
  deadLetterKind,
  protocolFor,
  sideSupports,
} = require('../../dist/lib/config/capabilities');
const { planFlow } = require('../../dist/lib/config/planner');

describe("a connector's capabilities", () => {
  it('are those of the native protocol for a queue, whatever the broker uses for topics', () => {
    const broker = { protocol: 'mqtt', mqttVersion: '5' };
    assert.deepEqual([protocolFor('subtree', broker), protocolFor('queue', broker)], ['mqtt', 'native']);
    assert.equal(capabilitiesOf(broker, 'queue'), capabilitiesOf({ protocol: 'native' }));
    assert.equal(protocolFor('queue', { protocol: 'mq' }), 'mq');
  });

  it('confirm a subscriber only for a broker that is set to MQTT 5', () => {
    const confirms = (settings) => {
      const flow = [
        { id: 'broker', type: 'amlen-broker', ...settings },
        { id: 'out', type: 'amlen-out', broker: 'broker' },
      ];
      return capabilitiesOf(planFlow(flow).writers.get('out')).confirmsSubscriber;
    };
    assert.equal(confirms({ mqttVersion: '5' }), true);
    for (const settings of [{}, { mqttVersion: '3.1.1' }, { protocol: 'native', mqttVersion: '5' }])
      assert.equal(confirms(settings), false);
  });

  it('count for a side if any of its connectors has them', () => {
    assert.deepEqual([sideSupports('amlen', 'selectors'), sideSupports('mq', 'qos')], [true, false]);
  });

  it("send only a broker topic's dead letters to a topic", () => {
    const kinds = (side) => ['topic', 'subtree', 'queue'].map((kind) => deadLetterKind(side, kind));
    assert.deepEqual(kinds('amlen'), ['topic', 'topic', 'queue']);
    assert.deepEqual(kinds('mq'), ['queue', 'queue', 'queue']);
  });
});
