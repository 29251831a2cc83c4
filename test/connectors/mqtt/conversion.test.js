const assert = require('node:assert/strict');
const convert = require('../../../dist/lib/connectors/mqtt/convert');
const { filterMatches } = require('../../../dist/lib/connectors/broker/topic');
const { feed, messageOf, take } = require('../../contract/harness');
const { sinkOn, sourceOn, topic, useBench } = require('./support');

const NOW = Date.UTC(2030, 0, 1);
const inbound = (fields) =>
  convert.messageOf(
    { topic: 't', payload: Buffer.alloc(0), qos: 0, retain: false, userProperties: [], ...fields },
    NOW,
  );
const outbound = (fields, responseTopic = '') =>
  convert.publicationOf(messageOf('', fields), 'to', responseTopic, NOW);
const strings = (pairs) => pairs.map(([name, value]) => ({ name, type: 'string', value }));

describe('conversion between MQTT and messages', () => {
  it('takes a body as text if it is flagged and valid, or looks like text', () => {
    const typeOf = (bytes, isUtf8) => inbound({ payload: Buffer.from(bytes), isUtf8 }).body.type;
    assert.deepEqual(
      [typeOf('plain'), typeOf([0]), typeOf([0], true), typeOf([0xff], true)],
      ['text', 'bytes', 'text', 'bytes'],
    );
  });

  it('takes QoS 1 and retained messages as persistent', () => {
    const all = [{}, { qos: 1 }, { retain: true }].map((fields) => inbound(fields).persistent);
    assert.deepEqual(all, [false, true, true]);
  });

  it('gives the time left, and at least a second', () => {
    assert.equal(inbound({ expirySeconds: 60 }).headers.expiresAt, NOW + 60000);
    const left = [59500, -5000, 1e15].map(
      (ms) => outbound({ headers: { expiresAt: NOW + ms } }).expirySeconds,
    );
    assert.deepEqual(left, [60, 1, 0xffffffff]);
  });

  it('writes typed properties as strings', () => {
    const properties = [
      ['boolean', true],
      ['int64', 2n ** 63n - 1n],
      ['null', null],
      ['float32', Math.fround(0.1)],
      ['float64', -1.5],
      ['bytes', Buffer.from([0, 0xab])],
    ].map(([type, value]) => ({ name: type, type, value }));
    const values = outbound({ properties }).userProperties.map(([, value]) => value);
    assert.deepEqual(values, ['true', '9223372036854775807', '0.1', '-1.5', '00AB']);
  });

  it('writes a map as JSON, flagged as text', () => {
    const { payload, isUtf8 } = outbound({
      body: { type: 'map', entries: [{ name: 'n', type: 'int32', value: 7 }] },
    });
    assert.deepEqual([`${payload}`, isUtf8], ['{"n":7}', true]);
  });

  it('adds the JMS headers and the original topic, unless a property has the name', () => {
    const replyTo = { kind: 'queue', name: 'Q', queueManager: 'QM1' };
    const fields = { origin: topic('from'), headers: { messageId: 'ID:01', timestamp: NOW, replyTo } };
    const { userProperties, responseTopic } = outbound(fields, 'replies');
    assert.deepEqual(userProperties, [
      ['JMSMessageID', 'ID:01'],
      ['JMSTimestamp', '2030-01-01T00:00:00.000Z'],
      ['JMSReplyTo', 'queue://QM1/Q'],
      ['OriginalTopic', 'from'],
    ]);
    assert.deepEqual([responseTopic, outbound(fields).responseTopic], ['replies', undefined]);
    const own = userProperties.map(([name]) => [name, 'mine']);
    assert.deepEqual(outbound({ ...fields, properties: strings(own) }).userProperties, own);
    assert.deepEqual(outbound({ origin: topic('to'), headers: { timestamp: 1e20 } }).userProperties, []);
  });

  describe('through Mosquitto', () => {
    const bench = useBench();

    it('keeps headers, and user properties in order whatever their names', async () => {
      const broker = await bench.mosquitto();
      const source = await bench.open(sourceOn(broker));
      const names = ['b', '2', 'b', '1', '__proto__', 'length', '', 'b'];
      const properties = strings(names.map((name, index) => [name, index === 0 ? '' : `é${index}`]));
      const headers = { correlationId: Buffer.from([0, 255, 0]), replyTo: topic('reply'), type: 'a/b' };
      const sent = [
        messageOf('x', { properties, headers: { ...headers, expiresAt: Date.now() + 3600e3 } }),
        messageOf('x', { headers: { correlationId: 'text' } }),
      ];
      await feed(await bench.open(sinkOn(broker)), topic('in'), sent);
      const [full, bare] = (await take(source, 2)).map(({ message }) => message);
      const { expiresAt, ...rest } = full.headers;
      assert.deepEqual([full.properties, rest], [properties, headers]);
      assert.ok(expiresAt > Date.now());
      assert.deepEqual([bare.properties, bare.headers], [[], { correlationId: 'text' }]);
    });
  });
});

describe('MQTT topics', () => {
  it('matches filters as a broker does', () => {
    const yes = [
      ['a/#', 'a'],
      ['a/+/c', 'a//c'],
      ['#', 'a/b'],
      ['a/+', 'a/'],
      ['+/+/#', '/'],
      ['$SharedSubscription/g/a', 'a'],
    ];
    const no = [
      ['a/+', 'a'],
      ['a', 'a/b'],
      ['#', '$SYS/a'],
      ['a/#', 'ab'],
      ['a/', 'a'],
      ['a', 'a/'],
      ['a/+/#', 'a'],
      ['a/b', 'a/c'],
    ];
    assert.deepEqual(
      [...yes, ...no].filter(([filter, name]) => filterMatches(filter, name)),
      yes,
    );
  });
});
