const net = require('node:net');

/** The network between Node-RED and one server: a proxy on loopback whose connections can be spoilt. */
class Wire {
  #pairs = new Set();

  async start(serverPort) {
    this.listener = net.createServer({ noDelay: true }, (near) => {
      const pair = [near, net.connect({ host: '127.0.0.1', port: serverPort, noDelay: true })];
      this.#pairs.add(pair);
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

  stop() {
    this.cut();
    this.listener.close();
  }

  #takeAll() {
    const pairs = [...this.#pairs];
    this.#pairs.clear();
    return pairs;
  }
}

module.exports = { Wire };
