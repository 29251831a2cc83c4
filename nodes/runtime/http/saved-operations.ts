import path from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isError, quote } from '../../../lib/common/diagnostics';
import { isRecord } from '../../../lib/common/records';
import { canStart, type Plan, type PlannedRule } from '../../../lib/config/plan';
import { isInService } from '../../../lib/config/schemas/mapping-rule';
import { describeNode, neighboursOf } from '../../../lib/config/wiring';
import type { SavedPage } from '../../../lib/metrics/figures';
import { describeSaved } from '../../../lib/metrics/held-message';
import { checkEnd } from '../../../lib/rules/names';
import { takes } from '../../../lib/rules/routing';
import type { SavedFile } from '../../../lib/state/saved/file';
import { ownerOf, type Destination, type Recipient, type SavedSet } from '../../../lib/state/saved/label';
import { recordOfLine } from '../../../lib/state/saved/records';
import type { SavedStore } from '../../../lib/state/saved/store';
import { orConflict, type ActionLog, type User } from './operations';
import { HttpError } from './route-support';

const PAGE_SIZE = 20;

const describeOwner = ({ kind, name }: SavedSet['owner']): string => `${kind} ${quote(name)}`;
const describeSet = ({ count, owner, cause }: SavedSet): string =>
  `the ${count} saved messages of ${describeOwner(owner)} (${cause})`;

function destinationFor({ side, ...owner }: Recipient, given: unknown): Destination | undefined {
  if (given === undefined) return undefined;
  if (!side)
    throw new HttpError(
      400,
      'INVALID_ARGUMENT',
      `The ${describeOwner(owner)} takes no destination`,
      'Leave it out, or pick an out-node.',
    );
  const { kind, name } = isRecord(given) ? given : {};
  if ((kind !== 'topic' && kind !== 'queue') || typeof name !== 'string')
    throw new HttpError(
      400,
      'INVALID_ARGUMENT',
      'The destination is not understood',
      'Give { "kind": "topic" or "queue", "name" }.',
    );
  const flaw = checkEnd(name, { side, kind }, 'destination');
  if (flaw && isError(flaw))
    throw new HttpError(400, 'DESTINATION_INVALID', 'The destination is not valid', `It ${flaw.message}`);
  return { kind, name };
}

const LINES_PER_TURN = 500;
const TO_OUT_NODE = 'them to an out-node, and name the destination.';

function whyRuleTakesNone({ node, settings, readers }: PlannedRule, plan: Plan): [string, string] {
  if (!isInService(settings))
    return settings.standby
      ? ['it is on standby', 'Clear Standby on the rule, and deploy.']
      : ['it is not enabled', 'Enable the rule, and deploy.'];
  if (readers.length > 0) return ['its in-node does not read for it', 'See the status of that node.'];
  const feeder = plan.graph.upstream(node.id).find(({ id }) => plan.readers.has(id));
  return feeder
    ? [
        'it takes only what the nodes before it give it',
        `Send them to ${describeNode(feeder)}, which feeds it.`,
      ]
    : ['no in-node reads for it', `Send ${TO_OUT_NODE}`];
}

/** For a node id, or a rule's name, that is not among the recipients. */
function whyNoRecipient(to: string, plan: Plan): HttpError {
  const rule = plan.rules.get(to) ?? [...plan.rules.values()].find(({ settings }) => settings.name === to);
  const planned =
    rule ?? plan.readers.get(to) ?? plan.writers.get(to) ?? plan.duplicates.get(to) ?? plan.requests.get(to);
  if (!planned) {
    const cure = 'Give the node id of a running rule, in-node or out-node, or the name of such a rule.';
    return new HttpError(
      404,
      'NO_SUCH_RECIPIENT',
      `Nothing called ${quote(to)} can take saved messages`,
      cure,
    );
  }
  const because = (reason: string, cure: string): HttpError =>
    new HttpError(
      409,
      'RECIPIENT_NOT_RUNNING',
      `The ${describeNode(planned.node)} cannot take saved messages, because ${reason}`,
      cure,
    );
  if (planned.node.disabled) return because('it is disabled', 'Enable it, and deploy.');
  if (rule && canStart(rule)) return because(...whyRuleTakesNone(rule, plan));
  if (canStart(planned) && plan.readers.get(to)?.settings.kind === 'rules')
    return because('it only reads for its rules', 'Send them to one of those.');
  return because('it has not started', 'Correct what its status says, and deploy.');
}

/** The rules that must take what this recipient is sent. None if any other node may. */
function rulesAt(id: string, plan: Plan): PlannedRule[] {
  const reader = plan.readers.get(id);
  const first = reader ? neighboursOf(plan.graph, reader.node).map((node) => node.id) : [id];
  const rules = first.flatMap((each) => plan.rules.get(each) ?? []);
  return rules.length === first.length ? rules : [];
}

/** Throws an HttpError if no rule would match any of the messages, so that all would only be listed again. */
async function checkMatch(files: readonly SavedFile[], id: string, plan: Plan): Promise<void> {
  const rules = rulesAt(id, plan);
  if (rules.length === 0) return;
  let count = 0;
  for (const file of files) {
    for (const { text } of file.lines()) {
      const { message, extras } = recordOfLine(text);
      const topic = extras && Object.hasOwn(extras, 'topic') ? extras.topic : message.origin?.name;
      if (typeof topic === 'string' && rules.some(({ mapping }) => mapping && takes(mapping, topic))) return;
      if (++count % LINES_PER_TURN === 0) await nextTurn();
    }
  }
  const sources = rules.map(({ settings }) => quote(settings.source)).join(' or ');
  throw new HttpError(
    409,
    'NO_MATCHING_RULE',
    `None of these messages came from ${sources}, so no rule there would take them`,
    `Pick a rule whose source they came from. Or send ${TO_OUT_NODE}`,
  );
}

/** What an operator does with saved messages. Each action is logged with its user, or throws an HttpError. */
export class SavedOperations {
  readonly #store: SavedStore;
  readonly #log: ActionLog;
  readonly #plan: () => Plan;

  constructor(store: SavedStore, log: ActionLog, plan: () => Plan) {
    this.#store = store;
    this.#log = log;
    this.#plan = plan;
  }

  /** `from` is the `next` of an earlier page. */
  show(key: string, from: string, user: User): SavedPage {
    this.#log('info', user, `read a page of ${describeSet(this.#set(key))}`);
    const [, name, offset] = /^(.+):(\d+)$/.exec(from) ?? [];
    const files = this.#store.filesOf(key);
    const first = files.findIndex(({ stem }) => path.basename(stem) === name);
    const messages: SavedPage['messages'] = [];
    for (const file of files.slice(Math.max(first, 0))) {
      for (const line of file.lines(file === files[first] ? Number(offset) : undefined)) {
        if (messages.length === PAGE_SIZE)
          return { messages, next: `${path.basename(file.stem)}:${line.offset}` };
        messages.push(describeSaved(recordOfLine(line.text)));
      }
    }
    return { messages };
  }

  download(key: string, user: User): Iterable<string> {
    const set = this.#set(key);
    this.#log('info', user, `downloaded ${describeSet(set)}`);
    const files = this.#store.filesOf(key);
    return (function* lines(): Generator<string> {
      let count = 0;
      for (const file of files) {
        for (const { text } of file.lines()) {
          count++;
          yield `${text}\n`;
        }
      }
      // A part must not pass for the whole. Those that are due are expected to go.
      if (count < set.count && !set.isDue) throw new Error('the messages were sent or discarded meanwhile');
    })();
  }

  async send(key: string, to: string, given: unknown, user: User): Promise<void> {
    this.#set(key);
    const { recipients } = this.#store.figures();
    const recipient =
      recipients.find(({ id }) => id === to) ??
      recipients.find(({ kind, name }) => kind === 'rule' && name === to);
    if (!recipient) throw whyNoRecipient(to, this.#plan());
    const destination = destinationFor(recipient, given);
    await checkMatch(this.#store.filesOf(key), recipient.id, this.#plan());
    // That can take a while.
    const set = this.#set(key);
    const label = {
      owner: ownerOf(recipient),
      cause: 'an operator sent them here',
      isDue: true,
      isSent: true,
      destination,
    };
    await orConflict(this.#store.relabel(this.#store.filesOf(key), label));
    const where = destination ? `, for the ${destination.kind} ${quote(destination.name)}` : '';
    this.#log('warn', user, `sent ${describeSet(set)} to ${describeOwner(recipient)}${where}`);
  }

  /** `shown` is how many the operator saw, so that none is discarded unseen. */
  async discard(key: string, shown: unknown, user: User): Promise<void> {
    const set = this.#set(key);
    if (typeof shown !== 'number')
      throw new HttpError(
        400,
        'MISSING_ARGUMENT',
        'The request has no "count"',
        'Give the count from "saved" in amlen-mq/figures.',
      );
    if (set.count > shown)
      throw new HttpError(
        409,
        'SAVED_COUNT_CHANGED',
        `There are ${set.count} messages now, so nothing was done`,
        'Look at them again.',
      );
    await orConflict(this.#store.discard(this.#store.filesOf(key)));
    this.#log('warn', user, `discarded ${describeSet(set)}`);
  }

  #set(key: string): SavedSet {
    const set = this.#store.figures().sets.find((each) => each.key === key);
    if (set) return set;
    throw new HttpError(
      409,
      'NO_SUCH_SAVED_MESSAGES',
      'Those messages are no longer saved, so nothing was done',
      'Look at the list again.',
    );
  }
}
