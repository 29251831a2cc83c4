import type { Fault } from './fault';

/** What the flow made of one attempt. */
export type Verdict =
  | { kind: 'committed' }
  /** Worth another attempt. */
  | { kind: 'failed'; fault: Fault }
  /** Not worth another. `reported` is true if catch nodes have been told. */
  | { kind: 'refused'; fault: Fault; reported: boolean }
  /** Rules saw it, and none took it. */
  | { kind: 'unmatched' }
  /** No copy is left and none was committed. It may yet reappear. */
  | { kind: 'vanished'; lastNode: string };

export interface Disposal {
  deadLetter: string;
  maxAttempts: number;
}

/** A place where copies wait for their commit. */
export interface Outbox {
  /** True while it waits out a fault, with no write under way. */
  readonly stalled: boolean;
}

export interface AttemptWatcher {
  /** No copy is live just now. Judge it once the nodes have had their turn. */
  onQuiet(attempt: Attempt): void;
  onParked(attempt: Attempt): void;
  /** A copy was given up through no fault of the message, so it must start again. */
  onInterrupted(attempt: Attempt): void;
}

interface Visit {
  /** Copies on a wire towards the node. */
  expected: number;
  /** Copies inside it. */
  open: object[];
}

/**
 * One pass of a message through a flow: where its copies are, and what has happened to them.
 * Only a commit makes it a success; all else that it is told can only delay or deny that.
 */
export class Attempt {
  /** Why a copy can go no further until the flow is changed. */
  parked: Fault | undefined;
  /** From the rule that took it. */
  disposal: Disposal | undefined;
  /** Set once nothing that happens to its copies matters any more. */
  ended = false;
  readonly startedAt = performance.now();

  readonly #watcher: AttemptWatcher;
  readonly #visits = new Map<string, Visit>();
  readonly #outboxes: Outbox[] = [];
  /** Failures that no catch flow has answered, by node. */
  readonly #failures: { node: string; fault: Fault; final: boolean }[] = [];
  #live = 0;
  #lastNode = '';
  #committed = false;
  #excused = false;
  #demand: Verdict | undefined;
  #declined: Verdict | undefined;
  #taken = false;
  #expectsCommit: boolean;

  constructor(watcher: AttemptWatcher, expectsCommit: boolean) {
    this.#watcher = watcher;
    this.#expectsCommit = expectsCommit;
  }

  /** False when nothing downstream commits, so that the flow being done with it is success. */
  get expectsCommit(): boolean {
    return this.#expectsCommit;
  }

  /** True when it will be refused, whatever its other copies do, unless a catch flow says otherwise. */
  get isDoomed(): boolean {
    return this.#failures.some(({ final }) => final);
  }

  /** True when every live copy is waiting for its commit at a destination that works. */
  get isLanding(): boolean {
    return this.#live > 0 && this.#live === this.#outboxes.length && !this.isStalled;
  }

  /** True when a copy waits for a disabled node, or for a destination that does not work. */
  get isStalled(): boolean {
    return this.parked !== undefined || this.#outboxes.some(({ stalled }) => stalled);
  }

  /** True when it counts as delivered only because a catch flow said so. */
  get wasOnlyExcused(): boolean {
    return this.#excused && !this.#committed;
  }

  get hasCopiesInFlow(): boolean {
    return this.#live > this.#outboxes.length;
  }

  get visited(): string[] {
    return [...this.#visits.keys()];
  }

  /** The nodes that have a copy, or are about to. */
  get holders(): string[] {
    return [...this.#visits]
      .filter(([, { expected, open }]) => expected + open.length > 0)
      .map(([node]) => node);
  }

  /** It started at this node, or went by it without a copy staying there. */
  passed(node: string): void {
    this.#visit(node);
  }

  sentTo(node: string): void {
    this.#visit(node).expected++;
    this.#live++;
  }

  arrivedAt(node: string, copy: object): void {
    const visit = this.#visit(node);
    // Catch nodes, link calls and our own in-nodes deliver without a wire.
    if (visit.expected > 0) visit.expected--;
    else this.#live++;
    visit.open.push(copy);
    this.#lastNode = node;
  }

  /** Telling it twice of one copy does no harm. */
  left(node: string, copy: object): void {
    const open = this.#visits.get(node)?.open ?? [];
    const index = open.indexOf(copy);
    if (index < 0) return;
    open.splice(index, 1);
    this.#lose(1);
  }

  /** Stops waiting for the copies at a node. */
  forgetCopiesAt(node: string): void {
    const visit = this.#visit(node);
    const count = visit.expected + visit.open.splice(0).length;
    visit.expected = 0;
    this.#lose(count);
  }

  /** `final` means that another attempt would fail alike. A node that fails a copy may never finish it. */
  failedAt(node: string, copy: object, fault: Fault, final: boolean): void {
    this.#failures.push({ node, fault, final });
    const { open } = this.#visit(node);
    // Some nodes report a clone of the copy that they hold.
    const held = open.includes(copy) ? copy : open[0];
    if (held) this.left(node, held);
    else this.#lose(0);
  }

  /** A catch flow has dealt with a failure at this node. */
  answer(node: string): void {
    const index = this.#failures.findIndex((failure) => failure.node === node);
    if (index >= 0) this.#failures.splice(index, 1);
  }

  parkAt(node: string, why: Fault): void {
    this.#visit(node);
    this.parked = why;
    if (!this.ended) this.#watcher.onParked(this);
  }

  queuedIn(outbox: Outbox): void {
    this.#outboxes.push(outbox);
  }

  dequeuedFrom(outbox: Outbox): void {
    this.#outboxes.splice(this.#outboxes.indexOf(outbox), 1);
  }

  commit(): void {
    this.#committed = true;
  }

  /** A catch flow has acknowledged it. */
  excuse(): void {
    this.#excused = true;
  }

  /** A settle node asks for a retry or a dead letter. The latter outranks the former. */
  demand(verdict: Extract<Verdict, { fault: Fault }>): void {
    if (this.#demand?.kind !== 'refused') this.#demand = verdict;
  }

  takenByRule(disposal: Disposal, leadsToCommit: boolean): void {
    this.#expectsCommit = leadsToCommit || (this.#taken && this.#expectsCommit);
    this.#taken = true;
    this.disposal = disposal;
  }

  /** `wouldTake` is given by a rule that matches, but does not run. */
  declinedByRule(node: string, wouldTake?: { fault: Fault; disposal: Disposal }): void {
    this.#visit(node);
    this.#declined ??= { kind: 'unmatched' };
    if (!wouldTake) return;
    this.#declined = { kind: 'refused', fault: wouldTake.fault, reported: false };
    this.disposal ??= wouldTake.disposal;
  }

  interrupt(): void {
    if (!this.ended) this.#watcher.onInterrupted(this);
  }

  /** Undefined while a copy is live. */
  verdict(): Verdict | undefined {
    if (this.#live > 0 || this.parked) return undefined;
    const failure = this.#failures.find(({ final }) => !final) ?? this.#failures[0];
    if (failure?.final) return { kind: 'refused', fault: failure.fault, reported: true };
    if (failure) return { kind: 'failed', fault: failure.fault };
    if (this.#demand) return this.#demand;
    if (this.#committed || this.#excused) return { kind: 'committed' };
    if (this.#declined && !this.#taken) return this.#declined;
    return this.#expectsCommit ? { kind: 'vanished', lastNode: this.#lastNode } : { kind: 'committed' };
  }

  #visit(node: string): Visit {
    let visit = this.#visits.get(node);
    if (!visit) this.#visits.set(node, (visit = { expected: 0, open: [] }));
    return visit;
  }

  #lose(copies: number): void {
    this.#live -= copies;
    if (this.#live === 0 && !this.ended) this.#watcher.onQuiet(this);
  }
}
