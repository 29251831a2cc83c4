import { Fault } from '../../common/errors';
import type { Outcome } from '../../engine/sink';
import { sideClientId } from './target';
import { printable } from './topic';

const MAX_REASON_LENGTH = 1000;

/** The property of a dead letter that says why it is one. */
export const DEAD_LETTER_REASON = 'DeadLetterReason';

export function reasonProperty(why: Fault): [name: string, value: string] {
  return [DEAD_LETTER_REASON, printable(why.reason, MAX_REASON_LENGTH)];
}

interface Writer<Job> {
  readonly connection: { readonly fault: Fault | undefined; close(): Promise<void> };
  write(jobs: readonly Job[]): Promise<Outcome[]>;
}

type OpenWriter<Job> = (clientId: string, signal: AbortSignal) => Promise<Writer<Job>>;

/**
 * Sends the dead letters of one source, one at a time. It has a connection of its own, opened on demand,
 * since the source's may be paused and a broker may refuse by closing.
 */
export class DeadLetterSender<Job> {
  readonly #sourceClientId: string;
  readonly #open: OpenWriter<Job>;
  readonly #closing = new AbortController();
  #writer: Writer<Job> | undefined;
  #lastSend: Promise<unknown> = Promise.resolve();

  constructor(sourceClientId: string, open: OpenWriter<Job>) {
    this.#sourceClientId = sourceClientId;
    this.#open = open;
  }

  /** Resolves once the dead letter is committed. Rejects with a Fault. */
  send(job: Job): Promise<void> {
    const sent = this.#lastSend.then(() => this.#write(job));
    this.#lastSend = sent.catch(() => undefined);
    return sent;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([this.#writer?.connection.close(), this.#lastSend]);
    // It may have finished opening in the meantime.
    await this.#writer?.connection.close();
  }

  async #write(job: Job): Promise<void> {
    if (!this.#writer || this.#writer.connection.fault)
      this.#writer = await this.#open(sideClientId(this.#sourceClientId, 'dead'), this.#closing.signal);
    const [outcome] = await this.#writer.write([job]);
    if (outcome instanceof Fault) throw outcome;
  }
}
