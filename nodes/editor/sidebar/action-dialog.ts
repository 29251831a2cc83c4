import { textOf } from '../../../lib/common/errors';
import type { ShownMessage } from '../../../lib/metrics/figures';
import { centreModal, enableButtons, openModal, part, show } from '../elements';
import { plural } from './numbers';

export interface ActionDialogOptions {
  title: string;
  content: JQuery[];
  /** By the words on their buttons. */
  actions: Record<string, () => void>;
  /** Default: 680 pixels. */
  width?: number;
  /** Default: "Close". */
  closeWords?: string;
  onClose(): void;
}

export interface Question {
  words: string;
  /** Go between the words and the buttons. */
  fields?: JQuery[];
  /** Goes beside the buttons. */
  input?: JQuery;
  yes: string;
  onYes(): void;
}

const REPORT_MS = 60_000;

const formButton = (words: string): JQuery => $('<button type="button" class="red-ui-button">').text(words);

/** A dialog that shows something and acts on it: one action at a time, with its question and its failure in sight. */
export class ActionDialog {
  readonly #element = part('dialog');
  readonly #question = part('question', 'form').prop('hidden', true);
  readonly #failure = part('error', 'p').attr('role', 'alert').prop('hidden', true);
  #isBusy = false;
  #isGone = false;

  constructor(options: ActionDialogOptions) {
    const { title, content, actions, width = 680, closeWords = 'Close' } = options;
    const view = part('dialog-view').append(content);
    this.#element.append(part('dialog-frame').append(view, this.#question, this.#failure));
    openModal(this.#element, {
      title,
      width,
      buttons: [
        { text: closeWords, click: () => this.#element.dialog('close') },
        ...Object.entries(actions).map(([text, click]) => ({ text, click, class: 'amlen-mq-action' })),
      ],
      onClose: () => options.onClose(),
    });
  }

  /** Its subject has gone, so it offers nothing more. An action under way may be the cause, and shows its own outcome. */
  markGone(words: string): void {
    if (this.#isBusy || this.#isGone) return;
    this.#isGone = true;
    this.refuse(words);
    this.#enableActions();
  }

  /** Its action has succeeded, and `report` stays to be read. If it was closed meanwhile, a notice shows that. */
  markDone(report: JQuery): void {
    this.#isGone = true;
    if (!this.#isOpen) return void RED.notify(report, { type: 'success', timeout: REPORT_MS });
    this.#element.parent().find('.amlen-mq-action').remove();
    this.focusClose();
    this.centre();
  }

  /** So that a stray key chooses and confirms nothing. */
  focusClose(): void {
    this.#element.parent().find('.ui-dialog-buttonset button').first().trigger('focus');
  }

  /** The focus goes to the first field, or else to Cancel, so that a stray Enter confirms nothing. */
  ask(question: Question): void {
    const { words, fields = [], input = [], yes } = question;
    const cancel = formButton('Cancel').on('click', () => this.#question.prop('hidden', true));
    const confirm = formButton(yes).attr('type', 'submit').addClass('primary');
    this.#question.empty().append($('<p>').text(words), fields, part('row').append(input, cancel, confirm));
    this.#question.prop('hidden', false).off('submit');
    this.#question.on('submit', (event) => {
      event.preventDefault();
      question.onYes();
    });
    show(this.#failure, '');
    this.centre();
    this.#question.find(':input').first().trigger('focus');
  }

  /** Says why an action cannot begin. */
  refuse(words: string): void {
    this.#question.prop('hidden', true);
    show(this.#failure, words);
    this.centre();
  }

  /** For after its height has changed. */
  centre(): void {
    if (this.#isOpen) centreModal(this.#element);
  }

  /** Once `call` has succeeded, says `outcome` and closes. */
  finishWith(call: () => Promise<unknown>, outcome: string): void {
    void this.run(async () => {
      await call();
      this.finish(outcome, 'success');
    });
  }

  finish(outcome: string, type: 'success' | 'warning'): void {
    RED.notify($('<p>').text(outcome), { type });
    if (this.#isOpen) this.#element.dialog('close');
  }

  async run(action: () => Promise<void>): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#enableActions();
    show(this.#failure, '');
    await action().catch((error: unknown) => {
      const message = textOf(error);
      if (this.#isOpen) show(this.#failure, message);
      else RED.notify($('<p>').text(message), { type: 'error' });
      this.centre();
    });
    this.#isBusy = false;
    this.#enableActions();
  }

  get #isOpen(): boolean {
    return this.#element[0]?.isConnected === true;
  }

  #enableActions(): void {
    const buttons = this.#element.parent().find('.amlen-mq-action, form button');
    enableButtons(buttons, !this.#isBusy && !this.#isGone);
  }
}

export function tableOf(rows: readonly (readonly [string, string])[]): JQuery {
  return part('table', 'dl').append(
    rows.flatMap(([name, value]) => [$('<dt>').text(name), $('<dd>').text(value)]),
  );
}

/** A message's headers and properties, and the start of its body. */
export function viewOf({ messageId, origin, size, fields, preview }: ShownMessage): JQuery[] {
  return [
    tableOf([
      ['Message id', messageId ?? 'None'],
      ['From', origin || 'Another node'],
      ['Size', plural(size, 'byte')],
      ...fields,
    ]),
    part('body', 'pre')
      .attr({ tabindex: 0, 'aria-label': 'Body' })
      .text(preview.text)
      .prop('hidden', preview.text === ''),
    part('muted', 'p')
      .text('This is the start of the body. Download it for the rest.')
      .prop('hidden', preview.isWhole),
  ];
}
