import type { Outbox } from '../../delivery/attempt';
import { Fault } from '../../delivery/fault';
import { quote } from '../../rules/problem';
import type { CopySet } from './copy-history';
import type { Link, Master } from './link';

export interface CopyOrder {
  /** Absent if there are no links. */
  master: Master | undefined;
  links: readonly Link[];
  set: CopySet;
  /** XAMode: the copies wait for the primary's commit. */
  waits: boolean;
}

/** The copies of one input: their room while the primary travels, and the wait for those that are guaranteed. */
export class Passage implements Outbox {
  readonly #reservations: (() => void)[];
  /** Undefined once called. */
  #release: ((fault?: Fault) => void) | undefined;
  #isSent = false;

  /** `release` is called once, when the input need wait for no copy any longer. */
  constructor(
    readonly order: CopyOrder,
    private readonly canFinishAtStop: (link: Link) => boolean,
    release: (fault?: Fault) => void,
  ) {
    this.#reservations = order.links.flatMap((link) => link.reserve(order.master?.size ?? 0) ?? []);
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
    const copies = master ? links.map((link) => ({ link, copy: set.sendTo(link, master) })) : [];
    const awaited = copies.filter(({ link }) => link.settings.guaranteed);
    const check = (): void => {
      if (!awaited.every(({ copy }) => copy.isDone)) return;
      const { link, copy } = awaited.find((one) => one.copy.fault) ?? {};
      const reason = `its guaranteed copy for ${quote(link?.settings.name)} cannot be delivered: ${copy?.fault?.reason ?? ''}`;
      this.#end(copy?.fault && new Fault('message', reason, copy.fault.cure));
    };
    for (const { copy } of awaited) copy.onDone = check;
    check();
  }

  /** The primary was not committed. Copies that went at once are not called back. */
  sendNone(): void {
    if (this.#isSent) return;
    this.#freeRoom();
    this.#end();
  }

  #freeRoom(): void {
    for (const free of this.#reservations.splice(0)) free();
  }

  #end(fault?: Fault): void {
    const release = this.#release;
    this.#release = undefined;
    release?.(fault);
  }
}
