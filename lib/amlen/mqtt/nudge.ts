const QUIET_MS = 1;

/**
 * A broker that leaves Nagle's algorithm on, as Mosquitto does, holds back further answers until our
 * system acknowledges the first, which it puts off for 40 ms unless we send something. This has us do so.
 */
export class Nudge {
  private isDue = false;
  private readonly timer: NodeJS.Timeout;

  constructor(send: () => void) {
    this.timer = setTimeout(() => {
      if (this.isDue) send();
      this.isDue = false;
    }, QUIET_MS).unref();
  }

  /** Some answers have come, and more are awaited. */
  arm(): void {
    this.isDue = true;
    this.timer.refresh();
  }

  /** Something else has been sent, or nothing more is awaited. */
  disarm(): void {
    this.isDue = false;
  }
}
