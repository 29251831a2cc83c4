const assert = require('node:assert/strict');
const { completeDescriptor } = require('../../dist/lib/connectors/mq/codec/mqmd');
const { lineOf } = require('../../dist/lib/message/file-form');
const { lineOfRaw, messageOfLine, putOfMessage } = require('../../dist/lib/queues/lines');
const { linesIn } = require('../../dist/lib/queues/read-lines');
const { recordOfMsg } = require('../../dist/lib/state/saved/records');
const { ORIGINALS } = require('./support');

const putOf = (line) =>
  putOfMessage(messageOfLine(typeof line === 'string' ? line : JSON.stringify(line)), {
    kind: 'queue',
    name: 'Q',
  });
const base64 = (text) => Buffer.from(text).toString('base64');

async function linesOf(bytes) {
  const chunks = Array.from({ length: Math.ceil(bytes.length / 3) }, (_, at) =>
    bytes.subarray(at * 3, at * 3 + 3),
  );
  const lines = [];
  for await (const { number, text } of linesIn(chunks)) lines.push([number, text.code ?? text]);
  return lines;
}

describe('a file of messages', () => {
  const text = '\uFEFF"🚚"\r\n\r\n  "ö" \r\n\x1a';
  const utf16 = Buffer.from(text, 'utf16le');
  const forms = {
    'UTF-8': Buffer.from(text),
    'UTF-16LE': utf16,
    'UTF-16BE': Buffer.from(utf16).swap16(),
    'CR alone': Buffer.from(text.replaceAll('\n', '')),
  };
  for (const [name, bytes] of Object.entries(forms)) {
    it(`is read with its line numbers from ${name}`, async () => {
      assert.deepEqual(await linesOf(bytes), [
        [1, '"🚚"'],
        [3, '"ö"'],
      ]);
    });
  }

  it('has a bad line where its bytes are not text', async () => {
    assert.deepEqual(await linesOf(Buffer.from('1\n"ö"\n', 'latin1')), [
      [1, '1'],
      [2, 'NOT_UTF8'],
    ]);
    await assert.rejects(linesOf(utf16.subarray(0, 6)), { code: 'NOT_TEXT' });
  });
});

describe('a line', () => {
  const lineFor = ({ md, data }) => JSON.parse(lineOfRaw({ md: completeDescriptor(md), data }, 'Q'));

  it('that was written by hand is put as it is, with an RFH2 only for properties', () => {
    const plain = putOf({ data: base64('hi') });
    assert.deepEqual([String(plain.data), plain.md.Format, plain.md.Persistence], ['hi', 'MQSTR', 1]);
    const { md, data } = putOf({
      data: 'QEA=',
      mqmd: { Format: 'MQSTR', CodedCharSetId: 500, Persistence: 0 },
    });
    assert.deepEqual([data.toString('hex'), md.CodedCharSetId, md.Persistence], ['4040', 500, 0]);
    const properties = [{ name: 'a', type: 'string', value: 'b' }];
    assert.match(String(putOf({ data: base64('hi'), properties }).data), /^RFH .*<a>b<\/a>.*hi$/s);
  });

  it('that was saved from a flow is put with its payload', () => {
    assert.equal(String(putOf(lineOf(recordOfMsg({ payload: { a: 1 } }))).data), '{"a":1}');
    assert.throws(() => putOf(lineOf(recordOfMsg({ payload: 'x', qos: 7 }))), { code: 'INVALID_MSG_FIELD' });
  });

  it('is put with an edit of its body or properties, or else refused', () => {
    const plain = lineFor({ md: { Format: 'MQSTR' }, data: Buffer.from('old') });
    assert.equal(String(putOf({ ...plain, data: base64('new') }).data), 'new');
    const ebcdic = lineFor(ORIGINALS[1]);
    for (const edit of [{ data: base64('AB') }, { properties: [] }, { persistent: false }])
      assert.throws(() => putOf({ ...ebcdic, ...edit }), { code: 'INVALID_LINE' });
    const edited = putOf({ ...ebcdic, data: base64('AB'), mqHeaders: undefined, mqBody: undefined });
    assert.match(String(edited.data), /<town>Köln<\/town>.*AB$/s);
  });

  it('is refused if it has no body in base64, or a descriptor that does not fit', () => {
    const plain = lineFor(ORIGINALS[0]);
    for (const line of [
      [],
      { payload: 'x' },
      { data: 'hello' },
      { ...plain, mqmd: { ...plain.mqmd, MsgId: '01' } },
    ])
      assert.throws(() => putOf(line), { code: 'INVALID_LINE' });
  });
});
