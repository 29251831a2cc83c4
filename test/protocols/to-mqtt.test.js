const { expectations } = require('./expect');
const { remember, request } = require('./explorer');
const { mqttBroker, queueManager, sourceQueue } = require('./servers');
const { commitState, getMessages, openAndRecover, readState, stateQueue, takeOver } = require('./steps');

function model({ messages = 2, window = 1, forwardsAt, ...options }) {
  const { takesOver = true, connectsFirst = true, sameVersion = true } = options;
  const { recordsFirst = true, resendsReleases = true } = options;
  const allIds = [1, 2, 3].slice(0, window);

  function* release(ids) {
    for (const id of ids) yield request('broker', 'send', 'PUBREL', id);
  }

  /** Gives the lowest free ids to the first publications of the outbox. */
  function withIds(outbox, releases) {
    const free = allIds.filter((id) => !releases.includes(id));
    const publishes = outbox.slice(0, free.length).map((body, index) => ({ id: free[index], body }));
    return { outbox: outbox.slice(publishes.length), publishes, releases };
  }

  function* answers(count) {
    for (let left = count; left > 0;) left -= (yield request('broker', 'receive', left)).length;
  }

  function* recover() {
    const read = sameVersion ? yield* readState('mq') : undefined;
    if (connectsFirst) yield request('broker', 'connect');
    const state = takesOver ? yield* takeOver('mq', read) : read;
    if (!connectsFirst) yield request('broker', 'connect');
    return state;
  }

  function* bridge() {
    let state = yield* openAndRecover('mq', recover, options);
    let due = resendsReleases ? state.releases : [];

    for (;;) {
      yield remember('send', state, due);
      yield* release(due);
      yield* answers(due.length);
      for (const { id, body } of state.publishes) yield request('broker', 'send', 'PUBLISH', id, body);
      yield* answers(state.publishes.length);
      yield remember('answered', state);
      const received = state.publishes.map(({ id }) => id);
      if (!recordsFirst) yield* release(received);

      let { outbox } = state;
      if (received.length + outbox.length === 0) outbox = yield* getMessages('mq', options);
      state = yield* commitState('mq', state, withIds(outbox, received));
      due = state.releases;
    }
  }
  const state = stateQueue({ outbox: [], publishes: [], releases: [] });
  return {
    messages,
    bridge,
    isShared: options.isShared,
    servers: {
      mq: queueManager({ state, source: sourceQueue(messages) }),
      broker: mqttBroker({ forwardsAt }),
    },
    arrived: ({ broker }) => [broker.out],
  };
}

describe('the protocol to MQTT', () => {
  const { holds, fails } = expectations(model);
  holds('if the broker forwards at PUBLISH');
  holds('if the broker forwards at PUBREL [long]', { forwardsAt: 'PUBREL' });
  for (const forwardsAt of ['PUBLISH', 'PUBREL']) {
    holds(`with two ids, at ${forwardsAt} [long]`, {
      forwardsAt,
      messages: 3,
      batch: 3,
      window: 2,
      faults: 1,
    });
  }
  holds('on a shared queue, but for the order [long]', { isShared: true });
  holds('if the state is first read after connecting [long]', { isShared: true, sameVersion: false });
  fails('if the source is not exclusive', 'disorder', { isExclusive: false, faults: 1 });
  fails('without the takeover', 'repeat', { isShared: true, takesOver: false });
  fails('if it connects after the takeover [long]', 'repeat', { isShared: true, connectsFirst: false });
  fails('if PUBREL is sent before PUBREC is recorded', 'repeat', { recordsFirst: false });
  fails('if the PUBRELs are not sent again', 'stuck', { resendsReleases: false, faults: 1 });
});
