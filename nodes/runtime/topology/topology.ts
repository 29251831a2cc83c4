import { isError } from '../../../lib/common/diagnostics';
import { oneLine } from '../../../lib/common/words';
import type { PlannedAlias, PlannedTopic } from '../../../lib/config/definitions';
import type { Plan } from '../../../lib/config/plan';
import { aliasSpec, ManagedObject, topicSpec } from '../../../lib/connectors/mq/admin/managed-object';
import { Reconciler } from '../../../lib/connectors/mq/admin/reconciler';
import { pause } from '../../../lib/engine/retry';
import { sharesAddress, overlap, subtreeFilter } from '../../../lib/rules/names';
import type { LiveTopic } from '../../../lib/topology/attributes';
import {
  SEVERITIES,
  syncStatus,
  type DefinitionStatus,
  type SyncStatus,
} from '../../../lib/topology/sync-status';
import type { DeployParticipant } from '../participant';
import type { RedNode } from '../red';
import { serverProblems, type Server, type Servers } from '../servers';
import { lookOfSyncStatus } from '../state-looks';
import { invalidity } from '../status';

type PlannedDefinition = PlannedTopic | PlannedAlias;

const CHECKING = syncStatus('checking', { reason: 'the queue manager is being read', cure: '' });
const OFF = syncStatus('off', { reason: 'it is not compared with the queue manager', cure: '' });
const DISABLED = syncStatus('disabled', { reason: 'its node is not running', cure: '' });

function statusOf(planned: PlannedDefinition, shown = DISABLED): DefinitionStatus {
  const { node, settings, queueManager } = planned;
  const object = 'alias' in settings ? settings.alias : settings.topicName;
  const [{ manage }, severity] = [settings, SEVERITIES[shown.state]];
  return { id: node.id, type: node.type, object, queueManager, manage, severity, ...shown };
}

/** A running `cluster-topic` or `mq-alias`. It is not on the canvas, so its state is also logged. */
class DefinitionNode {
  syncStatus: SyncStatus = CHECKING;
  /** Present while it is checked or applied. */
  managed: { managedObject: ManagedObject; server: Server; planned: PlannedDefinition } | undefined;
  readonly #node: RedNode;
  readonly #onChange: () => void;
  #warnings = '';

  constructor(node: RedNode, onChange: () => void) {
    this.#node = node;
    this.#onChange = onChange;
  }

  /** A deploy that leaves the node running can still end or begin a conflict with another. */
  apply(planned: PlannedDefinition, server: Server | undefined): void {
    const { settings, problems } = planned;
    const warnings = problems.flatMap((problem) => (isError(problem) ? [] : problem.message)).join(' ');
    if (warnings && warnings !== this.#warnings) this.#node.warn(oneLine(warnings));
    this.#warnings = warnings;

    const own = invalidity(problems);
    const invalid = own ?? invalidity(serverProblems({ side: 'mq', server: planned.server }, server));
    if (invalid?.fault || !server || settings.manage === 'off') {
      this.release();
      this.#show(planned, invalid?.fault ? syncStatus('invalid', invalid.fault) : OFF);
    } else if (this.managed?.server !== server) {
      this.release();
      const spec = 'alias' in settings ? aliasSpec(settings) : topicSpec(settings);
      const managedObject = new ManagedObject(spec, {
        manage: settings.manage,
        onSyncStatus: (shown) => this.#show(planned, shown),
        onApplied: (action) => this.#node.log(oneLine(action)),
      });
      this.managed = { managedObject, server, planned };
      this.#show(planned, CHECKING);
    }
  }

  release(): void {
    this.managed?.managedObject.release();
    this.managed = undefined;
  }

  #show(planned: PlannedDefinition, now: SyncStatus): void {
    const before = this.syncStatus;
    if (now !== CHECKING && JSON.stringify(before) === JSON.stringify(now)) return;
    this.syncStatus = now;
    const status = statusOf(planned, now);
    const { state, severity, reason, cure, object } = status;
    const text = oneLine(`${state}: ${reason}. ${cure}`.trimEnd());
    if (severity)
      this.#node[severity === 'error' ? 'error' : 'warn'](`${oneLine(object)} ${text}`.trimStart());
    else if (SEVERITIES[before.state] && now !== CHECKING) this.#node.log(`${oneLine(object)} ${text}`);
    this.#node.status({ ...lookOfSyncStatus(status), text, ...now });
    this.#onChange();
  }
}

/** The longest that a rule waits for a definition to be applied. */
const MAX_WAIT_MS = 30_000;

function affects(
  { settings, addresses }: PlannedDefinition,
  at: readonly string[],
  filter?: string,
): boolean {
  if ('alias' in settings) return filter === undefined && sharesAddress(addresses, at);
  // Any other queue manager may be in its cluster.
  const reaches = settings.cluster !== '' || sharesAddress(addresses, at);
  return reaches && (filter === undefined || overlap(filter, subtreeFilter(settings.topicString)));
}

/** The flow's cluster topics and aliases, with one reconciler for each connection that may send PCF. */
export class Topology implements DeployParticipant {
  readonly #servers: Servers;
  readonly #nodes = new Map<string, DefinitionNode>();
  readonly #reconcilers = new Map<Server, Reconciler>();
  readonly #listeners = new Set<() => void>();
  /**
   * The queue managers whose rules have waited for a definition once. One that is out of reach must not
   * delay them again.
   */
  readonly #waitedAt = new WeakMap<ManagedObject, readonly string[]>();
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
      void this.#stopIdleReconcilers().finally(done);
    });
  }

  apply({ topics, aliases }: Plan): void {
    this.#planned = [...topics.values(), ...aliases.values()];
    for (const planned of this.#planned)
      this.#nodes.get(planned.node.id)?.apply(planned, this.#servers.get(planned.server));
    void this.#stopIdleReconcilers();
    for (const [server, managedObjects] of this.#managedObjectsByServer()) {
      if (!server.target) continue;
      const reconciler =
        this.#reconcilers.get(server) ?? new Reconciler(server.target, () => this.#changed());
      this.#reconcilers.set(server, reconciler);
      reconciler.manage(managedObjects);
    }
    this.#changed();
  }

  /** These queue managers have lost their objects, so the next `apply` starts on them anew. */
  forget(isEmptied: (definition: PlannedDefinition) => boolean): void {
    for (const node of this.#nodes.values())
      if (node.managed && isEmptied(node.managed.planned)) node.release();
  }

  list(): DefinitionStatus[] {
    return this.#planned.map((planned) => statusOf(planned, this.#nodes.get(planned.node.id)?.syncStatus));
  }

  /** The topic objects that a queue manager has, its own first. Undefined unless PCF has listed them. */
  liveTopics(addresses: readonly string[]): readonly LiveTopic[] | undefined {
    for (const [server, { topics }] of this.#reconcilers)
      if (topics && sharesAddress(server.addresses, addresses)) return topics;
    return undefined;
  }

  /** Calls `listener` when `list` or `liveTopics` may have changed, until the result is called. */
  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Compares now, and not at the next interval: everything, or the definitions of one connection. */
  async check(only?: Server): Promise<void> {
    const reconcilers = [...this.#reconcilers].filter(([server]) => !only || server === only);
    await Promise.all(reconcilers.map(([, reconciler]) => reconciler.runRound()));
  }

  /**
   * Resolves once the relevant definitions are applied, or have failed. Those are the topics above and under a
   * subscription to `filter`, or without a filter all that a put may need. Never rejects.
   */
  async applied(addresses: readonly string[], signal: AbortSignal, filter?: string): Promise<void> {
    const waitedAt = (managedObject: ManagedObject): readonly string[] =>
      this.#waitedAt.get(managedObject) ?? [];
    const mustWaitFor = (managedObject: ManagedObject, planned: PlannedDefinition): boolean =>
      managedObject.isAwaited &&
      !sharesAddress(waitedAt(managedObject), addresses) &&
      affects(planned, addresses, filter);
    const awaited = [...this.#managedObjectsByServer(mustWaitFor)];
    if (awaited.length === 0) return;
    const over = new AbortController();
    const applying = awaited.map(async ([server, objects]) =>
      this.#reconcilers.get(server)?.ensureApplied(objects),
    );
    await Promise.race([Promise.all(applying), pause(MAX_WAIT_MS, AbortSignal.any([signal, over.signal]))]);
    over.abort();
    if (signal.aborted) return;
    for (const managedObject of awaited.flatMap(([, managedObjects]) => managedObjects))
      this.#waitedAt.set(managedObject, [...new Set([...waitedAt(managedObject), ...addresses])]);
  }

  #managedObjectsByServer(
    wanted?: (managedObject: ManagedObject, planned: PlannedDefinition) => boolean,
  ): Map<Server, ManagedObject[]> {
    const byServer = new Map<Server, ManagedObject[]>();
    for (const { managed } of this.#nodes.values()) {
      if (!managed || wanted?.(managed.managedObject, managed.planned) === false) continue;
      byServer.set(managed.server, [...(byServer.get(managed.server) ?? []), managed.managedObject]);
    }
    return byServer;
  }

  async #stopIdleReconcilers(): Promise<void> {
    const busy = this.#managedObjectsByServer();
    const idle = [...this.#reconcilers].filter(([server]) => !busy.has(server));
    for (const [server] of idle) this.#reconcilers.delete(server);
    await Promise.all(idle.map(([, reconciler]) => reconciler.stop()));
  }

  #changed(): void {
    for (const listener of this.#listeners) listener();
  }
}
