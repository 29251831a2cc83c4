import type { MqTarget } from '../connectors/mq/session';
import type {
  MessageView,
  Outcome,
  Page,
  PageRequest,
  Progress,
  QueueList,
  Selection,
  TestMessage,
  TopicList,
} from './views';

export interface RunOptions {
  /** Cancels. What is committed stays done, and the outcome says how much that is. */
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

export interface ReplayOptions extends RunOptions {
  /** A queue for all of them, in place of where each came from. */
  to?: string;
  /** Publishes those from MQ topics again, to every subscriber, and not just to the subscription that failed. */
  republish?: boolean;
}

/**
 * An operator's tools for the queues of one queue manager. Keep one for each connection, and close it.
 * It connects on demand, shares no connection with a rule, and disconnects when idle.
 *
 * Every method rejects with a Fault. An action rejects only if it has changed nothing, and otherwise tells in
 * its outcome why it stopped.
 */
export declare class Queues {
  /** `stateQueues` gives those of the flow's other connections. The target's own is known. */
  constructor(target: MqTarget, stateQueues?: () => readonly string[]);
  /** The queues that PCF lists, and the `named` ones even where PCF is not allowed. */
  list(named?: readonly string[], signal?: AbortSignal): Promise<QueueList>;
  topics(signal?: AbortSignal): Promise<TopicList>;
  page(queue: string, request?: PageRequest, signal?: AbortSignal): Promise<Page>;
  /** Rejects with MESSAGE_GONE if it is no longer there. */
  read(queue: string, key: string, signal?: AbortSignal): Promise<MessageView>;
  /** Lines in the file form, each with its line break. It throws at its end if a key's message has gone. */
  download(queue: string, selection: Selection, options?: RunOptions): AsyncGenerator<string>;
  /** Resolves to the MsgId, in hex. */
  put(queue: string, message: TestMessage, signal?: AbortSignal): Promise<string>;
  /** Unchanged, with any dead-letter header. */
  move(queue: string, selection: Selection, to: string, options?: RunOptions): Promise<Outcome>;
  discard(queue: string, selection: Selection, options?: RunOptions): Promise<Outcome>;
  replay(queue: string, selection: Selection, options?: ReplayOptions): Promise<Outcome>;
  /** Cancels what is running. Never rejects. */
  close(): Promise<void>;
}
