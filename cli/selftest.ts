import { constants } from 'node:os';
import { quote } from '../lib/common/diagnostics';
import { BridgeError } from '../lib/common/errors';
import { checkMqName } from '../lib/rules/names';
import { CHECKS, isCalled } from '../lib/selftest/checks/all';
import type { Check } from '../lib/selftest/checks/check';
import { lineOf, reportOf, textOfReport } from '../lib/selftest/report';
import { runSelftest, targetOf, type CheckResult } from '../lib/selftest/run';
import type { Names } from '../lib/selftest/workspace';
import { UsageError, type Command } from './command';
import {
  CONNECTION_OPTION,
  connectionIn,
  CREDENTIALS_OPTION,
  NO_CREDENTIALS,
  readConfiguredFlow,
} from './configured-flow';

const EXIT = { passed: 0, failed: 1, stopped: 1, refused: 3 };
/** As a shell reports a program that a signal has ended. */
const SIGNAL_EXIT_BASE = 128;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** The longest is below the life of the test's messages. */
const SECONDS = { usual: 600, most: 3000 };
const MAX_TOPIC_LENGTH = 1000;

const invalid = (reason: string, cure?: string): UsageError => new UsageError('OPTION_INVALID', reason, cure);

function namesIn(options: Partial<Record<string, string>>): Names {
  const { queue, 'dead-letter-queue': deadLetterQueue = '', topic = '' } = options;
  if (!queue) throw new UsageError('OPTION_MISSING', '--queue is missing', 'Name an empty local queue.');
  for (const name of [queue, deadLetterQueue])
    if (name && checkMqName(name)) throw invalid(`${quote(name)} is no MQ queue name`);
  if (queue === deadLetterQueue) throw invalid('--dead-letter-queue must differ from --queue');
  if (/[#+'\p{Cc}]/u.test(topic) || topic.length > MAX_TOPIC_LENGTH)
    throw invalid(`--topic must have no wildcard or quote, and at most ${MAX_TOPIC_LENGTH} characters`);
  return { queue, deadLetterQueue, topic };
}

function checksCalled(names: string[] = []): readonly Check[] {
  const unknown = names.find((name) => !CHECKS.some((check) => isCalled(check, name)));
  if (unknown) throw invalid(`There is no check ${quote(unknown)}`, 'Give a name as the report shows it.');
  return CHECKS.filter((check) => names.length === 0 || names.some((name) => isCalled(check, name)));
}

function secondsIn(text = String(SECONDS.usual)): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= SECONDS.most) return Number(text);
  throw invalid(`--time-limit must be a whole number from 1 to ${SECONDS.most}`);
}

export const selftest: Command = {
  summary: 'Test the bridge on your queue manager, with messages of its own, and print a report',
  operands: ['FLOWS'],
  options: {
    queue: { value: 'NAME', help: 'An empty local queue that nothing else uses. Required' },
    'dead-letter-queue': { value: 'NAME', help: 'A second such queue, for the checks of dead letters' },
    topic: { value: 'TOPIC', help: 'A topic string below which the test may publish and subscribe' },
    connection: CONNECTION_OPTION,
    credentials: CREDENTIALS_OPTION,
    only: {
      value: 'CHECK',
      repeatable: true,
      help: 'Run only this, such as queue.order or queue. Repeatable',
    },
    'time-limit': { value: 'SECONDS', help: `Stop and clean up after this long. Default: ${SECONDS.usual}` },
    json: { help: 'Print the report as JSON' },
  },
  async run(options, [flowFile = ''], lists) {
    const [names, checks, seconds] = [
      namesIn(options),
      checksCalled(lists.only),
      secondsIn(options['time-limit']),
    ];
    const { flow, configured, hasCredentials } = await readConfiguredFlow(flowFile, options.credentials);
    const node = connectionIn(flow, configured, options.connection);

    const stop = new AbortController();
    const overdue = new BridgeError('TIME_LIMIT', `the ${seconds} s were up`, 'Raise --time-limit.');
    setTimeout(() => stop.abort(overdue), seconds * 1000).unref();
    let signalExit: number | undefined;
    // A closed terminal or pipe must not end the process before it has cleaned up.
    process.stderr.on('error', () => undefined);
    for (const name of SIGNALS) {
      // npx passes a terminal's signal on, so one Ctrl-C can arrive twice.
      process.on(name, () => {
        if (!signalExit) console.error('Stopping. Wait while the test cleans up.');
        signalExit ??= SIGNAL_EXIT_BASE + constants.signals[name];
        stop.abort(new BridgeError('INTERRUPTED', 'the test was interrupted', 'Run it again.'));
      });
    }

    let done = 0;
    const onResult = (result: CheckResult): void =>
      console.error(`[${++done}/${checks.length}] ${lineOf(result)}`);
    const run = await runSelftest(node, { names, checks, signal: stop.signal, onResult });
    const report = reportOf(run, targetOf(node));
    if (done > 0) console.error();
    console.log(options.json === undefined ? textOfReport(report) : JSON.stringify(report, null, 2));
    if (run.refusal?.code === 'MQRC_NOT_AUTHORIZED' && !hasCredentials) console.error(NO_CREDENTIALS);
    return signalExit ?? EXIT[report.result];
  },
};
