/** Lets a loop sleep until something that it watches may have changed. */
export class Doorbell {
  #rung: Promise<void> | undefined;
  #ring: (() => void) | undefined;

  wait(): Promise<void> {
    return (this.#rung ??= new Promise((resolve) => (this.#ring = resolve)));
  }

  ring(): void {
    this.#ring?.();
    this.#rung = this.#ring = undefined;
  }
}
