const assert = require('node:assert/strict');
const fc = require('fast-check');
const { util } = require('@node-red/util');
const { bodyOf, looksLikeText, payloadOf } = require('../../dist/lib/message/body');
const { MAX_JSON_DEPTH } = require('../../dist/lib/message/json-depth');

describe('an unlabelled payload', () => {
  it('is text unless it holds a control character other than tab, CR, LF or DEL, wherever that falls', () => {
    const odd = fc.integer({ min: 0, max: 0xff }).map((code) => String.fromCodePoint(code));
    const words = fc.string({ unit: fc.constantFrom('a', ' ', '~', 'é', '©', '語', '🚚', '\n') });
    const check = (before, character, after, offset) => {
      const data = Buffer.from('\0'.repeat(offset) + before + character + after).subarray(offset);
      assert.equal(looksLikeText(data), !/\p{Cc}/u.test(character) || '\t\r\n\x7f'.includes(character));
    };
    fc.assert(fc.property(words, odd, words, fc.nat(3), check), { seed: 1, numRuns: 3000 });
  });

  it('is not text if it is not UTF-8', () => {
    assert.equal(looksLikeText(Buffer.from('größe', 'latin1')), false);
  });
});

describe('a payload of JSON', () => {
  const nested = (depth) => `${'[{"a":'.repeat(depth / 2)}1${'}]'.repeat(depth / 2)}`;
  const textBody = (text) => ({ type: 'text', data: Buffer.from(text) });

  it('crosses a flow at the limit of depth', () => {
    const body = textBody(nested(MAX_JSON_DEPTH));
    const { payload } = util.cloneMessage({ payload: payloadOf(body, 'json') });
    assert.equal(bodyOf(payload, undefined, { body, form: 'json' }), body);
  });

  it('is refused beyond it, with the limit, both ways', () => {
    const refusal = { code: 'JSON_TOO_DEEP', reason: /1000 levels/ };
    assert.throws(() => payloadOf(textBody(nested(MAX_JSON_DEPTH + 2)), 'json'), refusal);
    assert.throws(() => bodyOf(JSON.parse(nested(200_000))), refusal);
  });

  it('may have any number of brackets in strings, or side by side', () => {
    const value = [`"${'[{'.repeat(2000)}\\`, ...Array(2000).fill([{}])];
    assert.deepEqual(payloadOf(textBody(JSON.stringify(value)), 'json'), value);
  });
});
