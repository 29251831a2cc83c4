const PING_MS = 1;

/**
 * A broker that leaves Nagle's algorithm on, as Mosquitto does, delays further acknowledgements until our TCP
 * stack acknowledges the first. That takes 40 ms unless we send something, so this sends something.
 */
export class NagleWorkaround {
  #isDue = false;
  readonly #timer: NodeJS.Timeout;

  constructor(send: () => void) {
    this.#timer = setTimeout(() => {
      if (this.#isDue) send();
      this.#isDue = false;
    }, PING_MS).unref();
  }

  /** Some acknowledgements have come, and more are awaited. */
  arm(): void {
    this.#isDue = true;
    this.#timer.refresh();
  }

  /** Something else has been sent, or nothing more is awaited. */
  disarm(): void {
    this.#isDue = false;
  }
}
