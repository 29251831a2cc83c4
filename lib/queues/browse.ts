// Every message of a queue or of a file, one at a time, for the command line.
import { messageFaultOf, type Fault } from '../common/errors';
import { completeDescriptor } from '../connectors/mq/codec/mqmd';
import type { RawMessage } from '../connectors/mq/session';
import { depthOf, openToRead, type Access } from './access';
import { BATCH } from './keys';
import { lineOfRaw, messageOfLine, putOfMessage } from './lines';
import type { MessageFile } from './message-file';

export interface Listed {
  raw: RawMessage;
  /** From 1. */
  position: number;
  /** In the file form. */
  line(): string;
}

/** Resolves to false when it wants no more. */
type Visit = (message: Listed) => Promise<boolean>;

/** It ends at the depth that the queue had, even if messages arrive faster than they are read. */
export function browseQueue(
  access: Access,
  queue: string,
  signal: AbortSignal,
  visit: Visit,
  onDepth: (depth: number) => void,
): Promise<void> {
  return access.use(queue, signal, async (session) => {
    const input = await openToRead(session, queue);
    const depth = await depthOf(session, input);
    if (depth !== undefined) onDepth(depth);
    for (let position = 0; ;) {
      signal.throwIfAborted();
      const batch = await session.browseMessages(input, { ...BATCH, fromFront: position === 0 });
      if (batch.length === 0) return;
      for (const raw of batch) {
        if (position === depth) return;
        if (!(await visit({ raw, position: ++position, line: () => lineOfRaw(raw, queue) }))) return;
      }
    }
  });
}

/** Gives each as `put` would put it. */
export async function browseFiles(
  files: readonly MessageFile[],
  visit: Visit,
  onBadLine: (place: string, why: Fault) => void,
): Promise<void> {
  let position = 0;
  for (const file of files) {
    for await (const { text, place } of file.lines()) {
      let listed: Listed;
      try {
        position++;
        if (typeof text !== 'string') throw text;
        const { md, data } = putOfMessage(messageOfLine(text), { kind: 'queue', name: '' });
        listed = { raw: { md: completeDescriptor(md), data }, position, line: () => text };
      } catch (error) {
        onBadLine(place, messageFaultOf(error));
        continue;
      }
      if (!(await visit(listed))) return;
    }
  }
}
