const { expectations } = require('./expect');
const { remember, request } = require('./explorer');
const { queueManager, sourceQueue, xaBroker } = require('./servers');
const { commitState, getMessages, stateQueue } = require('./steps');
const { commitBranches, recover, xidOf } = require('./xa');

function model({ messages = 2, ...options }) {
  function* bridge() {
    let { mq: state } = yield* recover(['mq'], options);
    let prepared = [];
    for (;;) {
      yield remember(state, prepared);
      const sends = yield* getMessages('mq', state, options);
      const branch = xidOf('mq', state);
      yield request('amlen', 'prepare', branch, { sends });
      state = yield* commitState('mq', state, { branch });
      prepared = yield* commitBranches([...prepared, branch], sends.includes(messages), options);
    }
  }
  return {
    messages,
    bridge,
    servers: { mq: queueManager({ state: stateQueue(), source: sourceQueue(messages) }), amlen: xaBroker(0) },
    arrived: ({ amlen }) => [amlen.out],
  };
}

describe('the protocol from MQ to Amlen with XA', () => {
  const { holds, fails } = expectations(model);
  holds('with 2 faults');
  holds('with batches', { messages: 3, batch: 2, faults: 1 });
  fails('if the messages are got before the state', 'disorder', { stateFirst: false, faults: 1 });
  fails('without the takeover', 'loss', { takesOver: false });
  fails('if a branch of a later epoch is rolled back [long]', 'loss', { epochRule: false });
  fails('if the next transaction does not wait for the branch', 'loss', { waits: false });
  fails('if each connection has its own client id [long]', 'stuck', { sameClientId: false });
});
