// `npm run interop` sets up, builds, and has IBM's Java client judge the MQ codecs, and Artemis the amqp driver.
// Its arguments go to tools/interop.
import { ensureDependencies, run, SetupError } from './setup.mjs';
import { ensureTools } from './tools.mjs';

try {
  ensureTools(['javac', 'maven', 'mosquitto']);
  ensureDependencies();
  if (!run('npm', ['run', '--silent', 'build'])) throw new SetupError('The build failed: see above.');
  process.exitCode = run(process.execPath, ['tools/interop', ...process.argv.slice(2)]) ? 0 : 1;
} catch (error) {
  console.error(error instanceof SetupError ? error.message : error);
  process.exitCode = 1;
}
