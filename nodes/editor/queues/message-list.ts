import { quote } from '../../../lib/common/diagnostics';
import { MAX_KEYS, type MessageSummary, type Page } from '../../../lib/queues/views';
import { callAdmin } from '../admin-call';
import { button, enableButtons, part, show } from '../elements';
import { exactly, plural } from '../sidebar/numbers';
import { MessageRows } from './message-rows';
import { failed, iconButton, LatestRequest, loading, placeholder } from './widgets';

const PAGE_SIZE = 50;
const LARGEST_PAGE = 500;

/** Names a queue in a request. */
export type Place = Record<'connection' | 'queue', string>;

/** Where a page starts: for the runtime, and as the number of rows before it. */
interface Start {
  from: string;
  before: number;
}

const FRONT: Start = { from: '', before: 0 };

export interface ListEvents {
  onOpen(message: MessageSummary): void;
  onSelect(): void;
  onDepth(depth: number): void;
}

const link = (onClick: () => void): JQuery =>
  part('link', 'button').attr('type', 'button').on('click', onClick);

/** The messages of one queue, or those that a search finds, a page at a time. */
export class MessageList {
  readonly element = part('message-list');
  readonly rows: MessageRows;
  readonly #scroll = part('pane-scroll');
  readonly #state = $('<div>');
  readonly #selected = $('<strong aria-live="polite">');
  readonly #selectAll = link(() => this.#onSelectAll());
  readonly #clear = link(() => this.#onClear());
  readonly #range = part('place', 'span').attr('aria-live', 'polite');
  readonly #previous = iconButton('angle-left', 'Previous page', () => this.#turn(this.#starts.slice(0, -1)));
  readonly #next = iconButton('angle-right', 'Next page', () =>
    this.#turn(this.#starts.concat(this.#following ?? [])),
  );
  readonly #request = new LatestRequest();
  readonly #place: Place;
  readonly #events: ListEvents;
  #search = '';
  /** Of each page up to the one that is shown. A queue is read only forwards. */
  #starts = [FRONT];
  #following: Start | undefined;
  /** Undefined while it is read. */
  #page: Page | undefined;

  constructor(place: Place, events: ListEvents) {
    this.#place = place;
    this.#events = events;
    this.rows = new MessageRows(
      (message) => events.onOpen(message),
      () => {
        this.#showFooter();
        events.onSelect();
      },
    );
    this.element.append(
      this.#scroll.attr('tabindex', -1).append(this.#state, this.rows.element),
      part('footer').append(
        this.#selected,
        this.#selectAll,
        this.#clear,
        this.#range,
        this.#previous,
        this.#next,
      ),
    );
  }

  /** Starts at the front, with nothing selected. */
  load(search = this.#search): void {
    this.#search = search;
    this.rows.selectAll(false);
    this.#turn([FRONT]);
  }

  focus(): void {
    if (!this.rows.focus()) this.#scroll.trigger('focus');
  }

  close(): void {
    this.#request.abort();
  }

  #turn(starts: Start[]): void {
    this.#starts = starts;
    const { from, before } = starts.at(-1) ?? FRONT;
    this.#read(from, PAGE_SIZE, (page) => {
      const { messages, next } = page;
      this.#following = next === undefined ? undefined : { from: next, before: before + messages.length };
      this.#show(page);
    });
  }

  /** Asks until it has `wanted` messages, the queue ends or the user stops it. One answer has only so much time. */
  #read(start: string, wanted: number, use: (page: Page) => void): void {
    const signal = this.#request.begin();
    let sofar: Page = { messages: [], examined: 0, next: start };
    const waiting = loading(this.#search ? 'Searching…' : 'Reading the messages…');
    const progress = $('<p>').appendTo(waiting);
    const stop = button('stop', 'Stop', () => {
      this.#request.abort();
      use(sofar);
    });
    this.#show(undefined, waiting.append(stop.prop('hidden', true)));

    const readOn = async (): Promise<void> => {
      while (sofar.next !== undefined && sofar.messages.length < wanted) {
        const limit = String(Math.min(wanted - sofar.messages.length, LARGEST_PAGE));
        const query = { ...this.#place, search: this.#search, from: sofar.next, limit };
        const page = await callAdmin<Page>('queues/messages', { query, signal });
        if (signal.aborted) return;
        sofar = { ...page, messages: sofar.messages.concat(page.messages) };
        if (page.depth !== undefined) this.#events.onDepth(page.depth);
        const of = page.depth === undefined ? '' : ` of ${exactly(page.depth)}`;
        progress.text(
          `Looked at ${exactly(page.examined)}${of}, and found ${exactly(sofar.messages.length)}.`,
        );
        stop.prop('hidden', false);
      }
      use(sofar);
    };
    readOn().catch((error: unknown) => {
      if (!signal.aborted)
        this.#show(
          undefined,
          failed('The messages cannot be read', error, () => this.load()),
        );
    });
  }

  #show(page: Page | undefined, state = page && this.#noteOn(page)): void {
    // The focus must not be lost with a row or a button.
    const hadFocus = this.element.find(':focus').length > 0;
    this.#page = page;
    this.rows.show(page?.messages ?? []);
    this.#state.empty().append(state ?? []);
    this.#scroll.scrollTop(0);
    this.#showFooter();
    if (hadFocus) this.focus();
  }

  #noteOn({ messages, next, examined, depth = 0 }: Page): JQuery | undefined {
    if (messages.length > 0) {
      const unseen = this.#isOnlyPage && !this.#search ? depth - messages.length : 0;
      const note = `The depth counts ${plural(unseen, 'more message')}, not yet committed or expired. Refresh to look again.`;
      return unseen > 0 ? part('caution', 'p').text(note) : undefined;
    }
    const looked = `Looked at ${plural(examined, 'message')}.`;
    if (next !== undefined) return placeholder('search', 'None so far', `${looked} The next page goes on.`);
    if (this.#starts.length > 1) return placeholder('inbox', 'No more messages');
    if (this.#search) return placeholder('search', `No message has ${quote(this.#search)}`, looked);
    if (depth === 0) return placeholder('inbox', 'The queue is empty');
    const why = 'A rule or another program has not yet committed them, or they have expired.';
    return placeholder('inbox', `Its ${plural(depth, 'message')} cannot be seen now`, why);
  }

  get #isOnlyPage(): boolean {
    return this.#starts.length === 1 && !this.#following;
  }

  #onSelectAll(): void {
    this.focus();
    if (this.#isOnlyPage) return this.rows.select(this.#page?.messages ?? [], true);
    if (!this.#search) return this.rows.selectAll(true);
    // The whole queue is more than a search shows, so its matches are selected by their keys.
    const page = this.#page;
    this.#read('', MAX_KEYS, ({ messages, next }) => {
      const note = `Only the first ${exactly(messages.length)} matches are selected. There may be more.`;
      this.#show(page, next === undefined ? $() : part('caution', 'p').text(note));
      this.rows.chosen.clear();
      this.rows.select(messages, true);
    });
  }

  #onClear(): void {
    this.focus();
    this.rows.selectAll(false);
  }

  #showFooter(): void {
    const { isAll, chosen } = this.rows;
    const { messages = [], depth } = this.#page ?? {};
    const count = this.#isOnlyPage ? messages.length : this.#search ? undefined : depth;
    const all = count === undefined ? (this.#search ? 'all matches' : 'all') : `all ${exactly(count)}`;
    const hasMore = messages.length > 0 && !isAll && !(this.#isOnlyPage && chosen.size >= messages.length);
    const some = chosen.size > 0 ? `${exactly(chosen.size)} selected` : '';
    show(this.#selected, isAll ? `A${all.slice(1)} selected` : some);
    show(this.#selectAll, hasMore ? `Select ${all}` : '');
    show(this.#clear, isAll || chosen.size > 0 ? 'Clear' : '');

    const { before } = this.#starts.at(-1) ?? FRONT;
    const range = `${exactly(before + 1)} to ${exactly(before + messages.length)}`;
    const of = count === undefined ? '' : ` of ${exactly(count)}`;
    this.#range.text(messages.length === 0 ? '' : `${this.#search ? 'Matches ' : ''}${range}${of}`);
    enableButtons(this.#previous, this.#page !== undefined && this.#starts.length > 1);
    enableButtons(this.#next, this.#page !== undefined && this.#following !== undefined);
  }
}
