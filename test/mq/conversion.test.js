const assert = require('node:assert/strict');
const fc = require('fast-check');
const { fromMq } = require('../../dist/lib/mq/convert/from-mq');
const { toMq } = require('../../dist/lib/mq/convert/to-mq');
const { PendingRequests } = require('../../dist/lib/mq/pending-requests');
const { isFault, messageOf } = require('../contract/harness');
const samples = require('./samples');

const { ALL_BYTES, SEEDED, anyBytes, anyPropertyValue, anyText, dlh, idOf, named, rawOf, rfh2 } = samples;
const NOW = 1_700_000_000_000;
const QUEUE = { kind: 'queue', name: 'Q' };
const topic = (name) => ({ kind: 'topic', name });
const string = (name, value) => ({ name, type: 'string', value });
const jmsId = (id) => `ID:${id.toString('hex')}`;

const decode = (raw, options) =>
  fromMq(raw, { input: QUEUE, requests: new PendingRequests(), now: NOW, ...options });
const read = (raw, options) => decode(raw, options).message;
const withFolders = (folders, md, body = 'body') => rawOf({ Format: 'MQHRF2', ...md }, rfh2(folders), body);
const convert = (fields, { destination = QUEUE, ...options } = {}) =>
  toMq(messageOf('body', fields), destination, {
    rfh2: true,
    replyToQueue: '',
    queueManager: 'QM1',
    now: NOW,
    ...options,
  });
const put = (fields, options) => convert(fields, options).put;
const asGot = ({ md, data }) => rawOf(md, data);
const roundTrip = (fields, options) => read(asGot(put(fields, options)));

describe('conversion from MQ', () => {
  it('reads a plain message', () => {
    const raw = rawOf({ Priority: 7, Expiry: 25 }, 'hello');
    assert.deepEqual(decode(raw), {
      message: {
        body: { type: 'text', data: Buffer.from('hello') },
        origin: QUEUE,
        persistent: true,
        qos: 2,
        retain: false,
        headers: {
          messageId: jmsId(raw.md.MsgId),
          priority: 7,
          expiresAt: NOW + 2500,
          timestamp: Date.UTC(2024, 1, 29, 23, 59, 59, 990),
        },
        properties: [],
        mqmd: raw.md,
      },
    });
  });

  it("reads JMS's headers, its group and other folders", () => {
    const { headers, properties } = read(
      withFolders(
        [
          '<mcd><Msd>jms_text</Msd><Type>order</Type></mcd>',
          '<jms><Rto>queue://QM2/R?targetClient=1</Rto><Tms>42</Tms><Cid>c</Cid><Gid>g</Gid><Seq>3</Seq></jms>',
          '<usr><JMS_own>1</JMS_own></usr>',
          '<app><key>2</key></app>',
          '<mqext><Arm>3</Arm></mqext>',
        ],
        { ReplyToQ: 'OTHER' },
      ),
    );
    const replyTo = { kind: 'queue', name: 'R', queueManager: 'QM2' };
    assert.deepEqual(headers, { ...headers, type: 'order', timestamp: 42, correlationId: 'c', replyTo });
    assert.deepEqual(properties, [
      string('JMS_own', '1'),
      string('JMSXGroupID', 'g'),
      { name: 'JMSXGroupSeq', type: 'int32', value: 3 },
      string('app.key', '2'),
    ]);
  });

  it('takes the QoS from persistence, unless mqtt.qos is 1', () => {
    assert.equal(read(rawOf({ Persistence: 0 })).qos, 0);
    const { qos, properties } = read(withFolders(["<mqtt><qos dt='i4'>1</qos></mqtt>"], { Persistence: 0 }));
    assert.deepEqual([qos, properties], [1, []]);
  });

  it("gives a publication its topic, and not the subscription's CorrelId", () => {
    const raw = withFolders(["<mqps><Top>a/b</Top><Ret dt='boolean'>1</Ret></mqps>"], {
      CorrelId: idOf('sub'),
    });
    const { origin, retain, headers } = read(raw, { input: topic('a/#') });
    assert.deepEqual([origin, retain, headers.correlationId], [topic('a/b'), true, undefined]);
    const queued = read(raw);
    assert.deepEqual(
      [queued.origin, queued.retain, queued.properties],
      [QUEUE, false, [string('OriginalTopic', 'a/b')]],
    );
  });

  it('converts text, and leaves as bytes what is not text', () => {
    const data = Buffer.from([0xc8, 0x89]);
    assert.deepEqual(read(rawOf({ CodedCharSetId: 1047 }, data)).body, {
      type: 'text',
      data: Buffer.from('Hi'),
    });
    for (const md of [{ CodedCharSetId: 943 }, { Format: '', CodedCharSetId: 37 }, { Format: 'MQADMIN' }]) {
      assert.deepEqual(read(rawOf(md, data)).body, { type: 'bytes', data });
    }
    assert.deepEqual(read(rawOf({}, ALL_BYTES)).body, { type: 'bytes', data: ALL_BYTES });
  });

  it('lets mcd.Msd pick the type, but never drops bytes', () => {
    const typeOf = (domain) => read(withFolders([`<mcd><Msd>${domain}</Msd></mcd>`])).body.type;
    assert.deepEqual(['jms_bytes', 'jms_object', 'jms_none', 'xmlnsc'].map(typeOf), [
      'bytes',
      'object',
      'bytes',
      'text',
    ]);
  });

  it('reads a map in its own CCSID', () => {
    const header = rfh2(['<mcd><Msd>jms_map</Msd></mcd>'], { ccsid: 819 });
    const raw = rawOf(
      { Format: 'MQHRF2' },
      header,
      Buffer.from('<map><elt name="é">ü</elt></map>', 'latin1'),
    );
    assert.deepEqual(read(raw).body, { type: 'map', entries: [string('é', 'ü')] });
  });

  it('reads past a DLH, and gives its fields', () => {
    const { body, properties } = read(rawOf({ Format: 'MQDEAD' }, dlh(), 'dead'));
    assert.equal(body.data.toString(), 'dead');
    assert.deepEqual(properties.slice(0, 2), [
      { name: 'DeadLetter.Reason', type: 'int32', value: 2053 },
      string('DeadLetter.DestQName', 'FULL.Q'),
    ]);
  });

  it('keeps every byte, and the topic, of an unreadable message', () => {
    const raw = withFolders(['<mcd><Msd>jms_map</Msd></mcd>', '<mqps><Top>a/b</Top></mqps>'], {}, '<map>');
    const { message, unreadable } = decode(raw, { input: topic('#') });
    isFault('message', /map body/)(unreadable);
    assert.deepEqual([message.body, message.origin], [{ type: 'bytes', data: raw.data }, topic('a/b')]);
  });

  it('never throws, however a message is damaged', () => {
    const folders = ['<mcd><Msd>jms_map</Msd></mcd>', "<usr><a dt='i4'>1</a><b>&amp;</b></usr>"];
    const whole = rawOf(
      { Format: 'MQDEAD' },
      dlh({ format: 'MQHRF2' }),
      rfh2(folders),
      `<map><elt name="k" dt='r8'>1</elt></map>`,
    );
    const changes = fc.array(fc.tuple(fc.nat(whole.data.length - 1), fc.nat(255)), {
      minLength: 1,
      maxLength: 4,
    });
    const survives = (pairs) => {
      const data = Buffer.from(whole.data);
      for (const [offset, byte] of pairs) data[offset] = byte;
      const { message, unreadable } = decode({ md: whole.md, data });
      if (unreadable) assert.deepEqual([unreadable.kind, message.body.data], ['message', data]);
    };
    fc.assert(fc.property(changes, survives), { ...SEEDED, numRuns: 1000 });
  });
});

describe('conversion to MQ', () => {
  it('writes the descriptor and the folders that JMS reads', () => {
    const headers = {
      correlationId: 'c',
      replyTo: { kind: 'queue', name: 'R' },
      type: 't',
      expiresAt: NOW + 1001,
      timestamp: 42,
    };
    const { md, data } = put({
      headers,
      properties: [string('JMSXGroupID', 'g'), string('JMSXGroupSeq', '2'), string('k', 'v')],
    });
    assert.deepEqual(md, {
      MsgType: 1,
      Persistence: 1,
      Priority: 4,
      Expiry: 11,
      CorrelId: idOf('c'),
      ReplyToQ: 'R',
      ReplyToQMgr: '',
      Format: 'MQHRF2',
      Encoding: 546,
      CodedCharSetId: 1208,
    });
    const folders = [
      '<mcd><Type>t</Type></mcd>',
      `<jms><Dst>queue:///Q</Dst><Rto>queue://QM1/R</Rto><Tms>42</Tms><Exp>${NOW + 1001}</Exp><Cid>c</Cid><Dlv>2</Dlv><Pri>4</Pri><Gid>g</Gid><Seq>2</Seq></jms>`,
      '<usr><k>v</k></usr>',
      "<mqtt content='properties'><qos dt='i4'>1</qos></mqtt>",
    ];
    assert.deepEqual(
      data,
      Buffer.concat([rfh2(folders, { littleEndian: true, encoding: 546 }), Buffer.from('body')]),
    );
  });

  it('carries each type of body', () => {
    for (const body of [
      { type: 'text', data: Buffer.alloc(0) },
      { type: 'bytes', data: Buffer.alloc(0) },
      { type: 'bytes', data: ALL_BYTES },
      { type: 'bytes', data: rfh2([]) },
      { type: 'object', data: ALL_BYTES },
      { type: 'none' },
      { type: 'map', entries: [string('k', 'é')] },
      { type: 'stream', values: [] },
    ]) {
      assert.deepEqual(roundTrip({ body }).body, body);
    }
  });

  it('carries any properties, type, response topic and correlation data', () => {
    const carries = (properties, type, name, correlationId) => {
      const back = roundTrip({ properties, headers: { type, replyTo: topic(name), correlationId } });
      assert.deepEqual(
        [back.properties, back.headers.type, back.headers.replyTo],
        [properties, type, topic(name)],
      );
      assert.deepEqual(Buffer.from(back.headers.correlationId), Buffer.from(correlationId));
    };
    fc.assert(
      fc.property(named(anyPropertyValue), anyText, anyText, fc.oneof(anyText, anyBytes), carries),
      SEEDED,
    );
  });

  it('keeps persistence and QoS', () => {
    for (const [persistent, qos] of [
      [false, 0],
      [false, 1],
      [true, 1],
      [true, 2],
    ]) {
      const back = roundTrip({ persistent, qos });
      assert.deepEqual([back.persistent, back.qos], [persistent, qos]);
    }
  });

  it('keeps the expiry within what MQ takes', () => {
    const expiryOf = (expiresAt) => put({ headers: { expiresAt } }).md.Expiry;
    assert.deepEqual([undefined, 0, NOW, Infinity].map(expiryOf), [-1, 1, 1, 999_999_999]);
  });

  it('retains only on a topic', () => {
    assert.deepEqual(
      [QUEUE, topic('a')].map((destination) => put({ retain: true }, { destination }).retain),
      [false, true],
    );
  });

  it('names the original topic once, and only if the message moves', () => {
    const origin = topic('a/b');
    const first = [string('OriginalTopic', 'first')];
    assert.deepEqual(roundTrip({ origin }).properties, [string('OriginalTopic', 'a/b')]);
    assert.deepEqual(roundTrip({ origin, properties: first }).properties, first);
    assert.deepEqual(roundTrip({ origin }, { destination: origin }).properties, []);
    assert.deepEqual(roundTrip({ origin: { kind: 'queue', name: 'A' } }).properties, []);
  });

  it('sets CorrelId only where the id fits', () => {
    const correlIdOf = (correlationId) => put({ headers: { correlationId } }).md.CorrelId;
    assert.deepEqual(correlIdOf(Buffer.from([0, 255])), idOf([0, 255]));
    assert.deepEqual(correlIdOf(ALL_BYTES.subarray(0, 24)), ALL_BYTES.subarray(0, 24));
    assert.equal(correlIdOf('é'.repeat(13)), undefined);
  });

  it('keeps a reply-to queue that MQ could not name out of the descriptor', () => {
    const headers = { replyTo: { kind: 'queue', name: 'an Amlen queue' } };
    const back = roundTrip({ headers });
    assert.deepEqual([back.mqmd.ReplyToQ, back.mqmd.MsgType, back.headers.replyTo], ['', 8, headers.replyTo]);
  });

  it('without an RFH2 puts the body itself, and fills the descriptor', () => {
    const body = { type: 'text', data: Buffer.from('plain') };
    const { md, data } = put(
      { body, headers: { correlationId: 'c', priority: 9 }, properties: [string('k', 'v')] },
      { rfh2: false },
    );
    assert.equal(data, body.data);
    assert.deepEqual([md.Format, md.CodedCharSetId, md.Priority, md.CorrelId], ['MQSTR', 1208, 9, idOf('c')]);
    assert.equal(read(asGot({ md, data })).headers.correlationId, 'c');
  });

  it('lets mqmd outrank the headers, but not the body or persistence', () => {
    const headers = { priority: 1, correlationId: 'old', expiresAt: NOW, replyTo: topic('old') };
    const mqmd = {
      Priority: 8,
      CorrelId: Buffer.from('new'),
      Expiry: -1,
      ReplyToQ: 'R',
      MsgType: 2,
      Format: 'X',
      Persistence: 0,
    };
    const back = roundTrip({ headers, mqmd });
    assert.deepEqual([back.body.type, back.persistent], ['text', true]);
    const { priority, correlationId, expiresAt, replyTo } = back.headers;
    assert.deepEqual([priority, correlationId, expiresAt, replyTo.name], [8, 'new', undefined, 'R']);
  });

  it('passes on a whole descriptor from MQ', () => {
    const raw = rawOf({ MsgType: 1, ReplyToQ: 'R', ReplyToQMgr: 'QM2', Encoding: 546 }, 'body');
    const { md, keepContext } = put(read(raw), { rfh2: false, replyToQueue: 'UNUSED' });
    assert.deepEqual([{ ...md, BackoutCount: 0 }, keepContext], [raw.md, true]);
  });

  it('refuses values that MQ would cut or reject, by name', () => {
    for (const [field, value] of [
      ['Priority', 10],
      ['Priority', '4'],
      ['Expiry', 0],
      ['MsgType', 0],
      ['Report', 2 ** 31],
      ['Feedback', null],
      ['MsgId', Buffer.alloc(25)],
      ['CorrelId', 'text'],
      ['ReplyToQ', 'Q'.repeat(49)],
      ['ReplyToQMgr', 'a b'],
      ['PutApplName', 'é'.repeat(15)],
      ['UserIdentifier', 'a\0'],
      ['Priorty', 1],
      ['constructor', 1],
    ]) {
      assert.throws(() => put({ mqmd: { [field]: value } }), isFault('message', new RegExp(field)));
    }
    assert.throws(() => put({ headers: { priority: 10 } }), isFault('message', /priority/));
  });
});

describe('request and reply', () => {
  describe('from an MQ requester', () => {
    const request = (md) =>
      read(rawOf({ MsgType: 1, ReplyToQ: 'R', ReplyToQMgr: 'QM2', CorrelId: idOf([9, 0, 255]), ...md }))
        .headers;
    const echoed = ({ correlationId }, options) =>
      put({ headers: { correlationId: Buffer.from(correlationId) } }, options).md.CorrelId;

    it("answers with the request's MsgId", () => {
      assert.deepEqual(request().replyTo, { kind: 'queue', name: 'R', queueManager: 'QM2' });
      for (const options of [{}, { rfh2: false }, { replyToQueue: 'REPLIES' }]) {
        assert.deepEqual(echoed(request(), options), idOf('the id'));
      }
      assert.deepEqual(echoed(request({ MsgType: 8 })), idOf('the id'));
    });

    it('answers with its CorrelId under MQRO_PASS_CORREL_ID', () => {
      assert.deepEqual(echoed(request({ Report: 64 })), idOf([9, 0, 255]));
    });
  });

  describe('from an MQTT requester', () => {
    const LONG = Buffer.concat([ALL_BYTES, Buffer.alloc(3)]);
    const REPLIES = { kind: 'queue', name: 'REPLIES' };
    let requests;
    beforeEach(() => (requests = new PendingRequests()));

    function ask(correlationId, replyTopic = 'answers') {
      const converted = convert(
        { headers: { correlationId, replyTo: topic(replyTopic) } },
        { replyToQueue: 'REPLIES' },
      );
      requests.remember(converted.request.msgId, converted.request);
      return asGot(converted.put);
    }
    function hear(raw) {
      const { headers, replyTopic } = read(raw, { input: REPLIES, requests });
      return [headers.correlationId, replyTopic];
    }
    const plainReply = ({ md }) => rawOf({ MsgType: 2, CorrelId: md.MsgId });

    for (const [responder, reply] of Object.entries({
      'copies MsgId to CorrelId': plainReply,
      'honours the report options': ({ md }) =>
        rawOf({ MsgType: 2, CorrelId: md.Report & 64 ? md.CorrelId : md.MsgId }),
      'puts the same descriptor back': ({ md }) => rawOf({ ...md, Format: 'MQSTR' }),
      'echoes JMSCorrelationID': (request) =>
        withFolders([`<jms><Cid>${read(request).headers.correlationId}</Cid></jms>`]),
    })) {
      it(`restores the request, each time the reply is read, if the responder ${responder}`, () => {
        for (const correlationId of [undefined, 'short', LONG]) {
          const answer = reply(ask(correlationId));
          assert.deepEqual([hear(answer), hear(answer)], Array(2).fill([correlationId, 'answers']));
        }
      });
    }

    it('sends plain and JMS responders alike to the reply queue', () => {
      const { mqmd, headers, replyTopic } = read(ask('c'), { requests });
      assert.deepEqual(
        [mqmd.MsgType, mqmd.ReplyToQ, headers.replyTo.name, replyTopic],
        [1, 'REPLIES', 'REPLIES', undefined],
      );
    });

    it('tells apart requesters with the same correlation data', () => {
      const replies = [ask('1', 'a'), ask('1', 'b')].map(plainReply);
      assert.deepEqual(replies.map(hear), [
        ['1', 'a'],
        ['1', 'b'],
      ]);
    });

    it('restores up to 16 bytes of correlation data after a restart', () => {
      const replies = [Buffer.alloc(16), 'short', undefined].map((data) => plainReply(ask(data)));
      requests = new PendingRequests();
      assert.deepEqual(replies.map(hear), [
        [Buffer.alloc(16), undefined],
        ['short', undefined],
        [undefined, undefined],
      ]);
    });

    it('leaves other messages alone', () => {
      assert.equal(convert({}, { replyToQueue: 'REPLIES' }).request, undefined);
      assert.equal(
        put({ headers: { correlationId: 'c', replyTo: QUEUE } }, { replyToQueue: 'REPLIES' }).md.ReplyToQ,
        'Q',
      );
    });
  });

  describe('pending requests', () => {
    function remaining(limits, ageOfLast = 0) {
      let now = 0;
      const requests = new PendingRequests(limits, () => now);
      for (const name of 'abc') {
        now += 10;
        requests.remember(idOf(name), { correlationId: Buffer.from('12'), replyTopic: 'abc' });
      }
      now += ageOfLast;
      return [...'abc'].filter((name) => requests.find(idOf(name))).join('');
    }

    it('forgets the oldest beyond its count, its bytes and its age', () => {
      assert.equal(remaining({}), 'abc');
      assert.equal(remaining({ count: 2 }), 'bc');
      assert.equal(remaining({ bytes: 9 }), 'c');
      assert.equal(remaining({ ageMs: 100 }, 90), 'bc');
    });
  });
});
