import type { State } from '../../delivery/condition';

// What the runtime tells of itself, as plain JSON values. The editor reads these types too.

/** Each only grows, from `since` on. */
export interface Counts {
  committed: number;
  retried: number;
  discarded: number;
  deadLettered: number;
  unmatched: number;
  filtered: number;
  dropped: number;
}

export interface Failure {
  text: string;
  /** Milliseconds since 1970. */
  at: number;
}

/** Of the messages that were timed, in milliseconds. */
export interface Latency {
  samples: number;
  sum: number;
  latest: number;
}

/** What has passed one queue manager connection. */
export interface Traffic {
  commits: number;
  rollbacks: number;
  committed: number;
  persistent: number;
  nonPersistent: number;
  lastError?: Failure;
}

export interface ConnectionFigures extends Traffic {
  /** Of its `mq-connection` node. */
  id: string;
  name: string;
  /** The rule's state, leaving out what is wrong with its other connections. */
  state: State;
}

export interface Totals extends Counts {
  /** When counting began, in milliseconds since 1970. */
  since: number;
  inFlight: number;
  latency: Latency;
  lastError?: Failure;
}

/** Of a rule, or of an in-node that reads for itself. */
export interface RuleFigures extends Totals {
  /** Its node's id at run time. */
  id: string;
  kind: 'rule' | 'in-node';
  name: string;
  ruleType?: number;
  source: string;
  destination: string;
  state: State;
  /** Why it is in that state, and what to do. */
  reason?: string;
  cure?: string;
  /** What its status says besides. */
  notes: string[];
  /** False if it reads no source of its own, and so cannot be paused. */
  reads: boolean;
  pause?: Pause;
  backlog?: number;
  /** The key of each message that holds it: one for each of its sources at most. */
  held: string[];
  connections: ConnectionFigures[];
}

export interface Pause {
  at: number;
  user?: string;
}

export interface Figures {
  /** A clock that only runs forwards, in milliseconds, for working out rates. */
  clock: number;
  /** Those that count against the limit of 64. */
  ruleCount: number;
  rules: RuleFigures[];
}
