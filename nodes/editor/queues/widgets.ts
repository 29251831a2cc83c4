import { BridgeError, textOf, type Explanation } from '../../../lib/common/errors';
import { capitalised } from '../../../lib/common/words';
import { button, icon, part } from '../elements';

/** Fills a pane that has nothing else to show. */
export function placeholder(iconName: string, title: string, detail = ''): JQuery {
  return part('placeholder')
    .attr('role', 'status')
    .append(icon(iconName), $('<strong>').text(title), detail ? $('<p>').text(detail) : []);
}

export const loading = (words: string): JQuery => placeholder('spinner fa-spin', words);

export const sentencesOf = ({ reason, cure }: Explanation): string =>
  `${capitalised(reason)}. ${cure}`.trimEnd();

export const wordsOf = (error: unknown): string =>
  error instanceof BridgeError ? sentencesOf(error) : textOf(error);

/** The answer, if any, was not from the route, so the request may have arrived or not. */
export const isUnanswered = (error: unknown): boolean =>
  error instanceof BridgeError && /^HTTP_(0|5)/.test(error.code);

export function failed(title: string, error: unknown, retry: () => void): JQuery {
  return placeholder('exclamation-triangle', title, wordsOf(error))
    .attr({ role: 'alert', 'data-code': error instanceof BridgeError ? error.code : null })
    .append(button('refresh', 'Try again', retry));
}

export const formButton = (words: string, onClick?: () => void): JQuery =>
  $('<button type="button" class="red-ui-button">')
    .text(words)
    .on('click', () => onClick?.());

export function iconButton(iconName: string, label: string, onClick: () => void): JQuery {
  return $('<button type="button" class="red-ui-button red-ui-button-small">')
    .attr({ title: label, 'aria-label': label })
    .append(icon(iconName))
    .on('click', onClick);
}

export const checkLabel = (input: JQuery, words: string): JQuery =>
  part('tick', 'label').append(input, $('<span>').text(words));

/** Escape calls `leave`, and closes the dialog only if that gives false. */
export function onEscape(element: JQuery, leave: () => boolean): void {
  const listener = (event: KeyboardEvent): void => {
    if (event.key === 'Escape' && !event.defaultPrevented && leave()) event.preventDefault();
  };
  // Before Node-RED's search box, which empties itself.
  element[0]?.addEventListener('keydown', listener, { capture: element.is('input') });
}

/** Node-RED's search box, which also reacts to a paste, and at once to Enter. */
export function searchBox(input: JQuery, delayMs: number, onChange: (text: string) => void): JQuery {
  const box = part('search-box').append(input.attr({ spellcheck: 'false', autocomplete: 'off' }));
  let [text, timer] = ['', 0];
  const apply = (): void => {
    window.clearTimeout(timer);
    const now = String(input.val()).trim();
    if (now !== text && box[0]?.isConnected) onChange((text = now));
  };
  const later = (): void => {
    window.clearTimeout(timer);
    timer = window.setTimeout(apply, delayMs);
  };
  input.searchBox({ delay: 0, change: later }).on('input', later);
  input.on('keydown', ({ key }) => {
    if (key === 'Enter') apply();
  });
  onEscape(input, () => input.val() !== '');
  return box;
}

const ROWS_PER_JUMP = 10;

/** Makes the children of `list` one stop for Tab, among which the arrow keys move. */
export function moveByArrows(list: JQuery): void {
  list.on('focusin', ({ target }) => {
    const items = list.children().attr('tabindex', -1);
    items.filter((_, item) => item.contains(target)).attr('tabindex', 0);
  });
  list.on('keydown', (event) => {
    const items = list.children();
    const at = items.index(items.filter('[tabindex=0]'));
    const places: Record<string, number | undefined> = {
      ArrowUp: at - 1,
      ArrowDown: at + 1,
      PageUp: at - ROWS_PER_JUMP,
      PageDown: at + ROWS_PER_JUMP,
      Home: 0,
      End: items.length - 1,
    };
    const place = places[event.key];
    if (place === undefined) return;
    event.preventDefault();
    items[Math.max(0, Math.min(place, items.length - 1))]?.focus();
  });
}

/** Gives one request after another its signal, and aborts the one before. */
export class LatestRequest {
  #controller = new AbortController();

  begin(): AbortSignal {
    this.abort();
    this.#controller = new AbortController();
    return this.#controller.signal;
  }

  abort(): void {
    this.#controller.abort();
  }
}
