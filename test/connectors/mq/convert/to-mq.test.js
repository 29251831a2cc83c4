const assert = require('node:assert/strict');
const fc = require('fast-check');
const { wholeDataOf } = require('../../../../dist/lib/connectors/mq/codec/put-data');
const { encode, MessageReader } = require('../../../../dist/lib/connectors/mq/process/framing');
const { encodePuts, putsIn } = require('../../../../dist/lib/exactly-once/to-mq');
const {
  ALL_BYTES,
  SEEDED,
  anyBytes,
  anyPropertyValue,
  folderText,
  idOf,
  named,
  rawOf,
  rfh2,
} = require('../samples');
const { NOW, QUEUE, asGot, put, read, roundTrip, string, topic } = require('./support');

describe('conversion to MQ', () => {
  it('writes the descriptor and the folders that JMS reads', () => {
    const headers = {
      correlationId: 'c',
      replyTo: { kind: 'queue', name: 'R' },
      type: 't',
      expiresAt: NOW + 1001,
      timestamp: 42,
    };
    const { md, data } = put({
      headers,
      properties: [string('JMSXGroupID', 'g'), string('JMSXGroupSeq', '2'), string('k', 'v')],
    });
    assert.deepEqual(md, {
      MsgType: 1,
      Persistence: 1,
      Priority: 4,
      Expiry: 11,
      CorrelId: idOf('c'),
      ReplyToQ: 'R',
      ReplyToQMgr: '',
      Format: 'MQHRF2',
      Encoding: 546,
      CodedCharSetId: 1208,
    });
    const folders = [
      '<mcd><Type>t</Type></mcd>',
      `<jms><Dst>queue:///Q</Dst><Rto>queue://QM1/R</Rto><Tms>42</Tms><Exp>${NOW + 1001}</Exp><Cid>c</Cid><Dlv>2</Dlv><Pri>4</Pri><Gid>g</Gid><Seq>2</Seq></jms>`,
      '<usr><k>v</k></usr>',
      "<mqtt content='properties'><qos dt='i4'>1</qos></mqtt>",
    ];
    assert.deepEqual(
      data,
      Buffer.concat([rfh2(folders, { littleEndian: true, encoding: 546 }), Buffer.from('body')]),
    );
  });

  it('carries each type of body', () => {
    for (const body of [
      { type: 'text', data: Buffer.alloc(0) },
      { type: 'bytes', data: Buffer.alloc(0) },
      { type: 'bytes', data: ALL_BYTES },
      { type: 'bytes', data: rfh2([]) },
      { type: 'object', data: ALL_BYTES },
      { type: 'none' },
      { type: 'map', entries: [string('k', 'é')] },
      { type: 'stream', values: [] },
    ]) {
      assert.deepEqual(roundTrip({ body }).body, body);
    }
  });

  it('carries any properties, type, response topic and correlation data', () => {
    const carries = (properties, type, name, correlationId) => {
      const back = roundTrip({ properties, headers: { type, replyTo: topic(name), correlationId } });
      assert.deepEqual(
        [back.properties, back.headers.type, back.headers.replyTo],
        [properties, type, topic(name)],
      );
      assert.deepEqual(Buffer.from(back.headers.correlationId), Buffer.from(correlationId));
    };
    fc.assert(
      fc.property(named(anyPropertyValue), folderText, folderText, fc.oneof(folderText, anyBytes), carries),
      SEEDED,
    );
  });

  it('keeps persistence, and any QoS above 0', () => {
    for (const [persistent, qos] of [
      [false, 0],
      [false, 1],
      [true, 1],
      [true, 2],
    ]) {
      const back = roundTrip({ persistent, qos });
      assert.deepEqual([back.persistent, back.qos], [persistent, qos || 1]);
    }
  });

  it('keeps the expiry within what MQ takes', () => {
    const expiryOf = (expiresAt) => put({ headers: { expiresAt } }).md.Expiry;
    assert.deepEqual([undefined, 0, NOW, Infinity].map(expiryOf), [-1, 1, 1, 999_999_999]);
  });

  it('retains only on a topic', () => {
    assert.deepEqual(
      [QUEUE, topic('a')].map((destination) => put({ retain: true }, { destination }).retain),
      [false, true],
    );
  });

  it('names the original topic once, and only if the message moves', () => {
    const origin = topic('a/b');
    const first = [string('OriginalTopic', 'first')];
    assert.deepEqual(roundTrip({ origin }).properties, [string('OriginalTopic', 'a/b')]);
    assert.deepEqual(roundTrip({ origin, properties: first }).properties, first);
    assert.deepEqual(roundTrip({ origin }, { destination: origin }).properties, []);
    assert.deepEqual(roundTrip({ origin: { kind: 'queue', name: 'A' } }).properties, []);
  });

  it('sets CorrelId only where the id fits', () => {
    const correlIdOf = (correlationId) => put({ headers: { correlationId } }).md.CorrelId;
    assert.deepEqual(correlIdOf(Buffer.from([0, 255])), idOf([0, 255]));
    assert.deepEqual(correlIdOf(ALL_BYTES.subarray(0, 24)), ALL_BYTES.subarray(0, 24));
    assert.equal(correlIdOf('é'.repeat(13)), undefined);
  });

  it('keeps a reply-to queue that MQ could not name out of the descriptor', () => {
    const headers = { replyTo: { kind: 'queue', name: 'an Amlen queue' } };
    const back = roundTrip({ headers });
    assert.deepEqual([back.mqmd.ReplyToQ, back.mqmd.MsgType, back.headers.replyTo], ['', 8, headers.replyTo]);
  });

  it('without an RFH2 puts the body itself, and fills the descriptor', () => {
    const body = { type: 'text', data: Buffer.from('plain') };
    const { md, data } = put(
      { body, headers: { correlationId: 'c', priority: 9 }, properties: [string('k', 'v')] },
      { rfh2: false },
    );
    assert.equal(data, body.data);
    assert.deepEqual([md.Format, md.CodedCharSetId, md.Priority, md.CorrelId], ['MQSTR', 1208, 9, idOf('c')]);
    assert.equal(read(asGot({ md, data })).headers.correlationId, 'c');
  });

  it('lets mqmd outrank the headers, but not the body or persistence', () => {
    const headers = { priority: 1, correlationId: 'old', expiresAt: NOW, replyTo: topic('old') };
    const mqmd = {
      Priority: 8,
      CorrelId: Buffer.from('new'),
      Expiry: -1,
      ReplyToQ: 'R',
      MsgType: 2,
      Format: 'X',
      Persistence: 0,
    };
    const back = roundTrip({ headers, mqmd });
    assert.deepEqual([back.body.type, back.persistent], ['text', true]);
    const { priority, correlationId, expiresAt, replyTo } = back.headers;
    assert.deepEqual([priority, correlationId, expiresAt, replyTo.name], [8, 'new', undefined, 'R']);
  });

  it('passes on a whole descriptor from MQ', () => {
    const raw = rawOf({ MsgType: 1, ReplyToQ: 'R', ReplyToQMgr: 'QM2', Encoding: 546 }, 'body');
    const { md, keepContext } = put(read(raw), { rfh2: false, replyToQueue: 'UNUSED' });
    assert.deepEqual([{ ...md, BackoutCount: 0 }, keepContext], [raw.md, true]);
  });

  it('refuses values that MQ would cut or reject, by name', () => {
    for (const [field, value] of [
      ['Priority', -2],
      ['Priority', '4'],
      ['Expiry', 0],
      ['MsgType', 0],
      ['Report', 2 ** 31],
      ['Feedback', null],
      ['MsgId', Buffer.alloc(25)],
      ['CorrelId', 'text'],
      ['ReplyToQ', 'Q'.repeat(49)],
      ['ReplyToQMgr', 'a b'],
      ['PutApplName', 'é'.repeat(15)],
      ['UserIdentifier', 'a\0'],
      ['Priorty', 1],
      ['constructor', 1],
    ]) {
      assert.throws(() => put({ mqmd: { [field]: value } }), {
        kind: 'message',
        code: 'MQMD_INVALID',
        reason: new RegExp(field),
      });
    }
    assert.throws(() => put({ headers: { priority: 10 } }), { kind: 'message', code: 'PRIORITY_INVALID' });
  });
});

describe('a large body on its way to MQ', () => {
  const MIB = 1024 * 1024;

  it('is joined to its header in the MQ process, with no copy', async () => {
    const data = Buffer.alloc(2 * MIB, ALL_BYTES);
    const sent = put({ body: { type: 'bytes', data } });
    assert.ok(sent.data.body === data);
    const arrived = await new Promise((resolve) =>
      new MessageReader(resolve).read(Buffer.concat(encode(sent))),
    );
    assert.ok(wholeDataOf(arrived).buffer === arrived.data.body.buffer);
    for (const one of [sent, arrived])
      assert.ok(read(rawOf(one.md, wholeDataOf(one))).body.data.equals(data));
  });

  it('keeps its header in the state of an exactly-once rule', () => {
    const sent = put({ body: { type: 'bytes', data: Buffer.alloc(2 * MIB, ALL_BYTES) } });
    const kept = putsIn({ attachments: new Map([['puts', encodePuts([sent, sent])]]) });
    assert.deepEqual(
      kept.map(({ data }) => data.equals(wholeDataOf(sent))),
      [true, true],
    );
  });

  it('counts its header towards the limit', () => {
    const body = { type: 'bytes', data: Buffer.alloc(100 * MIB) };
    assert.throws(() => put({ body }), { kind: 'message', code: 'MQ_MESSAGE_TOO_LARGE' });
    assert.equal(put({ body }, { rfh2: false }).data, body.data);
  });
});
