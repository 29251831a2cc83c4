import type { Amount } from '../../delivery/source';
import type { Link } from './link';

const NOTHING: Amount = { count: 0, bytes: 0 };

/**
 * The room that one rule keeps on links that never drop, for copies whose primary is on its way.
 * Each rule has its own, so that one whose primary is stalled cannot fill a link for the others.
 */
export class Reservations {
  readonly #byLink = new WeakMap<Link, Amount>();

  isFull(link: Link): boolean {
    return link.isFullWith(this.#byLink.get(link) ?? NOTHING);
  }

  /** Negative amounts give room back. */
  add(link: Link, count: number, bytes: number): void {
    let kept = this.#byLink.get(link);
    if (!kept) this.#byLink.set(link, (kept = { ...NOTHING }));
    kept.count += count;
    kept.bytes += bytes;
  }
}
