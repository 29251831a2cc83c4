const assert = require('node:assert/strict');
const fc = require('fast-check');
const { readRule } = require('../../dist/lib/config/schemas/mapping-rule');
const { planFlow } = require('../../dist/lib/config/planner');
const { tracedIn } = require('../../dist/lib/config/trace-settings');
const { deliveryIdOf } = require('../../dist/lib/engine/delivery-id');
const { BusinessKey } = require('../../dist/lib/trace/business-key');
const { jsonValueAt, Step } = require('../../dist/lib/trace/json-value');
const { receivedOf } = require('./support');

const keyIn = (property, text, more) => new BusinessKey(property).inReceived(receivedOf(text, more));
const valueAt = (text, names) =>
  jsonValueAt(
    Buffer.from(text),
    names.map((name) => new Step(name)),
    1000,
  );

/** Every path in a JSON value, with what is there. */
function pathsOf(value, path = []) {
  const inner = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  return [[path, value], ...inner.flatMap(([name, each]) => pathsOf(each, [...path, name]))];
}

describe('a business key', () => {
  it('is the value that JSON.parse finds, at every path of any document', () => {
    const documents = fc.jsonValue({ stringUnit: 'grapheme', maxDepth: 4 });
    const escapeAll = (text) =>
      text.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
    fc.assert(
      fc.property(documents, fc.constantFrom(0, 2), fc.boolean(), (value, indent, isEscaped) => {
        const written = JSON.stringify({ before: value, value }, null, indent);
        const text = isEscaped ? escapeAll(written) : written;
        for (const [path, found] of pathsOf(JSON.parse(text))) {
          assert.equal(valueAt(text, path), typeof found === 'object' ? undefined : String(found));
          assert.equal(valueAt(text, [...path, '99']) === undefined, found?.[99] === undefined);
        }
      }),
      { numRuns: 200 },
    );
  });

  it('is whole or missing in JSON that is cut short', () => {
    const text = '{"a":"x\\"}","b":[1,{"c":2}],"id":4711,"name":"abc","rest":0}';
    for (let length = 0; length <= text.length; length++) {
      const cut = text.slice(0, length);
      assert.equal(valueAt(cut, ['id']), cut.includes('4711,') ? '4711' : undefined, cut);
      assert.equal(valueAt(cut, ['name']), cut.includes('abc"') ? 'abc' : undefined, cut);
    }
  });

  it('keeps every digit of a number, and passes a byte order mark', () => {
    assert.equal(keyIn('msg.payload.id', '\ufeff {"id": 12345678901234567891 }'), '12345678901234567891');
  });

  it('is read from bytes, maps, properties, headers and what a flow saved', () => {
    const bytes = { body: { type: 'bytes', data: Buffer.from('{"lines":[{"part no":7}]}') } };
    assert.equal(keyIn('payload.lines[0]["part no"]', '', bytes), '7');
    const map = { body: { type: 'map', entries: [{ name: 'id', type: 'int64', value: 2n ** 60n }] } };
    assert.equal(keyIn('payload.id', '', map), String(2n ** 60n));
    const properties = [{ name: 'order.id', type: 'int32', value: 4711 }];
    assert.equal(keyIn(`userProperties['order.id']`, '', { properties }), '4711');
    assert.equal(keyIn('topic', ''), 'orders/new');
    const mqmd = { CorrelId: Buffer.concat([Buffer.from('A-1')], 24), MsgId: Buffer.from([0xff, 1]) };
    assert.deepEqual(
      [keyIn('mqmd.CorrelId', '', { mqmd }), keyIn('mqmd.MsgId', '', { mqmd })],
      ['A-1', 'ff01'],
    );
    const received = receivedOf('{"id":1}');
    assert.equal(new BusinessKey('deliveryId').inReceived(received), deliveryIdOf(received.message));
    assert.equal(
      new BusinessKey('payload.id').inReceived({ ...received, extras: { payload: { id: 2 } } }),
      '2',
    );
  });

  it('is never an object, a list or something inherited', () => {
    for (const property of ['payload.order', 'payload.lines', 'payload.none', 'jms', 'jms.constructor.name'])
      assert.equal(keyIn(property, '{"order":{"a":1},"lines":[1],"none":null}'), undefined, property);
  });

  it('is cut at 128 characters, and not inside one', () => {
    for (const [written, unit] of [
      ['x', 'x'],
      ['\\u00e9', 'é'],
      ['🚚', '🚚'],
      ['\\n', '\n'],
    ])
      assert.equal(
        keyIn('payload.id', `{"id":"${written.repeat(5000)}"}`),
        `${unit.repeat(Math.floor(127 / unit.length))}…`,
      );
  });
});

describe("the trace's settings", () => {
  const rule = { type: 'mapping-rule', name: 'R', ruleType: 1, source: 'a', destination: 'Q' };
  function settingsOf(reader, ...rules) {
    const nodes = rules.map((more, index) => ({ ...rule, id: `r${index}`, wires: [[]], ...more }));
    const flow = [{ id: 'in', type: 'amlen-in', wires: [nodes.map(({ id }) => id)], ...reader }, ...nodes];
    const plan = planFlow([{ id: 'tab', type: 'tab' }, ...flow.map((node) => ({ z: 'tab', ...node }))]);
    return Object.fromEntries(tracedIn(plan).map(({ id, settings }) => [id, settings]));
  }

  it('refuse a key that is the body, or no property', () => {
    const codeOf = (traceKey) => readRule({ ...rule, traceKey }).problems.map(({ code }) => code);
    assert.deepEqual(['msg.payload', 'a b', '_msgid', 'payload.id'].map(codeOf), [
      ['TRACE_KEY_IS_BODY'],
      ['TRACE_KEY_INVALID'],
      ['TRACE_KEY_UNSTABLE'],
      [],
    ]);
  });

  it('take the idempotency key by default, unless that is the body', () => {
    const { r0, r1, r2 } = settingsOf(
      {},
      { idempotencyKey: 'payload.id' },
      { idempotencyKey: 'payload' },
      { idempotencyKey: 'payload.id', traceKey: 'topic' },
    );
    assert.deepEqual(r0, { size: 2000, keys: ['payload.id'], logs: false });
    assert.deepEqual([r1.keys, r2.keys], [[], ['topic']]);
  });

  it('of an in-node apply to the rules that leave their own at the default', () => {
    const reader = { traceKey: 'topic', traceSize: 5, traceLog: true };
    assert.deepEqual(settingsOf(reader, {}, { traceKey: 'payload.id', traceSize: 0 }), {
      r0: { size: 5, keys: ['topic'], logs: true },
      r1: { size: 0, keys: ['payload.id'], logs: true },
    });
  });

  it('of an in-node with its own source take the keys of the rules after it', () => {
    const traced = settingsOf(
      { kind: 'topic', source: '#' },
      { traceKey: 'payload.a' },
      { idempotencyKey: 'payload.b' },
    );
    assert.deepEqual(traced.in.keys, ['payload.a', 'payload.b']);
  });
});
