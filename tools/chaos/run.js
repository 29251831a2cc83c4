const { sleep } = require('../../test/support/wait');
const { overAmqp } = require('./amqp-faults');
const { FIRST_SHAPE } = require('./edited-rules');
const { overshoots } = require('./receive-maximum');
const { Random, scheduleOf } = require('./schedule');
const { SUBJECTS } = require('./subjects');
const { World } = require('./world');

/** A round's messages are sent in this many slices, one each tick. */
const SLICES = 60;
const TICK_MS = 25;
/** Beyond the longest back-off and deadline of the bridge. */
const RECOVERY_LIMIT_MS = 60_000;

async function feed(stream, count) {
  for (let slice = 0; slice < SLICES; slice++) {
    const due = Math.ceil((count * (slice + 1)) / SLICES) - Math.ceil((count * slice) / SLICES);
    await Promise.all([stream.send(due), sleep(TICK_MS)]);
  }
}

/**
 * Sends further messages until one arrives. On a stream that keeps order, whatever came before it and
 * is still missing is then lost. False if that never happens.
 */
async function recovers(stream, mustHaveHit) {
  const { account, isOrdered } = stream;
  const first = account.sent;
  let [newest, deadline] = [account.newest, Date.now() + RECOVERY_LIMIT_MS];
  for (let ticks = 0; Date.now() < deadline; ticks++) {
    // One that is working through the round's messages has not stalled, however slow the machine.
    if (account.newest > newest && account.newest < first)
      [newest, deadline] = [account.newest, Date.now() + RECOVERY_LIMIT_MS];
    const isThrough = account.newest >= first && (await mustHaveHit());
    const isDone = isOrdered
      ? account.newest === account.sent - 1 && !account.awaitsDeadLetters
      : account.missing === 0;
    if (isThrough && isDone) return true;
    if (ticks % 20 === 0 && (!isThrough || isOrdered)) await stream.send(1);
    await sleep(TICK_MS);
  }
  return false;
}

/** For a stream on which only a fault sends. */
async function arrives({ account }) {
  for (const deadline = Date.now() + RECOVERY_LIMIT_MS; account.missing > 0 && Date.now() < deadline;)
    await sleep(TICK_MS);
  return account.missing === 0;
}

async function playRound(context, kinds, messages, longestMs) {
  const { random, streams, subject } = context;
  const strikes = kinds.map((kind) => ({
    kind,
    at: random.between(0.1, 0.6) * SLICES * TICK_MS,
    own: {
      ...context,
      kinds,
      ms: random.between(0.2, 1) * longestMs,
      random: new Random(random.between(0, 1)),
    },
  }));
  const stalls = [];
  const strike = ({ kind, at, own }) =>
    sleep(at)
      .then(() => subject.faults[kind].strike(own))
      .catch(({ message }) => void stalls.push(`${kind}: ${message}`));
  const [checks] = await Promise.all([
    Promise.all(strikes.map(strike)),
    ...streams.map((stream) => feed(stream, Math.ceil(messages * stream.share))),
  ]);
  if (stalls.length > 0) return { stalls, seconds: 0 };
  // A fault that lies in wait for a verb gives a function that tells whether it has hit.
  const mustHaveHit = async () =>
    (await Promise.all(checks.map((hits) => (typeof hits === 'function' ? hits() : true)))).every(Boolean);
  const start = performance.now();
  const results = await Promise.all(
    streams.map((stream) => (stream.share > 0 ? recovers(stream, mustHaveHit) : arrives(stream))),
  );
  for (const { name } of streams.filter((_, at) => !results[at]))
    stalls.push(`${name}: no recovery from ${kinds.join(' and ') || 'the last restart'}`);
  return { stalls, seconds: (performance.now() - start) / 1000 };
}

function failuresOf({ name, account, isOrdered, isExact, readsMqtt, replay }, faults, brokerOvershoots) {
  const { missing, stranded, overtaken, strays, repeated, longestReplay } = account;
  const isReplayBounded = isOrdered && !isExact && !(readsMqtt && brokerOvershoots);
  return [
    missing > 0 && `${missing} lost`,
    stranded > 0 && `${stranded} left in saved files, though their rule could deliver them`,
    strays > 0 && `${strays} in the wrong place`,
    isOrdered && overtaken > 0 && `${overtaken} out of order`,
    isReplayBounded && longestReplay > replay && `a repeat from ${longestReplay} messages back`,
    isExact && repeated > 0 && `${repeated} repeated`,
    !isExact && repeated > faults * replay && `${repeated} repeated, which is over a window for each fault`,
  ].flatMap((failure) => (failure ? `${name}: ${failure}` : []));
}

/**
 * Plays a seeded schedule, and gives the streams with their accounts, and each broken promise.
 * `onRound(kinds, seconds, context)` is called after each round. `mqSettings` are for an exactly-once run.
 */
async function runChaos({ subject: name, onRound, mqSettings, driver, ...schedule }) {
  const { kinds, seed, messages, faults, atOnce, longestMs } = schedule;
  const [subject, random, world] = [SUBJECTS[name], new Random(seed), new World(mqSettings, driver)];
  const strikes = driver === 'amqp' ? overAmqp(subject.faults) : subject.faults;
  const rounds = scheduleOf(random, strikes, kinds ?? subject.kinds ?? Object.keys(strikes), faults, atOnce);
  try {
    await world.start();
    const brokerOvershoots = await overshoots(world.broker);
    const context = {
      world,
      subject: { ...subject, faults: strikes },
      random,
      streams: await subject.streams(world),
      version: { edits: 0, touches: 0, shape: FIRST_SHAPE },
      tallies: { killsWhileSaving: 0 },
    };
    await world.red.deploy(subject.flow(world, context.version));
    await subject.ready(world);

    const failures = [];
    let slowestRecovery = 0;
    for (const round of rounds) {
      const { stalls, seconds } = await playRound(context, round, messages / rounds.length, longestMs);
      slowestRecovery = Math.max(slowestRecovery, seconds);
      await onRound?.(round, seconds, context);
      if (stalls.length === 0) continue;
      failures.push(...stalls, world.red.log.slice(-3000));
      break;
    }
    const passMarkers = async () => (failures.length > 0 ? [] : (await playRound(context, [], 0, 0)).stalls);
    failures.push(...((await subject.audit?.(context, passMarkers)) ?? []));
    failures.push(...context.streams.flatMap((stream) => failuresOf(stream, faults, brokerOvershoots)));
    return {
      streams: context.streams,
      ...context.tallies,
      rounds,
      slowestRecovery,
      brokerOvershoots,
      failures,
    };
  } finally {
    await world.stop();
  }
}

module.exports = { failuresOf, runChaos };
