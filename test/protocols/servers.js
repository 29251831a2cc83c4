// Models of the servers. Each verb takes the server's data and a connection, and returns the reply.
// `drop` ends a connection whose client does not know yet, and `close` one that its client has left.
//
//
// Three members only keep the number of states down. `reads` lists the verbs that change nothing for others
// when they arrive late. `abandon` forgets what only a client that has left could use. `isSpent` tells that
// an old connection can no longer affect anything.
//
// All messages have the same payload and MsgId. A message's number is for the checks: no bridge reads it.
const { FAILED, WAIT } = require('./explorer');

const numbers = (count) => Array.from({ length: count }, (_, index) => index + 1);
const without = (list, value) => list.filter((other) => other !== value);

/** Adds `drop` and `close`, which both call `release`, and fails each verb on a dropped connection. */
function withConnections(release, verbs) {
  const guarded = Object.entries(verbs).map(([name, verb]) => [
    name,
    (data, connection, ...args) =>
      data.dropped.includes(connection) ? FAILED : verb(data, connection, ...args),
  ]);
  return {
    ...Object.fromEntries(guarded),
    drop(data, connection) {
      // For a connection that holds nothing, this would be the same as a lost request.
      const before = JSON.stringify(data);
      release(data, connection);
      if (JSON.stringify(data) !== before) data.dropped = [...data.dropped, connection].sort();
    },
    close(data, connection) {
      release(data, connection);
      data.dropped = without(data.dropped, connection);
    },
  };
}

/** A message keeps the place at which it was put. Nobody sees it while a unit of work holds it. */
function queueManager(queues) {
  const isVisible = (message) => message.putBy === undefined && message.gotBy === undefined;
  const holdsMessage = (data, connection) =>
    Object.values(data.queues).some((queue) => queue.some((message) => message.gotBy === connection));
  const shown = ({ id, body }) => ({ id, body });

  function endUnit(data, connection, removed, kept) {
    for (const [name, queue] of Object.entries(data.queues)) {
      data.queues[name] = queue.filter((message) => message[removed] !== connection);
      for (const message of queue) if (message[kept] === connection) delete message[kept];
    }
  }
  function endBrowse(data, connection) {
    for (const message of Object.values(data.queues).flat()) delete message[`passedBy${connection}`];
  }
  function put(data, connection, messages) {
    for (const { queue, id, body } of messages) data.queues[queue].push({ id, body, putBy: connection });
  }
  function release(data, connection) {
    endUnit(data, connection, 'putBy', 'gotBy');
    if (data.reader === connection) data.reader = null;
  }

  return {
    initial: { queues, reader: null, dropped: [] },
    // A late open only delays the next bridge, as does one that came in time.
    reads: ['browse', 'browseNext', 'put', 'open'],
    abandon: endBrowse,
    isSpent: (data, connection, lateVerb) =>
      !lateVerb && !holdsMessage(data, connection) && data.reader !== connection,
    isSettled: (data) => Object.values(data.queues).flat().every(isVisible) && !data.queues.source?.length,
    ...withConnections(release, {
      put,
      /** Opens the source for exclusive input. A connection keeps it until its work is backed out. */
      open(data, connection) {
        if (data.reader) return WAIT;
        data.reader = connection;
        return null;
      },
      /** Waits for the first message. */
      browse(data, _connection, queue) {
        const message = data.queues[queue].find(isVisible);
        return message ? shown(message) : WAIT;
      },
      /** The cursor does not go back for a message that was hidden when it passed. */
      browseNext(data, connection, queue) {
        for (const message of data.queues[queue]) {
          if (message[`passedBy${connection}`]) continue;
          message[`passedBy${connection}`] = true;
          if (isVisible(message)) return shown(message);
        }
        endBrowse(data, connection);
        return null;
      },
      get(data, connection, queue, id) {
        const message = data.queues[queue].find((other) => isVisible(other) && (!id || other.id === id));
        if (!message) return id ? FAILED : null;
        message.gotBy = connection;
        return shown(message);
      },
      /** Nobody can see a put before its commit, so the last puts and the commit are one step. */
      commit(data, connection, messages = []) {
        put(data, connection, messages);
        endUnit(data, connection, 'gotBy', 'putBy');
      },
    }),
    close(data, connection) {
      release(data, connection);
      endBrowse(data, connection);
      data.dropped = without(data.dropped, connection);
    },
  };
}

const sourceQueue = (count) => numbers(count).map((body) => ({ id: 'same', body }));
const outputs = (bodies) => bodies.map((body) => ({ queue: 'out', id: 'same', body }));
const committedOutputs = (data) =>
  data.queues.out.filter((message) => message.putBy === undefined).map((message) => message.body);

/** Amlen's native protocol. A branch that is not prepared ends with its connection, and has no step here. */
function xaBroker(count) {
  function release(data, connection) {
    for (const message of data.source) if (message.heldBy === connection) delete message.heldBy;
    data.clients = without(data.clients, connection);
  }
  function end(data, xid, finish) {
    const branch = data.prepared.find((other) => JSON.stringify(other.xid) === JSON.stringify(xid));
    if (!branch) return FAILED;
    data.prepared = without(data.prepared, branch);
    finish(
      branch,
      data.source.filter((message) => branch.acks.includes(message.body)),
    );
    return null;
  }
  return {
    initial: {
      source: numbers(count).map((body) => ({ body })),
      out: [],
      prepared: [],
      clients: [],
      dropped: [],
    },
    // A late connect or receive only delays the next bridge, as does one that came in time.
    reads: ['list', 'connect', 'receive'],
    isSettled: (data) => data.prepared.length + data.source.length === 0,
    ...withConnections(release, {
      /** Amlen has no takeover: it refuses a client id that is in use. */
      connect(data, connection, hasSameClientId) {
        const others = without(data.clients, connection);
        if (hasSameClientId && others.length > 0) return WAIT;
        data.clients = [...others, connection].sort();
        return null;
      },
      receive(data, connection, most) {
        const free = data.source.filter((message) => message.heldBy === undefined).slice(0, most);
        for (const message of free) message.heldBy = connection;
        return free.length > 0 ? free.map((message) => message.body) : WAIT;
      },
      prepare(data, _connection, xid, { acks = [], sends = [] }) {
        for (const message of data.source) if (acks.includes(message.body)) message.heldBy = 'branch';
        data.prepared.push({ xid, acks, sends });
      },
      list: (data) => data.prepared.map((branch) => branch.xid),
      commit: (data, _connection, xid) =>
        end(data, xid, (branch, acknowledged) => {
          data.out.push(...branch.sends);
          data.source = data.source.filter((message) => !acknowledged.includes(message));
        }),
      rollback: (data, _connection, xid) =>
        end(data, xid, (_branch, acknowledged) => acknowledged.forEach((message) => delete message.heldBy)),
    }),
  };
}

/**
 * One durable session at QoS 2. A packet id is used again as soon as it is free. A client that has lost the
 * session can still read what was sent to it, and its own packets vanish without an error.
 */
function mqttBroker({
  count = 0,
  window = 1,
  forwardsAt = 'PUBLISH',
  losesSessions = false,
  hasSession = true,
}) {
  const tell = (data, packet) => data.unread[data.owner].push(packet);

  function deliver(data) {
    while (data.subscription && data.source.length > 0 && data.sent.length < window) {
      const id = numbers(window).find((free) => !data.sent.some((packet) => packet.id === free));
      data.sent.push({ type: 'PUBLISH', id, body: data.source.shift(), ...data.subscription });
      tell(data, data.sent.at(-1));
    }
  }
  const handlers = {
    SUBSCRIBE(data, subscription) {
      data.subscription = { ...data.subscription, ...subscription };
    },
    PUBLISH(data, id, body) {
      if (!(id in data.received)) {
        data.received[id] = body;
        if (forwardsAt === 'PUBLISH') data.out.push(body);
      }
      tell(data, { type: 'PUBREC', id });
    },
    PUBREL(data, id) {
      if (id in data.received && forwardsAt === 'PUBREL') data.out.push(data.received[id]);
      delete data.received[id];
      tell(data, { type: 'PUBCOMP', id });
    },
    PUBREC(data, id) {
      data.sent = data.sent.map((packet) => (packet.id === id ? { type: 'PUBREL', id } : packet));
      tell(data, { type: 'PUBREL', id });
    },
    PUBCOMP(data, id) {
      data.sent = data.sent.filter((packet) => packet.id !== id);
    },
  };
  function drop(data, connection) {
    if (data.owner === connection) data.owner = null;
  }
  /** Only once the bridge has all that was sent, so that any loss is the bridge's. */
  function forgetSessions(data) {
    if (data.sent.some((packet) => packet.type === 'PUBLISH')) return WAIT;
    Object.assign(data, { sent: [], owner: null, hasSession: false, subscription: null });
    return null;
  }

  return {
    initial: {
      source: numbers(count),
      sent: [],
      received: {},
      out: [],
      unread: {},
      owner: null,
      hasSession,
      subscription: hasSession ? {} : null,
      sessions: 0,
    },
    reads: ['receive', 'isSilent'],
    isSettled: (data) => data.source.length + data.sent.length + Object.keys(data.received).length === 0,
    isSpent: (data, connection, lateVerb) =>
      lateVerb !== 'connect' && (!lateVerb || data.owner !== connection),
    ...(losesSessions && { forgetSessions }),
    drop,
    close(data, connection) {
      drop(data, connection);
      delete data.unread[connection];
    },
    /** Gives a number for a new session, which stands for the bridge's random Subscription Identifier. */
    connect(data, connection) {
      const newSession = !data.hasSession && ++data.sessions;
      data.hasSession = true;
      data.owner = connection;
      data.unread[connection] = data.sent.map((packet) => ({ ...packet, dup: true }));
      deliver(data);
      return newSession;
    },
    /** Stands for a wait that is long enough for the broker to send again what it has. */
    isSilent: (data, connection) =>
      data.owner === connection ? data.unread[connection].length === 0 : FAILED,
    send(data, connection, type, id, body) {
      if (data.owner !== connection) return;
      handlers[type](data, id, body);
      deliver(data);
    },
    receive(data, connection, most) {
      const packets = data.unread[connection].splice(0, most);
      if (packets.length > 0) return packets;
      return data.owner === connection ? WAIT : FAILED;
    },
  };
}

/** The note of a session that has no subscription, in each Node-RED's own file. A bridge that starts runs in the first that is free. */
function stateFiles() {
  const fileOf = (data, connection) => data.files.find(({ user }) => user === connection);
  function close(data, connection) {
    const file = fileOf(data, connection);
    if (file) file.user = null;
  }
  return {
    initial: { files: [0, 1].map(() => ({ user: null, subscriptionId: false })) },
    reads: ['open', 'write'],
    isSettled: () => true,
    close,
    abandon: close,
    open: (data, connection) => Object.assign(fileOf(data, null), { user: connection }).subscriptionId,
    write(data, connection, subscriptionId) {
      const file = fileOf(data, connection);
      if (file) file.subscriptionId = subscriptionId;
    },
  };
}

/** Random ids: each is new, and either below or above all earlier ones. */
const randomIds = () => ({
  initial: { count: 0 },
  reads: ['next'],
  isSettled: () => true,
  close() {},
  next: (data, _connection, sign) => (data.count++ === 0 ? 1 : sign * data.count),
});

module.exports = {
  committedOutputs,
  mqttBroker,
  outputs,
  queueManager,
  randomIds,
  sourceQueue,
  stateFiles,
  xaBroker,
};
