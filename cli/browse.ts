import { once } from 'node:events';
import { oneLine } from '../lib/common/words';
import { browseFiles, browseQueue, type Listed } from '../lib/queues/browse';
import { matcherOf, summaryOf } from '../lib/queues/decode';
import { openMessageFiles } from '../lib/queues/message-file';
import type { DeadLetterView } from '../lib/queues/views';
import type { Command } from './command';
import {
  counted,
  EXIT,
  isFileName,
  ProgressLine,
  SERVER_OPTIONS,
  sourceQueueNamed,
  wholeNumberIn,
  withAccess,
} from './queue-command';

const ROW_PREVIEW = 60;

const rowOf = (
  position: string,
  msgId: string,
  time: string,
  bytes: string,
  format: string,
  body: string,
): string =>
  oneLine(
    [position.padStart(6), msgId.padEnd(48), time.padEnd(19), bytes.padStart(9), format.padEnd(8), body].join(
      '  ',
    ),
  ).trimEnd();

function lineOfDeadLetter({ origin, reason, reasonName, text }: DeadLetterView): string {
  const at = origin?.queueManager ? ` at ${origin.queueManager}` : '';
  const kind = origin?.kind === 'subscription' ? 'a subscription to' : origin?.kind.replace('-', ' ');
  const from = origin ? ` from ${kind} ${origin.name}${at}` : '';
  const why = [[reason, reasonName].join(' ').trim(), text].filter(Boolean).join(': ');
  return oneLine(`        Dead letter${from}: ${why}`);
}

function textOf({ raw, position }: Listed): string {
  const { msgId, putAt, length, format, preview, isBinary, deadLetter } = summaryOf(raw, position);
  const time = putAt === undefined ? '' : new Date(putAt).toISOString().slice(0, 19).replace('T', ' ');
  const characters = Array.from(isBinary && preview ? `0x${preview}` : preview);
  const body = characters.slice(0, ROW_PREVIEW).join('') + (characters.length > ROW_PREVIEW ? '…' : '');
  const row = rowOf(String(position), /[^0]/.test(msgId) ? msgId : '', time, String(length), format, body);
  return deadLetter ? `${row}\n${lineOfDeadLetter(deadLetter)}` : row;
}

export const browse: Command = {
  summary: 'List the messages on a queue, or in a .jsonl file, without taking them',
  operands: ['FLOWS', 'QUEUE'],
  options: {
    json: { help: 'Print each message whole, as one line of JSON that put and replay read' },
    search: { value: 'TEXT', help: 'Only messages with this in their body, properties or ids' },
    limit: { value: 'COUNT', help: 'Stop after this many' },
    ...SERVER_OPTIONS,
  },
  async run(options, [flowFile = '', source = '']) {
    const limit = wholeNumberIn(options, 'limit', 1) ?? Infinity;
    const isJson = options.json !== undefined;
    const matches = matcherOf(options.search);
    const progress = new ProgressLine('Read');
    let [total, read, shown, badLines] = [0, 0, 0, 0];
    let writeError: NodeJS.ErrnoException | undefined;
    process.stdout.on('error', (error: Error) => (writeError ??= error));

    const print = async (text: string): Promise<void> => {
      if (process.stdout.isTTY) progress.clear();
      if (!process.stdout.write(`${text}\n`)) await once(process.stdout, 'drain').catch(() => undefined);
    };
    const visit = async (message: Listed): Promise<boolean> => {
      progress.show({ phase: 'working', total, done: ++read, left: 0 });
      if (!matches(message.raw)) return true;
      if (shown++ === 0 && !isJson)
        await print(rowOf('#', 'MsgId', 'Put at (UTC)', 'Bytes', 'Format', 'Body'));
      await print(isJson ? message.line() : textOf(message));
      return shown < limit && !writeError;
    };

    try {
      if (isFileName(source)) {
        await browseFiles(openMessageFiles(source), visit, (place, { message, code }) => {
          badLines++;
          progress.clear();
          console.error(oneLine(`amlen-mq: ${place} is left out: ${message} (${code})`));
        });
      } else {
        const queue = sourceQueueNamed(source);
        const { signal } = new AbortController();
        await withAccess(flowFile, options, (access) =>
          browseQueue(access, queue, signal, visit, (depth) => (total = depth)),
        );
      }
    } finally {
      progress.clear();
    }
    if (!writeError && !isJson)
      await print(
        `${counted(shown)}${shown < Math.max(read, total) ? ` of ${Math.max(read, total).toLocaleString('en')}` : ''} ${isFileName(source) ? 'in' : 'on'} ${source}.`,
      );
    // A reader such as `head` has had all that it wants.
    if (writeError && writeError.code !== 'EPIPE') {
      console.error(`amlen-mq: The output is incomplete: ${writeError.message}`);
      return EXIT.failed;
    }
    return badLines > 0 ? EXIT.failed : EXIT.ok;
  },
};
