const { once } = require('node:events');
const net = require('node:net');

/** Starts aedes, which speaks only MQTT 3.1.1, on a free loopback port. `options` are its own. */
async function startAedes(options = {}) {
  const { Aedes } = await import('aedes');
  const broker = await Aedes.createBroker(options);
  const server = net.createServer({ noDelay: true }, broker.handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    port: server.address().port,
    async stop() {
      await new Promise((resolve) => broker.close(resolve));
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

module.exports = { startAedes };
