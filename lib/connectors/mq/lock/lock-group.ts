import { faultOf, type Fault } from '../../../common/errors';
import { delayAfter, pause } from '../../../engine/retry';
import { HELD_ELSEWHERE } from './faults';
import { LOCK_TIMES, type QueueLock } from './queue-lock';

/** A rival keeps a lock for a moment when it tries for a group, so one failure does not give up the others. */
const TRIES_WITH_PART = 3;
/** For a standby, whose try is one call. */
const TRIES_PER_INTERVAL = 4;

export interface GroupHost {
  /** Resolves once the work of every lock that is not held has stopped. */
  stopped(): Promise<void>;
  /** Why the group is not complete, or undefined once it is. */
  onFault(fault: Fault | undefined): void;
  onHeldElsewhere(lock: QueueLock): void;
}

/**
 * Tries for all of these locks or none, until `signal` aborts. Every instance takes them in one order and gives
 * back a part, so two never wait for each other. It leaves those that it has claimed to the caller.
 */
export async function seekLocks(
  locks: readonly QueueLock[],
  host: GroupHost,
  signal: AbortSignal,
  { intervalMs } = LOCK_TIMES,
): Promise<void> {
  let failures = 0;
  while (!signal.aborted) {
    const missing = locks.filter(({ isClaimed }) => !isClaimed);
    const fault = missing.length > 0 ? await take(missing, host, signal) : undefined;
    if (signal.aborted as boolean) return;
    host.onFault(fault);
    failures = fault ? failures + 1 : 0;
    if (failures >= TRIES_WITH_PART)
      await Promise.all(locks.filter(({ isClaimed }) => isClaimed).map((lock) => lock.release()));
    const usualMs = locks.some(({ isClaimed }) => isClaimed) ? intervalMs : intervalMs / TRIES_PER_INTERVAL;
    await pause(delayOf(fault, failures, usualMs), signal);
  }
}

/** Each wait adds to a handover, so an outage is retried as often as a full queue. */
function delayOf(fault: Fault | undefined, failures: number, usualMs: number): number {
  if (!fault || fault.code === HELD_ELSEWHERE) return usualMs;
  return delayAfter(failures, fault.kind === 'connection' ? 'busy' : fault.kind);
}

async function take(
  locks: readonly QueueLock[],
  host: GroupHost,
  signal: AbortSignal,
): Promise<Fault | undefined> {
  await host.stopped();
  let tried: QueueLock | undefined;
  try {
    for (tried of locks) await tried.open(signal);
    signal.throwIfAborted();
    for (const lock of locks) await lock.claim();
    return undefined;
  } catch (error) {
    await Promise.all(locks.map((lock) => lock.giveBack()));
    const fault = faultOf(error);
    if (tried && fault.code === HELD_ELSEWHERE) host.onHeldElsewhere(tried);
    return fault;
  }
}
