// What the two directions with Amlen's XA share.
const { FAILED, request } = require('./explorer');
const { readState, takeOver } = require('./steps');

const xidOf = (mq, state) => ({ key: mq, epoch: state.epoch, count: state.count + 1 });

/** Returns the state of each queue manager, by its name. */
function* recover(managers, options) {
  const { connectsFirst = false, takesOver = true, epochRule = true, sameClientId = true } = options;
  const connect = request('amlen', 'connect', sameClientId);
  if (connectsFirst) yield connect;
  const states = {};
  for (const mq of managers) states[mq] = yield* takesOver ? takeOver(mq) : readState(mq);
  if (!connectsFirst) yield connect;

  for (const xid of yield request('amlen', 'list')) {
    const state = states[xid.key];
    if (JSON.stringify(xid) === JSON.stringify(state.branch)) yield request('amlen', 'commit', xid);
    else if (epochRule && xid.epoch > state.epoch) throw FAILED;
    else yield request('amlen', 'rollback', xid);
  }
  return states;
}

/** Returns the branches that stay prepared: unless the bridge `waits`, the newest, while more messages follow. */
function* commitBranches(branches, isLast, { waits = true }) {
  const due = waits || isLast ? branches : branches.slice(0, -1);
  for (const branch of due) yield request('amlen', 'commit', branch);
  return branches.slice(due.length);
}

module.exports = { commitBranches, recover, xidOf };
