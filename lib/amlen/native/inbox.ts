import { MIB } from '../../basics/sizes';
import type { Amount } from '../../delivery/source';

/** The deliveries that the broker sends before it waits to be asked for more. */
export const BURST = 200;
/** The broker counts only messages, so bytes are limited by not reading. The count is for a broker that overshoots. */
export const PAUSE_AT: Amount = { count: 5 * BURST, bytes: 8 * MIB };

/** Messages that have come and are not yet read, in order. Each limit is passed by one message or socket chunk at most. */
export class Inbox<Entry extends { size: number }> {
  private readonly entries: Entry[] = [];
  private bytes = 0;

  get isEmpty(): boolean {
    return this.entries.length === 0;
  }

  get isFull(): boolean {
    return this.entries.length >= PAUSE_AT.count || this.bytes >= PAUSE_AT.bytes;
  }

  /** The next burst is asked for while one is still here, so that the reader need not wait for it. */
  get wantsMore(): boolean {
    return this.entries.length <= BURST && !this.isFull;
  }

  add(entry: Entry): void {
    this.entries.push(entry);
    this.bytes += entry.size;
  }

  /** As many as fit in `room`, or one that is larger. */
  take(room: Amount): Entry[] {
    let count = 0;
    let bytes = 0;
    for (const { size } of this.entries) {
      if (count >= room.count || (count > 0 && bytes + size > room.bytes)) break;
      count++;
      bytes += size;
    }
    this.bytes -= bytes;
    return this.entries.splice(0, count);
  }

  clear(): void {
    this.take({ count: Infinity, bytes: Infinity });
  }
}
