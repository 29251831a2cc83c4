const { expectations } = require('./expect');
const { choose, remember, request } = require('./explorer');
const { committedOutputs, outputs, queueManager, randomIds } = require('./servers');

const marker = (id) => ({ queue: 'state', id: `M${id}`, body: { id } });
const message = (id, epoch) => ({ queue: 'state', id: `S${id}.${epoch}`, body: { id, epoch } });

/** Returns the ids of the markers, and the latest epoch of each state. */
function* browse() {
  const found = { markers: [], epochs: {} };
  for (;;) {
    yield remember('browse', found);
    const next = yield request('mq', 'browseNext', 'state');
    if (!next) return found;
    if (next.id.startsWith('M')) found.markers = [...found.markers, next.body.id].sort();
    else found.epochs[next.body.id] = next.body.epoch;
  }
}

// The first takeover of a state puts the one message, so a second state in use shows as a repeat.
function model(options) {
  const { hasMarkers = true, keepsMarkers = true } = options;
  const { prefersUsed = true, removesOthers = true } = options;

  function* create() {
    const id = yield request('random', 'next', yield choose(-1, 1));
    yield request('mq', 'put', [...(hasMarkers ? [marker(id)] : []), message(id, 0)]);
    yield request('mq', 'commit');
  }

  function* bridge() {
    const { markers, epochs } = yield* browse();
    if (markers.length + Object.keys(epochs).length === 0) return yield* create();
    const used = Number(Object.keys(epochs).find((id) => prefersUsed && epochs[id] > 0));
    const ids = Object.keys(epochs)
      .map(Number)
      .sort((a, b) => a - b);
    const isLocked = ids.length === 0 || markers.some((id) => !ids.includes(id));
    if (isLocked && !(keepsMarkers && used)) return;

    const chosen = used || ids[0];
    const isOther = (id) => removesOthers && id !== chosen;
    const removed = [
      ...markers.filter((id) => isOther(id) && (used || !keepsMarkers)).map(marker),
      ...ids.filter(isOther).map((id) => message(id, epochs[id])),
    ];
    yield remember('take over', chosen, epochs[chosen], removed);
    for (const { id } of removed) yield request('mq', 'get', 'state', id);
    const epoch = epochs[chosen];
    yield request('mq', 'get', 'state', message(chosen, epoch).id);
    yield request('mq', 'commit', [...outputs(epoch === 0 ? [1] : []), message(chosen, epoch + 1)]);
    yield remember('idle');
    yield request('mq', 'browse', 'empty');
  }
  return {
    messages: 1,
    bridge,
    servers: { mq: queueManager({ state: [], out: [], empty: [] }), random: randomIds() },
    arrived: ({ mq }) => [committedOutputs(mq)],
  };
}

describe('the protocol that makes and takes over a state', () => {
  const { holds, fails } = expectations(model);
  holds('with 1 fault', { faults: 1 });
  fails('without the marker', 'repeat', { hasMarkers: false, faults: 1 });
  fails('if the first takeover removes the other markers', 'endless', { keepsMarkers: false, faults: 1 });
  fails('if the lowest id wins over a state in use', 'repeat', { prefersUsed: false, faults: 1 });
  fails('if the other states are not removed', 'repeat', { removesOthers: false, faults: 1 });
  holds('with 2 faults [long]');
});
