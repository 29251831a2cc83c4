// How both protocols take from the front of what waits.
import type { Amount } from '../delivery/source';

/** As many as fit in `room`, or one that is larger. */
export function takeFitting<Entry extends { size: number }>(entries: Entry[], room: Amount): Entry[] {
  let count = 0;
  let bytes = 0;
  for (const { size } of entries) {
    if (count >= room.count || (count > 0 && bytes + size > room.bytes)) break;
    count++;
    bytes += size;
  }
  return entries.splice(0, count);
}

/** Those that are done and have none undone before them. */
export function takeDone<Ticket extends { done: boolean }>(tickets: Ticket[]): Ticket[] {
  const firstUndone = tickets.findIndex(({ done }) => !done);
  return tickets.splice(0, firstUndone < 0 ? tickets.length : firstUndone);
}
