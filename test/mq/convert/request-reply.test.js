const assert = require('node:assert/strict');
const { PendingRequests } = require('../../../dist/lib/mq/pending-requests');
const { ALL_BYTES, idOf, rawOf } = require('../samples');
const { QUEUE, asGot, convert, put, read, topic, withFolders } = require('./support');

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
