const assert = require('node:assert/strict');
const { DRIVERS } = require('../../../support/drivers');
const { withProperties } = require('../../../support/properties');
const { useSessions, AT_ONCE } = require('./sessions');

const ID = Buffer.alloc(24, 0xab);
const MESSAGES = [
  withProperties('a', { region: 'north', n: 1 }),
  withProperties('b', { region: 'söder', n: 20 }, { CorrelId: ID, Persistence: 1 }),
  { data: 'c', md: { MsgType: 4, Persistence: 0 } },
];
const bodies = (messages) => messages.map(({ data }) => String(data.subarray(-1))).join('');

for (const { driver, label } of DRIVERS) {
  describe(`Selectors in an MQ session on ${label}`, () => {
    const rig = useSessions(driver);
    let session;
    before(async () => (session = await rig.connect()));
    after(() => session.close());

    it('see properties, JMS headers and the descriptor', async () => {
      const queue = await rig.queue();
      await rig.mq.put(queue, MESSAGES);
      for (const [selector, expected] of [
        ["region = 'söder'", 'b'],
        ['usr.n * 2 < 10', 'a'],
        ['region IS NULL', 'c'],
        ["NOT (region = 'north')", 'b'],
        ['NOT (n = 1 AND Root.MQMD.MsgType = 010)', 'bc'],
        [`Root.MQMD.CorrelId = "0x${ID.toString('hex').toUpperCase()}"`, 'b'],
        [`JMSCorrelationID = 'ID:${ID.toString('hex')}' AND JMSDeliveryMode = 'PERSISTENT'`, 'b'],
        ['JMSTimestamp > 1600000000000 AND NOT JMSRedelivered', 'abc'],
      ]) {
        const input = await session.openToBrowse(queue, selector);
        assert.equal(
          bodies(await session.browseMessages(input, { ...AT_ONCE, fromFront: true })),
          expected,
          selector,
        );
      }
      await assert.rejects(session.openToBrowse(queue, 'n == 1'), { mqrc: 2459 });
      await assert.rejects(session.openToBrowse(queue, '1 = 2'), { mqrc: 2504 });
    });

    it('keep a get by id from a message that does not match', async () => {
      const queue = await rig.queue();
      await rig.mq.put(
        queue,
        [1, 2].map((n) => withProperties(String(n), { n }, { MsgId: ID })),
      );
      const input = await session.openQueue(queue, false, false, 'n = 2');
      assert.equal(bodies(await session.get(input, AT_ONCE)), '2');
      await session.back();
      assert.equal(bodies(await session.getById(input, [ID, ID])), '2');
      await session.back();
    });

    it('filter a durable subscription, which is resumed only with the same one', async () => {
      const request = {
        name: 'some',
        filter: 'some',
        subLevel: 1,
        newPublicationsOnly: true,
        selector: 'n > 1',
      };
      await session.closeInput((await session.subscribe(request)).handle);
      await rig.mq.publish('some', MESSAGES);
      for (const selector of [undefined, 'n > 10', 'n'])
        await assert.rejects(session.subscribe({ ...request, selector }), { mqrc: 2524 });
      const { handle, resumed } = await session.subscribe(request);
      assert.deepEqual([resumed, bodies(await session.get(handle, AT_ONCE))], [true, 'b']);
      await session.commit();
      assert.equal(await session.removeSubscription('some'), true);
    });
  });
}
