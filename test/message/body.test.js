const assert = require('node:assert/strict');
const fc = require('fast-check');
const { looksLikeText } = require('../../dist/lib/message/body');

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
