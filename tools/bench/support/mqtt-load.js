// An MQTT 5 publisher and subscriber that cost far less than what they measure, with which they share the cores.
const { once } = require('node:events');
const net = require('node:net');
const { generate } = require('mqtt-packet');
const { Party, payloadOf } = require('./load');

const [CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP, SUBACK] = [2, 3, 4, 5, 6, 7, 9];
const IN_FLIGHT = 250;
const READ_BYTES = 1024 * 1024;

const packet = (fields) => generate(fields, { protocolVersion: 5 });

class Peer extends Party {
  #rest = Buffer.alloc(0);
  #seen = new Set();
  #answers = [];

  async connect(port, clientId) {
    const buffer = Buffer.allocUnsafeSlow(READ_BYTES);
    const callback = (length) => {
      this.#receive(buffer.subarray(0, length));
      // Mosquitto writes each packet by itself, and waking for each would cost as much as the subject.
      if (this.onArrival || length === READ_BYTES) return true;
      setTimeout(() => this.socket.resume(), 1);
      return false;
    };
    this.socket = net.connect({ host: '127.0.0.1', port, noDelay: true, onread: { buffer, callback } });
    await once(this.socket, 'connect');
    const properties = { receiveMaximum: 1000 };
    await this.ask({ cmd: 'connect', protocolVersion: 5, clientId, keepalive: 0, properties }, CONNACK);
    return this;
  }

  ask(fields, answer) {
    this.socket.write(packet(fields));
    return this.until(() => this.#seen.has(answer));
  }

  /** For the packet whose id is at `idAt`. It is sent once all that has come is read. */
  answer(type, bytes, idAt) {
    this.#answers.push((type << 4) | (type === PUBREL ? 2 : 0), 2, bytes[idAt], bytes[idAt + 1]);
  }

  close() {
    this.socket.destroy();
  }

  #receive(chunk) {
    const bytes = this.#rest.length > 0 ? Buffer.concat([this.#rest, chunk]) : chunk;
    let at = 0;
    for (;;) {
      let [length, start, shift] = [0, at + 1, 0];
      do length += (bytes[start] & 0x7f) << (7 * shift++);
      while (bytes[start++] >= 0x80);
      if (start + length > bytes.length) break;
      this.#seen.add(bytes[at] >> 4);
      this.onPacket(bytes[at] >> 4, bytes, start, start + length, (bytes[at] >> 1) & 3);
      at = start + length;
    }
    this.#rest = Buffer.from(bytes.subarray(at));
    if (this.#answers.length > 0) this.socket.write(Buffer.from(this.#answers.splice(0)));
    this.wake();
  }
}

class Publisher extends Peer {
  confirmed = 0;
  #numberAt = 0;

  /** Message n goes to `topics[n % topics.length]`. */
  constructor(topics, size, qos) {
    super();
    this.size = size;
    const payload = payloadOf(0, size);
    this.templates = topics.map((topic) => packet({ cmd: 'publish', topic, qos, messageId: 1, payload }));
  }

  /** From now on each payload is this text of the same size, with its number at that offset. */
  usePayload(text, numberAt) {
    for (const template of this.templates) template.latin1Write(text, template.length - this.size);
    this.#numberAt = numberAt;
  }

  /** Sends the next few in one write. */
  send(count) {
    const templates = Array.from(
      { length: count },
      (_, n) => this.templates[(this.sent + n) % this.templates.length],
    );
    const bytes = Buffer.concat(templates);
    let end = 0;
    for (const { length } of templates) {
      const payloadAt = (end += length) - this.size;
      bytes.writeUInt16BE((this.sent % 0xffff) + 1, payloadAt - 3);
      bytes.latin1Write(payloadOf(this.sent++, 0), payloadAt + this.#numberAt);
    }
    this.socket.write(bytes);
  }

  /** Sends as fast as the broker confirms, and resolves when it has them all. */
  async sendAll(count) {
    const last = this.sent + count;
    while (this.sent < last) {
      await this.until(() => this.sent - this.confirmed <= IN_FLIGHT / 2);
      this.send(Math.min(last - this.sent, IN_FLIGHT / 2));
    }
    await this.until(() => this.confirmed === last);
  }

  onPacket(type, bytes, start) {
    if (type === PUBACK || type === PUBCOMP) this.confirmed++;
    else if (type === PUBREC) this.answer(PUBREL, bytes, start);
  }
}

class Subscriber extends Peer {
  /** Of all that have come. */
  lowestQos = 2;

  constructor(size) {
    super();
    this.size = size;
  }

  onPacket(type, bytes, start, end, qos) {
    if (type === PUBREL) this.answer(PUBCOMP, bytes, start);
    if (type !== PUBLISH) return;
    const idAt = start + 2 + bytes.readUInt16BE(start);
    this.answer(qos === 2 ? PUBREC : PUBACK, bytes, idAt);
    this.lowestQos = Math.min(this.lowestQos, qos);
    this.count(bytes, end - this.size);
  }
}

const publisherAt = (port, topics, size, qos = 1) =>
  new Publisher(topics, size, qos).connect(port, `load-${topics[0]}`);

async function subscriberAt(port, topic, size, qos = 1) {
  const subscriber = await new Subscriber(size).connect(port, `tally-${topic}`);
  await subscriber.ask({ cmd: 'subscribe', messageId: 1, subscriptions: [{ topic, qos }] }, SUBACK);
  return subscriber;
}

module.exports = { publisherAt, subscriberAt };
