const { expectations } = require('./expect');
const { FAILED, choose, remember, request } = require('./explorer');
const { committedOutputs, outputs, queueManager, xaBroker } = require('./servers');
const { batchSize, commitState, stateQueue } = require('./steps');
const { commitBranches, connect, recover, xidOf } = require('./xa');

function model({ messages = 2, batch = 1, managers = ['mq'], preparesFirst = true, ...options }) {
  /** Until a branch is prepared, the loss of MQ leaves the messages in flight. Returns the state. */
  function* put(mq, known, acks) {
    for (let state = known; ; state = undefined) {
      state ??= yield* recover(mq, undefined, options);
      try {
        yield request(mq, 'put', outputs(acks));
        return state;
      } catch (error) {
        if (error !== FAILED) throw error;
      }
    }
  }

  function* bridge() {
    yield connect(options);
    const states = {};
    // A state with no branch need not be taken over before the first messages come.
    const keys = (yield request('amlen', 'list')).map(({ key }) => key);
    for (const mq of managers) if (keys.includes(mq)) states[mq] = yield* recover(mq, undefined, options);
    let prepared = [];
    for (;;) {
      yield remember(states, prepared);
      const acks = yield request('amlen', 'receive', yield* batchSize(batch));
      const mq = managers.length > 1 ? yield choose(...managers) : managers[0];
      const state = yield* put(mq, states[mq], acks);
      const branch = xidOf(mq, state);
      yield remember('put', { ...states, [mq]: state }, mq, prepared, acks);
      if (preparesFirst) yield request('amlen', 'prepare', branch, { acks });
      // From here on, any failure ends the connection to Amlen too.
      states[mq] = yield* commitState(mq, state, { branch });
      if (!preparesFirst) yield request('amlen', 'prepare', branch, { acks });
      prepared = yield* commitBranches([...prepared, branch], acks.includes(messages), options);
    }
  }
  const destinations = managers.map((mq) => [mq, queueManager({ state: stateQueue(), out: [] })]);
  return {
    messages,
    bridge,
    servers: { amlen: xaBroker(messages), ...Object.fromEntries(destinations) },
    arrived: (data) => managers.map((mq) => committedOutputs(data[mq])),
  };
}

describe('the protocol from Amlen to MQ with XA', () => {
  const { holds, fails } = expectations(model);
  holds('with 2 faults');
  holds('with batches', { messages: 3, batch: 2, faults: 1 });
  holds('with two queue managers', { managers: ['mq1', 'mq2'], faults: 1 });
  holds('without the rule for later epochs [long]', { epochRule: false });
  fails('without the takeover', 'repeat', { takesOver: false });
  fails('if MQ commits before the branch is prepared', 'repeat', { preparesFirst: false });
  fails('if the next transaction does not wait for the branch', 'repeat', { waits: false });
  fails('if each connection has its own client id [long]', 'stuck', { sameClientId: false });
});
