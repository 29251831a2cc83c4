import { BridgeError } from '../../../lib/common/errors';
import type { MessageSummary, Page, Selection } from '../../../lib/queues/views';
import { originsOf, type Action, type Origins, type Run } from '../../runtime/http/queue-views';
import { callAdmin, fetchAdminFile } from '../admin-call';
import { namePartOf, part, saveFile } from '../elements';
import { exactly, plural, sizeText } from '../sidebar/numbers';
import type { Place } from './message-list';
import { describeOrigin } from './message-rows';
import { NameList } from './name-list';
import type { Panel, Question } from './panel';
import { followRun } from './runs';
import { checkLabel, LatestRequest, wordsOf } from './widgets';

const MAX_ORIGINS = 5;
const BROKEN_OFF =
  'It broke off, as it does if a selected message has gone or a connection is lost. Refresh, and try again.';

/** What a question is about. */
interface Subject {
  selection: Selection;
  /** Such as "3 messages from ORDERS on QM1". */
  words: string;
  /** Only for a replay. */
  origins?: Origins;
}

interface Transfer {
  signal: AbortSignal;
  onProgress: (bytes: number) => void;
}

const note = (words: string): JQuery => $('<p>').text(words);

function listOf({ origins, withoutOrigin, onlyRepublished }: Origins): JQuery {
  const rest = origins.slice(MAX_ORIGINS);
  const restCount = rest.reduce((sum, { count }) => sum + count, 0);
  const lines = [
    ...origins
      .slice(0, MAX_ORIGINS)
      .map((origin) => `${exactly(origin.count)} from the ${describeOrigin(origin)}`),
    ...(rest.length > 0 ? [`${exactly(restCount)} from ${plural(rest.length, 'other place')}`] : []),
    ...(onlyRepublished > 0
      ? [`${exactly(onlyRepublished)} from MQ topics will stay, unless published again`]
      : []),
    ...(withoutOrigin > 0
      ? [`${exactly(withoutOrigin)} will stay, having no origin on MQ to go back to`]
      : []),
  ];
  return $('<ul>').append(lines.map((line) => $('<li>').text(line)));
}

/** What a user can do with the selected messages of one queue. */
export class Actions {
  readonly #place: Place;
  readonly #panel: Panel;
  readonly #onEnded: () => void;
  readonly #preparing = new LatestRequest();

  constructor(place: Place, panel: Panel, onEnded: () => void) {
    this.#place = place;
    this.#panel = panel;
    this.#onEnded = onEnded;
  }

  /** `chosen` are the messages of a selection by keys. */
  async ask(
    action: Action,
    selection: Selection,
    chosen: MessageSummary[],
    queueManager: string,
  ): Promise<void> {
    const from = `from ${this.#place.queue}${queueManager && ` on ${queueManager}`}`;
    const subject =
      'keys' in selection
        ? { selection, words: `${plural(chosen.length, 'message')} ${from}`, origins: originsOf(chosen) }
        : await this.#wholeQueue(action, from);
    if (!subject) return;
    if (action === 'discard') this.#panel.ask(this.#discard(subject));
    else this.#panel.ask(action === 'move' ? this.#move(subject) : this.#replay(subject));
  }

  /** For when the selection has changed. */
  withdraw(): void {
    this.#preparing.abort();
    this.#panel.withdrawQuestion();
  }

  download(selection: Selection): void {
    const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
    const body = { ...this.#place, ...selection };
    void this.#save(`${time}.jsonl`, (options) => fetchAdminFile('queues/data', {}, { body, ...options }));
  }

  downloadBody({ key, msgId, isBinary }: MessageSummary): void {
    if (this.#panel.isBusy) return;
    const query = { ...this.#place, key };
    void this.#save(`${msgId}.${isBinary ? 'bin' : 'txt'}`, (options) =>
      fetchAdminFile('queues/body', query, options),
    );
  }

  async #save(ending: string, fetch: (options: Transfer) => Promise<Blob>): Promise<void> {
    const controller = new AbortController();
    const showProgress = this.#panel.busy(() => controller.abort());
    const onProgress = (bytes: number): void => showProgress(`Downloading: ${sizeText(bytes)} so far`);
    showProgress('Finding the messages to download…');
    try {
      const content = await fetch({ signal: controller.signal, onProgress });
      const name = `${namePartOf(this.#place.queue)}-${ending}`;
      saveFile(name, content);
      const headline = `Downloaded ${name}, ${sizeText(content.size)}. The queue is unchanged.`;
      this.#panel.report({ level: 'success', headline });
    } catch (error) {
      const why = error instanceof BridgeError && error.code === 'HTTP_0' ? BROKEN_OFF : wordsOf(error);
      if (controller.signal.aborted) this.#panel.hide();
      else this.#panel.report({ level: 'error', headline: 'Nothing was downloaded.', lines: [why] });
    }
  }

  /** Counts again, since the page may be old. Undefined if that is given up or fails. */
  async #wholeQueue(action: Action, from: string): Promise<Subject | undefined> {
    const signal = this.#preparing.begin();
    this.#panel.busy(() => this.#preparing.abort())('Counting the messages…');
    try {
      const query = this.#place;
      const origins =
        action === 'replay' ? await callAdmin<Origins>('queues/origins', { query, signal }) : undefined;
      const { depth } = await callAdmin<Page>('queues/messages', { query: { ...query, limit: '1' }, signal });
      const count = depth === undefined ? 'messages, however many,' : plural(depth, 'message');
      return { selection: { all: true, atMost: depth }, words: `all ${count} ${from}`, origins };
    } catch (error) {
      if (signal.aborted) this.#panel.hide();
      else
        this.#panel.report({
          level: 'error',
          headline: 'The messages cannot be counted.',
          lines: [wordsOf(error)],
        });
      return undefined;
    }
  }

  #queueInput(): { input: JQuery; field: JQuery } {
    const input = $('<input type="text" required spellcheck="false" pattern=".*\\S.*">');
    const field = part('destination').append(
      input.attr({ 'aria-label': 'Destination queue', placeholder: 'Queue name' }),
    );
    new NameList(input).offer({ server: this.#place.connection, use: 'queue to write' });
    return { input, field };
  }

  #discard({ selection, words }: Subject): Question {
    return {
      words: `Discard ${words}?`,
      details: [
        note('That cannot be undone, and the log will say who did it. A download first keeps a copy.'),
      ],
      yes: 'Discard for good',
      onYes: () => this.#start('discard', selection),
    };
  }

  #move({ selection, words }: Subject): Question {
    const { input, field } = this.#queueInput();
    return {
      words: `Move ${words} to this queue?`,
      details: [field, note('They move unchanged, with any dead-letter header.')],
      yes: 'Move',
      onYes: () => this.#start('move', selection, { to: String(input.val()).trim() }),
    };
  }

  #replay({ selection, words, origins = originsOf([]) }: Subject): Question {
    const radio = (): JQuery => $('<input type="radio" name="amlen-mq-replay-to">');
    const [back, elsewhere, republish] = [radio(), radio(), $('<input type="checkbox">')];
    const { input, field } = this.#queueInput();
    const isSample = 'all' in selection && origins.examined < (selection.atMost ?? Infinity);
    const hasOrigins = origins.examined > origins.withoutOrigin;
    const hasTopics =
      isSample || origins.onlyRepublished > 0 || origins.origins.some(({ kind }) => kind === 'subscription');
    const sample = isSample ? `. Of the first ${exactly(origins.examined)}:` : ':';
    back.prop({ checked: hasOrigins, disabled: !hasOrigins && !isSample });
    elsewhere.prop('checked', !hasOrigins);
    const showChoice = (): void => {
      input.prop('disabled', back.is(':checked'));
      republish.prop('disabled', !back.is(':checked'));
    };
    back.add(elsewhere).on('change', showChoice);
    showChoice();
    return {
      words: `Replay ${words}?`,
      details: [
        checkLabel(back, `Each to where it came from${sample}`),
        listOf(origins),
        checkLabel(republish, 'Publish those from MQ topics again, to every subscriber')
          .addClass('amlen-mq-indented')
          .prop('hidden', !hasTopics),
        part('row').append(checkLabel(elsewhere, 'All to one queue:'), field),
      ],
      yes: 'Replay',
      onYes: () => {
        const where = back.is(':checked')
          ? { republish: republish.is(':checked') }
          : { to: String(input.val()).trim() };
        this.#start('replay', selection, where);
      },
    };
  }

  #start(action: Action, selection: Selection, more?: object): void {
    // Only a discard is refused if more have come. A queue that is still filling could otherwise never be replayed.
    const which = 'all' in selection && action !== 'discard' ? { all: true } : selection;
    const begun = callAdmin<Run>(`queues/${action}`, { body: { ...this.#place, ...which, ...more } });
    void followRun(this.#panel, action, begun).then((mayHaveChanged) => {
      // Ticked messages stay ticked after a refusal, such as of a mistyped queue.
      if (mayHaveChanged || 'all' in selection) this.#onEnded();
    });
  }
}
