// The servers of a run, and the applications at either end, which reach them directly and lose nothing themselves.
const mqtt = require('mqtt');
const { startMosquitto } = require('../../test/support/mosquitto');
const { startNodeRed } = require('../../test/support/node-red');
const { Operator } = require('../../test/support/operator');
const { standInEnv, startSandbox } = require('../../test/support/queue-manager');
const { sleep } = require('../../test/support/wait');
const { Wire } = require('./wire');

const ROOMY = 10_000_000;
const AMLEN_QUEUE = 'Transit';
const BURST = 100;
const POLL_MS = 50;

class World {
  /** Queues that their reader is neglecting. */
  unread = new Set();
  /** Those of the applications. */
  ownClientIds = new Set();
  /** At which the applications publish and subscribe. */
  qos = 1;
  #bursts = new Set();
  #pause;
  #endings = [];
  #isOver = false;

  /** `mqSettings` override those of a flow's MQ connections. `driver` is `ibmmq` or `amqp`. */
  constructor(mqSettings, driver = 'ibmmq') {
    this.driver = driver;
    this.mqSettings = mqSettings;
  }

  async start(nodeRedOptions) {
    const amqpPort = this.driver === 'amqp' ? 0 : undefined;
    const sandbox = () => startSandbox({ amqpPort, amlenQueues: { [AMLEN_QUEUE]: ROOMY } });
    const config = 'max_inflight_messages 256';
    this.broker = this.#own(await startMosquitto({ persistence: true, config }));
    this.managers = [this.#own(await sandbox()), this.#own(await sandbox())];
    const [first, second] = this.managers;
    await first.limitAmlenSubscriptions(ROOMY);
    const ports = {
      source: this.broker.port,
      destination: this.broker.port,
      amlen: first.amlenPort,
      first: first.amqpPort ?? first.mqPort,
      second: second.amqpPort ?? second.mqPort,
    };
    this.wires = {};
    for (const [name, port] of Object.entries(ports))
      this.wires[name] = this.#own(await new Wire().start(port));
    this.wires.first.driver = this.wires.second.driver = this.driver;
    this.red = this.#own(await startNodeRed({ env: standInEnv(), ...nodeRedOptions }));
    this.operator = new Operator(this.red);
    return this;
  }

  async stop() {
    this.#isOver = true;
    for (const ending of this.#endings.splice(0)) await ending();
  }

  /** Gives a function that resolves once the broker has the texts or, at QoS 0, once they are sent. */
  async publisher(name, port) {
    const client = await this.#client(`publisher-${name}`, port);
    return async (topic, texts, qos = this.qos) => {
      for (let at = 0; at < texts.length; at += BURST) {
        while (!port && this.#pause) await this.#pause;
        const burst = Promise.all(
          texts.slice(at, at + BURST).map((text) => client.publishAsync(topic, text, { qos })),
        );
        this.#bursts.add(burst);
        await burst.finally(() => this.#bursts.delete(burst));
      }
    };
  }

  /** No publisher has a message on its way to Mosquitto while `work` runs, so none has to send one again. */
  withoutPublishing(work) {
    this.#pause = Promise.all(this.#bursts)
      .then(work)
      .finally(() => (this.#pause = undefined));
    return this.#pause;
  }

  async subscribe(filter, onText, port) {
    const client = await this.#client(`subscriber-${filter}`, port);
    client.on('message', (_topic, payload) => onText(String(payload)));
    await client.subscribeAsync(filter, { qos: this.qos });
  }

  async putter(queue) {
    const [manager] = this.managers;
    await this.limit(manager, queue);
    return (texts) =>
      manager.put(
        queue,
        texts.map((data) => ({ data })),
      );
  }

  async empty(manager, queue, onText) {
    await this.limit(manager, queue);
    const reading = (async () => {
      for (; !this.#isOver; await sleep(POLL_MS)) {
        if (!this.unread.has(queue)) for (const { data } of await manager.take(queue)) onText(String(data));
      }
    })();
    // A sandbox that stops ends the loop with an error.
    reading.catch((error) => this.#isOver || Promise.reject(error));
  }

  /** Defines the queue, or changes its limit and keeps its messages. */
  limit(manager, queue, depth = ROOMY) {
    return manager.mqsc(`DEFINE QLOCAL(${queue}) MAXDEPTH(${depth}) REPLACE`);
  }

  /** `value` is ENABLED or DISABLED. */
  setPuts(queue, value) {
    return this.managers[0].mqsc(`ALTER QLOCAL(${queue}) PUT(${value})`);
  }

  async #client(clientId, port = this.broker.port) {
    this.ownClientIds.add(clientId);
    const options = {
      host: '127.0.0.1',
      port,
      clientId,
      clean: false,
      keepalive: 0,
      reconnectPeriod: 100,
    };
    const client = await mqtt.connectAsync(options);
    this.#endings.unshift(() => client.end(true));
    return client.on('error', () => undefined).on('connect', () => client.stream.setNoDelay(true));
  }

  #own(part) {
    this.#endings.unshift(() => part.stop());
    return part;
  }
}

module.exports = { AMLEN_QUEUE, World };
