import { mkdtemp, open, rm, type FileHandle } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Fault, textOf } from '../lib/common/errors';
import { putFile, type PutOutcome } from '../lib/queues/put-file';
import { UsageError, type Command } from './command';
import {
  counted,
  exitCodeOf,
  Interrupt,
  lineOfStop,
  linesOfCause,
  ProgressLine,
  queueNamed,
  SERVER_OPTIONS,
  WAIT_OPTION,
  wholeNumberIn,
  withAccess,
} from './queue-command';

const CHUNK_BYTES = 64 * 1024;

/** Every line is checked before the first is put, and standard input can be read only once. */
async function copyOfInput(): Promise<FileHandle> {
  try {
    const folder = await mkdtemp(path.join(tmpdir(), 'amlen-mq-'));
    const copy = await open(path.join(folder, 'input'), 'w+', 0o600);
    // The open file lives on without its name, so not even a kill leaves messages behind.
    await rm(folder, { recursive: true }).catch(() => undefined);
    for await (const chunk of process.stdin) await copy.writeFile(chunk as Buffer);
    return copy;
  } catch (error) {
    const reason = `standard input cannot be copied to ${tmpdir()} (${textOf(error)})`;
    throw new Fault('config', 'INPUT_NOT_COPIED', reason, 'Give a file, and make room there or set TMPDIR.');
  }
}

async function* chunksOf(file: FileHandle): AsyncGenerator<Buffer> {
  for (let position = 0; ;) {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(CHUNK_BYTES), 0, CHUNK_BYTES, position);
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function troubleOf(outcome: PutOutcome, queue: string): string[] {
  const { left, causes, nextLine, lastInDoubt } = outcome;
  if (left > 0)
    return [`Nothing was put, because of ${counted(left, 'bad line')}:`, ...causes.flatMap(linesOfCause)];
  if (nextLine === undefined) return lineOfStop(outcome);
  const next =
    lastInDoubt === undefined
      ? `Every line before ${nextLine} is put, and none from it on. To go on, give the same input with --from-line ${nextLine}.`
      : `Lines ${nextLine} to ${lastInDoubt} are in doubt: MQ has all of them or none. Every line before them is put, and none after. Browse ${queue}, then go on with --from-line ${nextLine} or --from-line ${lastInDoubt + 1}.`;
  return [...lineOfStop(outcome, ` at line ${nextLine}`), next];
}

export const put: Command = {
  summary: 'Put the messages on standard input, one to a line of JSON, on a queue as they are',
  operands: ['FLOWS', 'QUEUE'],
  options: {
    'from-line': { value: 'NUMBER', help: 'Begin at this line, to go on after a stop' },
    wait: WAIT_OPTION,
    ...SERVER_OPTIONS,
  },
  async run(options, [flowFile = '', name = '']) {
    const queue = queueNamed(name);
    const [fromLine, waitSeconds] = [
      wholeNumberIn(options, 'from-line', 1),
      wholeNumberIn(options, 'wait', 0),
    ];
    if (flowFile === '-')
      throw new UsageError('OPERAND_INVALID', 'FLOWS must be a file, since standard input has the messages');
    return withAccess(flowFile, options, async (access) => {
      if (process.stdin.isTTY)
        console.error('Type one message to a line, such as {"data":"aGk="}, and end with Ctrl-D.');
      const input = await copyOfInput();
      const [interrupt, progress] = [new Interrupt(), new ProgressLine('Put')];
      const { signal } = interrupt;
      try {
        const how = { signal, onProgress: progress.show, fromLine, waitSeconds };
        const outcome = await putFile(access, queue, () => chunksOf(input), how).finally(progress.clear);
        const { done, total } = outcome;
        console.log(
          `Put ${done < total ? `${done.toLocaleString('en')} of ` : ''}${counted(total)} on ${queue}.`,
        );
        for (const line of troubleOf(outcome, queue)) console.error(line);
        return exitCodeOf(outcome, interrupt);
      } catch (error) {
        if (!(error instanceof Fault)) throw error;
        console.error('Nothing was put.');
        if (interrupt.exitCode === undefined) throw error;
        return interrupt.exitCode;
      } finally {
        await input.close();
      }
    });
  },
};
