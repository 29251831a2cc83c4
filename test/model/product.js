const assert = require('node:assert/strict');
const fs = require('node:fs');
const { createRequire } = require('node:module');
const path = require('node:path');
const vm = require('node:vm');

const DIST = path.resolve(__dirname, '../../dist');
const START = Date.now();

/** What the product gets in place of these globals. `host` has the clock and the random numbers of the present run. */
function globalsOn(host) {
  const cancel = (task) => host.clock.cancel(task);
  return {
    setTimeout: (run, ms) => host.clock.after(Math.max(1, ms), run),
    setInterval: (run, ms) => host.clock.every(ms, run),
    setImmediate: (run) => host.clock.after(0, run),
    clearTimeout: cancel,
    clearInterval: cancel,
    clearImmediate: cancel,
    performance: { now: () => host.clock.now },
    Date: class extends Date {
      // The comparison with IBM's client loads the product with no clock.
      static now = () => (host.clock ? START + host.clock.now : Date.now());
    },
    Math: Object.create(Math, { random: { value: () => host.random() } }),
  };
}

const timerPromisesOn = (host) => ({
  setTimeout: (ms, _value, { signal } = {}) => host.clock.sleep(Math.max(1, ms), signal),
  setImmediate: () => host.clock.sleep(0),
});

/** Real files, with no flush: one would take real time. */
const UNFLUSHED_FS = {
  ...fs,
  fsync: (_descriptor, done) => queueMicrotask(done),
  fsyncSync: () => undefined,
  writeFileSync: (file, data, options) => fs.writeFileSync(file, data, { ...options, flush: false }),
};

function plant(source, { file, from, to }) {
  const parts = source.split(from);
  assert.equal(parts.length, 2, `${file} must hold this just once, or the bug is not planted: ${from}`);
  return parts.join(to);
}

/**
 * Loads a private copy of the compiled product, which runs on virtual time. A `bug` replaces the text `from`
 * with `to` in its `file`, in memory only. Set `clock` and `random` on the result before each run.
 */
function loadProduct(bug) {
  const host = { load, require: (name) => load(require.resolve(path.join(DIST, name))) };
  const globals = globalsOn(host);
  const modules = new Map();
  const bugFile = bug && path.join(DIST, bug.file);

  function load(file) {
    if (modules.has(file)) return modules.get(file).exports;
    const module = { exports: {} };
    modules.set(file, module);
    const ordinary = createRequire(file);
    const requireHere = (name) => {
      if (name === 'node:timers/promises') return timerPromisesOn(host);
      if (name === 'node:fs') return UNFLUSHED_FS;
      return name.startsWith('.') && !name.endsWith('.json') ? load(ordinary.resolve(name)) : ordinary(name);
    };
    const scope = {
      module,
      exports: module.exports,
      require: requireHere,
      __dirname: path.dirname(file),
      ...globals,
    };
    const source = fs.readFileSync(file, 'utf8');
    const code = file === bugFile ? plant(source, bug) : source;
    vm.compileFunction(code, Object.keys(scope), { filename: file })(...Object.values(scope));
    return module.exports;
  }

  if (bug) load(bugFile);
  return host;
}

module.exports = { loadProduct };
