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
  const { awaitsResend = true, canBeDown, hasIdentifiers = true, notesSession = true, isAlone } = options;
  const canBeNew = losesSessions || !hasSession;
  const holdsIds = (states) => managers.some((mq) => states[mq].ids.length > 0);

  function* subscribe(how = {}) {
    if (!canBeNew) return;
    yield request('broker', 'send', 'SUBSCRIBE', how);
    if (hasIdentifiers) yield request('file', 'write', false);
  }

  /** While the state may hold the ids of a lost session. */
  function* subscribeEarly(subscriptionId) {
    if (subscriptionId) yield* subscribe(hasIdentifiers ? { subscriptionId } : {});
  }

  /** If only MQ is lost, the state shows whether the commit happened. */
  function* commit(mq, known, changes, bodies) {
    for (let state = known; ;) {
      try {
        return yield* commitState(mq, state, changes, outputs(bodies));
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

  function* recover() {
    const noted = canBeNew && (yield request('file', 'open'));
    const states = {};
    const isRead = !readsFirst || (yield* readInto(states));
    const newSession = yield request('broker', 'connect');
    if (!readsFirst) yield* readInto(states);
    if (newSession) yield request('file', 'write', newSession);
    const isNew = newSession || (noted && !hasIdentifiers && notesSession);
    try {
      if (!isRead) throw FAILED;
      if (options.subscribesFirst && !holdsIds(states)) yield* subscribe();
      for (const mq of takesOver ? managers : [])
        states[mq] = yield* takeOver(mq, states[mq], isNew && { ids: [] });
    } catch (error) {
      if (error === FAILED) yield* subscribeEarly(newSession || noted);
      throw error;
    }
    if (isNew && !hasIdentifiers) yield request('file', 'write', false);
    if (holdsIds(states)) yield* subscribeEarly(noted);
    return states;
  }

  function* bridge() {
    const states = yield* recover();
    // The ids that the broker has not yet shown to be this session's.
    let inherited = canBeNew && awaitsResend ? managers.flatMap((mq) => states[mq].ids) : [];
    if (inherited.length > 0 && (yield request('broker', 'isSilent'))) {
      for (const mq of managers) states[mq] = yield* commit(mq, states[mq], { ids: [] }, []);
      inherited = [];
    }
    if (inherited.length === 0) yield* subscribe();

    for (;;) {
      yield remember(states, inherited);
      const packets = yield request('broker', 'receive', yield* batchSize(window));
      const subscriptionId = packets.find((packet) => packet.subscriptionId)?.subscriptionId;
      const hasAllResends = packets.some(({ type, dup }) => type === 'PUBLISH' && !dup);
      const isVoid = (mq, id) =>
        inherited.includes(id) &&
        (hasAllResends || (subscriptionId && subscriptionId !== states[mq].subscriptionId));
      const idsOf = (mq) => states[mq].ids.filter((id) => !isVoid(mq, id));
      const isKnown = ({ id, dup }) => dup && managers.some((mq) => idsOf(mq).includes(id));
      const fresh = packets.filter((packet) => packet.type === 'PUBLISH' && !isKnown(packet));
      const released = packets.filter(({ type }) => type === 'PUBREL').map(({ id }) => id);
      const target = fresh.length > 0 && managers.length > 1 ? yield choose(...managers) : managers[0];

      if (!dropsFirst) for (const id of released) yield request('broker', 'send', 'PUBCOMP', id);
      for (const mq of managers) {
        const added = mq === target ? fresh : [];
        const kept = idsOf(mq).filter((id) => !released.includes(id));
        if (added.length === 0 && kept.length === states[mq].ids.length) continue;
        const ids = [...new Set([...kept, ...added.map(({ id }) => id)])].sort();
        const bodies = added.map(({ body }) => body);
        states[mq] = yield* commit(
          mq,
          states[mq],
          { ids, ...(subscriptionId && { subscriptionId }) },
          bodies,
        );
      }
      for (const { type, id } of packets) {
        if (type === 'PUBLISH') yield request('broker', 'send', 'PUBREC', id);
        else if (dropsFirst) yield request('broker', 'send', 'PUBCOMP', id);
      }
      if (inherited.length === 0) continue;
      const isUnconfirmed = (id) => !packets.some((packet) => packet.id === id);
      inherited = inherited.filter(
        (id) => isUnconfirmed(id) && managers.some((mq) => states[mq].ids.includes(id)),
      );
      if (inherited.length === 0) yield* subscribe();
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
  holds('if the broker loses the session [long]', { losesSessions: true });
  fails('if it subscribes before the takeover [long]', 'loss', {
    losesSessions: true,
    subscribesFirst: true,
  });
  fails('without the takeover [long]', 'repeat', { takesOver: false, window: 2, faults: 1 });
  const afterLostSession = { hasSession: false, messages: 1 };
  const whileDown = { ...afterLostSession, canBeDown: true };
  holds('with an id of a lost session in the state', { ...afterLostSession, faults: 1 });
  holds('if MQ is down when it finds the session lost [long]', whileDown);
  const without = { ...whileDown, hasIdentifiers: false, isAlone: true };
  holds('on one Node-RED, if the broker has no Subscription Identifiers', without);
  fails('on two Node-REDs that share no note, if it has none', 'loss', { ...without, isAlone: false });
  fails('if a lost session is not noted', 'loss', { ...without, notesSession: false });
  fails('if it subscribes at once to a session that may be new', 'loss', {
    ...afterLostSession,
    awaitsResend: false,
  });
  fails('if the state is first read after connecting', 'repeat', { readsFirst: false });
  fails('if PUBCOMP is sent before the id is dropped [long]', 'loss', { dropsFirst: false });
  fails('if it keeps its messages after another has taken over [long]', 'repeat', { checksHolder: false });
});
