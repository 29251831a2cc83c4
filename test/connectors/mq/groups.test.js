const assert = require('node:assert/strict');
const { Fault } = require('../../../dist/lib/common/errors');
const { MQC } = require('../../../dist/lib/connectors/mq/constants');
const { deliveryIdOf } = require('../../../dist/lib/engine/delivery-id');
const { hold, isFault, take, textsOf } = require('../../contract/harness');
const { until } = require('../../support/wait');
const { useRig } = require('./rig');
const { idOf } = require('./samples');

const WHY = new Fault('message', 'FLOW_FAILED', 'the flow failed it', 'Mend the flow.');

/** `A2` is the second member of group A, and `A3.` its last. All share a MsgId. A small letter is in no group. */
function members(list) {
  return list.split(' ').map((data) => {
    const [, group, number, last] = /^([A-Z])(\d+)(\.?)$/.exec(data) ?? [];
    const place = { GroupId: idOf(group ?? ''), MsgSeqNumber: Number(number), MsgFlags: last ? 24 : 8 };
    return { data, md: group ? { MsgId: idOf('shared'), ...place } : {} };
  });
}
const segment = (data, Offset, MsgFlags, more) => ({
  data,
  md: { GroupId: idOf('S'), Offset, MsgFlags, ...more },
});
const listOf = (batch) => textsOf(batch).join(' ');

describe('the MQ source, with groups and segments', () => {
  const rig = useRig();
  const logical = (name) => ({ kind: 'queue', name, exclusive: true, logicalOrder: true });
  const depth = (queue, wanted) =>
    until(async () => (await rig.mq.depth(queue)) === wanted, `a depth of ${wanted}`);

  /** Reads until it is told of incomplete messages. */
  async function firstReport(input) {
    const stop = new AbortController();
    let report;
    const onIncomplete = (fault) => {
      report = fault;
      if (fault) stop.abort();
    };
    const source = await rig.source(input, { onIncomplete }, { openMs: 1, probeMs: 1e4, pollMs: 500 });
    while (!report) assert.deepEqual(await source.read({ count: 9, bytes: 999 }, stop.signal), []);
    return { source, report };
  }

  it('tells apart members that differ only in their place', async () => {
    const same = members('A1 A2.').map(({ md }) => ({ data: 'x', md: { ...md, PutTime: '12000000' } }));
    const [one, other] = await hold(await rig.source(await rig.queue('', same)), 2);
    assert.notEqual(deliveryIdOf(one.message), deliveryIdOf(other.message));
    assert.notEqual(one.fingerprint, other.fingerprint);
  });

  describe('reassembles', () => {
    it('segments in any order, and removes them all when it stops in mid-batch', async () => {
      const queue = await rig.queue('', [segment('ef', 4, 6), 'x', segment('ab', 0, 2), segment('cd', 2, 2)]);
      const source = await rig.source(queue);
      const batch = await hold(source, 2);
      assert.equal(listOf(batch), 'x abcdef');
      const { MsgFlags, GroupId, OriginalLength } = batch[1].message.mqmd;
      assert.deepEqual([MsgFlags, GroupId, OriginalLength], [0, idOf(''), -1]);
      source.acknowledge(batch[1]);
      await source.close();
      assert.deepEqual(await rig.texts(queue), ['x']);
    });

    it('what MQ has cut, and dead-letters it whole', async () => {
      const data = 'long '.repeat(20_000);
      const queue = await rig.queue('MAXMSGL(4100)', [{ data, md: { MsgFlags: 1 } }]);
      assert.equal(await rig.mq.depth(queue), 25);
      const [source, dead] = [await rig.source(queue), await rig.queue()];
      const [received] = await hold(source, 1);
      assert.equal(listOf([received]), data);
      await source.deadLetter(received, dead, WHY);
      const [letter] = await rig.mq.browse(dead);
      assert.deepEqual([letter.md.MsgFlags, await rig.mq.depth(queue)], [1, 0]);
    });

    it('once the missing segment comes, and says meanwhile that it waits', async () => {
      const queue = await rig.queue('', [segment('ab', 0, 2)]);
      const { source, report } = await firstReport(queue);
      assert.equal(report.code, 'MQ_SEGMENTS_INCOMPLETE');
      await rig.mq.put(queue, [segment('cd', 2, 6)]);
      const batch = await take(source, 1);
      assert.deepEqual([listOf(batch), batch[0].redelivered], ['abcd', false]);
    });

    it('nothing where MQ cannot, so segments are dead letters that still fit together', async () => {
      const zos = await rig.mq.inject({ verb: 'MQGET', option: MQC.MQGMO_COMPLETE_MSG, reason: 2046 });
      const queue = await rig.queue('', [segment('ab', 0, 2), segment('cd', 2, 6), 'x']);
      const [source, dead] = [await rig.source(queue), await rig.queue()];
      const batch = await hold(source, 3);
      const code = 'MQ_SEGMENT_NOT_REASSEMBLED';
      assert.deepEqual(
        batch.map(({ unreadable }) => unreadable?.code),
        [code, code, undefined],
      );
      assert.equal(await zos.hits(), 1);
      source.acknowledge(batch[2]);
      for (const received of batch.slice(0, 2)) await source.deadLetter(received, dead, WHY);
      const places = (await rig.mq.browse(dead)).map(({ md }) => [md.Offset, md.OriginalLength, md.MsgFlags]);
      assert.deepEqual(places, [
        [0, 2, 2],
        [2, 2, 6],
      ]);
    });

    it('no segments whose CCSIDs differ, and passes none on as a message', async () => {
      const queue = await rig.queue('', [segment('ab', 0, 2), segment('cd', 2, 6, { CodedCharSetId: 819 })]);
      const [{ unreadable }] = await hold(await rig.source(queue), 1);
      assert.equal(unreadable.code, 'MQ_SEGMENT_NOT_REASSEMBLED');
    });
  });

  describe('in logical order', () => {
    it('gives complete groups in sequence, and lets others pass an incomplete one', async () => {
      const queue = await rig.queue('', members('x B2. C1 A1 B1 A3. y A2'));
      const source = await rig.source(logical(queue));
      assert.equal(listOf(await take(source, 7)), 'x A1 A2 A3. B1 B2. y');
      await rig.mq.put(queue, members('C2.'));
      assert.equal(listOf(await take(source, 2)), 'C1 C2.');
      await depth(queue, 0);
    });

    it('says that a group is incomplete, and does not take it for a begun one', async () => {
      const queue = await rig.queue('', members('A2 A3.'));
      const { source, report } = await firstReport(logical(queue));
      assert.equal(report.code, 'MQ_GROUP_INCOMPLETE');
      await rig.mq.put(queue, members('A1'));
      assert.equal(listOf(await take(source, 3)), 'A1 A2 A3.');
    });

    for (const maxInFlight of [1, 7, 500]) {
      it(`reads a group that is larger than a batch, with ${maxInFlight} in flight`, async () => {
        const list = Array.from({ length: 120 }, (_, index) => `A${index + 1}`).join(' ') + '.';
        const queue = await rig.queue('', [...members(list).reverse(), 'x']);
        const ends = [];
        const source = await rig.source(logical(queue), {
          maxInFlight,
          onUnitEnded: (end) => ends.push(end),
        });
        const all = await take(source, 121, { room: { count: maxInFlight, bytes: 2 ** 20 } });
        assert.equal(listOf(all), `${list} x`);
        assert.ok(all.every(({ redelivered }) => !redelivered));
        await depth(queue, 0);
        assert.equal(ends.includes(false), maxInFlight < 120);
      });
    }

    it('goes on with a group after a crash in the middle of it', async () => {
      const queue = await rig.queue('', members('A1 B1 B2. A2 A4. A3 C2.'));
      await take(await rig.source(logical(queue), { maxInFlight: 2 }), 2);
      await depth(queue, 5);
      await rig.mq.dropConnections();
      assert.equal(listOf(await take(await rig.source(logical(queue)), 4)), 'A3 A4. B1 B2.');
      await depth(queue, 1);
    });

    for (const end of ['release', 'close']) {
      it(`goes on over members that were acknowledged out of turn, after a ${end}`, async () => {
        const queue = await rig.queue('', members('x A4. A1 A3 A2 B1 B2. y'));
        let source = await rig.source(logical(queue));
        const batch = await hold(source, 8);
        for (const index of [2, 4]) source.acknowledge(batch[index]);
        await source[end]();
        if (end === 'close') source = await rig.source(logical(queue));
        assert.equal(listOf(await take(source, 6)), 'x A1 A3 B1 B2. y');
        await depth(queue, 0);
      });
    }

    it('needs the browse authority', async () => {
      await rig.mq.restrict({ deny: [{ authority: 'browse' }] });
      await assert.rejects(rig.source(logical(await rig.queue())), isFault('config', 'MQRC_NOT_AUTHORIZED'));
    });
  });

  it("uses the backout queue of an alias's base queue, unless that is the base itself", async () => {
    const backout = await rig.queue();
    const base = await rig.queue('', members('A1.'));
    await rig.mq.mqsc(`DEFINE QALIAS(TO.${base}) TARGET(${base})\nALTER QLOCAL(${base}) BOQNAME(${base})`);
    const source = await rig.source(`TO.${base}`);
    const [received] = await hold(source, 1);
    await assert.rejects(source.deadLetter(received, '', WHY), isFault('config', 'DEAD_LETTER_IS_SOURCE'));
    await rig.mq.mqsc(`ALTER QLOCAL(${base}) BOQNAME(${backout})`);
    await source.deadLetter(received, '', WHY);
    const [{ md }] = await rig.mq.browse(backout);
    assert.deepEqual([md.GroupId, md.MsgFlags], [idOf('A'), 24]);
  });
});
