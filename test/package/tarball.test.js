const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const manifest = require('../../package.json');
const { startNodeRed } = require('../support/node-red');
const { standInEnv, startSandbox } = require('../support/queue-manager');
const { assertCarries, assertLacks, link, NO_PACKAGE, pack, ROOT, run } = require('./installed');

// It needs no registry: the package is unpacked beside links to its declared dependencies, and no others.
describe('the tarball', () => {
  let folder, files, nodeRed, types;

  before(async () => {
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'pack-'));
    const packed = await pack(folder);
    files = packed.files;
    await run('tar', ['-xzf', packed.tarball], folder);
    nodeRed = await startNodeRed({
      env: standInEnv(),
      install(userDir, place) {
        fs.renameSync(path.join(folder, 'package'), place);
        for (const name of Object.keys(manifest.dependencies)) link(userDir, name);
      },
    });
    const module = await fetch(`${nodeRed.url}/nodes/${manifest.name}`);
    types = (await module.json()).nodes.flatMap((set) => set.types);
  });

  after(async () => {
    await nodeRed?.stop();
    fs.rmSync(folder, { recursive: true });
  });

  it('holds what the manifest names, and nothing of the build', () => {
    const named = [manifest.main, manifest.types, 'LICENSE', 'README.md', 'dist/nodes/index.html'];
    assert.deepEqual(
      named.filter((file) => !files.includes(file)),
      [],
    );
    assert.deepEqual(
      files.filter((file) => /tsbuildinfo|(?<!\.d)\.ts$/.test(file)),
      [],
    );
  });

  it('carries messages both ways without ibmmq, and says that it is missing', async () => {
    await assertCarries(nodeRed, 'sandbox');
    await assertLacks(nodeRed, NO_PACKAGE);
  });

  it('carries them through ibmmq once that is installed, with no restart', async () => {
    link(nodeRed.userDir, 'ibmmq');
    await assertCarries(nodeRed, 'ibmmq');
  });

  it('runs the selftest with no checkout', async () => {
    const mq = await startSandbox();
    try {
      const { userDir } = nodeRed;
      const flow = [
        { id: 'qm', type: 'mq-connection', driver: 'sandbox', connectionName: mq.connectionName },
      ];
      fs.writeFileSync(path.join(userDir, 'site.json'), JSON.stringify(flow));
      const main = path.join(userDir, 'node_modules', manifest.name, manifest.bin['amlen-mq']);
      const only = ['--only', 'queue.commit', '--only', 'subscription.restart'];
      const args = [
        main,
        'selftest',
        'site.json',
        '--queue',
        'DEV.QUEUE.1',
        '--topic',
        'dev',
        '--json',
        ...only,
      ];
      const { client, checks } = JSON.parse(await run(process.execPath, args, userDir));
      assert.equal(client.bridge, manifest.version);
      assert.deepEqual(
        checks.map(({ state }) => state),
        ['passed', 'passed'],
      );
    } finally {
      await mq.stop();
    }
  });

  it("meets the checks of Node-RED's scorecard that need no network", () => {
    assert.match(manifest.name, /^@[\w.-]+\/[\w.-]+$/);
    assert.ok(manifest.license && manifest.keywords.includes('node-red'));
    assert.ok(manifest['node-red'].version && manifest.engines.node);
  });

  it('names every type where the flow library looks: in a call with literal arguments', () => {
    const page = fs.readFileSync(path.join(ROOT, 'dist/nodes/index.html'), 'utf8');
    const calls = page.matchAll(/\.registerType\((?:"([\w-]+)", \{ category: ")?/g);
    assert.deepEqual([...calls].map(([, type]) => type).sort(), types.toSorted());
  });
});
