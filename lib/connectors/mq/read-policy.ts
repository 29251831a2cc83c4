// When an MQ source adds to a unit of work, by how much, and when it commits part of one. Nothing here calls MQ.
import type { WaitingFor } from '../../engine/source';

/** A plain rule's messages cross its nodes in a few turns of the event loop. Slow ones are there for longer. */
const SLOW = { ms: 15, checks: 4 };
/** A waiting get delays a commit, so it lasts only a share of the time for which nothing has happened. */
const WAIT = { leastMs: 20, share: 0.02, mostMs: 500 };
/**
 * Part of a unit is committed when no acknowledgement has come for `quietMs`, or the first is `oldMs` old.
 * Each message that stays in flight costs a get, and so lengthens both.
 */
const PARTIAL_COMMIT = { quietMs: 500, oldMs: 5000, msPerKept: 10 };
/** On a shared queue, how long a partly acknowledged unit is given to complete without help. */
const SHARED_QUIET_MS = 1000;
/** Not every node that waits for more messages is known to. One that frees none for this long is taken to. */
export const STANDSTILL_MS = 60_000;
/** A group's size is measured again after so many units that it fitted, since a deploy can change it. */
const FITS_PER_MEASURE = 100;

/** All of a source's units of work together. */
export interface Load {
  size: number;
  unacknowledged: number;
  /** How many more messages they may take. */
  room: number;
}

export interface ReadTraits {
  maxInFlight: number;
  /** Another reader can take what is backed out, so committing part of a unit can repeat messages. */
  isShared: boolean;
  /** There are several units of work, each for up to so many messages. */
  eachUnit?: number;
}

/**
 * A node such as join frees its messages in groups. A unit of work that ends with a group is committed
 * whole, so this measures a group and sizes the gets to fit. A wrong size costs only speed.
 */
export class ReadPolicy {
  readonly #traits: ReadTraits;
  #waitingFor: WaitingFor = 'commit';
  /** The first check in a row that found messages inside nodes, and how many have. */
  #inFlow = { since: 0, checks: 0 };

  /** The messages that the flow last freed at once, which is one or more whole groups. Zero if unknown. */
  #group = 0;
  /** Acknowledgements since the flow last waited for input, or had no message. */
  #freed = 0;
  #fits = 0;
  #hasWaitedForInput = false;
  /** Whether the flow makes groups. Undefined until its first unit of work has shown that. */
  #groups: boolean | undefined;

  #hasNewAcknowledgement = false;
  #acknowledgedAt = 0;
  #gotAt = 0;
  /** Since when a unit has been partly acknowledged. */
  #partlySince: number | undefined;
  #now = 0;

  constructor(traits: ReadTraits) {
    this.#traits = traits;
  }

  /** For a get that adds to a unit of work. */
  get waitMs(): number {
    return Math.min(Math.max(WAIT.leastMs, this.#idleMs * WAIT.share), WAIT.mostMs);
  }

  get nextCheckMs(): number {
    return Math.max(1, Math.min(this.#idleMs, this.waitMs));
  }

  onGot(now: number): void {
    this.#gotAt = this.#now = now;
  }

  onAcknowledged(): void {
    this.#freed++;
    this.#hasNewAcknowledgement = true;
  }

  onPartialCommit(): void {
    this.#partlySince = undefined;
  }

  /** No unit of work has a message left. */
  onEmpty(): void {
    if (this.#hasWaitedForInput) this.#endGroup();
    else if (this.#group === 0) this.#groups = false;
    else if (++this.#fits >= FITS_PER_MEASURE) this.#group = 0;
    this.#freed = this.#inFlow.checks = 0;
    this.#hasWaitedForInput = false;
    this.#partlySince = undefined;
  }

  /** Call it before `growth` and `wantsPartialCommit`, which act on what it is told. */
  check(waitingFor: WaitingFor, { size, unacknowledged }: Load, now: number): void {
    [this.#waitingFor, this.#now] = [waitingFor, now];
    if (this.#hasNewAcknowledgement) this.#acknowledgedAt = now;
    this.#hasNewAcknowledgement = false;
    if (size > unacknowledged) this.#partlySince ??= now;
    else this.#partlySince = undefined;

    if (waitingFor !== 'flow') this.#inFlow.checks = 0;
    else if (this.#inFlow.checks++ === 0) this.#inFlow.since = now;
    if (waitingFor !== 'input') return;
    this.#groups = this.#hasWaitedForInput = true;
    this.#endGroup();
    if (unacknowledged >= this.#group) this.#group = 0;
  }

  /** How many messages to get into an empty unit of work, of `most`. */
  firstCount(most: number): number {
    const { isShared, eachUnit } = this.#traits;
    if (eachUnit) return Math.min(most, eachUnit);
    // A shared queue is read a message at a time until the size is known, so that no unit ends inside a group.
    if (isShared && this.#groups !== false) return Math.min(most, this.#group || 1);
    return this.#group > 0 && this.#group < most ? most - (most % this.#group) : most;
  }

  /** How many messages to add to a unit of work now, of `most`. */
  growth({ unacknowledged, room }: Load, most: number): number {
    const { isShared, eachUnit } = this.#traits;
    const group = this.#group;
    const missing = group && group - ((unacknowledged + this.#freed) % group);
    if (this.#waitingFor === 'input') return Math.min(most, missing || (isShared ? 1 : most));
    if (this.#isAtStandstill) return most;

    const { since, checks } = this.#inFlow;
    if (eachUnit || checks < SLOW.checks || this.#now - since < SLOW.ms) return 0;
    if (isShared) {
      if (this.#partlySince !== undefined && this.#quietMs < SHARED_QUIET_MS) return 0;
      if (this.#groups) return missing < group ? Math.min(most, missing) : 0;
    }
    if (group === 0) return most;
    // It is about to be committed whole, and has no room for another group.
    if (missing === group && group > room) return 0;
    return missing > most ? most : most - ((most - missing) % group);
  }

  wantsPartialCommit({ unacknowledged, room }: Load): boolean {
    if (this.#partlySince === undefined || this.#waitingFor === 'commit') return false;
    const isDeadlocked = room === 0 && (this.#waitingFor === 'input' || this.#isAtStandstill);
    if (this.#traits.isShared) return isDeadlocked && this.#quietMs >= SHARED_QUIET_MS;
    const { quietMs, oldMs, msPerKept } = PARTIAL_COMMIT;
    const leastMs = unacknowledged * msPerKept;
    return (
      isDeadlocked ||
      this.#quietMs >= Math.max(quietMs, leastMs) ||
      this.#now - this.#partlySince >= Math.max(oldMs, leastMs)
    );
  }

  get #isAtStandstill(): boolean {
    return this.#waitingFor === 'flow' && this.#idleMs >= STANDSTILL_MS;
  }

  get #quietMs(): number {
    return this.#now - this.#acknowledgedAt;
  }

  get #idleMs(): number {
    return Math.min(this.#quietMs, this.#now - this.#gotAt);
  }

  #endGroup(): void {
    if (this.#freed === 0) return;
    this.#group = this.#freed > this.#traits.maxInFlight ? 0 : this.#freed;
    this.#freed = this.#fits = 0;
  }
}
