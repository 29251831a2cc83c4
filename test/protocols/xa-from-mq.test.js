const { expectations } = require('./expect');
const { remember, request } = require('./explorer');
const { queueManager, sourceQueue, xaBroker } = require('./servers');
const { commitState, getMessages, openAndRecover, readState, stateQueue } = require('./steps');
const { commitBranches, connect, recover, xidOf } = require('./xa');

function model({ messages = 2, ...options }) {
  function* connectAndRecover() {
    const read = yield* readState('mq');
    yield connect(options);
    return yield* recover('mq', read, options);
  }
  function* bridge() {
    let state = yield* openAndRecover('mq', connectAndRecover, options);
    let prepared = [];
    for (;;) {
      yield remember(state, prepared);
      const sends = yield* getMessages('mq', options);
      const branch = xidOf('mq', state);
      yield request('amlen', 'prepare', branch, { sends });
      state = yield* commitState('mq', state, { branch });
      prepared = yield* commitBranches([...prepared, branch], sends.includes(messages), options);
    }
  }
  return {
    messages,
    bridge,
    isShared: options.isShared,
    servers: { mq: queueManager({ state: stateQueue(), source: sourceQueue(messages) }), amlen: xaBroker(0) },
    arrived: ({ amlen }) => [amlen.out],
  };
}

describe('the protocol from MQ to Amlen with XA', () => {
  const { holds, fails } = expectations(model);
  holds('with 2 faults');
  holds('with batches', { messages: 3, batch: 2, faults: 1 });
  holds('on a shared queue, but for the order', { isShared: true });
  holds('if it settles the state before it has the source [long]', { settles: true });
  holds('without the rule for later epochs [long]', { isShared: true, epochRule: false });
  fails('if the source is not exclusive', 'disorder', { isExclusive: false, faults: 1 });
  fails('without the takeover', 'loss', { isShared: true, takesOver: false });
  fails('if the next transaction does not wait for the branch', 'loss', { waits: false });
  fails('if each connection has its own client id [long]', 'stuck', { sameClientId: false });
});
