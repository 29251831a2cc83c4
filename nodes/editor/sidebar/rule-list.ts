import { textOf } from '../../../lib/common/errors';
import { STATES } from '../../../lib/engine/health';
import { COUNT_NAMES, COUNTS, type Figures, type RuleFigures } from '../../../lib/metrics/figures';
import { LOOKS } from '../../runtime/state-looks';
import { mayAct } from '../admin-call';
import { button, part, reveal, Section, show, showLook } from '../elements';
import { countText, durationText, plural, rateText, timeText, UNKNOWN } from './numbers';

/** One for each second of the last minute. */
const POINTS = 60;
const HEIGHT = 20;
/** A single second is too noisy to read, and mostly zero for a slow rule. */
const AVERAGED = 5;
/** After a longer gap, as when the sidebar was hidden, the line starts again. */
const LONGEST_GAP_MS = 5000;

interface Reading {
  clock: number;
  count: number;
  /** When counting began. */
  since: number;
}

const rateBetween = (from: Reading, to: Reading): number =>
  ((to.count - from.count) * 1000) / (to.clock - from.clock);

/** Works out a rate from readings of a count, and draws it. So the runtime keeps no history. */
class Sparkline {
  readonly element = $(
    `<svg class="amlen-mq-sparkline" viewBox="0 0 ${POINTS - 1} ${HEIGHT}" preserveAspectRatio="none" role="img">` +
      '<title></title><polygon></polygon><polyline></polyline></svg>',
  );
  #readings: Reading[] = [];

  /** The recent rate, in messages a second. Undefined until there are two readings. */
  get rate(): number | undefined {
    const [from, ...later] = this.#readings.slice(-AVERAGED - 1);
    const to = later.at(-1);
    return from && to && rateBetween(from, to);
  }

  add(reading: Reading): void {
    const last = this.#readings.at(-1);
    const gap = reading.clock - (last?.clock ?? 0);
    if (last?.since !== reading.since || gap > LONGEST_GAP_MS) this.#readings = [];
    // The reading that follows an action comes early, and would make a spike.
    else if (gap < 500) return;
    this.#readings = [...this.#readings.slice(-POINTS), reading];
    this.#draw();
  }

  #draw(): void {
    const rates = this.#readings.slice(1).map((to, index) => rateBetween(this.#readings[index] ?? to, to));
    const peak = Math.max(0, ...rates);
    const left = POINTS - rates.length;
    const heightOf = (rate: number): number => 1 + (rate / (peak || 1)) * (HEIGHT - 2);
    const line = rates
      .map((rate, index) => `${left + index},${(HEIGHT - heightOf(rate)).toFixed(1)}`)
      .join(' ');
    this.element.find('polyline').attr('points', line);
    this.element.find('polygon').attr('points', `${left},${HEIGHT} ${line} ${POINTS - 1},${HEIGHT}`);
    this.element.find('title').text(`Messages committed in the last minute. Peak: ${rateText(peak)}`);
  }
}

interface Figure {
  label: string;
  meaning: string;
  /** Blank hides it. */
  textOf: (rule: RuleFigures) => string;
}

const FIGURES: Record<string, Figure> = {
  inFlight: {
    label: 'In flight',
    meaning: 'Messages that are read and not yet settled.',
    textOf: ({ inFlight }) => countText(inFlight),
  },
  backlog: {
    label: 'Backlog',
    meaning:
      "Messages that wait at the source. Known for MQ, and for a topic whose limit is enforced through Amlen's admin URL.",
    textOf: ({ backlog }) => (backlog === undefined ? UNKNOWN : countText(backlog)),
  },
  latency: {
    label: 'Latency',
    meaning: 'From reading a message to its commit, for the latest one that was timed.',
    textOf: ({ latency }) => (latency.samples > 0 ? durationText(latency.latest) : UNKNOWN),
  },
  ...Object.fromEntries(
    COUNT_NAMES.map((name): [string, Figure] => [
      name,
      {
        ...COUNTS[name],
        textOf: (rule) => ('rare' in COUNTS[name] && !rule[name] ? '' : countText(rule[name])),
      },
    ]),
  ),
};

export interface CardActions {
  /** Rejects if nothing was done. */
  setPaused(id: string, isPaused: boolean): Promise<void>;
  inspect(key: string): void;
}

function routeOf({ kind, source, destination, ruleType }: RuleFigures): string {
  return kind === 'rule'
    ? `${ruleType ? `Type ${ruleType}: ` : ''}${source} → ${destination}`
    : `Reads ${source}`;
}

function hasNothingToCount(rule: RuleFigures): boolean {
  return ['standby', 'disabled', 'invalid'].includes(rule.state) && COUNT_NAMES.every((name) => !rule[name]);
}

/** A damaged file of pauses pauses everything, which means nothing to a rule that reads no source. */
const isPaused = ({ pause, reads }: RuleFigures): boolean =>
  pause !== undefined && (reads || !pause.isInDoubt);

function pauseOf(rule: RuleFigures): string {
  const { pause, state } = rule;
  if (!pause || !isPaused(rule)) return '';
  if (!pause.isInDoubt) return `Paused${pause.user ? ` by ${pause.user}` : ''} at ${timeText(pause.at)}.`;
  // The state's reason says this, unless something worse has taken its place.
  return state === 'paused' ? '' : 'Paused too, as the file of pauses could not be read.';
}

/** An error that the state's reason already gives is not said twice. */
function lastErrorOf({ lastError, reason, held }: RuleFigures): string {
  if (!lastError || held.length > 0 || (reason && lastError.text.startsWith(reason))) return '';
  return `Last error, ${timeText(lastError.at)}: ${lastError.text}`;
}

const GUARANTEES = { 'exactly-once': 'Exactly once', 'at-least-once': 'At least once' };

function whyOf({ delivery, whyAtLeastOnce: why, atLeastOnce }: RuleFigures): string {
  if (!why) return '';
  const which =
    delivery === 'exactly-once'
      ? `${plural(atLeastOnce, 'message')} did not have exactly once, because`
      : 'Because';
  return `${which} ${why.reason}. ${why.cure}`;
}

/** A rule's guarantee. The reason for the lesser one unfolds, since many rules can have the same. */
class GuaranteeLine {
  readonly element = part('delivery');
  readonly #name = $('<span>');
  readonly #why = part('delivery-reason', 'p');
  readonly #toggle = part('link', 'button').attr('type', 'button').text('Why?');
  #isOpen = false;
  #rule: RuleFigures | undefined;

  constructor() {
    this.element.append(this.#name, ' ', this.#toggle, this.#why);
    this.#toggle.on('click', (event) => {
      event.stopPropagation();
      this.#isOpen = !this.#isOpen;
      if (this.#rule) this.update(this.#rule);
    });
  }

  update(rule: RuleFigures): void {
    const { delivery, state } = (this.#rule = rule);
    const isLesser = delivery === 'at-least-once';
    this.element.attr('data-delivery', delivery).prop('hidden', state === 'invalid');
    show(this.#name, GUARANTEES[delivery]);
    this.#toggle.prop('hidden', !isLesser).attr('aria-expanded', String(this.#isOpen));
    show(this.#why, this.#isOpen || !isLesser ? whyOf(rule) : '');
  }
}

/** One rule in the sidebar. It changes in place, so that a click or the focus is never lost to a refresh. */
class RuleCard {
  readonly element = part('card', 'li');

  readonly #mark = part('mark', 'span');
  readonly #name = part('name', 'button').attr('type', 'button');
  readonly #state = part('state', 'span');
  readonly #route = part('route');
  readonly #guarantee = new GuaranteeLine();
  readonly #figures = part('figures', 'dl');
  readonly #rate = part('rate', 'span');
  readonly #sparkline = new Sparkline();
  readonly #values = new Map(Object.values(FIGURES).map((figure) => [figure, $('<dd>')]));
  readonly #reason = part('reason', 'p');
  readonly #notes = part('muted', 'p');
  readonly #lastError = part('last-error', 'p');
  readonly #refusal = part('error', 'p').attr('role', 'alert').prop('hidden', true);
  readonly #heldButtons = part('held-buttons');
  readonly #pause: JQuery;
  readonly #resume: JQuery;
  #heldKeys = '';
  #isPaused = false;
  readonly #actions: CardActions;

  constructor(id: string, actions: CardActions) {
    this.#actions = actions;
    this.#pause = button('pause', 'Pause', () => this.#setPaused(id, true));
    this.#resume = button('play', 'Resume', () => this.#setPaused(id, false));
    const figures = Object.entries(FIGURES).map(([name, figure]) =>
      $('<div>', { 'data-figure': name, title: figure.meaning }).append(
        $('<dt>').text(figure.label),
        this.#values.get(figure) ?? [],
      ),
    );
    const trend = part('trend').append(
      $('<dt>').text('Rate'),
      $('<dd>').append(this.#rate, this.#sparkline.element),
    );
    this.element
      .attr('data-id', id)
      .append(
        part('row').append(this.#mark, this.#name, this.#state, this.#pause, this.#resume),
        this.#route,
        this.#guarantee.element,
        this.#refusal,
        this.#figures.append(trend, figures),
        this.#reason,
        this.#heldButtons,
        this.#notes,
        this.#lastError,
      );
    this.element.on('click', ({ target }) => {
      const isSelecting = !$(target).is('button') && window.getSelection()?.type === 'Range';
      if (!isSelecting && $(target).closest('.red-ui-button').length === 0) reveal(id);
    });
  }

  update(rule: RuleFigures, clock: number): void {
    const { name, state, reason, cure = '', reads, held } = rule;
    this.element.attr('data-state', state);
    showLook(this.#mark, LOOKS[state]);
    show(this.#name.attr('title', name), name);
    show(this.#state, state);
    show(this.#route.attr('title', routeOf(rule)), routeOf(rule));
    this.#guarantee.update(rule);

    this.#sparkline.add({ clock, count: rule.committed, since: rule.since });
    const { rate } = this.#sparkline;
    show(this.#rate, rate === undefined ? UNKNOWN : rateText(rate));
    for (const [figure, value] of this.#values) {
      show(value, figure.textOf(rule));
      value.parent().prop('hidden', value.prop('hidden') as boolean);
    }
    this.#figures.prop('hidden', hasNothingToCount(rule));

    show(this.#reason, reason ? `${state}: ${reason}. ${cure}` : '');
    show(this.#notes, [pauseOf(rule), ...rule.notes].filter(Boolean).join(' · '));
    show(this.#lastError.attr('title', lastErrorOf(rule)), lastErrorOf(rule));
    if (isPaused(rule) !== this.#isPaused) show(this.#refusal, '');
    this.#isPaused = isPaused(rule);
    this.#offerPause(mayAct() && !this.#isPaused && reads, mayAct() && this.#isPaused);
    this.#offerHeld(mayAct() ? held : []);
  }

  /** An error stays visible, so that the user does not think that the rule was paused. */
  #setPaused(id: string, toPause: boolean): void {
    show(this.#refusal, '');
    this.#actions.setPaused(id, toPause).catch((error: unknown) => {
      show(this.#refusal, `${toPause ? 'The pause' : 'Resuming'} failed. ${textOf(error)}`);
    });
  }

  #offerPause(canPause: boolean, canResume: boolean): void {
    const hadFocus = this.#pause.add(this.#resume).is(':focus');
    this.#pause.prop('hidden', !canPause);
    this.#resume.prop('hidden', !canResume);
    if (hadFocus) (canPause ? this.#pause : this.#resume)[0]?.focus({ preventScroll: true });
  }

  #offerHeld(keys: readonly string[]): void {
    if (keys.join() === this.#heldKeys) return;
    this.#heldKeys = keys.join();
    const words = (index: number): string => `Inspect held message${keys.length > 1 ? ` ${index + 1}` : ''}`;
    this.#heldButtons
      .empty()
      .append(keys.map((key, index) => button('search', words(index), () => this.#actions.inspect(key))));
  }
}

/** The worst first, as in "1 held, 2 running". */
function statesOf(rules: readonly RuleFigures[]): string {
  return STATES.toReversed()
    .map((state) => ({ state, count: rules.filter((rule) => rule.state === state).length }))
    .filter(({ count }) => count > 0)
    .map(({ state, count }) => `${count}\u00a0${state}`)
    .join(', ');
}

/** The rules, or the in-nodes that read for themselves, by name. The order stays the same as their states change. */
export class RuleList {
  readonly section: Section;
  #cards = new Map<string, RuleCard>();
  readonly #kind: RuleFigures['kind'];
  readonly #actions: CardActions;

  constructor(title: string, kind: RuleFigures['kind'], actions: CardActions) {
    this.#kind = kind;
    this.#actions = actions;
    this.section = new Section(title);
  }

  update({ rules: all, clock }: Figures, matches: (texts: string[]) => boolean): void {
    const rules = all
      .filter(({ kind }) => kind === this.#kind)
      .sort((one, other) => one.name.localeCompare(other.name, undefined, { numeric: true }));
    const cards = new Map<string, RuleCard>();
    for (const rule of rules) {
      const card = this.#cards.get(rule.id) ?? new RuleCard(rule.id, this.#actions);
      const texts = [rule.name, rule.state, rule.source, rule.destination, GUARANTEES[rule.delivery]];
      card.element.prop('hidden', !matches(texts));
      card.update(rule, clock);
      cards.set(rule.id, card);
    }
    this.#cards = cards;
    this.section.fill(cards.values(), statesOf(rules));
  }
}
