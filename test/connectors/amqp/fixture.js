const { readConnection } = require('../../../dist/lib/config/schemas/connection');
const { amqpSink } = require('../../../dist/lib/connectors/amqp/sink');
const { amqpSource } = require('../../../dist/lib/connectors/amqp/source');

function amqpTarget(port, saved = {}, secrets = {}) {
  const { settings } = readConnection({ driver: 'amqp', connectionName: `127.0.0.1(${port})`, ...saved });
  return { settings, secrets };
}

/** The contract's fixture, on these queues and this topic. */
function amqpFixture(target, kind, { queue, topic, deadLetters }) {
  const subscription = { kind, filter: topic, session: `contract-${topic}`, durable: true };
  return {
    openSource: amqpSource(target, kind === 'queue' ? { kind, name: queue } : subscription),
    openSink: amqpSink(target, { rfh2: true }),
    destination: { kind, name: kind === 'queue' ? queue : topic },
    badDestination: { kind: 'queue', name: 'DEV.NO.SUCH.QUEUE' },
    openDeadLetterSource: amqpSource(target, { kind: 'queue', name: deadLetters }),
    deadLetterTarget: deadLetters,
  };
}

module.exports = { amqpFixture, amqpTarget };
