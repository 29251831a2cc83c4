import type { Fault } from '../common/errors';
import type { Collector } from './copy-counter';

/** A message that a node has made from an attempt's, such as a part or a batch, or several such. See `Attempt`. */
export interface Derived {
  /** Why its last attempt did not deliver it. */
  readonly fault: Fault | undefined;
  readonly isStalled: boolean;
  readonly hasCopiesInFlow: boolean;
  readonly waitsForFlow: boolean;
  readonly collector: Collector | undefined;
  readonly isAtRest: boolean;
  readonly visited: readonly string[];
  readonly nodesWithCopies: readonly string[];
  forgetCopiesAt(node: string): void;
  /** Ends it, though it is not delivered. See `Attempt.end` for `withdrawn`. */
  cancel(withdrawn: boolean): void;
}

function keepIn<Item>(set: Set<Item> | undefined, item: Item, belongs: boolean): Set<Item> | undefined {
  if (belongs) return (set ?? new Set<Item>()).add(item);
  set?.delete(item);
  return set;
}

/**
 * Answers for the derived messages that have not finished. What is asked in each turn of the event loop
 * must not look at them all, since one split can make 100,000.
 */
export class DerivedSet<Member extends Derived = Derived> implements Derived {
  readonly #members = new Set<Member>();
  /** These three are as of each member's last review. */
  #failing: Set<Member> | undefined;
  #withCollector: Set<Member> | undefined;
  #atRest: Set<Member> | undefined;

  get size(): number {
    return this.#members.size;
  }

  get fault(): Fault | undefined {
    return this.#failing?.values().next().value?.fault;
  }

  get isStalled(): boolean {
    return this.#some(({ isStalled }) => isStalled);
  }

  get hasCopiesInFlow(): boolean {
    return this.#some(({ hasCopiesInFlow }) => hasCopiesInFlow);
  }

  get waitsForFlow(): boolean {
    return this.#some(({ waitsForFlow }) => waitsForFlow);
  }

  get collector(): Collector | undefined {
    for (const { collector } of this.#withCollector ?? []) if (collector) return collector;
    return undefined;
  }

  get isAtRest(): boolean {
    return (this.#atRest?.size ?? 0) === this.size && !this.#some(({ isAtRest }) => !isAtRest);
  }

  get visited(): string[] {
    return this.#nodes(({ visited }) => visited);
  }

  get nodesWithCopies(): string[] {
    return this.#nodes(({ nodesWithCopies }) => nodesWithCopies);
  }

  add(member: Member): void {
    this.#members.add(member);
  }

  /** Call at each change of a member. */
  review(member: Member, isFinished: boolean): void {
    if (isFinished) this.#members.delete(member);
    const isLive = this.#members.has(member);
    const hasCollector = isLive && member.collector !== undefined;
    this.#failing = keepIn(this.#failing, member, isLive && member.fault !== undefined);
    this.#withCollector = keepIn(this.#withCollector, member, hasCollector);
    this.#atRest = keepIn(this.#atRest, member, isLive && member.isAtRest);
  }

  forgetCopiesAt(node: string): void {
    for (const member of this.#members) member.forgetCopiesAt(node);
  }

  cancel(withdrawn: boolean): void {
    for (const member of this.#members) member.cancel(withdrawn);
  }

  #some(test: (member: Member) => boolean): boolean {
    for (const member of this.#members) if (test(member)) return true;
    return false;
  }

  #nodes(nodesOf: (member: Member) => readonly string[]): string[] {
    const nodes = new Set<string>();
    for (const member of this.#members) for (const node of nodesOf(member)) nodes.add(node);
    return [...nodes];
  }
}
