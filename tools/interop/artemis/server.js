const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { freePort } = require('../../../test/support/wait');
const { compileProject } = require('../compile');
const { startJava } = require('../ibm');

const LOGIN = { user: 'app', password: 'pässwort' };

/**
 * Gives its `port`, `login` and `version`, `call` for the methods of Artemis.java, and `stop`.
 * With `journal` it syncs persistent messages to disk. `flags` are for its JVM.
 */
async function startArtemis({ journal = false, flags, login = LOGIN } = {}) {
  const { java, classPath } = compileProject({
    what: 'Artemis',
    prefix: 'artemis-',
    pom: path.join(__dirname, 'pom.xml'),
    sources: [path.join(__dirname, '../java/Main.java'), path.join(__dirname, 'Artemis.java')],
  });
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'artemis-'));
  const child = startJava(java, classPath, flags);
  const call = (method, ...args) => child.call(`Artemis.${method}`, ...args);
  const stop = () => {
    child.stop();
    fs.rmSync(folder, { recursive: true, force: true });
  };
  try {
    const port = await freePort();
    const version = await call('start', port, folder, login.user, login.password, journal);
    return { port, login, version, call, stop };
  } catch (error) {
    stop();
    throw error;
  }
}

module.exports = { startArtemis };
