// Whether the work of a source or a sink calls for an MQ process of its own.

/** A leaky bucket, in milliseconds of the process's time. It fills with more than a tenth of that time. */
const BUCKET = { size: 1000, leakPerMs: 0.1 };
/** What a message counts as, so that 20 a second are the most that a quiet connection has. */
const MESSAGE_MS = 5;
/** It doubles each time, since a slow link looks quiet in a process of its own, where it need not poll. */
const STAYS_BUSY_MS = { first: 60_000, most: 32 * 60_000 };

/** It outlasts a connection, so that one whose call got stuck is kept apart when it connects again. */
export class Load {
  #level = 0;
  #notedAt = 0;
  #busyUntil = 0;
  #staysBusyMs = 0;

  isBusy(now: number): boolean {
    return now < this.#busyUntil;
  }

  note(ms: number, messages: number, now: number): void {
    const left = Math.max(0, this.#level - (now - this.#notedAt) * BUCKET.leakPerMs);
    this.#level = Math.min(left + ms + messages * MESSAGE_MS, BUCKET.size);
    this.#notedAt = now;
    if (this.#level < BUCKET.size) return;
    const { first, most } = STAYS_BUSY_MS;
    if (!this.isBusy(now)) this.#staysBusyMs = Math.min(Math.max(2 * this.#staysBusyMs, first), most);
    this.#busyUntil = now + this.#staysBusyMs;
  }

  noteStuck(now: number): void {
    this.note(BUCKET.size, 0, now);
  }
}
