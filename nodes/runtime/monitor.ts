import { deadLetterKind } from '../../lib/config/capabilities';
import { guaranteeOfNode } from '../../lib/config/guarantee';
import type { InputSpec } from '../../lib/config/inputs';
import type { Plan, PlannedEnd, PlannedRule } from '../../lib/config/plan';
import type { InSettings } from '../../lib/config/schemas/in-node';
import type { Consumer } from '../../lib/engine/consumer';
import type { Health } from '../../lib/engine/health';
import type { Meter } from '../../lib/engine/meter';
import { pause } from '../../lib/engine/retry';
import type { StateRegistry } from '../../lib/exactly-once/registry';
import { DeadLetterDepths, type DeadLetterUse } from '../../lib/metrics/dead-letter-depths';
import { describeDelivery, describeDoubts } from '../../lib/metrics/delivery';
import { depthReaderOf } from '../../lib/metrics/depth-readers';
import { RuleMeters, type Role, type Show } from '../../lib/metrics/rule-meters';
import type { ConnectionFigures, Figures, NodeFigures, RuleFigures } from '../../lib/metrics/figures';
import type { Pauses } from '../../lib/state/pauses';
import type { SavedStore } from '../../lib/state/saved/store';
import type { SubscriptionRegistry } from '../../lib/state/subscription-registry';
import type { RunningFlow } from './running-flow';
import type { Servers } from './servers';
import type { StatusReporter } from './status';
import type { Topology } from './topology/topology';

/** What the figures and an operator's actions need of something that reads a source. */
export interface Runner {
  readonly ownerId: string;
  readonly inputSpec: InputSpec;
  readonly consumer: Consumer | undefined;
  readonly backlog: number | undefined;
  /** BOQNAME of the queue behind an MQ subscription. Blank until its backlog has been read. */
  readonly subscriptionBackoutQueue: string;
  applyPause(): void;
}

interface MonitorParts {
  flow: RunningFlow;
  topology: Topology;
  saved: SavedStore;
  subscriptions: SubscriptionRegistry;
  states: StateRegistry;
  pauses: Pauses;
  servers: Servers;
  reporterOf(id: string): StatusReporter | undefined;
}

/** A rule, or an in-node that reads for itself. */
type Owner = PlannedRule | PlannedEnd<InSettings>;

const isRule = (owner: Owner): owner is PlannedRule => 'readers' in owner;

function nameOf(owner: Owner): string {
  const { name, source } = owner.settings;
  return name || (isRule(owner) ? owner.node.id : source);
}

function ownersIn(plan: Plan): Owner[] {
  const readers = [...plan.readers.values()].filter(({ settings }) => settings.kind !== 'rules');
  return [...plan.rules.values(), ...readers];
}

/** A node's name, or else its id. */
function labelOf({ graph }: Plan, id: string): string {
  const name = graph.nodes.get(id)?.saved.name;
  return typeof name === 'string' && name ? name : id;
}

/** Where the undeliverable messages of one source go, unless that is a topic. */
function deadLetterUsesOf(runner: Runner, plan: Plan): DeadLetterUse[] {
  const { reader, rule, input } = runner.inputSpec;
  if (deadLetterKind(reader.side, input.kind) !== 'queue') return [];
  const user = { id: runner.ownerId, name: nameOf(rule ?? reader) };
  const place = { serverId: reader.server, server: labelOf(plan, reader.server) };
  const own = rule?.settings.deadLetter || reader.settings.deadLetter;
  const rulesFed = [...plan.rules.values()].filter(({ settings }) => reader.rulesFed?.includes(settings));
  const uses = [
    { ...place, user, role: 'dead-letter' as const, queue: own },
    ...rulesFed.map((fed) => ({
      ...place,
      user: { id: fed.node.id, name: nameOf(fed) },
      role: 'dead-letter' as const,
      queue: fed.settings.deadLetter,
    })),
  ].filter(({ queue }) => queue !== '');
  if (own || reader.side !== 'mq') return uses;
  const backout =
    input.kind === 'queue' ? { source: input.name } : { queue: runner.subscriptionBackoutQueue };
  return [...uses, { ...place, user, role: 'backout', ...backout }];
}

async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  const done = new AbortController();
  await Promise.race([work, pause(ms, done.signal)]);
  done.abort();
}

/** Keeps each rule's counts and its pause across deploys. It works out figures only when asked. */
export class Monitor {
  readonly #runners = new Set<Runner>();
  /** By node id. */
  readonly #accounts = new Map<string, RuleMeters>();
  #owners: Owner[] = [];
  #hasPlan = false;
  readonly #depths: DeadLetterDepths;
  readonly #parts: MonitorParts;

  constructor(parts: MonitorParts) {
    this.#parts = parts;
    this.#depths = new DeadLetterDepths((id) => depthReaderOf(parts.servers.get(id) ?? {}));
  }

  /** Call it before any participant applies the plan. */
  review(plan: Plan): void {
    this.#hasPlan = true;
    this.#depths.reset();
    const former = new Set(this.#owners.map(({ node }) => node.id));
    this.#owners = ownersIn(plan);
    const ids = new Set(this.#owners.map(({ node }) => node.id));
    // Forget only the pauses of rules that a deploy removed. One that is absent at start-up may be restored later.
    this.#parts.pauses.forget((id) => former.has(id) && !ids.has(id));
    for (const id of this.#accounts.keys()) if (!ids.has(id)) this.#accounts.delete(id);
    for (const owner of this.#owners)
      this.#accountOf(owner.node.id).countAt(
        isRule(owner) && owner.readers.length === 0 ? 'destination' : 'source',
      );
  }

  meter(owner: string, role: Role, server: string): Meter {
    return this.#accountOf(owner).meter(role, server);
  }

  addRunner(runner: Runner): void {
    this.#runners.add(runner);
  }

  removeRunner(runner: Runner): void {
    this.#runners.delete(runner);
    this.#depths.reset();
  }

  get runningInputs(): InputSpec[] {
    return [...this.#runners].map(({ inputSpec }) => inputSpec);
  }

  runnersOf(owner: string): Runner[] {
    return [...this.#runners].filter(({ ownerId }) => ownerId === owner);
  }

  /** Asks MQ for its sources' depths. The wait is limited, since a queue manager can hang. */
  refreshBacklogs(waitMs: number): Promise<void> {
    const asked = [...this.#runners].flatMap(({ consumer }) => consumer?.backlog?.refresh() ?? []);
    return atMost(waitMs, Promise.all(asked));
  }

  /** The same for the dead-letter and backout queues. It can open a connection to each server. */
  refreshDeadLetterDepths(waitMs: number): Promise<void> {
    return atMost(waitMs, this.#depths.refresh(this.#deadLetterUses));
  }

  /** Errors quote messages only for a caller who `mayReadMessages`. */
  figures(mayReadMessages = false): Figures {
    const show: Show = (fault) => (mayReadMessages ? fault.disclosed : fault);
    return {
      clock: performance.now(),
      isStarted: this.#hasPlan && !this.#parts.flow.isDeploying,
      ruleCount: this.#owners.filter((owner) => isRule(owner) && !owner.node.disabled).length,
      rules: this.#owners.map((owner) => this.#figuresOf(owner, show)),
      otherNodes: this.#otherNodes(show),
      deadLetterQueues: this.#depths.figures(this.#deadLetterUses),
      definitions: this.#parts.topology.list(),
      saved: this.#parts.saved.figures(),
      leftovers: this.#parts.subscriptions.leftovers,
      inDoubt: describeDoubts(this.#parts.states.all, show),
    };
  }

  get #deadLetterUses(): DeadLetterUse[] {
    return [...this.#runners].flatMap((runner) => deadLetterUsesOf(runner, this.#parts.flow.plan));
  }

  /** A node that serves rules is left out, unless it has a fault that none of them shows. */
  #otherNodes(show: Show): NodeFigures[] {
    const { plan } = this.#parts.flow;
    const ofRules = new Set([...plan.rules.values()].flatMap(({ writers }) => writers));
    const ends = [
      ...[...plan.readers.values()]
        .filter(({ settings }) => settings.kind === 'rules')
        .map(({ node }) => ({ id: node.id, kind: 'in-node' as const, servesRules: true })),
      ...[...plan.writers].map(([id, end]) => ({
        id,
        kind: 'out-node' as const,
        servesRules: ofRules.has(end),
      })),
    ];
    return ends.flatMap(({ id, kind, servesRules }) => {
      const health = this.#parts.reporterOf(id)?.worst();
      if (!health) return [];
      const { state, fault, destination, rule } = health;
      const isOwn = state === 'invalid' || (destination !== undefined && rule === undefined);
      if (servesRules && !isOwn) return [];
      const why = fault && { code: fault.code, reason: show(fault).reason, cure: fault.cure };
      return [{ id, kind, name: labelOf(plan, id), state, ...why }];
    });
  }

  #accountOf(id: string): RuleMeters {
    const account = this.#accounts.get(id) ?? new RuleMeters();
    this.#accounts.set(id, account);
    return account;
  }

  #figuresOf(owner: Owner, show: Show): RuleFigures {
    const { id } = owner.node;
    const runners = this.runnersOf(id);
    const holds = runners.flatMap(({ consumer }) => consumer?.hold ?? []);
    const backlogs = runners.flatMap(({ backlog, consumer }) => backlog ?? consumer?.backlog?.count ?? []);
    const { state, fault: shown } = this.#healthOf(owner);
    const fault = (state === 'held' ? holds[0]?.fault : undefined) ?? shown;
    const account = this.#accountOf(id);
    const totals = account.totals(show);
    const lowered = { all: totals.atLeastOnce, saved: account.loweredSaved };
    return {
      ...totals,
      ...describeDelivery(guaranteeOfNode(this.#parts.flow.plan, id), lowered),
      id,
      kind: isRule(owner) ? 'rule' : 'in-node',
      name: nameOf(owner),
      ruleType: isRule(owner) ? owner.mapping?.type.number : undefined,
      source: owner.settings.source,
      destination: isRule(owner) ? owner.settings.destination : '',
      state,
      code: fault?.code,
      reason: fault && show(fault).reason,
      cure: fault?.cure,
      notes: this.#parts.reporterOf(id)?.notes.map(({ text }) => text) ?? [],
      reads: runners.length > 0,
      pause: this.#parts.pauses.get(id),
      // Unknown unless every source gives one, since a partial sum would mislead.
      backlog:
        backlogs.length > 0 && backlogs.length === runners.length
          ? backlogs.reduce((a, b) => a + b)
          : undefined,
      held: holds.map(({ key }) => key),
      connections: isRule(owner) ? this.#connectionsOf(owner, show) : [],
    };
  }

  #healthOf({ node }: Owner, except?: readonly string[]): Health {
    const reporter = this.#parts.reporterOf(node.id);
    // A node has no reporter while it is disabled, and while the flows are stopped.
    return reporter ? (reporter.worst(except) ?? { state: 'starting' }) : { state: 'disabled' };
  }

  #connectionsOf(rule: PlannedRule, show: Show): ConnectionFigures[] {
    const { plan } = this.#parts.flow;
    const role = rule.mapping?.type.from.side === 'mq' ? 'source' : 'destination';
    const ends: PlannedEnd<unknown>[] = role === 'source' ? rule.readers : rule.writers;
    const ids = [
      ...new Set(ends.filter(({ side, server }) => side === 'mq' && server).map(({ server }) => server)),
    ];
    return ids.map((id) => {
      const others = ids.filter((other) => other !== id);
      return {
        ...this.#accountOf(rule.node.id).traffic(role, id, show),
        id,
        name: labelOf(plan, id),
        state: this.#healthOf(rule, others).state,
      };
    });
  }
}
