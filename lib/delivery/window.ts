import type { Attempt } from './attempt';
import { RUNNING, type Condition, type Tally } from './condition';
import { Consignment, type Course, type Keeper, type Policy } from './consignment';
import { Fault, faultOf } from './fault';
import type { Amount, Received, Source } from './source';

export const WINDOW: Amount = { count: 1000, bytes: 16 * 1024 * 1024 };
/** A node may keep a message for any time, but after this long the user should know. */
const OVERDUE_MS = 60_000;

export interface WindowEvents {
  /** Room, or the condition, may have changed. */
  onChange(): void;
  onTally(tally: Tally, count: number): void;
  /** `reported` is true if catch nodes have been told why already. */
  onDiscarded(received: Received, why: Fault, reported: boolean): void;
  onDeadLettered(received: Received, why: Fault): void;
}

/**
 * The messages that one source has given and not yet had back, in order. It runs from the oldest
 * that is unsettled, so no message is overtaken by more than one window.
 */
export class Window implements Keeper {
  /** While true, no message starts on its way. */
  suspended = false;
  /** The connection that can still acknowledge. Messages from an earlier one travel on, and will come again. */
  source: Source | undefined;

  #consignments: Consignment[] = [];
  #bytes = 0;
  #pending: (() => void)[] = [];
  #scheduled = false;
  /** Moves to the dead letter destination, one after another to keep their order. */
  #moves: Promise<void> = Promise.resolve();
  /** Why held messages were condemned, by their ids, for when the source gives them again. */
  readonly #sentences = new Map<string, { why: Fault; target: string }>();
  /** Why the rule is held. It outlasts the held message's trips back to its source. */
  #hold: Fault | undefined;
  /** The attempt that all others wait behind, and since when they have. */
  #oldest: { attempt: Attempt; since: number } | undefined;

  constructor(
    readonly policy: Policy,
    readonly course: Course,
    private readonly limit: Amount,
    private readonly events: WindowEvents,
  ) {}

  get unsettled(): Consignment[] {
    return this.#consignments.filter(({ stage }) => stage !== 'settled');
  }

  get isStalled(): boolean {
    return this.#consignments[0]?.latest?.isStalled === true;
  }

  /** How much more may be read. Nothing, while a message is held or an earlier connection's are still out. */
  get room(): Amount | undefined {
    const [oldest] = this.#consignments;
    if (this.suspended || (oldest && (this.#hold || oldest.source !== this.source))) return undefined;
    const count = this.#hold ? 1 : this.limit.count - this.#consignments.length;
    const bytes = this.limit.bytes - this.#bytes;
    return count > 0 && bytes > 0 ? { count, bytes } : undefined;
  }

  /** The fault that keeps the oldest message here, once nothing else is on its way. */
  get blockage(): Fault | undefined {
    if (this.#consignments[0]?.stage !== 'held') return undefined;
    return this.#consignments.some(({ stage }) => stage === 'travelling' || stage === 'condemned')
      ? undefined
      : this.#hold;
  }

  get condition(): Condition {
    if (this.#hold) return { state: 'held', fault: this.#hold };
    const troubled = this.#consignments.find(
      ({ stage, fault, latest }) => stage !== 'settled' && (fault ?? latest?.parked),
    );
    const parked = troubled?.stage === 'travelling' ? troubled.latest?.parked : undefined;
    const waiting = parked ?? this.#overdue();
    if (waiting) return { state: 'waiting', fault: waiting };
    const retried = troubled?.stage !== 'condemned' && troubled?.fault;
    return retried ? { state: 'retrying', fault: retried } : RUNNING;
  }

  admit(batch: readonly Received[], source: Source): void {
    for (const received of batch) {
      const consignment = new Consignment(received, source, this);
      this.#consignments.push(consignment);
      this.#bytes += received.size;
      const why = this.#sentenceOf(received)?.why ?? received.unreadable;
      if (why) consignment.condemn(why, false);
    }
    this.#advance();
    this.#reviewHold();
  }

  /** Tries again to move the messages that are held. */
  retryHeld(): void {
    for (const consignment of this.#consignments) {
      if (consignment.stage === 'held' && consignment.fault) consignment.condemn(consignment.fault, true);
    }
  }

  /** Forgets the messages that are not on their way, because the source has them back. */
  giveBack(): void {
    for (const consignment of this.unsettled) {
      const { stage, received, source } = consignment;
      const comesAgain = received.message.persistent || source.release !== undefined;
      if (stage !== 'travelling' && comesAgain) consignment.finish();
    }
    this.#advance();
  }

  /** Lets held messages have new attempts, after a change to the flow. */
  pardon(): void {
    this.#sentences.clear();
    this.#hold = undefined;
    for (const consignment of this.#consignments.filter(({ stage }) => stage === 'held')) {
      consignment.forgetPathFrom(() => true);
      consignment.restart();
    }
  }

  /** Resolves when no move to the dead letter destination is under way. */
  moved(): Promise<void> {
    return this.#moves;
  }

  later(judge: () => void): void {
    this.#pending.push(judge);
    this.onChange();
  }

  /** Waits a turn of the event loop, since a catch flow starts only after the failure that it handles. */
  onChange(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      for (const judge of this.#pending.splice(0)) judge();
      this.#scheduled = false;
      if (this.#pending.length > 0) this.onChange();
      this.#advance();
    });
  }

  onDelivered(consignment: Consignment, tally?: Tally): void {
    if (consignment.source === this.source) consignment.source.acknowledge(consignment.received);
    consignment.finish();
    if (tally) this.events.onTally(tally, 1);
  }

  onUndeliverable(consignment: Consignment, why: Fault, reported: boolean): void {
    if (consignment.received.message.persistent) {
      this.#moves = this.#moves.then(() => this.#deadLetter(consignment, why));
    } else {
      this.events.onDiscarded(consignment.received, why, reported);
      this.onDelivered(consignment, 'discarded');
    }
  }

  async #deadLetter(consignment: Consignment, why: Fault): Promise<void> {
    const { received, source } = consignment;
    const target = this.#sentenceOf(received)?.target ?? consignment.disposal.deadLetter;
    const isCurrent = (): boolean => source === this.source && consignment.stage === 'condemned';
    try {
      if (isCurrent()) {
        await source.deadLetter(received, target, why);
        if (received.id !== undefined) this.#sentences.delete(received.id);

        this.events.onTally('dead-lettered', 1);
        this.events.onDeadLettered(received, why);
        consignment.finish();
        this.#reviewHold();
        return;
      }
    } catch (error) {
      if (isCurrent()) {
        this.#keep(consignment, { why, target }, faultOf(error));
        return;
      }
    }
    consignment.finish();
  }

  #keep(consignment: Consignment, sentence: { why: Fault; target: string }, refusal: Fault): void {
    const { id } = consignment.received;
    // Messages that others removed leave their sentences behind.
    if (this.#sentences.size >= WINDOW.count) this.#sentences.clear();
    if (id !== undefined) this.#sentences.set(id, sentence);
    const { reason, cure } = sentence.why;
    this.#hold ??= new Fault(
      'message',
      `${reason}, and it cannot be moved: ${refusal.reason}`,
      `${cure} ${refusal.cure}`,
    );
    consignment.hold();
  }

  #reviewHold(): void {
    if (!this.#hold || this.#consignments.some(({ stage }) => stage === 'held' || stage === 'condemned'))
      return;
    this.#hold = undefined;
    this.onChange();
  }

  #sentenceOf({ id }: Received): { why: Fault; target: string } | undefined {
    return id === undefined ? undefined : this.#sentences.get(id);
  }

  #advance(): void {
    const oldest = this.#consignments.findIndex(({ stage }) => stage !== 'settled');
    for (const { received } of this.#consignments.splice(0, oldest < 0 ? Infinity : oldest))
      this.#bytes -= received.size;
    for (const consignment of this.suspended ? [] : this.#consignments) {
      if (consignment.stage === 'ready') consignment.dispatch();
      // Nothing passes a message that may be about to hold the rule.
      const { stage, latest, received } = consignment;
      const doomed =
        stage === 'condemned' || stage === 'held' || (stage === 'travelling' && latest?.isDoomed);
      if (doomed && received.message.persistent) break;
    }
    this.events.onChange();
  }

  #overdue(): Fault | undefined {
    const [oldest] = this.#consignments;
    const attempt = oldest?.stage === 'travelling' ? oldest.latest : undefined;
    if (!attempt?.hasCopiesInFlow) return undefined;
    if (this.#oldest?.attempt !== attempt) this.#oldest = { attempt, since: performance.now() };
    if (performance.now() - this.#oldest.since < OVERDUE_MS) return undefined;
    const holders = attempt.holders.map((id) => this.course.describeNode(id)).join(', ');
    const reason = `a message has been in ${holders} for over ${OVERDUE_MS / 1000} s`;
    return new Fault(
      'busy',
      reason,
      'If that is not meant, see whether the node logged an error as it started, and that it calls done.',
    );
  }
}
