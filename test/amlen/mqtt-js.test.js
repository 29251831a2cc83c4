const assert = require('node:assert/strict');
const { once } = require('node:events');
const mqtt = require('mqtt');
const { generate } = require('mqtt-packet');
const { until } = require('../support/wait');
const { useBench } = require('./support');

describe('what the adapters rely on in MQTT.js, which does not document it', () => {
  const bench = useBench();
  let client;
  const connect = (options) =>
    (client = mqtt.connect({ host: '127.0.0.1', port: bench.peer.port, reconnectPeriod: 0, ...options }));
  afterEach(() => client?.end(true));

  for (const protocolVersion of [5, 4]) {
    it(`withholds the PUBACK and reads on when handleMessage gives an error (level ${protocolVersion})`, async () => {
      const [held, errors] = [[], []];
      connect({ protocolVersion }).on('error', (error) => errors.push(error));
      client.handleMessage = (packet, done) => {
        held.push(packet.messageId);
        done(new Error('withheld'));
      };
      await once(client, 'connect');
      [1, 2, 3].forEach((id) => bench.peer.last.deliver(id));
      await until(() => held.length === 3, 'three messages');
      client.stream.write(generate({ cmd: 'puback', messageId: 1 }));
      // Any PUBACK of its own would be ahead of this.
      await client.publishAsync('barrier', '', { qos: 1 });
      assert.deepEqual([bench.peer.last.acknowledged, errors], [[1], []]);
    });
  }

  it('announces the keep-alive, but keeps no time, if the option is cleared after construction', async () => {
    connect({ keepalive: 7 }).options.keepalive = 0;
    await once(client, 'connect');
    assert.equal(bench.peer.last.sent('connect')[0].keepalive, 7);
    assert.equal(client.keepaliveManager, null);
  });

  it('writes a list of user properties in order', () => {
    const properties = { userProperties: [{ b: '1' }, { 7: '2' }, { b: '3' }] };
    const bytes = generate({ cmd: 'publish', topic: 't', payload: '', properties }, { protocolVersion: 5 });
    assert.match(bytes.toString('latin1'), /b..1...7..2...b..3$/s);
  });
});
