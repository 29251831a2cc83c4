import { Fault, messageFaultOf, SetAside } from '../common/errors';
import { settingInForce } from '../config/schemas/in-node';
import { Attempt, type AttemptWatcher, type RetryPolicy, type Verdict } from '../tracking/attempt';
import type { Setback } from '../tracking/setbacks';
import type { Counter } from './health';
import { retryDelayAfter } from './retry';
import type { Received, Source } from './source';
import type { Traced } from './tracing';

const UNMATCHED = new Fault(
  'message',
  'NO_MATCHING_RULE',
  'no rule matches it',
  'Add a rule for it, or set a dead letter destination.',
);
const UNMATCHED_SET_ASIDE = new SetAside(
  'NO_MATCHING_RULE',
  'no rule matches it',
  'Add a rule for it, and send it there.',
);

export interface Policy extends RetryPolicy {
  whenDropped: 'retry' | 'acknowledge';
  /** How long a message that vanished may take to reappear. */
  dropTimeoutMs: number;
  /** The advice on how to filter on purpose, for a consumer that has no `whenDropped` setting. */
  filterCure?: string;
  /** What to do with a message that no rule matches. For `set-aside`, see `SetAside`. */
  whenUnmatched: 'acknowledge' | 'undeliverable' | 'set-aside';
  /** True for an unmatched message that a rule matched before an edit. It is always set aside. */
  matchedFormerRule?(received: Received): boolean;
}

/** The flow that a consumer sends its messages through. */
export interface Dispatcher {
  /** False when no out-node or settle node is downstream. */
  expectsCommit(received: Received): boolean;
  /** Sends the message into the flow. Throws if it cannot be converted or sent. */
  send(attempt: Attempt, received: Received, redelivered: boolean): void;

  leadsToCommit(node: string): boolean;
  isDisabled(node: string): boolean;
  describeNode(id: string): string;

  /** The delivery is new, or its stage or its attempt has changed. */
  onProgress?(delivery: Delivery): void;
  /** It is about to be acknowledged. */
  onDelivered?(delivery: Delivery, attempt: Attempt): void;
}

/** The message is at fault, so no other attempt would succeed. `reported` if catch nodes were told. */
export type ContentRefusal = 'reported' | 'unreported';

/** What a delivery needs from its window. */
export interface DeliveryOwner {
  readonly policy: Policy;
  readonly dispatcher: Dispatcher;
  /** For a part or a batch: the records of the messages that it was made from. */
  readonly traced?: readonly Traced[];
  /** Runs it in the next turn of the event loop. */
  defer(action: () => void): void;
  /** A service has asked for a rest, so no message should start for this long. */
  pauseFor(ms: number): void;
  onChange(delivery: Delivery): void;
  /** True if it deals with the setback itself, and has finished the delivery. */
  takeSetback?(attempt: Attempt, setback: Setback): boolean;
  onDelivered(delivery: Delivery, attempt: Attempt, counter?: Counter): void;
  onUndeliverable(delivery: Delivery, why: Fault, contentRefusal?: ContentRefusal): void;
}

/**
 * ready → in-flight → settled, or → backoff → ready for another attempt, or → undeliverable. An
 * undeliverable message is settled once it is discarded or moved, and is held if it cannot be. Only a
 * message of an exactly-once source is ever committing, between in-flight and settled.
 */
export type Stage = 'ready' | 'in-flight' | 'committing' | 'backoff' | 'undeliverable' | 'held' | 'settled';

/** One message from being read to being settled, over all its attempts. It decides when to acknowledge. */
export class Delivery implements AttemptWatcher {
  stage: Stage = 'ready';
  /** Why the last attempt did not deliver it. */
  fault: Fault | undefined;
  /** The newest attempt. It is kept after it ends, to tell which nodes the message reached. */
  latest: Attempt | undefined;
  /** When its window read it, by `performance.now()`. */
  readAt = NaN;
  /** Its record in its rule's trace. */
  traced: Traced | undefined;

  /** Earlier attempts that vanished stay open: should one reappear and commit, that counts. */
  #vanished: Attempt[] | undefined;
  /** The nodes that let it through on earlier attempts, in order. */
  #passed: string[] | undefined;
  #failures: number;
  #postponements = 0;
  /** It was to be sent again while it was committing, and will be if that commit fails. */
  #isRestartDue = false;
  #timer: NodeJS.Timeout | undefined;

  /** `received` and `source` change if a new connection redelivers the message while it is in the flow. */
  constructor(
    public received: Received,
    public source: Source,
    readonly owner: DeliveryOwner,
    failures = 0,
  ) {
    this.#failures = failures;
    owner.dispatcher.onProgress?.(this);
  }

  /** True while a copy waits in a node such as join, so that it may not end until more is read. */
  get waitsForInput(): boolean {
    return this.stage === 'in-flight' && this.latest?.collector !== undefined;
  }

  /** True while its outputs wait for their transaction, and nothing else is left of it in the flow. */
  get isStaged(): boolean {
    return this.stage === 'in-flight' && this.latest?.isStaged === true;
  }

  /** True while it is to be sent again if its commit fails. */
  get mayRestart(): boolean {
    return this.stage === 'committing' && this.#isRestartDue;
  }

  get retryPolicy(): RetryPolicy {
    const { policy } = this.owner;
    const rulePolicy = this.latest?.retryPolicy;
    if (!rulePolicy) return policy;
    return {
      maxAttempts: rulePolicy.maxAttempts,
      deadLetter: rulePolicy.deadLetter || policy.deadLetter,
      retryDelay: settingInForce('retryDelay', rulePolicy, policy.retryDelay),
      maxRetryDelay: settingInForce('maxRetryDelay', rulePolicy, policy.maxRetryDelay),
    };
  }

  dispatch(): void {
    const { dispatcher } = this.owner;
    const redelivered = this.received.redelivered || this.latest !== undefined;
    const attempt = new Attempt(this, dispatcher.expectsCommit(this.received));
    if (this.latest?.ended === false) (this.#vanished ??= []).push(this.latest);
    attempt.number = this.#failures + 1;
    this.latest = attempt;
    this.stage = 'in-flight';
    this.traced?.noteAttempt(this.fault);
    if (this.fault)
      for (const traced of this.owner.traced ?? []) traced.noteDerivedAttempt(attempt.number, this.fault);
    try {
      dispatcher.send(attempt, this.received, redelivered);
      // With no wire to follow, the attempt is already over.
      if (attempt.verdict()) this.onIdle(attempt);
    } catch (error) {
      this.markUndeliverable(messageFaultOf(error), 'unreported');
    }
  }

  /** Forgets the path from the first changed node on, which may now treat the message differently. */
  forgetPathFrom(isChanged: (node: string) => boolean): void {
    this.#notePassed();
    const firstChanged = this.#passed?.findIndex(isChanged) ?? -1;
    if (firstChanged >= 0) this.#passed?.splice(firstChanged);
  }

  /** Withdraws its copies and makes it ready again, with its failure count reset. */
  restart(): void {
    this.#failures = this.#postponements = 0;
    this.#withdraw();
  }

  markUndeliverable(why: Fault, contentRefusal?: ContentRefusal): void {
    this.fault = why;
    this.#resetTo('undeliverable');
    this.owner.onUndeliverable(this, why, contentRefusal);
  }

  hold(): void {
    this.#resetTo('held');
  }

  /** Ends the delivery: the message has been acknowledged, or given back to the source. */
  finish(): void {
    if (this.stage !== 'settled') this.traced?.noteFinished(this.received, this.stage === 'committing');
    this.#resetTo('settled');
  }

  /** Withdraws every other attempt, so that the outputs of just one can be committed. */
  keepOnly(attempt: Attempt): void {
    if (
      !this.#vanished?.length &&
      attempt === this.latest &&
      this.stage !== 'backoff' &&
      this.stage !== 'ready'
    )
      return;
    const others = [...(this.#vanished?.splice(0) ?? []), this.latest].filter((other) => other !== attempt);
    // A pause for a service ends by itself, and must not be cut short.
    const isPostponed = attempt === this.latest && attempt.hasSetback;
    this.latest = attempt;
    for (const other of others) other?.end(true);
    if (isPostponed) return;
    clearTimeout(this.#timer);
    this.#enter('in-flight');
  }

  /** Until `endCommit`, nothing sends it again. */
  beginCommit(): void {
    this.stage = 'committing';
  }

  endCommit(isCommitted: boolean): void {
    const { latest } = this;
    if (this.stage !== 'committing' || !latest) return;
    if (isCommitted) return this.#deliver(latest);
    this.#enter('in-flight');
    if (this.#isRestartDue) this.#withdraw();
    else this.onIdle(latest);
  }

  /** Acts on the newest attempt's verdict now, if it has one. */
  evaluateNow(): void {
    if (this.latest) this.#evaluate(this.latest);
  }

  onIdle(attempt: Attempt): void {
    this.owner.defer(() => this.#evaluate(attempt));
  }

  onParked(): void {
    this.owner.onChange(this);
  }

  /** It keeps its failures and what a settle node has said, or those of one batch could restart each other for ever. */
  onInterrupted(attempt: Attempt): void {
    const { requested } = attempt;
    if (attempt !== this.latest) attempt.end(true);
    else if (requested && this.stage === 'in-flight') this.#handleUncommitted(attempt, requested);
    else this.#withdraw();
  }

  #evaluate(attempt: Attempt): void {
    this.owner.dispatcher.onProgress?.(this);
    const verdict = attempt.ended || this.stage === 'committing' ? undefined : attempt.verdict();
    if (!verdict) return;
    if (verdict.kind === 'succeeded') this.#deliver(attempt);
    else if (attempt === this.latest && this.stage === 'in-flight') this.#handleUncommitted(attempt, verdict);
  }

  #handleUncommitted(attempt: Attempt, verdict: Exclude<Verdict, { kind: 'succeeded' }>): void {
    const { policy } = this.owner;
    if ('fault' in verdict && this.owner.takeSetback?.(attempt, verdict)) return;
    switch (verdict.kind) {
      case 'failed':
        attempt.end(true);
        this.#fail(verdict.fault);
        break;
      case 'postponed':
        this.#postpone(attempt, verdict);
        break;
      case 'refused':
        // A refusal by a settle node or a stopped rule is not reported, and the message may be valid.
        this.markUndeliverable(verdict.fault, verdict.reported ? 'reported' : undefined);
        break;
      case 'unmatched':
        if (policy.matchedFormerRule?.(this.received)) this.markUndeliverable(UNMATCHED_SET_ASIDE);
        else if (policy.whenUnmatched === 'acknowledge') this.#letGo(attempt, 'unmatched');
        else this.markUndeliverable(policy.whenUnmatched === 'set-aside' ? UNMATCHED_SET_ASIDE : UNMATCHED);
        break;
      case 'vanished':
        // A stateful filter, such as Node-RED's filter node, drops a retry as a duplicate. That is not
        // filtering on purpose.
        if (policy.whenDropped === 'acknowledge' && !this.#hasPassedBefore(attempt))
          this.#letGo(attempt, 'filtered');
        else this.#after(policy.dropTimeoutMs, () => this.#giveUpOn(attempt));
    }
  }

  #giveUpOn(attempt: Attempt): void {
    if (attempt.verdict()?.kind !== 'vanished') return;
    const node = this.owner.dispatcher.describeNode(this.#pathOf(attempt).at(-1) ?? '');
    const [also, cure] = this.#hasPassedBefore(attempt)
      ? [
          ', which let an earlier attempt through',
          'Make that node pass messages that have msg.redelivered set.',
        ]
      : [
          '',
          this.owner.policy.filterCure ??
            'To filter on purpose, wire a settle node or set "If dropped" (whenDropped) to acknowledge on the in-node. To collect messages, use a join node.',
        ];
    this.#fail(new Fault('message', 'MESSAGE_VANISHED', `a message vanished at ${node}${also}`, cure));
  }

  /** The nodes that an attempt reached on its way towards a commit. */
  #pathOf(attempt: Attempt | undefined): string[] {
    return attempt?.visited.filter((node) => this.owner.dispatcher.leadsToCommit(node)) ?? [];
  }

  #hasPassedBefore(attempt: Attempt): boolean {
    return this.#passed?.includes(this.#pathOf(attempt).at(-1) ?? '') === true;
  }

  #notePassed(): void {
    this.#passed = [...new Set([...(this.#passed ?? []), ...this.#pathOf(this.latest).slice(0, -1)])];
  }

  #fail(fault: Fault): void {
    if (++this.#failures >= this.retryPolicy.maxAttempts) {
      this.markUndeliverable(fault);
      return;
    }
    this.fault = fault;
    this.#notePassed();
    this.#enter('backoff');
    this.#after(retryDelayAfter(this.#failures, this.retryPolicy), () => this.#enter('ready'));
  }

  #postpone(attempt: Attempt, { fault, afterMs, resumes }: Extract<Verdict, { kind: 'postponed' }>): void {
    if (!resumes) attempt.end(true);
    this.fault = fault;
    this.#notePassed();
    this.#enter('backoff');
    if (afterMs > 0) this.owner.pauseFor(afterMs);
    this.#after(Math.max(afterMs, retryDelayAfter(++this.#postponements, this.retryPolicy)), () => {
      this.#enter(resumes ? 'in-flight' : 'ready');
      if (resumes) attempt.resume();
    });
  }

  /** The user's word is to acknowledge it. If it has other outputs, that is left to their transaction. */
  #letGo(attempt: Attempt, counter: Counter): void {
    if (!attempt.hasOnlyStaged) return this.#deliver(attempt, counter);
    attempt.handOn();
    this.owner.onChange(this);
  }

  #deliver(attempt: Attempt, counter?: Counter): void {
    attempt.end(false);
    this.owner.dispatcher.onDelivered?.(this, attempt);
    this.owner.onDelivered(this, attempt, counter);
  }

  #withdraw(): void {
    this.#isRestartDue = this.stage === 'committing';
    if (this.#isRestartDue) return;
    this.fault = undefined;
    this.#resetTo('ready');
  }

  #after(ms: number, action: () => void): void {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(action, ms);
  }

  /** Enters a stage after cancelling the timer and withdrawing every open attempt. */
  #resetTo(stage: Stage): void {
    if (this.#timer) clearTimeout(this.#timer);
    this.latest?.end(true);
    this.#vanished?.splice(0).forEach((attempt) => attempt.end(true));
    this.#enter(stage);
  }

  #enter(stage: Stage): void {
    this.stage = stage;
    this.owner.dispatcher.onProgress?.(this);
    this.owner.onChange(this);
  }
}
