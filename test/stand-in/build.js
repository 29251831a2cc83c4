const { execFileSync } = require('node:child_process');
const { createHash } = require('node:crypto');
const fs = require('node:fs');
const path = require('node:path');

const SOURCE = path.join(__dirname, 'libmqm_r.c');
const TOOLS = path.resolve(__dirname, '../../.tools');
const IS_MAC = process.platform === 'darwin';
const LIBRARY = IS_MAC ? 'libmqm_r.dylib' : 'libmqm_r.so';
const LOADER_PATH = IS_MAC ? 'DYLD_LIBRARY_PATH' : 'LD_LIBRARY_PATH';

/** Compiles the stand-in unless this version of it is there, and returns its folder. */
function buildStandIn() {
  const version = createHash('sha256').update(fs.readFileSync(SOURCE)).digest('hex').slice(0, 12);
  const folder = path.join(TOOLS, `stand-in-${version}`);
  const library = path.join(folder, LIBRARY);
  if (fs.existsSync(library)) return folder;

  fs.mkdirSync(folder, { recursive: true });
  // Renaming is atomic, so no other test run can load half a file.
  const draft = `${library}.${process.pid}`;
  try {
    const headers = path.resolve(require.resolve('ibmmq'), '../../src');
    const includes = ['-isystem', headers, '-isystem', path.join(headers, 'unix')];
    execFileSync(process.env.CC ?? 'cc', [
      '-shared',
      '-fPIC',
      '-O2',
      '-Wall',
      ...includes,
      '-o',
      draft,
      SOURCE,
    ]);
  } catch (cause) {
    const cure =
      'It needs a C compiler (cc, or set CC) and the ibmmq package, installed with MQIJS_NOREDIST=1.';
    throw new Error(`The stand-in MQ library did not build. ${cure}`, { cause });
  }
  fs.renameSync(draft, library);
  return folder;
}

/** The variables to add to a process's environment, so that `ibmmq` loads the stand-in as IBM's client. */
function standInEnv() {
  return {
    [LOADER_PATH]: [buildStandIn(), process.env[LOADER_PATH]].filter(Boolean).join(path.delimiter),
    // Or a real client that the package has downloaded would come first.
    MQIJS_PREFER_INSTALLED_LIBRARY: '1',
  };
}

module.exports = { standInEnv };
