// The runtime's statistics, as plain JSON values. The editor imports this file too.
import type { Explanation } from '../common/errors';
import type { Leftover } from '../config/subscription-disposition';
import type { Pause, State } from '../engine/health';
import type { RetryOutcome } from '../engine/retry-outcome';
import type { Role } from '../exactly-once/entries';
import type { Findings } from '../exactly-once/resolve';
import type { Side } from '../rules/rule-types';
import type { SavedFigures } from '../state/saved/label';
import type { DefinitionStatus } from '../topology/sync-status';

/** What is counted for each rule. The sidebar shows the `rare` ones only once they are above zero. */
export const COUNTS = {
  committed: { label: 'Committed', meaning: 'Messages that their destination has committed.' },
  retried: { label: 'Retried', meaning: 'Further attempts at messages that a node failed or that vanished.' },
  discarded: {
    label: 'Discarded',
    meaning:
      'Refused messages that were not persistent and had nowhere to go, and those that an operator discarded.',
  },
  deadLettered: {
    label: 'Dead-lettered',
    meaning: 'Undeliverable messages that were moved, by the rule or by an operator.',
  },
  unmatched: { label: 'Unmatched', meaning: 'Messages that no rule matched.', rare: true },
  filtered: { label: 'Filtered', meaning: 'Messages that the flow dropped on purpose.', rare: true },
  dropped: {
    label: 'Dropped',
    meaning: 'QoS 0 messages for which there was no room, in memory or on disk.',
    rare: true,
  },
  duplicate: {
    label: 'Duplicate',
    meaning: 'Messages that were not forwarded, as they had the idempotency key of an earlier one.',
    rare: true,
  },
  atLeastOnce: {
    label: 'At least once',
    meaning: 'Messages that an exactly-once rule delivered without that guarantee.',
    rare: true,
  },
  keyless: {
    label: 'Keyless',
    meaning: "Messages that lacked their rule's idempotency key, and so were not checked for repeats.",
    rare: true,
  },
} as const;

export type CountName = keyof typeof COUNTS;
export const COUNT_NAMES = Object.keys(COUNTS) as CountName[];

/** Each counts from `since`, and never decreases. */
export type Counts = Record<CountName, number>;

export interface LastError {
  text: string;
  /** Milliseconds since 1970. */
  at: number;
}

/** Of the messages that were timed, in milliseconds. */
export interface Latency {
  samples: number;
  sum: number;
  latest: number;
  /** For each of the meter's `LATENCY_BOUNDS_MS`, how many took at most that long. */
  buckets: number[];
}

/** What has passed one queue manager connection. */
export interface Traffic {
  commits: number;
  rollbacks: number;
  committed: number;
  persistent: number;
  nonPersistent: number;
  lastError?: LastError;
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
  /** For how many milliseconds the oldest of those has been unsettled. 0 if there is none. */
  oldestAge: number;
  latency: Latency;
  lastError?: LastError;
}

export interface DeliveryFigures {
  /** The guarantee in force. */
  delivery: 'exactly-once' | 'at-least-once';
  /** Why it has the lesser one. For an exactly-once rule, why some of its messages had. */
  whyAtLeastOnce?: Explanation;
}

/** Of a rule, or of an in-node that reads for itself. */
export interface RuleFigures extends Totals, DeliveryFigures {
  /** Its node's id at run time. */
  id: string;
  kind: 'rule' | 'in-node';
  name: string;
  ruleType?: number;
  source: string;
  destination: string;
  state: State;
  /** Why it is in that state, and what to do. */
  code?: string;
  reason?: string;
  cure?: string;
  /** The other notes in its status. */
  notes: string[];
  /** False if it reads no source of its own, and so cannot be paused. */
  reads: boolean;
  pause?: Pause;
  backlog?: number;
  /** The key of each message that holds it: one for each of its sources at most. */
  held: string[];
  connections: ConnectionFigures[];
}

/** An in-node or out-node whose state is not that of a rule. */
export interface NodeFigures extends Partial<Explanation> {
  id: string;
  kind: 'in-node' | 'out-node';
  name: string;
  state: State;
}

/** A queue that undeliverable messages are moved to. */
export interface DeadLetterQueueFigures {
  queue: string;
  /** The name and the id of its `mq-connection` or `amlen-broker` node. */
  server: string;
  serverId: string;
  /** The rules and in-nodes that use it. */
  users: { id: string; name: string; role: 'dead-letter' | 'backout' }[];
  /** Absent unless it has been read in the last few seconds. */
  depth?: number;
  /** Why it cannot be read. */
  whyUnknown?: Explanation;
}

/** A state that cannot be recovered or removed yet. */
export interface DoubtFigures extends Explanation {
  /** Identifies it in an operator's action. */
  key: string;
  /** The node id and the name of its rule, or of its in-node if that reads for itself. */
  id: string;
  rule: string;
  /** No rule of the flow will use it again. */
  isGone: boolean;
  role: Role;
  /** The addresses of the queue manager that has the state. */
  queueManager: string;
  stateQueue: string;
  /** Absent from MQ to MQ on one connection. */
  otherServer?: string;
  /** Milliseconds since 1970. */
  since: number;
  /** The source messages of the transaction, where that is known. */
  count?: number;
  /** A server cannot be reached, and the doubt ends by itself once it can. */
  isOutage: boolean;
}

/** What resolving a doubt found. `removed` counts the messages that were taken off the state queue. */
export type Resolution = Omit<Findings, 'messages'> & { removed: number };

export interface Figures {
  /** A monotonic clock in milliseconds, for computing rates. */
  clock: number;
  /** False before the flows have started, during a deploy, and once they are stopped. */
  isStarted: boolean;
  /** Those that count against the limit of 64. */
  ruleCount: number;
  rules: RuleFigures[];
  otherNodes: NodeFigures[];
  deadLetterQueues: DeadLetterQueueFigures[];
  /** The cluster topics and aliases. */
  definitions: DefinitionStatus[];
  saved: SavedFigures;
  leftovers: Leftover[];
  inDoubt: DoubtFigures[];
}

/** A message as an operator is shown it. */
export interface ShownMessage {
  /** Absent for an MQTT message. */
  messageId?: string;
  origin: string;
  /** In bytes. */
  size: number;
  /** Its headers and properties. Long values and long lists are cut short. */
  fields: [name: string, value: string][];
  /** The start of its body, as text or as a hex dump. */
  preview: { text: string; isWhole: boolean };
  /** Why it is undeliverable. Blank for a saved message that only waits. */
  why: string;
}

/** The message that holds a rule. Its size is that of the download. */
export interface HeldMessage extends ShownMessage {
  /** Identifies it in an operator's action. Never reused. */
  key: string;
  /** The name of the rule or in-node that it holds. */
  rule: string;
  /** Milliseconds since 1970. */
  since: number;
  /** Why it has not been moved. */
  refusal: string;
  /** What it can be moved to, and the dead letter destination, if there is one. */
  move: { side: Side; server: string; kind: 'queue' | 'topic'; target: string };
}

export interface Retried {
  outcome: RetryOutcome;
  /** If it is `held`, its new key. */
  key?: string;
}

export interface SavedPage {
  messages: ShownMessage[];
  /** The cursor of the next page, if there is one. */
  next?: string;
}
