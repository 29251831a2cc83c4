import { capitalised, oneLine } from '../../../lib/common/words';
import type { DeadLetterView, MessageSummary, Origin, Selection } from '../../../lib/queues/views';
import { part } from '../elements';
import { exactly, sizeText, timeText, UNKNOWN } from '../sidebar/numbers';
import { moveByArrows } from './widgets';

const ORIGINS: Record<Origin['kind'], string> = {
  queue: 'queue',
  subscription: 'MQ topic',
  'broker-topic': 'broker topic',
  'broker-queue': 'broker queue',
};

export const describeOrigin = ({ kind, name, queueManager }: Origin): string =>
  `${ORIGINS[kind]} ${name}${queueManager ? ` on ${queueManager}` : ''}`;

export function reasonOf({ reason, reasonName }: DeadLetterView): string {
  if (reason === undefined) return '';
  return reasonName ? `${reasonName} (${reason})` : String(reason);
}

function whyOf(letter: DeadLetterView): string {
  const why = capitalised(letter.text ?? reasonOf(letter)) || 'Dead letter';
  return letter.origin ? `${letter.origin.name}: ${why}` : why;
}

const cell = (name: string, text: string): JQuery => part(`cell-${name}`, 'td').text(text);

/** One page of messages as a table, and which messages of any page are selected. */
export class MessageRows {
  readonly element = part('message-rows', 'table');
  /** By key. Empty while `isAll`. */
  readonly chosen = new Map<string, MessageSummary>();
  /** The whole queue is selected, with the messages that no page has shown. */
  isAll = false;
  readonly #body = $('<tbody>');
  readonly #wholePage = $('<input type="checkbox" aria-label="Select this page">');
  readonly #onOpen: (message: MessageSummary) => void;
  readonly #onSelect: () => void;
  #messages: MessageSummary[] = [];
  /** Where a range that is selected with Shift begins. */
  #anchor = 0;

  constructor(onOpen: (message: MessageSummary) => void, onSelect: () => void) {
    this.#onOpen = onOpen;
    this.#onSelect = onSelect;
    const titles = { position: '#', time: 'Put', content: 'Content', format: 'Format', size: 'Size' };
    const head = $('<tr>').append(
      part('cell-check', 'th').append(this.#wholePage),
      Object.entries(titles).map(([name, title]) => part(`cell-${name}`, 'th').text(title)),
    );
    this.element.attr({ role: 'grid', 'aria-label': 'Messages', 'aria-multiselectable': 'true' });
    this.element.append($('<thead>').append(head), this.#body);
    this.#wholePage.on('change', () => this.select(this.#messages, this.#wholePage.is(':checked')));
    moveByArrows(this.#body);
  }

  get selection(): Selection | undefined {
    if (this.isAll) return { all: true };
    // In the order of the queue, whatever the order of the clicks.
    const inOrder = [...this.chosen.values()].sort((one, other) => one.position - other.position);
    return inOrder.length > 0 ? { keys: inOrder.map(({ key }) => key) } : undefined;
  }

  show(messages: MessageSummary[]): void {
    [this.#messages, this.#anchor] = [messages, 0];
    this.#body.empty().append(messages.map((message, index) => this.#rowOf(message, index)));
    this.element.prop('hidden', messages.length === 0);
    this.#mark();
  }

  select(messages: readonly MessageSummary[], isOn: boolean): void {
    if (this.isAll) for (const message of this.#messages) this.chosen.set(message.key, message);
    this.isAll = false;
    for (const message of messages) {
      if (isOn) this.chosen.set(message.key, message);
      else this.chosen.delete(message.key);
    }
    this.#mark();
    this.#onSelect();
  }

  selectAll(isOn: boolean): void {
    this.chosen.clear();
    this.isAll = isOn;
    this.#mark();
    this.#onSelect();
  }

  /** Marks the row of the message that is shown beside the table. */
  markOpen(key: string | undefined): void {
    this.#body.children().each((index, row) => {
      $(row).attr('aria-current', this.#messages[index]?.key === key ? 'true' : null);
    });
  }

  /** False if there is no row. */
  focus(): boolean {
    return this.#body.children('[tabindex=0]').trigger('focus').length > 0;
  }

  #has = ({ key }: MessageSummary): boolean => this.isAll || this.chosen.has(key);

  #mark(): void {
    const marks = this.#messages.map(this.#has);
    this.#body.children().each((index, row) => {
      $(row)
        .attr('aria-selected', String(marks[index]))
        .find('input')
        .prop('checked', marks[index] === true);
    });
    const checked = marks.length > 0 && marks.every(Boolean);
    this.#wholePage.prop({ checked, indeterminate: !checked && marks.some(Boolean) });
  }

  #toggle(message: MessageSummary, index: number, isRange: boolean): void {
    const from = isRange ? this.#anchor : index;
    this.#anchor = index;
    this.select(this.#messages.slice(Math.min(from, index), Math.max(from, index) + 1), !this.#has(message));
  }

  #rowOf(message: MessageSummary, index: number): JQuery {
    const { position, putAt, preview, isBinary, format, length, deadLetter } = message;
    const box = $('<input type="checkbox" tabindex="-1">').attr('aria-label', `Select message ${position}`);
    const check = part('cell-check', 'td').append(box);
    const content = part('cell-content', 'td').append(
      part('excerpt')
        .toggleClass('amlen-mq-muted', isBinary || preview === '')
        .text(preview === '' ? '(empty)' : oneLine(preview)),
      deadLetter
        ? part('why')
            .addClass('amlen-mq-clipped')
            .text(oneLine(whyOf(deadLetter)))
        : [],
    );
    const row = $('<tr>')
      .attr('tabindex', index === 0 ? 0 : -1)
      .append(
        check,
        cell('position', exactly(position)),
        cell('time', putAt === undefined ? UNKNOWN : timeText(putAt)),
        content,
        cell('format', format || UNKNOWN),
        cell('size', sizeText(length)),
      );
    check.on('click', (event) => {
      event.stopPropagation();
      this.#toggle(message, index, event.shiftKey);
      row.trigger('focus');
    });
    return row
      .on('click', () => this.#onOpen(message))
      .on('keydown', (event) => {
        if (event.key === 'Enter') this.#onOpen(message);
        else if (event.key === ' ') this.#toggle(message, index, event.shiftKey);
        else return;
        event.preventDefault();
      });
  }
}
