const { isOut } = require('./scenarios');

/** How many copies of one message the wires bring to each node. */
function copiesIn(flow, id = 'in', copies = new Map()) {
  copies.set(id, (copies.get(id) ?? 0) + 1);
  for (const next of flow.find((node) => node.id === id).wires.flat()) copiesIn(flow, next, copies);
  return copies;
}

/** Judges the transactions of an exactly-once source. As the oracle does, it reads none of the bridge's state. */
class Ledger {
  #oracle;
  #keepsOrder;
  /** False once the flow has been one that is only at least once. */
  #isExact = true;
  /** By out-node, the most copies of a part that any version of the flow brings to it. */
  #copies = new Map();
  /** As `node payload`, in the order in which they reached their out-nodes. */
  #reached = [];
  #lastCommitted = -1;

  constructor(oracle, { isCalm }, flow) {
    this.#oracle = oracle;
    // Messages are committed whole, so parts that interleave need not stay so.
    this.#keepsOrder = isCalm && !flow.some(({ style }) => style === 'severalFromInterval');
    this.deployed(flow);
  }

  get isExact() {
    return this.#isExact;
  }

  deployed(flow) {
    const copies = copiesIn(flow);
    for (const { id } of flow.filter(isOut))
      this.#copies.set(id, Math.max(this.#copies.get(id) ?? 0, copies.get(id) ?? 0));
  }

  readAtLeastOnce() {
    this.#isExact = false;
  }

  reached(node, payload) {
    this.#reached.push(`${node} ${payload}`);
  }

  /** A node has reported an error. Only an out-node's have these codes. */
  reported(node, code, payload) {
    if (code === 'PUT_OUTCOME_UNKNOWN' && this.#isExact)
      this.#oracle.violate(`${node} gives up ${payload}, which may yet be committed`, 'repeat');
    if (['PUT_OUTCOME_UNKNOWN', 'PUT_DEADLINE_PASSED'].includes(code)) this.#oracle.failed(node, payload);
  }

  /** The out-node of a catch flow need not be on the exactly-once path. */
  committedAlone(node, payload) {
    if (this.#isExact && !this.#oracle.legsIn(payload)[0].via)
      this.#oracle.violate(`${node} commits ${payload} outside any transaction`, 'apart');
  }

  committed({ messages, deadLetters, outputs, writers }) {
    const oracle = this.#oracle;
    const trips = new Map();
    const counts = new Map();
    for (const [node, payload] of outputs) {
      oracle.committed(node, payload);
      if (!writers.includes(node)) oracle.violate(`${payload} is committed on the wrong server`, 'apart');
      this.#checkOrder(`${node} ${payload}`);
      for (const { part, trip, via } of oracle.legsIn(payload)) {
        const { message } = trip;
        if (!messages.includes(message)) oracle.violate(`${part} is committed without ${message}`, 'apart');
        if (deadLetters.includes(message))
          oracle.violate(`${message} is a dead letter, and has an output`, 'repeat');
        if ((trips.get(message) ?? trip) !== trip)
          oracle.violate(`two trips of ${message} are committed`, 'repeat');
        trips.set(message, trip);
        if (via) continue;
        const key = `${node} ${part}`;
        counts.set(key, (counts.get(key) ?? 0) + 1);
        if (counts.get(key) > this.#copies.get(node))
          oracle.violate(`${node} commits ${part} again`, 'repeat');
      }
    }
    for (const message of messages) {
      if (deadLetters.includes(message)) oracle.deadLettered(message);
      else oracle.acknowledged(message, trips.get(message));
    }
  }

  /** This also holds where a node such as sort has changed the source's order. */
  #checkOrder(output) {
    const place = this.#reached.indexOf(output);
    if (this.#keepsOrder && place < this.#lastCommitted)
      this.#oracle.violate(`${output} was overtaken`, 'disorder');
    this.#lastCommitted = place;
  }
}

module.exports = { Ledger };
