import type { Fault } from '../../../common/errors';
import { MIB } from '../../../common/sizes';
import type { RequestSettings } from '../../../config/schemas/request';
import { RUNNING, STARTING, type Health } from '../../../engine/health';
import type { Outgoing } from '../../../engine/sink';
import type { MqEnd } from '../adapters';
import { MQC } from '../constants';
import type { Reply } from '../session';
import { mqSink } from '../sink';
import {
  INTERRUPTED,
  notSent,
  REPLY_TOO_LARGE,
  replyQueueLost,
  reportedFailure,
  STOPPED,
  timedOut,
  tooManyWaiting,
} from './faults';
import { RequestIds, requestIdOf } from './ids';
import { readReplies } from './reply-reader';
import { keyOf, messageOf, Request, type Call, type ReplyTo, type Result } from './request';
import { Sender } from './sender';

const MAX_WAITING_MIB = 256;
const GOOD_NEWS: number[] = [0, MQC.MQFB_COA, MQC.MQFB_COD, MQC.MQFB_PAN, MQC.MQFB_ACTIVITY];

/** An application's own feedback codes can mean anything. */
const isFailure = (feedback: number): boolean =>
  feedback < MQC.MQFB_APPL_FIRST && !GOOD_NEWS.includes(feedback);

export interface ClientEvents {
  onHealth(health: Health): void;
  /** Replies for which nobody waited were removed. */
  onDiscarded(count: number): void;
}

/** Puts requests and matches their replies, on two connections however many wait. */
export class RequestClient {
  /** By `keyOf` their ids. */
  readonly #waiting = new Map<string, Request>();
  #waitingBytes = 0;
  /** Those that wait for room, in order. */
  readonly #queued = new Set<Request>();
  #replyTo: ReplyTo | undefined;
  #replyFault: Fault | undefined;
  #isClosing = false;
  readonly #ending = new AbortController();
  readonly #ended: Promise<unknown>;
  readonly #ids: RequestIds;
  readonly #sender: Sender;
  readonly #settings: RequestSettings;
  readonly #events: ClientEvents;

  constructor(end: MqEnd, settings: RequestSettings, events: ClientEvents) {
    this.#settings = settings;
    this.#events = events;
    const { signal } = this.#ending;
    const { rfh2, ccsid, format, lineFeedAsNel, replyQueue } = settings;
    const [target, timeoutMs] = [end.onceApplied(), settings.timeout * 1000];
    const put = { rfh2, ccsid, format, lineFeedAsNel, replyToQueue: '', requests: end.requests };
    this.#ids = new RequestIds(timeoutMs);
    this.#sender = new Sender({
      openSink: mqSink(target, put),
      signal,
      canSend: () => this.#replyTo !== undefined,
      outgoingOf: (request) => this.#outgoingOf(request),
      onRefused: (request, fault) => this.#finish(request, fault),
      onChange: () => events.onHealth(this.health),
    });
    const reading = readReplies({
      target,
      replyQueue,
      prefix: this.#ids.prefix,
      timeoutMs,
      signal,
      onOpen: (replyTo) => this.#setReplyQueue(replyTo),
      onReply: (reply) => this.#take(reply),
      onOrphans: (count) => events.onDiscarded(count),
      onFault: (fault) => this.#setReplyQueue(undefined, fault),
    });
    this.#ended = Promise.all([reading, this.#sender.run()]);
  }

  get health(): Health {
    const fault = this.#replyFault ?? this.#sender.fault;
    if (fault) return { state: 'waiting', fault };
    return this.#replyTo && this.#sender.isConnected ? RUNNING : STARTING;
  }

  /** How many requests are still wanted. */
  get waiting(): number {
    return [...this.#waiting.values()].filter(({ call }) => call.isWanted()).length;
  }

  send(call: Call): Request {
    const request = new Request(this.#ids.next(), call, this.#isCancelled);
    const refusal = this.#isClosing ? STOPPED : this.#overflowBy(call);
    if (call.waitsForRoom && !this.#isClosing) {
      this.#queued.add(request);
      this.#admitQueued();
    } else if (refusal) {
      call.onResult(refusal);
    } else {
      this.#admit(request);
    }
    return request;
  }

  /** Gives it a result now, if it has none: `INTERRUPTED` if MQ may have it, and otherwise `STOPPED`. */
  giveUp(request: Request): void {
    this.#finish(request, request.commitsBegun > 0 ? INTERRUPTED : STOPPED);
  }

  /**
   * Puts no more: what MQ does not have gets `STOPPED`. The others keep waiting for their replies. Resolves
   * when they all have a result, and the connections are closed.
   */
  async close(): Promise<void> {
    this.#isClosing = true;
    for (const request of this.#waiting.values()) {
      if (!request.call.isWanted()) this.#finish(request, 'unwanted');
      else if (request.commitsBegun === 0) this.#finish(request, STOPPED);
      else request.call.onPut?.();
    }
    for (const request of this.#queued) this.#finish(request, STOPPED);
    if (this.#waiting.size === 0) this.#ending.abort();
    await this.#ended;
  }

  #admit(request: Request): void {
    const { size, deadline } = request.call;
    this.#waiting.set(request.key, request);
    this.#waitingBytes += size;
    request.timer = setTimeout(() => this.#expire(request), deadline - performance.now());
    this.#sender.add(request);
  }

  #admitQueued(): void {
    for (const request of this.#queued) {
      if (this.#isClosing || (this.#waiting.size > 0 && this.#overflowBy(request.call))) return;
      this.#queued.delete(request);
      request.call.deadline = performance.now() + this.#settings.timeout * 1000;
      this.#admit(request);
    }
  }

  #overflowBy({ size }: Call): Fault | undefined {
    const { maxWaiting } = this.#settings;
    if (this.#waiting.size >= maxWaiting)
      return tooManyWaiting(`${maxWaiting} others`, 'Send fewer at once, or raise Max waiting.');
    if (this.#waitingBytes + size <= MAX_WAITING_MIB * MIB) return undefined;
    return tooManyWaiting(`requests of ${MAX_WAITING_MIB} MiB`, 'Send fewer at once.');
  }

  #outgoingOf(request: Request): Outgoing {
    const replyTo = this.#replyTo;
    if (!replyTo) throw new TypeError('a request needs a reply queue');
    request.replyTo = replyTo;
    const { destination, chosenByMessage, bind } = request.call;
    const message = messageOf(request, replyTo, this.#settings.keepCorrelId);
    return { message, destination, chosenByMessage, bind, cancellation: request };
  }

  /** Reads the clock, since a busy event loop can make the timer late. */
  readonly #isCancelled = (request: Request): boolean => {
    if (!this.#waiting.has(request.key)) return true;
    if (!request.call.isWanted()) this.#finish(request, 'unwanted');
    else if (this.#isClosing) this.#finish(request, STOPPED);
    else if (performance.now() >= request.call.deadline) this.#expire(request);
    return !this.#waiting.has(request.key) || request.replyTo !== this.#replyTo;
  };

  #expire(request: Request): void {
    const { timeout } = this.#settings;
    const fault =
      request.commitsBegun > 0
        ? timedOut(timeout, request.replyTo?.isDynamic === true, this.#replyFault)
        : notSent(timeout, this.#replyFault ?? this.#sender.faultFor(request));
    this.#finish(request, fault);
  }

  #setReplyQueue(replyTo: ReplyTo | undefined, fault?: Fault): void {
    const former = this.#replyTo;
    this.#replyTo = replyTo;
    this.#replyFault = fault;
    this.#events.onHealth(this.health);
    this.#sender.wake();
    if (!fault || !former?.isDynamic) return;
    const lost = replyQueueLost(fault);
    for (const request of this.#waiting.values()) if (request.commitsBegun > 0) this.#finish(request, lost);
  }

  #take(reply: Reply): void {
    const { MsgType, Feedback } = reply.md;
    const id = requestIdOf(reply.md);
    const request = id && this.#waiting.get(keyOf(id));
    if (MsgType === MQC.MQMT_REPORT) {
      if (request && isFailure(Feedback)) this.#finish(request, reportedFailure(Feedback));
    } else if (request) {
      this.#finish(request, reply.isTooLarge ? REPLY_TOO_LARGE : reply);
    } else {
      this.#events.onDiscarded(1);
    }
  }

  #finish(request: Request, result: Result): void {
    if (this.#queued.delete(request)) return request.call.onResult(result);
    if (!this.#waiting.delete(request.key)) return;
    clearTimeout(request.timer);
    this.#waitingBytes -= request.call.size;
    this.#sender.remove(request);
    if (this.#isClosing && this.#waiting.size === 0) this.#ending.abort();
    this.#admitQueued();
    request.call.onResult(result);
  }
}
