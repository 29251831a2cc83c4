const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

/** A long wait polls less often, since a check can cost as much as what it waits for. */
const POLL_MS = { least: 20, most: 200 };

/**
 * Polls until `check` gives something truthy, and returns it. The limit only ends a test that
 * would hang. `what` completes "Gave up waiting for …", and can be a function.
 */
async function until(check, what = String(check), limitMs = 40000) {
  const start = Date.now();
  for (;;) {
    const result = await check();
    if (result) return result;
    const waited = Date.now() - start;
    if (waited > limitMs)
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? what() : what}`);
    await sleep(Math.min(POLL_MS.most, Math.max(POLL_MS.least, waited / 20)));
  }
}

// Below the ports that the system hands out, and apart for each process, so that nothing takes one before its server does.
const PORTS = { first: 20000, forEachProcess: 100, processes: 120 };
let portsGiven = 0;

async function freePort() {
  const ownFirst = PORTS.first + (process.pid % PORTS.processes) * PORTS.forEachProcess;
  for (let tries = 0; tries < PORTS.forEachProcess; tries++) {
    const port = ownFirst + (portsGiven++ % PORTS.forEachProcess);
    const server = net.createServer();
    const isFree = await new Promise((resolve) =>
      server.on('error', () => resolve(false)).listen(port, '127.0.0.1', () => resolve(true)),
    );
    if (isFree) return new Promise((resolve) => server.close(() => resolve(port)));
  }
  throw new Error(`No port from ${ownFirst} is free`);
}

module.exports = { until, freePort, sleep };
