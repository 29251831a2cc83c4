import type { Figures, RuleFigures } from '../../../lib/admin/statistics/figures';
import { STATES } from '../../../lib/delivery/condition';
import { Section } from '../elements';
import { RuleCard, type CardActions } from './rule-card';

/** The worst first, as in "1 held, 2 running". */
function statesOf(rules: readonly RuleFigures[]): string {
  return STATES.toReversed()
    .map((state) => ({ state, count: rules.filter((rule) => rule.state === state).length }))
    .filter(({ count }) => count > 0)
    .map(({ state, count }) => `${count}\u00a0${state}`)
    .join(', ');
}

/** The rules, or the in-nodes that read for themselves, by name. The order holds still as their states change. */
export class RuleList {
  readonly section: Section;
  #cards = new Map<string, RuleCard>();

  constructor(
    title: string,
    private readonly kind: RuleFigures['kind'],
    private readonly actions: CardActions,
  ) {
    this.section = new Section(title);
  }

  update({ rules: all, clock }: Figures, matches: (texts: string[]) => boolean): void {
    const rules = all
      .filter(({ kind }) => kind === this.kind)
      .sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
    const cards = new Map<string, RuleCard>();
    for (const rule of rules) {
      const card = this.#cards.get(rule.id) ?? new RuleCard(rule.id, this.actions);
      card.element.prop('hidden', !matches([rule.name, rule.state, rule.source, rule.destination]));
      card.update(rule, clock);
      cards.set(rule.id, card);
    }
    this.#cards = cards;
    this.section.fill(
      [...cards.values()].map(({ element }) => element),
      statesOf(rules),
    );
  }
}
