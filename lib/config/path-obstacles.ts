// What keeps an input's outputs and its acknowledgement from being one commit.
import { quote } from '../common/diagnostics';
import type { Explanation } from '../common/errors';
import { capabilitiesOf, USE_CLIENT, usesMqtt } from './capabilities';
import { chainedBatches, collects, groupsMessages, sharedCollector } from './collector-obstacles';
import type { FlowNode } from './graph';
import { actsAfterCommit, nodesFrom, writersAmong, type InputPath, type Writer } from './input-path';
import { isDynamicCall } from './origins';
import type { Plan, PlannedEnd } from './plan';
import { isVariable } from './schemas/fields';
import { DUPLICATE_NODE, GET_NODE, REQUEST_NODE } from './schemas/node-types';
import { describeNode } from './wiring';

type Check = (plan: Plan, path: InputPath) => Explanation | undefined;

const writersOf = ({ targets }: InputPath): Writer[] => targets.flatMap(({ writers }) => writers);

/** The in-node and the out-nodes, as far as they are on MQ. */
export const mqEndsOf = (path: InputPath): PlannedEnd<unknown>[] =>
  [path.reader, ...writersOf(path)].filter(({ side }) => side === 'mq');

function firstOf<T>(
  items: Iterable<T>,
  check: (item: T) => Explanation | undefined,
): Explanation | undefined {
  for (const item of items) {
    const found = check(item);
    if (found) return found;
  }
  return undefined;
}

const checkGets: Check = ({ readers }, { reader, nodes }) => {
  const getter = [reader.node, ...nodes].find(({ id, type }) => type === GET_NODE && readers.has(id));
  if (!getter) return undefined;
  const reason = `${describeNode(getter)} commits each message that it gets separately`;
  return { code: 'GET_ON_DEMAND', reason, cure: 'For exactly once, read that queue with an mq-in.' };
};

const checkEnds: Check = (_, path) => {
  const name = describeNode((path.rule ?? path.reader).node);
  if (path.targets.length === 0) {
    const cure =
      'Wire an mq-out or an amlen-out after it. Only what those send can be committed with its source.';
    return { code: 'NO_OUT_NODE', reason: `no out-node follows ${name}`, cure };
  }
  if (mqEndsOf(path).length > 0) return undefined;
  const cure = "Pass the messages through an MQ queue, as it is MQ's commit that decides.";
  return { code: 'NO_MQ_END', reason: `${name} neither reads from MQ nor writes to it`, cure };
};

const checkTransactions: Check = (_, path) => {
  const end = mqEndsOf(path).find((one) => !capabilitiesOf(one).transactions);
  if (!end) return undefined;
  const reason = `${describeNode(end.node)} reaches MQ over AMQP, which has no transactions there`;
  return { code: 'NO_TRANSACTIONS', reason, cure: `For exactly once, ${USE_CLIENT}.` };
};

const checkSource: Check = (_, { reader, rule, sourceKind }) => {
  const { node, settings } = rule ?? reader;
  const name = describeNode(reader.node);
  if (sourceKind !== 'queue' && !settings.durable) {
    const reason = `the subscription of ${describeNode(node)} is not durable`;
    return { code: 'NOT_DURABLE', reason, cure: 'Tick its Durable.' };
  }
  if (usesMqtt(sourceKind, reader) && reader.settings.qos === 0)
    return { code: 'SOURCE_QOS_0', reason: `${name} subscribes at QoS 0`, cure: 'Set its QoS to 1.' };
  if (reader.side !== 'mq' || reader.settings.concurrency === 1) return undefined;
  const reason = `${name} has several units of work, but all commits pass through one state message`;
  return { code: 'CONCURRENT_READS', reason, cure: 'Set its Concurrency to 1.' };
};

const checkBrokers: Check = (_, { reader, sourceKind, targets }) => {
  const writers = targets.flatMap(({ protocol, writers }) => (protocol === 'mqtt' ? writers : []));
  return firstOf([...(usesMqtt(sourceKind, reader) ? [reader] : []), ...writers], (end) => {
    const broker = `the broker of ${describeNode(end.node)}`;
    if (end.lacksQos2)
      return {
        code: 'BROKER_MAX_QOS_1',
        reason: `${broker} is set to QoS 1 at most`,
        cure: 'Set its Highest QoS to 2, if it has that.',
      };
    if (!end.exactClientId) return undefined;
    const reason = `${broker} has an exact client id, and exactly once needs a second session`;
    return { code: 'EXACT_CLIENT_ID', reason, cure: 'Clear its "Use exactly this ID".' };
  });
};

function checkNode(
  plan: Plan,
  node: FlowNode,
  path: InputPath,
  all: readonly FlowNode[],
): Explanation | undefined {
  if (node.type === DUPLICATE_NODE) {
    const cure = 'Remove it, and wire an out-node for each copy. They must all write to one server.';
    return { code: 'DUPLICATE_ON_PATH', reason: `${describeNode(node)} commits its copies separately`, cure };
  }
  if (node.type === REQUEST_NODE) {
    const reason = `${describeNode(node)} commits its request before the message is through, so a retry repeats it`;
    const cure = 'Put the request with an mq-out, and read the replies with a second rule.';
    return { code: 'REQUEST_ON_PATH', reason, cure };
  }
  if (isDynamicCall(node)) {
    const reason = `${describeNode(node)} takes its target from each message, so the out-nodes are not known`;
    return { code: 'DYNAMIC_LINK_CALL', reason, cure: 'Give it a fixed target.' };
  }
  return chainedBatches(plan, node, all) ?? sharedCollector(plan, node, path);
}

const checkNodes: Check = (plan, path) => {
  // Messages wait for a disabled node only on their way to a commit.
  const nodes = [...path.nodes].filter(({ id, disabled }) => !disabled || plan.graph.leadsToAnyCommit(id));
  return firstOf(nodes, (node) => checkNode(plan, node, path, nodes));
};

/** The source's message is gone with the commit, so nothing would repeat what a crash cuts short after it. */
const checkAfterCommit: Check = (plan, path) => {
  const { graph } = plan;
  const cure =
    'Leave only nodes such as debug after it, and do the rest in a flow that reads the destination.';
  return firstOf(writersOf(path), (writer) => {
    const name = describeNode(writer.node);
    if (actsAfterCommit(plan, writer))
      return { code: 'OUTPUT_AFTER_COMMIT', reason: `the flow goes on after ${name} has committed`, cure };
    const complete = graph
      .completeNodesOf(writer.node.id)
      .flatMap((id) => graph.nodes.get(id) ?? [])
      .find(({ id, disabled }) => !disabled && graph.leadsToEffect(id));
    if (!complete) return undefined;
    const reason = `${describeNode(complete)} goes on after ${name} has committed`;
    return { code: 'COMPLETE_AFTER_COMMIT', reason, cure };
  });
};

/** The editor cannot tell which server a variable names. */
const checkVariables: Check = (_, path) => {
  const end = [path.reader, ...writersOf(path)].find(({ server }) => isVariable(server));
  if (!end) return undefined;
  const reason = `the server of ${describeNode(end.node)} is ${end.server}, which is not set`;
  return { code: 'VARIABLE_NOT_SET', reason, cure: 'Define that environment variable.' };
};

/** The nodes after each of a rule's outputs, if it reads a broker and each message goes to one queue manager. */
function outputsToOneQueueManager(plan: Plan, { reader, rule, beside }: InputPath): FlowNode[][] | undefined {
  if (!rule || reader.side !== 'amlen') return undefined;
  const besideIds = beside.map(({ id }) => id);
  const outputs = Array.from({ length: rule.settings.outputs }, (_, port) =>
    nodesFrom(plan, [...(rule.node.wires[port] ?? []), ...besideIds]),
  );
  const hasOne = (nodes: FlowNode[]): boolean => {
    const writers = writersAmong(plan, nodes);
    return (
      writers.every(({ side }) => side === 'mq') && new Set(writers.map(({ server }) => server)).size === 1
    );
  };
  return outputs.length > 1 && outputs.every(hasOne) ? outputs : undefined;
}

const checkTargets: Check = (plan, path) => {
  const [first, ...others] = path.targets;
  if (!first || others.length === 0) return undefined;
  const name = describeNode(first.writers[0].node);
  const elsewhere = others.find(({ server }) => server !== first.server);
  if (!elsewhere) {
    const names = new Set(path.targets.map(({ writers }) => describeNode(writers[0].node)));
    const reason = `topics go over MQTT and queues over the native protocol, through ${[...names].join(' and ')}`;
    return { code: 'SEVERAL_PROTOCOLS', reason, cure: "Set the broker's protocol to native." };
  }
  const outputs = outputsToOneQueueManager(plan, path);
  if (!outputs) {
    const reason = `${name} and ${describeNode(elsewhere.writers[0].node)} write through different configuration nodes`;
    const copy =
      'Make the copy in a second rule or flow, which reads the destination or has a subscription of its own.';
    const isSameSide = elsewhere.writers[0].side === first.writers[0].side;
    const cure = isSameSide ? `${copy} Or give them the same configuration node.` : copy;
    return { code: 'SEVERAL_SERVERS', reason, cure };
  }
  // The outputs take turns, so their batches interleave, and Amlen acknowledges only all up to one message.
  const batcher = outputs.flat().find((node) => groupsMessages(node) && !node.disabled);
  if (batcher && !usesMqtt(path.sourceKind, path.reader)) {
    const reason = `the batches of ${describeNode(batcher)} interleave with another output's, and the native protocol acknowledges only in order`;
    return {
      code: 'BATCHES_INTERLEAVE',
      reason,
      cure: 'Give the rule one output, or read a topic over MQTT.',
    };
  }
  const isShared = (node: FlowNode): boolean => outputs.filter((nodes) => nodes.includes(node)).length > 1;
  const join = outputs.flat().find((node) => collects(node) && !node.disabled && isShared(node));
  if (!join) return undefined;
  const reason = `${describeNode(join)} collects the messages of more than one output`;
  return { code: 'JOIN_ACROSS_OUTPUTS', reason, cure: `Give each output a ${join.type} node of its own.` };
};

const checkQos: Check = (_, { targets }) => {
  const writer = targets
    .flatMap(({ protocol, writers }) => (protocol === 'mqtt' ? writers : []))
    .find(({ settings: { qos } }) => qos === 0 || qos === 1);
  if (!writer) return undefined;
  const reason = `${describeNode(writer.node)} publishes at QoS ${writer.settings.qos}`;
  return { code: 'DESTINATION_QOS_LOW', reason, cure: 'Set its QoS to 2, or leave it blank.' };
};

const CHECKS = [
  checkGets,
  checkEnds,
  checkTransactions,
  checkSource,
  checkBrokers,
  checkAfterCommit,
  checkNodes,
  checkVariables,
  checkTargets,
  checkQos,
];

/** The first obstacle that a state queue would not cure. */
export const obstacleOn: Check = (plan, path) => firstOf(CHECKS, (check) => check(plan, path));

export const NO_STATE_QUEUE = 'NO_STATE_QUEUE';

export const missingStateQueue: Check = (plan, path) => {
  const ends = mqEndsOf(path).filter(({ stateQueue }) => !stateQueue);
  const nameOf = ({ server, node, queueManager }: PlannedEnd<unknown>): string => {
    const connection = plan.graph.nodes.get(server);
    if (!connection) return `the connection of ${describeNode(node)}`;
    // The editor labels a connection that has no name by its queue manager, and never shows its id.
    return connection.saved.name ? describeNode(connection) : `the mq-connection to ${quote(queueManager)}`;
  };
  const names = [...new Set(ends.map(nameOf))];
  if (names.length === 0) return undefined;
  const [verb, place] = names.length > 1 ? ['have', 'each'] : ['has', 'that'];
  return {
    code: NO_STATE_QUEUE,
    reason: `${names.join(' and ')} ${verb} no state queue`,
    cure: `Have a local queue defined for the bridge alone, and name it as State queue on ${place} connection.`,
  };
};
