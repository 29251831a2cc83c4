// What the tests of the packed and the installed package share.
const assert = require('node:assert/strict');
const { execFile } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const manifest = require('../../package.json');
const { freePort } = require('../support/wait');

const ROOT = path.resolve(__dirname, '../..');
/** Without it, installing `ibmmq` downloads IBM's client. */
const NO_DOWNLOAD = { MQIJS_NOREDIST: '1' };

async function run(program, args, cwd, env = {}) {
  const options = { cwd, env: { ...process.env, ...NO_DOWNLOAD, ...env } };
  return (await promisify(execFile)(program, args, options)).stdout;
}

/** Packs a copy with no scripts, since `prepare` would rebuild `dist` under the other tests. */
async function pack(folder) {
  const copy = path.join(folder, 'source');
  const roots = manifest.files.filter((entry) => !entry.startsWith('!'));
  for (const entry of [...roots, 'README.md', 'LICENSE', '.gitignore'])
    fs.cpSync(path.join(ROOT, entry), path.join(copy, entry), { recursive: true });
  fs.writeFileSync(path.join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }));
  const [{ filename, files }] = Object.values(JSON.parse(await run('npm', ['pack', '--json'], copy)));
  return { tarball: path.join(copy, filename), files: files.map((file) => file.path) };
}

function link(userDir, name) {
  const place = path.join(userDir, 'node_modules', name);
  fs.mkdirSync(path.dirname(place), { recursive: true });
  fs.symlinkSync(path.join(ROOT, 'node_modules', name), place, 'junction');
}

function flowOn(driver, amlenPort, mqPort) {
  const [broker, connection] = ['broker', 'qm'];
  const rule = (name, ruleType, source, destination, to) => ({
    id: name,
    type: 'mapping-rule',
    ...{ name, ruleType, source, destination },
    allowChain: true,
    wires: [[to]],
  });
  return [
    { id: 'sandbox', type: 'bridge-sandbox', amlenPort, mqPort },
    { id: broker, type: 'amlen-broker', host: '127.0.0.1', port: amlenPort },
    { id: connection, type: 'mq-connection', driver, connectionName: `127.0.0.1(${mqPort})` },
    { id: 'device', type: 'amlen-out', broker, kind: 'topic', destination: 'up' },
    { id: 'amlenIn', type: 'amlen-in', broker, wires: [['There']] },
    rule('There', 1, 'up', 'DEV.QUEUE.1', 'mqOut'),
    { id: 'mqOut', type: 'mq-out', connection },
    { id: 'mqIn', type: 'mq-in', connection, wires: [['Back']] },
    rule('Back', 3, 'DEV.QUEUE.1', 'down', 'amlenOut'),
    { id: 'amlenOut', type: 'amlen-out', broker },
    { id: 'listener', type: 'amlen-in', broker, kind: 'topic', source: 'down', wires: [['arrived']] },
    { id: 'arrived', type: 'probe' },
  ];
}

let ports;

async function deployOn(nodeRed, driver) {
  ports ??= [await freePort(), await freePort()];
  nodeRed.forget();
  await nodeRed.deploy(flowOn(driver, ...ports));
}

/** A message crosses from Amlen to MQ under one rule, and back under another. */
async function assertCarries(nodeRed, driver) {
  await deployOn(nodeRed, driver);
  await nodeRed.running('amlenIn', 'mqIn', 'listener');
  nodeRed.inject('device', { payload: driver });
  const { topic, payload } = await nodeRed.until(() => nodeRed.messages('arrived')[0]);
  assert.deepEqual({ topic, payload }, { topic: 'down', payload: driver });
}

/** The `ibmmq` driver's nodes name the missing part, and so do Test connection and the command. */
async function assertLacks(nodeRed, part) {
  await deployOn(nodeRed, 'ibmmq');
  await nodeRed.until(() => part.test(nodeRed.log), `the log to say ${part}`);
  const node = flowOn('ibmmq', ...ports).find(({ type }) => type === 'mq-connection');
  const request = { method: 'POST', body: JSON.stringify({ node }) };
  const [verdict] = await (await fetch(`${nodeRed.url}/amlen-mq/test-connection`, request)).json();
  assert.equal(verdict.cause, 'client');
  assert.match(verdict.reason, part);
  const main = path.join(nodeRed.userDir, 'node_modules', manifest.name, manifest.bin['amlen-mq']);
  const offersAmqp = /CHLTYPE\(AMQP\)/;
  assert.match(verdict.cure, offersAmqp);
  const stdout = new RegExp(`${part.source}.*${offersAmqp.source}`, 's');
  await assert.rejects(run(main, ['doctor'], nodeRed.userDir), { code: 1, stdout });
}

const NO_PACKAGE = /the ibmmq package is not installed/;
const NO_CLIENT = /IBM's MQ client library is not installed/;

module.exports = { assertCarries, assertLacks, link, NO_CLIENT, NO_DOWNLOAD, NO_PACKAGE, pack, ROOT, run };
