// What the routes of the queue browser give, beside lib/queues/views.ts. The editor imports this file too.
import type { Explanation } from '../../../lib/common/errors';
import type { MessageSummary, Origin, Outcome, Progress, QueueInfo } from '../../../lib/queues/views';

/** `destination` adds the queues of a queue manager's clusters to its own. */
export type NameKind = 'queue' | 'destination' | 'model' | 'topic';

/** A queue, or a topic string with the name of its `object`. */
export interface KnownName {
  name: string;
  type: NonNullable<QueueInfo['type']> | 'state' | 'cluster' | 'model' | 'topic';
  object?: string;
  note: string;
}

export interface KnownNames {
  names: KnownName[];
  /** Why some or all are missing. */
  failure?: Explanation;
}

/** By the name that MQ makes for a dynamic queue, such as the one on which a listing gets its replies. */
export const isTemporary = (queue: string): boolean => /^(AMQ|AMLEN\.MQ)\..*[\dA-F]{16}$/.test(queue);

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

/** Where a replay would send some messages. */
export interface Origins {
  examined: number;
  origins: (Origin & { count: number })[];
  /** Those that it can send only to a queue that the user names. */
  withoutOrigin: number;
  /** Publications that can also be published again, but have no subscription to go back to. */
  onlyRepublished: number;
}

export function originsOf(messages: Iterable<Pick<MessageSummary, 'deadLetter'>>): Origins {
  const origins = new Map<string, Origins['origins'][number]>();
  let [examined, withoutOrigin, onlyRepublished] = [0, 0, 0];
  for (const { deadLetter } of messages) {
    examined++;
    if (!deadLetter?.origin || deadLetter.needsDestination) {
      if (deadLetter?.origin?.kind === 'subscription') onlyRepublished++;
      else withoutOrigin++;
      continue;
    }
    const { kind, name, queueManager } = deadLetter.origin;
    const key = JSON.stringify([kind, name, queueManager]);
    origins.set(key, { kind, name, queueManager, count: (origins.get(key)?.count ?? 0) + 1 });
  }
  return {
    examined,
    withoutOrigin,
    onlyRepublished,
    origins: [...origins.values()].sort((a, b) => b.count - a.count),
  };
}
