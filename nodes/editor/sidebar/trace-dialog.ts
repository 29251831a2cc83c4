import { textOf } from '../../../lib/common/errors';
import type { TraceAnswer, TraceReach } from '../../../lib/trace/record';
import { callAdmin, mayAct } from '../admin-call';
import { button, openModal, part, show } from '../elements';
import { exactly, plural, timeText } from './numbers';
import { entryView } from './trace-entry';

const NO_PERMISSION = 'The trace shows business keys, so it needs the permission amlen-mq.write.';
const MAX_NAMED = 3;

function namesOf(rules: readonly TraceReach[]): string {
  const names = rules.slice(0, MAX_NAMED).map(({ name }) => name);
  return names.join(', ') + (rules.length > MAX_NAMED ? ` and ${rules.length - MAX_NAMED} more` : '');
}

/** What a search could not have found, so that no result is not taken for "it never came". */
function limitsOf(rules: readonly TraceReach[]): string {
  const on = rules.filter(({ isOn }) => isOn);
  const [off, keyless] = [rules.filter(({ isOn }) => !isOn), on.filter(({ hasKey }) => !hasKey)];
  const since = Math.max(...on.map((rule) => Date.parse(rule.since)));
  const sentences = [
    on.length > 0 && `The trace has every message since ${timeText(since)}.`,
    keyless.length > 0 && `No trace key is set on ${namesOf(keyless)}.`,
    off.length > 0 && `The trace is off on ${namesOf(off)}.`,
  ];
  return sentences.filter(Boolean).join(' ');
}

function countOf({ messages, matches, searched }: TraceAnswer): string {
  const shown = matches > messages.length ? ` The first ${messages.length} are shown.` : '';
  return `Found ${matches === 0 ? 'none' : exactly(matches)} of ${plural(searched, 'message')}.${shown}`;
}

/** Searches the traces of all rules. It asks only when told to, since each search is logged. */
class TraceDialog {
  readonly #text = $('<input type="text" spellcheck="false" maxlength="1024">').attr({
    placeholder: 'Business key, message id or trace id',
    'aria-label': 'Business key, message id or trace id',
  });
  readonly #rule = $('<select aria-label="Rule">').append(new Option('All rules', ''));
  readonly #onlyTrouble = $('<input type="checkbox">');
  readonly #count = part('trace-count', 'p').attr('role', 'status');
  readonly #failure = part('error', 'p').attr('role', 'alert').prop('hidden', true);
  readonly #head = part('trace-head').attr('aria-hidden', 'true').prop('hidden', true);
  readonly #list = part('trace-list');
  readonly #limits = part('muted', 'p');
  #call: AbortController | undefined;

  constructor() {
    const form = part('trace-form', 'form').append(
      this.#text,
      this.#rule,
      $('<label>').append(this.#onlyTrouble, $('<span>').text('Only trouble')),
      $('<button type="submit" class="red-ui-button">').text('Search'),
    );
    form.on('submit', (event) => {
      event.preventDefault();
      void this.#search();
    });
    this.#rule.add(this.#onlyTrouble).on('change', () => void this.#search());
    this.#head.append(
      ['', 'Read', 'Key', 'Rule', 'From and to', 'Outcome'].map((name) => $('<span>').text(name)),
    );
    const element = part('dialog').append(
      part('trace').append(form, this.#failure, this.#count, this.#list.append(this.#head), this.#limits),
    );
    openModal(element, {
      title: 'Trace a message',
      width: 900,
      buttons: [{ text: 'Close', click: () => element.dialog('close') }],
      onClose: () => this.#call?.abort(),
    });
    this.#text.trigger('focus');
    void this.#search();
  }

  async #search(): Promise<void> {
    this.#call?.abort();
    const { signal } = (this.#call = new AbortController());
    const rule = String(this.#rule.val() ?? '');
    const query = {
      find: String(this.#text.val()),
      rule,
      only: this.#onlyTrouble.is(':checked') ? 'trouble' : '',
    };
    show(this.#count, 'Searching…');
    try {
      const answer = await callAdmin<TraceAnswer>('trace', { query, signal });
      if (!signal.aborted) this.#show(answer, rule);
    } catch (error) {
      if (signal.aborted) return;
      this.#fill([]);
      for (const line of [this.#count, this.#limits]) show(line, '');
      show(this.#failure, textOf(error));
    }
  }

  #show(answer: TraceAnswer, rule: string): void {
    const { messages, rules } = answer;
    this.#rule.children().slice(1).remove();
    this.#rule.append(rules.map(({ id, name }) => new Option(name, id))).val(rule);
    this.#fill(messages.map((record) => entryView(record).prop('open', messages.length === 1)));
    show(this.#failure, '');
    show(this.#count, countOf(answer));
    show(this.#limits, limitsOf(rules.filter(({ wasSearched }) => wasSearched)));
  }

  #fill(entries: JQuery[]): void {
    this.#list.empty().append(this.#head.prop('hidden', entries.length === 0), entries);
    this.#list.scrollTop(0);
  }
}

/** For the sidebar's toolbar. */
export function traceButton(): JQuery {
  const open = (): void => {
    if (mayAct()) new TraceDialog();
    else RED.notify($('<p>').text(NO_PERMISSION), { type: 'warning' });
  };
  return button('search', 'Trace', open).attr('title', 'Find where a message went');
}
