const { spawnSync } = require('node:child_process');

/** A process that has ended, but that nobody has reaped, does not count as running. */
function isRunning(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' });
  if (error) throw error;
  return /^\s*[^Z\s]/.test(stdout);
}

function childrenOf(pid) {
  const { stdout, error } = spawnSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' });
  if (error) throw error;
  const pairs = stdout
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/).map(Number));
  return pairs.filter(([, parent]) => parent === pid).map(([child]) => child);
}

module.exports = { isRunning, childrenOf };
