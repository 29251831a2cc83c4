import type { Plan } from '../../../lib/config/plan';
import type { MqTarget } from '../../../lib/connectors/mq/session';
import { Queues } from '../../../lib/queues/queues';
import type { RunningFlow } from '../running-flow';
import type { Servers } from '../servers';
import { HttpError } from './route-support';

export const notRunning = (): HttpError =>
  new HttpError(
    404,
    'CONNECTION_NOT_RUNNING',
    'The connection is not running',
    'Deploy it, enabled and without errors.',
  );

/** The queues that a flow's nodes name on one connection. */
function queuesIn({ readers, writers, rules }: Plan, connection: string): string[] {
  const isHere = ({ server }: { server: string }): boolean => server === connection;
  const names: string[] = [];
  for (const { settings } of [...readers.values()].filter(isHere))
    names.push(settings.kind === 'queue' ? settings.source : '', settings.deadLetter);
  for (const { settings } of [...writers.values()].filter(isHere))
    if (settings.kind === 'queue' && !settings.targetQueueManager) names.push(settings.destination);
  for (const rule of rules.values()) {
    if (!rule.mapping) continue;
    const { source, destination, deadLetter, targetQueueManager } = rule.settings;
    const { from, to } = rule.mapping.type;
    if (from.side === 'mq' && rule.readers.some(isHere))
      names.push(from.kind === 'queue' ? source : '', deadLetter);
    if (to.side === 'mq' && to.kind === 'queue' && !targetQueueManager && rule.writers.some(isHere))
      names.push(destination);
  }
  return names;
}

export interface QueueConnection {
  id: string;
  tools: Queues;
  /** For the log. */
  queueManager: string;
  /** Listed even where PCF is not allowed. */
  namedQueues(): string[];
}

/** The queue tools of each running `mq-connection`. */
export class QueueConnections {
  /** A deploy does not close the former tools, so that a run can finish. They disconnect when idle. */
  readonly #tools = new WeakMap<MqTarget, Queues>();
  readonly #servers: Servers;
  readonly #flow: RunningFlow;

  constructor(servers: Servers, flow: RunningFlow) {
    this.#servers = servers;
    this.#flow = flow;
  }

  /** Throws an HttpError unless it is running. */
  get(id: string): QueueConnection {
    const target = this.#servers.isUsable(id) ? this.#servers.get(id)?.target : undefined;
    if (!target) throw notRunning();
    const tools = this.#tools.get(target) ?? new Queues(target, () => this.#stateQueues());
    this.#tools.set(target, tools);
    const { queueManager, stateQueue } = target.settings;
    const namedQueues = (): string[] =>
      [...new Set([stateQueue, ...queuesIn(this.#flow.plan, id)])].filter(Boolean);
    return { id, tools, queueManager, namedQueues };
  }

  #stateQueues(): string[] {
    const ids = [...this.#flow.plan.graph.nodes.keys()];
    return ids.flatMap((id) => this.#servers.get(id)?.target?.settings.stateQueue || []);
  }
}
