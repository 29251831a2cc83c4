import type { IdMatch, InputHandle, MqSession } from '../session';
import { requestIdOf, timeoutMsOf } from './ids';

const PAGE = 100;
/** Further replies are noted by a later pass, once these have gone. */
const MAX_NOTED = 100_000;
/** For a timer that is late. */
const MARGIN_MS = 1000;

/**
 * Removes from a shared queue the replies to senders that have stopped. A reply's id tells its request's
 * timeout. Once it has been seen for longer than that, nobody waits for it, whatever the sender's clock says.
 */
export class OrphanSweep {
  /** When each reply was first seen, by its ids: in the last pass, and in this one so far. */
  #before = new Map<string, number>();
  #seen = new Map<string, number>();
  #isAtFront = true;
  #dueAt = 0;
  readonly #session: MqSession;
  readonly #input: InputHandle;
  readonly #intervalMs: number;

  /** `input` is open for browsing, and serves nothing else. */
  constructor(session: MqSession, input: InputHandle, intervalMs: number) {
    this.#session = session;
    this.#input = input;
    this.#intervalMs = intervalMs;
  }

  get isDue(): boolean {
    return performance.now() >= this.#dueAt;
  }

  /** Looks at one page, so that replies do not wait for a whole pass. Gives how many it has removed. */
  async step(): Promise<number> {
    const page = await this.#session.browse(this.#input, PAGE, this.#isAtFront);
    const now = performance.now();
    const orphans: IdMatch[] = [];
    for (const md of page) {
      const id = requestIdOf(md);
      if (!id) continue;
      const key = md.MsgId.toString('latin1') + md.CorrelId.toString('latin1');
      const since = this.#before.get(key) ?? now;
      if (now - since > timeoutMsOf(id) + MARGIN_MS) orphans.push({ msgId: md.MsgId, correlId: md.CorrelId });
      else if (this.#seen.size < MAX_NOTED) this.#seen.set(key, since);
    }
    this.#isAtFront = page.length < PAGE;
    if (this.#isAtFront) {
      [this.#before, this.#seen] = [this.#seen, new Map<string, number>()];
      this.#dueAt = now + this.#intervalMs;
    }
    if (orphans.length === 0) return 0;
    const removed = await this.#session.discardReplies(orphans);
    await this.#session.commit();
    return removed;
  }
}
