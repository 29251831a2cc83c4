const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { savedTexts } = require('../support/saved');
const { Clock, seededRandom } = require('./clock');
const { registerCoreNodes } = require('./core-nodes');
const { FakeRed } = require('./fake-red');
const { Ledger } = require('./ledger');
const { Oracle } = require('./oracle');
const { flowOf, isOut } = require('./scenarios');
const { Destination, SourceQueue } = require('./servers');
const { registerSteps } = require('./steps');
const { TransactionalSource } = require('./transactions');

/** Node-RED gives up on a node that takes longer to close. */
const CLOSE_LIMIT_MS = 15_000;
const RECOVERY_LIMIT_MS = 600_000;
/** How often a message is put, to fill the last batches. Those of RECOVERY_LIMIT_MS cannot fill a default window. */
const FILLER_MS = 5000;
/** Where so many of those are dead-lettered, the flow lets none fill a batch. */
const FAILED_FILLERS = 30;
/** The node types under test, and the name of what each gets from `buildParts`. */
const NODE_TYPES = {
  'mq-in': 'forInNodes',
  'amlen-in': 'forInNodes',
  'amlen-out': 'forOutNodes',
  'mq-out': 'forOutNodes',
  'mapping-rule': 'forRules',
  settle: 'tracker',
};

const isEnd = (node) => isOut(node) || node.type === 'settle';

/** The nodes from which wires lead to an out-node or a settle node. */
function committersIn(flow) {
  const ids = new Set(flow.filter(isEnd).map(({ id }) => id));
  for (const id of ids) for (const node of flow) if (node.wires?.flat().includes(id)) ids.add(node.id);
  return ids;
}

/** Each changes one node of a copy of the flow. */
const CHANGES = {
  edit: (node) => (node.edits = (node.edits ?? 0) + 1),
  toggle: (node) => (node.d = !node.d),
  rewire(node, flow, { isCalm }) {
    // A wire that skips a step, or no longer does. A join cannot take a part twice.
    const next = flow.find(({ id }) => id === node.wires[0][0]);
    const beyond = next?.type === 'step' && !next.isInSequence && next.wires[0][0];
    if (!beyond || isCalm) return node.wires[0].reverse();
    const others = node.wires[0].filter((id) => id !== beyond);
    node.wires[0] = others.length < node.wires[0].length ? others : [...others, beyond];
  },
};

/** The product's own in-node, rule, out-node and settle node, with Node-RED's core nodes, in a fake Node-RED between fake servers. */
class World {
  clock = new Clock();
  queue = new SourceQueue(this);
  destination = new Destination(this);
  #product;
  #random;
  #flow;
  #red;
  #saved;
  #hasFaults = true;
  #userDir;

  constructor(product, scenario) {
    this.scenario = scenario;
    this.oracle = new Oracle(this.clock, scenario);
    this.#flow = flowOf(scenario);
    this.#random = seededRandom(scenario.seed);
    this.#product = Object.assign(product, { clock: this.clock, random: this.#random });
    this.Fault = product.require('lib/common/errors').Fault;
    this.InDoubt = product.require('lib/engine/transaction').InDoubt;
    if (scenario.transactions) this.ledger = new Ledger(this.oracle, scenario, this.#flow);
  }

  fault(kind) {
    return new this.Fault(kind, `a ${kind} fault`, 'Wait.');
  }

  latency() {
    return this.clock.sleep([0, 0, 1, 3, 12][Math.floor(this.#random() * 5)]);
  }

  /** Never true once the faults have ended. */
  happens(odds) {
    return this.#hasFaults && this.#random() < odds;
  }

  misbehaves(id) {
    const { odds, misdeed } = this.#flow.find((node) => node.id === id);
    return (this.#hasFaults || (this.#keepsFailing && misdeed !== 'waits')) && this.#random() < odds;
  }

  /** A catch flow that waits would rightly never end. */
  get #keepsFailing() {
    return this.scenario.keepsFailing && !this.scenario.onError.some(({ end }) => end.action === 'wait');
  }

  /** Throws the first violation. */
  async play() {
    this.#userDir = fs.mkdtempSync(path.join(os.tmpdir(), 'model-'));
    try {
      await this.#playEvents();
    } finally {
      fs.rmSync(this.#userDir, { recursive: true });
    }
  }

  async #playEvents() {
    this.#boot();
    this.put({ count: 1 });
    for (const [event, ms, turns] of this.scenario.events) {
      await this.#pass(ms, turns);
      this.oracle.note(`EVENT ${JSON.stringify(event)}`);
      await this[event.does](event);
    }
    await this.#pass(50);
    await this.#heal();
    await this.#recover();
    await this.#finish(this.#red.stop(), 'the stop');
    this.#checkEnd();
    await this.#pass(0);
  }

  put({ count }) {
    for (let done = 0; done < count; done++) this.queue.put(this.scenario.quality === 'persistent');
  }

  deploy({ type, change, target, gapMs }) {
    const flow = structuredClone(this.#flow);
    const wired = flow.filter(({ wires }) => wires);
    CHANGES[change](wired[target % wired.length], flow, this.scenario);
    return this.#deploy(flow, type, gapMs);
  }

  async restart() {
    await this.#finish(this.#red.stop(), 'the stop');
    this.#endProcess();
  }

  kill() {
    const isRead = (id) => this.queue.entries.find((entry) => entry.id === id)?.wasRead !== false;
    this.oracle.killed(this.scenario.quality === 'qos-0' ? this.queue.ids.filter(isRead) : []);
    this.#endProcess();
  }

  #endProcess() {
    for (const { connections } of [this.queue, this.destination]) {
      const open = [...connections];
      connections.clear();
      for (const connection of open) connection.lose(false);
    }
    this.clock.dropTasks();
    this.#boot();
  }

  obstruct({ target, kind }) {
    const outs = this.#flow.filter(isOut);
    this.destination.obstacles.set(outs[target % outs.length].id, kind);
  }

  loseSource({ staysDown }) {
    this.queue.isDown = staysDown;
    for (const source of this.queue.connections) source.lose(true);
  }

  loseSinks() {
    for (const sink of this.destination.connections) sink.lose(true);
  }

  refuseDeadLetters({ refuses }) {
    this.queue.refusesDeadLetters = refuses;
  }

  #boot() {
    const { oracle } = this;
    const red = (this.#red = new FakeRed(this.clock, oracle, this.#userDir));
    const { deployer, ...parts } = this.#product.require('nodes/parts').buildParts(red);
    this.#saved = parts.forInNodes.saved;
    for (const [type, needs] of Object.entries(NODE_TYPES))
      this.#product.require(`nodes/${type}/runtime`).register(deployer, parts[needs]);
    const server = (side) => () => ({
      side,
      addresses: [side],
      problems: [],
      source: () => (context) => {
        this.ledger?.readAtLeastOnce();
        return this.queue.open(context);
      },
      sink: (writer) => (context) => this.destination.open(writer.node.id, context),
    });
    // The model has no protocols, so it stands in for all that lies behind this function.
    this.#product.require('lib/exactly-once/open').transactionalSource = (_input, path) => (_ends, context) =>
      this.queue.open(context, () => new TransactionalSource(this, path, context));
    deployer.defineServer('mq-connection', server('mq'), {});
    deployer.defineServer('amlen-broker', server('amlen'), {});
    registerSteps(red, this);
    registerCoreNodes(red, this.#product, this);
    // The product's own nodes tell the oracle nothing, so it is told here what they were given.
    red.onHandled = ({ id, type }, msg) => {
      if (type === 'mapping-rule') oracle.passed(id, msg.payload);
      if (isOut({ type })) oracle.takenOn(id, msg.payload);
      if (isOut({ type })) this.ledger?.reached(id, msg.payload);
      if (type === 'settle')
        oracle.settled(id, this.#flow.find((node) => node.id === id).action, msg.payload);
    };
    red.onError = ({ id }, { code }, msg) => this.ledger?.reported(id, code, msg.payload);
    red.events.on('flows:started', ({ config }) => (oracle.committers = committersIn(config.flows)));
    red.start(this.#flow);
  }

  #deploy(flow, type, gapMs) {
    this.#flow = flow;
    this.ledger?.deployed(flow);
    return this.#finish(this.#red.deploy(flow, type, gapMs), 'the deploy');
  }

  /** It deploys only if it must, since a deploy would also free a message that is stuck. */
  async #heal() {
    this.oracle.note('EVENT all faults end');
    this.#hasFaults = this.queue.isDown = this.queue.refusesDeadLetters = false;
    this.destination.obstacles.clear();
    const enabled = this.#flow.map((node) => (node.d ? { ...node, d: false } : node));
    if (this.#flow.some(({ d }) => d)) await this.#deploy(enabled, 'nodes', 0);
  }

  /** Where a node waits for a count, more messages come until the scenario's own are through. */
  async #recover() {
    const { queue, scenario } = this;
    const own = new Set(queue.ids);
    const counts = this.#flow.some(({ count, timeout }) => Number(count) && !Number(timeout));
    const filler = counts ? this.clock.every(FILLER_MS, () => this.put({ count: 1 })) : undefined;
    const isThrough = () =>
      !queue.entries.some(({ id }) => own.has(id)) && !this.#saved.figures().sets.some(({ isDue }) => isDue);
    const mayChain = !scenario.isCalm || this.#flow.some(({ style }) => style?.startsWith('several'));
    // Settled messages count towards a window, so after a failure a small one may never fill a batch.
    const shows = (code) => [...this.#red.codes.values()].includes(code);
    const cannotFill = () =>
      counts &&
      ((!scenario.isCalm && shows('BATCH_CANNOT_FILL')) || (mayChain && shows('TRANSACTION_CANNOT_END')));
    await this.#until(
      () =>
        isThrough() || cannotFill() || (counts && this.oracle.deadLetterCount > own.size + FAILED_FILLERS),
      RECOVERY_LIMIT_MS,
      'messages stay at the source, or saved',
    );
    this.clock.cancel(filler);
  }

  #checkEnd() {
    const { oracle, queue, destination } = this;
    if (queue.connections.size + destination.connections.size > 0)
      oracle.violate('a connection is open after the stop', 'leak');
    const taken = queue.ids.filter((id) => !queue.entries.some((entry) => entry.id === id));
    const missing = oracle.missing(taken, savedTexts(this.#userDir));
    if (missing.length > 0) oracle.violate(`${missing} ended nowhere`, 'loss');
    if (!this.scenario.isCalm || this.ledger?.isExact === false) return;
    const { needlessRepeats, arrivals } = oracle;
    if (needlessRepeats.length > 0) oracle.violate(`${needlessRepeats} arrived again`, 'repeat');
    const inOrder = queue.ids.flatMap((id) => oracle.bodyOf(id).split(';')).slice(0, arrivals.length);
    const mixes = this.#flow.some(
      ({ style, order }) => style === 'severalFromInterval' || order === 'descending',
    );
    if (!mixes && String(arrivals) !== String(inOrder)) oracle.violate(`${arrivals} arrived`, 'disorder');
  }

  async #pass(ms, turns = 0) {
    await this.clock.run(ms, () => this.oracle.violation);
    // A millisecond holds many turns of the event loop, and an event can come between any two.
    let tasks = 0;
    await this.clock.run(20, () => this.oracle.violation ?? tasks++ >= turns);
    if (this.oracle.violation) throw this.oracle.violation;
  }

  async #until(isDone, limitMs, complaint) {
    if (!(await this.clock.run(limitMs, () => this.oracle.violation ?? isDone())))
      this.oracle.violate(`${complaint} after ${limitMs} ms`, 'stall');
    if (this.oracle.violation) throw this.oracle.violation;
  }

  async #finish(work, what) {
    let isOver = false;
    const watched = work.finally(() => (isOver = true));
    await this.#until(() => isOver, CLOSE_LIMIT_MS, `${what} has not ended`);
    await watched;
  }
}

module.exports = { World };
