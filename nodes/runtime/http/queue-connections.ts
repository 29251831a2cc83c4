import type { Plan } from '../../../lib/config/plan';
import type { MqTarget } from '../../../lib/connectors/mq/session';
import { Queues } from '../../../lib/queues/queues';
import type { QueueList } from '../../../lib/queues/views';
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

/** What the routes keep for one running `mq-connection`. */
export class QueueConnection {
  readonly tools: Queues;
  #turn: Promise<unknown> = Promise.resolve();
  readonly #named: () => string[];

  constructor(
    readonly target: MqTarget,
    named: () => string[],
    stateQueues: () => string[],
  ) {
    this.tools = new Queues(target, stateQueues);
    this.#named = named;
  }

  /** The flow's own queues, and `typed`, are listed even where PCF is not allowed. */
  list(signal: AbortSignal, typed = ''): Promise<QueueList> {
    const named = new Set([typed, this.target.settings.stateQueue, ...this.#named()]);
    return this.inTurn(signal, () => this.tools.list([...named].filter(Boolean), signal));
  }

  /** Each listing takes a process. One at a time, so that users who may only watch cannot crowd out an action. */
  inTurn<Result>(signal: AbortSignal, listing: () => Promise<Result>): Promise<Result> {
    const result = this.#turn.then(() => (signal.throwIfAborted(), listing()));
    this.#turn = result.catch(() => undefined);
    return result;
  }
}

export class QueueConnections {
  /** A deploy does not close the former tools, so that a run can finish. They disconnect when idle. */
  readonly #connections = new WeakMap<MqTarget, QueueConnection>();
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
    const named = (): string[] => queuesIn(this.#flow.plan, id);
    const connection =
      this.#connections.get(target) ?? new QueueConnection(target, named, () => this.#stateQueues());
    this.#connections.set(target, connection);
    return connection;
  }

  #stateQueues(): string[] {
    const ids = [...this.#flow.plan.graph.nodes.keys()];
    return ids.flatMap((id) => this.#servers.get(id)?.target?.settings.stateQueue || []);
  }
}
