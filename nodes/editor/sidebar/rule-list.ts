import { STATES, type State } from '../../../lib/engine/health';
import type { Figures, RuleFigures } from '../../../lib/metrics/figures';
import { Section } from '../elements';
import { GUARANTEES, RuleCard, type CardActions } from './rule-card';

/** Trouble first. A rule that starts keeps its place among those that run, so a deploy moves no row. */
const PLACES: Readonly<Record<State, number>> = {
  invalid: 0,
  held: 0,
  waiting: 1,
  retrying: 2,
  degraded: 2,
  paused: 3,
  starting: 4,
  running: 4,
  standby: 5,
  disabled: 5,
};

const byTrouble = (one: RuleFigures, other: RuleFigures): number =>
  PLACES[one.state] - PLACES[other.state] || one.name.localeCompare(other.name, undefined, { numeric: true });

function textsOf(rule: RuleFigures): string[] {
  const { name, state, source, destination, delivery, code = '', reason = '', notes } = rule;
  return [name, state, source, destination, GUARANTEES[delivery], code, reason, ...notes];
}

/** The worst first, as in "1 held, 2 running". */
function statesOf(rules: readonly RuleFigures[]): string {
  return STATES.toSorted((one, other) => PLACES[one] - PLACES[other])
    .map((state) => ({ state, count: rules.filter((rule) => rule.state === state).length }))
    .filter(({ count }) => count > 0)
    .map(({ state, count }) => `${count}\u00a0${state}`)
    .join(', ');
}

/**
 * The rules, or the in-nodes that read for themselves. While the pointer is on the list, no row moves or
 * goes, unless the user changes the filter.
 */
export class RuleList {
  readonly section: Section;
  /** In the order shown. */
  #cards = new Map<string, RuleCard>();
  #isPointedAt = false;
  readonly #kind: RuleFigures['kind'];
  readonly #actions: CardActions;

  /** `onLeave` is called when the pointer leaves, and the rows may move again. */
  constructor(title: string, kind: RuleFigures['kind'], actions: CardActions, onLeave: () => void) {
    this.#kind = kind;
    this.#actions = actions;
    this.section = new Section(title);
    this.section.list
      .on('pointerenter', () => void (this.#isPointedAt = true))
      .on('pointerleave', () => {
        this.#isPointedAt = false;
        onLeave();
      });
  }

  update(figures: Figures, matches: (texts: string[]) => boolean, isNewFilter: boolean): void {
    const rules = figures.rules.filter(({ kind }) => kind === this.#kind).sort(byTrouble);
    const isFrozen = this.#isPointedAt && !isNewFilter;
    if (isFrozen) {
      const shown = [...this.#cards.keys()];
      const placeOf = ({ id }: RuleFigures): number =>
        shown.includes(id) ? shown.indexOf(id) : shown.length;
      rules.sort((one, other) => placeOf(one) - placeOf(other));
    }
    const cards = new Map<string, RuleCard>();
    for (const rule of rules) {
      const card = this.#cards.get(rule.id) ?? new RuleCard(rule.id, this.#actions);
      const { element } = card;
      const stays = element.is(':focus-within') || (isFrozen && element.is(':visible'));
      element.prop('hidden', !stays && !matches(textsOf(rule)));
      card.update(rule, figures);
      cards.set(rule.id, card);
    }
    this.#cards = cards;
    this.section.fill(cards.values(), statesOf(rules));
  }
}
