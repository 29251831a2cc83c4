const { once } = require('node:events');
const net = require('node:net');

/** Relays a loopback port to another, and can fail as a network does: without telling either end. */
async function startLink(port) {
  const pairs = new Set();
  let trap;

  function relay(client) {
    const server = net.connect({ host: '127.0.0.1', port, noDelay: true });
    const pair = { client, server, isDead: false };
    pairs.add(pair);
    client.once('data', (data) => {
      if (!trap?.matches(data)) return;
      server.prependOnceListener('data', trap.spring.bind(undefined, pair));
      trap = undefined;
    });
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from.on('error', () => undefined);
      from.on('data', (data) => pair.isDead || to.write(data));
      from.on('close', () => pair.isDead || to.end());
    }
  }

  const listener = net.createServer({ noDelay: true }, relay).listen(0, '127.0.0.1').unref();
  await once(listener, 'listening');
  const dead = () => [...pairs].filter(({ isDead }) => isDead);
  return {
    port: listener.address().port,
    /** Those made so far. */
    connections: () => [...pairs],
    /** Nothing passes on these any more, and both ends keep their sockets. */
    cut(connections = pairs) {
      for (const pair of connections) pair.isDead = true;
    },
    /** Cuts the next connection whose first bytes match, just as the server answers them. Resolves then. */
    loseAnswerTo: (matches) =>
      new Promise((resolve) => (trap = { matches, spring: (pair) => resolve((pair.isDead = true)) })),
    /** The server gives the silent connections up, as after a missed heartbeat. The client is not told. */
    expire: () => dead().forEach(({ server }) => server.destroy()),
    /** The client learns that they have ended. */
    heal() {
      for (const { client, server } of dead()) [client, server].forEach((socket) => socket.destroy());
    },
    close() {
      listener.close();
      for (const { client, server } of pairs) [client, server].forEach((socket) => socket.destroy());
    },
  };
}

module.exports = { startLink };
