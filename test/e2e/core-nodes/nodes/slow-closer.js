// Draws out a deploy. Once the other nodes have closed, it sets the global value that `flag` names.
const { setTimeout: sleep } = require('node:timers/promises');

module.exports = (RED) => {
  RED.nodes.registerType('slow-closer', function (config) {
    RED.nodes.createNode(this, config);
    this.on('close', async (done) => {
      await sleep(50);
      this.context().global.set(config.flag, true);
      await sleep(500);
      done();
    });
  });
};
