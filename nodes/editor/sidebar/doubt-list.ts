import type { DoubtFigures } from '../../../lib/metrics/figures';
import { mayAct } from '../admin-call';
import { button, part, Section, show } from '../elements';
import { ageText, exactly, plural, timeText } from './numbers';

/** It changes in place, since an outage gives a new reason at each try. */
class DoubtCard {
  readonly element = part('card', 'li');
  readonly #name = part('server');
  readonly #place = part('muted');
  readonly #since = part('muted');
  readonly #reason = part('reason', 'p');
  readonly #resolve: JQuery;

  constructor(key: string, onResolve: (key: string) => void) {
    this.#resolve = button('gavel', 'Resolve…', () => onResolve(key));
    this.element
      .attr('data-key', key)
      .append(part('leftover').append(this.#name, this.#resolve), this.#place, this.#since, this.#reason);
  }

  update({
    rule,
    isGone,
    stateQueue,
    queueManager,
    since,
    count,
    reason,
    cure,
    isOutage,
  }: DoubtFigures): void {
    show(this.#name, rule);
    show(this.#place, `${stateQueue} on ${queueManager}`);
    const amount = count === undefined ? 'Since' : `${plural(count, 'message')}, since`;
    const gone = isGone ? ' Its rule was deleted or changed.' : '';
    show(this.#since, `${amount} ${timeText(since)} (${ageText(since)}).${gone}`);
    show(
      this.#reason,
      `${reason}. ${cure}${isOutage ? ' This ends by itself once both servers are back.' : ''}`,
    );
    this.#reason.toggleClass('amlen-mq-error', !isOutage);
    this.#resolve.prop('hidden', !mayAct());
  }
}

/** The exactly-once work that is not finished at both of its servers. */
export class DoubtList {
  readonly section = new Section('In doubt');
  #cards = new Map<string, DoubtCard>();
  readonly #onResolve: (key: string) => void;

  constructor(onResolve: (key: string) => void) {
    this.#onResolve = onResolve;
    this.section.element.addClass('amlen-mq-doubt-list');
  }

  update(doubts: readonly DoubtFigures[], matches: (texts: string[]) => boolean): void {
    const cards = new Map<string, DoubtCard>();
    for (const doubt of doubts) {
      const card = this.#cards.get(doubt.key) ?? new DoubtCard(doubt.key, this.#onResolve);
      card.update(doubt);
      const { rule, stateQueue, queueManager, code, reason } = doubt;
      card.element.prop('hidden', !matches([rule, stateQueue, queueManager, code, reason, 'in doubt']));
      cards.set(doubt.key, card);
    }
    this.#cards = cards;
    this.section.fill(cards.values(), exactly(doubts.length));
  }
}
