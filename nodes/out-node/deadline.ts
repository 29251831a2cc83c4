import { SetAside, type Fault } from '../../lib/common/errors';
import { CALLER_DEADLINE_SECONDS, type OutSettings } from '../../lib/config/schemas/out-node';
import type { Cancellation } from '../../lib/engine/cancellation';
import type { Caller } from '../runtime/caller';

// These say nothing of the message itself, so it must neither hold its rule nor be discarded.

const CALLER_GONE = new SetAside(
  'CALLER_GONE',
  'it was not sent, as its HTTP caller has disconnected or was answered with an error',
  'To send such a message anyway, delete msg.res before this node.',
);

export const STOPPED = new SetAside(
  'PUT_STOPPED',
  'it was not sent, as the node was stopped or deployed',
  'Send the request again.',
);

export const OUTCOME_UNKNOWN = new SetAside(
  'PUT_OUTCOME_UNKNOWN',
  'its commit was not confirmed, so the destination may or may not have it',
  'Look for it there, or send it again if the receiver ignores repeats.',
);

function deadlinePassed(seconds: number): Fault {
  return new SetAside(
    'PUT_DEADLINE_PASSED',
    `it was not sent within its deadline of ${seconds} s`,
    "See this node's status for what its destination lacks, or raise Deadline.",
  );
}

interface Terms {
  setting: OutSettings['deadline'];
  /** In milliseconds since 1970, since a saved message keeps it over a restart. */
  since: number;
  caller: Caller | undefined;
}

/** Gives one waiting message up when its time is over, or its caller has gone. */
export class Deadline implements Cancellation {
  commitsBegun = 0;
  /** True in an exactly-once transaction. Its outcome always becomes known, so the deadline waits for that. */
  awaitsOutcome = false;
  readonly since: number;
  readonly #terms: Terms;
  readonly #seconds: number;
  readonly #endsAt: number;
  readonly #onGivenUp: (why: Fault) => void;
  readonly #timer: NodeJS.Timeout | undefined;
  readonly #stopWatching: (() => void) | undefined;
  #state: 'running' | 'given-up' | 'ended' = 'running';

  constructor(terms: Terms, onGivenUp: (why: Fault) => void) {
    const { setting, since, caller } = terms;
    this.since = since;
    this.#terms = terms;
    this.#onGivenUp = onGivenUp;
    this.#seconds = setting === '' ? CALLER_DEADLINE_SECONDS : setting;
    const leftMs = this.#seconds === 0 ? Infinity : this.#seconds * 1000 - Math.max(0, Date.now() - since);
    this.#endsAt = performance.now() + leftMs;
    if (leftMs < Infinity) this.#timer = setTimeout(() => this.#expire(), Math.max(0, leftMs));
    this.#stopWatching = caller?.watch(() => this.isCancelled());
  }

  get isGivenUp(): boolean {
    return this.#state === 'given-up';
  }

  /** Reads the clock, since a busy event loop can make the timer late. */
  isCancelled(): boolean {
    if (this.#terms.caller?.state === 'gone') this.#giveUp(CALLER_GONE);
    else if (performance.now() >= this.#endsAt) this.#expire();
    return this.isGivenUp;
  }

  /** A write failed. If it may have been committed, another could make a repeat that its caller never hears of. */
  onUnsent(): void {
    if (this.awaitsOutcome) this.isCancelled();
    if (this.commitsBegun > 0 && this.#hasCaller) this.#giveUp(OUTCOME_UNKNOWN);
  }

  /** The node has closed. A message that is saved would be sent after its caller has gone. */
  onAbandoned(): void {
    if (this.#hasCaller) this.#giveUp(STOPPED);
  }

  end(): void {
    if (this.#state === 'running') this.#state = 'ended';
    clearTimeout(this.#timer);
    this.#stopWatching?.();
  }

  get #hasCaller(): boolean {
    const { caller } = this.#terms;
    return caller !== undefined && caller.state !== 'served';
  }

  #expire(): void {
    if (this.#terms.setting !== '' || this.#hasCaller) this.#giveUp(deadlinePassed(this.#seconds));
  }

  #giveUp(why: Fault): void {
    if (this.#state !== 'running' || (this.awaitsOutcome && this.commitsBegun > 0)) return;
    this.#state = 'given-up';
    this.end();
    this.#onGivenUp(this.commitsBegun > 0 ? OUTCOME_UNKNOWN : why);
  }
}
