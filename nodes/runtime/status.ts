import { isError, quote, type FieldProblem } from '../../lib/common/diagnostics';
import { describe, Fault, type Explanation } from '../../lib/common/errors';
import { oneLine } from '../../lib/common/words';
import type { Guarantee } from '../../lib/config/guarantee';
import { isSameHealth, STATES, type Counter, type Health, type State } from '../../lib/engine/health';
import { describeDelivery, SENT_FROM_SAVED, type Lowered } from '../../lib/metrics/delivery';
import type { DeliveryFigures } from '../../lib/metrics/figures';
import type { RedNode } from './red';
import { StallLog } from './stall-log';
import { LOOKS } from './state-looks';

/** The states that are logged when they begin and when they end. */
const STALLS: readonly State[] = ['degraded', 'waiting', 'held'];
const COUNT_REFRESH_MS = 1000;
const OWN = 'own';
const DROPPING =
  'QoS 0 messages arrive faster than they are delivered, and no more can be saved, so some are dropped; the status counts them. Make room for saved messages, or publish at QoS 1.';

/** What a health report is about. */
interface Subject {
  rule?: string;
  destination?: string;
  /** The id of the configuration node that it concerns. */
  server?: string;
  /** The message that holds the rule, and the code of why it is undeliverable. */
  held?: { name: string; code: string };
}

/** Something to show beside the state. */
export interface Note {
  text: string;
  /** More fields for status nodes. */
  details?: object;
  /** Logged when it appears or changes. */
  warning?: string;
}

/** A line for the log. It ends with the code, by which the manual lists each error. */
export function logLine(what: string, why: Explanation): string {
  return oneLine(`${what}: ${describe(why)} [${why.code}]`);
}

/** The first error gives the code and the reason. Any others follow its cure. */
export function invalidity(problems: readonly FieldProblem[]): Health | undefined {
  const [first, ...others] = problems.filter(isError);
  if (!first) return undefined;
  const rest = others.map(({ message }) => ` ${message}`).join('');
  const { code, reason, cure } = first;
  return { state: 'invalid', fault: new Fault('config', code, reason, cure + rest) };
}

function deliveryText({ delivery, whyAtLeastOnce }: DeliveryFigures): string {
  if (delivery === 'at-least-once') return 'at least once';
  if (whyAtLeastOnce?.code === SENT_FROM_SAVED.code) return 'exactly once except for saved messages';
  return whyAtLeastOnce ? 'exactly once only at QoS 2' : 'exactly once';
}

/** A node's status and log lines. It shows the worst health among its parts, and logs only changes. */
export class StatusReporter {
  readonly #node: RedNode;
  readonly #stallLog: StallLog;
  readonly #parts = new Map<string, Health & Subject>();
  readonly #notes = new Map<string, Note>();
  readonly #counts: Partial<Record<Counter, number>> = {};
  #loweredSaved = 0;
  #subject: Subject = {};
  #guarantee: Guarantee | undefined;
  #sandbox = false;
  #warnings = '';
  #shown = '';
  #refresh: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(node: RedNode) {
    this.#node = node;
    this.#stallLog = new StallLog(node);
  }

  /** The worst of its parts, leaving out those about these servers. Undefined until `describe` is called. */
  worst(except: readonly string[] = []): (Health & Subject) | undefined {
    if (!this.#parts.has(OWN)) return undefined;
    const rank = ({ state }: Health): number => STATES.indexOf(state);
    return [...this.#parts.values()]
      .filter(({ server }) => server === undefined || !except.includes(server))
      .reduce((one, other) => (rank(other) > rank(one) ? other : one));
  }

  get notes(): Note[] {
    return [...this.#notes.values()];
  }

  about(subject: Subject): void {
    this.#subject = subject;
  }

  /** For a rule, or an in-node that reads for itself. It shows from the next `describe`. */
  setGuarantee(guarantee: Guarantee | undefined): void {
    this.#guarantee = guarantee;
  }

  /** Sets the node's own health, as opposed to that of its parts. Logs each problem once. */
  describe(own: Health, problems: readonly FieldProblem[], sandbox = false): void {
    this.#sandbox = sandbox;
    const warnings = problems
      .filter((problem) => !isError(problem))
      .map(({ message }) => message)
      .join(' ');
    if (warnings && warnings !== this.#warnings) this.#node.warn(oneLine(warnings));
    this.#warnings = warnings;

    const health = invalidity(problems) ?? own;
    const isNew = health.fault?.message !== this.#parts.get(OWN)?.fault?.message;
    if (health.state === 'invalid' && health.fault && isNew)
      this.#node.error(logLine('Not started', health.fault));
    this.#parts.set(OWN, health);
    this.#show();
  }

  /** A health that concerns several nodes is logged by one, and is `quiet` on the others. */
  report(part: string, health: Health & Subject, { quiet = false } = {}): void {
    const before = this.#parts.get(part);
    const isSame = before && isSameHealth(before, health) && before.held?.name === health.held?.name;
    // A setting's cure must be up to date, as with the time of the next try of a password.
    // So must a full queue's, which says how much room is needed.
    const { fault } = health;
    const isOutdated =
      fault?.kind === 'config'
        ? fault.message !== before?.fault?.message
        : fault?.kind === 'busy' && fault.code === before?.fault?.code && fault.cure !== before.fault.cure;
    if (this.#closed || (isSame && !isOutdated)) return;
    this.#parts.set(part, health);
    if (!quiet && (!isSame || before.fault?.code !== health.fault?.code)) this.#log(part, before, health);
    this.#show();
  }

  note(part: string, note: Note): void {
    if (this.#closed) return;
    if (note.warning && note.warning !== this.#notes.get(part)?.warning)
      this.#node.warn(oneLine(note.warning));
    this.#notes.set(part, note);
    this.#show();
  }

  forget(part: string): void {
    this.#parts.delete(part);
    this.#notes.delete(part);
    this.#show();
  }

  count(counter: Counter, more: number): void {
    if (counter === 'dropped' && !this.#counts.dropped) this.#node.warn(DROPPING);
    const { all, saved } = this.#lowered;
    if (counter === 'at-least-once' && all === saved) this.#warnLowered({ all: more, saved: 0 });
    this.#add(counter, more);
  }

  /** Counts a saved message that an exactly-once input has delivered. */
  countSaved(): void {
    if (this.#loweredSaved++ === 0) this.#warnLowered({ all: 1, saved: 1 });
    this.#add('at-least-once', 1);
  }

  close(): void {
    this.#closed = true;
    this.#stallLog.flush();
    clearTimeout(this.#refresh);
  }

  get #lowered(): Lowered {
    return { all: this.#counts['at-least-once'] ?? 0, saved: this.#loweredSaved };
  }

  #warnLowered(lowered: Lowered): void {
    const why = this.#guarantee && describeDelivery(this.#guarantee, lowered).whyAtLeastOnce;
    if (why) this.#node.warn(logLine('Some messages are not delivered exactly once', why));
  }

  #add(counter: Counter, more: number): void {
    this.#counts[counter] = (this.#counts[counter] ?? 0) + more;
    if (this.#closed) return;
    this.#refresh ??= setTimeout(() => {
      this.#refresh = undefined;
      this.#show();
    }, COUNT_REFRESH_MS);
  }

  #log(part: string, before: Health | undefined, now: Health & Subject): void {
    const { rule } = this.#subject;
    const destination = now.destination ?? before?.destination ?? this.#subject.destination;
    const who = `${rule === undefined ? 'Delivery' : `Rule ${quote(rule)}`}${destination ? ` (to ${quote(destination)})` : ''}`;
    if (STALLS.includes(now.state)) {
      const { state, fault, held } = now;
      const which = held ? ` It is the ${held.name}.` : '';
      const codes = [fault?.code, held?.code].filter(Boolean).join(', ');
      this.#stallLog.began(
        part,
        oneLine(`${who} is ${state}: ${fault?.message ?? ''}${which} [${codes}]`),
        fault,
      );
    } else if (before && STALLS.includes(before.state)) {
      const ending = now.isUntried ? 'has nothing left that waits on' : 'has recovered from';
      this.#stallLog.ended(part, oneLine(`${who} ${ending}: ${before.fault?.reason ?? ''}.`));
    }
  }

  #show(): void {
    const worst = this.worst();
    if (this.#closed || !worst) return;
    const { state, fault } = worst;
    // An outage or a full queue ends by itself; anything else needs someone to act.
    const needsCure = fault?.kind === 'config' || fault?.kind === 'message';
    const headline = `${state}${this.#sandbox ? ' (sandbox)' : ''}${fault ? `: ${needsCure ? fault.message : fault.reason}` : ''}`;
    const { notes } = this;
    const counts = Object.entries(this.#counts).map(([counter, count]) => `${count} ${counter}`);
    const delivery = this.#guarantee && describeDelivery(this.#guarantee, this.#lowered);
    const guarantee = delivery && state === 'running' ? [deliveryText(delivery)] : [];
    const text = oneLine([headline, ...counts, ...notes.map((note) => note.text), ...guarantee].join(' · '));
    const shown = JSON.stringify([text, delivery]);
    if (shown === this.#shown) return;
    this.#shown = shown;
    const details = {
      state,
      rule: worst.rule ?? this.#subject.rule,
      destination: worst.destination ?? this.#subject.destination,
      code: fault?.code,
      reason: fault?.reason,
      cure: fault?.cure,
      counts: { ...this.#counts },
      ...delivery,
    };
    for (const note of notes) Object.assign(details, note.details);
    this.#node.status({ ...LOOKS[state], text, ...details });
  }
}

/** The reporters of running nodes, by node id, so that other code can add to a node's status. */
export class StatusReporters {
  readonly #byNode = new Map<string, StatusReporter>();

  /** The reporter is listed until its node closes. */
  create(node: RedNode): StatusReporter {
    const reporter = new StatusReporter(node);
    this.#byNode.set(node.id, reporter);
    node.on('close', (done) => {
      this.#byNode.delete(node.id);
      done();
    });
    return reporter;
  }

  get(id: string): StatusReporter | undefined {
    return this.#byNode.get(id);
  }
}

const PART = 'saved messages';

/** Shows in a status that there are saved messages. Their number changes too fast to show, and is in the sidebar. */
export function noteSaved(reporter: StatusReporter, { due, listed }: { due: number; listed: number }): void {
  const texts = [due > 0 && 'saved messages go first', listed > 0 && 'saved messages wait in the sidebar'];
  const text = texts.filter(Boolean).join(' · ');
  if (text) reporter.note(PART, { text });
  else reporter.forget(PART);
}

/** Shows that messages wait on a queue for the rest of their group or segments. They stall nothing. */
export function noteIncomplete(reporter: StatusReporter, part: string, fault: Fault | undefined): void {
  if (!fault) return reporter.forget(part);
  const { code, reason, cure } = fault;
  const details = { incomplete: { code, reason, cure } };
  reporter.note(part, { text: reason, details, warning: logLine('Messages cannot be read yet', fault) });
}
