import { isRecord } from '../common/records';
import type { Collector } from '../tracking/copy-counter';

export interface SequenceMember {
  readonly collector: Collector | undefined;
  readonly isAtRest: boolean;
  /** The messages that it was made from. */
  readonly group: { readonly isOver: boolean; readonly parents: ReadonlyMap<object, unknown> };
  /** Another member will not come, through no fault of this one. */
  onBroken(): void;
  /** It waits at this node for a member that has ended elsewhere. */
  onIncomplete(node: string): void;
}

/** By `msg.parts.id`, while they have members and are not broken. */
const open = new Map<unknown, Sequence>();

/**
 * The derived messages in the flow that have one `msg.parts.id`. A node such as join waits for them all, and
 * would wait for ever if one ended before it.
 */
export class Sequence {
  isBroken = false;
  readonly #id: unknown;
  /** How long a missing member may take to reappear. */
  readonly #patienceMs: number;
  readonly #members = new Set<SequenceMember>();
  /** Those that waited for the rest, or for their transaction, at their last review. */
  readonly #waiting = new Set<SequenceMember>();
  /** Those of the members that have finished. */
  readonly #formerGroups = new Set<SequenceMember['group']>();
  /** Of all members so far. Until there are `count`, more may come from other messages. */
  readonly #indexes = new Set<unknown>();
  #count: unknown;
  #timer: NodeJS.Timeout | undefined;

  private constructor(id: unknown, patienceMs: number) {
    this.#id = id;
    this.#patienceMs = patienceMs;
    open.set(id, this);
  }

  /**
   * Adds a message to the sequence of its `msg.parts`, and to those that enclose it. `inherited` are those of
   * its input, which it stays in though they are broken.
   */
  static enter(
    member: SequenceMember,
    parts: unknown,
    inherited: readonly Sequence[],
    patienceMs: number,
  ): Sequence[] {
    if (!isRecord(parts) || parts.id === undefined) return [];
    const find = (id: unknown): Sequence | undefined =>
      inherited.find((one) => one.#id === id) ?? open.get(id);
    const own = find(parts.id) ?? new Sequence(parts.id, patienceMs);
    own.#indexes.add(parts.index);
    own.#count = parts.count ?? own.#count;
    const sequences = [own];
    for (let outer = parts.parts; isRecord(outer); outer = outer.parts) {
      const sequence = find(outer.id);
      if (!sequence || sequences.includes(sequence)) break;
      sequences.push(sequence);
    }
    for (const sequence of sequences) sequence.#members.add(member);
    return sequences;
  }

  /** Call at each change of a member. */
  review(member: SequenceMember, isFinished: boolean): void {
    if (isFinished && this.#members.delete(member)) this.#formerGroups.add(member.group);
    if (!isFinished && this.#waits(member)) this.#waiting.add(member);
    else this.#waiting.delete(member);
    const { size } = this.#members;
    if (size === 0) this.#close();
    if (size > 0 && this.#waiting.size === size && this.#indexes.size === this.#count) {
      this.#timer ??= setTimeout(() => this.#giveUp(), this.#patienceMs);
    } else if (this.#timer) {
      clearTimeout(this.#timer);
      this.#timer = undefined;
    }
  }

  break(): void {
    if (this.isBroken) return;
    this.isBroken = true;
    this.#close();
    for (const member of this.#members) member.onBroken();
  }

  /** One that rests outside any collector is staged. It will not come, and may not end before the others. */
  #waits({ collector, isAtRest }: SequenceMember): boolean {
    return isAtRest && (!collector || collector.sequence === this.#id);
  }

  #giveUp(): void {
    this.#timer = undefined;
    const members = [...this.#members];
    const collected = members.filter(({ collector }) => collector);
    const node = collected[0]?.collector?.node;
    if (node === undefined || !members.every((member) => this.#waits(member))) return;
    // If the missing member was a message of its own, as in a batch, the rest can form a sequence without it.
    const waiting = new Set(collected.flatMap(({ group }) => [...group.parents.keys()]));
    const isApart = ({ group }: SequenceMember): boolean =>
      ![...group.parents.keys()].some((parent) => waiting.has(parent));
    const canDoWithout = [...this.#formerGroups].some(({ isOver }) => isOver) || members.some(isApart);
    if (!this.isBroken && canDoWithout) this.break();
    else for (const member of collected) member.onIncomplete(node);
  }

  #close(): void {
    if (open.get(this.#id) === this) open.delete(this.#id);
  }
}
