const fs = require('node:fs');
const path = require('node:path');

/** Where `npm test` puts what it cannot install for the whole machine. */
const LOCAL_TOOLS = path.resolve(__dirname, '../../.tools');

/** The programs that tests run: the variable that names one, its commands, and its packages. */
const TOOLS = {
  mosquitto: {
    variable: 'MOSQUITTO_BIN',
    commands: ['mosquitto'],
    apt: ['mosquitto'],
    brew: ['mosquitto'],
    conda: ['mosquitto'],
  },
  chromium: {
    variable: 'CHROMIUM_BIN',
    commands: ['chromium', 'google-chrome', 'chromium-browser', 'Chromium', 'Google Chrome'],
    apt: ['chromium'],
    brew: ['--cask', 'google-chrome'],
  },
  cc: { variable: 'CC', commands: ['cc', 'gcc', 'clang'], apt: ['gcc', 'libc6-dev'], brew: ['gcc'] },
  openssl: { variable: 'OPENSSL_BIN', commands: ['openssl'], apt: ['openssl'], brew: ['openssl'] },
  // Only for `npm run interop`, and the benchmark's `camel` measure.
  javac: {
    variable: 'JAVAC_BIN',
    commands: ['javac'],
    apt: ['default-jdk-headless'],
    brew: ['--cask', 'temurin'],
  },
  maven: { variable: 'MVN_BIN', commands: ['mvn'], apt: ['maven'], brew: ['maven'] },
};

// Servers and browsers are often installed outside an ordinary user's PATH.
const OTHER_FOLDERS = [
  path.join(LOCAL_TOOLS, 'sbin'),
  '/usr/sbin',
  '/usr/local/sbin',
  '/opt/homebrew/sbin',
  '/Applications/Chromium.app/Contents/MacOS',
  '/Applications/Google Chrome.app/Contents/MacOS',
];

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The full path of a command or a path, or undefined. */
function findCommand(command) {
  const folders = [...(process.env.PATH ?? '').split(path.delimiter).filter(Boolean), ...OTHER_FOLDERS];
  const candidates = command.includes(path.sep)
    ? [path.resolve(command)]
    : folders.map((folder) => path.resolve(folder, command));
  return candidates.find(isProgram);
}

/** The tool's full path, or undefined. A variable that names nothing is an error, never passed over. */
function locateTool(name) {
  const { variable, commands } = TOOLS[name];
  const named = process.env[variable];
  if (!named) return commands.map(findCommand).find(Boolean);
  const found = findCommand(named);
  if (!found) throw new Error(`${variable} is "${named}", which is not a program. Correct it or unset it.`);
  return found;
}

/**
 * The tool's full path. Throws, with the cure, if it is missing.
 * @param {'chromium' | 'mosquitto' | 'cc' | 'openssl' | 'javac' | 'maven'} name
 */
function findTool(name) {
  const found = locateTool(name);
  if (found) return found;
  throw new Error(
    `The tests need ${name}. Run "npm test", which installs it, or give its path in ${TOOLS[name].variable}.`,
  );
}

module.exports = { LOCAL_TOOLS, TOOLS, findCommand, findTool, locateTool };
