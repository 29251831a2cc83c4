const { spawnSync } = require('node:child_process');

/** A process that has ended, but that nobody has reaped, does not count as running. */
function isRunning(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  if (error) throw error;
  return /^\s*[^Z\s]/.test(stdout);
}

module.exports = { isRunning };
