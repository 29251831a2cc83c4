// What the routes of the queue browser give, beside lib/queues/views.ts. The editor imports this file too.
import type { Explanation } from '../../../lib/common/errors';
import type { MessageSummary, Origin, Outcome, Progress, QueueInfo } from '../../../lib/queues/views';

/** A queue, or a topic string with the name of its `object`. */
export interface KnownName {
  name: string;
  type: NonNullable<QueueInfo['type']> | 'model' | 'topic';
  object?: string;
  note: string;
}

export interface KnownNames {
  names: KnownName[];
  /** Why there are none. */
  failure?: Explanation;
}

export type Action = 'move' | 'discard' | 'replay';

/** One move, discard or replay. It has ended once it has an `outcome` or a `failure`. */
export interface Run {
  id: string;
  action: Action;
  connection: string;
  queue: string;
  to?: string;
  user?: string;
  progress: Progress;
  outcome?: Outcome;
  /** Why it changed nothing. */
  failure?: Explanation;
}

export const hasEnded = ({ outcome, failure }: Run): boolean => (outcome ?? failure) !== undefined;

/** The most messages that one request can name by their keys. */
export const MAX_KEYS = 10_000;

/** Where a replay would send some messages. */
export interface Origins {
  examined: number;
  origins: (Origin & { count: number })[];
  /** Those that it can send only to a queue that the user names. */
  withoutOrigin: number;
}

export function originsOf(messages: Iterable<Pick<MessageSummary, 'deadLetter'>>): Origins {
  const origins = new Map<string, Origins['origins'][number]>();
  let [examined, withoutOrigin] = [0, 0];
  for (const { deadLetter } of messages) {
    examined++;
    if (!deadLetter?.origin || deadLetter.needsDestination) {
      withoutOrigin++;
      continue;
    }
    const { kind, name, queueManager } = deadLetter.origin;
    const key = JSON.stringify([kind, name, queueManager]);
    origins.set(key, { kind, name, queueManager, count: (origins.get(key)?.count ?? 0) + 1 });
  }
  return { examined, withoutOrigin, origins: [...origins.values()].sort((a, b) => b.count - a.count) };
}
