const { Leg, Trip } = require('./legs');

const SHOWN_LINES = Number(process.env.MODEL_LINES ?? 80);
/** Far more than any scenario needs. */
const MAX_LINES = 100_000;
const PART = /(m\d+[a-z])(?:#(\d+))?/g;

/** The model's finding, as opposed to an error in running it. `kind` names the promise that was broken. */
class Violation extends Error {
  constructor(kind, text) {
    super(`${kind}: ${text}`);
    this.kind = kind;
  }
}

function removeOne(list, item) {
  if (list.includes(item)) list.splice(list.indexOf(item), 1);
}

/** Message `m7` has the parts `m7a`, `m7b` and so on. Its body has `;` between them. */
const partsOf = (message, count) => [...'abc'.slice(0, count)].map((letter) => message + letter);

/**
 * Judges the bridge from outside, and reads none of its state. It marks each part in a payload with the number
 * of its leg, as in `m7a#12`, so it knows the parts however a flow joins or splits them.
 */
class Oracle {
  /** The first one. */
  violation;
  /** The ids of the nodes that lead to a commit in the running flow. */
  committers = new Set();

  #clock;
  #dropsCount;
  #partCount;
  #lines = [];
  /** By `_msgid`. */
  #trips = new Map();
  #legs = [];
  /** The legs that were committed, in order. */
  #commits = [];
  #onWire = new WeakSet();
  #acknowledged = new Set();
  #deadLetters = new Set();
  /** Those that only a killed process had. */
  #excused = new Set();
  /** As `node payload`, the new messages from a complete node that an out-node has taken on. No source has them. */
  #untracked = new Set();

  constructor(clock, { whenDropped, parts }) {
    this.#clock = clock;
    this.#dropsCount = whenDropped === 'acknowledge';
    this.#partCount = parts;
  }

  bodyOf(message) {
    return partsOf(message, this.#partCount).join(';');
  }

  get deadLetterCount() {
    return this.#deadLetters.size;
  }

  note(text) {
    this.#lines.push(`${this.#clock.now.toFixed(0).padStart(7)} ms  ${text}`);
    if (this.#lines.length === MAX_LINES) this.violate('messages go round without end', 'stall');
  }

  violate(text, kind = 'error') {
    this.violation ??= new Violation(kind, `${text}\n${this.#lines.slice(-SHOWN_LINES).join('\n')}`);
  }

  sent(node, msg) {
    this.#onWire.add(msg);
    this.#owe(node, msg);
  }

  arrived(node, msg) {
    if (msg.reset) return this.note(`${node} is reset`);
    if (!this.#onWire.delete(msg)) this.#owe(node, msg);
    this.note(`${node} gets ${msg.payload}`);
  }

  /** A core node sends this. Gives the payload to send in its place. */
  made(node, payload) {
    const legs = this.legsIn(payload);
    for (const { trip } of legs) legs[0].trip.join(trip);
    const twice = legs.find((one) => legs.some(({ part, trip }) => part === one.part && trip !== one.trip));
    if (twice) this.violate(`${node} sends two trips of ${twice.part} in ${payload}`, 'twice in a batch');
    const marked = this.#mark(payload, (part, earlier) => {
      const leg = new Leg(part, earlier.trip, earlier);
      earlier.onward.set(node, [...(earlier.onward.get(node) ?? []), leg]);
      return leg;
    });
    this.note(`${node} sends ${payload} as ${marked}`);
    return marked;
  }

  /** A catch or complete node sends this. Gives the payload to send in its place. */
  relayed(node, { payload, error }, via = node) {
    this.passed(node, payload);
    return this.#mark(payload, (part, earlier) => {
      const leg = new Leg(part, earlier.trip, earlier, via);
      if (via === 'catch') earlier.caught.push({ failedAt: error.source.id, leg });
      if (via === 'complete') earlier.completed.push(leg);
      return leg;
    });
  }

  takenOn(node, payload) {
    if (this.legsIn(payload)[0].via === 'new') this.#untracked.add(`${node} ${payload}`);
  }

  killed(onlyInMemory) {
    this.#untracked.clear();
    for (const message of onlyInMemory) this.#excused.add(message);
  }

  /** The node has handled the copy successfully. */
  passed(node, payload) {
    for (const leg of this.legsIn(payload)) removeOne(leg.owed, node);
    this.#untracked.delete(`${node} ${payload}`);
  }

  dropped(node, payload) {
    this.note(`${node} drops ${payload}`);
    this.passed(node, payload);
    for (const leg of this.legsIn(payload)) leg.isDropped = leg.trip.isTroubled = true;
  }

  failed(node, payload) {
    this.note(`${node} fails ${payload}`);
    for (const leg of this.legsIn(payload)) {
      if (leg.owed.includes(node)) leg.failures.push(node);
      leg.trip.isTroubled = true;
    }
    this.passed(node, payload);
  }

  /** A core node has failed it, and so has not paid what it owes. */
  troubled(node, payload) {
    this.note(`${node} fails ${payload}`);
    for (const { trip } of this.legsIn(payload)) trip.isTroubled = true;
  }

  committed(node, payload) {
    this.note(`${node} commits ${payload}`);
    this.passed(node, payload);
    for (const leg of this.legsIn(payload)) {
      leg.isCommitted = true;
      leg.trip.committedParts.add(leg.part);
      this.#commits.push(leg);
    }
  }

  settled(node, action, payload) {
    this.passed(node, payload);
    for (const leg of this.legsIn(payload)) {
      if (action === 'acknowledge') leg.settlements++;
      else leg.isRejected = true;
      leg.trip.isTroubled ||= action === 'retry' || action === 'dead-letter';
    }
  }

  /** With `trip`, no other trip can justify it. */
  acknowledged(message, trip) {
    this.note(`the source is told to let go of ${message}`);
    this.#acknowledged.add(message);
    const why = this.#objection(message, trip && [trip]);
    if (why) this.violate(`${message} was acknowledged, but ${why}`, 'loss');
  }

  deadLettered(message) {
    this.note(`${message} is dead-lettered`);
    this.#deadLetters.add(message);
    if (!this.#tripsOf(message).some(({ mates }) => [...mates].some(({ isTroubled }) => isTroubled)))
      this.violate(`${message} was dead-lettered, though nothing failed or dropped it`, 'wrong dead letter');
  }

  /** Those of the messages, and of the untracked copies, that have neither ended nor are among the `saved` payloads. */
  missing(messages, saved) {
    const hasEnded = (message) =>
      this.#deadLetters.has(message) ||
      this.#excused.has(message) ||
      saved.includes(this.bodyOf(message)) ||
      !this.#objection(message);
    // What a complete node sends for a trip that is taken back is taken back too.
    const stands = ({ trip: { message }, isOnlyWay }) =>
      isOnlyWay && this.#tripsOf(message).length === 1 && this.#acknowledged.has(message);
    const isLost = (copy) => this.legsIn(copy).every(stands) && !saved.includes(copy.split(' ')[1]);
    return [...messages.filter((message) => !hasEnded(message)), ...[...this.#untracked].filter(isLost)];
  }

  /** The parts that were committed again, though no message had been committed only in part with them. */
  get needlessRepeats() {
    const isPartial = ({ committedParts }) => committedParts.size < this.#partCount;
    const isNeedless = (leg, at) => {
      const before = this.#commits.findLast(({ part }, other) => other < at && part === leg.part);
      return before && (before.trip === leg.trip || ![...before.trip.mates].some(isPartial));
    };
    return this.#commits.filter(isNeedless).map(({ part }) => part);
  }

  /** The parts, in the order in which each was first committed. */
  get arrivals() {
    return [...new Set(this.#commits.map(({ part }) => part))];
  }

  /** One trip must account for all its parts. */
  #objection(message, trips = this.#tripsOf(message)) {
    const objections = trips.map(({ legs }) => {
      const open = legs.find((leg) => leg.objection(this.#dropsCount));
      return open && `${open.part}#${this.#legs.indexOf(open)} ${open.objection(this.#dropsCount)}`;
    });
    return objections.includes(undefined) ? undefined : objections.join('; ') || 'it never entered the flow';
  }

  #owe(node, msg) {
    if (!msg.payload.includes('#')) msg.payload = this.#beginTrip(msg);
    if (node === 'complete' || !this.committers.has(node)) return;
    for (const leg of this.legsIn(msg.payload)) if (leg.via !== 'new') leg.owed.push(node);
  }

  /** An in-node's clones share their `_msgid`. */
  #beginTrip({ _msgid, payload }) {
    if (!this.#trips.has(_msgid)) {
      const trip = new Trip(/^m\d+/.exec(payload)[0]);
      trip.payload = this.#mark(payload, (part) => (trip.legs[trip.legs.length] = new Leg(part, trip)));
      this.#trips.set(_msgid, trip);
    }
    return this.#trips.get(_msgid).payload;
  }

  /** A payload that is an array becomes text. */
  #mark(payload, legFor) {
    return String(payload).replace(
      PART,
      (_text, part, number) => `${part}#${this.#legs.push(legFor(part, this.#legs[number])) - 1}`,
    );
  }

  legsIn(payload) {
    return [...String(payload).matchAll(PART)].map(([, , number]) => this.#legs[number]);
  }

  #tripsOf(message) {
    return [...this.#trips.values()].filter((trip) => trip.message === message);
  }
}

module.exports = { Oracle, Violation };
