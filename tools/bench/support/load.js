// Numbered messages, and the ways to send them through a subject.
const { setTimeout: sleep } = require('node:timers/promises');
const { percentile } = require('./figures');

const NUMBER_DIGITS = 10;
const STALL_MS = 60_000;

/** The text of a numbered message. */
const payloadOf = (number, size) => String(number).padStart(NUMBER_DIGITS, '0').padEnd(size, 'x');

/** What feeds a subject, with `send(count)` and `sendAll(count)`, or counts what comes out of it. */
class Party {
  sent = 0;
  /** Each message counts once, so that a subject cannot make up for losses with repeats. */
  arrived = 0;
  repeated = 0;
  /** First arrivals that came before or after their turn. */
  outOfTurn = 0;
  onArrival = undefined;
  #isKnown = [];
  #waiters = new Set();

  /** Takes note of the message whose payload starts at `at`. */
  count(bytes, at) {
    const number = Number(bytes.latin1Slice(at, at + NUMBER_DIGITS));
    if (this.#isKnown[number]) return void this.repeated++;
    this.#isKnown[number] = true;
    if (number !== this.arrived++) this.outOfTurn++;
    this.onArrival?.(number);
  }

  /** Resolves when `check` holds, which is tried after each `wake`. Rejects if the server falls silent. */
  async until(check) {
    while (!check()) {
      await new Promise((resolve, reject) => {
        const timer = setTimeout(() => reject(new Error(`Messages stopped before ${check}`)), STALL_MS);
        this.#waiters.add(() => resolve(clearTimeout(timer)));
      });
    }
  }

  wake() {
    for (const wake of this.#waiters) wake();
    this.#waiters.clear();
  }
}

/** Keeps a subject busy with a small backlog, until `count` more messages have come through it. */
async function stream(publisher, subscriber, count, { step = 1000, ahead = 3000 } = {}) {
  const last = publisher.sent + count;
  while (publisher.sent < last) {
    await subscriber.until(() => publisher.sent - subscriber.arrived <= ahead);
    await publisher.sendAll(Math.min(step, last - publisher.sent));
  }
  await subscriber.until(() => subscriber.arrived === last);
}

/** Keeps so many messages between publisher and subscriber for `ms`, and gives how many came through. */
async function keepOutstanding(publisher, subscriber, outstanding, ms) {
  const [first, end] = [subscriber.arrived, performance.now() + ms];
  const room = () => outstanding - (publisher.sent - subscriber.arrived);
  while (performance.now() < end) {
    await subscriber.until(() => room() > 0);
    publisher.send(room());
  }
  return subscriber.arrived - first;
}

/** Sends one message each millisecond, and gives the percentiles of their times in milliseconds. */
async function pace(publisher, subscriber, count) {
  const [first, start] = [publisher.sent, performance.now()];
  const [sentAt, times] = [[], []];
  subscriber.onArrival = (number) => times.push(performance.now() - sentAt[number - first]);
  while (sentAt.length < count) {
    const now = performance.now();
    const due = Math.min(count, Math.floor(now - start) + 1) - sentAt.length;
    sentAt.push(...Array(due).fill(now));
    if (due > 0) publisher.send(due);
    await sleep(1);
  }
  await subscriber.until(() => times.length === count);
  subscriber.onArrival = undefined;
  return { p50: percentile(times, 0.5), p99: percentile(times, 0.99) };
}

module.exports = { keepOutstanding, Party, pace, payloadOf, stream };
