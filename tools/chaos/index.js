// `npm run chaos` sends numbered messages through a real Node-RED under seeded faults. All load is on loopback.
const { parseArgs } = require('node:util');
const { findLeftovers } = require('./leftovers');
const { runChaos } = require('./run');

const COUNTS = { seed: 1, messages: 1_000_000, faults: 200, deploys: 100 };
const SUBJECTS = ['bridge', 'core'];
const DELIVERIES = ['at-least-once', 'exactly-once'];
const DRIVERS = ['ibmmq', 'amqp'];
const USAGE = `Usage: npm run chaos -- [--subject ${SUBJECTS.join('|')}] [--delivery ${DELIVERIES.join('|')}] [--driver ${DRIVERS.join('|')}] ${Object.entries(
  COUNTS,
)
  .map(([name, value]) => `[--${name} ${value}]`)
  .join(' ')}`;

const NOT_JUDGED =
  'NOT JUDGED: the longest replay from Mosquitto, because this one sends more than Receive Maximum allows. ' +
  'To judge it, set MOSQUITTO_BIN to a Mosquitto of 2.0.13 or later.';

const COLUMNS = {
  sent: 'sent',
  delivered: 'delivered',
  'dead-lettered': 'deadLettered',
  saved: 'saved',
  unsubscribed: 'missed',
  lost: 'missing',
  repeated: 'repeated',
  overlap: 'overlapped',
};
const LEGEND = `saved: in a file that the sidebar lists, as their rule was deleted or its source moved elsewhere.
unsubscribed: published while the flow, by its user's choice, had no subscription to them.
overlap: further copies of those published while an edit had both an old subscription and a new one.`;

function parseOrExplain(options) {
  try {
    return parseArgs({ options }).values;
  } catch (error) {
    throw new Error(`Each option is one of these, and each count a whole number. ${USAGE}`, { cause: error });
  }
}

function readOptions() {
  const options = Object.fromEntries(
    ['subject', 'delivery', 'driver', ...Object.keys(COUNTS)].map((name) => [name, { type: 'string' }]),
  );
  const {
    subject = 'bridge',
    delivery = 'at-least-once',
    driver = 'ibmmq',
    ...given
  } = parseOrExplain(options);
  if (!SUBJECTS.includes(subject)) throw new Error(`There is no subject "${subject}". ${USAGE}`);
  if (!DELIVERIES.includes(delivery)) throw new Error(`There is no delivery "${delivery}". ${USAGE}`);
  const isExact = delivery === 'exactly-once';
  if (isExact && subject === 'core') throw new Error(`Only the bridge delivers exactly once. ${USAGE}`);
  if (!DRIVERS.includes(driver)) throw new Error(`There is no driver "${driver}". ${USAGE}`);
  if (driver === 'amqp' && (isExact || subject === 'core'))
    throw new Error(`The amqp driver is for the bridge, at least once. ${USAGE}`);
  const wrong = Object.keys(given).find((name) => !/^\d{1,8}$/.test(given[name]));
  if (wrong) throw new Error(`--${wrong} must be a whole number of up to 8 digits. ${USAGE}`);
  return {
    subject: isExact ? delivery : subject,
    driver,
    ...COUNTS,
    ...Object.fromEntries(Object.entries(given).map(([name, value]) => [name, Number(value)])),
  };
}

const total = (streams, figure) => streams.reduce((sum, { account }) => sum + account[figure], 0);

const verdictOn = ({ account: { repeated } }) =>
  repeated > 0
    ? `Under the same faults, the at-least-once rule repeated ${repeated} messages.`
    : 'The at-least-once rule repeated nothing either, so these faults show little. Give more --faults.';

async function injectFaults(options) {
  let struck = 0;
  const start = Date.now();
  const judged = (streams) => streams.filter(({ isControl }) => !isControl);
  function onRound(kinds, seconds, { streams }) {
    const [sent, repeated, missing] = ['sent', 'repeated', 'missing'].map((figure) =>
      total(judged(streams), figure),
    );
    const elapsed = Math.round((Date.now() - start) / 1000);
    console.log(
      `${elapsed} s, ${(struck += kinds.length)} of ${options.faults}: ${kinds.join(' + ')}: recovered in ${seconds.toFixed(1)} s; ${sent} sent, ${repeated} repeated, ${missing} saved or missing`,
    );
  }
  const { streams, killsWhileSaving, slowestRecovery, brokerOvershoots, failures } = await runChaos({
    ...options,
    atOnce: { least: 1, most: 3 },
    longestMs: 5000,
    onRound,
  });
  const countsOf = (some) =>
    Object.fromEntries(Object.entries(COLUMNS).map(([title, figure]) => [title, total(some, figure)]));
  const rowOf = (stream) => {
    const { overtaken, longestReplay } = stream.account;
    const order = stream.isOrdered && { 'out of order': overtaken, 'longest replay': longestReplay };
    return [stream.name, { ...countsOf([stream]), ...order }];
  };
  const control = streams.find(({ isControl }) => isControl);
  const rows = [
    ...judged(streams).map(rowOf),
    ['all', countsOf(judged(streams))],
    ...(control ? [rowOf(control)] : []),
  ];
  console.table(Object.fromEntries(rows));
  console.log(control ? verdictOn(control) : LEGEND);
  const kills = control ? '' : `, and ${killsWhileSaving} kills while a backlog was being saved`;
  console.log(`${struck} faults${kills}. The slowest recovery took ${slowestRecovery.toFixed(1)} s.`);
  if (brokerOvershoots) console.log(NOT_JUDGED);
  return failures;
}

async function redeploy(options) {
  const { grown, ...counts } = await findLeftovers(options);
  console.log(`What Node-RED holds before, during and after ${options.deploys} deploys:`);
  console.table(counts);
  return grown.map((kind) => `left over: ${kind}`);
}

async function main() {
  if (process.argv.some((arg) => ['--help', '-h'].includes(arg))) return console.log(USAGE);
  const options = readOptions();
  const redeploys = options.deploys > 0 && options.subject !== 'core';
  if (options.faults === 0 && !redeploys)
    throw new Error(
      `Nothing would be checked: messages are sent only with faults. Give --faults 1 or more. ${USAGE}`,
    );
  console.log(
    options.faults > 0 ? `Seed ${options.seed}.` : 'There are no faults, so only the deploys are checked.',
  );
  const failures = [
    ...(options.faults > 0 ? await injectFaults(options) : []),
    ...(redeploys ? await redeploy(options) : []),
  ];
  console.log(failures.length > 0 ? `FAILED\n${failures.join('\n')}` : 'Passed.');
  process.exitCode = failures.length > 0 ? 1 : 0;
}

main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
