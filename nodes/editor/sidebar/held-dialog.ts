import type { HeldMessage } from '../../../lib/admin/statistics/figures';
import { textOf } from '../../../lib/delivery/fault';
import { quote } from '../../../lib/rules/problem';
import { describeEnd } from '../../../lib/rules/rule-types';
import { callAdmin, fetchAdminFile } from '../admin-call';
import { part, show } from '../elements';
import { centreModal, enableButtons, openModal } from '../modal';
import { saveFile } from '../save-file';
import { fileNameOf, viewOf } from './held-view';

const GONE = 'This message no longer holds the rule.';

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
    onClose: () => void,
  ) {
    const action = (text: string, click: () => void): DialogButton => ({
      text,
      click,
      class: 'amlen-mq-action',
    });
    this.#element.append(part('held-view').append(viewOf(held)), this.#question, this.#failure);
    openModal(this.#element, {
      title: `The message that holds ${quote(held.rule)}`,
      width: 680,
      buttons: [
        { text: 'Close', click: () => this.#element.dialog('close') },
        action('Download', () => void this.#run(() => this.#download())),
        action('Discard…', () => this.#askToDiscard()),
        action('Move…', () => this.#askToMove()),
        action('Retry', () => this.#order('retry', 'It has new attempts.')),
      ],
      onClose,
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
    centreModal(this.#element);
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
    saveFile(fileNameOf(this.held), await fetchAdminFile('held/data', { key: this.held.key }));
  }

  async #run(action: () => Promise<void>): Promise<void> {
    if (this.#isBusy) return;
    this.#isBusy = true;
    this.#enableActions();
    show(this.#failure, '');
    await action().catch((error: unknown) => {
      const message = textOf(error);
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
    enableButtons(
      this.#element.parent().find('.amlen-mq-action, form button'),
      !this.#isBusy && !this.#isGone,
    );
  }
}
