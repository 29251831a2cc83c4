const net = require('node:net');
const { parser } = require('mqtt-packet');

/** The network between Node-RED and one server: a proxy on loopback whose connections can be spoilt. */
class Wire {
  /** Of the MQTT connections that it has carried. */
  clientIds = new Set();
  /** For a queue manager: the driver that speaks to its port. */
  driver;
  #pairs = new Set();

  async start(serverPort) {
    this.listener = net.createServer({ noDelay: true }, (near) => {
      const pair = [near, net.connect({ host: '127.0.0.1', port: serverPort, noDelay: true })];
      this.#pairs.add(pair);
      near.once('data', (chunk) => this.#noteClientId(chunk));
      for (const [from, to] of [pair, pair.toReversed()]) {
        from.on('error', () => undefined).pipe(to);
        from.on(
          'close',
          () => this.#pairs.has(pair) && to.end(() => to.destroyed && this.#pairs.delete(pair)),
        );
      }
    });
    await new Promise((resolve) => this.listener.listen(0, '127.0.0.1', resolve));
    this.port = this.listener.address().port;
    return this;
  }

  cut() {
    for (const socket of this.#takeAll().flat()) socket.destroy();
  }

  /** The present connections carry nothing more, and neither end hears of it. The result tells the server. */
  halfOpen() {
    const pairs = this.#takeAll();
    for (const socket of pairs.flat()) socket.unpipe().resume().allowHalfOpen = true;
    return () => {
      for (const [near, far] of pairs) {
        far.destroy();
        // Node-RED's end must find out by itself.
        this.#pairs.add([near.on('end', () => near.destroy()), far]);
      }
    };
  }

  /** Requests still arrive over the present connections, but no replies. The result cuts them. */
  loseReplies() {
    const pairs = this.#takeAll();
    for (const [, far] of pairs) far.unpipe().resume();
    return () => pairs.flat().forEach((socket) => socket.destroy());
  }

  /**
   * Holds back what Node-RED sends until `wait` resolves, and then cuts only its ends. The server keeps its
   * connections and their locks. The result gives the server those last requests, and then the news.
   */
  async linger(wait) {
    const lingering = this.#takeAll().map(([near, far]) => {
      const chunks = [];
      near
        .unpipe()
        .on('data', (chunk) => chunks.push(chunk))
        .resume();
      return { near, far, chunks };
    });
    await wait();
    for (const { near, far } of lingering) {
      far.unpipe().resume();
      near.destroy();
    }
    return () => lingering.forEach(({ far, chunks }) => far.end(Buffer.concat(chunks)));
  }

  stop() {
    this.cut();
    this.listener.close();
  }

  #noteClientId(chunk) {
    parser()
      .on('packet', ({ cmd, clientId }) => cmd === 'connect' && this.clientIds.add(clientId))
      // It is another protocol.
      .on('error', () => undefined)
      .parse(chunk);
  }

  #takeAll() {
    const pairs = [...this.#pairs];
    this.#pairs.clear();
    return pairs;
  }
}

module.exports = { Wire };
