import { quote } from '../../../lib/common/diagnostics';
import type { Assumption } from '../../../lib/exactly-once/resolve';
import type { DoubtFigures, Figures, Resolution } from '../../../lib/metrics/figures';
import { callAdmin } from '../admin-call';
import { part } from '../elements';
import { ActionDialog, tableOf } from './action-dialog';
import { exactly, plural, timeText } from './numbers';

const RECORD_FILE = 'amlen-mq-resolutions.jsonl';

const SAFE = 'This is the safe choice: it may arrive twice, but is not lost.';

const ASSUMPTIONS: Partial<Record<DoubtFigures['role'], Record<Assumption, string>>> = {
  'from-native': {
    undelivered: `Undelivered, so Amlen gives the batch again. ${SAFE}`,
    delivered: 'Delivered, so Amlen drops the batch. It is lost unless it is at its destination on MQ.',
  },
  'to-native': {
    undelivered: `Undelivered, so Amlen passes the batch on. ${SAFE}`,
    delivered: 'Delivered, so Amlen drops the batch. It is lost unless it is still at its source on MQ.',
  },
};

const BRANCHES =
  "Its prepared branches on Amlen are committed or rolled back, as its state says. One that Amlen's administrator has decided stays so. No other client's branch is touched.";
const OUTBOX =
  'Messages that have left their source, and may not have arrived, are listed under Saved messages. If the state no longer has them, they cannot be saved.';

const STEPS_BY_ROLE: Record<DoubtFigures['role'], string[]> = {
  'from-native': [BRANCHES],
  'to-native': [BRANCHES],
  'from-mqtt': [
    'It forgets which QoS 2 messages it has committed. Those that the broker sends again arrive twice.',
  ],
  'to-mqtt': ['The broker is told to pass on what it has received, and that session is ended.', OUTBOX],
  'to-mq': [OUTBOX, "Its state on the destination's queue manager is removed too."],
  local: [],
};

const listOf = (items: readonly string[], tag: string): JQuery =>
  part('steps', tag).append(items.map((text) => $('<li>').text(text)));

function stepsOf({ role, stateQueue, isGone }: DoubtFigures): string[] {
  return [
    `A copy of its state is written to ${RECORD_FILE}, with your user name.`,
    ...STEPS_BY_ROLE[role],
    `Its state is removed from ${stateQueue}, with any idempotency keys. Other rules' states stay.`,
    isGone
      ? 'Node-RED forgets it. A server that cannot be reached is left as it is, with any branch or message there.'
      : 'The rule starts afresh within 15 s. Both servers must be up for all this.',
  ];
}

function warningOf({ isOutage, code }: DoubtFigures): string {
  if (isOutage)
    return 'This is an outage, so leave it. It ends by itself once both servers are back, with nothing lost or repeated. Resolve it only if a server is gone for good.';
  if (code === 'STATE_LOCKED')
    return 'A lock ends by itself when MQ ends the old connection, so leave it. Resolving a state that is only locked can repeat messages.';
  return 'Resolving can repeat or lose messages, so try the cure first. A doubt that is only an outage ends by itself, and should be left.';
}

function choiceOf(assumptions: Record<Assumption, string>): JQuery {
  const options = Object.entries(assumptions).map(([value, words]) =>
    $('<label>').append(
      $('<input type="radio" name="amlen-mq-assume">')
        .val(value)
        .prop('checked', value === 'undelivered'),
      $('<span>').text(words),
    ),
  );
  const legend = $('<legend>').text('If its state cannot tell, treat a prepared batch as:');
  return part('assume', 'fieldset').append(legend, options);
}

function findingsOf({ role, stateQueue }: DoubtFigures, resolution: Resolution): string[] {
  const { removed, branches, saved, skipped, wasWhole, isLocked } = resolution;
  const ofBranches = branches.map(
    ({ xid, decision, isAssumed }) =>
      `Amlen was told to ${decision === 'commit' ? 'commit' : 'roll back'} the branch ${xid}, as ${isAssumed ? 'you assumed' : 'the state says'}.`,
  );
  const hasOutbox = STEPS_BY_ROLE[role].includes(OUTBOX);
  return [
    `Removed ${plural(removed, 'message')} from ${stateQueue}.`,
    ...ofBranches,
    role.endsWith('native') && branches.length === 0 && 'No prepared branch was found.',
    saved > 0 &&
      `Saved ${plural(saved, 'message')}. Check at the destination, and then send or discard them under Saved messages.`,
    isLocked &&
      'The state could not be seen. If MQ frees it within 7 days, its last batch is listed under Saved messages.',
    hasOutbox &&
      !wasWhole &&
      !isLocked &&
      'The state was not whole, so its last batch may be lost. Check at the destination.',
    ...skipped.map((reason) => `A server was left as it is: ${reason}.`),
    `The record is in ${RECORD_FILE}, in Node-RED's user directory.`,
  ].filter((line) => line !== false);
}

/** Says what resolving will do, does it, and then says what was found. */
export class DoubtDialog {
  readonly #dialog: ActionDialog;
  readonly #doubt: DoubtFigures;
  readonly #content = part('resolution');

  constructor(doubt: DoubtFigures, onClose: () => void) {
    this.#doubt = doubt;
    const { rule, role, stateQueue, queueManager, otherServer, since, count, reason, cure } = doubt;
    const assumptions = ASSUMPTIONS[role];
    this.#content.append(
      tableOf([
        ['State queue', `${stateQueue} on ${queueManager}`],
        ...(otherServer ? [['Other server', otherServer] as const] : []),
        ['In doubt since', timeText(since)],
        ['Messages', count === undefined ? 'Not known' : exactly(count)],
        ['Reason', reason],
        ['Cure', cure],
      ]),
      part('caution', 'p').text(warningOf(doubt)),
      $('<p>').text('If you resolve it:'),
      listOf(stepsOf(doubt), 'ol'),
      assumptions ? choiceOf(assumptions) : [],
    );
    this.#dialog = new ActionDialog({
      title: `Resolve the work in doubt of ${quote(rule)}`,
      content: [this.#content],
      actions: { Resolve: () => void this.#dialog.run(() => this.#resolve()) },
      onClose,
    });
    this.#dialog.focusClose();
  }

  review({ inDoubt }: Figures): void {
    const { key, since } = this.#doubt;
    if (!inDoubt.some((doubt) => doubt.key === key && doubt.since === since))
      this.#dialog.markGone('This work is no longer in doubt.');
  }

  async #resolve(): Promise<void> {
    const { key, since, rule } = this.#doubt;
    const assume = this.#content.find(':checked').val();
    const resolution = await callAdmin<Resolution>('in-doubt/resolve', { body: { key, since, assume } });
    const report = [
      $('<p role="status">').text(`The work in doubt of ${quote(rule)} is resolved.`),
      listOf(findingsOf(this.#doubt, resolution), 'ul'),
    ];
    this.#content.empty().append(report);
    this.#dialog.markDone(this.#content);
  }
}
