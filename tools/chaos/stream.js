const { WINDOW } = require('../../dist/lib/engine/window');
const { Account } = require('./account');

/** Numbered messages on one way through a flow. */
class Stream {
  account = new Account();
  isOrdered = true;
  /** No repeat is allowed. */
  isExact = false;
  /** How far back a repeat may reach. */
  replay = WINDOW.count;
  isNextPoison = false;
  #sending = Promise.resolve();

  /** `share` is its part of all messages: at 0 only a fault sends any. `more.carry(texts)` takes them to its source. */
  constructor(name, share, more) {
    Object.assign(this, { name, share }, more);
  }

  /** Resolves once its source has these and all before them. Callers take turns, which keeps the numbers in order. */
  send(count) {
    const texts = Array.from({ length: count }, () => {
      const text = this.account.issue(this.isNextPoison);
      this.isNextPoison = false;
      return text;
    });
    return (this.#sending = this.#sending.then(() => count > 0 && this.carry(texts)));
  }

  flush() {
    return this.#sending;
  }
}

module.exports = { Stream };
