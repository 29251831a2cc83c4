/** The process behind queue-manager.js, which describes these commands. */
const { MQC } = require('../../dist/lib/mq/constants');
const { completeDescriptor } = require('../../dist/lib/mq/process/drivers/descriptor');
const { liveAsLongAsParent } = require('../../dist/lib/mq/process/lifeline');
const { stampDescriptor } = require('../../dist/sandbox/mq/descriptor');
const { runMqsc } = require('../../dist/sandbox/mq/mqsc/commands');
const { asRead } = require('../../dist/sandbox/mq/queue');
const { Refusal } = require('../../dist/sandbox/mq/refusal');
const { UnitOfWork } = require('../../dist/sandbox/mq/unit-of-work');
const { startSandbox } = require('../../dist/sandbox/sandbox');
const { Faults } = require('./sandbox-faults');

const CONTEXT_FIELDS = [
  'UserIdentifier',
  'AccountingToken',
  'ApplIdentityData',
  'PutApplType',
  'PutApplName',
  'PutDate',
  'PutTime',
  'ApplOriginData',
];

const faults = new Faults();
const collectors = [];
let manager;
let sandbox;

/** Skips the authority checks and the limit on a unit of work, which are there for the code under test. */
function putAll(messages, defaults, put) {
  const work = new UnitOfWork();
  try {
    for (const { data, md = {}, retain = false } of messages) {
      const given = completeDescriptor({ Format: typeof data === 'string' ? 'MQSTR' : '', ...md });
      const options = CONTEXT_FIELDS.some((field) => field in md) ? MQC.MQPMO_SET_ALL_CONTEXT : 0;
      const context = { options, defaults, user: 'test', applName: 'test', queueManager: manager.name };
      put(work, { md: stampDescriptor(given, context), data: Buffer.from(data) }, retain);
    }
    work.commit();
  } finally {
    work.back();
  }
}

function takeFrom(queue, max = Infinity) {
  const work = new UnitOfWork();
  const taken = [];
  for (let entry = queue.find(); entry && taken.length < max; entry = queue.find()) {
    work.get(queue, entry);
    taken.push(asRead(entry));
  }
  work.commit();
  return taken;
}

function withoutTopicHeader({ md, data }) {
  const isBigEndian = (md.Encoding & MQC.MQENC_INTEGER_MASK) === MQC.MQENC_INTEGER_NORMAL;
  const integer = (offset) => (isBigEndian ? data.readInt32BE(offset) : data.readInt32LE(offset));
  const folder = data.toString('utf8', 40, integer(8));
  return {
    topic: /<Top>(.*)<\/Top>/s
      .exec(folder)[1]
      .replaceAll('&lt;', '<')
      .replaceAll('&gt;', '>')
      .replaceAll('&amp;', '&'),
    retained: folder.includes('<Ret '),
    md: { ...md, CodedCharSetId: integer(16), Format: data.toString('latin1', 20, 28).trim() },
    data: data.subarray(integer(8)),
  };
}

const commands = {
  async start(options) {
    await liveAsLongAsParent();
    sandbox = await startSandbox({
      ...options,
      intercept: faults.intercept,
    });
    manager = sandbox.queueManager;
    return { mqPort: sandbox.mqPort, amlenPort: sandbox.amlenPort };
  },
  put(name, messages) {
    const queue = manager.resolveQueue(name);
    putAll(messages, queue.attributes, (work, message) => {
      const obstacle = queue.obstacleTo(message.data.length);
      if (obstacle) throw new Refusal(obstacle);
      work.put(queue, message);
    });
  },
  publish: (topic, messages) =>
    putAll(messages, { DEFPRTY: 0, DEFPSIST: 'NO' }, (work, message, retain) =>
      manager.topics.publish(topic, message, retain, work, Infinity),
    ),
  browse: (name) => manager.resolveQueue(name).browse(),
  take: (name, max) => takeFrom(manager.resolveQueue(name), max),
  depth: (name) => manager.resolveQueue(name).depth,
  mqsc: (text) => runMqsc(manager, text),
  subscriptions: () =>
    [...manager.topics.subscriptions]
      .filter((subscription) => !collectors.includes(subscription))
      .map(({ queue, ...rest }) => ({ ...rest, queue: queue.name, depth: queue.depth })),
  subscribe: (filter) =>
    collectors.push(manager.createSubscription({ name: '', filter, level: 1, durable: false }, false)) - 1,
  collect: (id) => takeFrom(collectors[id].queue).map(withoutTopicHeader),
  unsubscribe: (id) => manager.removeSubscription(collectors[id]),
  connections: () =>
    [...faults.peers]
      .filter(({ connection, socket }) => connection && !socket.destroyed)
      .map(({ connection: { options, handles, work } }) => ({
        pid: options.pid,
        options,
        objects: [...handles.objects.values()].map(({ kind, name, options }) => ({ kind, name, options })),
        uncommitted: work.size,
      })),
  calls: () => faults.calls,
  restrict: (restrictions = {}) => void (manager.security.restrictions = restrictions),
  inject: (fault) => faults.add(fault),
  hits: (id) => faults.all[id].hits,
  removeFault: (id) => faults.remove(id),
  clearFaults: () => faults.all.forEach((_fault, id) => faults.remove(id)),
  dropConnections: () => faults.dropAll(),
  amlenDepth(name) {
    if (!sandbox.amlen.queues.has(name)) throw new Error(`there is no Amlen queue ${name}`);
    return sandbox.amlen.queues.get(name).depth;
  },
  defineAmlenQueue: (name, maxMessages) => sandbox.amlen.defineQueue(name, maxMessages),
  amlenSubscriptions: () =>
    [...sandbox.amlen.topics.subscriptions]
      .filter(({ protocol, durable }) => protocol === 'native' || durable)
      .map(({ protocol, clientId, name, filter, durable, backlog }) => ({
        protocol,
        clientId,
        name,
        filter,
        durable,
        depth: backlog.depth,
      })),
  limitAmlenSubscriptions: (maxMessages) => void (sandbox.amlen.topics.policy.maxMessages = maxMessages),
  dropAmlenConnections: () => sandbox.dropAmlenConnections(),
};

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ id, value: await commands[command](...args) });
  } catch (error) {
    process.send({ id, error: { message: `${command}: ${error.message}`, mqrc: error.mqrc } });
  }
});
