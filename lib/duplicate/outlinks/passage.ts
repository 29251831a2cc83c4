import type { Outbox } from '../../delivery/attempt';
import { Fault } from '../../delivery/fault';
import { quote } from '../../rules/problem';
import type { CopySet } from './copy-history';
import type { Copy, Link, Master } from './link';
import type { Reservations } from './reservations';

export class CopyOrder {
  /** `master` and `set` are absent if there are no links. `waits` is XAMode: the copies wait for the primary's commit. */
  constructor(
    readonly master: Master | undefined,
    readonly links: readonly Link[],
    readonly set: CopySet | undefined,
    readonly waits: boolean,
  ) {}
}

/** The copies of one input: their room while the primary travels, and the wait for those that are guaranteed. */
export class Passage implements Outbox {
  /** Undefined once called. */
  #release: ((fault?: Fault) => void) | undefined;
  #isSent = false;
  #hasRoom = true;

  /** `release` is called once, when the input need wait for no copy any longer. */
  constructor(
    readonly order: CopyOrder,
    private readonly reservations: Reservations,
    private readonly canFinishAtStop: (link: Link) => boolean,
    release: (fault?: Fault) => void,
  ) {
    this.#reserve(1);
    this.#release = release;
  }

  get isGuaranteed(): boolean {
    return this.order.links.some(({ settings }) => settings.guaranteed);
  }

  /** A deploy waits for an input that is held here only if its copies can be committed meanwhile. */
  get stalled(): boolean {
    return this.order.links.some(
      (link) => link.settings.guaranteed && (link.feed.isStalled || !this.canFinishAtStop(link)),
    );
  }

  /** Repeatable. */
  sendCopies(): void {
    const { master, links, set } = this.order;
    if (this.#isSent) return;
    this.#isSent = true;
    this.#freeRoom();
    const awaited: Copy[] = [];
    for (const link of links) {
      const copy = master && set?.sendTo(link, master);
      if (copy && link.settings.guaranteed) awaited.push(copy);
    }
    for (const copy of awaited) copy.onDone = () => this.#endIfDone(awaited);
    this.#endIfDone(awaited);
  }

  /** The primary was not committed. Copies that went at once are not called back. */
  sendNone(): void {
    if (this.#isSent) return;
    this.#freeRoom();
    this.#end();
  }

  #freeRoom(): void {
    if (this.#hasRoom) this.#reserve(-1);
    this.#hasRoom = false;
  }

  #reserve(count: 1 | -1): void {
    const { links, master } = this.order;
    for (const link of links) this.reservations.add(link, count, count * (master?.size ?? 0));
  }

  #endIfDone(awaited: readonly Copy[]): void {
    if (!awaited.every(({ isDone }) => isDone)) return;
    const { link, fault } = awaited.find((copy) => copy.fault) ?? {};
    if (!link || !fault) return this.#end();
    const reason = `a guaranteed copy for ${quote(link.settings.name)} cannot be delivered: ${fault.reason}`;
    this.#end(new Fault('message', reason, fault.cure));
  }

  #end(fault?: Fault): void {
    const release = this.#release;
    this.#release = undefined;
    release?.(fault);
  }
}
