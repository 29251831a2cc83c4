const assert = require('node:assert/strict');
const fc = require('fast-check');
const { cloneMessage, setMessageProperty } = require('@node-red/util').util;
const { toFlowMessage } = require('../../dist/lib/message/flow-message');
const { fromFlowMessage } = require('../../dist/lib/message/from-flow');

const bytes = fc.uint8Array().map((array) => Buffer.from(array));
const typed = fc.oneof(
  fc.record({ type: fc.constant('int8'), value: fc.integer({ min: -128, max: 127 }) }),
  fc.record({ type: fc.constant('int64'), value: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n) }),
  fc.record({ type: fc.constant('float32'), value: fc.float() }),
  fc.record({ type: fc.constantFrom('string', 'char'), value: fc.string() }),
  fc.record({ type: fc.constant('bytes'), value: bytes }),
  fc.constant({ type: 'null', value: null }),
);
const named = fc
  .tuple(fc.constantFrom('a', 'b', '1', '__proto__'), typed)
  .map(([name, value]) => ({ ...value, name }));
const body = fc.oneof(
  fc.record({ type: fc.constantFrom('bytes', 'object'), data: bytes }),
  fc.string({ unit: 'binary' }).map((text) => ({ type: 'text', data: Buffer.from(text) })),
  fc.record({ type: fc.constant('map'), entries: fc.array(named) }),
  fc.record({ type: fc.constant('stream'), values: fc.array(typed) }),
  fc.constant({ type: 'none' }),
);

const TEXT = { type: 'text', data: Buffer.from('hello') };
const originalOf = (fields, form = 'auto') => ({
  message: { body: TEXT, persistent: true, qos: 1, retain: false, headers: {}, properties: [], ...fields },
  form,
  shownAt: 0,
});

function edited(fields, edit, form) {
  const original = originalOf(fields, form);
  const msg = cloneMessage(toFlowMessage(original));
  edit(msg);
  return fromFlowMessage(msg, original);
}

describe('a message in a flow', () => {
  it('keeps its body and property types if no node changes it, in any payload form', () => {
    const check = (given, properties, form) => {
      const message = edited({ body: given, properties }, () => undefined, form);
      assert.deepEqual([message.body, message.properties], [given, properties]);
    };
    fc.assert(fc.property(body, fc.array(named), fc.constantFrom('auto', 'text', 'buffer'), check), {
      seed: 3,
      numRuns: 500,
    });
  });

  it('keeps the types of the values that a node leaves alone', () => {
    const entries = [
      { type: 'int16', value: 1, name: 'kept' },
      { type: 'int16', value: 2, name: 'changed' },
    ];
    const message = edited({ body: { type: 'map', entries }, properties: entries }, (msg) => {
      msg.payload.changed = 2.5;
      msg.userProperties.changed = 2 ** 40;
    });
    assert.deepEqual(message.body.entries, [entries[0], { type: 'float64', value: 2.5, name: 'changed' }]);
    assert.deepEqual(message.properties, [entries[0], { type: 'int64', value: 2n ** 40n, name: 'changed' }]);
  });

  it('notices a Buffer that was changed in place', () => {
    const { data } = edited({}, (msg) => msg.payload.fill('x'), 'buffer').body;
    assert.deepEqual([String(data), String(TEXT.data)], ['xxxxx', 'hello']);
  });

  it('takes a header from whichever of its names a node changed, over the descriptor', () => {
    const fields = {
      headers: { correlationId: 'old', priority: 4 },
      mqmd: { CorrelId: Buffer.from('old'), Priority: 4, Expiry: 50 },
    };
    const viaJms = edited(fields, (msg) => (msg.jms.correlationId = 'new'));
    assert.deepEqual([viaJms.headers.correlationId, viaJms.mqmd], ['new', { Priority: 4 }]);
    assert.equal(edited(fields, (msg) => delete msg.correlationData).headers.correlationId, undefined);
    assert.equal(edited(fields, (msg) => (msg.mqmd.Priority = 9)).mqmd.Priority, 9);
  });

  it('notices a change to any one header', () => {
    const changes = [
      ['messageExpiryInterval', 5, 'expiresAt'],
      ['correlationData', Buffer.from('new'), 'correlationId'],
      ['responseTopic', 'new', 'replyTo'],
      ['contentType', 'new', 'type'],
      ['jms.expiration', 5, 'expiresAt'],
      ['jms.messageId', 'ID:new', 'messageId'],
      ['jms.correlationId', 'new', 'correlationId'],
      ['jms.replyTo', 'topic://new', 'replyTo'],
      ['jms.type', 'new', 'type'],
      ['jms.priority', 5, 'priority'],
      ['jms.timestamp', 5, 'timestamp'],
    ];
    for (const [field, value, header] of changes) {
      const { headers } = edited({}, (msg) => setMessageProperty(msg, field, value));
      const stated = Object.keys(headers).filter((name) => headers[name] !== undefined);
      assert.deepEqual(stated, [header], field);
    }
  });

  it('keeps the descriptor of a message that a node made anew, though it has no headers', () => {
    const mqmd = { CorrelId: Buffer.from('id'), ReplyToQ: 'Q', Priority: 4, Expiry: 50 };
    const headers = {
      correlationId: 'id',
      replyTo: { kind: 'queue', name: 'Q' },
      priority: 4,
      expiresAt: 5000,
    };
    const anew = (more) =>
      fromFlowMessage({ payload: 'x', mqmd, ...more }, originalOf({ headers, mqmd })).mqmd;
    assert.deepEqual(anew(), mqmd);
    assert.deepEqual(Object.keys(anew({ correlationData: 'new' })), ['ReplyToQ', 'Priority', 'Expiry']);
  });

  it('is persistent by its QoS, unless a delivery mode or descriptor says otherwise', () => {
    const messages = [
      {},
      { qos: 0 },
      { qos: '2' },
      { jms: { deliveryMode: 1 } },
      { qos: 0, mqmd: { Persistence: 1 } },
    ];
    assert.deepEqual(
      messages.map((msg) => fromFlowMessage(msg).persistent),
      [true, false, true, false, true],
    );
  });

  it('can be given any body type', () => {
    const typeOf = (payload, bodyType) => fromFlowMessage({ payload, jms: { bodyType } }).body.type;
    const asked = [
      [{}, 'map'],
      [[], 'stream'],
      [TEXT.data, 'object'],
      [TEXT.data, 'text'],
      ['x', 'bytes'],
      [null, 'none'],
    ];
    assert.deepEqual(
      asked.map((pair) => typeOf(...pair)),
      asked.map(([, type]) => type),
    );
  });

  it('fails if a node has left its payload undefined', () => {
    assert.throws(() => edited({}, (msg) => delete msg.payload), { code: 'PAYLOAD_UNDEFINED' });
  });

  it('names the field that cannot be sent', () => {
    const circular = {};
    circular.self = circular;
    const faults = [
      [{ qos: 3 }, 'INVALID_MSG_FIELD', /msg\.qos .* 0 to 2/],
      [{ jms: { priority: 10 } }, 'INVALID_MSG_FIELD', /msg\.jms\.priority/],
      [{ userProperties: 'text' }, 'INVALID_MSG_FIELD', /msg\.userProperties/],
      [{ payload: circular }, 'NOT_SERIALISABLE', /msg\.payload/],
      [{ payload: Buffer.allocUnsafe(100 * 1024 * 1024 + 1) }, 'MESSAGE_TOO_LARGE', /100 MiB/],
    ];
    for (const [msg, code, reason] of faults) assert.throws(() => fromFlowMessage(msg), { code, reason });
  });
});
