const { startBridge, startLoop } = require('../support/bridges');
const { inTurn, median, printSamples, printTarget } = require('../support/figures');
const { pace, stream } = require('../support/load');
const { startRelays } = require('../support/relays');

const MESSAGES = 4000;
const ROUNDS = 5;
const WARM_UP = 10_000;
/** For the relay, and by rule type. */
const P99_TARGETS_MS = { relay: 5, 5: 5, 3: 3 };

exports.title = `From sending to arrival at 1,000 messages/s, with commits that take no time: ${ROUNDS} runs of ${MESSAGES}`;

const startRuleAndLoop = async (stage, type) => ({
  [`type ${type}`]: await startBridge(stage, type),
  'loop, committing 100': await startLoop(stage, type, { batch: 100 }),
});

/** The first is the subject, and the rest its peers. */
async function compare(stage, parties, most) {
  for (const { publisher, subscriber } of Object.values(parties))
    await stream(publisher, subscriber, WARM_UP);
  const subjects = Object.entries(parties).map(([name, { publisher, subscriber }]) => [
    name,
    () => pace(publisher, subscriber, MESSAGES),
  ]);
  const samples = await inTurn(Object.fromEntries(subjects), ROUNDS);
  await stage.end();
  printSamples(samples);
  const [[name, { p99 }]] = Object.entries(samples);
  printTarget(`the p99 of ${name}, the servers' own time included,`, median(p99), ' ms', { most });
}

exports.parts = Object.keys(P99_TARGETS_MS);

exports.run = async (stage, parts) => {
  for (const part of parts) {
    const parties = await (part === 'relay' ? startRelays(stage) : startRuleAndLoop(stage, Number(part)));
    await compare(stage, parties, P99_TARGETS_MS[part]);
  }
};
