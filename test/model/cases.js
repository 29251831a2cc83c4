// Flows that random scenarios seldom have. Each is played with many seeds, sources and timings.
const fc = require('fast-check');
const { EVENTS, scenario, timeline } = require('./scenarios');

const { put, deploy, restart, loseSource, refuseDeadLetters } = EVENTS;

const step = (misdeed, odds, more) => ({ type: 'step', style: 'prompt', misdeed, odds, ...more });
const slow = (delayMs) => ({ style: 'awaits', delayMs });
const [fails, drops] = ['throws', 'drops'].map((misdeed) => step(misdeed, 0.5));
const out = { type: 'amlen-out', odds: 0 };
const settle = (action = 'acknowledge') => ({ type: 'settle', action });
const [split, rejoin] = [{ kind: 'split' }, { kind: 'rejoin' }];
const join = (count) => ({ kind: 'join', count });
const batch = { kind: 'batch', count: 3 };
const fn = (style) => ({ kind: 'function', style, delayMs: 30, odds: 0 });
/** It begins at the in-node or its rule, or at the catch node. */
const row = (...nodes) => ({ from: 0, steps: nodes.slice(0, -1), end: nodes.at(-1) });

const USUAL = { parts: 3, whenDropped: 'retry', trunk: [], out, branches: [], onError: [], onComplete: [] };

function around({ events = [put], ...fields }) {
  const constants = Object.entries({ ...USUAL, ...fields }).map(([name, value]) => [
    name,
    fc.constant(value),
  ]);
  return scenario({ ...Object.fromEntries(constants), events: timeline(fc.oneof(...events)) });
}

const CASES = {
  twoFailures: around({ trunk: [fails], branches: [row(fails, out)], onError: [row(drops, settle())] }),
  catchFlowDeployed: around({
    trunk: [step('throws', 1, slow(30))],
    onError: [row(out), row(settle())],
    events: [put, deploy.map((event) => ({ ...event, type: 'nodes', change: 'edit', gapMs: 100 }))],
  }),
  droppedPart: around({ trunk: [split, drops] }),
  failedPart: around({ trunk: [split, fails] }),
  droppedExtra: around({ trunk: [fn('several'), drops] }),
  settledPart: around({ trunk: [split, fails, rejoin], onError: [row(settle())] }),
  settledInBatch: around({ trunk: [batch, fails, rejoin], onError: [row(settle())], maxInFlight: 500 }),
  brokenBatch: around({ trunk: [batch, fails, rejoin], maxInFlight: 500 }),
  brokenNestedBatch: around({ trunk: [batch, split, fails, rejoin, rejoin], keepsFailing: true }),
  failedAfterJoin: around({
    trunk: [split, rejoin],
    branches: [{ ...row(step('throws', 0.5, slow(30)), out), from: 1 }],
  }),
  withdrawnBatch: around({
    trunk: [join(2), join(3)],
    branches: [row(step('throws', 0.5, slow(30)), out)],
    maxInFlight: 500,
  }),
  failingBatchMates: around({
    trunk: [0.3, 3].map((timeout) => ({ kind: 'join', timeout })),
    branches: [row(step('throws', 1, slow(500)), out)],
    keepsFailing: true,
    maxInFlight: 500,
  }),
  splitAndWaitInCatchFlow: around({ trunk: [fails], onError: [row(split, settle('wait'))] }),
  splitAndCommitInCatchFlow: around({ trunk: [fails], onError: [row(split, out)] }),
  splitAndDropInCatchFlow: around({ trunk: [fails], onError: [row(split, drops, settle())] }),
  sequenceAndRetryInCatchFlow: around({
    trunk: [batch, step('throws', 1), rejoin],
    onError: [row(split, settle('retry')), row({ kind: 'join', timeout: 3 }, settle('retry'))],
    keepsFailing: true,
    maxInFlight: 500,
  }),
  lateBesideCommit: around({ trunk: [fn('timer')], branches: [row(out)] }),
  triggerBesideCommit: around({ trunk: [{ kind: 'trigger', delayMs: 30 }], branches: [row(out)] }),
  joinAcrossConnections: around({ trunk: [join(3)], events: [put, loseSource] }),
  heldBeforeJoin: around({
    trunk: [fails, join(3)],
    maxInFlight: 500,
    events: [put, loseSource, refuseDeadLetters],
  }),
  savedInJoin: around({ trunk: [join(3)], quality: 'qos-0', isCalm: true, events: [put, deploy, restart] }),
};

module.exports = {
  CASES,
  around,
  NODES: { step, slow, fails, drops, out, settle, split, join, batch, fn, row },
};
