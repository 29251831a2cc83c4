import type { Attempt, Disposal, Outbox, Verdict } from './attempt';
import type { Fault } from './fault';

/**
 * The attempts that follow one copy of a message. That is usually one, but a duplicate node adds its
 * own, to learn what becomes of its primary. See `Attempt` for what each call means.
 */
export class Trail {
  /** For a copy that came through a complete node, on which nothing waits. */
  static readonly NONE = new Trail([], []);

  /** `credited` are those of `attempts` for which a commit of this copy counts. */
  private constructor(
    private readonly attempts: readonly Attempt[],
    private readonly credited: readonly Attempt[],
  ) {}

  get isFollowed(): boolean {
    return this.attempts.length > 0;
  }

  get isCredited(): boolean {
    return this.credited.length > 0;
  }

  with(attempt: Attempt): Trail {
    return new Trail([...this.attempts, attempt], [...this.credited, attempt]);
  }

  /** For a copy that came through a catch node: it is waited for, but only a settle node can speak for it. */
  caught(): Trail {
    return new Trail(this.attempts, []);
  }

  sentTo(node: string): void {
    for (const attempt of this.attempts) attempt.sentTo(node);
  }

  arrivedAt(node: string, copy: object): void {
    for (const attempt of this.attempts) attempt.arrivedAt(node, copy);
  }

  left(node: string, copy: object): void {
    for (const attempt of this.attempts) attempt.left(node, copy);
  }

  failedAt(node: string, copy: object, fault: Fault, final: boolean): void {
    for (const attempt of this.attempts) attempt.failedAt(node, copy, fault, final);
  }

  parkAt(node: string, why: Fault): void {
    for (const attempt of this.attempts) attempt.parkAt(node, why);
  }

  queuedIn(outbox: Outbox): void {
    for (const attempt of this.attempts) attempt.queuedIn(outbox);
  }

  dequeuedFrom(outbox: Outbox): void {
    for (const attempt of this.attempts) attempt.dequeuedFrom(outbox);
  }

  interrupt(): void {
    for (const attempt of this.attempts) attempt.interrupt();
  }

  commit(): void {
    for (const attempt of this.credited) attempt.commit();
  }

  takenByRule(disposal: Disposal, leadsToCommit: boolean): void {
    for (const attempt of this.credited) attempt.takenByRule(disposal, leadsToCommit);
  }

  declinedByRule(node: string, wouldTake?: { fault: Fault; disposal: Disposal }): void {
    for (const attempt of this.credited) attempt.declinedByRule(node, wouldTake);
  }

  /** A settle node's word on the copy, and on the failures that it carries. With no `demand`, it acknowledges. */
  settle(failedAt: readonly string[], demand?: Extract<Verdict, { fault: Fault }>): void {
    for (const attempt of this.attempts) {
      for (const node of failedAt) attempt.answer(node);
      if (demand) attempt.demand(demand);
      else if (this.credited.includes(attempt)) attempt.commit();
      else attempt.excuse();
    }
  }
}
