import { quote } from '../../../lib/common/diagnostics';
import type { RetryOutcome } from '../../../lib/engine/retry-outcome';
import type { Figures, HeldMessage, Retried } from '../../../lib/metrics/figures';
import { describeEnd } from '../../../lib/rules/rule-types';
import { callAdmin, fetchAdminFile } from '../admin-call';
import { namePartOf, part, saveFile, show } from '../elements';
import { NameList, namesForEnd } from '../queues/name-list';
import { ActionDialog, tableOf, viewOf } from './action-dialog';
import { timeText } from './numbers';

const RETRIED: Record<Exclude<RetryOutcome, 'held'>, string> = {
  delivered: 'It is delivered.',
  skipped: 'It was acknowledged and not delivered, as filtered, unmatched or a duplicate.',
  removed: 'It was undeliverable again, and was dead-lettered, saved or discarded. The log says which.',
  pending: "It has new attempts, and is not delivered yet. Watch the rule's state.",
};

function contentOf(held: HeldMessage): JQuery[] {
  const why = tableOf([
    ['Held since', timeText(held.since)],
    ['Undeliverable', held.why],
    ['Not moved', held.refusal],
  ]);
  return [why, ...viewOf(held)];
}

/** Shows one held message. Each action names that message by its key, since another may be blocking the rule by then. */
export class HeldDialog {
  readonly #dialog: ActionDialog;
  readonly #content = part('held');
  readonly #progress = part('muted', 'p').attr('role', 'status').prop('hidden', true);
  #held: HeldMessage;
  readonly #onNewKey: () => void;

  /** After `onNewKey`, `review` must not be given figures that were asked for earlier. */
  constructor(held: HeldMessage, onClose: () => void, onNewKey: () => void) {
    this.#held = held;
    this.#onNewKey = onNewKey;
    this.#dialog = new ActionDialog({
      title: `The message that holds ${quote(held.rule)}`,
      content: [this.#progress, this.#content.append(contentOf(held))],
      actions: {
        Download: () => void this.#dialog.run(() => this.#download()),
        'Discard…': () => this.#askToDiscard(),
        'Move…': () => this.#askToMove(),
        Retry: () => void this.#dialog.run(() => this.#retry()),
      },
      onClose,
    });
  }

  review({ rules }: Figures): void {
    if (!rules.some(({ held }) => held.includes(this.#held.key)))
      this.#dialog.markGone('This message no longer holds the rule.');
  }

  async #retry(): Promise<void> {
    show(this.#progress, 'Trying it again…');
    const call = callAdmin<Retried>('held/retry', { body: { key: this.#held.key } });
    const { outcome, key = '' } = await call.finally(() => show(this.#progress, ''));
    const rule = quote(this.#held.rule);
    if (outcome !== 'held') {
      const words = `The message that held ${rule} was retried. ${RETRIED[outcome]}`;
      this.#dialog.finish(words, outcome === 'delivered' ? 'success' : 'warning');
      return;
    }
    // If it has gone again meanwhile, the next review says so.
    this.#held = await callAdmin<HeldMessage>('held', { query: { key } }).catch(() => this.#held);
    this.#content.empty().append(contentOf(this.#held));
    this.#onNewKey();
    throw new Error(`The retry failed, and the message holds ${rule} again.`);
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
