// A second Node-RED, with the Node.js that it needs, kept apart from the locked packages.
import fs from 'node:fs';
import path from 'node:path';
import tools from '../../test/support/tools.js';
import { run, SetupError } from './setup.mjs';
import { collect } from './totals.mjs';

const VERSIONS = { 'node-red': '5.0.7', node: '24.24.0' };
const FOLDER = path.join(tools.LOCAL_TOOLS, `node-red-${VERSIONS['node-red']}-node-${VERSIONS.node}`);
const MODULES = path.join(FOLDER, 'node_modules');
const NODE = path.join(MODULES, 'node', 'bin', 'node');

function ensureInstalled() {
  // npm writes this file last.
  const isInstalled = () => fs.existsSync(path.join(MODULES, '.package-lock.json')) && fs.existsSync(NODE);
  if (isInstalled()) return;
  console.log(`Installing Node-RED 5 and Node.js 24 in ${FOLDER}`);
  fs.rmSync(FOLDER, { recursive: true, force: true });
  fs.mkdirSync(FOLDER, { recursive: true });
  // The node package fetches its binary in a script.
  const manifest = { private: true, dependencies: VERSIONS, allowScripts: { node: true } };
  fs.writeFileSync(path.join(FOLDER, 'package.json'), JSON.stringify(manifest));
  const flags = ['--no-audit', '--no-fund', '--engine-strict=false', '--loglevel=error'];
  if (!run('npm', ['install', '--prefix', FOLDER, ...flags]) || !isInstalled())
    throw new SetupError(
      'npm could not install Node-RED 5 and Node.js 24. Mend what it reports above, and run this again.',
    );
}

/** `runTests(env)` gives totals. They gain a failure unless each Node-RED that it started logged the wanted versions. */
export function onNodeRed5(runTests) {
  ensureInstalled();
  const [totals, written = ''] = collect((file) =>
    runTests({
      PATH: [path.dirname(NODE), process.env.PATH].join(path.delimiter),
      NODE_RED_DIR: path.join(MODULES, 'node-red'),
      NODE_RED_STARTS_FILE: file,
      NODE_COMPILE_CACHE: path.join(FOLDER, 'compile-cache'),
    }),
  );
  const wanted = `Node-RED ${VERSIONS['node-red']} on Node.js ${VERSIONS.node}`;
  const starts = written.split('\n').filter(Boolean);
  const ran = [...new Set(starts)].join(' and ') || 'no Node-RED';
  if (ran === wanted) {
    console.log(`${wanted} was started ${starts.length} times.`);
    return totals;
  }
  console.error(`The tests were meant for ${wanted}, but they started ${ran}.`);
  return { passed: totals?.passed ?? 0, failed: (totals?.failed ?? 0) + 1 };
}
