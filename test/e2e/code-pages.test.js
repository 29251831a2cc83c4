const assert = require('node:assert/strict');
const { readHeaderChain } = require('../../dist/lib/connectors/mq/codec/headers');
const { contentOf } = require('../../dist/lib/connectors/mq/convert/descriptor');
const queueToQueue = require('../fixtures/text/queue-to-queue-labels.json');
const setLabels = require('../fixtures/text/set-format-ccsid.json');
const readText = require('../fixtures/text/text-ccsid.json');
const { amlenIn, amlenOut, fn, mqIn, mqOut, probe, row, useRig } = require('./rig');

const UNKNOWN = 4242;
const text = (hex, CodedCharSetId) => ({ hex, md: { Format: 'MQSTR', CodedCharSetId, Encoding: 785 } });
/** `{"a": 1}`, with a blank that JSON.stringify would not write. */
const JSON_IN_500 = text('c07f817f7a40f1d0', 500);
const CICS = { hex: 'c3c9c84000000002000000b4', md: { Format: 'MQCICS', CodedCharSetId: 37, Encoding: 785 } };

/** The body with its labels, behind any RFH2 and DLH. */
function bodyIn(message) {
  const { labels, data } = readHeaderChain(contentOf(message)).body;
  return {
    hex: data.toString('hex'),
    md: { Format: labels.format, CodedCharSetId: labels.ccsid, Encoding: labels.encoding },
  };
}

describe('text and labels, through a flow [long]', () => {
  const rig = useRig();
  let source, destination, deadLetter;
  beforeEach(async () => {
    [source, destination, deadLetter] = await Promise.all(
      ['FROM', 'TO', 'DEAD'].map((end) => rig.queue(end)),
    );
  });

  const reader = (more) => mqIn({ kind: 'queue', source, deadLetter, ...more });
  const writer = (more) => mqOut({ kind: 'queue', destination, ...more });
  const publisher = () => amlenOut({ kind: 'topic', destination: rig.name });
  const put = (...cases) =>
    rig.mq.put(
      source,
      cases.map(({ hex, md }) => ({ data: Buffer.from(hex, 'hex'), md })),
    );
  const on = async (queue, count) => {
    await rig.texts(queue, count);
    return rig.mq.browse(queue);
  };
  const bodiesOn = async (queue, count) => (await on(queue, count)).map(bodyIn);

  it('reach MQTT in UTF-8', async () => {
    const { conversion, cases } = readText;
    const listener = await rig.listen(rig.name);
    await rig.run(row(mqIn({ conversion }), rig.rule(3, source, rig.name), amlenOut({ conversion })));
    await put(...cases.map(({ hex, ccsid }) => text(hex, ccsid)));
    assert.deepEqual(
      await listener.texts(cases.length),
      cases.map(({ want }) => want),
    );
  });

  for (const rfh2 of [false, true]) {
    it(`go from queue to queue unchanged, with rfh2 ${rfh2}`, async () => {
      const cases = [...queueToQueue.cases, CICS, JSON_IN_500, text('c1c2', UNKNOWN), text('c328', 1208)];
      await rig.run(row(reader(), fn('fn', 'msg.jms.priority = 9; return msg;'), writer({ rfh2 })));
      await put(...cases);
      const messages = await on(destination, cases.length);
      assert.deepEqual(messages.map(bodyIn), cases);
      assert.deepEqual(
        messages.map(({ md }) => md.Format),
        ['STOCKREC', 'MQCICS', ...Array(3).fill(rfh2 ? 'MQHRF2' : 'MQSTR')],
      );
    });
  }

  it('stay with a record that a function edits', async () => {
    await rig.run(row(reader(), fn('fn', 'msg.payload[11] = 0xe8; return msg;'), writer()));
    await put(CICS);
    const [message] = await on(destination, 1);
    assert.equal(message.md.Format, 'MQCICS');
    assert.deepEqual(bodyIn(message), { ...CICS, hex: CICS.hex.replace(/b4$/, 'e8') });
  });

  it("take the out-node's CCSID for an MQTT payload with control characters", async () => {
    await rig.run(row(amlenIn({ kind: 'topic', source: rig.name }), writer({ ccsid: 500 })));
    await rig.publish(rig.name, ['\x02HI\f\x85']);
    assert.deepEqual(await bodiesOn(destination, 1), [
      { hex: '02c8c90c15', md: { Format: 'MQSTR', CodedCharSetId: 500, Encoding: 546 } },
    ]);
  });

  it('take the labels in msg.mqmd', async () => {
    const { cases } = setLabels;
    const toBytes = fn('fn', "if (msg.hex) msg.payload = Buffer.from(msg.hex, 'hex'); return msg;");
    await rig.run(row(toBytes, writer({ rfh2: false })));
    await rig.red.inject('fn', ...cases.map(({ text, hex, mqmd }) => ({ payload: text, hex, mqmd })));
    for (const [index, { md, data }] of (await on(destination, cases.length)).entries()) {
      const found = { ...md, hex: data.toString('hex') };
      assert.deepEqual(found, { ...found, ...cases[index].want });
    }
  });

  it("take the out-node's CCSID, format and line ends", async () => {
    const settings = { ccsid: '930', format: 'ORDERS', lineFeedAsNel: true };
    await rig.run(row(amlenIn({ kind: 'topic', source: rig.name }), writer(settings)));
    await rig.publish(rig.name, ['A日本\n']);
    assert.deepEqual(await bodiesOn(destination, 1), [
      { hex: 'c10e456245660f15', md: { Format: 'ORDERS', CodedCharSetId: 930, Encoding: 546 } },
    ]);
  });

  it('have NEL as a line feed once the in-node says so', async () => {
    for (const [nelAsLineFeed, payload] of [
      [false, 'A\x85B\n'],
      [true, 'A\nB\n'],
    ]) {
      rig.red.forget();
      await rig.run(row(reader({ nelAsLineFeed }), probe('seen')));
      await put(text('c115c225', 1047));
      await Promise.all([rig.seen('seen', 1), rig.depth(source, 0)]);
      assert.deepEqual(rig.payloadsAt('seen'), [payload]);
    }
  });

  describe('in a Buffer that join or split has made', () => {
    const JOIN = { id: 'join', type: 'join', mode: 'custom', build: 'buffer', count: '2', joiner: '' };
    const split = (length) => ({ id: 'split', type: 'split', splt: String(length), spltType: 'len' });
    const record = (hex, CodedCharSetId) => ({ hex, md: { Format: 'REC', CodedCharSetId, Encoding: 785 } });
    const shown = ({ hex, md }) => `${md.Format}/${md.CodedCharSetId} ${hex}`;
    const asBuffer = () => reader({ payloadAs: 'buffer' });
    const inCcsid = (ccsid) =>
      fn('label', `msg.mqmd = { Format: 'MQSTR', CodedCharSetId: ${ccsid} }; return msg;`);
    const [A, B, A_UMLAUT] = ['c1', 'c2', '63'].map((hex) => text(hex, 500));

    for (const [what, nodes, given, wanted] of [
      [
        'are converted for joined text',
        () => [asBuffer(), JOIN, inCcsid(37), writer()],
        [A, B],
        ['MQSTR/37 c1c2'],
      ],
      [
        'are converted for joined strings',
        () => [reader(), JOIN, writer({ ccsid: 37, format: 'REC' })],
        [A, B],
        ['REC/37 c1c2'],
      ],
      [
        'stay for parts of text that is not converted',
        () => [asBuffer(), split(1), writer({ format: 'MQSTR' })],
        [text('4142', UNKNOWN)],
        ['MQSTR/4242 41', 'MQSTR/4242 42'],
      ],
      [
        "stay for parts of a record, whatever the node's CCSID",
        () => [reader(), split(1), writer({ ccsid: 819, format: 'MQSTR' })],
        [record('c140', 500)],
        ['MQSTR/500 c1', 'MQSTR/500 40'],
      ],
      [
        'stay for records that were joined in an array, and split again',
        () => [reader(), { ...JOIN, build: 'array' }, split(1), writer({ ccsid: 819, format: 'REC' })],
        [record('c1', 500), record('c2c3', 500)],
        ['REC/500 c1', 'REC/500 c2c3'],
      ],
      [
        "are the flow's for bytes that it has converted itself",
        () => [
          asBuffer(),
          fn('own', 'msg.payload = Buffer.from([0xc1, 0xc2]); return msg;'),
          split(1),
          inCcsid(37),
          writer(),
        ],
        [A],
        ['MQSTR/37 c1', 'MQSTR/37 c2'],
      ],
    ]) {
      it(what, async () => {
        await rig.run(row(...nodes()));
        await put(...given);
        assert.deepEqual((await bodiesOn(destination, wanted.length)).map(shown), wanted);
      });
    }

    for (const [what, nodes, given] of [
      [
        'a character that is cut in two',
        () => [asBuffer(), split(1), writer({ ccsid: 37, format: 'MQSTR' })],
        [A_UMLAUT],
      ],
      [
        'text that is not converted, in another CCSID',
        () => [asBuffer(), JOIN, writer({ ccsid: 37, format: 'MQSTR' })],
        [text('c1', UNKNOWN), text('c2', UNKNOWN)],
      ],
      [
        'a part of a record, in another CCSID',
        () => [reader(), split(1), inCcsid(819), writer()],
        [record('c1c2', 500)],
      ],
      [
        'records in two CCSIDs',
        () => [reader(), JOIN, writer({ format: 'REC' })],
        [record('41', 819), record('c2', 500)],
      ],
    ]) {
      it(`are refused for ${what}`, async () => {
        await rig.run(row(...nodes()));
        await put(...given);
        await rig.depth(source, 0);
        assert.deepEqual((await bodiesOn(destination, 0)).map(shown), []);
        assert.deepEqual(await bodiesOn(deadLetter, given.length), given);
      });
    }
  });

  describe('that cannot be converted', () => {
    const BAD = [text('c1c2', UNKNOWN), text('0e45', 930)];

    for (const [where, nodes] of Object.entries({
      'on their way to MQTT': () => row(reader(), publisher()),
      'on their way to MQTT as a Buffer': () => row(reader({ payloadAs: 'buffer' }), publisher()),
      'where a string is wanted': () => row(reader({ payloadAs: 'text' }), writer()),
      'where another CCSID is wanted': () => row(reader(), writer({ ccsid: 500 })),
      'before a node that would pass the bytes on': () =>
        row(reader(), { id: 'split', type: 'split' }, writer()),
      'where a function takes them for text': () =>
        row(reader(), fn('fn', 'msg.payload = `<${msg.payload}>`; return msg;'), writer()),
    })) {
      it(`are dead letters ${where}, with their bytes and labels`, async () => {
        await rig.run(nodes());
        await put(...BAD);
        const letters = await on(deadLetter, BAD.length);
        assert.deepEqual(letters.map(bodyIn), BAD);
        assert.match(letters[0].data.toString(), /cannot read text in CCSID 4242/);
        assert.match(letters[1].data.toString(), /not valid in CCSID 930/);
        assert.equal(await rig.mq.depth(destination), 0);
      });
    }

    it('are dead letters if the CCSID to write lacks a character', async () => {
      await rig.run(row(reader(), writer({ ccsid: 37 })));
      await put(text('f5409f', 1140), text('f5', 1140));
      assert.match((await on(deadLetter, 1))[0].data.toString(), /U\+20AC/);
      assert.deepEqual(await bodiesOn(destination, 1), [text('f5', 37)]);
    });

    it('hold their rule with a log line that names the message, the character and the code', async () => {
      await rig.deploy(row(reader({ deadLetter: '' }), writer({ ccsid: 37 })));
      await put(text('f5409f', 1140), text('c10e45', 930));
      const ids = (await rig.mq.browse(source)).map(({ md }) => md.MsgId.toString('hex'));
      const held = (why, id, code) =>
        rig.red.logged(new RegExp(`is held: .*${why}.* "ID:${id}" .*\\[MESSAGE_HELD, ${code}\\]$`));
      await held('U\\+20AC, at character 3', ids[0], 'CHARACTER_NOT_IN_CCSID');
      const key = await rig.operator.heldKey('in');
      await rig.operator.do('held/discard', { key });
      await held('CCSID 930, at byte 3', ids[1], 'TEXT_INVALID');
    });

    it('reach MQTT if the flow converts them, or says that they are bytes', async () => {
      const listener = await rig.listen(rig.name);
      const code = `if (msg.payload[0] === 1) msg.payload = 'one'; else msg.mqmd = { Format: '' }; return msg;`;
      await rig.run(row(reader({ payloadAs: 'buffer' }), fn('fn', code), publisher()));
      await put(text('01', UNKNOWN), text('32', UNKNOWN));
      assert.deepEqual(await listener.texts(2), ['one', '2']);
    });
  });

  for (const [payloadAs, cases] of Object.entries({
    auto: [CICS, JSON_IN_500, text('c1c2', UNKNOWN)],
    buffer: [CICS, JSON_IN_500, text('c1c2', UNKNOWN)],
    json: [JSON_IN_500],
  })) {
    it(`stay with a duplicate's copies, which are saved as ${payloadAs} over a restart`, async () => {
      const archive = await rig.queue('ARCHIVE', 'PUT(DISABLED)');
      await rig.run([
        reader({ payloadAs, wires: [['dup']] }),
        {
          id: 'dup',
          type: 'duplicate',
          outLinks: ['main', { Name: 'copy', Guaranteed: false }],
          wires: [['out'], ['archive']],
        },
        writer(),
        writer({ id: 'archive', destination: archive }),
      ]);
      await put(...cases);
      assert.deepEqual(await bodiesOn(destination, cases.length), cases);
      await rig.depth(source, 0);
      await rig.red.halt();
      await rig.mq.mqsc(`ALTER QLOCAL(${archive}) PUT(ENABLED)`);
      await rig.red.start();
      assert.deepEqual(await bodiesOn(archive, cases.length), cases);
    });
  }
});
