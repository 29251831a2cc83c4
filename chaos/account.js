const MESSAGE = /(?:order|poison) (\d+)$/;

/** What became of each numbered message of one stream. It knows nothing of what carries them. */
class Account {
  sent = 0;
  delivered = 0;
  repeated = 0;
  deadLettered = 0;
  /** First arrivals that came after a later message's. */
  overtaken = 0;
  /** How far behind the newest arrival any repeat was. */
  longestReplay = 0;
  /** Arrivals that were never sent, or came to the wrong place. */
  strays = 0;
  newest = -1;
  #outstanding = new Set();
  #poisoned = new Set();

  /** Sent, and seen nowhere yet. */
  get missing() {
    return this.#outstanding.size;
  }

  get awaitsDeadLetters() {
    return [...this.#poisoned].some((number) => this.#outstanding.has(number));
  }

  /** The text of the next message. */
  issue(isPoison = false) {
    this.#outstanding.add(this.sent);
    if (isPoison) this.#poisoned.add(this.sent);
    return `${isPoison ? 'poison' : 'order'} ${this.sent++}`;
  }

  arrive(text) {
    const number = this.#firstSightOf(text, false);
    if (number === undefined) return;
    this.delivered++;
    if (number < this.newest) this.overtaken++;
    else this.newest = number;
  }

  deadLetter(text) {
    if (this.#firstSightOf(text, true) !== undefined) this.deadLettered++;
  }

  #firstSightOf(text, isDeadLetter) {
    const number = Number(MESSAGE.exec(text)?.[1]);
    if (!(number < this.sent) || this.#poisoned.has(number) !== isDeadLetter) {
      this.strays++;
    } else if (this.#outstanding.delete(number)) {
      return number;
    } else {
      this.repeated++;
      if (!isDeadLetter) this.longestReplay = Math.max(this.longestReplay, this.newest - number + 1);
    }
    return undefined;
  }
}

module.exports = { Account };
