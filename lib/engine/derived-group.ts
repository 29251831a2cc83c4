import type { Fault } from '../common/errors';
import type { Attempt } from '../tracking/attempt';
import { DerivedSet, type Derived } from '../tracking/derived-set';
import type { Setback } from '../tracking/setbacks';
import { Delivery } from './delivery';
import type { Counter } from './health';
import type { Traced } from './tracing';

/** How the outcome of a derived message bears on an attempt that waits for it. */
export interface Parent {
  /** Whether its commit counts for that attempt. */
  isCredited: boolean;
  /** The failures that a settle node clears, if it came through a catch node. */
  failedAt: readonly string[];
}

/** The groups whose parents are being interrupted. Each can bring on the next, and so many would overflow the stack. */
const interrupting = new Set<DerivedGroup>();

/**
 * Derived messages that the same attempts wait for. They report to those attempts as one, or a batch that
 * is split again would cost its inputs times its parts.
 */
export class DerivedGroup extends DerivedSet {
  /** A derived message's attempt is a parent only of its own catch flows, so a loop in a flow builds no chain. */
  readonly parents: ReadonlyMap<Attempt, Parent>;
  readonly isInCatchFlow: boolean;
  readonly #defer: (action: () => void) => void;
  #uncredited: DerivedGroup | undefined;
  #traced: Traced[] | undefined;
  #isReportDue = false;

  constructor(parents: ReadonlyMap<Attempt, Parent>, defer: (action: () => void) => void) {
    super();
    this.parents = parents;
    this.isInCatchFlow = [...parents.values()].some(({ failedAt }) => failedAt.length > 0);
    this.#defer = defer;
  }

  /** For messages that the same attempts wait for, and whose commit does not count for them. */
  get uncredited(): DerivedGroup {
    return (this.#uncredited ??= new DerivedGroup(
      new Map([...this.parents].map(([attempt, parent]) => [attempt, { ...parent, isCredited: false }])),
      this.#defer,
    ));
  }

  /** The records of the source messages that its members were made from. */
  get traced(): readonly Traced[] {
    const tracedOf = ({ watcher }: Attempt): Traced | readonly Traced[] =>
      watcher instanceof Delivery ? (watcher.traced ?? watcher.owner.traced ?? []) : [];
    return (this.#traced ??= [...new Set([...this.parents.keys()].flatMap(tracedOf))]);
  }

  get hasSetback(): boolean {
    for (const { hasSetback } of this.parents.keys()) if (hasSetback) return true;
    return false;
  }

  /** True once the messages that it was made from are through, or have been sent again. */
  get isOver(): boolean {
    return [...this.parents.keys()].every(({ ended }) => ended);
  }

  override add(member: Derived): void {
    super.add(member);
    if (this.size > 1) return;
    for (const [attempt, { failedAt, isCredited }] of this.parents)
      attempt.addDerived(this, failedAt.length > 0, isCredited);
  }

  override review(member: Derived, isFinished: boolean): void {
    super.review(member, isFinished);
    if (this.size === 0 || this.parents.size === 1) return this.#report();
    if (this.#isReportDue) return;
    this.#isReportDue = true;
    this.#defer(() => {
      this.#isReportDue = false;
      this.#report();
    });
  }

  /** A settle node has acknowledged a member, which clears the failures that it came from. */
  acknowledgeFromCatch(): void {
    for (const [attempt, { failedAt }] of this.parents) {
      for (const failed of failedAt) attempt.clearFailureAt(failed);
      if (failedAt.length > 0) attempt.acknowledgeFromCatch();
    }
  }

  /** A member was delivered by this attempt. */
  deliver({ isCommitted, isAcknowledgedOnlyByCatch }: Attempt, node: string, counter?: Counter): void {
    for (const [attempt, { isCredited }] of this.parents) {
      if (!isCredited) continue;
      if (counter === 'unmatched') attempt.declinedByRule(node);
      else if (isCommitted) attempt.commit();
      else if (isAcknowledgedOnlyByCatch) attempt.acknowledgeFromCatch();
    }
  }

  /** A member's attempt was set back, and it gets no other. `isDecided` if a settle node asked for that. */
  setBack(latest: Attempt | undefined, setback: Setback, isDecided: boolean): void {
    for (const [attempt, { failedAt }] of this.parents) {
      attempt.retryPolicy ??= latest?.retryPolicy;
      for (const failed of isDecided ? failedAt : []) attempt.clearFailureAt(failed);
      attempt.request(setback);
    }
  }

  parkAt(node: string, why: Fault): void {
    for (const attempt of this.parents.keys()) attempt.parkAt(node, why);
  }

  /** A member is withdrawn, so each parent has lost its part in it and is sent again. */
  interrupt(): void {
    const isFirst = interrupting.size === 0;
    interrupting.add(this);
    if (!isFirst) return;
    try {
      for (const { parents } of interrupting) for (const attempt of parents.keys()) attempt.interrupt();
    } finally {
      interrupting.clear();
    }
  }

  #report(): void {
    for (const attempt of this.parents.keys()) attempt.reviewDerived(this, this.size === 0);
  }
}
