// An exactly-once source and its coordinators, as `lib/engine/transaction.ts` describes them.
const { FakeSource } = require('./servers');

/** How long a unit of work that is partly ready waits for the rest. */
const PARTIAL_COMMIT_MS = 40;
const SLOW_COMMIT_MS = 2500;

class Coordinator {
  isDue = false;
  hasState = false;
  isRecovered = false;
  onChange = () => undefined;
  #world;
  #source;
  #writers;
  #isBusy = false;
  #wasCommitted = false;

  constructor(world, source, writers) {
    this.#world = world;
    this.#source = source;
    this.#writers = writers;
  }

  /** As an outbox does, a unit of work takes nothing while it has more to send. */
  get batchLimit() {
    const { batch, transactions } = this.#world.scenario;
    return { count: this.isDue && transactions === 'unit of work' ? 0 : batch, bytes: Infinity };
  }

  hasKey() {
    return false;
  }

  recover() {
    return this.#call(() => {
      this.#checkConnections();
      this.isRecovered = this.hasState = true;
      this.#source.wake();
      this.onChange();
      return this.#wasCommitted;
    });
  }

  commit(transaction) {
    const world = this.#world;
    const { messages } = transaction;
    if (!this.isRecovered) world.oracle.violate('a commit comes before recovery', 'misuse');
    world.oracle.note(`a commit of [${messages.map(({ id }) => id)}] begins`);
    this.#source.check(messages);
    return this.#call(async () => {
      if (world.happens(world.scenario.slowOdds)) await world.clock.sleep(SLOW_COMMIT_MS);
      this.#checkConnections();
      const refusals = this.#refusalsOf(transaction);
      if (refusals.size > 0) return refusals;

      const isInDoubt = world.happens(world.scenario.doubtOdds);
      const isCommitted = !isInDoubt || world.happens(0.5);
      if (messages.length > 0) this.#wasCommitted = isCommitted;
      if (isCommitted) this.#apply(transaction);
      await world.latency();
      if (!isInDoubt && !this.#source.isLost) return refusals;
      world.oracle.note('the commit is in doubt');
      this.isRecovered = false;
      // What is rolled back must come before the messages that are in flight.
      if (this.#source.isCumulative) this.#source.lose(true);
      throw new world.InDoubt(world.fault('connection'));
    });
  }

  finish() {
    return this.#call(() => undefined);
  }

  async #call(action) {
    if (this.#isBusy) this.#world.oracle.violate('a coordinator has two calls at once', 'misuse');
    this.#isBusy = true;
    try {
      await this.#world.latency();
      return await action();
    } finally {
      this.#isBusy = false;
    }
  }

  #checkConnections() {
    const { obstacles } = this.#world.destination;
    if (!this.#source.isLost && !this.#writers.some((id) => obstacles.get(id) === 'connection')) return;
    this.isRecovered = false;
    throw this.#world.fault('connection');
  }

  #refusalsOf({ outputs, deadLetters }) {
    const world = this.#world;
    const obstacle = outputs
      .map(({ settings }) => world.destination.obstacles.get(settings.name))
      .find(Boolean);
    if (obstacle) throw world.fault(obstacle);
    const refusals = new Map();
    for (const output of outputs.filter(({ settings }) => world.misbehaves(settings.name))) {
      refusals.set(output, world.fault('message'));
      world.oracle.failed(output.settings.name, String(output.outgoing.message.body.data));
    }
    for (const one of world.queue.refusesDeadLetters ? deadLetters : [])
      refusals.set(one, world.fault('config'));
    return refusals;
  }

  #apply({ messages, outputs, deadLetters }) {
    this.#source.check(messages);
    this.#world.ledger.committed({
      messages: messages.map(({ id }) => id),
      deadLetters: deadLetters.map(({ received }) => received.id),
      outputs: outputs.map(({ settings, outgoing }) => [settings.name, String(outgoing.message.body.data)]),
      writers: this.#writers,
    });
    for (const received of messages) this.#source.remove(received);
    this.isDue = this.#world.scenario.needsEmptyCommits && messages.length > 0;
  }
}

/** The scenario's `transactions` is `cumulative` as over XA, `any order` as over MQTT, or `unit of work` as on MQ. */
class TransactionalSource extends FakeSource {
  #world;
  #context;
  #partlySince;

  constructor(world, { destinations }, context) {
    super(world, world.queue, context);
    this.#world = world;
    this.#context = context;
    this.isCumulative = world.scenario.transactions === 'cumulative';
    this.coordinators = new Map(
      destinations.map(({ server, writers }) => [server, new Coordinator(world, this, writers)]),
    );
  }

  get canRead() {
    const isReady = ({ isRecovered, hasState }) =>
      this.isCumulative || (this.release ? isRecovered : hasState);
    return super.canRead && [...this.coordinators.values()].every(isReady);
  }

  /** The window does not count messages that only await their commit. */
  checkLimit() {}

  mayCommit(messages, isUrgent) {
    const { now } = this.#world.clock;
    const mayCommit =
      !this.release ||
      isUrgent ||
      messages.length === this.taken.size ||
      this.#context.waitingFor() === 'commit' ||
      now - (this.#partlySince ??= now) >= PARTIAL_COMMIT_MS;
    if (mayCommit) this.#partlySince = undefined;
    return mayCommit;
  }

  /** Checks that it can acknowledge just these. */
  check(messages) {
    if (this.isLost) return;
    const { oracle } = this.#world;
    const taken = [...this.taken.keys()];
    const gone = messages.find((one) => !this.taken.has(one));
    if (gone) oracle.violate(`${gone.id} is in a commit, but its source does not have it`, 'repeat');
    const passed =
      this.isCumulative && taken.find((one, place) => messages[place] && messages[place] !== one);
    if (passed) oracle.violate(`${passed.id} is acknowledged with the messages after it`, 'loss');
  }
}

module.exports = { TransactionalSource };
