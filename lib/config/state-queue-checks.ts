// Keeps the flow's own messages off a state queue. A reader there would take the state of every rule.
import { error, quote } from '../common/diagnostics';
import { sharesAddress } from '../rules/names';
import type { Plan, Planned, PlannedEnd } from './plan';
import { arrivalOf } from './remote-queues';
import { SERVER_NODES } from './schemas/node-types';
import { routingOf } from './schemas/queue-routing';
import { serverInfoOf } from './server-info';
import { reportOnce } from './topic-checks';

/** A field that names an MQ queue. */
export interface QueueUse {
  owner: Planned<unknown>;
  field: string;
  queue: string;
  /** Of its queue manager. */
  addresses: readonly string[];
}

const isOnMq = ({ side }: PlannedEnd<unknown>): boolean => side === 'mq';

export function* queueUsesIn(plan: Plan): Generator<QueueUse> {
  for (const owner of [...plan.readers.values()].filter(isOnMq)) {
    const { settings, addresses } = owner;
    if (settings.kind === 'queue') yield { owner, field: 'source', queue: settings.source, addresses };
    if (settings.kind !== 'rules')
      yield { owner, field: 'deadLetter', queue: settings.deadLetter, addresses };
  }
  for (const owner of [...plan.writers.values()].filter(isOnMq)) {
    const { kind, destination, targetQueueManager, replyToQueue } = owner.settings;
    yield { owner, field: 'replyToQueue', queue: replyToQueue, addresses: owner.addresses };
    if (kind !== 'queue') continue;
    yield {
      owner,
      field: 'destination',
      queue: destination,
      addresses: arrivalOf(plan, owner, targetQueueManager),
    };
  }
  for (const owner of plan.requests.values()) {
    const { destination, targetQueueManager, replyQueue } = owner.settings;
    const addresses = arrivalOf(plan, owner, targetQueueManager);
    yield { owner, field: 'destination', queue: destination, addresses };
    yield { owner, field: 'replyQueue', queue: replyQueue, addresses: owner.addresses };
  }
  for (const owner of plan.rules.values()) {
    const { node, settings, mapping, readers, writers } = owner;
    for (const { addresses } of mapping?.type.from.kind === 'queue' ? readers.filter(isOnMq) : [])
      yield { owner, field: 'source', queue: settings.source, addresses };
    const feeding = settings.deadLetter ? plan.graph.upstream(node.id) : [];
    for (const { addresses } of feeding.flatMap(({ id }) => plan.readers.get(id) ?? []).filter(isOnMq))
      yield { owner, field: 'deadLetter', queue: settings.deadLetter, addresses };
    for (const writer of mapping?.type.to.kind === 'queue' ? writers.filter(isOnMq) : []) {
      if (writer.settings.kind !== 'rule') continue;
      const addresses = arrivalOf(plan, writer, routingOf(settings, writer.settings).targetQueueManager);
      yield { owner, field: 'destination', queue: settings.destination, addresses };
    }
  }
}

/** The fields that name a connection's state queue, also through another connection to its queue manager. */
export function usesOfStateQueue(plan: Plan, connection: string): QueueUse[] {
  const { stateQueue, addresses } = serverInfoOf('mq', connection, plan.propertiesOf(connection));
  if (stateQueue === '') return [];
  return [...queueUsesIn(plan)].filter(
    (use) => use.queue === stateQueue && sharesAddress(use.addresses, addresses),
  );
}

export function checkStateQueues(plan: Plan): void {
  for (const { id, type, disabled } of plan.graph.nodes.values()) {
    if (type !== SERVER_NODES.mq || disabled) continue;
    for (const { owner, field, queue } of usesOfStateQueue(plan, id)) {
      const reason = `is ${quote(queue)}, which is the state queue on that queue manager`;
      const cure = 'Choose another queue here, or another State queue on the connection.';
      reportOnce(owner, field, error('STATE_QUEUE_IN_USE', reason, cure));
    }
  }
}
