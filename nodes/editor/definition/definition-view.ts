import { isError } from '../../../lib/rules/problem';
import type { Manage } from '../../../lib/settings/definition';
import { isVariable, type Reading, type Saved } from '../../../lib/settings/fields';
import { keysOf, labelOfValue, type AttributeTable, type Values } from '../../../lib/topology/attribute';
import type { Comparison } from '../../../lib/topology/comparison';
import { standing, standingOf, type Standing } from '../../../lib/topology/standing';
import { optionOf, type Form } from '../form';
import { presetConnection } from './adding';
import { LiveReading } from './live-reading';
import { showStanding } from './standing-view';

type Settings = Values & { connection: string; manage: Manage };

/** What tells a topic's dialog from an alias's. */
export interface DefinitionKind<S, Holdings> {
  noun: string;
  table: AttributeTable;
  /** Of the admin route that reads the holdings. */
  path: string;
  read: (saved: Saved) => Reading<S>;
  compare: (settings: S, holdings: Holdings) => Comparison;
  /** The objects that a user can start from, by the words that list them. */
  loadable: (holdings: Holdings) => Map<string, Partial<Values>>;
  mqsc: (settings: S) => string;
}

const CURES: Readonly<Record<Manage, string>> = {
  check: 'Choose Apply, or give an administrator the MQSC.',
  apply: 'It is applied when this node next starts: at a deploy that changes it, or a full one.',
  off: '',
};
const READING = standing('checking', { reason: 'Reading the queue manager', cure: '' });

/** The parts that the dialogs of `cluster-topic` and `mq-alias` share. */
export class DefinitionView<
  S extends Settings,
  Holdings extends { queueManager: string; isPartial: boolean },
> {
  /** Undefined until the queue manager is read, and while the form does not describe an object. */
  comparison: Comparison | undefined;
  readonly #live: LiveReading<Holdings>;
  #listed: Holdings | undefined;
  #isUnlocked = false;

  constructor(
    private readonly kind: DefinitionKind<S, Holdings>,
    private readonly form: Form,
    private readonly node: Saved,
  ) {
    const refresh = (): void => void form.root.trigger('change');
    this.#live = new LiveReading(kind.path, String(node.id), refresh);
    presetConnection(form);
    form.root.on('remove', () => this.#live.follow(''));
    form.part('read').on('click', () => {
      this.#live.read();
      refresh();
    });
    form.part('adopt').on('click', () => this.#load(this.comparison?.held));
    form.part('load').on('change', () => {
      const chosen = String(form.part('load').val());
      form.part('load').val('');
      this.#load(this.holdings && kind.loadable(this.holdings).get(chosen));
    });
    form.part('copy-mqsc').on('click', () => {
      RED.clipboard.copyText(`${form.part('mqsc').text()}\n`);
      form.part('copy-mqsc').text('Copied');
    });
    const unlock = $('<button type="button" class="red-ui-button red-ui-button-small">')
      .text(`Describe another ${kind.noun}`)
      .on('click', () => {
        this.#isUnlocked = true;
        refresh();
      });
    const lastFixed = form.input(keysOf(kind.table, 'fixed').at(-1) ?? '');
    lastFixed.after($('<div class="amlen-mq-hint" data-part="fixed">').append('<span>', ' ', unlock));
  }

  get holdings(): Holdings | undefined {
    return this.#live.holdings;
  }

  /** `queueManager` is the name that the connection gives. */
  update(settings: S, queueManager: string): void {
    const { form, kind } = this;
    const isLive = settings.manage !== 'off' && settings.connection !== '';
    this.#live.follow(isLive ? settings.connection : '');
    const holder = this.holdings?.queueManager || queueManager;

    const draft = { ...this.node, ...form.edits() };
    const errors = kind
      .read(draft)
      .problems.filter((problem) => isError(problem) && problem.field in kind.table);
    const hasVariables = errors.some(({ field }) => isVariable(draft[field]));
    this.comparison =
      this.holdings && errors.length === 0 ? kind.compare(settings, this.holdings) : undefined;

    showStanding(form, isLive ? this.#standing(settings, holder, hasVariables) : undefined, holder);
    this.#showLiveValues(isLive);
    this.#showLock(holder);
    this.#showLoadable(holder);
    const obstacle = hasVariables
      ? '* It depends on environment variables. Set them, and run: amlen-mq mqsc FLOWS'
      : '* Correct the errors above, and it is shown here.';
    this.#showMqsc(errors.length === 0 ? kind.mqsc(settings) : obstacle, errors.length === 0);
  }

  #standing({ manage }: S, queueManager: string, hasVariables: boolean): Standing {
    const { failure, holdings, deployed } = this.#live;
    if (failure) return standing('unknown', failure);
    if (!holdings) return READING;
    const isAsDeployed = Object.keys(this.form.edits()).length === 0;
    const knowsMore = hasVariables || ['blocked', 'faulty', 'unknown'].includes(deployed?.state ?? '');
    if (deployed && isAsDeployed && !this.node.changed && knowsMore) return deployed;
    if (!this.comparison) {
      const cure = hasVariables
        ? 'Only the deployed node can be compared, as it depends on environment variables.'
        : `Describe a new ${this.kind.noun}, or load one that it holds.`;
      return standing('off', { reason: `${queueManager} has been read`, cure });
    }
    const shown = standingOf(this.comparison, { queueManager, cure: CURES[manage] });
    if (shown.state !== 'missing' || !holdings.isPartial) return shown;
    return { ...shown, reason: `${shown.reason}, or this user may not see it` };
  }

  #load(values: Partial<Values> | undefined): void {
    if (!values) return;
    for (const key of keysOf(this.kind.table, 'fixed', 'settable'))
      this.form.input(key).val(values[key] ?? '');
    this.form.root.trigger('change');
  }

  #showLiveValues(isLive: boolean): void {
    const held = this.comparison?.held;
    const placeholder = held ? 'None' : isLive ? 'Not known' : 'Not read';
    for (const [key, attribute] of Object.entries(this.kind.table)) {
      const value = held?.[key] ?? '';
      const words = value && attribute.choices ? labelOfValue(attribute, value) : value;
      this.form.part(`live-${key}`).val(words).attr({ placeholder });
    }
  }

  /** Only what the dialog opened with is locked, so that typing never ends in a lock. */
  #showLock(holder: string): void {
    const fixed = keysOf(this.kind.table, 'fixed');
    const edits = this.form.edits();
    const { held, host } = this.comparison ?? {};
    const isHeld = !host && fixed.every((key) => held && !(key in edits) && held[key] === this.node[key]);
    const isLocked = isHeld && !this.#isUnlocked;
    for (const key of fixed) this.form.input(key).prop('readOnly', isLocked);
    const hint = this.form.part('fixed').toggle(isLocked || this.#isUnlocked);
    hint.children('button').toggle(isLocked);
    const { noun } = this.kind;
    hint
      .children('span')
      .text(
        isLocked
          ? `Fixed, as ${holder} holds this ${noun}.`
          : `The old ${noun} stays until an administrator deletes it.`,
      );
  }

  #showLoadable(holder: string): void {
    const list = this.form.part('load');
    if (this.#listed !== this.holdings) {
      this.#listed = this.holdings;
      const names = this.holdings ? [...this.kind.loadable(this.holdings).keys()].sort() : [];
      list.empty().append(names.map((name) => optionOf(name, name)));
      list.prepend(optionOf('', `An existing ${this.kind.noun} of ${holder}…`)).val('');
    }
    list.closest('.form-row').toggle(list.children().length > 1);
  }

  #showMqsc(text: string, isCommand: boolean): void {
    if (this.form.part('mqsc').text() === text) return;
    this.form.part('mqsc').text(text);
    this.form.part('copy-mqsc').text('Copy').prop('disabled', !isCommand);
  }
}
