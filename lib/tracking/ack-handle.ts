import type { Fault } from '../common/errors';
import type { Attempt, OutputQueue, RetryPolicy } from './attempt';
import type { Collecting } from './copy-counter';
import type { Postponement, Setback } from './setbacks';

/**
 * The attempts that track one copy of a message. There is usually one, but a duplicate node adds its own,
 * to learn the outcome of its primary. See `Attempt` for what each call means.
 */
export class AckHandle {
  /** For an untracked copy. */
  static readonly NONE = new AckHandle(undefined, false, undefined);
  readonly #attempt: Attempt | undefined;
  readonly #rest: AckHandle | undefined;

  /** `isCredited` is true if a commit of the copy counts for `attempt`. */
  private constructor(
    attempt: Attempt | undefined,
    readonly isCredited: boolean,
    rest: AckHandle | undefined,
  ) {
    this.#attempt = attempt;
    this.#rest = rest;
  }

  get isTracked(): boolean {
    return this.#attempt !== undefined;
  }

  get hasSource(): boolean {
    return this.source !== undefined;
  }

  /** The attempt whose failure is retried or dead-lettered. Any other only observes. */
  get source(): Attempt | undefined {
    return this.#attempt?.hasSource ? this.#attempt : this.#rest?.source;
  }

  with(attempt: Attempt): AckHandle {
    return new AckHandle(attempt, true, this.#attempt && this);
  }

  /**
   * For a copy that came through a catch or complete node. It is waited for, but its commit does not count:
   * only a settle node after a catch node does.
   */
  caught(): AckHandle {
    return new AckHandle(this.#attempt, false, this.#rest?.caught());
  }

  sentTo(node: string): void {
    this.#attempt?.sentTo(node);
    this.#rest?.sentTo(node);
  }

  arrivedAt(node: string, copy: object): void {
    this.#attempt?.arrivedAt(node, copy);
    this.#rest?.arrivedAt(node, copy);
  }

  left(node: string, copy: object): void {
    this.#attempt?.left(node, copy);
    this.#rest?.left(node, copy);
  }

  failedAt(node: string, copy: object, fault: Fault, final: boolean): void {
    this.each((attempt) => attempt.failedAt(node, copy, fault, final));
  }

  postponeAt(node: string, fault: Fault, postponement: Postponement): void {
    this.each((attempt) => attempt.postponeAt(node, fault, postponement));
  }

  collectedAt(node: string, collecting: Collecting, sequence?: unknown): void {
    this.each((attempt, isCredited) => attempt.collectedAt({ node, collecting, sequence }, !isCredited));
  }

  /** Keeps the message in the flow, as a copy inside this node would. Returns a function that ends that. */
  holdAt(node: string, copy: object = {}): () => void {
    this.sentTo(node);
    this.arrivedAt(node, copy);
    return () => this.left(node, copy);
  }

  parkAt(node: string, why: Fault): void {
    this.each((attempt) => attempt.parkAt(node, why));
  }

  queuedIn(outputQueue: OutputQueue): void {
    this.#attempt?.queuedIn(outputQueue, this.isCredited);
    this.#rest?.queuedIn(outputQueue);
  }

  dequeuedFrom(outputQueue: OutputQueue): void {
    this.#attempt?.dequeuedFrom(outputQueue);
    this.#rest?.dequeuedFrom(outputQueue);
  }

  interrupt(): void {
    this.each((attempt) => attempt.interrupt());
  }

  commit(): void {
    if (this.isCredited) this.#attempt?.commit();
    this.#rest?.commit();
  }

  takenByRule(retryPolicy: RetryPolicy, expectsCommit: boolean): void {
    this.#eachCredited((attempt) => attempt.takenByRule(retryPolicy, expectsCommit));
  }

  declinedByRule(node: string, wouldTake?: { fault: Fault; retryPolicy: RetryPolicy }): void {
    this.#eachCredited((attempt) => attempt.declinedByRule(node, wouldTake));
  }

  /**
   * Applies a settle node's decision to the copy and to the failures that it carries. With no `requested`,
   * it acknowledges.
   */
  settle(failedAt: readonly string[], requested?: Setback): void {
    this.each((attempt, isCredited) => {
      if (!requested && !isCredited && failedAt.length === 0) return;
      for (const node of failedAt) attempt.clearFailureAt(node);
      attempt.isSettledByNode ||= !requested;
      if (requested) attempt.request(requested);
      else if (isCredited) attempt.commit();
      else attempt.acknowledgeFromCatch();
    });
  }

  each(action: (attempt: Attempt, isCredited: boolean) => void): void {
    if (this.#attempt) action(this.#attempt, this.isCredited);
    if (this.#rest) this.#rest.each(action);
  }

  #eachCredited(action: (attempt: Attempt) => void): void {
    this.each((attempt, isCredited) => {
      if (isCredited) action(attempt);
    });
  }
}
