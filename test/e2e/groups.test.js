const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { setTimeout: sleep } = require('node:timers/promises');
const { cases } = require('../fixtures/group-fields.json');
const { DRIVERS } = require('../support/drivers');
const { amlenOut, FAIL_BAD, fn, mqIn, mqOut, row, useRig } = require('./rig');

const GroupId = Buffer.alloc(24, 7);
const member = (data, MsgSeqNumber, MsgFlags = 8, more) => ({
  data,
  md: { GroupId, MsgSeqNumber, MsgFlags, ...more },
});
const placeOf = ({ md }) => [md.GroupId[0], md.MsgSeqNumber, md.MsgFlags];
const NO_PLACE = [0, 1, 0];

for (const { driver, label } of DRIVERS) {
  describe(`groups and segments, through a flow with ${label}`, () => {
    const rig = useRig({ driver });
    let source, destination, deadLetter;
    beforeEach(async () => {
      [source, destination, deadLetter] = await Promise.all(
        ['FROM', 'TO', 'DEAD'].map((end) => rig.queue(end)),
      );
    });

    const reader = (more) => mqIn({ kind: 'queue', source, deadLetter, ...more });
    const writer = (more) => mqOut({ kind: 'queue', destination, ...more });
    const on = async (queue, count) => {
      await rig.texts(queue, count);
      return rig.mq.browse(queue);
    };

    it('are set by a flow', async () => {
      const [{ text, mqmd, want }] = cases;
      const set = `msg.mqmd = ${JSON.stringify(mqmd)}; msg.mqmd.GroupId = Buffer.from(msg.mqmd.GroupId, 'hex'); return msg;`;
      await rig.run(row(reader(), fn('set', set), writer()));
      await rig.put(source, [text]);
      const [{ md }] = await on(destination, 1);
      assert.deepEqual(
        { GroupId: md.GroupId.toString('hex'), MsgSeqNumber: md.MsgSeqNumber, MsgFlags: md.MsgFlags },
        want,
      );
    });

    it('go from queue to queue in logical order, reassembled, and stay on a dead letter', async () => {
      await rig.mq.put(source, [
        member('bad', 3, 24),
        member('wo', 2, 14, { Offset: 1 }),
        member('t', 2, 10),
        member('one', 1, 9),
      ]);
      await rig.run(row(reader({ logicalOrder: true }), fn('check', FAIL_BAD), writer()));
      assert.deepEqual(await rig.texts(destination, 2), ['one', 'two']);
      // MQ refuses the flag that allows segments on a message with an RFH2.
      assert.deepEqual((await on(destination, 2)).map(placeOf), [
        [7, 1, 8],
        [7, 2, 8],
      ]);
      assert.deepEqual((await on(deadLetter, 1)).map(placeOf), [[7, 3, 24]]);
      await rig.depth(source, 0);
    });

    it('go on in order after a member has held the rule', async () => {
      await rig.mq.put(source, [member('c', 3, 24), member('bad', 2), member('a', 1), { data: 'd' }]);
      const settings = { logicalOrder: true, deadLetter: '', maxInFlight: 1 };
      await rig.deploy(row(reader(settings), fn('check', FAIL_BAD), writer()));
      await rig.red.status('in', 'held MESSAGE_HELD');
      await rig.red.until(async () => (await rig.mq.browse(source))[1]?.md.BackoutCount > 3, 'more tries');
      assert.deepEqual(await rig.texts(destination), ['a']);
      await rig.mq.mqsc(`ALTER QLOCAL(${source}) BOQNAME(${deadLetter})`);
      assert.deepEqual(await rig.texts(destination, 3), ['a', 'c', 'd']);
      await rig.depth(source, 0);
    });

    it('reach MQTT as properties', async () => {
      const listener = await rig.listen(rig.name);
      await rig.run(row(mqIn(), rig.rule(3, source, rig.name), amlenOut()));
      await rig.mq.put(source, [member('a', 2, 24)]);
      await listener.texts(1);
      const { JMSXGroupID, JMSXGroupSeq, JMS_IBM_Last_Msg_In_Group } =
        listener.packets[0].properties.userProperties;
      assert.deepEqual(
        [JMSXGroupID, JMSXGroupSeq, JMS_IBM_Last_Msg_In_Group],
        [`ID:${'07'.repeat(24)}`, '2', 'true'],
      );
    });

    it('reach an MQ topic as properties', async () => {
      const subscriber = await rig.mq.subscribe(rig.name);
      await rig.run(row(reader(), writer({ kind: 'topic', destination: rig.name })));
      await rig.mq.put(source, [member('a', 2)]);
      await rig.red.until(async () => (await subscriber.messages()).length > 0, 'the publication');
      const [publication] = await subscriber.messages();
      assert.deepEqual(placeOf(publication), NO_PLACE);
      assert.match(String(publication.data), /<Gid>ID:(07){24}<\/Gid><Seq>2<\/Seq>/);
    });

    it("are joined by the manual's function", async () => {
      const page = fs.readFileSync(path.join(__dirname, '../../docs/groups.md'), 'utf8');
      const [, code] = /```js\n([^`]*msg\.parts[^`]*)```/.exec(page);
      await rig.run(
        row(
          reader({ logicalOrder: true }),
          fn('parts', code),
          { id: 'join', type: 'join', mode: 'auto' },
          writer(),
        ),
      );
      await rig.mq.put(source, [member('b', 2, 24), member('a', 1), { data: 'c' }]);
      assert.deepEqual(await rig.texts(destination, 2), ['["a","b"]', '["c"]']);
      await rig.depth(source, 0);
    });

    for (const [how, twice] of Object.entries({
      'on one output': fn('twice', "return [[msg, { ...msg, payload: msg.payload + '2' }]];"),
      'on two outputs': fn('twice', "return [msg, { ...msg, payload: msg.payload + '2' }];", {
        outputs: 2,
        wires: [['out'], ['out']],
      }),
    })) {
      it(`give a place once to a member that is sent twice ${how}`, async () => {
        await rig.mq.mqsc(`ALTER QLOCAL(${destination}) MAXDEPTH(1)`);
        await rig.run(row(reader({ logicalOrder: true }), twice, writer()));
        await rig.mq.put(source, [member('a', 1), member('b', 2, 24)]);
        await rig.red.status('out', 'waiting MQRC_Q_FULL');
        await rig.mq.mqsc(`ALTER QLOCAL(${destination}) MAXDEPTH(10)`);
        assert.deepEqual(await rig.texts(destination, 4), ['a', 'a2', 'b', 'b2']);
        const messages = await rig.mq.browse(destination);
        assert.deepEqual(messages.map(placeOf), [[7, 1, 8], NO_PLACE, [7, 2, 24], NO_PLACE]);
        assert.doesNotMatch(String(messages[3].data), /Gid|Seq|Group/);
      });
    }

    it('keep their places on each queue that a function sends them to', async () => {
      const code = `return [['${destination}', '${deadLetter}'].map((topic) => ({ ...msg, topic }))];`;
      await rig.run(row(reader(), fn('both', code), writer({ destination: '' })));
      await rig.mq.put(source, [member('a', 1, 24)]);
      for (const queue of [destination, deadLetter])
        assert.deepEqual((await on(queue, 1)).map(placeOf), [[7, 1, 24]]);
    });

    for (const [node, texts] of [
      [{ type: 'split', splt: ',', spltType: 'str' }, ['a', 'b', 'c']],
      [
        { type: 'join', mode: 'custom', build: 'string', joiner: '+', joinerType: 'str', count: '2' },
        ['a,b+c'],
      ],
    ]) {
      it(`are left by the output of a ${node.type}`, async () => {
        await rig.run(row(reader({ logicalOrder: true }), { id: node.type, ...node }, writer()));
        await rig.mq.put(source, [member('c', 2, 24), member('a,b', 1)]);
        assert.deepEqual(await rig.texts(destination, texts.length), texts);
        for (const message of await rig.mq.browse(destination)) {
          assert.deepEqual(placeOf(message), NO_PLACE);
          assert.doesNotMatch(String(message.data), /Gid|Seq|Group/);
        }
        await rig.depth(source, 0);
      });
    }
  });
}

describe('a group that lacks a member', () => {
  const rig = useRig();

  it('is shown in the status until the rest has come [long]', async () => {
    const [source, destination] = [await rig.queue('FROM'), await rig.queue('TO')];
    await rig.mq.put(source, [member('b', 2, 24)]);
    await rig.run(
      row(mqIn({ kind: 'queue', source, logicalOrder: true }), mqOut({ kind: 'queue', destination })),
    );
    const latest = () => rig.red.statuses('in').at(-1);
    // The queue is looked at once a minute.
    const shows = async (code) => {
      while (latest().incomplete?.code !== code) await sleep(200);
    };
    await shows('MQ_GROUP_INCOMPLETE');
    assert.match(latest().text, /^running.*waits for the rest of its group, with GroupId (07){24}/);
    await rig.red.logged(/\[MQ_GROUP_INCOMPLETE\]$/);
    await rig.mq.put(source, [member('a', 1)]);
    assert.deepEqual(await rig.texts(destination, 2), ['a', 'b']);
    await shows(undefined);
  });
});
