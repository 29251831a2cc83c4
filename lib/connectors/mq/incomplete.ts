import { Fault } from '../../common/errors';
import { isSegment, placeOf } from '../../message/group';
import type { Descriptor } from '../../message/message';

/** While one is reported, so that the status clears soon after the rest has come. */
const RECHECK_MS = 5000;

/** Notices messages that no get returns, since the rest of their group or of their segments has not come. */
export class IncompleteWatch {
  #seen: string | undefined;
  #isReported = false;
  #lookedAt = performance.now();
  readonly #source: string;
  readonly #everyMs: number;

  constructor(source: string, everyMs: number) {
    this.#source = source;
    this.#everyMs = everyMs;
  }

  get isDue(): boolean {
    return (
      performance.now() - this.#lookedAt >= Math.min(this.#everyMs, this.#isReported ? RECHECK_MS : Infinity)
    );
  }

  /** `first` is what a queue still has after a get found nothing. Gives a Fault if it was there the last time too. */
  see(first: Descriptor | undefined): Fault | undefined {
    const [before, place] = [this.#seen, placeOf(first)];
    [this.#seen, this.#lookedAt] = [place, performance.now()];
    this.#isReported = place !== undefined && place === before;
    if (!first || !this.#isReported) return undefined;
    const [code, missing] = isSegment(first)
      ? ['MQ_SEGMENTS_INCOMPLETE', 'a segment that waits for the rest of its message']
      : ['MQ_GROUP_INCOMPLETE', 'a message that waits for the rest of its group'];
    return new Fault(
      'busy',
      code,
      `${this.#source} has ${missing}, with GroupId ${first.GroupId.toString('hex')}`,
      "Other messages pass it. Look for the rest at its sender and on dead-letter queues, or remove it with MQ's tools.",
    );
  }
}
