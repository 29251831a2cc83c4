import type { Connection } from './connection';

const PING_LIMIT_MS = 2000;
/** Longer than a back-off, and the connection that follows it. */
const LIFE_MS = 40_000;

/** An idle connection beside one that keeps being closed. A rival spares it, and a bad network or a restart does not. */
export class Witness {
  readonly #connection: Connection;
  readonly #timer: NodeJS.Timeout;

  /** It closes when `signal` aborts, or once it has not been asked for a while. */
  constructor(connection: Connection, signal: AbortSignal) {
    this.#connection = connection;
    const close = (): void => void connection.close();
    this.#timer = setTimeout(close, LIFE_MS).unref();
    signal.addEventListener('abort', close);
    connection.ended().catch(() => {
      clearTimeout(this.#timer);
      signal.removeEventListener('abort', close);
    });
    if (signal.aborted) close();
  }

  async hasSurvived(): Promise<boolean> {
    const connection = this.#connection;
    if (connection.fault) return false;
    this.#timer.refresh();
    await connection
      .unlessAborted(AbortSignal.timeout(PING_LIMIT_MS), connection.ping())
      .catch(() => undefined);
    return !connection.fault;
  }
}
