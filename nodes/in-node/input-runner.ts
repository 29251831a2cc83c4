import { Fault } from '../../lib/common/errors';
import { fullDeployDiff, type DeployDiff } from '../../lib/config/deploy-diff';
import { guaranteeOf, type ExactlyOncePath } from '../../lib/config/guarantee';
import {
  consumerSettingOf,
  maxInFlightOf,
  slotOf,
  subscriptionOf,
  type InputSpec,
} from '../../lib/config/inputs';
import type { Plan } from '../../lib/config/plan';
import { LimitWatch } from '../../lib/connectors/amlen/admin/backlog-limit';
import { Consumer } from '../../lib/engine/consumer';
import type { Policy } from '../../lib/engine/delivery';
import { RUNNING, STARTING, type Health } from '../../lib/engine/health';
import type { Meter } from '../../lib/engine/meter';
import type { OpenSource } from '../../lib/engine/source';
import type { StateEntry } from '../../lib/exactly-once/entries';
import type { Pauses } from '../../lib/state/pauses';
import { SavedConsumer } from '../../lib/state/saved/consumer';
import type { Owner } from '../../lib/state/saved/label';
import { SourceSaver } from '../../lib/state/saved/source-saver';
import { Standstill } from '../../lib/state/saved/standstill';
import type { SavedStore } from '../../lib/state/saved/store';
import type { SubscriptionRegistry } from '../../lib/state/subscription-registry';
import { SourceTracer } from '../../lib/trace/source-tracer';
import type { Trace } from '../../lib/trace/trace';
import type { Traces } from '../../lib/trace/traces';
import type { Runner } from '../runtime/monitor';
import type { RedNode } from '../runtime/red';
import type { Server } from '../runtime/servers';
import {
  logLine,
  noteIncomplete,
  noteSaved,
  type StatusReporter,
  type StatusReporters,
} from '../runtime/status';
import { BacklogNotes, limitNote } from './backlog-notes';
import { InputCounts } from './counting';
import { FlowDispatcher } from './dispatcher';
import { ExactlyOnceInput, type ExactlyOnceParts } from './exactly-once';
import { FormerRules } from './former-rules';
import { describeMessage, undeliverableLog } from './undeliverable-log';

/** Rules after a topic in-node pick what they want. Any other message was read in order to be delivered. */
function whenUnmatched({ reader, rule, input }: InputSpec): Policy['whenUnmatched'] {
  if (input.kind === 'queue') return 'undeliverable';
  if (rule) return 'set-aside';
  return reader.settings.deadLetter ? 'undeliverable' : 'acknowledge';
}

function policyOf(inputSpec: InputSpec): Policy {
  const { reader, rule } = inputSpec;
  const { deadLetter, maxAttempts } = (rule ?? reader).settings;
  return {
    deadLetter: deadLetter || reader.settings.deadLetter,
    maxAttempts,
    retryDelay: consumerSettingOf(inputSpec, 'retryDelay'),
    maxRetryDelay: consumerSettingOf(inputSpec, 'maxRetryDelay'),
    whenDropped: reader.settings.whenDropped,
    dropTimeoutMs: reader.settings.dropTimeout * 1000,
    whenUnmatched: whenUnmatched(inputSpec),
  };
}

function pathOf(plan: Plan, inputSpec: InputSpec): ExactlyOncePath | undefined {
  const guarantee = guaranteeOf(plan, inputSpec);
  return guarantee.delivery === 'exactly-once' ? guarantee.path : undefined;
}

/** Equal for two input specs that one consumer can serve, one after the other, without reconnecting. */
export function signatureOf({ flow, servers }: InputParts, inputSpec: InputSpec): string {
  const path = pathOf(flow.plan, inputSpec);
  // An exactly-once consumer has the connections to its destinations too.
  const destinations = path?.destinations.map(({ server, protocol }) => [servers.serialOf(server), protocol]);
  return JSON.stringify([
    inputSpec.rule?.node.id,
    inputSpec.input,
    policyOf(inputSpec),
    maxInFlightOf(inputSpec),
    path && { ...path, destinations },
  ]);
}

const PAUSED: Health = { state: 'paused' };
const PAUSED_IN_DOUBT: Health = {
  state: 'paused',
  fault: new Fault(
    'config',
    'PAUSE_FILE_UNREADABLE',
    'the file of pauses could not be read',
    'If it should run, resume it in the sidebar.',
  ),
};

export interface InputParts extends ExactlyOnceParts {
  saved: SavedStore;
  subscriptions: SubscriptionRegistry;
  pauses: Pauses;
  traces: Traces;
  ruleReporters: StatusReporters;
}

/** For a node that does not just read all that its source has. */
export interface OwnReading {
  dispatcher(): FlowDispatcher;
  source(server: Server, input: InputSpec['input']): OpenSource;
}

export interface InputHost {
  own?: OwnReading;
  parts: InputParts;
  node: RedNode;
  reporter: StatusReporter;
}

/** Runs the consumer of one input spec, after any saved messages, and reports its health to its in-node and its rule. */
export class InputRunner implements Runner {
  subscriptionBackoutQueue = '';
  readonly #host: InputHost;
  readonly #dispatcher: FlowDispatcher;
  readonly #part: string;
  #inputSpec: InputSpec;
  #consumer: Consumer | undefined;
  #limitWatch: LimitWatch | undefined;
  #backlog: number | undefined;
  #health: Health = STARTING;
  readonly #meter: Meter;
  readonly #counts: InputCounts;
  readonly #trace: Trace;
  readonly #tracers: Record<'live' | 'saved', SourceTracer>;
  readonly #saver: SourceSaver;
  readonly #saved: SavedConsumer;
  readonly #backlogNotes: BacklogNotes;
  readonly #formerRules: FormerRules;
  readonly #liveStandstill = new Standstill();
  #hasSaved = false;
  /** These two are set if it is exactly once. */
  #path: ExactlyOncePath | undefined;
  #exactlyOnce: ExactlyOnceInput | undefined;

  constructor(host: InputHost, inputSpec: InputSpec) {
    this.#host = host;
    this.#inputSpec = inputSpec;
    this.#dispatcher = host.own?.dispatcher() ?? new FlowDispatcher(host.parts, host.node);
    this.#part = `${host.node.id} ${signatureOf(host.parts, inputSpec)}`;
    this.#path = pathOf(host.parts.flow.plan, inputSpec);
    this.#backlogNotes = new BacklogNotes(() => this.#ownerReporter, this.#part);
    const { saved, monitor, subscriptions, traces } = host.parts;
    this.#formerRules = new FormerRules(subscriptions, () => this.#consumer?.isCaughtUp === true);
    this.#meter = monitor.meter(this.ownerId, 'source', inputSpec.reader.server);
    this.#counts = new InputCounts(this.#meter, {
      owner: () => this.#owner,
      ownerReporter: () => this.#ownerReporter,
      path: () => this.#path,
    });
    const trace = (this.#trace = traces.of(this.ownerId));
    this.#tracers = { live: new SourceTracer(trace, false), saved: new SourceTracer(trace, true) };
    this.#saver = new SourceSaver(
      saved,
      () => this.#savedOwner,
      (batch, cause) => trace.noteSaved(batch, cause, false),
    );
    this.#saved = new SavedConsumer(saved, {
      recipient: () => this.#savedOwner,
      dispatcher: this.#dispatcher,
      policy: { ...policyOf(inputSpec), whenUnmatched: 'undeliverable' },
      maxInFlight: maxInFlightOf(inputSpec),
      meter: this.#meter,
      tracer: this.#tracers.saved,
      everything: () => fullDeployDiff(host.parts.flow.plan.graph),
      onHealth: (health) => {
        this.#ownerReporter.report(`${this.#part} saved`, health);
        this.#shareWindow();
      },
      onCommitted: this.#counts.countSaved,
      onCheck: () => this.#updatePauses(),
      onChange: () => {
        this.#hasSaved = this.#saved.isBusy;
        this.#saver.isBehindSaved = this.#saved.hasHandedOver;
        noteSaved(this.#ownerReporter, saved.countsFor(this.ownerId));
        this.#updatePauses();
      },
      warn: (text) => this.#owner.warn(text),
    });
    monitor.addRunner(this);
  }

  /** The id of its rule, or of its in-node if that reads for itself. */
  get ownerId(): string {
    const { rule, reader } = this.#inputSpec;
    return (rule ?? reader).node.id;
  }

  get inputSpec(): InputSpec {
    return this.#inputSpec;
  }

  get consumer(): Consumer | undefined {
    return this.#consumer;
  }

  /** The messages that wait at its source, where that is known. */
  get backlog(): number | undefined {
    return this.#backlog;
  }

  /** Pauses or resumes, to match the recorded pause. */
  applyPause(): void {
    const pause = this.#host.parts.pauses.get(this.ownerId);
    this.#updatePauses();
    if (pause) this.#ownerReporter.report(`${this.#part} pause`, pause.isInDoubt ? PAUSED_IN_DOUBT : PAUSED);
    else this.#ownerReporter.forget(`${this.#part} pause`);
  }

  prepare(deployDiff: DeployDiff): void {
    for (const reader of [this.#consumer, this.#saved])
      reader?.cancelAffected(deployDiff, this.#dispatcher.isChangedBy(deployDiff));
  }

  /** Applies a new plan, in which the input spec has the same signature. */
  follow(inputSpec: InputSpec): void {
    this.#inputSpec = inputSpec;
    this.#path = pathOf(this.#host.parts.flow.plan, inputSpec);
    this.#dispatcher.follow(inputSpec);
    this.#exactlyOnce?.show();
    this.#formerRules.follow(inputSpec, this.#host.parts.flow.plan);
    this.#show(this.#health);
    this.#backlogNotes.show();
    this.applyPause();
    void this.#consumer?.resume(this.#saved.resumeHandedOver());
  }

  start(server: Server): void {
    this.#consumer ??= this.#startConsumer(server);
    this.applyPause();
    this.#saved.resume();
  }

  #startConsumer(server: Server): Consumer {
    const open = this.#withEstablished(this.#withLimit(this.#sourceOn(server), server));
    const meter = this.#meter;
    const { saveAbandoned, saveUnread, saveDeadLetter } = this.#saver;
    const onReadRefused = (fault: Fault): void =>
      this.#owner.warn(logLine('Cannot read more while messages are in flight', fault));
    const onIncomplete = (fault: Fault | undefined): void =>
      noteIncomplete(this.#ownerReporter, `${this.#part} incomplete`, fault);
    const onBackoutQueue = (name: string): void => void (this.subscriptionBackoutQueue = name);
    const notices = { onReadRefused, onIncomplete, onBackoutQueue };
    return new Consumer({
      ...undeliverableLog(() => this.#owner, this.#saver),
      saveAbandoned,
      meter,
      tracer: this.#tracers.live,
      onCount: this.#counts.count,
      policy: {
        ...policyOf(this.#inputSpec),
        matchedFormerRule: (received) => this.#formerRules.match(received),
      },
      maxInFlight: maxInFlightOf(this.#inputSpec),
      dispatcher: this.#dispatcher,
      open: async (given) => {
        const onBacklogLoss = this.#backlogNotes.onLoss;
        const context = { ...given, saveUnread, saveDeadLetter, onBacklogLoss, ...notices };
        const subscription = subscriptionOf(this.#inputSpec);
        const { subscriptions, states } = this.#host.parts;
        await states.settled((entry) => this.#follows(entry), context.signal);
        if (subscription)
          return subscriptions.open(subscription, open, context).finally(() => this.#formerRules.record());
        const slot = slotOf(this.#inputSpec);
        if (slot) await subscriptions.freeName(slot, context.signal);
        return open({ ...context, established: false });
      },
      onHealth: (health) => {
        this.#show(health);
        if (this.#hasSaved) this.#updatePauses();
      },
      onCollected: (collected) => {
        const part = `${this.#part} collected`;
        if (!collected) return this.#ownerReporter.forget(part);
        this.#ownerReporter.note(part, { text: `${collected.count} wait in ${collected.node} for more` });
      },
    });
  }

  /** It is urgent if another instance is about to read the source. */
  async stop(isUrgent = false): Promise<void> {
    this.#saver.isStopping = this.#tracers.live.isStopping = this.#tracers.saved.isStopping = true;
    this.#formerRules.stop();
    const savedStopped = this.#saved.stop();
    const stopped = this.#consumer?.stop(fullDeployDiff(this.#host.parts.flow.plan.graph), isUrgent);
    this.#host.reporter.forget(this.#part);
    this.#ruleReporter?.forget(this.#part);
    this.#backlogNotes.close();
    for (const part of ['pause', 'saved', 'collected', 'incomplete'])
      this.#ownerReporter.forget(`${this.#part} ${part}`);
    this.#host.parts.monitor.removeRunner(this);
    this.#exactlyOnce?.close();
    await Promise.all([stopped, savedStopped, this.#limitWatch?.stop()]);
  }

  #sourceOn(server: Server): OpenSource {
    const first = this.#path;
    const { input } = this.#inputSpec;
    if (!first) return this.#host.own?.source(server, input) ?? server.source(input);
    this.#exactlyOnce = new ExactlyOnceInput({
      parts: this.#host.parts,
      part: this.#part,
      inputSpec: () => this.#inputSpec,
      path: () => this.#path ?? first,
      ownerReporter: () => this.#ownerReporter,
      onCount: this.#counts.count,
      onDuplicate: (received) => this.#trace.noteSkipped(received),
    });
    return this.#exactlyOnce.source();
  }

  /** True for a state whose work in doubt it could repeat or overtake. */
  #follows({ owner, ownerName, session }: StateEntry): boolean {
    return (
      owner === this.ownerId ||
      ownerName === this.#savedOwner.name ||
      session === this.#inputSpec.input.session
    );
  }

  /** Without this, a subscription that is not durable would forward its retained messages at each reconnect. */
  #withEstablished(open: OpenSource): OpenSource {
    let wasOpen = false;
    return async (context) => {
      const source = await open({ ...context, established: context.established || wasOpen });
      wasOpen = true;
      if (context.established && !source.resumed) this.#backlogNotes.noteGone();
      return source;
    };
  }

  /**
   * What is in flight goes first, then what is saved, and only then is the source read. Messages that wait
   * for more, as in a join, let the next ones follow them.
   */
  #updatePauses(): void {
    const isPaused = this.#host.parts.pauses.get(this.ownerId) !== undefined;
    const live = this.#consumer;
    const waitingFor = this.#hasSaved && live && !live.hold ? live.waitingFor : 'commit';
    const needsMore = this.#liveStandstill.check(waitingFor, live?.inFlight ?? 0);
    this.#shareWindow();
    live?.setPaused(isPaused || this.#hasSaved);
    this.#saved.setPaused(isPaused || (live?.isIdle === false && !needsMore));
  }

  /** Only one of the two consumers reads at a time, and it leaves room for what the other has in flight. */
  #shareWindow(): void {
    this.#consumer?.setReserved(this.#hasSaved ? 0 : this.#saved.inFlight);
    this.#saved.setReserved(this.#hasSaved ? (this.#consumer?.inFlight ?? 0) : 0);
  }

  get #savedOwner(): Owner {
    const { rule, reader } = this.#inputSpec;
    const { name, source } = (rule ?? reader).settings;
    return { id: this.ownerId, kind: rule ? 'rule' : 'in-node', name: name || source };
  }

  #withLimit(open: OpenSource, { admin }: Server): OpenSource {
    const { input, rule } = this.#inputSpec;
    if (!admin || !rule || input.kind !== 'topic' || input.limit === undefined) return open;
    const limit = { clientId: input.session, filter: input.filter, maxMessages: input.limit };
    this.#limitWatch = new LimitWatch(admin, limit, (state) => {
      this.#backlog = state.backlog;
      this.#ruleReporter?.note(this.#part, limitNote(rule.settings.name, state));
    });
    return this.#limitWatch.guard(open);
  }

  get #ruleReporter(): StatusReporter | undefined {
    const { rule } = this.#inputSpec;
    return rule && this.#host.parts.ruleReporters.get(rule.node.id);
  }

  get #ownerReporter(): StatusReporter {
    return this.#ruleReporter ?? this.#host.reporter;
  }

  get #owner(): RedNode {
    const { rule } = this.#inputSpec;
    return (rule && this.#host.parts.red.nodes.getNode(rule.node.id)) ?? this.#host.node;
  }

  #show(health: Health): void {
    this.#health = health;
    const { rule, reader } = this.#inputSpec;
    const hold = health.state === 'held' ? this.#consumer?.hold : undefined;
    const held = hold && { name: describeMessage(hold.received), code: hold.decision.why.code };
    if (!rule) {
      this.#host.reporter.report(this.#part, { ...health, held });
      return;
    }
    this.#ruleReporter?.report(this.#part, { ...health, held, server: reader.server });
    // A fault in one rule's messages is shown on that rule, and not on the in-node.
    const concernsReader = health.fault?.kind !== 'message';
    const shown = concernsReader ? health : RUNNING;
    this.#host.reporter.report(this.#part, shown.fault ? { ...shown, rule: rule.settings.name } : shown, {
      quiet: true,
    });
  }
}
