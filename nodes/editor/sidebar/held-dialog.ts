import type { HeldMessage } from '../../../lib/admin/statistics/figures';
import { quote } from '../../../lib/rules/problem';
import { describeEnd } from '../../../lib/rules/rule-types';
import { callAdmin, fetchAdminFile } from '../admin-call';
import { part, show } from './elements';
import { fileNameOf, viewOf } from './held-view';

const GONE = 'This message no longer holds the rule.';
/** Long enough for a browser to have begun saving the file. */
const FILE_LIFE_MS = 60_000;

const formButton = (words: string): JQuery => $('<button type="button" class="red-ui-button">').text(words);

/** Shows one held message. Each action names that message by its key, whatever holds the rule by then. */
export class HeldDialog {
  readonly #element = part('held');
  readonly #question = part('question', 'form').prop('hidden', true);
  readonly #failure = part('error', 'p').attr('role', 'alert').prop('hidden', true);
  #isBusy = false;
  #isGone = false;

  constructor(
    private readonly held: HeldMessage,
    private readonly onClose: () => void,
  ) {
    const action = (text: string, click: () => void): DialogButton => ({
      text,
      click,
      class: 'amlen-mq-action',
    });
    this.#element.append(part('held-view').append(viewOf(held)), this.#question, this.#failure).dialog({
      title: `The message that holds ${quote(held.rule)}`,
      modal: true,
      resizable: false,
      width: Math.min(680, window.innerWidth - 20),
      classes: {
        'ui-dialog': 'red-ui-editor-dialog',
        'ui-dialog-titlebar-close': 'hide',
        'ui-widget-overlay': 'red-ui-editor-dialog',
      },
      buttons: [
        { text: 'Close', click: () => this.#element.dialog('close') },
        action('Download', () => void this.#run(() => this.#download())),
        action('Discard…', () => this.#askToDiscard()),
        action('Move…', () => this.#askToMove()),
        action('Retry', () => this.#order('retry', 'It has new attempts.')),
      ],
      open: () => RED.keyboard.disable(),
      close: () => {
        RED.keyboard.enable();
        this.#element.remove();
        this.onClose();
      },
    });
  }

  /** `keys` are of all the messages that hold a rule now. */
  review(keys: readonly string[]): void {
    if (this.#isBusy || this.#isGone || keys.includes(this.held.key)) return;
    this.#isGone = true;
    this.#question.prop('hidden', true);
    show(this.#failure, GONE);
    this.#enableActions();
  }

  #askToDiscard(): void {
    const { messageId, origin } = this.held;
    const what = `${messageId ? `message ${quote(messageId)}` : 'this message'} from ${quote(origin)}`;
    const words = `Discard ${what}? It cannot be brought back, and the log will say who discarded it.`;
    const cancel = this.#ask(words, [], 'Discard for good', () => this.#order('discard', 'It is discarded.'));
    cancel.trigger('focus');
  }

  #askToMove(): void {
    const { move } = this.held;
    const end = describeEnd(move);
    const caution = move.kind === 'topic' ? ' A broker discards what nobody subscribes to.' : '';
    const input = $('<input type="text" required spellcheck="false">')
      .attr('aria-label', end)
      .val(move.target);
    this.#ask(`Move it, with the reason, to this ${end}.${caution}`, [input], 'Move', () => {
      const target = String(input.val());
      this.#order('move', `It is moved to ${quote(target)}.`, { target });
    });
    input.trigger('focus');
  }

  /** Gives the button that withdraws the question. */
  #ask(words: string, inputs: JQuery[], yes: string, onYes: () => void): JQuery {
    const cancel = formButton('Cancel').on('click', () => this.#question.prop('hidden', true));
    const confirm = formButton(yes).attr('type', 'submit').addClass('primary');
    this.#question.empty().append($('<p>').text(words), part('row').append(inputs, cancel, confirm));
    this.#question.prop('hidden', false).off('submit');
    this.#question.on('submit', (event) => {
      event.preventDefault();
      onYes();
    });
    show(this.#failure, '');
    this.#element.dialog('option', 'position', { my: 'center', at: 'center', of: window });
    return cancel;
  }

  #order(action: string, outcome: string, more?: object): void {
    void this.#run(async () => {
      await callAdmin(`held/${action}`, { body: { key: this.held.key, ...more } });
      RED.notify($('<p>').text(`The message no longer holds ${quote(this.held.rule)}. ${outcome}`), {
        type: 'success',
      });
      if (this.#isOpen) this.#element.dialog('close');
    });
  }

  async #download(): Promise<void> {
    const href = URL.createObjectURL(await fetchAdminFile('held/data', { key: this.held.key }));
    $('<a>', { href, download: fileNameOf(this.held) })[0]?.click();
    window.setTimeout(() => URL.revokeObjectURL(href), FILE_LIFE_MS);
  }

  async #run(action: () => Promise<void>): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#enableActions();
    show(this.#failure, '');
    await action().catch(({ message }: Error) => {
      if (this.#isOpen) show(this.#failure, message);
      else RED.notify($('<p>').text(message), { type: 'error' });
    });
    this.#isBusy = false;
    this.#enableActions();
  }

  get #isOpen(): boolean {
    return this.#element[0]?.isConnected === true;
  }

  #enableActions(): void {
    const isOff = this.#isBusy || this.#isGone;
    const buttons = this.#element.parent().find('.amlen-mq-action, form button');
    buttons.prop('disabled', isOff).toggleClass('disabled', isOff);
  }
}
