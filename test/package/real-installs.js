// Installs the package as users do. It needs the npm registry and some minutes, so it runs only by name:
//   npm test -- test/package/real-installs.js
const assert = require('node:assert/strict');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { EditorPage } = require('../editor/editor-page');
const { startNodeRed } = require('../support/node-red');
const { standInEnv } = require('../support/queue-manager');
const { assertCarries, assertLacks, NO_CLIENT, NO_DOWNLOAD, NO_PACKAGE, ROOT, run } = require('./installed');

const INSTALL_LIMIT_MS = 15 * 60_000;

describe('installing', function () {
  this.timeout(INSTALL_LIMIT_MS);
  let folder, tarball, nodeRed, editor;

  /** An empty Node-RED, as a new user has it. */
  function startEmpty(env) {
    return startNodeRed({
      flow: [{ id: 'note', type: 'comment' }],
      env: { ...NO_DOWNLOAD, ...env },
      settings: { externalModules: { palette: { allowInstall: true, allowUpload: true } } },
      install: (userDir) => fs.writeFileSync(path.join(userDir, 'package.json'), '{ "private": true }'),
    });
  }

  async function restart(env) {
    await nodeRed.halt();
    Object.assign(nodeRed.env, env);
    await nodeRed.start();
  }

  async function byNpm(source, withIbmmq) {
    nodeRed = await startEmpty();
    const omit = withIbmmq ? [] : ['--omit=optional'];
    await run(
      'npm',
      ['install', '--no-audit', '--no-fund', '--engine-strict', ...omit, source],
      nodeRed.userDir,
    );
    await restart();
  }

  async function byUpload(withIbmmq) {
    // The palette manager's own --omit would replace npm_config_omit.
    nodeRed = await startEmpty(withIbmmq ? {} : { npm_config_optional: 'false' });
    editor = await EditorPage.launch(nodeRed.url);
    const { page } = editor;
    await editor.load();
    await editor.act('core:manage-palette');
    await page.locator('#red-ui-palette-editor-tabs a').getByText('Install').click();
    await page.locator('input[name="tarball"]').setInputFiles(tarball);
    await page.locator('.red-ui-palette-editor-upload-buttons .primary').click();
    await page
      .locator('[data-palette-type="mapping-rule"]')
      .waitFor({ state: 'attached', timeout: INSTALL_LIMIT_MS });
    await page.waitForFunction(() => globalThis.RED.nodes.getType('mq-connection'));
    assert.deepEqual(editor.complaints, []);
  }

  const WAYS = {
    "npm pack's tarball": (withIbmmq) => byNpm(tarball, withIbmmq),
    'a git URL of the last commit': (withIbmmq) => byNpm(`git+${pathToFileURL(ROOT)}`, withIbmmq),
    'an upload in the palette manager': byUpload,
  };

  before(async () => {
    folder = fs.mkdtempSync(path.join(os.tmpdir(), 'install-'));
    await run('npm', ['pack', '--pack-destination', folder], ROOT);
    tarball = path.join(folder, fs.readdirSync(folder)[0]);
  });

  afterEach(async () => {
    await editor?.close();
    await nodeRed?.stop();
  });

  after(() => fs.rmSync(folder, { recursive: true }));

  for (const [way, install] of Object.entries(WAYS)) {
    it(`from ${way}, with ibmmq: first without a client, then with the stand-in`, async () => {
      await install(true);
      await assertCarries(nodeRed, 'sandbox');
      await assertLacks(nodeRed, NO_CLIENT);
      await restart(standInEnv());
      await assertCarries(nodeRed, 'ibmmq');
    });

    it(`from ${way}, without ibmmq`, async () => {
      await install(false);
      await assertCarries(nodeRed, 'sandbox');
      await assertLacks(nodeRed, NO_PACKAGE);
    });
  }
});
