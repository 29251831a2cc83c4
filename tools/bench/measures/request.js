const { putOn, takeFrom } = require('../../../test/support/sandbox-messages');
const { until } = require('../../../test/support/wait');
const { inTurn, median, printSamples, printTarget, shown } = require('../support/figures');
const { MESSAGE_BYTES } = require('../support/stage');

const CALLERS = 10_000;
const RATE = { count: 10_000, atOnce: 500, rounds: 5 };
/** Long, so that a busy machine makes the run slow and not wrong. */
const TIMEOUT_S = 150;
const MQMT_REPLY = 2;

exports.title = `mq-request: ${CALLERS} callers at once on two Node-REDs that share a reply queue, and the rate of one`;
exports.parts = ['shared', 'rate'];

async function startCallers(stage, { connectionName }, replyQueue) {
  const request = { connection: 'qm', destination: 'SERVICE', replyQueue, timeout: TIMEOUT_S, rfh2: false };
  const red = await stage.nodeRed([
    { id: 'qm', type: 'mq-connection', driver: 'ibmmq', connectionName },
    { id: 'callers', type: 'callers', wires: [['ask'], ['results']] },
    { id: 'ask', type: 'mq-request', ...request, wires: [['callers']] },
    { id: 'catch', type: 'catch', wires: [['callers']] },
    { id: 'results', type: 'probe' },
  ]);
  await red.running('ask');
  return async (name, count, atOnce) => {
    const known = red.messages('results').length;
    red.inject('callers', { start: { name, count, atOnce, size: MESSAGE_BYTES } });
    return until(() => red.messages('results')[known], 'every caller to have a result', 2 * TIMEOUT_S * 1000);
  };
}

/** Answers once `least` requests wait, in an order of its own, and by both habits in turn. */
function serve(mq, least) {
  const queue = mq.define('SERVICE');
  mq.afterCommit(() => {
    if (queue.depth < least) return;
    const requests = takeFrom(queue).sort((one, other) => one.md.MsgId.at(-1) - other.md.MsgId.at(-1));
    requests.forEach(({ md, data }, index) => {
      const CorrelId = index % 2 ? md.MsgId : md.CorrelId;
      const reply = { MsgType: MQMT_REPLY, CorrelId, Persistence: md.Persistence };
      putOn(mq.manager, md.ReplyToQ, [{ data: `re:${data}`, md: reply }]);
    });
  });
}

async function shared(stage) {
  const mq = await stage.queueManager();
  mq.define('REPLIES');
  serve(mq, CALLERS);
  const instances = [await startCallers(stage, mq, 'REPLIES'), await startCallers(stage, mq, 'REPLIES')];
  const results = await Promise.all(instances.map((call, name) => call(name, CALLERS / 2, CALLERS / 2)));
  const total = (figure) => results.reduce((sum, result) => sum + result[figure], 0);
  const seconds = Math.max(...results.map((result) => result.seconds));
  console.log(`  ${total('right')} right and ${total('wrong')} wrong or failed, in ${shown(seconds)} s`);
  const verdict = total('right') === CALLERS ? 'met' : 'MISSED';
  console.log(
    `  ${verdict}: ${total('right')} of ${CALLERS} callers have their own reply; the target is all`,
  );
}

async function rate(stage) {
  const mq = await stage.queueManager();
  mq.define('REPLIES');
  serve(mq, 1);
  const subjects = {};
  for (const [name, replyQueue] of Object.entries({ temporary: '', named: 'REPLIES' })) {
    const call = await startCallers(stage, mq, replyQueue);
    subjects[`a ${name} reply queue`] = async () => {
      const { right, seconds } = await call(name, RATE.count, RATE.atOnce);
      if (right !== RATE.count) throw new Error(`Only ${right} of ${RATE.count} had their own reply.`);
      return { rate: right / seconds };
    };
  }
  const samples = await inTurn(subjects, RATE.rounds);
  printSamples(samples);
  for (const [name, own] of Object.entries(samples))
    printTarget(`the rate with ${name}`, median(own.rate), ' requests/s', { least: 1000 });
}

exports.run = async (stage, parts) => {
  for (const part of parts) await { shared, rate }[part](stage).finally(() => stage.end());
};
