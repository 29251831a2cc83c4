// Runs Bridge.java, with the JVM's default flags.
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');
const { locateTool, TOOLS } = require('../../../test/support/tools');
const { compileProject } = require('../../interop/compile');

/** Throws if Java or Maven is missing. */
function compileCamel() {
  const missing = ['javac', 'maven'].find((name) => !locateTool(name));
  if (missing)
    throw new Error(
      `This measure needs Java 17 or later and Maven, and ${missing} was not found. Install it, or give its path in ${TOOLS[missing].variable}.`,
    );
  const [pom, source] = ['pom.xml', 'Bridge.java'].map((file) => path.join(__dirname, file));
  return compileProject({ what: 'Apache Camel', prefix: 'camel-', pom, sources: [source] });
}

/** Starts a route like a rule of that type, and gives its `pid` and Camel's `version`. */
async function startCamel(stage, { broker, artemis }, type, name, isTransacted) {
  const { java, classPath } = compileCamel();
  const args = [type, isTransacted, name, broker.port, artemis.port].map(String);
  const quiet = '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn';
  const child = spawn(java, [quiet, '-cp', classPath.join(path.delimiter), 'Bridge', ...args], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  stage.atEnd(() => child.kill('SIGKILL'));
  child.stdin.write(`${artemis.login.user}\n${artemis.login.password}\n`);
  const [version] = await Promise.race([once(child.stdout, 'data'), once(child, 'exit').then(() => [])]);
  if (!version) throw new Error('Camel did not start. Mend what it reports above.');
  return { pid: child.pid, version: String(version).trim() };
}

module.exports = { compileCamel, startCamel };
