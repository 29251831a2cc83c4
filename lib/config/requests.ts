// The `mq-request` nodes of a plan.
import { quote, warning } from '../common/diagnostics';
import { sharesAddress } from '../rules/names';
import type { FlowNode } from './graph';
import type { Plan, PlannedEnd } from './plan';
import { readRequestNode, type RequestSettings } from './schemas/request';
import { serverInfoOf } from './server-info';
import { queueUsesIn } from './state-queue-checks';
import { reportOnce } from './topic-checks';
import { describeNode } from './wiring';

export function planRequest({ graph, propertiesOf }: Plan, node: FlowNode): PlannedEnd<RequestSettings> {
  const reading = readRequestNode(propertiesOf(node.id));
  const server = reading.settings.connection;
  const info = serverInfoOf('mq', server, graph.nodes.has(server) ? propertiesOf(server) : undefined);
  return { ...reading, ...info, node, side: 'mq', server, instance: '', recorded: [], topics: [] };
}

/** Only a warning, as a selector can keep a reader away from the replies. */
export function checkReplyQueues(plan: Plan): void {
  const named = [...plan.requests.values()].filter(({ settings }) => settings.replyQueue !== '');
  if (named.length === 0) return;
  for (const { owner, field, queue, addresses } of queueUsesIn(plan)) {
    if (field !== 'source' || owner.node.disabled) continue;
    for (const request of named) {
      if (request.settings.replyQueue !== queue || !sharesAddress(request.addresses, addresses)) continue;
      const reason = `is ${quote(queue)}, from which ${describeNode(owner.node)} can take the replies`;
      const cure = 'Name a queue that only mq-request nodes read, or leave it blank.';
      reportOnce(request, 'replyQueue', warning('REPLY_QUEUE_IN_USE', reason, cure));
    }
  }
}
