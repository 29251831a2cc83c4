import { MIB } from '../basics/sizes';
import type { Attempt } from './attempt';
import { RUNNING, type Condition, type Tally } from './condition';
import { Consignment, type Course, type Keeper, type Policy } from './consignment';
import { Disposals, type DisposalEvents } from './disposals';
import { Fault } from './fault';
import type { Meter } from './meter';
import type { Amount, Received, Source } from './source';

/** Twice what a broker usually takes at once. More would only make each garbage collection dearer. */
export const WINDOW: Amount = { count: 500, bytes: 16 * MIB };
/** A node may keep a message for any time, but after this long the user should know. */
const OVERDUE_MS = 60_000;

export interface WindowEvents extends DisposalEvents {
  /** Room, or the condition, may have changed. */
  onChange(): void;
  /** `reported` is true if catch nodes have been told why already. */
  onDiscarded(received: Received, why: Fault, reported: boolean): void;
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
  readonly disposals: Disposals;

  #consignments: Consignment[] = [];
  #bytes = 0;
  #pending: (() => void)[] = [];
  #scheduled = false;
  /** The attempt that all others wait behind, and since when they have. */
  #oldest: { attempt: Attempt; since: number } | undefined;
  /** One message at a time is timed, so that the rest cost no look at the clock. */
  #timed: Consignment | undefined;
  #timedSince = 0;

  constructor(
    readonly policy: Policy,
    readonly course: Course,
    private readonly limit: Amount,
    private readonly events: WindowEvents,
    private readonly meter: Meter,
  ) {
    this.disposals = new Disposals(this, events);
  }

  get unsettled(): Consignment[] {
    return this.#consignments.filter(({ stage }) => stage !== 'settled');
  }

  get inFlight(): number {
    return this.unsettled.length;
  }

  get isStalled(): boolean {
    return this.#consignments[0]?.latest?.isStalled === true;
  }

  /** How much more may be read. Nothing, while a message is held or an earlier connection's are still out. */
  get room(): Amount | undefined {
    const [oldest] = this.#consignments;
    const { hold } = this.disposals;
    if (this.suspended || (oldest && (hold || oldest.source !== this.source))) return undefined;
    const count = hold ? 1 : this.limit.count - this.#consignments.length;
    const bytes = this.limit.bytes - this.#bytes;
    return count > 0 && bytes > 0 ? { count, bytes } : undefined;
  }

  /** The fault that keeps the oldest message here, once nothing else is on its way. */
  get blockage(): Fault | undefined {
    if (this.#consignments[0]?.stage !== 'held') return undefined;
    return this.#consignments.some(({ stage }) => stage === 'travelling' || stage === 'condemned')
      ? undefined
      : this.disposals.hold?.fault;
  }

  get condition(): Condition {
    const { hold } = this.disposals;
    if (hold) return { state: 'held', fault: hold.fault };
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
      const why = this.disposals.sentenceOf(received)?.why ?? received.unreadable;
      if (why) consignment.condemn(why, false);
    }
    if (batch.length > 0 && !this.#timed) {
      this.#timed = this.#consignments.at(-Math.ceil(batch.length / 2));
      this.#timedSince = performance.now();
    }
    this.#advance();
    this.disposals.review();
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
    if (tally) return this.events.onTally(tally, 1);
    this.meter.commit(consignment.received.message.persistent);
    if (consignment === this.#timed) this.meter.timeSince(this.#timedSince);
  }

  onUndeliverable(consignment: Consignment, why: Fault, reported: boolean): void {
    this.meter.fail(why);
    if (consignment.received.message.persistent) {
      this.disposals.add(consignment, why);
    } else {
      this.events.onDiscarded(consignment.received, why, reported);
      this.onDelivered(consignment, 'discarded');
    }
  }

  #advance(): void {
    if (this.#timed?.stage === 'settled') this.#timed = undefined;
    const oldest = this.#consignments.findIndex(({ stage }) => stage !== 'settled');
    for (const { received } of this.#consignments.splice(0, oldest < 0 ? Infinity : oldest))
      this.#bytes -= received.size;
    for (const consignment of this.suspended ? [] : this.#consignments) {
      if (consignment.stage === 'ready') this.#start(consignment);
      // Nothing passes a message that may be about to hold the rule.
      const { stage, latest, received } = consignment;
      const doomed =
        stage === 'condemned' || stage === 'held' || (stage === 'travelling' && latest?.isDoomed);
      if (doomed && received.message.persistent) break;
    }
    this.events.onChange();
  }

  #start(consignment: Consignment): void {
    const { fault, received } = consignment;
    // A pardon cannot make it readable, and its raw bytes must not pass for its body.
    if (received.unreadable) return consignment.condemn(received.unreadable, true);
    if (fault) {
      this.meter.retried++;
      this.meter.fail(fault);
    }
    consignment.dispatch();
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
