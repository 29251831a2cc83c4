import { textOf } from '../../../lib/common/errors';
import { capitalised } from '../../../lib/common/words';
import { capabilitiesOf } from '../../../lib/config/capabilities';
import type { Plan, PlannedEnd } from '../../../lib/config/plan';
import type { OutSettings } from '../../../lib/config/schemas/out-node';
import type { Figures, SavedPage, ShownMessage } from '../../../lib/metrics/figures';
import { describeEnd } from '../../../lib/rules/rule-types';
import type { Destination, Recipient, SavedSet } from '../../../lib/state/saved/label';
import { callAdmin, fetchAdminFile } from '../admin-call';
import { button, enableButtons, icon, namePartOf, part, saveFile, show } from '../elements';
import { editorNodeOf, flows } from '../flows';
import { optionOf } from '../form';
import { NameList, namesForEnd } from '../queues/name-list';
import { ActionDialog, tableOf, viewOf } from './action-dialog';
import { exactly, plural, sizeText, timeText } from './numbers';
import { amountOf, causeOf, describeOwner, progressOf } from './saved-list';

/** More than a row can show. */
const EXCERPT_LENGTH = 200;

/** Where a page starts: for the runtime, and as the number of its first message. */
interface Start {
  from: string;
  number: number;
}

function rowOf(message: ShownMessage, number: number): JQuery {
  const { origin, size, preview, why } = message;
  const summary = $('<summary>').append(
    icon('angle-down'),
    part('muted', 'span').text(exactly(number)),
    part('origin', 'span').attr('title', origin).text(origin),
    part('excerpt', 'span').text(preview.text.slice(0, EXCERPT_LENGTH)),
    part('muted', 'span').text(sizeText(size)),
    why ? part('why', 'span').text(capitalised(why)) : [],
  );
  return part('message', 'details').append(summary, viewOf(message));
}

/** The messages of one saved set, a page at a time. */
class SavedPages {
  readonly element = part('pages');
  readonly #rows = part('messages');
  readonly #place = part('place', 'span').attr('aria-live', 'polite');
  readonly #failure = part('error', 'p').prop('hidden', true);
  readonly #previous = button('angle-left', 'Previous', () => this.#turnTo(this.#starts.slice(0, -1)));
  readonly #next = button('angle-right', 'Next', () =>
    this.#turnTo(this.#starts.concat(this.#following ?? [])),
  );
  /** Of each page up to the one that is shown. The runtime reads only forwards. */
  #starts: Start[] = [];
  #following: Start | undefined;
  #isTurning = false;
  readonly #key: string;
  readonly #onShown: () => void;

  constructor(key: string, onShown: () => void) {
    this.#key = key;
    this.#onShown = onShown;
    const pager = part('row').append(this.#place, this.#previous, this.#next);
    this.element.append(pager, this.#failure, this.#rows);
    enableButtons(this.#previous.add(this.#next), false);
    this.#turnTo([{ from: '', number: 1 }]);
  }

  #turnTo(starts: Start[]): void {
    const start = starts.at(-1);
    if (!start || this.#isTurning) return;
    this.#isTurning = true;
    callAdmin<SavedPage>('saved', { query: { key: this.#key, from: start.from } })
      .finally(() => (this.#isTurning = false))
      .then(
        (page) => this.#show(page, starts, start.number),
        (error: unknown) => show(this.#failure, `The messages cannot be shown. ${textOf(error)}`),
      );
  }

  #show({ messages, next }: SavedPage, starts: Start[], first: number): void {
    const after = first + messages.length;
    this.#starts = starts;
    this.#following = next === undefined ? undefined : { from: next, number: after };
    this.#rows.empty().append(messages.map((message, index) => rowOf(message, first + index)));
    this.#rows.scrollTop(0);
    show(this.#place, messages.length > 0 ? `${exactly(first)} to ${exactly(after - 1)}` : 'No more');
    show(this.#failure, '');
    enableButtons(this.#previous, starts.length > 1);
    enableButtons(this.#next, next !== undefined);
    this.#onShown();
  }
}

/**
 * True if a message that is given to this node can reach a topic whose server may not say whether anyone
 * subscribes. `kind` is that of a destination which replaces an out-node's own.
 */
function mayReachNoSubscriber(plan: Plan, id: string, kind?: 'topic' | 'queue'): boolean {
  const reached = plan.graph.downstream([id]);
  const isTopic = (writer: PlannedEnd<OutSettings>): boolean => {
    const chosen = kind ?? writer.settings.kind;
    if (chosen !== 'rule') return chosen === 'topic';
    const rules = [...plan.rules.values()].filter(({ writers }) => writers.includes(writer));
    const passed = rules.filter(({ node }) => reached.includes(node));
    return (passed.length > 0 ? passed : rules).some(({ mapping }) => mapping?.type.to.kind !== 'queue');
  };
  return reached
    .flatMap((node) => plan.writers.get(node.id) ?? [])
    .some((writer) => isTopic(writer) && !capabilitiesOf(writer).confirmsSubscriber);
}

const KINDS = ['queue', 'topic'] as const;
const OWN = 'own';
const NO_SUBSCRIBER_RISK =
  'Only an MQTT 5 broker says when a topic has no subscriber. Any other server then discards the messages for good. Send them all the same.';

/** A node without a name is known to the runtime only by its id. */
function labelOf({ id, name }: Recipient, { rules }: Figures): string {
  const rule = rules.find((each) => each.id === id && each.kind === 'rule');
  if (rule) return `${name}: ${rule.source} → ${rule.destination}`;
  const node = name === id && editorNodeOf(id);
  return node ? `${RED.utils.getNodeLabel(node, node.type)} (${id})` : name;
}

function hintFor({ kind, side }: Recipient): string {
  if (side) return 'Those that the destination refuses are listed again.';
  if (kind === 'mq-request') return 'Each is put as a new request, unless it has its reply already.';
  return kind === 'rule'
    ? 'They go before newer messages. Those that the rule cannot map stay listed.'
    : 'They go before newer messages, through the flow that follows it.';
}

/** The fields that say where saved messages are to be sent. */
class RecipientPicker {
  readonly fields: JQuery[];
  readonly #recipients: readonly Recipient[];
  readonly #to = $('<select required aria-label="Send to">');
  readonly #kind = $('<select aria-label="Kind of destination">');
  readonly #name = $('<input type="text" spellcheck="false" aria-label="Destination">');
  readonly #destination = part('row').append(this.#kind, this.#name);
  readonly #hint = part('muted', 'p');
  readonly #namesPlace = $('<div>');
  readonly #names = new NameList(this.#name, this.#namesPlace);
  readonly #consent = $('<input type="checkbox">').css({ width: 'auto', margin: '0 6px 0 0' });
  readonly #risk = $('<p>').append($('<label>').append(this.#consent, $('<span>').text(NO_SUBSCRIBER_RISK)));
  readonly #owner: string;

  /** `owner` is the id of whoever has the messages now. */
  constructor(figures: Figures, owner: string) {
    this.#owner = owner;
    this.#recipients = figures.saved.recipients;
    const options = this.#recipients
      .map((recipient) => ({ ...recipient, label: labelOf(recipient, figures) }))
      .sort((one, other) => one.label.localeCompare(other.label, undefined, { numeric: true }));
    const groups = [...new Set(options.map(({ kind }) => kind))].sort().map((label) => {
      const members = options.filter(({ kind }) => kind === label);
      return $('<optgroup>', { label }).append(members.map((each) => optionOf(each.id, each.label)));
    });
    this.#to.append(optionOf('', 'Choose…'), groups).on('change', () => this.#offerKinds());
    this.#kind.on('change', () => this.#refresh());
    this.fields = [part('row').append(this.#to), this.#destination, this.#namesPlace, this.#hint, this.#risk];
    this.#refresh();
  }

  get recipient(): Recipient | undefined {
    return this.#recipients.find(({ id }) => id === this.#to.val());
  }

  get destination(): Destination | undefined {
    const kind = this.#chosenKind;
    return kind && { kind, name: String(this.#name.val()) };
  }

  get #chosenKind(): Destination['kind'] | undefined {
    return KINDS.find((kind) => kind === this.#kind.val());
  }

  #offerKinds(): void {
    const { id = '', side } = this.recipient ?? {};
    this.#kind.empty();
    if (side) {
      // A node that sends where a rule says has no destination for messages that no rule has mapped.
      const hasOwn = id === this.#owner || flows.deployed.writers.get(id)?.settings.kind !== 'rule';
      const kinds = side === 'mq' ? KINDS : KINDS.toReversed();
      this.#kind.append(
        hasOwn ? optionOf(OWN, "The node's destination") : [],
        kinds.map((kind) => optionOf(kind, describeEnd({ side, kind }))),
      );
    }
    this.#refresh();
  }

  #refresh(): void {
    const [recipient, kind] = [this.recipient, this.#chosenKind];
    this.#destination.prop('hidden', !recipient?.side);
    const placeholder = kind === 'queue' ? 'Queue name' : 'Topic';
    this.#name.prop({ hidden: !kind, required: !!kind, placeholder });
    show(this.#hint, recipient ? hintFor(recipient) : '');
    const [node = ''] = recipient?.id.split('/') ?? [];
    this.#names.offer(kind && namesForEnd(flows.deployed.writers.get(node)?.server ?? '', kind, 'write'));
    const isRisky = recipient !== undefined && mayReachNoSubscriber(flows.deployed, node, kind);
    this.#risk.prop('hidden', !isRisky);
    this.#consent.prop({ required: isRisky, checked: false });
  }
}

const NO_RECIPIENT = 'No rule, in-node or out-node is running. Deploy one, then send the messages to it.';

/** Shows the messages that one owner has saved for one cause. Each action is on all of them. */
export class SavedDialog {
  readonly #dialog: ActionDialog;
  readonly #summary = tableOf(['Saved', 'Since', 'Cause', 'Now'].map((name) => [name, '']));
  readonly #downloading = part('downloading', 'p').attr('role', 'status').prop('hidden', true);
  readonly #closed = new AbortController();
  #set: SavedSet;
  #figures: Figures;

  constructor(set: SavedSet, figures: Figures, onClose: () => void) {
    this.#set = set;
    this.#figures = figures;
    const pages = new SavedPages(set.key, () => this.#dialog.centre());
    this.#dialog = new ActionDialog({
      title: `The saved messages of ${describeOwner(set.owner)}`,
      content: [this.#summary, pages.element, this.#downloading],
      actions: {
        Download: () => void this.#dialog.run(() => this.#download()),
        'Discard…': () => this.#askToDiscard(),
        'Send…': () => this.#askToSend(),
      },
      onClose: () => {
        this.#closed.abort();
        onClose();
      },
    });
    this.review(figures);
  }

  review(figures: Figures): void {
    const set = figures.saved.sets.find(({ key }) => key === this.#set.key);
    if (!set)
      return this.#dialog.markGone('These messages have been delivered, sent elsewhere or discarded.');
    [this.#set, this.#figures] = [set, figures];
    const texts = [amountOf(set), timeText(set.savedAt), causeOf(set), progressOf(set, figures).words];
    this.#summary.children('dd').each((index, value) => show($(value), texts[index] ?? ''));
  }

  /** The runtime refuses if there are more by then than the question states. */
  #askToDiscard(): void {
    const { key, count, owner } = this.#set;
    const what = `${plural(count, 'saved message')} of ${describeOwner(owner)}`;
    const discard = (): Promise<unknown> => callAdmin('saved/discard', { body: { key, count } });
    this.#dialog.ask({
      words: `Discard ${what}? That cannot be undone, and the log will say who did it.`,
      yes: 'Discard for good',
      onYes: () => this.#dialog.finishWith(discard, `Discarded ${what}.`),
    });
  }

  #askToSend(): void {
    if (this.#figures.saved.recipients.length === 0) return this.#dialog.refuse(NO_RECIPIENT);
    const { key, count, owner } = this.#set;
    const picker = new RecipientPicker(this.#figures, owner.id);
    this.#dialog.ask({
      words: `Send ${plural(count, 'message')} to a running rule, in-node or out-node.`,
      fields: picker.fields,
      yes: 'Send',
      onYes: () => {
        const { recipient, destination } = picker;
        if (!recipient) return;
        this.#dialog.finishWith(
          () => callAdmin('saved/send', { body: { key, to: recipient.id, destination } }),
          `The messages now belong to ${describeOwner(recipient)}. They stay listed until it has delivered them.`,
        );
      },
    });
  }

  /** Closing the dialog cancels it. */
  async #download(): Promise<void> {
    const { key, owner, savedAt } = this.#set;
    const { signal } = this.#closed;
    const onProgress = (bytes: number): void =>
      show(this.#downloading, `Downloading: ${sizeText(bytes)} so far. Close gives it up.`);
    onProgress(0);
    try {
      const content = await fetchAdminFile('saved/data', { key }, { signal, onProgress });
      const time = new Date(savedAt).toISOString().replace(/[-:]|\.\d+/g, '');
      saveFile(`${namePartOf(owner.name)}-${time}.jsonl`, content);
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      show(this.#downloading, '');
    }
  }
}
