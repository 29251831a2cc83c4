const assert = require('node:assert/strict');
const { setImmediate: nextTurn } = require('node:timers/promises');
const { Fault } = require('../../dist/lib/common/errors');
const { Consumer } = require('../../dist/lib/engine/consumer');
const { deliveryOf, DerivedDelivery } = require('../../dist/lib/engine/derived-delivery');
const { Attempt } = require('../../dist/lib/tracking/attempt');
const { TokenRegistry } = require('../../dist/lib/tracking/token-registry');
const { until } = require('../support/wait');

const EVERYTHING = { touches: () => true, touchesPathFrom: () => true, leadsToEffect: () => true };
/** Enough for the largest window to start, a few messages in each. */
const turns = async () => {
  for (let turn = 0; turn < 200; turn++) await nextTurn();
};

/** A consumer whose flow is played by the test. Each copy is a registration, and waits in `node`. */
class Flow {
  /** One copy for each attempt at a message of the source. */
  sent = [];
  acknowledged = [];
  #tokens = new TokenRegistry();
  /** What each new connection gives. */
  #batches;

  constructor(...batches) {
    this.#batches = batches;
    this.consumer = new Consumer({
      open: async (context) => this.#open(context),
      policy: { maxAttempts: 3, dropTimeoutMs: 2000 },
      dispatcher: {
        expectsCommit: () => true,
        leadsToCommit: () => true,
        describeNode: (id) => id,
        send: (attempt) => this.sent.push(this.#begin(attempt)),
      },
      maxInFlight: 10_000,
      onHealth: () => undefined,
    });
  }

  derive(...inputs) {
    let copy;
    const send = (attempt) => (copy = this.#begin(attempt));
    const derivation = { node: 'node', inputs, expectsCommit: true, replacesInputs: true, send };
    new DerivedDelivery(deliveryOf(inputs[0]), derivation);
    return copy;
  }

  split(input, count) {
    const parts = Array.from({ length: count }, () => this.derive(input));
    this.done(input);
    return parts;
  }

  join(inputs) {
    const batch = this.derive(...inputs);
    for (const input of inputs) this.done(input);
    return batch;
  }

  done(copy) {
    copy.ackHandle.left('node', copy);
  }

  commit(copy) {
    copy.ackHandle.commit();
    this.done(copy);
  }

  /** The copy goes to an out-node. Gives the function that commits it. */
  queue(copy) {
    const queue = { stalled: false };
    copy.ackHandle.queuedIn(queue);
    return () => {
      copy.ackHandle.dequeuedFrom(queue);
      this.commit(copy);
    };
  }

  #begin(attempt) {
    const copy = this.#tokens.open(attempt, {}, undefined);
    copy.ackHandle.arrivedAt('node', copy);
    return copy;
  }

  #open({ onLost }) {
    let batch = this.#batches.shift();
    this.lose = () => onLost(new Fault('connection', 'CUT', 'cut', 'Wait.'));
    return {
      async read(_room, signal) {
        const given = batch;
        batch = undefined;
        return given ?? new Promise((resolve) => signal.addEventListener('abort', () => resolve([])));
      },
      acknowledge: (received) => this.acknowledged.push(received),
      close: async () => undefined,
    };
  }
}

const received = (more) => ({ size: 1, message: { headers: {}, body: 'the same' }, ...more });
const some = (count) => Array.from({ length: count }, () => received());

/** How often `work` makes the engine take a verdict, or pass on a change. Nothing costly happens without one. */
async function stepsOf(work) {
  const { verdict, reviewDerived } = Attempt.prototype;
  let steps = 0;
  const counted = (method) =>
    function (...given) {
      steps++;
      return method.apply(this, given);
    };
  Object.assign(Attempt.prototype, { verdict: counted(verdict), reviewDerived: counted(reviewDerived) });
  await work().finally(() => Object.assign(Attempt.prototype, { verdict, reviewDerived }));
  return steps;
}

describe('derived messages', () => {
  let flow;
  const start = (...batches) => ((flow = new Flow(...batches)), turns());
  afterEach(() => flow.consumer.stop(EVERYTHING));

  it('cost a few steps each, though thousands are committed one in each turn', async () => {
    await start(some(1));
    const steps = await stepsOf(async () => {
      for (const commit of flow.split(flow.sent[0], 3000).map((part) => flow.queue(part))) {
        commit();
        await nextTurn();
      }
      await turns();
    });
    assert.equal(flow.acknowledged.length, 1);
    assert.ok(steps < 3000 * 30, `${steps} steps`);
  });

  it('cost no more each for being split from a large batch', async () => {
    await start(some(500));
    const steps = await stepsOf(async () => {
      for (const part of flow.split(flow.join(flow.sent), 3000)) flow.commit(part);
      await turns();
    });
    assert.equal(flow.acknowledged.length, 500);
    assert.ok(steps < 3000 * 30, `${steps} steps`);
  });

  it('are all withdrawn with one, when batches link the largest window from end to end', async () => {
    await start(some(10_000));
    const parts = flow.sent.flatMap((copy) => flow.split(copy, 2));
    for (let at = 1; at < parts.length - 1; at += 2) flow.join(parts.slice(at, at + 2));
    await turns();
    flow.sent[0].ackHandle.interrupt();
    await turns();
    assert.deepEqual([flow.sent.length, flow.acknowledged.length], [20_000, 0]);
  });

  it('leave a message its failed attempt when another of its batch is withdrawn', async () => {
    await start(some(2));
    const [failed, other] = flow.sent;
    flow.join([failed, other]);
    failed.ackHandle.settle([], { kind: 'failed', fault: new Fault('message', 'NO', 'no', 'Mend it.') });
    other.ackHandle.interrupt();
    await until(() => flow.sent.length === 4);
    assert.deepEqual(
      flow.sent
        .slice(2)
        .map(({ ackHandle }) => ackHandle.source.number)
        .sort(),
      [1, 2],
    );
  });

  it('are still waited for when an attempt that only observes them ends', async () => {
    await start(some(1));
    const [copy] = flow.sent;
    const observer = new Attempt({ onIdle() {} }, true, () => true);
    const observed = { ...copy, ackHandle: copy.ackHandle.with(observer) };
    const parts = [flow.derive(observed), flow.derive(observed)];
    flow.done(copy);
    flow.commit(parts[0]);
    await turns();
    observer.end(false);
    await turns();
    assert.equal(flow.acknowledged.length, 0);
    flow.commit(parts[1]);
    await turns();
    assert.equal(flow.acknowledged.length, 1);
  });

  for (const [what, isOnlyCopy, attempts] of [
    ['takes a redelivery for the equal message that waits in a join', false, 1],
    ['does not take it for an equal message that its server cannot redeliver', true, 2],
  ]) {
    it(`wait across a lost connection, which ${what}`, async () => {
      await start([received({ isOnlyCopy })], [received({ redelivered: true })]);
      flow.sent[0].ackHandle.collectedAt('node', 'untimed');
      const { lose } = flow;
      lose();
      await until(() => flow.lose !== lose);
      await turns();
      assert.equal(flow.sent.length, attempts);
    });
  }
});
