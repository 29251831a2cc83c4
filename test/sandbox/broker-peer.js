/** An MQTT client that sends only the packets that it is told to. */
const net = require('node:net');
const { generate, parser } = require('mqtt-packet');
const { until } = require('../support/wait');

async function connect(
  { host = '127.0.0.1', port },
  clientId,
  { clean = false, protocolVersion = 4, properties } = {},
) {
  const socket = net.connect({ host, port, noDelay: true }).on('error', () => {});
  const closed = new Promise((resolve) => socket.on('close', resolve));
  const unread = [];
  const packets = parser({ protocolVersion }).on('packet', (packet) => unread.push(packet));
  socket.on('data', (chunk) => packets.parse(chunk));
  const peer = {
    socket,
    closed,
    unread,
    /** All in one write. */
    send: (...list) =>
      socket.write(Buffer.concat(list.map((packet) => generate(packet, { protocolVersion })))),
    /** The next packets, whatever they are. */
    async next(count) {
      await until(
        () => unread.length >= count,
        () => `${count} packets, not ${JSON.stringify(unread)}`,
      );
      return unread.splice(0, count);
    },
    /** For packets that each have one answer. */
    ask: (...list) => (peer.send(...list), peer.next(list.length)),
    /** Ends the connection without a word, and waits until the server has noticed. */
    hangUp: () => (socket.end(), closed),
  };
  [peer.connack] = await peer.ask({ cmd: 'connect', clientId, clean, protocolVersion, properties });
  return peer;
}

module.exports = { connect };
