const { expectations } = require('./expect');
const { FAILED, choose, remember, request } = require('./explorer');
const { committedOutputs, mqttBroker, outputs, queueManager, stateFiles } = require('./servers');
const { batchSize, commitState, readState, stateQueue, takeOver } = require('./steps');

// All messages have one checksum here, as if they had the same topic and payload.
function model({
  messages = 2,
  window = 1,
  managers = ['mq'],
  losesSessions,
  hasSession = true,
  ...options
}) {
  const { takesOver = true, readsFirst = true, dropsFirst = true, checksHolder = true } = options;
  const { notesSession = true, awaitsResend = true, awaitsTakeover = true, canBeDown, isAlone } = options;
  const canBeNew = losesSessions || !hasSession;
  const holdsIds = (states) => managers.some((mq) => states[mq].ids.length > 0);

  function* subscribe() {
    if (canBeNew) yield request('broker', 'send', 'SUBSCRIBE');
  }

  /** If only MQ is lost, the state shows whether the commit happened. */
  function* commit(mq, known, ids, bodies) {
    for (let state = known; ;) {
      try {
        return yield* commitState(mq, state, { ids }, outputs(bodies));
      } catch (error) {
        if (error !== FAILED) throw error;
      }
      // The epoch stands for the holder, since a takeover that fails ends this connection.
      const found = yield* readState(mq);
      if (checksHolder && found.epoch !== state.epoch) throw FAILED;
      const hasHappened = found.count > state.count;
      state = yield* takeOver(mq, found);
      if (hasHappened) return state;
    }
  }

  /** Returns false if MQ is down, which does not keep it from the broker. */
  function* readInto(states) {
    try {
      for (const mq of managers) states[mq] = yield* readState(mq);
      return true;
    } catch (error) {
      if (error !== FAILED || !canBeDown) throw error;
      return false;
    }
  }

  /** Returns the states, and whether it has subscribed. */
  function* recover() {
    const wasNoted = canBeNew && (yield request('file', 'open'));
    const states = {};
    const isRead = !readsFirst || (yield* readInto(states));
    const hadSession = yield request('broker', 'connect');
    if (!readsFirst) yield* readInto(states);
    const cannotWait = !hadSession && (!isRead || !awaitsTakeover);
    if (cannotWait && notesSession) yield request('file', 'write', true);
    const isSubscribed =
      !canBeNew || cannotWait || (isRead && !holdsIds(states)) || (hadSession && !awaitsResend);
    if (isSubscribed) yield* subscribe();
    if (!isRead) throw FAILED;
    const hasNewSession = wasNoted || !hadSession;
    if (takesOver) {
      for (const mq of managers) states[mq] = yield* takeOver(mq, states[mq], hasNewSession && { ids: [] });
    }
    if (wasNoted || cannotWait) yield request('file', 'write', false);
    return { states, isSubscribed };
  }

  function* bridge() {
    const { states, isSubscribed } = yield* recover();
    if (!isSubscribed && holdsIds(states) && (yield request('broker', 'isSilent'))) {
      for (const mq of managers) states[mq] = yield* commit(mq, states[mq], [], []);
    }
    if (!isSubscribed) yield* subscribe();

    for (;;) {
      yield remember(states);
      const packets = yield request('broker', 'receive', yield* batchSize(window));
      const isKnown = ({ id, dup }) => dup && managers.some((mq) => states[mq].ids.includes(id));
      const fresh = packets.filter((packet) => packet.type === 'PUBLISH' && !isKnown(packet));
      const released = packets.filter(({ type }) => type === 'PUBREL').map(({ id }) => id);
      const target = fresh.length > 0 && managers.length > 1 ? yield choose(...managers) : managers[0];

      if (!dropsFirst) for (const id of released) yield request('broker', 'send', 'PUBCOMP', id);
      for (const mq of managers) {
        const added = mq === target ? fresh : [];
        const kept = states[mq].ids.filter((id) => !released.includes(id));
        if (added.length === 0 && kept.length === states[mq].ids.length) continue;
        const ids = [...new Set([...kept, ...added.map(({ id }) => id)])].sort();
        const bodies = added.map(({ body }) => body);
        states[mq] = yield* commit(mq, states[mq], ids, bodies);
      }
      for (const { type, id } of packets) {
        if (type === 'PUBLISH') yield request('broker', 'send', 'PUBREC', id);
        else if (dropsFirst) yield request('broker', 'send', 'PUBCOMP', id);
      }
    }
  }
  const destinations = managers.map((mq) => [
    mq,
    queueManager({ state: stateQueue({ ids: hasSession ? [] : [1] }), out: [] }),
  ]);
  return {
    messages,
    bridge,
    isAlone,
    servers: {
      broker: mqttBroker({ count: messages, window, losesSessions, hasSession }),
      ...(canBeNew && { file: stateFiles() }),
      ...Object.fromEntries(destinations),
    },
    arrived: (data) => managers.map((mq) => committedOutputs(data[mq])),
  };
}

describe('the protocol from MQTT', () => {
  const { holds, fails } = expectations(model);
  holds('with 2 faults');
  holds('with two messages in flight [long]', { messages: 3, window: 2, faults: 1 });
  holds('with two queue managers [long]', { managers: ['mq1', 'mq2'], faults: 1 });
  holds('if the broker loses the session [long]', { losesSessions: true, isAlone: true });
  fails('if it loses the session while two Node-REDs run [long]', 'loss', { losesSessions: true });
  fails('without the takeover [long]', 'repeat', { takesOver: false, window: 2, faults: 1 });
  const afterLostSession = { hasSession: false, messages: 1 };
  const whileDown = { ...afterLostSession, canBeDown: true, isAlone: true };
  holds('with an id of a lost session in the state', { ...afterLostSession, faults: 1 });
  holds('with such an id, and 2 faults [long]', afterLostSession);
  holds('if MQ is down when it finds the session lost', whileDown);
  fails('if another Node-RED follows one that subscribed while MQ was down [long]', 'loss', {
    ...whileDown,
    isAlone: false,
  });
  fails('if it subscribes to a new session before the takeover [long]', 'loss', {
    ...afterLostSession,
    awaitsTakeover: false,
  });
  fails('if it subscribes at once to a session that may be new', 'loss', {
    ...afterLostSession,
    awaitsResend: false,
  });
  fails('if a lost session is not noted in the file', 'loss', { ...whileDown, notesSession: false });
  fails('if the state is first read after connecting', 'repeat', { readsFirst: false });
  fails('if PUBCOMP is sent before the id is dropped [long]', 'loss', { dropsFirst: false });
  fails('if it keeps its messages after another has taken over [long]', 'repeat', { checksHolder: false });
});
