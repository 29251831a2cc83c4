const { startBridge } = require('../support/bridges');
const { inTurn, median, printSamples, printTarget } = require('../support/figures');
const { pace } = require('../support/load');
const { startRelays } = require('../support/relays');

const MESSAGES = 4000;
const ROUNDS = 5;

exports.title = `From sending to arrival at 1,000 messages/s, with commits that take no time: ${ROUNDS} runs of ${MESSAGES}`;

exports.run = async (stage) => {
  const parties = {
    'type 5': await startBridge(stage, 5),
    'type 3': await startBridge(stage, 3),
    ...(await startRelays(stage)),
  };
  const subjects = Object.entries(parties).map(([name, { publisher, subscriber }]) => [
    name,
    () => pace(publisher, subscriber, MESSAGES),
  ]);
  const samples = await inTurn(Object.fromEntries(subjects), ROUNDS);
  printSamples(samples);
  for (const [name, { p99 }] of Object.entries(samples).slice(0, 3))
    printTarget(`the p99 of ${name}, the servers' own time included,`, median(p99), ' ms', { most: 5 });
};
