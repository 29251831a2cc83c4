// The scenarios of `scenarios.js` and `cases.js`, with an exactly-once source.
const fc = require('fast-check');
const { guaranteeOfNode } = require('../../dist/lib/config/guarantee');
const { planFlow } = require('../../dist/lib/config/planner');
const { around, CASES, NODES } = require('./cases');
const { calm, calmBatches, EVENTS, flowOf, stormy, stormyBatches, timeline } = require('./scenarios');

const { constantFrom } = fc;
const { put, deploy, restart, kill, loseSource, refuseDeadLetters, obstruct } = EVENTS;
const { step, slow, fails, drops, out, settle, split, join, batch, fn, row } = NODES;

const KINDS = ['cumulative', 'any order', 'unit of work'];
/** The last messages of a scenario can fill this, so transactions that chain must come to say so. */
const MAX_WINDOW = 90;

const isExactlyOnce = (scenario) =>
  guaranteeOfNode(planFlow(flowOf(scenario)), 'in').delivery === 'exactly-once';

/** `fields` has arbitraries, which replace those of the scenario. */
function exactlyOnce(scenarios, fields) {
  const added = fc.record({
    transactions: constantFrom(...KINDS),
    hasTwoDestinations: constantFrom(false, false, true),
    needsEmptyCommits: fc.boolean(),
    catchesAlsoSettle: fc.boolean(),
    slowOdds: constantFrom(0, 0, 0.3),
    doubtOdds: constantFrom(0, 0.1, 0.4),
    ...fields,
  });
  const all = fc.tuple(scenarios, added).map(([usual, more]) => {
    const canRelease = more.transactions === 'unit of work';
    const hasTwoDestinations = more.hasTwoDestinations && !canRelease && !usual.isCalm;
    return {
      ...usual,
      ...more,
      canRelease,
      maxInFlight: more.maxInFlight ?? Math.min(usual.maxInFlight, MAX_WINDOW),
      hasTwoDestinations,
      hasRule: usual.hasRule || hasTwoDestinations,
      quality: usual.quality === 'qos-0' ? 'persistent' : usual.quality,
      // With a complete flow it would be at least once.
      onComplete: [],
    };
  });
  return all.filter(isExactlyOnce);
}

const outages = obstruct('connection', 'busy', 'config');
/** No outage may cause a repeat or change the order. */
const withOutages = {
  events: timeline(fc.oneof(put, put, deploy, deploy, outages, restart, kill, loseSource)),
};
const rough = [put, put, deploy, outages, loseSource];
const refusing = { ...out, odds: 0.3 };
const late = (delayMs) => ({ type: 'late', delayMs, odds: 0.5 });
const once = (fields, more) => exactlyOnce(around(fields), more);

const ONCE = {
  stormy: exactlyOnce(stormy),
  calm: exactlyOnce(calm, withOutages),
  stormyBatches: exactlyOnce(stormyBatches),
  calmBatches: exactlyOnce(calmBatches, withOutages),
};

const ONCE_CASES = {
  usualCases: exactlyOnce(fc.oneof(...Object.values(CASES))),
  failureBesideStaged: once({
    trunk: [split, fails],
    out: refusing,
    branches: [row(step('throws', 0.5, slow(30)), out)],
    events: rough,
  }),
  failedBesidePart: once({ trunk: [split], branches: [{ ...row(fails, out), from: 1 }], maxAttempts: 3 }),
  stagedBeforeJoin: once({ trunk: [split, drops, { kind: 'rejoin' }], branches: [{ ...row(out), from: 1 }] }),
  extrasOfBatch: once({
    trunk: [{ kind: 'join', timeout: 0.05 }, fn('several'), step('throws', 0.3), step('drops', 0.2)],
    maxAttempts: 3,
  }),
  batchInCatchFlow: once({
    trunk: [{ kind: 'join', timeout: 0.05 }, fails],
    onError: [row(split, out), row(drops, settle())],
  }),
  refusedBatch: once({ trunk: [join(2), split], out: refusing, branches: [row(refusing)], events: rough }),
  heldBeforeStaged: once({
    trunk: [fails],
    out: refusing,
    events: [put, put, refuseDeadLetters, refuseDeadLetters, deploy, outages],
  }),
  droppedFirst: once(
    { trunk: [fn('several'), drops] },
    { whenDropped: constantFrom('retry', 'acknowledge') },
  ),
  partsInCatchFlow: once({ trunk: [fails], onError: [row(split, out)] }),
  partsBesideSettle: once({ trunk: [fails], onError: [row(split, out), row(drops, settle())] }),
  sorted: once({ trunk: [batch, { kind: 'sort', order: 'descending' }], isCalm: true }, withOutages),
  reappears: once({ trunk: [late(1500)], dropTimeout: 1, events: rough }),
  partReappears: once({ trunk: [split, late(1500)], dropTimeout: 1, events: rough }),
  deadline: once({ out: { ...out, deadline: 1 }, branches: [row(out)], events: rough }),
  deadlineOfPart: once({ trunk: [split], out: { ...out, deadline: 1 }, events: rough }),
  deadlineCaught: once({ out: { ...out, deadline: 1 }, onError: [row(out), row(settle())], events: rough }),
  failover: once(
    { trunk: [split, step('throws', 0.2, slow(30))], events: [put, outages] },
    { hasTwoDestinations: fc.constant(true) },
  ),
  /** Each batch ends inside a message, so no transaction can end before the window is full. */
  chained: once({ trunk: [fn('several'), join(4)], isCalm: true }, { maxInFlight: fc.constant(3) }),
};

module.exports = { ONCE, ONCE_CASES };
