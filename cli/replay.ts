import { oneLine } from '../lib/common/words';
import { openMessageFiles } from '../lib/queues/message-file';
import { planReplay } from '../lib/queues/replay';
import { replayFiles, type FilesOutcome } from '../lib/queues/replay-files';
import { transfer } from '../lib/queues/transfer';
import type { Outcome } from '../lib/queues/views';
import { UsageError, type Command } from './command';
import {
  counted,
  exitCodeOf,
  Interrupt,
  isFileName,
  lineOfStop,
  linesOfCause,
  ProgressLine,
  queueNamed,
  SERVER_OPTIONS,
  sourceQueueNamed,
  WAIT_OPTION,
  wholeNumberIn,
  withAccess,
} from './queue-command';

function summaryOf(outcome: Outcome & Partial<FilesOutcome>, source: string): string[] {
  const { done, total, gone, destinations, replayedBefore = 0 } = outcome;
  return [
    `Replayed ${done < total ? `${done.toLocaleString('en')} of ` : ''}${counted(total)} from ${source}.`,
    ...destinations.map(({ name, count }) => `  ${count.toLocaleString('en')} to ${name}`),
    ...(gone > 0 ? [`Another program took ${counted(gone)} first, or the expiry did.`] : []),
    ...(replayedBefore > 0
      ? [
          `An earlier run has replayed ${counted(replayedBefore)}. To repeat that, delete the .replayed file beside it.`,
        ]
      : []),
  ].map(oneLine);
}

function troubleOf(outcome: Outcome, isFile: boolean): string[] {
  const { left, causes, inDoubt } = outcome;
  const lines = left > 0 ? [`Left ${counted(left)}:`, ...causes.flatMap(linesOfCause)] : [];
  if (causes.some(({ cure }) => /name a queue/i.test(cure))) lines.push('Name a queue with --to QUEUE.');
  if (causes.some(({ cure }) => cure.includes('republish'))) lines.push('Republish with --republish.');
  const doubt = isFile
    ? 'Look at the destination first: another run puts them again.'
    : 'Each is either replayed or still here, so another run is safe.';
  return [
    ...lines,
    ...lineOfStop(outcome),
    ...(inDoubt > 0 ? [`The commit of ${counted(inDoubt)} is in doubt. ${doubt}`] : []),
  ];
}

export const replay: Command = {
  summary: 'Return the dead letters now on a queue, or in a .jsonl file, to where they came from, once',
  operands: ['FLOWS', 'QUEUE'],
  options: {
    to: { value: 'QUEUE', help: 'Send all of them to this queue, wherever they came from' },
    republish: { help: 'Publish those from MQ topics again, to every subscriber' },
    wait: WAIT_OPTION,
    ...SERVER_OPTIONS,
  },
  async run(options, [flowFile = '', source = '']) {
    const choices = { to: options.to && queueNamed(options.to), republish: options.republish !== undefined };
    if (choices.to && choices.republish)
      throw new UsageError('OPTION_INVALID', 'Give --to or --republish, not both');
    const waitSeconds = wholeNumberIn(options, 'wait', 0);
    const files = isFileName(source) ? openMessageFiles(source) : undefined;
    if (!files) sourceQueueNamed(source);

    return withAccess(flowFile, options, async (access) => {
      const [interrupt, progress] = [new Interrupt(), new ProgressLine('Replayed')];
      const how = { signal: interrupt.signal, onProgress: progress.show, waitSeconds };
      const run = files
        ? replayFiles(access, files, { ...how, ...choices })
        : transfer(
            access,
            source,
            { all: true },
            { to: choices.to, plan: (raw) => planReplay(raw, choices) },
            how,
          );
      const outcome = await run.finally(progress.clear);
      for (const line of summaryOf(outcome, source)) console.log(line);
      for (const line of troubleOf(outcome, files !== undefined)) console.error(line);
      return exitCodeOf(outcome, interrupt);
    });
  },
};
