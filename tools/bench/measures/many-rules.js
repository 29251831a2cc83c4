const { startBridge, startLoop } = require('../support/bridges');
const { inTurn, printSamples, printTarget, ratio, shown } = require('../support/figures');
const { stream } = require('../support/load');
const { costOf } = require('../support/usage');

const RULES = 64;
const MESSAGES = 25_600;
const ROUNDS = 3;
/** Each process compiles its own code, which takes about this many messages if each rule has one. */
const WARM_UP_A_RULE = 2500;
/** Each rule has a full batch waiting, as one rule alone has. */
const BACKLOG = { step: 100 * RULES, ahead: 200 * RULES };

exports.title = `${RULES} rules against one, the messages spread evenly: ${ROUNDS} runs of ${MESSAGES}`;

/** Gives the CPU a message of many over that of one. */
async function compare(stage, name, start) {
  const subjects = {};
  for (const count of [RULES, 1]) {
    const { pid, publisher, subscriber } = await start(count);
    await stream(publisher, subscriber, count * WARM_UP_A_RULE, BACKLOG);
    subjects[`${count} × ${name}`] = () =>
      costOf(pid, MESSAGES, () => stream(publisher, subscriber, MESSAGES, BACKLOG));
  }
  const samples = await inTurn(subjects, ROUNDS);
  await stage.end();
  printSamples(samples);
  return ratio(...Object.values(samples).map(({ cpu }) => cpu));
}

/** The loops show what a process for each rule costs by itself. */
exports.parts = ['rules', 'loops'];

exports.run = async (stage, parts) => {
  for (const type of [5, 3]) {
    if (parts.includes('rules')) {
      const rules = await compare(stage, `type ${type}`, (count) => startBridge(stage, type, { count }));
      printTarget(`the CPU a message of ${RULES} rules of type ${type} against one`, rules, '×', {
        most: 1.3,
      });
    }
    if (parts.includes('loops')) {
      const loops = await compare(stage, 'loop', (count) => startLoop(stage, type, { count, batch: 100 }));
      console.log(`  the CPU a message of ${RULES} loops of type ${type} against one is ${shown(loops)}×`);
    }
  }
};
