const assert = require('node:assert/strict');
const { DRIVERS } = require('../../../support/drivers');
const { useSessions, texts, asMessages, AT_ONCE } = require('./sessions');

const FRONT = { ...AT_ONCE, fromFront: true };
const NEXT = { ...AT_ONCE, fromFront: false };
const id = (byte) => Buffer.alloc(24, byte);

for (const { driver, label } of DRIVERS) {
  describe(`Browsing and matching in an MQ session on ${label}`, () => {
    const rig = useSessions(driver);
    let session;
    before(async () => (session = await rig.connect()));
    after(() => session.close());

    async function queueWith(messages) {
      const queue = await rig.queue();
      await rig.mq.put(queue, messages);
      return queue;
    }

    it('browses in batches, without the get authority, beside an exclusive reader', async () => {
      const queue = await queueWith(asMessages('a', 'b', 'c', 'd'));
      await session.openQueue(queue, true);
      await rig.mq.restrict({ deny: [{ authority: 'get' }] });
      const input = await session.openToBrowse(queue);
      const browse = async (request) => texts(await session.browseMessages(input, request));
      assert.deepEqual(await browse({ ...FRONT, count: 2 }), ['a', 'b']);
      assert.deepEqual(await browse({ ...NEXT, bytes: 1 }), ['c']);
      assert.deepEqual(await browse(NEXT), ['d']);
      assert.deepEqual(await browse(NEXT), []);
      assert.deepEqual(await browse(FRONT), ['a', 'b', 'c', 'd']);
      await assert.rejects(session.get(input, AT_ONCE), { mqrc: 2037 });
    });

    it('gives long messages whole, or cut with their full length', async () => {
      const bodies = [Buffer.alloc(3, 1), Buffer.alloc(100_000, 2), Buffer.alloc(200_000, 3)];
      const input = await session.openToBrowse(await queueWith(asMessages(...bodies)));
      for (const maxLength of [0, 10, 50_000, undefined]) {
        const found = await session.browseMessages(input, { ...FRONT, maxLength });
        assert.deepEqual(
          found.map(({ data, length }) => [data, length]),
          bodies.map((body) => [body.subarray(0, maxLength), body.length]),
        );
      }
    });

    it('gets the message under the cursor in the unit of work, among equal MsgIds', async () => {
      const queue = await queueWith(['a', 'b', 'c'].map((data) => ({ data, md: { MsgId: id(1) } })));
      const input = await session.openQueue(queue, false, true);
      assert.equal(await session.getUnderCursor(input), undefined);
      for (const [end, left] of [
        ['back', ['a', 'b', 'c']],
        ['commit', ['a', 'c']],
      ]) {
        await session.browseMessages(input, { ...FRONT, count: 2, maxLength: 0 });
        assert.equal(String((await session.getUnderCursor(input)).data), 'b');
        assert.equal(await session.getUnderCursor(input), undefined);
        assert.deepEqual(texts(await session.browseMessages(input, NEXT)), ['c']);
        await session[end]();
        assert.deepEqual(texts(await rig.mq.browse(queue)), left);
      }
    });

    it('joins segments, or gives them as they are stored', async () => {
      const segment = (data, GroupId, Offset, MsgFlags) => ({ data, md: { GroupId, Offset, MsgFlags } });
      const queue = await queueWith([
        segment('x', id(2), 0, 2),
        segment('ab', id(1), 0, 2),
        segment('c', id(1), 2, 6),
      ]);
      const input = await session.openQueue(queue, false, true);
      assert.deepEqual(texts(await session.browseMessages(input, FRONT)), ['abc']);
      assert.equal(String((await session.getUnderCursor(input)).data), 'abc');
      await session.back();
      assert.deepEqual(texts(await session.browseMessages(input, { ...FRONT, segments: true })), [
        'x',
        'ab',
        'c',
      ]);
      assert.equal(String((await session.getUnderCursor(input, true)).data), 'c');
      await session.back();
    });

    it('matches each id, and refuses one that would match any message', async () => {
      const queue = await queueWith([
        { data: 'other' },
        { data: 'msgId', md: { MsgId: id(1) } },
        { data: 'correlId', md: { CorrelId: id(1) } },
        { data: 'groupId', md: { GroupId: id(1), MsgFlags: 8 } },
      ]);
      const input = await session.openQueue(queue, false, true);
      for (const [name, mqrc] of Object.entries({ msgId: 2206, correlId: 2207, groupId: 2258 })) {
        for (const call of [session.browseMessages, session.get]) {
          assert.deepEqual(texts(await call(input, { ...FRONT, [name]: id(1) })), [name]);
          await assert.rejects(call(input, { ...FRONT, [name]: id(0) }), { mqrc });
        }
      }
      await session.commit();
      assert.deepEqual(texts(await rig.mq.browse(queue)), ['other']);
    });

    it('waits for the message that matches', async () => {
      const queue = await queueWith(asMessages('other'));
      const input = await session.openToBrowse(queue);
      const found = session.browseMessages(input, { ...FRONT, correlId: id(7), waitMs: 1500 });
      await rig.mq.put(queue, [{ data: 'late', md: { CorrelId: id(7) } }]);
      assert.deepEqual(texts(await found), ['late']);
    });
  });
}
