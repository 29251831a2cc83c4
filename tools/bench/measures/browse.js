const { fork } = require('node:child_process');
const { standInEnv } = require('../../../test/stand-in/build');
const { inTurn, median, printSamples, printTarget, ratio } = require('../support/figures');

const ROUNDS = 3;

exports.title = `The pages of a deep queue, the first with its connect, and then a replay: ${ROUNDS} fresh starts`;

async function pagesOf(stage, depth) {
  const mq = await stage.queueManager();
  mq.publisher(['DEEP']).sendAll(depth);
  mq.define('DEEP.BACK');
  const options = JSON.stringify({ connectionName: mq.connectionName, queue: 'DEEP', depth });
  const env = { ...process.env, ...standInEnv() };
  const child = fork(require.resolve('../peers/queue-tools'), [options], { env });
  stage.atEnd(() => child.kill('SIGKILL'));
  const figures = await new Promise((resolve, reject) =>
    child.on('message', resolve).on('close', () => reject(new Error('The queue tools gave no figures'))),
  );
  await stage.end();
  return figures;
}

exports.run = async (stage) => {
  const subjects = {
    '100,000 on the queue': () => pagesOf(stage, 100_000),
    '10,000 on the queue': () => pagesOf(stage, 10_000),
  };
  const samples = await inTurn(subjects, ROUNDS, { warmUp: false });
  printSamples(samples);
  const [more, fewer] = Object.values(samples);
  printTarget('the first page of 100,000', median(more['first page, ms']), ' ms', { most: 1000 });
  const memory = ratio(more['MB (PSS) then'], fewer['MB (PSS) then']);
  printTarget('its memory with ten times the messages', memory, '×', { most: 1.1 });
};
