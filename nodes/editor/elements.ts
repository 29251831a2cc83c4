import type { Look } from '../runtime/state-looks';
import { editorNodeOf } from './flows';

// Names, topics and errors come from users and brokers, so nothing here takes HTML.

export const part = (name: string, tag = 'div'): JQuery => $(`<${tag}>`).addClass(`amlen-mq-${name}`);

export const icon = (name: string): JQuery => $('<i aria-hidden="true">').addClass(`fa fa-${name}`);

/** Leaves text that has not changed alone, so that a selection in it is kept. Hides an element with none. */
export function show(element: JQuery, text: string): void {
  if (element.text() !== text) element.text(text);
  element.prop('hidden', text === '');
}

export function button(iconName: string, words: string, onClick: () => void): JQuery {
  return $('<button type="button" class="red-ui-button red-ui-button-small">')
    .append(icon(iconName), $('<span>').text(words))
    .on('click', onClick);
}

/** As the mark under a node on the canvas. */
export function showLook(mark: JQuery, { fill, shape }: Look): void {
  mark.attr('data-shape', shape).css('color', `var(--red-ui-node-status-colors-${fill})`);
}

/** Shows a node on the canvas, or among the configuration nodes. `id` is its id at run time. */
export function reveal(id: string): void {
  const node = editorNodeOf(id);
  if (node) RED.view.reveal(node.id);
  else RED.notify($('<p>').text('That node is deployed, but is not in the flow that this editor shows.'), {});
}

type Item = JQuery | { element: JQuery };

/** Moves only the items that are out of place, and never the one with the focus, which a move would take from it. */
export function fillInPlace(parent: JQuery, items: Iterable<Item>): void {
  const wanted = [...items].flatMap((item) => ('element' in item ? item.element : item).toArray());
  parent.children().not(wanted).remove();
  const [list] = parent;
  wanted.forEach((item, index) => {
    const there = list?.children[index] ?? null;
    if (there === item) return;
    if (item.parentElement !== list || !item.matches(':focus-within')) list?.insertBefore(item, there);
    else item.after(...[...list.children].slice(index, $(item).index()));
  });
}

/** A part of the sidebar that folds away, and is hidden while it has nothing to show. */
export class Section {
  readonly element = part('fold', 'details').prop({ open: true, hidden: true });
  readonly list = part('list', 'ul');
  readonly #aside = part('muted', 'span');

  constructor(title: string) {
    const summary = $('<summary>').append(icon('angle-down'), $('<span>').text(title), this.#aside);
    this.element.append(summary, this.list);
  }

  fill(items: Iterable<Item>, aside: string): void {
    fillInPlace(this.list, items);
    show(this.#aside, aside);
    this.element.prop('hidden', this.list.children().length === 0);
  }
}

/** Opens `element` as one of Node-RED's own dialogs. Closing removes it from the page. */
export function openModal(
  element: JQuery,
  options: { title: string; width: number; buttons: DialogButton[]; onClose: () => void },
): void {
  element.dialog({
    title: options.title,
    modal: true,
    resizable: false,
    width: Math.min(options.width, window.innerWidth - 20),
    classes: {
      'ui-dialog': 'red-ui-editor-dialog',
      'ui-dialog-titlebar-close': 'hide',
      'ui-widget-overlay': 'red-ui-editor-dialog',
    },
    buttons: options.buttons,
    open: () => RED.keyboard.disable(),
    close: () => {
      RED.keyboard.enable();
      element.remove();
      options.onClose();
    },
  });
  // Escape closes the dialog first. Node-RED's shortcuts would then get a key whose target has left the page, and throw.
  element.parent()[0]?.addEventListener('keydown', (event) => event.stopPropagation());
}

/** For after its height has changed. */
export function centreModal(element: JQuery): void {
  element.dialog('option', 'position', { my: 'center', at: 'center', of: window });
}

export function enableButtons(buttons: JQuery, isOn: boolean): void {
  buttons.prop('disabled', !isOn).toggleClass('disabled', !isOn);
}

/** Long enough for a browser to have begun saving the file. */
const FILE_LIFE_MS = 60_000;

export function saveFile(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  $('<a>', { href, download: name })[0]?.click();
  window.setTimeout(() => URL.revokeObjectURL(href), FILE_LIFE_MS);
}

/** Makes a user's text safe as part of a file's name. */
export const namePartOf = (text: string): string => text.replace(/[^\w-]+/g, '_').slice(0, 60);
