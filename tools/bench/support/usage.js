// What a process and its descendants use, as Linux reports it.
const fs = require('node:fs');

const MICROSECONDS_A_TICK = 10_000;

/** Empty if the process has gone. */
function readProc(pid, file) {
  try {
    return fs.readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return '';
    throw error;
  }
}

const childrenOf = (pid) => readProc(pid, `task/${pid}/children`).split(' ').filter(Boolean);
const withDescendants = (pid) => [pid, ...childrenOf(pid).flatMap(withDescendants)];

/** `pid` may be a list. Only descendants may come and go. */
function familyOf(pid) {
  const ended = [pid].flat().find((root) => !fs.existsSync(`/proc/${root}`));
  if (ended) throw new Error(`Process ${ended} ended while it was being measured.`);
  return [pid].flat().flatMap(withDescendants);
}

const sum = (values) => values.reduce((total, value) => total + Number(value), 0);

/** utime, stime, cutime and cstime. The last two are of the children that it has reaped. */
const ticksOf = (pid) => sum(readProc(pid, 'stat').split(') ').at(-1).split(' ').slice(11, 15));

/** User and system time so far, with that of descendants that have exited. */
function cpuMicroseconds(pid) {
  for (;;) {
    const family = familyOf(pid);
    const ticks = sum(family.map(ticksOf));
    // A child that was reaped meanwhile may have been counted neither by itself nor in its parent.
    if (String(familyOf(pid)) === String(family)) return ticks * MICROSECONDS_A_TICK;
  }
}

/** Proportional set size, which counts a shared page once over all its sharers. */
function memoryMegabytes(pid) {
  const kibibytesOf = (member) => /^Pss: +(\d+)/m.exec(readProc(member, 'smaps_rollup'))?.[1] ?? 0;
  return (sum(familyOf(pid).map(kibibytesOf)) * 1024) / 1e6;
}

/** Starts a clock. What it gives is told how many messages have moved, and tells how fast and at what cost. */
function meter(pid) {
  const [cpu, start] = [cpuMicroseconds(pid), performance.now()];
  return (count) => ({
    rate: (count * 1000) / (performance.now() - start),
    cpu: (cpuMicroseconds(pid) - cpu) / count,
    memory: memoryMegabytes(pid),
  });
}

/** Runs `work`, which moves `count` messages, and tells how fast that went and what it cost `pid`. */
async function costOf(pid, count, work) {
  const read = meter(pid);
  await work();
  return read(count);
}

/** Gives what `work` gave, and the percentage of a core that `pid` used meanwhile. */
async function withCpuShare(pid, work) {
  const [cpu, start] = [cpuMicroseconds(pid), performance.now()];
  const result = await work();
  return { result, percent: (cpuMicroseconds(pid) - cpu) / (performance.now() - start) / 10 };
}

module.exports = { costOf, cpuMicroseconds, familyOf, memoryMegabytes, meter, withCpuShare };
