import type { Figures, HeldMessage } from '../../../lib/metrics/figures';
import { MAX_RULES } from '../../../lib/rules/rule-types';
import { callAdmin } from '../admin-call';
import { canvasProblems } from '../canvas-problems';
import { button, part, show } from '../elements';
import { IMPORT_ACTION } from '../import/import-dialog';
import { browseButton } from '../queues/queue-browser';
import { whileEnabled } from '../register';
import { DeadLetterList } from './dead-letter-list';
import { DoubtDialog } from './doubt-dialog';
import { DoubtList } from './doubt-list';
import { DefinitionList, problemList } from './flow-lists';
import { HeldDialog } from './held-dialog';
import { LeftoverList } from './leftovers';
import { PointerAnchor } from './pointer-anchor';
import type { CardActions } from './rule-card';
import { RuleList } from './rule-list';
import { SavedDialog } from './saved-dialog';
import { SavedList } from './saved-list';
import { traceButton } from './trace-dialog';

const INTERVAL_MS = 1000;
const INTERVAL_AFTER_FAILURE_MS = 4000;
/** A call that takes longer fails, so that stale figures are not shown as live. */
const ANSWER_LIMIT_MS = 5000;

/** Gets the figures each second, one call at a time, and only while `element` can be seen. */
class Poller {
  #timer: number | undefined;
  #call: AbortController | undefined;
  #isInView = false;
  readonly #onResult: (result: Figures | Error) => void;

  constructor(element: HTMLElement, onResult: (result: Figures | Error) => void) {
    this.#onResult = onResult;
    new IntersectionObserver((entries) => {
      this.#isInView = entries.at(-1)?.isIntersecting === true;
      this.refresh();
    }).observe(element);
    document.addEventListener('visibilitychange', () => this.refresh());
  }

  /** Asks now. An answer still to come could be from before an action, so it is not used. */
  refresh(): void {
    window.clearTimeout(this.#timer);
    this.#call?.abort();
    if (this.#isInView && !document.hidden) void this.#ask();
  }

  async #ask(): Promise<void> {
    const { signal: replaced } = (this.#call = new AbortController());
    const signal = AbortSignal.any([replaced, AbortSignal.timeout(ANSWER_LIMIT_MS)]);
    const start = performance.now();
    const call = callAdmin<Figures>('figures', { query: { fresh: '' }, signal });
    const result = await call.catch((error: unknown) => error as Error);
    if (replaced.aborted) return;
    const interval =
      result instanceof Error
        ? INTERVAL_AFTER_FAILURE_MS
        : INTERVAL_MS - Math.min(performance.now() - start, INTERVAL_MS / 2);
    this.#timer = window.setTimeout(() => this.refresh(), interval);
    this.#onResult(result);
  }
}

const TAB = 'amlen-mq';
const SHOW_ACTION = 'amlen-mq:show-bridge-tab';
const NO_RULES =
  'No rule is deployed. Wire a mapping rule between an in-node and an out-node, or import your rules from Amlen.';

function report({ message }: Error): void {
  RED.notify($('<p>').text(message), { type: 'error' });
}

/** What runs now, and what is wrong with the flow on the canvas. */
class Sidebar implements CardActions {
  readonly element = part('sidebar');

  readonly #count = part('count', 'span');
  readonly #search = $('<input type="text" placeholder="Filter by name, state, topic or reason">');
  readonly #failure = part('failure', 'p').attr('role', 'alert').prop('hidden', true);
  readonly #empty = part('empty', 'p');
  readonly #live = part('live');
  readonly #lists = [
    new RuleList('Rules', 'rule', this, () => this.#show()),
    new RuleList('Other in-nodes', 'in-node', this, () => this.#show()),
  ];
  readonly #deadLetters = new DeadLetterList();
  readonly #doubts = new DoubtList((key) => this.#resolve(key));
  readonly #saved = new SavedList((key) => this.#inspectSaved(key));
  readonly #leftovers = new LeftoverList(() => this.#onDialogClosed());
  readonly #definitions = new DefinitionList();
  readonly #poller: Poller;
  readonly #anchor: PointerAnchor;
  #filter = '';
  #figures: Figures | undefined;
  #dialog: DoubtDialog | HeldDialog | SavedDialog | undefined;

  readonly #onDialogClosed = (): void => {
    this.#dialog = undefined;
    this.#poller.refresh();
  };

  constructor() {
    const importButton = button('sign-in', 'Import', () => RED.actions.invoke(IMPORT_ACTION));
    this.#live.append(
      [this.#doubts, this.#saved, this.#leftovers, this.#deadLetters, ...this.#lists, this.#definitions].map(
        ({ section }) => section.element,
      ),
      this.#empty,
    );
    const content = $('<div>').append(problemList().element, this.#live);
    const scroller = part('scroll').append(content);
    this.#anchor = new PointerAnchor(scroller, content);
    this.element.append(
      part('toolbar').append(
        this.#count,
        browseButton(),
        traceButton(),
        importButton.attr('title', 'Import rules from Amlen'),
      ),
      part('search').append(this.#search.attr('aria-label', 'Filter the rules')),
      this.#failure,
      this.#saved.alarm,
      scroller,
    );
    this.#search.searchBox({ delay: 100, change: () => this.#show() });
    canvasProblems.onChange(() => this.#showCount());
    const showResult = (result: Figures | Error): void => {
      if (result instanceof Error) return this.#showFailure(result.message);
      this.#figures = result;
      this.#showFailure('');
      this.#show();
    };
    this.#poller = new Poller(this.element[0] as HTMLElement, (result) =>
      this.#anchor.during(() => showResult(result)),
    );
  }

  async setPaused(rule: string, isPaused: boolean): Promise<void> {
    await callAdmin(isPaused ? 'pause' : 'resume', { body: { rule } });
    this.#poller.refresh();
  }

  inspect(key: string): void {
    callAdmin<HeldMessage>('held', { query: { key } }).then((held) => {
      this.#dialog ??= new HeldDialog(held, this.#onDialogClosed, () => this.#poller.refresh());
    }, report);
  }

  #inspectSaved(key: string): void {
    const figures = this.#figures;
    const set = figures?.saved.sets.find((each) => each.key === key);
    if (figures && set) this.#dialog ??= new SavedDialog(set, figures, this.#onDialogClosed);
  }

  #resolve(key: string): void {
    const doubt = this.#figures?.inDoubt.find((each) => each.key === key);
    if (doubt) this.#dialog ??= new DoubtDialog(doubt, this.#onDialogClosed);
  }

  #show(): void {
    const figures = this.#figures;
    if (!figures) return;
    const search = String(this.#search.val()).trim().toLowerCase();
    const matches = (texts: string[]): boolean => texts.some((text) => text.toLowerCase().includes(search));
    for (const list of this.#lists) list.update(figures, matches, search !== this.#filter);
    this.#filter = search;
    this.#saved.update(figures, matches);
    this.#deadLetters.update(figures.deadLetterQueues, matches);
    this.#doubts.update(figures.inDoubt, matches);
    this.#leftovers.update(figures.leftovers, matches);
    this.#definitions.update(figures.definitions, matches);
    const hasMatch = this.#live.find('.amlen-mq-card:not([hidden])').length > 0;
    show(this.#empty, figures.rules.length === 0 ? NO_RULES : hasMatch ? '' : 'Nothing matches the filter.');
    this.#showCount();
    this.#dialog?.review(figures);
  }

  #showCount(): void {
    if (!this.#figures) return;
    const [deployed, drawn] = [this.#figures.ruleCount, canvasProblems.ruleCount];
    const onCanvas = drawn === deployed ? '' : `, ${drawn} on the canvas`;
    show(this.#count, `${deployed} of ${MAX_RULES} rules${onCanvas}`);
    this.#count.toggleClass('amlen-mq-error', Math.max(deployed, drawn) > MAX_RULES);
  }

  #showFailure(message: string): void {
    show(this.#failure, message && `The figures are not live. ${message}`);
    this.#live.toggleClass('amlen-mq-stale', message !== '');
  }
}

export function addSidebar(): void {
  whileEnabled(() => {
    RED.sidebar.addTab({
      id: TAB,
      label: 'bridge',
      name: 'Amlen and MQ bridge',
      iconClass: 'fa fa-exchange',
      content: new Sidebar().element,
      enableOnEdit: true,
      action: SHOW_ACTION,
    });
    RED.actions.add(SHOW_ACTION, () => RED.sidebar.show(TAB));
    return () => {
      RED.sidebar.removeTab(TAB);
      RED.actions.remove(SHOW_ACTION);
    };
  });
}
