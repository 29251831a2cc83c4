const { startBridge } = require('../support/bridges');
const { inTurn, printSamples, printTarget, ratio } = require('../support/figures');
const { stream } = require('../support/load');
const { costOf } = require('../support/usage');

/** As in `round-trips`. */
const DELAYS = { STAND_IN_COMMIT_US: 2000, STAND_IN_ROUND_TRIP_US: 1000 };
const CONCURRENCY = 8;
/** In a run, by concurrency. */
const MESSAGES = { [CONCURRENCY]: 4000, 1: 1000 };
const ROUNDS = 5;

exports.title = `Type 3 with 1 ms a verb and a commit of 2 ms, ${CONCURRENCY} connections against one: ${ROUNDS} runs`;

exports.run = async (stage) => {
  const subjects = {};
  for (const concurrency of [CONCURRENCY, 1]) {
    const { pid, publisher, subscriber } = await startBridge(stage, 3, {
      delays: DELAYS,
      mqIn: { concurrency },
    });
    const count = MESSAGES[concurrency];
    subjects[`concurrency ${concurrency}`] = () =>
      costOf(pid, count, () => stream(publisher, subscriber, count));
  }
  const samples = await inTurn(subjects, ROUNDS);
  printSamples(samples);
  const rates = Object.values(samples).map(({ rate }) => rate);
  printTarget(`the rate of ${CONCURRENCY} against one`, ratio(...rates), '×', { least: 6 });
};
