const { expectations } = require('./expect');
const { remember, request } = require('./explorer');
const { committedOutputs, outputs, queueManager, sourceQueue } = require('./servers');
const steps = require('./steps');

const { commitState, getMessages, lockState, nextVersion, readState, stateMessage, stateQueue, takeOver } =
  steps;

function oneConnection({ messages = 2, hasState = true, ...options }) {
  function* bridge() {
    let state = hasState && (yield* takeOver('mq'));
    for (;;) {
      yield remember(state);
      const puts = outputs(yield* getMessages('mq', state, options));
      if (hasState) state = yield* commitState('mq', state, {}, puts);
      else yield request('mq', 'commit', puts);
    }
  }
  return {
    messages,
    bridge,
    servers: { mq: queueManager({ state: stateQueue(), source: sourceQueue(messages), out: [] }) },
    arrived: ({ mq }) => [committedOutputs(mq)],
  };
}

function twoConnections({ messages = 2, order = ['to', 'from'], readsOnly, sourceFirst = true, ...options }) {
  function* bridge() {
    const states = {};
    for (const mq of order) states[mq] = yield* mq === readsOnly ? readState(mq) : takeOver(mq);
    let { from, to } = states;
    if (to.number < from.number) {
      yield* lockState('to', to);
      to = yield* commitState('to', to, { number: from.number }, outputs(from.outbox));
    }
    for (;;) {
      yield remember(from, to);
      const outbox = yield* getMessages('from', from, options);
      const number = from.number + 1;
      yield* lockState('to', to);
      to = nextVersion(to, { number });
      yield request('to', 'put', [...outputs(outbox), stateMessage(to)]);
      if (!sourceFirst) yield request('to', 'commit');
      from = yield* commitState('from', from, { number, outbox });
      if (sourceFirst) yield request('to', 'commit');
    }
  }
  return {
    messages,
    bridge,
    servers: {
      from: queueManager({ state: stateQueue({ number: 0, outbox: [] }), source: sourceQueue(messages) }),
      to: queueManager({ state: stateQueue({ number: 0 }), out: [] }),
    },
    arrived: ({ to }) => [committedOutputs(to)],
  };
}

describe('the protocol from MQ to MQ on one connection', () => {
  const { holds, fails } = expectations(oneConnection);
  holds('with 2 faults');
  holds('with batches', { messages: 3, batch: 2, faults: 1 });
  fails('without a state', 'disorder', { hasState: false });
  fails('if the messages are got before the state', 'disorder', { stateFirst: false, faults: 1 });
});

describe('the protocol from MQ to MQ across two connections', () => {
  const { holds, fails } = expectations(twoConnections);
  holds('with 2 faults');
  holds('with batches', { messages: 3, batch: 2, faults: 1 });
  holds('if the source is taken over first [long]', { order: ['from', 'to'] });
  holds('if the source is only read [long]', { readsOnly: 'from' });
  holds('if the destination is only read [long]', { readsOnly: 'to' });
  fails('if the messages are got before the state', 'disorder', { stateFirst: false, faults: 1 });
  fails('if the destination commits first', 'repeat', { sourceFirst: false, faults: 1 });
});
