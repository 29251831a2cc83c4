import { pause } from '../../lib/delivery/retry';
import type { Plan } from '../../lib/flow/plan';
import { Keeper } from '../../lib/mq/admin/keeper';
import type { Ward } from '../../lib/mq/admin/ward';
import { overlap, subtreeFilter } from '../../lib/rules/filters';
import { meet } from '../../lib/rules/transitive';
import type { DefinitionStatus } from '../../lib/topology/standing';
import type { LiveTopic } from '../../lib/topology/topic-attributes';
import { DefinitionNode, statusOf, type PlannedDefinition } from './definition-node';
import type { Member } from './member';
import type { RedNode } from './red';
import type { Server } from './server';
import type { Servers } from './servers';

/** The longest that a rule waits for a definition to be applied. */
const PATIENCE_MS = 30_000;

function concerns(
  { settings, addresses }: PlannedDefinition,
  at: readonly string[],
  filter?: string,
): boolean {
  if ('alias' in settings) return filter === undefined && meet(addresses, at);
  // Any other queue manager may be in its cluster.
  const reaches = settings.cluster !== '' || meet(addresses, at);
  return reaches && (filter === undefined || overlap(filter, subtreeFilter(settings.topicString)));
}

/** The flow's cluster topics and aliases, with one keeper for each connection that may send PCF. */
export class Topology implements Member {
  readonly #servers: Servers;
  readonly #nodes = new Map<string, DefinitionNode>();
  readonly #keepers = new Map<Server, Keeper>();
  readonly #listeners = new Set<() => void>();
  /** The queue managers whose rules have waited for a definition once. One that is out of reach must not delay them again. */
  readonly #waivers = new WeakMap<Ward, readonly string[]>();
  #planned: PlannedDefinition[] = [];

  constructor(servers: Servers) {
    this.#servers = servers;
  }

  add(node: RedNode): void {
    const running = new DefinitionNode(node, () => this.#changed());
    this.#nodes.set(node.id, running);
    node.on('close', (done) => {
      running.release();
      this.#nodes.delete(node.id);
      void this.#dismissIdleKeepers().finally(done);
    });
  }

  apply({ topics, aliases }: Plan): void {
    this.#planned = [...topics.values(), ...aliases.values()];
    for (const planned of this.#planned)
      this.#nodes.get(planned.node.id)?.follow(planned, this.#servers.get(planned.server));
    void this.#dismissIdleKeepers();
    for (const [server, wards] of this.#wardsByServer()) {
      if (!server.target) continue;
      const keeper = this.#keepers.get(server) ?? new Keeper(server.target, () => this.#changed());
      this.#keepers.set(server, keeper);
      keeper.keep(wards);
    }
    this.#changed();
  }

  list(): DefinitionStatus[] {
    return this.#planned.map((planned) => statusOf(planned, this.#nodes.get(planned.node.id)?.standing));
  }

  /** The topic objects that a queue manager holds, its own first. Undefined unless PCF has listed them. */
  heldTopics(addresses: readonly string[]): readonly LiveTopic[] | undefined {
    for (const [server, { topics }] of this.#keepers)
      if (topics && meet(server.addresses, addresses)) return topics;
    return undefined;
  }

  /** Calls `listener` when `list` or `heldTopics` may have changed, until the result is called. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Compares now, and not at the next interval: everything, or the definitions of one connection. */
  async check(only?: Server): Promise<void> {
    const keepers = [...this.#keepers].filter(([server]) => !only || server === only);
    await Promise.all(keepers.map(([, keeper]) => keeper.visit()));
  }

  /**
   * Resolves once what is to be applied has been, or has failed to be: the topics above and under a
   * subscription to `filter`, or without a filter all that a put may need. Never rejects.
   */
  async applied(addresses: readonly string[], signal: AbortSignal, filter?: string): Promise<void> {
    const waivedBy = (ward: Ward): readonly string[] => this.#waivers.get(ward) ?? [];
    const isOwed = (ward: Ward, planned: PlannedDefinition): boolean =>
      ward.isAwaited && !meet(waivedBy(ward), addresses) && concerns(planned, addresses, filter);
    const awaited = [...this.#wardsByServer(isOwed)];
    if (awaited.length === 0) return;
    const over = new AbortController();
    await Promise.race([
      Promise.all(awaited.map(async ([server, wards]) => this.#keepers.get(server)?.attendTo(wards))),
      pause(PATIENCE_MS, AbortSignal.any([signal, over.signal])),
    ]);
    over.abort();
    if (signal.aborted) return;
    for (const ward of awaited.flatMap(([, wards]) => wards))
      this.#waivers.set(ward, [...new Set([...waivedBy(ward), ...addresses])]);
  }

  #wardsByServer(wanted?: (ward: Ward, planned: PlannedDefinition) => boolean): Map<Server, Ward[]> {
    const byServer = new Map<Server, Ward[]>();
    for (const { care } of this.#nodes.values()) {
      if (!care || wanted?.(care.ward, care.planned) === false) continue;
      byServer.set(care.server, [...(byServer.get(care.server) ?? []), care.ward]);
    }
    return byServer;
  }

  async #dismissIdleKeepers(): Promise<void> {
    const busy = this.#wardsByServer();
    const idle = [...this.#keepers].filter(([server]) => !busy.has(server));
    for (const [server] of idle) this.#keepers.delete(server);
    await Promise.all(idle.map(([, keeper]) => keeper.stop()));
  }

  #changed(): void {
    for (const listener of this.#listeners) listener();
  }
}
