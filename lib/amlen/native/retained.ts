import { FLAG } from './codec';

const isStored = (flags: number): boolean => (flags & FLAG.stored) !== 0;

/**
 * A subscription that is not durable is new on every connection, and so is given the retained
 * messages every time. This passes them on once; where that is in doubt, it repeats them.
 */
export class RetainedOnce {
  /** Some may have been missed, so the next connection passes on all of them. */
  private owed = false;
  private skipping = false;
  private unacknowledged = 0;
  /** The latest delivery was one of them and ended a burst, so more may be waiting. */
  private moreMayWait = false;
  private hasDelivered = false;

  /** `established` is true if an earlier connection was given them. */
  begin(established: boolean): void {
    this.owed ||= this.hasDelivered && (this.unacknowledged > 0 || this.moreMayWait);
    this.skipping = established && !this.owed;
    this.unacknowledged = 0;
    this.hasDelivered = false;
  }

  /** False for a delivery that has been passed on before. */
  admits(flags: number): boolean {
    if (this.skipping) return !isStored(flags);
    this.owed = false;
    this.hasDelivered = true;
    this.moreMayWait = isStored(flags) && (flags & FLAG.paused) !== 0;
    if (isStored(flags)) this.unacknowledged++;
    return true;
  }

  onAcknowledged(flags: number): void {
    if (isStored(flags)) this.unacknowledged--;
  }
}
