/** How long a source with `release` lets a read of an empty queue last. */
const EMPTY_READ_MS = 1000;

/** One connection to the queue. An acknowledgement takes a while to arrive, so a lost connection can lose it. */
class FakeSource {
  resumed = false;
  isLost = false;
  #world;
  #queue;
  #context;
  #isQos0;
  /** What it has read and not given back, by the Received that stands for it. */
  taken = new Map();
  #acknowledged = [];
  #wake = () => undefined;

  constructor(world, queue, context) {
    this.#world = world;
    this.#queue = queue;
    this.#context = context;
    this.#isQos0 = world.scenario.quality === 'qos-0';
    if (world.scenario.canRelease && !this.#isQos0) this.release = async () => this.#giveBack();
  }

  async read({ count }, signal) {
    const { clock, scenario } = this.#world;
    const waiting = () => (this.canRead ? this.#queue.entries.filter(({ reader }) => !reader) : []);
    let isOver = false;
    const end = () => {
      isOver = true;
      this.#wake();
    };
    const timer = this.release && clock.after(EMPTY_READ_MS, end);
    signal.addEventListener('abort', end);
    while (waiting().length === 0 && !isOver && !signal.aborted)
      await new Promise((resolve) => (this.#wake = resolve));
    signal.removeEventListener('abort', end);
    clock.cancel(timer);
    if (signal.aborted) return [];
    const batch = waiting()
      .slice(0, Math.min(count, scenario.batch))
      .map((entry) => this.#take(entry));
    this.checkLimit();
    await this.#world.latency();
    return batch;
  }

  get canRead() {
    return !this.isLost;
  }

  checkLimit() {
    const { scenario, oracle } = this.#world;
    const open = this.taken.size - this.#acknowledged.length;
    if (open > scenario.maxInFlight) oracle.violate(`${open} messages are in flight`, 'over the limit');
  }

  wake() {
    this.#wake();
  }

  acknowledge(received) {
    this.#world.oracle.acknowledged(received.id);
    this.#acknowledged.push(received);
    void this.#world.latency().then(() => this.#flush());
  }

  async deadLetter(received) {
    const world = this.#world;
    await world.latency();
    if (this.isLost) throw world.fault('connection');
    if (this.#queue.refusesDeadLetters) throw world.fault('config');
    if (!this.taken.has(received)) throw world.fault('busy');
    world.oracle.deadLettered(received.id);
    this.remove(received);
  }

  async close() {
    this.#giveBack();
    this.isLost = true;
    this.#queue.connections.delete(this);
  }

  /** `isHeard` is false when the process has died. */
  lose(isHeard) {
    if (this.isLost) return;
    this.#acknowledged = [];
    this.#giveBack();
    this.isLost = true;
    if (isHeard) this.#context.onLost(this.#world.fault('connection'));
  }

  #take(entry) {
    const { id, persistent, wasRead } = entry;
    const message = {
      body: { type: 'text', data: Buffer.from(this.#world.oracle.bodyOf(id)) },
      origin: { kind: 'queue', name: 'IN' },
      persistent,
      qos: persistent ? 1 : 0,
      retain: false,
      headers: {},
      properties: [],
    };
    const received = { id, message, size: id.length, redelivered: wasRead, isOnlyCopy: this.#isQos0 };
    Object.assign(entry, { reader: this, wasRead: true });
    this.taken.set(received, entry);
    return received;
  }

  #flush() {
    for (const received of this.#acknowledged.splice(0)) this.remove(received);
  }

  remove(received) {
    const entry = this.taken.get(received);
    this.taken.delete(received);
    this.#queue.entries = this.#queue.entries.filter((other) => other !== entry);
  }

  #giveBack() {
    this.#flush();
    if (this.#isQos0) for (const received of [...this.taken.keys()]) this.remove(received);
    for (const entry of this.taken.values()) entry.reader = undefined;
    this.taken.clear();
    for (const connection of this.#queue.connections) connection.wake();
  }
}

/** The queue that the flow reads. */
class SourceQueue {
  entries = [];
  /** The ids of all that were ever put, in order. */
  ids = [];
  connections = new Set();
  isDown = false;
  refusesDeadLetters = false;

  constructor(world) {
    this.world = world;
  }

  put(persistent) {
    const id = `m${this.ids.length}`;
    this.ids.push(id);
    this.entries.push({ id, persistent, wasRead: false });
    for (const connection of this.connections) connection.wake();
  }

  open = async (context, make = () => new FakeSource(this.world, this, context)) => {
    await this.world.latency();
    if (this.isDown) throw this.world.fault('connection');
    const source = make();
    this.connections.add(source);
    return source;
  };
}

/** One connection of one out-node. */
class FakeSink {
  isLost = false;
  #world;
  #node;
  #context;

  constructor(world, node, context) {
    this.#world = world;
    this.#node = node;
    this.#context = context;
    this.batchLimit = { count: world.scenario.batch, bytes: Infinity };
  }

  async write(batch) {
    const world = this.#world;
    await world.latency();
    const payloads = batch.map(({ message }) => String(message.body.data));
    const outcomes = payloads.map((payload) => this.#commit(payload));
    await world.latency();
    // What was committed stays so, though the answer is lost.
    if (this.isLost) return batch.map(() => world.fault('connection'));
    payloads.forEach((payload, index) => {
      if (outcomes[index].kind === 'message') world.oracle.failed(this.#node, payload);
    });
    return outcomes;
  }

  async close() {
    this.isLost = true;
    this.#world.destination.connections.delete(this);
  }

  lose(isHeard) {
    if (this.isLost) return;
    this.isLost = true;
    if (isHeard) this.#context.onLost(this.#world.fault('connection'));
  }

  #commit(payload) {
    const world = this.#world;
    const obstacle = this.isLost ? 'connection' : world.destination.obstacles.get(this.#node);
    if (obstacle) return world.fault(obstacle);
    if (world.misbehaves(this.#node)) return world.fault('message');
    world.oracle.committed(this.#node, payload);
    world.ledger?.committedAlone(this.#node, payload);
    return 'committed';
  }
}

/** The server that the out-nodes write to. */
class Destination {
  connections = new Set();
  /** The kind of fault that each out-node meets just now. */
  obstacles = new Map();

  constructor(world) {
    this.world = world;
  }

  async open(node, context) {
    await this.world.latency();
    if (this.obstacles.get(node) === 'connection') throw this.world.fault('connection');
    const sink = new FakeSink(this.world, node, context);
    this.connections.add(sink);
    return sink;
  }
}

module.exports = { FakeSource, SourceQueue, Destination };
