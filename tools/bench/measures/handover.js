const { startLink } = require('../../../test/support/partition');
const { flowOf } = require('../support/bridges');
const { inTurn, printSamples, printTarget } = require('../support/figures');

const ROUNDS = 3;
const RULE = 'rule-HANDOVER';
const SECONDS = 's from the release to the first commit';

/** Each ends the active one's hold on the lock, and resolves as MQ frees it. */
const ENDINGS = {
  stop: (red) => red.halt(),
  kill: (red) => red.halt('SIGKILL'),
  partition(_red, link, connections) {
    link.cut(connections);
    link.expire();
  },
};

exports.title = 'An exactly-once rule, from the active Node-RED to its standby';
exports.parts = Object.keys(ENDINGS);

exports.run = async (stage, parts) => {
  const [broker, mq] = [await stage.mosquitto(), await stage.queueManager()];
  const link = await startLink(mq.sandbox.mqPort);
  stage.atEnd(() => link.close());
  mq.define('HANDOVER');
  const queues = { stateQueue: 'AMLEN.MQ.STATE', lockQueue: 'AMLEN.MQ.LOCK' };
  const flow = flowOf(broker, { connectionName: `127.0.0.1(${link.port})` }, [[3, 'HANDOVER']]).map((node) =>
    node.id === 'qm' ? { ...node, ...queues } : node,
  );
  const depth = () => mq.manager.localQueue('HANDOVER').depth;
  const publisher = mq.publisher(['HANDOVER']);
  const carries = async (red) => {
    await publisher.send(1);
    await red.until(() => depth() === 0, 'the message to be taken');
  };

  let active = await stage.nodeRed(flow);
  async function handOver(end) {
    await active.running(RULE);
    await carries(active);
    const connections = link.connections();
    const standby = await stage.nodeRed(flow);
    await standby.status(RULE, 'standby LOCK_HELD_ELSEWHERE');
    await end(active, link, connections);
    const start = performance.now();
    await carries(standby);
    const seconds = (performance.now() - start) / 1000;
    await active.halt('SIGKILL');
    link.heal();
    active = standby;
    return { [SECONDS]: seconds };
  }

  const subjects = Object.fromEntries(parts.map((part) => [part, () => handOver(ENDINGS[part])]));
  const samples = await inTurn(subjects, ROUNDS, { warmUp: false });
  printSamples(samples);
  const slowest = Math.max(...Object.values(samples).flatMap((own) => own[SECONDS]));
  printTarget('the slowest handover', slowest, ' s', { most: 10 });
};
