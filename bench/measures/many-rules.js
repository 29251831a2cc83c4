const { startBridge } = require('../support/bridges');
const { inTurn, printSamples, printTarget, ratio } = require('../support/figures');
const { stream } = require('../support/load');
const { costOf } = require('../support/usage');

const RULES = 64;
const MESSAGES = 25_600;
const ROUNDS = 3;
/** Each rule's process compiles its own code, which takes about this many messages to finish. */
const WARM_UP_A_RULE = 2500;
/** Each rule has a full batch waiting, as one rule alone has. */
const BACKLOG = { step: 100 * RULES, ahead: 200 * RULES };

exports.title = `${RULES} rules against one, the messages spread evenly: ${ROUNDS} runs of ${MESSAGES}`;

exports.run = async (stage) => {
  for (const type of [5, 3]) {
    const subjects = {};
    for (const count of [RULES, 1]) {
      const { pid, publisher, subscriber } = await startBridge(stage, type, { count });
      await stream(publisher, subscriber, count * WARM_UP_A_RULE, BACKLOG);
      subjects[`${count} of type ${type}`] = () =>
        costOf(pid, MESSAGES, () => stream(publisher, subscriber, MESSAGES, BACKLOG));
    }
    const samples = await inTurn(subjects, ROUNDS);
    await stage.end();
    printSamples(samples);
    const [many, one] = Object.values(samples).map(({ cpu }) => cpu);
    printTarget(`the CPU a message of type ${type}`, ratio(many, one), '×', { most: 1.3 });
  }
};
