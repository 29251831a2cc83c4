const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { readOutNode } = require('../../../dist/lib/config/schemas/out-node');
const { decodeText, encodeText, firstInvalidByte } = require('../../../dist/lib/connectors/mq/codec/text');
const { isKnownCcsid, MAX_CCSID } = require('../../../dist/lib/rules/labels');

const ROOT = path.resolve(__dirname, '../../..');
const coding = (ccsid) => ({ ccsid, encoding: 785 });
const decode = (hex, ccsid) => decodeText(Buffer.from(hex, 'hex'), coding(ccsid));
const encode = (text, ccsid) => encodeText(text, coding(ccsid))?.toString('hex');
const KNOWN = Array.from({ length: MAX_CCSID }, (_, index) => index + 1).filter(isKnownCcsid);

describe('code pages', () => {
  it('tell where bytes stop being text', () => {
    for (const [ccsid, hex, offset] of [
      [1208, '41efbfbdff41', 4],
      [1208, '41efbf41', 1],
      [1208, 'c3a4c3', 2],
      [1200, 'feff0041d83d0041', 4],
      [1200, '004100', 2],
      [930, 'c10e494445', 4],
      [1392, '41d6d0ff', 3],
    ]) {
      assert.equal(decode(hex, ccsid), undefined, hex);
      assert.equal(firstInvalidByte(Buffer.from(hex, 'hex'), coding(ccsid)), offset, hex);
    }
  });

  // The bytes are those of GNU iconv.
  for (const [ccsid, text, hex] of [
    [1141, 'Größe 5 €', 'c7996aa18540f5409f'],
    [1025, 'Заказ 5', 'fa779a77b240f5'],
    [437, 'Größe ½', '477294e16520ab'],
    [923, 'œuf 5 €', 'bd7566203520a4'],
    [5346, 'Łódź', 'a3f3649f'],
    [930, 'A注文B書', 'c10e494445ca0fc20e479d0f'],
    [5035, 'a注文', '810e494445ca0f'],
    [1390, 'か゚か€', '0eecb544860fe1'],
    [1399, 'a𠀋か゚', '810eb342ecb50f'],
    [933, 'A주문', 'c10eba81a2850f'],
    [935, 'A订单', 'c10e4ba84b450f'],
    [937, 'A訂單', 'c10e53d4596c0f'],
    [1388, 'A订单㐀', 'c10e4ba84b45cf410f'],
    [943, '注文ｱ', '928d95b6b1'],
    [1381, '订单 5', 'b6a9b5a52035'],
    [950, '訂單', 'ad71b3e6'],
    [964, '訂乂', 'd3d48ea2a1a1'],
    [970, '주문', 'c1d6b9ae'],
    [1392, '订€ß🚚', 'b6a9a2e38130893895308e30'],
  ]) {
    it(`read and write ${text} in ${ccsid}`, () => {
      assert.deepEqual([decode(hex, ccsid), encode(text, ccsid)], [text, hex]);
    });
  }

  it('all load, and carry the characters of an MQ name', () => {
    for (const ccsid of KNOWN) assert.equal(decode(encode('AZ.09_/', ccsid), ccsid), 'AZ.09_/', `${ccsid}`);
  });

  it('refuse bytes that are cut short, unassigned or wrongly shifted', () => {
    for (const [hex, ccsid] of [
      ['0e45', 930],
      ['0e450f', 930],
      ['0e00c10f', 930],
      ['0e0e45620f', 930],
      ['c10f', 930],
      ['4193', 943],
      ['9320', 943],
      ['813081', 1392],
      ['4180', 1392],
      ['80', 367],
    ]) {
      assert.equal(decode(hex, ccsid), undefined, `${hex} in ${ccsid}`);
    }
  });

  it('write no near match', () => {
    for (const [text, ccsid] of [
      ['Ａ', 37],
      ['“', 819],
      ['\ufffd', 1252],
      ['\x0e', 930],
      ['🚚', 1399],
    ]) {
      assert.equal(encode(text, ccsid), undefined, `${text} in ${ccsid}`);
    }
  });

  it('carry punctuation between Japanese pages, which map it to Unicode in two ways', () => {
    const [host, pc, euc] = ['0e43a1444a447c4260426a0f', '8160815c8161817cfa55', 'a1c1a1bda1c2a1dd8fa2c3'];
    const pages = Object.entries({ 930: host, 939: host, 932: pc, 942: pc, 943: pc, 954: euc });
    for (const [from, data] of pages)
      for (const [to, wanted] of pages)
        assert.equal(encode(decode(data, Number(from)), Number(to)), wanted, `${from} to ${to}`);
  });

  it('keep the two forms apart in a page that has both, and outside Japanese', () => {
    assert.deepEqual([encode('\u301c\uff5e', 1399), encode('\uffe4', 819)], ['0e43a1e9f40f', undefined]);
  });

  it('change line ends in EBCDIC only', () => {
    assert.equal(decodeText(Buffer.of(0x85), coding(819), true), '\x85');
    assert.deepEqual(encodeText('\n', coding(819), true), Buffer.of(0x0a));
    assert.deepEqual(encodeText('\n', coding(5035), true), Buffer.of(0x15));
  });

  it('are those that the manual lists', () => {
    const page = fs.readFileSync(path.join(ROOT, 'docs/conversion.md'), 'utf8');
    const [table] = /\| Kind \| CCSIDs \|\n(\|.*\n)+/.exec(page);
    const listed = [...table.matchAll(/(\d+)(?: to (\d+))?/g)].flatMap(([, first, last = first]) =>
      Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index),
    );
    assert.deepEqual(
      listed.sort((one, other) => one - other),
      KNOWN,
    );
  });

  it('are not loaded with the nodes, or for UTF-8', () => {
    const script = `
      const fs = require('node:fs');
      const { readFileSync } = fs;
      const read = [];
      fs.readFileSync = (file, ...more) => (read.push(String(file)), readFileSync(file, ...more));
      const tables = () => read.filter((file) => /code-pages.tables|bytes.multi-byte/.test(file)).length;
      require('./dist/nodes');
      const { encodeText } = require('./dist/lib/connectors/mq/codec/text');
      const after = (ccsid) => (encodeText('A', { ccsid }), tables());
      console.log([1208, 930, 5026].map(after).join());`;
    assert.equal(execFileSync(process.execPath, ['-e', script], { cwd: ROOT, encoding: 'utf8' }), '0,1,1\n');
  });

  it('are checked on mq-out, as is its format', () => {
    const codesOf = (saved) =>
      readOutNode('mq', { connection: 'qm', ...saved }).problems.map(({ code }) => code);
    assert.deepEqual(codesOf({ ccsid: '1399', format: 'MQIMSVS' }), []);
    assert.deepEqual(codesOf({ ccsid: 4242, format: 'NINECHARS' }), ['CCSID_UNKNOWN', 'FORMAT_INVALID']);
    assert.deepEqual(codesOf({ ccsid: 'utf8', format: 'MQHRF2' }), ['VALUE_INVALID', 'FORMAT_INVALID']);
  });
});
