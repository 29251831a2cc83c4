import type { MessageSummary, MessageView, QueueInfo } from '../../../lib/queues/views';
import type { Action } from '../../runtime/http/queue-views';
import { callAdmin, mayAct } from '../admin-call';
import { button, enableButtons, part, show } from '../elements';
import { exactly } from '../sidebar/numbers';
import { Actions } from './actions';
import { MessageList, type Place } from './message-list';
import { sectionsOf } from './message-view';
import type { Panel } from './panel';
import { PutForm } from './put-form';
import { factsOf } from './queue-list';
import { failed, iconButton, LatestRequest, loading, onEscape, placeholder, searchBox } from './widgets';

/** Each search reads the whole queue, so it waits for a pause in the typing. */
const SEARCH_DELAY_MS = 500;
const STATE_NOTE = 'It holds the state of exactly-once rules, and can only be read.';

export interface ViewContext {
  connection: string;
  panel: Panel;
  queueManager(): string;
  onDepth(depth: number): void;
  /** Messages have been put or taken. */
  onChanged(): void;
}

/** One queue: its messages, and beside them the one that is open, or the form that puts one. */
export class QueueView {
  readonly element = part('queue-view');
  readonly #facts = part('muted', 'span').addClass('amlen-mq-clipped');
  readonly #put = button('plus', 'Put…', () => this.#showPutForm());
  readonly #download = button('download', 'Download', () => this.#onDownload());
  readonly #changing = button('arrow-right', 'Move…', () => this.#ask('move'))
    .add(button('repeat', 'Replay…', () => this.#ask('replay')))
    .add(button('trash', 'Discard…', () => this.#ask('discard')));
  readonly #aside = part('detail', 'section').prop('hidden', true);
  readonly #reading = new LatestRequest();
  readonly #context: ViewContext;
  readonly #place: Place;
  readonly #actions: Actions;
  /** Undefined if its messages cannot be shown. */
  readonly #list: MessageList | undefined;
  #putForm: PutForm | undefined;
  #queue: QueueInfo;

  constructor(queue: QueueInfo, context: ViewContext) {
    this.#queue = queue;
    this.#context = context;
    this.#place = { connection: context.connection, queue: queue.name };
    this.#actions = new Actions(this.#place, context.panel, () => context.onChanged());
    const head = part('pane-head').append($('<h3>').text(queue.name), this.#facts, mayAct() ? this.#put : []);
    const panes = part('panes');
    this.element.append(head, panes);

    if (!mayAct()) {
      const why = 'That needs the permission amlen-mq.write. You can see the queues and their depths.';
      panes.append(placeholder('lock', 'You may not read messages', why));
    } else if (queue.type === 'remote') {
      panes.append(
        placeholder('share', 'Its messages are on another queue manager', 'You can put one from here.'),
      );
    } else {
      const list = (this.#list = this.#createList());
      const input = $('<input type="text" aria-label="Search the messages">');
      input.attr('placeholder', 'Search bodies, properties, ids and reasons');
      const search = searchBox(input, SEARCH_DELAY_MS, (text) => this.#load(text));
      head.after(part('tools').append(search, this.#download, this.#changing));
      panes.append(list.element);
    }
    panes.append(this.#aside);
    onEscape(panes, () => this.#closeAside());
    this.describe(queue);
    this.#load();
  }

  get name(): string {
    return this.#queue.name;
  }

  get hasSelection(): boolean {
    return this.#list?.rows.selection !== undefined;
  }

  describe(queue: QueueInfo): void {
    this.#queue = queue;
    const facts = [factsOf(queue), queue.description, queue.isState && STATE_NOTE]
      .filter(Boolean)
      .join(' · ');
    show(this.#facts.attr('title', facts), facts);
    this.enableActions();
  }

  refresh(): void {
    this.#load();
  }

  enableActions(): void {
    const { isBusy } = this.#context.panel;
    const isSelected = this.hasSelection && !isBusy;
    enableButtons(this.#download, isSelected);
    enableButtons(this.#changing, isSelected && !this.#queue.isState);
    enableButtons(this.#put, !this.#queue.isState);
  }

  focus(): void {
    if (this.#list) this.#list.focus();
    else this.#put.trigger('focus');
  }

  close(): void {
    this.#reading.abort();
    this.#list?.close();
    this.#actions.withdraw();
  }

  #createList(): MessageList {
    return new MessageList(this.#place, {
      onOpen: (message) => this.#open(message),
      onSelect: () => {
        this.#actions.withdraw();
        this.enableActions();
      },
      onDepth: (depth) => {
        this.describe({ ...this.#queue, depth });
        this.#context.onDepth(depth);
      },
    });
  }

  #load(search?: string): void {
    // The message that is open may have gone.
    if (!this.#putForm?.element[0]?.isConnected) this.#closeAside();
    this.#list?.load(search);
  }

  #ask(action: Action): void {
    const { selection, chosen } = this.#list?.rows ?? {};
    if (selection && chosen)
      void this.#actions.ask(action, selection, [...chosen.values()], this.#context.queueManager());
  }

  #onDownload(): void {
    const selection = this.#list?.rows.selection;
    if (selection) this.#actions.download(selection);
  }

  #open(message: MessageSummary): void {
    const { key, position } = message;
    const content = part('pane-scroll').append(loading('Reading the message…'));
    this.#showAside(`Message ${exactly(position)}`, content);
    this.#list?.rows.markOpen(key);
    const signal = this.#reading.begin();
    void callAdmin<MessageView>('queues/message', { query: { ...this.#place, key }, signal })
      .then(
        (view) => sectionsOf(view, () => this.#actions.downloadBody(message)),
        (error: unknown) => [failed('It cannot be read', error, () => this.#open(message))],
      )
      .then((sections) => signal.aborted || content.empty().append(sections));
  }

  #showPutForm(): void {
    this.#putForm ??= new PutForm(this.#place, () => this.#context.onChanged());
    this.#showAside('Put a test message', this.#putForm.element);
    this.#putForm.focus();
  }

  #showAside(title: string, content: JQuery): void {
    this.#closeAside();
    const close = iconButton('times', 'Close this pane', () => this.#closeAside());
    this.#aside.attr('aria-label', title).prop('hidden', false);
    this.#aside.append(part('pane-head').append($('<h4>').text(title), close), content);
  }

  /** False if it was closed. */
  #closeAside(): boolean {
    if (this.#aside.prop('hidden')) return false;
    if (this.#aside.is(':focus-within')) this.focus();
    this.#reading.abort();
    this.#list?.rows.markOpen(undefined);
    this.#putForm?.element.detach();
    this.#aside.empty().prop('hidden', true);
    return true;
  }
}
