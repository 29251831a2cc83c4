const { Fault } = require('../../dist/lib/common/errors');
const { readConnection } = require('../../dist/lib/config/schemas/connection');
const { writeDlh, writeRfh2 } = require('../../dist/lib/connectors/mq/codec/headers');
const { DeadLetters } = require('../../dist/lib/connectors/mq/dead-letters');

const BIG_EBCDIC = { encoding: 273, ccsid: 500 };
const BIG_UTF8 = { encoding: 273, ccsid: 1208 };
/** "Größe 4711" in CCSID 273. */
const EBCDIC_TEXT = Buffer.from('c7996aa18540f4f7f1f1', 'hex');
const id = (text) => Buffer.concat([Buffer.from(text)], 24);

const CONTEXT = {
  UserIdentifier: 'payroll',
  AccountingToken: Buffer.alloc(32, 7),
  ApplIdentityData: 'who',
  PutApplType: 2,
  PutApplName: 'CICS1',
  PutDate: '20200102',
  PutTime: '03040506',
  ApplOriginData: 'here',
};

const withRfh2 = (folders, data, labels = { format: 'MQSTR', ...BIG_UTF8 }) => ({
  md: { Format: 'MQHRF2', Encoding: 273 },
  data: Buffer.concat([writeRfh2(folders, labels, BIG_UTF8), Buffer.from(data)]),
});

const jms = withRfh2(
  ['<mcd><Msd>jms_text</Msd></mcd>', "<usr><town>Köln</town><n dt='i8'>9007199254740993</n></usr>"],
  EBCDIC_TEXT,
  { format: 'MQSTR', encoding: 273, ccsid: 273 },
);

/** Messages that a conversion would change. */
const ORIGINALS = [
  { data: EBCDIC_TEXT, md: { Format: 'MQSTR', CodedCharSetId: 273, Encoding: 785, ...CONTEXT } },
  { ...jms, md: { ...jms.md, MsgType: 1, ReplyToQ: 'REPLIES', CorrelId: id('c'), Report: 0x40, ...CONTEXT } },
  withRfh2(['<mcd><Msd>jms_map</Msd></mcd>'], `<map><elt  name='a' dt="i4">1</elt></map>`),
  { data: Buffer.from([0, 255, 1]), md: { Format: 'MQIMS', Persistence: 0, MsgId: id('same') } },
  { data: Buffer.from([0xff]), md: { Format: 'MQSTR', MsgId: id('same') } },
  { data: Buffer.alloc(0) },
  { data: 'damaged', md: { Format: 'MQHRF2' } },
  { data: 'first', md: { GroupId: id('group'), MsgSeqNumber: 1, MsgFlags: 8 } },
  { data: 'last', md: { GroupId: id('group'), MsgSeqNumber: 2, MsgFlags: 24 } },
  { data: 'seg', md: { GroupId: id('long'), MsgFlags: 2 } },
  { data: 'ment', md: { GroupId: id('long'), Offset: 3, MsgFlags: 6 } },
];

/** As a queue manager on z/OS writes one. */
function deadLetter(queue, text, { md, queueManager = '', reason = 2053 } = {}) {
  const dlh = { Reason: reason, DestQName: queue, DestQMgrName: queueManager, ...CONTEXT };
  const header = writeDlh(dlh, { format: 'MQSTR', ...BIG_UTF8 }, BIG_EBCDIC);
  return {
    data: Buffer.concat([header, Buffer.from(text)]),
    md: { Format: 'MQDEAD', Encoding: 273, CodedCharSetId: 500, ...md },
  };
}

/** What a rule on `queue` puts for a message, once MQ has refused its first `refusals` ways. */
async function deadLetterOfRule(raw, queue, { isBackoutQueue = false, refusals = 0 } = {}) {
  let last;
  const session = {
    queueManager: 'QM1',
    put: async ([put]) => ((last = put), { failure: refusals-- > 0 ? { mqrc: 2030 } : undefined }),
  };
  const why = new Fault('message', 'TEST', 'no good', 'Mend it.');
  await new DeadLetters(session, { kind: 'queue', name: queue }).put(raw, {
    target: 'DEAD',
    isBackoutQueue,
    reason: 2362,
    why,
  });
  return { md: last.md, data: last.data };
}

const connectionOf = (mq, more) => ({
  id: 'qm',
  type: 'mq-connection',
  driver: 'sandbox',
  connectionName: mq.connectionName,
  ...more,
});

const targetOf = (mq, more) => ({
  settings: readConnection(connectionOf(mq, more), {}).settings,
  secrets: {},
});

let count = 0;

/** Defines a queue for each of these attributes, and gives their names. */
async function newQueues(mq, ...attributes) {
  const names = attributes.map(() => `Q${++count}`);
  await mq.mqsc(names.map((name, at) => `DEFINE QLOCAL(${name}) ${attributes[at]}`).join('\n'));
  return names;
}

const textsOn = async (mq, queue) => (await mq.browse(queue)).map(({ data }) => String(data));

module.exports = {
  CONTEXT,
  ORIGINALS,
  connectionOf,
  deadLetter,
  deadLetterOfRule,
  id,
  newQueues,
  targetOf,
  textsOn,
  withRfh2,
};
