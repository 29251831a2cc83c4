const { setTimeout: sleep } = require('node:timers/promises');
const { partiesOf, startRules } = require('../support/bridges');
const { median, printTarget, shown } = require('../support/figures');
const { pace, stream } = require('../support/load');
const { familyOf, memoryMegabytes, withCpuShare } = require('../support/usage');

const [MANY, FEW] = [64, 2];
const PEAK_WATCH_MS = 5000;
/** How long a rule rests before its first timed message, and the pause between one rule's and the next's. */
const [REST_MS, PAUSE_MS] = [10_000, 100];
/** V8 shrinks each heap once, a while after its process has fallen idle. */
const SETTLE_MS = 30_000;
const WATCH_MS = 20_000;
/** An idle MQ writer is closed after 60 s. This leaves time for its process to end too. */
const CLOSED_MS = 70_000;

exports.title = `${MANY} resting rules against ${FEW}, half each way, one Node-RED after the other`;

/** Gives the seconds until all were running, and for each type its `names`, `publisher` and `subscriber`. */
async function start(stage, count) {
  const [broker, mq] = [await stage.mosquitto(), await stage.queueManager()];
  const ways = {};
  for (const type of [5, 3]) {
    const names = Array.from({ length: count / 2 }, (_, index) => `T${type}.${index}`);
    ways[type] = { names, ...(await partiesOf(stage, broker, mq, type, names)) };
  }
  const rules = [5, 3].flatMap((type) => ways[type].names.map((name) => [type, name]));
  const { pid, log } = await startRules(stage, broker, mq, rules);
  const [, ...moments] = /Launched at (\d+), and starting flows at (\d+)/.exec(log);
  const [fromLaunch, fromFlows] = moments.map((moment) => (Date.now() - moment) / 1000);
  const withWriter = () => ways[5].names.filter((name) => mq.hasWriter(name));
  return { pid, ways, withWriter, fromLaunch, fromFlows };
}

/** A rule connects to its destination only for its first message, so each gets one, all at once. */
async function peakOfFirstMessages({ pid, ways }) {
  let [peak, end] = [0, Infinity];
  const carried = Promise.all(
    Object.values(ways).map(({ names, publisher, subscriber }) =>
      stream(publisher, subscriber, names.length),
    ),
  ).finally(() => (end = Date.now() + PEAK_WATCH_MS));
  const watch = async () => {
    for (; Date.now() < end; await sleep(250)) peak = Math.max(peak, memoryMegabytes(pid));
  };
  await Promise.all([carried, watch()]);
  return peak;
}

/** Sends each rule one message in turn, and gives its milliseconds by the rule's name. */
async function timeEach({ names, publisher, subscriber }) {
  const times = new Map();
  for (const name of names) {
    times.set(name, (await pace(publisher, subscriber, 1)).p50);
    await sleep(PAUSE_MS);
  }
  return times;
}

function printFirstMessages(what, times, most) {
  const worst = `the worst of ${times.length} first messages ${what} (median ${shown(median(times))} ms)`;
  printTarget(worst, Math.max(...times), ' ms', { most });
}

/** Lets the rules rest from their last message until their writers should have been closed. */
async function rest({ pid, withWriter }) {
  const look = () => ({
    memory: memoryMegabytes(pid),
    processes: familyOf(pid).length,
    writers: withWriter(),
  });
  await sleep(SETTLE_MS);
  const { percent } = await withCpuShare(pid, () => sleep(WATCH_MS));
  const early = look();
  await sleep(CLOSED_MS - SETTLE_MS - WATCH_MS);
  return { percent, early, late: look() };
}

function printMemory(afterMs, many, few) {
  const told = ({ memory, processes, writers }) =>
    `${shown(memory)} MB in ${processes} processes, with ${writers.length} MQ writers open`;
  console.log(
    `  after ${afterMs / 1000} s of rest, ${MANY} rules have ${told(many)}; ${FEW} have ${told(few)}`,
  );
  printTarget(`the PSS of ${MANY} against ${FEW}`, many.memory / few.memory, '×', { most: 2.5 });
}

/** `before` and `after` are the rules whose writers the queue manager saw, early and late in their rest. */
async function printAfterClosing(way, before, after) {
  const times = await timeEach(way);
  const closed = before.filter((name) => !after.includes(name));
  // The last connection to a queue manager stays.
  if (closed.length < way.names.length - 1)
    console.log(
      `  MISSED: of ${way.names.length} writers, the queue manager saw ${before.length} open at first, and only ${closed.length} of them closed after ${CLOSED_MS / 1000} s`,
    );
  const ofClosed = closed.map((name) => times.get(name));
  if (closed.length > 0) printFirstMessages('of type 5 whose writer was closed', ofClosed, 500);
}

exports.run = async (stage) => {
  const bridge = await start(stage, MANY);
  const { ways, fromLaunch, fromFlows } = bridge;
  printTarget("the time from Node-RED's launch until all are running", fromLaunch, ' s', { most: 4 });
  printTarget('the time from the start of its flows', fromFlows, ' s', { most: 4 });
  console.log(`  the peak PSS just after starting is ${shown(await peakOfFirstMessages(bridge))} MB`);

  await sleep(REST_MS);
  for (const type of [3, 5])
    printFirstMessages(`of type ${type} after a rest`, [...(await timeEach(ways[type])).values()], 100);
  const writers = bridge.withWriter();
  const many = await rest(bridge);
  printTarget('the CPU at rest', many.percent, '% of a core', { most: 5 });
  printFirstMessages('of type 3 after a long rest', [...(await timeEach(ways[3])).values()], 100);
  await printAfterClosing(ways[5], writers, many.late.writers);
  // Side by side they would share pages, and so lower each other's PSS.
  await stage.end();

  const small = await start(stage, FEW);
  await peakOfFirstMessages(small);
  const few = await rest(small);
  printMemory(SETTLE_MS + WATCH_MS, many.early, few.early);
  printMemory(CLOSED_MS, many.late, few.late);
};
