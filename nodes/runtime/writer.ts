import { RUNNING, STARTING, type Condition } from '../../lib/delivery/condition';
import { Fault, messageFaultOf } from '../../lib/delivery/fault';
import { Lane, type Fate } from '../../lib/delivery/lane';
import { keepTrying } from '../../lib/delivery/retry';
import type { OpenSink, Outgoing } from '../../lib/delivery/sink';
import type { Amount } from '../../lib/delivery/source';
import { canStart, type Plan, type PlannedEnd } from '../../lib/flow/plan';
import { sizeOfBody } from '../../lib/message/body';
import type { FlowMessage } from '../../lib/message/flow-message';
import type { OutSettings } from '../../lib/settings/out-node';
import { outgoingOf } from './addressing';
import type { Bridge } from './bridge';
import { HAND_BACK, markOf } from './mapping-mark';
import { gateInput, notInPlan, type Member } from './member';
import type { Done, RedNode } from './red';
import { serverProblems, type Server } from './server';
import { invalidity, StatusBoard } from './status-board';

/** For each lane, the most it holds of messages that no in-node's window limits. */
const LOOSE_LIMIT: Amount = { count: 10_000, bytes: 128 * 1024 * 1024 };
const SHARED = '';
const PROBE = 'probe';

const OVERFLOW = new Error(
  `Not sent: ${LOOSE_LIMIT.count} messages or 128 MiB are already waiting here. See this node's status, and send more slowly.`,
);
const ABANDONED = new Error(
  'Not known to be sent: the node closed before its destination committed. Send it again.',
);

interface Route {
  lane: Lane;
  loose: Amount;
  condition?: Condition;
}

/** The behaviour of `amlen-out` and `mq-out`: one lane for each rule, and one for all other messages. */
export class Writer implements Member {
  readonly #bridge: Bridge;
  readonly #node: RedNode;
  readonly #board: StatusBoard;
  readonly #openGate: () => void;
  /** By the id of their rule's node. */
  readonly #routes = new Map<string, Route>();
  /** The ids of the running rules upstream, by name. */
  #rules = new Map<string, string>();
  #ready: { writer: PlannedEnd<OutSettings>; server: Server } | undefined;
  #whyNot = new Fault('config', 'it has not started', 'See its status.');
  #probe: { abort: AbortController; ended: Promise<void> } | undefined;
  #retiring: Promise<unknown> = Promise.resolve();
  #closed = false;

  constructor(bridge: Bridge, node: RedNode) {
    this.#bridge = bridge;
    this.#node = node;
    this.#board = new StatusBoard(node);
    this.#openGate = gateInput(node, (msg, done) => this.#take(msg, done));
  }

  apply(plan: Plan): void {
    const writer = plan.writers.get(this.#node.id);
    if (!writer) return notInPlan(this.#board);
    const server = this.#bridge.servers.get(writer.server);
    const problems = [...writer.problems, ...serverProblems(writer, server)];
    const whyNot = invalidity(problems)?.fault;
    this.#whyNot = whyNot ?? this.#whyNot;
    this.#ready = server && !whyNot ? { writer, server } : undefined;
    if (this.#ready) this.#probe ??= this.#startProbe(this.#ready.server.sink(writer));

    const rules = plan.graph.upstream(this.#node.id).flatMap(({ id }) => plan.rules.get(id) ?? []);
    const running = rules.filter((rule) => rule.settings.enabled && canStart(rule) && !rule.node.disabled);
    this.#rules = new Map(running.map(({ settings, node }) => [settings.name, node.id]));
    for (const [id, { condition }] of this.#routes) {
      if (!this.#ready || (id !== SHARED && !running.some(({ node }) => node.id === id))) this.#retire(id);
      else if (condition) this.#show(id, condition);
    }
    const destination = writer.settings.kind === 'rule' ? undefined : writer.settings.destination;
    this.#board.describe(RUNNING, problems, { destination, sandbox: server?.sandbox === true });
  }

  start(): void {
    this.#openGate();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#board.close();
    this.#openGate();
    this.#probe?.abort.abort();
    for (const id of this.#routes.keys()) this.#retire(id);
    await Promise.all([this.#retiring, this.#probe?.ended]);
  }

  /** Lanes connect on demand, so one connection is made and closed at once to show a fault before the first message. */
  #startProbe(open: OpenSink): { abort: AbortController; ended: Promise<void> } {
    const abort = new AbortController();
    const { signal } = abort;
    const connectOnce = async (): Promise<void> => {
      const sink = await open({ signal, onLost: () => undefined });
      await sink.close();
      if (!signal.aborted) this.#board.report(PROBE, RUNNING);
    };
    this.#board.report(PROBE, STARTING);
    const onFault = (fault: Fault): void => this.#board.report(PROBE, { state: 'waiting', fault });
    return { abort, ended: keepTrying(connectOnce, { signal, onFault }) };
  }

  #take(msg: FlowMessage, done: Done): void {
    const { tracker } = this.#bridge;
    if (tracker.isWithdrawn(msg)) return;
    if (this.#closed) return this.#conclude(msg, done, 'abandoned');
    const attempt = tracker.attemptOf(msg);
    if (!this.#ready) {
      if (!attempt) return done(new Error(`Not sent: ${this.#whyNot.message}`));
      const { reason, cure } = this.#whyNot;
      attempt.parkAt(
        this.#node.id,
        new Fault('config', `${tracker.describeNode(this.#node.id)} is invalid: ${reason}`, cure),
      );
      return attempt.left(this.#node.id, msg);
    }

    const mark = markOf(msg);
    let outgoing: Outgoing;
    try {
      outgoing = outgoingOf(msg, this.#ready.writer, mark, tracker.ticketOf(msg)?.entry.original);
    } catch (error) {
      return done(messageFaultOf(error));
    }
    const { lane, loose } = this.#routeFor((mark && this.#rules.get(mark.rule)) ?? SHARED, this.#ready);
    const size = sizeOfBody(outgoing.message.body);
    if (attempt) attempt.queuedIn(lane);
    else if (loose.count >= LOOSE_LIMIT.count || loose.bytes >= LOOSE_LIMIT.bytes) return done(OVERFLOW);
    else resize(loose, 1, size);

    lane.add({
      outgoing,
      size,
      isWanted: () => !tracker.isWithdrawn(msg),
      handBack: mark?.[HAND_BACK] ?? (() => false),
      settle: (fate) => {
        if (attempt) attempt.dequeuedFrom(lane);
        else resize(loose, -1, -size);
        this.#conclude(msg, done, fate);
      },
    });
  }

  #conclude(msg: FlowMessage, done: Done, fate: Fate): void {
    const { tracker } = this.#bridge;
    const ticket = tracker.ticketOf(msg);
    const attempt = tracker.attemptOf(msg);
    if (fate === 'committed') {
      if (ticket?.role === 'main') attempt?.commit();
      done();
    } else if (fate === 'withdrawn') {
      attempt?.left(this.#node.id, msg);
    } else if (fate === 'abandoned') {
      if (attempt) attempt.interrupt();
      else done(ABANDONED);
    } else if (!tracker.isWithdrawn(msg)) {
      done(fate);
    }
  }

  #routeFor(id: string, { writer, server }: { writer: PlannedEnd<OutSettings>; server: Server }): Route {
    const known = this.#routes.get(id);
    if (known) return known;
    const onCondition = (condition: Condition): void => {
      if (this.#routes.get(id) !== route) return;
      route.condition = condition;
      this.#show(id, condition);
      // A real connection now tells more than the probe can.
      this.#probe?.abort.abort();

      this.#board.forget(PROBE);
    };
    const route: Route = { lane: new Lane(server.sink(writer), onCondition), loose: { count: 0, bytes: 0 } };
    this.#routes.set(id, route);
    return route;
  }

  #show(id: string, condition: Condition): void {
    const rule = this.#bridge.plan.rules.get(id)?.settings.name;
    this.#bridge.ruleBoards.get(id)?.report(this.#node.id, condition);
    // This node is down, even if its rule has other outputs.
    const own: Condition = condition.fault ? { ...condition, state: 'waiting' } : condition;
    this.#board.report(`lane ${id}`, own.fault ? { ...own, rule } : own, { quiet: id !== SHARED });
  }

  #retire(id: string): void {
    const closed = this.#routes.get(id)?.lane.close();
    this.#routes.delete(id);
    this.#board.forget(`lane ${id}`);
    this.#bridge.ruleBoards.get(id)?.forget(this.#node.id);
    this.#retiring = Promise.all([this.#retiring, closed]).then(() => undefined);
  }
}

function resize(amount: Amount, count: number, bytes: number): void {
  amount.count += count;
  amount.bytes += bytes;
}
