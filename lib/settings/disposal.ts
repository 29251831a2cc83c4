import { checkEnd } from '../rules/names';
import { error, type Finding } from '../rules/problem';
import { matchesFilter } from '../rules/routing';
import type { Side } from '../rules/rule-types';
import { integer, text } from './fields';

/** What happens to a message that the flow cannot deliver. In-nodes and rules both have these. */
export const DISPOSAL_FIELDS = {
  /** On the source's side: a topic for an Amlen topic, else a queue. */
  deadLetter: text(),
  maxAttempts: integer(3, 1, 100),
};

/** `source` is the queue name or topic filter that is read. */
export function checkDeadLetter(
  deadLetter: string,
  side: Side,
  source: { queue: boolean; name: string },
): Finding | undefined {
  if (deadLetter === '') return undefined;
  const feedsItself = source.queue
    ? deadLetter === source.name
    : side === 'amlen' && matchesFilter(source.name, deadLetter);
  if (feedsItself)
    return error('is part of the source, so dead letters would be read again. Choose one outside it.');
  return checkEnd(
    deadLetter,
    { side, kind: side === 'mq' || source.queue ? 'queue' : 'topic' },
    'destination',
  );
}
