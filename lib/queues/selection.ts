import { Fault } from '../common/errors';
import type { BrowsedMessage, InputHandle, MqSession } from '../connectors/mq/session';
import { BATCH, findMessage, parseKeys } from './keys';
import { Snapshot } from './snapshot';
import type { Tally } from './tally';
import type { Selection } from './views';

interface Walk {
  session: MqSession;
  input: InputHandle;
  tally: Tally;
  signal: AbortSignal;
  /** Messages in a browse of a whole queue. With 1, the input's cursor is on each message as it is given. */
  count: number;
}

/** Fixes what a selection holds now, and gives those messages in order. It counts the total and those that have gone. */
export async function select(selection: Selection, walk: Walk): Promise<AsyncIterable<BrowsedMessage>> {
  const { session, input, tally, signal, count } = walk;
  if ('keys' in selection) {
    const keys = parseKeys(selection.keys);
    tally.total = keys.length;
    return (async function* byKey() {
      for (const key of keys) {
        const message = await findMessage(session, input, key, { signal, onward: key !== keys[0] });
        if (message) yield message;
        else tally.gone++;
      }
    })();
  }

  const snapshot = await Snapshot.take(session, input, signal, (size) => {
    tally.total = size;
    tally.report('counting');
  });
  if (snapshot.size > (selection.atMost ?? Infinity)) {
    const reason = `there are ${snapshot.size} messages now, so nothing was done`;
    throw new Fault('config', 'QUEUE_COUNT_CHANGED', reason, 'Look at them again.');
  }
  return (async function* inSnapshot() {
    for (let fromFront = true; snapshot.remaining > 0; fromFront = false) {
      signal.throwIfAborted();
      const batch = await session.browseMessages(input, { ...BATCH, count, fromFront });
      if (batch.length === 0) break;
      for (const message of batch) if (snapshot.claim(message)) yield message;
    }
    tally.gone += snapshot.remaining;
  })();
}
