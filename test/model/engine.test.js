// MODEL_SEED and MODEL_RUNS search further. A failure shows the smallest scenario found, and what happened in it.
const assert = require('node:assert/strict');
const { CASES } = require('./cases');
const { check, RUNS } = require('./check');
const { ONCE, ONCE_CASES } = require('./exactly-once-scenarios');
const { loadProduct } = require('./product');
const { calm, stormy, calmBatches, stormyBatches } = require('./scenarios');

/** The scenarios have too few messages to reach the real limit. */
const ONE_START_A_TURN = {
  file: 'lib/engine/window.js',
  from: 'STARTS_PER_TURN = 64',
  to: 'STARTS_PER_TURN = 1',
};

async function assertHolds(scenarios, numRuns = RUNS, product = loadProduct()) {
  const { failed, seed, counterexample, errorInstance } = await check(product, scenarios, { numRuns });
  assert.ok(!failed, `Seed ${seed}: ${JSON.stringify(counterexample?.[0])}\n${errorInstance?.stack}`);
}

describe('the delivery engine, against its model', () => {
  it('acknowledges only what is committed or settled, and ends every message somewhere', () =>
    assertHolds(stormy));

  it('neither repeats nor reorders across deploys, clean stops and a full destination', () =>
    assertHolds(calm));

  it('acknowledges only once every part, or its batch, is through joins, splits and timers', () =>
    assertHolds(stormyBatches, Math.ceil(RUNS / 2)));

  it('repeats only what was committed in part, and keeps order, through joins, splits and timers', () =>
    assertHolds(calmBatches, Math.ceil(RUNS / 2)));

  it('does the same when messages must wait for their turn to start', async () => {
    for (const scenarios of [stormy, calm, calmBatches, ONCE.calm])
      await assertHolds(scenarios, Math.ceil(RUNS / 20), loadProduct(ONE_START_A_TURN));
  });

  for (const [name, scenarios] of Object.entries(CASES))
    it(`does the same in the case ${name}`, () => assertHolds(scenarios, Math.ceil(RUNS / 30)));
});

describe('exactly-once delivery, against its model', () => {
  const runs = Math.ceil(RUNS / 40);

  it('commits each output once, and with its acknowledgement', () => assertHolds(ONCE.stormy, runs));

  it('keeps the order across kills, lost connections and doubt', () => assertHolds(ONCE.calm, runs));

  it('commits each part once through joins, splits and timers', () => assertHolds(ONCE.stormyBatches, runs));

  it('keeps the order through joins, splits and timers', () => assertHolds(ONCE.calmBatches, runs));

  for (const [name, scenarios] of Object.entries(ONCE_CASES))
    it(`does the same in the case ${name}`, () => assertHolds(scenarios, Math.ceil(RUNS / 200)));

  for (const [name, scenarios] of Object.entries({ ...ONCE, ...ONCE_CASES }))
    it(`holds further in ${name} [long]`, () => assertHolds(scenarios, Math.ceil(RUNS / 20)));
});
