import type { RawMessage } from '../../lib/mq/session';
import type { Entry, Queue } from './queue';

interface Step {
  commit(): void;
  back(): void;
}

/** Gets and puts that take effect together, or not at all. */
export class UnitOfWork {
  private steps: Step[] = [];

  /** What counts towards MAXUMSGS. */
  get size(): number {
    return this.steps.length;
  }

  put(queue: Queue, message: RawMessage): void {
    const entry = queue.add(message);
    this.steps.push({ commit: () => queue.release(entry), back: () => queue.discardHeld() });
  }

  get(queue: Queue, entry: Entry): void {
    queue.hold(entry);
    this.steps.push({
      commit: () => queue.discardHeld(),
      back() {
        entry.md = { ...entry.md, BackoutCount: entry.md.BackoutCount + 1 };
        queue.release(entry);
      },
    });
  }

  onCommit(commit: () => void): void {
    this.steps.push({ commit, back: () => undefined });
  }

  commit(): void {
    for (const step of this.steps.splice(0)) step.commit();
  }

  back(): void {
    // In reverse, each message goes back at the very front, which is cheap.
    for (const step of this.steps.splice(0).reverse()) step.back();
  }
}
