// What browse, put and replay share: the connection, Ctrl-C, progress and the report.
import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { quote } from '../lib/common/diagnostics';
import { describe, Fault } from '../lib/common/errors';
import { oneLine } from '../lib/common/words';
import { Access } from '../lib/queues/access';
import { DEFAULT_WAIT_SECONDS } from '../lib/queues/sender';
import type { Left, Outcome, Progress } from '../lib/queues/views';
import { checkMqName } from '../lib/rules/names';
import { targetOf } from '../lib/selftest/run';
import { UsageError, type Option } from './command';
import {
  CONNECTION_OPTION,
  connectionIn,
  connectionsIn,
  CREDENTIALS_OPTION,
  NO_CREDENTIALS,
  readConfiguredFlow,
} from './configured-flow';

type Options = Partial<Record<string, string>>;

export const EXIT = { ok: 0, failed: 1, inDoubt: 3 };
/** As a shell reports a program that a signal has ended. */
const SIGNAL_EXIT_BASE = 128;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
const PROGRESS_MS = { first: 1000, terminal: 200, log: 5000 };
const CLEAR_LINE = '\r\x1b[K';

export const SERVER_OPTIONS = { connection: CONNECTION_OPTION, credentials: CREDENTIALS_OPTION };
export const WAIT_OPTION: Option = {
  value: 'SECONDS',
  help: `How long to wait for room on a full queue. Default: ${DEFAULT_WAIT_SECONDS}`,
};

export const counted = (count: number, noun = 'message'): string =>
  `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

export function wholeNumberIn(options: Options, name: string, least: number): number | undefined {
  const text = options[name];
  if (text === undefined) return undefined;
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new UsageError('OPTION_INVALID', `--${name} must be a whole number, from ${least}`);
}

export function queueNamed(name: string, verdict = 'is no MQ queue name'): string {
  const flaw = checkMqName(name);
  if (flaw) throw new UsageError('MQ_NAME_INVALID', `${quote(name)} ${verdict}`, `It ${flaw.message}`);
  return name;
}

/** For an operand that could also have named a file. */
export const sourceQueueNamed = (name: string): string =>
  queueNamed(name, 'is no file or folder here, and is no MQ queue name');

/** A queue's name can look like a path, so only these count as files. */
export const isFileName = (operand: string): boolean =>
  /\.jsonl$/i.test(operand) || (checkMqName(operand) !== undefined && existsSync(operand));

/** Runs `work` with the flow's connection. */
export async function withAccess<Result>(
  flowFile: string,
  options: Options,
  work: (access: Access) => Promise<Result>,
): Promise<Result> {
  const { flow, configured, hasCredentials } = await readConfiguredFlow(flowFile, options.credentials);
  const target = targetOf(connectionIn(flow, configured, options.connection));
  const stateQueues = connectionsIn(flow, configured).map((node) => targetOf(node).settings.stateQueue);
  try {
    return await work(new Access(target, () => stateQueues));
  } catch (error) {
    const isRefused = error instanceof Fault && error.code === 'MQRC_NOT_AUTHORIZED';
    if (isRefused && !hasCredentials && error.reason.includes('queue manager')) console.error(NO_CREDENTIALS);
    throw error;
  }
}

/** Turns Ctrl-C into a cancel, so that a command can still say what it has done. */
export class Interrupt {
  exitCode: number | undefined;
  readonly #controller = new AbortController();

  constructor() {
    // A closed terminal or pipe must not end the process in the middle of its work.
    for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
    for (const name of SIGNALS) {
      process.on(name, () => {
        this.exitCode ??= SIGNAL_EXIT_BASE + constants.signals[name];
        this.#controller.abort();
      });
    }
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }
}

/** On standard error, once a run has taken a second: one line on a terminal, and otherwise a line now and then. */
export class ProgressLine {
  #dueAt = performance.now() + PROGRESS_MS.first;
  #isShown = false;
  readonly #verb: string;

  /** `verb` is such as "Replayed". */
  constructor(verb: string) {
    this.#verb = verb;
  }

  readonly show = ({ phase, total, done, left }: Progress): void => {
    const now = performance.now();
    if (now < this.#dueAt) return;
    const { isTTY } = process.stderr;
    this.#dueAt = now + (isTTY ? PROGRESS_MS.terminal : PROGRESS_MS.log);
    const parts = [
      `${this.#verb} ${total > 0 ? `${done.toLocaleString('en')} of ${counted(total)}` : counted(done)}`,
    ];
    if (left > 0) parts.push(`${left.toLocaleString('en')} left`);
    if (phase === 'waiting') parts.push('waiting for room on a full queue');
    const text = phase === 'counting' ? `Counted ${counted(total)}` : parts.join(', ');
    process.stderr.write(isTTY ? `${CLEAR_LINE}${text}…` : `${text}…\n`);
    this.#isShown = isTTY;
  };

  readonly clear = (): void => {
    if (this.#isShown) process.stderr.write(CLEAR_LINE);
    this.#isShown = false;
  };
}

export function linesOfCause({ count, code, reason, cure, examples }: Left): string[] {
  const more = count > examples.length ? `, and ${(count - examples.length).toLocaleString('en')} more` : '';
  return [
    `  ${counted(count)}: ${reason}${reason.includes(code) ? '' : ` (${code})`}`,
    `    ${cure}`,
    `    ${examples.join(', ')}${more}`,
  ].map(oneLine);
}

export function lineOfStop({ stopped }: Outcome, where = ''): string[] {
  return stopped ? [oneLine(`Stopped${where}: ${describe(stopped)} (${stopped.code})`)] : [];
}

export function exitCodeOf({ left, inDoubt, stopped }: Outcome, interrupt: Interrupt): number {
  if (inDoubt > 0) return EXIT.inDoubt;
  if (stopped) return interrupt.exitCode ?? EXIT.failed;
  return left > 0 ? EXIT.failed : EXIT.ok;
}
