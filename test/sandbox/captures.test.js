const assert = require('node:assert/strict');
const codec = require('../../dist/lib/connectors/amlen/codec');
const { startSandbox } = require('../../dist/sandbox/sandbox');
const { scenarios } = require('../fixtures/wire-captures.json');
const { dial } = require('./native-peer');

const { ACTION, SYSTEM_PROPERTY } = codec;

/** These need MQTT 5, or an endpoint with policies of its own. */
const BEYOND_THE_SANDBOX = ['from-mqtt', 'errors'];

const frameOf = ({ hex }) => codec.decodeFrame(Buffer.from(hex, 'hex').subarray(codec.LENGTH_BYTES));
const isDelivery = (frame) => frame.itemType === codec.ITEM_TYPE.delivery;
const isHelloReply = (frame) => frame.item === codec.CLIENT_VERSION;

/** Without the server's clock and name. */
function comparable(frame) {
  if (isHelloReply(frame)) return { ...frame, fields: frame.fields.slice(0, 2) };
  if (!isDelivery(frame)) return frame;
  const properties = codec
    .decodeProperties(frame.properties)
    .map((property) =>
      [SYSTEM_PROPERTY.serverTime, SYSTEM_PROPERTY.serverId].includes(property.name)
        ? property.name
        : property,
    );
  return { ...frame, properties };
}

/** The mask of a password depends on the time that the server gave. */
function remasked(connect, { capturedTime, actualTime }) {
  const properties = codec.decodeProperties(connect.properties);
  const password = properties.find(({ name }) => name === 'password');
  if (password)
    password.value = codec.maskPassword(codec.unmaskPassword(password.value, capturedTime), actualTime);
  return codec.encodeFrame({ ...connect, properties: codec.encodeProperties(properties) });
}

/** In one capture a redelivery wins a race with the suspension of its session. In the sandbox it never does. */
function resumingFirst(frames) {
  const recovered = frames.findIndex(({ meaning }) => meaning.startsWith('reply to recover'));
  if (recovered < 0) return frames;
  const [redelivery, resumption] = frames.slice(recovered + 1);
  return frames.toSpliced(recovered + 1, 2, resumption, redelivery);
}

describe("The sandbox, given the frames that Amlen's Java client sent", () => {
  let sandbox;
  afterEach(() => sandbox.close());

  for (const { name, frames } of scenarios.filter(({ name }) => !BEYOND_THE_SANDBOX.includes(name))) {
    it(`answers as Amlen did: ${name}`, async () => {
      const amlenLogins = name.includes('password') ? { alice: 'example-password' } : undefined;
      sandbox = await startSandbox({ amlenPort: 0, mqPort: 0, amlenQueues: { Q1: 10, Q2: 10 }, amlenLogins });
      const connections = new Map();

      for (const [index, captured] of resumingFirst(frames).entries()) {
        if (!connections.has(captured.conn))
          connections.set(captured.conn, { peer: dial(sandbox.amlenPort) });
        const connection = connections.get(captured.conn);
        const { peer } = connection;
        const frame = frameOf(captured);
        if (captured.dir === 'c2s') {
          peer.socket.write(
            frame.action === ACTION.connect ? remasked(frame, connection) : Buffer.from(captured.hex, 'hex'),
          );
        } else {
          // Deliveries keep their order and so do replies, but the two can interleave in any way.
          const actual = await peer.next((other) => isDelivery(other) === isDelivery(frame));
          assert.deepEqual(comparable(actual), comparable(frame), `frame ${index}: ${captured.meaning}`);
          if (isHelloReply(frame))
            Object.assign(connection, {
              capturedTime: frame.fields[2].value,
              actualTime: actual.fields[2].value,
            });
        }
        if (!frames.slice(index + 1).some(({ conn }) => conn === captured.conn)) await peer.hangUp();
      }
      for (const { peer } of connections.values()) assert.deepEqual(peer.unread, []);
    });
  }
});
