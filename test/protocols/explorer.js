// Explores every interleaving of a protocol with its faults, breadth first.
//
// A model has `servers`, by name, and `bridge`: a generator that yields requests, and is given their
// replies. It runs from one recovery to the next. A model's `arrived` lists the messages at each destination.
// With `isShared` it promises no order, and with `isAlone` no second bridge starts.

/** The reply of a server that cannot answer yet. */
const WAIT = Symbol('wait');
/** The reply to a refused request, or on a broken connection. It is thrown into the bridge. */
const FAILED = 'failed';

const request = (server, verb, ...args) => ({ server, verb, args });
/** Each of the values is explored. */
const choose = (...values) => ({ values });

/** Tells that the bridge remembers only these values here, so the ways that led here count as one. */
const remember = (...memory) => ({ memory });

const MAX_STATES = 5_000_000;

function cached(map, key, make) {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

/** A point in the bridge's code. Generators cannot be copied, so it is reached by replaying the replies. */
function bridgeStart(bridge) {
  let count = 0;
  const requestIds = new Map();
  const remembered = new Map();
  function point(replies) {
    const run = bridge();
    let step;
    try {
      step = run.next();
      for (const reply of replies) {
        step = reply === `"${FAILED}"` ? run.throw(FAILED) : run.next(JSON.parse(reply));
      }
    } catch (error) {
      if (error !== FAILED) throw error;
      return { hasFailed: true };
    }
    if (step.done) return start;
    if (step.value.memory) {
      return cached(remembered, JSON.stringify(step.value), () => point([...replies, 'null']));
    }
    const next = new Map();
    const id = cached(requestIds, JSON.stringify(step.value), () => requestIds.size);
    return {
      id: count++,
      request: { ...step.value, id },
      after: (reply) => cached(next, reply, () => point([...replies, reply])),
    };
  }
  const start = point([]);
  return start;
}

/** One object for each state of a server, which remembers where each request leads. */
function serverStart(server) {
  const states = new Map();
  const stateOf = (text) =>
    cached(states, text, () => {
      const results = new Map();
      const renamed = new Map();
      const run = (connection, { verb, args = [] }) => {
        const data = JSON.parse(text);
        const reply = server[verb]?.(data, `@${connection}`, ...args);
        if (reply === WAIT) return null;
        return { state: stateOf(JSON.stringify(data)), reply: JSON.stringify(reply ?? null) };
      };
      return {
        id: states.size,
        data: JSON.parse(text),
        /** Numbers the connections in the order given. */
        renumber: (order) =>
          cached(renamed, order.join(), () =>
            stateOf(text.replace(/@(\d)/g, (_, old) => `@${order.indexOf(+old)}`)),
          ),
        call: (connection, asked) =>
          cached(results, asked.id * 16 + connection, () => run(connection, asked)),
      };
    });
  return stateOf(JSON.stringify(server.initial));
}

const CLOSE = { id: -1, verb: 'close' };
const ABANDON = { id: -4, verb: 'abandon' };
const DROP = { id: -2, verb: 'drop' };
const FORGET = { id: -3, verb: 'forgetSessions' };

/**
 * The steps between worlds. A world has the servers' states, the live instances of the bridge, and the
 * lingering connections: those that a bridge gave up, and that the server has not closed yet.
 */
function stepsOf(model, faults) {
  const names = Object.keys(model.servers);
  const models = Object.values(model.servers);
  const start = bridgeStart(model.bridge);
  const indexOf = (asked) => names.indexOf(asked.server);
  const copy = (world, cost = 0) => ({
    servers: world.servers.slice(),
    instances: world.instances.slice(),
    lingering: world.lingering.slice(),
    faults: world.faults - cost,
    isBackingOff: world.isBackingOff,
  });

  function call(world, server, connection, asked) {
    const result = world.servers[server].call(connection, asked);
    if (result) world.servers[server] = result.state;
    return result?.reply;
  }

  function freeConnection(world, server) {
    let id = 0;
    while (
      world.instances.some((instance) => instance.connections[server] === id) ||
      world.lingering.some((old) => old.server === server && old.connection === id)
    ) {
      id++;
    }
    return id;
  }

  function begin(world) {
    world.instances.push({ at: start, connections: names.map((_, server) => freeConnection(world, server)) });
  }

  function stop(world, index) {
    const [{ connections }] = world.instances.splice(index, 1);
    connections.forEach((connection, server) => call(world, server, connection, CLOSE));
  }

  // Two instances could take over from each other for ever. So one that fails backs off while the other
  // can move. To come back sooner is the fault of a second instance.
  function recover(world) {
    world.isBackingOff = world.instances.length > 0;
    if (!world.isBackingOff) begin(world);
  }

  function advance(world, index, reply, connections = world.instances[index].connections) {
    const at = world.instances[index].at.after(reply);
    world.instances[index] = { at, connections };
    if (!at.hasFailed) return;
    stop(world, index);
    recover(world);
  }

  function linger(world, server, connection, asked) {
    const late =
      asked && indexOf(asked) === server && !models[server].reads.includes(asked.verb) ? asked : null;
    call(world, server, connection, ABANDON);
    const state = world.servers[server];
    if (!late && state.call(connection, CLOSE).state === state) return;
    world.lingering.push({ server, connection, late });
    world.lingering.sort((a, b) => a.server - b.server);
  }

  /** Closes the old connections that can no longer affect anything. */
  function closeSpent(world) {
    if (world.lingering.length === 0) return;
    world.lingering = world.lingering.filter(({ server, connection, late }) => {
      if (!models[server].isSpent?.(world.servers[server].data, `@${connection}`, late?.verb)) return true;
      call(world, server, connection, CLOSE);
      return false;
    });
  }

  /** Makes worlds equal that differ only in the numbers of their connections. */
  function renumber(world) {
    if (world.lingering.length === 0 && world.instances.every(isInPlace)) return;
    let hasChanged = false;
    for (let server = 0; server < names.length; server++) {
      const order = world.instances.map(({ connections }) => connections[server]);
      for (const old of world.lingering) if (old.server === server) order.push(old.connection);
      if (order.every((connection, index) => connection === index)) continue;
      hasChanged = true;
      world.servers[server] = world.servers[server].renumber(order);
      world.lingering = world.lingering.map((old) =>
        old.server === server ? { ...old, connection: order.indexOf(old.connection) } : old,
      );
    }
    if (!hasChanged) return;
    world.instances = world.instances.map(({ at }, index) => ({ at, connections: names.map(() => index) }));
  }

  /** A choice is part of the step before it, since nobody else can see it. */
  function withChoices(world, emit) {
    const index = world.instances.findIndex(({ at }) => at.request.values);
    if (index < 0) {
      closeSpent(world);
      renumber(world);
      emit(world);
      return;
    }
    for (const value of world.instances[index].at.request.values) {
      const next = copy(world);
      advance(next, index, JSON.stringify(value));
      withChoices(next, emit);
    }
  }

  function ordinarySteps(world, emit) {
    world.instances.forEach(({ at: { request: asked }, connections }, index) => {
      const next = copy(world);
      const reply = call(next, indexOf(asked), connections[indexOf(asked)], asked);
      if (reply === undefined) return;
      advance(next, index, reply);
      emit(next, () => `bridge ${index}: ${describe(asked)} -> ${reply}`);
    });
    world.lingering.forEach(({ server, connection, late }, index) => {
      const closed = copy(world);
      closed.lingering.splice(index, 1);
      const arrived = copy(closed);
      call(closed, server, connection, CLOSE);
      emit(closed, () => `${names[server]} closes an old connection`);
      if (!late || call(arrived, server, connection, late) === undefined) return;
      linger(arrived, server, connection);
      emit(arrived, () => `an old request arrives: ${describe(late)}`);
    });
  }

  function faultSteps(world, emit) {
    world.instances.forEach(({ at: { request: asked }, connections }, index) => {
      // The servers may time out the older of two instances. That is part of the fault that started the second.
      connections.forEach((connection, server) => {
        if (index === world.instances.length - 1 || !models[server].drop) return;
        const next = copy(world);
        call(next, server, connection, DROP);
        if (next.servers[server] === world.servers[server]) return;
        emit(next, () => `${names[server]} drops the connection of bridge ${index}`);
      });
      if (world.faults === 0) return;

      const crashed = copy(world, 1);
      crashed.instances.splice(index, 1);
      connections.forEach((connection, server) => linger(crashed, server, connection, asked));
      begin(crashed);
      emit(crashed, () => `FAULT bridge ${index} crashes at ${describe(asked)}, and starts again`);

      // The request may still arrive, so this is both a lost request and a lost reply.
      // Where the bridge then recovers from the start, the crash covers it.
      if (world.instances[index].at.after(`"${FAILED}"`).hasFailed) return;
      const lost = copy(world, 1);
      const server = indexOf(asked);
      lost.instances[index] = { at: world.instances[index].at, connections: connections.with(server, -1) };
      linger(lost, server, connections[server], asked);
      advance(lost, index, `"${FAILED}"`, connections.with(server, freeConnection(lost, server)));
      emit(lost, () => `FAULT bridge ${index} has no reply to ${describe(asked)}`);
    });
    if (world.faults === 0) return;
    if (world.instances.length === 1 && !model.isAlone) {
      const next = copy(world, 1);
      next.isBackingOff = false;
      begin(next);
      emit(next, () => 'FAULT a second bridge starts');
    }
    models.forEach((server, index) => {
      const next = copy(world, 1);
      if (server.forgetSessions && call(next, index, 0, FORGET)) {
        emit(next, () => `FAULT ${names[index]} loses the session`);
      }
    });
  }

  /** Emits each next world, and tells whether this one is final: only a fault leads on from it. */
  function steps(world, onStep) {
    const emit = (next, label, isOrdinary) =>
      withChoices(next, (chosen) => onStep(chosen, label, isOrdinary));
    if (world.instances.length === 0) {
      const next = copy(world);
      begin(next);
      emit(next, () => 'the bridge starts', true);
      return false;
    }
    let isFinal = true;
    ordinarySteps(world, (next, label) => {
      isFinal = false;
      emit(next, label, true);
    });
    if (isFinal && world.isBackingOff) {
      isFinal = false;
      const next = copy(world);
      stop(next, 0);
      recover(next);
      emit(next, () => 'the bridge that backed off replaces the other', true);
    }
    faultSteps(world, emit);
    return isFinal;
  }

  const first = {
    servers: models.map(serverStart),
    instances: [],
    lingering: [],
    faults,
    isBackingOff: false,
  };
  return { first, steps };
}

const isInPlace = ({ connections }, index) => connections.every((connection) => connection === index);
const describe = ({ server, verb, args }) => `${server}.${verb}(${JSON.stringify(args).slice(1, -1)})`;

/** The connections need no place in it: they are numbered in order. */
function keyOf({ servers, instances, lingering, faults, isBackingOff }) {
  const codes = [faults * 8 + instances.length * 2 + isBackingOff];
  for (const { id } of servers) codes.push(id >> 16, id);
  for (const { at } of instances) codes.push(at.id >> 16, at.id);
  for (const { server, late } of lingering) codes.push(server, late ? late.id + 1 : 0);
  return String.fromCharCode(...codes);
}

function problemOf(model, world, isFinal) {
  const data = {};
  let index = 0;
  for (const name in model.servers) data[name] = world.servers[index++].data;
  const destinations = model.arrived(data);
  const all = [].concat(...destinations);
  if (all.some((n, place) => all.indexOf(n) < place)) return 'repeat';
  if (!isFinal) return undefined;
  if (Object.entries(model.servers).some(([name, server]) => !server.isSettled(data[name]))) return 'stuck';
  if (all.length < model.messages) return 'loss';
  if (model.isShared) return undefined;
  return destinations.some((list) => list.some((n, place) => n < list[place - 1])) ? 'disorder' : undefined;
}

/** Returns the number of states, and the first problem with the shortest trace that leads to it. */
function explore(model, faults) {
  const { first, steps } = stepsOf(model, faults);
  const indexes = new Map([[keyOf(first), 0]]);
  const unexplored = [first];
  const parents = [-1];
  const canEnd = [];
  /** The steps without a fault, each as two entries: from and to. */
  const edges = [];

  function report(problem, last) {
    const path = [];
    for (let index = last; index > 0; index = parents[index]) path.unshift(index);
    let world = first;
    const trace = path.map((index) => {
      let step;
      steps(world, (next, label) => {
        if (indexes.get(keyOf(next)) === index) step ??= { next, label };
      });
      world = step.next;
      return step.label();
    });
    return { states: parents.length, problem, trace };
  }

  for (let index = 0; index < parents.length; index++) {
    const world = unexplored[index];
    unexplored[index] = null;
    canEnd[index] = steps(world, (next, _label, isOrdinary) => {
      const target = cached(indexes, keyOf(next), () => {
        parents.push(index);
        return unexplored.push(next) - 1;
      });
      if (isOrdinary) edges.push(index, target);
    });
    const problem = problemOf(model, world, canEnd[index]);
    if (problem) return report(problem, index);
    if (parents.length > MAX_STATES) throw new Error(`The model has over ${MAX_STATES} states.`);
  }

  // A final state must be reachable without the help of another fault.
  for (let hasGrown = true; hasGrown;) {
    hasGrown = false;
    for (let at = edges.length - 2; at >= 0; at -= 2) {
      if (canEnd[edges[at + 1]] && !canEnd[edges[at]]) hasGrown = canEnd[edges[at]] = true;
    }
  }
  const endless = canEnd.indexOf(false);
  return endless >= 0 ? report('endless', endless) : { states: parents.length };
}

module.exports = { FAILED, WAIT, choose, explore, remember, request };
