// What the queue tools give and take, as plain JSON values. The editor imports this file too.
import type { Explanation } from '../common/errors';

export interface QueueInfo {
  name: string;
  /** Absent for a queue that was only named. */
  type?: 'local' | 'transmission' | 'alias' | 'remote';
  /** Absent if it has none, or cannot be read. */
  depth?: number;
  maxDepth?: number;
  description?: string;
  /** It holds the state of exactly-once rules, and so can only be read. */
  isState?: boolean;
  /** Why the depth of a named queue cannot be read. */
  problem?: Explanation;
}

export interface QueueList {
  queueManager: string;
  /** By name. */
  queues: QueueInfo[];
  /** The queue manager's own dead-letter queue, if it tells. */
  deadLetterQueue?: string;
  /** Why some or all of the queues that were not named are missing. */
  problem?: Explanation;
}

export interface TopicList {
  /** The topic objects that have a topic string, by that string. */
  topics: { name: string; topicString: string }[];
  problem?: Explanation;
}

/** Where a dead letter came from. */
export interface Origin {
  /** `subscription` is an MQ topic. The last two are on the broker. */
  kind: 'queue' | 'subscription' | 'broker-topic' | 'broker-queue';
  name: string;
  queueManager?: string;
}

export interface DeadLetterView {
  /** MQ's reason or feedback code, and its name if it has one. */
  reason?: number;
  reasonName?: string;
  /** The bridge's words. They can quote the message. */
  text?: string;
  origin?: Origin;
  /** The program that made the dead letter, and when, in milliseconds since 1970. */
  by?: string;
  at?: number;
  /** Why a replay needs a destination for it. Absent if it needs none. */
  needsDestination?: Explanation;
}

/** One row of a page. */
export interface MessageSummary {
  /** Names this message in `read`, a download or a selection. No two rows of one listing share it. */
  key: string;
  /** From 1, in the order of the queue. */
  position: number;
  /** In hex. `correlId` and `groupId` are absent if blank. */
  msgId: string;
  correlId?: string;
  groupId?: string;
  /** Milliseconds since 1970. */
  putAt?: number;
  putBy: string;
  /** In bytes, with its headers. */
  length: number;
  /** Of the body, behind any DLH or RFH2. */
  format: string;
  ccsid: number;
  persistent: boolean;
  priority: number;
  backoutCount: number;
  /** The start of the body as text, or in hex if `isBinary`. */
  preview: string;
  isBinary: boolean;
  deadLetter?: DeadLetterView;
}

export interface PageRequest {
  /** The `next` of an earlier page, with the same search. Without it, the page starts at the front. */
  from?: string;
  /** Text to find, in any case, in the body, the properties, the ids or the dead-letter reason. */
  search?: string;
  /** The most rows: 50 by default, and at most 500. */
  limit?: number;
}

export interface Page {
  /** Fewer than the limit, or none, if the time for one page ran out. There is a `next` then. */
  messages: MessageSummary[];
  /** Absent at the end of the queue. */
  next?: string;
  /** How many messages this page and those before it have looked at. */
  examined: number;
  /** Absent without the `inq` authority. */
  depth?: number;
}

export interface MessageView extends MessageSummary {
  /** Every field of the descriptor, under MQ's names, with the ids in hex. */
  mqmd: Record<string, string | number>;
  /** Every value of every RFH2 folder. User properties have plain names, others such as `jms.Dst`. */
  properties: { name: string; type: string; value: string }[];
  /** How many more properties there are. */
  propertiesLeftOut: number;
  bodyType: 'text' | 'bytes' | 'object' | 'none' | 'map' | 'stream';
  bodyLength: number;
  /** The start of the body, converted from its CCSID. Absent if it is not text. */
  text?: string;
  isTextCut: boolean;
  /** The start of the body's own bytes, as hex digits with nothing between them. */
  hex: string;
  isHexCut: boolean;
  /** Why its headers or its text cannot be decoded. With damaged headers, the body is all its bytes. */
  problem?: Explanation;
}

/** A message that a user has typed. */
export interface TestMessage {
  /** The body: text, or bytes as hex digits. One of the two. */
  text?: string;
  hex?: string;
  /** For text. Default: 1208. */
  ccsid?: number;
  /** Default: MQSTR for text, blank for bytes. */
  format?: string;
  /** Default: true. */
  persistent?: boolean;
  priority?: number;
  expirySeconds?: number;
  /** Text of up to 24 bytes, or 48 hex digits. */
  correlationId?: string;
  replyToQueue?: string;
  /** With any, it gets an RFH2. */
  properties?: Record<string, string>;
}

/**
 * The messages with these keys, or all that are on the queue when the action begins. With `atMost`, nothing
 * is done if there are more, so that none is discarded unseen.
 */
export type Selection = { keys: string[] } | { all: true; atMost?: number };

/** The most keys in a selection. */
export const MAX_KEYS = 10_000;

export interface Progress {
  /** Nothing is changed while it is `counting`. It is `waiting` for room on a full queue. */
  phase: 'counting' | 'working' | 'waiting';
  /** The messages to work on. While counting, those found so far. */
  total: number;
  /** Committed. */
  done: number;
  /** They stay where they were, for a cause. */
  left: number;
}

/** The messages that stay for one cause. */
export interface Left extends Explanation {
  count: number;
  /** The first few: MsgIds in hex, or the lines of a file. */
  examples: string[];
}

export interface Outcome extends Omit<Progress, 'phase'> {
  /** Another program took them first, or they expired. */
  gone: number;
  /** The connection was lost during their commit. Each is either done or where it was. */
  inDoubt: number;
  causes: Left[];
  /** Where those that are done went. */
  destinations: { name: string; count: number }[];
  /** Why it ended early. The code is `CANCELLED` after the signal. Those not yet reached stay where they were. */
  stopped?: Explanation;
}
