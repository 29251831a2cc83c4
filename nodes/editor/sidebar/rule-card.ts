import { textOf } from '../../../lib/common/errors';
import { COUNT_NAMES, COUNTS, type Figures, type RuleFigures } from '../../../lib/metrics/figures';
import { LOOKS } from '../../runtime/state-looks';
import { mayAct } from '../admin-call';
import { button, icon, part, reveal, show, showLook } from '../elements';
import { deadLettersOf } from './dead-letter-list';
import { countText, durationText, plural, rateText, spanText, timeText, UNKNOWN } from './numbers';
import { Sparkline } from './sparkline';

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
  oldestAge: {
    label: 'Oldest',
    meaning: 'Since the oldest message in flight, or the held one, was read.',
    textOf: ({ oldestAge }) => (oldestAge > 0 ? spanText(oldestAge) : UNKNOWN),
  },
  backlog: {
    label: 'Backlog',
    meaning:
      "Messages that are left at the source, with those in flight. Known for MQ, and for a topic whose limit is enforced through Amlen's admin URL.",
    textOf: ({ backlog }) => (backlog === undefined ? UNKNOWN : countText(backlog)),
  },
  latency: {
    label: 'Latency',
    meaning: 'From reading a message to its commit, for the latest one.',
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

export const GUARANTEES = { 'exactly-once': 'Exactly once', 'at-least-once': 'At least once' };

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
    this.#toggle.on('click', () => {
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

/** The one figure in a closed row: the rate while messages cross, and otherwise what is waiting. */
function briefOf({ state, backlog, inFlight }: RuleFigures, rate: number | undefined): string {
  if (['running', 'degraded', 'retrying'].includes(state)) return rate === undefined ? '' : rateText(rate);
  if (backlog) return `${countText(backlog)} left`;
  return inFlight > 0 ? `${countText(inFlight)} in flight` : '';
}

/**
 * One rule in the sidebar: a row, which opens to its details and actions. It changes in place, so that a
 * click or the focus is never lost to a refresh.
 */
export class RuleCard {
  readonly element = part('card', 'li').addClass('amlen-mq-rule');

  readonly #row = part('rule-row', 'button').attr({ type: 'button', 'aria-expanded': 'false' });
  readonly #mark = part('mark', 'span');
  readonly #name = part('name', 'span');
  readonly #gist = part('gist', 'span');
  readonly #state = part('state', 'span');
  readonly #brief = part('brief', 'span');
  readonly #details = part('details').prop('hidden', true);
  readonly #deadLetters = part('dead-letters', 'p');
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
  readonly #heldButtons = $('<span>');
  readonly #pause: JQuery;
  readonly #resume: JQuery;
  #heldKeys: readonly string[] = [];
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
    const showNode = button('crosshairs', 'Show node', () => reveal(id));
    this.#row.append(icon('angle-down'), this.#mark, this.#name, this.#gist, this.#state, this.#brief);
    // The buttons come first, so that no text that changes can move them.
    this.#details.append(
      part('actions').append(this.#pause, this.#resume, showNode, this.#heldButtons),
      this.#refusal,
      this.#route,
      this.#guarantee.element,
      this.#reason,
      this.#figures.append(trend, figures),
      this.#deadLetters,
      this.#notes,
      this.#lastError,
    );
    this.element.attr('data-id', id).append(this.#row, this.#details);
    this.#row.on('click', () => {
      const opens = this.#row.attr('aria-expanded') === 'false';
      this.#row.attr('aria-expanded', String(opens));
      this.#details.prop('hidden', !opens);
    });
  }

  update(rule: RuleFigures, { clock, deadLetterQueues }: Figures): void {
    const { name, state, reason, cure = '', reads, held } = rule;
    this.element.attr('data-state', state);
    showLook(this.#mark, LOOKS[state]);
    this.#row.attr('title', `${name}\n${reason ?? routeOf(rule)}`);
    show(this.#name, name);
    show(this.#gist, reason ?? routeOf(rule));
    show(this.#state, state);
    show(this.#route, routeOf(rule));
    this.#guarantee.update(rule);

    this.#sparkline.add({ clock, count: rule.committed, since: rule.since });
    const { rate } = this.#sparkline;
    show(this.#rate, rate === undefined ? UNKNOWN : rateText(rate));
    show(this.#brief, briefOf(rule, rate));
    for (const [figure, value] of this.#values) {
      show(value, figure.textOf(rule));
      value.parent().prop('hidden', value.prop('hidden') as boolean);
    }
    this.#figures.prop('hidden', hasNothingToCount(rule));

    show(this.#reason, reason ? `${state}: ${reason}. ${cure}` : '');
    show(this.#deadLetters, deadLettersOf(rule.id, deadLetterQueues));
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
    const next = canPause ? this.#pause : canResume ? this.#resume : this.#row;
    if (hadFocus) next[0]?.focus({ preventScroll: true });
  }

  /** A button outlasts a change of its key, so that a dialog can give the focus back to it. */
  #offerHeld(keys: readonly string[]): void {
    this.#heldKeys = keys;
    if (keys.length === this.#heldButtons.children().length) return;
    const inspect = (index: number): void => this.#actions.inspect(this.#heldKeys[index] ?? '');
    const words = (index: number): string => `Inspect held message${keys.length > 1 ? ` ${index + 1}` : ''}`;
    const hadFocus = this.#heldButtons.find(':focus').length > 0;
    this.#heldButtons
      .empty()
      .append(keys.map((_, index) => button('search', words(index), () => inspect(index))));
    if (hadFocus) (this.#heldButtons.children()[0] ?? this.#row[0])?.focus({ preventScroll: true });
  }
}
