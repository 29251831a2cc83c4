/** Run by mq-drivers.test.js, as a driver blocks its thread. Sends what MQ answered to a series of verbs. */
const { pcfCommand, pcfValue, readPcf, writePcf } = require('../../dist/lib/connectors/mq/codec/pcf');
const {
  COMMAND_QUEUE,
  DEFAULT_MODEL_QUEUE,
  PCF,
} = require('../../dist/lib/connectors/mq/codec/pcf-constants');
const { MQC } = require('../../dist/lib/connectors/mq/constants');
const { completeDescriptor } = require('../../dist/lib/connectors/mq/codec/mqmd');
const { loadIbmmqDriver } = require('../../dist/lib/connectors/mq/process/drivers/ibmmq');
const { loadSandboxDriver } = require('../../dist/sandbox/driver/driver');
const { expectOk } = require('../../dist/lib/connectors/mq/process/drivers/verbs');

const UNUSED = ['ccdtUrl', 'cipherSpec', 'keyRepository', 'user', 'token'];

function walk(verbs, connectionName) {
  const login = { queueManager: 'QM2', channel: 'DEV.APP.SVRCONN', connectionName, applName: 'test' };
  const blanks = Object.fromEntries(UNUSED.map((name) => [name, '']));
  expectOk(
    'MQCONNX',
    verbs.connect({ ...blanks, ...login, options: MQC.MQCNO_CLIENT_BINDING, maxMsgLength: 1 << 20 }),
  );
  const open = (name, options, more) =>
    verbs.open({ type: MQC.MQOT_Q, name, queueManager: '', options, ...more });
  const put = ({ value }, data, md) =>
    verbs.put(value, MQC.MQPMO_NO_SYNCPOINT, completeDescriptor(md), Buffer.from(data));

  const replies = open(DEFAULT_MODEL_QUEUE, MQC.MQOO_INPUT_EXCLUSIVE, { dynamicName: 'WALK.*' });
  const commands = open(COMMAND_QUEUE, MQC.MQOO_OUTPUT);
  function send(id, command, ...parameters) {
    const data = writePcf(pcfCommand(command, parameters), { encoding: 546, ccsid: 1208 });
    put(commands, data, {
      Format: 'MQADMIN',
      Encoding: 546,
      Persistence: 0,
      MsgId: Buffer.alloc(24, id),
      ReplyToQ: replies.name,
    });
  }
  function replyTo(id) {
    const buffer = Buffer.alloc(4096);
    const wanted = {
      options: MQC.MQGMO_WAIT | MQC.MQGMO_NO_SYNCPOINT,
      waitMs: 30_000,
      correlId: Buffer.alloc(24, id),
    };
    const { md, length } = expectOk('MQGET', verbs.get(replies.value, wanted, buffer)).value;
    return readPcf(buffer.subarray(0, length), { ccsid: md.CodedCharSetId });
  }
  const name = { id: PCF.MQCA_TOPIC_NAME, value: 'NEWS' };
  send(
    1,
    PCF.MQCMD_CREATE_TOPIC,
    name,
    { id: PCF.MQCA_TOPIC_STRING, value: 'né' },
    { id: PCF.MQCA_CLUSTER_NAME, value: 'DEMO' },
  );
  send(2, PCF.MQCMD_INQUIRE_TOPIC, name);

  const work = open('WORK', MQC.MQOO_OUTPUT | MQC.MQOO_BIND_NOT_FIXED);
  const far = open('DEV.QUEUE.1', MQC.MQOO_OUTPUT, { queueManager: 'EARTH' });
  return {
    replyQueue: replies.name.replace(/[0-9A-F]{16}$/, '*'),
    topicString: pcfValue(replyTo(2), PCF.MQCA_TOPIC_STRING),
    created: replyTo(1).reason,
    published: put(open('né/w', MQC.MQOO_OUTPUT, { type: MQC.MQOT_TOPIC }), 'news').mqrc,
    opened: [work.resolved, far.resolved],
    hosts: [put(work, 'a'), put(work, 'b'), put(far, 'c', { ReplyToQ: 'BACK' })].map(
      ({ resolved }) => resolved.queueManager,
    ),
    unknown: open('Q', MQC.MQOO_OUTPUT, { queueManager: 'NOWHERE' }).mqrc,
  };
}

async function main([driver, connectionName]) {
  const verbs = (driver === 'ibmmq' ? loadIbmmqDriver() : await loadSandboxDriver())();
  process.send(walk(verbs, connectionName), () => process.exit());
}

void main(process.argv.slice(2));
