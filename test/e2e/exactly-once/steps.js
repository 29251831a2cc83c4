// Stops a path of paths.js at one step of its protocol, and finds what a path has left on its servers.
const assert = require('node:assert/strict');
const { openSession } = require('../../../dist/lib/connectors/amlen/session');
const { XaSession } = require('../../../dist/lib/connectors/amlen/xa');
const { targetOf } = require('../../connectors/mqtt/support');
const { RUN, clientOf, statesOf } = require('./paths');

const MQ_ACTIONS = {
  hold: { before: 'hang', after: 'hold-reply' },
  drop: { before: 'drop', after: 'lose-reply' },
};

/** The step at which the relay has this packet, and has passed `skip` others like it. */
const packet = (name, skip = 0) => ({ title: `at ${name}${skip ? ` ${skip + 1}` : ''}`, packet: name, skip });

/**
 * The step `before` or `after` an MQ verb takes effect. `on` is `source`, `destination`, `dead` or `state`.
 * It takes `skip` and `option`, and `since`: a packet that must come first.
 */
function verb(when, name, on, more = {}) {
  const { skip, since } = more;
  const title = `${when} ${name}${skip ? ` ${skip + 1}` : ''} on the ${on} queue${since ? `, after ${since}` : ''}`;
  return { title, when, verb: name, on, ...more };
}

/**
 * `how` is `hold`, for no answer, or `drop`, for the end of that connection.
 * Resolves to `{ isReached(), remove() }`. A held step no longer counts if the bridge has left the relay.
 */
async function stopAt(rig, path, step, how) {
  const { relay, source, destination, stateQueue } = path;
  if (step.packet) {
    let stopped;
    const stop = (link) => {
      stopped = Object.assign(link, { isStopped: true });
      if (how === 'drop') link.drop();
    };
    relay.before(step.packet, stop, step.skip);
    return {
      isReached: () => stopped && (how === 'drop' || !stopped.isClosed),
      remove: () => stopped?.drop(),
    };
  }
  const object = { source: source.name, destination: destination.name, dead: source.dead, state: stateQueue }[
    step.on
  ];
  const action = MQ_ACTIONS[how][step.when];
  let fault;
  const inject = async () =>
    (fault = await rig.mq.inject({
      verb: step.verb,
      object,
      action,
      option: step.option,
      after: step.skip,
      times: 1,
    }));
  if (step.since) relay.before(step.since, inject);
  else await inject();
  return { isReached: async () => (await fault?.hits()) > 0, remove: () => fault?.remove() };
}

/** Waits for every stop. Each has a `title`. */
async function reached(rig, stops) {
  let missing;
  await rig.red.until(
    async () => {
      const found = await Promise.all(stops.map((stop) => stop.isReached()));
      return (missing = stops.filter((_, index) => !found[index])).length === 0;
    },
    () => `these steps to be reached:\n${missing.map(({ title }) => title).join('\n')}`,
  );
}

/** Kills Node-RED once it is at every stop. */
async function killAt(rig, stops) {
  await reached(rig, stops);
  await rig.red.halt('SIGKILL');
  // A held call would otherwise go ahead.
  await rig.red.until(async () => (await rig.mq.connections()).length === 0, 'its MQ connections to end');
  await Promise.all(stops.map((stop) => stop.remove()));
}

/** Runs the action for all cases at once, and reports each that fails by its `title`. */
async function forAll(cases, action) {
  const results = await Promise.allSettled(cases.map(async (one) => action(one)));
  const failures = results.flatMap(({ reason }, index) =>
    reason ? `${cases[index].title}: ${reason.message}` : [],
  );
  if (failures.length > 0) throw new Error(failures.join('\n\n'));
}

/** Waits until the path's first state has been taken over, and returns its entry. */
const takenOver = (rig, { stateQueue }) =>
  rig.red.until(
    () => statesOf(rig.red).find(({ queue, stateId }) => queue === stateQueue && stateId),
    `a state on ${stateQueue}`,
  );

let listings = 0;

/** The XA branches that the broker has prepared for a state. */
async function branchesOf({ host, port, credentials }, key) {
  const options = {
    clientId: `lister${RUN}-${++listings}`,
    mode: 'transacted',
    signal: new AbortController().signal,
  };
  return openSession(targetOf(port, { host, ...credentials }), options, async (session) => {
    const xids = await new XaSession(session).recover();
    await session.connection.close();
    return xids.filter(({ globalId }) => globalId.toString('hex').startsWith(key));
  });
}

/** The sessions in which a relayed path has published, and which its broker still has. */
async function publishingSessionsOf(rig, { broker, relay }) {
  const left = [];
  for (const clientId of [...(relay?.clientIds ?? [])].filter((id) => id.includes('-once-'))) {
    const client = await clientOf(rig, broker, { clientId });
    if (client.connackPacket.sessionPresent) left.push(clientId);
    await client.endAsync();
    // Asking has made one.
    if (!left.includes(clientId)) await (await clientOf(rig, broker, { clientId, clean: true })).endAsync();
  }
  return left;
}

/** For a path whose state, which had this key, has been removed. */
async function assertNothingLeft(rig, path, key) {
  const { broker, destination, stateQueue, to } = path;
  assert.deepEqual(
    {
      stateMessages:
        (await rig.mq.depth(stateQueue)) + (to === 'MQ 2' ? await destination.mq.depth(stateQueue) : 0),
      branches: broker?.protocol === 'native' ? await branchesOf(broker, key) : [],
      sessions: await publishingSessionsOf(rig, path),
    },
    { stateMessages: 0, branches: [], sessions: [] },
  );
}

module.exports = {
  packet,
  verb,
  stopAt,
  reached,
  killAt,
  forAll,
  takenOver,
  branchesOf,
  publishingSessionsOf,
  assertNothingLeft,
};
