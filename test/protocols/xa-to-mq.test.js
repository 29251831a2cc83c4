const { expectations } = require('./expect');
const { choose, remember, request } = require('./explorer');
const { committedOutputs, outputs, queueManager, xaBroker } = require('./servers');
const { batchSize, commitState, lockState, stateQueue } = require('./steps');
const { commitBranches, recover, xidOf } = require('./xa');

function model({ messages = 2, batch = 1, managers = ['mq'], preparesFirst = true, ...options }) {
  function* bridge() {
    const states = yield* recover(managers, options);
    let prepared = [];
    for (;;) {
      yield remember(states, prepared);
      const acks = yield request('amlen', 'receive', yield* batchSize(batch));
      const mq = managers.length > 1 ? yield choose(...managers) : managers[0];
      const branch = xidOf(mq, states[mq]);
      if (preparesFirst) yield request('amlen', 'prepare', branch, { acks });
      yield* lockState(mq, states[mq]);
      states[mq] = yield* commitState(mq, states[mq], { branch }, outputs(acks));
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
  holds('with 3 faults [long]', { faults: 3 });
  holds('if it connects before the takeover [long]', { connectsFirst: true });
  holds('without the rule for later epochs, if it connects first [long]', {
    connectsFirst: true,
    epochRule: false,
  });
  fails('without the takeover', 'loss', { takesOver: false });
  fails('if a branch of a later epoch is rolled back [long]', 'repeat', { epochRule: false });
  fails('if MQ commits before the branch is prepared', 'repeat', { preparesFirst: false });
  fails('if the next transaction does not wait for the branch', 'repeat', { waits: false });
  fails('if each connection has its own client id [long]', 'stuck', { sameClientId: false });
});
