import { icon, part } from '../elements';
import { formButton, onEscape } from './widgets';

export interface Question {
  words: string;
  details?: JQuery[];
  yes: string;
  onYes(): void;
}

export interface Report {
  level: 'success' | 'warning' | 'error';
  headline: string;
  lines?: string[];
}

type State = 'hidden' | 'question' | 'busy' | Report['level'];

const ICONS = { success: 'check-circle', warning: 'exclamation-triangle', error: 'times-circle' };
const NOTICE_MS = 60_000;

function contentOf({ headline, lines = [] }: Report): JQuery {
  const list = $('<ul>').append(lines.map((line) => $('<li>').text(line)));
  return part('panel-words').append($('<strong>').text(headline), lines.length > 0 ? list : []);
}

/** The foot of the queue browser, which shows one action: its question, then its progress, then its result. */
export class Panel {
  readonly element = part('panel').prop('hidden', true);
  readonly #events: { onChange(): void; onLeave(): void };
  #state: State = 'hidden';

  /** `onLeave` is to take the focus. */
  constructor(events: { onChange(): void; onLeave(): void }) {
    this.#events = events;
    onEscape(this.element, () => {
      if (this.isBusy) return false;
      this.hide();
      return true;
    });
  }

  get isBusy(): boolean {
    return this.#state === 'busy';
  }

  /** The focus goes to a field that must be filled in, or else to Cancel, so that a stray Enter confirms nothing. */
  ask(question: Question): void {
    const cancel = formButton('Cancel', () => this.hide());
    const confirm = formButton(question.yes).attr('type', 'submit').addClass('primary');
    const words = part('panel-words').append($('<strong>').text(question.words), question.details ?? []);
    const form = $('<form>').attr('aria-label', question.words).append(words, cancel, confirm);
    form.on('submit', (event) => {
      event.preventDefault();
      question.onYes();
    });
    this.#show('question', form);
    form.find('[required]:enabled').add(cancel).first().trigger('focus');
  }

  /** A question is about the messages that were selected when it was asked. */
  withdrawQuestion(): void {
    if (this.#state === 'question') this.hide();
  }

  /** The result shows the progress. Without a `share`, of 0 to 1, there is no bar. */
  busy(onStop: () => void): (words: string, share?: number) => void {
    const [text, bar] = [$('<strong>'), $('<progress aria-label="Progress">')];
    const words = part('panel-words').append(text, bar);
    this.#show('busy', $('<div>').append(icon('spinner fa-spin'), words, formButton('Stop', onStop)));
    return (now, share) => {
      text.text(now);
      bar.attr('value', share ?? null);
    };
  }

  /** If the browser was closed meanwhile, a notice shows it. */
  report(report: Report): void {
    const { level } = report;
    if (!this.element[0]?.isConnected)
      return void RED.notify(contentOf(report), { type: level, timeout: NOTICE_MS });
    const dismiss = formButton('Dismiss', () => this.hide());
    const content = contentOf(report).attr('role', level === 'success' ? 'status' : 'alert');
    this.#show(level, $('<div>').append(icon(ICONS[level]), content, dismiss));
  }

  hide(): void {
    this.#show('hidden', $());
  }

  #show(state: State, content: JQuery): void {
    const hadFocus = this.element.is(':focus-within');
    this.#state = state;
    this.element.empty().append(content).attr('data-state', state);
    this.element.prop('hidden', state === 'hidden');
    this.#events.onChange();
    if (state === 'hidden' && hadFocus) this.#events.onLeave();
    // Not to Stop, which a second Enter would press.
    else if (hadFocus || state === 'busy') this.element.attr('tabindex', -1).trigger('focus');
  }
}
