import { quote } from '../../lib/common/diagnostics';
import { Fault, messageFaultOf } from '../../lib/common/errors';
import type { DeployDiff } from '../../lib/config/deploy-diff';
import { canStart, type Plan, type PlannedEnd, type PlannedRule } from '../../lib/config/plan';
import { isInService } from '../../lib/config/schemas/mapping-rule';
import { mindsCallers, type OutSettings } from '../../lib/config/schemas/out-node';
import { takePlace } from '../../lib/connectors/mq/convert/taken-places';
import type { Requesters } from '../../lib/connectors/mq/replies';
import { RUNNING } from '../../lib/engine/health';
import type { WriteResult } from '../../lib/engine/producer';
import type { Outgoing } from '../../lib/engine/sink';
import { TransactedSource } from '../../lib/engine/transacted-source';
import { sizeOfBody } from '../../lib/message/body';
import type { FlowMessage } from '../../lib/message/flow-message';
import { basisOf } from '../../lib/message/mapping-basis';
import type { Address } from '../../lib/message/message';
import type { Destination, Recipient } from '../../lib/state/saved/label';
import { SavedMessage } from '../../lib/state/saved/source';
import type { Traces } from '../../lib/trace/traces';
import { AckHandle } from '../../lib/tracking/ack-handle';
import { HAND_BACK, markOf, refreshMark, WAITING_SINCE, type MappingMark } from '../mapping-rule/mapping';
import { Caller } from '../runtime/caller';
import { lightDone } from '../runtime/node-red-internals';
import {
  gateInput,
  notInPlan,
  refuseInput,
  type DeployParticipant,
  type LastSends,
} from '../runtime/participant';
import type { Done, RedNode } from '../runtime/red';
import { roughSizeOf, SavedInputs, type SavingParts } from '../runtime/saved-inputs';
import { serverProblems, type Servers } from '../runtime/servers';
import { invalidity, type StatusReporter, type StatusReporters } from '../runtime/status';
import { Addressing, fixedDestinationsOf } from './addressing';
import { Deadline, OUTCOME_UNKNOWN, STOPPED } from './deadline';
import { giveIds, withoutGivenIds } from '../../lib/message/given-ids';
import { Input, takeWaitingSince } from './input';
import { Output, takeCommitNote, type OutputParts } from './output';
import { Producers, type ProducerParts, type Route } from './producers';
import { OutputTracing } from './tracing';
import { Write, type WriteOwner } from './write';

export interface OutNodeParts extends SavingParts, ProducerParts, OutputParts {
  servers: Servers;
  requesters: Requesters;
  lastSends: LastSends;
  traces: Traces;
  writerReporters: StatusReporters;
}

const ID_OF_ACTIVE = new Fault(
  'busy',
  'EXACT_CLIENT_ID',
  "only the active Node-RED may use its broker's exact client id",
  'To send from a standby, give the node an amlen-broker with another client id.',
);

function notSent({ reason, cure }: Fault): Fault {
  return new Fault('config', 'NODE_INVALID', `Not sent: ${reason}`, cure);
}

function likelyKind(
  { settings: { kind } }: PlannedEnd<OutSettings>,
  [rule]: readonly PlannedRule[],
): Address['kind'] {
  if (kind !== 'rule') return kind;
  return rule?.mapping?.type.to.kind === 'queue' ? 'queue' : 'topic';
}

/** The behaviour of `amlen-out` and `mq-out`: finishes each message once its producer has committed it. */
export class OutNode implements DeployParticipant {
  readonly #parts: OutNodeParts;
  readonly #node: RedNode;
  readonly #reporter: StatusReporter;
  readonly #openGate: () => void;
  readonly #saved: SavedInputs;
  readonly #settings: OutSettings;
  readonly #output: Output | undefined;
  readonly #tracing: OutputTracing;
  readonly #writeOwner: WriteOwner;
  #ready: { writer: PlannedEnd<OutSettings>; addressing: Addressing; producers: Producers } | undefined;
  #whyNot = new Fault('config', 'NOT_STARTED', 'it has not started', 'See its status.');
  /** It could send only by taking the client id from the active instance. */
  #standsBy = false;
  #closed = false;

  constructor(parts: OutNodeParts, node: RedNode, settings: OutSettings) {
    this.#parts = parts;
    this.#settings = settings;
    this.#node = node;
    this.#tracing = new OutputTracing(parts.traces);
    this.#writeOwner = {
      settings,
      isWanted: (write) => this.#isWanted(write),
      onResult: (write, result) => this.#onResult(write, result),
    };
    this.#reporter = parts.writerReporters.create(node);
    this.#saved = new SavedInputs({
      parts,
      node,
      reporter: this.#reporter,
      recipient: () => this.#recipient(),
      isWorking: () => this.#ready !== undefined,
      take: (msg, done) => this.#take(msg, done, takeWaitingSince(msg)),
      onDestinations: (destinations) => this.#ready?.producers.keepOperatorRoutes(destinations),
    });
    if (settings.outputs === 1) this.#output = new Output(parts, node, this.#saved);
    this.#openGate = gateInput(node, (msg, done, arrivedAt) =>
      this.#take(msg, lightDone(node, msg, done), arrivedAt),
    );
  }

  prepare(deployDiff: DeployDiff): void {
    this.#saved.prepare(deployDiff);
    this.#output?.prepare(deployDiff);
  }

  async apply(plan: Plan): Promise<void> {
    const { id } = this.#node;
    const writer = plan.writers.get(id);
    this.#output?.resume();
    if (!writer) {
      notInPlan(this.#reporter);
      return;
    }
    const server = this.#parts.servers.get(writer.server);
    const problems = [...writer.problems, ...serverProblems(writer, server)];
    const ofLock = writer.exactClientId ? this.#parts.standby.healthOf(id) : undefined;
    const whyNot = invalidity(problems)?.fault ?? (ofLock && ID_OF_ACTIVE);
    this.#standsBy = ofLock !== undefined;
    this.#saved.setPaused(this.#standsBy);
    const rules = plan.graph
      .upstream(id)
      .flatMap((node) => plan.rules.get(node.id) ?? [])
      .filter((rule) => isInService(rule.settings) && canStart(rule) && !rule.node.disabled);

    const former = this.#ready?.producers;
    this.#whyNot = whyNot ?? this.#whyNot;
    this.#ready = undefined;
    if (server && !whyNot) {
      const host = {
        parts: this.#parts,
        id,
        server: writer.server,
        queueManager: writer.queueManager,
        reporter: this.#reporter,
      };
      const producers =
        former ?? new Producers(host, (kind) => server.sink(writer, kind), likelyKind(writer, rules));
      producers.setRules(rules, fixedDestinationsOf(plan.graph, writer, rules));
      this.#ready = { writer, addressing: new Addressing(writer, this.#parts.requesters), producers };
    }
    this.#reporter.about({
      destination: writer.settings.kind === 'rule' ? undefined : writer.settings.destination,
    });
    this.#reporter.describe(ofLock ?? RUNNING, problems, server?.sandbox);
    await (this.#ready ? this.#ready.producers.closeOutdated() : former?.close());
  }

  start(): void {
    this.#saved.start();
    this.#openGate();
  }

  async close(): Promise<void> {
    this.#reporter.close();
    this.#output?.close();
    await this.#parts.lastSends.finished();
    this.#closed = true;
    await this.#saved.close(async () => {
      this.#openGate();
      await this.#ready?.producers.close();
    });
  }

  #recipient(): Recipient {
    const { id, type } = this.#node;
    const { settings, side } = this.#parts.flow.plan.writers.get(id) ?? this.#ready?.writer ?? {};
    return { id, kind: type, name: settings?.name || settings?.destination || id, side };
  }

  /** An operator can send saved messages to a destination other than the node's own. */
  #addressingFor(
    given: Destination | undefined,
    ready: { writer: PlannedEnd<OutSettings>; addressing: Addressing },
  ): Addressing {
    const { writer, addressing } = ready;
    if (!given) return addressing;
    const { kind, name: destination } = given;
    const settings = { ...writer.settings, kind, destination, answerRequests: false };
    return new Addressing({ ...writer, settings }, this.#parts.requesters);
  }

  /** `arrivedAt` is given for an input that has waited already. */
  #take(msg: FlowMessage, done: Done, arrivedAt?: number): void {
    const { tracker } = this.#parts;
    if (tracker.isWithdrawn(msg)) return;
    const registration = tracker.registrationOf(msg);
    const ackHandle = registration?.ackHandle ?? AckHandle.NONE;
    const identity = registration?.entry.identity;
    const fromFile = identity instanceof SavedMessage ? identity : undefined;
    const sent = fromFile?.isSent ? fromFile : undefined;
    const isSaved = fromFile !== undefined && ackHandle.isCredited && this.#saved.isOwn(fromFile);
    const caller = mindsCallers(this.#settings) && !ackHandle.hasSource ? Caller.of(msg) : undefined;
    const input = new Input(msg, done, caller, isSaved, this.#output?.deploys ?? 0);
    input.passesOn = !sent?.destination;

    const savedSince = isSaved ? takeWaitingSince(msg) : undefined;
    const commitNote = isSaved ? takeCommitNote(msg) : undefined;
    if (commitNote && !sent) return this.#commit(input, commitNote.ids);
    if (caller ?? this.#settings.deadline)
      input.since =
        markOf(msg)?.[WAITING_SINCE] ?? (sent ? undefined : savedSince) ?? arrivedAt ?? Date.now();

    const canSave = !ackHandle.isTracked && !caller;
    // It may stand by for months, and a kill would lose what waits in memory.
    if (canSave && this.#standsBy && !this.#closed)
      return this.#saved.spill(input.toSave(), done, this.#whyNot);
    if (canSave && this.#saved.defer(input.toSave(), done, roughSizeOf)) return;
    if (this.#closed) return caller ? this.#fail(input, STOPPED) : this.#finish(input, 'abandoned');
    if (!this.#ready) {
      if (caller) return this.#fail(input, notSent(this.#whyNot));
      if (canSave) return this.#saved.spill(input.toSave(), done, this.#whyNot);
      return refuseInput(tracker, this.#node, this.#whyNot, msg, done);
    }

    const mark = refreshMark(msg, this.#parts.flow.plan, this.#ready.writer.side);
    let outgoing: Outgoing;
    try {
      outgoing = this.#addressingFor(sent?.destination, this.#ready).outgoingOf(
        withoutGivenIds(msg),
        mark,
        registration?.entry.original,
      );
    } catch (error) {
      this.#tracing.begin(input, ackHandle.source, mark);
      return this.#fail(input, messageFaultOf(error));
    }
    this.#tracing.begin(input, ackHandle.source, mark, outgoing);
    if (sent) outgoing.needsSubscriber = true;
    if (this.#output) outgoing.ids = {};
    const { producers } = this.#ready;
    // If the operator mistyped the name, each message is refused and listed again, and nothing stalls.
    if (sent?.destination) outgoing.chosenByMessage = true;
    const route = sent?.destination
      ? producers.routeForOperator(sent.destination)
      : producers.routeFor(mark?.rule, outgoing.destination.kind);
    const basis = mark && basisOf(mark);
    if (basis) route.bases.set(basis.revision, basis);
    this.#enqueue(input, outgoing, route, producers, mark?.[HAND_BACK]);
  }

  #enqueue(
    input: Input,
    outgoing: Outgoing,
    route: Route,
    producers: Producers,
    handBack: MappingMark[typeof HAND_BACK],
  ): void {
    const { tracker } = this.#parts;
    const { msg, caller, since } = input;
    const { producer, untracked } = route;
    const ackHandle = tracker.ackHandleOf(msg);
    const staging = TransactedSource.stagingFor(ackHandle.source, this.#node.id);
    const queue = staging?.queue ?? producer;
    const size = sizeOfBody(outgoing.message.body);
    const overflow = ackHandle.isTracked ? undefined : untracked.take(size);
    if (overflow && !caller) input.traced?.end('saved', overflow);
    if (overflow)
      return caller
        ? this.#fail(input, Fault.from('busy', overflow))
        : this.#saved.spill(input.toSave(), input.done, overflow);

    const write = new Write(this.#writeOwner, input, ackHandle, outgoing, size, queue, route, producers);
    write.toOtherOutput = handBack;
    if (since !== undefined) this.#startDeadline(write, since, staging !== undefined);
    const writer = this.#ready?.writer;
    if (writer?.side === 'mq')
      write.freePlace = takePlace(outgoing, tracker.registrationOf(msg)?.entry.original, writer.server);
    ackHandle.queuedIn(queue);
    if (staging) staging.add(write);
    else producer.add(write);
    write.deadline?.isCancelled();
  }

  #startDeadline(write: Write, since: number, isStaged: boolean): void {
    const { input, ackHandle, outgoing, queue } = write;
    const terms = { setting: this.#settings.deadline, since, caller: input.caller };
    const deadline = new Deadline(terms, (why) => {
      ackHandle.dequeuedFrom(queue);
      if (why === OUTCOME_UNKNOWN && outgoing.ids) giveIds(input.msg, outgoing.ids);
      this.#fail(input, why);
    });
    deadline.awaitsOutcome = isStaged;
    write.deadline = outgoing.cancellation = deadline;
  }

  #isWanted(write: Write): boolean {
    const { input, deadline } = write;
    return !this.#parts.tracker.isWithdrawn(input.msg) && !deadline?.isCancelled() && !this.#isFutile(write);
  }

  /** Its source would send it here again, so a commit now would only make a repeat. */
  #isFutile({ input, ackHandle }: Write): boolean {
    return this.#output?.isCutOff === true && ackHandle.hasSource && !input.isSaved;
  }

  #onResult(write: Write, result: WriteResult): void {
    const { input, ackHandle, outgoing, deadline, route } = write;
    this.#tracing.noteResult(input, ackHandle.source, outgoing, result);
    if (result !== 'committed') write.freePlace?.();
    if (!ackHandle.isTracked) route.untracked.giveBack(write.size);
    if (result === 'abandoned') deadline?.onAbandoned();
    if (deadline?.isGivenUp) return this.#noteLateResult(outgoing, result);
    deadline?.end();
    ackHandle.dequeuedFrom(write.queue);
    if (outgoing.resolved) {
      input.msg.resolved = { ...outgoing.resolved };
      write.producers.noteResolved(route, outgoing);
    } else if (outgoing.ids?.mqmd) {
      // It would be that of an earlier out-node.
      delete input.msg.resolved;
    }
    if (result === 'committed') this.#commit(input, outgoing.ids);
    else this.#finish(input, result === 'withdrawn' && this.#isFutile(write) ? 'abandoned' : result);
  }

  #noteLateResult({ ids }: Outgoing, result: WriteResult): void {
    if (result !== 'committed') return;
    const which = ids?.jms ? `The message ${quote(ids.jms.messageId)}` : 'A message';
    this.#node.warn(`${which}, whose outcome was reported as unknown, has been committed.`);
  }

  #commit({ msg, done, passesOn, isSaved, deploys }: Input, ids: Outgoing['ids']): void {
    this.#parts.tracker.ackHandleOf(msg).commit();
    if (this.#output && passesOn) this.#output.passOn({ msg, done, ids, isSaved, deploys });
    else done();
  }

  #finish(input: Input, result: Exclude<WriteResult, 'committed'>): void {
    const ackHandle = this.#parts.tracker.ackHandleOf(input.msg);
    if (result === 'withdrawn') ackHandle.left(this.#node.id, input.msg);
    else if (result !== 'abandoned') this.#fail(input, result);
    else if (ackHandle.isTracked) ackHandle.interrupt();
    else this.#saved.save(input.toSave());
  }

  #fail({ msg, done, caller, traced }: Input, fault: Fault): void {
    traced?.end('failed', fault);
    const { tracker, answers } = this.#parts;
    if (tracker.isWithdrawn(msg)) return;
    if (tracker.ackHandleOf(msg).hasSource) return done(fault);
    if (caller && caller.state !== 'served') {
      const keep = (): void => this.#saved.fail(msg, () => undefined, fault);
      answers.fail({ node: this.#node, msg, done, caller }, fault, keep);
    } else {
      this.#saved.fail(msg, done, fault);
    }
  }
}
