import type { ExactlyOncePath } from '../../lib/config/guarantee';
import type { Counter } from '../../lib/engine/health';
import type { Meter } from '../../lib/engine/meter';
import { keyMissing } from '../../lib/metrics/delivery';
import type { RedNode } from '../runtime/red';
import { logLine, type StatusReporter } from '../runtime/status';

/** Asked each time, since a deploy can replace the rule's node and its path. */
interface Host {
  owner(): RedNode;
  ownerReporter(): StatusReporter;
  /** Undefined unless the input is exactly once. */
  path(): ExactlyOncePath | undefined;
}

/** Counts what became of one input's messages, in its figures and in its status. */
export class InputCounts {
  readonly #meter: Meter;
  readonly #host: Host;
  #hasLoggedKeyless = false;

  constructor(meter: Meter, host: Host) {
    this.#meter = meter;
    this.#host = host;
  }

  readonly count = (counter: Counter, count: number): void => {
    const host = this.#host;
    this.#meter.counters[counter] += count;
    host.ownerReporter().count(counter, count);
    const path = counter === 'keyless' && !this.#hasLoggedKeyless ? host.path() : undefined;
    if (!path) return;
    this.#hasLoggedKeyless = true;
    const what = `Cannot check ${count} message${count === 1 ? '' : 's'} for repeats`;
    host.owner().warn(logLine(what, keyMissing(path.idempotencyKey)));
  };

  /** A saved message is delivered at least once, also by an exactly-once rule. */
  readonly countSaved = (): void => {
    if (!this.#host.path()) return;
    this.#meter.counters['at-least-once']++;
    this.#meter.loweredSaved++;
    this.#host.ownerReporter().countSaved();
  };
}
