// What the oracle remembers of the copies in a flow.

/** One trip of a message through the flow, from its in-node. */
class Trip {
  /** Those that were in one payload with it, or with one of these. They may share its fate. */
  mates = new Set([this]);
  /** The first leg of each part. */
  legs = [];
  committedParts = new Set();
  /** Something went wrong that was no outage, deploy or wait. */
  isTroubled = false;

  constructor(message) {
    this.message = message;
  }

  join(other) {
    if (other.mates === this.mates) return;
    for (const mate of other.mates) mate.mates = this.mates.add(mate);
  }
}

/** One part of a message on a stretch of a trip. A new leg begins where a core, catch or complete node sends it. */
class Leg {
  /** The nodes that lead to a commit, once for each copy that they were sent and have not dealt with. */
  owed = [];
  /** The nodes that failed a copy. */
  failures = [];
  /** The legs that began from it, by the id of the core node. Any one of them pays what that node owes. */
  onward = new Map();
  /** The legs that began at a catch node, each with the node that it `failedAt`. */
  caught = [];
  /** The legs that began at a complete node. */
  completed = [];
  settlements = 0;
  isCommitted = false;
  isDropped = false;
  /** A settle node asked for a retry, a wait or a dead letter. */
  isRejected = false;

  /** `via` is `catch` or `complete` from such a node on, or `new` where that sends a message of its own. */
  constructor(part, trip, earlier, via = earlier?.via) {
    Object.assign(this, { part, trip, earlier, via });
  }

  /** False if a node sent an earlier leg on more than once. */
  get isOnlyWay() {
    const { earlier } = this;
    return !earlier || (earlier.isOnlyWay && [...earlier.onward.values()].every(({ length }) => length < 2));
  }

  /** Why it does not justify an acknowledgement, if it does not. */
  objection(dropsCount) {
    return this.#flaw ?? (this.#hasEnded(dropsCount) ? undefined : 'was neither committed nor settled');
  }

  get #flaw() {
    const owed = this.owed.filter((node) => !this.onward.get(node)?.some((leg) => !leg.#flaw));
    if (owed.length > 0) return `still owes a copy at ${owed}`;
    const settlementsFor = (node) =>
      this.caught.reduce((sum, { failedAt, leg }) => sum + (failedAt === node ? leg.#allSettlements : 0), 0);
    const failure = this.failures.find(
      (node) => this.failures.filter((other) => other === node).length > settlementsFor(node),
    );
    if (failure) return `failed at ${failure}`;
    if (this.isRejected) return 'was rejected by a settle node';
    const flaw = [...this.caught.map(({ leg }) => leg), ...this.completed]
      .map((leg) => leg.#flaw)
      .find(Boolean);
    return flaw && `${flaw} in a catch or complete flow`;
  }

  get #soundLaterLegs() {
    return [...[...this.onward.values()].flat(), ...this.caught.map(({ leg }) => leg)].filter(
      (leg) => !leg.#flaw,
    );
  }

  get #allSettlements() {
    return this.#soundLaterLegs.reduce((sum, leg) => sum + leg.#allSettlements, this.settlements);
  }

  #hasEnded(dropsCount) {
    return (
      (this.isCommitted && !this.via) ||
      this.settlements > 0 ||
      (dropsCount && this.isDropped) ||
      this.#soundLaterLegs.some((leg) => leg.#hasEnded(dropsCount))
    );
  }
}

module.exports = { Trip, Leg };
