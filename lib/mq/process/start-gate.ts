/** Lets a few tasks run at a time. The others wait their turn, in order. */
export class StartGate {
  private running = 0;
  private readonly waiting = new Set<() => void>();

  constructor(private readonly limit: number) {}

  /** Rejects with the signal's reason if it aborts before the task's turn. */
  async run<Result>(signal: AbortSignal, task: () => Promise<Result>): Promise<Result> {
    signal.throwIfAborted();
    if (this.running < this.limit) this.running++;
    else await this.turn(signal);
    try {
      signal.throwIfAborted();
      return await task();
    } finally {
      // The place goes straight to the next in line, so that a newcomer cannot take it.
      const [next] = this.waiting;
      if (next) next();
      else this.running--;
    }
  }

  private turn(signal: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const leave = (): void => {
        this.waiting.delete(enter);
        reject(signal.reason as Error);
      };
      const enter = (): void => {
        this.waiting.delete(enter);
        signal.removeEventListener('abort', leave);
        resolve();
      };
      this.waiting.add(enter);
      signal.addEventListener('abort', leave, { once: true });
    });
  }
}
