import type { Fault } from '../common/errors';
import type { Counter } from '../engine/health';
import type { Received } from '../engine/source';
import type { Traced, TracedOutput } from '../engine/tracing';
import type { Address, Message } from '../message/message';
import type { Attempt } from '../tracking/attempt';
import { boundedCopy, correlationIdIn, idCopyOf, traceIdOf, traceparentIn, type Names } from './fields';
import { TRACE_LIMITS, type Outcome, type OutputRecord, type TraceRecord } from './record';

/** A Fault is never kept, since its stack can keep a message alive. */
export interface Why {
  readonly code: string;
  readonly reason: string;
}

/** What an entry needs of whoever made it. That must refer to no message once it has stopped. */
export interface EntryOwner {
  readonly readsSaved: boolean;
  /** The entry has an outcome to keep and to log. That can happen more than once. */
  onOutcome(entry: TraceEntry): void;
  /** Its message was let go unsettled. `received` is given if it has a source. */
  onGivenUp(entry: TraceEntry, received?: Received): void;
}

export const TROUBLE: ReadonlySet<Outcome> = new Set([
  'retrying',
  'held',
  'dead-lettered',
  'discarded',
  'failed',
  'in-doubt',
]);

const EPOCH = Date.now();

const IN_DOUBT: Why = {
  code: 'COMMIT_IN_DOUBT',
  reason: 'its rule stopped or lost its connection during the commit. If that failed, it is read again',
};

/** `reason` never quotes a message, unlike that of `disclosed`. But an unexpected error may say anything. */
function whyOf({ code, reason }: Why): Why {
  return {
    code,
    reason: code === 'UNEXPECTED' ? 'an unexpected error' : boundedCopy(reason, TRACE_LIMITS.reason),
  };
}

const timeOf = (ms: number): string => new Date(ms).toISOString();

function outputRecordOf({ kind, name, queueManager, id, rule, at }: TracedOutput): OutputRecord {
  return { kind, name, queueManager, id, rule, at: timeOf(at) };
}

/** What became of one message. It has only numbers and bounded text. */
export class TraceEntry implements Traced {
  outcome: Outcome = 'in-flight';
  why: Why | undefined;
  attempts = 0;
  key: string | undefined;
  id: string | undefined;
  correlationId: string | undefined;
  traceparent: string | undefined;
  redelivered = false;
  requests: TracedOutput[] | undefined;
  /** Which of its trace's two lists has it. */
  keptAs: 'recent' | 'trouble' | undefined;
  /** It was held, or is saved for an operator, whatever its outcome says. */
  neededOperator = false;

  readonly #owner: EntryOwner;
  #sourceKind: Address['kind'] | undefined;
  #source = '';
  /** Milliseconds since `EPOCH`. A small integer costs no object of its own, as a time would. */
  readonly #readAfter: number = 0;
  /** Milliseconds, or -1 until it ends. */
  #took = -1;
  #movedTo: string | undefined;
  #outputCount = 0;
  #firstOutput: TracedOutput | undefined;
  #laterOutputs: TracedOutput[] | undefined;

  constructor(owner: EntryOwner, readAt: number) {
    this.#owner = owner;
    this.#readAfter = Math.trunc(readAt - EPOCH);
  }

  /** Milliseconds since 1970. */
  get readAt(): number {
    return EPOCH + this.#readAfter;
  }

  /** Milliseconds since 1970, or 0 while it has not ended. */
  get endedAt(): number {
    return this.#took < 0 ? 0 : this.readAt + this.#took;
  }

  get isTrouble(): boolean {
    return TROUBLE.has(this.outcome) || (this.neededOperator && this.outcome === 'saved');
  }

  get outputs(): TracedOutput[] {
    return this.#firstOutput ? [this.#firstOutput, ...(this.#laterOutputs ?? [])] : [];
  }

  takeIdsOf(message: Message, names: Names): void {
    const { origin } = message;
    this.#sourceKind = origin?.kind;
    if (origin) this.#source = names.copyOf(origin.name);
    this.id = idCopyOf(message.headers.messageId);
    this.correlationId = idCopyOf(correlationIdIn(message));
    this.traceparent = traceparentIn(message);
  }

  noteAttempt(after: Fault | undefined): void {
    this.attempts++;
    this.outcome = 'in-flight';
    if (after) this.why = whyOf(after);
  }

  noteDerivedAttempt(number: number, after: Fault): void {
    if (this.endedAt > 0) return;
    this.attempts = Math.max(this.attempts, number);
    this.why = whyOf(after);
  }

  noteOutput(output: TracedOutput, traceparent: string | undefined): void {
    this.traceparent ??= traceparent;
    if (this.#outputCount++ === 0) this.#firstOutput = output;
    else if (this.#outputCount <= TRACE_LIMITS.outputs) (this.#laterOutputs ??= []).push(output);
    if (this.outcome !== 'in-doubt') return;
    this.why = undefined;
    this.end('committed');
  }

  noteRequest(request: TracedOutput): void {
    this.requests = [...(this.requests ?? []), request].slice(-TRACE_LIMITS.outputs);
  }

  noteDelivered(attempt: Attempt, counter: Counter | undefined): void {
    if (counter === 'filtered' || counter === 'unmatched') this.end(counter);
    else this.end(this.#outputCount > 0 && !attempt.isAcknowledgedOnlyByCatch ? 'committed' : 'acknowledged');
  }

  noteHeld(why: Fault): void {
    // The move is tried again every few seconds.
    if (this.outcome === 'held') return;
    this.neededOperator = true;
    this.outcome = 'held';
    this.why = whyOf(why);
    this.#owner.onOutcome(this);
  }

  noteRemoved(how: 'dead-lettered' | 'discarded' | 'saved', why: Fault, target?: string): void {
    // A saved message has no dead-letter destination, and is listed again.
    const outcome = how === 'dead-lettered' && this.#owner.readsSaved ? 'saved' : how;
    this.neededOperator ||= outcome === 'saved';
    if (outcome === 'dead-lettered' && target) this.#movedTo = boundedCopy(target, TRACE_LIMITS.name);
    this.end(outcome, why);
  }

  noteFinished(received: Received, wasCommitting: boolean): void {
    if (this.endedAt > 0) return;
    if (wasCommitting) this.end('in-doubt', IN_DOUBT);
    else this.#owner.onGivenUp(this, received);
  }

  /** For a message from another node that is sent again, and then gets another entry. */
  drop(): void {
    this.#owner.onGivenUp(this);
  }

  end(outcome: Outcome, why?: Why): void {
    this.outcome = outcome;
    if (why) this.why = whyOf(why);
    this.#took = Math.max(0, Math.trunc(Date.now() - this.readAt));
    this.#owner.onOutcome(this);
  }

  /** `now` is how it fares, if it has not ended. */
  toRecord(rule: { id: string; name: string }, now?: { outcome: Outcome; why?: Why }): TraceRecord {
    const why = now?.why ? whyOf(now.why) : this.why;
    const kind = this.#sourceKind;
    return {
      rule: rule.name,
      ruleId: rule.id,
      key: this.key,
      outcome: now?.outcome ?? this.outcome,
      isTrouble: now ? TROUBLE.has(now.outcome) : this.isTrouble,
      code: why?.code,
      reason: why?.reason,
      attempts: this.attempts,
      readAt: timeOf(this.readAt),
      endedAt: this.endedAt > 0 ? timeOf(this.endedAt) : undefined,
      source: kind && { kind, name: this.#source },
      id: this.id,
      correlationId: this.correlationId,
      traceId: traceIdOf(this.traceparent),
      redelivered: this.redelivered || undefined,
      wasSaved: this.#owner.readsSaved || undefined,
      outputs: this.outputs.map(outputRecordOf),
      outputCount: this.#outputCount,
      requests: this.requests?.map(outputRecordOf),
      movedTo: this.#movedTo,
    };
  }
}
