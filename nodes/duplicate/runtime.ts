import { quote } from '../../lib/common/diagnostics';
import { BridgeError, ContentError, describe, Fault, textOf } from '../../lib/common/errors';
import { oneLine } from '../../lib/common/words';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import type { Plan } from '../../lib/config/plan';
import { DUPLICATE_NODE } from '../../lib/config/schemas/node-types';
import { mindsCallers } from '../../lib/config/schemas/out-node';
import { compileDecider } from '../../lib/duplicate/compile';
import { CopyRequest } from '../../lib/duplicate/outlinks/copy-group';
import type { CopyHistory } from '../../lib/duplicate/outlinks/copy-history';
import type { CopyQueue } from '../../lib/duplicate/outlinks/copy-queue';
import { copyOf } from '../../lib/duplicate/outlinks/template';
import type { Decider } from '../../lib/duplicate/rulesets/decider';
import { RUNNING } from '../../lib/engine/health';
import { pause } from '../../lib/engine/retry';
import type { FlowMessage } from '../../lib/message/flow-message';
import { SavedMessage } from '../../lib/state/saved/source';
import { markOf } from '../mapping-rule/mapping';
import { Caller } from '../runtime/caller';
import type { Deployer } from '../runtime/deployer';
import {
  gateInput,
  notInPlan,
  refuseInput,
  type DeployParticipant,
  type LastSends,
} from '../runtime/participant';
import type { Done, Red, RedNode } from '../runtime/red';
import { SavedInputs, type SavingParts } from '../runtime/saved-inputs';
import { invalidity, StatusReporter, type Note } from '../runtime/status';
import { InputQueue, type Input, type InputQueueHost } from './input-queue';
import { OutlinkStore } from './outlink-store';
import { Outlink, type OutlinkHost } from './outlink';
import { TimeSlicer } from './time-slicer';

interface DuplicateParts extends SavingParts {
  log: Red['log'];
  lastSends: LastSends;
}

/** `matches` is by ruleset id, as `names` is. */
function countsNote(
  names: readonly string[],
  matches: readonly number[],
  outlinks: readonly Outlink[],
  waitingInputs: number,
): Note {
  const rulesets = names.map((name, id) => [name, matches[id] ?? 0] as const);
  const byOutlink = outlinks.map(({ queue, counts }) => [queue.settings.name, counts] as const);
  const matched = rulesets.filter(([, count]) => count > 0).sort(([, one], [, other]) => other - one);
  const rulesetText = matched
    .slice(0, 3)
    .map(([name, count]) => `${name} ${count}`)
    .concat(matched.length > 3 ? '…' : [])
    .join(', ');
  const outlinkTexts = byOutlink.flatMap(([name, counts]) => {
    const shown = Object.entries(counts).filter(([, count]) => count > 0);
    return shown.length > 0 ? `${name}: ${shown.map(([what, count]) => `${count} ${what}`).join(', ')}` : [];
  });
  return {
    text: [
      // Copies that were saved before this node started come from matches that it has not counted.
      rulesetText || (outlinkTexts.length > 0 ? 'no new matches' : 'no matches yet'),
      ...(waitingInputs > 0 ? [`${waitingInputs} inputs waiting`] : []),
      ...outlinkTexts,
    ].join(' · '),
    details: { counts: { rulesets: Object.fromEntries(rulesets), links: Object.fromEntries(byOutlink) } },
  };
}

/** With an out-node's own flush after it, this must fit in the 15 s that Node-RED gives a node to close. */
const FLUSH_MS = 5000;
const POLL_MS = 10;
const STATUS_MS = 1000;
/** On a saved input whose copies have gone already: the id of the node that sent them. */
const COPIED_BY = '_copiedBy';

/** Why an outlink keeps inputs or their sources waiting. One that is full but moving only slows them down. */
function stallOf(outlinks: readonly Outlink[], inputQueues: readonly InputQueue[]): Fault | undefined {
  const stalled = outlinks.filter(({ isStalled }) => isStalled).map(({ queue }) => queue);
  const guaranteed = stalled.find(({ settings, size }) => settings.guaranteed && size > 0);
  if (guaranteed) {
    const reason = `the guaranteed outlink ${quote(guaranteed.settings.name)} cannot deliver, so sources wait`;
    return new Fault('busy', 'OUTLINK_STALLED', reason, 'Mend its destination.');
  }
  const full = stalled.find((queue) => inputQueues.some(({ blockedBy }) => blockedBy === queue));
  if (!full) return undefined;
  const reason = `the outlink ${quote(full.settings.name)} is full, so inputs wait`;
  const cure = 'Mend its destination, or let it drop copies with KeepNew or KeepOld.';
  return new Fault('busy', 'OUTLINK_FULL', reason, cure);
}

/** The behaviour of `duplicate`: sends each message on by the primary, and its copies by the outlinks that a ruleset picks. */
class Duplicator implements DeployParticipant {
  readonly #reporter: StatusReporter;
  readonly #history: CopyHistory;
  readonly #saved: SavedInputs;
  readonly #timeSlicer: TimeSlicer;
  readonly #openGate: () => void;
  /** By rule, so that a stalled rule delays no other. Messages of no rule share one. */
  readonly #inputQueues = new Map<string | undefined, InputQueue>();
  /** By ruleset id. */
  readonly #matches: number[] = [];
  readonly #checks: (() => void)[] = [];
  #decider: Decider | undefined;
  #ready: { decider: Decider; host: InputQueueHost } | undefined;
  #invalidFault = new Fault('config', 'NOT_STARTED', 'it has not started', 'See its status.');
  /** By port, less one for the primary. */
  #outlinks: Outlink[] = [];
  readonly #queuesByRuleset: CopyQueue[][] = [];
  /** From the start of a deploy that changes it or what follows it. */
  #isDeploying = false;
  #isScheduled = false;
  #statusTimer: NodeJS.Timeout | undefined;
  #closed = false;
  readonly #parts: DuplicateParts;
  readonly #store: OutlinkStore;
  readonly #node: RedNode;

  constructor(parts: DuplicateParts, store: OutlinkStore, node: RedNode) {
    this.#parts = parts;
    this.#store = store;
    this.#node = node;
    this.#reporter = new StatusReporter(node);
    this.#history = store.historyOf(node);
    this.#saved = new SavedInputs({
      parts,
      node,
      reporter: this.#reporter,
      recipient: () => ({
        id: node.id,
        kind: node.type,
        name: parts.flow.plan.duplicates.get(node.id)?.settings.name || node.id,
      }),
      isWorking: () => this.#ready !== undefined,
      policy: { whenDropped: 'acknowledge', whenUnmatched: 'acknowledge' },
      givesUp: (msg) => this.#disconnectCaller(msg),
      take: (msg, done) => this.#timeSlicer.add(msg, done),
    });
    this.#timeSlicer = new TimeSlicer({
      saved: this.#saved,
      handle: (msg, done) => this.#take(msg, done),
      untrackedSizeOf: (msg) => this.#untrackedSizeOf(msg),
    });
    const sizeOf = (msg: FlowMessage): number => this.#untrackedSizeOf(msg) ?? 0;
    this.#openGate = gateInput(node, (msg, done) => {
      const { tracker } = parts;
      if (tracker.isWithdrawn(msg)) return;
      try {
        if (tracker.ackHandleOf(msg).isTracked || !this.#saved.defer(msg, done, sizeOf))
          this.#timeSlicer.add(msg, done);
      } catch (error) {
        // An untracked input that must wait is copied to find its size, which can fail.
        if (!(error instanceof ContentError)) throw error;
        this.#saved.fail(msg, done, Fault.from('message', error));
      }
    });
  }

  prepare(deployDiff: DeployDiff): void {
    this.#isDeploying ||= deployDiff.touchesPathFrom(this.#node.id);
    this.#saved.prepare(deployDiff);
    for (const outlink of this.#outlinks) outlink.prepare(deployDiff);
    for (const inputQueue of this.#inputQueues.values()) inputQueue.prepare(deployDiff);
  }

  apply({ duplicates, graph }: Plan): void {
    const parts = this.#parts;
    const node = this.#node;
    const planned = duplicates.get(node.id);
    if (!planned) return notInPlan(this.#reporter);
    const { settings } = planned;
    const decider = (this.#decider ??= compileDecider(settings));
    const problems = [...planned.problems, ...decider.problems];
    const invalidFault = invalidity(problems)?.fault;
    this.#reporter.describe(RUNNING, problems);
    this.#invalidFault = invalidFault ?? this.#invalidFault;
    this.#ready = undefined;
    if (invalidFault) return;

    const expectsCommit = graph.leadsToCommit(node.id);
    const host: InputQueueHost & OutlinkHost = {
      parts,
      node,
      store: this.#store,
      reporter: this.#reporter,
      tracker: parts.tracker,
      saved: this.#saved,
      capacity: settings.capacity,
      expectsCommit,
      observes: (id) => !expectsCommit || graph.leadsToCommit(id),
      isDeploying: () => this.#isDeploying || this.#closed,
      onWithdrawn: () => queueMicrotask(() => this.#saveIfWithdrawn()),
      later: (check) => this.#schedule(check),
      onChange: () => this.#schedule(),
      untrackedSizeOf: (msg) => this.#untrackedSizeOf(msg),
    };
    // A change to its settings makes a new node, so the outlinks are the same at every deploy.
    if (this.#outlinks.length === 0)
      this.#outlinks = settings.outLinks.slice(1).map((link, index) => new Outlink(host, index + 1, link));
    this.#ready = { decider, host };
  }

  start(): void {
    this.#isDeploying = false;
    for (const outlink of this.#ready ? this.#outlinks : []) outlink.start();
    this.#saveIfWithdrawn();
    this.#saved.start();
    this.#openGate();
    this.#schedule();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#reporter.close();
    clearTimeout(this.#statusTimer);
    const flushed = this.#parts.lastSends.add(this.#flush());
    await this.#saved.close(async () => {
      this.#openGate();
      await flushed;
      for (const inputQueue of this.#inputQueues.values()) inputQueue.close();
      this.#isDeploying = false;
      this.#saveUntracked();
      await Promise.all(this.#outlinks.map((outlink) => outlink.close()));
    });
  }

  /** Primaries are still being committed as the flow stops, and their copies should follow while they can. */
  async #flush(): Promise<void> {
    const outlinks = this.#ready ? this.#outlinks : [];
    for (const outlink of outlinks) outlink.flush();
    const deadline = performance.now() + FLUSH_MS;
    const isBusy = (): boolean =>
      [...this.#inputQueues.values()].some((inputQueue) => inputQueue.isDraining) ||
      outlinks.some(({ queue, canFinishAtStop }) => queue.size > 0 && canFinishAtStop);
    while (isBusy() && performance.now() < deadline) await pause(POLL_MS);
  }

  /** A saved message would be sent after its caller has gone, which the primary's out-node or mq-request promises not to do. */
  #disconnectCaller(msg: FlowMessage): boolean {
    const caller = Caller.of(msg);
    if (!caller) return false;
    const { graph, writers, requests } = this.#parts.flow.plan;
    const primary = graph.downstream(graph.nodes.get(this.#node.id)?.wires[0] ?? []);
    const ends = primary.flatMap(({ id }) => writers.get(id) ?? []);
    if (!ends.some(({ settings }) => mindsCallers(settings)) && !primary.some(({ id }) => requests.has(id)))
      return false;
    caller.disconnect();
    return true;
  }

  #saveIfWithdrawn(): void {
    if (!this.#isDeploying && [...this.#inputQueues.values()].some((inputQueue) => inputQueue.hasWithdrawn))
      this.#saveUntracked();
  }

  /** Waiting inputs are saved with the withdrawn ones, which they would otherwise overtake. */
  #saveUntracked(): void {
    for (const inputQueue of this.#inputQueues.values()) {
      for (const { asReceived, hasSentCopies } of inputQueue.takeUntracked())
        this.#saved.save(hasSentCopies ? { ...asReceived, [COPIED_BY]: this.#node.id } : asReceived);
    }
    for (const msg of this.#timeSlicer.takeUntracked()) this.#saved.save(msg);
  }

  #take(msg: FlowMessage, done: Done): void {
    const { tracker } = this.#parts;
    if (tracker.isWithdrawn(msg)) return;
    const { isTracked, hasSource } = tracker.ackHandleOf(msg);
    if (!this.#ready && !isTracked) return this.#saved.spill(msg, done, this.#invalidFault);
    if (!this.#ready) return refuseInput(tracker, this.#node, this.#invalidFault, msg, done);

    let input: Input;
    try {
      input = this.#inputOf(msg, done, this.#ready.decider);
    } catch (error) {
      // Another attempt would cost the same time and end the same way.
      const fault =
        error instanceof BridgeError
          ? Fault.from('message', error)
          : new Fault('message', 'UNEXPECTED', textOf(error), '');
      return hasSource ? done(fault) : this.#saved.fail(msg, done, fault);
    }
    this.#inputQueueFor(msg, this.#ready.host).add(input);
    this.#schedule();
  }

  #inputOf(msg: FlowMessage, done: Done, decider: Decider): Input {
    const node = this.#node;
    const { tracker, red } = this.#parts;
    const registration = tracker.registrationOf(msg);
    const entry = registration?.entry;
    const isCopied = msg[COPIED_BY] === node.id && entry?.identity instanceof SavedMessage;
    if (isCopied) Reflect.deleteProperty(msg, COPIED_BY);
    // A shallow copy is enough, since formatting replaces values and never mutates one.
    let asReceived = { ...msg };
    const { ruleset, copyPorts, waitsForCommit, logLine, formatWarning } = decider.decide(msg);
    this.#matches[ruleset] = (this.#matches[ruleset] ?? 0) + 1;
    if (logLine !== undefined) node.log(oneLine(logLine));
    if (formatWarning) node.warn(oneLine(describe(formatWarning)));

    const queues = isCopied ? [] : (this.#queuesByRuleset[ruleset] ??= this.#queuesAt(copyPorts));
    const template = queues.length > 0 ? copyOf(msg, red.util.cloneMessage, entry?.original) : undefined;
    if (!registration?.ackHandle.isTracked) {
      // Later nodes can change the primary in place, and no source can give it again.
      const isUnformatted = Object.keys(msg).every((name) => msg[name] === asReceived[name]);
      const unshared = template && isUnformatted ? template : copyOf(asReceived, red.util.cloneMessage);
      asReceived = msg.mapping === undefined ? unshared.msg : { ...unshared.msg, mapping: msg.mapping };
    }
    const set = template && this.#history.setFor(template, entry);
    return { msg, done, request: new CopyRequest(template, queues, set, waitsForCommit), asReceived };
  }

  #queuesAt(ports: readonly number[]): CopyQueue[] {
    return ports.flatMap((port) => this.#outlinks[port - 1]?.queue ?? []);
  }

  #untrackedSizeOf(msg: FlowMessage): number | undefined {
    const { tracker, red } = this.#parts;
    return tracker.ackHandleOf(msg).isTracked ? undefined : copyOf(msg, red.util.cloneMessage).size;
  }

  #inputQueueFor(msg: FlowMessage, host: InputQueueHost): InputQueue {
    const name = markOf(msg)?.rule;
    const known = this.#inputQueues.get(name);
    if (known) return known;
    // Any node can write a name there, so only the name of a real rule gets an input queue of its own.
    const key = [...this.#parts.flow.plan.rules.values()].some(({ settings }) => settings.name === name)
      ? name
      : undefined;
    const inputQueue = this.#inputQueues.get(key) ?? new InputQueue(() => this.#ready?.host ?? host);
    this.#inputQueues.set(key, inputQueue);
    return inputQueue;
  }

  /** Runs the checks and advances the input queues, at most once in a turn of the event loop. */
  #schedule(check?: () => void): void {
    if (check) this.#checks.push(check);
    if (this.#isScheduled) return;
    this.#isScheduled = true;
    setImmediate(() => {
      this.#isScheduled = false;
      for (const due of this.#checks.splice(0)) due();
      if (this.#closed || !this.#ready) return;
      for (const inputQueue of this.#inputQueues.values()) inputQueue.advance();
      this.#statusTimer ??= setTimeout(() => this.#showStatus(), STATUS_MS);
    });
  }

  #showStatus(): void {
    this.#statusTimer = undefined;
    const outlinks = this.#outlinks;
    const inputQueues = [...this.#inputQueues.values()];
    const waiting = inputQueues.reduce((sum, inputQueue) => sum + inputQueue.waiting, 0);
    this.#reporter.note(
      'counts',
      countsNote(this.#decider?.rulesetNames ?? [], this.#matches, outlinks, waiting),
    );
    if (this.#store.hasListed(this.#node))
      this.#reporter.note('listed', { text: 'saved copies wait in the sidebar' });
    else this.#reporter.forget('listed');
    const fault = inputQueues.find(({ parked }) => parked)?.parked ?? stallOf(outlinks, inputQueues);
    this.#reporter.report('room', fault ? { state: 'waiting', fault } : RUNNING);
    // An outlink can stall, or recover, with no other event here.
    if (outlinks.some(({ counts }) => counts.waiting > 0)) this.#schedule();
  }
}

export function register(deployer: Deployer, parts: DuplicateParts): void {
  const store = new OutlinkStore(parts.saved, parts.log);
  deployer.addParticipant(store);
  deployer.define(DUPLICATE_NODE, (node) => new Duplicator(parts, store, node));
}
