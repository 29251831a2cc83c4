import { Fault, messageFaultOf, SetAside } from '../../lib/common/errors';
import type { RequestSettings } from '../../lib/config/schemas/request';
import type { MqEnd } from '../../lib/connectors/mq/adapters';
import { jmsIdOf } from '../../lib/connectors/mq/convert/descriptor';
import type { RequestClient } from '../../lib/connectors/mq/request/client';
import { BadReply, NoReply, NotSent, STOPPED, unreadableReply } from '../../lib/connectors/mq/request/faults';
import type { Request, Result } from '../../lib/connectors/mq/request/request';
import type { RawMessage } from '../../lib/connectors/mq/session';
import type { FlowMessage, Original } from '../../lib/message/flow-message';
import { withoutGivenIds } from '../../lib/message/given-ids';
import { boundedCopy } from '../../lib/trace/fields';
import { TRACE_LIMITS } from '../../lib/trace/record';
import { AckHandle } from '../../lib/tracking/ack-handle';
import type { OutputQueue } from '../../lib/tracking/attempt';
import type { Answers } from '../out-node/answers';
import { noteRequest } from '../out-node/tracing';
import { Caller } from '../runtime/caller';
import type { TrackingParts } from '../runtime/dispatcher';
import { callersOf } from '../runtime/node-red-internals';
import type { Done, RedNode } from '../runtime/red';
import type { SavedInputs } from '../runtime/saved-inputs';
import { giveReply, requestOf, takeReplyNote, withReplyNote } from './messages';
import type { UnfinishedRequest, UnfinishedRequests } from './unfinished';

export interface ExchangeParts extends TrackingParts {
  answers: Answers;
  unfinished: UnfinishedRequests;
}

export interface ExchangeHost {
  parts: ExchangeParts;
  node: RedNode;
  settings: RequestSettings;
  saved: SavedInputs;
}

interface Input {
  msg: FlowMessage;
  done: Done;
  /** When its timeout began, by `performance.now()`. */
  since: number;
}

/** The node that has the id of a message's node now. It is the same one, unless a deploy has replaced that. A stop leaves none. */
type Successor = RedNode | null | undefined;

const UNAVAILABLE = 503;

/** They are listed apart, since only one kind is safe to send again. */
const CAUSES = {
  notPut: 'they could not be put as requests, and no catch node took them',
  put: 'they were put as requests and got no usable reply, so the service may have acted on them',
};

const CALLER_GONE = new SetAside(
  'CALLER_GONE',
  'the request was given up, as its HTTP caller has disconnected or was answered with an error',
  'To send such a request anyway, delete msg.res before this node.',
);

const NODE_REMOVED = new NoReply(
  'REPLY_NOT_DELIVERED',
  'the reply came after the node was stopped, removed or unwired',
  'The service has had the request, so check before you send it again.',
);

/** A request that a deploy hands from one node to the next keeps its timeout running. */
const arrivals = new WeakMap<FlowMessage, number>();

export function takeArrival(msg: FlowMessage): number | undefined {
  const since = arrivals.get(msg);
  arrivals.delete(msg);
  return since;
}

function httpStatusOf(fault: Fault): number | undefined {
  if (fault.code === 'REQUEST_TIMEOUT') return 504;
  return fault instanceof NoReply || fault instanceof BadReply ? 502 : undefined;
}

/** One message at an `mq-request`, from its arrival until it is sent on, fails or is saved. */
export class Exchange implements UnfinishedRequest {
  readonly saved: SavedInputs;
  readonly #parts: ExchangeParts;
  readonly #node: RedNode;
  readonly #settings: RequestSettings;
  readonly #input: Input;
  readonly #caller: Caller | undefined;
  #ackHandle: AckHandle;
  #original: Original | undefined;
  /** It is one of the node's saved messages, and has not left its file. */
  #isInFile: boolean;
  /** Set where the put, or else the reply, counts as a commit. A deploy waits for that. */
  #queue: OutputQueue | undefined;
  #giveUp: (() => void) | undefined;
  #isTraced = false;

  constructor({ parts, node, settings, saved }: ExchangeHost, input: Input) {
    this.saved = saved;
    this.#parts = parts;
    this.#node = node;
    this.#settings = settings;
    this.#input = input;
    const registration = parts.tracker.registrationOf(input.msg);
    this.#ackHandle = registration?.ackHandle ?? AckHandle.NONE;
    this.#original = registration?.entry.original;
    this.#isInFile = !!registration && this.#ackHandle.isCredited && saved.isOwn(registration.entry.identity);
    this.#caller = this.#ackHandle.hasSource ? undefined : Caller.of(input.msg);
    if (!this.#ackHandle.hasSource) parts.unfinished.add(this);
  }

  get nodeId(): string {
    return this.#node.id;
  }

  get canBeSaved(): boolean {
    return !this.#caller || this.#caller.state === 'served';
  }

  giveUp(): void {
    this.#giveUp?.();
  }

  /** Throws if the message cannot be a request. */
  begin(client: RequestClient, end: MqEnd): void {
    const { flow, tracker } = this.#parts;
    const { msg, since } = this.#input;
    const reply = this.#isInFile ? takeReplyNote(msg) : undefined;
    if (reply) return this.#takeReply(reply, end);
    const call = requestOf(msg, this.#original, this.#settings);
    const isInFile = this.#isInFile;
    const isLast = (): boolean => !flow.plan.graph.commitsAfter(this.#node.wires.flat(), callersOf(msg));
    let request: Request | undefined = undefined;
    if (isInFile || (this.#ackHandle.hasSource && isLast())) {
      this.#queue = {
        isService: !isInFile,
        get stalled() {
          return client.health.state === 'waiting' && !(isInFile && request?.commitsBegun);
        },
      };
      this.#ackHandle.queuedIn(this.#queue);
    }
    this.#giveUp = () => request && client.giveUp(request);
    request = client.send({
      ...call,
      deadline: since + this.#settings.timeout * 1000,
      waitsForRoom: isInFile,
      isWanted: () => !tracker.isWithdrawn(msg) && this.#caller?.state !== 'gone',
      onPut: () => {
        this.#trace(request);
        this.#leaveFile();
      },
      onResult: (result) => {
        this.#trace(request);
        this.#finish(result, end);
      },
    });
  }

  /** For a request that MQ does not have when its node closes. */
  handOver(): void {
    const { msg, since } = this.#input;
    if (this.#ackHandle.hasSource) return this.#ackHandle.interrupt();
    // A duplicate node can follow a message that has no source, and waits for this very copy.
    if (this.canBeSaved && !this.#ackHandle.isTracked) return this.#saveRequest();
    this.#afterDeploy((successor) => {
      if (!successor) return this.canBeSaved ? this.#saveRequest() : this.#report(STOPPED, undefined);
      arrivals.set(msg, since);
      this.#ackHandle.sentTo(successor.id);
      this.#ackHandle.left(successor.id, msg);
      successor.receive(msg);
    });
  }

  /** `reply` is one that cannot be read. */
  fail(fault: Fault, reply?: RawMessage): void {
    const { msg, done } = this.#input;
    // Its file would try it again, and the node never puts a request twice. The file lists what is refused.
    if (this.#isInFile && !this.#isCaught)
      return done(new SetAside(fault.code, fault.reason, fault.cure).disclosing(fault.disclosed.reason));
    this.#leaveFile();
    if (this.#ackHandle.hasSource) {
      done(fault);
      if (fault instanceof NotSent) this.#postpone(fault);
    } else if (fault.code === 'TOO_MANY_REQUESTS' && this.canBeSaved && !this.#ackHandle.isTracked) {
      this.#parts.unfinished.delete(this);
      this.saved.spill(withoutGivenIds(msg), done, fault);
    } else {
      this.#afterDeploy((successor) => this.#report(fault, successor, reply));
    }
  }

  get #isCaught(): boolean {
    return this.#parts.flow.plan.graph.isCaught(this.#node.id);
  }

  #trace(request: Request | undefined): void {
    const { source } = this.#ackHandle;
    if (!source || this.#isTraced || !request?.commitsBegun) return;
    this.#isTraced = true;
    const { name, queueManager } = request.call.destination;
    noteRequest(source, {
      kind: 'queue',
      name: boundedCopy(name, TRACE_LIMITS.name),
      queueManager: queueManager ? boundedCopy(queueManager, TRACE_LIMITS.name) : undefined,
      id: jmsIdOf(request.id),
      rule: undefined,
      at: Date.now(),
    });
  }

  /** From here on a saved message is like any other that has no source, so that nothing sends it again. */
  #leaveFile(): void {
    if (!this.#isInFile) return;
    const { msg } = this.#input;
    this.#isInFile = false;
    this.#dequeue();
    this.#ackHandle.commit();
    this.#ackHandle.left(this.#node.id, msg);
    [this.#ackHandle, this.#original] = [AckHandle.NONE, undefined];
    // The tracker would restore its token by its id. Node-RED gives it a new one.
    delete msg._delivery;
    delete msg._msgid;
    this.#parts.unfinished.add(this);
  }

  #dequeue(): void {
    if (this.#queue) this.#ackHandle.dequeuedFrom(this.#queue);
    this.#queue = undefined;
  }

  #saveRequest(): void {
    const { msg } = this.#input;
    this.#parts.unfinished.delete(this);
    this.#ackHandle.left(this.#node.id, msg);
    this.saved.save(withoutGivenIds(msg));
  }

  /** For a message that has no source. */
  #report(fault: Fault, successor: Successor, reply?: RawMessage): void {
    const { msg, done } = this.#input;
    const [caller, status] = [this.canBeSaved ? undefined : this.#caller, httpStatusOf(fault)];
    const listUnlessCaught = (): void => {
      if (successor && this.#isCaught) return;
      const cause = fault instanceof NoReply || fault instanceof BadReply ? CAUSES.put : CAUSES.notPut;
      this.saved.list(reply ? withReplyNote(msg, reply) : withoutGivenIds(msg), fault, cause);
    };
    if (!caller) listUnlessCaught();
    if (successor !== this.#node) this.#ackHandle.failedAt(this.#node.id, msg, fault, false);
    if (!successor) {
      this.#node.error(fault);
      return caller?.answer(status ?? UNAVAILABLE, fault.code);
    }
    const report: Done = successor === this.#node ? done : (error) => successor.error(error, msg);
    if (!caller) return report(fault);
    this.#parts.answers.fail({ node: successor, msg, done: report, caller }, fault, listUnlessCaught, status);
  }

  #finish(result: Result, end: MqEnd): void {
    const isLast = this.#queue !== undefined;
    this.#dequeue();
    if (this.#parts.tracker.isWithdrawn(this.#input.msg)) return this.#parts.unfinished.delete(this);
    if (result === STOPPED) return this.handOver();
    if (result === 'unwanted') return this.fail(CALLER_GONE);
    if (result instanceof NoReply || result instanceof BadReply || !(result instanceof Fault))
      this.#leaveFile();
    if (result instanceof Fault) this.fail(result);
    else this.#takeReply(result, end, isLast);
  }

  #takeReply(reply: RawMessage, end: MqEnd, isLast = false): void {
    const { msg, done } = this.#input;
    try {
      const original = this.#isInFile ? undefined : this.#original;
      giveReply(msg, original, reply, { ...this.#settings, requests: end.requests });
    } catch (error) {
      return this.fail(unreadableReply(messageFaultOf(error)), reply);
    }
    this.#leaveFile();
    if (isLast) this.#ackHandle.commit();
    if (!this.#ackHandle.hasSource) return this.#afterDeploy((successor) => this.#sendOn(reply, successor));
    this.#node.send(msg);
    done();
  }

  /** For a message that has no source. */
  #sendOn(reply: RawMessage, successor: Successor): void {
    const { msg, done } = this.#input;
    const leadsNowhere = successor !== this.#node && !successor?.wires[0]?.length;
    if (!this.canBeSaved && leadsNowhere) return this.#report(NODE_REMOVED, undefined);
    if (successor) {
      successor.send(msg);
      return done();
    }
    this.#ackHandle.left(this.#node.id, msg);
    this.saved.append(withReplyNote(msg, reply));
  }

  /** An outage says nothing of the message, so it uses no attempt. */
  #postpone(fault: Fault): void {
    const { id } = this.#node;
    const ackHandle = this.#ackHandle;
    const resend = (): void => {
      const node = this.#parts.red.nodes.getNode(id);
      if (!node) return ackHandle.interrupt();
      ackHandle.sentTo(id);
      node.receive(this.#input.msg);
    };
    ackHandle.postponeAt(id, fault, { afterMs: 0, resend });
  }

  /** During a deploy the nodes after this one may be closed, and Node-RED would drop what is sent to them. */
  #afterDeploy(action: (successor: Successor) => void): void {
    const { flow, answers, red, tracker, unfinished } = this.#parts;
    const { id } = this.#node;
    let isOver = false;
    const proceed = (successor: Successor): void => {
      if (isOver) return;
      isOver = true;
      unfinished.delete(this);
      // A duplicate node that has taken it back sends it again.
      if (!tracker.isWithdrawn(this.#input.msg)) action(successor);
    };
    if (unfinished.isStopping) return proceed(undefined);
    if (!flow.isDeploying) return proceed(red.nodes.getNode(id));
    this.#giveUp = () => proceed(undefined);
    answers.whenStarted(id, proceed);
  }
}
