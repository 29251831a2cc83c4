import { setTimeout as sleep } from 'node:timers/promises';
import { faultOf, RecurringFault, type Fault, type FaultKind } from '../common/errors';
import type { RetryPolicy } from '../tracking/attempt';

const FIRST_DELAY_MS = 100;
/** A full queue is retried most often, since a try is cheap and space may appear at any moment. */
const LONGEST_DELAY_MS: Readonly<Record<FaultKind, number>> = {
  busy: 2000,
  message: 5000,
  connection: 5000,
  config: 15000,
};
const JITTER = 0.25;

export function delayAfter(failures: number, kind: FaultKind): number {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS[kind]);
  return delay * (1 - JITTER * Math.random());
}

/** The delay before the next attempt at a message. It is never less than `retryDelay`. */
export function retryDelayAfter(tries: number, { retryDelay, maxRetryDelay }: RetryPolicy): number {
  const first = retryDelay === undefined ? FIRST_DELAY_MS : retryDelay * 1000;
  const longest = maxRetryDelay === undefined ? LONGEST_DELAY_MS.message : maxRetryDelay * 1000;
  return Math.max(first, Math.min(first * 2 ** (tries - 1), longest));
}

/** On abort it resolves early and does not reject. */
export async function pause(ms: number, signal?: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => undefined);
}

export interface Retrying {
  signal: AbortSignal;
  onFault(fault: Fault): void;
}

/**
 * The one retry loop: runs `work` until it returns or `signal` aborts, waiting longer after each
 * fault. `work` calls `progressed` when it has shown that the last fault is over.
 */
export async function keepTrying(
  work: (progressed: () => void) => Promise<void>,
  retrying: Retrying,
): Promise<void> {
  const stopped = (): boolean => retrying.signal.aborted;
  let failures = 0;
  while (!stopped()) {
    try {
      await work(() => (failures = 0));
      return;
    } catch (error) {
      if (stopped()) return;
      const fault = faultOf(error);
      retrying.onFault(fault);
      failures = fault instanceof RecurringFault ? fault.count : failures + 1;
      await pause(delayAfter(failures, fault.kind), retrying.signal);
    }
  }
}
