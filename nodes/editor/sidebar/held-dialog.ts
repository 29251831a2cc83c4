import { quote } from '../../../lib/common/diagnostics';
import type { Figures, HeldMessage } from '../../../lib/metrics/figures';
import { describeEnd } from '../../../lib/rules/rule-types';
import { callAdmin, fetchAdminFile } from '../admin-call';
import { namePartOf, saveFile } from '../elements';
import { NameList, namesForEnd } from '../queues/name-list';
import { ActionDialog, tableOf, viewOf } from './action-dialog';
import { timeText } from './numbers';

/** Shows one held message. Each action names that message by its key, since another may be blocking the rule by then. */
export class HeldDialog {
  readonly #dialog: ActionDialog;
  readonly #held: HeldMessage;

  constructor(held: HeldMessage, onClose: () => void) {
    this.#held = held;
    const why = tableOf([
      ['Held since', timeText(held.since)],
      ['Undeliverable', held.why],
      ['Not moved', held.refusal],
    ]);
    this.#dialog = new ActionDialog({
      title: `The message that holds ${quote(held.rule)}`,
      content: [why, ...viewOf(held)],
      actions: {
        Download: () => void this.#dialog.run(() => this.#download()),
        'Discard…': () => this.#askToDiscard(),
        'Move…': () => this.#askToMove(),
        Retry: () => this.#act('retry', 'It has new attempts.'),
      },
      onClose,
    });
  }

  review({ rules }: Figures): void {
    if (!rules.some(({ held }) => held.includes(this.#held.key)))
      this.#dialog.markGone('This message no longer holds the rule.');
  }

  #askToDiscard(): void {
    const { messageId, origin } = this.#held;
    const what = `${messageId ? `message ${quote(messageId)}` : 'this message'} from ${quote(origin)}`;
    this.#dialog.ask({
      words: `Discard ${what}? It cannot be brought back, and the log will say who discarded it.`,
      yes: 'Discard for good',
      onYes: () => this.#act('discard', 'It is discarded.'),
    });
  }

  #askToMove(): void {
    const { move } = this.#held;
    const end = describeEnd(move);
    const caution = move.kind === 'topic' ? ' A broker discards what nobody subscribes to.' : '';
    const input = $('<input type="text" required spellcheck="false">')
      .attr('aria-label', end)
      .val(move.target);
    const names = $('<div>');
    new NameList(input, names).offer(namesForEnd(move.server, move.kind, 'write'));
    this.#dialog.ask({
      words: `Move it, with the reason, to this ${end}.${caution}`,
      fields: [names],
      input,
      yes: 'Move',
      onYes: () => {
        const target = String(input.val());
        this.#act('move', `It is moved to ${quote(target)}.`, { target });
      },
    });
  }

  #act(action: string, outcome: string, more?: object): void {
    const { key, rule } = this.#held;
    this.#dialog.finishWith(
      () => callAdmin(`held/${action}`, { body: { key, ...more } }),
      `The message no longer holds ${quote(rule)}. ${outcome}`,
    );
  }

  async #download(): Promise<void> {
    const { rule, messageId, key } = this.#held;
    const name = `${namePartOf(rule)}-${namePartOf(messageId ?? key)}.bin`;
    saveFile(name, await fetchAdminFile('held/data', { key }));
  }
}
