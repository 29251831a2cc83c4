// Refuses a flow in which the bridge cannot know when a node has finished with a message.
import { error, type Finding } from '../common/diagnostics';
import { capitalised } from '../common/words';
import type { Delay } from './function-code/late-sends';
import { readCode } from './function-code/reading';
import type { FlowNode } from './graph';
import { describeLink, type Origin } from './origins';
import type { Plan } from './plan';
import { copiesInFlightOf } from './schemas/duplicate';
import { describeNode, WIRES } from './wiring';

const PLACES: Record<Delay, string> = {
  callback: 'from a callback',
  promise: 'from a promise that it neither awaits nor returns',
  await: 'from an async function that it does not await',
  interval: 'from a setInterval that it never clears',
};

/** The code is never quoted, since it can hold secrets. */
function checkFunction(plan: Plan, node: FlowNode): Finding | undefined {
  const { lateSend } = readCode(node.saved.func);
  if (!lateSend) return undefined;
  const { line, delay } = lateSend;
  // A tap can lose nothing, but an endless interval keeps its message in flight even there.
  if (delay !== 'interval' && !plan.graph.leadsToEffect(node.id)) return undefined;
  const reason = `The ${describeNode(node)} sends on line ${line} ${PLACES[delay]}, so the bridge cannot know when it has finished with a message`;
  const add = 'add the line "node.done();" after the last send, and on every path that sends nothing.';
  const cure = delay === 'interval' ? `End it with clearInterval, and ${add}` : capitalised(add);
  return error('FUNCTION_NOT_FOLLOWED', reason, cure);
}

/** It calls `done` once it has written, and sends each reply as the last message that it got. */
function checkTcpRequest(
  plan: Plan,
  node: FlowNode,
  origin: Origin,
  all: readonly Origin[],
): Finding | undefined {
  const { out, server, port } = node.saved;
  if (out === 'immed' || !plan.graph.leadsToAnyCommit(node.id)) return undefined;
  const refusal = (cure: string): Finding => {
    const reason = `The ${describeNode(node)} gives each reply to the last message that it got, so it can be followed only with one message in flight`;
    return error('TCP_REQUEST_NOT_FOLLOWED', reason, cure);
  };
  const via = origin.unguaranteed.get(node);
  if (via && copiesInFlightOf(via.link.capacity) > 1)
    return refusal(`Set Capacity on ${describeLink(via)} to 2, which lets one copy out at a time.`);
  if (via) return undefined;
  if ((origin.window ?? 1) > 1)
    return refusal(`Set Max in flight on ${describeNode(origin.owner.node)} to 1.`);
  // It keeps the last message of each address, and a message can name its own.
  const isShared = server && port && all.some((other) => other !== origin && other.reached.has(node));
  return isShared ? refusal('Give each rule and in-node a tcp request node of its own.') : undefined;
}

/**
 * It glues the end of each message to the start of the next, and keeps that end only in memory. A retry or a
 * dead letter changes which is next, and no source can acknowledge the pieces of one part all at once.
 */
export function streamRefusal(name: string): Finding {
  const reason = `The ${name} handles its messages as a stream, so a retry, a dead letter or a crash would garble its parts`;
  const cure = 'Clear its "Handle as a stream of messages", and send only whole parts in each message.';
  return error('SPLIT_NOT_FOLLOWED', reason, cure);
}

function checkSplit(plan: Plan, node: FlowNode): Finding | undefined {
  const isRefused = node.saved.stream === true && plan.graph.leadsToEffect(node.id);
  return isRefused ? streamRefusal(describeNode(node)) : undefined;
}

/** In an object, a message that comes again replaces itself. Node-RED's editor offers no other way to accumulate. */
function checkJoin(plan: Plan, node: FlowNode): Finding | undefined {
  const { mode, accumulate, build } = node.saved;
  if (mode !== 'custom' || accumulate !== true || build === 'object' || build === 'merged') return undefined;
  if (!plan.graph.leadsToEffect(node.id)) return undefined;
  const reason = `The ${describeNode(node)} keeps a list of all its messages, so one that is sent again would be in it twice`;
  return error('JOIN_NOT_FOLLOWED', reason, 'Let it create an object, or set its "accumulate" to false.');
}

export function checkFollowing(plan: Plan, origins: readonly Origin[]): void {
  for (const origin of origins) {
    const { problems } = origin.owner;
    for (const node of origin.reached) {
      const finding =
        (node.type === 'function' && checkFunction(plan, node)) ||
        (node.type === 'split' && checkSplit(plan, node)) ||
        (node.type === 'join' && checkJoin(plan, node)) ||
        (node.type === 'tcp request' && checkTcpRequest(plan, node, origin, origins));
      // A rule has an origin for each of its in-nodes.
      if (finding && !problems.some(({ message }) => message === finding.message))
        problems.push({ ...finding, field: WIRES });
    }
  }
}
