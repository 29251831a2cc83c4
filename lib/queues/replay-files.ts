// Replays saved messages and downloads. A file is no part of MQ's unit of work, so each commit is recorded after it.
import { Fault, messageFaultOf } from '../common/errors';
import { FORMAT } from '../connectors/mq/codec/headers';
import { completeDescriptor } from '../connectors/mq/codec/mqmd';
import { lengthOf } from '../connectors/mq/codec/put-data';
import type { Address } from '../message/message';
import { faultOn, type Access } from './access';
import { messageOfLine, putOfMessage, type FileMessage } from './lines';
import type { FileLine, MessageFile } from './message-file';
import { planReplay, returnAddressOf, type ReplayChoices } from './replay';
import { Sender, type PlannedPut, type RunOptions } from './sender';
import { Tally } from './tally';
import type { Origin, Outcome } from './views';

export interface FilesOutcome extends Outcome {
  /** The messages that an earlier run has replayed, which are not in the total. */
  replayedBefore: number;
}

/** Where a saved message was read. One that a flow has had may no longer be what was read there. */
function originOf({ message: { origin, mqmd }, isFromFlow }: FileMessage): Origin | undefined {
  if (!origin || isFromFlow) return undefined;
  const isFromMq = mqmd?.BackoutCount !== undefined;
  if (!isFromMq)
    return { kind: origin.kind === 'topic' ? 'broker-topic' : 'broker-queue', name: origin.name };
  return { kind: origin.kind === 'topic' ? 'subscription' : 'queue', name: origin.name };
}

function planOf({ text }: FileLine, choices: ReplayChoices, queueManager: string): PlannedPut | Fault {
  try {
    if (typeof text !== 'string') throw text;
    const read = messageOfLine(text);
    // A download names the queue that it was browsed on, which is not where the message came from.
    if (read.raw && read.isBrowsed) return planReplay(read.raw, choices);
    if (read.message.mqBody?.format === FORMAT.dlh) {
      const { md, data } = putOfMessage(read, { kind: 'queue', name: '' }, queueManager);
      return planReplay({ md: completeDescriptor(md), data }, choices);
    }
    const destination: Address | Fault = choices.to
      ? { kind: 'queue', name: choices.to }
      : returnAddressOf({ origin: originOf(read) }, choices.republish);
    return destination instanceof Fault
      ? destination
      : { put: putOfMessage(read, destination, queueManager) };
  } catch (error) {
    return messageFaultOf(error);
  }
}

/** Rejects with a Fault if it cannot begin. */
export async function replayFiles(
  access: Access,
  files: readonly MessageFile[],
  options: RunOptions & ReplayChoices & { signal: AbortSignal },
): Promise<FilesOutcome> {
  const { signal, onProgress, waitSeconds, to } = options;
  const tally = new Tally(onProgress);
  let replayedBefore = 0;
  for (const file of files) {
    for await (const { isReplayed } of file.lines()) {
      if (isReplayed) replayedBefore++;
      else tally.total++;
      tally.report('counting');
    }
    file.record([]);
  }

  return access.use('the replay', signal, async (session) => {
    let current: MessageFile | undefined;
    let held: Fault | undefined;
    const sender = new Sender<FileLine>({ access, session, tally, signal, waitSeconds }, (lines) => {
      current?.record(lines);
      held = current?.whyNotToReplay();
    });
    const refusal = to ? await sender.refusalBy({ kind: 'queue', name: to }) : undefined;
    if (refusal) throw refusal;
    try {
      for (current of files) {
        held = current.whyNotToReplay();
        for await (const line of current.lines()) {
          signal.throwIfAborted();
          if (line.isReplayed) continue;
          const planned = held ?? planOf(line, options, session.queueManager);
          const refusal = planned instanceof Fault ? undefined : await sender.put(planned);
          if (planned instanceof Fault) tally.countLeft(planned, line.place);
          else if (refusal) tally.countLeft(refusal, line.place);
          else await sender.add(line, lengthOf(planned.put), planned.put.destination);
          tally.report('working');
        }
        await sender.commit();
      }
      return { ...tally.outcome(), replayedBefore };
    } catch (error) {
      return { ...tally.outcome(faultOn('the replay', error, signal)), replayedBefore };
    }
  });
}
