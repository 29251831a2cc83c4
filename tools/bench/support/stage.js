// The servers and clients of one measure, which all end with it.
const { fork } = require('node:child_process');
const { once } = require('node:events');
const path = require('node:path');
const { startMosquitto } = require('../../../test/support/mosquitto');
const { startNodeRed } = require('../../../test/support/node-red');
const { standInEnv } = require('../../../test/stand-in/build');
const { QueueManager } = require('./mq-load');
const { publisherAt, subscriberAt } = require('./mqtt-load');

const MESSAGE_BYTES = 1024;
/** Amlen's own Receive Maximum. Mosquitto's default of 20 would hold back whoever obeys it. */
const BROKER_WINDOW = 'max_inflight_messages 256';

class Stage {
  #endings = [];

  atEnd(ending) {
    this.#endings.unshift(ending);
  }

  async end() {
    for (const ending of this.#endings.splice(0)) await ending();
  }

  async mosquitto(...config) {
    const broker = await startMosquitto({ config: [BROKER_WINDOW, ...config] });
    this.atEnd(() => broker.stop());
    return broker;
  }

  async queueManager() {
    const mq = await new QueueManager(MESSAGE_BYTES).start();
    this.atEnd(() => mq.stop());
    return mq;
  }

  /** `delays` are the stand-in's variables. */
  async nodeRed(flow, delays, settings) {
    const env = { ...standInEnv(), ...delays };
    const red = await startNodeRed({
      flow,
      env,
      settings: { nodesExcludes: [], ...settings },
      nodesDir: path.join(__dirname, '../nodes'),
    });
    this.atEnd(() => red.stop());
    return red;
  }

  /** Starts one of `bench/peers`, and gives its process id once it says that it is ready. */
  async peer(name, options, delays) {
    const env = { ...process.env, ...standInEnv(), ...delays };
    const child = fork(path.join(__dirname, '../peers', name), [JSON.stringify(options)], { env });
    this.atEnd(() => child.kill('SIGKILL'));
    await once(child, 'message');
    return child.pid;
  }

  async publisher({ port }, topics, size = MESSAGE_BYTES, qos = 1) {
    const publisher = await publisherAt(port, topics, size, qos);
    this.atEnd(() => publisher.close());
    return publisher;
  }

  async subscriber({ port }, filter, size = MESSAGE_BYTES, qos = 1) {
    const subscriber = await subscriberAt(port, filter, size, qos);
    this.atEnd(() => subscriber.close());
    return subscriber;
  }
}

module.exports = { MESSAGE_BYTES, Stage };
