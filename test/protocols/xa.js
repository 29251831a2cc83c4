// What the two directions with Amlen's XA share.
const { FAILED, request } = require('./explorer');
const { readState, takeOver } = require('./steps');

const xidOf = (mq, state) => ({ key: mq, epoch: state.epoch, count: state.count + 1 });

const connect = ({ sameClientId = true }) => request('amlen', 'connect', sameClientId);

/** Takes over the state, or that version of it, and ends its branches. Returns the state. */
function* recover(mq, known, { takesOver = true, epochRule = true }) {
  const state = takesOver ? yield* takeOver(mq, known) : (known ?? (yield* readState(mq)));
  for (const xid of yield request('amlen', 'list')) {
    if (xid.key !== mq) continue;
    if (JSON.stringify(xid) === JSON.stringify(state.branch)) yield request('amlen', 'commit', xid);
    else if (epochRule && takesOver && xid.epoch >= state.epoch) throw FAILED;
    else yield request('amlen', 'rollback', xid);
  }
  return state;
}

/** Returns the branches that stay prepared: unless the bridge `waits`, the newest, while more messages follow. */
function* commitBranches(branches, isLast, { waits = true }) {
  const due = waits || isLast ? branches : branches.slice(0, -1);
  for (const branch of due) yield request('amlen', 'commit', branch);
  return branches.slice(due.length);
}

module.exports = { commitBranches, connect, recover, xidOf };
