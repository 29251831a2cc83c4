// Pages of a queue. Each listing keeps its browse cursor, so that a later page costs no more than the first.
import { randomBytes } from 'node:crypto';
import { Fault } from '../common/errors';
import type { InputHandle, MqSession } from '../connectors/mq/session';
import { depthOf, openToRead } from './access';
import { matcherOf, summaryOf } from './decode';
import { BATCH } from './keys';
import type { MessageSummary, Page, PageRequest } from './views';

const ROWS = { usual: 50, most: 500 };
/** A page ends after this long, with what it has found. */
const PAGE_MS = 750;
const MAX_CURSORS = 16;
const MAX_SEARCH_LENGTH = 1000;
const SKIP_BATCH = 1000;
const PLACE = /^[\da-f]{12}-(\d{1,10})$/;

interface Cursor {
  queue: string;
  input: InputHandle;
  /** How many messages it has passed. */
  position: number;
  /** Rows that were browsed beyond the last page, at most one batch of them. */
  ahead: MessageSummary[];
}

const invalid = (reason: string, cure: string): Fault => new Fault('config', 'PAGE_INVALID', reason, cure);

/** The listings of one connection. */
export class Pages {
  /** By the `next` that goes on with each, oldest first. One that is in use is not here. */
  readonly #cursors = new Map<string, Cursor>();
  readonly #session: MqSession;

  constructor(session: MqSession) {
    this.#session = session;
  }

  async read(queue: string, request: PageRequest, signal: AbortSignal): Promise<Page> {
    const { from = '', search = '', limit = ROWS.usual } = request;
    if (!Number.isInteger(limit) || limit < 1 || limit > ROWS.most)
      throw invalid(`a page has 1 to ${ROWS.most} messages`, 'Ask for a number in that range.');
    if (search.length > MAX_SEARCH_LENGTH)
      throw invalid(`a search has at most ${MAX_SEARCH_LENGTH} characters`, 'Shorten it.');
    const start = from === '' ? 0 : Number(PLACE.exec(from)?.[1]);
    if (Number.isNaN(start))
      throw invalid('that is no place in a listing', 'Start again from the first page.');

    const kept = this.#cursors.get(from);
    const cursor = kept?.queue === queue ? kept : await this.#open(queue);
    if (cursor === kept) this.#cursors.delete(from);
    let next: string | undefined;
    try {
      if (cursor !== kept) await this.#skip(cursor, start, signal);
      const { messages, isEnd } = await this.#fill(cursor, search, limit, signal);
      const examined = (cursor.ahead[0]?.position ?? cursor.position + 1) - 1;
      const depth = await depthOf(this.#session, cursor.input);
      if (!isEnd) next = `${randomBytes(6).toString('hex')}-${examined}`;
      return { messages, next, examined, depth };
    } finally {
      if (next) this.#keep(next, cursor);
      else this.#close(cursor);
    }
  }

  async #open(queue: string): Promise<Cursor> {
    return { queue, input: await openToRead(this.#session, queue), position: 0, ahead: [] };
  }

  /** For a page that is asked for again, or whose cursor has been closed. */
  async #skip(cursor: Cursor, position: number, signal: AbortSignal): Promise<void> {
    while (cursor.position < position) {
      signal.throwIfAborted();
      const count = Math.min(SKIP_BATCH, position - cursor.position);
      const { length } = await this.#session.browse(cursor.input, count, cursor.position === 0);
      if (length === 0) return;
      cursor.position += length;
    }
  }

  async #fill(
    cursor: Cursor,
    search: string,
    limit: number,
    signal: AbortSignal,
  ): Promise<{ messages: MessageSummary[]; isEnd: boolean }> {
    const matches = matcherOf(search);
    const deadline = performance.now() + PAGE_MS;
    const rows = cursor.ahead;
    // One more than the limit shows whether there is a next page.
    while (rows.length <= limit) {
      signal.throwIfAborted();
      const count = search ? BATCH.count : Math.min(BATCH.count, limit + 1 - rows.length);
      const batch = await this.#session.browseMessages(cursor.input, {
        ...BATCH,
        count,
        fromFront: cursor.position === 0,
      });
      if (batch.length === 0) return { messages: rows.splice(0), isEnd: true };
      for (const message of batch) {
        cursor.position++;
        if (matches(message)) rows.push(summaryOf(message, cursor.position));
      }
      if (performance.now() >= deadline) break;
    }
    return { messages: rows.splice(0, limit), isEnd: false };
  }

  #keep(next: string, cursor: Cursor): void {
    this.#cursors.set(next, cursor);
    const [oldest] = this.#cursors;
    if (!oldest || this.#cursors.size <= MAX_CURSORS) return;
    this.#cursors.delete(oldest[0]);
    this.#close(oldest[1]);
  }

  #close({ input }: Cursor): void {
    // A failure means that the connection has gone, and the handle with it.
    this.#session.closeInput(input).catch(() => undefined);
  }
}
