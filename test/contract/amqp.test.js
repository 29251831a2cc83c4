const { startSandbox } = require('../../dist/sandbox/sandbox');
const { amqpFixture, amqpTarget } = require('../connectors/amqp/fixture');
const { describeContract } = require('./suite');

for (const kind of ['queue', 'topic']) {
  const setUp = async () => {
    const sandbox = await startSandbox({ amlenPort: 0, mqPort: 0, amqpPort: 0 });
    // Each way of writing is covered once.
    const target = amqpTarget(sandbox.amqpPort, { keepOrder: kind === 'queue' });
    const names = { queue: 'DEV.QUEUE.1', topic: 'dev/contract', deadLetters: 'DEV.DEAD.LETTER.QUEUE' };
    return { ...amqpFixture(target, kind, names), cleanUp: () => sandbox.close() };
  };
  describeContract(`a ${kind} over the sandbox's AMQP channel`, setUp, { marksRedelivery: false });
}
