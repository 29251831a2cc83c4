// What the trace shows and logs. The editor imports this file too.

/** The limits of an entry, in characters but for `outputs`. A longer text is cut, and ends in "…". */
export const TRACE_LIMITS = { key: 128, id: 128, name: 256, reason: 300, outputs: 16 } as const;

export const MAX_FOUND = 200;

export type Outcome =
  | 'in-flight'
  | 'retrying'
  | 'held'
  | 'committed'
  | 'acknowledged'
  | 'filtered'
  | 'unmatched'
  | 'repeat-skipped'
  | 'dead-lettered'
  | 'discarded'
  | 'failed'
  | 'saved'
  | 'returned'
  | 'in-doubt';

/** Times are in ISO 8601, in UTC. */
export interface OutputRecord {
  kind: 'topic' | 'queue';
  name: string;
  queueManager?: string;
  id?: string;
  rule?: string;
  at: string;
}

export interface TraceRecord {
  /** The name of its rule, or of its in-node if that reads for itself. */
  rule: string;
  ruleId: string;
  key?: string;
  outcome: Outcome;
  /** It was not delivered, or is not yet, because of a failure. */
  isTrouble: boolean;
  /** Why it has this outcome. After a delivery, why its last failed attempt failed. */
  code?: string;
  reason?: string;
  attempts: number;
  readAt: string;
  endedAt?: string;
  /** Absent for a message that another node made. */
  source?: { kind: 'topic' | 'queue'; name: string };
  id?: string;
  correlationId?: string;
  traceId?: string;
  redelivered?: true;
  /** It was read from the saved messages. */
  wasSaved?: true;
  /** The first `TRACE_LIMITS.outputs` of `outputCount`. */
  outputs: OutputRecord[];
  outputCount: number;
  /** The last `TRACE_LIMITS.outputs` requests that `mq-request` nodes put for it. Absent if there was none. */
  requests?: OutputRecord[];
  /** Where a dead letter went. */
  movedTo?: string;
}

/** How far a search of one rule reaches. */
export interface TraceReach {
  id: string;
  name: string;
  isOn: boolean;
  hasKey: boolean;
  /** It has every message that ended after this time. */
  since: string;
}

export interface TraceAnswer {
  /** At most `MAX_FOUND`: whole matches before partial ones, and then the newest first. */
  messages: TraceRecord[];
  matches: number;
  searched: number;
  rules: (TraceReach & { wasSearched: boolean })[];
}
