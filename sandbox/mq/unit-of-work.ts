import { MQC } from '../../lib/connectors/mq/constants';
import type { Carried } from './envelope';
import type { Entry, Queue } from './queue';
import { Refusal } from './refusal';
import { segmentsOf } from './segments';

interface Step {
  commit(): void;
  back(): void;
}

/** Gets and puts that take effect together, or not at all. */
export class UnitOfWork {
  /** A put has failed, and its caller was not told. */
  isRollbackOnly = false;
  #steps: Step[] = [];

  /** What counts towards MAXUMSGS. */
  get size(): number {
    return this.#steps.length;
  }

  /** Refuses what the queue does not take. */
  put(queue: Queue, message: Carried): void {
    const entries: Entry[] = [];
    for (const segment of segmentsOf(message, queue.attributes.MAXMSGL)) {
      const obstacle = queue.reasonToRefuse(segment);
      if (obstacle) {
        entries.forEach(() => queue.discardLocked());
        throw new Refusal(obstacle);
      }
      entries.push(queue.add(segment));
    }
    for (const entry of entries)
      this.#steps.push({ commit: () => queue.release(entry), back: () => queue.discardLocked() });
  }

  get(queue: Queue, entry: Entry, onBackout?: () => void): void {
    queue.lock(entry);
    queue.uncommittedGets++;
    this.#steps.push({
      commit() {
        queue.uncommittedGets--;
        queue.discardLocked();
      },
      back() {
        queue.uncommittedGets--;
        entry.md = { ...entry.md, BackoutCount: entry.md.BackoutCount + 1 };
        queue.release(entry);
        onBackout?.();
      },
    });
  }

  onCommit(commit: () => void): void {
    this.#steps.push({ commit, back: () => undefined });
  }

  commit(): void {
    if (this.isRollbackOnly) {
      this.back();
      throw new Refusal(MQC.MQRC_BACKED_OUT, MQC.MQCC_WARNING);
    }
    for (const step of this.#steps.splice(0)) step.commit();
  }

  back(): void {
    this.isRollbackOnly = false;
    // In reverse, each message goes back at the very front, which is cheap.
    for (const step of this.#steps.splice(0).reverse()) step.back();
  }
}

/** Runs `act` as a unit of work by itself. */
export function atOnce(act: (work: UnitOfWork) => void): void {
  const work = new UnitOfWork();
  try {
    act(work);
    work.commit();
  } finally {
    work.back();
  }
}
