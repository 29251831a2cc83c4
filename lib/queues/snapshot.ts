import { Fault } from '../common/errors';
import type { BrowsedMessage, InputHandle, MqSession } from '../connectors/mq/session';
import { depthOf } from './access';
import { BATCH, digestOf } from './keys';

const MAX_MESSAGES = 10_000_000;
/** Enough for a DLH, whose time tells a dead letter from the one that its replay makes. */
const HEAD_BYTES = 256;

function markOf(message: BrowsedMessage): bigint {
  return digestOf({ ...message, data: message.data.subarray(0, HEAD_BYTES) }).readBigUInt64BE();
}

/**
 * The messages that were on a queue at one time, in 9 bytes each. Equal ones are counted, and a browse meets
 * the older first. So even a later arrival that is the same in every byte is told apart.
 */
export class Snapshot {
  readonly size: number;
  /** How many have not been claimed. */
  remaining: number;
  readonly #marks: BigUint64Array;
  readonly #isClaimed: Uint8Array;

  private constructor(marks: BigUint64Array) {
    this.#marks = marks.sort();
    this.#isClaimed = new Uint8Array(marks.length);
    this.size = this.remaining = marks.length;
  }

  static async take(
    session: MqSession,
    input: InputHandle,
    signal: AbortSignal,
    onCount: (count: number) => void,
  ): Promise<Snapshot> {
    // With the depth as its limit, the count ends even if messages arrive faster than they are browsed.
    const depth = (await depthOf(session, input)) ?? Infinity;
    let marks = new BigUint64Array(BATCH.count);
    let size = 0;
    while (size < depth) {
      signal.throwIfAborted();
      const count = Math.min(BATCH.count, depth - size);
      const batch = await session.browseMessages(input, {
        ...BATCH,
        count,
        maxLength: HEAD_BYTES,
        fromFront: size === 0,
      });
      if (batch.length === 0) break;
      if (size + batch.length > MAX_MESSAGES) {
        const reason = `the queue has more than ${MAX_MESSAGES} messages`;
        throw new Fault('config', 'QUEUE_TOO_DEEP', reason, "Work on a selection, or use MQ's own tools.");
      }
      if (size + batch.length > marks.length) {
        const larger = new BigUint64Array(marks.length * 2);
        larger.set(marks);
        marks = larger;
      }
      for (const message of batch) marks[size++] = markOf(message);
      onCount(size);
    }
    return new Snapshot(marks.slice(0, size));
  }

  /** True if the message is one of them, and has not been claimed before. */
  claim(message: BrowsedMessage): boolean {
    const mark = markOf(message);
    let [low, high] = [0, this.size];
    // Among equal marks, those that are claimed come first.
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.#marks[middle] as bigint;
      if (other < mark || (other === mark && this.#isClaimed[middle])) low = middle + 1;
      else high = middle;
    }
    if (this.#marks[low] !== mark) return false;
    this.#isClaimed[low] = 1;
    this.remaining--;
    return true;
  }
}
