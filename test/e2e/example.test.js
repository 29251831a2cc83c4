const assert = require('node:assert/strict');
const { startNodeRed } = require('../support/node-red');
const { freePort } = require('../support/wait');

describe('the example that `npm start` runs', () => {
  let red;
  after(() => red?.stop());

  it('carries messages both ways, with nothing to warn of', async () => {
    const ports = { 18830: await freePort(), 14140: await freePort() };
    const text = JSON.stringify(require('../../examples/Both ways.json')).replace(
      /18830|14140/g,
      (port) => ports[port],
    );
    red = await startNodeRed({ flow: JSON.parse(text) });
    await red.status('both-ways-app-debug', /celsius/);
    await red.status('both-ways-device-debug', /^fan \d+%/);
    assert.doesNotMatch(red.log, /\[(warn|error)] \[(amlen|mq|mapping|bridge)-/);
  });
});
