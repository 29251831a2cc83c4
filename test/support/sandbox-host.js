/** The process behind queue-manager.js, which describes these commands. */
const { MQC } = require('../../dist/lib/connectors/mq/constants');
const { liveAsLongAsParent } = require('../../dist/lib/connectors/mq/process/child-setup');
const { CHANGES } = require('../../dist/sandbox/mq/pcf/changes');
const { userProperties } = require('../../dist/sandbox/mq/properties');
const { startSandbox } = require('../../dist/sandbox/sandbox');
const { Faults } = require('./sandbox-faults');
const { putAll, putOn, takeFrom } = require('./sandbox-messages');

const faults = new Faults();
const collectors = [];
const pcfLog = [];
let sandbox;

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

/** New queue managers come only with MQSC. */
function logPcf() {
  for (const { name, commandServer } of sandbox.queueManagers.all)
    commandServer.onCommand = ({ command, parameters }) => pcfLog.push({ on: name, command, parameters });
}

const pcfCommands = ({ name }) =>
  pcfLog.filter(({ on }) => on === name).map(({ command, parameters }) => ({ command, parameters }));

/** Each is given its queue manager first. */
const managerCommands = {
  put: putOn,
  publish: (manager, topic, messages) =>
    putAll(manager, messages, manager.tree.putDefaults(topic), (work, message, retain) =>
      manager.topics.publish(topic, message, retain, work, Infinity),
    ),
  browse: (manager, name) => manager.localQueue(name).browse(),
  properties: (manager, name) => manager.localQueue(name).browse().map(userProperties),
  take: (manager, name, max) => takeFrom(manager.localQueue(name), max),
  depth: (manager, name) => manager.localQueue(name).depth,
  mqsc(manager, text) {
    const skipped = sandbox.queueManagers.run(text, manager.name);
    logPcf();
    return skipped;
  },
  definition: (manager, type, name = '') => manager.catalogue.get(type, name)?.attributes,
  subscriptions: (manager) =>
    [...manager.topics.subscriptions]
      .filter((subscription) => !collectors.includes(subscription))
      .map(({ name, filter, level, durable, inUse, queue }) => ({
        name,
        filter,
        level,
        durable,
        inUse,
        queue: queue.name,
        depth: queue.depth,
      })),
  subscribe: (manager, filter) =>
    collectors.push(manager.topics.subscribe({ name: '', filter, level: 1, durable: false }, false)) - 1,
  collect: (_manager, id) => takeFrom(collectors[id].queue).map(withoutTopicHeader),
  unsubscribe: (manager, id) => manager.topics.unsubscribe(collectors[id]),
  restrict: (manager, restrictions = {}) => void (manager.security.restrictions = restrictions),
  quiesce: (manager, isQuiescing = true) => void (manager.isQuiescing = isQuiescing),
  commandServer: (manager, isRunning) => manager.commandServer.setRunning(isRunning),
  extendedReplies: (manager, isOn) => void (manager.commandServer.isExtended = isOn),
  queueNames: (manager) => manager.catalogue.all('QLOCAL').map(({ name }) => name),
  clusterState: (manager, topicName, state) => manager.tree.forceState(topicName, state),
  pcfCommands,
  pcfChanges: (manager) => pcfCommands(manager).filter(({ command }) => CHANGES.has(command)).length,
};

const commands = {
  async start({ mqsc, ...options }) {
    liveAsLongAsParent();
    sandbox = await startSandbox({ ...options, mqsc: [mqsc], intercept: faults.intercept });
    logPcf();
    return { mqPort: sandbox.mqPort, amlenPort: sandbox.amlenPort, amqpPort: sandbox.amqpPort };
  },
  on: (name, command, ...args) => managerCommands[command](sandbox.queueManagers.named(name), ...args),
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
  amlenBranches: () => sandbox.amlen.branches.inDoubt,
  decideAmlenBranch: (xid, outcome) => sandbox.amlen.branches.decide(xid, outcome),
  dropAmqpConnections: () => sandbox.dropAmqpConnections(),
  dropAmlenConnections: () => sandbox.dropAmlenConnections(),
};

process.on('message', async ({ id, command, args }) => {
  try {
    process.send({ id, value: await commands[command](...args) });
  } catch (error) {
    process.send({
      id,
      error: { message: `${command === 'on' ? args[1] : command}: ${error.message}`, mqrc: error.mqrc },
    });
  }
});
