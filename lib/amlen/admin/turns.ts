import { abandoned, Unanswered } from './faults';

interface Waiter {
  start(): void;
  fail(why: Error): void;
}

function waitIn(queue: Set<Waiter>, signal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const leave = (): void => {
      queue.delete(waiter);
      signal.removeEventListener('abort', onAbort);
    };
    const onAbort = (): void => waiter.fail(abandoned());
    const waiter: Waiter = {
      start() {
        leave();
        resolve();
      },
      fail(why) {
        leave();
        reject(why);
      },
    };
    queue.add(waiter);
    signal.addEventListener('abort', onAbort);
  });
}

/** Runs one piece of work at a time for each key, in the order asked. */
export class Turns {
  /** Holds a key for as long as work is under way for it. */
  readonly #waiting = new Map<string, Set<Waiter>>();

  /**
   * Stops waiting when `signal` aborts. If the work ahead gets no answer, all who wait fail with it,
   * so that an outage costs them one deadline and not one each.
   */
  async take<T>(key: string, signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    if (signal.aborted) throw abandoned();
    const queue = this.#waiting.get(key) ?? new Set();
    if (this.#waiting.has(key)) await waitIn(queue, signal);
    else this.#waiting.set(key, queue);
    try {
      return await work();
    } catch (error) {
      if (error instanceof Unanswered) for (const waiter of queue) waiter.fail(error);
      throw error;
    } finally {
      const [next] = queue;
      if (next) next.start();
      else this.#waiting.delete(key);
    }
  }
}
