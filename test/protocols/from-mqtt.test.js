const { expectations } = require('./expect');
const { FAILED, choose, remember, request } = require('./explorer');
const { committedOutputs, mqttBroker, outputs, queueManager } = require('./servers');
const { batchSize, commitState, lockState, readState, stateQueue, takeOver } = require('./steps');

function model({ messages = 2, window = 1, managers = ['mq'], losesSessions, ...options }) {
  const { takesOver = true, connectsFirst = true, pings = true, dropsFirst = true } = options;
  const { checksEpoch = true, dropsWithSession = true, awaitsResend = true, hasSession = true } = options;

  /** If only MQ is lost, the state shows whether the commit happened. */
  function* commit(mq, known, ids, bodies) {
    for (let state = known; ;) {
      try {
        yield* lockState(mq, state);
        return yield* commitState(mq, state, { ids }, outputs(bodies));
      } catch (error) {
        if (error !== FAILED) throw error;
      }
      const found = yield* readState(mq);
      if (checksEpoch && found.epoch !== state.epoch) throw FAILED;
      const hasHappened = found.count > state.count;
      state = yield* takeOver(mq, found);
      if (hasHappened) return state;
    }
  }

  function* bridge() {
    const states = {};
    let hadSession = connectsFirst && (yield request('broker', 'connect'));
    for (const mq of managers) states[mq] = yield* takesOver ? takeOver(mq) : readState(mq);
    if (!connectsFirst) hadSession = yield request('broker', 'connect');
    if (pings) yield request('broker', 'ping');
    const canBeNew = losesSessions || !hasSession;
    if (canBeNew && hadSession && awaitsResend && managers.some((mq) => states[mq].ids.length > 0)) {
      hadSession = !(yield request('broker', 'isSilent'));
    }
    if (!hadSession && dropsWithSession) {
      for (const mq of managers) states[mq] = yield* commit(mq, states[mq], [], []);
    }
    if (canBeNew) yield request('broker', 'send', 'SUBSCRIBE');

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
        states[mq] = yield* commit(
          mq,
          states[mq],
          ids,
          added.map(({ body }) => body),
        );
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
    servers: {
      broker: mqttBroker({ count: messages, window, losesSessions, hasSession }),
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
  fails('without the takeover [long]', 'repeat', { takesOver: false, window: 2, faults: 1 });
  const afterLostSession = { hasSession: false, messages: 1 };
  holds('with an id of a lost session in the state', afterLostSession);
  fails('if only CONNACK tells of a lost session', 'loss', { ...afterLostSession, awaitsResend: false });
  fails('if the ids outlive the session', 'loss', { ...afterLostSession, dropsWithSession: false });
  fails('without the ping', 'repeat', { pings: false });
  fails('if it connects after the takeover [long]', 'loss', { connectsFirst: false });
  fails('if PUBCOMP is sent before the id is dropped [long]', 'loss', { dropsFirst: false });
  fails('if it keeps its messages after another has taken over [long]', 'repeat', { checksEpoch: false });
});
