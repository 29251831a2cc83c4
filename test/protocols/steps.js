// The steps that the protocols share. Here the state exists already: state.test.js covers making it.
const { FAILED, choose, request } = require('./explorer');

const idOf = ({ epoch, count }) => `S${epoch}.${count}`;
const stateMessage = (state) => ({ queue: 'state', id: idOf(state), body: state });
const stateQueue = (record) => [{ id: 'S0.0', body: { epoch: 0, count: 0, ...record } }];
const nextVersion = (state, changes) => ({ ...state, ...changes, count: state.count + 1 });

function* readState(mq) {
  return (yield request(mq, 'browse', 'state')).body;
}

function* lockState(mq, state) {
  yield request(mq, 'get', 'state', idOf(state));
}

/** Commits with the next version of a state that is locked, and returns that. */
function* commitState(mq, state, changes, messages = []) {
  const next = nextVersion(state, changes);
  yield request(mq, 'commit', [...messages, stateMessage(next)]);
  return next;
}

function* takeOver(mq, known) {
  const state = known ?? (yield* readState(mq));
  yield* lockState(mq, state);
  return yield* commitState(mq, { ...state, epoch: state.epoch + 1, count: -1 });
}

/** The size of the next batch. */
function* batchSize(most) {
  return most > 1 ? yield choose(1, most) : 1;
}

/** Waits for messages, and returns with them and the state, if there is one, in the unit of work. */
function* getMessages(mq, state, { batch = 1, stateFirst = true }) {
  yield request(mq, 'browse', 'source');
  if (state && stateFirst) yield* lockState(mq, state);
  const bodies = [];
  for (let left = yield* batchSize(batch); left > 0; left--) {
    const message = yield request(mq, 'get', 'source');
    if (message) bodies.push(message.body);
  }
  if (bodies.length === 0) throw FAILED;
  if (state && !stateFirst) yield* lockState(mq, state);
  return bodies;
}

module.exports = {
  batchSize,
  commitState,
  getMessages,
  lockState,
  nextVersion,
  readState,
  stateMessage,
  stateQueue,
  takeOver,
};
