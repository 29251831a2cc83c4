const assert = require('node:assert/strict');
const { setImmediate: nextTurn } = require('node:timers/promises');
const v8 = require('node:v8');
const vm = require('node:vm');
const { Fault } = require('../../dist/lib/common/errors');
const { searchTraces } = require('../../dist/lib/trace/search');
const { SourceTracer } = require('../../dist/lib/trace/source-tracer');
const { Trace } = require('../../dist/lib/trace/trace');
const { receivedOf, TRACE_CONTEXT, TRACE_ID } = require('./support');

const FAILED = new Fault('message', 'NODE_FAILED', 'a node failed', '').disclosing('it said SECRET');
const COMMITTED = { isAcknowledgedOnlyByCatch: false };
const withKey = (id, more) => receivedOf(JSON.stringify({ id }), more);
const traceparentOf = (value) => ({ properties: [{ name: 'traceparent', type: 'string', value }] });

describe('a trace', () => {
  let trace, tracer, lines;

  function configure(settings) {
    trace.configure({
      id: 'rule',
      name: 'Orders',
      fedBy: [],
      settings: { size: 3, keys: ['payload.id'], logs: false, ...settings },
    });
  }
  function commit(received, id, now = Date.now()) {
    const entry = tracer.begin(received, now);
    entry.noteAttempt();
    entry.noteOutput({ kind: 'queue', name: 'Q', id, at: Date.now() });
    entry.noteDelivered(COMMITTED);
    return entry;
  }
  const search = (text = '', more) => searchTraces([trace], { text, rule: '', onlyTrouble: false, ...more });
  const keys = async (text, more) => (await search(text, more)).messages.map(({ key }) => key);

  beforeEach(() => {
    lines = [];
    trace = new Trace((line) => lines.push(line));
    tracer = new SourceTracer(trace, false);
    configure();
  });

  it('keeps a failure through thousands of successes, and no more than its size of each', async () => {
    for (const id of ['a', 'b', 'c', 'd'])
      tracer.begin(withKey(id), 1).noteRemoved('dead-lettered', FAILED, 'DEAD');
    for (let id = 0; id < 5000; id++) commit(withKey(id));
    assert.deepEqual(await keys(), ['4999', '4998', '4997', 'd', 'c', 'b']);
    assert.deepEqual(await keys('', { onlyTrouble: true }), ['d', 'c', 'b']);
  });

  it('keeps the newest when it shrinks, and says how far back it is whole', async () => {
    const entries = [...'abcd'].map((id, index) =>
      commit(withKey(id), undefined, Date.now() + index * 60_000),
    );
    configure({ size: 2 });
    assert.equal(Date.parse(trace.reach.since), entries[1].endedAt);
    configure({ size: 3 });
    commit(withKey('e'), undefined, Date.now() + 600_000);
    assert.deepEqual(await keys(), ['e', 'd', 'c']);
    configure({ size: 0 });
    assert.deepEqual([await keys(), tracer.begin(withKey('f'), 1)], [[], undefined]);
  });

  it('corrects an entry whose commit or move ends after its delivery, and has it once', async () => {
    const [moved, doubted] = ['moved', 'doubted'].map((id) => tracer.begin(withKey(id), 1));
    moved.noteFinished(withKey('moved'), false);
    doubted.noteFinished(withKey('doubted'), true);
    const outcomes = async () => (await search()).messages.map(({ outcome }) => outcome).sort();
    assert.deepEqual(await outcomes(), ['in-doubt', 'returned']);
    moved.noteRemoved('dead-lettered', FAILED, 'DEAD');
    doubted.noteOutput({ kind: 'queue', name: 'Q', at: 1 });
    assert.deepEqual(await outcomes(), ['committed', 'dead-lettered']);
  });

  it('finds an id in each way that tools write it', async () => {
    const hex = Buffer.concat([Buffer.from('REQ-77')], 24).toString('hex');
    commit(withKey('source', { headers: { messageId: `ID:${hex}` } }));
    commit(withKey('correlated', { headers: { correlationId: 'REQ-77' } }));
    commit(withKey('output'), `ID:${hex}`);
    const spaced = hex.replace(/..(?!$)/g, '$& ');
    for (const text of [
      hex,
      `ID:${hex}`,
      `X'${hex.toUpperCase()}'`,
      `0x${hex}`,
      spaced,
      ' REQ-77 ',
      hex.slice(0, 12),
    ])
      assert.deepEqual(await keys(text), ['output', 'correlated', 'source'], text);
    for (const text of ['REQ-7', '5245', 'REQ-778']) assert.deepEqual(await keys(text), [], text);
  });

  it('finds a valid trace id, also by its whole traceparent', async () => {
    const { traceparent } = TRACE_CONTEXT;
    commit(withKey('valid', traceparentOf(traceparent)));
    commit(withKey('later', traceparentOf(`01${traceparent.slice(2)}-${'x'.repeat(500)}`)));
    commit(withKey('invalid', traceparentOf(`${traceparent}x`)));
    for (const text of [TRACE_ID, TRACE_ID.toUpperCase(), traceparent])
      assert.deepEqual(await keys(text), ['later', 'valid']);
  });

  it('puts a whole key before the thousands that contain it, and finds one that it has cut', async () => {
    configure({ size: 5000 });
    for (const id of ['47', 'k'.repeat(300)]) commit(withKey(id));
    for (let id = 0; id < 4500; id++) commit(withKey(`47-${id}`));
    const { messages, matches, searched } = await search('47');
    assert.deepEqual([messages.length, matches, searched], [200, 4501, 4502]);
    assert.deepEqual([messages[0].key, messages[1].key], ['47', '47-4499']);
    assert.deepEqual(await keys('k'.repeat(300)), [`${'k'.repeat(127)}…`]);
  });

  it('logs one line of JSON with no body and no quoted error, even at a size of 0', () => {
    configure({ size: 0, logs: true });
    const key = 'a\nb\u2028\u0085"';
    tracer.begin(receivedOf(JSON.stringify({ id: key, card: 'SECRET' })), 1).noteRemoved('discarded', FAILED);
    tracer.begin(withKey(2), 1).noteHeld(new Fault('message', 'UNEXPECTED', 'SECRET is no function', ''));
    const logged = lines.map((line) => JSON.parse(line).trace);
    assert.deepEqual(
      logged.map(({ key, outcome, code }) => [key, outcome, code]),
      [
        [key, 'discarded', 'NODE_FAILED'],
        ['2', 'held', 'UNEXPECTED'],
      ],
    );
    assert.doesNotMatch(lines.join(), /SECRET|[\n\u2028\u0085]/);
  });

  it('keeps no message, buffer, fault or longer text alive', async () => {
    v8.setFlagsFromString('--expose-gc');
    const collect = vm.runInNewContext('gc');
    configure({ size: 100, keys: ['userProperties.id'] });
    collect();
    const before = process.memoryUsage().heapUsed;
    const references = Array.from({ length: 40 }, (_, index) => {
      // Each field is a slice of a header of 1 MB, as those of an RFH2 are.
      const header = Buffer.alloc(1e6, `${index}-`).toString();
      const part = header.slice(1, index % 2 ? 60 : 5000);
      const socket = Buffer.alloc(10_000);
      const received = receivedOf('', {
        body: { type: 'bytes', data: socket.subarray(9) },
        origin: { kind: 'topic', name: part },
        headers: { messageId: part, correlationId: socket.subarray(0, 9) },
        properties: ['id', 'traceparent'].map((name) => ({ name, type: 'string', value: part })),
      });
      const fault = new Fault('message', 'CODE', part, '');
      tracer.begin(received, 1).noteRemoved('dead-lettered', fault, part);
      return [received.message, socket.buffer, fault].map((each) => new WeakRef(each));
    });
    await nextTurn();
    collect();
    assert.equal(references.flat().filter((reference) => reference.deref()).length, 0);
    assert.ok(process.memoryUsage().heapUsed - before < 10e6, 'The entries keep their 40 MB of headers');
    const { messages } = await search();
    const longest = (read) => Math.max(...messages.map((record) => read(record).length));
    assert.deepEqual(
      [(one) => one.key, (one) => one.id, (one) => one.source.name, (one) => one.reason].map(longest),
      [128, 128, 256, 300],
    );
  });
});
