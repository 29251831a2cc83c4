const assert = require('node:assert/strict');
const fc = require('fast-check');
const { generate } = require('mqtt-packet');
const {
  decodeAck,
  decodePublish,
  encodeAcks,
  encodePublishHead,
  FrameReader,
  packetSize,
} = require('../../../dist/lib/connectors/mqtt/packets');
const { MAX_WINDOW, InflightPublishes } = require('../../../dist/lib/connectors/mqtt/inflight');

const V5 = { protocolVersion: 5 };
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });
const text = fc.string({ unit: 'grapheme', minLength: 1 });
const packetIds = fc.integer({ min: 1, max: 0xffff });
const plain = {
  topic: text,
  payload: fc
    .oneof(fc.nat(140), fc.integer({ min: 16300, max: 16400 }))
    .map((size) => Buffer.alloc(size, size)),
  qos: fc.constantFrom(0, 1, 2),
  retain: fc.boolean(),
};
const withProperties = fc.record({
  ...plain,
  userProperties: fc.array(fc.tuple(fc.oneof(text, fc.constantFrom('1', 'a', '__proto__')), fc.string())),
  isUtf8: maybe(fc.boolean()),
  expirySeconds: maybe(fc.integer({ min: 0, max: 0xffffffff })),
  contentType: maybe(text),
  responseTopic: maybe(text),
  correlationData: maybe(fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes))),
});

/** The packet as mqtt-packet writes it. */
function reference(publication, protocolVersion, messageId, dup = false) {
  const { topic, payload, qos, retain, userProperties } = publication;
  const properties = {
    payloadFormatIndicator: publication.isUtf8,
    messageExpiryInterval: publication.expirySeconds,
    contentType: publication.contentType,
    responseTopic: publication.responseTopic,
    correlationData: publication.correlationData,
    userProperties:
      userProperties.length > 0 ? userProperties.map(([name, value]) => ({ [name]: value })) : undefined,
  };
  const packet = {
    cmd: 'publish',
    topic,
    payload,
    qos,
    retain,
    dup,
    messageId,
    properties: defined(properties),
  };
  return generate(packet, { protocolVersion });
}

const defined = (object) =>
  Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));

describe('MQTT packets', () => {
  for (const [version, publications] of [
    [5, withProperties],
    [4, fc.record({ ...plain, userProperties: fc.constant([]) })],
  ]) {
    it(`are written byte for byte as mqtt-packet writes them (level ${version})`, () => {
      fc.assert(
        fc.property(publications, packetIds, (publication, id) => {
          const packet = Buffer.concat([encodePublishHead(publication, version, id), publication.payload]);
          assert.deepEqual(packet, reference(publication, version, id));
          assert.equal(packetSize(publication, version), packet.length);
        }),
        { seed: 1 },
      );
    });

    it(`are read as mqtt-packet wrote them (level ${version})`, () => {
      fc.assert(
        fc.property(publications, packetIds, fc.boolean(), (publication, id, dup) => {
          const inbound = decodePublish(reference(publication, version, id, dup), version);
          assert.deepEqual(defined(inbound.publication), defined(publication));
          assert.deepEqual([inbound.packetId, inbound.duplicate], [publication.qos ? id : undefined, dup]);
        }),
        { seed: 2 },
      );
    });
  }

  it('are refused, never misread, when cut short before the payload', () => {
    fc.assert(
      fc.property(withProperties, fc.nat(), (publication, at) => {
        const head = encodePublishHead(publication, 5, 1);
        assert.throws(() => decodePublish(head.subarray(0, at % head.length), 5), RangeError);
      }),
      { seed: 3 },
    );
  });

  it('are refused with a repeated or foreign property, or at QoS 3', () => {
    const packet = (first, ...properties) =>
      Buffer.from([first, 4 + properties.length, 0, 1, 0x74, properties.length, ...properties]);
    assert.equal(decodePublish(packet(0x30, 1, 1, 0x0b, 5, 0x0b, 6), 5).publication.isUtf8, true);
    assert.throws(() => decodePublish(packet(0x30, 1, 1, 1, 1), 5), /repeated/);
    assert.throws(() => decodePublish(packet(0x30, 0x23, 0, 1), 5), /property 35/);
    assert.throws(() => decodePublish(packet(0x36), 5), /QoS 3/);
  });

  it('acknowledge and release as mqtt-packet does', () => {
    for (const cmd of ['puback', 'pubrel']) {
      const packets = [1, 0xffff].map((messageId) => generate({ cmd, messageId }));
      assert.deepEqual(encodeAcks(cmd, [1, 0xffff]), Buffer.concat(packets));
    }
  });

  it('finds the same packets wherever the stream is cut', () => {
    const sizes = fc.array(fc.oneof(fc.nat(200), fc.integer({ min: 16370, max: 16390 })), { maxLength: 5 });
    const cuts = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1 });
    fc.assert(
      fc.property(sizes, cuts, (lengths, steps) => {
        const packets = lengths.flatMap((length) => [
          generate({ cmd: 'publish', topic: 't', payload: Buffer.alloc(length, length) }),
          generate({ cmd: 'pingresp' }),
        ]);
        const [stream, reader, found] = [Buffer.concat(packets), new FrameReader(), []];
        for (let at = 0, turn = 0; at < stream.length; turn++)
          found.push(...reader.read(stream.subarray(at, (at += steps[turn % steps.length]))));
        assert.deepEqual(found, packets);
      }),
      { seed: 4 },
    );
  });
});

describe('publishes in flight', () => {
  let inflight, released, refusals;
  const add = (qos) => inflight.add(qos, (refusal) => refusals.push(refusal));
  const answer = (cmd, messageId, reasonCode) =>
    inflight.acknowledge(decodeAck(generate({ cmd, messageId, reasonCode }, V5)));

  beforeEach(() => {
    [released, refusals] = [[], []];
    inflight = new InflightPublishes((id) => released.push(id));
  });

  it('are each answered once, and "no subscribers" is no refusal', () => {
    const ids = [add(1), add(1), add(1)];
    answer('puback', ids[2], 0x97);
    answer('puback', ids[0], 0x10);
    answer('puback', ids[0]);
    answer('puback', ids[1] + 1024);
    assert.deepEqual([refusals, inflight.count], [[0x97, undefined], 1]);
  });

  it('are confirmed at QoS 2 only by PUBCOMP', () => {
    const [taken, refused] = [add(2), add(2)];
    assert.throws(() => answer('pubcomp', taken), /wrong kind/);
    assert.throws(() => answer('puback', taken), /wrong kind/);
    answer('pubrec', taken);
    assert.deepEqual([released, refusals], [[taken], []]);
    answer('pubrec', refused, 0x87);
    answer('pubcomp', taken);
    assert.deepEqual([released, refusals], [[taken], [0x87, undefined]]);
  });

  it('stay taken after their PUBREC, even if the PUBCOMP does not know their id', () => {
    const id = add(2);
    answer('pubrec', id);
    answer('pubcomp', id, 0x92);
    assert.deepEqual([refusals, inflight.count], [[undefined], 0]);
  });

  it('never share a packet id, however long one waits', () => {
    const stuck = add(1);
    for (let count = 0; count < 70_000; count++) {
      const id = add(1);
      assert.ok(id !== stuck && id >= 1 && id <= 0xffff);
      inflight.acknowledge({ type: 4, packetId: id, reasonCode: 0 });
    }
    while (inflight.count < MAX_WINDOW) add(1);
    assert.throws(() => add(1), /too many/);
  });
});
