const assert = require('node:assert/strict');
const { Original } = require('../../dist/lib/message/flow-message');
const { fromFlowMessage } = require('../../dist/lib/message/from-flow');
const { giveIds, withoutGivenIds } = require('../../dist/lib/message/given-ids');
const { replaceMessage } = require('../../dist/nodes/mq-get/output');

const REPLY = { MsgType: 2, Expiry: 300, Priority: 4, BackoutCount: 0 };

function answered() {
  const msg = { mqmd: { Priority: 7 } };
  giveIds(msg, { mqmd: REPLY });
  return msg;
}

describe("a reply's descriptor in a msg", () => {
  it('is not sent on, but for what the flow changes', () => {
    const msg = answered();
    msg.mqmd.Expiry = 50;
    assert.deepEqual(withoutGivenIds(msg).mqmd, { Priority: 7, Expiry: 50 });
  });

  it('is not sent on after an out-node has given the msg its ids', () => {
    const msg = answered();
    giveIds(msg, { mqmd: { MsgId: Buffer.alloc(24, 1) } });
    assert.deepEqual(withoutGivenIds(msg).mqmd, { Priority: 7 });
  });

  it("gives way to one of the flow's own, and to that of a message from mq-get", () => {
    assert.deepEqual(withoutGivenIds({ ...answered(), mqmd: { MsgType: 2 } }).mqmd, { MsgType: 2 });
    const got = replaceMessage(answered(), { mqmd: REPLY }, new Original(fromFlowMessage({}), 'auto', 0));
    assert.deepEqual(withoutGivenIds(got).mqmd, REPLY);
  });
});
