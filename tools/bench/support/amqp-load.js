// Feeds and empties the queues of an Artemis.
const { once } = require('node:events');
const rhea = require('rhea');
const { Party, payloadOf } = require('./load');

const CREDIT = 1000;

async function connect(stage, { port, login: { user, password } }) {
  const options = { host: '127.0.0.1', port, username: user, password, reconnect: false, tcp_no_delay: true };
  const connection = rhea.create_container().connect(options);
  // Without a listener rhea prints a warning. A lost connection shows as messages that stop.
  connection.on('disconnected', () => {});
  // Only an error makes rhea stop its heartbeat.
  stage.atEnd(() => connection.socket.destroy(new Error('The measure has ended.')));
  await once(connection, 'connection_open');
  return connection;
}

const terminusOf = (queue) => ({ address: queue, capabilities: ['queue'] });

/** Sends persistent messages of bytes. */
async function amqpPublisher(stage, artemis, queue, size) {
  const sender = (await connect(stage, artemis)).open_sender({ target: terminusOf(queue) });
  const party = new Party();
  let written = 0;
  const write = () => {
    while (written < party.sent && sender.sendable())
      sender.send({
        durable: true,
        body: rhea.message.data_section(Buffer.from(payloadOf(written++, size))),
      });
  };
  sender.on('sendable', write);
  party.sendAll = party.send = (count) => {
    party.sent += count;
    write();
  };
  return party;
}

/** `transient` counts the messages that came without being persistent. */
async function amqpSubscriber(stage, artemis, queue) {
  const party = Object.assign(new Party(), { transient: 0 });
  const connection = await connect(stage, artemis);
  const receiver = connection.open_receiver({ source: terminusOf(queue), credit_window: CREDIT });
  receiver.on('message', ({ message: { body, durable } }) => {
    if (!durable) party.transient++;
    party.count(typeof body === 'string' ? Buffer.from(body) : body.content, 0);
    party.wake();
  });
  await once(receiver, 'receiver_open');
  return party;
}

module.exports = { amqpPublisher, amqpSubscriber };
