// The editor imports this file too.
import type { Fault } from '../common/errors';

/** From the best to the worst: a node shows the worst among its parts. */
export const STATES = [
  'running',
  'starting',
  'standby',
  'disabled',
  'degraded',
  'retrying',
  'waiting',
  'paused',
  'held',
  'invalid',
] as const;

export type State = (typeof STATES)[number];

export interface Health {
  state: State;
  fault?: Fault;
  /** The destination that is refusing messages, if the fault is a destination's. */
  destination?: string;
  /** A stall ended because its messages went elsewhere, so the destination may still be failing. */
  isUntried?: boolean;
}

export const RUNNING: Health = { state: 'running' };
export const STARTING: Health = { state: 'starting' };

/** One outage can raise many faults of one kind. Only those that need someone to act are told apart. */
export function isSameHealth(one: Health, other: Health): boolean {
  const causeOf = ({ fault }: Health): string | undefined =>
    fault?.kind === 'config' ? fault.code : fault?.kind;
  return one.state === other.state && causeOf(one) === causeOf(other);
}

/**
 * What became of messages that were not delivered. `duplicate` had the idempotency key of an earlier one.
 * `at-least-once` were delivered, but without the guarantee of their exactly-once rule.
 * `keyless` were delivered too, and lacked their rule's idempotency key.
 */
export type Counter =
  | 'discarded'
  | 'dead-lettered'
  | 'unmatched'
  | 'filtered'
  | 'dropped'
  | 'duplicate'
  | 'at-least-once'
  | 'keyless';

export interface Pause {
  /** Milliseconds since 1970. */
  at: number;
  user?: string;
  /** The pause file could not be read, so the pause is assumed. */
  isInDoubt?: boolean;
}
