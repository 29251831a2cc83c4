/** Lets a loop sleep until something that it watches may have changed. */
export class Doorbell {
  #rung: Promise<void> | undefined;
  #ring: (() => void) | undefined;

  wait(): Promise<void> {
    return (this.#rung ??= new Promise((resolve) => (this.#ring = resolve)));
  }

  /** An abort rings for every sleeper, and each looks again at what it watches. */
  async waitUnlessAborted(signal: AbortSignal): Promise<void> {
    const ring = (): void => this.ring();
    signal.addEventListener('abort', ring);
    await this.wait();
    signal.removeEventListener('abort', ring);
  }

  ring(): void {
    this.#ring?.();
    this.#rung = this.#ring = undefined;
  }
}
