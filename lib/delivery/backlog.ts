import type { Source } from './source';

/** However many look, a server is asked no more often. */
const FRESH_MS = 1500;

/** What waits at one connection of a source. The server is asked only when someone looks. */
export class Backlog {
  /** Undefined while it is not known. */
  count: number | undefined;
  #asking = Promise.resolve();
  #nextAt = 0;

  constructor(private readonly source: Source) {}

  /** Resolves when `count` is fresh, or cannot be. */
  refresh(): Promise<void> {
    if (performance.now() >= this.#nextAt) this.#asking = this.#ask();
    return this.#asking;
  }

  async #ask(): Promise<void> {
    this.#nextAt = Infinity;
    this.count = await this.source.backlog?.().catch(() => undefined);
    // A server that refuses also logs each refusal, so that is not tried again on this connection.
    if (this.count !== undefined) this.#nextAt = performance.now() + FRESH_MS;
  }
}
