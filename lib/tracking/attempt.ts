import type { Fault } from '../common/errors';
import { CopyCounter, type Collector } from './copy-counter';
import { DerivedSet, type Derived } from './derived-set';
import { Setbacks, type Postponement, type Setback } from './setbacks';

const SUCCEEDED: Verdict = { kind: 'succeeded' };
const VANISHED: Verdict = { kind: 'vanished' };
const UNMATCHED: Verdict = { kind: 'unmatched' };

/** An empty array would grow to 17 places, and a literal is not `young`. */
const listOf = <Item>(...items: Item[]): Item[] => items;

const union = (nodes: string[], more?: readonly string[]): string[] =>
  more ? [...new Set([...nodes, ...more])] : nodes;

/** The outcome of one attempt. */
export type Verdict =
  /** It was committed or acknowledged by a settle node, or it has left a flow that has neither. */
  | { kind: 'succeeded' }
  | Setback
  /** It reached rules, and none matched. */
  | { kind: 'unmatched' }
  /** No copy is left and none was committed. It may yet reappear. */
  | { kind: 'vanished' };

export interface RetryPolicy {
  deadLetter: string;
  maxAttempts: number;
  /** In seconds. */
  retryDelay?: number;
  maxRetryDelay?: number;
}

/** A place where copies wait for their commit. */
export interface OutputQueue {
  /** True while it backs off after a fault, with no write in progress. */
  readonly stalled: boolean;
  /** True for a service that answers each message by itself, so that others need not wait for this one. */
  readonly isService?: boolean;
  /** True while it does nothing until the message's other copies are through. */
  readonly waitsForOtherCopies?: boolean;
}

export interface AttemptWatcher {
  /** It may have a verdict. Take the verdict after the nodes have had a turn of the event loop. */
  onIdle(attempt: Attempt): void;
  onParked(attempt: Attempt): void;
  /** A copy was given up through no fault of the message, so it must start again. */
  onInterrupted(attempt: Attempt): void;
}

/**
 * One pass of a message through a flow: where its copies (the `msg` and its clones) are, and what has
 * happened to them. If the flow has an out-node or a settle node, only those can make it succeed.
 */
export class Attempt {
  /** Why a copy can go no further until the flow is changed. */
  parked: Fault | undefined;
  parkedAt = '';
  /** From the rule that took it. */
  retryPolicy: RetryPolicy | undefined;
  /** Set once nothing that happens to its copies matters any more. */
  ended = false;
  /** Set by the token registry. */
  onEnd: ((withdrawn: boolean) => void) | undefined;
  /** For `msg.attempt`. */
  number = 1;
  /** Set once a settle node has acknowledged it. */
  isSettledByNode = false;
  readonly watcher: AttemptWatcher;

  readonly #copies = new CopyCounter();
  /** One for each copy that is queued. */
  #outputQueues: OutputQueue[] | undefined;
  #setbacks: Setbacks | undefined;
  #derived: DerivedSet | undefined;
  /** Those that were made in a catch flow. */
  #derivedCaught: Set<Derived> | undefined;
  #hasCollected = false;
  #hasStaged = false;
  /** A staged output or a derived message stands for it, and is no extra one. */
  #awaitsCredit = false;

  #committed = false;
  #acknowledgedByCatch = false;
  #isHandedOn = false;
  #declined: Verdict | undefined;
  #taken = false;
  #expectsCommit: boolean;
  readonly #observes: ((node: string) => boolean) | undefined;

  /** With `observes` it has no source, and ignores copies and failures at nodes for which that is false. */
  constructor(watcher: AttemptWatcher, expectsCommit: boolean, observes?: (node: string) => boolean) {
    this.watcher = watcher;
    this.#observes = observes;
    this.#expectsCommit = expectsCommit;
  }

  /** Whether a source retries or dead-letters the message if this attempt fails. */
  get hasSource(): boolean {
    return !this.#observes;
  }

  /** False when nothing downstream commits. The attempt then succeeds when the flow is done with it. */
  get expectsCommit(): boolean {
    return this.#expectsCommit;
  }

  /** True when it will be refused, whatever its other copies do, unless a catch flow handles the failure. */
  get willFail(): boolean {
    return this.#setbacks?.isFinal === true;
  }

  get hasSetback(): boolean {
    return this.#setbacks?.decisive !== undefined;
  }

  /** See `request`. */
  get requested(): Setback | undefined {
    return this.#setbacks?.requested;
  }

  /** Why a message that was made from it is being tried again. */
  get derivedFault(): Fault | undefined {
    return this.#derived?.fault;
  }

  /** True once a copy has waited in a node such as join or sort. */
  get hasCollected(): boolean {
    return this.#hasCollected;
  }

  get isHandedOn(): boolean {
    return this.#isHandedOn;
  }

  /** True when every live copy is waiting for its commit at a destination that works. */
  get isDraining(): boolean {
    return this.#isLive && !this.hasCopiesInFlow && !this.isStalled;
  }

  /** True when a copy waits for a disabled node, or for a destination that does not work. */
  get isStalled(): boolean {
    return (
      this.parked !== undefined ||
      this.#outputQueues?.some(({ stalled }) => stalled) === true ||
      this.#derived?.isStalled === true
    );
  }

  get isCommitted(): boolean {
    return this.#committed;
  }

  /** True when it counts as delivered only because a catch flow acknowledged it. */
  get isAcknowledgedOnlyByCatch(): boolean {
    return this.#acknowledgedByCatch && !this.#committed;
  }

  get hasCopiesInFlow(): boolean {
    return this.#copies.live > (this.#outputQueues?.length ?? 0) || this.#derived?.hasCopiesInFlow === true;
  }

  /** True when it waits for more than the commits of out-nodes. */
  get waitsForFlow(): boolean {
    return (
      this.#copies.live > (this.#outputQueues?.length ?? 0) ||
      this.#outputQueues?.some(({ isService }) => isService) === true ||
      this.#derived?.waitsForFlow === true
    );
  }

  /** A node in which a copy waits for more input, so that the attempt may not end until more is read. */
  get collector(): Collector | undefined {
    return (this.#hasCollected ? this.#copies.collectors[0] : undefined) ?? this.#derived?.collector;
  }

  /** True when it has copies, and each waits for more input or for the others. */
  get isAtRest(): boolean {
    const moving = this.#hasCollected ? this.#copies.uncollected : this.#copies.live;
    return (
      this.#isLive &&
      moving === (this.#outputQueues?.length ?? 0) &&
      this.#outputQueues?.every(({ waitsForOtherCopies }) => waitsForOtherCopies) !== false &&
      this.#derived?.isAtRest !== false
    );
  }

  /** True when it is at rest, and cannot go on without more input. */
  get isCollected(): boolean {
    return (
      (this.#hasCollected || this.#derived !== undefined) && this.isAtRest && this.collector !== undefined
    );
  }

  /** For an exactly-once source: all its outputs wait for their transaction, and nothing else can happen to it. */
  get isStaged(): boolean {
    return this.hasOnlyStaged && (this.#awaitsCredit || this.#outcome === SUCCEEDED);
  }

  /** As `isStaged`, but its outputs may all be extra ones, which do not make up for a copy that has vanished. */
  get hasOnlyStaged(): boolean {
    return this.#hasStaged && this.isAtRest && !this.collector && !this.hasSetback && !this.parked;
  }

  get visited(): string[] {
    return union(this.#copies.visited, this.#derived?.visited);
  }

  /** The nodes that have a copy, or are about to. */
  get nodesWithCopies(): string[] {
    return union(this.#copies.nodesWithCopies, this.#derived?.nodesWithCopies);
  }

  /** Records the node at which it started. */
  passed(node: string): void {
    this.#copies.pass(node);
  }

  sentTo(node: string): void {
    if (this.follows(node)) this.#copies.expect(node);
  }

  arrivedAt(node: string, copy: object): void {
    if (this.follows(node)) this.#copies.enter(node, copy);
  }

  /** Calling it twice for one copy does no harm. */
  left(node: string, copy: object): void {
    if (this.#copies.leave(node, copy)) this.#checkIdle();
  }

  /** Its copies in this node wait for more input. */
  collectedAt(collector: Collector, isCaught: boolean): void {
    if (!this.follows(collector.node)) return;
    this.#copies.collectAt(collector, isCaught);
    this.#hasCollected = true;
    this.#checkIdle();
  }

  follows(node: string): boolean {
    return this.#observes?.(node) !== false;
  }

  /** It has no verdict until `derived` has finished. */
  addDerived(derived: Derived, isCaught: boolean, isCredited: boolean): void {
    this.#awaitsCredit ||= isCredited;
    (this.#derived ??= new DerivedSet()).add(derived);
    if (isCaught) (this.#derivedCaught ??= new Set()).add(derived);
  }

  /** Call at each change of `derived`. */
  reviewDerived(derived: Derived, isFinished: boolean): void {
    this.#derived?.review(derived, isFinished);
    if (isFinished) this.#derivedCaught?.delete(derived);
    this.#checkIdle();
  }

  /** It needs no commit of its own, since another message now stands for it. */
  handOn(): void {
    this.#isHandedOn = true;
  }

  /** Stops waiting for the copies at a node. */
  forgetCopiesAt(node: string): void {
    this.#copies.clear(node);
    this.#derived?.forgetCopiesAt(node);
    this.#checkIdle();
  }

  /**
   * `final` means that another attempt would fail the same way. A node that fails a copy may never call
   * `done`.
   */
  failedAt(node: string, copy: object, fault: Fault, final: boolean): void {
    if (!this.follows(node)) return;
    (this.#setbacks ??= new Setbacks()).add({ node, fault, final });
    if (!this.#copies.leave(node, copy)) this.#copies.leaveOldest(node);
    this.#checkIdle();
  }

  /** Turns the latest failure at this node into a wait. */
  postponeAt(node: string, fault: Fault, postponement: Postponement): void {
    this.#setbacks?.postponeAt(node, fault, postponement);
  }

  /** Gives the postponed copies to their nodes again, so that no other node or branch repeats its work. */
  resume(): void {
    this.#setbacks?.resendPostponed();
    this.#checkIdle();
  }

  /** A catch flow has dealt with a failure at this node. */
  clearFailureAt(node: string): void {
    this.#setbacks?.clearAt(node);
  }

  parkAt(node: string, why: Fault): void {
    this.#copies.pass(node);
    this.parked = why;
    this.parkedAt = node;
    if (!this.ended) this.watcher.onParked(this);
  }

  queuedIn(outputQueue: OutputQueue, isCredited: boolean): void {
    if (isCredited && outputQueue.waitsForOtherCopies) this.#awaitsCredit = true;
    if (this.#outputQueues) this.#outputQueues.push(outputQueue);
    else this.#outputQueues = listOf(outputQueue);
  }

  dequeuedFrom(outputQueue: OutputQueue): void {
    if (this.#outputQueues?.length === 1) this.#outputQueues = undefined;
    else this.#outputQueues?.splice(this.#outputQueues.lastIndexOf(outputQueue), 1);
    this.#checkIdle();
  }

  /** An output that was made from its message waits for their transaction. */
  noteStaged(): void {
    this.#hasStaged = true;
    this.#checkIdle();
  }

  commit(): void {
    this.#committed = true;
  }

  /** A catch flow has acknowledged it. */
  acknowledgeFromCatch(): void {
    this.#acknowledgedByCatch = true;
  }

  /** For a settle node, or a message that was made from this one. */
  request(setback: Setback): void {
    (this.#setbacks ??= new Setbacks()).request(setback);
  }

  takenByRule(retryPolicy: RetryPolicy, expectsCommit: boolean): void {
    this.#expectsCommit = expectsCommit || (this.#taken && this.#expectsCommit);
    this.#taken = true;
    this.retryPolicy = retryPolicy;
  }

  /** `wouldTake` is given by a rule that matches, but does not run. */
  declinedByRule(node: string, wouldTake?: { fault: Fault; retryPolicy: RetryPolicy }): void {
    this.#copies.pass(node);
    this.#declined ??= UNMATCHED;
    if (!wouldTake) return;
    this.#declined = { kind: 'refused', fault: wouldTake.fault, reported: false };
    this.retryPolicy ??= wouldTake.retryPolicy;
  }

  /**
   * Copies of a `withdrawn` attempt must not be delivered, since the message will be sent again.
   * Copies of any other become ordinary messages.
   */
  end(withdrawn: boolean): void {
    if (this.ended) return;
    this.ended = true;
    this.onEnd?.(withdrawn);
    // An attempt that only observes leaves them to the one that has the source.
    if (this.hasSource) this.#derived?.cancel(withdrawn);
  }

  interrupt(): void {
    if (!this.ended) this.watcher.onInterrupted(this);
  }

  /**
   * Undefined while a copy is live. A setback does not wait for collected copies, since the input that
   * they wait for may be the very copy that failed. It does wait for those of a catch flow, which may clear it.
   * Nor does it wait for staged outputs, which must not be committed then.
   */
  verdict(): Verdict | undefined {
    if (this.parked) return undefined;
    const setback = this.#setbacks?.decisive;
    if (this.#isLive) {
      if (!this.#awaitsCredit && this.hasOnlyStaged && !this.isStaged) return this.#outcome;
      const isWaitingInVain = setback && (this.#hasStaged ? this.isAtRest : this.isCollected);
      return isWaitingInVain && !this.#collectsCaught ? setback : undefined;
    }
    return setback ?? this.#outcome;
  }

  /** The verdict if it has no setback and no copy left. */
  get #outcome(): Verdict {
    if (this.#committed || this.#acknowledgedByCatch || this.#isHandedOn) return SUCCEEDED;
    if (this.#declined && !this.#taken) return this.#declined;
    return this.#expectsCommit ? VANISHED : SUCCEEDED;
  }

  get #collectsCaught(): boolean {
    // One that is only staged waits for this attempt, and has cleared what it can.
    const isCollected = ({ collector }: Derived): boolean => collector !== undefined;
    return this.#copies.collectsCaught || [...(this.#derivedCaught ?? [])].some(isCollected);
  }

  /**
   * Queued copies count too, so that a wrong count from the hooks cannot end the attempt before their
   * commit.
   */
  get #isLive(): boolean {
    return this.#copies.live > 0 || (this.#outputQueues?.length ?? 0) > 0 || (this.#derived?.size ?? 0) > 0;
  }

  #checkIdle(): void {
    const mayRest = this.#hasCollected || this.#hasStaged || this.#derived !== undefined;
    if ((mayRest || !this.#isLive) && !this.ended) this.watcher.onIdle(this);
  }
}
