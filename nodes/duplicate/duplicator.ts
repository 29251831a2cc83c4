import { oneLine } from '../../lib/basics/words';
import { RUNNING } from '../../lib/delivery/condition';
import { Fault, faultFromText, textOf } from '../../lib/delivery/fault';
import { pause } from '../../lib/delivery/retry';
import { compileDecider } from '../../lib/duplicate/decider';
import type { CopyHistory } from '../../lib/duplicate/outlinks/copy-history';
import { copyOf } from '../../lib/duplicate/outlinks/copy-of';
import { Master, type Link, type LinkEvents } from '../../lib/duplicate/outlinks/link';
import { CopyOrder } from '../../lib/duplicate/outlinks/passage';
import type { Decider } from '../../lib/duplicate/rulesets/engine';
import type { Plan } from '../../lib/flow/plan';
import { totalUpheaval, type Upheaval } from '../../lib/flow/upheaval';
import type { FlowMessage } from '../../lib/message/flow-message';
import { quote } from '../../lib/rules/problem';
import type { Bridge } from '../runtime/bridge';
import { markOf } from '../runtime/mapping-mark';
import { gateInput, notInPlan, refuseInput, type Member } from '../runtime/member';
import type { Done, RedNode } from '../runtime/red';
import { invalidity, StatusBoard } from '../runtime/status-board';
import { countsNote } from './counts-note';
import { Line, type LineHost } from './line';
import type { LinkStore, StoredLink } from './link-store';
import { Pacer } from './pacer';

/** With an out-node's own flush after it, this must fit in the 15 s that Node-RED gives a node to close. */
const FLUSH_MS = 5000;
const POLL_MS = 10;
const STATUS_MS = 1000;
const DROP_CURE =
  'If its destination works, raise its Capacity: copies come in bursts of up to 500 for each rule.';

/** Why a link keeps inputs or their sources waiting. One that is full but moving only slows them down. */
function holdUpOf(links: readonly Link[], lines: readonly Line[]): Fault | undefined {
  const guaranteed = links.find(({ settings, feed }) => settings.guaranteed && feed.isStalled);
  if (guaranteed) {
    const reason = `the guaranteed outlink ${quote(guaranteed.settings.name)} cannot deliver, so sources wait`;
    return new Fault('busy', reason, 'Mend its destination.');
  }
  const full = lines.map((line) => line.blockedBy).find((link) => link?.feed.isStalled);
  const cure = 'Mend its destination, or let it drop copies with KeepNew or KeepOld.';
  return full && new Fault('busy', `the outlink ${quote(full.settings.name)} is full, so inputs wait`, cure);
}

/** The behaviour of `duplicate`: sends each message on by the primary, and its copies by the links that a ruleset picks. */
export class Duplicator implements Member {
  readonly #board: StatusBoard;
  readonly #history: CopyHistory;
  readonly #openGate: () => void;
  /** By rule, so that a stalled rule holds up no other. Messages of no rule share one. */
  readonly #lines = new Map<string | undefined, Line>();
  /** By ruleset id. */
  readonly #matches: number[] = [];
  readonly #checks: (() => void)[] = [];
  #decider: Decider | undefined;
  #ready: { decider: Decider; host: LineHost } | undefined;
  #whyNot = new Fault('config', 'it has not started', 'See its status.');
  /** By port, less one for the primary. */
  #links: StoredLink[] = [];
  #linksByRuleset: Link[][] = [];
  #isScheduled = false;
  #statusTimer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(
    private readonly bridge: Bridge,
    private readonly store: LinkStore,
    private readonly node: RedNode,
  ) {
    this.#board = new StatusBoard(node);
    this.#history = store.historyOf(node);
    const pacer = new Pacer(
      (msg, done) => this.#take(msg, done),
      (msg) => this.#looseSizeOf(msg),
    );
    this.#openGate = gateInput(node, (msg, done) => pacer.add(msg, done));
  }

  prepare(upheaval: Upheaval): void {
    for (const line of this.#lines.values()) line.prepare(upheaval);
  }

  apply({ duplicates, graph }: Plan): void {
    const { bridge, node } = this;
    const planned = duplicates.get(node.id);
    if (!planned) return notInPlan(this.#board);
    const { settings } = planned;
    const decider = (this.#decider ??= compileDecider(settings));
    const problems = [...planned.problems, ...decider.problems];
    const whyNot = invalidity(problems)?.fault;
    this.#board.describe(RUNNING, problems);
    this.#whyNot = whyNot ?? this.#whyNot;
    this.#ready = undefined;
    if (whyNot) return;

    this.#links = settings.outLinks
      .slice(1)
      .map((link, index) => this.store.claim(node, index + 1, link, this.#eventsFor(link.name)));
    this.#linksByRuleset = [];
    const host: LineHost = {
      node,
      tracker: bridge.tracker,
      capacity: settings.capacity,
      expectsCommit: graph.leadsToCommit(node.id),
      leadsToCommit: (id) => graph.leadsToCommit(id),
      canFinishAtStop: (link) => this.#links.some((stored) => stored.link === link && stored.course.isDirect),
      later: (check) => this.#soon(check),
      onChange: () => this.#soon(),
      looseSizeOf: (msg) => this.#looseSizeOf(msg),
    };
    this.#ready = { decider, host };
  }

  start(): void {
    for (const { link } of this.#ready ? this.#links : []) void link.feed.resume();
    this.#openGate();
    this.#soon();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#board.close();
    clearTimeout(this.#statusTimer);
    for (const line of this.#lines.values()) line.close();
    await this.bridge.sendLast(this.#flush());
    for (const { link } of this.#links) {
      const { name, guaranteed } = link.settings;
      if (guaranteed || link.size === 0) continue;
      this.node.warn(
        oneLine(
          `${link.size} copies for ${quote(name)} are still in memory. They outlast a deploy, but not a stop of Node-RED.`,
        ),
      );
    }
  }

  /** Primaries are still being committed as the flow stops, and their copies should follow while they can. */
  async #flush(): Promise<void> {
    const direct = this.#ready ? this.#links.filter(({ course }) => course.isDirect) : [];
    if (direct.length === 0) return;
    for (const { link, course } of direct) {
      course.isClosing = true;
      void link.feed.resume();
    }
    const deadline = performance.now() + FLUSH_MS;
    const isBusy = (): boolean =>
      [...this.#lines.values()].some((line) => line.isLanding) ||
      direct.some(({ link }) => link.size > 0 && !link.feed.isStalled);
    while (isBusy() && performance.now() < deadline) await pause(POLL_MS);
    for (const { link } of direct) link.feed.recall(totalUpheaval(this.bridge.plan.graph), true);
  }

  #take(msg: FlowMessage, done: Done): void {
    const { tracker } = this.bridge;
    if (tracker.isWithdrawn(msg)) return;
    if (!this.#ready || this.#closed) return refuseInput(tracker, this.node, this.#whyNot, msg, done);

    let order: CopyOrder;
    try {
      order = this.#orderFor(msg, this.#ready.decider);
    } catch (error) {
      // Another attempt would cost the same time and end the same way.
      return done(faultFromText('message', textOf(error)));
    }
    this.#lineFor(msg, this.#ready.host).add({ msg, done, order });
    this.#soon();
  }

  #orderFor(msg: FlowMessage, decider: Decider): CopyOrder {
    const {
      node,
      bridge: { tracker, red },
    } = this;
    const { ruleset, copyPorts, waits, logLine, formatWarning } = decider.decide(msg);
    this.#matches[ruleset] = (this.#matches[ruleset] ?? 0) + 1;
    if (logLine !== undefined) node.log(oneLine(logLine));
    if (formatWarning) node.warn(oneLine(formatWarning));

    const entry = tracker.ticketOf(msg)?.entry;
    const links = (this.#linksByRuleset[ruleset] ??= copyPorts.flatMap(
      (port) => this.#links[port - 1]?.link ?? [],
    ));
    const copy = links.length > 0 ? copyOf(msg, red.util.cloneMessage) : undefined;
    const master = copy && new Master(copy.msg, copy.size, entry?.original);
    return new CopyOrder(master, links, master && this.#history.setFor(master, entry), waits);
  }

  #looseSizeOf(msg: FlowMessage): number | undefined {
    const { tracker, red } = this.bridge;
    return tracker.trailOf(msg).isFollowed ? undefined : copyOf(msg, red.util.cloneMessage).size;
  }

  #lineFor(msg: FlowMessage, host: LineHost): Line {
    const name = markOf(msg)?.rule;
    const known = this.#lines.get(name);
    if (known) return known;
    // Any node can write a name there, and lines must not multiply.
    const key = [...this.bridge.plan.rules.values()].some(({ settings }) => settings.name === name)
      ? name
      : undefined;
    const line = this.#lines.get(key) ?? new Line(() => this.#ready?.host ?? host);
    this.#lines.set(key, line);
    return line;
  }

  #eventsFor(name: string): LinkEvents {
    return {
      onChange: () => this.#soon(),
      onCondition: (condition) =>
        this.#board.report(`link ${name}`, condition.fault ? { ...condition, destination: name } : RUNNING),
      onFirstDrop: () =>
        this.node.warn(
          oneLine(
            `The outlink ${quote(name)} is full, and drops copies; the status counts them. ${DROP_CURE}`,
          ),
        ),
      onFailed: ({ master }, { reason, cure }, reported) => {
        const { msg } = copyOf(master.msg, this.bridge.red.util.cloneMessage);
        if (!reported)
          this.node.error(
            new Fault('message', oneLine(`Dropped a copy for ${quote(name)}: ${reason}`), cure),
            msg,
          );
      },
    };
  }

  /** Does what has become due, once for each turn of the event loop. */
  #soon(check?: () => void): void {
    if (check) this.#checks.push(check);
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      for (const due of this.#checks.splice(0)) due();
      if (this.#closed || !this.#ready) return;
      for (const line of this.#lines.values()) line.advance();
      this.#statusTimer ??= setTimeout(() => this.#showStatus(), STATUS_MS);
    });
  }

  #showStatus(): void {
    this.#statusTimer = undefined;
    const links = this.#links.map(({ link }) => link);
    const lines = [...this.#lines.values()];
    const waiting = lines.reduce((sum, line) => sum + line.waiting, 0);
    this.#board.note('counts', countsNote(this.#decider?.rulesetNames ?? [], this.#matches, links, waiting));
    const fault = holdUpOf(links, lines);
    this.#board.report('room', fault ? { state: 'waiting', fault } : RUNNING);
    // A link can stall, or recover, with no other event here.
    if (links.some((link) => link.size > 0)) this.#soon();
  }
}
