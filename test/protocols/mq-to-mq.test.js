const { expectations } = require('./expect');
const { choose, remember, request } = require('./explorer');
const { committedOutputs, outputs, queueManager, sourceQueue } = require('./servers');
const { commitState, getMessages, openAndRecover, readState, stateQueue, takeOver } = require('./steps');

function oneConnection({ messages = 2, ...options }) {
  function* bridge() {
    let state = yield* openAndRecover('mq', () => takeOver('mq'), options);
    for (;;) {
      yield remember(state);
      state = yield* commitState('mq', state, {}, outputs(yield* getMessages('mq', options)));
    }
  }
  return {
    messages,
    bridge,
    isShared: options.isShared,
    servers: { mq: queueManager({ state: stateQueue(), source: sourceQueue(messages), out: [] }) },
    arrived: ({ mq }) => [committedOutputs(mq)],
  };
}

function twoConnections({ messages = 2, readsOnly, sourceFirst = true, dropsOutbox, ...options }) {
  function* recover() {
    const read = yield* readState('from');
    let to = yield* readsOnly === 'to' ? readState('to') : takeOver('to');
    const from = readsOnly === 'from' ? read : yield* takeOver('from', read);
    if (from.outbox.length > 0 && to.taken !== from.transaction) {
      to = yield* commitState('to', to, { taken: from.transaction }, outputs(from.outbox));
    }
    return { from, to };
  }

  function* bridge() {
    let { from, to } = yield* openAndRecover('from', recover, options);
    for (;;) {
      yield remember(from, to);
      // Under load, the next transaction replaces the outbox first.
      if (dropsOutbox && from.outbox.length > 0 && (yield choose(true, false))) {
        from = yield* commitState('from', from, { outbox: [] });
      }
      const outbox = yield* getMessages('from', options);
      const transaction = `${from.epoch}.${from.count + 1}`;
      yield request('to', 'put', outputs(outbox));
      if (!sourceFirst) to = yield* commitState('to', to, { taken: transaction });
      from = yield* commitState('from', from, { transaction, outbox });
      if (sourceFirst) to = yield* commitState('to', to, { taken: transaction });
    }
  }
  return {
    messages,
    bridge,
    isShared: options.isShared,
    servers: {
      from: queueManager({ state: stateQueue({ outbox: [] }), source: sourceQueue(messages) }),
      to: queueManager({ state: stateQueue(), out: [] }),
    },
    arrived: ({ to }) => [committedOutputs(to)],
  };
}

describe('the protocol from MQ to MQ on one connection', () => {
  const { holds, fails } = expectations(oneConnection);
  holds('with 2 faults');
  holds('with batches', { messages: 3, batch: 2, faults: 1 });
  holds('on a shared queue, but for the order', { isShared: true });
  fails('if the source is not exclusive', 'disorder', { isExclusive: false, faults: 1 });
});

describe('the protocol from MQ to MQ across two connections', () => {
  const { holds, fails } = expectations(twoConnections);
  holds('with 2 faults');
  holds('with batches, and commits that only drop the outbox', {
    messages: 3,
    batch: 2,
    dropsOutbox: true,
    faults: 1,
  });
  holds('on a shared queue, but for the order [long]', { isShared: true });
  holds('if it settles the states before it has the source [long]', { settles: true, faults: 1 });
  fails('if the source is only read [long]', 'repeat', { isShared: true, readsOnly: 'from' });
  holds('if the destination is only read [long]', { isShared: true, readsOnly: 'to' });
  fails('if the source is not exclusive', 'disorder', { isExclusive: false, faults: 1 });
  fails('if the destination commits first', 'repeat', { sourceFirst: false, faults: 1 });
});
