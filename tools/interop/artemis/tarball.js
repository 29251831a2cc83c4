// A Node-RED that has only the packed package and its plain JavaScript dependencies, with no compiler on its path.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const manifest = require('../../../package.json');
const { link, pack, run } = require('../../../test/package/installed');
const { childrenOf } = require('../../../test/support/processes');
const { startMosquitto } = require('../../../test/support/mosquitto');
const { startNodeRed } = require('../../../test/support/node-red');

function flowOf({ port, login }, brokerPort, filter) {
  const [broker, connection] = ['broker', 'qm'];
  const rule = (name, ruleType, source, destination, to) => ({
    ...{ id: name, type: 'mapping-rule', name, ruleType, source, destination },
    ...{ allowChain: true, wires: [[to]] },
  });
  return [
    { id: broker, type: 'amlen-broker', host: '127.0.0.1', port: brokerPort },
    {
      id: connection,
      type: 'mq-connection',
      driver: 'amqp',
      connectionName: `127.0.0.1(${port})`,
      credentials: login,
    },
    { id: 'mqIn', type: 'mq-in', connection, wires: [['Down', 'News']] },
    rule('Down', 3, 'FLOW.IN', 'middle', 'amlenOut'),
    rule('News', 8, filter, 'middle', 'amlenOut'),
    { id: 'amlenOut', type: 'amlen-out', broker },
    { id: 'amlenIn', type: 'amlen-in', broker, wires: [['Up']] },
    rule('Up', 1, 'middle', 'FLOW.OUT', 'mqOut'),
    { id: 'mqOut', type: 'mq-out', connection },
  ];
}

async function carry(artemis, red, brokerPort) {
  const received = async () => (await artemis.call('receive', 'FLOW.OUT')).body;
  await Promise.all(['FLOW.IN', 'FLOW.OUT'].map((queue) => artemis.call('defineQueue', queue)));
  const flow = flowOf(artemis, brokerPort, 'news/sport');
  await red.deploy(flow);
  await red.running('Down', 'Up', 'News');
  await artemis.call('sendText', 'queue', 'FLOW.IN', 'from a queue');
  assert.equal(await received(), 'text from a queue');

  // The subscription collects while its rule is disabled, and an edit of its source saves that backlog.
  await red.deploy(flow.map((node) => (node.id === 'News' ? { ...node, enabled: false } : node)));
  await artemis.call('sendText', 'topic', 'news/sport/tennis', 'from a backlog');
  await red.deploy(flowOf(artemis, brokerPort, 'news'));
  assert.equal(await received(), 'text from a backlog');
  await red.until(
    async () => (await artemis.call('depths', 'news/sport/#')).length === 0,
    'the old subscription to go',
  );
  assert.deepEqual(childrenOf(red.pid), []);
}

async function carryFromTarball(artemis) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pack-'));
  let red, mosquitto;
  try {
    await run('tar', ['-xzf', (await pack(folder)).tarball], folder);
    mosquitto = await startMosquitto();
    red = await startNodeRed({
      env: { PATH: '' },
      install(userDir, place) {
        fs.renameSync(path.join(folder, 'package'), place);
        for (const name of Object.keys(manifest.dependencies)) link(userDir, name);
      },
    });
    assert.throws(() => require.resolve('ibmmq', { paths: [red.userDir] }), { code: 'MODULE_NOT_FOUND' });
    await carry(artemis, red, mosquitto.port);
  } finally {
    await Promise.all([red?.stop(), mosquitto?.stop()]);
    fs.rmSync(folder, { recursive: true });
  }
}

module.exports = { carryFromTarball };
