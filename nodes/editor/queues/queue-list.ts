import type { QueueInfo, QueueList as Listing } from '../../../lib/queues/views';
import { isTemporary } from '../../runtime/http/queue-views';
import { callAdmin } from '../admin-call';
import { button, icon, part, show } from '../elements';
import { countText, exactly, plural, UNKNOWN } from '../sidebar/numbers';
import {
  checkLabel,
  failed,
  LatestRequest,
  loading,
  moveByArrows,
  placeholder,
  searchBox,
  sentencesOf,
} from './widgets';

const MAX_ROWS = 500;
/** From this share of its limit, a queue's depth is marked. */
const NEARLY_FULL = 0.8;

const isSystem = ({ name }: QueueInfo): boolean => name.startsWith('SYSTEM.') || isTemporary(name);

/** Such as "Local queue, 12 of at most 5,000 messages". */
export function factsOf({ type, depth, maxDepth }: QueueInfo): string {
  const limit = maxDepth === undefined ? '' : ` of at most ${exactly(maxDepth)}`;
  const kind = type && type !== 'local' ? `${type} queue` : '';
  return [depth === undefined ? '' : plural(depth, 'message') + limit, kind].filter(Boolean).join(', ');
}

/** The queues of one connection, with their depths. */
export class QueueList {
  readonly element = part('queues', 'nav').attr('aria-label', 'Queues');
  readonly #filter = $(
    '<input type="text" placeholder="Filter, or type a name" aria-label="Filter the queues">',
  );
  readonly #onlyFilled = $('<input type="checkbox">');
  readonly #withSystem = $('<input type="checkbox">');
  readonly #rows = part('queue-rows').attr({ role: 'listbox', 'aria-label': 'Queues' });
  readonly #state = $('<div>');
  readonly #problem = part('caution', 'p').prop('hidden', true);
  readonly #count = part('footer').addClass('amlen-mq-muted');
  readonly #request = new LatestRequest();
  readonly #onOpen: (queue: QueueInfo) => void;
  readonly #onListed: (listing: Listing) => void;
  #connection = '';
  #listing: Listing | undefined;
  #opened = '';

  constructor(onOpen: (queue: QueueInfo) => void, onListed: (listing: Listing) => void) {
    this.#onOpen = onOpen;
    this.#onListed = onListed;
    this.element.append(
      searchBox(this.#filter, 0, () => this.#show()),
      part('row').append(
        checkLabel(this.#onlyFilled, 'With messages'),
        checkLabel(this.#withSystem, 'System'),
      ),
      part('pane-scroll').append(this.#problem, this.#rows, this.#state),
      this.#count,
    );
    this.#onlyFilled.add(this.#withSystem).on('change', () => this.#show());
    moveByArrows(this.#rows);
    this.#filter.on('keydown', (event) => {
      if (event.key === 'Enter') this.#openFiltered();
      else if (event.key === 'ArrowDown') this.#rows.children().first().trigger('focus');
      else return;
      event.preventDefault();
    });
  }

  focus(): void {
    this.#filter.trigger('focus');
  }

  /** `queue` is opened at once. */
  choose(connection: string, queue = ''): void {
    [this.#connection, this.#listing, this.#opened] = [connection, undefined, queue];
    this.#showOnly(loading('Reading the queues…'));
    if (queue) this.#onOpen({ name: queue });
    this.refresh();
  }

  refresh(): void {
    const signal = this.#request.begin();
    const query = { connection: this.#connection, queue: this.#opened };
    this.#count.text('Reading…');
    callAdmin<Listing>('queues', { query, signal }).then(
      (listing) => {
        if (signal.aborted) return;
        this.#listing = listing;
        this.#show();
        this.#onListed(listing);
      },
      (error: unknown) => {
        if (signal.aborted) return;
        this.#listing = undefined;
        const retry = (): void => {
          this.#showOnly(loading('Reading the queues…'));
          this.focus();
          this.refresh();
        };
        this.#showOnly(failed('The queues cannot be listed', error, retry));
      },
    );
  }

  /** A page of messages knows the depth better than an earlier list. */
  setDepth(name: string, depth: number): void {
    const queue = this.#listing?.queues.find((each) => each.name === name);
    if (!queue || queue.depth === depth) return;
    queue.depth = depth;
    this.#show();
  }

  close(): void {
    this.#request.abort();
  }

  get #typed(): string {
    return String(this.#filter.val()).trim();
  }

  #showOnly(state: JQuery): void {
    this.#rows.add(this.#count).empty();
    show(this.#problem, '');
    this.#state.empty().append(state);
  }

  #matching({ queues, deadLetterQueue }: Listing): QueueInfo[] {
    const text = this.#typed.toLowerCase();
    const withSystem = text !== '' || this.#withSystem.is(':checked');
    const onlyFilled = this.#onlyFilled.is(':checked');
    return queues
      .filter(
        (queue) => withSystem || !isSystem(queue) || [deadLetterQueue, this.#opened].includes(queue.name),
      )
      .filter(({ depth = 0 }) => !onlyFilled || depth > 0)
      .filter(({ name, description = '' }) => `${name}\n${description}`.toLowerCase().includes(text));
  }

  #show(): void {
    const listing = this.#listing;
    if (!listing) return;
    const matching = this.#matching(listing);
    const focused = this.#rows.children(':focus').attr('data-queue');
    const rows = matching.slice(0, MAX_ROWS).map((queue) => this.#rowOf(queue, listing));
    const rowNamed = (name?: string): JQuery | undefined =>
      rows.find((row) => row.attr('data-queue') === name);
    this.#rows.empty().append(rows);
    (rowNamed(this.#opened) ?? rows[0])?.attr('tabindex', 0);
    rowNamed(focused)?.trigger('focus');

    show(this.#problem, listing.problem ? `Queues may be missing. ${sentencesOf(listing.problem)}` : '');
    this.#state.empty().append(this.#noteOn(matching.length));
    this.#count.text(`${exactly(rows.length)} of ${plural(listing.queues.length, 'queue')}`);
  }

  #noteOn(count: number): JQuery {
    if (count > MAX_ROWS)
      return placeholder('filter', `${exactly(count - MAX_ROWS)} more`, 'Filter to see them.');
    if (count > 0) return $();
    if (this.#typed === '')
      return placeholder('inbox', 'No queue to show', 'Change the filter, or type a name.');
    const open = button('folder-open-o', 'Open it by name', () => this.#open({ name: this.#typed }));
    return placeholder('search', 'No queue matches').append(open);
  }

  #rowOf(queue: QueueInfo, { deadLetterQueue }: Listing): JQuery {
    const { name, type, depth, maxDepth = Infinity, description, isState, problem } = queue;
    const tag = name === deadLetterQueue ? 'dead letters' : isState ? 'state' : type === 'local' ? '' : type;
    const isNearlyFull = depth !== undefined && depth > 0 && depth >= maxDepth * NEARLY_FULL;
    const title = [name, description, factsOf(queue), problem && sentencesOf(problem)];
    return part('queue')
      .attr({ role: 'option', tabindex: -1, 'data-queue': name, title: title.filter(Boolean).join('\n') })
      .attr('aria-selected', String(name === this.#opened))
      .append(
        part('clipped', 'span').text(name),
        tag ? part('tag', 'span').text(tag) : [],
        part('depth', 'span')
          .toggleClass('amlen-mq-muted', !depth)
          .toggleClass('amlen-mq-error', isNearlyFull)
          .text(depth === undefined ? UNKNOWN : countText(depth))
          .prepend(problem || isNearlyFull ? icon('exclamation-triangle') : []),
      )
      .on('click', () => this.#open(queue))
      .on('keydown', (event) => {
        if (event.key !== 'Enter' && event.key !== ' ') return;
        event.preventDefault();
        this.#open(queue);
      });
  }

  /** The queue of just that name, else the first match, else whatever has that name on the queue manager. */
  #openFiltered(): void {
    const name = this.#typed;
    const exact = this.#listing?.queues.find((queue) => queue.name === name);
    if (name !== '') this.#open(exact ?? (this.#listing && this.#matching(this.#listing)[0]) ?? { name });
  }

  #open(queue: QueueInfo): void {
    this.#opened = queue.name;
    this.#show();
    this.#onOpen(queue);
    if (this.#listing?.queues.includes(queue) === false) this.refresh();
  }
}
