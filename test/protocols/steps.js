// The steps that the protocols share. Here the state exists already: state.test.js covers making it.
const { FAILED, choose, request } = require('./explorer');

const idOf = ({ epoch, count }) => `S${epoch}.${count}`;
const stateMessage = (state) => ({ queue: 'state', id: idOf(state), body: state });
const stateQueue = (record) => [{ id: 'S0.0', body: { epoch: 0, count: 0, ...record } }];

function* readState(mq) {
  return (yield request(mq, 'browse', 'state')).body;
}

/** Gets this version of the state, commits with the next, and returns that. */
function* commitState(mq, state, changes, messages = []) {
  const next = { ...state, count: state.count + 1, ...changes };
  yield request(mq, 'get', 'state', idOf(state));
  yield request(mq, 'commit', [...messages, stateMessage(next)]);
  return next;
}

function* takeOver(mq, known, changes) {
  const state = known ?? (yield* readState(mq));
  return yield* commitState(mq, state, { ...changes, epoch: state.epoch + 1, count: 0 });
}

/** The size of the next batch. */
function* batchSize(most) {
  return most > 1 ? yield choose(1, most) : 1;
}

/** Opens an MQ source, and recovers. With `settles` it first recovers without the source, as if that were in use. */
function* openAndRecover(mq, recover, { isShared, isExclusive = !isShared, settles }) {
  if (settles) yield* recover();
  if (isExclusive) yield request(mq, 'open');
  return yield* recover();
}

/** Waits for messages, and returns with them in the unit of work. */
function* getMessages(mq, { batch = 1 }) {
  yield request(mq, 'browse', 'source');
  const bodies = [];
  for (let left = yield* batchSize(batch); left > 0; left--) {
    const message = yield request(mq, 'get', 'source');
    if (message) bodies.push(message.body);
  }
  if (bodies.length === 0) throw FAILED;
  return bodies;
}

module.exports = {
  batchSize,
  commitState,
  getMessages,
  openAndRecover,
  readState,
  stateQueue,
  takeOver,
};
