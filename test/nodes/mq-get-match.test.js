const assert = require('node:assert/strict');
const { completeDescriptor } = require('../../dist/lib/connectors/mq/codec/mqmd');
const { idsOf, refuseHeaderIds, selectorOf } = require('../../dist/nodes/mq-get/match');
const { Original, toFlowMessage } = require('../../dist/lib/message/flow-message');
const { fromFlowMessage } = require('../../dist/lib/message/from-flow');
const { giveIds } = require('../../dist/lib/message/given-ids');

const id = (text) => Buffer.concat([Buffer.from(text)], 24);
const READ = completeDescriptor({
  MsgId: id('m'),
  CorrelId: id('c'),
  PutDate: '20260101',
  PutTime: '10000000',
});
const OTHER = { ...READ, MsgId: id('n'), PutTime: '11000000' };

function matched(msg, { match = 'auto', read } = {}) {
  const ids = Object.entries(idsOf(msg, { match, source: 'Q' }, read)).filter(([, value]) => value);
  return ids.map(([name, value]) => `${name} ${String(value).replaceAll('\0', '')}`).join();
}

describe('the ids that mq-get matches', () => {
  it('are those that the flow has set, in any form', () => {
    const hex = id('a').toString('hex');
    for (const GroupId of ['a', Buffer.from('a'), hex, `ID:${hex}`])
      assert.equal(matched({ mqmd: { GroupId, MsgId: id('') } }), 'groupId a');
    assert.equal(matched({ mqmd: { Priority: 1 } }), '');
    for (const CorrelId of [undefined, '', id(''), 7, 'x'.repeat(25)])
      assert.throws(() => matched({ mqmd: { CorrelId } }), { code: 'MQ_GET_ID_INVALID' });
  });

  it('leave out those that the trigger came with, unless one is chosen', () => {
    const read = READ;
    assert.equal(matched({ mqmd: { ...read } }, { read }), '');
    assert.equal(matched({ mqmd: { ...read, CorrelId: read.MsgId } }, { read }), 'correlId m');
    assert.equal(matched({ topic: 'Q', mqmd: { ...read, MsgId: id('x') } }, { read }), 'msgId x');
    assert.equal(matched({ mqmd: read }, { read, match: 'CorrelId' }), 'correlId c');
    assert.equal(matched({ mqmd: { MsgId: 'x' } }, { match: 'none' }), '');
    assert.throws(() => matched({ mqmd: { ...read, CorrelId: undefined } }, { read }), {
      code: 'MQ_GET_ID_INVALID',
    });
  });

  it('are not ignored if they are misspelt', () => {
    for (const name of ['CorrelID', 'correlId', 'CorrelationId', 'msgId', 'MessageId', 'GroupID'])
      assert.throws(() => matched({ mqmd: { [name]: 'a' } }), { code: 'MQ_GET_ID_INVALID' }, name);
    assert.throws(() => selectorOf({ selector: undefined }, { mode: 'get' }), { code: 'SELECTOR_INVALID' });
  });

  it('are not ignored if the flow has set them as headers', () => {
    const original = new Original(fromFlowMessage({ payload: '', correlationData: 'own' }), 'auto', 0);
    const read = toFlowMessage(original);
    for (const set of [
      { jms: { correlationId: 'a' } },
      { jms: { messageId: 'a' } },
      { correlationData: 'a' },
    ]) {
      assert.throws(() => refuseHeaderIds(set), { code: 'MQ_GET_MATCH_UNCLEAR' });
      assert.throws(() => refuseHeaderIds({ ...read, ...set }, original), { code: 'MQ_GET_MATCH_UNCLEAR' });
    }
    giveIds(read, { jms: { messageId: 'put' } });
    assert.doesNotThrow(() => refuseHeaderIds(read, original));
  });

  it('leave out those that an out-node has given', () => {
    const msg = {};
    giveIds(msg, { mqmd: { MsgId: id('put') } });
    assert.deepEqual([matched(msg), matched(msg, { match: 'MsgId' })], ['', 'msgId put']);
    msg.mqmd.CorrelId = msg.mqmd.MsgId;
    assert.equal(matched(msg), 'correlId put');
  });

  it("are a browsed message's, and are not guessed from any other descriptor", () => {
    for (const read of [READ, undefined]) {
      assert.equal(matched({ topic: 'Q', mqmd: OTHER }, { read }), 'msgId n,correlId c');
      assert.throws(() => matched({ topic: 'R', mqmd: OTHER }, { read }), { code: 'MQ_GET_MATCH_UNCLEAR' });
    }
  });
});
