const { sleep } = require('../test/support/wait');
const { FAULTS } = require('./faults');
const { overshoots } = require('./receive-maximum');
const { Random, scheduleOf } = require('./schedule');
const { SUBJECTS } = require('./subjects');
const { World } = require('./world');

/** A round's messages are sent in this many slices, one each tick. */
const SLICES = 60;
const TICK_MS = 25;
/** Beyond the longest back-off and deadline of the bridge. */
const RECOVERY_LIMIT_MS = 60_000;

function send(stream, count) {
  const texts = Array.from({ length: count }, () => {
    const text = stream.account.issue(stream.isNextPoison);
    stream.isNextPoison = false;
    return text;
  });
  return stream.send(texts);
}

async function feed(stream, count) {
  for (let slice = 0; slice < SLICES; slice++) {
    const due = Math.ceil((count * (slice + 1)) / SLICES) - Math.ceil((count * slice) / SLICES);
    await Promise.all([send(stream, due), sleep(TICK_MS)]);
  }
}

/**
 * Sends further messages until one arrives. On a stream that keeps order, whatever came before it and
 * is still missing is then lost. False if that never happens.
 */
async function recovers(stream, mustHaveHit) {
  const { account, isOrdered } = stream;
  const [first, deadline] = [account.sent, Date.now() + RECOVERY_LIMIT_MS];
  for (let ticks = 0; Date.now() < deadline; ticks++) {
    const isThrough = account.newest >= first && (await mustHaveHit());
    const isDone = isOrdered
      ? account.newest === account.sent - 1 && !account.awaitsDeadLetters
      : account.missing === 0;
    if (isThrough && isDone) return true;
    if (ticks % 20 === 0 && (!isThrough || isOrdered)) await send(stream, 1);
    await sleep(TICK_MS);
  }
  return false;
}

async function playRound(context, kinds, messages, longestMs) {
  const { random, streams } = context;
  const strikes = kinds.map((kind) => ({
    kind,
    at: random.between(0.1, 0.6) * SLICES * TICK_MS,
    own: { ...context, ms: random.between(0.2, 1) * longestMs, random: new Random(random.between(0, 1)) },
  }));
  const [checks] = await Promise.all([
    Promise.all(strikes.map(({ kind, at, own }) => sleep(at).then(() => FAULTS[kind].strike(own)))),
    ...streams.map((stream) => feed(stream, Math.ceil(messages * stream.share))),
  ]);
  // A fault that lies in wait for a verb gives a function that tells whether it has hit.
  const mustHaveHit = async () =>
    (await Promise.all(checks.map((hits) => (typeof hits === 'function' ? hits() : true)))).every(Boolean);
  const start = performance.now();
  const results = await Promise.all(streams.map((stream) => recovers(stream, mustHaveHit)));
  return { stuck: streams.filter((_, at) => !results[at]), seconds: (performance.now() - start) / 1000 };
}

function failuresOf({ name, account, isOrdered, readsMqtt, replay }, faults, brokerOvershoots) {
  const { missing, overtaken, strays, repeated, longestReplay } = account;
  const isReplayBounded = isOrdered && !(readsMqtt && brokerOvershoots);
  return [
    missing > 0 && `${missing} lost`,
    strays > 0 && `${strays} in the wrong place`,
    isOrdered && overtaken > 0 && `${overtaken} out of order`,
    isReplayBounded && longestReplay > replay && `a repeat from ${longestReplay} messages back`,
    repeated > faults * replay && `${repeated} repeated, which is over a window for each fault`,
  ].flatMap((failure) => (failure ? `${name}: ${failure}` : []));
}

/** Plays a seeded schedule, and gives the streams with their accounts, and each broken promise. */
async function runChaos({ subject: name, kinds, seed, messages, faults, atOnce, longestMs, onRound }) {
  const [subject, random, world] = [SUBJECTS[name], new Random(seed), new World()];
  const rounds = scheduleOf(random, kinds ?? subject.faults ?? Object.keys(FAULTS), faults, atOnce);
  try {
    await world.start();
    const brokerOvershoots = await overshoots(world.broker);
    const context = {
      world,
      subject,
      random,
      streams: await subject.streams(world),
      version: { edits: 0, touches: 0 },
    };
    await world.red.deploy(subject.flow(world, context.version));
    await subject.ready(world);

    const failures = [];
    let slowestRecovery = 0;
    for (const round of rounds) {
      const { stuck, seconds } = await playRound(context, round, messages / rounds.length, longestMs);
      slowestRecovery = Math.max(slowestRecovery, seconds);
      onRound?.(round, seconds, context.streams);
      failures.push(
        ...stuck.map(
          ({ name }) => `${name}: no recovery from ${round.join(' and ')}\n${world.red.log.slice(-3000)}`,
        ),
      );
      if (stuck.length > 0) break;
    }
    failures.push(...context.streams.flatMap((stream) => failuresOf(stream, faults, brokerOvershoots)));
    return { streams: context.streams, rounds, slowestRecovery, brokerOvershoots, failures };
  } finally {
    await world.stop();
  }
}

module.exports = { runChaos };
