import { textOf } from '../../lib/common/errors';
import { deployDiffOf, fullDeployDiff } from '../../lib/config/deploy-diff';
import type { FlowGraph } from '../../lib/config/graph';
import { keepingTheirNames, movedRules, runningRulesOf } from '../../lib/config/plan';
import { planFlow } from '../../lib/config/planner';
import type { Saved } from '../../lib/config/schemas/fields';
import { dispositionsIn, type RuntimeState } from '../../lib/config/subscription-disposition';
import type { StateRegistry } from '../../lib/exactly-once/registry';
import { usesIn } from '../../lib/exactly-once/uses';
import type { Pauses } from '../../lib/state/pauses';
import type { SavedStore } from '../../lib/state/saved/store';
import type { SubscriptionRegistry } from '../../lib/state/subscription-registry';
import { GuaranteeWatch } from './guarantee-watch';
import type { Monitor } from './monitor';
import { changesIn, updateWires } from './node-red-internals';
import type { DeployParticipant } from './participant';
import type { CredentialTypes, FlowsEvent, Red, RedNode } from './red';
import type { RunningFlow } from './running-flow';
import type { Server, Servers } from './servers';
import type { Standby } from './standby/standby';

/** Flows that have not started by then, as for a missing node type, leave the locks to another instance. */
const START_EXPECTED_MS = 30_000;

/** What the runtime knows, and a flow file does not say. */
export type Facts = () => Omit<RuntimeState, 'variables'>;

interface DeployerParts {
  red: Red;
  log: Red['log'];
  flow: RunningFlow;
  facts: Facts;
  servers: Servers;
  sandboxes: { expectStart(): void; reconcile(): Promise<void> };
  subscriptions: SubscriptionRegistry;
  states: StateRegistry;
  saved: SavedStore;
  pauses: Pauses;
  monitor: Monitor;
  standby: Standby;
}

/** Registers node types, and takes all their nodes through each step of a deploy together. */
export class Deployer {
  readonly #parts: DeployerParts;
  /** Each step calls them in the order in which they were added. */
  readonly #participants = new Set<DeployParticipant>();
  /** The flow that the subscriptions were last compared with. */
  #reviewed: FlowGraph | undefined;
  /** The flow that the last deploy replaced. */
  #replaced: FlowGraph | undefined;
  /** Of the last start, and whether the subscriptions have been compared with it. */
  #started: { event: FlowsEvent; isReviewed: boolean } | undefined;
  /** The flows are stopping, and no deploy follows. */
  #isStopping = false;
  #released: Promise<void> | undefined;
  #startTimer: NodeJS.Timeout | undefined;
  readonly #guarantees: GuaranteeWatch;
  #deploys = 0;
  /** The nodes that deploys have rewired since the flow last started. */
  readonly #rewired = new Set<string>();

  constructor(parts: DeployerParts) {
    this.#parts = parts;
    const { red, sandboxes, standby } = parts;
    this.#guarantees = new GuaranteeWatch(red);
    red.events.on('flows:stopping', (event) => this.#prepare(event));
    red.events.on('flows:stopped', () => {
      sandboxes.expectStart();
      clearTimeout(this.#startTimer);
      this.#startTimer = setTimeout(() => void standby.releaseAll(), START_EXPECTED_MS).unref();
    });
    red.events.on('flows:started', (event) => this.#logFailure(this.#start(event)));
    standby.onChange = () => queueMicrotask(() => this.#logFailure(this.#followLocks()));
  }

  /** Registers a node type. `create` returns a participant if the node takes part in deploys. */
  define(
    type: string,
    create: (node: RedNode, saved: Saved) => DeployParticipant | undefined,
    credentials?: CredentialTypes,
  ): void {
    const { red, flow, servers } = this.#parts;
    const participants = this.#participants;
    function construct(this: RedNode, saved: Saved): void {
      red.nodes.createNode(this, saved);
      flow.addNode(this.id, saved);
      const participant = create(this, saved);
      if (participant) participants.add(participant);
      this.on('close', (done) => {
        if (participant) participants.delete(participant);
        flow.removeNode(this.id);
        servers.delete(this.id);
        void Promise.resolve(participant?.close?.()).finally(done);
      });
    }
    red.nodes.registerType(type, construct, { credentials });
  }

  /** Registers the configuration node type of a broker or a queue manager. */
  defineServer(
    type: string,
    create: (node: RedNode, saved: Saved) => Server,
    credentials: CredentialTypes,
  ): void {
    const { servers, subscriptions, states, standby } = this.#parts;
    const register = (node: RedNode, saved: Saved): DeployParticipant => {
      const server = create(node, saved);
      servers.add(node.id, server);
      // A backlog that is being saved has its last batch acknowledged before the process ends.
      const close = async (): Promise<void> => {
        await Promise.all([subscriptions.suspend(), states.suspend(), server.close?.()]);
        // Node-RED waits for nothing but its nodes before it exits.
        if (this.#isStopping) await (this.#released ??= standby.releaseAll());
      };
      return { apply: (plan) => server.apply?.(plan), close };
    };
    this.define(type, register, credentials);
  }

  /** Adds a participant that belongs to no node, and so stays for every deploy. */
  addParticipant(participant: DeployParticipant): void {
    this.#participants.add(participant);
  }

  #prepare(event: FlowsEvent): void {
    const { flow, subscriptions, states, saved } = this.#parts;
    const changes = changesIn(event);
    this.#deploys++;
    // A deploy has the new flow by now.
    this.#isStopping = event.config === this.#started?.event.config;
    this.#released = undefined;
    flow.beginDeploy();
    for (const id of changes?.rewired ?? []) this.#rewired.add(id);
    void subscriptions.suspend();
    void states.suspend();
    saved.retryDisk();
    const { graph } = flow.plan;
    const deployDiff =
      event.type !== 'full' && changes
        ? deployDiffOf(graph, changes.nodes, changes.flows)
        : fullDeployDiff(graph);
    for (const participant of this.#participants) participant.prepare?.(deployDiff);
  }

  async #start(event: FlowsEvent): Promise<void> {
    clearTimeout(this.#startTimer);
    const deploy = ++this.#deploys;
    this.#started = { event, isReviewed: false };
    await this.#parts.sandboxes.reconcile();
    if (deploy === this.#deploys) await this.#apply(this.#started);
  }

  /** A lock that is taken brings its own subscriptions and states, so the same flow is planned again. */
  async #followLocks(): Promise<void> {
    const { flow, subscriptions, states } = this.#parts;
    if (flow.isDeploying || !this.#started) return;
    void subscriptions.suspend();
    void states.suspend();
    await this.#apply(this.#started);
  }

  #logFailure(work: Promise<void>): void {
    work.catch((error: unknown) => this.#parts.log.error(`Cannot start the flow's rules: ${textOf(error)}`));
  }

  async #apply(started: { event: FlowsEvent; isReviewed: boolean }): Promise<void> {
    const { flow, facts, servers, subscriptions, states, saved, pauses, monitor, standby } = this.#parts;
    const { event } = started;
    const changes = changesIn(event);
    const deploy = ++this.#deploys;
    const plan = planFlow(event.config.flows, {
      resolve: (id) => flow.propertiesOf(id),
      runningIds: keepingTheirNames(subscriptions.runningRules, (id) => flow.propertiesOf(id)?.name),
      ...facts(),
    });
    servers.recordConversions(plan);
    flow.endDeploy(plan);
    for (const [from, to] of movedRules(subscriptions.runningRules, plan)) {
      pauses.move(from, to);
      saved.move(from, to);
    }
    monitor.review(plan);
    standby.apply(plan);
    this.#catchUpWires(changes?.rewired ?? []);
    await Promise.all([...this.#participants].map(async (participant) => participant.apply(plan)));
    if (deploy !== this.#deploys) return;

    this.#guarantees.review(plan, monitor.runningInputs);
    // First, since a subscription must not end while it has work in doubt.
    states.review(usesIn(plan, monitor.runningInputs));
    if (!started.isReviewed) this.#replaced = changes && this.#reviewed;
    started.isReviewed = true;
    this.#reviewed = plan.graph;
    const dispositions = dispositionsIn(plan, this.#replaced, (id) => servers.isUsable(id));
    subscriptions.review(dispositions, runningRulesOf(plan));
    standby.releaseUnused();
    for (const participant of this.#participants) participant.start?.();
  }

  /**
   * Node-RED forgets the rewiring in a deploy that did not start, as for a missing type. Its wires would
   * then differ from the plan's.
   */
  #catchUpWires(applied: readonly string[]): void {
    const { red, flow } = this.#parts;
    for (const id of this.#rewired) {
      const wires = flow.plan.graph.nodes.get(id)?.saved.wires;
      if (wires && !applied.includes(id)) updateWires(red, id, wires);
    }
    this.#rewired.clear();
  }
}
