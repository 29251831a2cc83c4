const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { pbkdf2Sync, randomBytes } = require('node:crypto');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { findTool } = require('./tools');
const { freePort, until } = require('./wait');

const PORT_TRIES = 5;

// A test that fails before its clean-up must leave no broker behind.
const running = new Set();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A line as `mosquitto_passwd` writes it, which saves finding that program too. */
function passwordLine([user, password]) {
  const rounds = 101;
  const salt = randomBytes(12);
  const hash = pbkdf2Sync(password, salt, rounds, 64, 'sha512');
  return `${user}:$7$${rounds}$${salt.toString('base64')}$${hash.toString('base64')}`;
}

function writeConfiguration(folder, port, { config = [], persistence = false, users, acl }) {
  const write = (name, lines) => {
    const file = path.join(folder, name);
    fs.writeFileSync(file, `${lines.flat().join('\n')}\n`, { mode: 0o600 });
    return file;
  };
  return write('mosquitto.conf', [
    // Started by root, Mosquitto would become a user who cannot read the test's files.
    process.getuid?.() === 0 ? 'user root' : [],
    `listener ${port} 127.0.0.1`,
    `allow_anonymous ${!users}`,
    'max_queued_messages 0',
    'set_tcp_nodelay true',
    'log_dest stderr',
    persistence ? ['persistence true', `persistence_location ${folder}${path.sep}`] : [],
    users ? `password_file ${write('passwords', Object.entries(users).map(passwordLine))}` : [],
    acl ? `acl_file ${write('acl', [acl])}` : [],
    config,
  ]);
}

async function launch(configuration) {
  // A file, since a full pipe would stop the broker while a test waits in a synchronous call.
  const logFile = path.join(path.dirname(configuration), 'log');
  const log = fs.openSync(logFile, 'w');
  const child = spawn(findTool('mosquitto'), ['-c', configuration], { stdio: ['ignore', 'ignore', log] });
  fs.closeSync(log);
  const server = {
    child,
    closed: once(child, 'close'),
    get log() {
      return fs.readFileSync(logFile, 'utf8');
    },
  };
  running.add(child);
  child.on('close', () => running.delete(child));
  await until(
    () => / running$/m.test(server.log) || !running.has(child),
    () => `Mosquitto to start:\n${server.log}`,
  );
  if (!running.has(child)) throw new Error(`Mosquitto did not start:\n${server.log}`);
  return server;
}

async function end({ child, closed }, signal) {
  child.kill(signal);
  child.kill('SIGCONT');
  await closed;
}

/**
 * Starts a Mosquitto of its own on loopback, with no limit on queued messages.
 * @param {object} [options]
 * @param {number} [options.port] A free one by default.
 * @param {string | string[]} [options.config] More lines of mosquitto.conf.
 * @param {boolean} [options.persistence] Sessions and messages outlive `restart` and `halt`.
 * @param {Record<string, string>} [options.users] Passwords by user. Anonymous logins are then refused.
 * @param {string | string[]} [options.acl] Lines of an access control file.
 */
async function startMosquitto(options = {}) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'mosquitto-'));
  const removeFolder = () => fs.rmSync(folder, { recursive: true, force: true });
  let port, configuration, server;
  for (let tries = 1; !server; tries++) {
    port = options.port ?? (await freePort());
    configuration = writeConfiguration(folder, port, options);
    server = await launch(configuration).catch((error) => {
      // Another process can take a free port before Mosquitto binds it.
      if (!options.port && tries < PORT_TRIES && /already in use/.test(error.message)) return undefined;
      removeFolder();
      throw error;
    });
  }

  return {
    port,
    get pid() {
      return server.child.pid;
    },
    /** What it has logged since it last started. Gone after `stop`. */
    get log() {
      return server.log;
    },
    /** Connections stay open, and nothing is answered. */
    freeze: () => void server.child.kill('SIGSTOP'),
    thaw: () => void server.child.kill('SIGCONT'),
    /** An outage: stops cleanly, until `restart`. */
    halt: () => end(server, 'SIGTERM'),
    /** Stops cleanly if it is running, and starts again on the same port. */
    async restart() {
      await end(server, 'SIGTERM');
      server = await launch(configuration);
    },
    /** For good. Repeatable, and works on a frozen broker. */
    async stop() {
      await end(server, 'SIGKILL');
      removeFolder();
    },
  };
}

module.exports = { startMosquitto };
