import type { Fault } from './fault';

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

export interface Condition {
  state: State;
  fault?: Fault;
  /** Where messages cannot go, when the fault is a destination's. */
  destination?: string;
  /** A stall has ended because its messages went elsewhere, which says nothing of the destination. */
  isUntried?: boolean;
}

export const RUNNING: Condition = { state: 'running' };
export const STARTING: Condition = { state: 'starting' };

/** One outage can show as many faults of a kind; only a new state or kind is news. */
export function isSameCondition(one: Condition, other: Condition): boolean {
  return one.state === other.state && one.fault?.kind === other.fault?.kind;
}

/** What became of messages that were not delivered. */
export type Tally = 'discarded' | 'dead-lettered' | 'unmatched' | 'filtered' | 'dropped';
