const { once } = require('node:events');
const net = require('node:net');
const mqttPacket = require('mqtt-packet');
const { ACTION, decodeFrame } = require('../../dist/lib/connectors/amlen/codec');

const MQTT_CONNECT = 0x10;
const MQTT_TYPES = { 3: 'PUBLISH', 5: 'PUBREC', 6: 'PUBREL', 7: 'PUBCOMP' };
const ACTION_NAMES = new Map(Object.entries(ACTION).map(([name, action]) => [action, name]));

/** `lengthOf` gives the length of the first packet, or undefined if that is not known yet. */
function mqttReader(clientIds) {
  return {
    lengthOf(data) {
      for (let at = 1, length = 0; at < data.length; at++) {
        length += (data[at] & 0x7f) * 128 ** (at - 1);
        if (data[at] < 0x80) return 1 + at + length;
      }
      return undefined;
    },
    nameOf(packet, isToBroker) {
      if (packet[0] === MQTT_CONNECT)
        mqttPacket
          .parser()
          .on('packet', ({ clientId }) => clientIds.add(clientId))
          .parse(packet);
      const type = MQTT_TYPES[packet[0] >> 4] ?? 'other';
      return isToBroker ? type : `broker's ${type}`;
    },
  };
}

function nativeReader() {
  const requests = new Map();
  return {
    lengthOf: (data) => (data.length < 4 ? undefined : 4 + data.readUInt32BE()),
    nameOf(packet, isToBroker) {
      const { action, id } = decodeFrame(packet.subarray(4));
      const name = ACTION_NAMES.get(action)?.replace(/^send.*/, 'send');
      if (!isToBroker) return name === 'reply' ? `reply to ${requests.get(id)}` : `broker's ${name}`;
      requests.set(id, name);
      return name;
    },
  };
}

/**
 * Relays MQTT and the native protocol from a loopback port to a broker, and can stop at one packet.
 * The packets are named `PUBREC` and `broker's PUBREL`, or `xaPrepare`, `reply to xaPrepare` and `broker's send`.
 */
async function startRelay({ host, port }) {
  const sockets = new Set();
  const clientIds = new Set();
  const watches = new Set();
  let isDown = false;
  let refused = 0;

  function relay(client) {
    if (isDown) {
      refused++;
      return void client.destroy();
    }
    const broker = net.connect({ host, port, noDelay: true });
    const link = { isStopped: false, drop: () => [client, broker].forEach((socket) => socket.destroy()) };
    let reader;

    async function pass(packet, to) {
      const name = reader.nameOf(packet, to === broker);
      for (const watch of [...watches]) {
        if (link.isStopped || watch.name !== name || watch.skip-- > 0) continue;
        watches.delete(watch);
        await watch.action(link);
      }
      if (!link.isStopped && to.writable) to.write(packet);
    }

    for (const [from, to] of [
      [client, broker],
      [broker, client],
    ]) {
      let data = Buffer.alloc(0);
      let passed = Promise.resolve();
      sockets.add(from);
      from.on('error', () => undefined);
      from.on('close', () => {
        sockets.delete(from);
        link.isClosed = true;
        passed.then(() => to.end());
      });
      from.on('data', (chunk) => {
        reader ??= chunk[0] === MQTT_CONNECT ? mqttReader(clientIds) : nativeReader();
        data = Buffer.concat([data, chunk]);
        for (let length; (length = reader.lengthOf(data)) <= data.length; data = data.subarray(length)) {
          const packet = data.subarray(0, length);
          passed = passed.then(() => pass(packet, to));
        }
      });
    }
  }

  const server = net.createServer({ noDelay: true }, relay).listen(0, '127.0.0.1').unref();
  await once(server, 'listening');
  const dropAll = () => sockets.forEach((socket) => socket.destroy());
  return {
    address: { host: '127.0.0.1', port: server.address().port },
    /** Of every MQTT client so far. */
    clientIds,
    /**
     * Awaits `action(link)` before it passes the next packet of that name but `skip`. The action can call
     * `link.drop()`, or set `link.isStopped`, after which nothing passes on that connection.
     */
    before: (name, action, skip = 0) => void watches.add({ name, action, skip }),
    /** An outage: ends every connection, and each new one until `comeBack`. */
    goDown() {
      isDown = true;
      dropAll();
    },
    /** How many connections it has ended for that. */
    get refused() {
      return refused;
    },
    comeBack: () => void (isDown = false),
    close() {
      server.close();
      dropAll();
    },
  };
}

module.exports = { startRelay };
