// Puts the messages of a file on a queue, in order, so that what was put is always the file's first lines.
import { Fault, messageFaultOf } from '../common/errors';
import { lengthOf } from '../connectors/mq/codec/put-data';
import type { Put } from '../connectors/mq/session';
import type { Address } from '../message/message';
import { CANCELLED, faultOn, type Access } from './access';
import { messageOfLine, putOfMessage } from './lines';
import { linesIn, type NumberedLine } from './read-lines';
import { Sender, type RunOptions } from './sender';
import { Tally } from './tally';
import type { Outcome } from './views';

export interface PutFileOptions extends RunOptions {
  signal: AbortSignal;
  /** The lines before this one are passed over. */
  fromLine?: number;
}

export interface PutOutcome extends Outcome {
  /** If it stopped: the first line that was not put, or that is in doubt. */
  nextLine?: number;
  /** The last line that is in doubt. */
  lastInDoubt?: number;
}

function putOfLine({ text }: NumberedLine, destination: Address, queueManager?: string): Put | Fault {
  try {
    if (typeof text !== 'string') throw text;
    return putOfMessage(messageOfLine(text), destination, queueManager);
  } catch (error) {
    return messageFaultOf(error);
  }
}

/**
 * Reads the file twice. If a line is bad, nothing is put, and the outcome has each as left. It stops at the
 * first message that MQ refuses. Rejects with a Fault only if nothing was put.
 */
export async function putFile(
  access: Access,
  queue: string,
  read: () => AsyncIterable<Buffer>,
  { signal, onProgress, waitSeconds, fromLine = 1 }: PutFileOptions,
): Promise<PutOutcome> {
  const destination: Address = { kind: 'queue', name: queue };
  const tally = new Tally(onProgress);
  for await (const line of linesIn(read())) {
    if (signal.aborted) throw CANCELLED;
    if (line.number < fromLine) continue;
    tally.total++;
    const put = putOfLine(line, destination);
    if (put instanceof Fault) tally.countLeft(put, `line ${line.number}`);
    tally.report('counting');
  }
  if (tally.outcome().left > 0) return tally.outcome();

  return access.use(queue, signal, async (session) => {
    /** The lines that have been read, and are not committed. */
    const open: number[] = [];
    const sender = new Sender<number>({ access, session, tally, signal, waitSeconds }, (lines) =>
      open.splice(0, lines.length),
    );
    const refusal = await sender.refusalBy(destination);
    if (refusal) throw refusal;
    let stoppedBy: Fault | undefined;
    try {
      for await (const line of linesIn(read())) {
        if (line.number < fromLine) continue;
        open.push(line.number);
        const put = signal.aborted ? CANCELLED : putOfLine(line, destination, session.queueManager);
        stoppedBy = put instanceof Fault ? put : await sender.put({ put });
        if (stoppedBy || put instanceof Fault) break;
        await sender.add(line.number, lengthOf(put), destination);
      }
      await sender.commit();
    } catch (error) {
      stoppedBy = faultOn(queue, error, signal);
    }
    return { ...tally.outcome(stoppedBy), nextLine: open[0], lastInDoubt: open[tally.inDoubt - 1] };
  });
}
