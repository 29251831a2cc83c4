// The sandbox's queue manager in this process, so that feeding and emptying its queues costs next to nothing.
const { MQC } = require('../../../dist/lib/connectors/mq/constants');
const { fromPublication, toPublication } = require('../../../dist/sandbox/amlen/mqtt/convert');
const { startSandbox } = require('../../../dist/sandbox/sandbox');
const { putOn, takeFrom } = require('../../../test/support/sandbox-messages');
const { Party, payloadOf } = require('./load');

class QueueManager {
  #afterCommit = [];
  #isFrozen = false;
  /** By queue, the client that last opened it for output. */
  #writers = new Map();

  constructor(size) {
    this.size = size;
  }

  async start() {
    const intercept = async ({ verb, name, options }, peer, proceed) => {
      if (this.#isFrozen) return new Promise(() => {});
      const reply = await proceed();
      if (verb === 'MQOPEN' && options & MQC.MQOO_OUTPUT) this.#writers.set(name, peer);
      if (verb === 'MQCMIT') for (const look of this.#afterCommit) look();
      return reply;
    };
    this.sandbox = await startSandbox({ amlenPort: 0, mqPort: 0, intercept });
    this.manager = this.sandbox.queueManagers.named('');
    this.connectionName = `127.0.0.1(${this.sandbox.mqPort})`;
    return this;
  }

  stop() {
    return this.sandbox.close();
  }

  /** No verb is answered from now on. */
  freeze() {
    this.#isFrozen = true;
  }

  /** Whether the connection that last opened the queue for output is still there. */
  hasWriter(queue) {
    return this.#writers.get(queue)?.connection !== undefined;
  }

  afterCommit(look) {
    this.#afterCommit.push(look);
  }

  mqsc(text) {
    this.sandbox.queueManagers.run(text, this.manager.name);
  }

  define(queue) {
    this.mqsc(`DEFINE QLOCAL(${queue}) MAXDEPTH(999999999) MAXMSGL(104857600) REPLACE`);
    return this.manager.localQueue(queue);
  }

  /** Message n goes to `queues[n % queues.length]`. */
  publisher(queues, size = this.size) {
    for (const queue of queues) this.define(queue);
    const party = new Party();
    party.sendAll = party.send = (count) => {
      const batches = queues.map(() => []);
      for (const last = party.sent + count; party.sent < last; party.sent++)
        batches[party.sent % queues.length].push({ data: payloadOf(party.sent, size) });
      queues.forEach((queue, index) => putOn(this.manager, queue, batches[index]));
    };
    return party;
  }

  /** Takes each message as soon as it is committed. Each holds `joined` numbered ones, end to end. */
  subscriber(queues, joined = 1) {
    const [party, defined] = [new Party(), queues.map((queue) => this.define(queue))];
    this.#afterCommit.push(() => {
      for (const queue of defined)
        for (const { data } of takeFrom(queue))
          for (let left = joined; left > 0; left--) party.count(data, data.length - left * this.size);
      party.wake();
    });
    return party;
  }

  /** Feeds a queue on the sandbox's Amlen side. */
  amlenPublisher(name) {
    const [party, queue] = [new Party(), this.#amlenQueue(name)];
    party.sendAll = (count) => {
      for (const last = party.sent + count; party.sent < last; party.sent++) {
        const payload = Buffer.from(payloadOf(party.sent, this.size));
        queue.put(fromPublication({ topic: name, payload, qos: 2, retain: false })).commit();
      }
    };
    return party;
  }

  /** Takes each message from such a queue as soon as it is committed. */
  amlenSubscriber(name) {
    const [party, queue] = [new Party(), this.#amlenQueue(name)];
    queue.addReader({
      pull: () => {
        const entry = queue.peek();
        if (!entry) return false;
        queue.take(entry);
        queue.acknowledge();
        const { payload } = toPublication(entry.message, name, 2);
        party.count(payload, payload.length - this.size);
        party.wake();
        return true;
      },
    });
    return party;
  }

  #amlenQueue(name) {
    this.sandbox.amlen.defineQueue(name, Infinity);
    return this.sandbox.amlen.queues.get(name);
  }
}

module.exports = { QueueManager };
