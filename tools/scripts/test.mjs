// `npm test` sets up, builds, checks, and runs the quick tests. `--all` adds those marked [long].
// `--node-red-5` runs just the tests of message tracking, on Node-RED 5 and Node.js 24.
// Other arguments go to mocha, and leave out the checks but no test.
import path from 'node:path';
import { startChecks } from './checks.mjs';
import { onNodeRed5 } from './node-red-5.mjs';
import { ensureDependencies, ensureIbmmq, root, run, SetupError } from './setup.mjs';
import { ensureTools } from './tools.mjs';
import { collect, finish } from './totals.mjs';

const MOCHA = ['mocha', '--parallel', '--jobs', '4', '--recursive', '--extension', '.test.js', '--exit'];

// The suite stays on loopback, and each of its many processes would read those certificates at its start.
const ON_LOOPBACK = { NODE_EXTRA_CA_CERTS: undefined };
const TRACKING_TESTS = [
  ...['probe', 'through-nodes', 'settling', 'deploys', 'undeliverable', 'batches', 'web-services'].map(
    (name) => `test/e2e/${name}.test.js`,
  ),
  ...['table', 'kill', 'cases'].map((name) => `test/e2e/core-nodes/${name}.test.js`),
];

function runInstalled([command, ...args], env) {
  console.log(`\n> ${[command, ...args].join(' ')}`);
  return run(path.join(root, 'node_modules', '.bin', command), args, env);
}

function runMocha(args, env) {
  const command = [...MOCHA, '--reporter', 'test/support/reporter.js', ...args];
  const [succeeded, written] = collect((file) => runInstalled(command, { ...env, TEST_TOTALS_FILE: file }));
  const totals = written && JSON.parse(written);
  // Another reporter was asked for, and has given its own totals.
  if (succeeded && !totals) return undefined;
  // Mocha can fail with no test to blame, as when a file does not load.
  const passed = totals?.passes ?? 0;
  return { passed, failed: totals?.failures || (succeeded && passed > 0 ? 0 : 1) };
}

/** A step that fails counts as one failure, so that the last line never looks better than the exit code. */
async function runAll(given) {
  const args = given.filter((arg) => arg !== '--all');
  ensureTools(['mosquitto', 'chromium', 'cc', 'openssl']);
  ensureDependencies();
  ensureIbmmq();
  if (!run('npm', ['run', '--silent', 'build'])) throw new SetupError('The build failed: see above.');
  if (args.includes('--node-red-5')) {
    const others = args.filter((arg) => arg !== '--node-red-5');
    return onNodeRed5((env) => runMocha([...TRACKING_TESTS, ...others], { ...env, ...ON_LOOPBACK }));
  }
  const finishChecks = args.length > 0 ? undefined : startChecks();
  const isQuick = given.length === 0;
  const env = args.length === 0 ? ON_LOOPBACK : {};
  const totals = runMocha(isQuick ? ['--fgrep', '[long]', '--invert'] : args, env);
  const failedChecks = (await finishChecks?.()) ?? [];
  if (isQuick) console.log('The tests marked [long] were left out. "npm test -- --all" runs them too.');
  for (const check of failedChecks) console.error(`Failed, as shown above: ${check}`);
  return totals && { ...totals, failed: totals.failed + failedChecks.length };
}

let totals = { passed: 0, failed: 1 };
try {
  totals = await runAll(process.argv.slice(2));
} catch (error) {
  console.error(error instanceof SetupError ? error.message : error);
}
if (totals) finish(totals);
