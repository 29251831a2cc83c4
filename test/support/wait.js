const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

const POLL_MS = 20;

/**
 * Polls until `check` gives something truthy, and returns it. The limit only ends a test that
 * would hang. `what` completes "Gave up waiting for …", and can be a function.
 */
async function until(check, what = String(check), limitMs = 40000) {
  const deadline = Date.now() + limitMs;
  for (;;) {
    const result = await check();
    if (result) return result;
    if (Date.now() > deadline)
      throw new Error(`Gave up waiting for ${typeof what === 'function' ? what() : what}`);
    await sleep(POLL_MS);
  }
}

async function freePort() {
  const server = net.createServer();
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  const { port } = server.address();
  await new Promise((resolve) => server.close(resolve));
  return port;
}

module.exports = { until, freePort, sleep };
