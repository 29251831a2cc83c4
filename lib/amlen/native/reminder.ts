const FIRST_WAIT_MS = 20;
const LONGEST_WAIT_MS = 5000;

/**
 * Amlen suspends a consumer whose socket is full, and resumes it once that has drained. If the socket
 * drains before the consumer is marked, it is never resumed, and only resuming its session helps.
 * A stall looks like an empty queue, so this calls `remind` whenever deliveries stop, ever less often.
 */
export class Reminder {
  private timer: NodeJS.Timeout | undefined;
  private waitMs = 0;

  constructor(private readonly remind: () => void) {}

  /** Something has been delivered or asked for, so more may follow. */
  restart(): void {
    if (this.waitMs === FIRST_WAIT_MS) this.timer?.refresh();
    else this.wait(FIRST_WAIT_MS);
  }

  stop(): void {
    clearTimeout(this.timer);
    this.waitMs = 0;
  }

  private wait(ms: number): void {
    clearTimeout(this.timer);
    this.waitMs = ms;
    this.timer = setTimeout(() => {
      this.wait(Math.min(4 * ms, LONGEST_WAIT_MS));
      this.remind();
    }, ms).unref();
  }
}
